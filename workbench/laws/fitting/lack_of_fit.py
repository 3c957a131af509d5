"""Tests of whether a fit's residuals are more than noise."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import stats

from workbench.expressions.evaluation import Array
from workbench.laws.fitting.curve import Curve
from workbench.laws.noise import ranks, rounding_noise


class Misfit(NamedTuple):
    """A p-value, the size of the missed part as a multiple of the noise, and how it shows."""

    p: float
    size: float
    sign: str


def at_rounding(curve: Curve) -> bool:
    """Whether the residuals are no more than the arithmetic's, or the readings' last digit."""
    sample = curve.sample
    scale = sample.scale or 1e6 * float(np.abs(sample.y).max())
    digits = rounding_noise(sample.y, scale) * (1 if sample.scale else scale)
    even = not sample.known and sample.bars is None and curve.freedom > 0
    return curve.exact or (even and curve.scatter <= 1.3 * digits)


def _test(curve: Curve, explained: float, extra: int, sign: str) -> Misfit:
    left = curve.freedom - extra
    variance = max(curve.rss - explained, curve.rss_floor) / left
    size = math.sqrt(max(explained / variance - extra, 0) / len(curve.sample))
    return Misfit(float(stats.f.sf(explained / extra / variance, extra, left)), size, sign)


def against_repeats(curve: Curve, keys: Array | None = None) -> Misfit | None:
    """The F test of lack of fit against the pure error of repeated readings.

    Readings are repeats if they agree in `keys`, (keys, rows): by default, in inputs and group.
    """
    sample = curve.sample
    if keys is None:
        keys = sample.x if sample.codes is None else np.vstack([sample.x, sample.codes])
    where = np.unique(keys, axis=1, return_inverse=True)[1]
    extra = int(where.max()) + 1 - curve.rank
    if extra < 1 or curve.freedom - extra < 3:
        return None
    weights = np.ones(len(sample)) if sample.bars is None else 1 / sample.bars
    means = np.bincount(where, weights * curve.residuals) ** 2 / np.bincount(where, weights**2)
    if curve.rss - means.sum() <= curve.rss_floor:  # copied rows, or rounding, are not repeats
        return None
    return _test(curve, float(means.sum()), extra, "it misses the means of repeated readings")


def against_trends(curve: Curve) -> Misfit | None:
    """The strongest smooth trend in the residuals, as in Ramsey's RESET, with Bonferroni's p."""
    sample = curve.sample
    axes = {f"along {name}": ranks(x) for name, x in sample.points.items()}
    if np.ptp(curve.fitted):
        axes["with the prediction"] = (curve.fitted - curve.fitted.min()) / np.ptp(curve.fitted)
    tests = []
    for name, places in axes.items():
        explained = 0.0
        for extra, direction in enumerate(_new_directions(curve, places), 1):
            explained += float(direction @ curve.residuals) ** 2
            if extra in (1, 2, 4, 8) and curve.freedom - extra >= 2:
                tests.append(_test(curve, explained, extra, f"its residuals have a trend {name}"))
    if not tests:
        return None
    strongest = min(tests)
    return strongest._replace(p=min(strongest.p * len(tests), 1))


def _new_directions(curve: Curve, places: Array) -> Iterator[Array]:
    """Polynomials of rising degree, less what the parameters and the earlier ones can do."""
    basis, found = curve.basis, 0
    degree = min(len(curve.model.parameters) + 9, len(np.unique(places)) - 1)
    for column in np.polynomial.legendre.legvander(2 * places - 1, degree).T:
        new = column - basis @ (basis.T @ column)
        if found < 8 and new @ new > 1e-4 * (column @ column):
            new /= np.linalg.norm(new)
            basis, found = np.column_stack([basis, new]), found + 1
            yield new
