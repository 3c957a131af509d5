"""Ranks rival forms on the same readings, and finds where a measurement would separate them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from workbench.core.errors import InputError
from workbench.envs.law_ranges import Ranges, draw_points
from workbench.expressions.evaluation import Array
from workbench.expressions.sample import Sample
from workbench.laws.fitting.curve import Curve, extra_squares_test
from workbench.laws.fitting.estimation import fit_model
from workbench.laws.fitting.uncertainty import Uncertainty

EXCLUDED = 10.0
"""A form whose AICc is this much above another's has essentially no support."""
_IMITATED = 1e-4
"""A fit that is this much closer to a curve than the readings are has taken its shape."""
COLUMNS = [
    *("law", "parameters", "aicc", "delta", "weight", "cv_error", "rms_error", "chi2"),
    *("nested_in", "p", "measure_at", "separation"),
]


def points_within(ranges: Ranges, count: int = 400) -> dict[str, Array]:
    """Points that cover the ranges, their two far corners among them."""
    drawn = draw_points(ranges, count, np.random.default_rng(0))
    return {name: np.append(drawn[name], [span.low, span.high]) for name, span in ranges.items()}


def aicc_gap(curve: Curve, other: Curve) -> float:
    """The first's AICc less the second's. Where both have too few rows for one, it is zero."""
    return 0.0 if curve.aicc == other.aicc else curve.aicc - other.aicc


def compare_curves(curves: Sequence[Curve], limits: Ranges, stated: bool) -> pd.DataFrame:
    """A row for each of several fits to one sample, the lowest AICc first."""
    curves = sorted(curves, key=lambda c: (round(c.aicc, 4), c.model.searched, c.rss))
    rows = {}
    for curve in curves:
        delta = max(aicc_gap(curve, curves[0]), 0)
        row: dict[str, Any] = {
            "law": curve.written(),
            "parameters": curve.rank,
            "aicc": curve.aicc,
            "delta": delta,
            "weight": math.exp(-delta / 2),
            "cv_error": math.sqrt(np.mean(curve.left_out**2)),
            "rms_error": math.sqrt(curve.rss / len(curve.sample)),
            "chi2": curve.rss,
        }
        richer = sorted((c for c in curves if c.rank > curve.rank), key=lambda c: c.rank)
        if host := next((c for c in richer if _nested(curve, c, limits)), None):
            row |= {"nested_in": host.model.name, "p": extra_squares_test(curve, host)}
        if curve is not curves[0] and delta < EXCLUDED:
            row |= separating_point(curves[0], curve, limits, stated)
        rows[curve.model.name] = row
    table = pd.DataFrame(list(rows.values()), list(rows), COLUMNS).rename_axis("form")
    table["weight"] /= table["weight"].sum()
    return table if curves and curves[0].sample.known else table.drop(columns="chi2")


def _nested(simple: Curve, rich: Curve, ranges: Ranges) -> bool:
    """Whether the richer form can take the simpler one's very shape.

    A form that was chosen for its fit is left out, since the test's p would be too small.
    """
    if simple.model.searched or rich.model.searched:
        return False
    if set(rich.model.shared) & (set(simple.model.parameters) - set(simple.model.shared)):
        return False
    if rich.through:
        imitation = rich.on(replace(rich.sample, y=simple.fitted))
        return imitation.rss <= max(100 * imitation.rss_floor, _IMITATED * simple.rss)
    points = points_within(ranges, 60)
    values = simple.predict(points)
    try:
        imitation = fit_model(rich.model, Sample(points, values)[np.isfinite(values)])
    except InputError:
        return False
    return imitation.rss <= 100 * imitation.rss_floor


def separating_point(one: Curve, other: Curve, limits: Ranges, stated: bool) -> dict[str, Any]:
    """Where two fits differ most, in standard deviations of what a new reading would show.

    It is the criterion of Buzzi-Ferraris and Forzatti (1983). Through a known model, the choice
    is among the readings that were made.
    """
    points = dict(one.sample.points) if one.through else points_within(limits)
    labels = one.sample.labels
    count, codes = len(next(iter(points.values()))), None
    if labels:
        points = {name: np.tile(values, len(labels)) for name, values in points.items()}
        codes = np.repeat(np.arange(len(labels)), count)
    first, second = (Uncertainty(c, stated).spreads(points, codes) for c in (one, other))
    with np.errstate(all="ignore"):
        spread = np.sqrt(first[1] ** 2 + second[1] ** 2 + first[2] ** 2)
        gaps = np.abs(first[0] - second[0]) / spread
    at = int(np.where(np.isfinite(gaps), gaps, 0).argmax())
    if one.exact or not gaps[at] > 1e-3:  # one curve, written in two ways
        return {}
    place: dict[str, Any] = {name: float(f"{values[at]:.4g}") for name, values in points.items()}
    group = {"group": labels[at // count]} if labels else {}
    return {"measure_at": place | group, "separation": float(gaps[at])}
