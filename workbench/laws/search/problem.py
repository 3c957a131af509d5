"""Readings prepared for the kernel, and the fitting of forms to them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workbench.laws.readings import is_counter
from workbench.laws.search import kernel
from workbench.laws.search.forms import Factor, Form, Function, Term, cost, walk, with_free_outer
from workbench.laws.search.kernel import Array, Flags, Index

EXACT = 3e-11
"""An error this small is rounding in the arithmetic, and no smaller one counts as better."""
LARGEST_EXPONENT = 16
_LOG_OF_ZERO = -1e5


@dataclass(frozen=True)
class Tape:
    """A form as the kernel reads it."""

    form: Form
    nodes: Index
    values: Array
    free: Flags

    @classmethod
    def of(cls, form: Form) -> "Tape":
        nodes: list[list[int]] = []
        values: list[float] = []
        free: list[bool] = []

        def add(factor: Factor, sole: bool) -> list[int]:
            terms = []
            for term in factor.argument:
                inner = [add(each, False) for each in term.factors]
                for node in inner:
                    node[1] = len(nodes)
                terms.append([kernel.TERM, 0, len(values), sole])
                nodes.append(terms[-1])
                values.extend(term.numbers)
                free.extend(term.free)
            for node in terms:
                node[1] = len(nodes)
            nodes.append([int(factor.function), 0, len(values), 0])
            values.append(factor.power)
            free.append(factor.free)
            return nodes[-1]

        add(Factor(Function.BRACKET, form), len(form) == 1)
        return cls(form, np.array(nodes, np.int64), np.array(values, float), np.array(free, bool))

    def read(self) -> Form:
        """The form with the tape's present numbers."""
        return _with_numbers(self.form, iter(self.values.tolist()), iter(self.free.tolist()))

    @cached_property
    def coefficients(self) -> Flags:
        """Which of the values are coefficients. The rest are exponents."""
        marks = np.zeros(len(self.values), bool)
        marks[self.nodes[self.nodes[:, 0] == kernel.TERM, 2]] = True
        return marks


