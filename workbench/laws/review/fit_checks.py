"""The checks of how well a law fits its readings: on fresh ones, in pattern, and against others."""

import math
from dataclasses import replace

import numpy as np
import sympy
from scipy import stats

from workbench.core.records import Verdict
from workbench.core.text import counted, listed
from workbench.expressions.evaluation import Array
from workbench.expressions.sample import Sample
from workbench.laws.fitting.comparison import EXCLUDED, aicc_gap, separating_point
from workbench.laws.fitting.curve import Curve, extra_squares_test, rms
from workbench.laws.fitting.lack_of_fit import Misfit, against_repeats, against_trends, at_rounding
from workbench.laws.fitting.model import Model
from workbench.laws.noise import isolated_outliers, neighbour_score
from workbench.laws.review.case import LEVEL, TOLERANCE, Case, allowed_error, own_noise
from workbench.laws.review.findings import Finding, finding
from workbench.laws.search.ranking import score
from workbench.laws.wording import in_place, percent

FEWEST_FRESH = 5
FEWEST_SPARE_ROWS = 3
MOST_CONSTANTS = 8
SLIGHT = 0.5
"""A misfit below this share of the noise adds an eighth to the error. It is told, and passes."""
CLOSE = 6.0
"""A form from the search is named as a rival if it scores within this of the law."""
ALIKE = 3.7
"""The z score of neighbours' residuals that chance exceeds once in ten thousand."""
_NEARLY_EXACT = 1e-6
"""A black box may lose this much to its own arithmetic, as exp(u) - 1 does for a tiny u."""


def spare_rows_needed(curve: Curve) -> int:
    """How many more rows than parameters a test needs. An exact fit can do with one fewer."""
    return FEWEST_SPARE_ROWS - 1 if curve.exact else FEWEST_SPARE_ROWS


def forecast_errors(curve: Curve, fresh: Sample) -> Array:
    """A fit's residuals at readings that it never saw, less what its own uncertainty allows."""
    unseen = replace(curve, sample=replace(fresh, scale=curve.sample.scale))
    if not unseen.rss < math.inf:
        return np.full(len(fresh), np.inf)
    leverage = (
        np.sum((unseen.jacobian @ curve.covariance_root) ** 2, axis=1) if len(curve.sample) else 0
    )
    return np.asarray(unseen.residuals / np.sqrt(1 + leverage))


def misses_held_out(curve: Curve, fresh: Sample) -> bool:
    """Whether a fit misses rows that it never saw by more than its own scatter allows."""
    return rms(forecast_errors(curve, fresh)) > allowed_error(own_noise(curve), len(fresh))


def prediction(case: Case) -> Finding:
    """The error on readings that the fit did not see: fresh ones, or else each in turn."""
    curve, sample = case.curve, case.curve.sample
    if case.fresh is not None and not len(case.fresh):
        sentence = "There are no fresh measurements to test it on: that takes more rows."
        return finding("fresh error", Verdict.INCONCLUSIVE, sentence)
    if case.stated and case.fresh:
        y, misses = case.fresh.y, case.stated.predict(case.fresh.points) - case.fresh.y
        told = f"On {counted(len(y), 'row')} that the search never saw"
        if case.experiment:
            told = (
                f"On {counted(len(y), 'fresh ' + ('reading' if curve.through else 'measurement'))}"
            )
        verdict, end = _on_fresh(case, case.stated, case.fresh)
    else:
        y, misses = sample.y, curve.left_out / sample.weights
        told = f"Predicting each of its {len(y)} rows from the others,"
        verdict, end = Verdict.SUPPORTED, "."
    if curve.freedom < spare_rows_needed(curve) and not case.experiment:
        sentence = (
            f"A test needs {FEWEST_SPARE_ROWS} more rows than parameters, and there are "
            f"{len(sample)} for {curve.rank}."
        )
        return finding("fresh error", Verdict.INCONCLUSIVE, sentence)
    shares = np.nan_to_num(np.abs(misses / y)[y != 0], nan=math.inf, posinf=math.inf)
    typical = float(np.median(shares))
    if verdict is Verdict.SUPPORTED and not curve.exact:
        noise_known = case.repeated or sample.known or against_repeats(case.tested) is not None
        if not _beats_a_constant(case.tested, noise_known):
            verdict, end = Verdict.INCONCLUSIVE, ", but it does no better than a constant."
        elif not noise_known and typical > 0.15 and rms(misses) > 0.5 * sample.y.std():
            verdict = Verdict.INCONCLUSIVE
            end = ". Without repeats or error bars, that cannot be told from a missing input."
    return finding(
        "fresh error",
        verdict,
        f"{told} its median error is {percent(typical)}{end}",
        points=len(y),
        mse=float(np.mean(misses**2)),
        relative_error=typical,
        relative_error_95=float(np.quantile(shares, 0.95, method="higher")),
    )


