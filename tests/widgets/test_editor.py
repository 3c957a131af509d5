import json

import networkx as nx
import pandas as pd
import pytest

import workbench as wb
from tests.widgets.support import chain_data, click
from workbench.widgets import GraphEditor


def drawn(editor):
    return {tuple(edge["ends"]): edge for edge in editor.content["edges"]}


def test_the_graph_and_its_places_go_both_ways():
    editor, heard = GraphEditor(nx.DiGraph([(0, 1, {"weight": 2.5})])), []
    editor.observe(lambda change: heard.append(len(change.new)), "graph")
    click(editor, "add_node", name="x", position=[3, 4])
    editor.positions = {0: (7, 8)}
    assert editor.positions == {0: (7, 8), 1: (0, 1), "x": (3, 4)}
    assert editor.graph.edges[0, 1] == {"weight": 2.5}
    editor.graph = [("p", "q")]
    assert list(drawn(editor)) == [("p", "q")]
    assert heard == [3, 3, 2]


@pytest.mark.parametrize(
    ("action", "arguments", "message"),
    [
        ("add_edge", {"cause": "c", "effect": "a"}, "c → a → c"),
        ("add_edge", {"cause": "a", "effect": "a"}, "a → a"),
        ("reverse_edge", {"cause": "a", "effect": "c"}, "c → a → b → c"),
        ("add_node", {"name": " "}, "1 to 200 characters"),
        ("rename_node", {"old": "a", "new": "b"}, "already a variable"),
        ("remove_node", {"name": "z"}, "Unknown variable"),
        ("move", {"positions": {"a": [1, None]}}, "two numbers"),
        ("read_text", {"text": "x -> y -> x"}, "cycle"),
        ("read_text", {"text": "a -> z", "compare": True}, "Unknown variable 'z'"),
        ("save", {"path": "graph.dot"}, "no action"),
    ],
)
def test_a_refused_edit_is_shown_and_changes_nothing(action, arguments, message):
    editor = GraphEditor("a -> b -> c <- a")
    before = editor.to_text("json")
    assert not click(editor, action, **arguments)["ok"]
    assert message in editor.error
    assert editor.to_text("json") == before


def test_state_and_history_outlast_a_restart(tmp_path):
    first = GraphEditor("a -> b", ledger=tmp_path / "work.db")
    first.add_node("c")
    first.add_edge("b", "c")
    first.undo()
    second = GraphEditor("a -> b", ledger=tmp_path / "work.db")
    assert second.to_text("json") == first.to_text("json")
    second.redo()
    assert second.graph.has_edge("b", "c")
    assert list(GraphEditor("x -> y", ledger=tmp_path / "work.db").graph) == ["x", "y"]
    assert (second.content["ledger"], GraphEditor().content["ledger"]) == ("work.db", None)


def test_a_new_starting_graph_under_an_old_name_loses_nothing():
    ledger = wb.Ledger()
    GraphEditor("a -> b", ledger=ledger, name="mine").add_node("c")
    editor = GraphEditor("x -> y", ledger=ledger, name="mine")
    assert set(editor.graph) == {"x", "y"}
    editor.undo()
    assert set(editor.graph) == {"a", "b", "c"}


def test_knowledge_follows_a_rename_and_the_learner_obeys_it():
    editor = GraphEditor("a -> b; a -> old")
    editor.mark_edge("a", "b", "forbidden")
    editor.mark_edge("a", "old", "required")
    editor.mark_edge("old", "b", "forbidden")
    editor.rename_node("old", "c")
    assert (editor.required, editor.forbidden) == ([("a", "c")], [("a", "b"), ("c", "b")])
    assert GraphEditor(editor.to_text("json")).forbidden == editor.forbidden
    with pytest.raises(wb.InputError, match="forbidden"):
        editor.add_edge("a", "b")
    fit = wb.learn_graph(chain_data(), required=editor.required, forbidden=editor.forbidden)
    assert fit.graph.has_edge("a", "c")
    assert not set(editor.forbidden) & set(fit.graph.edges)


