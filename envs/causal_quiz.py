"""Scores beyond the arrows: predictions, confidence, and the effects that a graph misstates."""

from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from itertools import combinations
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from workbench.core.records import Request
from workbench.envs.causal_system import CausalBriefing, clamps_of, intervene, observe

QUESTIONS = 5
_CELLS = 400
_UNUSED_NUMBER = 2**31

Clamps = Mapping[str, float]


def questions(briefing: CausalBriefing, made: Iterable[Request]) -> list[dict[str, float]]:
    """Interventions on pairs that were never made. They depend on nothing that is hidden."""
    rng, bounds = np.random.default_rng(len(briefing.bounds)), briefing.bounds
    size = min(2, len(bounds), len(briefing.variables) - 1)
    groups, tried = list(combinations(bounds, size)), [set(clamps_of(r)) for r in made]
    order, ends = rng.permutation(len(groups)), rng.integers(2, size=(len(groups), size))
    fresh = [index for index in order if set(groups[index]) not in tried][:QUESTIONS]
    return [
        {name: bounds[name][end] for name, end in zip(groups[i], ends[i], strict=True)}
        for i in fresh
    ]


def prediction_error(world: Any, predictions: Sequence[tuple[Clamps, Clamps]]) -> float | None:
    """The root mean square error of predicted changes, in standard deviations.

    Each prediction is some clamps with the change in each mean. A variable left out is predicted
    to stay put.
    """
    untouched, errors = _population(world, {}), []
    spread = untouched.std().loc[lambda own: own > 0]
    for clamps, changes in predictions:
        free = [name for name in spread.index if name not in clamps]
        true = (_population(world, clamps).mean() - untouched.mean())[free]
        errors += list((true - [changes.get(name, 0.0) for name in free]) / spread[free])
    return float(np.sqrt(np.mean(np.square(errors)))) if errors else None


def _population(world: Any, clamps: Clamps) -> pd.DataFrame:
    if hasattr(world, "population"):
        return world.population(clamps)
    return world.respond(intervene(clamps, _CELLS) if clamps else observe(_CELLS), _UNUSED_NUMBER)


def brier_score(truth: nx.DiGraph, confidence: Mapping[tuple[str, str], float]) -> float:
    """The mean squared error of the chance given to each possible edge (Brier 1950)."""
    stated = {(a, b) for a, b in confidence if a != b}
    total = sum(
        (confidence.get(edge, 0.0) - truth.has_edge(*edge)) ** 2
        for edge in sorted(stated | set(truth.edges))
    )
    return float(total / (len(truth) * (len(truth) - 1)))


def intervention_distances(truth: nx.DiGraph, guess: nx.DiGraph) -> tuple[int | None, int | None]:
    """How many ordered pairs get a wrong effect if the guess chooses what to adjust for.

    The first adjusts for parents (SID; Peters and Bühlmann 2015), and the second for ancestors
    (ancestor AID; Henckel et al. 2024). Both need `gadjid`, two DAGs and nothing hidden.
    """
    hidden = truth.graph.get("confounded") or truth.graph.get("selected_on")
    acyclic = all(map(nx.is_directed_acyclic_graph, (truth, guess)))
    if hidden or not acyclic or not find_spec("gadjid"):
        return None, None
    gadjid = import_module("gadjid")
    pair = [nx.to_numpy_array(graph, list(truth), np.int8) for graph in (truth, guess)]
    sid, aid = (
        int(distance(*pair, edge_direction="from row to column")[1])
        for distance in (gadjid.sid, gadjid.ancestor_aid)
    )
    return sid, aid
