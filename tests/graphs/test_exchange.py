"""Other tools' files, and what our own files keep."""

import json
import os
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from causallearn.graph.NodeType import NodeType
from causallearn.graph.SHD import SHD
from causallearn.search.ConstraintBased.FCI import fci
from causallearn.utils.DAG2CPDAG import dag2cpdag
from causallearn.utils.GraphUtils import GraphUtils
from causallearn.utils.TXT2GeneralGraph import txt2generalgraph

import workbench as wb
from tests.graphs.test_scoring import NAMES, causal_learn_dag, random_matrix
from workbench.graphs.attributes import GraphWarning
from workbench.graphs.convert import as_digraph, read_dag
from workbench.graphs.formats import graph_text, parse_graph
from workbench.graphs.marks import links, turned

pytestmark = pytest.mark.filterwarnings("error::workbench.graphs.attributes.GraphWarning")
PAG = ["a o-> b", "b --> c", "c <-> d", "d o-o e", "e --- f"]
WHOLE = ["dagitty", "dot", "gml", "graphml", "edges", "json", "cytoscape"]


def said(graph):
    return sorted(
        f"{a} {link} {b}" if a < b else f"{b} {turned(link)} {a}" for a, link, b, _ in links(graph)
    )


def tetrad(edges):
    lines = "".join(f"{n}. {edge}\n" for n, edge in enumerate(edges, 1))
    return f"Graph Nodes:\n{';'.join(NAMES)}\n\nGraph Edges:\n{lines}"


def network():
    graph = nx.DiGraph(confounded=[["a", "e"], ["b", "c"]])
    kinds = ["loop", "loop", "directed", "undirected", "undirected"]
    for n, ((a, b), kind) in enumerate(zip(["ab", "ba", "bc", "cd", "dc"], kinds, strict=True)):
        size = (-1) ** n * 1.5e-7 * 1000**n
        graph.add_edge(a, b, probability=1 / (n + 1), sign=(-1) ** n, weight=size, low=size - 1)
        graph.add_edge(a, b, high=size + 1, basis="an experiment", lag=n % 2, kind=kind)
    graph.add_nodes_from("ef")
    return graph


@pytest.mark.parametrize("format", WHOLE)
def test_a_learnt_network_comes_back_whole(format):
    again = parse_graph(graph_text(network(), format))
    assert nx.utils.graphs_equal(again, network())


@pytest.mark.parametrize("format", ["tetrad", "sif"])
def test_a_plainer_format_keeps_the_kinds_and_says_what_it_loses(format):
    with pytest.warns(GraphWarning, match="cannot hold the edges' probability.*lag"):
        again = parse_graph(graph_text(network(), format))
    assert said(again) == said(network())
    assert again.edges["a", "b"]["kind"] == "loop"


def test_a_matrix_says_that_it_loses_the_kinds():
    with pytest.warns(GraphWarning, match="a, b is a loop; nor the confounded pairs"):
        graph_text(network(), "adjacency")


def test_cytoscape_files_and_figures(tmp_path):
    theirs = nx.cytoscape_data(nx.DiGraph([("a", "b", {"probability": 0.5})]))
    assert parse_graph(json.dumps(theirs)).edges["a", "b"] == {"probability": 0.5}
    signed = nx.DiGraph([("a b", "c", {"sign": -1})])
    assert wb.save_graph(signed, tmp_path / "g.sif").read_text() == "a b\tinhibits\tc\n"
    assert wb.save_graph(network(), tmp_path / "g.pdf").read_bytes().startswith(b"%PDF")


def test_a_pag_as_causal_learn_writes_it(tmp_path):
    (tmp_path / "g.txt").write_text(tetrad(PAG))
    theirs = txt2generalgraph(str(tmp_path / "g.txt"))
    matrix = pd.DataFrame(theirs.graph, NAMES, NAMES)
    with pytest.warns(GraphWarning, match="causal-learn's edge marks"):
        graphs = [as_digraph(matrix), parse_graph(matrix.to_csv())]
    graphs += [as_digraph(theirs), parse_graph(str(theirs))]
    theirs.get_node("f").set_node_type(NodeType.LATENT)
    graphs.append(parse_graph(GraphUtils.to_pydot(theirs).to_string()))
    assert [said(graph) for graph in graphs] == [PAG] * 5
    assert graphs[-1].nodes["f"] == {"role": "unobserved"}
    (tmp_path / "h.txt").write_text(tetrad(["a --> b", "b --> c", "c o-o d", "d o-o e", "a <-> f"]))
    other = txt2generalgraph(str(tmp_path / "h.txt"))
    assert wb.shd(theirs, other) == SHD(theirs, other).get_shd() == 4


