"""The response model's regression, for one variable over the conditions that left it alone.

    response[k] = Σ slope(cause, fall or rise) × activity[k, cause] + noise[k]

The noise is Student's t. Its variance is the sampling error, the doubt about the causes'
activities, and a share of each term, since a slope varies between conditions. A few responses are
off-target, and have a wider t. The idea is that of LLC (Hyttinen, Eberhardt and Hoyer 2012).
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from workbench.causal.effects.responses import Responses
from workbench.causal.inference.selection import Selection, select
from workbench.causal.inference.slopes import Weights
from workbench.causal.settings import Settings
from workbench.core.compiled import kernel
from workbench.stats.arrays import Array, Index, Mask

SHARED = -1
"""Among a variable's causes, whatever all the perturbations do alike."""
_ALIKE = 0.3
"""The prior correlation of a cause's two slopes."""
_ROUNDS = 4
_STILL = 0.03
"""The share of its range under which a cause counts as not having moved."""
_VAGUE = 2.0
"""Selection needs a prior that shrinks slopes. Once the causes are chosen, it is widened."""
_CURVATURE_OF_CHOSEN = 0.2
_SEEN_SHARE = 0.05


class Problem(NamedTuple):
    """Arrays have a column for each condition. Each cause has a row for falls and one for rises."""

    y: Array
    variance: Array
    x: Array
    x_variance: Array
    """The variance that a unit slope on each row of `x` adds."""
    curvature: float
    slope_size: float
    off_target_share: float
    off_target_size: float
    freedom: int

    def among(self, rows: Mask) -> "Problem":
        y, variance, x, x_variance = (part.compress(rows, axis=-1) for part in self[:4])
        return self._replace(y=y, variance=variance, x=x, x_variance=x_variance)


def problem_of(
    responses: Responses, node: int, causes: Index, settings: Settings, off_target_share: float
) -> Problem:
    """In units of the variable's `size`, and of each cause's `reach`."""
    rows, size = np.flatnonzero(~responses.targeted[:, node]), responses.sizes[node]
    cells, reach = np.ix_(rows, causes), responses.reach[causes, None]
    x, doubt = responses.activity[cells].T / reach, responses.doubt[cells].T / reach**2
    x[causes == SHARED], doubt[causes == SHARED] = 1, 0
    sides = np.stack([np.minimum(x, 0), np.maximum(x, 0)], axis=1)
    falls = np.where(x == 0, 0.5, x < 0)
    x_variance = (
        np.stack([falls * doubt, (1 - falls) * doubt], 1) + (settings.curvature * sides) ** 2
    )
    shape = (2 * len(causes), len(rows))
    return Problem(
        responses.shift[rows, node] / size,
        (responses.error[rows, node] / size) ** 2 + settings.least_error**2,
        np.ascontiguousarray(sides.reshape(shape)),
        np.ascontiguousarray(x_variance.reshape(shape)),
        float(settings.curvature),
        float(settings.slope_size),
        float(off_target_share),
        float(settings.off_target_size),
        int(settings.noise_freedom),
    )


def select_causes(
    responses: Responses,
    node: int,
    causes: Index,
    odds: Array,
    settings: Settings,
    off_target_share: float,
) -> Selection:
    """The posterior over a variable's `causes`, whose prior log `odds` are finite."""
    problem = problem_of(responses, node, causes, settings, off_target_share)
    # A condition in which no candidate moved counts the same for every set.
    moved = np.abs(problem.x).max(axis=0, initial=0) > _STILL
    found = select(partial(_evidence_of_sets, problem.among(moved)), odds)
    rest = _fit(problem.among(~moved), causes[:0])[0]
    return Selection(found.evidence + rest, found.probability)


def weights_of(responses: Responses, settings: Settings, node: int, causes: Index) -> Weights:
    """The slopes of a variable on its chosen causes, in their own units."""
    wide = replace(
        settings, curvature=_CURVATURE_OF_CHOSEN, slope_size=_VAGUE * settings.slope_size
    )
    problem = problem_of(responses, node, causes, wide, settings.off_target_shares[0])
    _, slopes, covariance = _fit(problem, np.arange(len(causes)))
    unit = (
        responses.sizes[node] * responses.scale[node] / (responses.reach * responses.scale)[causes]
    )
    sides, errors = slopes.reshape(-1, 2).T, np.sqrt(covariance.diagonal()).reshape(-1, 2).T
    seen = np.abs(problem.x).max(axis=1, initial=0).reshape(-1, 2).T + 1e-9
    shares = seen**2 / (seen**2).sum(axis=0)
    weight, error = (shares * sides).sum(axis=0), np.sqrt((shares**2 * errors**2).sum(axis=0))
    unseen = shares < _SEEN_SHARE  # a side that no condition showed takes the other's slope
    sides, errors = (
        np.where(unseen, weight, sides),
        np.where(unseen, np.hypot(error, weight / 2), errors),
    )
    return Weights(*np.vstack([weight, error, sides, errors]) * unit)


