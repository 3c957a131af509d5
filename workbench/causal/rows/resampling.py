"""Averages the row-level posterior over bootstrap samples: BayesBag (Huggins and Miller 2023).

A posterior is only as sure as its model is right. Its average over resamples is honest even when
the model is not. Each parent set keeps its thorough score, moved by as much as the resample moves
its quick one.
"""

from dataclasses import dataclass

import numpy as np

from workbench.causal.inference.analysis import Analysis
from workbench.causal.rows.sampling import Families
from workbench.causal.rows.scores import LocalScore
from workbench.causal.rows.search import Search
from workbench.core.executor import run_all
from workbench.stats.arrays import Array

_LEAST_BATCHES = 5
_SAMPLES = 100
_CHEAP_NODES = 50


@dataclass(frozen=True, eq=False)
class _Bag:
    score: LocalScore
    families: Families
    order: list[int]
    seed: tuple[int, int]


def bagged(search: Search, analysis: Analysis) -> Array:
    """Edge probabilities. Whole batches are drawn where there are enough, and otherwise rows."""
    local, families, count = search.score, search.families, analysis.settings.resamples
    count = min(count, max(4, count * _CHEAP_NODES // families.size))
    rest = Families(families.sets, families.scores - _quick(local, families), families.starts)
    bags = [_Bag(local, rest, search.order, (analysis.seed, n)) for n in range(count)]
    shares = run_all(
        _shares,
        bags,
        label="Resampling",
        workers=analysis.workers,
        scheduler=analysis.scheduler,
        threads=True,
    )
    return np.asarray(np.mean(shares, axis=0))


def _shares(bag: _Bag) -> Array:
    rng, batches = np.random.default_rng([*bag.seed, 4]), bag.score.data.batches
    units = batches if batches.max() + 1 >= _LEAST_BATCHES else np.arange(len(batches))
    count = units.max() + 1
    drawn = np.bincount(rng.integers(count, size=count), minlength=count)
    score = bag.score.resampled(np.repeat(np.arange(len(units)), drawn[units]))
    old = bag.families
    families = Families(old.sets, old.scores + _quick(score, old), old.starts)
    return families.edge_shares(families.sample(bag.order, _SAMPLES, rng))


def _quick(score: LocalScore, families: Families) -> Array:
    by_node = np.split(families.sets, families.starts[1:-1])
    return np.concatenate([score(node, sets) for node, sets in enumerate(by_node)])
