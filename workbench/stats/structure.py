"""Finds the columns that order a table's rows in time or sort them into groups."""

from collections.abc import Mapping

import numpy as np

from workbench.stats.bases import spline, standardised
from workbench.stats.columns import Array, Column, Kind, is_counter
from workbench.stats.names import Role, suggests
from workbench.stats.regression import TINY, Span, f_test, group_means

MANY_GROUPS = 8
_MAX_ROWS = 20_000
_MAX_COLUMNS = 40
_PROBE = 200
_MOST = 0.8
"""The share that counts as most: of rows that have a value, or of values that repeat."""
_CLEAR_SCORE, _CLEAR_P = 5, 1e-3
"""How plain the likeness of neighbours, and that of a group's rows, must be."""
_FEWEST_ALIKE = 3
"""Groups with no telling name must cluster so many columns, and one in so many."""
_LARGEST_GROUP = 0.25
_SAME_STEP, _EVEN_SHARE, _BALANCED_SPREAD = 0.05, 0.7, 0.5
"""A clock has this share of like steps, and counts at each tick that spread no more than this."""


def clocks_among(columns: Mapping[str, Column]) -> list[Column]:
    """The dates and evenly spaced clocks that are present in most rows. A counter is none."""
    return [c for c in columns.values() if c.present.mean() > _MOST and _is_clock(c)]


def detect_time(columns: Mapping[str, Column]) -> str | None:
    """Of the dates, evenly spaced clocks and counters, the one along which rows are most alike."""
    clocks = clocks_among(columns)
    counters = [c for c in columns.values() if c.kind == Kind.IDENTIFIER and is_counter(c)]
    if not clocks and not counters:
        return None
    measures = _measures(columns, {column.name for column in clocks})

    def likeness(column: Column) -> float:
        ordered = measures[np.argsort(column.values, kind="stable")]
        return float(np.max((ordered[1:] * ordered[:-1]).mean(axis=0), initial=0))

    # A counter that only repeats the file's own order says nothing new.
    shuffled = [c for c in counters if np.any(np.diff(c.values) < 0)]
    candidates = clocks or [
        c for c in shuffled if likeness(c) > _CLEAR_SCORE / np.sqrt(len(measures))
    ]
    ranked = sorted(candidates, key=lambda c: (-round(likeness(c), 1), c.kind != Kind.TIME))
    return ranked[0].name if ranked else None


def detect_groups(columns: Mapping[str, Column], time: str | None = None) -> str | None:
    """A column of many labels, such as patients or shops, within which many columns are alike."""
    candidates = [c for c in group_candidates(columns, MANY_GROUPS) if c.name != time]
    best, most = None, 0.0
    for column in candidates[:_MAX_COLUMNS]:
        measures = _measures(columns, {column.name, time})[:_MAX_ROWS]
        alike = clustering(column.take(np.arange(len(measures))), measures) < _CLEAR_P
        hinted = suggests(column.name, Role.UNIT) or column.kind == Kind.IDENTIFIER
        score = alike.sum() + hinted / 2
        if (
            alike.sum() >= (1 if hinted else max(_FEWEST_ALIKE, len(alike) / _FEWEST_ALIKE))
            and score > most
        ):
            best, most = column.name, score
    return best


def group_candidates(columns: Mapping[str, Column], fewest: int) -> list[Column]:
    """Columns of labels or whole numbers that take at least `fewest` values and repeat them."""
    found = []
    for column in columns.values():
        if column.kind in (Kind.NUMERIC, Kind.CATEGORICAL, Kind.IDENTIFIER):
            if np.any(column.values[:_PROBE] % 1 > 0) or column.present.mean() < 0.5:
                continue
            count = column.codes.max() + 1
            # Measurements rounded to whole numbers bunch in the middle; codes do not.
            sizes = np.bincount(column.codes)
            coded = column.kind != Kind.NUMERIC or suggests(column.name, Role.UNIT)
            unsigned = np.nanmin(column.values) >= 0
            even = (
                np.mean(sizes > 1) > _MOST
                and sizes.max() <= max(_LARGEST_GROUP, 2 / count) * sizes.sum()
            )
            if fewest <= count <= _MOST * len(column.values) and (coded or (even and unsigned)):
                found.append(column)
    return found


def clustering(column: Column, targets: Array) -> Array:
    """For each target, the p-value that rows with the same value are no more alike than others.

    For a numeric column a smooth dependence does not count: age is a cause, not a cluster. The
    test is the F of a one-way analysis of variance. `targets` is (rows, k), and the result (k,).
    """
    span = Span(len(targets))
    codes, count = column.codes, int(column.codes.max()) + 1
    if column.kind == Kind.NUMERIC and not suggests(column.name, Role.UNIT):
        span = span.plus(spline(column.values, 3 if count < 2 * MANY_GROUPS else 6))
    left = span.residual(targets)
    between = np.bincount(codes) @ group_means(left, codes) ** 2
    share = between / np.maximum((left**2).sum(axis=0), 1e-12 * (targets**2).sum(axis=0) + TINY)
    return f_test(share, count - 1 - span.basis.shape[1], len(targets) - count)


def names_units(column: Column) -> bool:
    """Whether a column says whose row this is, by its name or by its many labels."""
    return suggests(column.name, Role.UNIT, Role.STRATUM) or column.kind == Kind.IDENTIFIER


def _is_clock(column: Column) -> bool:
    if column.kind == Kind.TIME:
        return True
    if not suggests(column.name, Role.CLOCK) or column.kind == Kind.CONSTANT:
        return False
    if column.levels:  # such as 2020Q1, which sort by their spelling
        return len(column.levels) >= MANY_GROUPS and all(v[:4].isdigit() for v in column.levels)
    distinct, counts = np.unique(column.values[column.present], return_counts=True)
    if len(distinct) < MANY_GROUPS:
        return False
    steps = np.diff(distinct)
    even = np.mean(np.isclose(steps, np.median(steps), rtol=_SAME_STEP)) > _EVEN_SHARE
    ordered = np.all(np.diff(column.values[column.present]) >= 0)
    balanced = counts.std() < _BALANCED_SPREAD * counts.mean()
    return bool(ordered or (even and balanced) or suggests(column.name, Role.CALENDAR))


def _measures(columns: Mapping[str, Column], without: set[str] | set[str | None]) -> Array:
    chosen = [
        column.values
        for column in columns.values()
        if column.kind in (Kind.NUMERIC, Kind.BINARY) and column.name not in without
    ]
    rows = len(next(iter(columns.values())).values)
    return standardised(np.column_stack([np.empty((rows, 0)), *chosen[:_MAX_COLUMNS]]))