@pytest.mark.parametrize("format", [*WHOLE, "tetrad", "sif"])
def test_a_pag_comes_back(format):
    pag = parse_graph("pag { a @-> b b -> c c <-> d d @-@ e e -- f a --@ f }")
    assert said(parse_graph(graph_text(pag, format), format)) == sorted([*PAG, "a --o f"])


def test_equivalence_classes_agree_with_causal_learn():
    rng = np.random.default_rng(1)
    for _ in range(60):
        truth, guess = (causal_learn_dag(random_matrix(rng)) for _ in range(2))
        expected = SHD(dag2cpdag(truth), dag2cpdag(guess)).get_shd()
        assert wb.shd(truth, guess, equivalence=True) == expected
        assert wb.shd(truth, dag2cpdag(truth), equivalence=True) == 0


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("digraph { edge [dir=back]; a -> b; { edge [dir=none] b -> c } c -> d }",
         "a <-- b|b --- c|c <-- d"),
        ('digraph { a -> b, c; "d" + "e" -> a [arrowhead=none] }', "a --- de|a --> b|a --> c"),
        ("digraph { subgraph s { a b } c -> subgraph s {} }", "a <-- c|b <-- c"),
        ("graph { a -- b; b -- c [dir=forward] }", "a --- b|b --> c"),
        ("digraph { 0 [label=b]; 1 [label=a]; 0 -> 1 }", "a <-- b"),
        ("[a][c][b|a:c]", "a --> b|b <-- c"),
        ("a E @-2,1\nb%20c O @1,1\n\na b%20c @1,2", "a --> b c"),
        ("```csv\nFrom,To,Type\na,b,undirected\nb,c,o->\n```", "a --- b|b o-> c"),
        ("network n {}\nvariable a { type discrete [2] {x, y}; }\n"
         "variable b { type discrete [1] {z}; }\nprobability ( a ) { table .5, .5; }\n"
         "// probability ( a | b ) {\nprobability (b | a) { }", "a --> b"),
    ],
)  # fmt: skip
def test_text_is_read_as_its_grammar_says(text, expected):
    assert said(parse_graph(text)) == expected.split("|")


def test_marks_of_nodes_and_edges():
    graph = parse_graph(
        'digraph { title="t"; a [target="_blank"]; node [observed="no"]; u -> a [arrowhead=tee] }'
    )
    assert dict(graph.nodes) == {"a": {"target": "_blank"}, "u": {"role": "unobserved"}}
    assert (graph.graph, graph.edges["u", "a"]) == ({"title": "t"}, {"sign": -1})
    graph = parse_graph(
        "Graph Nodes:\n(L);[S]\nGraph Edges:\n1. L --> S [S <-- L]:0.8;[no edge]:0.2;"
    )
    assert dict(graph.nodes) == {"L": {"role": "unobserved"}, "S": {"selected": True}}
    assert graph.edges["L", "S"] == {"probability": 0.8}


def test_numbered_nodes_with_labels_keep_their_names():
    graph = nx.DiGraph([("n0", "n1")])
    nx.set_node_attributes(graph, {"n0": "x", "n1": "y"}, "label")
    for format in ("dot", "graphml"):
        assert nx.utils.graphs_equal(parse_graph(graph_text(graph, format)), graph)


def test_names_that_differ_only_in_case_are_pointed_out():
    with pytest.warns(GraphWarning, match="'tar' and 'Tar'"):
        parse_graph("cause,effect\nsmoking,tar\nTar,cancer\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pag { a @-> b }", "a o-> b has no direction"),
        ("a -- b", "a --- b has no direction"),
        ("dag { a [exposure,latent] }", "exposure and unobserved"),
        ("dag { a -> b; a -- b }", "joined by both"),
        ("a -> b, c", "after a comma"),
        ("digraph { a } digraph { b }", "one graph"),
        (",a,b\na,0,2\nb,2,0\n", "either tool's edge marks"),
        ("[a][b|z]", "'z' has an edge"),
    ],
)
def test_what_a_causal_diagram_cannot_keep_is_refused_by_name(text, message):
    with pytest.raises(wb.InputError, match=message):
        read_dag(text)


