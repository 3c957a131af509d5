"""From a claim and a table to a review. The Board and `referee` both come through here."""

from dataclasses import replace
from typing import Any

import numpy as np

from workbench.core.errors import InputError
from workbench.core.records import Review, Verdict
from workbench.core.text import listed
from workbench.files.table import file_notices
from workbench.stats.columns import Column, Kind
from workbench.stats.structure import clocks_among
from workbench.tables import checks, questions, survival, wording
from workbench.tables.claim import RelationshipClaim, deciding_study
from workbench.tables.dataset import Dataset
from workbench.tables.dependence import delayed
from workbench.tables.effect import Effect, figure
from workbench.tables.measure import subgroups
from workbench.tables.order import undated_series
from workbench.tables.parts import parts_of_outcome
from workbench.tables.sample import Sample, pair_sample
from workbench.tables.slopes import odds_ratio
from workbench.tables.trial import Case, Trial

_DELAYS = (1, 2)


def judge(dataset: Dataset, claim: RelationshipClaim, rigor: str, seed: int) -> Review:
    """The verdict on a claim whose names are the table's, with every check that was made."""
    dataset = dataset.under(claim)
    notices = _notices(dataset, claim)
    if claim.unidentified:
        return undecided(" ".join([claim.unidentified, *notices]), notices=notices)
    if dataset.counts and dataset.counts not in {*_roles(claim), *claim.held, claim.by}:
        return _as_counted(dataset, claim, rigor, seed)
    prepared = _prepared(dataset, claim, rigor, seed)
    if isinstance(prepared, str):
        return undecided(prepared, notices=notices)
    case, sample = prepared
    trial, unit = _tried(case, sample), 1.0
    widest = max(map(abs, trial.found.effect.interval))
    if sample.y.levels and not sample.x.levels and widest > 1:
        # No chance changes by more than 1, so the slope is given for a step that is small enough.
        unit = 10.0 ** -np.ceil(np.log10(widest))
        trial = _tried(case, replace(sample, x=replace(sample.x, values=sample.x.values / unit)))
    _doubts(trial, dataset)
    return _review(trial, dataset, notices, unit)


def undecided(reason: str, **details: Any) -> Review:
    return Review(verdict=Verdict.INCONCLUSIVE, reason=reason, details=details)


def _as_counted(dataset: Dataset, claim: RelationshipClaim, rigor: str, seed: int) -> Review:
    """A table that seems to hold counts gets their figures, but no verdict until someone says."""
    name = str(dataset.counts)
    counted = claim.model_copy(update={"weights": name, "weighting": "frequency"})
    review = judge(dataset, counted, rigor, seed)
    reason = (
        f"{name} seems to count the cases in each row: give weights={name!r} if so, and "
        f"weights=False if not. Counted, the claim would be {review.verdict}. {review.reason}"
    )
    asked = [questions.counts(name), *review.details.get("questions", ())]
    details = review.details | {"questions": asked}
    return Review(
        verdict=Verdict.INCONCLUSIVE, reason=reason, checks=review.checks, details=details
    )


def _roles(claim: RelationshipClaim) -> dict[str, str]:
    """The columns that are neither confounders, groups nor time, and why."""
    return (
        dict.fromkeys(claim.after, f"measured after {claim.cause_key}")
        | dict.fromkeys(claim.instruments, "an instrument")
        | dict.fromkeys(claim.front_door, "a mediator")
        | dict.fromkeys([claim.event] if claim.event else [], "the event")
        | dict.fromkeys((claim.cause_key, claim.effect_key), _IN_THE_CLAIM)
    )


