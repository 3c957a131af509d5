"""The quick local score: the evidence of a Bayesian ridge regression of a node on its parents.

Each parent acts through its own features, so one Gram matrix serves every parent set. The evidence
of the straight-line model and of the curved one are averaged. Rows where the node was clamped are
left out; where it was only nudged, they get a regression of their own.
"""

import copy
from dataclasses import dataclass

import numpy as np

from workbench.causal.rows.dataset import RowData
from workbench.causal.rows.scores import Parents, best_ranked, padded, ranks_in_rows
from workbench.causal.rows.variables import Discrete
from workbench.core.compiled import kernel
from workbench.graphs.knowledge import Knowledge
from workbench.stats.arrays import Array, Index, Mask, group_sums

_WIDTH = 6
_PRIOR = np.array([3.0, *[1.0] * (_WIDTH - 1)])
"""The prior size of each feature's weight, in units of the noise."""
_MAX_CANDIDATES = 50
_PURSUIT_STEPS = 6
_RIDGE = 0.01


def edge_cost(data: RowData, min_effect: float) -> float:
    """What an edge must earn, in nats: its prior odds, and the worth of the least effect.

    No model is exact, so with enough rows every slight misfit would otherwise become an edge.
    """
    return float(np.log(max(data.size / 4, 2)) + 1 + data.rows * min_effect**2 / 2)


@dataclass(frozen=True)
class Offsets:
    """Each group of rows may shift each variable, by about `size` times its noise."""

    groups: Index
    size: float


@dataclass(frozen=True)
class _Segment:
    """Some rows of one response. The response comes last in the Gram matrix."""

    gram: Array
    rows: int
    constant: float
    may_be_cut: bool


