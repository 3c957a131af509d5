"""The editor's graph as a matplotlib figure: its static picture, and what `save` writes."""

from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from workbench.core import style
from workbench.graphs.adjustment import Edge
from workbench.graphs.drawing import draw_graph
from workbench.graphs.layout import Layout, Point
from workbench.widgets.findings import Structure, effect_panel

MAX_INCHES = 16
MOST_CURVED_EDGES = 80
"""A curved arrow takes matplotlib about 10 ms, and this picture is made at every display."""
_SIDESTEPS = (0.0, 0.7, -0.7, 1.3, -1.3, 2.0, -2.0)
_PATH_LINES: dict[str, dict[str, Any]] = {
    "biasing": {"color": style.RED, "linestyle": "--", "linewidth": 1.6},
    "causal": {"color": style.GREEN, "linestyle": "-", "linewidth": 2.2},
}


def portrait(graph: nx.DiGraph) -> Figure:
    """Draw a graph where the person placed it, with its roles and its paths or its comparison."""
    places = {name: (node["x"], node["y"]) for name, node in graph.nodes(data=True)}
    points = np.array([*places.values()] or [(0, 0)])
    inches = (np.ptp(points, axis=0) + 1.2) * (1.1, 0.75)
    figure = Figure(figsize=tuple(np.maximum(inches * min(1, MAX_INCHES / inches.max()), 1)))
    axes = figure.add_axes((0, 0, 1, 1))
    labels = {name: f"{name} ({role})" for name, role in graph.nodes(data="role") if role}
    truth = None
    if "reference" in graph.graph:
        truth = nx.create_empty_copy(graph)
        truth.add_edges_from(graph.graph["reference"])
    elif graph.number_of_edges() > MOST_CURVED_EDGES:
        draw_graph(nx.create_empty_copy(graph), axes, layout=Layout(places, {}), labels=labels)
        _draw_straight(axes, np.array([(places[a], places[b]) for a, b in graph.edges]))
        return figure
    edges = [*graph.edges, *(truth.edges if truth else ())]
    bends = {(a, b): _bends(places[a], places[b], points) for a, b in edges}
    layout = Layout(places, {edge: way for edge, way in bends.items() if way})
    draw_graph(graph, axes, truth=truth, layout=layout, labels=labels)
    if truth is None and (effect := effect_panel(Structure.of(graph))):
        _mark_paths(axes, {kind: effect[kind]["edges"] for kind in _PATH_LINES})
    return figure


def _mark_paths(axes: Axes, edges: dict[str, list[Edge]]) -> None:
    arrows = {arrow.get_gid(): arrow for arrow in axes.patches}
    keys = []
    for kind, line in _PATH_LINES.items():
        for cause, effect in edges[kind]:
            arrows[f"{cause} → {effect} (edge)"].set(**line)
        keys += [Line2D([], [], label=f"{kind} path", **line)] if edges[kind] else []
    if keys:
        axes.legend(handles=keys, loc="upper center", bbox_to_anchor=(0.5, 0), frameon=False)


def _draw_straight(axes: Axes, ends: Any) -> None:
    steps = ends[:, 1] - ends[:, 0]
    outside_the_box = 1 - 1 / np.maximum(np.abs(steps / (0.35, 0.2)).max(axis=1), 1)
    shape: dict[str, Any]
    shape = {"units": "dots", "width": 1, "headwidth": 6, "headlength": 8, "headaxislength": 7}
    in_data: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1}
    axes.quiver(*ends[:, 0].T, *steps.T * outside_the_box, color=style.GREY, **shape, **in_data)


def _bends(start: Point, end: Point, points: Any) -> list[Point]:
    """No bend, or the least sidestep by which an edge passes through the fewest other nodes."""
    others = points[(points != start).any(axis=1) & (points != end).any(axis=1)]
    along = np.linspace(0, 1, 30)[:, None]
    step = np.subtract(end, start)
    aside = np.array([step[1], -step[0]]) / (np.hypot(*step) or 1)

    def hits(sidestep: float) -> int:
        curve = start + along * step + 2 * along * (1 - along) * sidestep * aside
        return int((np.abs(curve[:, None] - others) < (0.42, 0.3)).all(axis=2).any(axis=0).sum())

    best = min(_SIDESTEPS, key=hits)
    x, y = start + step / 2 + best * aside
    return [(x, y)] if best else []
