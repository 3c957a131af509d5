"""What any term, added to any rate of change, would do to the readings, to first order.

About a path x(t) with Jacobian J, a change g of the rates moves the path by d, where d' = J d + g.
That is linear in g, so thousands of terms can be ranked by linear regression on the raw readings
(quasilinearisation: Bellman and Kalaba, 1965). With J = 0 and a spline for the path it is the
integral form of the equations, which needs no fit to start from and takes no derivative of noise.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import expm

from workbench.expressions.evaluation import Array
from workbench.expressions.sample import Sample
from workbench.laws.dynamics.courses import Courses

SUBSTEPS = 4
"""Between two rows, the path is taken at the middles of so many equal steps."""
_BEAM = 24
_PLAIN = 50
"""For half of the beam, a term's cost counts so many times more."""
_MOST_TERMS = 8
_LEAST_NOVELTY = 1e-7
"""The share of a column's square that must lie outside those already chosen."""


@dataclass(frozen=True, eq=False)
class Grid:
    """The steps within each piece, up to its last reading in the sample."""

    courses: Courses
    states: Sequence[str]
    cuts: Sequence[int]
    sample: Sample

    @cached_property
    def rows(self) -> Any:
        """The rows from which a step leads to the next."""
        read = np.unique(self.sample.points["row"]).astype(int)
        pieces = np.split(read, np.searchsorted(read, self.cuts[1:]))
        spans = (
            np.arange(c, own[-1]) for c, own in zip(self.cuts, pieces, strict=True) if len(own)
        )
        return np.concatenate(list(spans))

    @cached_property
    def steps(self) -> Array:
        return np.asarray(np.diff(self.courses.times)[self.rows] / SUBSTEPS)

    @cached_property
    def nodes(self) -> tuple[Any, Array]:
        """The row and the time of each step's middle."""
        times = self.courses.times[self.rows, None] + self.steps[:, None] * (
            np.arange(SUBSTEPS) + 0.5
        )
        return np.repeat(self.rows, SUBSTEPS), times.ravel()

    @cached_property
    def readings(self) -> tuple[Any, Any]:
        """Each reading's row, and its place among the states."""
        states = [self.states.index(n) if n in self.states else -1 for n in self.courses.names]
        points = self.sample.points
        return points["row"].astype(int), np.array(states)[points["column"].astype(int)]


class LinearResponse:
    """The linear response along a path whose Jacobians at the nodes are (nodes, states, states)."""

    def __init__(self, grid: Grid, jacobians: Array) -> None:
        self.grid, count = grid, len(grid.states)
        # The exponential of [[J, I], [0, 0]] h holds a step's effect on d, and on a constant g.
        blocks = np.zeros((len(jacobians), 2 * count, 2 * count))
        blocks[:, :count, :count], blocks[:, :count, count:] = jacobians, np.eye(count)
        blocks *= np.repeat(grid.steps, SUBSTEPS)[:, None, None]
        blocks = expm(blocks).reshape(len(grid.rows), SUBSTEPS, 2 * count, 2 * count)
        self.carry = np.tile(np.eye(count), (len(grid.rows), 1, 1))
        self.pushes = np.empty((len(grid.rows), count, count, SUBSTEPS))
        for step in reversed(range(SUBSTEPS)):
            self.pushes[..., step] = self.carry @ blocks[:, step, :count, count:]
            self.carry = self.carry @ blocks[:, step, :count, :count]

    def to_terms(self, state: int, values: Array) -> Array:
        """From terms at the nodes, (nodes, terms), to their effects, (readings, terms)."""
        grid = self.grid
        pushes = self.pushes[:, :, state] @ values.reshape(len(grid.rows), SUBSTEPS, -1)
        moved = np.zeros((len(grid.courses), *pushes.shape[1:]))
        for row, carry, push in zip(grid.rows.tolist(), self.carry, pushes, strict=True):
            moved[row + 1] = carry @ moved[row] + push
        return np.asarray(moved[grid.readings])


@dataclass(frozen=True)
class Subset:
    """Some columns, and their coefficients."""

    chosen: tuple[int, ...]
    coefficients: Array


