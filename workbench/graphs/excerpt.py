"""The one description of a drawn network, which the editor, its files and the figures all read.

A network is a DiGraph as in `attributes`. Besides, `graph["unexplained"]` lists responses that no
edge explains, as [cause, variable, sign]. An excerpt is the part that there is room to draw. A node
of it may stand for several `members`, and `graph["notes"]` says what was left out.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import networkx as nx
import pandas as pd

from workbench.core.text import counted
from workbench.graphs.marks import confounded

MOST_NODES = 30
MOST_EDGES = 120
MOST_OPENING_LINES = 45
"""A first view of a large network takes fewer variables rather than more lines than this."""
AROUND_A_HUB = 7
LARGEST_UNGATHERED = 3
_SIGNS = {1: "raises", -1: "lowers"}
_GROUPS = {"raises": "raised by", "lowers": "lowered by", "": "moved by", "response": "respond to"}


@dataclass(frozen=True)
class Line:
    """One line of a drawing.

    `kinds` holds any of "raises", "lowers", "undirected", "loop", "hidden" (a hidden common cause),
    "response", and in an editor "added" and "absent". `mark` is "required" or "forbidden".
    """

    cause: Any
    effect: Any
    kinds: tuple[str, ...]
    probability: float | None = None
    mark: str | None = None
    strength: float | None = None

    @property
    def is_edge(self) -> bool:
        return not {"hidden", "response"} & set(self.kinds)


def lines_of(graph: nx.DiGraph) -> Iterator[Line]:
    """What is drawn. A link of unknown direction is one line, as probable as an edge either way."""
    done = set()
    for a, b, edge in graph.edges(data=True):
        undirected = edge.get("kind") == "undirected"
        if undirected and (b, a) in done:
            continue
        done.add((a, b))
        chance = edge.get("link_probability", edge.get("probability"))
        if undirected and chance is not None and "link_probability" not in edge:
            chance = min(chance + graph.get_edge_data(b, a, {}).get("probability", 0), 1.0)
        kinds = ["undirected" if undirected else _SIGNS.get(edge.get("sign"))]
        kinds += ["loop"] if edge.get("kind") == "loop" else []
        kinds += [kind for kind in ("added", "absent") if edge.get(kind)]
        mark = next((mark for mark in ("required", "forbidden") if edge.get(mark)), None)
        yield Line(a, b, tuple(filter(None, kinds)), chance, mark, edge.get("strength"))
    yield from (Line(a, b, ("hidden",)) for a, b in confounded(graph))
    yield from (Line(a, b, ("response",)) for a, b, _ in _responses(graph))


def unexplained_pairs(responses: pd.DataFrame) -> list[list[Any]]:
    """A fit's `unexplained` as a network holds it: each pair once, and the clearest first."""
    known = responses.dropna(subset="cause").sort_values("q", kind="stable")
    pairs = known.drop_duplicates(["cause", "variable"])[["cause", "variable", "effect"]]
    return [[cause, name, 1 if effect > 0 else -1] for cause, name, effect in pairs.to_numpy()]


def gathered(graph: nx.DiGraph, causes: Collection[Any], apart: Collection[Any] = ()) -> nx.DiGraph:
    """A copy in which many like effects of one cause are one node.

    Those are its unexplained responses, and the variables that are not among the possible
    `causes`, by their sign. The variables in `apart` stay as they are.
    """
    groups: dict[tuple[Any, str], list[Any]] = defaultdict(list)
    for a, b, edge in sorted(graph.edges(data=True), key=lambda edge: -_rank(edge[2])):
        if b not in causes and b not in apart and not edge.get("absent"):
            groups[a, _SIGNS.get(edge.get("sign"), "")].append(b)
    for a, b, _ in _responses(graph):
        if b not in apart:
            groups[a, "response"].append(b)
    groups = {key: names for key, names in groups.items() if len(names) > LARGEST_UNGATHERED}
    shown, responses = graph.copy(), _responses(graph)
    joined = {(a, b) for (a, kind), names in groups.items() if kind == "response" for b in names}
    responses = [response for response in responses if tuple(response[:2]) not in joined]
    for (cause, kind), names in groups.items():
        group = f"{len(names):,} {_GROUPS[kind]} {cause}"
        shown.add_node(group, members=names, label=f"{names[0]} + {len(names) - 1:,} more")
        if kind == "response":
            responses.append([cause, group, 0])
            continue
        edges = [graph.edges[cause, name] for name in names]
        mean = sum(edge.get("probability", 1) for edge in edges) / len(edges)
        shown.remove_edges_from((cause, name) for name in names)
        shown.add_edge(cause, group, sign=edges[0].get("sign", 0), probability=mean)
    shown.graph["unexplained"] = responses
    linked = {name for line in lines_of(shown) for name in (line.cause, line.effect)}
    idle = (name for name in graph if name not in causes and name not in apart)
    shown.remove_nodes_from([name for name in idle if name not in linked])
    return shown


