"""Predicts each condition from its perturbation alone, with nothing fitted to its rows."""

from collections.abc import Callable

import networkx as nx
import numpy as np
from scipy.special import stdtrit

from workbench.causal.effects.linear_model import FEWEST_FOR_MEDIAN
from workbench.causal.inference.analysis import Analysis
from workbench.core.progress import track
from workbench.core.records import Check
from workbench.core.text import counted, listed
from workbench.stats.arrays import Array, Index, Mask

NAME = "unseen interventions"
NOTHING_HELD_OUT = Check(
    name=NAME,
    passed=None,
    sentence="There is no intervention to hold out, so none of its predictions was tested.",
)
_FOLDS = 10
_DRAWS = 12

Unseen = Callable[[Index, int], Array]
"""From some conditions and a number of draws, to draws × conditions × readings of their shifts,
with nothing fitted to them. A shift that cannot be predicted is NaN."""


def held_out(analysis: Analysis, graph: nx.DiGraph, unseen: Unseen) -> Check:
    effects, study, settings = analysis.effects, analysis.study, analysis.settings
    causes = [{study.design.perturbations[m].cause for m in own} for own in effects.conditions]
    in_graph = np.array([all(map(graph.has_node, own)) for own in causes], bool)
    conditions = np.flatnonzero(in_graph & ~effects.confounded)
    if not len(conditions):
        return NOTHING_HELD_OUT
    mean, variance = np.full((2, *effects.shift.shape), np.nan)
    count = min(_FOLDS, len(conditions))
    if effects.reference != "median" or len(conditions) > FEWEST_FOR_MEDIAN:
        for fold in track(
            [conditions[n::count] for n in range(count)], "Predicting unseen interventions"
        ):
            draws = unseen(fold, _DRAWS)
            mean[fold], variance[fold] = (
                draws.mean(axis=0),
                draws.var(axis=0) * (1 + 3 / len(draws)),
            )
    free = [name not in study.roots for name, _ in effects.readings]
    judged, miss = ~effects.targeted & ~np.isnan(mean) & free, np.abs(effects.shift - mean)
    if not judged.any():
        sentence = "There are too few conditions to predict one of them from the others."
        return Check(name=NAME, passed=None, sentence=sentence)
    allowed = effects.error**2 + variance + (settings.negligible * effects.spread) ** 2
    # Only the part that is sampling error has few degrees of freedom.
    freedom = np.minimum(effects.freedom * (allowed / effects.error**2) ** 2, 1e6)
    surprise = np.zeros(miss.shape)
    large = judged & (miss**2 > allowed)
    limit = -stdtrit(freedom[large], settings.false_alarms / 2 / judged.sum())
    surprise[large] = miss[large] / np.sqrt(allowed[large]) / limit
    clear = effects.clear(settings) & judged
    vague = clear & (miss > settings.useful_error * np.abs(effects.shift))

    def worded(cells: Mask) -> str:
        ranked = sorted(np.argwhere(cells).tolist(), key=lambda c: -round(surprise[c[0], c[1]], 6))
        return listed((f"{effects.readings[j][0]} under {effects.titles[k]}" for k, j in ranked), 3)

    details = {"predictions": int(judged.sum()), "missed": int((surprise > 1).sum())}
    if details["missed"]:
        sentence = (
            f"It mispredicted {details['missed']:,} of {judged.sum():,} responses to interventions "
            f"that it had not seen: {worded(surprise > 1)}."
        )
        return Check(name=NAME, passed=False, sentence=sentence, details=details)
    if vague.sum() > (1 - settings.useful_share) * clear.sum():
        sentence = (
            f"The other conditions are too few to predict {vague.sum()} of the {clear.sum()} clear "
            f"responses, such as {worded(vague)}."
        )
        return Check(name=NAME, passed=None, sentence=sentence, details=details)
    sentence = (
        f"It predicted all {judged.sum():,} responses to "
        f"{counted(len(conditions), 'intervention')}, "
        "each from the intervention alone and without its rows."
    )
    return Check(name=NAME, passed=True, sentence=sentence, details=details)
