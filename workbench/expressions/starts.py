"""Starting values for a formula's parameters, read from the scales of the data.

Each parameter is drawn so that its part of the formula has a natural size at a random row: a
function's argument is of order one, the terms of a sum are alike, and the whole is like a reading.
So a centre falls among the inputs and a rate matches their spread, in whatever units they come.
"""

import math
from collections.abc import Mapping

import numpy as np
import sympy
from numpy.typing import NDArray

from workbench.expressions.evaluation import Array, evaluate
from workbench.expressions.sample import Sample

Rows = NDArray[np.intp]
_WAVES = (sympy.sin, sympy.cos)


def draw_starts(
    form: sympy.Expr,
    sample: Sample,
    count: int,
    rng: np.random.Generator,
    held: Mapping[str, float] | None = None,
) -> dict[str, Array]:
    """`count` values of each name in `form` that is not an input. Those in `held` do not vary."""
    sampler = _StartSampler(sample, count, rng, held or {})
    with np.errstate(all="ignore"):
        sampler.fill(form, sampler.rows(), None, whole=True)
    return sampler.values


class _StartSampler:
    def __init__(
        self, sample: Sample, count: int, rng: np.random.Generator, held: Mapping[str, float]
    ) -> None:
        self.sample, self.count, self.rng = sample, count, rng
        self.values = {name: np.full(count, value) for name, value in held.items()}

    def rows(self) -> Rows:
        return np.asarray(self.rng.integers(len(self.sample), size=self.count))

    def between(self, low: float, high: float) -> Array:
        return np.exp(self.rng.uniform(math.log(low), math.log(high), self.count))

    def either(self, chance: float, one: Array | float, other: Array | float) -> Array:
        return np.where(self.rng.random(self.count) < chance, one, other)

    def open(self, part: sympy.Expr) -> bool:
        known = (*self.values, *self.sample.points)
        return any(symbol.name not in known for symbol in part.free_symbols)

    def varies(self, part: sympy.Expr) -> bool:
        return any(symbol.name in self.sample.points for symbol in part.free_symbols)

    def at(self, part: sympy.Expr, rows: Rows) -> Array:
        return evaluate(part, {n: x[rows] for n, x in self.sample.points.items()} | self.values)

    def fill(
        self, part: sympy.Expr, rows: Rows, want: Array | None, *, whole: bool = False
    ) -> None:
        """Give values to the open names in `part`, so that at `rows` it is about `want`."""
        if whole:
            want = self.sample.y[rows]
        if not self.open(part):
            return
        if part.is_Symbol:
            free = self.between(0.1, 10)
            size = free if want is None else np.where(np.isfinite(want) & (want != 0), want, free)
            self.values[part.name] = size
        elif part.is_Add:
            self._sum(part, rows, want)
        elif part.is_Mul:
            self._product(part, rows, want)
        elif part.is_Pow:
            self._power(part, rows, want)
        elif isinstance(part, sympy.Abs):
            self.fill(part.args[0], rows, want)
        else:
            self._argument(part, want)

    def _sum(self, part: sympy.Expr, rows: Rows, want: Array | None) -> None:
        terms = sorted(part.args, key=lambda term: (self.open(term), not self.varies(term)))
        self.fill(terms[0], rows, want)
        for term in terms[1:]:
            rows = self.rows()
            if self.varies(term) and want is not None and self.varies(terms[0]):
                size = self.either(0.5, want, self.at(terms[0], rows))
            else:
                size = self.at(terms[0], rows)
            near = self.either(0.3, self.between(0.9, 1.1), self.between(0.03, 30))
            self.fill(term, rows, size * self.either(0.5, 1, -1) * self.either(0.35, 1, near))

    def _product(self, part: sympy.Expr, rows: Rows, want: Array | None) -> None:
        def adjustable(factor: sympy.Expr) -> tuple[bool, bool]:
            base, exponent = factor.as_base_exp()
            return not self.varies(factor), not base.is_number and exponent.is_number

        *others, last = sorted(filter(self.open, part.args), key=adjustable)
        for factor in others:
            self.fill(factor, self.rows(), None)
        rest = [self.at(factor, rows) for factor in part.args if factor is not last]
        self.fill(last, rows, None if want is None else want / np.prod(rest, axis=0))

    def _power(self, part: sympy.Expr, rows: Rows, want: Array | None) -> None:
        base, exponent = part.args
        if self.varies(exponent):
            self.fill(base, rows, self.between(0.3, 3))
            self._argument(sympy.exp(exponent, evaluate=False), None)
            return
        self.fill(exponent, rows, self.between(0.2, 6) * self.either(0.6, 1, -1))
        if want is not None:
            power = self.at(exponent, rows)
            want = np.abs(want) ** (1 / power) * np.where(power % 2 == 1, np.sign(want), 1)
        self.fill(base, rows, want)

    def _argument(self, part: sympy.Expr, want: Array | None) -> None:
        """A function bends where its argument is of order one, or changes by that much."""
        argument, rows = part.args[0], self.rows()
        size = self.either(0.7, self.between(0.1, 10), self.between(0.01, 500))
        if isinstance(part, _WAVES):  # up to the fastest wave that the rows can show
            fastest = math.pi * max(len(np.unique(x)) for x in self.sample.points.values())
            size = self.rng.uniform(0, fastest, self.count) * self.either(
                0.6, 1, self.between(0.01, 1)
            )
            rows = self._farthest(argument, rows)
        elif not isinstance(part, sympy.log):
            size = size * self.either(0.5, 1, -1)
        if isinstance(part, sympy.exp) and want is not None:
            size = self.either(0.4, np.log(np.abs(want)), size)
        if isinstance(part, _WAVES):
            size = size * self._offset(argument)
        self.fill(argument, rows, size)

    def _input(self, part: sympy.Expr) -> Array | None:
        names = sorted(s.name for s in part.free_symbols if s.name in self.sample.points)
        return self.sample.points[names[0]] if names else None

    def _farthest(self, part: sympy.Expr, rows: Rows) -> Rows:
        x = self._input(part)
        return rows if x is None else np.full(self.count, np.abs(x).argmax())

    def _offset(self, part: sympy.Expr) -> Array | float:
        """Inputs far from zero, such as years, make a phase that much larger than its change."""
        x = self._input(part)
        return 1.0 if x is None else self.either(0.5, np.abs(x).max() / (np.ptp(x) or 1), 1)
