"""From a claim and a table to a review. The Board and `referee` both come through here."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from workbench.core.errors import InputError
from workbench.core.records import Review, Verdict
from workbench.core.text import listed
from workbench.stats.columns import Column, Kind
from workbench.stats.structure import clocks_among
from workbench.tables import questions, wording
from workbench.tables.adjustment.parts import parts_of_outcome
from workbench.tables.adjustment.series import delayed
from workbench.tables.analysis import Analysis
from workbench.tables.checks import missing, robustness, unstated
from workbench.tables.checks.order import undated_series
from workbench.tables.checks.unstated import Suspicion
from workbench.tables.claim import RelationshipClaim
from workbench.tables.dataset import Dataset
from workbench.tables.estimate import IN_THE_CLAIM, Specification
from workbench.tables.estimators.choice import with_ratios
from workbench.tables.estimators.effect import figure
from workbench.tables.outcomes import with_follow_up
from workbench.tables.reviewing import review_of, table_notices, undecided
from workbench.tables.sample import Sample, pair_sample

_DELAYS = (1, 2)
_COPY = 0.9995
"""The correlation above which a column is the outcome again."""


def judge(dataset: Dataset, claim: RelationshipClaim, rigor: str, seed: int) -> Review:
    """The verdict on a claim whose names are the table's, with every check that was made."""
    dataset = dataset.under(claim)
    notices = table_notices(dataset, claim)
    if claim.unidentified:
        return undecided(" ".join([claim.unidentified, *notices]), notices=notices)
    if dataset.counts and dataset.counts not in {*_roles(claim), *claim.held, claim.by}:
        return _as_counted(dataset, claim, rigor, seed)
    # A trial's covariates only add precision, so no row need be lost for lack of one.
    spared = claim.held if claim.randomised and not claim.direct else ()
    prepared = _prepared(dataset, claim, rigor, seed, spared)
    if isinstance(prepared, str):
        return undecided(prepared, notices=notices)
    analysis, unit = _analysed(*prepared)
    if gapped := _dropped_by_outcome(analysis):
        prepared = _prepared(dataset, claim, rigor, seed, {*spared, *gapped})
        if isinstance(prepared, str):
            return undecided(prepared, notices=notices)
        complete, (analysis, unit) = analysis, _analysed(*prepared)
        if conflict := _weigh_complete_rows(analysis, complete, gapped):
            return undecided(conflict, notices=notices)
    analysis.found.effect = with_ratios(analysis.found.sample, claim, analysis.found.effect)
    _bound_missing_outcomes(analysis)
    _ask_about_design(analysis, dataset)
    return review_of(analysis, dataset, unit)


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
        | dict.fromkeys(claim.follow_up, "part of the outcome")
        | dict.fromkeys((claim.cause_key, claim.effect_key), IN_THE_CLAIM)
    )


def _prepared(
    dataset: Dataset, claim: RelationshipClaim, rigor: str, seed: int, fill: Collection[str]
) -> tuple[Specification, Sample] | str:
    """The specification and its rows, or why there are none. Gaps in `fill` are filled."""
    cause, effect, roles = claim.cause_key, claim.effect_key, _roles(claim)
    table = dataset.shuffled
    dated = cause == dataset.given_time or bool(clocks_among({cause: table.columns[cause]}))
    for name in (cause, effect, *claim.instruments, *claim.front_door):
        table = table.measured(name)
        if why := table.columns[name].unusable:
            return f"{name} cannot be tested ({why})."
    if dataset.given_groups and dataset.groups == cause:
        return (
            f"{cause} names the groups of rows, so its effect cannot be told from all else that "
            "sets them apart. Leave groups= out to test it as an ordinary column."
        )
    if claim.flag and table.survey_weights is not None:
        raise InputError("Censored times can have frequency weights, but not survey weights.")
    if missing.selects_outcomes(table.columns[cause], table.columns[effect]):
        return (
            f"The rows that lack {cause} have another {effect} than the rest, so those that are "
            "left were selected by their outcome and give no fair estimate."
        )
    filled = tuple(sorted(name for name in fill if not table.columns[name].present.all()))
    if filled:
        columns = table.columns | {name: missing.filled(table.columns[name]) for name in filled}
        table = replace(table, columns=columns)
    if claim.follow_up and table.columns[effect].nominal:
        raise InputError(f"{effect!r} holds labels, so it is neither a time nor a count.")
    sample = _rows(table, claim, (*claim.held, *claim.instruments, *claim.front_door))
    if sample is None:
        return f"Too few rows have differing values of {cause} and {effect}."
    if sample.x.nominal and (claim.instruments or claim.front_door or claim.estimand == "att"):
        return (
            f"This design needs a cause of two labels or of numbers, and {cause} has more labels."
        )
    if claim.estimand == "att" and sample.x.kind != Kind.BINARY:
        raise InputError(f"estimand='att' needs a two-valued cause, unlike {cause!r}.")
    barred = roles | parts_of_outcome(sample)
    # An outcome that trends is much like its clock, but only a copy or a cut of it is the outcome.
    copies = [n for n in barred if n in sample.others and _is_outcome(sample.others[n], sample.y)]
    table = table.apart_from({*roles, *copies})
    sample = with_follow_up(sample, claim)
    suspected = unstated.unstated_outcome(sample, claim)
    if suspected and suspected.decisive and suspected.asked:
        barred[suspected.asked[0].column] = "perhaps part of the outcome"
    if dated and not claim.flag and sample.x.codes.max() + 1 == sample.rows:
        sample = replace(sample.take(np.argsort(sample.x.values)), serial=True)
    outcome = table.columns[effect]
    labels = len(outcome.levels) if outcome.nominal else 1  # one was picked
    return Specification(table, claim, barred, rigor, seed, claim.searched * labels, filled), sample


