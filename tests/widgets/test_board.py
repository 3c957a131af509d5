import pytest
from hypothesis import given, strategies as st
from pydantic import BaseModel

import workbench as wb
from tests.widgets.support import Garden, Growth, chain_data, click
from workbench import Evidence
from workbench.widgets import Board
from workbench.widgets.forms import form_fields, form_values
from workbench.widgets.plots import evidence_view


def outcomes(board):
    return [(h.claim.statement(), h.verdict, h.status) for h in board.hypotheses]


def test_a_form_makes_every_sort_of_field():
    board = Board(Garden([]))
    typed = {
        "plant": "Vine",
        "reaches": "7.5",
        "soil": "sand",
        "needs": "sun\n\n rain ",
        "shades": "Vine -> Pea",
        "potted": "true",
        "days": "12",
        "feed": '{"N": 2}',
        "rationale": "I saw it",
    }
    assert click(board, "submit", typed=typed)["ok"], board.error
    (made,) = board.hypotheses
    assert (made.generator_type, made.rationale) == ("human", "I saw it")
    assert tuple(made.claim.model_dump().values()) == (
        *("Vine", 7.5, "sand", ("sun", "rain"), (("Vine", "Pea"),), True, 12, {"N": 2}),
    )


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"reaches": "1"}, "plant: Field required"),
        ({"plant": "x", "reaches": "tall"}, "reaches: Input should be a valid number"),
        ({"plant": "x", "reaches": "1", "feed": "{"}, "Feed is not valid JSON"),
        ({"plant": "x", "reaches": "-1"}, "cannot be negative"),
    ],
)
def test_a_bad_form_is_explained(typed, message):
    board = Board(Garden([]))
    assert not click(board, "submit", typed=typed)["ok"]
    assert message in board.error
    assert board.hypotheses == []


@given(
    st.text(),
    st.lists(st.text(), max_size=3),
    st.lists(st.tuples(st.text(), st.text()), max_size=2),
)
def test_an_untouched_form_changes_nothing(plant, needs, shades):
    claim = Growth(plant=plant, reaches=0.1 + 0.2, needs=needs, shades=shades)
    assert Growth.parse(claim.model_dump() | form_values(form_fields(Growth, claim), {})) == claim


def test_a_refinement_follows_its_parent_and_shows_the_difference():
    board = Board(Garden())
    click(board, "submit", id=board.hypotheses[0].id, typed={"reaches": "5", "needs": "sun"})
    old, new, _ = board.content["cards"]
    assert (old["superseded"], new["version"]) == (True, 2)
    assert new["changes"] == [
        {"field": "reaches", "removed": "8", "added": "5"},
        {"field": "needs", "removed": "", "added": "sun"},
    ]


@pytest.mark.parametrize("where", ["bench", "board", "both"])
def test_the_same_cell_after_a_restart_shows_the_same_board(where, tmp_path):
    def cell():
        garden = Garden(ledger=None if where == "board" else tmp_path / "work.db")
        return Board(garden.hypotheses, ledger=None if where == "bench" else tmp_path / "work.db")

    first = cell()
    first.submit({"reaches": "9"}, first.hypotheses[1].id)
    first.test_untested()
    first.decide(first.hypotheses[2].id, "accepted")
    click(first, "submit", typed={"plant": "Root", "reaches": "-3"})
    first.browse(verdict="supported", order="newest")
    second = cell()
    assert outcomes(second) == outcomes(first)
    assert outcomes(second)[2] == ("Pea reaches 9 cm", "supported", "accepted")
    assert second.content | {"revision": 0} == first.content | {"revision": 0}
    assert second.inquiry.hypotheses[2].status == "accepted"
    assert sorted(outcomes(Board(ledger=tmp_path / "work.db"))) == sorted(outcomes(first))


