"""A layered layout: causes above their effects, with few crossings.

The steps are those of Sugiyama, Tagawa and Toda (1981): assign layers, give an edge a waypoint in
each layer that it passes, order each layer by its neighbours' mean place, then straighten.
"""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import networkx as nx
import numpy as np

Point = tuple[float, float]
SWEEPS = 8
MIN_LAYER_ROOM = 8
WAYPOINT_WIDTH = 0.3
WAYPOINT_ROOM = 3.0
"""The most width that a layer's waypoints take together."""
MAX_WAYPOINTS = 5_000
"""Beyond this, long edges are left straight: in so dense a graph no route would help."""


@dataclass(frozen=True)
class Layout:
    """Places in units of one node's width and one layer's height. y grows downward."""

    positions: dict[Any, Point]
    waypoints: dict[tuple[Any, Any], list[Point]]


@dataclass(frozen=True)
class _Waypoint:
    edge: int
    layer: int


def layered_layout(graph: nx.DiGraph) -> dict[Any, Point]:
    """Each node's (x, y). Layers are 1 apart, and so at least are the nodes of a layer."""
    return routed_layout(graph).positions


def routed_layout(graph: nx.DiGraph) -> Layout:
    """The layered layout, with the points through which a long edge avoids other nodes."""
    if not graph:
        return Layout({}, {})
    acyclic = _without_cycles(graph.subgraph(node for node in graph if graph.degree(node)), graph)
    depth = _layers(acyclic)
    chains = _chains(acyclic, depth)
    proper = nx.DiGraph()
    proper.add_nodes_from(acyclic)
    for chain in chains.values():
        nx.add_path(proper, chain)
    rows: list[list[Hashable]] = [[] for _ in range(max(depth.values(), default=-1) + 1)]
    for node in nx.dfs_preorder_nodes(proper.to_undirected()):
        rows[node.layer if isinstance(node, _Waypoint) else depth[node]].append(node)
    rows = _ordered(proper, rows)
    across = _straightened(proper, rows)
    places = {node: (across[node], float(y)) for y, row in enumerate(rows) for node in row}
    alone = [node for node in graph if node not in places]
    span = max(across.values(), default=0.0)
    columns = max(int(span) + 1, int(np.ceil(np.sqrt(len(alone)))))
    margin = max(span - min(columns, len(alone)) + 1, 0) / 2
    for number, node in enumerate(alone):
        places[node] = (margin + number % columns, float(len(rows) + number // columns))
    return Layout(
        {node: places[node] for node in graph},
        {
            edge: [places[point] for point in chain[1:-1]]
            for edge, chain in chains.items()
            if len(chain) > 2 and graph.has_edge(*edge)
        },
    )


def _without_cycles(linked: nx.DiGraph, graph: nx.DiGraph) -> nx.DiGraph:
    """Turn back the edges that close cycles, so that any directed graph can be drawn."""
    finished = {node: rank for rank, node in enumerate(nx.dfs_postorder_nodes(graph))}
    acyclic = nx.DiGraph()
    acyclic.add_nodes_from(node for node in graph if node in linked)
    acyclic.add_edges_from(
        (a, b) if finished[a] > finished[b] else (b, a) for a, b in graph.edges if a != b
    )
    return acyclic


def _layers(graph: nx.DiGraph) -> dict[Any, int]:
    order = list(nx.topological_sort(graph))
    depth: dict[Any, int] = {}
    for node in order:
        depth[node] = max((depth[parent] + 1 for parent in graph.pred[node]), default=0)
    for node in reversed(order):  # sink a node towards its children where that shortens edges
        if graph.out_degree(node) > graph.in_degree(node):
            depth[node] = min(depth[child] for child in graph.succ[node]) - 1
    # A full layer spills into the next, or a large graph would be one long, unreadable strip.
    width = max(MIN_LAYER_ROOM, round(np.sqrt(len(graph))))
    held: Counter[int] = Counter()
    for node in sorted(order, key=lambda node: (depth[node], -graph.out_degree(node))):
        depth[node] = max([depth[node], *(depth[parent] + 1 for parent in graph.pred[node])])
        while held[depth[node]] >= width:
            depth[node] += 1
        held[depth[node]] += 1
    return depth


def _chains(graph: nx.DiGraph, depth: dict[Any, int]) -> dict[tuple[Any, Any], list[Any]]:
    routed = sum(depth[b] - depth[a] - 1 for a, b in graph.edges) <= MAX_WAYPOINTS
    return {
        (a, b): [a, *(_Waypoint(number, y) for y in range(depth[a] + 1, depth[b]) if routed), b]
        for number, (a, b) in enumerate(graph.edges)
    }


def _ordered(graph: nx.DiGraph, rows: list[list[Hashable]]) -> list[list[Hashable]]:
    place = {node: index - len(row) / 2 for row in rows for index, node in enumerate(row)}
    best, fewest = [list(row) for row in rows], _crossings(graph, rows, place)
    for sweep in range(2 * SWEEPS):
        if not fewest:
            break
        neighbours = graph.succ if sweep % 2 else graph.pred
        for row in reversed(rows) if sweep % 2 else rows:
            wanted = {node: _mean(place, neighbours[node] or [node]) for node in row}
            row.sort(key=wanted.__getitem__)
            place |= {node: index - len(row) / 2 for index, node in enumerate(row)}
        if (count := _crossings(graph, rows, place)) < fewest:
            best, fewest = [list(row) for row in rows], count
    return best


def _crossings(graph: nx.DiGraph, rows: list[list[Hashable]], place: dict[Hashable, float]) -> int:
    count = 0
    for row in rows:
        passed: list[float] = []
        for node in row:
            ends = [place[child] for child in graph.succ[node]]
            count += int(np.greater.outer(passed, ends).sum())
            passed += ends
    return count


def _straightened(graph: nx.DiGraph, rows: list[list[Hashable]]) -> dict[Hashable, float]:
    """Move nodes towards their neighbours. Keeping order and gaps is an isotonic regression."""
    from scipy.optimize import isotonic_regression

    packed = []
    for row in rows:
        passing = sum(isinstance(node, _Waypoint) for node in row)
        narrow = min(WAYPOINT_WIDTH, WAYPOINT_ROOM / max(passing, 1))
        widths = [narrow if isinstance(node, _Waypoint) else 1.0 for node in row]
        offsets = np.cumsum([0, *((left + right) / 2 for left, right in pairwise(widths))])
        packed.append((row, offsets - offsets[-1] / 2))
    across = {n: float(x) for row, offsets in packed for n, x in zip(row, offsets, strict=False)}
    for sweep in range(2 * SWEEPS):
        for row, offsets in reversed(packed) if sweep % 2 else packed:
            if row:
                wanted = [_mean(across, [*nx.all_neighbors(graph, n)] or [n]) for n in row]
                fitted = isotonic_regression(np.array(wanted) - offsets).x + offsets
                across.update(zip(row, fitted.tolist(), strict=True))
    left = min(across.values(), default=0.0)
    return {node: round(x - left, 3) for node, x in across.items()}


def _mean(values: dict[Hashable, float], keys: Any) -> float:
    return sum(values[key] for key in keys) / len(keys)