def _prepared(
    dataset: Dataset, claim: RelationshipClaim, rigor: str, seed: int
) -> tuple[Case, Sample] | str:
    """The case and its rows, or why there are none."""
    cause, effect, roles = claim.cause_key, claim.effect_key, _roles(claim)
    table = dataset.shuffled
    dated = cause == dataset.given_time or bool(clocks_among({cause: table.columns[cause]}))
    for name in (cause, effect, *claim.instruments, *claim.front_door):
        table = table.measured(name)
        if why := table.columns[name].unusable:
            return f"{name} cannot be tested ({why})."
    if dataset.given_groups == cause:
        return (
            f"{cause} names the groups of rows, so its effect cannot be told from all else that "
            "sets them apart. Leave groups= out to test it as an ordinary column."
        )
    columns, events = table.columns, (claim.event,) if claim.event else ()
    if claim.event:
        if table.survey_weights is not None:
            raise InputError("Censored times can have frequency weights, but not survey weights.")
        columns = columns | {claim.event: survival.as_events(columns[claim.event])}
    needed = (*claim.held, *claim.instruments, *claim.front_door, *events)
    sample = pair_sample(columns, cause, effect, needed, table.survey_weights, claim.control)
    if sample is None:
        return f"Too few rows have differing values of {cause} and {effect}."
    if sample.x.nominal and (claim.instruments or claim.front_door or claim.estimand == "att"):
        return (
            f"This design needs a cause of two labels or of numbers, and {cause} has more labels."
        )
    if claim.estimand == "att" and sample.x.kind != Kind.BINARY:
        raise InputError(f"estimand='att' needs a two-valued cause, unlike {cause!r}.")
    barred = roles | parts_of_outcome(sample)
    if claim.event is None and (flag := survival.likely_flag(sample.y, sample.others)):
        barred[flag] = _FLAG
    # An outcome that trends is much like its clock, but only a copy or a cut of it is the outcome.
    copies = [n for n in barred if n in sample.others and _is_outcome(sample.others[n], sample.y)]
    table = table.apart_from({*roles, *copies})
    if claim.event:
        sample = survival.censored(sample, claim.event)
    if dated and not claim.event and sample.x.codes.max() + 1 == sample.rows:
        sample = replace(sample.take(np.argsort(sample.x.values)), serial=True)
    labels = len(columns[effect].levels) if columns[effect].nominal else 1  # one was picked
    return Case(table, claim, barred, rigor, seed, claim.searched * labels), sample


def _is_outcome(column: Column, outcome: Column) -> bool:
    both = column.present
    if column.kind == Kind.TIME or not np.ptp(column.values[both]) * np.ptp(outcome.values[both]):
        return False
    return bool(
        outcome.levels or abs(np.corrcoef(column.values[both], outcome.values[both])[0, 1]) > 0.9995
    )


def _tried(case: Case, sample: Sample) -> Trial:
    """The trial of the same moment, unless only that of a delayed effect succeeds."""
    trial = Trial(case, sample)
    stated = case.indirect or case.claim.randomised or case.claim.event
    for steps in () if stated else _DELAYS:
        if not trial.failures or not (earlier := delayed(sample, case.dataset, steps)):
            break
        later = Trial(case, earlier, steps)
        trial = trial if later.failures else later
    return trial


def _doubts(trial: Trial, dataset: Dataset) -> None:
    """What the table suggests about the design but nobody has stated. Each is a question."""
    claim, case, sample = trial.claim, trial.case, trial.found.sample
    cause, effect = claim.cause_key, claim.effect_key
    for flag in (name for name, why in case.barred.items() if why == _FLAG):
        sentence = f"If {flag} says which times are censored, a mean of {effect} misleads"
        trial.note("censoring", False, f"{sentence}: give event={flag!r}, or else event=False.")
        trial.failures.insert(0, trial.failures.pop())
        trial.questions.insert(0, questions.event(flag, effect))
    if trial.plain.serial and not trial.failures and not claim.randomised:
        check = checks.trend(sample)
        trial.note(check.name, check.passed, check.sentence)
    settled = dataset.given_time is not None or claim.randomised or claim.event
    if trial.failures or settled or sample.serial or sample.clustered:
        return
    if clock := undated_series(dataset, cause, effect, sample.adjusted):
        timed = claim.model_copy(update={"time": clock})
        series = judge(dataset, timed, case.rigor, case.seed)
        low, high = series.details.get("interval", (np.nan, np.nan))
        ours = trial.found.effect.interval
        agrees = series.verdict == Verdict.SUPPORTED and low <= ours[1] and ours[0] <= high
        then = "nothing can be estimated"
        if np.isfinite(low):
            then = (
                f"the effect is {series.details['effect']:+.3g} ({figure(low)} to {figure(high)})"
            )
        sentence = (
            f"Neighbouring rows are alike in {trial.pair}, as in a time series; taken as one, "
            f"{then}. Give time={clock!r} if they are in order of time, and time=False if not."
        )
        trial.note("order", None if agrees else False, sentence)
        trial.questions.insert(0, questions.time(clock))


def _notices(dataset: Dataset, claim: RelationshipClaim) -> list[str]:
    notices = []
    if nodes := claim.unmatched:
        notices.append(
            f"The DAG's {listed(nodes)} {'matches' if len(nodes) == 1 else 'match'} no column, "
            f"and so {'counts' if len(nodes) == 1 else 'count'} as unobserved."
        )
    if dataset.weighting:
        notices.append(f"{dataset.given_weights} is taken as {dataset.weighting} weights.")
    return notices + file_notices(dataset.frame)


