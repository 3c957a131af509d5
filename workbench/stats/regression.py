"""The one linear regression: weighted least squares by projection.

Group effects are absorbed and other regressors are partialled out (Frisch, Waugh and Lovell), so
thousands of groups cost no more than a few, and a search can add one regressor at a time.
statsmodels has neither. Arrays have a row for each observation, and are stored column by column,
so that to join two or to sum down one reads memory in order.
"""

import numpy as np
from scipy import special

from workbench.stats.columns import Array

TINY = 1e-300
MIN_FREEDOM = 3
_COLLINEAR = 1e-9
"""A direction that keeps less than this share of its variance lies in the span already."""
_ROUNDING = 1e-12
"""A column whose spread is less than this share of its mean is constant."""
_MAX_SWEEPS, _SETTLED = 200, 1e-10


def group_means(values: Array, codes: Array, weights: Array | None = None) -> Array:
    """The mean within each code from 0 up: (rows, ...) becomes (groups, ...)."""
    columns = values.reshape(len(codes), -1).T
    if weights is not None:
        columns = columns * weights
    totals = np.maximum(np.bincount(codes, weights), TINY)
    sums = np.reshape([np.bincount(codes, column) for column in columns], (-1, len(totals)))
    return np.asarray((sums / totals).T.reshape(len(totals), *values.shape[1:]))


class Span:
    """What a regression holds fixed: a constant, some groups' own levels and some regressors.

    Attributes
    ----------
    factors : tuple of (rows,) arrays
        Codes from 0 up. Each code has a level of its own.
    basis : (rows, terms) array
        The regressors: orthonormal under `weights`, and orthogonal to the factors. Add to it
        with `plus`.
    size, freedom : int
        How many parameters it has, and how many rows are left over.

    Examples
    --------
    >>> x = np.arange(4.0)
    >>> np.allclose(Span(4).plus(x[:, None]).residual(1 + 2 * x), 0)
    True
    """

    def __init__(
        self,
        rows: int,
        factors: tuple[Array, ...] = (),
        basis: Array | None = None,
        weights: Array | None = None,
    ) -> None:
        self.rows, self.factors, self.weights = rows, factors, weights
        self.basis = np.empty((rows, 0)) if basis is None else basis
        absorbed = sum(np.count_nonzero(np.bincount(codes)) - 1 for codes in factors)
        self.size = int(1 + absorbed + self.basis.shape[1])
        self.freedom = rows - self.size

    def plus(self, block: Array) -> "Span":
        """The span with the regressors `block` (rows, k) too."""
        added = self.beyond(block)
        basis = np.hstack([self.basis, added]) if self.basis.shape[1] else added
        return Span(self.rows, self.factors, basis, self.weights)

    def weighted(self, weights: Array | None) -> "Span":
        """The same regressors, fitted with other weights."""
        if weights is self.weights:
            return self
        return Span(self.rows, self.factors, weights=weights).plus(self.basis)

    def weigh(self, values: Array) -> Array:
        """Each row of `values` times its weight."""
        return values if self.weights is None else (values.T * self.weights).T

    def residual(self, values: Array) -> Array:
        """What the span cannot explain of `values`, which is (rows,) or (rows, k)."""
        values = np.asfortranarray(values)
        return self._project_out(values - self._mean(values))

    def beyond(self, block: Array) -> Array:
        """An orthonormal basis (rows, rank) of what `block` (rows, k) adds to the span."""
        block = np.asfortranarray(block)
        means = self._mean(block)
        left = block - means
        size = np.sqrt(np.einsum("ij,ij->j", self.weigh(left), left))
        scale = np.divide(1, size, out=np.zeros_like(size), where=size > _ROUNDING * np.abs(means))
        left = self._project_out(left)
        strengths, directions = np.linalg.eigh(self.weigh(left).T @ left * scale * scale[:, None])
        kept = strengths > _COLLINEAR
        return _product(left, scale[:, None] * directions[:, kept] / np.sqrt(strengths[kept]))

    def p_values(self, block: Array, targets: Array) -> Array:
        """For each target, the F test that `block` explains none of what the span leaves."""
        added, left = self.beyond(block), self.residual(targets)
        share = explained(added, left, self.weights)
        return f_test(share, added.shape[1], self.freedom - added.shape[1])

    def _mean(self, values: Array) -> Array:
        if self.weights is None:
            return np.asarray(values.mean(axis=0, dtype=float))
        return np.asarray(self.weights @ values / self.weights.sum())

    def _project_out(self, left: Array) -> Array:
        """Takes centred columns, and overwrites them: a long table has no room for copies."""
        # Crossed factors are swept in turn until they settle: alternating projections.
        crossed = len(self.factors) > 1
        settled = _SETTLED * np.abs(left).max(axis=0) if crossed else np.inf
        for _ in range(_MAX_SWEEPS if self.factors else 0):
            for codes in self.factors:
                means = group_means(left, codes, self.weights)
                left -= means[codes]
            if np.all(np.abs(means).max(axis=0) <= settled):
                break
        if self.basis.shape[1]:
            left -= _product(self.basis, self.basis.T @ self.weigh(left))
        return left


