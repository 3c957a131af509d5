"""causal-learn's PC, FCI, GES and BOSS. They see every row as an observation, and fit lines."""

import contextlib
import io
import random
import warnings
from typing import Any

import networkx as nx
import numpy as np

from workbench.causal.inference.analysis import Analysis
from workbench.causal.inference.certainty import Basis, Certainty
from workbench.causal.inference.network import Network
from workbench.causal.rows.dataset import dataset_of
from workbench.causal.rows.weights import least_squares
from workbench.core.errors import InputError
from workbench.graphs.knowledge import Knowledge
from workbench.stats.arrays import Array

METHODS = ("pc", "ges", "boss")
ALL_METHODS = (*METHODS, "fci")
_ARROW = 1


def baseline_network(method: str, analysis: Analysis) -> Network:
    """A baseline's answer in our form. An edge has probability 1, or 0.5 each way if undirected."""
    study, rules = analysis.study, analysis.rules
    if study.course or study.pooled:
        raise InputError(
            f'{method.upper()} knows nothing of time or of whole screens. Use method="bayes", or '
            "pass time=False or variables=."
        )
    caused = [name not in study.roots for name in study.names]
    constrained = bool(rules.required.any() or (~rules.allowed[:, caused]).sum() > sum(caused))
    if (constrained and method != "pc") or not np.isnan(rules.prior).all():
        raise InputError(
            'Of the baselines only "pc" can obey background knowledge, and none takes a prior.'
        )
    data, names = dataset_of(study, analysis.settings), study.names
    knowledge = rules.among(range(data.size)) if constrained or study.roots else None
    found = run_baseline(method, data.values.T.copy(), analysis.seed, knowledge=knowledge)
    chosen = np.pad(nx.to_numpy_array(found, dtype=bool), (0, len(names) - data.size))
    bases = np.where(chosen & chosen.T, Basis.NONE, Basis.COLLIDER).astype(np.int8)
    bases[rules.allowed != rules.allowed.T] = Basis.KNOWLEDGE
    slopes = least_squares(analysis, chosen & ~chosen.T, chosen & chosen.T)
    confounded = [(names[a], names[b]) for a, b in found.graph["confounded"]]
    certainty = Certainty(chosen / np.maximum(chosen * 1 + chosen.T, 1), bases, rules.required)
    return Network(study, chosen, certainty, slopes, analysis.required, confounded)


def run_baseline(
    method: str, values: Array, seed: int, penalty: float = 1.0, knowledge: Knowledge | None = None
) -> nx.DiGraph:
    """A partly directed graph over the numbers of the columns.

    `penalty` multiplies the library's own penalty for an edge; PC's level is 0.05 to that power.
    FCI's pairs with a hidden common cause are in `.graph["confounded"]`, and have no edge.
    """
    rows, size = values.shape
    if rows < size + 4:
        raise InputError(
            f"{method.upper()} needs more rows than variables, and there are {rows} and {size}. "
            'Use method="bayes".'
        )
    graph = nx.empty_graph(size, nx.DiGraph)
    graph.graph["confounded"] = []
    if size < 2:
        return graph
    state = random.getstate()
    random.seed(seed)  # BOSS shuffles with the global generator
    try:
        with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
            warnings.simplefilter("ignore")
            marks = np.asarray(_search(method, values, penalty, knowledge).graph)
    except (ValueError, np.linalg.LinAlgError) as error:
        raise InputError(f'{method.upper()} failed here: {error}. Use method="bayes".') from error
    finally:
        random.setstate(state)
    # marks[i, j] is the mark at i's end of the edge between i and j.
    hidden = (marks == _ARROW) & (marks.T == _ARROW) & (method == "fci")
    edges = (marks != 0) & ~hidden & ((marks != _ARROW) | (marks.T == _ARROW))
    if knowledge:  # causal-learn only orients by what is required, and may leave such an edge out
        turned = edges.T & ~knowledge.allowed.T
        edges = (edges | turned) & knowledge.allowed | knowledge.required
    graph.add_edges_from(np.argwhere(edges).tolist())
    graph.graph["confounded"] = np.argwhere(np.triu(hidden)).tolist()
    return graph


def _search(method: str, values: Array, penalty: float, knowledge: Knowledge | None) -> Any:
    if method == "pc":
        from causallearn.search.ConstraintBased.PC import pc

        known = knowledge and _background(knowledge)
        return pc(values, 0.05**penalty, background_knowledge=known, show_progress=False).G
    if method == "fci":
        from causallearn.search.ConstraintBased.FCI import fci

        return fci(values, alpha=0.05**penalty, show_progress=False)[0]
    if method == "ges":
        from causallearn.search.ScoreBased.GES import ges

        return ges(values, lambda_value=0.5 * penalty)["G"]
    from causallearn.search.PermutationBased.BOSS import boss

    return boss(_canonical(values), parameters={"lambda_value": 2 * penalty}, verbose=False)


def _canonical(values: Array) -> Array:
    """Standardised and rounded, since BOSS leaves ties between orders to rounding error."""
    return np.asarray(np.round((values - values.mean(axis=0)) / values.std(axis=0) * 2**12) / 2**12)


def _background(knowledge: Knowledge) -> Any:
    from causallearn.graph.GraphNode import GraphNode
    from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge

    known, nodes = (
        BackgroundKnowledge(),
        [GraphNode(f"X{i + 1}") for i in range(len(knowledge.allowed))],
    )
    for a, b in np.argwhere(knowledge.required):
        known.add_required_by_node(nodes[a], nodes[b])
    for a, b in np.argwhere(~knowledge.allowed):
        known.add_forbidden_by_node(nodes[a], nodes[b])
    return known
