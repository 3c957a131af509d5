"""The editor's document: a graph with places, roles and background knowledge, and its history."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np

from workbench.core.errors import InputError, require_choice
from workbench.core.records import Action, content_id, plain
from workbench.graphs.attributes import ROLES, place_of
from workbench.graphs.formats import named
from workbench.graphs.layout import Point, layered_layout

Snapshot = dict[str, Any]
Layout = Callable[[nx.DiGraph], dict[Any, Point]]
MAX_NODES = 500
MAX_EDGES = 3_000
MAX_NAME = 200
MAX_COORDINATE = 1e6
USUAL_SPACING = (0.5, 3.0)


@dataclass(frozen=True)
class Rules:
    """What an editor accepts."""

    loops: bool = False
    most_nodes: int = MAX_NODES
    most_edges: int = MAX_EDGES


class CycleError(InputError):
    """An edge was refused. `cycle` lists the nodes of the loop that it would close."""

    def __init__(self, cycle: list[str]) -> None:
        loop = " → ".join([*cycle, cycle[0]])
        super().__init__(f"That would close the cycle {loop}. Remove or reverse one of its edges.")
        self.cycle = cycle


class UndoStack:
    """Undo and redo, rebuilt from the ledger's actions so that they outlast a restart."""

    def __init__(self, actions: Iterable[Action]) -> None:
        self.done: list[Snapshot] = []
        self.undone: list[Snapshot] = []
        for event in actions:
            self.follow(event)

    def follow(self, event: Action) -> None:
        if event.name == "undo" and len(self.done) > 1:
            self.undone.append(self.done.pop())
        elif event.name == "redo" and self.undone:
            self.done.append(self.undone.pop())
        elif "graph" in event.state:
            self.done.append(event.state["graph"])
            self.undone.clear()

    def held_unmarked(self, cause: str, effect: str) -> bool:
        """Whether the graph had this edge before its mark. If it came marked, whether it has it."""
        held: list[bool] = []
        for graph in map(restored, reversed(self.done)):
            held.append(graph.has_edge(cause, effect))
            required = graph.get_edge_data(cause, effect, {}).get("required")
            if not (required or [cause, effect] in graph.graph["forbidden"]):
                return held[-1]
        return held[-1]


def snapshot(graph: nx.DiGraph) -> Snapshot:
    return dict(plain(nx.node_link_data(graph, edges="edges")))


def marks(stored: Snapshot) -> str:
    """An id of all that a graph says besides its shape and places: roles, edge marks and so on."""
    graph = restored(stored)
    nodes = {n: {k: v for k, v in a.items() if k not in ("x", "y")} for n, a in graph.nodes.items()}
    return content_id([nodes, {str(edge): a for edge, a in graph.edges.items()}, graph.graph])


def restored(stored: Snapshot) -> nx.DiGraph:
    return nx.node_link_graph(plain(stored), edges="edges")


def adopted(given: nx.DiGraph, rules: Rules, layout: Layout = layered_layout) -> nx.DiGraph:
    """A copy fit for editing: text names, storable attributes, and a place for every node."""
    graph = named(given)
    forbidden = graph.graph.get("forbidden")
    pairs = forbidden if isinstance(forbidden, list) else []
    graph.graph["forbidden"] = [[*map(str, e)] for e in pairs if isinstance(e, list | tuple)]
    graph.graph.pop("reference", None)
    for attributes in (graph.graph, *graph.nodes.values(), *graph.edges.values()):
        for key in [key for key, value in attributes.items() if not _storable(value)]:
            del attributes[key]
    for attributes in graph.nodes.values():
        if attributes.get("role") not in ROLES:
            attributes.pop("role", None)
    drop_stale_knowledge(graph)
    validate(graph, rules)
    places = {node: place for node in graph if (place := place_of(graph.nodes[node]))}
    move(graph, _spaced(places) if places else layout(graph))
    for node in graph:
        if places and node not in places:
            move(graph, {node: free_place(graph)})
    return graph


def validate(graph: nx.DiGraph, rules: Rules) -> None:
    if len(graph) > rules.most_nodes or graph.number_of_edges() > rules.most_edges:
        raise InputError(
            f"The editor holds {rules.most_nodes:,} variables and {rules.most_edges:,} edges. "
            "Give it a subgraph."
        )
    for name in graph:
        if not name.strip() or len(name) > MAX_NAME:
            raise InputError(f"A variable's name needs 1 to {MAX_NAME} characters: {name!r:.40}.")
    for node in nx.nodes_with_selfloops(graph):
        raise CycleError([node])
    if not (rules.loops or nx.is_directed_acyclic_graph(graph)):
        raise CycleError([cause for cause, _ in nx.find_cycle(graph)])


