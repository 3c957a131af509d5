"""Finds edges that only stand in for curvature which a mechanism's features lack.

Where an effect is an intricate function of its parents, another function of those parents, such as
a sibling, helps to predict it. That help is gone once the parents get a richer set of features.
"""

import numpy as np

from workbench.causal.rows.mechanism import Mechanisms, Numeric, evidence_with
from workbench.causal.rows.sampling import Graph
from workbench.causal.rows.variables import bounded
from workbench.stats.arrays import Array

_MOST_BUMPS = 80
_ROWS_PER_BUMP = 12
_LEAST_ROWS = 240
_LEAST_BEND = 0.3
"""The variance of the curved part of the mean, in units of the noise's, that calls for a look."""
_WEAK = 0.1
"""Nats a row."""


def stand_in_among(
    causes: list[int], node: int, graph: Graph, mechanisms: Mechanisms, cost: float
) -> int | None:
    """The weakest of these parents that loses its gain beside a richer function of the others.

    The others are tried with and without the doubted one's own parents.
    """
    data, own, doubted = mechanisms.data, graph[node], []
    free = ~data.targeted[node]
    for cause in causes if free.sum() >= _LEAST_ROWS else ():
        others = set(own) - {cause}
        for rest in {tuple(sorted(others)), tuple(sorted(others | set(graph[cause])))}:
            if rest and isinstance(less := mechanisms.fitted.get((node, rest)), Numeric):
                gain = mechanisms.of(node, own).evidence - less.evidence
                per_row, inputs = gain / free.sum(), data.features[list(rest)][:, :, free]
                # A strong edge can stand in only for higher terms, and those follow cubic ones.
                bend = less.bend(inputs, cubic=per_row > _WEAK or len(rest) >= len(own))
                if bend > max(_LEAST_BEND, per_row):
                    doubted.append((round(gain, 6), cause, rest))
    for gain, cause, rest in sorted(doubted):
        bumps = _bumps(bounded(data.features[list(rest), 0][:, free]))
        full, without = (
            evidence_with(bumps, data, node, parents, mechanisms.groups)
            for parents in ((*rest, cause), rest)
        )
        if full - without < max(cost, data.settings.stand_in_share * gain):
            return cause
    return None


def _bumps(points: Array) -> Array:
    """Radial basis functions (bumps × rows) of `points` (variables × rows).

    Each is centred on the point that is farthest from those before it (Gonzalez 1985).
    """
    count = min(_MOST_BUMPS, points.shape[1] // _ROWS_PER_BUMP)
    squares, lengths = np.empty((count, points.shape[1])), (points**2).sum(axis=0)
    nearest = lengths
    for row in squares:
        centre = nearest.astype(np.float32).argmax()
        row[:] = lengths + lengths[centre] - 2 * points[:, centre] @ points
        nearest = np.minimum(nearest, row)
    return np.asarray(np.exp(-squares / (0.3 + 3 * nearest.mean())))
