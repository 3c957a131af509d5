"""Measurements as arrays."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from workbench.envs.apparatus import reading_columns
from workbench.envs.law_ranges import Ranges
from workbench.envs.law_system import LawBriefing
from workbench.expressions.evaluation import Array

CHANNEL = "reading number"
"""Beside an apparatus's settings, the name of a reading's place in its row, from 1."""
_FEWEST_FOR_A_WAVE = 8


@dataclass(frozen=True, eq=False)
class Readings:
    """`x` has a row for each input, in the order of `names`, and a column for each reading."""

    names: Sequence[str]
    x: Array
    y: Array

    @classmethod
    def of(cls, briefing: LawBriefing, frames: Iterable[pd.DataFrame]) -> Self:
        if briefing.apparatus:
            return cls._through(list(briefing.settings), frames)
        names = [*briefing.inputs, briefing.target]
        parts = [np.array([frame[name] for name in names], float) for frame in frames]
        table = np.hstack([np.empty((len(names), 0)), *parts])
        return cls(names[:-1], table[:-1], table[-1])

    @classmethod
    def _through(cls, settings: list[str], frames: Iterable[pd.DataFrame]) -> Self:
        """An apparatus's rows of readings, laid end to end."""
        parts = [np.empty((len(settings) + 2, 0))]
        for frame in frames:
            cells = frame[reading_columns(frame)].to_numpy(float)
            rows, channels = np.indices(cells.shape).reshape(2, -1)
            parts.append(
                np.vstack([frame[settings].to_numpy(float)[rows].T, channels + 1, cells.ravel()])
            )
        table = np.hstack(parts)
        return cls([*settings, CHANNEL], table[:-1], table[-1])

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.names, self.x[:, rows], self.y[rows])

    def __add__(self, other: "Readings") -> Self:
        return type(self)(self.names, np.hstack([self.x, other.x]), np.hstack([self.y, other.y]))

    @property
    def points(self) -> dict[str, Array]:
        return dict(zip(self.names, self.x, strict=True))

    @cached_property
    def informative(self) -> Any:
        """A zero may be an underflow or an instrument's way of saying nothing, as NaN is."""
        return np.isfinite(self.y) & (np.abs(self.y) > 1e-290) & (np.abs(self.y) < 1e290)

    @cached_property
    def usable(self) -> Self:
        return self[self.informative]

    def inside(self, ranges: Ranges) -> Any:
        """Which readings were taken within the ranges."""
        spans = [(ranges[name].low, ranges[name].high) for name in self.names]
        lows, highs = np.array(spans).T[..., None]
        return ((lows <= self.x) & (self.x <= highs)).all(axis=0)

    def likely_usable(self, points: Mapping[str, Array], ranges: Ranges) -> Any:
        """For each point, whether the nearest one measured gave a usable reading."""
        if self.informative.all():
            return np.ones(len(points[self.names[0]]), bool)
        nearest = KDTree(unit_coordinates(self.points, ranges)).query(
            unit_coordinates(points, ranges)
        )[1]
        return self.informative[nearest]


def unit_coordinates(points: Mapping[str, Array], ranges: Ranges) -> Array:
    """Points as rows in the unit cube of the ranges."""
    columns = []
    for name, span in ranges.items():
        values = np.array([span.low, span.high, *points[name]])
        if span.scale == "log":
            values = np.log(np.maximum(values, span.low * 1e-9))
        columns.append((values[2:] - values[0]) / (values[1] - values[0]))
    return np.column_stack(columns)


def fresh_column(briefing: LawBriefing) -> str:
    """The name of the column of `data` that marks fresh rows, unless the user has taken it."""
    name = "fresh"
    while name in (*briefing.inputs, *briefing.settings, briefing.target):
        name += "_"
    return name


def is_counter(values: Array) -> bool:
    """Whether these are a few consecutive whole numbers that repeat, as the numbers of subjects do.

    A wave can pass through any values at so few places, and would mean nothing between them.
    """
    levels = np.unique(values)
    few = len(levels) < _FEWEST_FOR_A_WAVE and len(values) >= 2 * len(levels)
    return bool(few and np.all(np.diff(levels) == 1) and levels[0] % 1 == 0)
