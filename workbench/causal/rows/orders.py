"""A search over causal orders that works at any size (BOSS: Andrews et al. 2023).

Given an order, each node takes its parents from those before it by a greedy grow and shrink. Each
node in turn then moves to the place in the order where the total score is best. The annealing in
`sampling` sees only parent sets near one graph: alone, it leaves twice the errors in dense graphs.
"""

from collections.abc import Iterator

import networkx as nx
import numpy as np

from workbench.causal.rows.scores import MAX_PARENTS, LocalScore, Parents
from workbench.core.progress import progress
from workbench.graphs.knowledge import Knowledge
from workbench.stats.arrays import Mask

_IMPOSSIBLE = -1e12


class _Chooser:
    """One node's best parents among any set of predecessors. Sets are the bits of an int."""

    def __init__(self, score: LocalScore, node: int, knowledge: Knowledge) -> None:
        self._score, self._node = score, node
        self._required: Parents = tuple(np.flatnonzero(knowledge.required[:, node]).tolist())
        self._needs = sum(1 << p for p in self._required)
        self._options = [int(p) for p in score.candidates[node] if knowledge.allowed[p, node]]
        self.matters = {*self._options, *self._required}
        self._additions: dict[int, list[int]] = {}
        self._shrunk: dict[int, tuple[float, Parents]] = {}

    def best(self, before: int) -> tuple[float, Parents]:
        if self._needs & ~before:
            return _IMPOSSIBLE, ()
        chosen = self._needs
        while True:
            if chosen not in self._additions:
                self._additions[chosen] = self._rank_additions(chosen)
            for bit in self._additions[chosen]:
                if bit & before:
                    chosen |= bit
                    break
            else:
                if chosen not in self._shrunk:
                    self._shrunk[chosen] = self._shrink(tuple(_members(chosen)))
                return self._shrunk[chosen]

    def _rank_additions(self, chosen: int) -> list[int]:
        own = tuple(_members(chosen))
        options = [p for p in self._options if p not in own] if len(own) < MAX_PARENTS else []
        sets = np.empty((len(options) + 1, len(own) + 1), np.intp)
        sets[:, :-1], sets[:, -1] = own, [*options, -1]
        *scores, current = self._score(self._node, sets).tolist()
        better = [(-score, p) for score, p in zip(scores, options, strict=True) if score > current]
        return [1 << p for _, p in sorted(better)]

    def _shrink(self, own: Parents) -> tuple[float, Parents]:
        while True:
            optional = [i for i in reversed(range(len(own))) if own[i] not in self._required]
            fewer = [own[:i] + own[i + 1 :] for i in optional]
            sets = np.array([(*own, -1), *((*rest, -1, -1) for rest in fewer)], np.intp)
            scores = self._score(self._node, sets)
            if not (best := int(scores.argmax())):
                return float(scores[0]), own
            own = fewer[best - 1]


def search_orders(
    score: LocalScore, knowledge: Knowledge, shown: Mask, starts: list[list[int]]
) -> tuple[list[int], list[Parents]]:
    """The best order reached from any of the starts, and each node's parents under it.

    No node is moved past a cause or an effect that experiments have `shown` it to have.
    """
    choosers = [_Chooser(score, node, knowledge) for node in range(score.data.size)]
    found = []
    with progress("Searching orders", None, "moves") as advance:
        for start in starts:
            order, moved = obeying(start, knowledge), True
            while moved:
                moved = False
                for node in list(order):
                    moved |= _relocate(node, order, choosers, shown)
                    advance(1)
            before, families = 0, {}
            for node in order:
                families[node] = choosers[node].best(before)
                before |= 1 << node
            total = round(sum(value for value, _ in families.values()), 6)
            found.append((total, order, [families[node][1] for node in sorted(order)]))
    return max(found, key=lambda result: result[0])[1:]


def obeying(order: list[int], knowledge: Knowledge) -> list[int]:
    """The nearest order in which every required edge points forward."""
    if not knowledge.required.any():
        return list(order)
    required = nx.from_numpy_array(knowledge.required, create_using=nx.DiGraph)
    return list(nx.lexicographical_topological_sort(required, key=order.index))


def suggested_order(moved: Mask) -> list[int]:
    """Put first the variables whose interventions move many others, and that few others move."""
    return [int(i) for i in np.argsort(moved.sum(axis=0) - moved.sum(axis=1), kind="stable")]


def _relocate(node: int, order: list[int], choosers: list[_Chooser], shown: Mask) -> bool:
    home, bit = order.index(node), 1 << node
    others = order[:home] + order[home + 1 :]
    causes, effects = shown[:, node].tolist(), shown[node].tolist()
    first = next((i for i in range(home, 0, -1) if causes[others[i - 1]]), 0)
    last = next((i for i in range(home, len(others)) if effects[others[i]]), len(others))
    totals, before, passed = [], sum(1 << other for other in others[:first]), 0.0
    own = choosers[node].best(before)[0]
    for other in others[first:last]:
        totals.append(passed + own)
        if node in choosers[other].matters:
            passed += choosers[other].best(before)[0] - choosers[other].best(before | bit)[0]
        before |= 1 << other
        if other in choosers[node].matters:
            own = choosers[node].best(before)[0]
    totals.append(passed + own)
    step = int(np.array(totals).round(4).argmax())
    if totals[step] <= totals[home - first] + 1e-2:
        return False
    order[:] = [*others[: first + step], node, *others[first + step :]]
    return True


def _members(bits: int) -> Iterator[int]:
    while bits:
        yield (bits & -bits).bit_length() - 1
        bits &= bits - 1
