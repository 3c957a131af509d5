"""The one column typer: what kind of thing each column is, and its values as numbers."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from workbench.core.records import content_id
from workbench.files import dates
from workbench.stats.names import Role, suggests

Array: TypeAlias = NDArray[Any]
MAX_LEVELS = 50
MAX_MISSING, _ENOUGH_PRESENT = 0.8, 200
"""A column that lacks more than this share of its values is used only if it has so many."""
_SHORTEST_COUNTER = 20
MIN_ROWS = 10
FEW_VALUES = 5
_ROWS_PER_LABEL = 5
_LARGEST = 1e100
"""Beyond this a number cannot be squared twice, and counts as infinite."""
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
    infinite: int = 0
    """How many infinite values were taken as missing."""

    @cached_property
    def present(self) -> Array:
        return np.asarray(~np.isnan(self.values))

    @cached_property
    def codes(self) -> Array:
        """Each distinct value's place in sorted order. Missing values share the last place."""
        return np.unique(self.values, return_inverse=True)[1]

    @cached_property
    def ranks(self) -> Array:
        return ranks(self.values)

    @property
    def nominal(self) -> bool:
        """Whether the values are labels with no order and no scale."""
        return len(self.levels) > 2

    def has_few_values(self, most: int = FEW_VALUES) -> bool:
        """Whether these are numbers that repeat so few values that they may stand for labels.

        The integers 1 to 4 are `Kind.NUMERIC` on every bench. A model that has no use for their
        scale asks this, and then takes `as_labels()`.
        """
        if self.levels or len(np.unique(self.values[:_PROBE])) > most + 1:
            return False
        known = self.values[self.present]
        return 0 < len(np.unique(known)) <= min(most, len(known) / _ROWS_PER_LABEL)

    def as_labels(self) -> "Column":
        """Each distinct number as a label, in rising order. Labels stay as they are."""
        if self.levels:
            return self
        levels = tuple(f"{value:.15g}" for value in np.unique(self.values[self.present]))
        kind = Kind.BINARY if len(levels) == 2 else Kind.CATEGORICAL
        return Column(self.name, kind, np.where(self.present, self.codes, np.nan), levels)

    @property
    def unusable(self) -> str | None:
        """Why no relationship of this column can be tested, or None."""
        if self.present.mean() < 1 - MAX_MISSING and self.present.sum() < _ENOUGH_PRESENT:
            return "too many missing"
        if self.present.sum() < MIN_ROWS:
            return "too few rows"
        return {Kind.CONSTANT: "constant", Kind.IDENTIFIER: "an identifier"}.get(self.kind)

    def take(self, rows: Array) -> "Column":
        return replace(self, values=self.values[rows])


def ranks(values: Array) -> Array:
    """Mid-ranks scaled to lie within (-1, 1). NaN stays NaN."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    ordered = values[order]
    starts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])
    counts = np.diff(starts, append=len(order))
    result = np.full(len(values), np.nan)
    result[order] = np.repeat((2 * starts + counts) / max(len(order), 1) - 1, counts)
    return result


def checksum(columns: Mapping[str, Column]) -> str:
    """Tells one table from another, so that a run is not resumed on other data."""
    sums = {n: np.nansum(c.values * np.linspace(1, 2, len(c.values))) for n, c in columns.items()}
    return content_id({name: f"{total:.10g}" for name, total in sums.items()})


def type_columns(frame: pd.DataFrame) -> dict[str, Column]:
    """Type every column of a frame whose column names are distinct."""
    return {str(name): type_column(series) for name, series in frame.items()}


def type_column(series: pd.Series) -> Column:
    """Type one column.

    Numbers and dates held as text count as what they spell. Labels lose their outer spaces, and
    a blank one is missing. They are sorted, unless a categorical column gives their order.
    """
    name, series = str(series.name), _native(series)
    levels: tuple[str, ...] = ()
    infinite = 0
    if series.dtype.kind == "M":
        stamps = pd.DatetimeIndex(series).tz_localize(None).as_unit("us").to_numpy()
        values, kind = (stamps - np.datetime64(0, "us")) / np.timedelta64(1, "D"), Kind.TIME
    elif series.dtype.kind in "iuf":
        values, kind = np.array(series.to_numpy(float, na_value=np.nan)), Kind.NUMERIC
        too_large = np.abs(values) >= _LARGEST
        values[too_large], infinite = np.nan, int(too_large.sum())
    else:
        codes, labels = pd.factorize(series, sort=True)
        values, kind = np.where(codes < 0, np.nan, codes), Kind.CATEGORICAL
        levels = tuple(map(str, labels))
    column = Column(name, kind, values, levels, infinite)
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
    if len(levels) > min(MAX_LEVELS, max(len(known) / 2, FEW_VALUES)):
        return replace(column, kind=Kind.IDENTIFIER)
    if kind == Kind.NUMERIC and np.all(distinct % 1 == 0):
        named = suggests(name, Role.IDENTIFIER)
        if is_counter(column) or (named and len(distinct) > MAX_LEVELS):
            return replace(column, kind=Kind.IDENTIFIER)
        if named:
            return type_column(pd.Series(values, name=name).astype("Int64").astype("category"))
    return column


def is_counter(column: Column) -> bool:
    """Whether the values are consecutive whole numbers, each used once."""
    known = column.values[column.present]
    return bool(
        not column.levels
        and len(known) >= _SHORTEST_COUNTER
        and np.ptp(known) == len(known) - 1
        and np.all(np.diff(np.sort(known)) == 1)
    )


def stray_text(series: pd.Series) -> pd.Series:
    """The cells that are not numbers, with their index, in a column that is mostly numbers.

    Such a column is typed as labels. A caller that needs numbers can name the cell to mend.
    """
    if series.dtype.kind in "biufmM":
        return pd.Series([], dtype="str")
    text = _text(series).dropna()
    codes, distinct = pd.factorize(text)
    numbers = pd.to_numeric(distinct, errors="coerce")
    if numbers.nunique() <= FEW_VALUES:
        return text[:0]
    stray = text[numbers.isna()[codes]]
    return stray if len(stray) < len(text) / 2 else stray[:0]


def _text(series: pd.Series) -> pd.Series:
    text = series.astype("str").str.strip()
    return text.mask(text == "")


def _native(series: pd.Series) -> pd.Series:
    if isinstance(series.dtype, pd.PeriodDtype):
        return series.dt.to_timestamp()
    if isinstance(series.dtype, pd.CategoricalDtype):
        return series.cat.remove_unused_categories()
    if series.dtype.kind == "m":
        return series.dt.total_seconds()
    if series.dtype.kind in "Miufb":
        return series
    text = _text(series).reset_index(drop=True)
    known = text.dropna()
    probe = known[:_PROBE].drop_duplicates()
    if len(known) and any(map(str.isdigit, known.iloc[0])) and dates.are_dates(probe).all():
        stamps = _dates(known)
        return stamps.reindex(text.index) if stamps.notna().all() else text
    numeric = pd.to_numeric(probe, errors="coerce").notna().all()
    if numeric and not known.str.match("0[0-9]").any():
        numbers = pd.to_numeric(text, errors="coerce")
        return numbers if numbers.count() == len(known) else text
    return text


def _dates(cells: pd.Series) -> pd.Series:
    mend = "Convert them with pandas.to_datetime, and give it dayfirst=True or dayfirst=False."
    monthly = dates.order_of_monthly(cells)
    return dates.read(cells, repr(cells.name), elsewhere=monthly, mend=mend)[0]