def test_the_referee_honours_a_confounded_pair():
    u, x, y = np.random.default_rng(0).normal(size=(3, 300))
    frame = pd.DataFrame({"x": x + u, "y": y + u})
    graph = nx.DiGraph([("x", "y")], confounded=[["x", "y"]])
    assert wb.referee(frame, "x", "y", dag=graph).verdict != "supported"
    assert list(read_dag('graph[directed 1 node[id 0 label "x"]]')) == ["x"]


@pytest.mark.parametrize(
    ("name", "size"), [("alarm", (37, 46)), ("child", (20, 25)), ("hailfinder", (56, 66))]
)
def test_published_bayesian_networks(name, size):
    path = Path(os.environ.get("WORKBENCH_DATA", ""), "bayes_nets", f"{name}.bif")
    if not path.exists():
        pytest.skip("needs WORKBENCH_DATA")
    graph = wb.load_graph(path)
    assert (len(graph), len(graph.edges)) == size


def test_a_total_and_a_doubtful_comma_are_pointed_out():
    with pytest.warns(GraphWarning) as told:
        graph = parse_graph("cause;effect;weight\na;b;1,250\nTotal;;1,250\n")
    assert (list(graph), graph.edges["a", "b"], len(told)) == (["a", "b"], {"weight": 1.25}, 2)


@pytest.mark.parametrize("size", [3, 4, 6])
@pytest.mark.parametrize("first", [None, 0, 1])
def test_the_cells_of_a_matrix_without_row_names_are_not_taken_for_names(size, first):
    ring = nx.cycle_graph(NAMES[:size], nx.DiGraph)
    matrix = nx.to_pandas_adjacency(ring, dtype=int).reset_index(drop=True)
    matrix.index += first or 0
    assert set(parse_graph(matrix.to_csv(index=first is not None)).edges) == set(ring.edges)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("from,to,direction\na,b,<-\nb,c,<->\nc,d,--\n", ["a <-- b", "b <-> c", "c --- d"]),
        ("from,to,arrow\na,b,o->\nb,c,o-o\n", ["a o-> b", "b o-o c"]),
        ('"v","w","e"\n"a","b","->"\n"b","c","<->"\n', ["a --> b", "b <-> c"]),
        ("from,to,directed\na,b,False\nb,c,True\n", ["a --- b", "b --> c"]),
        ("source,target,interaction\na,b,pp\n", ["a --- b"]),
        ("from,to,paper\na,b,---\nb,c,--\n", ["a --> b", "b --> c"]),
        ("from,to\n1,2\n2,3\n", ["1 --> 2", "2 --> 3"]),
        ("// licence\n" * 300 + "digraph { a -> b }", ["a --> b"]),
    ],
    ids=range(8),
)
def test_an_edge_keeps_its_kind_however_the_file_says_it(text, expected):
    assert said(parse_graph(text)) == expected


@pytest.mark.parametrize(
    ("text", "format"),
    [
        ("source,target,interaction\na,b,inhibits\n", None),
        ("a -| b", "sif"),
        ("digraph { a -> b [arrowhead=teetee] }", None),
    ],
)
def test_inhibition_is_a_negative_sign(text, format):
    assert parse_graph(text, format).edges["a", "b"]["sign"] == -1


def test_an_arrowhead_without_a_meaning_is_pointed_out():
    with pytest.warns(GraphWarning, match="'diamond'"):
        parse_graph("digraph { a -> b [arrowhead=diamond]; b -> c [arrowhead=vee] }")


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_of_edges_is_read_by_its_header(frame):
    edges = frame({"To": ["b", "d"], "From": ["a", "c"]})
    assert list(as_digraph(edges).edges) == [("a", "b"), ("c", "d")]
    truth = nx.DiGraph({"a": ["b"], "c": ["d"], "e": []})
    assert wb.shd(truth, edges) == 0


def test_what_fci_returns_is_a_graph():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 500))
    found = fci(np.c_[a, b, a + b + noise], show_progress=False, node_names=[*"abc"])
    assert said(as_digraph(found)) == ["a o-> c", "b o-> c"]


def test_a_node_highlighted_in_cytoscape_is_no_selection_variable():
    node = {"data": {"id": "61", "SUID": 61, "name": "a", "selected": True}, "selected": True}
    assert "selected" not in parse_graph(json.dumps({"elements": {"nodes": [node]}})).nodes["a"]


def test_networkx_reads_our_cytoscape_file():
    graph = nx.cytoscape_graph(json.loads(graph_text(nx.DiGraph(["ab"]), "cytoscape")))
    assert list(graph.edges) == [("a", "b")]