def _with_numbers(form: Form, values: Iterator[float], free: Iterator[bool]) -> Form:
    terms = []
    for term in form:
        factors = [
            Factor(f.function, _with_numbers(f.argument, values, free), next(values), next(free))
            for f in term.factors
        ]
        numbers = tuple([next(values) for _ in term.numbers])
        terms.append(Term(numbers, tuple([next(free) for _ in numbers]), tuple(factors)))
    return tuple(terms)


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted form, its root mean square residual, and whether it is real at every reading."""

    form: Form
    error: float
    real: bool = True

    @cached_property
    def cost(self) -> float:
        return cost(self.form)

    @property
    def exact(self) -> bool:
        return self.real and self.error <= EXACT

    @cached_property
    def fitted_numbers(self) -> int:
        return sum(sum(t.free) + sum(f.free for f in t.factors) for _, t in walk(self.form))

    def length(self, rows: float) -> float:
        """The nats that it takes to state the law and then `rows` residuals."""
        if not self.real:
            return math.inf
        precision = self.fitted_numbers * precision_cost(self.error, rows)
        return rows * math.log(max(self.error, EXACT)) + self.cost + precision


def precision_cost(error: float, rows: float) -> float:
    """With few rows a fitted number can simply swallow one, so it must pay for its digits."""
    return -math.log(min(max(error, EXACT), 1)) * min(1, 10 / rows)


@dataclass(frozen=True)
class Slopes:
    """A form to first order. `terms` and `sensitivities` are (terms, rows), in `walk` order."""

    residuals: Array
    jacobian: Array
    terms: Array
    sensitivities: Array


class Problem:
    """Inputs (a row for each), readings and the scale below which errors count as absolute."""

    def __init__(self, x: Array, y: Array, scale: float) -> None:
        self.x, self.y, self.scale = np.ascontiguousarray(x, float), y, float(scale)
        self.inputs, self.rows = x.shape
        self.logs, self.signs = _logs_and_signs(self.x)
        self.positive = [bool(row.min() > 0) for row in x]
        self.signed = [bool(row.min() < 0) for row in x]
        self.counters = [is_counter(row) for row in x]
        self.target = np.arcsinh(y / scale)
        self._above_zero: dict[Form, bool] = {}
        self.work = 0.0
        """The arithmetic done so far, in units of about a microsecond. It bounds a search."""

    def fit(self, form: Form, steps: int = 60) -> Fit:
        return self.finish(Tape.of(form), steps)

    def improve(self, tape: Tape, steps: int) -> tuple[float, bool]:
        """Fit a tape in place. Gives its error, and whether it is real at every reading."""
        total, outside, made = kernel.minimise(
            tape.nodes,
            tape.values,
            tape.free,
            self.logs,
            self.signs,
            self.target,
            self.scale,
            steps,
        )
        size = len(tape.nodes) + len(tape.values) / 5
        self.work += 60 + (made + 0.5) * size * self.rows * 0.022
        return math.sqrt(total / self.rows), not outside

    def finish(self, tape: Tape, steps: int) -> Fit:
        error, real = self.improve(tape, steps)
        sizes = np.abs(tape.values)
        if not (sizes.max() < 1e300 and sizes[~tape.coefficients].max() <= LARGEST_EXPONENT):
            return Fit(tape.form, math.inf, False)
        self.work += 60
        form = tape.read()
        if any(self.counters) and error > EXACT and self._waves_a_counter(form):
            return Fit(tape.form, math.inf, False)
        return Fit(form, error, real and error < math.inf)

    def _waves_a_counter(self, form: Form) -> bool:
        periodic = (Function.SIN, Function.COS, Function.TAN)
        waves = (f for _, term in walk(form) for f in term.factors if f.function in periodic)
        inner = (term for wave in waves for _, term in walk(wave.argument))
        return any(np.any(np.array(term.exponents)[self.counters]) for term in inner)

    def slopes(self, tape: Tape) -> Slopes:
        work = np.empty((4, len(tape.nodes), self.rows))
        jacobian = np.empty((int(tape.free.sum()), self.rows))
        kernel.forward(tape.nodes, tape.values, tape.free, self.logs, self.signs, work)
        kernel.backward(tape.nodes, tape.values, tape.free, self.logs, self.scale, work, jacobian)
        terms = tape.nodes[:, 0] == kernel.TERM
        self.work += 100
        return Slopes(
            self.target - np.arcsinh(work[0, -1] / self.scale),
            np.nan_to_num(jacobian, nan=0, posinf=0, neginf=0),
            work[0, terms],
            work[3, terms],
        )

    def values(self, form: Form) -> Array:
        return predict(form, self.x)

    def with_free_numbers(self, form: Form, within: Function | None = None) -> Form:
        """Free every number that is not a mere choice of scale."""
        terms = []
        for index, term in enumerate(form):
            wide = within is None or any(term.exponents)
            free = [True] + [
                (positive and wide) or (power != 0 and not signed)
                for power, positive, signed in zip(
                    term.exponents, self.positive, self.signed, strict=True
                )
            ]
            if (
                within in (Function.BRACKET, Function.ABS) and index == 0
            ):  # the term outside can do as much
                free = [False] * len(free)
            elif within is Function.LOG and len(form) == 1 and any(term.exponents):
                free[1 + int(np.argmax(np.abs(term.exponents)))] = False
            terms.append(
                Term(term.numbers, tuple(free), tuple(map(self._with_free_power, term.factors)))
            )
        return tuple(terms)

    def with_free_coefficients(self, form: Form) -> Form:
        """Free the outer coefficients, and the outer exponents of a law that has one term."""
        if len(form) == 1:
            return (
                self.with_free_numbers((form[0]._replace(factors=()),))[0].times(*form[0].factors),
            )
        return with_free_outer(form)

    def _with_free_power(self, factor: Factor) -> Factor:
        argument = self.with_free_numbers(factor.argument, factor.function)
        free = factor.free
        if not free and factor.function is Function.BRACKET:
            if factor.argument not in self._above_zero:
                self.work += 40
                self._above_zero[factor.argument] = bool((self.values(factor.argument) > 0).all())
            free = self._above_zero[factor.argument]
        return Factor(factor.function, argument, factor.power, free)


def predict(form: Form, x: Array) -> Array:
    """A form's values. Where it is not real they carry on as the kernel's do."""
    return evaluate_tape(Tape.of(form), x)


def evaluate_tape(tape: Tape, x: Array) -> Array:
    work = np.empty((4, len(tape.nodes), x.shape[1]))
    kernel.forward(tape.nodes, tape.values, tape.free, *_logs_and_signs(x), work)
    values: Array = work[0, -1]
    return values


def _logs_and_signs(x: Array) -> tuple[Array, Array]:
    logs = np.log(np.abs(x), out=np.full(x.shape, _LOG_OF_ZERO), where=x != 0)
    return logs, np.ascontiguousarray(np.where(x < 0, -1.0, 1.0))
