"""The editor's graph as a matplotlib figure: its static picture, and what `save` writes."""

from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch

from workbench.core import style
from workbench.core.text import plot_text

MAX_INCHES = 16
_BENDS = (0, 0.2, -0.2, 0.35, -0.35, 0.5, -0.5)
_ROLE_COLOURS = {"exposure": style.GREEN, "outcome": style.BLUE, "adjusted": style.INK}
_LINES = {
    "causal": (style.GREEN, "-", 2.2),
    "biasing": (style.RED, "--", 1.5),
    "correct": (style.GREEN, "-", 2.2),
    "extra": (style.RED, "--", 1.5),
    "reversed": (style.ORANGE, "-.", 1.5),
    "missing": (style.GREY, ":", 1.3),
    "required": (style.INK, "-", 3.0),
    "forbidden": (style.PURPLE, (0, (1, 3)), 2.0),
}


def portrait(shown: dict[str, Any]) -> Figure:
    """Draw what `findings.shown` describes."""
    labels = {node["name"]: _label(node) for node in shown["nodes"]}
    longest = max((len(line) for text in labels.values() for line in text.split("\n")), default=0)
    unit = np.array([max(1.0, 0.085 * longest + 0.3), -0.75])
    places = {node["name"]: unit * (node["x"], node["y"]) for node in shown["nodes"]}
    points = np.array([*places.values()] or [(0, 0)])
    margin = np.array([0.7 * unit[0], 0.4])
    low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
    shrink = min(1.0, MAX_INCHES / max(high - low))
    figure = Figure(figsize=tuple(np.maximum((high - low) * shrink, 0.5)))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    axes.set_axis_off()
    boxes = {}
    for node in shown["nodes"]:
        colour = _ROLE_COLOURS.get(node["role"], style.GREY)
        frame = {
            "boxstyle": "square,pad=0.45" if node["role"] == "adjusted" else "round,pad=0.45",
            "facecolor": tuple(0.87 + 0.13 * np.array(to_rgb(colour))),
            "edgecolor": colour,
            "linestyle": "--" if node["role"] == "unobserved" else "-",
        }
        (x, y), size = places[node["name"]], max(1.0, 9 * shrink)
        text = axes.text(
            x, y, labels[node["name"]], ha="center", va="center", size=size, bbox=frame
        )
        text.set_zorder(0)  # a box has its size only once drawn, and arrows need that to stop at it
        boxes[node["name"]] = text.get_bbox_patch()
    used = set()
    for edge in shown["edges"]:
        cause, effect = edge["ends"]
        kind = next(iter(edge["kinds"]), edge["mark"])
        used.add(kind)
        colour, dashes, width = _LINES.get(kind, (style.GREY, "-", 1.1))
        bend = 0.2 if kind == "forbidden" else _bend(places[cause], places[effect], points)
        arrow = FancyArrowPatch(
            tuple(places[cause]),
            tuple(places[effect]),
            patchA=boxes[cause],
            patchB=boxes[effect],
            arrowstyle="-|>",
            connectionstyle=f"arc3,rad={bend}",
            mutation_scale=12 * shrink,
        )
        arrow.set(color=colour, linestyle=dashes, linewidth=width * shrink, clip_on=False)
        axes.add_artist(arrow)
    keys = [
        Line2D([], [], c=c, ls=d, lw=w, label=k) for k, (c, d, w) in _LINES.items() if k in used
    ]
    if keys:
        axes.legend(
            handles=keys, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=4, frameon=False
        )
    return figure


def _label(node: dict[str, Any]) -> str:
    name = node["name"] if len(node["name"]) <= 40 else node["name"][:39] + "…"
    return plot_text(name) + (f"\n({node['role']})" if node["role"] else "")


def _bend(start: Any, end: Any, points: Any) -> float:
    """The gentlest arc that passes through the fewest other nodes."""
    others = points[(points != start).any(axis=1) & (points != end).any(axis=1)]
    along = np.linspace(0, 1, 30)[:, None]
    aside = np.array([end[1] - start[1], start[0] - end[0]])

    def hits(bend: float) -> int:
        curve = start + along * (end - start) + 2 * along * (1 - along) * bend * aside
        return int((np.abs(curve[:, None] - others) < (0.42, 0.24)).all(axis=2).any(axis=0).sum())

    return min(_BENDS, key=hits)
