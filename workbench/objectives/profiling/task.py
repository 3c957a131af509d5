"""A table with something to predict: its typed columns, its target and how its rows depend."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from workbench.core.errors import InputError, require_choice
from workbench.files.table import TableLike, as_frame, find_column
from workbench.objectives.catalogue import CLASSIFICATION, REGRESSION, TASKS
from workbench.objectives.profiling.dates import date_parts, late_dates
from workbench.stats.columns import MIN_ROWS, Array, Column, Kind, checksum, type_columns
from workbench.stats.names import Role, suggests
from workbench.stats.structure import detect_groups, detect_time

Override: TypeAlias = str | Literal[False] | None
"""A column's name; None to detect it; False to declare that there is none."""
MAX_COLUMNS = 2000
MAX_CLASSES = 200
_MAX_NUMBERED_CLASSES = 10
_MAX_GROUPINGS = 3
_MANY_UNITS, _MONTHS = 50, 12


@dataclass(frozen=True, eq=False)
class Task:
    """Every row of the table. For classification, the target's `levels` are its classes."""

    frame: pd.DataFrame
    columns: dict[str, Column]
    target: str
    kind: str
    time: str
    groups: str
    possible_groups: str = ""
    late_dates: dict[str, str] = field(default_factory=dict)
    """Dates that depend on the target, with the reason for thinking so."""

    @classmethod
    def of(
        cls,
        table: TableLike,
        target: object = None,
        task: str | None = None,
        time: Override = None,
        groups: Override = None,
        known_after: Iterable[str] = (),
    ) -> "Task":
        frame = as_frame(table)
        if isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex):
            name = str(frame.index.name or "index")
            frame = frame if name in frame else frame.assign(**{name: frame.index})
        frame = frame.reset_index(drop=True)
        if len(frame) < MIN_ROWS or not 2 <= frame.shape[1] <= MAX_COLUMNS:
            raise InputError(
                f"The table has {len(frame)} rows and {frame.shape[1]} columns. Give one with at "
                f"least {MIN_ROWS} rows and from 2 to {MAX_COLUMNS:,} columns."
            )
        columns = type_columns(frame)
        name, kind = "", ""
        if target is not None and target != "":
            name = find_column(columns, target, "target")
            columns[name], kind = _as_target(columns[name], task)
        others = {key: column for key, column in columns.items() if key != name}
        time = time and find_column(others, time, "time column")
        groups = groups and find_column(others, groups, "groups column")
        late = late_dates(others, columns[name]) if name else {}
        late.pop(time or "", None)
        if time is None:
            barred = {*late, *(find_column(others, column) for column in known_after)}
            # The day of the month does not order rows in time.
            barred |= {c.name for part, c in date_parts(others).items() if part != "year"}
            # Only what is a clock by itself: a serial number that the target follows is a leak.
            found = detect_time({key: c for key, c in columns.items() if key not in barred})
            time = detect_time({found: columns[found]}) if found else None
        possible = ""
        if groups is None:
            groups, possible = _groups(columns, name, time or None)
        clock, units = ("" if not found or found == name else found for found in (time, groups))
        return cls(frame, columns, name, kind, clock, units, possible, late)

    @property
    def y(self) -> Column:
        return self.columns[self.target]

    @cached_property
    def digest(self) -> str:
        return checksum(self.columns)

    @cached_property
    def identifiers(self) -> list[str]:
        """Columns that give nearly every row a name or a serial number of its own."""
        named = (c for c in self.columns.values() if c.name not in (self.target, self.time))
        return [column.name for column in named if _names_rows(column)]

    def row_keys(self, without: tuple[str, ...] = (), shuffle: int | None = None) -> Array:
        """A number for each row, equal where rows agree in all but their identifiers.

        With a seed as `shuffle` the columns are shuffled first, to show what chance would repeat.
        """
        skipped = {*self.identifiers, *without}
        kept = [c.values for c in self.columns.values() if c.name not in skipped]
        keys, random = np.zeros(len(self.frame), np.uint64), np.random.default_rng(shuffle)
        for values in kept:
            dealt = values if shuffle is None else random.permutation(values)
            keys = pd.util.hash_array(keys) + pd.util.hash_array(np.nan_to_num(dealt, nan=1e300))
        return keys if kept else np.arange(len(self.frame))


