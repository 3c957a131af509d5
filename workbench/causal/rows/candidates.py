"""Which parent sets are worth scoring, around the best graph so far."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np

from workbench.causal.rows.mechanism import Mechanism, Numeric
from workbench.causal.rows.sampling import Families, Graph
from workbench.causal.rows.scores import MAX_PARENTS, LocalScore, Parents, padded
from workbench.causal.rows.variables import bounded
from workbench.graphs.knowledge import Knowledge
from workbench.stats.arrays import Index, Mask

Family = tuple[int, Parents]
_POOL = 8
_NEW_IN_POOL = 3
_MOST_ADDED = 2
_NEAR = 3.0
"""Nats by which an added parent may lower the quick score, and still be fitted."""
_NULL_CHI_SQUARE = 6.0
"""About the largest of a few score statistics under the null."""
_LEAST_ROWS = 30
_DECISIVE, _NEEDED_PER_ROW, _HOPELESS_PER_ROW = 30.0, 0.05, 0.1
"""Nats from which nothing is refitted: a parent is needed by Wald's test, and a reversal is
hopeless by the quick score."""


@dataclass(frozen=True, eq=False)
class Candidates:
    score: LocalScore
    knowledge: Knowledge
    shown: Mask
    """The pairs whose direction an experiment has shown, with causes as rows."""
    graph: Graph
    cost: float
    """Of an edge, in nats."""

    def legal(self, node: int, parents: Parents) -> bool:
        required, allowed = self.knowledge.required[:, node], self.knowledge.allowed[:, node]
        own = list(parents)
        small = len(own) <= max(MAX_PARENTS, required.sum())
        known = set(own) <= set(self.score.candidates[node].tolist())
        return bool(
            small and known and allowed[own].all() and required[own].sum() == required.sum()
        )

    def nearby(self) -> Families:
        """Every subset of each node's neighbours and best additions, under the quick score.

        That is the growing search space of Kuipers, Suter and Moffa (2022). While the neighbours
        fit the pool, it holds the graphs that are equivalent to this one.
        """
        children: list[list[int]] = [[] for _ in self.graph]
        for node, own in enumerate(self.graph):
            for parent in own:
                children[parent].append(node)
        tables = []
        for node, own in enumerate(self.graph):
            possible, given = self._possible(node, own), self._given(node, own)
            turned = [child for child in children[node] if possible[child]]
            added = [p for p in self._gains(node, own) if p not in turned][:_NEW_IN_POOL]
            pool = [p for p in (*own, *turned, *added) if p not in given][:_POOL]
            subsets = _subsets(len(pool), min(len(own) + _NEW_IN_POOL, MAX_PARENTS) - len(given))
            sets = sorted({own, *(_with(given, *(pool[i] for i in one)) for one in subsets)})
            tables.append(dict(zip(sets, self.score(node, padded(sets)).tolist(), strict=True)))
        return Families.of(tables)

    def changes(self, node: int, mechanism: Mechanism) -> set[Family]:
        """The parent sets that adding, removing or reversing one of a node's edges calls for."""
        own, gains = self.graph[node], self._gains(node, self.graph[node])
        more = [p for p in list(gains)[:_MOST_ADDED] if gains[p] > -_NEAR]
        more += np.flatnonzero(self.knowledge.prior[:, node] > 0).tolist()
        needed = _DECISIVE + _NEEDED_PER_ROW * self.score.data.rows
        kept: list[int] = []
        if isinstance(mechanism, Numeric):
            more += self._left_in_residuals(node, mechanism)
            kept = [p for i, p in enumerate(own) if mechanism.mean.reliance(i, len(own)) > needed]
        found = {(node, _with(own, p)) for p in more}
        for cause in own:
            found |= self._reversals(cause, node)
            if cause not in kept:
                found.add((node, _with(set(own) - {cause})))
        return found

    def _reversals(self, cause: int, effect: int) -> set[Family]:
        """The families of an edge's two ends once it is turned, unless that is hopeless.

        Each end may then need the other's parents, or lose its own.
        """
        if self.shown[cause, effect] or not self.knowledge.allowed[effect, cause]:
            return set()
        rest, above = set(self.graph[effect]) - {cause}, set(self.graph[cause])
        options = {
            effect: [_with(rest), _with(rest | above)],
            cause: [_with(own, effect) for own in (above, above | rest, above - rest)],
        }
        loss = 0.0
        for node, sets in options.items():
            scores = self.score(node, padded([self.graph[node], *sets]))
            loss += scores[0] - scores[1:].max()
        if loss > _DECISIVE + _HOPELESS_PER_ROW * self.score.data.rows:
            return set()
        return {(node, own) for node, sets in options.items() for own in sets}

    def _given(self, node: int, own: Parents) -> set[int]:
        """The parents that are not in doubt: required, or shown and needed, or among very many."""
        scores = self.score(node, padded([own, *(_with(set(own) - {p}) for p in own)]))
        losses = dict(zip(own, (scores[0] - scores[1:]).round(6), strict=True))
        needed = {p for p in own if self.shown[p, node] and losses[p] > _DECISIVE}
        strongest = sorted(own, key=lambda p: -losses[p])[: max(len(own) + 2 - _POOL, 0)]
        return {*np.flatnonzero(self.knowledge.required[:, node]).tolist(), *needed, *strongest}

    def _possible(self, node: int, own: Parents) -> Mask:
        """The variables that could be added to a node's parents."""
        possible = np.zeros(len(self.graph), bool)
        possible[self.score.candidates[node]] = True
        possible[list(own)] = False
        return np.asarray(possible & self.knowledge.allowed[:, node] & ~self.shown[node])

    def _gains(self, node: int, own: Parents) -> dict[int, float]:
        """What adding each possible parent gains in the quick score, best first."""
        options = np.flatnonzero(self._possible(node, own)).tolist()
        scores = self.score(node, padded([*((*own, p) for p in options), own]))
        gains = (scores[:-1] - scores[-1]).round(6)
        return {options[i]: gains[i] for i in np.argsort(-gains, kind="stable")}

    def _left_in_residuals(self, node: int, mechanism: Numeric) -> list[int]:
        """What acts on the node's noise, or together with a parent, by Rao's score test."""
        data, own = self.score.data, mechanism.parents
        free, options = ~data.targeted[node], np.flatnonzero(self._possible(node, own))
        if free.sum() < _LEAST_ROWS:
            return []
        centre, size = mechanism.predict(data.features[list(own)])
        e = np.tanh((data.responses[node] - centre) / size / 2)
        signals = np.vstack([e, np.abs(e), *(e * bounded(data.features[p, 0]) for p in own)])
        signals = (signals - signals[:, free].mean(axis=1, keepdims=True)) * free
        signals /= np.linalg.norm(signals, axis=1, keepdims=True) + 1e-12
        chi_square = np.array(
            [((data.features[p, :3] @ signals.T) ** 2).sum(axis=0).max() for p in options]
        )
        best: Index = np.argsort(-chi_square.round(6), kind="stable")[:_MOST_ADDED]
        return [int(options[i]) for i in best if chi_square[i] > _NULL_CHI_SQUARE + 2 * self.cost]


def _with(parents: Parents | set[int], *more: int) -> Parents:
    return tuple(sorted({*parents, *more}))


@cache
def _subsets(count: int, most: int) -> list[Parents]:
    return [one for size in range(max(most, 0) + 1) for one in combinations(range(count), size)]
