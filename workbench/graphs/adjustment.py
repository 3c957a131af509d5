"""What a DAG says about estimating an effect, and which independencies it implies.

The adjustment criterion is Shpitser, VanderWeele and Robins's (2010), in the constructive form of
van der Zander, Liśkiewicz and Textor (2014): a set is valid if it avoids the descendants of the
causal paths and d-separates exposure from outcome once those paths' first edges are removed.
Direct effects follow Pearl's single-door criterion, and front doors his front-door criterion.
Conditional instruments are found as in van der Zander, Textor and Liśkiewicz (2015).
"""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations, islice
from typing import Any

import networkx as nx

from workbench.core.errors import InputError, require_choice

Edge = tuple[str, str]
MAX_SETS = 200
MAX_PATH_STEPS = 50_000
MAX_INSTRUMENTS = 20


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
class Route:
    """An instrument, or the mediators of a front door, and what must be held fixed to use it."""

    through: tuple[str, ...]
    given: tuple[str, ...]

    def __str__(self) -> str:
        return ", ".join(self.through) + (" | " if self.given else "") + ", ".join(self.given)


@dataclass(frozen=True)
class Identification:
    """`valid` is always exact. In a dense graph the lists may be cut short, and say so."""

    valid: bool
    harmful: tuple[str, ...]
    """Adjusted or selected variables that lie on a causal path or descend from one."""
    paths: tuple[Path, ...]
    all_paths: bool
    adjustment_sets: tuple[tuple[str, ...], ...]
    all_sets: bool
    valid_for_direct: bool = False
    direct_sets: tuple[tuple[str, ...], ...] = ()
    """Minimal adjustment sets for the effect that passes through no other variable."""
    instruments: tuple[Route, ...] = ()
    front_doors: tuple[Route, ...] = ()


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
    selected: Collection[str] = (),
) -> Identification:
    """Say whether and how a DAG identifies the effect of the exposures on the outcomes.

    Parameters
    ----------
    graph
        A directed acyclic graph.
    exposures, outcomes
        The causes and the effects. Instruments and front doors are sought for one of each.
    adjusted
        The adjustment to judge.
    unobserved
        Variables that cannot be used.
    selected
        Variables that decided which rows were kept. They are held fixed whatever is adjusted for.

    Returns
    -------
    Identification
        The verdict on `adjusted`, the open paths, minimal adjustment sets for the total and the
        direct effect, instruments and front doors. The module's docstring has the sources.

    Examples
    --------
    >>> graph = nx.DiGraph([("z", "x"), ("x", "y"), ("u", "x"), ("u", "y")])
    >>> found = identify(graph, ["x"], ["y"], unobserved=["u"])
    >>> found.adjustment_sets, [str(route) for route in found.instruments]
    ((), ['z'])
    """
    _require_roles(graph, exposures, outcomes, adjusted, unobserved)
    sources, targets = set(exposures), set(outcomes)
    for node in selected:
        require_choice("variable", node, set(graph) - sources - targets)
    kept, hidden = set(selected), set(unobserved) - set(selected)
    given = set(adjusted) | kept
    proper = nx.restricted_view(graph, [], list(graph.in_edges(sources)))
    on_paths = (_below(proper, sources) & _above(proper, targets)) - sources

    def criterion(cut: set[str]) -> tuple[nx.DiGraph, set[str], list[tuple[str, ...]], bool]:
        """The graph without the edges from exposures into `cut`, and what separates it."""
        rest, barred = graph.copy(), _below(proper, cut)
        rest.remove_edges_from((a, b) for a in sources for b in cut)
        found = _minimal_separators(rest, sources, targets, barred | hidden, kept)
        sets = [] if kept & barred else [tuple(sorted(s)) for s in islice(found, MAX_SETS + 1)]
        valid = not given & barred and nx.is_d_separator(rest, sources, targets, given)
        return rest, barred, sorted(sets, key=lambda names: (len(names), names)), valid

    back_door, barred, sets, valid = criterion(on_paths)
    *_, direct_sets, valid_for_direct = criterion(targets)
    paths, all_paths = _open_paths(graph, sources, targets, given)
    instruments: Iterable[Route] = ()
    doors: Iterable[Route] = ()
    if len(sources) == len(targets) == 1 and not kept & barred:
        (x,), (y,) = sources, targets
        usable = set(graph) - hidden - barred - _below(graph, sources) - targets
        instruments = _instruments(graph, back_door, x, y, usable, kept)
        doors = _front_doors(graph, x, y, on_paths - targets - hidden, usable, kept)
    return Identification(
        valid=valid,
        harmful=tuple(sorted(given & barred)),
        paths=tuple(sorted(paths, key=lambda path: (len(path.nodes), path.nodes))),
        all_paths=all_paths,
        adjustment_sets=tuple(sets[:MAX_SETS]),
        all_sets=len(sets) <= MAX_SETS,
        valid_for_direct=valid_for_direct,
        direct_sets=tuple(direct_sets[:MAX_SETS]),
        instruments=tuple(sorted(instruments, key=lambda route: len(route.given))),
        front_doors=tuple(doors),
    )


