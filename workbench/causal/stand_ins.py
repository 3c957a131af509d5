"""Finds edges that only stand in for curvature which a mechanism's features lack.

Where an effect is an intricate function of its parents, another function of those parents, such as
a sibling, helps to predict it. That help is gone once the parents get a richer set of features.
"""

import numpy as np

from workbench.causal.additive import Parents
from workbench.causal.arrays import Array, Index
from workbench.causal.dataset import Dataset
from workbench.causal.mechanism import Mechanism, Numeric, evidence_with
from workbench.causal.variables import bounded

_MOST_BUMPS = 80
_ROWS_PER_BUMP = 12
_LEAST_ROWS = 240
_LEAST_BEND = 0.3
"""The variance of the curved part of the mean, in units of the noise's, that calls for a look."""
_MOST_GAIN = 0.1
"""Nats a row. An edge that earns more is not doubted."""


def doubtful(data: Dataset, node: int, rest: Parents, full: Mechanism, less: Mechanism) -> bool:
    """Whether one more parent earns little, beside others whose effect is curved."""
    free = ~data.targeted[node]
    return (
        isinstance(less, Numeric)
        and bool(rest)
        and free.sum() >= _LEAST_ROWS
        and full.evidence - less.evidence < _MOST_GAIN * free.sum()
        and less.bend(data.features[list(rest)].compress(free, axis=2)) > _LEAST_BEND
    )


def stands_in(
    data: Dataset, node: int, cause: int, rest: Parents, groups: Index | None, cost: float
) -> bool:
    """Whether `cause` fails to earn its cost beside a richer function of the other parents."""
    bumps = _bumps(bounded(data.features[list(rest), 0][:, ~data.targeted[node]]))
    full, less = (evidence_with(bumps, data, node, own, groups) for own in ((*rest, cause), rest))
    return full - less < cost


def _bumps(points: Array) -> Array:
    """Gaussian bumps, each centred on the point that is farthest from those before it."""
    count = min(_MOST_BUMPS, points.shape[1] // _ROWS_PER_BUMP)
    squares = np.empty((count, points.shape[1]))
    nearest = (points**2).sum(axis=0)
    for row in squares:
        row[:] = ((points - points[:, [nearest.round(6).argmax()]]) ** 2).sum(axis=0)
        nearest = np.minimum(nearest, row)
    return np.asarray(np.exp(-2 * squares / len(points)))
