"""Pictures of a sweep and of the referee's findings."""

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from workbench.core import style
from workbench.core.records import Verdict
from workbench.core.text import plot_text
from workbench.tables.exploration import Exploration
from workbench.tables.ruling import Ruling

MAX_DRAWN = 25
_COLOURS = {Verdict.SUPPORTED: style.GREEN, Verdict.CONFOUNDED: style.RED}


def draw_relationships(exploration: Exploration) -> Figure:
    """The most related columns, coloured by effect, with a mark on each pair that was judged."""
    pairs = exploration.sweep.strongest(5000)
    judged = [(h.cause_key, h.effect_key, h.verdict) for h in exploration.hypotheses]
    ranked = [*(name for *pair, _ in judged for name in pair), *pairs[["a", "b"]].to_numpy().flat]
    place = {name: i for i, name in enumerate(list(dict.fromkeys(ranked))[:MAX_DRAWN])}
    size = max(len(place), 1)
    effects = np.full((size, size), np.nan)
    for a, b, effect in pairs[["a", "b", "effect"]].itertuples(index=False):
        if a in place and b in place:
            effects[place[a], place[b]] = effects[place[b], place[a]] = effect
    figure = Figure(figsize=(3.6 + 0.3 * size, 2.6 + 0.3 * size), layout="constrained")
    axes = figure.subplots()
    colours = LinearSegmentedColormap.from_list("effect", [style.ORANGE, "white", style.SKY])
    image = axes.imshow(effects, cmap=colours.with_extremes(bad="#eeeeee"), vmin=-1, vmax=1)
    figure.colorbar(image, shrink=0.6, label="effect size")
    for label, marker, wanted in (("supported", "o", True), ("not supported", "x", False)):
        spots = [
            (place[effect], place[cause])
            for cause, effect, verdict in judged
            if (verdict == Verdict.SUPPORTED) == wanted and cause in place and effect in place
        ]
        if spots:
            axes.scatter(*np.transpose(spots), marker=marker, color=style.INK, label=label)
    labels = [_label(name) for name in place]
    axes.set_xticks(range(len(place)), labels, rotation=45, ha="right")
    axes.set_yticks(range(len(place)), labels)
    axes.set(title="Relationships", xlabel="proposed effect", ylabel="proposed cause")
    if axes.collections:
        figure.legend(loc="outside lower center", ncols=2)
    return figure


def draw_effects(exploration: Exploration) -> Figure:
    """Each adjusted effect and its interval, as a share of the unadjusted effect."""
    rulings = [(h, Ruling.of(h.review)) for h in exploration.hypotheses if h.review]
    shown = [(h, r) for h, r in rulings if r.shape != "curved" and abs(r.unadjusted_effect) > 0]
    shown = shown[:MAX_DRAWN]
    figure = Figure(figsize=(7.5, 1.2 + 0.35 * len(shown)), layout="constrained")
    axes = figure.subplots()
    for row, (_, ruling) in enumerate(shown):
        colour = _COLOURS.get(ruling.verdict, style.GREY)
        axes.plot(np.divide(ruling.interval, ruling.unadjusted_effect), [row, row], color=colour)
        axes.scatter(ruling.effect / ruling.unadjusted_effect, row, color=colour)
    axes.axvline(0, color=style.INK, linewidth=0.8)
    axes.axvline(1, color=style.GREY, linewidth=0.8, linestyle=":")
    names = [f"{_label(h.cause_key)} → {_label(h.effect_key)} ({h.verdict})" for h, _ in shown]
    axes.set_yticks(range(len(shown)), names)
    axes.set(title="What adjustment leaves", xlabel="adjusted effect ÷ unadjusted effect")
    axes.invert_yaxis()
    return figure


def _label(name: str) -> str:
    return plot_text(name if len(name) <= 28 else name[:27] + "…")
