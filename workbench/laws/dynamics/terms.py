"""The terms of which the search builds a rate of change: monomials, alone or times one block."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import sympy

from workbench.expressions.evaluation import Array
from workbench.laws.search.blocks import DECAY, HYPERBOLIC_TANGENT, SATURATION, STEP, Blocks
from workbench.laws.search.forms import Factor, Function, Term, cost, monomial, number
from workbench.laws.search.problem import Problem, predict
from workbench.laws.search.writing import to_law

COEFFICIENT_COST = 5.0
"""What any term costs, in nats, before its powers and its block are counted."""
_BLOCK_SHARE = 0.7
"""The share of a block's length in the search for laws that it costs here, among fewer rivals."""
_MOST_TERMS = 2500


@dataclass(frozen=True)
class Addend:
    """A term without its coefficient. Its decimal numbers are fitted. `cost` is in nats."""

    expression: sympy.Expr
    cost: float


class Dictionary:
    """All terms for variables that took the values `x`, (variables, points)."""

    def __init__(self, names: Sequence[str], x: Array) -> None:
        self.names, self.problem = names, Problem(x, np.ones(x.shape[1]), 1.0)
        self.one = number(1, len(names), free=False)
        self.monomials = [monomial(1, row, free=False) for row in self._exponents()]
        self.blocks = [self.one, *self._fixed_blocks(), *self._scaled_blocks()]
        base = cost((self.one,))
        powers = np.array([cost((term,)) - base for term in self.monomials])
        blocks = np.array([cost((self.one.times(*b.factors),)) - base for b in self.blocks])
        degrees = np.array([np.abs(term.exponents).sum() for term in self.monomials])
        divides = np.array([min(term.exponents) < 0 for term in self.monomials])
        costs = COEFFICIENT_COST + (powers + 2 * divides)[:, None] + _BLOCK_SHARE * blocks
        costs[(degrees > 2) | (degrees % 1 > 0), 1:] = np.inf
        cheapest = np.argsort(costs, axis=None, kind="stable")[:_MOST_TERMS]
        self.pairs = np.unravel_index(cheapest[np.isfinite(costs.flat[cheapest])], costs.shape)
        self.costs = costs[self.pairs]

    def values(self, x: Array) -> Array:
        """Each term at each point: (points, terms)."""
        monomials, blocks = (
            np.column_stack([predict((term,), x) for term in terms])
            for terms in (self.monomials, self.blocks)
        )
        return np.asarray(monomials[:, self.pairs[0]] * blocks[:, self.pairs[1]])

    def addend(self, place: int) -> tuple[float, Addend]:
        """A term, as a number times an addend."""
        power, block = self.monomials[self.pairs[0][place]], self.blocks[self.pairs[1][place]]
        whole = sympy.Mul(*(to_law((term,), self.names, 12) for term in (power, block)))
        size, rest = whole.as_coeff_Mul()
        return float(size), Addend(rest, float(self.costs[place]))

    def _exponents(self) -> Iterator[Array]:
        """Up to cubics; higher powers and roots of one variable; and over one that is never 0."""
        units = np.eye(len(self.names))
        zero = np.zeros(len(units))
        for degree in range(4):
            for chosen in itertools.combinations_with_replacement(units, degree):
                yield sum(chosen, zero)
        for unit, x in zip(units, self.problem.x, strict=True):
            yield from (4 * unit, 5 * unit)
            if x.min() >= 0:
                yield unit / 2
            if x.min() > 0 or x.max() < 0:
                yield from (
                    other - unit for other in (zero, *units, -unit) if (other != unit).any()
                )

    def _fixed_blocks(self) -> Iterator[Term]:
        """Blocks with no number to fit. Any variable that moves enough may be an angle."""
        angles = []
        for row, x in zip(np.eye(len(self.names)), self.problem.x, strict=True):
            unit = monomial(1, row, free=False)
            if x.min() > 0:
                yield self.one.times(Factor(Function.LOG, (unit,)))
            elif x.max() > 0 > x.min():
                yield self.one.times(Factor(Function.ABS, (unit,)))
            # A wave that turns between one reading and the next would only fit noise.
            if np.ptp(x) > 0.5 and np.quantile(np.abs(np.diff(x)), 0.75) < math.pi / 4:
                angles.append(unit)
        waves = [Factor(f, (angle,)) for angle in angles for f in (Function.SIN, Function.COS)]
        yield from map(self.one.times, waves)
        tangents = [Factor(Function.TAN, (angle,), power) for angle in angles for power in (1, -1)]
        for wave, other in itertools.combinations_with_replacement(waves, 2):
            yield (
                self.one.times(wave._replace(power=2.0))
                if wave == other
                else self.one.times(wave, other)
            )
        for wave, other in itertools.permutations(waves, 2):
            if wave.argument != other.argument:
                yield self.one.times(wave, other._replace(power=2.0))
        for tangent in tangents:
            yield self.one.times(tangent)
            yield from (self.one.times(tangent, w) for w in waves if w.argument != tangent.argument)
        for first, second in itertools.combinations(angles, 2):
            yield self.one.times(Factor(Function.SIN, (first, second.scaled(-1))))

    def _scaled_blocks(self) -> Iterator[Term]:
        """Saturations, decays and steps, at the scales that bend them among the readings."""
        units = np.eye(len(self.names))
        kinds = [
            (SATURATION, np.vstack([units, 2 * units]), (-1,)),
            (DECAY, units, (1, -1)),
            (STEP, units, (-1,)),
            (HYPERBOLIC_TANGENT, units, (1,)),
        ]
        for shape, exponents, powers in kinds:
            blocks = Blocks.of(self.problem, exponents, [shape])
            for (_, row, scale, offset, _), power in itertools.product(
                blocks.keys.tolist(), powers
            ):
                factor = shape.factor(blocks.arguments[int(row)].scaled(scale), offset)
                if factor.function is Function.EXP:
                    factor = factor._replace(argument=(factor.argument[0].scaled(power),))
                    yield self.one.times(factor)
                else:
                    yield self.one.times(factor._replace(power=float(power)))
