"""The reviewer's checks for a system of differential equations, all on the raw readings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import stats

from workbench.core.records import Review, Verdict
from workbench.core.text import counted
from workbench.envs.law_ranges import Span, in_words
from workbench.envs.law_system import LawBriefing
from workbench.expressions.evaluation import Array, derivatives
from workbench.expressions.sample import Sample
from workbench.laws.dynamics import shooting
from workbench.laws.dynamics.courses import Courses
from workbench.laws.dynamics.integrator import piece_of
from workbench.laws.fitting.curve import Curve, extra_squares_test, rms
from workbench.laws.fitting.lack_of_fit import against_repeats
from workbench.laws.fitting.uncertainty import Uncertainty
from workbench.laws.review.case import LEVEL, Case
from workbench.laws.review.findings import Finding, finding
from workbench.laws.review.fit_checks import (
    ALIKE,
    FEWEST_FRESH,
    SLIGHT,
    error_bars,
    spare_rows_needed,
)
from workbench.laws.review.range_checks import rivals, stability
from workbench.laws.review.reviewer import judge
from workbench.laws.wording import percent

AGREEMENT = 0.2
"""Rates that differ by less than this share, in root mean square, describe the same flow."""
_FOLDS = 5
_KEPT_FROM_SEARCH = ((0.3, 0.4), (0.9, 1.0))
_ROWS_FOR_A_START = 3
_SLIGHT_CORRELATION = SLIGHT**2 / (1 + SLIGHT**2)
"""What a smooth misfit of that share of the noise adds to the correlation of neighbours."""


def _progress(courses: Courses, sample: Sample) -> Array:
    """How far each reading is through the rows of its series, from 0 to 1."""
    rows = sample.points["row"].astype(int)
    read = np.unique(rows)
    codes = courses.codes[read]
    places = np.arange(len(read)) - np.searchsorted(codes, codes)
    return np.asarray((places / np.bincount(codes)[codes])[np.searchsorted(read, rows)])


def kept_from_search(courses: Courses, sample: Sample) -> Any:
    """Two stretches of each series: one while it is likely to be moving, and its end."""
    shares = _progress(courses, sample)
    return np.any([(low <= shares) & (shares < high) for low, high in _KEPT_FROM_SEARCH], axis=0)


@dataclass(frozen=True, eq=False)
class SystemCase(Case):
    """Systems are compared by their rates of change, along and between the courses."""

    tolerance = AGREEMENT

    @property
    def scope(self) -> str:
        several = len(shooting.integrator_of(self.curve).courses.series) > 1
        states = f"the states along {'these courses' if several else 'this course'}"
        moving = {name: span for name, span in self.briefing.inputs.items() if span.low < span.high}
        return f"{states}, with {in_words(moving)}" if moving else states

    @property
    def must_be_unique(self) -> bool:
        """Many sums of terms fit a few courses, so the search's counts only if its rivals agree."""
        return self.curve.model.searched

    @property
    def _other_forms(self) -> Sequence[Curve]:
        """The search's runners-up have longer descriptions, so none of them fits better."""
        return self.named

    @cached_property
    def extended_region(self) -> dict[str, Array]:
        return shooting.fitted_states(self.curve)

    def gap(self, one: Curve, other: Curve, points: dict[str, Array]) -> float:
        gaps = []
        for states in (points, _between(points), shooting.midway_states(one) or points):
            ours, theirs = _rates(one, states)[0], _rates(other, states)[0]
            real = np.isfinite(ours).all(axis=0)
            gaps.append(_worst_share((theirs - ours)[:, real], ours[:, real]))
        return max(gaps)

    def band(self) -> tuple[float, float, str]:
        rates, errors = _rates(self.curve, self.extended_region)
        most = AGREEMENT if self.must_be_unique else 1.0
        return _worst_share(errors, rates), most, "its rates of change"


def review_system(
    uncertainty: Uncertainty, named: Sequence[Curve], searched: Sequence[Curve]
) -> Review:
    curve, caveat = uncertainty.curve, ""
    with np.errstate(all="ignore"):
        ranges = {name: _extent(x) for name, x in shooting.fitted_states(curve).items()}
    pieces = len(shooting.system_of(curve).cuts)
    if pieces > len(shooting.integrator_of(curve).courses.series):
        caveat = (
            f"The courses are so sensitive to their starts that they were fitted in {pieces} "
            "pieces, and a forecast holds only for the length of one."
        )
    briefing, law = LawBriefing(ranges, ranges), curve.model.expression
    case = SystemCase(briefing, law, uncertainty, named, searched, caveat=caveat)
    return judge(case, (_forecast, _residuals, rivals, stability, error_bars))


def _extent(values: Array) -> Span:
    """An end that only the integrator's error keeps from zero is zero."""
    ends = np.array([values.min(), values.max()])
    low, high = np.where(np.abs(ends) < 1e-8 * np.abs(ends).max(), 0, ends).tolist()
    return Span(low, high)


def _held_out(curve: Curve) -> list[Any]:
    """The stretches to forecast. The search's law has only those that the search never saw."""
    model, courses, sample = (
        shooting.system_of(curve),
        shooting.integrator_of(curve).courses,
        curve.sample,
    )
    if model.searched:
        folds = [kept_from_search(courses, sample)]
    else:
        fifths = (_progress(courses, sample) * _FOLDS).astype(int)
        folds = [fifths == fold for fold in range(1, _FOLDS)]
    # A later piece of a chaotic course needs its first rows, to have a start.
    rows = sample.points["row"].astype(int)
    read, begins = np.unique(rows), np.array(model.cuts)[piece_of(model, rows)]
    early = np.searchsorted(read, rows) - np.searchsorted(read, begins) < _ROWS_FOR_A_START
    needed = early & ~np.isin(begins, shooting.whole_series(courses))
    return [fold & ~needed for fold in folds if (fold & ~needed).any()]


