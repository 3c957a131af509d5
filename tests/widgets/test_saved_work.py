import pytest

import workbench as wb
from tests.fixtures import released_work as work
from tests.widgets.support import chain_data, click
from workbench.core.errors import LedgerError
from workbench.widgets import Board, GraphEditor, ObjectiveEditor

MINE = {"cause_key": "c", "effect_key": "a", "confounder_keys": "b"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "work.db"


def states(board):
    return {(h.id, h.verdict, h.status) for h in board.hypotheses}


@pytest.mark.parametrize("saved_by", ["board", "bench", "two files"])
@pytest.mark.parametrize("change", [{}, {"max_hypotheses": 1}, {"rigor": "basic"}])
def test_only_a_person_writes_a_decision(saved_by, change, path):
    def cell(**options):
        own = {"board": None, "bench": path, "two files": path.with_name("own.db")}[saved_by]
        return Board(wb.explore(chain_data(), ledger=own, **options), ledger=path)

    first = cell()
    assert first.notices == []
    card = first.hypotheses[0]
    first.decide(card.id, "accepted")
    first.submit(MINE)
    for board in (cell(**change), cell()):
        assert board.inquiry.current(card).status == "accepted"
        assert [h.generator_type for h in board.hypotheses].count("human") == 1
        assert "Resumed from work.db" in board.notices[0]
    assert wb.Ledger(path).frame("decisions")["status"].tolist() == ["accepted"]
    fresh = wb.explore(chain_data(), **change).hypotheses[0]
    assert cell(**change).hypotheses[0].review.checks == fresh.review.checks


def test_a_board_on_a_ledger_alone_tests_plots_and_checks(path):
    Board(wb.explore(chain_data()), ledger=path)
    board = Board(ledger=path)
    assert all(card["can_test"] for card in board.content["cards"])
    assert board.evidence(board.hypotheses[0].id)[0]["plots"][0]["points"].shape == (400, 2)
    assert not click(board, "submit", typed=MINE | {"cause_key": "height"})["ok"]
    assert "height" in board.error
    board.submit(MINE)
    board.test_untested()
    mine = board.hypotheses[-1]
    board.decide(mine.id, "rejected")
    assert mine.verdict != "untested"
    assert states(Board(wb.explore(chain_data()), ledger=path)) == states(board)
    assert len(wb.list_runs(path).query("bench == 'tables'")) == 1


def test_a_board_on_a_ledger_hands_each_card_to_its_bench(path):
    Board(wb.learn_graph(work.chain()), ledger=path)
    Board(wb.suggest_threads(work.messages(), embeddings="lexical"), ledger=path)
    wb.diagnose(work.CRASH, ledger=path, run="crash")
    wb.advise(work.chain(), "c", ledger=path, run="aim")
    board = Board(ledger=path)
    assert not click(board, "form", purpose="propose")["ok"]
    assert "Choose the run" in board.error
    by_bench = {h.kind.split(".")[0]: h.id for h in board.hypotheses}
    board.test(by_bench["causal"])
    assert board.evidence(by_bench["causal"])[0]["count"] == 120
    board.test(by_bench["debugging"], {"outcome": "confirmed"})
    board.decide(by_bench["objectives"], "accepted")
    board.decide(by_bench["threads"], "accepted")
    assert wb.reopen(path, run="aim").lock
    assert len(wb.Ledger(path).frame("thread_members")) == 2
    board.browse(run="crash")
    assert states(board) == states(wb.reopen(path, run="crash"))
    assert "supported" in [h.verdict for h in board.visible]
    assert states(Board(ledger=path, run="aim", name="other")) == states(wb.reopen(path, "aim"))


def test_without_its_data_a_claim_is_not_saved_unchecked(path):
    Board(list(wb.explore(chain_data()).hypotheses), ledger=path)
    board = Board(ledger=path)
    before = states(board)
    with pytest.raises(wb.InputError, match="not its data"):
        board.submit({"cause_key": "height"}, board.hypotheses[0].id)
    with pytest.raises(wb.InputError, match="not its data"):
        board.submit(MINE | {"cause_key": "height"})
    assert states(board) == before


@pytest.mark.parametrize("name", [None, "mine"])
def test_new_roles_in_the_text_outrank_the_saved_graph(name, path):
    def cell(mark=""):
        return GraphEditor(work.DAG.replace("{", "{ " + mark), ledger=path, name=name)

    first = cell()
    first.add_node("w")
    assert first.identification.adjustment_sets == (("z",),)
    assert "w" in cell().graph
    assert "Resumed" in cell().notices[0]
    hidden = cell("z [latent]")
    assert (hidden.roles["z"], hidden.identification.adjustment_sets) == ("unobserved", ())
    hidden.undo()
    assert "w" in (hidden if name else cell()).graph


def test_objectives_for_two_targets_share_a_ledger_and_each_resumes_once(tmp_path):
    def cell(target, **named):
        return ObjectiveEditor(chain_data(), target, ledger=tmp_path / "work.db", **named)

    cell("b").apply("folds", [3])
    cell("c").apply("folds", [4])
    for target, folds in [("b", 3), ("c", 4)]:
        again = cell(target)
        assert again.advisor.objective.evaluation.k_folds == folds
        (notice,) = [n for n in [*again.notices, *again.content["notices"]] if "Resumed" in n]
        assert "name=" in notice
    with pytest.raises(LedgerError, match="choose another name"):
        cell("c", name="objective")
