"""The one rule for how sure an edge may be.

An edge starts unsure. It keeps the probability that its learner gave it only if it names what
bears it out, and that is its basis.
"""

import enum
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from workbench.causal.inference.analysis import Analysis
from workbench.causal.inference.slopes import Slopes
from workbench.causal.settings import Settings
from workbench.stats.arrays import Array, Mask

Bases = NDArray[np.int8]


class Basis(enum.IntEnum):
    """What an edge rests on. From `TIME` on, it fixes the direction."""

    NONE = 0
    SHAPE = 1
    TIME = 2
    COLLIDER = 3
    KNOWLEDGE = 4
    INVARIANCE = 5
    INSTRUMENT = 6
    INTERVENTION = 7


@dataclass(frozen=True, eq=False)
class Belief:
    """What a learner makes of the edges if its model is right. Matrices are causes × names."""

    probability: Array
    chosen: Mask
    """The edges of its best network."""
    directions: Bases
    """What each direction rests on, short of a test of the edge itself."""
    replicated: Mask | bool = False
    """The delayed edges that differences between series, or a long series itself, bear out."""
    drifting: bool = False
    """Whether any condition may shift any variable on its own. None is then an instrument."""
    noisy: bool = False
    """Whether readings are too noisy for a regression on a mediator to close its path."""


@dataclass(frozen=True, eq=False)
class Certainty:
    """What may be claimed of each edge. Matrices are causes × names."""

    probability: Array
    bases: Bases
    earned: Mask
    """The edges that may be sure."""


def certainty_of(analysis: Analysis, belief: Belief, slopes: Slopes) -> Certainty:
    study, settings, rules = analysis.study, analysis.settings, analysis.rules
    bases = belief.directions.copy()
    forced = (bases > Basis.TIME) & (not analysis.hidden_causes)
    if study.pooled:  # that most genes are no causes is our assumption, and not knowledge
        forced &= bases != Basis.KNOWLEDGE
    moved = _moved_by_cause(analysis)
    # A response on its way to a steady state is no test of a slope.
    instrumented = moved if belief.drifting or study.course else _followed(analysis, slopes)
    bases[study.reverse(instrumented | moved) & (bases < Basis.TIME)] = Basis.INVARIANCE
    bases[instrumented] = Basis.INSTRUMENT
    bases[moved] = Basis.INTERVENTION
    bases[rules.required] = Basis.KNOWLEDGE
    earned = moved | instrumented | forced | belief.replicated
    if belief.noisy:
        earned &= ~_short_cuts(belief.chosen)
    earned |= rules.required

    probability = np.where(earned, 1, settings.most_untested) * belief.probability
    # A direction that nothing fixes gets a limited share of the chance that the two are joined.
    loose = np.nonzero(np.maximum(bases, study.reverse(bases)) < Basis.TIME)
    own, opposite = belief.probability[loose], study.reverse(belief.probability)[loose]
    share = own / np.maximum(own + opposite, 1e-12)
    most = min(settings.most_by_shape, settings.most_untested)
    share = share.clip(min(1 - most, most), most)
    probability[loose] = np.minimum(own + opposite, 1) * share
    probability[~rules.allowed] = 0
    probability[rules.required] = 1
    return Certainty(probability, bases, earned)


def known_directions(analysis: Analysis) -> Bases:
    """The pairs whose direction the user or the design settles, or a perturbation of one end."""
    study, responses, rules = analysis.study, analysis.responses, analysis.rules
    bases = np.zeros(rules.allowed.shape, np.int8)
    bases[rules.allowed != study.reverse(rules.allowed)] = Basis.KNOWLEDGE
    # A perturbation that moved nothing, not even its target, may not have worked.
    worked = ~responses.silent | analysis.moved.any(axis=1, keepdims=True)
    acted = (responses.targeted & worked)[~analysis.effects.confounded].astype(np.float32)
    apart = acted[:, study.causes].T @ (1 - acted) > 0
    bases[apart | study.reverse(apart)] = Basis.INVARIANCE
    return bases


def leaning(probability: Array, settings: Settings) -> Mask:
    """The pairs for which the shape of the data favours one direction."""
    likelier = np.maximum(probability, probability.T)
    return np.asarray(likelier > settings.leaning * (probability + probability.T))


def _short_cuts(edges: Mask) -> Mask:
    """The pairs that a path of two or more edges joins, in a graph without loops."""
    paths = np.isfinite(csgraph.shortest_path(edges, unweighted=True))
    np.fill_diagonal(paths, False)
    return np.asarray(paths @ sparse.csr_array(edges, dtype=float) > 0)


def _moved_by_cause(analysis: Analysis) -> Mask:
    """Perturbing the cause, and nothing else, moved the effect."""
    return np.asarray((sparse.csr_array(analysis.sole_causes.T) @ analysis.moved) > 0)


def _followed(analysis: Analysis, slopes: Slopes) -> Mask:
    """A perturbation of measured targets moved the cause, and the effect followed as predicted.

    The perturbation is an instrument: no other target of it may be a cause of the effect. Over all
    the instruments, the edge must more than halve what the effect's other causes leave of its
    responses, so that one lucky instrument does not outvote the rest.
    """
    study, followed = analysis.study, np.zeros(analysis.rules.allowed.shape, bool)
    responses, moved = analysis.responses, analysis.moved
    unknown = [name in study.roots for name in study.names]
    usable = ~responses.targeted[:, unknown].any(axis=1)
    for effect, edges in slopes.by_effect().items():
        causes = slopes.edges[0, edges]
        rows = np.flatnonzero(usable & ~responses.targeted[:, effect])
        cells = np.ix_(rows, causes)
        parts = slopes.contributions(responses.activity[cells] * responses.scale[causes], edges)
        miss = responses.shift[rows, effect] * responses.scale[effect] - parts.sum(axis=1)
        targeted = responses.targeted[cells]
        only_path = targeted.sum(axis=1, keepdims=True) == targeted
        tests = only_path & (moved[cells] | targeted)
        left, without = (miss**2) @ tests, ((miss[:, None] + parts) ** 2 * tests).sum(axis=0)
        shown = (tests & moved[rows, effect, None]).any(axis=0)
        followed[np.searchsorted(study.causes, causes), effect] = shown & (4 * left < without)
    return followed
