"""Columns as regressors: indicators and splines. Arrays have a row for each observation."""

import numpy as np
from scipy.interpolate import BSpline

from workbench.stats.columns import MAX_LEVELS, Array, Column

_CUBIC = 3


def standardised(values: Array) -> Array:
    """Mean 0 and variance 1 down each column, with 0 for missing."""
    values = np.asfortranarray(values)
    missing = np.isnan(values)
    count = np.maximum(len(values) - missing.sum(axis=0), 1)
    centred = values - np.where(missing, 0, values).sum(axis=0) / count
    centred[missing] = 0
    spread = np.sqrt(np.vecdot(centred.T, centred.T) / count)
    return np.asarray(centred / np.where(spread > 0, spread, 1))


def excess_kurtosis(values: Array) -> float:
    squares = standardised(values) ** 2
    return float(squares @ squares / max(np.count_nonzero(~np.isnan(values)), 1) - 3)


def indicators(codes: Array, limit: int = MAX_LEVELS) -> Array:
    """One 0/1 column for each of the `limit` most common codes."""
    levels, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    common = np.sort(levels[np.argsort(-counts, kind="stable")[:limit]])
    return np.asarray(codes[:, None] == common, dtype=float)


def spline(values: Array, size: int) -> Array:
    """A basis of smooth curves: cubic B-splines with knots at the quantiles (de Boor, 1978).

    `values` is (rows,), and the result (rows, about `size`). A `size` of 1 gives a line, and few
    distinct values get an indicator each. The row of a missing value is all 0.
    """
    present = ~np.isnan(values)
    scaled = standardised(values)
    ordered = np.sort(scaled[present]) if size > 1 else scaled[:1]
    distinct = 1 + np.count_nonzero(np.diff(ordered))
    if distinct <= 2:
        return scaled[:, None]
    if distinct <= size + 1:
        return indicators(values)
    places = np.linspace(0, len(ordered) - 1, max(size - 1, 2))
    ends_and_quantiles = np.unique(np.interp(places, np.arange(len(ordered)), ordered))
    knots = np.r_[[ordered[0]] * _CUBIC, ends_and_quantiles, [ordered[-1]] * _CUBIC]
    inside = np.clip(scaled, knots[0], knots[-1])
    # Nothing is extrapolated. The flag only skips a check of the range that loops in Python.
    basis: Array = BSpline.design_matrix(inside, knots, _CUBIC, extrapolate=True).toarray("F")
    basis[~present] = 0
    return basis


def expand(column: Column, size: int) -> Array:
    """A column as regressors. Being missing is one of them."""
    basis = indicators(column.values) if column.nominal else spline(column.values, size)
    return basis if column.present.all() else np.column_stack([basis, ~column.present])
