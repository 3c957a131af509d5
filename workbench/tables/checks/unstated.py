"""Designs that a table seems to have, though nobody has said so. Each is a question."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from workbench.stats.columns import Array, Column, Kind
from workbench.stats.names import Role, suggests, words
from workbench.stats.regression import LeastSquares, Span
from workbench.stats.structure import group_candidates
from workbench.tables import questions
from workbench.tables.adjustment.series import since_start
from workbench.tables.claim import Question, RelationshipClaim
from workbench.tables.dataset import Dataset
from workbench.tables.outcomes import are_tallies, is_count, status
from workbench.tables.sample import Sample

_MAX_STATUSES = 4
_FEWEST_STARTS = 5
_FEWEST_SERIES = 4
_GROWS = 0.05
"""The p-value below which counts grow with a column that is named as an exposure."""
_PROPORTIONAL = (0.5, 1.5)
_TELLING_SHARE = 0.5
_MOSTLY = 0.9
_UNEQUAL = 5
"""The least ratio of its extremes at which a column with no telling name is asked about."""


@dataclass(frozen=True)
class Suspicion:
    """`asked[0].yes` is the design that is suspected.

    If it is not `decisive`, the verdict may stand where the answer would not change it.
    """

    check: str
    sentence: str
    asked: tuple[Question, ...]
    decisive: bool = True


def unstated_outcome(sample: Sample, claim: RelationshipClaim) -> Suspicion | None:
    """Censoring, entry times or an exposure that the outcome seems to have."""
    columns = [c for c in sample.others.values() if c.name not in (claim.flag, *claim.held)]
    if sample.follow_up and sample.follow_up.censored:
        return _entry(sample, columns) if claim.entry is None else None
    if claim.event is None and claim.censored is None and (found := _censoring(sample.y, columns)):
        return None if claim.exposure else found
    if claim.exposure is None and sample.y.kind == Kind.NUMERIC and are_tallies(sample.y):
        return _exposure(sample.y, columns, bool(claim.randomised))
    return None


def _censoring(times: Column, columns: list[Column]) -> Suspicion | None:
    if times.kind != Kind.NUMERIC or not suggests(times.name, Role.DURATION):
        return None
    for flag in columns:
        if not 1 < len(np.unique(flag.values[flag.present])) <= _MAX_STATUSES:
            continue
        name, stem = flag.name, words(flag.name)
        paired = bool(stem) and set(stem) < set(words(times.name))  # as OS is with OS.time
        spelt = {True, False} <= set(map(status, flag.levels))
        event, censored = (questions.role(key, name, times.name) for key in ("event", "censored"))
        if suggests(name, Role.CENSORED) and not spelt:
            asked: tuple[Question, ...] = (censored,)
            advice = f"censored={name!r}"
        elif spelt or paired or suggests(name, Role.EVENT):
            asked, advice = (event,), f"event={name!r}"
        elif suggests(name, Role.STATUS):
            asked = (event, censored)
            advice = f"event={name!r} if it marks the event, or censored={name!r} if it marks none"
        else:
            continue
        sentence = (
            f"If {name} says which times are censored, a mean of {times.name} misleads: give "
            f"{advice}, or else event=False."
        )
        return Suspicion("censoring", sentence, asked)
    return None


def _entry(sample: Sample, columns: list[Column]) -> Suspicion | None:
    """A column of earlier times that is named as a start, or that takes up where rows stop."""
    assert sample.follow_up is not None
    stop = sample.follow_up.time
    for column in columns:
        start = column.values[column.present]
        if column.levels or column.kind == Kind.CONSTANT or np.any(start > stop[column.present]):
            continue
        later = np.unique(start[start > 0])
        chained = column.present.all() and 0 in start and np.isin(later, stop).all()
        # With few whole numbers, every count that starts at 0 would seem to be chained.
        chained = chained and len(later) >= _FEWEST_STARTS and later.max() > np.median(stop) / 2
        if (suggests(column.name, Role.ENTRY) and column.present.all()) or chained:
            sentence = (
                f"If each row is at risk only from {column.name} on, the time before it must not "
                f"count: give entry={column.name!r}, or else entry=False."
            )
            return Suspicion("entry", sentence, (questions.role("entry", column.name),))
        if _is_wait(column, sample.x):
            sentence = (
                f"{column.name} is known under one label of {sample.x.name} alone. If it is the "
                "wait for that label, those rows had to outlive it: split each into a row before "
                "and a row after, and give entry=. If not, give entry=False."
            )
            return Suspicion("entry", sentence, ())
    return None


def _is_wait(column: Column, cause: Column) -> bool:
    """Whether it is a time that only the rows with one of the cause's two values have."""
    if cause.kind != Kind.BINARY or column.kind != Kind.NUMERIC:
        return False
    sides = (cause.codes == 0, cause.codes == 1)
    return any(np.array_equal(column.present, side) for side in sides)


