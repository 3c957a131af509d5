"""The building blocks of laws, tabulated at the readings so that thousands can be ranked at once.

A block is a curve (a saturation, a step, a peak, a wave) of a monomial, at some scale. Nothing
here is a law: the search composes blocks and then fits every number in them.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.special import erf

from workbench.laws.search.algebra import product
from workbench.laws.search.forms import Factor, Form, Function, Term, monomial, number
from workbench.laws.search.kernel import Array
from workbench.laws.search.problem import Problem

F = Function


@cache
def exponent_grid(inputs: int, most: int) -> Array:
    """The `most` simplest rows of exponents, the constant first."""
    prices = {1.0: 1.0, -1.0: 1.0, 2.0: 1.9, -2.0: 1.9, 0.5: 2.6, -0.5: 2.6, 3.0: 2.9, -3.0: 3.2}
    prices |= {4.0: 3.8, -4.0: 4.2, 1.5: 4.0, -1.5: 4.2, 5.0: 5.5, 6.0: 6.0, -6.0: 6.0}
    rows: list[tuple[float, tuple[float, ...]]] = [(0.0, ())]
    for _ in range(inputs):
        grown = [
            (total + price, (*row, power))
            for total, row in rows
            for power, price in [(0.0, 0.0), *prices.items()]
        ]
        rows = sorted(grown, key=lambda entry: entry[0])[:most]
    return np.array([row for _, row in rows])


def tabulate(problem: Problem, exponents: Array) -> tuple[Array, Array]:
    """The rows of exponents whose monomials are real and finite at the readings, and those.

    They are (monomials, inputs) and (monomials, rows).
    """
    whole = (exponents[:, problem.signed] % 1 == 0).all(axis=1)
    odd = (exponents % 2 != 0).astype(float) @ (problem.signs < 0) % 2
    values = np.exp(exponents @ problem.logs) * (1 - 2 * odd)
    sizes = np.abs(values).max(axis=1)
    keep = whole & (sizes < 1e100) & (sizes > 1e-100)
    return exponents[keep], values[keep]


def _one(u: Term) -> Term:
    return number(1, len(u.exponents), free=False)


def _exp(u: Term, coefficient: float = 1.0, free: bool = False) -> Term:
    return number(coefficient, len(u.exponents), free=free).times(Factor(F.EXP, (u,)))


def _bracket(*terms: Term) -> Factor:
    return Factor(F.BRACKET, terms)


def _square(u: Term, centre: float, sign: float = 1.0) -> Term:
    """±(u - centre)²"""
    inner = (_one(u), u.scaled(-1 / centre))
    return number(sign * centre**2, len(u.exponents)).times(Factor(F.BRACKET, inner, 2.0))


@dataclass(frozen=True)
class Shape:
    """A function of u = scale × monomial and of an offset, and the factor that computes it.

    `placing` names the rule that suggests scales and offsets. `adds` lists the powers at which
    the curve is also tried as a term of its own.
    """

    values: Callable[[Array, Array], Array]
    factor: Callable[[Term, float], Factor]
    placing: str
    adds: tuple[int, ...] = ()


def _plain(function: Function, values: Callable[[Array], Array], placing: str, *adds: int) -> Shape:
    return Shape(lambda u, _: values(u), lambda u, _: Factor(function, (u,)), placing, adds)


SATURATION = Shape(lambda u, _: 1 + u, lambda u, _: _bracket(_one(u), u), "across", (-1,))
DECAY = Shape(
    lambda u, _: np.exp(-u), lambda u, _: Factor(F.EXP, (u.scaled(-1),)), "across", (1, -1)
)
STEP = Shape(
    lambda u, c: 1 + np.exp(np.clip(u - c, -600, 600)),
    lambda u, c: _bracket(_one(u), _exp(u, float(np.exp(-c)), True)),
    "step",
    (-1,),
)
HYPERBOLIC_TANGENT = _plain(F.TANH, np.tanh, "across")
COMMON = (
    SATURATION,
    Shape(lambda u, _: 1 - u, lambda u, _: _bracket(_one(u), u.scaled(-1)), "below", (-1,)),
    _plain(F.EXP, np.exp, "once"),
)
CURVES = (
    *COMMON,
    DECAY,
    Shape(
        lambda u, _: -np.expm1(-u),
        lambda u, _: _bracket(_one(u), _exp(u.scaled(-1), -1)),
        "across",
    ),
    Shape(
        lambda u, _: 1 - 0.7 * np.exp(-u),
        lambda u, _: _bracket(_one(u), _exp(u.scaled(-1), -0.7, True)),
        "across",
    ),
    Shape(lambda u, _: np.expm1(u), lambda u, _: _bracket(_exp(u), _one(u).scaled(-1)), "across"),
    Shape(lambda u, _: 1 + np.exp(u), lambda u, _: _bracket(_one(u), _exp(u)), "across"),
    STEP,
    Shape(
        lambda u, _: np.exp(np.exp(-u)),
        lambda u, _: Factor(F.EXP, (_exp(u.scaled(-1), 1, True),)),
        "across",
    ),
    Shape(
        lambda u, c: np.exp(-((u - c) ** 2)) + 1e-200,
        lambda u, c: Factor(F.EXP, (_square(u, c, -1),)),
        "peak",
        (1,),
    ),
    Shape(
        lambda u, c: 1 + (u - c) ** 2, lambda u, c: _bracket(_one(u), _square(u, c)), "peak", (-1,)
    ),
    Shape(
        lambda u, c: np.abs(1 - u / c) + 1e-3,
        lambda u, c: Factor(F.ABS, (_one(u), u.scaled(-1 / c))),
        "peak",
        (1,),
    ),
    Shape(lambda u, _: np.log1p(u), lambda u, _: Factor(F.LOG, (_one(u), u)), "across", (1,)),
    Shape(
        lambda u, _: np.exp(np.log(u) ** 2 / 8),
        lambda u, _: Factor(
            F.EXP, (number(1 / 8, len(u.exponents)).times(Factor(F.LOG, (u,), 2.0)),)
        ),
        "once",
    ),
    _plain(F.LOG, np.log, "above"),
    HYPERBOLIC_TANGENT,
    _plain(F.ATAN, np.arctan, "across", 1),
    _plain(F.ERF, erf, "across", 1),
    _plain(F.COSH, np.cosh, "across"),
    _plain(F.SINH, np.sinh, "across"),
    _plain(F.ASIN, np.arcsin, "below"),
    _plain(F.ACOS, np.arccos, "below"),
    _plain(F.SIN, np.sin, "angle"),
    _plain(F.COS, np.cos, "angle"),
    _plain(F.TAN, np.tan, "angle"),
)


def _scales_and_offsets(values: Array) -> dict[str, list[tuple[Array, Array]]]:
    """Scales and offsets, for each monomial, that put a curve's bend among the readings."""
    least, low, middle, high, most = np.quantile(np.abs(values), [0, 0.12, 0.5, 0.88, 1], axis=1)
    one = np.ones(len(values))
    scales = {
        "once": [1 / most],
        "across": [one, 3 / low, 1 / low, 1 / middle, 1 / high, 0.3 / high],
        "below": [one, 0.4 / most, 0.8 / most, 0.98 / most],
        "above": [one, 1.2 / least, 3 / least, 30 / least],
        "angle": [one, one * math.pi / 180, 0.8 / most, 1.5 / most],
    }
    placings = {name: [(scale, one) for scale in found] for name, found in scales.items()}
    marks = np.quantile(values, [0.1, 0.3, 0.5, 0.7, 0.9], axis=1)
    span = marks[-1] - marks[0]
    placings["step"] = [(k / span, k / span * at) for k in (-12, -4, 4, 12) for at in marks[::2]]
    widths: tuple[int, ...] = (3, 9)
    if len(values) < 12:  # few arguments leave room for a finer comb
        widths, marks = (3, 7, 15), np.quantile(values, np.linspace(0.05, 0.95, 13), axis=1)
    placings["peak"] = [(k / span, k / span * at) for k in widths for at in marks]
    return placings


