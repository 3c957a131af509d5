"""A user's table as the sweep and the referee see it: typed columns, and how its rows depend."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from workbench.core.errors import InputError, require_choice
from workbench.files.table import TableLike, as_frame, find_column
from workbench.stats.columns import Array, Column, Kind, checksum, type_columns
from workbench.stats.names import Role, suggests
from workbench.stats.structure import clocks_among, detect_groups, detect_time
from workbench.tables.claim import WEIGHTINGS, RelationshipClaim
from workbench.tables.weights import likely_counts, read_weights

Override: TypeAlias = str | Literal[False] | None
"""A column's name; None to detect it; False to declare that there is none."""
Clock: TypeAlias = str | bool | None
"""An `Override`, or True to declare that the rows stand in order of time."""
Groups: TypeAlias = Override | Sequence[str]
"""An `Override`, or the columns of nested groups, outermost first."""
MAX_COLUMNS = 2000
ROW_ORDER = "the order of the rows"
_MISSING, _NOISY_BITS = 1e300, 16


@dataclass(frozen=True, eq=False)
class Dataset:
    """`given_time` and `given_groups` are the user's overrides; `time` and `groups` what holds.

    `columns` are in the file's order, with counted rows repeated. `frame` is the table as given.
    """

    columns: dict[str, Column]
    time: str | None
    groups: str | None
    given_time: Clock = None
    given_groups: Override | tuple[str, ...] = None
    frame: pd.DataFrame | None = None
    given_weights: Override = None
    weighting: str | None = None
    survey_weights: Array | None = None

    @classmethod
    def of(
        cls,
        table: TableLike,
        time: Clock = None,
        groups: Groups = None,
        weights: Override = None,
        weighting: str | None = None,
    ) -> "Dataset":
        given = frame = _with_index(as_frame(table))
        if frame.shape[1] < 2 or frame.empty:
            raise InputError("A relationship needs a table with rows and at least two columns.")
        if frame.shape[1] > MAX_COLUMNS:
            raise InputError(f"The limit is {MAX_COLUMNS:,} columns. Choose some of them.")
        survey = None
        if weighting is not None:
            require_choice("weighting", weighting, WEIGHTINGS)
        if not isinstance(weights, str | int | None):
            raise InputError("weights= takes the name of a column. Put the weights in the table.")
        if weights:
            weights = find_column(frame.columns, weights, "weights column")
            values, weighting = read_weights(frame, weights, weighting)
            repeats = values.astype(int) if weighting == "frequency" else (values > 0) * 1
            frame = frame.drop(columns=weights).iloc[np.repeat(np.arange(len(frame)), repeats)]
            survey = values[values > 0] if weighting == "survey" else None
        elif weighting:
            raise InputError("weighting= says what kind the weights are, so it needs weights=.")
        columns = type_columns(frame)
        if time is True:
            columns[ROW_ORDER] = Column(ROW_ORDER, Kind.IDENTIFIER, np.arange(len(frame)) * 1.0)
        elif time:
            time = find_column(columns, time, "time column")
        nested = _group_names(columns, groups)
        if time in nested:
            raise InputError(f"{time!r} cannot be both time= and groups=. Give one of them.")
        clock = ROW_ORDER if time is True else time or None
        outermost = nested[0] if nested else None
        said: Override | tuple[str, ...] = nested if len(nested) > 1 else outermost or False
        said = None if groups is None else said
        stated = cls(columns, clock, outermost, time, said, given, weights, weighting, survey)
        if time is not None and groups is not None:
            return stated
        guessed = stated.shuffled.apart_from(nested)
        units = detect_groups(guessed.columns, guessed.time) if groups is None else outermost
        return replace(stated, time=guessed.time, groups=units)

    @property
    def group_names(self) -> tuple[str, ...]:
        """The columns of groups, outermost first. `groups` is the first of them."""
        if isinstance(self.given_groups, tuple):
            return self.given_groups
        return (self.groups,) if self.groups else ()

    @property
    def rows(self) -> int:
        return len(next(iter(self.columns.values())).values)

    @cached_property
    def digest(self) -> str:
        return checksum(self.columns)

    @cached_property
    def order(self) -> Array:
        """An order of the rows that looks random but follows from their content alone."""
        hashes = np.zeros(self.rows, np.uint64)
        weights = [] if self.survey_weights is None else [self.survey_weights]
        for values in [*(self.columns[name].values for name in sorted(self.columns)), *weights]:
            # Without the last bits, in which one processor's arithmetic differs from another's.
            bits = np.nan_to_num(values + 0.0, nan=_MISSING).view(np.uint64)
            bits = (bits + 2 ** (_NOISY_BITS - 1)) >> _NOISY_BITS
            hashes = pd.util.hash_array(hashes ^ bits)
        if len(np.unique(hashes)) < self.rows:  # equal rows would stand together
            repeat = pd.Series(hashes).groupby(hashes).cumcount().to_numpy(np.uint64)
            hashes = pd.util.hash_array(hashes + repeat)
        return np.argsort(hashes)

    @cached_property
    def shuffled(self) -> "Dataset":
        """The table in `order`. All that is estimated from it is blind to the file's order."""
        order, weights = self.order, self.survey_weights
        columns = {name: column.take(order) for name, column in self.columns.items()}
        weights = None if weights is None else weights[order]
        return replace(self, columns=columns, survey_weights=weights)

    @cached_property
    def counts(self) -> str | None:
        """A column that seems to count rows, though nobody has said so."""
        if self.given_weights is not None or self.frame is None:
            return None
        return likely_counts(self.frame, self.columns)

    @property
    def weights_are_whole(self) -> bool:
        """Whether the weights could be of either kind."""
        return self.survey_weights is None or not np.any(self.survey_weights % 1)

    def under(self, claim: RelationshipClaim) -> "Dataset":
        """The table with what a claim states about its time, groups and weights."""
        own = (self.given_time, self.given_groups, self.given_weights, self.weighting)
        stated = (claim.time, claim.groups, claim.weights, claim.weighting)
        if all(new is None or new == old for new, old in zip(stated, own, strict=True)):
            return self
        weights = self.given_weights if claim.weights is None else claim.weights
        return Dataset.of(
            self.frame,
            self.given_time if claim.time is None else claim.time,
            self.given_groups if claim.groups is None else claim.groups,
            weights,
            claim.weighting or (self.weighting if weights == self.given_weights else None),
        )

    def apart_from(self, names: Collection[str]) -> "Dataset":
        """The table with its time guessed anew, and neither time nor groups guessed in `names`."""
        time = self.time
        if self.given_time is None:
            clocks = clocks_among(self.columns)
            clocks = [
                c for c in clocks if c.name not in names and not suggests(c.name, Role.ENDING)
            ]
            # Of two dates in one row, the later may be a result.
            dates = sorted((c for c in clocks if c.kind == Kind.TIME), key=_middle)
            later = {c.name for c in dates[1:]}
            clocks = [c for c in clocks if c.name not in later]
            rest = {n: c for n, c in self.columns.items() if not clocks_among({n: c})}
            time = detect_time(rest | {c.name: c for c in clocks}) if clocks else None
        guessed = self.given_groups is None and self.groups in names
        return replace(self, time=time, groups=None if guessed else self.groups)

    def find(self, name: object, what: str) -> str:
        if self.given_weights and name == self.given_weights:
            raise InputError(f"{name!r} holds the weights, so it cannot be the {what} too.")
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


def _group_names(columns: Collection[str], groups: Groups | bool) -> tuple[str, ...]:
    if groups is True:
        raise InputError("groups= takes the name of a column, a list of names, or False.")
    if groups is None or groups is False or (isinstance(groups, str) and not groups):
        return ()
    names = [groups] if isinstance(groups, str | int) else list(groups)
    return tuple(dict.fromkeys(find_column(columns, name, "groups column") for name in names))


def _middle(column: Column) -> float:
    return float(np.nanmedian(column.values))


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """An index that has a name or holds dates is data."""
    for level in range(frame.index.nlevels):
        values = frame.index.get_level_values(level)
        dated = isinstance(values, pd.DatetimeIndex | pd.PeriodIndex)
        name = "index" if values.name is None else str(values.name)
        if (dated or values.name is not None) and name not in frame:
            frame = pd.concat([frame, pd.Series(values, frame.index, name=name)], axis="columns")
    return frame
