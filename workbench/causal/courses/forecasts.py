"""Forecasts each reading from the one before, in series that the fit has not seen."""

from collections.abc import Callable

import numpy as np

from workbench.causal.courses.regression import RateRegression
from workbench.causal.inference.analysis import Analysis
from workbench.causal.inference.conditions import RIDGE_PENALTIES
from workbench.core.progress import track
from workbench.core.text import counted
from workbench.stats.arrays import Array, Mask

_FAINT = (1e-4, 1e-3, 1e-2, 0.1)
"""The prior variances to try for the terms outside the network, beside 1 for those in it."""


def one_step(regression: RateRegression, probability: Array, node: int) -> Array:
    """A variable's change in every step, from a fit to the steps that the regression uses.

    It is a ridge regression in which each term's prior variance is its probability, so it averages
    over networks. `probability` is terms × names. No reading from the step's end is used.
    """
    from sklearn.linear_model import RidgeCV

    steps, size, rows = regression.steps, probability.shape[1], regression.rows(node)
    if rows.sum() < 3:
        return np.zeros(len(rows))
    chances = probability[size:, node].copy()
    chances[node::size] = 1
    x, y = _past(regression) * regression.pace[:, None], regression.change(node)
    fits = [
        (RidgeCV(RIDGE_PENALTIES).fit(scaled[rows], y[rows]), scaled)
        for scaled in (
            np.column_stack([x * np.sqrt(chances + faint), regression.pace]) for faint in _FAINT
        )
    ]
    best, scaled = max(
        fits, key=lambda fit: round(fit[0].best_score_ / (y[rows].var() + 1e-300), 6)
    )
    return np.where(steps.targeted[steps.after - 1, node], np.nan, best.predict(scaled))


def held_out_misses(
    analysis: Analysis,
    regression: RateRegression,
    learn: Callable[[RateRegression], Array],
    folds: int,
) -> tuple[dict[str, Array], str]:
    """Each predictor's misses, in standard deviations, and what was held out, in words.

    `learn` gives the terms' probabilities from some of the steps. One series is cut in stretches.
    """
    from sklearn.linear_model import RidgeCV

    steps, series = regression.steps, np.unique(regression.series, return_inverse=True)[1]
    if count := series.max():
        fold = np.random.default_rng([analysis.seed, 5]).permutation(count + 1)[series] % folds
        held_out = counted(count + 1, "held-out series", "held-out series")
    else:
        fold = np.arange(len(series)) * folds // len(series)
        held_out = counted(len(np.unique(fold)), "held-out stretch", "held-out stretches")
    nodes = [
        node
        for node, column in enumerate(analysis.study.columns.values())
        if not (regression.treatments[node] or column.nominal)
    ]
    misses: dict[str, list[Array]] = {"network": [], "no change": [], "ridge autoregression": []}
    past = _past(regression)
    for number in track(np.unique(fold).tolist(), "Holding out series"):
        blind = RateRegression(analysis, steps, fold != number)
        probability = learn(blind)
        for node in nodes:
            seen, change = blind.rows(node), regression.change(node)
            held: Mask = regression.rows(node) & ~blind.used
            if held.any() and seen.sum() >= 3:
                ridge = RidgeCV(RIDGE_PENALTIES).fit(past[seen], change[seen]).predict(past)
                guesses = (one_step(blind, probability, node), np.zeros(len(past)), ridge)
                for own, guess in zip(misses.values(), guesses, strict=True):
                    own.append((guess - change)[held] / np.nanstd(steps.levels[:, node]))
    return {name: np.concatenate([[], *own]) for name, own in misses.items()}, held_out


def _past(regression: RateRegression) -> Array:
    """Every name at every lag from 1, standardised (steps × terms)."""
    values = regression.as_read[:, len(regression.treatments) :]
    return np.asarray(
        (values - values.mean(axis=0))
        / (values.std(axis=0) + 1e-300 + (np.ptp(values, axis=0) == 0))
    )
