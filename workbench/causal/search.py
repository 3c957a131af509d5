"""Learns a posterior over graphs: a quick additive search, then a thorough local refinement."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
from threadpoolctl import ThreadpoolController

from workbench.causal.additive import (
    MAX_PARENTS,
    AdditiveScore,
    Offsets,
    Parents,
    edge_cost,
    padded,
)
from workbench.causal.arrays import Array, Index
from workbench.causal.confounding import clearly_moved, stayed_put
from workbench.causal.dataset import Dataset
from workbench.causal.invariance import mechanisms_differ, straightened
from workbench.causal.mechanism import Mechanism, Numeric, fit_mechanism
from workbench.causal.offsets import choose_offsets, offset_options
from workbench.causal.order_search import search_orders, suggested_order
from workbench.causal.posterior import EXACT_NODES, Families, Graph
from workbench.causal.variables import bounded
from workbench.core.executor import cores
from workbench.core.progress import progress
from workbench.graphs.knowledge import Knowledge

_MAX_ROUNDS = 25
Family = tuple[int, Parents]


@dataclass(frozen=True, eq=False)
class Posterior:
    """The best graph, and the scored parent sets from which other likely graphs are drawn."""

    data: Dataset
    graph: Graph
    order: list[int]
    families: Families
    offsets: Offsets
    contradicted: list[tuple[int, int]]
    fitted: dict[Family, Mechanism]
    edge_cost: float
    straight: bool
    """Whether only straight lines were fitted, because mechanisms differ between conditions."""

    def score(self, graph: Graph) -> float:
        """Any graph's log posterior under the thorough model, up to a constant."""
        return sum(
            self.mechanism(node, own).evidence - self.edge_cost * len(own)
            for node, own in enumerate(graph)
        )

    def mechanism(self, node: int, parents: Parents) -> Mechanism:
        if (node, parents) not in self.fitted:
            groups = self.offsets.groups if self.offsets.size else None
            self.fitted[node, parents] = fit_mechanism(self.data, node, parents, groups)
        return self.fitted[node, parents]


