"""Finds the dates that depend on the outcome, such as the day on which a booking was settled.

One date alone cannot show this, since the outcome may drift over time. The gap between two dates
of one row can.
"""

from collections.abc import Iterator, Mapping
from itertools import permutations

import numpy as np
import pandas as pd

from workbench.objectives.profiling.prediction import binned, unexplained
from workbench.stats.columns import MIN_ROWS, Array, Column, Kind, ranks
from workbench.stats.names import words
from workbench.stats.regression import f_test

_CHANCE = 1e-4
_LEAST_SHARE = 0.01
"""Of the variation in a gap, which the outcome must explain."""
_FIRST_SHARE = 0.99
"""A date that is no later than another in this share of rows comes first."""
_MAX_DATES = 12
_RANGES = 5
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def late_dates(columns: Mapping[str, Column], y: Column) -> dict[str, str]:
    """Each date whose gap to another depends on the outcome, unless it comes first; with why."""
    dates = {c.name: c.values for c in columns.values() if c.kind == Kind.TIME}
    dates = dict(list(dates.items())[:_MAX_DATES])
    outcome = y.codes if y.levels else binned(y.values, _RANGES)
    found: dict[str, str] = {}
    for (name, days), (other, start) in permutations([*dates.items(), *_in_parts(columns)], 2):
        gap = days - start
        known = ~np.isnan(gap) & y.present
        if name not in dates or known.sum() < MIN_ROWS or not np.ptp(gap[known]):
            continue
        if other in dates and np.mean(gap[known] <= 0) >= _FIRST_SHARE:
            continue
        share = 1 - unexplained(outcome[known], ranks(gap[known])[:, None])
        if share >= _LEAST_SHARE and f_test(share, 1, known.sum() - 2) < _CHANCE:
            found.setdefault(
                name,
                f"Its distance from {other} depends on {y.name}, so it may be the date of the "
                "outcome. It does not order the split.",
            )
    return found


def date_parts(columns: Mapping[str, Column]) -> dict[str, Column]:
    """The "year", "month" and "day" of a date, if the table has all three."""
    parts: dict[str, Column] = {}
    for column in columns.values():
        own = set(words(column.name))
        # "day_of_month" is a day, and "day_of_week" no part of a date.
        part = next((word for word in ("day", "month", "year") if word in own), None)
        if part and not own & {"week", "weekday"} and column.kind != Kind.TIME:
            parts.setdefault(part, column)
    return parts if len(parts) == 3 else {}


def _in_parts(columns: Mapping[str, Column]) -> Iterator[tuple[str, Array]]:
    """The date of `date_parts`, in days since 1970."""
    if not (parts := date_parts(columns)):
        return
    numbers = pd.DataFrame({part: _numbers(column) for part, column in parts.items()})
    stamps = pd.to_datetime(numbers.where(numbers.abs() < 10_000).dropna(), errors="coerce")
    days = (stamps - pd.Timestamp(0)) / pd.Timedelta(days=1)
    names = ", ".join(column.name for column in parts.values())
    yield f"the date in {names}", days.reindex(numbers.index).to_numpy(float)


def _numbers(column: Column) -> Array:
    if not column.levels:
        return column.values
    months = {month: number for number, month in enumerate(_MONTHS, 1)}
    spelt = [months.get(level[:3].lower(), np.nan) for level in column.levels]
    return np.asarray(np.array([*spelt, np.nan])[np.nan_to_num(column.values, nan=-1).astype(int)])
