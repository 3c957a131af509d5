"""The weighted linear model of replicate means that gives each effect and its standard error.

The means' scatter gives the variance between replicates, as in a random-effects meta-analysis
(DerSimonian and Laird 1986). Degrees of freedom are Satterthwaite's. One sparse design serves
thousands of readings at once, which a regression for each reading could not.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from workbench.causal.effects.replicates import Replicates
from workbench.stats.arrays import Array

FEWEST_FOR_MEDIAN = 4
LEAST_FREEDOM = 4
_PRIOR_FREEDOM = 4.0
"""How many degrees of freedom a pooled variance counts for beside a condition's own."""
_SPARSE = 9.0
"""The kurtosis of an exponential distribution, and of a Poisson count with a mean of 1/6."""
_EFFICACY = 0.3
"""About how much a response varies between the guides against one gene, as a share of it."""
_MEDIAN_VARIANCE = np.pi / 2
"""Of the median of normal values, as a multiple of their mean's."""


class Estimates(NamedTuple):
    """The untreated level of each reading, and matrices of terms × readings."""

    baseline: Array
    shift: Array
    error: Array
    freedom: Array


class LinearModel:
    """A replicate's mean = baseline + batches + perturbations + its own deviation + error.

    `x` (replicates × terms) marks the perturbations, and `blocks` the batches.
    """

    def __init__(
        self,
        x: sparse.csr_array,
        blocks: sparse.csr_array,
        data: Replicates,
        *,
        intercept: bool = True,
    ) -> None:
        sizes = data.sizes
        self._x, self._sizes, self._data, self._hit = x, sizes, data, data.hit
        self._design = sparse.hstack(
            [x, blocks, np.full((len(sizes), 1), float(intercept))], format="csr"
        )
        self._terms, share = x.shape[1], blocks.T @ sizes / sizes.sum()
        self._reference = np.r_[np.zeros(self._terms), share, intercept]
        self._solve(sizes)
        self.identified = bool(self._reference @ self._inverse @ self._reference < 1e3)
        self.freedom = round(len(sizes) - self._leverage.sum())
        self._estimate_variances(np.ones((len(sizes), 1)))
        if self.freedom and data.freedom:
            ratio = np.median(self._between / np.maximum(self._within, 1e-300))
            self._solve(1 / (1 / sizes + min(ratio, 1e3)))
            # A strong response varies between guides, and its cells vary more. Neither says
            # anything of the other conditions.
            uneven = (_EFFICACY * (x @ self._coefficients[: self._terms])) ** 2
            self._between[:] = 0
            for _ in range(2):
                noise = self._within / sizes[:, None] + self._between + 1e-300
                self._estimate_variances((noise / (noise + uneven)) ** 2 + 1e-12)
        self.spread: Array = np.sqrt(self._within + self._between)

    def _solve(self, weights: Array) -> None:
        design, self._weights = self._design, weights / weights.mean()
        self._weighted = sparse.csr_array(design.multiply(self._weights[:, None]))
        gram = (design.T @ self._weighted).toarray()
        # Faint ridges settle what the design leaves open: first the batches, then the baseline.
        ridge = np.r_[np.full(self._terms, 1e-7), np.full(len(gram) - self._terms, 1e-5)]
        ridge[-1] = 1e-7
        self._inverse = np.linalg.inv(gram + np.diag(ridge))
        self._coefficients = self._inverse @ (self._weighted.T @ self._data.mean)
        self._residuals = self._data.mean - design @ self._coefficients
        self._leverage = np.concatenate(
            [
                self._weighted[part].multiply(design[part] @ self._inverse).sum(axis=1)
                for part in (slice(start, start + 2000) for start in range(0, len(weights), 2000))
            ]
        )

    def _estimate_variances(self, trust: Array) -> None:
        """The variances within and between replicates, by the method of moments.

        `trust` (replicates × readings) weighs each replicate's part in them.
        """
        data, spare = self._data, np.maximum(1 - self._leverage, 0)
        trust = trust * (~data.hit & (data.count > 0))
        free = np.maximum(data.count - 1, 0)
        self._within = (trust * data.squares).sum(axis=0) / ((trust * free).sum(axis=0) + 1e-300)
        weights = trust * self._weights[:, None]
        room, sampling = spare @ weights + 1e-300, self._within / np.maximum(data.count, 1)
        excess = (weights * self._residuals**2).sum(axis=0) - spare @ (weights * sampling)
        self._between = np.maximum(excess, 0) / room * (self.freedom > 0) * (room > 1e-9)
        self._between_freedom = np.maximum((spare @ trust) ** 2 / (spare @ trust**2 + 1e-300), 1)

    def _factors(self, variances: Array) -> tuple[Array, float]:
        """Each effect's variance, and the baseline's, if replicate means had these variances."""
        middle = self._weighted.T @ self._weighted.multiply(variances[:, None])
        own, reference = self._inverse[: self._terms], self._inverse @ self._reference
        return ((middle @ own.T).T * own).sum(axis=1)[:, None], float(
            reference @ (middle @ reference)
        )

    def _own_variance(self, members: sparse.csr_array) -> tuple[Array, Array]:
        """The variance of a row in each condition, drawn toward the pooled one, and its freedom."""
        data = self._data
        free = members.T @ np.maximum(data.count - 1, 0)
        own = members.T @ data.squares / np.maximum(free, 1)
        # With heavy tails, as in low counts, a few rows say little of their variance.
        worth = free * 2 / (data.kurtosis - 1)
        prior = np.minimum(_PRIOR_FREEDOM * (data.kurtosis / 3) ** 2, data.freedom) + 1e-9
        drawn = (worth * own + prior * self._within) / (worth + prior)
        # In sparse counts a few cells raise the mean and the variance together. To draw that
        # variance down would make a discovery of them.
        return np.where(data.kurtosis > _SPARSE, np.maximum(drawn, own), drawn), free + prior

    def estimates(self) -> Estimates:
        """The baseline, and each effect with its standard error and degrees of freedom."""
        x, data = self._x, self._data
        sampling, of_baseline = self._factors(1 / self._sizes)
        variance, freedom = self._own_variance(x)
        untouched = sparse.csr_array((x.sum(axis=1) == 0)[:, None].astype(float))
        reference, reference_freedom = self._own_variance(untouched)
        complete = (x.T @ self._sizes)[:, None] / np.maximum(x.T @ data.count, 1e-6)
        own = variance * np.maximum(sampling - of_baseline, 0) * complete
        shared = reference * np.minimum(of_baseline, sampling)
        between = self._between * self._factors(np.ones(len(self._sizes)))[0]
        # Replicates that disagree more than others do, such as a guide with its own off-target.
        expected = variance[x.argmax(axis=1)] if self._terms else self._within
        expected = expected / np.maximum(data.count, 1) + self._between + 1e-300
        room = (x.T @ np.maximum(1 - self._leverage, 0))[:, None]
        scatter = (x.T @ (self._residuals**2 / expected) + _PRIOR_FREEDOM) / (room + _PRIOR_FREEDOM)
        total = own + shared + between + 1e-300
        doubt = (own / total) ** 2 / freedom + (shared / total) ** 2 / reference_freedom
        doubt += (between / total) ** 2 / self._between_freedom
        return Estimates(
            self._reference @ self._coefficients,
            self._coefficients[: self._terms],
            np.sqrt(total * np.maximum(scatter, 1)),
            1 / np.clip(doubt, 1e-6, 1),
        )

    def without_batches(self) -> Array:
        """The replicates' means, as in an average batch."""
        batches = slice(self._terms, -1)
        own = self._coefficients[batches]
        return np.asarray(
            self._data.mean - self._design[:, batches] @ own + self._reference[batches] @ own
        )

    def against_median(self) -> Estimates:
        """The same, where most conditions must stand in for controls or for replicates."""
        x, data = self._x, self._data
        means = self.without_batches()
        usable = ~self._hit & (data.count > 0)
        free = np.where(usable | ~usable.any(axis=0), means, np.nan)
        baseline, count = np.nanmedian(free, axis=0), np.maximum(usable.sum(axis=0), 1)
        weighted = x.multiply(self._sizes[:, None])
        gram = (x.T @ weighted).toarray() + 1e-7 * np.eye(self._terms)
        inverse = np.linalg.inv(gram)
        if data.freedom + self.freedom >= LEAST_FREEDOM:
            freedom = np.full(len(baseline), float(data.freedom + self.freedom))
        else:
            baseline, self.spread, freedom = _robust_normal(free)
        noise = self.spread**2 * (
            np.diag(inverse)[:, None] + _MEDIAN_VARIANCE / count / self._sizes.mean()
        )
        # Among a few conditions, any one may be the untreated level.
        doubt = np.where(count > 1, np.nanmax(free, axis=0) - np.nanmin(free, axis=0), self.spread)
        noise = noise + doubt**2 * (count < FEWEST_FOR_MEDIAN)
        shift = inverse @ (weighted.T @ (means - baseline))
        return Estimates(baseline, shift, np.sqrt(noise), np.broadcast_to(freedom, shift.shape))


def _robust_normal(values: Array) -> tuple[Array, Array, Array]:
    """Each column's centre and spread by Tukey's biweight, and the spread's degrees of freedom."""
    centre, count = np.nanmedian(values, axis=0), (~np.isnan(values)).sum(axis=0)
    mad = np.nanmedian(np.abs(values - centre), axis=0)
    mad = np.where(mad > 0, mad, np.nanmean(np.abs(values - centre), axis=0)) + 1e-300
    for _ in range(3):
        weights = np.nan_to_num(1 - np.minimum(((values - centre) / (7 * mad)) ** 2, 1)) ** 2
        centre = np.nansum(values * weights, axis=0) / weights.sum(axis=0)
    u = np.minimum(np.nan_to_num((values - centre) / (9 * mad), nan=1) ** 2, 1)
    squares = np.nansum((values - centre) ** 2 * (1 - u) ** 4, axis=0)
    slope = ((1 - u) * (1 - 5 * u)).sum(axis=0)
    spread = np.sqrt(count * squares / np.maximum(slope * (slope - 1), 1))
    return centre, spread, np.maximum(0.8 * (count - 1), 1)