def best_subsets(columns: Array, target: Array, costs: Array, rows: float) -> list[Subset]:
    """A beam search for the columns (readings, terms) that best explain the target.

    A subset's length is rows/2 × log(its sum of squares) plus its costs. The shortest come first.
    """
    search = _Beam(columns, target, costs, rows)
    beam: list[tuple[int, ...]] = [()]
    for size in range(1, _MOST_TERMS + 1):
        grown = search.grow(beam)
        # Plain terms often fit badly until all of them are there, so some are kept regardless.
        plain = sorted(grown, key=lambda c: search.lengths[c] + _PLAIN * costs[list(c)].sum())
        beam = list(dict.fromkeys([*grown[:_BEAM], *plain[:_BEAM]]))
        if not beam or size > len(min(search.lengths, key=search.lengths.__getitem__)) + 1:
            break
    for _ in range(2):  # exchange each term of the best few for any other
        leaders = search.distinct(search.lengths)[:4]
        search.grow([c[:at] + c[at + 1 :] for c in leaders for at in range(len(c))])
    return [search.subset(chosen) for chosen in search.distinct(search.lengths)[:10]]


class _Beam:
    """Forward selection from the Gram matrix, whose rows are computed when first needed."""

    def __init__(self, columns: Array, target: Array, costs: Array, rows: float) -> None:
        self.target, self.costs, self.rows = target, costs, rows
        self.norms = np.linalg.norm(columns, axis=0)
        self.usable = np.isfinite(self.norms) & (self.norms > 0)
        self.unit = np.where(self.usable, columns / self.norms, 0)
        self.along, self.whole = target @ self.unit, float(target @ target) + 1e-300
        self.gram: dict[int, Array] = {}
        self.lengths: dict[tuple[int, ...], float] = {(): rows / 2 * math.log(self.whole)}

    def grow(self, beam: Sequence[tuple[int, ...]]) -> list[tuple[int, ...]]:
        """The best subsets that have one more column than some member of the beam."""
        new = sorted({at for chosen in beam for at in chosen} - set(self.gram))
        self.gram |= dict(zip(new, self.unit[:, new].T @ self.unit, strict=True))
        grown = []
        for chosen in beam:
            places = list(chosen)
            gram = np.array([self.gram[at] for at in chosen]).reshape(len(chosen), len(self.costs))
            inverse = np.linalg.inv(gram[:, places] + 1e-14 * np.eye(len(chosen)))
            solved, known = inverse @ gram, self.along[places]
            novelty = self.usable - np.einsum("kt,kt->t", gram, solved)
            novelty[places] = 0
            novelty[novelty < _LEAST_NOVELTY] = np.nan
            before = self.whole - known @ inverse @ known
            left = before - (self.along - known @ solved) ** 2 / novelty
            self.lengths[chosen] = self._length(before, self.costs[places].sum())
            lengths = self._length(left, self.costs + self.costs[places].sum())
            count = _BEAM if not chosen else _BEAM // 4
            for ranking in (lengths, lengths + _PLAIN * self.costs):
                for at in np.argpartition(ranking, min(count, len(ranking) - 1))[:count].tolist():
                    if np.isfinite(lengths[at]):
                        grown.append(tuple(sorted((*chosen, at))))
                        self.lengths[grown[-1]] = lengths[at]
        return self.distinct(grown)

    def _length(self, left: Any, cost: Any) -> Any:
        return self.rows / 2 * np.log(np.maximum(left, 1e-12 * self.whole)) + cost

    def distinct(self, subsets: Iterable[tuple[int, ...]]) -> list[tuple[int, ...]]:
        """The shortest first. Two of one length are one function, written in two ways."""
        found = {round(self.lengths[chosen], 4): chosen for chosen in subsets}
        return [found[length] for length in sorted(found)]

    def subset(self, chosen: tuple[int, ...]) -> Subset:
        sizes = np.linalg.lstsq(self.unit[:, chosen], self.target)[0]
        return Subset(chosen, sizes / self.norms[list(chosen)])
