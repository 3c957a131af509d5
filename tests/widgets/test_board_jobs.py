import pytest

import workbench as wb
from tests.widgets.support import chain_data, click, penguins
from workbench import Evidence
from workbench.debugging import example_failure
from workbench.widgets import Board
from workbench.widgets.plots import evidence_view

PAIR = {"cause_key": "flipper", "effect_key": "mass"}


@pytest.fixture
def board(tmp_path):
    return Board(wb.explore(penguins(), "mass"), ledger=tmp_path / "work.db")


@pytest.mark.parametrize("typed", ["species, island", "species\nisland", " species ,island,"])
def test_confounders_are_read_however_they_are_separated(board, typed):
    made = board.submit(PAIR | {"confounder_keys": typed})
    (mine,) = (h for h in board.hypotheses if h.id == made)
    assert mine.confounder_keys == ("species", "island")


def test_no_confounder_vanishes_unseen(board):
    click(board, "submit", typed=PAIR | {"confounder_keys": "spieces"})
    assert "Did you mean 'species'?" in board.error
    click(board, "submit", typed=PAIR | {"confounder_keys": "flipper"})
    assert "'flipper' is not another column" in board.warnings[0]


def test_questions_are_answered_from_a_ledger_alone(board, tmp_path):
    alone = Board(ledger=tmp_path / "work.db")
    (card,) = (c for c in alone.content["cards"] if c["statement"] == "flipper affects mass")
    assert "before:species" in [question["key"] for question in card["questions"]]
    made = alone.answer(card["id"], {"before:species": True})
    (new,) = (h for h in alone.hypotheses if h.id == made)
    assert (new.before, new.refines, new.verdict) == (("species",), card["id"], "supported")


def test_the_next_round_is_kept_when_the_cell_is_run_again(tmp_path):
    with example_failure() as failure:
        board = Board(wb.diagnose(*failure), ledger=tmp_path / "work.db")
        first = board.hypotheses[0]
        board.test(first.id, {"outcome": "disproved"})
        board.next_round()
        causes = [h.cause for h in board.hypotheses]
        assert causes
        assert first.cause not in causes
        again = Board(wb.diagnose(*failure), ledger=tmp_path / "work.db")
        assert (again.inquiry.round, [h.cause for h in again.hypotheses]) == (2, causes)
        alone = Board(ledger=tmp_path / "work.db")
        alone.next_round()
        assert max(h.round for h in alone.hypotheses) == 3


def test_only_a_diagnosis_has_rounds(board):
    with pytest.raises(wb.InputError, match="Only a diagnosis"):
        board.next_round()


def test_a_missing_label_is_called_missing():
    columns = {"sex": ["f", float("nan"), None], "mass": [1.0, 2.0, 3.0]}
    view = evidence_view(Evidence(kind="rows", summary="").model_copy(update={"columns": columns}))
    assert [row[0] for row in view["rows"]] == ["f", "missing", "missing"]
    assert [strip["label"] for strip in view["plots"][0]["strips"]] == ["f", "missing"]


def test_a_change_is_labelled_as_in_the_form():
    board = Board(wb.explore(chain_data()))
    old = board.submit({"cause_key": "c", "effect_key": "a", "confounder_keys": "b"})
    board.submit({"confounder_keys": ""}, old)
    (new,) = [card for card in board.content["cards"] if card["version"] == 2]
    assert new["changes"] == [{"field": "hold fixed", "removed": "b", "added": ""}]
