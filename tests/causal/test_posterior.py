"""The kernels against brute force."""

from itertools import combinations, permutations, product

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import null_space

from workbench.causal.data.reading import read_study
from workbench.causal.data.roles import Roles
from workbench.causal.rows import sampling as posterior
from workbench.causal.rows.additive import AdditiveScore, Offsets, padded
from workbench.causal.rows.dataset import dataset_of
from workbench.graphs.knowledge import Knowledge


@pytest.mark.parametrize("seed", range(3))
def test_best_graph_and_edge_probabilities(seed):
    rng = np.random.default_rng(seed)
    tables = [
        {s: rng.normal() for k in range(4) for s in combinations(sorted({0, 1, 2, 3} - {i}), k)}
        for i in range(4)
    ]
    shares, total, best = np.zeros((4, 4)), 0, (-np.inf, None)
    for order in permutations(range(4)):
        choices = [
            [s for s in tables[i] if set(s) <= set(order[: order.index(i)])] for i in range(4)
        ]
        for graph in product(*choices):
            score = sum(tables[i][own] for i, own in enumerate(graph))
            best, total = max(best, (score, list(graph))), total + np.exp(score)
            for i, own in enumerate(graph):
                shares[list(own), i] += np.exp(score)
    families = posterior.Families.of(tables)
    assert families.best([0, 1, 2, 3], rng)[1] == best[1]
    samples = np.vstack([families.sample([0, 1, 2, 3], 300, rng) for _ in range(20)])
    assert families.edge_shares(samples) == pytest.approx(shares / total, abs=0.03)


def test_the_additive_score_is_a_gaussian_process_marginal_likelihood():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(60, 3)), columns=list("abc"))
    table = table.assign(c=np.sin(2 * table.a) + table.c / 3, batch=[0, 1, 2] * 20)
    data = dataset_of(read_study(table, Roles(None, batch=("batch",))))
    score = AdditiveScore(data, Offsets(data.batches, 0.5), Knowledge.of(list("abc")), cost=0)
    contrasts = null_space(np.ones((1, 60)))
    y = data.responses[2] @ contrasts

    def evidence(parents, width):
        x = data.features[list(parents), :width] * np.array([3, 1, 1, 1, 1, 1])[:width, None]
        x = x.reshape(-1, 60)
        kernel = np.eye(60) + x.T @ x + 0.25 * (data.batches == data.batches[:, None])
        kernel = contrasts.T @ kernel @ contrasts
        return -0.5 * (np.linalg.slogdet(kernel)[1] + 59 * np.log(y @ np.linalg.solve(kernel, y)))

    sets = [(), (0,), (0, 1), (1,)]
    expected = np.array([np.logaddexp(evidence(s, 1), evidence(s, 6)) for s in sets])
    found = score(2, padded(sets))
    assert found - found[0] == pytest.approx(expected - expected[0], abs=1e-6)
