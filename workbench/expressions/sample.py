"""Readings to fit, with the model of their errors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from workbench.expressions.evaluation import Array


@dataclass(frozen=True, eq=False)
class Sample:
    """Inputs, readings, and how a miss is weighed.

    Errors are of one unknown size, unless there are error `bars`, or a `scale` above which they
    are relative. Bars that are not `known` give only the errors' proportions.
    `codes` gives each row's place in `labels`, the names of the groups.
    """

    points: Mapping[str, Array]
    y: Array
    bars: Array | None = None
    scale: float | None = None
    codes: Any = None
    labels: tuple[Any, ...] = ()
    known: bool = False

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Any) -> Self:
        return replace(
            self,
            points={name: values[rows] for name, values in self.points.items()},
            y=self.y[rows],
            bars=None if self.bars is None else self.bars[rows],
            codes=None if self.codes is None else self.codes[rows],
        )

    @property
    def x(self) -> Array:
        """The inputs, a row for each."""
        return np.array([*self.points.values()])

    @property
    def pooled(self) -> Self:
        return replace(self, codes=None, labels=())

    def group(self, code: int) -> Self:
        return self[self.codes == code].pooled

    def thinned(self, most: int) -> Self:
        """At most so many rows, the same ones each time."""
        if len(self) <= most:
            return self
        return self[np.sort(np.random.default_rng(0).permutation(len(self))[:most])]

    @cached_property
    def weights(self) -> Array:
        return self.weights_at(self.y)

    def weights_at(self, predicted: Array) -> Array:
        """How fast each residual changes with its prediction."""
        if self.scale is not None:
            return self._precision / np.hypot(predicted, self.scale)
        return self._precision

    @cached_property
    def _precision(self) -> Array:
        return np.ones(len(self)) if self.bars is None else 1 / self.bars

    def residuals(self, predicted: Array) -> Array:
        """Reading less prediction, in units in which every row has the same noise."""
        if self.scale is None:
            return (self.y - predicted) * self.weights
        gaps = np.arcsinh(self.y / self.scale) - np.arcsinh(predicted / self.scale)
        return np.asarray(gaps * self._precision)

    @cached_property
    def size(self) -> float:
        """A typical reading, in the units of the residuals."""
        return float(np.sqrt(np.mean((self.y * self.weights) ** 2)))
