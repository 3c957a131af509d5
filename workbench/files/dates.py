"""Dates as people write them. Day-or-month doubt is reported, never guessed."""

import warnings

import pandas as pd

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


def are_dates(cells: pd.Series) -> pd.Series:
    return cells.str.fullmatch(_CLEAR) | cells.str.fullmatch(_NUMERIC)


def possible_orders(cells: pd.Series) -> set[bool]:
    """The values of `dayfirst` under which these are dates. Empty where it changes nothing."""
    parts = cells[cells.str.fullmatch(_NUMERIC)].drop_duplicates().str.extract(_PARTS)
    first, second = parts[0].astype(int), parts[1].astype(int)
    if first.eq(second).all():
        return set()
    return {order for order, month in ((True, second), (False, first)) if month.le(12).all()}


def convert(cells: pd.Series, dayfirst: bool) -> pd.Series:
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
