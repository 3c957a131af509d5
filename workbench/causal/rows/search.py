"""Learns a posterior over graphs: a quick search over orders, then a thorough local refinement."""

from contextlib import AbstractContextManager
from dataclasses import replace
from enum import StrEnum
from functools import cache

import numpy as np
from scipy.special import logit
from threadpoolctl import ThreadpoolController

from workbench.causal.inference.analysis import Analysis
from workbench.causal.rows.additive import AdditiveScore, Offsets, edge_cost
from workbench.causal.rows.candidates import Candidates, Family
from workbench.causal.rows.contradictions import clearly_moved, made_by_repairs, stayed_put
from workbench.causal.rows.dataset import RowData
from workbench.causal.rows.forecast import forecast_of
from workbench.causal.rows.mechanism import Mechanisms, fit_logistic
from workbench.causal.rows.offsets import choose_offsets, offset_options
from workbench.causal.rows.orders import search_orders, suggested_order
from workbench.causal.rows.proxies import stand_in_among
from workbench.causal.rows.sampling import Families, Graph
from workbench.causal.rows.scores import FunctionScore, LocalScore, Parents, levels_of
from workbench.causal.rows.tables import TableScore, fit_table

_SHAPES_COST = 2.0
"""Nats that a table's edge pays, since it may take many shapes."""
_SMALL = 40
"""Up to this many variables, a search can afford restarts and a dense first graph."""
_RESTARTS = 2
_PLAUSIBLE = 40
"""The graphs that are drawn under the quick score, to have their mechanisms fitted."""
_MAX_ROUNDS = 40
_CELLS_FOR_THREADS = 5e7


class Objection(StrEnum):
    """Why an edge that fits the rows was ruled out."""

    CONTRADICTED = "intervening on the cause left the effect where it was"
    STAND_IN = "a richer function of the effect's other causes explains as much"
    REPAIRS = "only rows with an offset or a filled-in value show it"


