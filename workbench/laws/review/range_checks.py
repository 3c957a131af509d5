"""The checks of whether the readings settle a law throughout its range, and not only where read."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import sympy

from workbench.core.records import Check, Verdict
from workbench.core.text import listed
from workbench.envs.law_ranges import in_words
from workbench.expressions.poles import pole_of
from workbench.expressions.units import DimensionError, check_dimensions
from workbench.laws.apparatus.response import SIGN
from workbench.laws.fitting.curve import Curve, rms
from workbench.laws.fitting.lack_of_fit import at_rounding
from workbench.laws.readings import unit_coordinates
from workbench.laws.review.case import TOLERANCE, Case
from workbench.laws.review.findings import Finding, finding
from workbench.laws.review.fit_checks import better_fit, close_fits
from workbench.laws.wording import in_place, percent

_FEWEST_TO_EXTRAPOLATE = 15
_ONE_SIDED_95 = 1.645
_FEWEST_IN_ORDER = 5
"""So many subjects fall in the order of their numbers by chance only once in 60 times."""


def rivals(case: Case) -> Finding:
    """Rivals that fit as well are named. If the law must be unique, they must agree with it."""
    if better := better_fit(case):
        return better
    if not case.must_be_unique:
        return close_fits(case)
    gaps = [case.gap(case.claimed, rival, case.extended_region) for rival in case.searched]
    gap = max(gaps, default=0.0)
    if gap > case.tolerance:
        farthest = case.called(case.searched[gaps.index(gap)])
        sentence = (
            f"The readings cannot tell it from {farthest}, which "
            f"differs from it by {percent(gap)} within the range. Measure more, or more widely."
        )
        return finding("rivals", Verdict.INCONCLUSIVE, sentence, gap=gap)
    for close in case.closest if case.beyond is None else ():
        if case.gap(case.claimed, close, case.region(3)) > 4 * TOLERANCE:
            sentence = (
                f"The readings cannot tell it from {case.called(close)}: the two agree within the "
                "range and part just outside it. Widen the limits."
            )
            return finding("rivals", Verdict.INCONCLUSIVE, sentence, gap=gap)
    sentence = f"Every law found that fits as well differs from it by {percent(gap)} at most."
    if not gaps:
        sentence = "No other law that was found comes close."
    return finding("rivals", Verdict.SUPPORTED, sentence, gap=gap)


def stability(case: Case) -> Finding:
    """How far the uncertainty of the constants moves the law, by the delta method."""
    curve, (error, most, of) = case.curve, case.band()
    band = error * curve.quantile()
    sentence = f"Its 95% band reaches {percent(band)} of {of} to each side."
    verdict = Verdict.SUPPORTED if band <= most else Verdict.INCONCLUSIVE
    if not (case.experiment or curve.through):
        low, high = case.uncertainty.intervals.T
        zero = (low < 0) & (high > 0) & ~case.uncertainty.undetermined
        pairs = zip(curve.model.parameters, curve.slots, strict=True)
        if names := [name for name, places in pairs if zero[places].all()]:
            sentence += f" The data allow {listed(names)} to be zero."
    elif case.experiment and (needless := next(_needless(case), None)):
        verdict = Verdict.UNSTABLE
        sentence = f"Its constant {needless:.3g} could as well have the other sign. Drop that part."
    return finding("stability", verdict, sentence, prediction_band=band)


def _needless(case: Case) -> Iterator[float]:
    """Constants of no settled sign, without which the law fits as well."""
    curve, errors = case.curve, case.uncertainty.errors
    for at in np.flatnonzero(np.isfinite(errors) & (np.abs(curve.values) < _ONE_SIDED_95 * errors)):
        if curve.model.expression.has(sympy.Symbol(curve.model.parameters[at])):
            values = np.where(np.arange(len(errors)) == at, 0, curve.values)
            without = replace(curve, values=values).polished(int(at), rough=True)
            if without.rss <= curve.rss + (2 * curve.scatter) ** 2:
                yield float(curve.values[at])


def extrapolation(case: Case) -> Finding:
    """Fit the constants to the middle of what was measured, and predict the edges."""
    curve, sample, where = case.curve, case.curve.sample, in_words(case.briefing.inputs)
    if not case.experiment:
        return finding("extrapolation", Verdict.UNTESTED, f"The table covers only {where}.")
    if case.beyond is not None:
        error = _as_share(replace(curve, sample=case.beyond))
        sentence = f"It fails beyond that range, by {percent(error)}: use it only within."
        details = {"error": error, "remark": True}
        return Check(
            name="extrapolation", passed=False, sentence=sentence, details=details
        ), Verdict.UNTESTED
    if len(sample) < _FEWEST_TO_EXTRAPOLATE:
        return finding("extrapolation", Verdict.UNTESTED, "There are too few readings to try it.")
    distance = np.abs(unit_coordinates(sample.points, case.briefing.settings) - 0.5).max(axis=1)
    middle, edges = np.split(np.argsort(distance, kind="stable"), [len(sample) * 3 // 4])
    inner = curve if curve.exact else curve.on(sample[middle], rough=True)
    outer = replace(inner, sample=sample[edges])
    error = _as_share(outer)
    holds = rms(outer.residuals) <= 2 * case.allowed(len(edges)) or error <= 3 * TOLERANCE
    sentence = (
        f"Fitted without the outermost {len(edges)} readings, it predicts them to {percent(error)}."
    )
    verdict = Verdict.SUPPORTED if holds else Verdict.INCONCLUSIVE
    return finding("extrapolation", verdict, sentence, error=error)


def _as_share(curve: Curve) -> float:
    """The root mean square residual, as a share of a typical reading."""
    typical = float(np.median(np.abs(curve.sample.y * curve.sample.weights)))
    return float(np.nan_to_num(rms(curve.residuals) / typical, nan=np.inf))


def sanity(case: Case) -> Finding:
    curve, region = case.claimed.direct, case.region()
    largest = float(np.abs(curve.sample.y).max(initial=np.abs(case.curve.sample.y).max()))
    # Where the system itself has gaps, or is not read directly, a right law has gaps too.
    gaps = case.curve.through or (case.readings and not case.readings.informative.all())
    for code in range(max(len(curve.sample.labels), 1)):
        points = region
        if curve.sample.labels:  # a group answers only for its own part of the range
            own = curve.sample.group(code).points
            inside = [(own[n].min() <= x) & (x <= own[n].max()) for n, x in points.items()]
            points = {n: np.append(x[np.all(inside, axis=0)], own[n]) for n, x in points.items()}
        values = curve.predict(points, code)
        if (unreal := float(np.mean(~np.isfinite(values)))) > (0.3 if gaps else 0.02):
            sentence = f"It has no finite value in {percent(unreal)} of the range."
            return finding("sanity", Verdict.INCONCLUSIVE, sentence)
        if case.curve.through:
            largest = float(np.quantile(np.abs(values[np.isfinite(values)]), 0.99))
        law = curve.law(code) if curve.sample.labels else case.law
        if pole := pole_of(law, points, largest):
            sentence = (
                f"It has a pole within the range, at {in_place(pole)}. Keep to one side of it."
            )
            return finding("sanity", Verdict.INCONCLUSIVE, sentence)
    return finding("sanity", Verdict.SUPPORTED, "It is finite, with no pole in the range.")


def dimensions(case: Case) -> Finding:
    if not case.briefing.units:
        return finding("dimensions", Verdict.UNTESTED, "No units were given.")
    try:
        sentence = check_dimensions(case.law, case.briefing.units, case.briefing.target)
    except DimensionError as error:
        return finding("dimensions", Verdict.INCONCLUSIVE, str(error))
    return finding("dimensions", Verdict.SUPPORTED, sentence)


def counters(case: Case) -> Finding | None:
    """A curve can be drawn through any few subjects' numbers, and would mean nothing.

    The numbers are taken for a quantity only if the law is exact, or if it rises or falls steadily
    through so many of them that their order is no accident.
    """
    curve, points = case.curve, case.curve.sample.points
    for name in case.counters:
        if at_rounding(curve) or not curve.model.expression.has(sympy.Symbol(name)):
            continue
        changes = (
            curve.predict({**points, name: points[name] + 1}, curve.sample.codes) - curve.fitted
        )
        changes = changes[points[name] < points[name].max()]
        steady = (changes >= 0).all() or (changes <= 0).all()
        if not (steady and len(np.unique(points[name])) >= _FEWEST_IN_ORDER):
            sentence = (
                f"It takes {name} for a quantity, though that may only number the subjects. If it "
                f"does, give groups={name!r}. If it is a quantity, name it in inputs=."
            )
            return finding("counters", Verdict.INCONCLUSIVE, sentence)
    return None


def apparatus(case: Case) -> Finding | None:
    """A law is not established while other laws would give the very same readings."""
    if not case.curve.through:
        return None
    details = {"unseen": list(case.unseen), "remark": bool(case.unseen)}
    if list(case.unseen) == [SIGN]:  # which is a convention, as that of a frequency is
        sentence = f"The apparatus cannot reveal {SIGN}: its negative gives the same readings."
        return finding("apparatus", Verdict.SUPPORTED, sentence, **details)
    if case.unseen:
        sentence = (
            f"It fits, but the apparatus cannot reveal {listed(case.unseen)}: laws that differ "
            "only in that give the same readings."
        )
        return finding("apparatus", Verdict.INCONCLUSIVE, sentence, **details)
    sentence = "The readings respond to the law's scale and sign, and to each of its inputs."
    return finding("apparatus", Verdict.SUPPORTED, sentence, **details)
