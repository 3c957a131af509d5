"""Forecasts the responses from the variation within conditions, which has seen none of them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from workbench.causal.effects.responses import last_readings
from workbench.causal.inference.analysis import Analysis
from workbench.causal.rows.dataset import RowData
from workbench.causal.rows.mechanism import design_of, fit_within
from workbench.causal.rows.sampling import Graph
from workbench.causal.rows.scores import Parents
from workbench.causal.rows.variables import Continuous
from workbench.stats.arrays import Array

_LEAST_FREEDOM = 5
_LARGE, _MISSED = 3, 2
"""The standard errors from which a response or its forecast counts, and from which they differ."""


class Forecast(NamedTuple):
    """The responses that were seen or expected to be large, in standard errors."""

    seen: Array
    expected: Array

    @property
    def missed(self) -> int:
        """How many are off by over half of the larger."""
        size = np.maximum(np.abs(self.seen), np.abs(self.expected))
        return int((np.abs(self.seen - self.expected) > np.maximum(size / 2, _MISSED)).sum())

    @property
    def excess(self) -> float:
        """The median ratio of a response to its forecast. Noisy readings, which flatten every
        slope within conditions, raise it above 1."""
        large = np.abs(self.expected) > _LARGE
        return float(np.median(np.r_[self.seen[large] / self.expected[large], 1, 1]))


def forecast_of(analysis: Analysis, data: RowData, graph: Graph) -> Forecast:
    """Forecast the clearest variables' responses from their parents' values in each condition.

    A treatment does not vary within a condition, so its own effects are left out.
    """
    if not analysis.effects.conditions or data.rescored:
        return Forecast(np.empty(0), np.empty(0))
    if data.rows < analysis.study.rows:  # a forecast from a sample is of that sample's responses
        analysis = analysis.on(data.study)
    effects, study = analysis.effects, analysis.study
    groups = [data.study.design.rows_of(own) for own in [(), *effects.conditions]]
    if not len(groups[0]):
        groups[0] = np.arange(data.rows)
    sizes = np.array([len(rows) for rows in groups])
    weights = np.repeat(1 / np.maximum(sizes, 1), sizes)
    starts, shape = np.r_[0, sizes.cumsum()], (len(groups), data.rows)
    means = sparse.csr_array((weights, np.concatenate(groups), starts), shape)

    columns = last_readings(study, effects)
    judged = ~effects.targeted[:, columns] & (sizes[1:, None] > 0) & ~data.roots[: len(columns)]
    error = np.hypot(effects.error, analysis.drift * effects.spread)[:, columns]
    seen, expected = effects.shift[:, columns] / error * judged, np.zeros(judged.shape)
    nodes = np.argsort(-(seen**2).sum(axis=0).round(6), kind="stable")[: data.settings.compared]
    for node in nodes.tolist():
        parents, free = tuple(p for p in graph[node] if not data.roots[p]), ~data.targeted[node]
        if parents and free.sum() > len(np.unique(data.conditions[free])) + _LEAST_FREEDOM:
            levels = means @ _fitted_within(data, node, parents)
            expected[:, node] = (levels[1:] - levels[0]) / error[:, node]
        for treatment in set(graph[node]) - set(parents):
            judged[analysis.responses.targeted[:, treatment], node] = False
    large = (np.maximum(np.abs(seen), np.abs(expected)) > _LARGE) & judged
    large &= np.isin(np.arange(len(columns)), nodes)
    return Forecast(seen[large], expected[large])


def _fitted_within(data: RowData, node: int, parents: Parents) -> Array:
    """What its parents make of a variable in each row, in its own units."""
    free, variable, y = ~data.targeted[node], data.variables[node], data.values[node]
    if not isinstance(variable, Continuous):
        labels = variable.decode(y)
        y = (labels == max(variable.levels)) * 1.0 if labels.dtype.kind == "U" else labels
    unit = y[free].std() or 1.0
    weights = unit * fit_within(data, node, parents, y / unit)
    centre = weights @ design_of(data.features[list(parents)])
    if not isinstance(variable, Continuous):
        return centre
    centre = (centre + (y - centre)[free].mean()).clip(y.min(), y.max())
    if variable.origin is None:
        return variable.decode(centre)
    # On a log scale, the noise raises the mean (Duan 1983).
    return np.asarray(np.exp((y - centre)[free] * variable.scale).mean() * variable.decode(centre))
