"""Runs the response model's regression for every variable."""

from dataclasses import replace

import numpy as np
from scipy.special import logit

from workbench.causal.effects.responses import Responses
from workbench.causal.inference.analysis import Analysis
from workbench.causal.inference.selection import Selection, prior_odds
from workbench.causal.responses.covariation import Covariation
from workbench.causal.responses.priors import EdgePrior
from workbench.causal.responses.regression import SHARED, select_causes
from workbench.core.progress import track
from workbench.stats.arrays import Array, Index

_SAMPLED_VARIABLES = 25
_FIRST_PASS = 1000
"""The most variables from which the prior is estimated."""
_HOPELESS = -7.0
"""The log odds, on its own, under which a whole screen's cause is not tried for a gene."""


class ResponseSearch:
    """Each variable's posterior over its causes."""

    def __init__(self, analysis: Analysis, responses: Responses) -> None:
        self._settings, self._rules, self._study = analysis.settings, analysis.rules, analysis.study
        if not analysis.effects.replicated:
            freedom = self._settings.unreplicated_freedom
            self._settings = replace(self._settings, noise_freedom=freedom)
        self._responses, self._activity = responses, responses.activity[:, self._study.causes]
        self._squares = self._activity**2
        design = self._study.design
        genetic = self._study.is_screen and all(p.kind for p in design.perturbations)
        self._may_share = genetic and len(design.causes) >= self._settings.fewest_sharing
        self._nodes = np.flatnonzero(self._rules.allowed.any(axis=0) & responses.modelled)

    def probability(self, covariation: Covariation | None) -> Array:
        """Each edge's, in two passes. The first shows which kinds of response are direct."""
        prior = EdgePrior(self._study, self._responses, self._settings)
        share = self._off_target_share(prior.first)
        sampled = self._nodes[:: 1 + len(self._nodes) // _FIRST_PASS]
        first = self._pass(sampled, prior.first, share)
        return self._pass(self._nodes, prior.after(first, sampled, covariation), share)

    def _off_target_share(self, chances: Array) -> float:
        """A larger share is tried for as long as it raises the evidence of some clear variables."""
        settings, responses = self._settings, self._responses
        clarity = ((responses.activity / responses.error) ** 2 * ~responses.targeted).sum(axis=0)
        ranks = np.argsort(-clarity[self._nodes].round(6), kind="stable")[: 4 * _SAMPLED_VARIABLES]
        sampled = self._nodes[ranks[:: 1 + len(ranks) // _SAMPLED_VARIABLES]].tolist()
        best, top = 0.0, -np.inf
        for share in settings.off_target_shares:
            total = sum(self._select(n, chances[:, n], share)[1].evidence for n in sampled)
            if total < top + settings.off_target_evidence:
                break
            best, top = share, total
        return best

    def _pass(self, nodes: Index, chances: Array, share: float) -> Array:
        probability = np.zeros(chances.shape)
        for node in track(nodes.tolist(), "Explaining responses"):
            rows, found = self._select(node, chances[:, node], share)
            probability[rows, node] = found.probability[: len(rows)]
        return probability

    def _select(self, node: int, chances: Array, share: float) -> tuple[Index, Selection]:
        """The candidates that explain most on their own, and the posterior over them.

        A candidate's merit is its prior log odds plus about the nats that its slope alone gains.
        """
        settings, responses, causes = self._settings, self._responses, self._study.causes
        odds = np.where(responses.modelled[causes], prior_odds(self._rules, node, chances), -np.inf)
        y = responses.shift[:, node]
        weights = ~responses.targeted[:, node] / (
            responses.error[:, node] ** 2 + (settings.curvature * y) ** 2
        )
        merit = _gain(weights * y @ self._activity, weights @ self._squares) + odds
        hopeful = np.flatnonzero(merit > (_HOPELESS if self._study.pooled else -np.inf))
        rows = hopeful[np.argsort(-merit[hopeful].round(6), kind="stable")[: settings.candidates]]
        tried, odds, shared = causes[rows], odds[rows], logit(settings.shared_chance)
        if self._may_share and len(rows) and _gain(weights @ y, weights.sum()) + shared > 0:
            tried, odds = np.r_[tried, SHARED], np.r_[odds, shared]
        return rows, select_causes(responses, node, tried, odds, settings, share)


def _gain(moment: Array, precision: Array) -> Array:
    """The nats that a slope gains, under a prior with a precision of 2."""
    return np.asarray(moment**2 / (precision + 2) / 2)
