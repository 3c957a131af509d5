"""Censored times: Cox's proportional hazards model, with Efron's rule for ties.

With entry times it is Andersen and Gill's (1982) model, which takes late entry, a cause that
changes over time, and repeated events.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from workbench.core.records import Check
from workbench.stats.bases import expand
from workbench.stats.columns import Array, ranks
from workbench.stats.regression import MIN_FREEDOM, LeastSquares, Span
from workbench.stats.sandwich import Error
from workbench.tables.claim import RelationshipClaim
from workbench.tables.estimators.effect import (
    LOG_HAZARD,
    Effect,
    Levels,
    cause_block,
    contrasts,
    no_estimate,
)
from workbench.tables.estimators.likelihood import fit_likelihood, model_contrasts, regressors
from workbench.tables.follow_up import RiskSets
from workbench.tables.sample import Sample

_MIN_EVENTS = 10
"""Fewer cannot show whether the ratio changes with time."""
_CHANGES = 0.01


def hazard_ratio(sample: Sample, claim: RelationshipClaim, levels: Levels = None) -> Effect:
    """The log hazard ratio. Blocks are strata, so matched sets give the conditional ratio."""
    if sample.x.levels and np.bincount(sample.x.codes, sample.events).min() == 0:
        why = f"Under one label of {sample.x.name} no row had the event, so no hazard ratio exists."
        return no_estimate("events", why)
    found = _cox(sample, levels)
    if found.known or not sample.terms:
        return found
    # A spline's tail that holds no event sends its coefficient to infinity. Lines have no tails.
    lines = np.hstack([expand(sample.others[name], 1) for name in sample.adjusted])
    return _cox(replace(sample, span=Span(sample.rows, sample.span.factors).plus(lines)), levels)


def _model(sample: Sample) -> Callable[[Array], Any]:
    from statsmodels.duration.hazard_regression import PHReg

    watched = sample.follow_up
    assert watched is not None
    # Only the order of the times matters, and PHReg takes none below 0.
    moments = stats.rankdata(np.r_[watched.first_at_risk, watched.time], "dense") * 1.0
    entry, stop = np.split(moments, 2)
    tied = len(np.unique(stop[watched.events > 0])) < watched.events.sum()
    rule = "efron" if tied else "breslow"  # the same without ties, and twice as quick
    return partial(PHReg, stop, status=watched.events, entry=entry, strata=sample.strata, ties=rule)


def _cox(sample: Sample, levels: Levels) -> Effect:
    assert sample.follow_up is not None
    cause, design = cause_block(sample), regressors(sample)
    few = sample.events.sum() < MIN_FREEDOM + sample.span.basis.shape[1]
    if few or sample.span.beyond(cause).shape[1] < cause.shape[1]:
        return Effect()
    if (fit := fit_likelihood(_model(sample), design, cause.shape[1])) is None:
        return Effect()
    values, covariance = fit
    sets = sample.follow_up.risk_sets(np.exp(design @ values), sample.strata)
    if sample.assignment.clusters is None or sample.matched:
        found = model_contrasts(sample, values, covariance, levels)
    else:
        error = _clustered_error(sample, sets, design @ covariance[:, : cause.shape[1]])
        found = contrasts(sample, np.r_[0, values[: cause.shape[1]]], error, levels)
    method = "stratified Cox regression" if sample.span.factors else "Cox regression"
    checks = _proportional_hazards(sample, sets)
    return replace(
        found, method=method, estimand=LOG_HAZARD, ratios={"hazard": found}, checks=checks
    )


def _clustered_error(sample: Sample, sets: RiskSets, scaled: Array) -> Callable[[Array], Error]:
    """Lin and Wei's (1989) errors. `scaled` (rows, k) is the design times the cause's covariance.

    The correction for few clusters is that of the Poisson regression with the same expected events.
    """
    expected = np.maximum(sets.expected, 1e-9)
    working = (sample.events - expected) / expected
    fit = LeastSquares(sample.span.weighted(expected), cause_block(sample), working)
    sandwich = sample.sandwich(fit, 1 / expected)

    def error(step: Array) -> Error:
        return sandwich.error(fit.loadings @ step[1:], sets.residuals(scaled @ step[1:])[1])

    return error


def _proportional_hazards(sample: Sample, sets: RiskSets) -> tuple[Check, ...]:
    """Whether Schoenfeld's residuals drift with the rank of the time."""
    assert sample.follow_up is not None
    seen = sample.events > 0
    times = ranks(sample.follow_up.time[seen])
    drift = np.array([sets.residuals(column)[0][seen] for column in cause_block(sample).T])
    if seen.sum() < _MIN_EVENTS or not np.ptp(times) or not np.ptp(drift, axis=1).all():
        return ()
    steady = len(drift) * stats.pearsonr(drift, times, axis=1).pvalue.min() > _CHANGES
    sentence = (
        "The hazard ratio does not clearly change with time."
        if steady
        else "The hazard ratio changes with time, so this one is an average over the study."
    )
    return (Check(name="proportional_hazards", passed=bool(steady) or None, sentence=sentence),)
