"""The effect of a cause that is a label, such as a trial's arm, as a difference of means.

One weighted regression of the outcome on the labels and the covariates is averaged over the rows.
In a trial that is the analysis of covariance, with slopes for each arm where the units can bear
them (Lin, 2013). Elsewhere the rows are also weighted by their inverse propensity, which makes it
doubly robust: right if either the model of the outcome or that of the label is (Wooldridge, 2007).
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import linalg, special

from workbench.core.records import Check
from workbench.stats.bases import indicators
from workbench.stats.columns import Array, Column
from workbench.stats.regression import TINY, LeastSquares, Span, group_means
from workbench.stats.sandwich import Error
from workbench.tables.claim import RelationshipClaim
from workbench.tables.estimators.effect import Effect, Levels, cause_block, contrasts
from workbench.tables.estimators.logistic import chances
from workbench.tables.sample import ROWS_PER_TERM, Sample

MAX_LACKING = 0.1
"""The share of rows that may lack a counterpart before an average over them is guesswork."""
_RARE_CHANCE = 0.01
_MAX_ARMS = 8
_MAX_STRATA = 50
_FEW_EVENTS = 5
_OWN_SHARE = 0.1
"""An arm's least share of the variance along a direction, for it to have a slope of its own."""


@dataclass(frozen=True, eq=False)
class _Weighting:
    """The rows' weights in the regression and in the average over them, each (rows,)."""

    estimand: str
    weights: Array
    target: Array
    overlap: dict[str, float] = field(default_factory=dict)


def compare_arms(sample: Sample, claim: RelationshipClaim, levels: Levels = None) -> Effect:
    """The contrast of two labels, with all other contrasts, the ratios and the overlap."""
    survey = np.ones(sample.rows) if sample.weights is None else sample.weights
    features = _features(sample)
    weighting = _Weighting("regression", survey, survey)
    if features is not None and features.shape[1] and not claim.randomised:
        weighting = _by_propensity(sample, features, survey, claim.estimand)
    own = np.empty((sample.rows, 0))
    if features is not None and (claim.randomised or weighting.estimand != "regression"):
        own = _own_slopes(sample, features, weighting)
    means = _Means(sample, weighting, own)
    if not means.identified:
        return Effect()
    found = contrasts(sample, means.values, means.error, levels)
    method, estimand = "least squares", weighting.estimand
    if estimand != "regression":
        method = "doubly robust regression"
    elif sample.span.size == 1:
        method, estimand = "a difference of means", claim.estimand or "ate"
    elif claim.randomised and (own.size or _evenly_allocated(sample)):
        method, estimand = "analysis of covariance", claim.estimand or "ate"
    found = replace(found, method=method, estimand=estimand, overlap=weighting.overlap)
    if weighting.overlap:
        found = replace(found, checks=(_overlap(sample.x, weighting, claim.estimand),))
    if sample.y.levels and found.levels:
        pair = np.searchsorted(np.unique(sample.x.values), found.levels)
        found = replace(found, ratios=_ratios(means, pair))
    return found


class _Means:
    """The mean outcome if every row had had each label: the regression's standardised means."""

    def __init__(self, sample: Sample, weighting: _Weighting, own: Array) -> None:
        labels, y, arms = cause_block(sample), sample.y.values, sample.x.codes
        count, target = labels.shape[1] + 1, weighting.target / weighting.target.sum()
        span = sample.span.weighted(weighting.weights if np.ptp(weighting.weights) else None)
        terms = np.column_stack([np.ones(sample.rows), own])
        block = (labels[:, :, None] * terms[:, None, :]).reshape(sample.rows, -1)
        fit = LeastSquares(span, block, y)
        self.identified, self._sandwich = fit.identified, sample.sandwich(fit)
        # Each label's mean is that of the fitted values, moved from the rows' own labels to it.
        moves = np.kron(np.eye(count)[:, 1:], target @ terms) - target @ block
        spread = target / span.weigh(np.ones(sample.rows))
        average = span.weigh(spread - fit.span.residual(spread))
        self._loadings = average[:, None] + fit.loadings @ moves.T
        self.values = self._loadings.T @ y
        gains = np.pad(terms @ fit.coefficients.reshape(count - 1, -1).T, ((0, 0), (1, 0)))
        predicted = (y - fit.residuals - gains[np.arange(sample.rows), arms])[:, None] + gains
        self._influence = self._loadings * fit.residuals[:, None]
        self._influence += target[:, None] * (predicted - self.values)
        self._unseen = np.zeros(count)
        if sample.y.levels:
            self._unseen = _unseen_variance(group_means(y, arms), self._loadings)

    def error(self, step: Array) -> Error:
        """The error of `step @ values`."""
        found = self._sandwich.error(self._loadings @ step, self._influence @ step)
        return replace(found, size=float(np.sqrt(found.size**2 + step**2 @ self._unseen)))


def _unseen_variance(shares: Array, loadings: Array) -> Array:
    """What residuals miss of each arm's variance where it has few events (Agresti and Caffo)."""
    sizes = 1 / np.maximum((loadings**2).sum(axis=0), TINY)
    shrunk = (shares * sizes + 1) / (sizes + 2)
    sparse = np.minimum(shares, 1 - shares) * sizes < _FEW_EVENTS
    return np.where(sparse, (shrunk * (1 - shrunk) - shares * (1 - shares)) / sizes, 0)