def known(graph: nx.DiGraph, name: object) -> str:
    require_choice("variable", str(name), graph)
    return str(name)


def cast(graph: nx.DiGraph, name: object, role: str | None) -> None:
    attributes = graph.nodes[known(graph, name)]
    attributes.pop("role", None)
    attributes.update({"role": role} if role else {})


def mark(graph: nx.DiGraph, cause: str, effect: str, knowledge: str | None, rules: Rules) -> None:
    if [cause, effect] in graph.graph["forbidden"]:
        disconnect(graph, cause, effect)
    if knowledge == "forbidden" and cause != effect:
        graph.remove_edges_from([(cause, effect)])
        graph.graph["forbidden"].append([cause, effect])
    else:
        connect(graph, cause, effect, rules)
        graph.edges[cause, effect].pop("required", None)
        graph.edges[cause, effect].update({"required": True} if knowledge else {})


def connect(graph: nx.DiGraph, cause: str, effect: str, rules: Rules) -> None:
    cause, effect = known(graph, cause), known(graph, effect)
    if [cause, effect] in graph.graph["forbidden"]:
        raise InputError(f"{cause} → {effect} is marked forbidden. Remove that mark first.")
    if not rules.loops and nx.has_path(graph, effect, cause):
        raise CycleError([cause, *nx.shortest_path(graph, effect, cause)[:-1]])
    graph.add_edge(cause, effect)


def disconnect(graph: nx.DiGraph, cause: str, effect: str) -> None:
    """Remove an edge, or the mark that forbids it."""
    if [cause, effect] in graph.graph["forbidden"]:
        graph.graph["forbidden"].remove([cause, effect])
    elif graph.has_edge(cause, effect):
        graph.remove_edge(cause, effect)
    else:
        raise InputError(f"There is no edge {cause} → {effect}.")


def rename(graph: nx.DiGraph, old: str, new: str) -> None:
    renamed = nx.relabel_nodes(graph, {old: new})  # in place, it would move the node to the end
    graph.clear()
    graph.update(renamed)
    for key in ("forbidden", "reference"):
        for edge in graph.graph.get(key) or []:
            edge[:] = [new if end == old else end for end in edge]


def drop_stale_knowledge(graph: nx.DiGraph) -> None:
    graph.graph["forbidden"] = [
        edge
        for edge in graph.graph["forbidden"]
        if len(edge) == 2 and all(end in graph for end in edge) and not graph.has_edge(*edge)
    ]
    if reference := graph.graph.get("reference"):
        graph.graph["reference"] = [edge for edge in reference if all(e in graph for e in edge)]


def move(graph: nx.DiGraph, positions: dict[Any, Any]) -> None:
    for node, given in positions.items():
        place = place_of(dict(zip("xy", np.ravel(given), strict=False)))
        if place is None or max(map(abs, place)) > MAX_COORDINATE:
            raise InputError(f"A position is two numbers within ±1e6, unlike {given!r:.60}.")
        graph.nodes[known(graph, node)].update(x=place[0], y=place[1])


def free_place(graph: nx.DiGraph) -> tuple[float, float]:
    """The first spot, reading from the top left, that no node is near."""
    taken = [place for fields in graph.nodes.values() if (place := place_of(fields))]
    left, top = np.min(taken or [(0, 0)], axis=0)
    columns = max(3, int(np.sqrt(len(taken))))
    spots = ((left + n % columns, top + n // columns) for n in range(4 * len(taken) + 1))
    return next(s for s in spots if all(max(abs(s[0] - x), abs(s[1] - y)) > 0.9 for x, y in taken))


def _spaced(places: dict[str, tuple[float, float]]) -> dict[str, Any]:
    """Other programs' units run from fractions to pixels. Bring neighbours about 1 apart."""
    points = np.array(list(places.values()))
    gaps = np.linalg.norm(points[:MAX_NODES, None] - points, axis=2)
    spacing = np.median(np.where(gaps > 0, gaps, np.inf).min(axis=1))
    if np.isinf(spacing) or USUAL_SPACING[0] <= spacing <= USUAL_SPACING[1]:
        return places
    return dict(zip(places, np.round(1.2 * points / spacing, 3), strict=True))


def _storable(value: Any) -> bool:
    try:
        plain(value)
    except (ValueError, RecursionError):
        return False
    return True
