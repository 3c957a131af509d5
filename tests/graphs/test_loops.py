import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

import workbench as wb


def test_each_edge_of_a_loop_counts():
    truth, guess = [("a", "b"), ("b", "a"), ("b", "c")], [("a", "b"), ("b", "c"), ("c", "b")]
    score = wb.compare_graphs(truth, guess, loops=True)
    assert (score.shd, score.missing, score.extra) == (2, (("b", "a"),), (("c", "b"),))
    assert len(wb.compare_graphs(truth, guess).undirected) == 2
    assert wb.compare_graphs([*truth, ("c", "a")], guess).missing == (("b", "a"), ("c", "a"))


@pytest.mark.parametrize("seed", range(5))
def test_average_precision_is_scikit_learns(seed):
    rng, pairs = np.random.default_rng(seed), ~np.eye(8, dtype=bool)
    true = (rng.random((8, 8)) < 0.3) & pairs
    chances = (0.3 * true + rng.uniform(-0.4, 0.7, (8, 8))).clip(0).round(1) * pairs
    score = wb.compare_graphs(nx.DiGraph(true), pd.DataFrame(chances))
    assert score.average_precision == pytest.approx(
        average_precision_score(true[pairs], chances[pairs])
    )
