"""Kinds of outcome: measurements, chances, counts, rates and times to an event."""

import enum
import re
from dataclasses import replace

import numpy as np

from workbench.core.errors import InputError
from workbench.stats.columns import Array, Column, Kind
from workbench.stats.names import Role, suggests
from workbench.tables.claim import RelationshipClaim
from workbench.tables.follow_up import FollowUp
from workbench.tables.sample import Sample

_LEAST_COUNT = 10
"""Whole numbers that never come down to this are more likely measurements, such as ages."""
_NO_EVENT = re.compile(
    r"censor|aliv|living|surviv|free\b|\blost\b|withdr|ongoing|^(no|not|non|without)\b\W*\w"
)
_EVENT = re.compile(r"event|dead|died|death|deceas|expired|fail|relaps|recur|progress|observed")
_RAISED, _LOWERED = {"true", "yes", "y", "1"}, {"false", "no", "n", "0"}


class OutcomeKind(enum.StrEnum):
    MEASUREMENT = "measurement"
    CHANCE = "two-valued"
    COUNT = "count"
    RATE = "count with exposure"
    TIME = "censored time"


def outcome_of(sample: Sample) -> OutcomeKind:
    if sample.follow_up:
        return OutcomeKind.TIME if sample.follow_up.censored else OutcomeKind.RATE
    if sample.y.levels:
        return OutcomeKind.CHANCE
    return OutcomeKind.COUNT if is_count(sample.y) else OutcomeKind.MEASUREMENT


def are_tallies(column: Column) -> bool:
    """Whether these are whole numbers of at least 0."""
    known = column.values[column.present]
    return bool(known.min() >= 0 and not np.any(known % 1))


def is_count(column: Column) -> bool:
    """Whether these are whole numbers that reach down towards 0, as counts of events do."""
    if column.kind != Kind.NUMERIC or not are_tallies(column):
        return False
    return bool(np.nanmin(column.values) <= min(_LEAST_COUNT, 2 * np.nanstd(column.values)))


def with_follow_up(sample: Sample, claim: RelationshipClaim) -> Sample:
    """The sample with the events and times that the claim names, if it names any.

    Its `y` becomes each row's excess of events over those expected with no effect. The search for
    confounders and the checks, which are linear, work with that.
    """
    if claim.flag:
        follow_up = _censored_times(sample, claim)
        excess = follow_up.events - follow_up.risk_sets(np.ones(sample.rows)).expected
    elif claim.exposure:
        follow_up = _rates(sample, sample.others[claim.exposure])
        expected = follow_up.time * follow_up.events.sum() / follow_up.time.sum()
        excess = (follow_up.events - expected) / np.sqrt(np.maximum(expected, 1e-300))
    else:
        return sample
    sample = replace(sample, y=Column(sample.y.name, Kind.NUMERIC, excess), follow_up=follow_up)
    unwatched = follow_up.time == 0
    return sample.take(~unwatched) if claim.exposure and unwatched.any() else sample


def _rates(sample: Sample, exposure: Column) -> FollowUp:
    counts = sample.y
    if counts.values.min() < 0:
        raise InputError(
            f"With exposure=, {counts.name!r} must hold counts: numbers of at least 0."
        )
    if exposure.levels or exposure.values.min() < 0:
        raise InputError(
            f"The exposure {exposure.name!r} must hold numbers of at least 0, such as years or "
            "people. Give the exposure itself, not its logarithm."
        )
    if impossible := np.count_nonzero(counts.values[exposure.values == 0]):
        raise InputError(
            f"{counts.name!r} is above 0 in {impossible:,} of the rows where the exposure "
            f"{exposure.name!r} is 0. Correct them, or leave them out."
        )
    return FollowUp(counts.values, exposure.values)


def _censored_times(sample: Sample, claim: RelationshipClaim) -> FollowUp:
    events = as_events(sample.others[str(claim.flag)], marks_censoring=bool(claim.censored))
    times, entry = sample.y, sample.others.get(claim.entry or "")
    if times.levels or (entry is None and times.values.min() < 0):
        raise InputError(f"With event=, {times.name!r} must hold times: numbers of at least 0.")
    if entry and (entry.levels or np.any(entry.values > times.values)):
        raise InputError(
            f"The entry {entry.name!r} must hold times that are no later than {times.name!r}."
        )
    return FollowUp(events, times.values, True, entry.values if entry else None)


def as_events(flag: Column, marks_censoring: bool) -> Array:
    """1 where the event was seen and 0 where the time was censored, from a flag with no gaps.

    A status such as "1:DECEASED" or "Alive" speaks for itself. Numbers, yes and no mean what the
    argument says, unless the column's name says the opposite.
    """
    values = np.unique(flag.values)
    labels = [flag.levels[int(v)].lower() if flag.levels else f"{v:g}" for v in values]
    if labels == ["1", "2"]:  # R's coding
        labels = ["0", "1"]
    if set(labels) <= _RAISED | _LOWERED:
        _require_named_alike(flag.name, marks_censoring)
        seen = [(label in _RAISED) != marks_censoring for label in labels]
    elif (read := _statuses(labels)) is not None:
        seen = read
    else:
        raise InputError(
            f"It is not clear which values of {flag.name!r} mark the event. Code it as 1 or "
            "True where the event was seen, and 0 or False where the time was censored, and give "
            "it as event=."
        )
    return np.isin(flag.values, values[seen]) * 1.0


def _require_named_alike(name: str, marks_censoring: bool) -> None:
    given, other = ("censored", "event") if marks_censoring else ("event", "censored")
    says_censored, says_event = suggests(name, Role.CENSORED), suggests(name, Role.EVENT)
    if says_censored != says_event and says_event == marks_censoring:
        raise InputError(
            f"By its name, {name!r} is the opposite of what {given}= takes, and would be read "
            f"backwards. Give {other}={name!r}, or rename the column if its name misleads."
        )


def _statuses(labels: list[str]) -> list[bool] | None:
    """Whether each label means an event, or None if that is not clear."""
    read = [status(label) for label in labels]
    if len(read) == 2 and read.count(None) == 1:  # the other label is the opposite
        known = read[0] if read[1] is None else read[1]
        read = [not known if meaning is None else meaning for meaning in read]
    return None if None in read else [bool(meaning) for meaning in read]


def status(label: str) -> bool | None:
    """True for a label that means an event, False for one that means none, else None."""
    label = label.lower().replace("_", " ")
    if numbered := re.match(r"([01]):\s*[a-z]", label):  # as cBioPortal writes them
        return numbered[1] == "1"
    if "uncensored" in label or label.startswith(("dead", "died", "deceased")):
        return True
    if _NO_EVENT.search(label):
        return False
    return True if _EVENT.search(label) else None
