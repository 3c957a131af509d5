"""Which part of a learnt network is drawn: a large one is read a few variables at a time."""

from dataclasses import dataclass
from functools import lru_cache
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


def part_of(names: list[str], links: dict[Edge, float], hidden: list[Edge], look: Look) -> Part:
    """The neighbourhood that was asked for, or else all, or else the best connected variables.

    `links` ranks the edges: where there is no room for them all, the highest are kept. A pair
    with a `hidden` common cause are neighbours too.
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
    kept = set(wanted[:MOST_NODES])
    among = [edge for edge in ranked if kept.issuperset(edge)]
    among.sort(key=lambda edge: look.focus not in edge)
    nodes = tuple(name for name in names if name in kept)
    return Part(nodes, tuple(sorted(among[:MOST_EDGES])), len(wanted), len(among))


@lru_cache(maxsize=16)
def places_of(nodes: tuple[str, ...], edges: tuple[Edge, ...]) -> dict[Any, Point]:
    graph = nx.empty_graph(nodes, nx.DiGraph)
    graph.add_edges_from(edges)
    return layered_layout(graph)
