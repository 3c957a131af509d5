"""Writes a form of the search as a sympy expression."""

import itertools
import math
from collections.abc import Callable, Collection, Sequence
from fractions import Fraction

import sympy

from workbench.expressions.constants import placeholders
from workbench.laws.fitting.model import Model
from workbench.laws.search.algebra import BRACKET, EXP, rescaled
from workbench.laws.search.forms import Form, Function, Term, with_factor


def to_law(form: Form, names: Sequence[str], digits: int) -> sympy.Expr:
    """With its free numbers as decimals of so many digits."""
    return _expression(form, names, lambda value: decimal(value, digits))


def to_model(form: Form, names: Sequence[str], taken: Collection[str]) -> Model:
    """With its free numbers as parameters, whose names are not among those `taken`."""
    values, unused = dict[str, float](), placeholders()

    def parameter(value: float) -> sympy.Expr:
        values[name := next(unused)] = abs(value)
        return -sympy.Symbol(name) if value < 0 else sympy.Symbol(name)

    return Model.found(_expression(form, names, parameter), values, taken)


def decimal(value: float, digits: int) -> sympy.Float:
    return sympy.Float(float(f"{value:.{digits}g}"))


def _expression(
    form: Form, names: Sequence[str], write: Callable[[float], sympy.Expr]
) -> sympy.Expr:
    """Fixed numbers become exact ones where they can, and `write` gives the free ones."""

    def written(value: float, free: bool) -> sympy.Expr:
        if free:
            return write(value)
        exact = exact_number(value)
        return decimal(value, 15) if exact is None else exact

    terms = []
    for term in (_without_minus(_monic(each)) for each in form):
        parts = [written(term.coefficient, term.free[0])]
        for name, power, free in zip(names, term.exponents, term.free[1:], strict=True):
            if abs(power) > 1e-12:
                parts.append(sympy.Symbol(name) ** written(power, free))
        for factor in term.factors:
            if factor.function is EXP:
                parts.append(_exponential(factor.argument, names, write))
                continue
            base = _expression(factor.argument, names, write)
            if factor.function is not BRACKET:
                name = factor.function.name
                base = getattr(sympy, "Abs" if name == "ABS" else name.lower())(base)
            parts.append(base ** written(factor.power, factor.free))
        terms.append(sympy.Mul(*parts))
    return sympy.Add(*terms)


def _exponential(
    argument: Form, names: Sequence[str], write: Callable[[float], sympy.Expr]
) -> sympy.Expr:
    """exp(argument), in which a term t × log(b) is written as the power b**t."""
    powers, plain = [], []
    for term in argument:
        kinds = [(factor.function, factor.power) for factor in term.factors]
        if (Function.LOG, 1) in kinds:
            place = kinds.index((Function.LOG, 1))
            base = _expression(term.factors[place].argument, names, write)
            powers.append(base ** _expression((with_factor(term, place),), names, write))
        else:
            plain.append(term)
    return sympy.Mul(*powers, sympy.exp(_expression(tuple(plain), names, write)))


def _monic(term: Term) -> Term:
    """Write V / (1 + K/x) as V·x / (x + K), in which the constants have their usual meanings."""
    for place, factor in enumerate(term.factors):
        inner = factor.argument
        divides = factor.function is BRACKET and factor.power in (-1, -2) and not factor.free
        plain = not any(each.factors or any(each.free[1:]) for each in inner)
        if divides and plain and any(each.free[0] for each in inner):
            highest = max(inner, key=lambda each: (sum(each.exponents), not each.free[0]))
            ordered = (highest, *(each for each in inner if each is not highest))
            *_, (term,) = itertools.islice(
                rescaled(with_factor(term, place), factor._replace(argument=ordered)), 2
            )
            return term
    return term


def _without_minus(term: Term) -> Term:
    """Write -(b - a) as a - b."""
    for place, factor in enumerate(term.factors if term.coefficient < 0 else ()):
        odd = factor.function is BRACKET and factor.power % 2 == 1
        if odd and any(inner.coefficient < 0 for inner in factor.argument):
            turned = factor._replace(argument=tuple(inner.scaled(-1) for inner in factor.argument))
            return with_factor(term, place, turned).scaled(-1)
    return term


_UNITS = (sympy.S.One, sympy.pi, 1 / sympy.pi, sympy.pi**2, sympy.pi**-2, sympy.sqrt(2 / sympy.pi))
_UNIT_VALUES = tuple(float(unit) for unit in _UNITS)


def exact_number(value: float, within: float = 1e-13) -> sympy.Expr | None:
    """The small fraction, or multiple of a power of π, that is this close to `value`."""
    if abs(abs(value) / math.e - 1) < within:
        return sympy.E if value > 0 else -sympy.E
    if value == round(value) and abs(value) < 1e3:
        return sympy.Integer(round(value))
    if not 1e-3 < abs(value) < 1e3:
        return None
    for unit, size in zip(_UNITS, _UNIT_VALUES, strict=True):
        ratio = Fraction(value / size).limit_denominator(180)
        top, bottom = abs(ratio.numerator), ratio.denominator
        small = top * bottom <= 32 and (size != 1 or bottom % 5 != 0)
        if (small or {top, bottom} == {1, 180}) and abs(ratio * size / value - 1) < within:
            return sympy.Rational(ratio.numerator, bottom) * unit
    return None
