"""The response learner: Bayesian variable selection on what moved between conditions.

It works on the effects of perturbations and not on rows, so noise and hidden causes within a
condition do not bias it. No order is assumed, so feedback loops need nothing extra.
"""

from functools import cached_property, partial
from itertools import combinations

import networkx as nx
import numpy as np

from workbench.causal.inference.analysis import Edge
from workbench.causal.inference.certainty import Belief, known_directions
from workbench.causal.inference.network import likely_edges
from workbench.causal.inference.slopes import Slopes
from workbench.causal.inference.steady import SteadyModel
from workbench.causal.responses.priors import ResponseRegression
from workbench.causal.responses.regression import weights_of
from workbench.core.text import listed
from workbench.stats.arrays import Array, Index, Mask, numbered
from workbench.stats.regression import Span

_MOST_PAIRED = 60


class ResponseModel(SteadyModel):
    name = "responses"

    @cached_property
    def regression(self) -> ResponseRegression:
        return ResponseRegression(self.analysis)

    @cached_property
    def belief(self) -> Belief:
        study, probability = self.study, self.regression.probability()
        # Two variables that only explain each other's responses are one link, not a loop.
        opposite, idle = study.reverse(probability), ~self.analysis.responses.perturbed
        circle = np.ix_(idle[study.causes], idle)
        own, other = probability[circle], opposite[circle]
        probability[circle] *= np.maximum(own, other) / np.maximum(own + other, 1e-12)
        probability *= self._unmediated()
        chosen = likely_edges(study, probability) | self.analysis.rules.required
        probability *= self.settings.most_by_responses
        directions, drifting = known_directions(self.analysis), bool(self.regression.drift)
        return Belief(probability, chosen, directions, drifting=drifting)

    def _unmediated(self) -> Array | float:
        """How far each edge is clear of mediators that nobody perturbed (causes × names).

        A perturbation that moves many of those shows what lies downstream, but hardly what is
        direct. In a whole screen, only the perturbed genes are taken to be causes.
        """
        if self.study.pooled:
            return 1.0
        idle = self.regression.influence * ~self.analysis.responses.perturbed
        share = (idle.sum(axis=1, keepdims=True) - idle) / len(idle)
        return np.asarray(1 - np.maximum(share - self.settings.idle_responders, 0))

    def slopes_of(self, directed: Mask, undirected: Mask) -> Slopes:
        fit = partial(weights_of, self.regression.responses, self.settings)
        return Slopes.fitted(self.study, fit, directed, undirected)

    def slopes_without(self, conditions: Index, edges: Mask) -> Slopes:
        responses = self.regression.responses
        rest = responses.without(np.isin(np.arange(len(responses.shift)), conditions))
        return Slopes.fitted(
            self.study, partial(weights_of, rest, self.settings), edges, edges & False
        )

    @property
    def assumptions(self) -> list[str]:
        study, responses, notes = self.study, self.analysis.responses, []
        if self.regression.drift:
            notes.append(
                "Every condition strays a little, as with batch effects, so small responses were "
                "not taken for edges."
            )
        if silent := [study.names[node] for node in np.flatnonzero(responses.silent.any(axis=0))]:
            notes.append(
                f"The readings of {listed(silent, 6)} did not follow their perturbations, so each "
                "label stood for its target's activity. actions= says which way a label acts."
            )
        if nominal := [name for name, column in study.columns.items() if column.nominal]:
            notes.append(
                f"Categories have no direction to respond in, and no edges: {listed(nominal, 6)}."
            )
        return notes

    @cached_property
    def confounded(self) -> list[Edge]:
        """Perturbed variables that vary together within conditions, with no path to explain it."""
        study, responses, graph = self.study, self.analysis.responses, self.answer
        worked = np.asarray(
            (responses.targeted & ~responses.silent)[~self.effects.confounded].any(axis=0)
        )
        names = [n for n in study.columns if worked[study.place[n]] and n not in study.roots]
        names = [name for name in names if not study.columns[name].nominal]
        if study.pooled or not 2 <= len(names) <= _MOST_PAIRED:
            return []
        rows = np.all([study.columns[name].present for name in names], axis=0)
        if rows.sum() <= len(study.design.conditions):
            return []
        span = Span(
            rows.sum(),
            (numbered(study.design.condition[rows]), *(numbered(b[rows]) for b in study.batches)),
        )
        span = span.plus(study.covariates[:, rows].T)
        left = np.column_stack([self._residual(name, span, rows) for name in names])
        left /= np.linalg.norm(left, axis=0) + 1e-300
        least = self.settings.least_dependence(max(span.freedom, 1))
        above = [{name, *nx.ancestors(graph, name)} for name in names]
        alone = responses.targeted.sum(axis=1) == 1
        moved = responses.targeted[alone].T @ self.analysis.moved[alone]
        places = [study.place[name] for name in names]
        return [
            (names[a], names[b])
            for a, b in combinations(range(len(names)), 2)
            if abs(left[:, a] @ left[:, b]) > least
            and not (
                above[a] & above[b] or moved[places[a], places[b]] or moved[places[b], places[a]]
            )
        ]

    def _residual(self, name: str, span: Span, rows: Mask) -> Array:
        """What a variable's causes leave of it, in the rows that left it alone."""
        study, node = self.study, self.study.place[name]
        causes = [study.names[cause] for cause in np.flatnonzero(self.belief.chosen[:, node])]
        free = ~study.design.acted_on(name)[rows]
        for cause in (cause for cause in causes if cause in study.columns):
            values = study.readings(cause)[rows]
            span = span.plus((np.nan_to_num(values, nan=float(np.nanmean(values))) * free)[:, None])
        return np.asarray(span.residual(study.readings(name)[rows]) * free)
