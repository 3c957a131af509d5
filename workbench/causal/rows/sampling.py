"""From scored parent sets to the best DAG and to posterior samples.

Gibbs moves wander over causal orders (Friedman and Koller 2003), and each node then takes its
parents from among those before it. The prior is uniform over orders. Annealing finds the best DAG.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workbench.causal.rows.scores import Parents, padded
from workbench.core.compiled import kernel
from workbench.stats.arrays import Array, Index

_COOLING = np.r_[0, 0, np.tile(np.geomspace(30, 0.3, 25), 3), 0, 0]
"""The temperature of each sweep."""
_MOST_SWEEPS = 300
_NEVER = -1e30
_FAR = 20
"""Nats below the best at which a term no longer counts."""
_STEPS = 64
_SOFTPLUS = np.log1p(np.exp(-np.arange(_FAR * _STEPS + 2) / _STEPS))
Graph = list[Parents]


@dataclass(frozen=True, eq=False)
class Families:
    """Node i's padded parent sets and their scores are the rows `starts[i]` to `starts[i + 1]`."""

    sets: Index
    scores: Array
    starts: Index

    @classmethod
    def of(cls, scored: list[dict[Parents, float]]) -> "Families":
        return cls(
            padded([own for table in scored for own in table]),
            np.array([score for table in scored for score in table.values()]),
            np.cumsum([0, *map(len, scored)]),
        )

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    def with_prior(self, bonus: Array) -> "Families":
        """Add each edge's `bonus`, with causes as rows, to the sets that hold it."""
        if not bonus.any():
            return self
        extra = (bonus[self.sets, self._nodes[:, None]] * (self.sets >= 0)).sum(axis=1)
        return Families(self.sets, self.scores + extra, self.starts)

    def best(self, order: list[int], rng: np.random.Generator) -> tuple[list[int], Graph]:
        """The best DAG that is reached from `order`, and an order of it."""
        families = self.sets, self.scores, self.starts
        orders = _gibbs_orders(*families, np.array(order), _COOLING, True, rng)
        picks = _pick(*families, self._ranked, orders, True, rng)
        winner = int(self.scores[picks].sum(axis=1).round(6).argmax())
        return orders[winner].tolist(), self.graph(picks[winner])

    def sample(self, order: list[int], count: int, rng: np.random.Generator) -> Index:
        """Posterior DAGs (count × nodes), as a row number for each node."""
        families, sweeps = (self.sets, self.scores, self.starts), np.ones(min(count, _MOST_SWEEPS))
        orders = _gibbs_orders(*families, np.array(order), sweeps, False, rng)
        return _pick(*families, self._ranked, np.resize(orders, (count, self.size)), False, rng)

    def graph(self, picks: Index) -> Graph:
        return [tuple(p for p in own if p >= 0) for own in self.sets[picks].tolist()]

    def edge_shares(self, samples: Index) -> Array:
        """How often each edge occurs among samples, with causes as rows."""
        shares = np.zeros((self.size + 1, self.size))  # the last row takes the padding
        counts = np.bincount(samples.ravel(), minlength=len(self.sets))
        np.add.at(shares, (self.sets, self._nodes[:, None]), counts[:, None])
        return np.asarray(shares[:-1] / len(samples))

    @cached_property
    def _nodes(self) -> Index:
        """Whose parents each set is."""
        return np.repeat(np.arange(self.size), np.diff(self.starts))

    @cached_property
    def _ranked(self) -> Index:
        """Each node's row numbers, best first."""
        return np.lexsort([-self.scores, self._nodes])


@kernel(inline="always")
def _join(a: float, b: float, maximise: bool) -> float:
    """The larger of two logs, or the log of their sum, which is read from a table for speed."""
    high, gap = max(a, b), abs(a - b)
    if maximise or gap > _FAR:
        return high
    step = int(gap * _STEPS)
    below, above = _SOFTPLUS[step], _SOFTPLUS[step + 1]
    return float(high + below + (gap * _STEPS - step) * (above - below))


@kernel()
def _choose(weights: Array, temperature: float, rng: np.random.Generator) -> int:
    """Draw an index by its log weight. At a temperature of 0, take the largest."""
    if temperature == 0:
        return int(np.argmax(weights))
    cumulative = np.cumsum(np.exp((weights - weights.max()) / temperature))
    return int(np.searchsorted(cumulative, (1 - rng.random()) * cumulative[-1]))


@kernel(inline="always")
def _latest(own: Index, places: Index, skip: int) -> int:
    """The last place that any of these parents but `skip` holds, or -1."""
    latest = -1
    for parent in own:
        if parent >= 0 and parent != skip:
            latest = max(latest, places[parent])
    return latest


@kernel()
def _gibbs_orders(
    sets: Index,
    scores: Array,
    starts: Index,
    order: Index,
    temperatures: Array,
    maximise: bool,
    rng: np.random.Generator,
) -> Index:
    """One order for each sweep, in which every node draws a new place given the others'."""
    size = len(order)
    uses = np.zeros((size + 1, len(sets)), np.bool_)
    matters = np.zeros((size + 1, size), np.bool_)
    for node in range(size):
        for row in range(starts[node], starts[node + 1]):
            for parent in sets[row]:
                uses[parent, row] = matters[parent, node] = True
    places, orders = np.empty(size, np.intp), np.empty((len(temperatures), size), np.intp)
    for sweep in range(len(temperatures)):
        for node in range(size):
            others = order[order != node]
            for place in range(size - 1):
                places[others[place]] = place
            own = np.full(size, _NEVER)
            for row in range(starts[node], starts[node + 1]):
                first = _latest(sets[row], places, node) + 1
                own[first] = _join(own[first], scores[row], maximise)
            weights, passed, reachable = np.empty(size), 0.0, _NEVER
            for place in range(size):
                reachable = _join(reachable, own[place], maximise)
                weights[place] = passed + reachable
                if place < size - 1 and matters[node, others[place]]:
                    other, without, either = others[place], _NEVER, _NEVER
                    for row in range(starts[other], starts[other + 1]):
                        if _latest(sets[row], places, node) < place:
                            either = _join(either, scores[row], maximise)
                            if not uses[node, row]:
                                without = _join(without, scores[row], maximise)
                    passed += without - either
            place = _choose(weights, temperatures[sweep], rng)
            for i in range(size):
                orders[sweep, i] = node if i == place else others[i - (i > place)]
            order = orders[sweep].copy()
    return orders


@kernel()
def _pick(
    sets: Index,
    scores: Array,
    starts: Index,
    ranked: Index,
    orders: Index,
    maximise: bool,
    rng: np.random.Generator,
) -> Index:
    """For each order, draw each node's parents from among its predecessors."""
    picks = np.empty(orders.shape, np.intp)
    places = np.empty(orders.shape[1], np.intp)
    for sample in range(len(orders)):
        for place in range(len(places)):
            places[orders[sample, place]] = place
        for node in range(len(places)):
            top, total = _NEVER, 0.0
            picks[sample, node] = starts[node]
            for row in ranked[starts[node] : starts[node + 1]]:
                if scores[row] < top - _FAR or (maximise and total > 0):
                    break
                if _latest(sets[row], places, -1) < places[node]:
                    top = max(top, scores[row])
                    weight = np.exp(scores[row] - top)
                    total += weight
                    if rng.random() * total < weight:
                        picks[sample, node] = row
    return picks
