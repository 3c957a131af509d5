"""Which edges of a DAG are compelled: the same in every graph that fits the same facts."""

from collections.abc import Iterable
from itertools import combinations
from typing import Any

import networkx as nx

from workbench.graphs.marks import join

Edge = tuple[Any, Any]


def collider_edges(dag: nx.DiGraph) -> list[Edge]:
    """The edges of v-structures: a → c ← b, where a and b are not joined."""
    return [
        (parent, child)
        for child in dag
        for a, b in combinations(dag.pred[child], 2)
        if not _adjacent(dag, a, b)
        for parent in (a, b)
    ]


def meek_closure(dag: nx.DiGraph, known: Iterable[Edge]) -> dict[Edge, Edge]:
    """The edges of a DAG whose direction follows from that of the `known` ones.

    These are the four rules of Meek (1995). Each edge that is found maps to the known edge at the
    start of the argument for it, and a known edge maps to itself.
    """
    origin = {edge: edge for edge in known}
    directed = nx.empty_graph(dag, nx.DiGraph)
    directed.add_edges_from(origin)
    while True:
        forced = {
            edge: origin[reason]
            for edge in dag.edges
            if edge not in origin and (reason := _forcing(dag, directed, *edge))
        }
        if not forced:
            return origin
        origin |= forced
        directed.add_edges_from(forced)


def cpdag(dag: nx.DiGraph) -> nx.DiGraph:
    """The Markov equivalence class of a DAG, as a completed partially directed graph."""
    compelled = meek_closure(dag, collider_edges(dag))
    graph = nx.empty_graph(dag, nx.DiGraph)
    for a, b in dag.edges:
        join(graph, a, "-->" if (a, b) in compelled else "---", b)
    return graph


def _forcing(dag: nx.DiGraph, directed: nx.DiGraph, a: Any, b: Any) -> Edge | None:
    """A directed edge by which one of the rules forces a → b."""
    for c in directed.pred[a]:  # 1: c → a — b would otherwise be a new v-structure
        if not _adjacent(dag, c, b):
            return c, a
    beside = [c for c in directed.pred[b] if _adjacent(dag, a, c)]
    for c in beside:  # 2: a → c → b would otherwise close a cycle
        if directed.has_edge(a, c):
            return c, b
    for c, d in combinations(beside, 2):  # 3: a — c → b and a — d → b, with c and d apart
        if not _adjacent(dag, c, d) and not (dag.has_edge(c, a) and dag.has_edge(d, a)):
            return c, b
    for c in beside:  # 4: a — d → c → b, with d and b apart
        if any(_adjacent(dag, a, d) and not _adjacent(dag, d, b) for d in directed.pred[c]):
            return c, b
    return None


def _adjacent(graph: nx.DiGraph, a: Any, b: Any) -> bool:
    return bool(graph.has_edge(a, b) or graph.has_edge(b, a))


def consistent_extension(partial: nx.DiGraph) -> nx.DiGraph:
    """One DAG of a partly directed graph, with no new collider if possible (Dor and Tarsi 1992)."""
    left, dag = partial.copy(), nx.create_empty_copy(partial)

    def faults(node: Any) -> tuple[int, int]:
        loose = set(left.succ[node]) & set(left.pred[node])
        apart = sum(not _adjacent(left, a, b) for a in loose for b in set(left.pred[node]) - {a})
        return len(left.succ[node]) - len(loose), apart

    while left:
        sink = min(sorted(left, key=str), key=faults)
        dag.add_edges_from((other, sink) for other in sorted(set(nx.all_neighbors(left, sink))))
        left.remove_node(sink)
    return dag
