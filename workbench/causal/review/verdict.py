"""Judges a graph from the evidence alone. Nothing here can see a hidden truth."""

from dataclasses import replace

import networkx as nx
import numpy as np
from scipy.special import ndtri

from workbench.causal.claim import GraphClaim
from workbench.causal.data.dataset import Dataset
from workbench.causal.inference.model import CausalModel
from workbench.causal.models.mechanism import Mechanism, Numeric, fit_mechanism
from workbench.causal.search.sampling import Graph
from workbench.core.errors import unknown
from workbench.core.inquiry import DroppedError
from workbench.core.progress import track
from workbench.core.records import Check, Review, Verdict
from workbench.core.text import listed
from workbench.graphs.convert import describe_cycle
from workbench.stats.arrays import Mask

_FOLDS = 10
_SUBSAMPLES = 5
_DECISIVE = 12.0
"""Nats by which a rival graph must be likelier to refute this one."""
_TOLERANCE = 0.15
"""The error, in a variable's standard deviations, that a sound prediction is allowed."""


def checked_claim(claim: GraphClaim, variables: list[str]) -> GraphClaim:
    """The claim over all the variables, or a `DroppedError` if it is no DAG over them."""
    for node in claim.graph:
        if node not in variables:
            raise DroppedError("unknown_variable", unknown("variable", node, variables))
    if cycle := describe_cycle(claim.graph):
        raise DroppedError("cyclic_graph", f"The graph has a cycle: {cycle}. Remove an edge.")
    return GraphClaim(nodes=tuple(variables), edges=claim.edges)


def review_graph(graph: nx.DiGraph, model: CausalModel) -> Review:
    if cycle := describe_cycle(graph):
        check = Check(name="acyclic", passed=False, sentence=f"It has a cycle: {cycle}.")
        return Review(verdict=Verdict.REFUTED, reason=check.sentence, checks=(check,))
    names = model.data.names
    families = [tuple(i for i, p in enumerate(names) if graph.has_edge(p, name)) for name in names]
    findings = [
        (Verdict.REFUTED, Check(name="acyclic", passed=True, sentence="It has no cycle.")),
        (Verdict.CONFOUNDED, _hidden_causes(graph, model)),
        (Verdict.REFUTED, _held_out(families, model)),
        (Verdict.REFUTED, _rival(families, model)),
        (Verdict.UNSTABLE, _stability(families, model)),
        (Verdict.INCONCLUSIVE, _directions(graph, model)),
    ]
    checks = tuple(check for _, check in findings)
    for verdict, check in findings:
        if check.passed is False:
            return Review(verdict=verdict, reason=check.sentence, checks=checks)
    held_out = checks[2]
    verdict = Verdict.SUPPORTED if held_out.passed else Verdict.INCONCLUSIVE
    return Review(verdict=verdict, reason=held_out.sentence, checks=checks)


def _hidden_causes(graph: nx.DiGraph, model: CausalModel) -> Check:
    joined = [f"{a}–{b}" for a, b in model.confounded if graph.to_undirected().has_edge(a, b)]
    sentence = (
        f"It joins {listed(joined, 3)}, which look driven by a hidden common cause."
        if joined
        else "No edge joins a pair that looks driven by a hidden common cause."
    )
    return Check(name="hidden causes", passed=not joined, sentence=sentence)


