"""Asks whether the conditions share their mechanisms at all.

Curves and noise shapes can show an edge's direction, but only if one mechanism made all the rows.
Where each condition has slopes of its own, as when drugs rewire a cell, a pooled curve is an
artefact of the pooling and points the wrong way as often as not.
"""

from dataclasses import replace

import numpy as np

from workbench.causal.additive import Parents
from workbench.causal.arrays import Array, centred
from workbench.causal.dataset import Dataset
from workbench.causal.mechanism import design_of
from workbench.causal.variables import Continuous

_DECISIVE = 10.0
_LEAST_ROWS = 30


def mechanisms_differ(data: Dataset, graph: list[Parents]) -> bool:
    """Whether, for most effects, a line for each condition beats one curve for them all."""
    leads = [
        _lead_of_separate_lines(data, node, own)
        for node, own in enumerate(graph)
        if own and isinstance(data.variables[node], Continuous)
    ]
    return len(leads) >= 3 and bool(np.median(leads) > _DECISIVE)


def straightened(data: Dataset) -> Dataset:
    """The same data, with every number acting only along a straight line."""
    variables = [v.straightened() if isinstance(v, Continuous) else v for v in data.variables]
    features = np.array([v.features(z) for v, z in zip(variables, data.values, strict=True)])
    return replace(data, variables=variables, features=features)


def _lead_of_separate_lines(data: Dataset, node: int, parents: Parents) -> float:
    rows = ~data.targeted[node] & (np.bincount(data.conditions) >= _LEAST_ROWS)[data.conditions]
    labels, groups = np.unique(data.conditions[rows], return_inverse=True)
    if len(labels) < 2:
        return 0.0
    inputs = data.features[list(parents)].compress(rows, axis=2)
    y, lines = centred(data.responses[[node]][:, rows], groups)[0], centred(inputs[:, 0], groups)
    separate, deviation = 0.0, np.empty(len(labels))
    for group in range(len(labels)):
        own = groups == group
        deviation[group] = np.sqrt(_misfit(lines[:, own], y[own])[0] / own.sum()) + 1e-9
        separate += sum(_misfit(lines[:, own] / deviation[group], y[own] / deviation[group]))
    curves = centred(design_of(inputs), groups) / deviation[groups]
    return (sum(_misfit(curves, y / deviation[groups])) - separate) / 2


def _misfit(design: Array, y: Array) -> tuple[float, float]:
    """A ridge fit's squared error and its complexity. Their sum is minus twice the log evidence."""
    gram, moment = 0.1 * design @ design.T + np.eye(len(design)), design @ y
    error = y @ y - 0.1 * moment @ np.linalg.solve(gram, moment)
    return float(error), float(np.linalg.slogdet(gram)[1])
