"""What the readings themselves say about their noise. Nobody is told its level."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from workbench.expressions.evaluation import Array
from workbench.expressions.sample import asinh_residuals

_FEWEST_REPEATS = 4
_FEWEST_UNRELATED = 10
_NATS_AGAINST_ABSOLUTE = 4
"""Noise is taken to be relative, unless another kind is likelier by so much."""


@dataclass(frozen=True)
class Noise:
    """The scatter that a right law would leave, and its degrees of freedom."""

    level: float
    freedom: int


def measured_noise(x: Array, y: Array, scale: float) -> Noise | None:
    """From readings repeated at the same point, and no less than their rounding. None if few."""
    _, first, where = np.unique(x, axis=1, return_index=True, return_inverse=True)
    freedom = len(y) - len(first)
    if freedom < _FEWEST_REPEATS:
        return None
    offsets = asinh_residuals(y, y[first][where], scale)
    means = np.bincount(where, offsets) / np.bincount(where)
    scatter = math.sqrt(np.sum((offsets - means[where]) ** 2) / freedom)
    rounding = rounding_noise(y, scale)
    return Noise(scatter, freedom) if scatter > rounding else Noise(rounding, len(y))


def rounding_noise(y: Array, scale: float) -> float:
    """The error of readings that were written with few digits, or held in single precision."""
    size = np.abs(y[y != 0][:500])
    if len(np.unique(size)) < 8:  # a few levels are steps, and not a rounded curve
        return 0.0
    written = [np.format_float_scientific(value, trim="-").split("e") for value in size]
    digits = np.array([len(mantissa.replace(".", "")) for mantissa, _ in written])
    leading = np.array([int(exponent) for _, exponent in written])
    steps = np.zeros(len(size))
    if digits.max() <= 13:
        steps = 10.0 ** np.maximum(leading + 1 - digits.max(), (leading + 1 - digits).min())
    elif size.max() < 1e38 and (size.astype(np.float32) == size).all():
        steps = size * 4e-7  # a few roundings, as a formula makes
    return float(np.sqrt(np.mean((steps / np.hypot(size, scale)) ** 2) / 12))


def smallest_scale(y: Array) -> float:
    """The scale at which every error counts as relative."""
    size = np.abs(y[y != 0]) if y.any() else np.ones(1)
    return float(max(size.min() / 100, size.max() * 1e-300, 1e-305))


def constant_scale(y: Array) -> float:
    """The scale at which every error counts as absolute."""
    return 3 * float(np.abs(y).max()) or 1.0


def opening_scale(y: Array) -> float:
    """A scale for fitting before the noise is known: relative errors unless the sign changes."""
    if (y > 0).all() or (y < 0).all():
        return smallest_scale(y)
    return max(float(np.quantile(np.abs(y), 0.4)), smallest_scale(y))


def likeliest_scale(y: Array, predicted: Array) -> float:
    """Where the noise turns from absolute to relative, by maximum likelihood."""
    size, least = np.abs(y), smallest_scale(y)
    options = [least, *np.quantile(size, [0.02, 0.1, 0.3, 0.6]).tolist(), constant_scale(y)]

    def negative_log_likelihood(scale: float) -> float:
        spread = math.sqrt(np.mean(asinh_residuals(y, predicted, scale) ** 2))
        prior = _NATS_AGAINST_ABSOLUTE / len(y) if scale > least else 0
        return math.log(max(spread, 1e-14)) + float(np.log(np.hypot(y, scale)).mean()) + prior

    return min((scale for scale in options if scale >= least), key=negative_log_likelihood)


def relative_residuals(y: Array, predicted: Array) -> Array:
    """Reading less prediction, as a share of the reading, or of a small one near a crossing."""
    with np.errstate(all="ignore"):
        return np.asarray((y - predicted) / np.maximum(np.abs(y), opening_scale(y) / 4))


def ranks(values: Array) -> Array:
    """Each value's share of the way through the distinct values."""
    distinct, where = np.unique(values, return_inverse=True)
    return np.asarray(where / max(len(distinct) - 1, 1), float)


def isolated_outliers(x: Array, errors: Array) -> Any:
    """Which readings are far off a law that their neighbours follow, if only a few are."""
    size = np.abs(errors - np.median(errors))
    far = size > max(12 * float(np.median(size)), 1e-4)
    if len(errors) < 15 or not 0 < far.sum() <= 1 + len(errors) // 20:
        return np.zeros(len(errors), bool)
    points = np.column_stack([*map(ranks, x)])
    around = KDTree(points).query(points, 4)[1]
    return far & (np.sort(size[around], axis=1)[:, 1:3].mean(axis=1) < size / 6)


def neighbour_score(x: Array, errors: Array) -> float:
    """How many standard errors more alike the residuals of neighbours are than chance allows.

    It is Moran's I of their ranks, over each point's two nearest. `x` is (inputs, rows).
    """
    points, where = np.unique(np.column_stack([*map(ranks, x)]), axis=0, return_inverse=True)
    if len(points) < 8:
        return 0.0
    order = ranks(np.bincount(where, errors) / np.bincount(where))
    order = (order - order.mean()) / (order.std() or 1)
    nearest = KDTree(points).query(points, 3)[1][:, 1:]
    pairs = np.column_stack([np.repeat(np.arange(len(points)), 2), nearest.ravel()])
    first, second = np.unique(np.sort(pairs, axis=1), axis=0).T
    return float(order[first] @ order[second] / math.sqrt(len(first)))


def unrelated(x: Array, y: Array) -> bool:
    """Whether readings are all the same, or vary a little and with no regard to `x`."""
    if not np.ptp(y):
        return True
    if len(y) < _FEWEST_UNRELATED or y.std() > 0.1 * abs(y.mean()):
        return False
    order = ranks(y)
    trends = [abs(np.corrcoef(ranks(row), order)[0, 1]) for row in x if np.ptp(row)]
    return bool(max(trends) * math.sqrt(len(y)) < 2.6 and neighbour_score(x, y) < 2)
