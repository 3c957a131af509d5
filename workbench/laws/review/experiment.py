"""Gathers the case for a law from a run's readings, and from what the search makes of them."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import sympy

from workbench.envs.law_system import LawBriefing
from workbench.expressions.evaluation import evaluate
from workbench.expressions.sample import Sample, asinh_residuals
from workbench.expressions.writing import format_expression
from workbench.laws.apparatus.search import IndirectFindings
from workbench.laws.fitting.curve import ARITHMETIC, rms
from workbench.laws.fitting.uncertainty import Uncertainty
from workbench.laws.noise import Noise, measured_noise, rounding_noise
from workbench.laws.readings import Readings
from workbench.laws.review.case import Case
from workbench.laws.search.findings import Findings
from workbench.laws.search.problem import Fit

RIVAL_NATS = 6.0
CLOSE_NATS = 2.5
"""A law whose description is within the first of the best's is a rival, within the second close."""
_FEWEST_INSIDE = 10
_RIVALS_THROUGH = 6
_NONE_FOUND = (
    "The search found no law that fits these readings, so the fault may lie in the apparatus's "
    "equations. If they are right, give a higher effort= or a form of your own."
)


def experiment_case(
    law: sympy.Expr, briefing: LawBriefing, readings: Readings, known: int, findings: Findings
) -> Case:
    """The first `known` readings were made before the law was stated."""
    sample = replace(findings.sample, points=readings.points, y=readings.y)
    with np.errstate(all="ignore"):
        far = findings.outliers(readings)
        kept = readings.informative & ~far
        beyond = None if briefing.apparatus else _beyond(law, briefing, sample, kept, findings)
        judged = kept if beyond is None else kept & ~beyond
        data, fresh = sample[judged], np.arange(len(readings)) >= known
        stated = findings.curve(law, data)
        curve = stated if stated.rss < stated.rss_floor / 1e6 else stated.polished()
        fits = [findings.best, *findings.rivals(RIVAL_NATS)]
        rivals = [findings.curve(findings.law(fit), data) for fit in fits]
        noise, repeated = _noise(sample[kept], findings)
        case = Case(
            briefing,
            law,
            Uncertainty(curve, True, profiled=False),
            searched=rivals,
            stated=replace(stated, sample=sample[judged & ~fresh]),
            fresh=sample[judged & fresh],
            noise=noise,
            repeated=repeated,
            experiment=True,
            front=[_front_row(findings, fit) for fit in findings.front],
        )
        if isinstance(findings, IndirectFindings):
            return _behind_apparatus(case, findings, int(far.sum()))
        return replace(
            case,
            closest=rivals[1 : 1 + len(findings.rivals(CLOSE_NATS))],
            readings=readings,
            outliers=sample[far],
            beyond=None if beyond is None else sample[beyond],
            caveat=_unread_caveat(law, readings, readings.inside(briefing.inputs), data),
        )


def _beyond(
    law: sympy.Expr, briefing: LawBriefing, sample: Sample, kept: Any, findings: Findings
) -> Any:
    """A mask of the readings outside the wanted range, if the law fails there."""
    inside = Readings([*sample.points], sample.x, sample.y).inside(briefing.inputs)
    errors = asinh_residuals(sample.y, evaluate(law, sample.points), findings.problem.scale)
    fails = rms(errors[kept & ~inside]) > 3 * max(rms(errors[kept & inside]), ARITHMETIC)
    if findings.confined or (fails and (kept & inside).sum() >= _FEWEST_INSIDE):
        return kept & ~inside
    return None


def _noise(sample: Sample, findings: Findings) -> tuple[Noise, bool]:
    """From repeated readings, or else from what the best law leaves; and whether from repeats."""
    scale, rows, best = sample.scale or 1, len(findings.sample), findings.best
    repeats, spare = measured_noise(sample.x, sample.y, scale), max(rows - best.fitted_numbers, 1)
    noise = repeats or Noise(best.error * math.sqrt(rows / spare), spare)
    least = max(ARITHMETIC, rounding_noise(sample.y, scale))
    return Noise(max(noise.level, least), noise.freedom), repeats is not None


def _behind_apparatus(case: Case, findings: IndirectFindings, sensitive: int) -> Case:
    """The apparatus's constants are no part of the claim, so each law has them at their best."""
    curve, stated, inputs = case.curve, case.claimed, case.briefing.inputs
    response = findings.problem.response
    own = len(curve.values) - len(response.constants)
    caveat = f"{sensitive:,} readings were too sensitive to the law's last digits to be judged."
    return replace(
        case,
        briefing=replace(case.briefing, inputs=response.reached(curve, inputs)),
        searched=[rival.polished(rough=True) for rival in case.searched[:_RIVALS_THROUGH]],
        stated=replace(stated, values=np.append(stated.values[:own], curve.values[own:])),
        unseen=response.unseen(curve, inputs) if curve.rss < math.inf else (),
        caveat=caveat if sensitive else "",
        doubt="" if findings.settled else _NONE_FOUND,
    )


def _front_row(findings: Findings, fit: Fit) -> dict[str, Any]:
    law = format_expression(findings.law(fit))
    return {"law": law, "length": fit.cost, "error": findings.relative_error(fit)}


def _unread_caveat(law: sympy.Expr, readings: Readings, inside: Any, judged: Sample) -> str:
    """Own up to the part of the range that says nothing about the law, or against it."""
    expected = np.abs(evaluate(law, readings.points)) <= 1e-6 * np.abs(judged.y).max(initial=0)
    silent = (inside & ~readings.informative & ~((readings.y == 0) & expected)).sum()
    if not silent:
        return ""
    return (
        f"At {silent} of {inside.sum()} points in the range the reading was zero, infinite or "
        "missing; the verdict does not cover those parts."
    )
