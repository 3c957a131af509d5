"""A table with its design understood: what was measured, what was done, and what else varied."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.causal.data.perturbations import Design
from workbench.causal.data.series import Course
from workbench.stats.arrays import Array, Index, Mask
from workbench.stats.columns import Column


@dataclass(frozen=True, eq=False)
class Pooled:
    """What is known of the cells of a whole screen, where each row is the mean of a replicate."""

    cells: Array
    """How many there are in each row."""
    squares: NDArray[np.float32]
    """Their sums of squared deviations (rows × genes)."""
    genes: Index
    """Each variable's place among the genes."""
    kurtosis: Array
    """Each gene's."""
    escaped: Array
    """For each row, the share of its cells that seem untreated, or NaN."""

    def take(self, rows: Index | Mask) -> "Pooled":
        return replace(
            self, cells=self.cells[rows], squares=self.squares[rows], escaped=self.escaped[rows]
        )


@dataclass(frozen=True, eq=False)
class Study:
    nodes: list[str]
    """The graph's nodes: the variables in the table's order, then the unmeasured causes."""
    columns: dict[str, Column]
    """The variables that say something of their own, in order of name."""
    design: Design
    roots: frozenset[str]
    """The treatments, which nothing in the table can affect."""
    plates: list[Index]
    """Each row's plate, well or donor, for each column of batches."""
    tables: Index
    """Which table or trial each row came in."""
    covariates: Array
    """Standardised, with a row for each."""
    depth: Array | None
    """Each row's sequencing depth over the median one."""
    counts: frozenset[str]
    interventions: str
    notes: list[str]
    course: Course | None = None
    pooled: Pooled | None = None

    @property
    def rows(self) -> int:
        return len(self.design.condition)

    @property
    def batches(self) -> list[Index]:
        return [*self.plates, self.tables] if self.tables.any() else self.plates

    @cached_property
    def names(self) -> list[str]:
        """Everything that is modelled: the columns, then the causes that have no column."""
        return [*self.columns, *(c for c in self.design.causes if c not in self.columns)]

    @cached_property
    def place(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    @cached_property
    def causes(self) -> Index:
        """The places of the names that may be causes. In a whole screen, those are the targets.

        A matrix of edges has a row for each of these, and a column for each name.
        """
        if not self.pooled:
            return np.arange(len(self.names))
        return np.array(sorted(self.place[name] for name in self.design.causes), np.intp)

    @cached_property
    def is_screen(self) -> bool:
        """Whether perturbations are things that a lab applies, and not values that it sets."""
        design = self.design
        applied = design.directed or not self.roots.isdisjoint(design.causes)
        held = {p.value for p in design.perturbations} - {None}
        return applied or held == {0} or self.holds_counts

    @cached_property
    def holds_counts(self) -> bool:
        """Whether the readings are mostly counts of molecules, and not flags or set levels."""
        counts = sum(np.nanmax(self.columns[name].values) > 1 for name in self.counts)
        held = {p.value for p in self.design.perturbations if p.cause in self.counts} - {None, 0}
        return self.depth is not None or bool(counts > len(self.columns) / 2 and not held)

    def reverse(self, matrix: NDArray[Any]) -> NDArray[Any]:
        """A matrix of edges, with each entry replaced by that of the opposite edge."""
        opposite = np.zeros_like(matrix)
        opposite[:, self.causes] = matrix[:, self.causes].T
        return opposite

    def readings(self, name: str) -> Array:
        """A variable's values, with counts at the median depth."""
        values = self.columns[name].values
        return values / self.depth if self.depth is not None and name in self.counts else values

    def take(self, rows: Index | Mask) -> "Study":
        return replace(
            self,
            columns={name: column.take(rows) for name, column in self.columns.items()},
            design=self.design.take(rows),
            plates=[plate[rows] for plate in self.plates],
            tables=self.tables[rows],
            covariates=self.covariates[:, rows],
            depth=None if self.depth is None else self.depth[rows],
            course=self.course and self.course.take(rows),
            pooled=self.pooled and self.pooled.take(rows),
        )
