"""What a DAG says about estimating an effect, and which independencies it implies.

The adjustment criterion is Shpitser, VanderWeele and Robins's (2010), in the constructive form of
van der Zander, Liśkiewicz and Textor (2014): a set is valid if it avoids the descendants of the
causal paths and d-separates exposure from outcome once those paths' first edges are removed.
"""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations, islice

import networkx as nx

from workbench.core.errors import InputError, require_choice

Edge = tuple[str, str]
MAX_SETS = 200
MAX_PATH_STEPS = 50_000


@dataclass(frozen=True)
class Path:
    """An open path from an exposure to an outcome, with its edges as the graph directs them."""

    nodes: tuple[str, ...]
    edges: tuple[Edge, ...]

    @property
    def causal(self) -> bool:
        return all(edge[0] == node for edge, node in zip(self.edges, self.nodes, strict=False))

    def __str__(self) -> str:
        steps = zip(self.edges, self.nodes[1:], strict=True)
        return self.nodes[0] + "".join(f" {'→' if e[1] == n else '←'} {n}" for e, n in steps)


@dataclass(frozen=True)
class Identification:
    """`valid` is always exact. In a dense graph the lists may be cut short, and say so."""

    valid: bool
    harmful: tuple[str, ...]
    """Adjusted variables that lie on a causal path or descend from one."""
    paths: tuple[Path, ...]
    all_paths: bool
    adjustment_sets: tuple[tuple[str, ...], ...]
    all_sets: bool


@dataclass(frozen=True)
class Independence:
    first: str
    second: str
    given: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"{self.first} ⊥ {self.second}" + (" | " if self.given else "") + ", ".join(self.given)
        )


def identify(
    graph: nx.DiGraph,
    exposures: Collection[str],
    outcomes: Collection[str],
    adjusted: Collection[str] = (),
    unobserved: Collection[str] = (),
) -> Identification:
    """Judge `adjusted` for the total effect, and list open paths and minimal adjustment sets."""
    _require_roles(graph, exposures, outcomes, adjusted, unobserved)
    sources, targets, given = set(exposures), set(outcomes), set(adjusted)
    proper = nx.restricted_view(graph, [], list(graph.in_edges(sources)))
    on_paths = (_below(proper, sources) & _above(proper, targets)) - sources
    barred = _below(proper, on_paths)
    back_door = graph.copy()
    back_door.remove_edges_from((a, b) for a in sources for b in on_paths)
    harmful = tuple(sorted(given & barred))
    separators = _minimal_separators(back_door, sources, targets, barred | set(unobserved))
    sets = [tuple(sorted(found)) for found in islice(separators, MAX_SETS + 1)]
    paths, all_paths = _open_paths(graph, sources, targets, given)
    return Identification(
        valid=not harmful and nx.is_d_separator(back_door, sources, targets, given),
        harmful=harmful,
        paths=tuple(sorted(paths, key=lambda path: (len(path.nodes), path.nodes))),
        all_paths=all_paths,
        adjustment_sets=tuple(sorted(sets, key=lambda found: (len(found), found))[:MAX_SETS]),
        all_sets=len(sets) <= MAX_SETS,
    )


def implied_independencies(
    graph: nx.DiGraph, unobserved: Collection[str] = ()
) -> Iterator[Independence]:
    """One independence, given a minimal set, for each pair that observed variables can separate.

    Near pairs come first, since a missing edge most often shows between them.
    """
    observed = [node for node in graph if node not in unobserved]
    distance = dict(nx.all_pairs_shortest_path_length(graph.to_undirected(as_view=True), cutoff=4))
    # Nothing separates the children of a hidden cause, and finding that out pair by pair is slow.
    hidden = {node: set(graph.pred[node]).intersection(unobserved) for node in observed}
    pairs = [
        (a, b)
        for a, b in combinations(observed, 2)
        if distance[a].get(b) != 1 and not hidden[a] & hidden[b]
    ]
    for first, second in sorted(pairs, key=lambda pair: distance[pair[0]].get(pair[1], 5)):
        given = nx.find_minimal_d_separator(graph, first, second, restricted=set(observed))
        if given is not None:
            yield Independence(first, second, tuple(sorted(given)))


