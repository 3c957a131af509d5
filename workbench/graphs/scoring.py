"""How far a guessed graph is from the true one.

The structural Hamming distance (SHD) counts the pairs of nodes that the two graphs join
differently. By default a missing, extra, reversed or undirected edge each cost 1, as in
causal-learn and gadjid. `reversed_cost=2` is cdt's convention, `undirected_cost=0` gCastle's.
"""

from dataclasses import dataclass
from typing import Any

import networkx as nx

from workbench.core.errors import InputError
from workbench.graphs.convert import as_digraph, names_its_nodes, require_dag

Edge = tuple[Any, Any]


@dataclass(frozen=True)
class Comparison:
    """Edges by their fate. `reversed` lists them as guessed.

    `undirected` are the pairs that both graphs join and only one of them directs. Precision and
    recall count an edge as right only if its direction is.
    """

    shd: float
    correct: tuple[Edge, ...]
    missing: tuple[Edge, ...]
    extra: tuple[Edge, ...]
    reversed: tuple[Edge, ...]
    undirected: tuple[Edge, ...]

    @property
    def precision(self) -> float:
        return self._share_correct(self.extra)

    @property
    def recall(self) -> float:
        return self._share_correct(self.missing)

    @property
    def f1(self) -> float:
        total = self.precision + self.recall
        return 2 * self.precision * self.recall / total if total else 0.0

    def _share_correct(self, errors: tuple[Edge, ...]) -> float:
        total = len(self.correct) + len(self.reversed) + len(self.undirected) + len(errors)
        return len(self.correct) / total if total else float(not (self.missing or self.extra))


def compare_graphs(
    truth: Any, guess: Any, *, reversed_cost: float = 1, undirected_cost: float = 1
) -> Comparison:
    """Compare two graphs over the same nodes. Either may be partly directed."""
    true, guessed = as_digraph(truth), as_digraph(guess)
    by_text = {str(node): node for node in true}  # a table's column 0 is learnt as "0"
    guessed = nx.relabel_nodes(guessed, lambda n: n if n in true else by_text.get(str(n), n))
    only_true = set(true) - set(guessed) if names_its_nodes(guess) else set()
    only_guessed = set(guessed) - set(true) if names_its_nodes(truth) else set()
    if not (set(true) & set(guessed)) and len(true) and len(guessed) and names_its_nodes(guess):
        only_guessed = set(guessed)
    if only_true or only_guessed:
        raise InputError(
            f"The graphs have different nodes. Only in the truth: {sorted(map(str, only_true))}; "
            f"only in the guess: {sorted(map(str, only_guessed))}. Rename or add them."
        )
    if loops := [*nx.nodes_with_selfloops(true), *nx.nodes_with_selfloops(guessed)]:
        raise InputError(f"{loops[0]!r} has an edge to itself. Remove it.")
    fates: dict[str, list[Edge]] = {
        fate: [] for fate in ("correct", "missing", "extra", "reversed", "undirected")
    }
    pairs = {frozenset(edge) for edge in [*true.edges, *guessed.edges]}
    for a, b in sorted((sorted(pair, key=str) for pair in pairs), key=str):
        wanted, got = ([e for e in ((a, b), (b, a)) if g.has_edge(*e)] for g in (true, guessed))
        if not wanted or not got:
            fate = "missing" if wanted else "extra"
        elif len(wanted) != len(got):
            fate = "undirected"
        else:
            fate = "correct" if wanted == got else "reversed"
        fates[fate].append((got if len(got) == 1 else wanted or got)[0])
    distance = (
        len(fates["missing"])
        + len(fates["extra"])
        + reversed_cost * len(fates["reversed"])
        + undirected_cost * len(fates["undirected"])
    )
    return Comparison(distance, **{fate: tuple(edges) for fate, edges in fates.items()})


def shd(truth: Any, guess: Any, *, reversed_cost: float = 1, undirected_cost: float = 1) -> float:
    """The structural Hamming distance: a whole number, unless a cost is not."""
    costs = {"reversed_cost": reversed_cost, "undirected_cost": undirected_cost}
    return compare_graphs(truth, guess, **costs).shd


def verification_bound(dag: Any) -> int:
    """The fewest single-node interventions that could verify a DAG, given its equivalence class.

    It is the minimum vertex cover of the covered edges (Choo et al. 2022, arXiv 2206.15374).
    """
    graph = as_digraph(dag)
    require_dag(graph)
    covered = nx.Graph(
        [(a, b) for a, b in graph.edges if set(graph.pred[b]) == {a, *graph.pred[a]}]
    )
    # Covered edges form a forest, where the least cover is as large as the largest matching.
    return len(nx.max_weight_matching(covered))
