"""Finds the columns from which another is computed, by forward selection and pruning."""

from collections.abc import Callable, Sequence

import numpy as np

from workbench.stats.bases import standardised
from workbench.stats.columns import Array
from workbench.stats.regression import TINY, Span

_ROWS_PER_TERM, _SPARE_ROWS = 3, 7
_TRIMMED_FITS = 3
_LEAST_COMPLETE = 0.3
_SPENT = 1e-8
"""A standardised term with less than this sum of squares left adds nothing."""


def unexplained_by_line(
    terms: Array, y: Array, order: Array | None = None, trim: float = 0
) -> float:
    """The share of the variance of `y` (rows,) that a weighted sum of `terms` (rows, k) leaves.

    Only complete rows count. With an `order`, it is the share of y's changes along that. With
    `trim`, that share of the worst rows is forgiven: least trimmed squares (Rousseeuw, 1984).
    """
    table = np.column_stack([y, terms])[slice(None) if order is None else order]
    table = table[~np.isnan(table).any(axis=1)]
    table = table if order is None else np.diff(table, axis=0)
    if len(table) < _ROWS_PER_TERM * terms.shape[1] + _SPARE_ROWS:
        return 1.0
    y, terms = table[:, 0], table[:, 1:]
    left, kept = Span(len(y)).plus(terms).residual(y), np.ones(len(y), bool)
    for fit in range(_TRIMMED_FITS if trim else 0):
        if fit:
            left = Span(len(y), weights=kept * 1.0).plus(terms).residual(y)
        kept = np.abs(left) <= np.quantile(np.abs(left), 1 - trim, method="higher")
    spread = y[kept].var()
    return float(np.mean(left[kept] ** 2) / spread) if spread > 1e-9 * y.var() else 1.0


def fewest_terms(
    terms: Array, y: Array, exact: Callable[[list[int]], bool], most: int, start: Sequence[int] = ()
) -> list[int]:
    """The places of the fewest `terms` (rows, k) that give `y` (rows,) and pass `exact`, or none.

    From `start`, the term that explains most of what is left is added, up to `most` of them.
    """
    chosen, table = list(start), np.column_stack([y, terms])
    left = None
    while not (chosen and exact(chosen)):
        complete = ~np.isnan(terms[:, chosen]).any(axis=1)
        if len(chosen) >= min(most, terms.shape[1], complete.sum() // _ROWS_PER_TERM):
            return []
        if left is None or len(left) != complete.sum():
            left = standardised(table[complete])
            left = Span(len(left)).plus(left[:, 1:][:, chosen]).residual(left)
        sizes = np.vecdot(left.T, left.T)
        gains = np.where(sizes > _SPENT, (left[:, 0] @ left) ** 2 / (sizes + TINY), 0)[1:]
        if not gains.any():
            return []
        chosen.append(int(gains.argmax()))
        added = left[:, 1 + chosen[-1]]
        left = left - np.outer(added @ left / (added @ added), added).T
    for place in chosen[::-1]:
        fewer = [other for other in chosen if other != place]
        if fewer and exact(fewer):
            chosen = fewer
    return chosen


def best_pair(terms: Array, y: Array) -> list[int]:
    """The two of `terms` (rows, k) that explain most of `y` (rows,), on the rows that both have.

    Every pair is tried, since the two ends of a difference may each be unrelated to it. Each
    array below is (k, k): a moment of one term, on the rows that another has too.
    """
    y = standardised(y)
    has, x = (~np.isnan(terms)).astype(float), standardised(terms)
    n = np.maximum(has.T @ has, 1)
    mean_x, mean_y = x.T @ has / n, (has.T * y) @ has / n
    xx = (x**2).T @ has / n - mean_x**2
    xz = x.T @ x / n - mean_x * mean_x.T
    xy = (x.T * y) @ has / n - mean_x * mean_y
    yy = (has.T * y**2) @ has / n - mean_y**2
    determinant = xx * xx.T - xz**2
    usable = (determinant > 1e-11) & (yy > 1e-6) & (n >= _LEAST_COMPLETE * len(y))
    explained = xy**2 * xx.T - 2 * xy * xy.T * xz + xy.T**2 * xx
    share = np.where(usable, explained / np.maximum(determinant * yy, TINY), -1)
    return list(dict.fromkeys(map(int, np.unravel_index(share.argmax(), share.shape))))
