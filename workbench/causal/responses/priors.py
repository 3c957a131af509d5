"""Runs the response model's regression for every variable, with priors that are learnt from all."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from workbench.causal.effects.responses import Responses
from workbench.causal.inference.analysis import Analysis
from workbench.causal.inference.selection import Selection, prior_odds
from workbench.causal.responses.covariation import Covariation
from workbench.causal.responses.regression import SHARED, select_causes
from workbench.core.progress import track
from workbench.stats.arrays import Array, Index

_SAMPLED_VARIABLES = 25
_FIRST_PASS = 1000
"""The most variables from which each regulator's share of direct targets is estimated."""
_PRIOR_RESPONSES = 3
"""How many responses `direct_share` counts for beside a regulator's own."""
_SPARE_REGULATORS = 10
"""How many more regulators may have been left alone than were perturbed."""
_FEWEST_SHARING = 3
_LEAST_ABSENT = 1e-6
_HOPELESS = -7.0
"""The log odds, on its own, under which a whole screen's cause is not tried for a gene."""


class ResponseRegression:
    """Each variable's regression on the others' responses, with its priors."""

    def __init__(self, analysis: Analysis) -> None:
        self._settings, self._rules, self._study = analysis.settings, analysis.rules, analysis.study
        effects, causes, responses = analysis.effects, self._study.causes, analysis.responses
        if effects.rows.mean() <= 1:
            freedom = self._settings.unreplicated_freedom
            self._settings = replace(self._settings, noise_freedom=freedom)
        if analysis.drift:
            responses = Responses.of(self._study, effects, analysis.drift)
        self.responses = responses
        self._activity = responses.activity[:, causes]
        self._squares = self._activity**2
        self._tested = np.zeros(self._rules.allowed.shape)
        """The chance that perturbing each cause moved each variable."""
        for k, row in np.argwhere(responses.targeted[:, causes]):
            moved = responses.moved[k] * ~responses.targeted[k]
            self._tested[row] = np.maximum(self._tested[row], moved)
        self._influence = self._tested + self._untested_influence()
        self._may_share = self._study.is_screen and responses.perturbed.sum() >= _FEWEST_SHARING
        self._nodes = np.flatnonzero(self._rules.allowed.any(axis=0) & responses.modelled)

    def _off_target_share(self) -> float:
        """A larger share is tried for as long as it raises the evidence of some clear variables."""
        settings, responses = self._settings, self.responses
        clarity = ((responses.activity / responses.error) ** 2 * ~responses.targeted).sum(axis=0)
        ranks = np.argsort(-clarity[self._nodes].round(6), kind="stable")[: 4 * _SAMPLED_VARIABLES]
        sampled = self._nodes[ranks[:: 1 + len(ranks) // _SAMPLED_VARIABLES]].tolist()
        chances, best, top = self._prior(settings.direct_share), 0.0, -np.inf
        for share in settings.off_target_shares:
            total = sum(self._select(n, chances[:, n], share)[1].evidence for n in sampled)
            if total < top + settings.off_target_evidence:
                break
            best, top = share, total
        return best

    def probability(self, covariation: Covariation | None) -> Array:
        """Each edge's, in two passes. The first shows which kinds of response are direct."""
        settings, study, share = self._settings, self._study, self._off_target_share()
        sampled = self._nodes[:: 1 + len(self._nodes) // _FIRST_PASS]
        first = self._pass(sampled, self._prior(settings.direct_share), share)
        tested = self._tested * np.isin(np.arange(len(study.names)), sampled)
        # A regulator with many direct targets likely has more.
        hits, usual = first * tested, settings.direct_share
        usual = (hits.sum() + _PRIOR_RESPONSES * usual) / (tested.sum() + _PRIOR_RESPONSES)
        other_hits = hits.sum(axis=1, keepdims=True) - hits + _PRIOR_RESPONSES * usual
        others = tested.sum(axis=1, keepdims=True) - tested + _PRIOR_RESPONSES
        direct = np.minimum(other_hits / others, settings.most_direct)
        if covariation:
            direct = expit(logit(direct) + covariation.edge_odds(first, tested, settings))
        # Two variables cannot each explain the other, unless a perturbation shows the loop.
        idle = ~self.responses.perturbed
        opposite = study.reverse(first) * np.where(idle[study.causes, None], idle, tested < 1 / 2)
        chances = self._prior(direct) * np.maximum(1 - opposite, _LEAST_ABSENT)
        return self._pass(self._nodes, chances, share)

    def _prior(self, direct: Array | float) -> Array:
        """The chance of each edge, if this share of the responses to its cause is `direct`."""
        unmoved = self._settings.unmoved_share * self._settings.edge_chance(len(self._study.names))
        return np.asarray(unmoved + (1 - unmoved) * direct * self._influence)

    def _untested_influence(self) -> Array:
        """The chance that each cause which nobody perturbed would move each variable.

        It may, if the two respond to the same perturbation. If perturbing the variable moved the
        cause, that needs a loop, and those are as common as among the perturbed pairs.
        """
        responses, settings, tested = self.responses, self._settings, self._tested
        idle, opposite = ~responses.perturbed[self._study.causes], self._study.reverse(tested)
        moved = (responses.moved * ~responses.targeted) ** 4  # a smooth maximum over conditions
        together = np.minimum(moved[:, self._study.causes[idle]].T @ moved, 1) ** (1 / 4)
        loops = ((tested * opposite).sum() + _PRIOR_RESPONSES * settings.unmoved_share) / (
            opposite[~idle].sum() + _PRIOR_RESPONSES
        )
        regulators = min(((~idle).sum() + _SPARE_REGULATORS) / max(idle.sum(), 1), 1)
        found = np.zeros(tested.shape)
        found[idle] = together * (1 - (1 - loops) * opposite[idle])
        return np.asarray(settings.untested_influence * regulators * found)

    def _pass(self, nodes: Index, chances: Array, share: float) -> Array:
        probability = np.zeros(chances.shape)
        for node in track(nodes.tolist(), "Explaining responses"):
            rows, found = self._select(node, chances[:, node], share)
            probability[rows, node] = found.probability[: len(rows)]
        return probability

    def _select(self, node: int, chances: Array, share: float) -> tuple[Index, Selection]:
        """The candidates that explain most on their own, and the posterior over them."""
        settings, responses, causes = self._settings, self.responses, self._study.causes
        odds = np.where(responses.modelled[causes], prior_odds(self._rules, node, chances), -np.inf)
        y = responses.shift[:, node]
        weights = ~responses.targeted[:, node] / (
            responses.error[:, node] ** 2 + (settings.curvature * y) ** 2
        )
        merit = (weights * y @ self._activity) ** 2 / (weights @ self._squares + 2) / 2 + odds
        tried = np.flatnonzero(merit > (_HOPELESS if self._study.pooled else -np.inf))
        rows = tried[np.argsort(-merit[tried].round(6), kind="stable")[: settings.candidates]]
        tried, odds, shared = causes[rows], odds[rows], logit(settings.shared_chance)
        if self._may_share and len(rows) and (weights @ y) ** 2 / (weights.sum() + 2) / 2 > -shared:
            tried, odds = np.r_[tried, SHARED], np.r_[odds, shared]
        return rows, select_causes(responses, node, tried, odds, settings, share)