def _review(trial: Trial, dataset: Dataset, notices: list[str], unit: float) -> Review:
    claim, case, found = trial.claim, trial.case, trial.found
    sample, effect, cause = found.sample, found.effect, claim.cause_key
    if not effect.known:
        effect = Effect()
    elif unit != 1:
        effect = replace(effect, contrast=f"{unit:g} more of {cause}")
    barred = [f"{name} ({why})" for name, why in case.barred.items() if name in sample.others]
    if barred and not claim.named and case.rigor != "basic":
        trial.note("outcome_parts", None, f"Never adjusted for: {listed(barred)}.")
    ratios = effect.ratios
    groups: list[dict[str, Any]] = []
    if effect.estimand == "slope" and sample.y.levels:
        ratios = odds_ratio(sample)
    if claim.by and effect.known:
        groups, check = subgroups(sample, claim, effect)
        trial.checks.append(check)
    if (left_out := dataset.rows - trial.plain.rows) and not trial.delay:
        notices = [*notices, f"{left_out:,} rows lack a value that is needed, and are left out."]
    if claim.event:
        seen = int(sample.others[claim.event].values.sum())
        notices = [*notices, f"By {claim.event}, {seen:,} of {sample.rows:,} rows had the event."]
    verdict, reason = trial.failures[0] if trial.failures else (Verdict.SUPPORTED, "")
    sentences = [reason or wording.finding(sample, effect, found.curved, trial.delay)]
    if unit != 1:
        sentences[0] = sentences[0].replace(found.effect.contrast, effect.contrast)
    if effect.estimand in ("att", "overlap"):
        sentences.append(f"That is {wording.ESTIMANDS[effect.estimand]}.")
    sentences += trial.remarks + notices[: bool(claim.unmatched)]
    if not trial.failures:
        if case.barred[cause] != _IN_THE_CLAIM:
            sentences.append(f"{claim.effect_key} is computed from {cause}.")
        if case.rigor == "basic" and not claim.named:
            sentences.append("No confounders were sought.")
        sentences.append(wording.grounds(claim, effect, trial.delay))
    raw = trial.raw.effect if trial.raw.effect.known else Effect()
    shape = found.shape.shape.name if found.ordinary else "linear"
    details = {
        "effect": effect.value,
        "interval": effect.interval,
        "unadjusted_effect": raw.value,
        "unadjusted_interval": raw.interval,
        "contrast": effect.contrast,
        "shape": "linear" if shape == "curved" and not found.curved else shape,
        "p": trial.p,
        "n": sample.rows,
        "delay": trial.delay,
        "adjusted_for": sample.adjusted,
        "rows_depend_on": list(sample.structure),
        "sensitivity": trial.sensitivity,
        "intervention": deciding_study(cause, claim.effect_key),
        "rigor": case.rigor,
        "estimand": effect.estimand,
        "method": effect.method,
        "ratios": {name: wording.ratio(ratio)[0] for name, ratio in ratios.items()},
        "ratio_intervals": {name: wording.ratio(ratio)[1:] for name, ratio in ratios.items()},
        "overlap": effect.overlap,
        "contrasts": effect.contrasts,
        "subgroups": groups,
        "questions": _questions(trial, dataset),
        "notices": notices,
    }
    reason, made = " ".join(sentences), tuple(trial.checks)
    return Review(verdict=verdict, reason=reason, checks=made, details=details)


def _questions(trial: Trial, dataset: Dataset) -> list[Any]:
    claim, sample, asked = trial.claim, trial.found.sample, list(trial.questions)
    if not claim.directed:
        asked.insert(0, questions.direction(claim.cause_key, claim.effect_key))
    for name in sample.structure:
        if name == trial.case.dataset.time:
            asked += [questions.time(name)] * (dataset.given_time is None)
        elif dataset.given_groups is None:
            asked.append(questions.groups(name))
    if dataset.given_weights and not claim.weighting and dataset.weights_are_whole:
        asked.append(questions.weighting(dataset.given_weights))
    few = checks.is_grouping(sample.x)
    if claim.randomised is None and claim.directed and not claim.named and few:
        asked.append(questions.randomised(claim.cause_key))
    return list({question.key: question for question in reversed(asked)}.values())[::-1]


_IN_THE_CLAIM = "in the claim"
_FLAG = "perhaps the mark of censoring"
