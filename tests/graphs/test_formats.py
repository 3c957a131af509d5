import contextlib
import json

import networkx as nx
import pytest
from hypothesis import given, strategies as st

from workbench import InputError, load_graph, save_graph
from workbench.graphs.formats import FORMATS, graph_text, parse_graph

AWKWARD = [
    "NA",
    "blood pressure",
    'say "ah"',
    "a:b",
    "café",
    "back\\",
    "=1+1",
    "x,y",
    "007",
    "node",
]
CHAIN = {("X", "Y"), ("Y", "Z")}


@pytest.mark.parametrize("format", sorted(set(FORMATS) - {"tetrad"}))
def test_awkward_names_survive_a_file(format, tmp_path):
    graph = nx.path_graph(AWKWARD, nx.DiGraph)
    graph.add_node("alone")
    again = load_graph(save_graph(graph, tmp_path / "graph", format=format))
    assert (set(again), set(again.edges)) == (set(graph), set(graph.edges))


def test_a_name_that_a_format_cannot_hold_is_refused_and_the_old_file_kept(tmp_path):
    path = save_graph(nx.DiGraph([("NA", "café")]), tmp_path / "g.txt")
    with pytest.raises(InputError, match="cannot hold the name 'blood pressure'"):
        save_graph(nx.DiGraph([("NA", "blood pressure")]), path)
    assert list(load_graph(path).edges) == [("NA", "café")]


@pytest.mark.parametrize("format", ["dagitty", "dot", "gml", "graphml", "json"])
def test_roles_and_places_survive(format):
    graph = nx.DiGraph([("u", "x")])
    graph.add_node("u", role="unobserved", x=-1.5, y=2.0)
    assert parse_graph(graph_text(graph, format)).nodes["u"] == graph.nodes["u"]


def test_json_keeps_every_attribute_and_networkx_reads_it():
    graph = nx.DiGraph([("a", "b", {"probability": 0.25, "tags": ["x"]})], forbidden=[["b", "a"]])
    text = graph_text(graph, "json")
    assert nx.utils.graphs_equal(parse_graph(text), graph)
    assert nx.utils.graphs_equal(nx.node_link_graph(json.loads(text), edges="edges"), graph)


@pytest.mark.parametrize(
    "text",
    [
        "X -> Y -> Z",
        "Z <- Y <- X",
        'dag {\nbb="0,0,1,1"\nX [exposure,pos="-2.2,1.6"]\nX -> Y [pos="1,2"]\nY -> { Z }\n}',
        "digraph G { rankdir=LR; node [shape=box]; /* c */ X:s -> Y:n; subgraph c { Y->Z } }",
        "strict digraph { X [label=<<b>x</b>>]; X -> Y; Z -> Y [dir=back] }",
        "Graph Nodes:\nX;Y;Z\n\nGraph Edges:\n1. X --> Y\n2. Z <-- Y\n\nGraph Attributes:\nS: 1",
        "My edges\n\nEffect;Cause;note\nY;X;\n;;\nZ;Y;sure\n",
        ",X,Y,Z\nX,0,1,0\nY,0,0,1\nZ,0,0,0\n",
        "X\tY\tZ\n0\t1\t0\n0\t0\t1\n0\t0\t0\n",
        '[["X", "Y"], ["Y", "Z"]]',
        '{"edges": [{"cause": "X", "effect": "Y"}, {"source": "Y", "target": "Z"}]}',
    ],
)
def test_other_programs_text_is_recognised(text):
    graph = parse_graph(text)
    assert (set(graph), set(graph.edges)) == (set("XYZ"), CHAIN)


def test_a_bidirected_edge_becomes_a_hidden_cause():
    graph = parse_graph("dag { A <-> B }")
    (hidden,) = set(graph) - {"A", "B"}
    assert graph.nodes[hidden]["role"] == "unobserved"
    assert set(graph.edges) == {(hidden, "A"), (hidden, "B")}


def test_causal_learn_reads_our_tetrad_text(tmp_path):
    from causallearn.utils.TXT2GeneralGraph import txt2generalgraph

    theirs = txt2generalgraph(str(save_graph(nx.DiGraph(sorted(CHAIN)), tmp_path / "g.txt")))
    assert {str(edge) for edge in theirs.get_graph_edges()} == {"X --> Y", "Y --> Z"}


def test_csv_cells_are_not_formulas():
    assert "\n'=1+1," in graph_text(nx.DiGraph([("=1+1", "b")]), "edges")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ('dag {\n"A -> B }', "Line 2"),
        ("dag { A -> B", "end of the text"),
        ("dag " + "{" * 500, "nested"),
        ("[" * 100_000, "not valid JSON"),
        ("a,b\nc,d\n", "neither an edge list"),
        ("cause,effect\na,b,c\n", "does not fit the header"),
        (",a,b\na,0,yes\nb,0,0\n", "holds 'yes'"),
        (",a,b\na,0,1\nB,0,0\n", r"Only in one of the two: \['B', 'b'\]"),
        ('"caf\u00e9" -> "cafe\u0301"', "both read"),
        ("graph [ node [ id 0 ] ]", "undirected"),
        ('<!DOCTYPE g [<!ENTITY a "b">]><graphml/>', "entities"),
        ("dag { {%s} -> {%s} }" % ((" ".join(f"n{n}" for n in range(400)),) * 2), "100,000 edges"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_text_is_refused_with_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_graph(text)


@pytest.mark.parametrize("format", FORMATS)
@given(names=st.lists(st.text(max_size=6), min_size=2, max_size=4, unique=True))
def test_any_names_come_back_or_are_refused(format, names):
    graph = nx.path_graph(names, nx.DiGraph)
    with contextlib.suppress(InputError):
        text = graph_text(graph, format)
        assert set(parse_graph(text, format).edges) == set(graph.edges)


@pytest.mark.parametrize("format", FORMATS)
@given(
    start=st.integers(0, 400),
    length=st.integers(0, 9),
    junk=st.text('{}[]<>-",;\n\\a0', max_size=5),
)
def test_damaged_text_gives_a_graph_or_a_clear_error(format, start, length, junk):
    text = graph_text(nx.DiGraph(sorted(CHAIN)), format)
    start %= len(text)
    with contextlib.suppress(InputError):
        graph = parse_graph(text[:start] + junk + text[start + length :])
        assert all(isinstance(node, str) for node in graph)
