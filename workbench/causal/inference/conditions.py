"""Predicts a combination of perturbations from the responses to the others that share its parts.

It is Gaussian-process regression (Rasmussen and Williams 2006) over the conditions. Each variable
chooses, by its evidence, how much to shrink and whether doses saturate and perturbations interact.
"""

import numpy as np
from scipy.special import softmax

from workbench.stats.arrays import Array, Index

_MOST_KNOWN = 20
"""How many conditions the noise within conditions counts for, since some misfit adds to it."""
_SATURATION = 4
_SIGNALS = np.geomspace(1e-3, 1e4, 22)
_KERNELS = (
    (0.1, 0.02, 1.0),
    (0.1, 0.02, 0.0),
    (1.0, 0.02, 1.0),
    (1.0, 0.02, 0.0),
    (0.3, 0.3, 1.0),
    (0.3, 0.3, 0.0),
)
"""The weights of a saturated dose, of interactions and of a response that all conditions share.
The dose itself has a weight of 1."""


class ConditionRegression:
    """A Gaussian process for each reading's `shifts` (conditions × readings).

    `pushes` (conditions × causes) say how far each condition moved each cause, from -1 to 1, and
    `rows` how many rows it has. `row_variance` is each reading's, if replicates have shown it.
    """

    def __init__(
        self, pushes: Array, shifts: Array, rows: Index, row_variance: Array | None
    ) -> None:
        self._pushes, self._root = pushes, np.sqrt(rows / np.median(rows))
        self._unit = np.abs(shifts).max(axis=0) + 1e-150
        y, self._fits, evidence = shifts / self._unit * self._root[:, None], [], []
        known, squares = 0, np.zeros(y.shape[1])
        if row_variance is not None:  # as a conjugate prior on the noise
            known = min(rows.sum() - len(rows), _MOST_KNOWN)
            squares = known * np.minimum(row_variance / np.median(rows) / self._unit**2, 1e6)
        for weights in _KERNELS:
            gram = _kernel(self._pushes, self._pushes, *weights) * np.outer(self._root, self._root)
            spectrum, vectors = np.linalg.eigh(gram)
            turned, totals = vectors.T @ y, 1 + _SIGNALS[:, None] * spectrum.clip(0)
            noise = ((1 / totals) @ turned**2 + squares) / (len(y) + known) + 1e-12
            volume = np.log(totals).sum(axis=1)[:, None]
            evidence.append(-0.5 * ((len(y) + known) * np.log(noise) + volume))
            self._fits.append((vectors, turned, totals, noise))
        self._shares = softmax(np.array(evidence), axis=(0, 1))

    def predict(self, push: Array) -> tuple[Array, Array]:
        """The mean and variance of each variable's shift."""
        means, variances = [], []
        for weights, (vectors, turned, totals, noise) in zip(_KERNELS, self._fits, strict=True):
            near = (_kernel(push[None], self._pushes, *weights)[0] * self._root) @ vectors
            gains = _SIGNALS[:, None] * near / totals
            own = _kernel(push[None], push[None], *weights)[0, 0]
            means.append(gains @ turned)
            variances.append((_SIGNALS * (own - gains @ near)).clip(0)[:, None] * noise)
        mean = (self._shares * means).sum(axis=(0, 1))
        variance = (self._shares * (variances + (means - mean) ** 2)).sum(axis=(0, 1))
        return mean * self._unit, variance * self._unit**2


def _kernel(a: Array, b: Array, saturated: float, interacting: float, common: float) -> Array:
    """The covariance of the shifts under two sets of pushes. Falls and rises act apart."""
    first, second = (np.hstack([np.minimum(x, 0), np.maximum(x, 0)]) for x in (a, b))
    straight = first @ second.T
    flat = np.tanh(_SATURATION * first) @ np.tanh(_SATURATION * second).T
    return np.asarray(straight + saturated * flat + interacting * straight**2 + common)
