"""The widgets in real JupyterLab, by mouse and keyboard, with the results checked in Python.

A file shares one worker and one server, so there are few files.
"""

from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from tests.widgets.gestures import centre, drag, draw_edge, keys, node, press

pytestmark = pytest.mark.browser
IMPORTS = "from workbench import envs, widgets\n"


def test_a_graph_is_edited_by_mouse(notebook):
    editor = notebook.show(IMPORTS + "editor = widgets.GraphEditor('X -> Y; Z -> X')\neditor")
    draw_edge(notebook, editor, "Z", "Y")
    assert notebook.value("sorted(editor.graph.edges)") == [["X", "Y"], ["Z", "X"], ["Z", "Y"]]

    draw_edge(notebook, editor, "Y", "X")
    expect(editor.get_by_role("alert")).to_contain_text("Y → X → Y")
    expect(editor.locator(".wb-edge.cycle")).to_have_count(2)
    assert notebook.value("editor.graph.number_of_edges()") == 3

    before = notebook.value("editor.positions['X']")
    x, y = centre(node(editor, "X"))
    drag(notebook, (x, y), (x - 120, y))
    after = notebook.value("editor.positions['X']")
    assert after[0] < before[0] - 0.5
    assert after[1] == pytest.approx(before[1], abs=0.05)

    press(editor, "▶ exposure")
    node(editor, "Y").click()
    press(editor, "◎ outcome")
    expect(editor.locator(".wb-canvas .biasing")).to_have_count(2)
    press(editor, "Use")
    expect(editor.get_by_role("tabpanel")).to_contain_text("Unbiased")
    assert notebook.value("editor.roles") == {"X": "exposure", "Y": "outcome", "Z": "adjusted"}

    markup = "<img src=//x.invalid>"
    editor.locator(".wb-canvas").dblclick(position={"x": 90, "y": 40})
    editor.get_by_label("Variable name").fill(markup)
    keys(notebook, "Enter")
    expect(node(editor, markup).locator("text")).to_have_text(markup)

    notebook.value("editor.add_edge('Y', '<img src=//x.invalid>')")
    expect(editor.locator(".wb-canvas .wb-edge")).to_have_count(4)


def test_a_graph_is_edited_by_keyboard_and_outlasts_a_restart(notebook):
    cell = IMPORTS + "editor = widgets.GraphEditor(ledger='keys.db')\neditor"
    editor = notebook.show(cell)
    editor.locator(".wb-canvas").focus()
    for name in "abc":
        keys(notebook, "n", name, "Enter")
    keys(notebook, "ArrowLeft", "c", "ArrowRight", "Enter")  # b → c
    keys(notebook, ",", "c", ",", "Enter")  # b → a
    keys(notebook, "]", "r", "q")  # a → b, required
    assert notebook.value("sorted(editor.graph.edges)") == [["a", "b"], ["b", "c"]]
    assert notebook.value("editor.required") == [["a", "b"]]

    keys(notebook, "l", "Escape", ".", "F2", "d", "d", "Enter", "d", "d", "e", "Shift+ArrowRight")
    assert notebook.value("editor.roles") == {"dd": "exposure"}
    assert notebook.value("editor.positions['dd']") == [0.25, 0]
    keys(notebook, "Delete")
    assert notebook.value("sorted(editor.graph)") == ["b", "c"]
    keys(notebook, "Control+z", "Control+z", "Control+y")
    width = node(editor, "b").bounding_box()["width"]
    keys(notebook, "+")
    assert node(editor, "b").bounding_box()["width"] > 1.2 * width

    saved = notebook.value("editor.to_text()")
    notebook.restart()
    editor = notebook.show(cell)
    expect(node(editor, "dd")).to_be_visible()
    assert notebook.value("editor.to_text()") == saved
    press(editor, "Redo")
    assert notebook.value("sorted(editor.graph)") == ["b", "c"]


