"""Denoises effects by empirical Bayes, with a mixture of normals as in ash (Stephens 2017)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from workbench.stats.arrays import Array, Mask

_SIZES = np.array([0.0, 2, 5, 12, 30, 100])
"""The components' standard deviations, in standard errors."""
_FIRST_WEIGHTS = np.array([0.8, 0.08, 0.05, 0.04, 0.02, 0.01])
_PSEUDOCOUNTS = np.array([5, 0.3, 0.3, 0.3, 0.3, 0.3])
_SHRINK_STEPS = 12
_NORMAL_FREEDOM = 200
_POOLING = 10.0
"""How many variables the overall weights count for beside one perturbation's own."""
_DRIFTS = (0.0, 0.1, 0.15, 0.2, 0.3, 0.45, 0.7, 1.0)
_DRIFT_COST = 3.0
_TRUE_SHIFTS = np.array([0, 0.3, 1, 3, 10, 100])
_TAILS = 30
_EM_STEPS = 30
_LEAST_SHIFTS = 20
_LEAST_NULL = 0.5
"""In a graph without loops, at most half of the pairs are cause and effect."""


@dataclass(frozen=True, eq=False)
class Shrunk:
    mean: Array
    variance: Array
    moved: Array
    """The chance that the effect is not zero."""


def shrink(shift: Array, error: Array, counted: Mask, freedom: Array) -> Shrunk:
    """Each perturbation has weights of its own, because a hub moves many variables."""
    if not len(shift):
        return Shrunk(shift, shift, shift)
    z, total = shift / error, 1 + _SIZES[:, None] ** 2
    likelihood = np.empty((len(_SIZES), *z.shape), np.float32)
    # A row at a time, to save memory.
    for row, tails in enumerate(np.minimum(freedom, _NORMAL_FREEDOM)):
        fit = -0.5 * np.log(total) - (tails + 1) / 2 * np.log1p(z[row] ** 2 / total / tails)
        likelihood[:, row] = softmax(fit, axis=0)
    shares = np.empty_like(likelihood)
    overall = _FIRST_WEIGHTS
    weights = np.tile(overall[:, None], len(z))
    for _ in range(_SHRINK_STEPS):
        np.multiply(likelihood, weights[:, :, None].astype(np.float32), out=shares)
        shares /= shares.sum(axis=0)
        own = (shares * counted).sum(axis=2)
        overall = own.sum(axis=1) + _PSEUDOCOUNTS
        overall /= overall.sum()
        weights = (own + _POOLING * overall[:, None]) / (counted.sum(axis=1) + _POOLING)
    kept, squared = (np.einsum("c,c...", (1 - 1 / total[:, 0]) ** n, shares) for n in (1, 2))
    mean = kept * z
    variance = kept + squared * z**2 - mean**2
    return Shrunk(mean * error, np.maximum(variance, 0) * error**2, 1.0 - shares[0].astype(float))


def drift_of(shift: Array, error: Array) -> float:
    """How far conditions stray for no reason, as batches do. All is in units of a row's noise.

    Most perturbations leave most variables alone, so a good share of the shifts should be null.
    """
    if len(shift) < _LEAST_SHIFTS:
        return 0.0
    shift, error = (x[:: 1 + len(x) // 20_000] for x in (shift, error))
    drifts = np.array(_DRIFTS)
    variances = error**2 + (drifts[:, None] ** 2 + _TRUE_SHIFTS**2)[:, :, None]
    # Student's t, for each drift × component × shift.
    likelihood = (1 + shift**2 / variances / _TAILS) ** (-(_TAILS + 1) / 2) / np.sqrt(variances)
    likelihood += 1e-300
    weights = np.full(variances.shape[:2], 1 / len(_TRUE_SHIFTS))
    for _ in range(_EM_STEPS):
        weights *= (likelihood @ (1 / (weights[:, None] @ likelihood)).mT)[:, :, 0] / len(shift)
        null, rest = np.maximum(weights[:, :1], _LEAST_NULL), weights[:, 1:] + 1e-300
        weights = np.hstack([null, rest * (1 - null) / rest.sum(axis=1, keepdims=True)])
    fits = np.log(weights[:, None] @ likelihood).sum(axis=(1, 2)) - _DRIFT_COST * (drifts > 0)
    return _DRIFTS[int(fits.argmax())]
