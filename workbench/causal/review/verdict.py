"""Judges a graph from the evidence alone. Nothing here can see a hidden truth."""

import networkx as nx
import numpy as np
from scipy.special import ndtri

from workbench.causal.claim import GraphClaim
from workbench.causal.inference.model import CausalModel
from workbench.causal.inference.unexplained import unexplained_in
from workbench.core.errors import unknown
from workbench.core.inquiry import DroppedError
from workbench.core.records import Check, Review, Verdict
from workbench.core.text import listed
from workbench.graphs.convert import describe_cycle

_WORTH_NAMING = 0.1


def checked_claim(claim: GraphClaim, variables: list[str], *, loops: bool = False) -> GraphClaim:
    """The claim over all the variables, or a `DroppedError` if it is no graph over them."""
    known = set(variables)
    for node in claim.graph:
        if node not in known:
            raise DroppedError("unknown_variable", unknown("variable", node, variables))
    own = nx.DiGraph(list(nx.selfloop_edges(claim.graph))) if loops else claim.graph
    if cycle := describe_cycle(own):
        raise DroppedError("cyclic_graph", f"The graph has a cycle: {cycle}. Remove an edge.")
    return GraphClaim(nodes=tuple(variables), edges=claim.edges)


def review_graph(graph: nx.DiGraph, model: CausalModel) -> Review:
    """The first check that fails gives the verdict. `supported` needs every one to be made."""
    own = model.findings(graph)
    predictions, errors = own[0][1], _errors(graph, model)
    # A response that the learner cannot explain either may be off-target.
    unexplained = set(unexplained_in(model.analysis, graph)) - set(
        unexplained_in(model.analysis, model.answer)
    )
    findings = [
        (Verdict.CONFOUNDED, _hidden_causes(graph, model)),
        (Verdict.REFUTED if unexplained else Verdict.INCONCLUSIVE, _responses(graph, model)),
        *own,
        (Verdict.INCONCLUSIVE, _directions(graph, model)),
        (Verdict.INCONCLUSIVE, _earned(graph, model)),
        (Verdict.INCONCLUSIVE, errors),
    ]
    failed = (finding for finding in findings if finding[1].passed is False)
    otherwise = Verdict.SUPPORTED if predictions.passed else Verdict.INCONCLUSIVE
    verdict, check = next(failed, (otherwise, predictions))
    sentences = dict.fromkeys([check.sentence, errors.sentence])
    reason = " ".join(sentences) + _scope(graph, model)
    return Review(verdict=verdict, reason=reason, checks=tuple(check for _, check in findings))


def _scope(graph: nx.DiGraph, model: CausalModel) -> str:
    """What the experiments could not have shown."""
    effects, causes = model.effects, set(model.study.design.causes)
    free = ~effects.targeted & [name not in model.study.roots for name, _ in effects.readings]
    free &= ~effects.confounded[:, None]
    if not free.any():
        return ""
    never = [name for name in graph if name not in causes]
    limit = -ndtri(model.settings.false_alarms / 2 / free.sum())
    least = max(
        limit * np.median((effects.error / effects.spread)[free]), model.settings.negligible
    )
    return (
        f" Never perturbed: {listed(never, 10)}." if never else " Every variable was perturbed."
    ) + f" An edge that moves its effect by under {least:.2g} standard deviations could be missed."


def _responses(graph: nx.DiGraph, model: CausalModel) -> Check:
    effects, cells = model.effects, unexplained_in(model.analysis, graph)
    clear = int(effects.clear(model.settings).sum())
    worded = (
        f"{effects.titles[k]} moves {effects.readings[j][0]} by "
        f"{abs(effects.shift[k, j]) / effects.spread[j]:.2g} standard deviations"
        for k, j in cells
    )
    sentence = (
        f"No path explains {len(cells)} of the {clear} clear responses: {listed(worded, 2)}."
        if cells
        else f"A path explains each of the {clear} clear responses."
    )
    passed = not cells if effects.conditions else None
    return Check(
        name="responses",
        passed=passed,
        sentence=sentence if effects.conditions else "Nothing was perturbed.",
    )


def _errors(graph: nx.DiGraph, model: CausalModel) -> Check:
    table = model.network.errors_in(graph)
    wrong = table.to_numpy()
    rows, columns = np.nonzero(wrong > _WORTH_NAMING)
    worst = np.argsort(-wrong[rows, columns].round(3), kind="stable")[:3]
    edges = zip(table.index[rows[worst]], table.columns[columns[worst]], strict=True)
    pairs = [f"{'' if graph.has_edge(a, b) else 'the absence of '}{a} → {b}" for a, b in edges]
    weakest = max((table.at[edge] for edge in graph.edges if edge[0] in table.index), default=0)
    settings = model.settings
    passed = wrong.max() <= 0.5 and weakest <= settings.most_doubt
    passed &= wrong.sum() <= settings.most_errors
    sentence = f"About {wrong.sum():,.1f} of its edges and absences are expected to be wrong"
    sentence += f"; the most doubtful are {listed(pairs)}." if pairs else "."
    return Check(name="expected errors", passed=bool(passed), sentence=sentence)


def _earned(graph: nx.DiGraph, model: CausalModel) -> Check:
    unearned = [f"{cause} → {effect}" for cause, effect in model.network.unearned_in(graph)]
    sentence = (
        f"No experiment bears out {listed(unearned, 3)}, and a hidden cause could explain the same."
        if unearned
        else "An experiment, or what you vouched for, bears out every edge."
    )
    return Check(name="earned edges", passed=not unearned, sentence=sentence)


def _hidden_causes(graph: nx.DiGraph, model: CausalModel) -> Check:
    joined = [
        f"{a}–{b}" for a, b in model.confounded if graph.has_edge(a, b) or graph.has_edge(b, a)
    ]
    sentence = (
        f"It joins {listed(joined, 3)}, which look driven by a hidden common cause."
        if joined
        else "No edge joins a pair that looks driven by a hidden common cause."
    )
    return Check(name="hidden causes", passed=not joined, sentence=sentence)


def _directions(graph: nx.DiGraph, model: CausalModel) -> Check:
    loose = [f"{a}–{b}" for a, b in model.network.unsettled_in(graph)]
    sentence = (
        f"The evidence does not settle the direction of {listed(loose, 3)}."
        if loose
        else "The evidence settles the direction of every edge."
    )
    return Check(name="directions", passed=not loose, sentence=sentence)
