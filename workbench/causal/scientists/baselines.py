"""causal-learn's PC, GES and BOSS. They see every row as an observation, and fit straight lines."""

import contextlib
import functools
import io
import random
import warnings
from typing import Any
from unittest import mock

import networkx as nx
import numpy as np

from workbench.core.errors import InputError
from workbench.graphs.convert import as_digraph
from workbench.stats.arrays import Array

METHODS = ("pc", "ges", "boss")


def run_baseline(method: str, values: Array, seed: int, penalty: float = 1.0) -> nx.DiGraph:
    """A partly directed graph over the numbers of the columns.

    `penalty` multiplies the library's own penalty for an edge; PC's level is 0.05 to that power.
    """
    rows, size = values.shape
    if rows < size + 4:
        raise InputError(
            f"{method.upper()} needs more rows than variables, and there are {rows} and {size}. "
            'Use method="bayes".'
        )
    state = random.getstate()
    random.seed(seed)  # BOSS shuffles with the global generator
    try:
        with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
            warnings.simplefilter("ignore")
            found = as_digraph(_search(method, values, penalty))
    except (ValueError, np.linalg.LinAlgError) as error:
        raise InputError(f'{method.upper()} failed here: {error}. Use method="bayes".') from error
    finally:
        random.setstate(state)
    return nx.convert_node_labels_to_integers(found)


def _search(method: str, values: Array, penalty: float) -> Any:
    if method == "pc":
        from causallearn.search.ConstraintBased.PC import pc

        return pc(values, alpha=0.05**penalty, show_progress=False)
    if method == "ges":
        from causallearn.search.ScoreBased.GES import ges

        return ges(values, lambda_value=0.5 * penalty)
    return _boss(values, penalty)


def _boss(values: Array, penalty: float) -> Any:
    """BOSS leaves ties between equivalent orders to rounding error, which differs by processor.

    So its scores are rounded, to less than the gain that it asks of a move.
    """
    from causallearn.search.PermutationBased import BOSS

    exact = BOSS.local_score_BIC_from_cov

    @functools.wraps(exact)
    def rounded(*arguments: Any) -> Any:
        return np.round(exact(*arguments) * 2**21) / 2**21

    with mock.patch.object(BOSS, "local_score_BIC_from_cov", rounded):
        return BOSS.boss(values, parameters={"lambda_value": 2 * penalty}, verbose=False)


def extension(partial: nx.DiGraph) -> nx.DiGraph:
    """One DAG of a partly directed graph, with no new collider if there is one (Dor and Tarsi)."""
    left, dag = partial.copy(), nx.create_empty_copy(partial)

    def faults(node: Any) -> tuple[int, int]:
        loose = set(left.succ[node]) & set(left.pred[node])
        apart = sum(
            not (left.has_edge(a, b) or left.has_edge(b, a))
            for a in loose
            for b in set(left.pred[node]) - {a}
        )
        return len(left.succ[node]) - len(loose), apart

    while left:
        sink = min(left, key=faults)
        dag.add_edges_from((other, sink) for other in sorted(set(nx.all_neighbors(left, sink))))
        left.remove_node(sink)
    return dag
