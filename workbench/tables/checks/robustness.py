"""The referee's checks on an effect that has been estimated. Each ends in one plain sentence."""

from collections.abc import Iterable

import numpy as np
from scipy import special, stats

from workbench.core.records import Check
from workbench.stats.columns import Array, Column, Kind
from workbench.stats.regression import TINY, LeastSquares, Span, group_means
from workbench.tables.estimators.effect import ALPHA
from workbench.tables.estimators.shape import ShapeFit
from workbench.tables.sample import Sample

_SUBSAMPLES = 100
_STABLE_SHARE = 0.9
_PERIODS = 4
_PERIODS_DIFFER, _FADED = 0.01, 0.25
"""An effect has faded if the periods differ at this p-value, and one has under this share of it."""
_FOLDS = 5
_MIN_ROBUSTNESS = 0.05
_MAX_GROUPS = 12
_MIN_GROUP_ROWS, _MIN_GROUP_SPREAD = 15, 1e-3
_FITTED_TERMS = 4
_PROBE = 500
_STRETCHES = 20


def grouping_columns(sample: Sample, names: Iterable[str]) -> list[Column]:
    """Those with few enough values to compare the effect between them."""
    return [sample.others[name] for name in names if is_grouping(sample.others[name])]


def is_grouping(column: Column) -> bool:
    return column.kind == Kind.CATEGORICAL or len(np.unique(column.values[:_PROBE])) <= _MAX_GROUPS


def trend(sample: Sample) -> Check:
    """Where the cause is time itself: a trend or a drift, and not a random walk's chance climb."""
    from statsmodels.api import OLS
    from statsmodels.tsa.adfvalues import mackinnonp

    values, steps = sample.y.values, np.diff(sample.y.values)
    # Dickey and Fuller's regression, with a trend and one lag.
    terms = [values[1:-1], steps[:-1], sample.x.values[2:] - sample.x.values.mean()]
    fit = OLS(steps[1:], np.column_stack([*terms, np.ones(len(steps) - 1)])).fit()
    passed = stats.ttest_1samp(steps, 0).pvalue < ALPHA / 2
    passed = passed or mackinnonp(fit.tvalues[0], "ct") < ALPHA / 2
    sentence = (
        f"{sample.y.name} keeps to its trend more closely than a random walk would."
        if passed
        else f"{sample.y.name} wanders like a random walk, which seems to trend by chance."
    )
    return Check(name="trend", passed=bool(passed), sentence=sentence)


def opposite_groups(sample: Sample, found: ShapeFit, groups: list[Column]) -> str | None:
    """A sentence on a column in one of whose groups the effect clearly runs the other way."""
    cause, outcome = sample.span.residual(found.targets).T
    tries = sum(int(column.codes.max()) + 1 for column in groups)
    for column in groups:
        slopes, errors = _slopes(cause, outcome, column.codes)
        scores = np.nan_to_num(slopes / errors)
        if scores.min() < special.ndtri(ALPHA / 2 / tries) and scores.max() > 2:
            value = np.unique(column.values)[scores.argmin()]
            level = column.levels[int(value)] if column.levels and value >= 0 else f"{value:g}"
            return f"The effect runs the other way where {column.name} is {level}."
    return None


def stability(sample: Sample, found: ShapeFit, rng: np.random.Generator) -> Check:
    cause, outcome = sample.span.residual(found.targets).T
    sums = np.bincount(_units(sample), cause * outcome)
    agree = sum(sums[rng.random(len(sums)) < 0.5].sum() > 0 for _ in range(_SUBSAMPLES))
    return Check(
        name="stability",
        passed=bool(agree >= _STABLE_SHARE * _SUBSAMPLES),
        sentence=f"The effect keeps its direction in {agree} of {_SUBSAMPLES} random halves.",
        details={"share": agree / _SUBSAMPLES},
    )


