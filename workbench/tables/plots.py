"""Pictures of a sweep and of the referee's findings."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from workbench.core import style
from workbench.core.hypothesis import Hypothesis
from workbench.core.records import Verdict
from workbench.core.text import plot_text
from workbench.tables.claim import RelationshipClaim
from workbench.tables.relationships import Sweep, unsigned

MAX_DRAWN = 25
_COLOURS = {Verdict.SUPPORTED: style.GREEN, Verdict.CONFOUNDED: style.RED}
_LONGEST_NAME, _LONGEST_FIGURE = 28, 40


class Explored(Protocol):
    """What the pictures need of an `Exploration`."""

    sweep: Sweep

    @property
    def hypotheses(self) -> Sequence[Hypothesis[RelationshipClaim]]: ...


def draw_relationships(exploration: Explored) -> Figure:
    """Draw the most related columns as a map, with a mark on each pair that was judged.

    Parameters
    ----------
    exploration
        What `explore` returned.

    Returns
    -------
    matplotlib.figure.Figure
        Rising and falling relations have a colour each. Those with no sign, such as a hump or a
        difference among several labels, have a third.

    Examples
    --------
    >>> from workbench.tables import explore, shop_data
    >>> draw_relationships(explore(shop_data(), max_hypotheses=0)).axes[0].get_title()
    'Relationships'
    """
    pairs = exploration.sweep.strongest(5000)
    judged = [(h.cause_key, h.effect_key, h.verdict) for h in exploration.hypotheses]
    judged += [
        (h.effect_key, h.cause_key, h.verdict) for h in exploration.hypotheses if not h.directed
    ]
    ranked = [*(name for *pair, _ in judged for name in pair), *pairs[["a", "b"]].to_numpy().flat]
    place = {name: i for i, name in enumerate(list(dict.fromkeys(ranked))[:MAX_DRAWN])}
    size = max(len(place), 1)
    effects, strengths = np.full((2, size, size), np.nan)
    for pair in pairs.itertuples(index=False):
        if pair.a in place and pair.b in place:
            cells = [place[pair.a], place[pair.b]], [place[pair.b], place[pair.a]]
            if unsigned(pair, exploration.sweep.dataset):
                strengths[cells] = abs(pair.effect)
            else:
                effects[cells] = pair.effect
    figure = Figure(figsize=(4.4 + 0.3 * size, 2.6 + 0.3 * size), layout="constrained")
    axes = figure.subplots()
    colours = LinearSegmentedColormap.from_list("effect", [style.ORANGE, "white", style.SKY])
    image = axes.imshow(effects, cmap=colours.with_extremes(bad="#eeeeee"), vmin=-1, vmax=1)
    if np.isfinite(strengths).any():
        purples = LinearSegmentedColormap.from_list("strength", ["white", style.PURPLE])
        curves = axes.imshow(strengths, cmap=purples, vmin=0, vmax=1)
        figure.colorbar(curves, shrink=0.6, label="strength of a curve, or among labels")
    figure.colorbar(image, shrink=0.6, label="correlation")
    for label, marker, wanted in (("supported", "o", True), ("not supported", "x", False)):
        spots = [
            (place[effect], place[cause])
            for cause, effect, verdict in judged
            if (verdict == Verdict.SUPPORTED) == wanted and cause in place and effect in place
        ]
        if spots:
            axes.scatter(*np.transpose(spots), marker=marker, color=style.INK, label=label)
    labels = [plot_text(name, _LONGEST_NAME) for name in place]
    axes.set_xticks(range(len(place)), labels, rotation=45, ha="right")
    axes.set_yticks(range(len(place)), labels)
    axes.set(title="Relationships", xlabel="proposed effect", ylabel="proposed cause")
    if axes.collections:
        figure.legend(loc="outside lower center", ncols=2)
    return figure


def draw_effects(exploration: Explored) -> Figure:
    """Each adjusted effect and its interval, as a share of the unadjusted effect.

    Parameters
    ----------
    exploration : Exploration

    Returns
    -------
    Figure

    Examples
    --------
    >>> import workbench as wb
    >>> figure = draw_effects(wb.explore(wb.tables.shop_data(100)[["ad_spend", "visitors"]]))
    """
    judged = [(h, h.review.details) for h in exploration.hypotheses if h.review]
    shown = [
        (h, details)
        for h, details in judged
        if details.get("shape") != "curved"
        and np.isfinite(details.get("effect", np.nan))
        and abs(details.get("unadjusted_effect", 0)) > 0
    ]
    shown = shown[:MAX_DRAWN]
    figure = Figure(figsize=(7.5, 1.2 + 0.35 * len(shown)), layout="constrained")
    axes = figure.subplots()
    for row, (h, details) in enumerate(shown):
        colour, unadjusted = _COLOURS.get(h.verdict, style.GREY), details["unadjusted_effect"]
        axes.plot(np.divide(details["interval"], unadjusted), [row, row], color=colour)
        axes.scatter(details["effect"] / unadjusted, row, color=colour)
    axes.axvline(0, color=style.INK, linewidth=0.8)
    axes.axvline(1, color=style.GREY, linewidth=0.8, linestyle=":")
    names = [
        f"{plot_text(h.cause_key, _LONGEST_NAME)} {'→' if h.directed else '–'} "
        f"{plot_text(h.effect_key, _LONGEST_NAME)} ({h.verdict})"
        for h, _ in shown
    ]
    axes.set_yticks(range(len(shown)), names)
    axes.set(title="What adjustment leaves", xlabel="adjusted effect ÷ unadjusted effect")
    axes.invert_yaxis()
    return figure


def draw_forest(table: pd.DataFrame, verdict: Verdict, title: str, scale: str) -> Figure:
    """A forest plot of rows of (figure, estimate, low, high). The verdict colours the first."""
    table = table[:MAX_DRAWN]
    figure = Figure(figsize=(7.5, 1.4 + 0.35 * len(table)), layout="constrained")
    axes = figure.subplots()
    for row, (_, value, low, high) in enumerate(table.itertuples(index=False)):
        colour = style.INK if row else _COLOURS.get(verdict, style.GREY)
        axes.plot([low, high], [row, row], color=colour)
        axes.scatter(value, row, color=colour)
    axes.axvline(0, color=style.GREY, linewidth=0.8)
    axes.set_yticks(
        range(len(table)), [plot_text(name, _LONGEST_FIGURE) for name in table["figure"]]
    )
    title = plot_text(f"{title} ({verdict})")
    axes.set(title=title, xlabel=f"{scale}, with its 95% interval", ylim=(len(table) - 0.4, -0.6))
    return figure