def _as_target(column: Column, task: str | None) -> tuple[Column, str]:
    if task:
        require_choice("task", task, TASKS)
    distinct = np.unique(column.values[column.present])
    if column.present.sum() < MIN_ROWS or len(distinct) < 2 or column.kind == Kind.TIME:
        raise InputError(
            f"The target {column.name!r} must hold labels or numbers that vary, in at least "
            f"{MIN_ROWS} rows. Choose another."
        )
    few = column.has_few_values(_MAX_NUMBERED_CLASSES)
    labelled = column.levels or len(distinct) == 2 or (few and not np.any(distinct % 1))
    if (task or (CLASSIFICATION if labelled else REGRESSION)) == REGRESSION:
        if column.levels:
            raise InputError(f"The target {column.name!r} holds labels, so it has no regression.")
        return replace(column, kind=Kind.NUMERIC), REGRESSION
    if len(distinct) > min(MAX_CLASSES, column.present.sum() / 2):
        raise InputError(
            f"The target {column.name!r} has {len(distinct):,} different values, too many to be "
            "classes. Choose another, or make it numeric."
        )
    labels = column.as_labels()
    kind = Kind.BINARY if len(distinct) == 2 else Kind.CATEGORICAL
    return replace(labels, kind=kind), CLASSIFICATION


def _groups(columns: dict[str, Column], target: str, time: str | None) -> tuple[str, str]:
    """The column of units that repeat, or failing that, a category whose rows are alike."""
    left, possible = dict(columns), ""
    for _ in range(_MAX_GROUPINGS):
        found = detect_groups(left, time) if len(left) > 1 else None
        if not found:
            break
        column = left.pop(found)
        if found != target and _can_split_on(column):
            if _names_units(column):
                return found, ""
            possible = possible or found
    return "", possible


def _names_units(column: Column) -> bool:
    """Whether the values are units, such as patients, of which new data will bring new ones.

    Months and neighbourhoods are few, large and of any size. Units are many and small, or were
    each measured about equally often.
    """
    sizes = np.bincount(column.codes[column.present])
    if suggests(column.name, Role.UNIT):
        return True
    together = np.count_nonzero(np.diff(column.codes)) < 1.5 * len(sizes)
    even = sizes.std() < 0.5 * sizes.mean() if together else sizes.var() < 0.25 * sizes.mean()
    small = sizes.mean() <= 20 and sizes.std() < sizes.mean()
    return bool((len(sizes) >= _MANY_UNITS and small) or (len(sizes) > _MONTHS and even))


def _can_split_on(column: Column) -> bool:
    """Not if many rows have no group, or if it is only a rounded measurement, such as a size."""
    sizes = np.bincount(column.codes)
    together = np.count_nonzero(np.diff(column.codes)) < 1.5 * len(sizes)
    coded = column.kind != Kind.NUMERIC or together or sizes.std() < 0.75 * sizes.mean()
    return bool(coded and column.present.mean() > 0.9)


def _names_rows(column: Column) -> bool:
    known = column.values[column.present]
    if column.kind == Kind.IDENTIFIER:
        return len(np.unique(known)) >= 0.9 * len(known)
    if column.kind != Kind.NUMERIC or len(known) < 50 or np.any(known % 1):
        return False
    # Serial numbers with gaps: whole, never repeated, and in file order or too dense for chance.
    if len(np.unique(known)) < len(known):
        return False
    return bool(np.all(np.diff(known) > 0) or len(known) ** 2 > 30 * np.ptp(known))
