"""Runs a fitted model forward under an intervention."""

from collections.abc import Mapping
from graphlib import TopologicalSorter

import numpy as np

from workbench.causal.data.variables import WIDTH
from workbench.causal.search.refinement import Posterior
from workbench.causal.search.sampling import Graph
from workbench.stats.arrays import Array


def simulate(
    posterior: Posterior, graph: Graph, clamps: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Values and features, under one draw of the graph's weights.

    `clamps` has a row for each variable and a column for each row to simulate; NaN is no clamp.
    """
    data = posterior.data
    values, features = clamps.copy(), np.empty((data.size, WIDTH, clamps.shape[1]))
    lowest, highest = data.values.min(axis=1), data.values.max(axis=1)
    beyond = np.nan_to_num(np.maximum(clamps.T - highest, lowest - clamps.T)).max(axis=1).clip(0)
    for node in TopologicalSorter(dict(enumerate(graph))).static_order():
        drawn = posterior.mechanism(node, graph[node]).sample(features[list(graph[node])], rng)
        # Far outside what was seen the model knows nothing, and a log scale would overflow.
        reach = 3 if getattr(data.variables[node], "origin", None) is not None else 3 + 3 * beyond
        drawn = np.clip(drawn, lowest[node] - reach, highest[node] + reach)
        values[node] = np.where(np.isnan(clamps[node]), drawn, clamps[node])
        features[node] = data.variables[node].features(values[node])
    return values, features


def effects(
    posterior: Posterior,
    graphs: list[Graph],
    clamps: Mapping[int, float],
    rng: np.random.Generator,
    rows: int = 400,
) -> tuple[Array, Array]:
    """For each graph, every variable's mean with nothing touched, and under the clamps."""
    data = posterior.data
    settings = np.full((2, data.size, rows), np.nan)
    for node, value in clamps.items():
        settings[1, node] = value
    means = np.full((2, len(graphs), data.size), np.nan)
    for draw, graph in enumerate(graphs):
        seed = rng.integers(2**63)  # the same weights and noise on both sides
        for side in range(2):
            values, _ = simulate(posterior, graph, settings[side], np.random.default_rng(seed))
            for node, variable in enumerate(data.variables):
                decoded = variable.decode(values[node])
                if decoded.dtype.kind == "f":
                    means[side, draw, node] = decoded.mean()
    return means[0], means[1]