def excerpt(
    graph: nx.DiGraph, focus: Any = None, steps: int = 1, first: Sequence[Any] = ()
) -> nx.DiGraph:
    """The neighbourhood of a `focus`, or else all, or else the best connected variables.

    Where there is no room for all edges, those of the highest `rank` or probability are kept. The
    variables in `first` always have room.
    """
    ranked = sorted(graph.edges, key=lambda edge: -_rank(graph.edges[edge]))
    others = [(line.cause, line.effect) for line in lines_of(graph) if not line.is_edge]
    joined = nx.empty_graph(graph)
    # Each variable's neighbours are in order of rank, after those that stand for many.
    pairs = sorted([*ranked, *others], key=lambda pair: "members" not in graph.nodes[pair[1]])
    joined.add_edges_from(pairs)
    if focus:
        wanted = list(nx.single_source_shortest_path_length(joined, focus, steps))
    elif len(graph) > MOST_NODES:
        hubs = sorted(graph, key=lambda hub: -_variables(graph, joined[hub]))[:MOST_NODES]
        wanted = [name for hub in hubs for name in (hub, *list(joined[hub])[:AROUND_A_HUB])]
        wanted = list(dict.fromkeys(wanted))[:MOST_NODES]
        while joined.subgraph(wanted).number_of_edges() > MOST_OPENING_LINES:
            wanted.pop()
        lines = joined.subgraph(wanted)
        wanted = [name for name in wanted if lines.degree(name) or not joined.degree(name)]
    else:
        wanted = list(graph)
    wanted = list(dict.fromkeys([*first, *wanted]))
    kept = set(wanted[:MOST_NODES])
    among = sorted((e for e in ranked if kept.issuperset(e)), key=lambda edge: focus not in edge)
    part = nx.DiGraph()
    part.add_nodes_from((name, own) for name, own in graph.nodes(data=True) if name in kept)
    part.add_edges_from((*edge, graph.edges[edge]) for edge in sorted(among[:MOST_EDGES], key=str))
    part.graph["confounded"] = [pair for pair in confounded(graph) if kept.issuperset(pair)]
    part.graph["unexplained"] = [own for own in _responses(graph) if kept.issuperset(own[:2])]
    notes = part.graph["notes"] = []
    drawn = _variables(graph, part)
    if focus and len(kept) < len(wanted):
        neighbours = counted(_variables(graph, wanted) - 1, "neighbour")
        notes.append(f"Only the nearest and likeliest {drawn - 1:,} of {neighbours} are drawn.")
    elif focus:
        notes.append(f"Only {focus} and what lies within {counted(steps, 'step')} of it is drawn.")
    elif drawn < (total := graph.graph.get("variables") or _variables(graph, graph)):
        which = "the best connected" if len(kept) < len(graph) else "those with a link"
        notes.append(f"{drawn:,} of {counted(total, 'variable')} are drawn: {which}.")
    if len(among) > MOST_EDGES:
        notes.append(f"Only the likeliest {MOST_EDGES} of their {len(among):,} edges are drawn.")
    return part


def _responses(graph: nx.DiGraph) -> list[list[Any]]:
    listed = graph.graph.get("unexplained", ())
    return [own for own in listed if own[0] in graph and own[1] in graph and own[0] != own[1]]


def _rank(edge: dict[str, Any]) -> float:
    return float(edge.get("rank", edge.get("link_probability", edge.get("probability", 1))))


def _variables(graph: nx.DiGraph, nodes: Collection[Any]) -> int:
    """How many variables these nodes stand for."""
    return len({name for node in nodes for name in graph.nodes[node].get("members", [node])})
