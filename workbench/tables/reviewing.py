"""Writes a finished analysis down as a review: its reason, figures, questions and notices."""

from dataclasses import replace
from typing import Any

from workbench.core.records import Review, Verdict
from workbench.core.text import listed
from workbench.files.table import file_notices
from workbench.tables import questions, wording
from workbench.tables.analysis import Analysis
from workbench.tables.checks.robustness import is_grouping
from workbench.tables.claim import Question, RelationshipClaim, deciding_study
from workbench.tables.dataset import Dataset
from workbench.tables.estimate import IN_THE_CLAIM
from workbench.tables.estimators.effect import Effect
from workbench.tables.estimators.subgroups import subgroups


def undecided(reason: str, **details: Any) -> Review:
    return Review(verdict=Verdict.INCONCLUSIVE, reason=reason, details=details)


def table_notices(dataset: Dataset, claim: RelationshipClaim) -> list[str]:
    notices = []
    if nodes := claim.unmatched:
        notices.append(
            f"The DAG's {listed(nodes)} {'matches' if len(nodes) == 1 else 'match'} no column, "
            f"and so {'counts' if len(nodes) == 1 else 'count'} as unobserved."
        )
    if dataset.weighting:
        notices.append(f"{dataset.given_weights} is taken as {dataset.weighting} weights.")
    return notices + file_notices(dataset.frame)


def review_of(analysis: Analysis, dataset: Dataset, unit: float) -> Review:
    """`unit` is the step of the cause that the effect is given for."""
    claim, spec, found = analysis.claim, analysis.spec, analysis.found
    sample, effect, cause = found.sample, found.effect, claim.cause_key
    if not effect.known:
        effect = Effect()
    elif unit != 1:
        effect = replace(effect, contrast=f"{unit:g} more of {cause}")
    barred = [f"{name} ({why})" for name, why in spec.barred.items() if name in sample.others]
    if barred and not claim.named and spec.rigor != "basic":
        analysis.note("outcome_parts", None, f"Never adjusted for: {listed(barred)}.")
    ratios, groups = effect.ratios, list[dict[str, Any]]()
    if claim.by and effect.known:
        groups, check = subgroups(sample, claim, effect)
        analysis.checks.append(check)
    notices = table_notices(dataset, claim) + _row_notices(analysis, dataset)
    verdict, reason = analysis.failures[0] if analysis.failures else (Verdict.SUPPORTED, "")
    sentences = [reason or wording.finding(sample, effect, found.curved, analysis.delay)]
    if unit != 1:
        sentences[0] = sentences[0].replace(found.effect.contrast, effect.contrast)
    if effect.estimand in ("att", "overlap"):
        sentences.append(f"That is {wording.ESTIMANDS[effect.estimand]}.")
    sentences += analysis.remarks
    if claim.unmatched:
        sentences.append(notices[0])
    if not analysis.failures:
        if spec.barred[cause] != IN_THE_CLAIM:
            sentences.append(f"{claim.effect_key} is computed from {cause}.")
        if spec.rigor == "basic" and not claim.named:
            sentences.append("No confounders were sought.")
        sentences.append(wording.grounds(claim, effect, analysis.delay))
    raw = analysis.raw.effect if analysis.raw.effect.known else Effect()
    shape = found.shape.shape.name if found.ordinary else "linear"
    details = {
        "effect": effect.value,
        "interval": effect.interval,
        "unadjusted_effect": raw.value,
        "unadjusted_interval": raw.interval,
        "contrast": effect.contrast,
        "shape": "linear" if shape == "curved" and not found.curved else shape,
        "p": analysis.p,
        "n": sample.rows,
        "delay": analysis.delay,
        "adjusted_for": sample.adjusted,
        "rows_depend_on": list(sample.structure),
        "sensitivity": analysis.sensitivity,
        "intervention": deciding_study(cause, claim.effect_key),
        "rigor": spec.rigor,
        "estimand": effect.estimand,
        "method": effect.method,
        "ratios": {name: wording.ratio(ratio)[0] for name, ratio in ratios.items()},
        "ratio_intervals": {name: wording.ratio(ratio)[1:] for name, ratio in ratios.items()},
        "overlap": effect.overlap,
        "contrasts": effect.contrasts,
        "subgroups": groups,
        "event_study": effect.event_study,
        "bounds": [bound.value for bound in effect.bounds],
        "questions": _questions(analysis, dataset),
        "notices": notices,
    }
    reason, made = " ".join(sentences), tuple(analysis.checks)
    return Review(verdict=verdict, reason=reason, checks=made, details=details)


def _row_notices(analysis: Analysis, dataset: Dataset) -> list[str]:
    claim, sample, notices = analysis.claim, analysis.found.sample, []
    if (left_out := dataset.rows - analysis.plain.rows) and not analysis.delay:
        lack = "lack a value that is needed"
        if claim.exposure:
            lack += " or have no exposure"
        notices.append(f"{left_out:,} rows {lack}, and are left out.")
    for name in analysis.spec.filled:
        gaps = int((~dataset.columns[name].present).sum())
        notices.append(f"{gaps:,} rows lack {name}, and are kept at its usual value.")
    if claim.flag:
        seen = int(sample.events.sum())
        notices.append(f"By {claim.flag}, {seen:,} of {sample.rows:,} rows had the event.")
    return notices


def _questions(analysis: Analysis, dataset: Dataset) -> list[Question]:
    claim, sample, asked = analysis.claim, analysis.found.sample, list(analysis.questions)
    if not claim.directed:
        asked.insert(0, questions.direction(claim.cause_key, claim.effect_key))
    for name in sample.structure:
        if name == analysis.spec.dataset.time:
            if dataset.given_time is None:
                asked.append(questions.time(name))
        elif dataset.given_groups is None:
            asked.append(questions.role("groups", name))
    if dataset.given_weights and not claim.weighting and dataset.weights_are_whole:
        asked.append(questions.weighting(dataset.given_weights))
    few = is_grouping(sample.x)
    if claim.randomised is None and claim.directed and not claim.named and few:
        asked.append(questions.randomised(claim.cause_key))
    return list({question.key: question for question in reversed(asked)}.values())[::-1]