class AdditiveScore:
    """Log evidence, with the prior on edges, for any parent set of any node."""

    def __init__(self, data: RowData, offsets: Offsets, rules: Knowledge, cost: float) -> None:
        self._edge_cost = cost
        self._read(data)
        self._prepare(offsets, self._screen(rules))

    def __call__(self, node: int, sets: Index) -> Array:
        """Score padded sets. Neighbouring rows that begin alike share their work."""
        slots, total = _slots_and_prior(self._slots[node], sets, self._edge_cost)
        for part in self._segments[node]:
            _add_evidence(total, part.gram, part.rows, slots, part.constant, part.may_be_cut)
        return total

    def resampled(self, rows: Index) -> "AdditiveScore":
        score, offsets = copy.copy(self), Offsets(self.offsets.groups[rows], self.offsets.size)
        score._read(self.data.take(rows))
        score._prepare(offsets, self.candidates)
        return score

    def under(self, offsets: Offsets, cost: float) -> "AdditiveScore":
        score = copy.copy(self)
        score._edge_cost = cost
        score._prepare(offsets, self.candidates)
        return score

    def by_node(self, graph: list[Parents], offsets: Offsets) -> Array:
        """Each node's score in one graph, under any offsets."""
        score = self
        if offsets.size or self.offsets.size:
            score = copy.copy(self)
            score._prepare(offsets, [np.array(own, np.intp) for own in graph])
        return np.array([score(node, padded([own]))[0] for node, own in enumerate(graph)])

    def _read(self, data: RowData) -> None:
        self.data = data
        self._design = (data.features[:, :_WIDTH] * _PRIOR[:, None]).reshape(-1, data.rows)
        self._gram = self._design @ self._design.T

    def _prepare(self, offsets: Offsets, candidates: list[Index]) -> None:
        self.offsets, self.candidates, size = offsets, candidates, self.data.size
        self._sums = group_sums(self._design, offsets.groups, offsets.groups.max() + 1)
        self._slots = np.full((size, size + 1), -1, np.intp)
        for node, own in enumerate(candidates):
            self._slots[node, own] = np.arange(len(own))
        self._segments = [self._segments_of(node) for node in range(size)]

    def _screen(self, rules: Knowledge) -> list[Index]:
        """In a large table, the variables that come near to being picked in a matching pursuit.

        Each step ranks them by what they explain of the node beside those picked before (Pati et
        al. 1993). By correlation alone, the siblings under one hub would crowd out another parent.
        """
        size = self.data.size
        ranks = np.full((size, size), float(size))
        scale = np.sqrt(np.diag(self._gram)) + 1e-9
        correlation = self._gram / scale / scale[:, None]
        for node in range(size if size > _MAX_CANDIDATES + 1 else 0):
            own, picked = correlation[node * _WIDTH], np.empty(0, np.intp)
            for _ in range(_PURSUIT_STEPS):
                gram = correlation[np.ix_(picked, picked)] + _RIDGE * np.eye(len(picked))
                left = own - np.linalg.solve(gram, own[picked]) @ correlation[picked]
                gains = (left**2).reshape(size, _WIDTH).sum(axis=1) * rules.allowed[:, node]
                gains[picked // _WIDTH] = 0
                ranks[node] = np.minimum(ranks[node], places := ranks_in_rows(gains))
                picked = np.r_[picked, places.argmin() * _WIDTH + np.arange(_WIDTH)]
        return best_ranked(ranks, rules, _MAX_CANDIDATES)

    def _segments_of(self, node: int) -> list[_Segment]:
        data, variable = self.data, self.data.variables[node]
        y, free = data.responses[node], ~data.targeted[node]
        if data.roots[node]:
            return []
        if isinstance(variable, Discrete):  # a category is a chain of yes-or-no questions
            parts = [(y == k, free & (y >= k), False) for k in range(variable.count - 1)]
        else:
            parts = [(y, free, False), *([(y, ~free, True)] if data.soft[node] else [])]
        return [
            self._segment(node, response.astype(float), rows, cut)
            for response, rows, cut in parts
            if rows.sum() > 2 and np.ptp(response[rows].astype(float))
        ]

    def _segment(self, node: int, y: Array, rows: Mask, may_be_cut: bool) -> _Segment:
        columns = (self.candidates[node][:, None] * _WIDTH + np.arange(_WIDTH)).ravel()
        groups, count = self.offsets.groups, self._sums.shape[1]
        fewer = rows if rows.mean() < 0.5 else ~rows
        part = self._design[np.ix_(columns, np.flatnonzero(fewer))]
        extra = np.array([y * rows, rows])
        gram, sums = np.empty((len(columns) + 2,) * 2), np.empty((len(columns) + 2, count))
        gram[:-2, :-2], sums[:-2] = part @ part.T, group_sums(part, groups[fewer], count)
        if fewer is not rows:
            gram[:-2, :-2] = self._gram[np.ix_(columns, columns)] - gram[:-2, :-2]
            sums[:-2] = self._sums[columns] - sums[:-2]
        gram[:-2, :-2] += np.eye(len(columns))
        if 0 < 2 * len(columns) < len(self._design):
            blocks = self._design.reshape(self.data.size, _WIDTH, -1)
            gram[-2:, :-2] = np.hstack([extra @ blocks[p].T for p in self.candidates[node]])
        elif len(columns):
            gram[-2:, :-2] = (extra @ self._design.T)[:, columns]
        gram[:-2, -2:], gram[-2:, -2:] = gram[-2:, :-2].T, extra @ extra.T
        sums[-2:] = group_sums(extra, groups, count)
        # Integrate out the offsets, and then the intercept.
        variance = self.offsets.size**2
        if variance:
            gram -= (sums * variance / (1 + sums[-1] * variance)) @ sums.T
        constant = -0.5 * (np.log1p(sums[-1] * variance).sum() + np.log(gram[-1, -1]))
        gram = gram[:-1, :-1] - np.outer(gram[:-1, -1], gram[:-1, -1]) / gram[-1, -1]
        gram[-1, -1] = max(gram[-1, -1], 1e-9)
        n = int(rows.sum()) - 1
        return _Segment(gram, n, constant - n / 2 * np.log(gram[-1, -1]), may_be_cut)


@kernel()
def _slots_and_prior(slot_of: Index, sets: Index, edge_cost: float) -> tuple[Index, Array]:
    slots, prior = np.empty(sets.shape, np.intp), np.zeros(len(sets))
    for row in range(len(sets)):
        for place, parent in enumerate(sets[row]):
            slots[row, place] = slot_of[parent]
            prior[row] -= edge_cost * (parent >= 0)
    return slots, prior


@kernel()
def _add_evidence(
    total: Array, gram: Array, rows: int, sets: Index, constant: float, may_be_cut: bool
) -> None:
    straight, curved = _evidence(gram, rows, sets, 1), _evidence(gram, rows, sets, _WIDTH)
    for row in range(len(total)):
        gain = np.logaddexp(straight[row], curved[row]) - np.log(2)
        total[row] += constant + (np.logaddexp(gain, 0.0) if may_be_cut else gain)


@kernel(fastmath=True)
def _evidence(gram: Array, rows: int, sets: Index, width: int) -> Array:
    """Log evidence over the empty set's, by a Cholesky factor that grows a parent at a time."""
    depth_limit = sets.shape[1]
    factor = np.empty((depth_limit * width, depth_limit * width))
    column = np.empty(depth_limit * width, np.intp)
    inverse, solved = np.empty(depth_limit * width), np.empty(depth_limit * width)
    held = np.full(depth_limit + 1, -2)
    left, log_det = np.empty(depth_limit + 1), np.zeros(depth_limit + 1)
    left[0] = gram[-1, -1]
    scores = np.empty(len(sets))
    for row in range(len(sets)):
        depth = 0
        while depth < depth_limit and sets[row, depth] >= 0:
            parent = sets[row, depth]
            if held[depth] != parent:
                held[depth], held[depth + 1] = parent, -2
                unexplained, determinant = left[depth], 1.0
                for i in range(depth * width, (depth + 1) * width):
                    column[i] = own = parent * _WIDTH + i - depth * width
                    pivot, target = gram[own, own], gram[own, -1]
                    for j in range(i):
                        entry = gram[own, column[j]]
                        for k in range(j):
                            entry -= factor[i, k] * factor[j, k]
                        entry *= inverse[j]
                        factor[i, j] = entry
                        pivot -= entry * entry
                        target -= entry * solved[j]
                    pivot = max(pivot, 1.0)
                    inverse[i] = 1 / np.sqrt(pivot)
                    solved[i] = target * inverse[i]
                    unexplained -= solved[i] ** 2
                    determinant *= pivot
                left[depth + 1] = max(unexplained, 1e-12 * left[0])
                log_det[depth + 1] = log_det[depth] + np.log(determinant)
            depth += 1
        scores[row] = -0.5 * (log_det[depth] + rows * np.log(left[depth] / left[0]))
    return scores
