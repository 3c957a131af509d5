from itertools import combinations, pairwise

import networkx as nx
import numpy as np
import pytest

from workbench import InputError
from workbench.graphs.adjustment import identify, implied_independencies
from workbench.graphs.formats import parse_graph


def random_dag(seed, nodes=7, density=0.4):
    rng = np.random.default_rng(seed)
    graph = nx.empty_graph(map(str, range(nodes)), nx.DiGraph)
    graph.add_edges_from(pair for pair in combinations(graph, 2) if rng.random() < density)
    return graph, [str(node) for node in rng.permutation(nodes)]


def open_paths(graph, x, y, given):
    """By the textbook definition, one path at a time."""
    for path in nx.all_simple_paths(graph.to_undirected(), x, y):
        if all(
            bool(given & {b, *nx.descendants(graph, b)})
            if graph.has_edge(a, b) and graph.has_edge(c, b)
            else b not in given
            for a, b, c in zip(path, path[1:], path[2:], strict=False)
        ):
            yield tuple(path)


def is_valid(graph, x, y, given):
    mediators = {node for path in nx.all_simple_paths(graph, x, y) for node in path[1:]}
    return not any(given & {node, *nx.descendants(graph, node)} for node in mediators) and all(
        graph.has_edge(*edge) for path in open_paths(graph, x, y, given) for edge in pairwise(path)
    )


def test_adjusting_for_the_collider_of_an_m_opens_a_path():
    graph = parse_graph("X <- A -> M <- B -> Y <- X")
    assert identify(graph, ["X"], ["Y"]).adjustment_sets == ((),)
    found = identify(graph, ["X"], ["Y"], ["M"])
    assert not found.valid
    assert [str(path) for path in found.paths] == ["X → Y", "X ← A → M ← B → Y"]


def test_a_hidden_confounder_leaves_no_set_and_a_mediator_is_harmful():
    found = identify(parse_graph("X -> M -> Y <- U -> X"), ["X"], ["Y"], ["M"], ["U"])
    assert (found.adjustment_sets, found.harmful) == ((), ("M",))


def test_two_exposures_need_both_their_confounders():
    graph = parse_graph("{X W} -> Y; A -> {X Y}; B -> {W Y}")
    assert identify(graph, ["X", "W"], ["Y"]).adjustment_sets == (("A", "B"),)


def test_paths_verdicts_and_sets_agree_with_brute_force():
    for seed in range(80):
        graph, (x, y, hidden, *others) = random_dag(seed)
        adjusted = set(others[: seed % 3])
        found = identify(graph, [x], [y], adjusted, [hidden])
        assert {path.nodes for path in found.paths} == set(open_paths(graph, x, y, adjusted))
        assert found.valid == is_valid(graph, x, y, adjusted)
        subsets = (set(names) for size in range(5) for names in combinations(others, size))
        valid = [names for names in subsets if is_valid(graph, x, y, names)]
        minimal = [sorted(names) for names in valid if not any(v < names for v in valid)]
        assert sorted(map(list, found.adjustment_sets)) == sorted(minimal), seed


def test_a_dense_graph_is_cut_short_and_says_so():
    found = identify(random_dag(0, 40, 0.6)[0], ["20"], ["39"])
    assert found.paths
    assert not found.all_paths


def test_implied_independencies_use_only_observed_variables():
    graph = parse_graph("A -> B -> C <- U -> D")
    implied = set(map(str, implied_independencies(graph, ["U"])))
    assert implied == {"A ⊥ C | B", "A ⊥ D", "B ⊥ D"}


def test_a_variable_cannot_have_two_roles():
    with pytest.raises(InputError, match="two roles"):
        identify(parse_graph("X -> Y"), ["X"], ["Y"], ["X"])


def test_selection_is_adjustment_that_cannot_be_undone():
    for seed in range(60):
        graph, (x, y, kept, *others) = random_dag(seed)
        found = identify(graph, [x], [y], selected=[kept])
        subsets = (set(names) for size in range(5) for names in combinations(others, size))
        valid = [names for names in subsets if is_valid(graph, x, y, names | {kept})]
        minimal = {tuple(sorted(a)) for a in valid if not any(b < a for b in valid)}
        assert (set(found.adjustment_sets), found.valid) == (minimal, set() in valid)


def test_direct_effects_instruments_and_front_doors():
    def found(text):
        graph = parse_graph(text)
        return identify(graph, ["X"], ["Y"], unobserved=[n for n in graph if n.startswith("U")])

    assert found("X -> M -> Y <- X; M <- C -> Y").direct_sets == (("C", "M"),)
    assert found("X -> M -> Y <- X; M <-> Y").direct_sets == ()
    assert [*map(str, found("Z -> X -> Y; X <-> Y; Z <- W -> Y").instruments)] == ["Z | W"]
    assert found("Z -> X -> Y <- Z; X <-> Y").instruments == ()
    assert [*map(str, found("X -> {A B} -> Y; X <-> Y").front_doors)] == ["A, B"]
    assert [*map(str, found("X -> M -> Y; X <-> Y; M <- C -> Y").front_doors)] == ["M | C"]
    assert found("X -> M -> Y; X <-> Y; M <-> Y").front_doors == ()
    assert found("X -> M -> Y <- X; X <-> Y").front_doors == ()
