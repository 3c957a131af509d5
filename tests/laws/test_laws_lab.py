import pytest

from workbench import InputError, envs, widgets

LAW = {"formula": "3*m/r**2", "inputs": {"m": (1, 100), "r": (1, 10)}}


def test_a_person_measures_refines_a_law_and_is_marked(tmp_path):
    lab = widgets.Lab(envs.LawWorld(law=LAW), ledger=tmp_path / "lab.db")
    assert lab.sweep("r", {"m": 2}, 3)["y"].tolist() == pytest.approx([6, 0.6, 0.06])
    lab.cover(20)
    first = lab.fit("C * m / r")
    assert max(abs(error) for _, error in lab.content["fit"][2]["points"]) > 50
    assert lab.fit("C * m / r^p").refines == first.id
    assert {error for _, error in lab.content["fit"][2]["points"]} == {0}
    assert lab.review().verdict == "supported"
    assert lab.content["revealed"] is None
    lab.reveal()
    again = widgets.Lab(envs.LawWorld(law=LAW), ledger=tmp_path / "lab.db")
    assert again.content["revealed"]["equivalent"]
    assert again.law == lab.law
    with pytest.raises(InputError, match="has been shown"):
        again.cover(5)


def test_mistakes_from_the_browser_are_shown_and_cost_nothing():
    lab = widgets.Lab(envs.LawWorld(law=LAW))
    for action, arguments, complaint in [
        ("measure", {"x_values": {"m": "heavy", "r": 1}}, "a number"),
        ("cover", {"points": 500}, "budget"),
        ("fit", {"formula": "C * m"}, "Measure first"),
        ("review", {}, "no law yet"),
    ]:
        lab.receive({"action": action, "arguments": arguments})
        lab.wait()
        assert complaint in lab.error
    assert lab.world.spent.samples == 0


def test_the_scientist_can_take_a_step():
    lab = widgets.Lab(envs.LawWorld(law=LAW))
    assert lab.step()
    assert lab.content["laws"][0]["statement"] == "y = 3*m/r**2"


@pytest.mark.browser
def test_the_panel_works_by_mouse_and_keyboard(notebook):
    panel = notebook.show(
        f"from workbench import envs, widgets\nlab = widgets.Lab(envs.LawWorld(law={LAW}))\nlab"
    )
    panel.get_by_role("button", name="Measure", exact=True).click()
    notebook.settle()
    panel.locator("[name=formula]").fill("C * m / r^2")
    panel.locator("[name=formula]").press("Enter")
    notebook.settle()
    panel.get_by_role("button", name="Review", exact=True).click()
    assert notebook.value("lab.investigation.verdict") == "supported"
    assert "y = 3*m/r**2" in panel.inner_text()