def _exposure(counts: Column, columns: list[Column], randomised: bool) -> Suspicion | None:
    """A column that is named as an exposure, or one that small counts grow with.

    Large whole numbers may be measurements, so they need both the name and the growth.
    """
    found, small = [], is_count(counts)
    for column in columns:
        if column.kind != Kind.NUMERIC or np.nanmin(column.values) < 0:
            continue
        watched = column.present & (np.nan_to_num(column.values) > 0)
        if np.any(counts.values[column.present & ~watched]) or watched.mean() < _TELLING_SHARE:
            continue
        logs = np.log(column.values[watched]), np.log(counts.values[watched] + 0.5)
        fit = LeastSquares(Span(int(watched.sum())), *logs)
        slope = fit.coefficients[0]
        grows = slope > 0 and fit.p < _GROWS
        if suggests(column.name, Role.EXPOSURE):
            named = small or grows
        else:
            named = small and grows and _is_length_of_time(column.name)
        in_step = _PROPORTIONAL[0] < slope < _PROPORTIONAL[1] and fit.share > _TELLING_SHARE
        if named or (small and in_step and np.ptp(logs[0]) > np.log(_UNEQUAL)):
            found.append((named, fit.share, column.name))
    if not found:
        return None
    named, _, name = max(found)
    sentence = (
        f"If {name} is the time or the number at risk, {counts.name} must be compared as rates: "
        f"give exposure={name!r}, or else exposure=False."
    )
    # In a trial such a column is more often a baseline, and the counts compare fairly without it.
    asked = questions.role("exposure", name, counts.name)
    return Suspicion("exposure", sentence, (asked,), decisive=bool(named) or not randomised)


def _is_length_of_time(name: str) -> bool:
    """True of "years" and "time", but not of "year" or "age", which say when."""
    when = suggests(name, Role.CLOCK) and "time" not in words(name)
    return suggests(name, Role.DURATION) and not when and "age" not in words(name)


def unstated_people(sample: Sample, dataset: Dataset) -> Suspicion | None:
    """Rows that take up where an event ended others, with nothing to say whose they are."""
    watched = sample.follow_up
    if watched is None or watched.entry is None or dataset.given_groups is not None:
        return None
    later = watched.entry[watched.entry > watched.entry.min()]
    repeated = np.isin(later, watched.time[watched.events > 0])
    if sample.assignment.clusters is not None or not len(later) or repeated.mean() < _MOSTLY:
        return None
    sentence = (
        "Rows start where others end in an event, as repeated events do, and one person's events "
        "are not independent. Give the column of people as groups=, or else groups=False."
    )
    return Suspicion("people", sentence, ())


def unstated_panel(sample: Sample, dataset: Dataset, barred: Collection[str]) -> Suspicion | None:
    """Units and a clock along which the cause starts and then stays, unless they are known."""
    settled = dataset.given_time is False or dataset.given_groups is False
    censored = sample.follow_up is not None and sample.follow_up.censored
    if settled or censored or sample.since_start is not None or sample.x.nominal:
        return None
    for (series, codes), clock in product(_series(sample, dataset), _clocks(sample, dataset)):
        if clock.name in barred or series in barred or series == clock.name:
            continue
        if (since := since_start(sample.x, codes, clock)) is None:
            continue
        starts = np.unique((clock.codes - since)[np.isfinite(since)])
        design = {"time": clock.name, "groups": dataset.given_groups or series}
        sentence = (
            f"{sample.x.name} starts at some {clock.name} in each {series} and then stays, as in a "
            f"panel. If it is one, give time={clock.name!r} and groups={design['groups']!r}; if "
            "not, time=False."
        )
        asked = questions.time(clock.name).model_copy(update={"yes": design})
        return Suspicion("panel", sentence, (asked,), decisive=len(starts) > 1)
    return None


def _series(sample: Sample, dataset: Dataset) -> Iterator[tuple[str, Array]]:
    if dataset.given_groups and sample.assignment.groups is not None:
        yield dataset.group_names[-1], sample.assignment.groups
    elif not dataset.given_groups:
        for column in group_candidates(sample.others, _FEWEST_SERIES):
            yield column.name, column.codes


def _clocks(sample: Sample, dataset: Dataset) -> list[Column]:
    if dataset.given_time:
        return [] if sample.time is None else [sample.time]
    return [
        column
        for column in sample.others.values()
        if column.present.all() and (column.kind == Kind.TIME or suggests(column.name, Role.CLOCK))
    ]