def _instruments(
    graph: nx.DiGraph, back_door: nx.DiGraph, x: str, y: str, usable: set[str], kept: set[str]
) -> Iterator[Route]:
    """Variables that move with the exposure, and with the outcome only through it."""
    near = nx.single_source_shortest_path_length(graph.to_undirected(as_view=True), x)
    names = sorted((usable - kept) & set(near), key=lambda name: (near[name], name))
    for name in names[:MAX_INSTRUMENTS]:
        allowed = (usable | kept) - {name}
        # The separator nearest the outcome leaves most paths to the exposure open.
        separators = _minimal_separators(back_door, {y}, {name}, set(graph) - allowed, kept)
        for given in islice(separators, 1):
            if not nx.is_d_separator(back_door, name, x, given | kept):
                yield Route((name,), tuple(sorted(given)))


def _front_doors(
    graph: nx.DiGraph, x: str, y: str, mediators: set[str], usable: set[str], kept: set[str]
) -> Iterator[Route]:
    """Mediators that carry the whole effect, and are confounded with neither end."""
    ends = (mediators & set(graph.succ[x]), mediators & set(graph.pred[y]), mediators)
    options = [(name,) for name in sorted(mediators)] + [tuple(sorted(end)) for end in ends if end]
    found: list[set[str]] = []
    for option in sorted(dict.fromkeys(options), key=len):
        door = set(option)
        if any(s <= door for s in found) or nx.has_path(nx.restricted_view(graph, door, []), x, y):
            continue
        into, onward = (
            nx.restricted_view(graph, [], list(graph.out_edges(s))) for s in ([x], door)
        )

        def closes(given: set[str], door: set[str] = door, a: Any = into, b: Any = onward) -> bool:
            held = given | kept
            return bool(
                nx.is_d_separator(a, x, door, held) and nx.is_d_separator(b, door, y, held | {x})
            )

        given = (usable - kept) & _above(graph, {x, y} | kept)
        if closes(set()):
            given = set()
        elif not closes(given):
            continue
        for name in sorted(given):
            given = given - {name} if closes(given - {name}) else given
        found.append(door)
        yield Route(option, tuple(sorted(given)))


def implied_independencies(
    graph: nx.DiGraph, unobserved: Collection[str] = (), selected: Collection[str] = ()
) -> Iterator[Independence]:
    """List the conditional independencies that a DAG implies, by d-separation.

    Parameters
    ----------
    graph
        A directed acyclic graph.
    unobserved, selected
        Variables that cannot be held fixed, and those that always are. Neither is listed.

    Yields
    ------
    Independence
        One, given a minimal set, for each pair that observed variables can separate. Near pairs
        come first, since a missing edge most often shows between them.

    Examples
    --------
    >>> [str(claim) for claim in implied_independencies(nx.DiGraph([("a", "b"), ("b", "c")]))]
    ['a ⊥ c | b']
    """
    kept = set(selected)
    unobserved = set(unobserved) - kept
    observed = [node for node in graph if node not in unobserved and node not in kept]
    distance = dict(nx.all_pairs_shortest_path_length(graph.to_undirected(as_view=True), cutoff=4))
    # Nothing separates the children of a hidden cause, and finding that out pair by pair is slow.
    hidden = {node: set(graph.pred[node]).intersection(unobserved) for node in observed}
    pairs = [
        (a, b)
        for a, b in combinations(observed, 2)
        if distance[a].get(b) != 1 and not hidden[a] & hidden[b]
    ]
    for first, second in sorted(pairs, key=lambda pair: distance[pair[0]].get(pair[1], 5)):
        given = nx.find_minimal_d_separator(
            graph, first, second, included=kept, restricted={*observed, *kept}
        )
        if given is not None:
            yield Independence(first, second, tuple(sorted(given - kept)))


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
    graph: nx.DiGraph, sources: set[str], targets: set[str], unusable: set[str], kept: set[str]
) -> Iterator[frozenset[str]]:
    """Walk from the separator nearest the sources to all others (Kloks and Kratsch, 1998)."""
    moral = nx.moral_graph(graph.subgraph(_above(graph, sources | targets | kept)))
    moral.remove_nodes_from(kept)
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
