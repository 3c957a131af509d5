"""The one table from design and kind of outcome to estimator. The manual prints it."""

import enum
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from workbench.stats.columns import MIN_ROWS, Kind
from workbench.tables.claim import RelationshipClaim
from workbench.tables.estimators import arms, logistic, rates, slopes, staggered, survival
from workbench.tables.estimators.effect import Effect, Levels
from workbench.tables.outcomes import OutcomeKind, outcome_of
from workbench.tables.sample import Sample

Estimator: TypeAlias = Callable[[Sample, RelationshipClaim, Levels], Effect]
Ratios: TypeAlias = Callable[[Sample, RelationshipClaim, Levels], dict[str, Effect]]


class DesignKind(enum.StrEnum):
    """Rows, clusters and blocks share their estimators: they differ in `Sample.assignment`."""

    GROUPS = "rows, clusters or blocks"
    MATCHED = "matched sets"
    STAGGERED = "a panel in which treatment starts"
    INSTRUMENT = "an instrument"
    FRONT_DOOR = "a front door"


@dataclass(frozen=True)
class Rule:
    """`ratios` adds figures to a ruling that do not bear on its verdict."""

    designs: Collection[DesignKind]
    outcomes: Collection[OutcomeKind]
    method: str
    estimator: Estimator
    ratios: Ratios | None = None


def _difference(sample: Sample, claim: RelationshipClaim, levels: Levels) -> Effect:
    """A difference of means for labels, and a slope for numbers."""
    x = sample.x
    if x.levels:
        return arms.compare_arms(sample, claim, levels)
    if x.kind != Kind.BINARY:
        return slopes.slope(sample)
    # Two doses are two arms, with the effect for one unit.
    found, gap = arms.compare_arms(replace(sample, x=x.as_labels()), claim), np.ptp(x.values)
    ratios = {name: _per(ratio, gap) for name, ratio in found.ratios.items()}
    return replace(_per(found, gap), contrast="", levels=None, ratios=ratios)


def _per(effect: Effect, gap: float) -> Effect:
    return replace(effect, value=float(effect.value / gap), error=float(effect.error / gap))


_COMPARED = (DesignKind.GROUPS, DesignKind.MATCHED)
_PLAIN = (OutcomeKind.MEASUREMENT, OutcomeKind.CHANCE, OutcomeKind.COUNT)
RULES = (
    Rule(_COMPARED, [OutcomeKind.MEASUREMENT], "Regression adjustment", _difference),
    Rule(
        [DesignKind.GROUPS],
        [OutcomeKind.CHANCE],
        "Regression adjustment, with risk and odds ratios",
        _difference,
        logistic.odds_ratio,
    ),
    Rule(
        [DesignKind.MATCHED],
        [OutcomeKind.CHANCE],
        "Regression adjustment, with the odds ratio of a conditional logistic regression",
        _difference,
        logistic.conditional_odds_ratio,
    ),
    Rule(
        _COMPARED,
        [OutcomeKind.COUNT],
        "Regression adjustment, with the rate ratio of a Poisson regression",
        _difference,
        rates.ratio_of_counts,
    ),
    Rule(_COMPARED, [OutcomeKind.RATE], "Poisson regression", rates.rate_ratio),
    Rule(
        _COMPARED, [OutcomeKind.TIME], "Cox regression, stratified by block", survival.hazard_ratio
    ),
    Rule(
        [DesignKind.STAGGERED],
        [*_PLAIN, OutcomeKind.RATE],
        "Comparison with the units not yet treated",
        staggered.not_yet_treated,
    ),
    Rule([DesignKind.INSTRUMENT], _PLAIN, "Two-stage least squares", slopes.two_stage),
    Rule([DesignKind.FRONT_DOOR], _PLAIN, "Pearl's front-door formula", slopes.front_door),
)


def design_of(sample: Sample, claim: RelationshipClaim) -> DesignKind:
    if claim.instruments:
        return DesignKind.INSTRUMENT
    if claim.front_door:
        return DesignKind.FRONT_DOOR
    if sample.since_start is not None:
        return DesignKind.STAGGERED
    return DesignKind.MATCHED if sample.matched else DesignKind.GROUPS


def rule_for(sample: Sample, claim: RelationshipClaim) -> Rule:
    """The pairs that have no rule are refused with the design, in `design.resolved`."""
    design, outcome = design_of(sample, claim), outcome_of(sample)
    return next(rule for rule in RULES if design in rule.designs and outcome in rule.outcomes)


def measure(sample: Sample, claim: RelationshipClaim, levels: Levels = None) -> Effect:
    """The effect in a sample. For a cause of labels it is from `levels[0]` to `levels[1]`."""
    x = sample.x
    if sample.rows < MIN_ROWS or not np.ptp(x.values) or not np.ptp(sample.y.values):
        return Effect()
    found = rule_for(sample, claim).estimator(sample, claim, levels)
    if not found.method:
        return found
    if not x.levels:
        return replace(found, contrast=f"One unit more of {x.name}")
    if not found.contrast:
        low, high = (x.levels[int(value)] for value in np.unique(x.values))
        found = replace(found, contrast=f"{x.name} = {high} against {low}")
    return replace(found, limit=1 + 1e-9) if sample.y.levels else found


def with_ratios(sample: Sample, claim: RelationshipClaim, effect: Effect) -> Effect:
    """The effect with the ratios that take a fit of their own."""
    ratios = rule_for(sample, claim).ratios
    if ratios is None or not effect.known:
        return effect
    added = {name: r for name, r in ratios(sample, claim, effect.levels).items() if r.known}
    return replace(effect, ratios=effect.ratios | added)
