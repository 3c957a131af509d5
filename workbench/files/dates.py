"""Dates as people write them. Day-or-month doubt is reported, never guessed."""

import warnings

import pandas as pd

from workbench.core.errors import InputError

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"[0-9]{1,2}(?:st|nd|rd|th|\.)?"
_YEAR = r"(?:[0-9]{4}|[0-9]{2})"
_CLOCK = (
    r"(?:(?:T|,? +| at )[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?(?: ?[ap]m)?"
    r" ?(?:Z|UTC|GMT|[-+][0-9]{2}(?::?[0-9]{2})?)?)?"
)
_ZONED = r"(?i):[0-9]{2}.*(?:Z|UTC|GMT|[-+][0-9]{2}(?::?[0-9]{2})?)$"
_CLEAR = (
    r"(?i)(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?:[12][0-9]{3}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[12][0-9]{3}-[01][0-9]"
    rf"|{_DAY}[- /]?{_MONTH},?[- /]?{_YEAR}|{_MONTH} {_DAY},? [0-9]{{4}}|{_MONTH}[- ][0-9]{{4}})"
    + _CLOCK
)
_NUMERIC = rf"(?i)[0-9]{{1,2}}(?:/[0-9]{{1,2}}/|-[0-9]{{1,2}}-|\.[0-9]{{1,2}}\.){_YEAR}{_CLOCK}"
_PARTS = r"^([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([0-9]+)(.*)$"
SPREADSHEET_EPOCH = "1899-12-30"
SPREADSHEET_DAYS = (20_000, 60_000)
"""Numbers that may be days since a spreadsheet's epoch: from 1954 to 2064."""


def are_dates(cells: pd.Series) -> pd.Series:
    return cells.str.fullmatch(_CLEAR) | cells.str.fullmatch(_NUMERIC)


def possible_orders(cells: pd.Series) -> set[bool]:
    """The values of `dayfirst` under which these are dates. Empty where it changes nothing."""
    parts = cells[cells.str.fullmatch(_NUMERIC)].drop_duplicates().str.extract(_PARTS)
    first, second = parts[0].astype(int), parts[1].astype(int)
    if first.eq(second).all():
        return set()
    return {order for order, month in ((True, second), (False, first)) if month.le(12).all()}


def read(
    cells: pd.Series,
    place: str,
    dayfirst: bool | None = None,
    *,
    elsewhere: bool | None = None,
    mend: str = "Give dayfirst=True or dayfirst=False.",
) -> tuple[pd.Series, bool | None]:
    """A column as timestamps, and whether its day came first. That is None where it is plain.

    This is the one place where the order is settled: by a day above 12, else by the user's
    `dayfirst`, else by the order that the table shows `elsewhere`. Failing those it is refused.
    """
    orders = possible_orders(cells)
    if len(orders) == 1:
        if dayfirst is not None and dayfirst not in orders:
            raise InputError(f"With dayfirst={dayfirst}, {place} would have a month above 12.")
        (dayfirst,) = orders
    elif orders and dayfirst is None:
        if elsewhere is None:
            raise InputError(
                f"In {place}, row {cells.index[0]}, {cells.iloc[0]!r} could have the day or the "
                f"month first. {mend}"
            )
        dayfirst = elsewhere
    return _converted(cells, bool(dayfirst)), dayfirst if orders else None


def order_of_monthly(cells: pd.Series) -> bool | None:
    """The order under which dates fall on one day of each month, in more than one year.

    The other reading would be the same few days of one month in every year, and sorts alike.
    """
    parts = cells[cells.str.fullmatch(_NUMERIC)].str.extract(_PARTS)
    days, months, years = (parts[place].astype(int).nunique() for place in range(3))
    return days == 1 if years > 1 and (days == 1) != (months == 1) else None


def _converted(cells: pd.Series, dayfirst: bool) -> pd.Series:
    """Timestamps, in UTC if any names a zone, and NaT for a day that does not exist."""
    numeric = cells.str.fullmatch(_NUMERIC)
    if numeric.any():
        parts = cells[numeric].str.extract(_PARTS)
        day, month = (parts[0], parts[1]) if dayfirst else (parts[1], parts[0])
        century = parts[2].lt("69").map({True: "20", False: "19"}).astype("str")
        year = parts[2].where(parts[2].str.len() == 4, century + parts[2])
        cells = cells.mask(numeric, year + "-" + month + "-" + day + parts[3])
    utc = bool(cells.str.contains(_ZONED).any())
    stamps = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=utc)
    if stamps.isna().any():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            stamps = pd.to_datetime(cells, format="mixed", errors="coerce", utc=utc)
    return stamps.dt.as_unit("us")