class Table:
    """Candidate columns of a regression, held as `values`, (columns, rows)."""

    def __init__(self, problem: Problem, values: Array) -> None:
        self.problem, self.values, self.squares = problem, values, values**2
        problem.work += values.size * 0.02

    def gains(self, weights: Array, basis: Array, residuals: Array) -> tuple[Array, Array]:
        """For each column times `weights`: the squared error that it removes, and its multiple.

        It is the step of orthogonal least squares (Chen, Billings and Luo, 1989). `basis`,
        (directions, rows), is orthonormal and spans what the present numbers can already do.
        `weights` and `residuals` are (rows,), and the residuals lie outside the basis.
        """
        self.problem.work += 60 + self.values.size * (len(basis) + 8) * 1e-4
        along = self.values @ (np.vstack([residuals, basis]) * weights).T
        whole = self.squares @ weights**2
        novel = whole - np.einsum("ij,ij->i", along[:, 1:], along[:, 1:])
        multiples = np.where(novel > 1e-11 * whole, along[:, 0] / novel, 0)
        gains = multiples * along[:, 0]
        return np.where(np.isfinite(gains), gains, 0), multiples


class Blocks:
    """Curves of some terms: their logarithms, to multiply by, and their values, to add.

    A curve that changes sign with its argument u is tabulated as curve / u, which does not.
    """

    def __init__(
        self, problem: Problem, arguments: Form, values: Array, curves: Sequence[Shape] = CURVES
    ) -> None:
        self.problem, self.arguments, self.curves = problem, arguments, curves
        placings, signed = _scales_and_offsets(values), (values <= 0).any(axis=1)
        tables, keys = [], []
        for index, curve in enumerate(curves):
            scales, offsets = (np.array(p) for p in zip(*placings[curve.placing], strict=True))
            u = scales[..., None] * values
            table = curve.values(u, offsets[..., None])
            odd = signed & (curve.values(np.zeros(1), np.ones(1))[0] == 0)
            if odd.any():
                table[:, odd] = np.where(u == 0, 1, table / u)[:, odd]
            real = (table.min(axis=2, initial=1) > 0) & (table.max(axis=2, initial=1) < np.inf)
            placed, rows = np.nonzero(real & (offsets != 0))
            tables.append(np.log(table[placed, rows]))
            where = (scales[placed, rows], offsets[placed, rows], odd[rows])
            keys.append(np.column_stack([np.full(len(rows), index), rows, *where]))
        self.keys = np.vstack(keys)
        self.kinds, self.odd = self.keys[:, 0].astype(int), self.keys[:, 4] > 0
        plain = np.array([set(u.exponents) <= {-1, 0, 1} for u in arguments], bool)
        self.plain = plain[self.keys[:, 1].astype(int)]
        self.logs = Table(problem, np.vstack(tables))
        problem.work += 80 * len(curves)

    @classmethod
    def of(cls, problem: Problem, grid: Array, curves: Sequence[Shape] = CURVES) -> "Blocks":
        exponents, values = tabulate(problem, grid)
        return cls(problem, tuple(monomial(1, row) for row in exponents), values, curves)

    def times(self, term: Term, column: int, power: float, *, free: bool) -> Term:
        """The term times a power of one of the tabulated curves."""
        kind, row, scale, offset, odd = self.keys[column].tolist()
        u = self.arguments[int(row)].scaled(scale)
        factor = self.curves[int(kind)].factor(u, offset)
        if factor.function is F.EXP:
            argument = tuple(inner.scaled(power) for inner in factor.argument)
            return term.times(factor._replace(argument=argument))
        term = term.times(factor._replace(power=power, free=free))
        return product(term, u, -power) if odd else term

    @cached_property
    def addends(self) -> tuple[Table, list[tuple[int, int]]]:
        """The curves that are tried as terms, and the column and power of each."""
        simple = np.flatnonzero(self.keys[:, 1] < 40).tolist()
        keys = [(at, power) for at in simple for power in self.curves[self.kinds[at]].adds]
        columns, powers = np.array(keys, int).reshape(-1, 2).T
        logs = np.minimum(self.logs.values[columns] * powers[:, None], 200)
        return Table(self.problem, np.exp(logs)), keys


