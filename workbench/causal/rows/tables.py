"""Conditional probability tables, for a category whose parents are categories too.

The evidence is the BDeu score (Heckerman, Geiger and Chickering 1995), averaged over a few prior
sample sizes, since one variable is nearly determined by its parents and the next hardly at all.
"""

import copy
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from workbench.causal.rows.dataset import RowData
from workbench.causal.rows.scores import Parents, best_ranked, levels_of, padded, ranks_in_rows
from workbench.core.compiled import kernel
from workbench.graphs.knowledge import Knowledge
from workbench.stats.arrays import Array, Index

_SAMPLE_SIZES = np.array([1.0, 5.0, 25.0, 125.0])
_CONCENTRATIONS = np.array([10.0, 300.0])
_SWEEPS = 4
_MOST_CELLS = 20_000
_MAX_CANDIDATES = 60
_FEW = 8
_NEVER = -1e12


@dataclass(frozen=True, eq=False)
class Categorical:
    parents: Parents
    evidence: float

    def log_chances(
        self, values: Array, features: Array, rng: np.random.Generator | None = None
    ) -> Array:
        """A row for each label. With `rng`, under one draw of the parameters."""
        raise NotImplementedError

    def sample(self, values: Array, features: Array, rng: np.random.Generator) -> Array:
        reached = np.cumsum(np.exp(self.log_chances(values, features, rng)), axis=0)
        return np.asarray((reached[:-1] < rng.random(values.shape[1])).sum(axis=0), float)


@dataclass(frozen=True, eq=False)
class Table(Categorical):
    counts: Array
    """Seen and prior counts, with an axis for each parent and a last one for the labels."""

    def log_chances(
        self, values: Array, features: Array, rng: np.random.Generator | None = None
    ) -> Array:
        weights = (rng.standard_gamma(self.counts) if rng else self.counts) + 1e-12
        logs = np.log(weights / weights.sum(axis=-1, keepdims=True))
        picked = logs[tuple(values[list(self.parents)].astype(int))]
        return np.broadcast_to(picked, (values.shape[1], logs.shape[-1])).T


def fit_table(data: RowData, node: int, parents: Parents) -> Table | None:
    """None unless every parent is a category, and the table is of a size that rows can fill."""
    members, free = [*parents, node], ~data.targeted[node]
    shape = levels_of(data)[members].tolist()
    if not 0 < math.prod(shape) <= _MOST_CELLS:
        return None
    cells = np.ravel_multi_index(data.values[members][:, free].astype(int), shape)
    counts = np.bincount(cells, minlength=math.prod(shape)).astype(np.int32)
    evidence = _evidence(counts, shape[-1])
    prior = _SAMPLE_SIZES[evidence.argmax()] / counts.size
    total = _log_mean(evidence)
    if len(parents) > 1:
        total = np.logaddexp(total, _smooth_evidence(counts, shape[-1], np.array(shape[-2::-1])))
    return Table(parents, float(total), counts.reshape(shape) + prior)


