"""Weighted ridge regression whose blocks of weights learn their own prior size (MacKay 1992).

It gives a model's evidence, which least squares has not. scikit-learn's ARDRegression has neither
blocks nor offsets for groups.
"""

import copy

import numpy as np
from scipy.linalg import lapack

from workbench.stats.arrays import Array, Index, group_sums

_BLOCK_COST = 2.0
"""Nats paid for putting a block to use, since its prior size was fitted to the data."""


class BayesianRidge:
    """The design has a row for each feature. Block 0 keeps its prior; the others may fade away.

    With `groups`, each group of rows also gets an offset, and the offsets form one more block.
    """

    def __init__(
        self, design: Array, blocks: Index, variances: Array, groups: Index | None = None
    ) -> None:
        self.design = design
        self._groups = None
        if groups is not None:
            self._groups = np.unique(groups, return_inverse=True)[1]
            blocks = np.r_[blocks, np.full(self._groups.max() + 1, len(variances))]
            variances = np.r_[variances, 0.1]
        self._blocks, self.variances = blocks, variances.copy()
        self._block_sizes: Array = np.bincount(blocks, minlength=len(variances)).astype(float)
        self.weights: Array = np.zeros(len(blocks))
        self.used: Array = np.zeros(len(variances))
        """How many of each block's weights the data determine."""

    @property
    def has_offsets(self) -> bool:
        return self._groups is not None

    def weigh_rows(self, precision: Array | None = None) -> None:
        """Set each row's weight. Without any, every row counts the same."""
        self._precision = precision
        scaled = self.design if precision is None else self.design * np.sqrt(precision)
        self._gram = scaled @ scaled.T
        if self._groups is not None:
            own = np.ones(self.design.shape[1]) if precision is None else precision
            self._cross = self._by_group(self.design if precision is None else self.design * own)
            self._group_sizes = self._by_group(own[None])[0]

    def aim_at(self, target: Array) -> None:
        weighted = target if self._precision is None else target * self._precision
        self._moment, self._square = self.design @ weighted, float(target @ weighted)
        if self._groups is not None:
            self._moment = np.concatenate([self._moment, self._by_group(weighted[None])[0]])

    def solve(self, noise: float = 1.0, *, adapt: bool = True) -> float:
        """Update the weights, and return the weighted sum of squared residuals."""
        if adapt and self.weights.any():
            size = np.bincount(self._blocks, self.weights**2, len(self.variances))
            fitted = size / np.maximum(self.used, 1e-9)
            self.variances[1:] = np.minimum(np.maximum(fitted[1:], 1e-9), 100)
        prior, count = self.variances[self._blocks], len(self.design)
        hessian, moment = self._gram / noise, self._moment[:count] / noise
        hessian.flat[:: count + 1] += 1 / prior[:count] + 1e-10 * hessian.diagonal()
        if self._groups is not None:  # the offsets are independent given the rest: eliminate them
            own = 1 / (self._group_sizes / noise + 1 / prior[count:])
            carried = self._cross * (own / noise)
            hessian -= carried @ self._cross.T / noise
            moment -= carried @ self._moment[count:] / noise
        factor, _ = lapack.dpotrf(hessian, lower=True, overwrite_a=True)
        self.root, _ = lapack.dtrtri(factor, lower=True, overwrite_c=True)
        """The covariance of the design's weights is root.T @ root."""
        self.weights = weights = self.root.T @ (self.root @ moment)
        spread, self._scales = np.einsum("ij,ij->j", self.root, self.root), self.root.diagonal()
        explained = weights @ (2 * self._moment[:count] - self._gram @ weights)
        if self._groups is not None:
            left = self._moment[count:] - weights @ self._cross
            offsets = own * left / noise
            explained += offsets @ (2 * left - self._group_sizes * offsets)
            self.weights, self._scales = np.r_[weights, offsets], np.r_[self._scales, np.sqrt(own)]
            spread = np.r_[spread, own + ((self.root @ carried) ** 2).sum(axis=0)]
        self.used = self._block_sizes - np.bincount(
            self._blocks, spread / prior, len(self.variances)
        )
        self._prior = prior
        return max(self._square - float(explained), 1e-12 * self._square, 1e-12)

    def fitted(self) -> Array:
        values = self.weights[: len(self.design)] @ self.design
        if self._groups is not None:
            values += self.weights[len(self.design) :][self._groups]
        return values

    def occam(self) -> float:
        """What to add to the log likelihood to get the log evidence, by Laplace's method."""
        volume = np.log(self._scales**2 / self._prior).sum()
        in_use = np.minimum(self.used[1:] ** 2 / 4, 1).sum()
        return float(0.5 * (volume - (self.weights**2 / self._prior).sum()) - _BLOCK_COST * in_use)

    def without(self, blocks: slice) -> "BayesianRidge":
        """A copy in which these blocks are switched off."""
        reduced = copy.copy(self)
        reduced.variances = self.variances.copy()
        reduced.variances[blocks] = 1e-12
        return reduced

    def _by_group(self, values: Array) -> Array:
        assert self._groups is not None
        return group_sums(values, self._groups, len(self.weights) - len(self.design))
