"""Counts of events: Poisson regression with robust errors, which allow for overdispersion.

With clusters that is the estimating equation of Liang and Zeger (1986) under independence.
"""

import warnings
from dataclasses import replace

import numpy as np
from scipy import sparse

from workbench.stats.bases import expand
from workbench.stats.columns import Array
from workbench.stats.regression import LeastSquares, Span, group_means
from workbench.stats.sandwich import Error, Sandwich
from workbench.tables.claim import RelationshipClaim
from workbench.tables.estimators.effect import (
    LOG_RATE,
    Effect,
    Levels,
    cause_block,
    contrasts,
    no_estimate,
)
from workbench.tables.follow_up import FollowUp
from workbench.tables.outcomes import is_count
from workbench.tables.sample import Sample

_MAX_NEWTON_TERMS = 1000
_FEW_ROWS = 30
"""With fewer to spare, each label's own residuals say little, so all rows pool theirs."""


def rate_ratio(sample: Sample, claim: RelationshipClaim, levels: Levels = None) -> Effect:
    """The log rate ratio. Of several labels, the clearest pair: the widest is often the rarest."""
    if sample.x.levels and np.bincount(sample.x.codes, sample.events).min() == 0:
        why = f"Under one label of {sample.x.name} there was no event, so no rate ratio exists."
        return no_estimate("events", why)
    labels = np.unique(sample.x.values)
    sample = with_logged_counts(with_events(sample), claim)
    if sample.x.levels and len(np.unique(sample.x.values)) < len(labels):
        return Effect()
    fit, sandwich = poisson(sample, cause_block(sample))
    if not fit.identified:
        return Effect()
    independent = sample.assignment.clusters is None and sample.weights is None
    pooled = independent and not sample.serial and fit.freedom < _FEW_ROWS

    def error(step: Array) -> Error:
        loading = fit.loadings @ step[1:]
        robust = sandwich.error(loading)
        if not pooled:
            return robust
        return Error(max(robust.size, _quasi_poisson_error(fit, loading)), fit.freedom)

    found = contrasts(sample, np.r_[0, fit.coefficients], error, levels, clearest=True)
    if pooled and found.contrasts:
        found = replace(found, joint_p=fit.p)
    return replace(found, method="Poisson regression", estimand=LOG_RATE, ratios={"rate": found})


def _quasi_poisson_error(fit: LeastSquares, loading: Array) -> float:
    """Wedderburn's (1974) error, with a dispersion of at least 1."""
    expected = fit.span.weigh(np.ones(len(loading)))
    dispersion = max(expected @ fit.residuals**2 / fit.freedom, 1)
    return float(np.sqrt(dispersion * np.sum(loading**2 / expected)))


def ratio_of_counts(sample: Sample, claim: RelationshipClaim, levels: Levels) -> dict[str, Effect]:
    """The rate ratio of counts that were all watched for equally long."""
    counted = replace(sample, follow_up=FollowUp(sample.y.values, np.ones(sample.rows)))
    found = rate_ratio(counted, claim, levels)
    return found.ratios if found.known else {}


def with_events(sample: Sample) -> Sample:
    """The sample less the blocks that had no event, which say nothing about a ratio."""
    rows = np.ones(sample.rows, bool)
    for codes in sample.span.factors:
        rows &= group_means(sample.events, codes)[codes] > 0
    return sample if rows.all() else sample.take(rows)


def with_logged_counts(sample: Sample, claim: RelationshipClaim) -> Sample:
    """A count, such as that before a trial began, enters a log-linear model as its logarithm.

    In a trial that replaces its line. Elsewhere a confounder keeps its other terms too.
    """
    columns = [sample.others[name] for name in sample.adjusted]
    counts = [column for column in columns if is_count(column) and not column.has_few_values()]
    if not counts:
        return sample
    logs = [np.log(np.maximum(np.nan_to_num(column.values), 0.5))[:, None] for column in counts]
    if not claim.randomised:
        return sample.holding(np.hstack(logs))
    rest = [
        expand(c.as_labels() if c.has_few_values() else c, 1) for c in columns if c not in counts
    ]
    return replace(sample, span=Span(sample.rows, sample.span.factors).plus(np.hstack(logs + rest)))


def expected_counts(sample: Sample, block: Array | None = None) -> Array:
    """Each row's fitted count (rows,), given what is held fixed and `block` (rows, k) if any."""
    from sklearn.linear_model import PoissonRegressor

    assert sample.follow_up is not None
    span, exposure = sample.span, sample.follow_up.time
    dense = (span if block is None else span.plus(block)).basis * np.sqrt(sample.rows)
    ones, places = np.ones(sample.rows), np.arange(sample.rows)
    levels = [sparse.csr_array((ones, (places, codes)))[:, 1:] for codes in span.factors]
    design = sparse.hstack([sparse.csr_array(dense), *levels], "csr") if levels else dense
    overall = sample.weigh(sample.events).sum() / sample.weigh(exposure).sum()
    if not design.shape[1]:
        return np.asarray(overall * exposure)
    # scikit-learn's model takes a sparse design, and so thousands of blocks. Its rates are
    # weighted by their exposure, which is the same fit as an offset gives.
    solver = "newton-cholesky" if design.shape[1] <= _MAX_NEWTON_TERMS else "lbfgs"
    model = PoissonRegressor(alpha=1e-12, solver=solver, tol=1e-9, max_iter=500)
    with warnings.catch_warnings():  # a covariate's level with no event has no finite coefficient
        warnings.simplefilter("ignore")
        model.fit(design, sample.events / exposure / overall, sample.weigh(exposure))
    return np.asarray(np.maximum(model.predict(design), 1e-9) * overall * exposure)


def poisson(sample: Sample, block: Array) -> tuple[LeastSquares, Sandwich]:
    """Poisson regression on `block` (rows, k), as the weighted one that it is at its optimum."""
    assert sample.follow_up is not None
    expected = expected_counts(sample, block)
    excess = sample.events - expected
    working = np.log(expected / sample.follow_up.time) + excess / expected
    fit = LeastSquares(sample.span.weighted(sample.weigh(expected)), block, working)
    # The working model for the errors' correction is the negative binomial, fitted by moments.
    overdispersion = max(np.sum(excess**2 - expected) / np.sum(expected**2), 0)
    return fit, sample.sandwich(fit, 1 / expected + overdispersion)