@kernel()
def _evidence_of_sets(problem: Problem, sets: Mask) -> Array:
    evidence = np.empty(len(sets))
    for row in range(len(sets)):
        evidence[row] = _fit(problem, np.flatnonzero(sets[row]))[0]
    return evidence


@kernel(fastmath=True)
def _fit(problem: Problem, causes: Index) -> tuple[float, Array, Array]:
    """Iteratively reweighted least squares on some of the problem's causes.

    Returns the log evidence by Laplace's method, the two slopes of each cause, and their
    covariance.
    """
    y, variance, x, x_variance, curvature, slope_size, off_target_share, off_target_size = problem[
        :-1
    ]
    freedom, power = problem.freedom, (problem.freedom + 1) // 2
    count, rows = 2 * len(causes), len(y)
    slopes, covariance, moment = np.zeros(count), np.empty((count, count)), np.empty(count)
    weights, miss, spread = np.empty(rows), np.empty(rows), np.empty(rows)
    precision = 1 / slope_size**2 / (1 - _ALIKE**2)
    for k in range(rows):
        weights[k] = 1 / (variance[k] + (curvature * y[k]) ** 2)
    evidence = log_volume = 0.0
    rounds = _ROUNDS if count else 1
    for attempt in range(rounds):
        for a in range(count):
            first, total = x[2 * causes[a // 2] + a % 2], 0.0
            for k in range(rows):
                total += weights[k] * first[k] * y[k]
            moment[a] = total
            for b in range(a + 1):
                second = x[2 * causes[b // 2] + b % 2]
                total = precision if a == b else -_ALIKE * precision * (a // 2 == b // 2)
                for k in range(rows):
                    total += weights[k] * first[k] * second[k]
                covariance[a, b] = covariance[b, a] = total
        log_volume = _invert(covariance)
        for k in range(rows):
            miss[k], spread[k] = y[k], variance[k]
        for a in range(count):
            slope, side = 0.0, 2 * causes[a // 2] + a % 2
            for b in range(count):
                slope += covariance[a, b] * moment[b]
            slopes[a] = slope
            for k in range(rows):
                miss[k] -= slope * x[side, k]
                spread[k] += slope**2 * x_variance[side, k]
        for k in range(rows):
            wide = spread[k] + off_target_size**2
            near, far = (
                1 / (1 + miss[k] ** 2 / spread[k] / freedom),
                1 / (1 + miss[k] ** 2 / wide / freedom),
            )
            usual = (1 - off_target_share) * near**power / np.sqrt(spread[k])
            stray = off_target_share * far**power / np.sqrt(wide)
            weights[k] = (usual * near / spread[k] + stray * far / wide) / (usual + stray)
            weights[k] *= (freedom + 1) / freedom
            if attempt == rounds - 1:
                evidence += np.log(usual + stray)
    for a in range(0, count, 2):
        fall, rise = slopes[a], slopes[a + 1]
        evidence -= 0.5 * precision * (fall**2 + rise**2 - 2 * _ALIKE * fall * rise)
        evidence -= np.log(slope_size**2 * np.sqrt(1 - _ALIKE**2))
    return evidence - 0.5 * log_volume, slopes, covariance


@kernel(inline="always")
def _invert(matrix: Array) -> float:
    """Invert a small positive definite matrix in place, and return its log determinant."""
    size, log_determinant = len(matrix), 0.0
    for a in range(size):
        pivot = max(matrix[a, a], 1e-9)
        log_determinant += np.log(pivot)
        matrix[a, a] = 1.0
        for b in range(size):
            matrix[a, b] /= pivot
        for c in range(size):
            if c != a:
                factor, matrix[c, a] = matrix[c, a], 0.0
                for b in range(size):
                    matrix[c, b] -= factor * matrix[a, b]
    return log_determinant