def _on_fresh(case: Case, stated: Curve, fresh: Sample) -> tuple[Verdict, str]:
    """The verdict of the fresh readings, and the end of a sentence about their error."""
    curve, allowed = case.curve, case.allowed(len(fresh))
    error = rms(forecast_errors(stated, fresh))
    if error**2 * len(curve.sample) <= curve.rss_floor:
        return Verdict.SUPPORTED, "."
    if error > allowed:
        form_fits = case.experiment and rms(replace(curve, sample=fresh).residuals) <= allowed
        if form_fits and case.drift <= TOLERANCE / 3:
            return Verdict.SUPPORTED, ", which the rounding of its constants accounts for."
        if form_fits:
            return (
                Verdict.REFUTED,
                f", which is more than the noise. Its form fits as {curve.written(4)}.",
            )
        if _lost_to_arithmetic(case, error):
            return Verdict.SUPPORTED, ", with no pattern: the arithmetic is no more exact."
        return Verdict.REFUTED, ", which is more than the noise."
    if case.drift > TOLERANCE:
        return (
            Verdict.INCONCLUSIVE,
            f", but fitting its constants again moves it by {percent(case.drift)}.",
        )
    if len(fresh) < FEWEST_FRESH:
        return Verdict.INCONCLUSIVE, f", but a test needs {FEWEST_FRESH} of them."
    return Verdict.SUPPORTED, ", which noise accounts for." if case.experiment else "."


def _lost_to_arithmetic(case: Case, error: float) -> bool:
    curve = case.curve
    small = case.experiment and error < _NEARLY_EXACT * curve.sample.size
    return small and neighbour_score(curve.sample.x, curve.residuals) < 3


def _beats_a_constant(curve: Curve, noise_known: bool) -> bool:
    if set(map(str, curve.law().free_symbols)) <= set(curve.model.parameters):
        return noise_known
    level = Model.of_numbers(sympy.Float(float(np.median(curve.sample.y)) or 1.0), ())
    groups = np.ones(max(len(curve.sample.labels), 1))
    flat = Curve(level, curve.sample, groups * next(iter(level.start.values()))).polished()
    p = extra_squares_test(flat, curve, max(curve.rank - flat.rank, 1))
    return p < (LEVEL if curve.model.searched else 0.05)


def residuals(case: Case) -> Finding:
    """Whether what the form leaves at its best is more than noise."""
    curve, tested, rows = case.curve, case.tested, len(case.curve.sample)
    alike = neighbour_score(tested.sample.x, tested.residuals)
    share = rms(curve.sample.y - curve.fitted) / (float(curve.sample.y.std()) or 1)
    rounded = at_rounding(curve) or _lost_to_arithmetic(case, curve.scatter)
    tests = () if rounded else (against_repeats(tested), against_trends(tested))
    worst = min(filter(None, tests), default=Misfit(1, 0, ""))
    small = "It is a close approximation, not the law: " if share < 0.01 else ""
    patterned = alike > ALIKE and not curve.sample.labels
    # Noise can drift along a table's one input, as a sweep goes on, but hardly along several.
    drifts = share <= 0.1 and len(curve.sample.points) == 1 and not case.experiment
    within_noise = curve.scatter <= case.allowed(curve.freedom)
    # The readings of one setting may share their noise, which would look like a pattern.
    misfit = (
        Verdict.INCONCLUSIVE
        if curve.through and case.repeated and within_noise
        else Verdict.REFUTED
    )
    claimed = replace(case.claimed, sample=curve.sample)
    verdict, sentence, remark = Verdict.SUPPORTED, "The residuals show no pattern.", False
    if within_noise and case.drift > TOLERANCE and claimed.rss / rows > 4 * case.allowed(rows) ** 2:
        verdict, sentence = (
            Verdict.REFUTED,
            f"Its constants are off: it fits as {curve.written(4)}.",
        )
    elif (
        curve.model.searched
        and len(curve.values) > MOST_CONSTANTS
        and 1e-13 < share < _NEARLY_EXACT
    ):
        verdict = Verdict.INCONCLUSIVE
        sentence = f"With {len(curve.values)} constants it may only imitate a shorter law."
    elif rounded:
        sentence = "The residuals are no more than rounding."
    elif worst.p < LEVEL and worst.size > SLIGHT:
        chance = f"p = {worst.p:.1g}" if worst.p > 1e-6 else "p < 1e-06"
        verdict, sentence = misfit, f"{small}{worst.sign} ({chance})."
    elif patterned and case.experiment:
        verdict = misfit
        sentence = (
            f"{small}neighbouring residuals are alike (z = {alike:.1f}), so it misses a part."
        )
    elif case.experiment and not within_noise:
        verdict = (
            Verdict.REFUTED if curve.scatter > 3 * case.allowed(rows) else Verdict.INCONCLUSIVE
        )
        sentence = f"{small}its residuals are larger than the noise of the readings."
    elif worst.p < LEVEL and (drifts or not patterned):
        remark = True
        sentence = f"It is not exact: {worst.sign}, by {worst.size:.0%} of the noise of a reading."
    elif patterned:
        verdict, remark = Verdict.SUPPORTED if drifts else Verdict.INCONCLUSIVE, True
        sentence = (
            f"Neighbouring residuals are alike (z = {alike:.1f}). Either it misses a part, or the "
            "noise drifts and the intervals are too narrow."
        )
    far = [case.outliers] if case.outliers else []
    if not (rounded or case.experiment):
        far.append(
            curve.sample[
                isolated_outliers(tested.sample.x, tested.residuals / (tested.scatter or 1))
            ]
        )
    if verdict is Verdict.SUPPORTED and (count := sum(map(len, far))):
        first = {name: float(x[0]) for name, x in next(filter(len, far)).points.items()}
        verdict = Verdict.INCONCLUSIVE
        sentence = (
            f"It fits all but {counted(count, 'reading')}, far off, such as at "
            f"{in_place(first)}. If they are faults, drop them; if not, measure around them."
        )
    sentence = sentence[0].upper() + sentence[1:]
    return finding("residuals", verdict, sentence, neighbour_z=alike, p=worst.p, remark=remark)