class Library:
    """All the blocks for one problem, each table made when it is first needed."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.exponents, values = tabulate(problem, exponent_grid(problem.inputs, 700))
        self.monomials, self.simplest = Table(problem, values), Table(problem, values[:40])

    def arguments(self, most: int, skip: int = 0) -> Array:
        """Exponents for the arguments of curves. Fitting will find the less simple ones."""
        grid = exponent_grid(self.problem.inputs, 3000)[1:]
        grid = grid[np.isin(np.abs(grid), (0, 0.5, 1, 2)).all(axis=1)]
        uneven = np.ptp(np.where(grid == 0, np.abs(grid).max(1)[:, None], np.abs(grid)), axis=1) > 0
        size = (grid != 0).sum(axis=1) + 1.2 * (np.abs(grid) % 2 != 1).all(axis=1) + 1.5 * uneven
        rows: Array = grid[np.argsort(size + 1.1 * (np.abs(grid).max(1) != 1), kind="stable")]
        return rows[skip:most]

    @cached_property
    def blocks(self) -> list[Blocks]:
        found = [Blocks.of(self.problem, self.arguments(64))]
        if len(rest := self.arguments(500, 64)):
            found.append(Blocks.of(self.problem, rest, COMMON))
        if 1 < self.problem.inputs <= 5 and (gaps := self._differences()):
            values = np.array([self.problem.values((gap,)) for gap in gaps])
            found.append(Blocks(self.problem, gaps, np.nan_to_num(values, posinf=0, neginf=0)))
        return found

    @cached_property
    def fixed_factors(self) -> list[tuple[tuple[Factor, ...], Array]]:
        """Factors with no number to fit, which are tried with every monomial."""
        problem = self.problem
        units = [monomial(1, row, free=False) for row in np.eye(problem.inputs)]
        factors = []
        for unit, x, signed in zip(units, problem.x, problem.signed, strict=True):
            size = np.abs(x).max()
            factors.append(Factor(F.ABS if signed else F.LOG, (unit,)))
            if size <= 1:
                factors.append(Factor(F.LOG, (_one(unit), unit.scaled(-1))))
                factors.append(Factor(F.LOG, (_one(unit), unit)))
            if size < 8:
                factors.append(Factor(F.EXP, (unit,)))
            if 0.5 < size <= 360:
                angle = unit if size < 20 else unit.scaled(math.pi / 180)
                factors += [Factor(F.SIN, (angle,)), Factor(F.COS, (angle,))]
        options: list[tuple[Factor, ...]] = [(), *((factor,) for factor in factors)]
        logs = [
            Factor(F.LOG, (u,)) for u, fits in zip(units, problem.positive, strict=True) if fits
        ]
        if len(logs) <= 3:
            options += itertools.combinations(logs, 2)
            options += [(log._replace(power=2.0),) for log in logs]
        if problem.inputs == 1:
            options += [(log._replace(power=3.0),) for log in logs]
        found = [(each, problem.values((_one(units[0]).times(*each),))) for each in options]
        # The logarithm of a zero is large but finite here.
        return [
            (each, values)
            for each, values in found
            if np.abs(values).max() < 500 or len(each) != 1 or each[0][::2] != (F.LOG, 1)
        ]

    def _differences(self) -> Form:
        """a - b for inputs of a like size and 1 - a for a fraction, each by another input too."""
        problem = self.problem
        units = [monomial(1, row, free=False) for row in np.eye(problem.inputs)]
        sizes, one = np.abs(problem.x).max(axis=1), _one(units[0])
        pairs = [
            (units[a], units[b])
            for a, b in itertools.permutations(range(problem.inputs), 2)
            if sizes[b] <= sizes[a] < 4 * sizes[b]
        ]
        pairs += [(one, unit) for unit, size in zip(units, sizes, strict=True) if 0.5 < size <= 1]
        gaps = [_bracket(left, right.scaled(-1)) for left, right in pairs]
        others = exponent_grid(problem.inputs, 2 * problem.inputs + 1)
        return tuple(monomial(1, row).times(gap) for row in others for gap in gaps)[:40]

    @cached_property
    def waves(self) -> tuple[Table, list[tuple[tuple[Term, ...], float]]]:
        """Sines, then cosines, of simple arguments at every frequency that the readings allow."""
        problem = self.problem
        arguments: list[tuple[Term, ...]] = [
            (monomial(1, row),) for row in tabulate(problem, self.arguments(36))[0]
        ]
        for a, b in itertools.combinations(np.eye(problem.inputs)[:6], 2):
            arguments.append((monomial(1, a), monomial(-1, b)))
        keys, phases = [], []
        for index, argument in enumerate(arguments):
            values = problem.values(argument)
            low, high = np.quantile(values, [0.05, 0.95])
            if high > low:
                turns = 2 * problem.rows if index < 2 * problem.inputs else 45
                frequencies = np.arange(2, turns, 1.1) / (high - low)
                keys += [(argument, frequency) for frequency in frequencies.tolist()]
                phases.append(np.outer(frequencies, values))
        table = np.vstack([np.empty((0, problem.rows)), *phases])
        return Table(problem, np.vstack([np.sin(table), np.cos(table)])), keys