class TableScore:
    """The local score of a table in which every variable is a category."""

    def __init__(self, data: RowData, rules: Knowledge, cost: float) -> None:
        self._cost, self._levels = cost, levels_of(data)
        self._smoothed = False
        self._read(data)
        self._gains = gains = np.zeros((data.size, data.size))
        for node in range(data.size):
            others = np.delete(np.arange(data.size), node)
            scores = self(node, padded([*((int(p),) for p in others), ()]))
            gains[others, node] = scores[:-1] - scores[-1]
        ranks = ranks_in_rows(gains + gains.T)
        self.candidates = best_ranked(np.minimum(ranks, ranks.T), rules, _MAX_CANDIDATES)

    def __call__(self, node: int, sets: Index) -> Array:
        sizes = (sets >= 0).sum(axis=1)
        return np.asarray(
            _score_sets(self._codes, self._own[node], self._levels, node, sets, self._smoothed)
            - self._cost * sizes
        )

    def smoothed_around(self, graph: list[Parents]) -> "TableScore":
        """The score with smooth tables too. They are slow, so it keeps only a few candidates."""
        score, gains = copy.copy(self), np.full((len(graph),) * 2, _NEVER)
        score._smoothed = True
        for node, own in enumerate(graph):
            others = [p for p in self.candidates[node].tolist() if p not in own]
            scores = score(node, padded([*((*own, p) for p in others), own]))
            gains[others, node] = scores[:-1] - scores[-1]
        joined = [
            {*own, *(c for c, o in enumerate(graph) if n in o)} for n, own in enumerate(graph)
        ]
        score.candidates = [
            np.array(
                sorted({*own, *_top(gains[:, n], _FEW), *_top(self._gains[:, n], _FEW // 2)} - {n}),
                np.intp,
            )
            for n, own in enumerate(joined)
        ]
        return score

    def resampled(self, rows: Index) -> "TableScore":
        score = copy.copy(self)
        score._read(self.data.take(rows))
        return score

    def _read(self, data: RowData) -> None:
        self.data, self._codes = data, data.values.astype(np.uint8)
        # A row in which the node was set falls outside its table.
        self._own = np.where(data.targeted, _MOST_CELLS, data.values).astype(np.uint32)


def _top(values: Array, count: int) -> list[int]:
    return list(np.argsort(-values.round(6), kind="stable")[:count].tolist())


@kernel()
def _score_sets(
    codes: NDArray[np.uint8], own: Index, levels: Index, node: int, sets: Index, smoothed: bool
) -> Array:
    """Neighbouring sets that begin alike share their work."""
    depth_limit, rows = sets.shape[1], len(own)
    cells, held = np.empty((depth_limit + 1, rows), np.uint32), np.full(depth_limit + 1, -2)
    cells[0] = own
    counts, scores = np.zeros(2 * _MOST_CELLS, np.int32), np.full(len(sets), _NEVER)
    for row in range(len(sets)):
        depth, size = 0, levels[node]
        while depth < depth_limit and sets[row, depth] >= 0:
            parent, stride = sets[row, depth], np.uint32(size)
            size *= levels[parent]
            if size > _MOST_CELLS:
                break
            if held[depth] != parent:
                held[depth], held[depth + 1] = parent, -2
                before, after, column = cells[depth], cells[depth + 1], codes[parent]
                for i in range(rows):
                    after[i] = before[i] + stride * column[i]
            depth += 1
        if size <= _MOST_CELLS:
            counts[:size] = 0
            for cell in cells[depth]:
                counts[cell] += 1
            scores[row] = _log_mean(_evidence(counts[:size], levels[node]))
            if depth > 1 and smoothed:
                smooth = _smooth_evidence(counts[:size], levels[node], levels[sets[row, :depth]])
                scores[row] = np.logaddexp(scores[row], smooth)
    return scores


@kernel()
def _evidence(counts: NDArray[np.int32], labels: int) -> Array:
    """The log evidence of a flattened table under each prior sample size."""
    evidence = np.zeros(len(_SAMPLE_SIZES))
    for place, size in enumerate(_SAMPLE_SIZES):
        prior, total = size / len(counts), 0.0
        of_cell, of_row = math.lgamma(prior), math.lgamma(prior * labels)
        for start in range(0, len(counts), labels):
            seen = 0
            for count in counts[start : start + labels]:
                if count:
                    seen += count
                    total += math.lgamma(prior + count) - of_cell
            if seen:
                total += of_row - math.lgamma(prior * labels + seen)
        evidence[place] = total
    return evidence


@kernel(fastmath=True)
def _smooth_evidence(counts: NDArray[np.int32], labels: int, sizes: Index) -> float:
    """The log evidence of a table whose prior is centred on independent effects of its parents.

    A large table has few rows in each cell, but each parent's own effect shows in all of them.
    The effects are fitted by iterative scaling, and paid for by Schwarz's criterion.
    """
    table = counts.reshape(-1, labels)
    seen = np.flatnonzero(table.sum(axis=1))
    filled, totals = table[seen], table[seen].sum(axis=1)
    chances, cost, stride = np.ones((len(seen), labels)) / labels, 0.0, 1
    for sweep in range(_SWEEPS):
        stride = 1
        for size in sizes:
            wanted, got = np.full((size, labels), 0.1), np.full((size, labels), 0.1)
            for i in range(len(seen)):
                level = seen[i] // stride % size
                for k in range(labels):
                    wanted[level, k] += filled[i, k]
                    got[level, k] += totals[i] * chances[i, k]
            for i in range(len(seen)):
                level, total = seen[i] // stride % size, 0.0
                for k in range(labels):
                    chances[i, k] *= wanted[level, k] / got[level, k]
                    total += chances[i, k]
                for k in range(labels):
                    chances[i, k] /= total
            if sweep == 0:
                share = 1.0 if stride == 1 else 1 - 1 / size
                cost += share * (labels - 1) / labels * 0.5 * np.log(1 + 2 * wanted).sum()
            stride *= size
    evidence = np.zeros(len(_CONCENTRATIONS))
    for place, weight in enumerate(_CONCENTRATIONS):
        for i in range(len(seen)):
            evidence[place] += math.lgamma(weight) - math.lgamma(weight + totals[i])
            for k in range(labels):
                if filled[i, k]:
                    prior = weight * chances[i, k]
                    evidence[place] += math.lgamma(prior + filled[i, k]) - math.lgamma(prior)
    return _log_mean(evidence) - cost


@kernel()
def _log_mean(logs: Array) -> float:
    return float(logs.max() + np.log(np.exp(logs - logs.max()).mean()))
