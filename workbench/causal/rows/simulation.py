"""Runs row-level mechanisms forward under an intervention."""

from graphlib import TopologicalSorter

import numpy as np

from workbench.causal.rows.dataset import RowData
from workbench.causal.rows.mechanism import Mechanism
from workbench.causal.rows.variables import WIDTH, Discrete
from workbench.stats.arrays import Array

_REACH = 3
"""Standard deviations by which a drawn value may lie beyond those seen."""


def shifts(
    data: RowData,
    mechanisms: list[Mechanism],
    readings: list[tuple[str, str | None]],
    clamps: Array,
    rng: np.random.Generator,
) -> Array:
    """Each reading's shift under each intervention (interventions × readings).

    `clamps` is indexed by variable, intervention and row. Both sides share weights and noise.
    """
    size, count, rows = clamps.shape
    flat = clamps.reshape(size, -1)
    order = list(TopologicalSorter(dict(enumerate(m.parents for m in mechanisms))).static_order())
    rest = data.resting[:, None] * np.ones(count * rows)
    values, features = rest.copy(), np.empty((size, WIDTH, count * rows))
    streams = rng.integers(2**63, size=int(size))
    for node in order:
        _draw(data, mechanisms[node], node, rest[node], values, features, streams[node])
    before = _means(data, readings, values.reshape(size, count, rows))
    flat, changed = np.where(np.isnan(flat), rest, flat), np.asarray(~np.isnan(flat).all(axis=1))
    for node in order:
        changed[node] |= changed[list(mechanisms[node].parents)].any()
        if changed[node]:
            _draw(data, mechanisms[node], node, flat[node], values, features, streams[node])
    return _means(data, readings, values.reshape(size, count, rows)) - before


def _draw(
    data: RowData,
    mechanism: Mechanism,
    node: int,
    held: Array,
    values: Array,
    features: Array,
    seed: int,
) -> None:
    """Fill in a node's values and features, in the rows in which it is not `held`."""
    (lowest, highest), own = data.extremes, list(mechanism.parents)
    drawn = mechanism.sample(values, features, np.random.default_rng(seed))
    # Far outside what was seen the model knows nothing, and a log scale would overflow.
    reach: Array | float = 0.0
    if getattr(data.variables[node], "origin", None) is None:
        outside = np.maximum(values[own].T - highest[own], lowest[own] - values[own].T)
        reach = _REACH * (1 + outside.max(axis=1, initial=0))
    drawn = np.clip(drawn, lowest[node] - reach, highest[node] + reach)
    values[node] = np.where(np.isnan(held), drawn, held)
    features[node] = data.variables[node].features(values[node])


def _means(data: RowData, readings: list[tuple[str, str | None]], values: Array) -> Array:
    """On each variable's own scale, so a log is undone before averaging."""
    place = {name: node for node, name in enumerate(data.names)}
    means = np.empty((values.shape[1], len(readings)))
    for column, (name, label) in enumerate(readings):
        variable, z = data.variables[place[name]], values[place[name]]
        labelled = isinstance(variable, Discrete) and label is not None
        means[:, column] = (variable.decode(z) == label if labelled else variable.decode(z)).mean(1)
    return means