def test_a_comparison_marks_each_edge():
    editor = GraphEditor("a -> b -> c -> d")
    editor.compare("a -> b <- c; a -> d")
    assert {"".join(ends): edge["kinds"] for ends, edge in drawn(editor).items()} == {
        "ab": ["correct"],
        "bc": ["reversed"],
        "cd": ["extra"],
        "ad": ["missing"],
    }
    assert not editor.graph.has_edge("a", "d")


def test_data_contradict_a_wrong_graph_and_give_probabilities():
    editor = GraphEditor("a -> b <- c", data=chain_data())
    assert editor.independencies().contradicted.tolist() == [True]
    click(editor, "watch")
    click(editor, "reverse_edge", cause="c", effect="b")
    (row,) = editor.content["independencies"]
    assert (row["text"], row["contradicted"]) == ("a ⊥ c | b", False)
    assert 0.1 < drawn(editor)["a", "b"]["probability"] <= 1
    click(editor, "add_node", name="unmeasured")
    assert "Unknown column" in editor.content["independencies"][-1]["why_not"]


def test_intervened_rows_are_left_out_of_the_tests():
    acted = chain_data().assign(c=lambda rows: rows.a, acted="c")
    editor = GraphEditor("a -> b -> c", data=pd.concat([chain_data(), acted]), intervened="acted")
    assert editor.independencies().contradicted.tolist() == [False]


@pytest.mark.parametrize("column", ["intervened", "Intervened", "knocked out"])
@pytest.mark.parametrize("nothing", [None, "", "none", "control"])
def test_interventions_are_read_as_the_learner_reads_them(column, nothing):
    seen = chain_data().assign(**{column: nothing})
    data = pd.concat([seen, chain_data().assign(c=lambda rows: rows.a, **{column: "c"})])
    editor = GraphEditor("a -> b -> c", data=data)
    assert editor.independencies().contradicted.tolist() == [False]
    assert editor.content["data"]["rows"] == len(seen)
    assert set(GraphEditor(data=data).graph) == set(chain_data())


def test_a_part_of_an_experiments_variables_still_gets_probabilities():
    data = pd.concat([chain_data(), chain_data().assign(c=0.0, intervened="c")])
    editor = GraphEditor("a -> b", data=data)
    click(editor, "watch")
    assert editor.content["data"]["note"] == ""
    assert drawn(editor)["a", "b"]["probability"] > 0.1


def test_places_in_pixels_are_brought_to_scale():
    editor = GraphEditor('digraph { a [pos="0,300"]; b [pos="0,0"]; a -> b -> c }')
    assert (editor.positions["a"], editor.positions["b"]) == ((0, -1.2), (0, 0))
    assert len(set(editor.positions.values())) == 3


def test_without_a_kernel_there_is_a_picture_and_a_stable_repr(tmp_path):
    editor = GraphEditor('"$x^$" [exposure]; y [outcome]; "$x^$" -> y')
    bundle, _ = editor._repr_mimebundle_()
    assert bundle["text/plain"] == "<GraphEditor: 2 variables, 1 edges>"
    assert bundle["image/png"].startswith("iVBOR")
    assert b"<svg" in editor.save(tmp_path / "g.svg").read_bytes()
    assert editor.save(tmp_path / "g.png").read_bytes().startswith(b"\x89PNG")
    assert len(json.loads(editor.save(tmp_path / "g.json").read_text())["edges"]) == 1


def test_variables_that_are_not_columns_are_named():
    editor = GraphEditor("Z -> X -> Y <- Z", data=chain_data())
    click(editor, "watch")
    assert editor.content["data"]["absent"].startswith("X, Y and Z are not columns of the data.")
    assert editor.content["data"]["note"] == ""
    editor.rename_node("X", "a")
    editor.set_role("Z", "unobserved")
    editor.wait()
    assert editor.content["data"]["absent"].startswith("Y is not a column")
