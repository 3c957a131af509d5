from itertools import combinations

import gadjid
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from causallearn.graph.Dag import Dag
from causallearn.graph.GraphNode import GraphNode
from causallearn.graph.SHD import SHD
from causallearn.utils.DAG2CPDAG import dag2cpdag

import workbench as wb
from workbench.graphs.scoring import verification_bound

NAMES = list("abcdef")


def random_matrix(rng):
    order = rng.permutation(len(NAMES))
    return np.triu(rng.random((len(NAMES),) * 2) < 0.4, 1)[np.ix_(order, order)].astype(np.int8)


def causal_learn_dag(matrix):
    nodes = [GraphNode(name) for name in NAMES]
    dag = Dag(nodes)
    for cause, effect in np.argwhere(matrix):
        dag.add_directed_edge(nodes[cause], nodes[effect])
    return dag


def test_shd_agrees_with_gadjid_and_causal_learn():
    rng = np.random.default_rng(0)
    for _ in range(200):
        matrices = random_matrix(rng), random_matrix(rng)
        labelled = [pd.DataFrame(matrix, NAMES, NAMES) for matrix in matrices]
        assert wb.shd(*labelled) == gadjid.shd(*matrices)[1]
        assert wb.shd(*labelled, reversed_cost=2) == (matrices[0] != matrices[1]).sum()
        truth, guess = map(causal_learn_dag, matrices)
        for pair in [(truth, guess), (truth, dag2cpdag(guess)), map(dag2cpdag, (truth, guess))]:
            pair = tuple(pair)
            assert wb.shd(*pair) == SHD(*pair).get_shd()


def test_each_error_is_listed():
    truth = [("a", "b"), ("b", "c"), ("c", "d"), ("d", "e")]
    guess = [("a", "b"), ("c", "b"), ("a", "e"), ("d", "e"), ("e", "d")]
    found = wb.compare_graphs(truth, guess)
    assert (found.missing, found.extra) == ((("c", "d"),), (("a", "e"),))
    assert (found.reversed, found.undirected) == ((("c", "b"),), (("d", "e"),))
    assert (found.shd, found.precision, found.recall, found.f1) == (4, 0.25, 0.25, 0.25)
    assert wb.shd(truth, guess, undirected_cost=0) == 3
    assert wb.shd(nx.DiGraph([(0, 1)]), nx.DiGraph([("0", "1")])) == 0


@pytest.mark.parametrize(
    ("guess", "message"),
    [
        (nx.DiGraph([("a", "B")]), r"truth: \['b'\]; only in the guess: \['B'\]"),
        ([("a", "z")], r"guess: \['z'\]"),
        (np.zeros((2, 2)), "needs labels"),
        (["ab"], "pair"),
        ([("a", "a")], "itself"),
    ],
)
def test_bad_graphs_are_refused(guess, message):
    with pytest.raises(wb.InputError, match=message):
        wb.shd(nx.DiGraph([("a", "b")]), guess)


@pytest.mark.parametrize(
    ("edges", "bound"),
    [
        ([("a", "c"), ("b", "c")], 0),
        ([("a", "b"), ("b", "c"), ("c", "d")], 1),
        (list(combinations(range(7), 2)), 3),  # a clique of n needs n // 2
    ],
)
def test_verification_bound_of_textbook_graphs(edges, bound):
    assert verification_bound(edges) == bound
