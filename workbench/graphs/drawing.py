"""Draws graphs with matplotlib. A line's style says what its colour says."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import ConnectionStyle, FancyArrowPatch
from matplotlib.path import Path

from workbench.core import style
from workbench.core.text import plot_text
from workbench.graphs.layout import Layout, Point, routed_layout
from workbench.graphs.scoring import Edge, compare_graphs

_CORNER = 40
_LINE_LENGTH = 14
_LINES: dict[str, dict[str, Any]] = {
    "edge": {"color": style.INK, "linestyle": "-", "linewidth": 1.1},
    "correct": {"color": style.GREEN, "linestyle": "-", "linewidth": 1.3},
    "missing": {"color": style.GREY, "linestyle": ":", "linewidth": 1.4},
    "extra": {"color": style.RED, "linestyle": "--", "linewidth": 1.6},
    "reversed": {"color": style.ORANGE, "linestyle": "-.", "linewidth": 1.9},
    "undirected": {"color": style.PURPLE, "linestyle": (0, (6, 2)), "linewidth": 1.4},
    "unsettled": {"color": style.PURPLE, "linestyle": (0, (6, 2)), "linewidth": 1.4},
}


def draw_graph(
    graph: nx.DiGraph,
    axes: Axes,
    *,
    truth: nx.DiGraph | None = None,
    layout: Layout | None = None,
    unsettled: Collection[Edge] = (),
    labels: Mapping[Any, str] | None = None,
) -> None:
    """Draw a graph in layers. Given the `truth`, mark each error and add a legend."""
    kinds = {edge: "unsettled" if edge in unsettled else "edge" for edge in graph.edges}
    if truth is not None:
        fates = vars(compare_graphs(truth, graph))
        kinds = {edge: fate for fate in _LINES if fate in fates for edge in fates[fate]}
    layout = layout or shared_layout(graph, truth)
    size = frame_layout(layout, axes)
    boxes = {
        node: axes.text(
            *place,
            plot_text(_wrapped(str((labels or {}).get(node, node)))),
            ha="center",
            va="center",
            fontsize=size,
            color=style.INK,
            bbox={"boxstyle": "round,pad=0.35", "fc": "#EEF3F8", "ec": style.BLUE, "lw": 0.8},
        ).get_bbox_patch()
        for node, place in layout.positions.items()
    }
    for (cause, effect), kind in kinds.items():
        bends = layout.waypoints.get(
            (cause, effect), layout.waypoints.get((effect, cause), [])[::-1]
        )
        route = Curve(axes, bends)
        axes.add_artist(
            FancyArrowPatch(
                layout.positions[cause],
                layout.positions[effect],
                connectionstyle=route,
                patchA=boxes[cause],
                patchB=boxes[effect],
                arrowstyle="-" if kind == "undirected" else "-|>",
                mutation_scale=11,
                zorder=3.5,
                gid=f"{cause} → {effect} ({kind})",
                **_LINES[kind],
            )
        )
    shown = [kind for kind in _LINES if kind != "edge" and kind in kinds.values()]
    if shown:
        handles = [Line2D([], [], label=kind, **_LINES[kind]) for kind in shown]
        axes.legend(
            handles=handles, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=4, frameon=False
        )


def _wrapped(name: str) -> str:
    """A long name on several lines, broken only after a space, a hyphen or an underscore."""
    lines = [""]
    for word in re.split(r"(?<=[ _-])", name):
        if lines[-1] and len(lines[-1] + word.rstrip()) > _LINE_LENGTH:
            lines.append("")
        lines[-1] += word
    return "\n".join(line.rstrip() for line in lines)


def shared_layout(graph: nx.DiGraph, truth: nx.DiGraph | None) -> Layout:
    """One layout for a guess and the truth, with room for the edges of both."""
    if truth is None:
        return routed_layout(graph)
    both = nx.compose(truth, nx.create_empty_copy(graph))
    both.add_edges_from((a, b) for a, b in graph.edges if not truth.has_edge(b, a))
    return routed_layout(both)


def graph_figure(
    graph: nx.DiGraph, truth: nx.DiGraph | None = None, unsettled: Collection[Edge] = ()
) -> Figure:
    """A graph alone, or beside the truth with its errors marked.

    Parameters
    ----------
    graph : DiGraph
    truth : DiGraph, optional
    unsettled : collection of edges
        Those whose direction is not known.

    Returns
    -------
    Figure

    Examples
    --------
    >>> len(graph_figure(nx.DiGraph([("a", "b")]), truth=nx.DiGraph([("b", "a")])).axes)
    2
    """
    layout = shared_layout(graph, truth)
    width, depth = np.ptp(np.array(list(layout.positions.values())), axis=0) + 1
    count = 1 if truth is None else 2
    size = (
        float(np.clip(count * 0.95 * width, 5 * count, 22)),
        float(np.clip(0.72 * depth, 2.4, 14)),
    )
    figure = Figure(figsize=size)
    panels = figure.subplots(
        1, count, squeeze=False, gridspec_kw={"left": 0, "right": 1, "wspace": 0.04}
    )[0]
    if truth is not None:
        draw_graph(truth, panels[0], layout=layout)
        panels[0].set_title("True graph")
    draw_graph(graph, panels[-1], truth=truth, layout=layout, unsettled=unsettled)
    panels[-1].set_title("Found graph")
    return figure


def probability_figure(probabilities: pd.DataFrame, truth: nx.DiGraph | None = None) -> Figure:
    """A map of edge probabilities, with the true edges outlined.

    Parameters
    ----------
    probabilities : DataFrame
        With causes as rows, as in a result's `edge_probabilities`.
    truth : DiGraph, optional

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = probability_figure(pd.DataFrame([[0, 0.9], [0.1, 0]], [*"ab"], [*"ab"]))
    """
    names = list(probabilities.index)
    side = float(np.clip(1.6 + 0.36 * len(names), 3.6, 14))
    figure = Figure(figsize=(side + 0.9, side), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(probabilities.to_numpy(), vmin=0, vmax=1, cmap="Blues")
    labels, size = [plot_text(name) for name in names], min(9, 700 / len(names))
    axes.set_xticks(range(len(names)), labels, rotation=45, ha="right", fontsize=size)
    axes.set_yticks(range(len(names)), labels, fontsize=size)
    axes.set(xlabel="effect", ylabel="cause", title="Edge probabilities")
    for row, column in np.argwhere(probabilities.to_numpy() >= 0.05) if len(names) <= 25 else ():
        chance = probabilities.iat[row, column]
        shade = "white" if chance > 0.6 else style.INK
        axes.text(column, row, f"{chance:.2f}", ha="center", va="center", fontsize=7, color=shade)
    for cause, effect in truth.edges if truth else ():
        corner = np.array([names.index(effect), names.index(cause)]) - 0.47
        box = corner + 0.94 * np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])
        axes.plot(*box.T, color=style.ORANGE, linewidth=1.4)
    figure.colorbar(image, shrink=0.7)
    return figure


def frame_layout(layout: Layout, axes: Axes) -> float:
    """Fit the axes to a layout, and return the font size at which its names fit."""
    places = np.array(list(layout.positions.values())).reshape(-1, 2)
    corners = np.vstack([places, *layout.waypoints.values(), *([] if len(places) else [[0, 0]])])
    low, high = corners.min(axis=0) - (0.6, 0.35), corners.max(axis=0) + np.array((0.6, 0.35))
    axes.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]))
    axes.axis("off")
    points_for_a_node = axes.bbox.width / axes.figure.dpi * 72 / (high - low)[0]
    return float(np.clip(points_for_a_node / 5.5, 3, 9.5))


class Curve(ConnectionStyle.Arc3):
    """A smooth curve by way of the layout's bends."""

    def __init__(self, axes: Axes, bends: list[Point]) -> None:
        super().__init__()
        self._axes, self._bends = axes, bends

    def connect(self, posA: Any, posB: Any) -> Path:
        if not self._bends:
            return super().connect(posA, posB)
        points = np.vstack([posA, self._axes.transData.transform(self._bends), posB])
        vertices, codes = [points[0]], [Path.MOVETO]
        for before, bend, after in zip(points, points[1:], points[2:], strict=False):
            # Only the corner is rounded, or the curve would cut across the nodes that it avoids.
            ways = [
                (end - bend) * min(0.5, _CORNER / (np.hypot(*(end - bend)) + 1e-9))
                for end in (before, after)
            ]
            vertices += [bend + ways[0], bend, bend + ways[1]]
            codes += [Path.LINETO, Path.CURVE3, Path.CURVE3]
        return Path([*vertices, points[-1]], [*codes, Path.LINETO])