def _forecast(case: Case) -> Finding:
    """Fit without a stretch and integrate through it: Chow's predictive test (1960)."""
    curve, sample = case.curve, case.curve.sample
    misses, tests = np.full(len(sample), np.nan), []
    for fold in _held_out(curve):
        rest = curve.on(sample[~fold], rough=True)
        if rest.freedom < spare_rows_needed(curve):
            continue
        misses[fold] = np.nan_to_num(replace(rest, sample=sample[fold]).residuals, nan=np.inf)
        variance = max(rest.rss / rest.freedom, curve.rss_floor / len(sample))
        ratio = (curve.rss - rest.rss) / fold.sum() / variance
        tests.append((float(stats.f.sf(ratio, fold.sum(), rest.freedom)), ratio))
    made = ~np.isnan(misses)
    if made.sum() < FEWEST_FRESH:
        sentence = (
            f"A test needs {FEWEST_FRESH} readings that can be held out, and "
            f"{counted(len(sample), 'reading')} for {curve.rank} values do not spare them."
        )
        return finding("forecast", Verdict.INCONCLUSIVE, sentence)
    level = _level(curve)
    share = float(np.median(np.abs(misses[made]))) / (rms(level.residuals) or math.nan)
    p, ratio = min(tests)
    how = (
        "that the search never saw"
        if curve.model.searched
        else "that were held out, a stretch at a time"
    )
    told = f"Forecasting {made.sum()} readings {how}, its median error is "
    told += f"{percent(share)} of their spread"
    verdict, end = Verdict.SUPPORTED, "."
    if p * len(tests) < LEVEL and ratio > 1 + 4 * SLIGHT**2:
        verdict, end = Verdict.REFUTED, ", and some forecasts miss by more than the noise."
    elif (
        not share < 0.5 or extra_squares_test(level, curve, max(curve.rank - level.rank, 1)) > LEVEL
    ):
        verdict, end = Verdict.INCONCLUSIVE, ", which is not clearly better than no change at all."
    return finding("forecast", verdict, told + end, points=int(made.sum()), error=share, p=p)


def _level(curve: Curve) -> Curve:
    """The fit in which nothing changes."""
    model, integrator = shooting.system_of(curve), shooting.integrator_of(curve)
    still = model.of(dict.fromkeys(model.states, model.expression[0] * 0), "level", constants=())
    cuts = shooting.whole_series(integrator.courses)
    starts = shooting.states_at(curve, [(s.start + s.stop) // 2 for s in integrator.courses.series])
    return shooting.shoot(
        still, cuts, {}, np.nan_to_num(starts), curve.sample, integrator
    ).polished(rough=True)


def _residuals(case: Case) -> Finding:
    """A wrong system strays from the readings for a while at a time, which noise does not."""
    curve = case.curve
    if curve.exact:
        return finding("residuals", Verdict.SUPPORTED, "The residuals are no more than rounding.")
    courses, sample = shooting.integrator_of(curve).courses, curve.sample
    rows = sample.points["row"].astype(int)
    moments = np.vstack([courses.times[rows], courses.codes[rows], sample.points["column"]])
    repeats = against_repeats(curve, moments)
    # Each fitted value takes about one reading's worth of correlation out of the residuals.
    alike = shooting.serial_correlation(curve) + curve.rank / len(sample)
    z = alike * math.sqrt(len(sample))
    verdict, sentence = Verdict.SUPPORTED, "The residuals show no pattern."
    told = f"Each residual is like the one before it (correlation {min(alike, 0.99):.2f})"
    if repeats and repeats.p < LEVEL and repeats.size > SLIGHT:
        verdict, sentence = Verdict.REFUTED, "It misses the means of repeated readings."
    elif alike > _SLIGHT_CORRELATION and z > ALIKE + 1:
        verdict = Verdict.REFUTED
        sentence = f"{told}, so it misses a part, or chance drives the system too."
    elif alike > _SLIGHT_CORRELATION and z > (2 if curve.model.searched else 3):
        verdict, sentence = Verdict.INCONCLUSIVE, f"{told}, so it may miss a part."
    return finding("residuals", verdict, sentence, correlation=alike)


def _rates(curve: Curve, points: dict[str, Array]) -> tuple[Array, Array]:
    """The rates (states, points), and their standard errors."""
    model, named = shooting.system_of(curve), points | shooting.constants_of(curve)
    root = curve.covariance_root[: len(model.constants)] * curve.noise
    found = [derivatives(rate, named, model.constants) for rate in model.expression]
    spreads = [np.linalg.norm(slopes.T @ root, axis=1) for _, slopes in found]
    return np.array([rates for rates, _ in found]), np.array(spreads)


def _worst_share(part: Array, rates: Array) -> float:
    """For the state where it is largest, a root mean square as a share of its rate's."""
    shares = np.linalg.norm(part, axis=1) / (np.linalg.norm(rates, axis=1) + 1e-300)
    return float(np.nan_to_num(shares, nan=np.inf).max())


def _between(visited: dict[str, Array]) -> dict[str, Array]:
    """States halfway between two that were visited."""
    pairs = np.random.default_rng(0).integers(len(next(iter(visited.values()))), size=(2, 500))
    return {name: values[pairs].mean(axis=0) for name, values in visited.items()}
