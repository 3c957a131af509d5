"""The checks that only mechanisms fitted to rows can make of a DAG."""

import networkx as nx
import numpy as np

from workbench.causal.inference.analysis import Analysis
from workbench.causal.rows.mechanism import Mechanisms
from workbench.causal.rows.sampling import Graph
from workbench.causal.rows.search import Search
from workbench.causal.rows.simulation import shifts
from workbench.core.progress import track
from workbench.core.records import Check
from workbench.core.text import listed
from workbench.stats.arrays import Array, Index

_SUBSAMPLES = 5
_ROWS = 200
_LEAST_ROWS = 10


def families_of(graph: nx.DiGraph, names: list[str]) -> Graph:
    place = {name: node for node, name in enumerate(names)}
    return [tuple(sorted(place[p] for p in graph.pred.get(n, ()) if p in place)) for n in names]


def unseen_shifts(
    mechanisms: Mechanisms, graph: Graph, analysis: Analysis, fold: Index, draws: int
) -> Array:
    """Simulate some conditions with mechanisms that were fitted without their rows.

    The targets take the values that they had. The result is draws × conditions × readings.
    """
    data, effects = mechanisms.data, analysis.effects
    rng = np.random.default_rng([analysis.seed, 6, *fold[:1]])
    hidden, clamps = np.zeros(data.rows, bool), np.full((data.size, len(fold), _ROWS), np.nan)
    for place, k in enumerate(fold):
        if len(rows := data.study.design.rows_of(effects.conditions[k])):
            hidden[rows], drawn = True, np.resize(rows, _ROWS)
            acted = data.targeted[:, rows].all(axis=1)
            clamps[acted, place] = data.values[np.ix_(acted, drawn)]
    if (~hidden).sum() < _LEAST_ROWS:
        return np.full((1, len(fold), len(effects.readings)), np.nan)
    blind = mechanisms.without(hidden).of_graph(graph)
    found = np.array([shifts(data, blind, effects.readings, clamps, rng) for _ in range(draws)])
    found[:, np.isnan(clamps).all(axis=(0, 2))] = np.nan  # a cause that has no column here
    return found


def rivals(search: Search, graph: Graph) -> Check:
    def log_posterior(families: Graph) -> float:
        return sum(
            search.mechanisms.of(node, own).evidence - search.cost * len(own)
            for node, own in enumerate(families)
            if not search.data.roots[node]
        )

    lead = log_posterior(search.graph) - log_posterior(graph)
    passed = bool(lead <= search.data.settings.decisive)
    sentence = (
        "No graph was found that explains the rows decisively better."
        if passed
        else f"Another graph explains the same rows far better, by {lead:.0f} nats of log evidence."
    )
    return Check(name="rivals", passed=passed, sentence=sentence)


def stability(mechanisms: Mechanisms, graph: Graph, seed: int) -> Check:
    data, rng = mechanisms.data, np.random.default_rng([seed, 3])
    folds = rng.permutation(data.rows) % _SUBSAMPLES
    subsamples, shaky = [mechanisms.without(folds == fold) for fold in range(_SUBSAMPLES)], []
    for node, parents in track(list(enumerate(graph)), "Checking stability"):
        failures = np.zeros(len(parents))
        sets = [parents, *(tuple(q for q in parents if q != p) for p in parents)]
        for rest in subsamples if parents else ():
            full, *less = (rest.of(node, own).evidence for own in sets)
            failures += np.array(less) >= full
        shaky += [
            f"{data.names[parents[i]]} → {data.names[node]}" for i in np.flatnonzero(failures > 1)
        ]
    sentence = (
        f"Without a fifth of the rows, the evidence often no longer favours {listed(shaky, 3)}."
        if shaky
        else "Every edge is still favoured when a fifth of the rows is left out."
    )
    return Check(name="stability", passed=not shaky, sentence=sentence)