def test_files_go_in_and_out_and_data_test_the_graph_live(notebook, tmp_path):
    editor = notebook.show(
        IMPORTS + "from tests.widgets.support import chain_data\n"
        "editor = widgets.GraphEditor(data=chain_data())\neditor"
    )
    expect(editor.get_by_role("tabpanel")).to_contain_text("contradict 3 of 3")
    editor.get_by_role("tab", name="File").click()
    (tmp_path / "chain.csv").write_text("cause;effect\r\na;b\r\nb;c\r\n", encoding="utf-16")
    editor.locator("input[type=file]").set_input_files(tmp_path / "chain.csv")
    expect(editor.get_by_label("Graph text")).to_have_value("cause;effect\na;b\nb;c\n")
    press(editor, "Load")
    expect(editor.locator(".wb-edge text").first).to_contain_text("%")

    def saved(label):
        with notebook.page.expect_download() as download:
            press(editor, label)
        return download.value.path().read_bytes()

    assert b'"a" -> "b"' in saved("Save")
    assert saved("Save PNG").startswith(b"\x89PNG")
    assert {"a", "b", "c"} <= set(ElementTree.fromstring(saved("Save SVG")).itertext())
    editor.get_by_role("tab", name="Implied").click()
    expect(editor.get_by_role("tabpanel")).to_contain_text("contradict 0 of 1")


def test_a_whole_game_is_played_in_the_lab(notebook):
    lab = notebook.show(
        IMPORTS + "world = envs.CausalWorld(nodes=4, seed=1, budget=envs.Budget(4, 120))\n"
        "lab = widgets.Lab(world)\nlab"
    )
    lab.locator("[name=rows]").fill("30")
    press(lab, "Run")
    expect(lab).to_contain_text("90 of 120 rows left")

    node(lab, "Gene_B").click()
    lab.locator("[name=value]").fill("1.5")
    lab.locator("[name=rows]").fill("500")
    press(lab, "Run")
    expect(lab.get_by_role("alert")).to_contain_text("the budget has 90 left")
    lab.locator("[name=rows]").fill("10")
    press(lab, "Run")
    expect(lab).to_contain_text("Experiment 2: do(Gene_B = 1.5)")
    expect(lab.locator(".wb-plot")).to_have_count(4)
    assert notebook.value("lab.investigation.trials[1].rows.Gene_B.tolist()") == [1.5] * 10

    press(lab, "Hint")
    press(lab, "Fill it in")
    press(lab, "Run")
    expect(lab).to_contain_text("Experiment 3")
    press(lab, "Take a step")
    expect(lab).to_contain_text("Experiment 4")
    assert notebook.value("lab.investigation.log.by.tolist()") == [*["person"] * 3, "bayes"]

    first, *others = notebook.value("world.reveal().edges")
    for cause, effect in others:
        draw_edge(notebook, lab, cause, effect)
    press(lab, "Submit the graph")
    press(lab, "Reveal the truth")
    expect(lab).to_contain_text("1 edit from the truth")
    expect(lab.locator(".wb-canvas .missing")).to_have_count(1)
    assert notebook.value("[lab.score.shd, lab.score.missing]") == [1, [first]]


def test_a_card_is_refined_tested_and_accepted(notebook):
    board = notebook.show(
        IMPORTS + "from tests.widgets.support import Garden\n"
        "garden = Garden(['Bean', '<b>Pea</b>'])\nwidgets.Board(garden.hypotheses)"
    )
    pea = board.locator("article", has_text="<b>Pea</b> reaches 12 cm")
    press(pea, "▸ cites 1")
    expect(pea.locator(".wb-plot circle")).to_have_count(4)

    press(pea, "Refine")
    pea.locator("[name=reaches]").fill("-1")
    press(pea, "Save as new version")
    expect(board.get_by_role("alert")).to_contain_text("cannot be negative")
    pea.locator("[name=reaches]").fill("8.5")
    pea.locator("[name=needs]").press_sequentially("sun\nrain")
    press(pea, "Save as new version")
    refined = board.locator("article", has_text="reaches 8.5 cm")
    expect(refined.locator("del")).to_have_text("− 12")
    expect(refined.locator("ins").last).to_have_text("+ sun, rain")
    press(refined, "Test")
    expect(refined).to_contain_text("supported")
    press(refined, "Accept")
    expect(refined).to_contain_text("accepted")
    assert notebook.value(
        "[(h.reaches, h.generator_type, h.verdict, h.status) for h in garden.hypotheses[1:]]"
    ) == [[12, "heuristic", "untested", "pending"], [8.5, "human", "supported", "accepted"]]

    keys(notebook, "d", "d")  # on a focused button, this must not delete the cell
    board.get_by_label("Search").fill("bean")
    expect(board.locator("article")).to_have_count(1)
    board.get_by_role("tab", name="Dropped (1)").click()
    expect(board.locator("article")).to_contain_text("A height cannot be negative.")