def _held_out(graph: Graph, model: CausalModel) -> Check:
    """Fit the mechanisms without an intervention's rows, and predict each variable's mean there."""
    data, name = model.data, "unseen interventions"
    conditions = np.unique(data.conditions[data.targeted.any(axis=0)])
    errors: list[tuple[float, str]] = []
    folds = [conditions[fold::_FOLDS] for fold in range(min(_FOLDS, len(conditions)))]
    for fold in track(folds, "Predicting unseen interventions"):
        hidden = np.isin(data.conditions, fold)
        for node, parents in enumerate(graph):
            if (~hidden & ~data.targeted[node]).sum() < 10:
                continue
            mechanism = _fit_without(hidden, node, parents, model)
            for condition in fold:
                rows = (data.conditions == condition) & ~data.targeted[node] & ~data.filled[node]
                if rows.any():
                    acted = np.flatnonzero(data.targeted[:, rows.argmax()])
                    setting = " and ".join(str(data.names[i]) for i in acted)
                    error = _error(mechanism, model, node, parents, rows)
                    errors.append((error, f"{data.names[node]} when {setting} was set"))
    if not errors:
        sentence = "There is no intervention to hold out, so none of its predictions was tested."
        return Check(name=name, passed=None, sentence=sentence)
    limit = -ndtri(0.001 / len(errors))
    missed = [what for error, what in sorted(errors, reverse=True) if error > limit]
    sentence = (
        f"It mispredicted {len(missed)} of {len(errors)} responses to interventions that its "
        f"mechanisms had not seen: {listed(missed, 3)}."
        if missed
        else f"It predicted all {len(errors)} responses to {len(conditions)} intervention(s), "
        "each with mechanisms fitted without that intervention."
    )
    details = {"predictions": len(errors), "missed": len(missed)}
    return Check(name=name, passed=not missed, sentence=sentence, details=details)


def _error(
    mechanism: Mechanism, model: CausalModel, node: int, parents: tuple[int, ...], rows: Mask
) -> float:
    """The mean's miss, in standard errors."""
    data = model.data
    inputs, y = data.features[list(parents)].compress(rows, axis=2), data.values[node, rows]
    if isinstance(mechanism, Numeric):
        centre, size, doubt = mechanism.predict(inputs)
        miss, noise = float(np.mean(y - centre)), float(np.mean(size**2))
        shared = float(np.sum(doubt.mean(axis=1) ** 2))
    else:
        chances = np.exp(mechanism.log_chances(inputs))
        misses = (np.arange(len(chances))[:, None] == y).mean(axis=1) - chances.mean(axis=1)
        miss, noise, shared = 2 * np.abs(misses).max(), 1.0, 0.0
    drift = noise * model.posterior.offsets.size**2
    return float(abs(miss) / np.sqrt(noise / len(y) + shared + drift + _TOLERANCE**2))


def _rival(graph: Graph, model: CausalModel) -> Check:
    posterior = model.posterior
    lead = posterior.score(posterior.graph) - posterior.score(graph)
    sentence = (
        f"Another graph explains the same rows far better, by {lead:.0f} nats of log evidence."
        if lead > _DECISIVE
        else "No graph was found that explains the rows decisively better."
    )
    return Check(name="rivals", passed=bool(lead <= _DECISIVE), sentence=sentence)


def _stability(graph: Graph, model: CausalModel) -> Check:
    data, rng = model.data, np.random.default_rng([model.seed, 3])
    folds = rng.permutation(data.rows) % _SUBSAMPLES
    shaky = []
    for node, parents in track(list(enumerate(graph)), "Checking stability"):
        failures = np.zeros(len(parents))
        for fold in range(_SUBSAMPLES if parents else 0):
            sets = [parents, *(tuple(q for q in parents if q != p) for p in parents)]
            full, *less = (_fit_without(folds == fold, node, s, model).evidence for s in sets)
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


def _directions(graph: nx.DiGraph, model: CausalModel) -> Check:
    loose = [f"{a}–{b}" for a, b in model.unsettled_in(graph)]
    sentence = (
        f"The evidence does not settle the direction of {listed(loose, 3)}."
        if loose
        else "The evidence settles the direction of every edge."
    )
    return Check(name="directions", passed=not loose, sentence=sentence)


def _fit_without(
    hidden: Mask, node: int, parents: tuple[int, ...], model: CausalModel
) -> Mechanism:
    data, offsets = model.data, model.posterior.offsets
    rest: Dataset = replace(data, targeted=data.targeted | hidden, soft=[False] * data.size)
    return fit_mechanism(rest, node, parents, offsets.groups if offsets.size else None)