def better_fit(case: Case) -> Finding | None:
    """A form that fits decisively better. The search's had many chances, so must win by more."""
    tested = case.tested
    for rival in () if at_rounding(case.curve) else _in_order(case):
        if _lead(tested, rival) <= EXCLUDED:
            continue
        p = extra_squares_test(tested, rival, max(rival.rank - tested.rank, 0) + 1)
        sentence = f"{case.called(rival)} fits better, by {aicc_gap(tested, rival):.3g} in AICc."
        if case.discreet and rival.model.searched:
            sentence = sentence[0].upper() + sentence[1:]
        if not rival.model.searched:
            verdict = Verdict.REFUTED if p < LEVEL else Verdict.INCONCLUSIVE
            return finding("rivals", verdict, sentence, close=[])
        marked = tested.scatter > rival.scatter * math.hypot(1, SLIGHT)
        if p < LEVEL / 10 and marked and not _lost_to_arithmetic(case, tested.scatter):
            return finding("rivals", Verdict.REFUTED, sentence, close=[])
    return None


def _in_order(case: Case) -> list[Curve]:
    return sorted(case.rivals, key=lambda curve: (curve.model.searched, curve.aicc))


def _lead(tested: Curve, rival: Curve) -> float:
    if rival.model.searched:
        return score(tested) - score(rival)
    lead = aicc_gap(tested, rival)
    return 0.0 if math.isinf(lead) else lead  # one has too few rows for AICc, so neither is out


def close_fits(case: Case) -> Finding:
    """Names the forms that the readings cannot exclude, and where one more would."""
    tested, close = case.tested, []
    for rival in _in_order(case):
        alike = tested.exact or rms(rival.fitted - tested.fitted) < 1e-4 * rms(tested.fitted)
        if rival.model.searched and alike:
            continue
        if _lead(tested, rival) > -(CLOSE if rival.model.searched else EXCLUDED):
            close.append(rival)
    if not case.rivals:
        return finding("rivals", Verdict.UNTESTED, "No other form was tried.", close=[])
    if not close:
        return finding(
            "rivals", Verdict.SUPPORTED, "No other form that was tried comes close.", close=[]
        )
    own = [rival for rival in close if not rival.model.searched]
    shown = [*own, *[rival for rival in close if rival.model.searched][: 1 if own else 2]]
    sentence = f"The data cannot exclude {listed(map(case.called, shown))}."
    if better := [r for r in shown if EXCLUDED < aicc_gap(tested, r) < math.inf]:
        lead = aicc_gap(tested, better[0])
        sentence = f"{case.called(better[0])} fits somewhat better, by {lead:.3g} in AICc."
        shown = better[:1]
    apart = {} if tested.through else separating_point(tested, shown[0], case.briefing.limits, True)
    if apart:
        which = "them" if len(shown) == 1 else "it from the first"
        sentence += f" A reading at {in_place(apart['measure_at'])} would best separate {which}."
    names = [case.called(rival) for rival in close]
    return finding("rivals", Verdict.SUPPORTED, sentence, close=names, remark=True, **apart)


def error_bars(case: Case) -> Finding | None:
    """Pearson's χ², for error bars or counts."""
    curve = case.tested
    if not curve.sample.known:
        return None
    if curve.freedom < 1:
        return finding("error bars", Verdict.UNTESTED, "There are too few rows to test χ².")
    p = float(stats.chi2.sf(curve.rss, curve.freedom))
    told = f"χ² is {curve.rss:.4g} on {curve.freedom} degrees of freedom (p = {p:.2g})"
    errors = "the variances of the counts" if case.curve.sample.counts else "the error bars"
    verdict, end = Verdict.SUPPORTED, "."
    if p < LEVEL:
        verdict = Verdict.INCONCLUSIVE
        end = f". Either the form is wrong, or {errors} and so the intervals are too small."
        for rival in case.rivals:
            within = rival.freedom > 2 and stats.chi2.sf(rival.rss, rival.freedom) > 0.05
            if within and (not rival.model.searched or p < LEVEL**2):
                verdict, end = (
                    Verdict.REFUTED,
                    f", while {case.called(rival)} fits within the bars.",
                )
                break
    elif p > 1 - LEVEL:
        end = f", so {errors} are larger than the scatter."
    return finding(
        "error bars", verdict, told + end, chi2=curve.rss, freedom=curve.freedom, p=p, remark=True
    )