class LeastSquares:
    """The regression of `outcome` (rows,) on `block` (rows, k), with a span held fixed.

    `stats.sandwich` gives the errors of its coefficients.

    Attributes
    ----------
    coefficients : (k,) array
        Of collinear columns, the solution that is least in size once they are scaled.
    loadings : (rows, k) array
        Each row's part in each coefficient: `coefficients = loadings.T @ outcome`.
    residuals : (rows,) array
    added : (rows, rank) array
        An orthonormal basis of what the block adds to the span.
    freedom : int
    share : float
        The partial R²: what the block explains of all that the given span leaves.
    identified : bool
        False if the block is collinear, the span alone decides the outcome, or rows are too few.

    Examples
    --------
    >>> x = np.arange(6.0)
    >>> LeastSquares(Span(6), x, 1 + 2 * x).coefficients.round(6)
    array([2.])
    """

    def __init__(self, span: Span, block: Array, outcome: Array) -> None:
        block = np.asfortranarray(np.reshape(block, (span.rows, -1)))
        added, left = span.beyond(block), span.residual(outcome)
        weighted = span.weigh(added)
        scale = block.std(axis=0) + (np.ptp(block, axis=0) == 0)
        coordinates = weighted.T @ ((block - block.mean(axis=0)) / scale)
        self.loadings = _product(weighted, np.linalg.pinv(coordinates).T / scale)
        self.coefficients = self.loadings.T @ left
        self.residuals = left - added @ (weighted.T @ left)
        self._held, self.added, self.rank = span, added, added.shape[1]
        self.freedom = span.freedom - self.rank
        varies = left.std() > _COLLINEAR * outcome.std()
        self.share = min(float(explained(added, left, span.weights)), 1.0) if varies else 0.0
        self.identified = bool(
            varies and self.rank == block.shape[1] and self.freedom >= MIN_FREEDOM
        )

    @property
    def span(self) -> Span:
        """The given span with the block. It is not kept, being as large as the table."""
        held = self._held
        return Span(held.rows, held.factors, np.hstack([held.basis, self.added]), held.weights)

    @property
    def p(self) -> float:
        """The classical F test that the block explains nothing."""
        return float(f_test(self.share, self.rank, self.freedom))


def explained(orthonormal: Array, targets: Array, weights: Array | None = None) -> Array:
    """The share of each target's sum of squares that lies in an orthonormal basis."""
    weighted = targets if weights is None else (targets.T * weights).T
    inside = ((orthonormal.T @ weighted) ** 2).sum(axis=0)
    return np.asarray(inside / np.maximum((weighted * targets).sum(axis=0), TINY))


def partial_correlations(correlation: Array, ridge: float) -> Array:
    """Of each pair of variables given all the others. `ridge` is added to the diagonal first."""
    precision = np.linalg.inv(correlation + ridge * np.eye(len(correlation)))
    spread = np.sqrt(precision.diagonal())
    return np.asarray(-precision / spread / spread[:, None])


def f_test(share: Array | float, used: Array | float, left: Array | float) -> Array:
    """The chance that `used` useless regressors explain this share, with `left` degrees spare."""
    unexplained = np.clip(1 - np.asarray(share), 0, 1)
    p = special.betainc(np.maximum(left, 1) / 2, np.maximum(used, 1) / 2, unexplained)
    return np.where((np.asarray(used) > 0) & (np.asarray(left) > 0), p, 1.0)


def _product(tall: Array, small: Array) -> Array:
    """`tall @ small`, stored column by column."""
    return np.asarray(small.T @ tall.T).T