def learn(
    data: Dataset, knowledge: Knowledge, *, quick: bool, min_effect: float, seed: int
) -> Posterior:
    # The matrices are small, so BLAS threads only get in each other's way.
    with _blas().limit(limits=1):
        return _Search(data, knowledge, min_effect, np.random.default_rng(seed)).run(quick)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _Search:
    def __init__(
        self, data: Dataset, knowledge: Knowledge, min_effect: float, rng: np.random.Generator
    ) -> None:
        self.data, self.min_effect, self.rng = data, min_effect, rng
        self.cost = edge_cost(data, min_effect)
        self.straight = False
        self.order: list[int] = []
        self.graph: Graph = []
        self.knowledge = Knowledge(knowledge.required, knowledge.allowed.copy())
        self.contradicted: list[tuple[int, int]] = []
        self.fitted: dict[Family, Mechanism] = {}
        self.pardoned: set[tuple[int, int]] = set()
        self.expanded: set[Family] = set()
        moved = clearly_moved(data)
        self.shown = moved & ~moved.T
        """The pairs whose direction an experiment has shown, with causes as rows."""

    def run(self, quick: bool) -> Posterior:
        self._search_additive(quick)
        if quick or self.straight:
            families = self._additive_neighbourhood()
            if not quick and self.data.size <= EXACT_NODES:
                families = self._all_families()
                self.order, self.graph = families.best(self.order, self.rng)
        else:
            self.pardoned.clear()  # the thorough model gives each edge a new hearing
            with progress("Refining", None, "fits") as self.advance:
                self._fit(self._plausible_families())
                families = self._refine()
        return Posterior(
            self.data,
            self.graph,
            self.order,
            families,
            self.score.offsets,
            self.contradicted,
            self.fitted,
            self.cost,
            self.straight,
        )

    def _search_additive(self, quick: bool) -> None:
        """Search, let the graph tell how large the offsets are, and search again."""
        data, required = self.data, self.knowledge.required
        options = offset_options(data)
        # Offsets that go unmodelled make the first graph dense, and a large search slow.
        first = options[0 if len(options) == 1 or (quick and data.size <= EXACT_NODES) else 1]
        self.score = AdditiveScore(data, first, required, self.cost)
        self._search([suggested_order(self.shown)])
        best = choose_offsets(self.score, self.graph, options)
        if best.size:  # data that no graph explains whole have more slight misfits
            self.shown[:] = False  # any of those moves may have been an offset
            self.cost = edge_cost(data, 2 * self.min_effect)
        if best is not first or best.size:
            self.score = AdditiveScore(data, best, required, self.cost)
        restarts = 2 if not quick and EXACT_NODES < data.size <= 40 else 0
        if best is not first or best.size or restarts:
            self._search(
                [self.order, *(self.rng.permutation(data.size).tolist() for _ in range(restarts))]
            )
        if best.size and mechanisms_differ(data, self.graph):
            self.straight, self.data = True, straightened(data)
            self.cost = edge_cost(data, self.min_effect)  # a straight line chases few misfits
            self.score = AdditiveScore(self.data, best, required, self.cost)
            self._search([self.order])
        for _ in range(_MAX_ROUNDS):
            if not (self._forbid_contradicted() or self._pardon()):
                break
            self._search([self.order])

    def _search(self, starts: list[list[int]]) -> None:
        self.order, self.graph = search_orders(self.score, self.knowledge, starts)

    def _forbid_contradicted(self) -> bool:
        found = [
            (cause, effect)
            for effect, own in enumerate(self.graph)
            for cause in own
            if not (self.shown[cause, effect] or self.knowledge.required[cause, effect])
            and stayed_put(self.data, cause, effect, list(own), self.score.offsets)
        ]
        for edge in found:
            self.knowledge.allowed[edge] = False
        self.contradicted += found
        return bool(found)

    def _pardon(self) -> bool:
        """Allow again, once, an edge that was contradicted only beside parents now given up."""
        cleared = [
            edge
            for edge in self.contradicted
            if edge not in self.pardoned
            and not stayed_put(self.data, *edge, list(self.graph[edge[1]]), self.score.offsets)
        ]
        for edge in cleared:
            self.knowledge.allowed[edge] = True
            self.contradicted.remove(edge)
            self.pardoned.add(edge)
            self.expanded.discard((edge[1], self.graph[edge[1]]))
        return bool(cleared)

    def _legal(self, node: int, parents: Parents) -> bool:
        required, allowed = self.knowledge.required[:, node], self.knowledge.allowed[:, node]
        own = list(parents)
        small = len(own) <= max(MAX_PARENTS, required.sum())
        return bool(small and allowed[own].all() and required[own].sum() == required.sum())

    def _additive_neighbourhood(self) -> Families:
        tables: list[dict[Parents, float]] = [{} for _ in self.graph]
        nearby = {(node, own) for node, own in enumerate(self.graph)} | self._rewirings()
        for node, own in enumerate(self.graph):
            nearby |= {(node, _with(own, {p})) for p in self._promising(node, own)}
        for node, own in sorted(nearby):
            if self._legal(node, own) and set(own) <= set(self.score.candidates[node]):
                tables[node][own] = 0.0
        for node, table in enumerate(tables):
            table.update(zip(list(table), self.score(node, padded(list(table))), strict=True))
        return Families.of(tables)

    def _plausible_families(self) -> set[Family]:
        """The parent sets that the additive posterior favours, flattened since it is cruder."""
        found = set(enumerate(self.graph))
        if self.data.size > EXACT_NODES:
            return found
        families = self._all_families()
        for heat, count in ((1, 150), (max(2, self.data.rows / 150), 12)):
            samples = families.sample(self.order, count, self.rng, heat)
            for node, column in enumerate(samples.T):
                rows, counts = np.unique(column, return_counts=True)
                common = rows[np.argsort(-counts, kind="stable")[:25]]
                drawn = [families.parents(row) for row in common]
                if heat > 1:  # heat adds idle parents at random, and `_promising` tries the best
                    drawn = [own for own in drawn if not set(own) > set(self.graph[node])]
                found |= {(node, own) for own in drawn}
        return found

    def _all_families(self) -> Families:
        size, sets, scores = self.data.size, [], []
        for node, current in enumerate(self.graph):
            others = np.append(np.delete(np.arange(size), node), -1)
            own = others[_all_subsets(size - 1)]
            allowed = np.append(self.knowledge.allowed[:, node], True)
            required = np.append(self.knowledge.required[:, node], False)
            own = own[allowed[own].all(axis=1) & (required[own].sum(axis=1) == required.sum())]
            own = np.pad(own, [(0, 0), (0, size - own.shape[1])], constant_values=-1)
            if len(current) > _most_parents(size - 1):
                own = np.vstack([own, [*current, *[-1] * (size - len(current))]])
            sets.append(own)
            scores.append(self.score(node, own))
        # A set that scores far below the empty one, or below the best allowed, is never drawn.
        keep = [s >= min(s[0], s.max()) - 30 for s in scores]
        return Families(
            np.vstack([s[k] for s, k in zip(sets, keep, strict=True)]),
            np.concatenate([s[k] for s, k in zip(scores, keep, strict=True)]),
            np.cumsum([0, *(k.sum() for k in keep)]),
        )

    def _refine(self) -> Families:
        """Fit the best graph's neighbours, find the best graph of all that is fitted, repeat."""
        for _ in range(_MAX_ROUNDS):
            wanted = self._rewirings()
            for node, own in enumerate(self.graph):
                if (node, own) not in self.expanded:
                    self.expanded.add((node, own))
                    more = [*self._promising(node, own), *self._left_in_residuals(node, own)]
                    wanted |= {(node, _with(own, {p})) for p in more}
            self._fit(wanted)
            before, families = self.graph, self._fitted_families()
            self.order, self.graph = families.best(self.order, self.rng)
            if self.graph == before:
                if not (self._forbid_contradicted() or self._pardon()):
                    break
                allowed = self.knowledge.allowed
                self.graph = [
                    tuple(p for p in own if allowed[p, node]) for node, own in enumerate(before)
                ]
                self._fit(set(enumerate(self.graph)))
        return self._fitted_families()

    def _fitted_families(self) -> Families:
        tables: list[dict[Parents, float]] = [{} for _ in self.graph]
        for (node, own), mechanism in self.fitted.items():
            if not self.contradicted or self._legal(node, own):
                tables[node][own] = mechanism.evidence - self.cost * len(own)
        return Families.of(tables)

    def _rewirings(self) -> set[Family]:
        """The parent sets that removing or reversing one edge calls for."""
        found: set[Family] = set()
        for effect, own in enumerate(self.graph):
            for cause in own:
                rest, above = tuple(p for p in own if p != cause), self.graph[cause]
                if not (self.shown[cause, effect] and self._indispensable(cause, effect)):
                    found.add((effect, rest))
                if self.shown[cause, effect]:
                    continue
                # Once the edge is turned, each end may need the other's parents, or lose its own.
                found |= {
                    (cause, _with(above, {effect})),
                    (cause, _with(above, {effect, *rest})),
                    (effect, _with(rest, set(above))),
                    (cause, _with(tuple(p for p in above if p not in rest), {effect})),
                }
        return found

    def _indispensable(self, cause: int, effect: int) -> bool:
        own = self.graph[effect]
        mechanism = self.fitted.get((effect, own))
        return isinstance(mechanism, Numeric) and (
            mechanism.reliance(own.index(cause), len(own)) > 100 + 0.15 * self.data.rows
        )

    def _promising(self, node: int, own: Parents) -> list[int]:
        """The few additions that the additive score does not rule out."""
        candidates = self.score.candidates[node].tolist()
        known = tuple(p for p in own if p in candidates)
        possible = self.knowledge.allowed[:, node] & ~self.shown[node]
        options = [p for p in candidates if p not in own and possible[p]]
        if self.data.size > EXACT_NODES:
            options = [p for p in options if self.order.index(p) < self.order.index(node)]
        scores = self.score(node, padded([*((*known, p) for p in options), known]))
        best = np.argsort(-scores[:-1], kind="stable")[:3]
        return [options[i] for i in best if scores[i] > scores[-1] - 5]

    def _left_in_residuals(self, node: int, own: Parents) -> list[int]:
        """Variables that seem to act on the node's noise, or together with one of its parents."""
        mechanism, data = self.fitted[node, own], self.data
        free = ~data.targeted[node]
        if not isinstance(mechanism, Numeric) or free.sum() < 30:
            return []
        centre, size, _ = mechanism.predict(data.features[list(own)])
        e = np.tanh((data.responses[node] - centre) / size / 2)
        signals = np.vstack([e, np.abs(e), *(e * bounded(data.features[p, 0]) for p in own)])
        signals = (signals - signals[:, free].mean(axis=1, keepdims=True)) * free
        signals /= np.linalg.norm(signals, axis=1, keepdims=True) + 1e-12
        strength: Array = ((data.features[:, :3] @ signals.T) ** 2).sum(axis=1).max(axis=1)
        strength[~self.knowledge.allowed[:, node] | self.shown[node]] = 0
        strength[list(own)] = 0
        if data.size > EXACT_NODES:
            strength[self.order[self.order.index(node) :]] = 0
        return [int(p) for p in np.argsort(-strength, kind="stable")[:4] if strength[p] > 12]

    def _fit(self, wanted: set[Family]) -> None:
        new = sorted(f for f in wanted if f not in self.fitted and self._legal(*f))
        groups = self.score.offsets.groups if self.score.offsets.size else None

        def fit(family: Family) -> Mechanism:
            return fit_mechanism(self.data, *family, groups)

        # numpy lets go of the interpreter only for long enough once there are many rows.
        with ThreadPoolExecutor(min(cores(), 8)) as pool:
            each = pool.map if self.data.rows > 4000 else map
            for start in range(0, len(new), 32):
                chunk = new[start : start + 32]
                self.fitted.update(zip(chunk, each(fit, chunk), strict=True))
                self.advance(len(chunk))


def _with(parents: Parents, more: set[int]) -> Parents:
    return tuple(sorted({*parents, *more}))


def _most_parents(others: int) -> int:
    return others if others <= 9 else 5 if others <= 12 else 4


@cache
def _all_subsets(others: int) -> Index:
    """In dictionary order, so that each set shares its beginning with the one before."""
    sizes = range(_most_parents(others) + 1)
    return padded(sorted(s for size in sizes for s in combinations(range(others), size)))
