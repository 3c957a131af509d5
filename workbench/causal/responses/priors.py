"""The response learner's prior on edges. Matrices are causes × names.

    prior = unmoved + (1 − unmoved) × direct × influence

Influence is the chance that perturbing the cause moves the effect, and direct the chance that
such a response passes through nothing else.
"""

import numpy as np
from scipy.special import expit, logit

from workbench.causal.data.study import Study
from workbench.causal.effects.responses import Responses
from workbench.causal.responses.covariation import Covariation
from workbench.causal.settings import Settings
from workbench.stats.arrays import Array, Index

_PRIOR_RESPONSES = 3
"""How many responses a prior share counts for beside those that were seen."""
_SPARE_REGULATORS = 10
"""How many more regulators may have been left alone than were perturbed."""
_LEAST_ABSENT = 1e-6


class EdgePrior:
    def __init__(self, study: Study, responses: Responses, settings: Settings) -> None:
        self._study, self._settings, self._idle = study, settings, ~responses.perturbed
        moved = responses.moved * ~responses.targeted
        self._tested = np.zeros((len(study.causes), len(study.names)))
        """The influence of each cause that was perturbed."""
        for condition, row in np.argwhere(responses.targeted[:, study.causes]):
            self._tested[row] = np.maximum(self._tested[row], moved[condition])
        self._influence = self._tested + self._untested_influence(moved)
        self.first = self._chances(settings.direct_share)

    def after(self, found: Array, nodes: Index, covariation: Covariation | None) -> Array:
        """The prior again, by empirical Bayes, once a first pass has `found` some nodes' causes."""
        settings, study, idle = self._settings, self._study, self._idle
        tested = self._tested * np.isin(np.arange(len(study.names)), nodes)
        # A regulator with many direct targets likely has more.
        hits = found * tested
        usual = _share(hits.sum(), tested.sum(), settings.direct_share)
        other_hits, others = (x.sum(axis=1, keepdims=True) - x for x in (hits, tested))
        direct = np.minimum(_share(other_hits, others, usual), settings.most_direct)
        if covariation:
            direct = expit(logit(direct) + covariation.edge_odds(found, tested, settings))
        # Two variables cannot each explain the other, unless a perturbation shows the loop.
        unshown = np.where(idle[study.causes, None], idle, tested < 1 / 2)
        absent = np.maximum(1 - study.reverse(found) * unshown, _LEAST_ABSENT)
        return np.asarray(self._chances(direct) * absent)

    def _chances(self, direct: Array | float) -> Array:
        settings, study = self._settings, self._study
        usual = settings.edge_chance(len(study.names))
        unmoved = settings.unmoved_share * usual
        untested = settings.idle_share * usual * self._idle[study.causes, None]
        return np.asarray(unmoved + (1 - unmoved) * direct * self._influence).clip(untested)

    def _untested_influence(self, moved: Array) -> Array:
        """That of the causes which nobody perturbed, from what `moved` (conditions × names).

        Such a cause may move a variable that responds along with it. If perturbing the variable
        moved the cause, that needs a loop, and those are as common as among the perturbed pairs.
        """
        study, settings, tested = self._study, self._settings, self._tested
        idle, opposite = self._idle[study.causes], study.reverse(tested)
        power = moved**4  # for a smooth maximum over the conditions
        together = np.minimum(power[:, study.causes[idle]].T @ power, 1) ** (1 / 4)
        loops = _share((tested * opposite).sum(), opposite[~idle].sum(), settings.unmoved_share)
        regulators = min(((~idle).sum() + _SPARE_REGULATORS) / max(idle.sum(), 1), 1)
        found = np.zeros(tested.shape)
        found[idle] = together * (1 - (1 - loops) * opposite[idle])
        return np.asarray(settings.untested_influence * regulators * found)


def _share(hits: Array, trials: Array, prior: Array | float) -> Array:
    """The posterior mean of a proportion."""
    return np.asarray((hits + _PRIOR_RESPONSES * prior) / (trials + _PRIOR_RESPONSES))