def _require_roles(graph: nx.DiGraph, *groups: Collection[str]) -> None:
    marked = [node for group in groups for node in set(group)]
    for node in marked:
        require_choice("variable", node, graph)
    if not groups[0] or not groups[1] or len(set(marked)) < len(marked):
        raise InputError("Name an exposure and an outcome, and give no variable two roles.")
    if not nx.is_directed_acyclic_graph(graph):
        raise InputError(f"The graph has a cycle: {nx.find_cycle(graph)}. Remove one of its edges.")


def _below(graph: nx.DiGraph, nodes: Iterable[str]) -> set[str]:
    return {node for layer in nx.bfs_layers(graph, list(nodes)) for node in layer}


def _above(graph: nx.DiGraph, nodes: Iterable[str]) -> set[str]:
    return _below(nx.reverse_view(graph), nodes)


def _minimal_separators(
    graph: nx.DiGraph, sources: set[str], targets: set[str], unusable: set[str]
) -> Iterator[frozenset[str]]:
    """Walk from the separator nearest the sources to all others (Kloks and Kratsch, 1998)."""
    moral = nx.moral_graph(graph.subgraph(_above(graph, sources | targets)))
    for node in (unusable & set(moral)) - sources - targets:
        moral.add_edges_from(combinations(list(moral[node]), 2))
        moral.remove_node(node)

    def nearest(blocked: set[str]) -> Iterator[frozenset[str]]:
        if not blocked & targets:
            side = _below(nx.restricted_view(moral, blocked, []), targets)
            yield frozenset(nx.node_boundary(moral, side))

    waiting = deque(nearest(sources | nx.node_boundary(moral, sources)))
    seen = set(waiting)
    while waiting:
        separator = waiting.popleft()
        yield separator
        for node in sorted(separator):
            for further in nearest({*separator, *moral[node]}):
                if further not in seen:
                    seen.add(further)
                    waiting.append(further)


def _open_paths(
    graph: nx.DiGraph, sources: set[str], targets: set[str], given: set[str]
) -> tuple[list[Path], bool]:
    opens_colliders = _above(graph, given)
    relevant = _above(graph, sources | targets | given) - sources
    # A state is a node, and whether the path entered it at an arrow's head.
    moves = nx.DiGraph()
    for node in sorted(relevant | sources):
        for at_head in (True, False):
            moves.add_node((node, at_head))
            if node not in given:
                children = (child for child in graph.succ[node] if child in relevant)
                moves.add_edges_from(((node, at_head), (child, True)) for child in children)
            if node in opens_colliders if at_head else node not in given:
                parents = (parent for parent in graph.pred[node] if parent in relevant)
                moves.add_edges_from(((node, at_head), (parent, False)) for parent in parents)
    ends = [(node, at_head) for node in targets for at_head in (True, False)]
    layers = nx.bfs_layers(nx.reverse_view(moves), ends)
    distance = {state: steps for steps, layer in enumerate(layers) for state in layer}

    found: list[Path] = []
    waiting = deque((Path((node,), ()), False) for node in sorted(sources))
    for _ in range(MAX_PATH_STEPS):
        if not waiting:
            break
        path, at_head = waiting.popleft()
        last = path.nodes[-1]
        if last in targets:
            found.append(path)
        for node, forward in moves[last, at_head]:
            if (node, forward) in distance and node not in path.nodes:
                edge = (last, node) if forward else (node, last)
                longer = Path((*path.nodes, node), (*path.edges, edge))
                # Steps towards an outcome go first, so a search cut short has found short paths.
                closer = distance[node, forward] < distance[last, at_head]
                (waiting.appendleft if closer else waiting.append)((longer, forward))
    return found, not waiting