def test_a_plain_list_can_be_decided_on_and_with_its_inquiry_tested(tmp_path):
    garden = Garden()
    loose = Board(garden.hypotheses[:1], ledger=tmp_path / "work.db")
    loose.decide(loose.hypotheses[0].id, "rejected")
    assert not loose.content["can_test"]
    assert (
        Board(garden.hypotheses[:1], ledger=tmp_path / "work.db").hypotheses[0].status == "rejected"
    )
    board = Board(garden.hypotheses[1:], inquiry=garden)
    board.test_untested()
    assert outcomes(board) == [("Pea reaches 12 cm", "refuted", "pending")]


def test_a_test_can_ask_the_person():
    class Measurement(BaseModel):
        measured: float

    garden = Garden()
    garden.test_form = Measurement
    board, pea = Board(garden), garden.hypotheses[1]
    assert [field["name"] for field in click(board, "form", purpose="test")["value"]] == [
        "measured"
    ]
    assert not click(board, "test", id=pea.id)["ok"]
    click(board, "test", id=pea.id, typed={"measured": "15"})
    assert garden.current(pea).reason == "It reached 15 cm."


def test_a_thousand_cards_are_sent_a_page_at_a_time():
    board = Board(Garden([f"Plant {n}" for n in range(1000)]))
    assert (len(board.content["cards"]), board.content["pages"]) == (10, 100)
    board.browse(search="PLANT 999 4004")
    assert [h.plant for h in board.visible] == ["Plant 999"]
    board.browse(search="", order="newest", page=500)
    assert board.content["cards"][-1]["statement"] == "Plant 0 reaches 8 cm"


def test_a_bug_in_a_bench_is_shown_in_the_widget():
    garden = Garden()
    garden.assess = lambda hypothesis: 1 / 0
    board = Board(garden)
    click(board, "test", id=garden.hypotheses[0].id)
    assert board.activity == {"error": "ZeroDivisionError: division by zero", "busy": None}


def test_the_static_picture_keeps_markup_as_text():
    bundle, _ = Board(Garden(["<script>"]))._repr_mimebundle_()
    assert "&lt;script&gt; reaches 8 cm" in bundle["text/html"]
    assert bundle["text/plain"] == "<Board: 1 untested>"


def test_evidence_is_plotted_by_its_shape():
    def plots(**columns):
        return evidence_view(Evidence(kind="k", summary="s", columns=columns))["plots"]

    assert plots(x=[1, 2, None], y=[3, 4, 5])[0]["points"].tolist() == [[1, 3], [2, 4]]
    (groups,) = plots(arm=["a", "b", "a"], y=[1, 5, 3])
    assert [(strip["label"], strip["mean"]) for strip in groups["strips"]] == [("a", 2), ("b", 5)]
    assert [plot["title"] for plot in plots(a=[1], b=[2], c=[3, 4])] == ["a", "b", "c"]


def test_what_is_not_a_hypothesis_is_refused():
    with pytest.raises(wb.InputError, match="not a str"):
        Board(["a guess"])


def test_a_bench_can_attach_rows_that_it_keeps_out_of_the_ledger():
    garden = Garden()
    private = {"x": [5, 6], "y": [7, 8]}
    garden.evidence = lambda _: [garden.diary.model_copy(update={"columns": private})]
    (shown,) = click(Board(garden), "evidence", id=garden.hypotheses[0].id)["value"]
    assert shown["plots"][0]["points"] == [[5, 7], [6, 8]]


def test_a_tables_form_has_plain_labels_and_offers_the_columns():
    board = Board(wb.explore(chain_data(), max_hypotheses=0))
    fields = {field["label"]: field for field in board.form("propose")}
    assert list(fields)[:6] == ["Cause", "Effect", "Hold fixed", "Mechanism", "Rigor", "Rationale"]
    assert fields["Cause"]["choices"] == fields["Effect"]["choices"] == ["a", "b", "c"]
    assert fields["Hold fixed"]["choices"] == ["a", "b", "c"]
    board.submit({"cause_key": "a", "effect_key": "c", "confounder_keys": "b"})
    assert board.hypotheses[0].claim.supporting_artifacts
