"""A user's table as the sweep and the referee see it: typed columns, and how its rows depend."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from workbench.core.errors import InputError
from workbench.core.records import content_id
from workbench.files.table import TableLike, as_frame, find_column
from workbench.stats.columns import Column, Kind, type_columns
from workbench.stats.structure import detect_groups, detect_time

Override: TypeAlias = str | Literal[False] | None
"""A column's name; None to detect it; False to declare that there is none."""
MAX_COLUMNS = 2000


@dataclass(frozen=True, eq=False)
class Dataset:
    """`given_time` and `given_groups` are the user's overrides; `time` and `groups` what holds."""

    columns: dict[str, Column]
    time: str | None
    groups: str | None
    given_time: Override = None
    given_groups: Override = None

    @classmethod
    def of(cls, table: TableLike, time: Override = None, groups: Override = None) -> "Dataset":
        frame = _with_index(as_frame(table))
        if frame.shape[1] < 2 or frame.empty:
            raise InputError("A relationship needs a table with rows and at least two columns.")
        if frame.shape[1] > MAX_COLUMNS:
            raise InputError(f"The limit is {MAX_COLUMNS:,} columns. Choose some of them.")
        columns = type_columns(frame)
        time = time and find_column(columns, time, "time column")
        groups = groups and find_column(columns, groups, "groups column")
        if time and time == groups:
            raise InputError(f"{time!r} cannot be both time= and groups=. Give one of them.")
        clock = detect_time(columns) if time is None else time or None
        units = detect_groups(columns, clock) if groups is None else groups or None
        return cls(columns, clock, units, time, groups)

    @property
    def rows(self) -> int:
        return len(next(iter(self.columns.values())).values)

    @cached_property
    def digest(self) -> str:
        """Tells this table from another, so that a named run is not resumed on other data."""
        weights = np.linspace(1, 2, self.rows)
        sums = {n: np.nansum(c.values * weights) for n, c in self.columns.items()}
        return content_id({name: f"{total:.10g}" for name, total in sums.items()})

    def find(self, name: object, what: str) -> str:
        return find_column(self.columns, name, what)

    def why_skipped(self, name: str) -> str | None:
        column = self.columns[name]
        if column.kind != Kind.CONSTANT and (name == self.time or column.kind == Kind.TIME):
            return "a time column"
        return column.unusable

    def measured(self, name: str) -> "Dataset":
        """The same table with a numeric column, which the user asked about, taken as a measure."""
        column = self.columns[name]
        if column.kind not in (Kind.IDENTIFIER, Kind.TIME) or column.levels:
            return self
        return replace(self, columns=self.columns | {name: replace(column, kind=Kind.NUMERIC)})


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """An index that has a name or holds dates is data."""
    for level in range(frame.index.nlevels):
        values = frame.index.get_level_values(level)
        dated = isinstance(values, pd.DatetimeIndex | pd.PeriodIndex)
        name = "index" if values.name is None else str(values.name)
        if (dated or values.name is not None) and name not in frame:
            frame = pd.concat([frame, pd.Series(values, frame.index, name=name)], axis="columns")
    return frame
