"""Predicts a combination of perturbations from the responses to the others that share its parts.

It is Gaussian-process regression (Rasmussen and Williams 2006) over the conditions. Each variable
chooses, by its evidence, how much to shrink and whether doses saturate and perturbations interact.
Those choices are noisy, so the mean is averaged with a ridge regression's, which makes one for all.
"""

from typing import Any

import numpy as np
from scipy.special import softmax

from workbench.causal.effects.estimates import Effects
from workbench.stats.arrays import Array, Index

RIDGE_PENALTIES = np.geomspace(1e-3, 1e3, 13)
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
    `rows` how many rows it has.
    """

    def __init__(self, pushes: Array, shifts: Array, rows: Index, effects: Effects) -> None:
        self._pushes, self._root = pushes, np.sqrt(rows / np.median(rows))
        self._unit = effects.units
        y, self._fits, evidence = shifts / self._unit * self._root[:, None], [], []
        # The noise within conditions is a conjugate prior on the noise.
        known = min(rows.sum() - len(rows), _MOST_KNOWN) * (effects.reference == "controls")
        squares = known * (effects.spread / self._unit) ** 2 / np.median(rows)
        for weights in _KERNELS:
            gram = _kernel(self._pushes, self._pushes, *weights) * np.outer(self._root, self._root)
            spectrum, vectors = np.linalg.eigh(gram)
            turned, totals = vectors.T @ y, 1 + _SIGNALS[:, None] * spectrum.clip(0)
            noise = ((1 / totals) @ turned**2 + squares) / (len(y) + known) + 1e-12
            volume = np.log(totals).sum(axis=1)[:, None]
            evidence.append(-0.5 * ((len(y) + known) * np.log(noise) + volume))
            self._fits.append((vectors, turned, totals, noise))
        self._shares = softmax(np.array(evidence), axis=(0, 1))
        self._ridge = _useful_ridge(pushes, shifts / self._unit, self._root**2)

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
        if self._ridge:
            mean = (mean + self._ridge.predict(push[None]).ravel()) / 2
        return mean * self._unit, variance * self._unit**2


def _useful_ridge(pushes: Array, shifts: Array, weights: Array) -> Any:
    """A ridge regression, or None unless it predicts left-out conditions better than no change."""
    from sklearn.linear_model import RidgeCV

    if len(shifts) < 3:
        return None
    ridge = RidgeCV(RIDGE_PENALTIES).fit(pushes, shifts, weights)
    return ridge if -ridge.best_score_ < np.mean(weights[:, None] * shifts**2) else None


def _kernel(a: Array, b: Array, saturated: float, interacting: float, common: float) -> Array:
    """The covariance of the shifts under two sets of pushes. Falls and rises act apart."""
    first, second = (np.hstack([np.minimum(x, 0), np.maximum(x, 0)]) for x in (a, b))
    straight = first @ second.T
    flat = np.tanh(_SATURATION * first) @ np.tanh(_SATURATION * second).T
    return np.asarray(straight + saturated * flat + interacting * straight**2 + common)
