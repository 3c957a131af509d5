"""Least squares by projection: the bases that columns expand into, and what they leave over."""

import numpy as np
from scipy import special
from scipy.interpolate import BSpline

from workbench.stats.columns import MAX_LEVELS, Array, Column

TINY = 1e-300


def ranks(values: Array) -> Array:
    """Mid-ranks scaled to lie within (-1, 1). NaN stays NaN."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    ordered = values[order]
    starts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])
    counts = np.diff(starts, append=len(order))
    result = np.full(len(values), np.nan)
    result[order] = np.repeat((2 * starts + counts) / max(len(order), 1) - 1, counts)
    return result


def standardised(values: Array) -> Array:
    """Mean 0 and variance 1 down each column, with 0 for missing."""
    present = ~np.isnan(values)
    count = np.maximum(present.sum(axis=0), 1)
    centred = np.where(present, values - np.nansum(values, axis=0) / count, 0.0)
    spread = np.sqrt((centred**2).sum(axis=0) / count)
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
    """About `size` columns that span smooth curves: a line, or cubic splines at the quantiles."""
    present = ~np.isnan(values)
    scaled = standardised(values)
    distinct = np.unique(scaled[present]) if size > 1 else scaled[:1]
    if len(distinct) <= 2:
        return scaled[:, None]
    if len(distinct) <= size + 1:
        return indicators(values)
    inner = np.unique(np.quantile(scaled[present], np.linspace(0, 1, max(size - 1, 2))[1:-1]))
    inner = inner[(inner > distinct[0]) & (inner < distinct[-1])]
    knots = np.r_[[distinct[0]] * 4, inner, [distinct[-1]] * 4]
    inside = np.clip(scaled, knots[0], knots[-1])
    # Nothing is extrapolated. The flag only skips a check of the range that loops in Python.
    basis: Array = BSpline.design_matrix(inside, knots, 3, extrapolate=True).toarray()
    basis[~present] = 0
    return basis


def expand(column: Column, size: int) -> Array:
    """A column as regressors. Being missing is one of them."""
    basis = indicators(column.values) if column.nominal else spline(column.values, size)
    return basis if column.present.all() else np.column_stack([basis, ~column.present])


def group_means(values: Array, codes: Array) -> Array:
    """The mean of each column of `values` within each code from 0 up."""
    counts = np.maximum(np.bincount(codes), 1)
    sums = [np.bincount(codes, column) for column in values.reshape(len(codes), -1).T]
    return (np.reshape(sums, (-1, len(counts))) / counts).T.reshape(len(counts), *values.shape[1:])


class Span:
    """The space of a constant, some groups' own levels and some regressors."""

    def __init__(self, rows: int, factors: tuple[Array, ...] = (), basis: Array | None = None):
        self.rows = rows
        self.factors = factors
        self.basis = np.empty((rows, 0)) if basis is None else basis
        absorbed = sum(np.count_nonzero(np.bincount(codes)) - 1 for codes in factors)
        self.freedom = int(rows - 1 - absorbed - self.basis.shape[1])

    def residual(self, values: Array) -> Array:
        """What the span cannot explain of each column."""
        return self._project_out(values - values.mean(axis=0, dtype=float))

    def _project_out(self, left: Array) -> Array:
        """Takes centred columns, and overwrites them: a long table has no room for copies."""
        for _ in range(12 if len(self.factors) > 1 else 1):  # crossed groups need several passes
            for codes in self.factors:
                left -= group_means(left, codes)[codes]
        if self.basis.shape[1]:
            left -= self.basis @ (self.basis.T @ left)
        return left

    def beyond(self, block: Array) -> Array:
        """An orthonormal basis of what `block` adds to the span."""
        means = block.mean(axis=0, dtype=float)
        left = block - means
        size = np.sqrt(np.einsum("ij,ij->j", left, left))
        scale = np.divide(1, size, out=np.zeros_like(size), where=size > 1e-12 * np.abs(means))
        left = self._project_out(left)
        strengths, directions = np.linalg.eigh(left.T @ left * scale * scale[:, None])
        kept = strengths > 1e-9
        return np.asarray(left @ (scale[:, None] * directions[:, kept] / np.sqrt(strengths[kept])))

    def plus(self, block: Array) -> "Span":
        added = self.beyond(block)
        basis = np.hstack([self.basis, added]) if self.basis.shape[1] else added
        return Span(self.rows, self.factors, basis)

    def leverage(self) -> Array:
        shares = [1 / np.bincount(codes)[codes] for codes in self.factors]
        own = np.einsum("ij,ij->i", self.basis, self.basis)
        return np.asarray((sum(shares) if shares else 1 / self.rows) + own)

    def p_values(self, block: Array, targets: Array) -> Array:
        """For each target, the F test that `block` explains none of what the span leaves."""
        added, left = self.beyond(block), self.residual(targets)
        return f_test(explained(added, left), added.shape[1], self.freedom - added.shape[1])


def explained(orthonormal: Array, targets: Array) -> Array:
    """The share of each target's sum of squares that lies in an orthonormal basis."""
    inside = ((orthonormal.T @ targets) ** 2).sum(axis=0)
    return np.asarray(inside / np.maximum((targets**2).sum(axis=0), TINY))


def f_test(share: Array | float, used: Array | int, left: Array | int) -> Array:
    """The chance that `used` useless regressors explain this share, with `left` degrees spare."""
    unexplained = np.clip(1 - np.asarray(share), 0, 1)
    p = special.betainc(np.maximum(left, 1) / 2, np.maximum(used, 1) / 2, unexplained)
    return np.where((np.asarray(used) > 0) & (np.asarray(left) > 0), p, 1.0)
