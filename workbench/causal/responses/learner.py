"""The response learner: Bayesian variable selection on what moved between conditions.

It works on the effects of perturbations and not on rows, so noise and hidden causes within a
condition cannot make an edge where nothing responded. No order is assumed, so feedback loops need
nothing extra.
"""

from functools import cached_property, partial

import networkx as nx
import numpy as np

from workbench.causal.effects.responses import Responses
from workbench.causal.inference.analysis import Edge
from workbench.causal.inference.certainty import Belief, known_directions
from workbench.causal.inference.network import likely_edges
from workbench.causal.inference.slopes import Slopes
from workbench.causal.inference.steady import SteadyModel
from workbench.causal.responses.covariation import Covariation
from workbench.causal.responses.edges import ResponseSearch
from workbench.causal.responses.regression import weights_of
from workbench.core.text import listed
from workbench.stats.arrays import Index, Mask


class ResponseModel(SteadyModel):
    name = "responses"

    @cached_property
    def _responses(self) -> Responses:
        """With any drift added to their errors."""
        drift = self.analysis.drift
        return Responses.of(self.study, self.effects, drift) if drift else self.analysis.responses

    @cached_property
    def belief(self) -> Belief:
        probability = ResponseSearch(self.analysis, self._responses).probability(self._covariation)
        probability *= self.settings.most_by_responses
        chosen = likely_edges(self.study, probability) | self.analysis.rules.required
        directions, drifting = known_directions(self.analysis), bool(self.analysis.drift)
        return Belief(probability, chosen, directions, drifting=drifting)

    @cached_property
    def _covariation(self) -> Covariation | None:
        return Covariation.of(self.study)

    def slopes_of(self, directed: Mask, undirected: Mask) -> Slopes:
        fit = partial(weights_of, self._responses, self.settings)
        return Slopes.fitted(self.study, fit, directed, undirected)

    def slopes_without(self, conditions: Index, edges: Mask) -> Slopes:
        rest = self._responses.without(np.isin(np.arange(len(self.effects.shift)), conditions))
        return Slopes.fitted(
            self.study, partial(weights_of, rest, self.settings), edges, edges & False
        )

    @property
    def assumptions(self) -> list[str]:
        study, responses, notes = self.study, self.analysis.responses, []
        if self.analysis.drift:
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
        responses, within, names = self.analysis.responses, self._covariation, self.study.names
        if within is None:
            return []
        worked = (responses.targeted & ~responses.silent)[~self.effects.confounded].any(axis=0)
        worked &= responses.modelled
        dependent = np.abs(within.correlation) > self.settings.least_dependence(within.freedom)
        moved = self.analysis.sole_causes.T @ self.analysis.moved
        suspects = dependent & ~moved & ~moved.T & np.outer(worked, worked)
        graph = nx.from_numpy_array(self.belief.chosen, create_using=nx.DiGraph)
        above = {node: {node, *nx.ancestors(graph, node)} for node in np.flatnonzero(worked)}
        pairs = np.argwhere(np.triu(suspects, 1))
        return [(names[a], names[b]) for a, b in pairs if not above[a] & above[b]]