def _rows(table: Dataset, claim: RelationshipClaim, needed: Collection[str]) -> Sample | None:
    """The rows that have the cause, all of the outcome and the `needed` columns."""
    pair, needed = (claim.cause_key, claim.effect_key), (*needed, *claim.follow_up)
    columns, outcome = table.columns, table.columns[claim.effect_key]
    if claim.follow_up and not outcome.levels:  # times and counts of two values are no labels
        columns = columns | {outcome.name: replace(outcome, kind=Kind.NUMERIC)}
    return pair_sample(columns, *pair, needed, table.survey_weights, claim.control)


def _is_outcome(column: Column, outcome: Column) -> bool:
    both = column.present
    if column.kind == Kind.TIME or not np.ptp(column.values[both]) * np.ptp(outcome.values[both]):
        return False
    return bool(
        outcome.levels or abs(np.corrcoef(column.values[both], outcome.values[both])[0, 1]) > _COPY
    )


def _analysed(spec: Specification, sample: Sample) -> tuple[Analysis, float]:
    """The analysis, and the step of the cause that its effect is for."""
    analysis = _at_best_delay(spec, sample)
    widest = max(map(abs, analysis.found.effect.interval))
    if not (sample.y.levels and not sample.x.levels and widest > 1):
        return analysis, 1.0
    # No chance changes by more than 1, so the slope is given for a step that is small enough.
    unit = 10.0 ** -np.ceil(np.log10(widest))
    rescaled = replace(sample.x, values=sample.x.values / unit)
    return _at_best_delay(spec, replace(sample, x=rescaled)), unit


def _at_best_delay(spec: Specification, sample: Sample) -> Analysis:
    """The analysis of the same moment, unless only that of a delayed effect succeeds."""
    analysis = Analysis(spec, sample)
    if spec.indirect or spec.claim.randomised or spec.claim.follow_up:
        return analysis
    if analysis.found.sample.since_start is not None:  # its event study shows any delay
        return analysis
    for steps in _DELAYS:
        if not analysis.failures or not (earlier := delayed(sample, spec.dataset, steps)):
            break
        later = Analysis(spec, earlier, steps)
        analysis = analysis if later.failures else later
    return analysis


def _dropped_by_outcome(analysis: Analysis) -> list[str]:
    """The columns whose gaps cost rows, if those rows' outcomes are unlike the others'."""
    claim, table, sample = analysis.claim, analysis.spec.dataset, analysis.found.sample
    used = [*sample.adjusted, *claim.instruments, *claim.front_door]
    if table.time in sample.structure:
        used.append(table.time)
    gapped = [name for name in used if not table.columns[name].present.all()]
    if not gapped or (whole := _rows(table, claim, ())) is None:
        return []
    whole = with_follow_up(whole, claim)
    lacking = ~np.all([whole.others[name].present for name in gapped], axis=0)
    return gapped if sample.rows < whole.rows and missing.tied_to_outcome(whole, lacking) else []


def _weigh_complete_rows(analysis: Analysis, complete: Analysis, gapped: list[str]) -> str:
    """Compare the analyses of all rows and of complete ones. Says why, if neither stands."""
    ours, theirs = analysis.found.effect, complete.found.effect
    outcome = analysis.claim.effect_key
    start = f"The rows that lack {listed(gapped)} have another {outcome} than the rest"
    if not (ours.known and theirs.known):
        return f"{start}, so leaving them out gives no fair estimate."
    figures = f"Without them the effect is {wording.size(theirs)}"
    if ours.levels != theirs.levels or not theirs.covers(ours.value):
        return (
            f"{start}. {figures}, which selects by the outcome; with them it is "
            f"{wording.size(ours)}, which is not fully adjusted. Neither is a fair estimate."
        )
    passed = not complete.failures or (None if analysis.failures else False)
    analysis.note("missing", passed, f"{start}, so they are kept. {figures}.")
    return ""


