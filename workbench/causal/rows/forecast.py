"""Forecasts the responses from the variation within conditions, which has seen none of them."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from workbench.causal.effects.estimates import Effects
from workbench.causal.rows.dataset import RowData
from workbench.causal.rows.mechanism import design_of, fit_within
from workbench.causal.rows.scores import Parents
from workbench.causal.rows.variables import Continuous
from workbench.stats.arrays import Array

_LEAST_FREEDOM = 5
_STEP = 1e-4


def misses(
    data: RowData, families: dict[int, Parents], effects: Effects, columns: list[int]
) -> Effects:
    """The effects less what these variables' parents forecast, with the forecast's error added.

    Variable i is the reading `columns[i]`.
    """
    groups = [data.study.design.rows_of(own) for own in [(), *effects.conditions]]
    if not len(groups[0]):
        groups[0] = np.arange(data.rows)
    sizes = np.array([len(rows) for rows in groups])
    weights = np.repeat(1 / np.maximum(sizes, 1), sizes)
    starts, shape = np.r_[0, sizes.cumsum()], (len(groups), data.rows)
    means = sparse.csr_array((weights, np.concatenate(groups), starts), shape)
    shift, error = effects.shift.copy(), effects.error.copy()
    for node, parents in families.items():
        free = ~data.targeted[node]
        if parents and free.sum() > len(np.unique(data.conditions[free])) + _LEAST_FREEDOM:
            expected, variance = _forecast(data, node, parents, means)
            rows, column = ~effects.targeted[:, columns[node]] & (sizes[1:] > 0), columns[node]
            variance += (data.settings.forecast_error * expected) ** 2
            shift[rows, column] -= expected[rows]
            error[rows, column] = np.sqrt(error[rows, column] ** 2 + variance[rows])
    return replace(effects, shift=shift, error=error)


def _forecast(
    data: RowData, node: int, parents: Parents, means: sparse.csr_array
) -> tuple[Array, Array]:
    """The mean and variance of a variable's shift from the first group of rows to each other."""
    free, variable, y = ~data.targeted[node], data.variables[node], data.values[node]
    if not isinstance(variable, Continuous):
        labels = variable.decode(y)
        y = (labels == max(variable.levels)) * 1.0 if labels.dtype.kind == "U" else labels
    unit = y[free].std() or 1.0
    fit, design = fit_within(data, node, parents, y / unit), design_of(data.features[list(parents)])
    centre = unit * fit.weights @ design
    centre += (y - centre)[free].mean()
    slope = np.ones(data.rows)
    if isinstance(variable, Continuous):
        centre = centre.clip(y.min(), y.max())
        smearing = 1.0  # on a log scale, the noise raises the mean (Duan 1983)
        if variable.origin is not None:
            smearing = np.exp((y - centre)[free] * variable.scale).mean()
        slope = smearing * (variable.decode(centre + _STEP) - variable.decode(centre)) / _STEP
        centre = smearing * variable.decode(centre)
    expected, inputs = means @ centre, means @ design.T
    variance = (((inputs[1:] - inputs[0]) @ fit.root.T) ** 2).sum(axis=1)
    return expected[1:] - expected[0], variance * (unit * (means @ slope)[1:]) ** 2
