"""Judges a law by fixed rules, from readings alone. No model and no hidden answer has a say."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import sympy

from workbench.core.records import Review, Verdict
from workbench.laws.fitting.curve import fit_from_start, rms
from workbench.laws.fitting.model import Model
from workbench.laws.review import fit_checks, range_checks
from workbench.laws.review.case import TOLERANCE, Case
from workbench.laws.review.findings import Finding, finding
from workbench.laws.wording import percent

FEW_STARTS = (
    "The fit is poor, but few starts reached it, so a better one may exist. Give start= with "
    "rough values."
)
_GRAVITY = (Verdict.REFUTED, Verdict.UNSTABLE, Verdict.INCONCLUSIVE)
_CHECKS = (
    fit_checks.prediction,
    fit_checks.residuals,
    range_checks.rivals,
    range_checks.stability,
    range_checks.extrapolation,
    range_checks.sanity,
    range_checks.dimensions,
    range_checks.counters,
    range_checks.apparatus,
    fit_checks.error_bars,
)


def judge(case: Case, checks: Sequence[Callable[[Case], Finding | None]]) -> Review:
    """The gravest finding decides. A check that does not apply gives None."""
    if case.curve.rss < math.inf:
        with np.errstate(all="ignore"):
            findings = [found for check in checks if (found := check(case))]
    else:
        sentence = "It has no finite value at points where there is a reading."
        findings = [finding("sanity", Verdict.REFUTED, sentence)]
    if faults := [(check, verdict) for check, verdict in findings if verdict in _GRAVITY]:
        check, verdict = min(faults, key=lambda fault: _GRAVITY.index(fault[1]))
        sentences = [check.sentence, f"It was judged for {case.scope}."]
    else:
        verdict = Verdict.SUPPORTED
        sentences = [f"It holds for {case.scope}.", findings[0][0].sentence]
        sentences += [check.sentence for check, _ in findings if check.details.get("remark")]
    if verdict is Verdict.REFUTED and (case.doubt or not case.curve.sure):
        verdict, sentences = Verdict.INCONCLUSIVE, [case.doubt or FEW_STARTS, *sentences]
    ranges = {name: (span.low, span.high) for name, span in case.briefing.inputs.items()}
    return Review(
        verdict=verdict,
        reason=" ".join([*sentences, case.caveat]).strip(),
        checks=tuple(check for check, _ in findings),
        details={"range": ranges},
    )


def review_law(case: Case) -> Review:
    """The verdict on a formula, with the sizes of its constants and the search's front."""
    curve, review = case.curve, judge(case, _CHECKS)
    if not curve.rss < math.inf:
        return review
    with np.errstate(all="ignore"):
        ends = np.sort(case.uncertainty.intervals * np.copysign(1, curve.values)[:, None], axis=1)
    constants = [
        {"value": abs(value), "low": low, "high": high}
        for value, (low, high) in zip(curve.values, ends, strict=True)
    ]
    details = {"constants": constants, "front": [] if case.discreet else case.front}
    review = Review.model_validate(dict(review) | {"details": review.details | details})
    typed_in_full = not (curve.model.parameters or curve.sample.labels or case.experiment)
    if review.verdict is Verdict.REFUTED and typed_in_full and curve.law().atoms(sympy.Float):
        return _with_numbers_freed(case, review)
    return review


def _with_numbers_freed(case: Case, review: Review) -> Review:
    """A law that was typed with all its numbers is not to blame for their last digit."""
    curve = case.curve
    refit = fit_from_start(Model.of_numbers(curve.law(), case.briefing.inputs), curve.sample)
    freed = replace(case, uncertainty=replace(case.uncertainty, curve=refit))
    if fit_checks.residuals(freed)[1] is not Verdict.SUPPORTED:
        return review
    typed = list(refit.model.start.values())
    mantissas = (np.format_float_scientific(value, trim="-").split("e")[0] for value in typed)
    digits = [len(mantissa.replace(".", "")) for mantissa in mantissas]
    rounded = [float(f"{value:.{n}g}") for value, n in zip(refit.values, digits, strict=True)]
    drift = rms(curve.fitted - refit.fitted) / rms(refit.fitted)
    if np.allclose(rounded, typed, 1e-12, 0) and drift <= TOLERANCE / 3:
        reason = (
            f"It holds for {case.scope}. It misses by {percent(drift)}, "
            "which the rounding of its constants accounts for."
        )
        return review.model_copy(update={"verdict": Verdict.SUPPORTED, "reason": reason})
    reason = f"{review.reason} Its form fits as {refit.written(4)}."
    return review.model_copy(update={"reason": reason})