class Search:
    """Finds a first `graph` when it is made, and `refine` finishes the work.

    A score of the user's replaces both of ours.
    """

    def __init__(self, analysis: Analysis, data: RowData) -> None:
        self.data, self._rng = data, np.random.default_rng(analysis.seed)
        rules = analysis.rules.among(range(data.size))
        self._rules = replace(rules, allowed=rules.allowed & ~data.roots)
        self.cost = edge_cost(data, data.settings.min_effect)
        self.bonus = np.nan_to_num(logit(rules.prior) + edge_cost(data, 0))
        """How much likelier than others each edge was said to be, in nats."""
        moved = clearly_moved(analysis)[: data.size, : data.size]
        self.shown = moved & ~moved.T
        """The pairs whose direction an experiment has shown, with causes as rows."""
        self.offsets = Offsets(data.conditions, 0.0)
        self.ruled_out: dict[tuple[int, int], Objection] = {}
        self._examined: set[Family] = set()
        self._expanded: set[Family] = set()
        self.order, self.graph = suggested_order(self.shown), Graph()
        with self._few_threads():
            if analysis.score:
                self._search(FunctionScore(analysis.score, data), _RESTARTS)
            elif not self._tables_fit():
                # Offsets that go unmodelled make the first graph dense, and a large search slow.
                none, *others = offset_options(data)
                first = others[0] if others and data.size > _SMALL else none
                likely = replace(rules, allowed=self._rules.allowed & ~self.shown.T)
                self._search(AdditiveScore(data, first, likely, self.cost))
        self.mechanisms = Mechanisms(data, None, tables=isinstance(self.score, TableScore))
        self.forecast = forecast_of(analysis, data, self.graph)
        self.noisy = self.forecast.excess > data.settings.most_excess

    def refine(self, *, quick: bool) -> None:
        """Find the best `graph`, and the scored `families` from which likely ones are drawn.

        Each round scores the graph's neighbours and takes the best graph of all that are scored.
        Once that stays the same, the edges that fail a test are ruled out, and the rounds go on.
        """
        with self._few_threads():
            thorough = isinstance(self.score, AdditiveScore) and not quick
            if isinstance(self.score, AdditiveScore):
                self._allow_for_offsets(self.score)
            if thorough:
                nearby = self._candidates.nearby().with_prior(self.bonus)
                drawn = nearby.sample(self.order, _PLAUSIBLE, self._rng)
                self._fit({family for picks in drawn for family in enumerate(nearby.graph(picks))})
            for _ in range(_MAX_ROUNDS):
                before = self.graph
                families = self._fit_changes() if thorough else self._candidates.nearby()
                self.families = families.with_prior(self.bonus)
                self.order, self.graph = self.families.best(self.order, self._rng)
                if self.graph == before and not self._rule_out(thorough=thorough):
                    break

    @property
    def _candidates(self) -> Candidates:
        return Candidates(self.score, self._rules, self.shown, self.graph, self.cost)

    def _few_threads(self) -> AbstractContextManager[object]:
        """While the matrices are small, BLAS threads only get in each other's way."""
        limits: AbstractContextManager[object]
        limits = _blas().limit(limits=1 if self.data.features.size < _CELLS_FOR_THREADS else None)
        return limits

    def _search(self, score: LocalScore, restarts: int = 0) -> None:
        starts = [
            self.order,
            *(self._rng.permutation(self.order).tolist() for _ in range(restarts)),
        ]
        self.score: LocalScore = score
        self.order, self.graph = search_orders(score, self._rules, self.shown, starts)

    def _tables_fit(self) -> bool:
        """If every variable is a category, search with tables, and see that they fit best."""
        data = self.data
        if not levels_of(data).all():
            return False
        # A table can be exact, so there is no misfit to allow for.
        cost = edge_cost(data, 0) + _SHAPES_COST
        plain = TableScore(data, self._rules, cost)
        self._search(plain, _RESTARTS)
        self._search(plain.smoothed_around(self.graph))
        lead = sum(
            table.evidence - fit_logistic(data, node, own, None).evidence
            for node, own in enumerate(self.graph)
            if len(own) > 1 and (table := fit_table(data, node, own))
        )
        if lead < 0 and data.size <= _SMALL:
            return False
        self.cost = cost
        return True

    def _allow_for_offsets(self, score: AdditiveScore) -> None:
        """Let the first graph tell how large the offsets are, and search again."""
        data = self.data
        self.offsets = choose_offsets(score, self.graph)
        if self.offsets.size:  # data that no graph explains whole have more slight misfits
            self.shown &= self.noisy  # a move may be an offset, unless noise accounts for those
            self.cost = edge_cost(data, 2 * data.settings.min_effect)
            self.mechanisms = Mechanisms(data, self.offsets.groups)
            score = score.under(self.offsets, self.cost)
        shown = [self.shown[p, node] for node, own in enumerate(self.graph) for p in own]
        restarts = _RESTARTS if data.size <= _SMALL and sum(shown) < len(shown) / 2 else 0
        if restarts or score is not self.score:
            self._search(score, restarts)

    def _fit(self, wanted: set[Family]) -> None:
        legal = self._candidates.legal
        self.mechanisms.fit_all(f for f in wanted - self.mechanisms.fitted.keys() if legal(*f))

    def _fit_changes(self) -> Families:
        """Fit the graph's neighbours, and return all the families that have been fitted."""
        candidates, new = self._candidates, set(enumerate(self.graph)) - self._expanded
        self._expanded |= new
        self._fit(new)
        self._fit({f for n, own in new for f in candidates.changes(n, self.mechanisms.of(n, own))})
        tables: list[dict[Parents, float]] = [{} for _ in self.graph]
        for (node, own), mechanism in self.mechanisms.fitted.items():
            if self._rules.allowed[list(own), node].all():
                tables[node][own] = mechanism.evidence - self.cost * len(own)
        return Families.of(tables)

    def _rule_out(self, *, thorough: bool) -> bool:
        """Forbid the edges that fail a test, and say whether there were any."""
        found: dict[tuple[int, int], Objection] = {}
        for effect, own in sorted(set(enumerate(self.graph)) - self._examined):
            self._examined.add((effect, own))
            if objection := self._objection(effect, thorough=thorough):
                found[objection[0], effect] = objection[1]
        for (cause, effect), reason in found.items():
            self._rules.allowed[cause, effect] = False
            if reason != Objection.CONTRADICTED and not self.shown[effect, cause]:
                self._rules.allowed[effect, cause] &= self._rules.required[effect, cause]
        allowed = self._rules.allowed
        self.graph = [tuple(p for p in own if allowed[p, n]) for n, own in enumerate(self.graph)]
        self.ruled_out |= found
        return bool(found)

    def _objection(self, effect: int, *, thorough: bool) -> tuple[int, Objection] | None:
        """One parent that fails a test. The others are tested again once it is gone."""
        data, own = self.data, self.graph[effect]
        if isinstance(self.score, FunctionScore):
            return None
        optional = [cause for cause in own if not self._rules.required[cause, effect]]
        if thorough:
            weakest = stand_in_among(optional, effect, self.graph, self.mechanisms, self.cost)
            if weakest is not None:
                return weakest, Objection.STAND_IN
        for cause in optional:
            tested = isinstance(self.score, AdditiveScore) and not self.shown[cause, effect]
            if tested and stayed_put(data, cause, effect, own, self.offsets):
                return cause, Objection.CONTRADICTED
            if made_by_repairs(self.mechanisms, self.graph, cause, effect):
                return cause, Objection.REPAIRS
        return None


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
