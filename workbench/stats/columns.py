"""What kind of thing each column of a table is, and its values as numbers."""

import enum
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from workbench.files import dates

Array: TypeAlias = NDArray[Any]
MAX_LEVELS = 50
MAX_MISSING = 0.8
MIN_ROWS = 10
_ID_WORDS = {"id", "uuid", "guid", "seqn", "rownames", "unnamed", "zip", "zipcode"}
_PROBE = 2000


class Kind(enum.StrEnum):
    NUMERIC = "numeric"
    BINARY = "binary"
    CATEGORICAL = "categorical"
    TIME = "time"
    IDENTIFIER = "identifier"
    CONSTANT = "constant"


@dataclass(frozen=True, eq=False)
class Column:
    """`values` holds numbers, days since 1970 or places in `levels`; NaN is missing."""

    name: str
    kind: Kind
    values: Array
    levels: tuple[str, ...] = ()

    @cached_property
    def present(self) -> Array:
        return np.asarray(~np.isnan(self.values))

    @cached_property
    def codes(self) -> Array:
        """Each distinct value's place in sorted order. Missing values share the last place."""
        return np.unique(self.values, return_inverse=True)[1]

    @property
    def nominal(self) -> bool:
        """Whether the values are labels with no order and no scale."""
        return len(self.levels) > 2

    @property
    def words(self) -> set[str]:
        """The words of the name: "storeId" has "store" and "id"."""
        return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name).lower()))

    @property
    def unusable(self) -> str | None:
        """Why no relationship of this column can be tested, or None."""
        if self.present.mean() < 1 - MAX_MISSING and self.present.sum() < 200:
            return "too many missing"
        if self.present.sum() < MIN_ROWS:
            return "too few rows"
        return {Kind.CONSTANT: "constant", Kind.IDENTIFIER: "an identifier"}.get(self.kind)

    def take(self, rows: Array) -> "Column":
        return replace(self, values=self.values[rows])


def type_columns(frame: pd.DataFrame) -> dict[str, Column]:
    """Type every column of a frame whose column names are distinct."""
    return {str(name): type_column(series) for name, series in frame.items()}


def type_column(series: pd.Series) -> Column:
    """Type one column. Numbers and dates held as text count as what they spell."""
    name, series = str(series.name), _native(series)
    levels: tuple[str, ...] = ()
    if series.dtype.kind == "M":
        stamps = pd.DatetimeIndex(series).tz_localize(None).as_unit("us").to_numpy()
        values, kind = (stamps - np.datetime64(0, "us")) / np.timedelta64(1, "D"), Kind.TIME
    elif series.dtype.kind in "iuf":
        values, kind = np.array(series.to_numpy(float, na_value=np.nan)), Kind.NUMERIC
        values[~(np.abs(values) < 1e100)] = np.nan
    else:
        codes, labels = pd.factorize(series, sort=True)
        values, kind = np.where(codes < 0, np.nan, codes), Kind.CATEGORICAL
        levels = tuple(map(str, labels))
    column = Column(name, kind, values, levels)
    known = values[column.present]
    distinct = np.unique(known[:_PROBE])
    if len(distinct) <= 2:
        distinct = np.unique(known)
    if len(distinct) <= 1:
        return replace(column, kind=Kind.CONSTANT)
    if kind == Kind.TIME:
        return column
    if len(distinct) == 2:
        return replace(column, kind=Kind.BINARY)
    if len(levels) > min(MAX_LEVELS, max(len(known) / 2, 5)):
        return replace(column, kind=Kind.IDENTIFIER)
    if kind == Kind.NUMERIC and np.all(distinct % 1 == 0):
        if is_counter(column) or (column.words & _ID_WORDS and len(distinct) > MAX_LEVELS):
            return replace(column, kind=Kind.IDENTIFIER)
        if column.words & _ID_WORDS:
            return type_column(pd.Series(values, name=name).astype("Int64").astype("category"))
    return column


def is_counter(column: Column) -> bool:
    """Whether the values are consecutive whole numbers, each used once."""
    known = column.values[column.present]
    return bool(
        not column.levels
        and len(known) >= 20
        and np.ptp(known) == len(known) - 1
        and np.all(np.diff(np.sort(known)) == 1)
    )


def _native(series: pd.Series) -> pd.Series:
    if isinstance(series.dtype, pd.PeriodDtype):
        return series.dt.to_timestamp()
    if isinstance(series.dtype, pd.CategoricalDtype):
        return series.cat.remove_unused_categories()
    if series.dtype.kind == "m":
        return series.dt.total_seconds()
    if series.dtype.kind in "Miufb":
        return series
    text = series.astype("str").reset_index(drop=True)
    known = text.dropna()
    if len(known) and dates.are_dates(known[:_PROBE]).all():
        stamps = dates.convert(known, dayfirst=_day_first(known))
        return stamps.reindex(text.index) if stamps.notna().all() else text
    numeric = pd.to_numeric(known[:_PROBE], errors="coerce").notna().all()
    if numeric and not known.str.match("0[0-9]").any():
        numbers = pd.to_numeric(text, errors="coerce")
        return numbers if numbers.count() == len(known) else text
    return text


def _day_first(cells: pd.Series) -> bool:
    """Only the order matters here, so doubt goes to the reading that the rows are sorted by."""
    orders = dates.possible_orders(cells)
    if len(orders) == 2:
        return bool(dates.convert(cells, dayfirst=True).is_monotonic_increasing)
    return True in orders
