"""The shape in which the search holds a law.

A form is a sum of terms. A term is a coefficient, times a power of each input, times factors. A
factor is a power of a function of another form. Every number is either free, to be fitted, or
fixed at a simple value, so a search changes the structure and least squares does the rest.
"""

import enum
import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple


class Function(enum.IntEnum):
    BRACKET = 0
    EXP = 1
    LOG = 2
    SIN = 3
    COS = 4
    TAN = 5
    TANH = 6
    ASIN = 7
    ACOS = 8
    ATAN = 9
    SINH = 10
    COSH = 11
    ERF = 12
    ABS = 13


class Term(NamedTuple):
    """`numbers` is the coefficient, then each input's exponent; `free` says which are fitted."""

    numbers: tuple[float, ...]
    free: tuple[bool, ...]
    factors: tuple["Factor", ...] = ()

    @property
    def coefficient(self) -> float:
        return self.numbers[0]

    @property
    def exponents(self) -> tuple[float, ...]:
        return self.numbers[1:]

    @property
    def constant(self) -> bool:
        return not self.factors and not any(self.numbers[1:])

    def scaled(self, by: float) -> "Term":
        return self._replace(numbers=(self.numbers[0] * by, *self.numbers[1:]))

    def times(self, *factors: "Factor") -> "Term":
        return self._replace(factors=self.factors + factors)


Form = tuple[Term, ...]
Path = tuple[int, ...]
"""Leads to a term: its index, or a term's index, a factor's index and so on inwards."""


class Factor(NamedTuple):
    function: Function
    argument: Form
    power: float = 1.0
    free: bool = False


def monomial(coefficient: float, exponents: Iterable[float], *, free: bool = True) -> Term:
    """A term with fixed exponents, whose coefficient is fitted if `free`."""
    numbers = (float(coefficient), *map(float, exponents))
    return Term(numbers, (free,) + (False,) * (len(numbers) - 1))


def number(value: float, inputs: int, *, free: bool = True) -> Term:
    return monomial(value, (0.0,) * inputs, free=free)


def walk(form: Form, path: Path = ()) -> Iterator[tuple[Path, Term]]:
    """Every term, inner ones first: the order in which the kernel evaluates them."""
    for index, term in enumerate(form):
        for place, factor in enumerate(term.factors):
            yield from walk(factor.argument, (*path, index, place))
        yield (*path, index), term


def substitute(form: Form, path: Path, *terms: Term) -> Form:
    """The form with none, one or several terms in place of the one at `path`."""
    index = path[0]
    if len(path) > 1:
        host = form[index]
        factor = host.factors[path[1]]
        inner = factor._replace(argument=substitute(factor.argument, path[2:], *terms))
        terms = (with_factor(host, path[1], inner),)
    return (*form[:index], *terms, *form[index + 1 :])


def with_factor(term: Term, place: int, *factors: Factor) -> Term:
    """The term with none, one or several factors in place of one."""
    return term._replace(factors=(*term.factors[:place], *factors, *term.factors[place + 1 :]))


def with_free_outer(form: Form) -> Form:
    """The form with the coefficient of each of its own terms free."""
    return tuple(term._replace(free=(True, *term.free[1:])) for term in form)


def shape(form: Form) -> str:
    """The structure without its numbers, to keep a search from dwelling on one idea."""
    return "+".join(
        sorted(
            "t" + "".join(sorted(f"{f.function:d}({shape(f.argument)})" for f in term.factors))
            for term in form
        )
    )


# Description length, in nats. A fitted number costs about what a 3.5 sigma effect would earn.
TERM_COST = 3.0
FREE_COEFFICIENT_COST = 5.0
FREE_EXPONENT_COST = 6.5
_FUNCTION_COSTS = {
    Function.BRACKET: 0.5,
    Function.EXP: 1.0,
    Function.LOG: 2.0,
    Function.SIN: 2.5,
    Function.COS: 2.5,
}
_RARE_FUNCTION_COST = 5.0
_LOG_OF_EXP_COST = 6.0
"""A sum is plainer written out than as the logarithm of a product of exponentials."""
_LEADING_CONSTANT_COST = 0.05
"""Scientists write x + c rather than 1 + x/c, and this breaks the tie."""


@lru_cache(maxsize=4096)
def exponent_cost(value: float) -> float:
    size = abs(value)
    if size in (0, 1):
        return size
    if size in (0.5, 2):
        return 2.0
    if size == round(size) or size == 1.5:
        return 2.8
    return 3.2 if 2 * size == round(2 * size) else 3.8


def coefficient_cost(value: float) -> float:
    return 0.0 if abs(value) == 1 else 3.0


def cost(form: Form, *, as_if_snapped: bool = False) -> float:
    """The description length. `as_if_snapped` prices a free exponent as its nearest simple one."""
    total = 0.0
    for term in form:
        total += TERM_COST
        total += FREE_COEFFICIENT_COST if term.free[0] else coefficient_cost(term.numbers[0])
        for value, free in zip(term.numbers[1:], term.free[1:], strict=True):
            if value:
                total += _power_cost(value, free, as_if_snapped)
        for factor in term.factors:
            total += _FUNCTION_COSTS.get(factor.function, _RARE_FUNCTION_COST)
            total += _power_cost(factor.power, factor.free, as_if_snapped) - 1
            total += cost(factor.argument, as_if_snapped=as_if_snapped)
            first, last = factor.argument[0], factor.argument[-1]
            lone_log = factor.function is Function.LOG and len(factor.argument) == 1
            if lone_log and any(f.function is Function.EXP for f in first.factors):
                total += _LOG_OF_EXP_COST
            if first.constant and not last.factors:
                total += _LEADING_CONSTANT_COST
    return total


def _power_cost(value: float, free: bool, as_if_snapped: bool) -> float:
    if not free:
        return exponent_cost(value)
    if not as_if_snapped:
        return FREE_EXPONENT_COST
    nearest = round(2 * value) / 2
    return min(exponent_cost(nearest) + 25 * math.fabs(value - nearest), FREE_EXPONENT_COST)
