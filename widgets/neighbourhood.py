"""Which part of a learnt network is drawn: a large one is read a few variables at a time."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from pydantic import Field

from workbench.core.errors import InputError, unknown
from workbench.core.records import Schema
from workbench.core.text import listed
from workbench.graphs.adjustment import Edge
from workbench.graphs.layout import Point, layered_layout

MOST_NODES = 30
MOST_EDGES = 120
AROUND_A_HUB = 7
LEAST_PROBABILITY = 0.05
MOST_IN_LAYERS = 8
LETTERS_ACROSS = 130
"""How many letters of a label fit across the canvas at a size that can be read."""
RING_ROOM = (0.85, 0.55)
"""The node widths across, or else the layers down, that keep two variables apart."""


class Look(Schema):
    """The least probability of an edge on show, and the variable whose neighbours are shown."""

    probability: float = Field(default=0.5, ge=0, le=1)
    focus: str = ""
    steps: int = Field(default=1, ge=1, le=3)


@dataclass(frozen=True)
class Part:
    """What is drawn, and how many variables and edges would be if there were room."""

    nodes: tuple[str, ...]
    edges: tuple[Edge, ...]
    all_nodes: int
    all_edges: int


def find_variable(text: str, names: list[str]) -> str:
    """The variable of that name in any case, or the only one whose name holds the text."""
    wanted = text.strip().casefold()
    exact = [name for name in names if name == text]
    equal = [name for name in names if name.casefold() == wanted]
    found = exact or equal or [name for name in names if wanted in name.casefold()]
    if len(found) > 1:
        raise InputError(
            f"{len(found):,} variables match {text!r}: {listed(found, 8)}. Choose one."
        )
    if not found:
        raise InputError(unknown("variable", text, names))
    return found[0]


def likely_pairs(probabilities: pd.DataFrame, least: float) -> dict[Edge, float]:
    """The ordered pairs at least that probable, to the whole percent that a reader sees."""
    values, names = probabilities.to_numpy(), list(probabilities.index)
    places = np.argwhere(values.round(2) >= max(least, LEAST_PROBABILITY))
    return {(names[a], names[b]): float(values[a, b]) for a, b in places}


def part_of(
    names: list[str], links: dict[Edge, float], hidden: list[Edge], look: Look, first: list[str]
) -> Part:
    """The neighbourhood that was asked for, or else all, or else the best connected variables.

    `links` ranks the edges: where there is no room for them all, the highest are kept. A pair
    with a `hidden` common cause are neighbours too. The variables in `first` always have room.
    """
    ranked = sorted(links, key=lambda edge: -links[edge])
    joined = nx.empty_graph(names)
    joined.add_edges_from([*ranked, *hidden])  # so each variable's neighbours are in order of rank
    if look.focus:
        wanted = list(nx.single_source_shortest_path_length(joined, look.focus, look.steps))
    elif len(names) > MOST_NODES:
        hubs = sorted(names, key=lambda name: -joined.degree(name))
        wanted = [*dict.fromkeys(n for h in hubs for n in (h, *list(joined[h])[:AROUND_A_HUB]))]
    else:
        wanted = names
    wanted = [*dict.fromkeys([*first, *wanted])]
    kept = set(wanted[:MOST_NODES])
    among = [edge for edge in ranked if kept.issuperset(edge)]
    among.sort(key=lambda edge: look.focus not in edge)
    nodes = tuple(name for name in names if name in kept)
    return Part(nodes, tuple(sorted(among[:MOST_EDGES])), len(wanted), len(among))


@lru_cache(maxsize=16)
def places_of(
    nodes: tuple[str, ...], edges: tuple[Edge, ...], centre: str = ""
) -> dict[Any, Point]:
    """In layers or, since a hub's would be too wide to read, in a ring around the `centre`."""
    graph = nx.empty_graph(nodes, nx.DiGraph)
    graph.add_edges_from(edges)
    if not centre or len(nodes) - 1 <= MOST_IN_LAYERS:
        return _narrowed(layered_layout(graph))
    causes = set(graph.pred[centre])
    waiting = sorted((n for n in nodes if n != centre), key=lambda node: node not in causes)
    joined, around = graph.to_undirected(), [waiting.pop(0)]
    while waiting:  # side by side, two variables would leave no room for an edge between them
        beside = [around[-1], around[0]] if len(waiting) <= 2 else [around[-1]]
        around.append(min(waiting, key=lambda node: any(node in joined[n] for n in beside)))
        waiting.remove(around[-1])
    return {centre: (0.0, 0.0), **dict(zip(around, _ring(len(around), len(causes)), strict=True))}


def _narrowed(places: dict[str, Point]) -> dict[str, Point]:
    """Close the gaps in the layers, as far as it takes for the names to be read."""
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*places, strict=False))
    letters = max(map(len, places)) - len(list(shared))
    room = max(LETTERS_ACROSS // (letters + 6), MOST_IN_LAYERS) - 1  # 6 are a box's margins
    left = min(x for x, _ in places.values())
    span = max(x for x, _ in places.values()) - left
    if span <= room:
        return places
    narrow = {}
    for y in {y for _, y in places.values()}:
        layer = sorted((n for n in places if places[n][1] == y), key=places.__getitem__)
        x = -np.inf
        for before, name in enumerate(layer):
            last = room - (len(layer) - 1 - before)
            x = max(x + 1, min((places[name][0] - left) * room / span, last))
            narrow[name] = (round(x, 3), 1.3 * y)  # the edges lost room across, so give it down
    return narrow


def _ring(count: int, on_top: int) -> list[Point]:
    """Clockwise, with the first few in the middle of the top."""
    angles = np.linspace(0, 2 * np.pi, 361)
    circle = np.column_stack([np.sin(angles), -np.cos(angles)])
    # Boxes are apart if they are so along either axis, so that is how the way round is measured.
    along = np.append(0, np.abs(np.diff(circle, axis=0)).max(axis=1).cumsum())
    shares = (np.arange(count) - max(on_top - 1, 0) / 2) % count / count
    places = circle[np.searchsorted(along, shares * along[-1])]
    radius = max(count / along[-1], 3.6)
    return [(float(x), float(y)) for x, y in (radius * places * RING_ROOM).round(3)]