def _bound_missing_outcomes(analysis: Analysis) -> None:
    """Where outcomes are missing unequally, only what holds across the bounds stands."""
    claim, table, found = analysis.claim, analysis.spec.dataset, analysis.found
    outcome = [table.columns[name].present for name in (claim.effect_key, *claim.follow_up)]
    lacking = Column(claim.effect_key, Kind.BINARY, 1.0 - np.all(outcome, axis=0))
    if not lacking.values.any() or not found.effect.known:
        return
    columns = table.columns | {lacking.name: lacking}
    pair = claim.cause_key, claim.effect_key
    everyone = pair_sample(columns, *pair, claim.held, table.survey_weights, claim.control)
    lost = everyone and missing.attrition(everyone, found.sample, claim, found.effect)
    if not lost:
        return
    effect = missing.bounded(found.sample, claim, found.effect, lost)
    sentence = (
        f"{claim.effect_key} is missing in {lost.shares[1]:.0%} of the rows with {lost.arms[1]}, "
        f"and in {lost.shares[0]:.0%} of those with {lost.arms[0]}. "
    )
    if effect.known:
        ends = [wording.ratio(end)[0] if effect.logged else end.value for end in effect.bounds]
        sentence += (
            f"Depending on who is missing, the {'ratio' if effect.logged else 'effect'} lies "
            f"between {figure(ends[0])} and {figure(ends[1])}, and the interval takes in both."
        )
    else:
        sentence += "Too few outcomes are left to bound the effect."
    found.effect = effect
    stands = not analysis.failures and (bool(effect.sign) or (found.curved and effect.known))
    analysis.note("missing", stands, sentence, first=True)
    if stands:
        analysis.remarks.append(sentence)


def _ask_about_design(analysis: Analysis, dataset: Dataset) -> None:
    """What the table suggests about the design but nobody has stated. Each is a question."""
    claim, sample = analysis.claim, analysis.found.sample
    if analysis.plain.serial and not analysis.failures and not claim.randomised:
        analysis.add(robustness.trend(analysis.found.sample))
    if not analysis.spec.indirect:
        _weigh(analysis, dataset, unstated.unstated_panel(sample, dataset, analysis.spec.barred))
    _weigh(analysis, dataset, unstated.unstated_people(sample, dataset))
    if outcome := unstated.unstated_outcome(analysis.plain, claim):
        _weigh(analysis, dataset, outcome)
        if outcome.decisive:  # a ratio of bare counts would pass for one of rates
            kept = {k: ratio for k, ratio in analysis.found.effect.ratios.items() if k != "rate"}
            analysis.found.effect = replace(analysis.found.effect, ratios=kept)
    settled = dataset.given_time is not None or claim.randomised or claim.flag
    if analysis.failures or settled or sample.serial or sample.assignment.clusters is not None:
        return
    if clock := undated_series(dataset, claim.cause_key, claim.effect_key, sample.adjusted):
        sentence = (
            f"Neighbouring rows are alike in {analysis.pair}, as in a time series. Give "
            f"time={clock!r} if they are in order of time, and time=False if not."
        )
        _weigh(analysis, dataset, Suspicion("order", sentence, (questions.time(clock),), False))


def _weigh(analysis: Analysis, dataset: Dataset, suspicion: Suspicion | None) -> None:
    """Ask, and withhold the verdict unless the answer would not change it."""
    if suspicion is None:
        return
    analysis.questions[:0] = suspicion.asked
    if suspicion.decisive:
        analysis.note(suspicion.check, False, suspicion.sentence, first=True)
    elif not analysis.failures:
        claim, spec, ours = analysis.claim, analysis.spec, analysis.found.effect
        other = judge(
            dataset, claim.model_copy(update=suspicion.asked[0].yes), spec.rigor, spec.seed
        )
        low, high = other.details.get("interval", (np.nan, np.nan))
        alike = low <= ours.interval[1] and ours.interval[0] <= high
        if claim.exposure != suspicion.asked[0].yes.get("exposure", claim.exposure):
            alike = low * ours.value > 0  # a ratio can agree with a difference only in sign
        then = f"the claim is {other.verdict}"
        if np.isfinite(low):
            value, scale = other.details["effect"], other.details["estimand"]
            name = scale if scale.startswith("log ") else "effect"
            then = f"the {name} is {value:+.3g} ({figure(low)} to {figure(high)})"
        agrees = other.verdict == Verdict.SUPPORTED and alike
        analysis.note(
            suspicion.check, None if agrees else False, f"{suspicion.sentence} If so, {then}."
        )
