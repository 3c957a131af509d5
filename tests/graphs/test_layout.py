from itertools import combinations

import networkx as nx
import pytest

from workbench.graphs.layout import layered_layout


@pytest.mark.parametrize("nodes", [0, 1, 15, 100])
def test_causes_stand_above_effects_and_no_nodes_overlap(nodes):
    random = nx.gnm_random_graph(nodes, int(1.5 * nodes), seed=nodes)
    graph = nx.DiGraph(sorted(edge) for edge in random.edges)
    graph.add_nodes_from(random)
    places = layered_layout(graph)
    assert set(places) == set(graph)
    assert all(places[cause][1] < places[effect][1] for cause, effect in graph.edges)
    assert all(a[1] != b[1] or abs(a[0] - b[0]) > 0.99 for a, b in combinations(places.values(), 2))


def test_a_tree_has_no_crossings():
    tree = nx.balanced_tree(2, 3, nx.DiGraph)
    places = layered_layout(nx.DiGraph(sorted(tree.edges, key=lambda edge: edge[1] * 7 % 15)))
    for (a, b), (c, d) in combinations(tree.edges, 2):
        if places[a][1] == places[c][1]:
            assert (places[a][0] - places[c][0]) * (places[b][0] - places[d][0]) >= 0


def test_cycles_and_loops_are_placed_too():
    places = layered_layout(nx.DiGraph([(0, 1), (1, 2), (2, 0), (3, 3)]))
    assert len(set(places.values())) == 4
