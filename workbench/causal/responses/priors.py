"""Runs the response model's regression for every variable, with priors that are learnt from all."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from workbench.causal.effects.estimates import Effects
from workbench.causal.effects.responses import Responses
from workbench.causal.effects.shrinkage import drift_of
from workbench.causal.inference.analysis import Analysis
from workbench.causal.inference.selection import Selection, prior_odds
from workbench.causal.responses.regression import select_causes
from workbench.core.progress import track
from workbench.stats.arrays import Array, Index, Mask

_SAMPLED_VARIABLES = 25
_FIRST_PASS = 1000
"""The most variables from which each regulator's share of direct targets is estimated."""
_PRIOR_RESPONSES = 3
"""How many responses `direct_share` counts for beside a regulator's own."""
_HOPELESS = -7.0
"""The log odds, on its own, under which a whole screen's cause is not tried for a gene."""


class ResponseRegression:
    """Each variable's regression on the others' responses, with its priors."""

    def __init__(
        self, analysis: Analysis, effects: Effects | None = None, allowed: Mask | bool = True
    ) -> None:
        """Other `effects` may be regressed than the study's, and on only the `allowed` names."""
        self._settings, self._rules, self._study = analysis.settings, analysis.rules, analysis.study
        plain = Responses.of(self._study, effects) if effects else analysis.responses
        effects, causes = effects or analysis.effects, self._study.causes
        free = ~plain.targeted & (plain.noise > 1e-6) & plain.modelled
        free &= ~effects.confounded[:, None]
        replicated = effects.rows.mean() > 1
        if not replicated:
            halved = self._settings.noise_freedom // 4 * 2 + 1
            self._settings = replace(self._settings, noise_freedom=halved)
        noise = np.broadcast_to(plain.noise, free.shape)[free]
        self.drift = (
            drift_of(plain.shift[free] / noise, plain.error[free] / noise) if replicated else 0.0
        )
        self.responses = Responses.of(self._study, effects, self.drift) if self.drift else plain
        responses = self.responses
        self._possible = (responses.modelled & allowed)[causes]
        self._perturbed = responses.perturbed
        self._activity = responses.activity[:, causes]
        self._squares = self._activity**2
        self.influence = np.zeros(self._rules.allowed.shape)
        """The chance that perturbing each cause moved each variable."""
        for k, row in np.argwhere(responses.targeted[:, causes]):
            moved = responses.moved[k] * ~responses.targeted[k]
            self.influence[row] = np.maximum(self.influence[row], moved)
        self._clarity = (
            ((responses.activity / responses.error) ** 2 * ~responses.targeted).sum(axis=0).round(6)
        )
        self.nodes = np.flatnonzero(self._rules.allowed.any(axis=0) & responses.modelled)

    def evidence(self, nodes: Sequence[int], share: float) -> float:
        """The log predictive density of some variables' responses, with this off-target share."""
        direct = np.full(len(self.influence), self._settings.direct_share)
        return sum(self._select(node, direct, share)[1].evidence for node in nodes)

    def clearest(self, count: int) -> list[int]:
        """The variables whose responses stand farthest out of their errors."""
        return list(self.nodes[np.argsort(-self._clarity[self.nodes], kind="stable")][:count])

    def _off_target_share(self) -> float:
        """A larger share is tried for as long as it raises the evidence of some variables."""
        responsive = self.clearest(4 * _SAMPLED_VARIABLES)
        sampled = responsive[:: 1 + len(responsive) // _SAMPLED_VARIABLES]
        best, top = 0.0, -np.inf
        for share in self._settings.off_target_shares:
            if (total := self.evidence(sampled, share)) < top + self._settings.off_target_evidence:
                break
            best, top = share, total
        return best

    def probability(self) -> Array:
        """Each edge's, in two passes: a regulator with many direct targets likely has more."""
        share, usual = self._off_target_share(), self._settings.direct_share
        first, influence = self.nodes, self.influence
        if len(first) > _FIRST_PASS:
            first = first[:: 1 + len(first) // _FIRST_PASS]
            influence = influence * np.isin(np.arange(len(self._study.names)), first)
        hits = self._pass(first, np.broadcast_to(usual, influence.shape), share) * influence
        usual = (hits.sum() + _PRIOR_RESPONSES * usual) / (influence.sum() + _PRIOR_RESPONSES)
        other_hits = hits.sum(axis=1, keepdims=True) - hits + _PRIOR_RESPONSES * usual
        others = influence.sum(axis=1, keepdims=True) - influence + _PRIOR_RESPONSES
        direct = np.minimum(other_hits / others, self._settings.most_direct)
        return self._pass(self.nodes, direct, share)

    def _pass(self, nodes: Index, direct: Array, share: float) -> Array:
        probability = np.zeros(self.influence.shape)
        for node in track(nodes.tolist(), "Explaining responses"):
            rows, found = self._select(node, direct[:, node], share)
            probability[rows, node] = found.probability
        return probability

    def _select(self, node: int, direct: Array, share: float) -> tuple[Index, Selection]:
        """The candidates that explain most on their own, and the posterior over them."""
        settings, responses, causes = self._settings, self.responses, self._study.causes
        odds = np.where(
            self._possible, prior_odds(self._rules, node, self._prior(node, direct)), -np.inf
        )
        y = responses.shift[:, node]
        weights = ~responses.targeted[:, node] / (
            responses.error[:, node] ** 2 + (settings.curvature * y) ** 2
        )
        merit = (weights * y @ self._activity) ** 2 / (weights @ self._squares + 2) / 2 + odds
        tried = np.flatnonzero(merit > (_HOPELESS if self._study.pooled else -np.inf))
        rows = tried[np.argsort(-merit[tried].round(6), kind="stable")[: settings.candidates]]
        return rows, select_causes(responses, node, causes[rows], odds[rows], settings, share)

    def _prior(self, node: int, direct: Array) -> Array:
        """The chance of each cause's edge to a variable, before its responses are regressed."""
        settings, causes = self._settings, self._study.causes
        base = settings.edge_chance(len(self._study.names))
        perturbed = self._perturbed[causes]
        tested = settings.unmoved_share * base + direct * self.influence[:, node]
        chances = np.where(perturbed, tested, settings.idle_share * base)
        if not self._perturbed[node] and not self._study.pooled:
            # Noise grows along a path, so the clearer of two idle variables is the likelier cause.
            dimmer = ~perturbed & (self._clarity < self._clarity[node]) & self._rules.allowed[node]
            chances[dimmer] *= settings.unmoved_share
        return chances