def stability_in_time(sample: Sample, found: ShapeFit) -> Check:
    check = Check(name="time", passed=None, sentence="The rows have no order in time to test.")
    if sample.time is None and not sample.serial:
        return check
    moments = np.arange(sample.rows) if sample.time is None else sample.time.values
    cuts = np.nanquantile(moments, np.arange(1, _PERIODS) / _PERIODS)
    cause, outcome = sample.span.residual(found.targets).T
    slopes, errors = _slopes(cause, outcome, np.searchsorted(cuts, moments))
    slopes, weights = slopes[np.isfinite(errors)], errors[np.isfinite(errors)] ** -2
    if len(slopes) < 2:
        return check.model_copy(update={"sentence": "There are too few rows to compare periods."})
    pooled = np.average(slopes, weights=weights)
    differ = special.chdtrc(len(slopes) - 1, weights @ (slopes - pooled) ** 2) < _PERIODS_DIFFER
    shares = slopes / max(slopes.mean(), TINY)
    passed = not (differ and shares.min() < _FADED)
    so = "and none clearly lacks it" if passed else "so it does not last"
    return Check(
        name="time",
        passed=passed,
        sentence=f"In {len(slopes)} periods the effect is {shares.min():.0%} to "
        f"{shares.max():.0%} of its average, {so}.",
        details={"shares": shares},
    )


def held_out_gain(sample: Sample, found: ShapeFit, rng: np.random.Generator) -> Check:
    """Cross-validation of the adjusted outcome on the adjusted cause. Neighbours stay together."""
    cause = sample.span.beyond(found.shape.block)
    outcome, units = sample.span.residual(found.shape.response), _units(sample)
    folds = (rng.permutation(units.max() + 1) % _FOLDS)[units]
    loss = 0.0
    for fold in np.unique(folds):
        seen = folds != fold
        weights = LeastSquares(Span(int(seen.sum())), cause[seen], outcome[seen]).coefficients
        loss += float(np.sum((outcome[folds == fold] - cause[folds == fold] @ weights) ** 2))
    gain = 1 - loss / max(float(outcome @ outcome), TINY)
    return Check(
        name="held_out",
        passed=gain > 0,
        sentence=f"On held-out rows, knowing {sample.x.name} {'cuts' if gain > 0 else 'raises'} "
        f"the squared error in {sample.y.name} by {abs(gain):.1%}.",
        details={"gain": gain},
    )


def hidden_confounder(sample: Sample, found: ShapeFit) -> Check:
    """Cinelli and Hazlett's (2020) robustness value."""
    f2 = found.strength**2 / max(1 - found.strength**2, 1e-6)
    needed = float((np.sqrt(f2**2 + 4 * f2) - f2) / 2)
    return Check(
        name="hidden_confounder",
        passed=needed >= _MIN_ROBUSTNESS,
        sentence=f"To erase the effect, a hidden confounder would have to explain {needed:.0%} of "
        f"the remaining variance of both {sample.x.name} and {sample.y.name}.",
        details={"robustness_value": needed},
    )


def _units(sample: Sample) -> Array:
    """Codes of the pieces that are resampled whole: groups, stretches of time, or rows."""
    if sample.assignment.groups is not None:
        return sample.assignment.groups
    return np.arange(sample.rows) // (max(sample.rows // _STRETCHES, 1) if sample.serial else 1)


def _slopes(cause: Array, outcome: Array, codes: Array) -> tuple[Array, Array]:
    """Each group's slope and its error, the larger of classical and robust; infinite if small."""
    counts = np.bincount(codes)
    cause, outcome = (v - group_means(v, codes)[codes] for v in (cause, outcome))
    spread = np.maximum(np.bincount(codes, cause**2), 1e-100)
    slopes = np.bincount(codes, cause * outcome) / spread
    squares = (outcome - slopes[codes] * cause) ** 2
    classical = np.bincount(codes, squares) / np.maximum(counts - _FITTED_TERMS, 1) / spread
    robust = np.bincount(codes, squares * cause**2) / spread**2
    usable = (counts >= _MIN_GROUP_ROWS) & (spread > _MIN_GROUP_SPREAD * spread.sum())
    return slopes, np.where(usable, np.sqrt(np.maximum(classical, robust)) + 1e-12, np.inf)
