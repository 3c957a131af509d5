"""Ranks the search's forms on a table, by AICc plus a price for each operation."""

import math
from collections.abc import Collection

import sympy

from workbench.laws.fitting.curve import Curve, small_sample_penalty
from workbench.laws.search.problem import EXACT, Fit

# Prices, in units of AICc. Waves and functions of functions are dear.
_INPUT, _NUMBER, _PIECE = 0.4, 1.0, 3.0
_SQUARE, _COMMON_FUNCTION, _RARE_FUNCTION = 0.5, 0.7, 9.0
_ROUNDED_POWER = 3.0
"""An exponent that was rounded to a fraction was fitted all the same."""
_NESTED_POWER, _NESTED_FUNCTION = 2.0, 12.0
_PRICE_OF_A_NAT = 0.15
"""About what `price` gives a form for each nat of its description."""


def score(curve: Curve) -> float:
    """What the search on a table minimises."""
    form, inputs = curve.model.expression, curve.sample.points
    factors = (f for term in sympy.Add.make_args(form) for f in sympy.Mul.make_args(term))
    # Each piece beyond two for each input was the best of dozens, which AICc does not count.
    further = max(sum(_varies(factor, inputs) for factor in factors) - 2 * len(inputs), 0)
    penalty = _penalty(len(curve.values), len(curve.sample))
    return curve.deviance + penalty + price(form, inputs) + _PIECE * further


def rough_score(fit: Fit, rows: int) -> float:
    """The same up to a constant, for a form that is not yet written as an expression."""
    deviance = 2 * rows * math.log(max(fit.error, EXACT))
    return deviance + _penalty(fit.fitted_numbers, rows) + _PRICE_OF_A_NAT * fit.cost


def price(form: sympy.Expr, inputs: Collection[str], nested: bool = False) -> float:
    """How far a form is from plain. It is `nested` if it stands within a function."""
    if not _varies(form, inputs):
        return _NUMBER if form.is_number and abs(form) != 1 else 0.0
    if form.is_Symbol:
        return _INPUT
    if isinstance(form, sympy.Function):
        own = _COMMON_FUNCTION if isinstance(form, sympy.exp | sympy.log) else _RARE_FUNCTION
        if nested:
            own += _NESTED_POWER if isinstance(form, sympy.exp) else _NESTED_FUNCTION
        return own + price(form.args[0], inputs, nested=True)
    if form.is_Pow and form.exp == 2:
        return _SQUARE + price(form.base, inputs, nested)
    if form.is_Pow and form.exp != -1:
        own = _ROUNDED_POWER if form.exp.is_number else _COMMON_FUNCTION
        return own + (_NESTED_POWER if nested else 0) + price(form.base, inputs, nested)
    return sum(price(part, inputs, nested) for part in form.args)


def _varies(part: sympy.Expr, inputs: Collection[str]) -> bool:
    return any(symbol.name in inputs for symbol in part.free_symbols)


def _penalty(numbers: int, rows: int) -> float:
    """AICc's, and more for long forms and many rows, which give more chances to fit noise."""
    corrected = min(small_sample_penalty(numbers + 1, rows), 1e3 * numbers)
    for_length = 2 * max(numbers - 3, 0) + 2 * max(numbers - 4, 0)
    return corrected + for_length + numbers * max(math.log(rows / 10), 0)