def _features(sample: Sample) -> Array | None:
    """What is held fixed, at variance 1. None where the units cannot bear a model of the label."""
    span, sizes = sample.span, sample.units_by_label
    if sample.serial or len(span.factors) > 1:
        return None
    basis = span.basis
    if span.factors:
        if span.factors[0].max() >= _MAX_STRATA:
            return None
        basis = Span(span.rows).beyond(np.hstack([basis, indicators(span.factors[0] * 1.0)]))
    terms = basis.shape[1]
    few = sizes.min() < terms + ROWS_PER_TERM or sizes.sum() < 2 * ROWS_PER_TERM * terms
    if terms and (few or len(sizes) > _MAX_ARMS):
        return None
    return np.asarray(basis * np.sqrt(span.rows))


def _by_propensity(sample: Sample, features: Array, survey: Array, asked: str | None) -> _Weighting:
    """Inverse-probability weights, for the first estimand that the overlap allows."""
    arms, units = sample.x.codes, sample.unit_codes
    # The label was given to units, so it is units whose chance of it is modelled.
    labels = np.round(group_means(arms, units)).astype(int)
    described, counted = group_means(features, units), group_means(survey, units)
    floor = np.minimum(_RARE_CHANCE, np.bincount(labels, counted) / counted.sum() / 10)
    propensity = chances(described, labels, counted)[units]
    lacks = propensity < floor
    if lacks.any():  # a tail that holds one label alone should not get extreme weights
        propensity = chances(described, labels, counted, ridge=1)[units]
    lacking = {"ate": lacks.any(axis=1).mean(), "att": lacks[arms > 0, 0].mean()}
    overlap = {"lacking": lacking["ate"], "lacking_treated": lacking["att"]}
    overlap |= {"lowest": propensity[:, -1].min(), "highest": propensity[:, -1].max()}
    options = [asked or "ate", "att"] if arms.max() == 1 else ["ate"]
    estimand = next((name for name in options if lacking[name] <= MAX_LACKING), "overlap")
    propensity = np.maximum(propensity, floor if estimand == "ate" else 1e-12)
    own = propensity[np.arange(sample.rows), arms]
    if estimand == "ate":
        return _Weighting(estimand, survey / own, survey, overlap)
    if estimand == "att":
        return _Weighting(estimand, survey * propensity[:, 1] / own, survey * (arms > 0), overlap)
    if lacking["ate"] >= 1 - MAX_LACKING:
        return _Weighting("regression", survey, survey, overlap)
    tilt = survey / (1 / propensity).sum(axis=1)  # Li, Morgan and Zaslavsky's (2018) weights
    return _Weighting(estimand, tilt / own, tilt, overlap)


def _own_slopes(sample: Sample, features: Array, weighting: _Weighting) -> Array:
    """The combinations of features (rows, k) along which each arm gets a slope of its own.

    They are those along which every arm varies as the rows averaged over do. Along the others an
    arm's slope would be extrapolated, so all arms share one.
    """
    target = weighting.target / weighting.target.sum()
    own = features - target @ features
    bearable = sample.units_by_label.min() >= ROWS_PER_TERM * (own.shape[1] + 1)
    # An effect for each block would leave nothing from which to cluster the errors by block.
    if not bearable or (sample.span.factors and sample.assignment.clusters is not None):
        return np.asarray(own[:, :0])
    for arm in range(sample.x.codes.max() + 1):
        if not own.shape[1]:
            break
        inside = sample.x.codes == arm
        share = weighting.weights[inside] / weighting.weights[inside].sum()
        middle = share @ own[inside]
        varied = ((own[inside] - middle).T * share) @ (own[inside] - middle)
        # These directions are uncorrelated in the arm and in the rows averaged over alike, so the
        # slopes that are kept leave the shared ones to the other arms.
        total = varied + (own.T * target) @ own + 1e-9 * np.eye(len(middle))
        sizes, directions = linalg.eigh(varied, total)
        own = own @ directions[:, sizes > _OWN_SHARE * (1 + (middle @ directions) ** 2)]
    return np.asarray(own)


def _evenly_allocated(sample: Sample) -> bool:
    """Whether each label has about the same share in every block, so that all weigh alike."""
    labels = cause_block(sample)
    between = labels - labels.mean(axis=0) - Span(sample.rows, sample.span.factors).residual(labels)
    return bool(between.var() <= MAX_LACKING * labels.var())


def _ratios(means: _Means, pair: Array) -> dict[str, Effect]:
    """Marginal risk and odds ratios on the log scale, with errors by the delta method."""
    risks, scales = means.values[pair], {}
    if risks.min() > 1e-6:
        scales["risk"] = np.log(risks), 1 / risks
        if risks.max() < 1 - 1e-6:
            scales["odds"] = special.logit(risks), 1 / (risks * (1 - risks))
    ratios = {}
    for name, (logs, slopes) in scales.items():
        gradient = np.zeros(len(means.values))
        gradient[pair] = slopes * [-1, 1]
        error = means.error(gradient)
        ratios[name] = Effect(float(logs[1] - logs[0]), error.size, error.freedom)
    return ratios


def _overlap(x: Column, weighting: _Weighting, asked: str | None) -> Check:
    overlap, chosen = weighting.overlap, weighting.estimand
    sentence = (
        f"The chance that {x.name} is {x.levels[int(x.values.max())]} runs from "
        f"{overlap['lowest']:.1%} to {overlap['highest']:.1%}, and {overlap['lacking']:.0%} of the "
        "rows have hardly any like them under another label"
    )
    passed: bool | None = True
    if chosen != (asked or "ate"):
        whom = "the treated" if asked == "att" else "all rows"
        sentence += f", so the average over {whom} cannot be estimated"
        passed = False if asked and chosen != "regression" else None
    return Check(name="overlap", passed=passed, sentence=f"{sentence}.", details=overlap)