def test_slow_work_shows_progress_and_is_stopped(notebook):
    board = notebook.show(
        IMPORTS + "import time\nfrom tests.widgets.support import Garden\n"
        "class Slow(Garden):\n"
        "    def assess(self, hypothesis):\n"
        "        time.sleep(0.3)\n"
        "        return super().assess(hypothesis)\n"
        "garden = Slow([f'Plant {n}' for n in range(1000)])\nwidgets.Board(garden)"
    )
    press(board, "Test 1000 untested")
    expect(board.get_by_role("status")).to_contain_text("of 1000")
    press(board, "Stop")
    expect(board.get_by_role("alert")).to_contain_text("Stopped")
    assert 0 < notebook.value("sum(bool(h.review) for h in garden.hypotheses)") < 1000


def test_a_lab_raises_its_budget_and_says_when_it_resumes(notebook):
    cell = IMPORTS + "lab = widgets.Lab(envs.CausalWorld(3), ledger='raise.db')\nlab"
    lab = notebook.show(cell)
    expect(lab.get_by_role("note")).to_have_count(0)
    press(lab, "Raise the budget")
    lab.get_by_label("Rows in all").fill("many")
    press(lab, "Raise")
    expect(lab.get_by_role("alert")).to_contain_text("whole number")
    lab.get_by_label("Rows in all").fill("90")
    press(lab, "Raise")
    expect(lab).to_contain_text("90 of 90 rows left")
    lab = notebook.show(cell)
    expect(lab.get_by_role("note")).to_contain_text("To start afresh")
    expect(lab).to_contain_text("90 of 90 rows left")


def test_work_is_carried_to_a_new_notebook_and_back(notebook):
    first_cell = IMPORTS + (
        "import workbench as wb\nfrom tests.widgets.support import chain_data\n"
        "widgets.Board(wb.explore(chain_data()), ledger='carried.db')"
    )
    board = notebook.show(first_cell)
    accepted = board.locator(".wb-card").first.get_attribute("data-key")
    press(board.locator(".wb-card").first, "Accept")
    expect(board.locator(".wb-card.accepted")).to_have_count(1)

    notebook.switch("next-day.ipynb")
    board = notebook.show(IMPORTS + "board = widgets.Board(ledger='carried.db')\nboard")
    expect(board.get_by_role("note")).to_contain_text("Resumed from carried.db")
    board.get_by_label("Run", exact=True).select_option(index=1)
    assert notebook.value("board.selection.run").startswith("tables-")
    press(board, "+ Propose")
    board.locator("[name=cause_key]").select_option("c")
    board.locator("[name=effect_key]").select_option("c")
    press(board, "Propose")
    expect(board.get_by_role("alert")).to_contain_text("both cause and effect")
    board.locator("[name=effect_key]").select_option("b")
    press(board, "Propose")
    mine = board.locator(".wb-card", has_text="✎ person")
    expect(mine).to_contain_text("untested")
    press(mine, "Test")
    expect(mine).not_to_contain_text("untested")
    mine.get_by_role("button", name="cites").click()
    expect(mine.locator(".wb-evidence svg circle").first).to_be_visible()
    press(mine, "Reject")
    expect(board.locator(".wb-card.rejected")).to_have_count(1)
    verdict = mine.locator(".wb-callout").inner_text()

    notebook.switch("work.ipynb")
    board = notebook.show(first_cell)
    expect(board.locator(".wb-card.accepted")).to_have_attribute("data-key", accepted)
    assert board.locator(".wb-card.rejected .wb-callout").inner_text() == verdict
    decisions = notebook.value("list(wb.Ledger('carried.db').frame('decisions')['status'])")
    assert decisions == ["accepted", "rejected"]
