"""Computes an expression on arrays by walking it, so that no code is generated or run."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import sympy
from numpy.typing import NDArray
from scipy.special import erf

from workbench.core.errors import InputError

Array = NDArray[np.float64]
Values = Mapping[str, Any]
_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("exp", "log", "sin", "cos", "tan")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan")},
    **{f"{name}h": getattr(np, f"{name}h") for name in ("sin", "cos", "tan")},
    "Add": lambda *terms: reduce(operator.add, terms),
    "Mul": lambda *factors: reduce(operator.mul, factors),
    "Pow": np.power,
    "Abs": lambda value: value * np.sign(np.real(value)),  # so that a complex step passes through
    "erf": erf,
    "cot": lambda angle: 1 / np.tan(angle),
    # sympy brings these in when it simplifies abs of a symbol, which it takes to be complex.
    "re": np.real,
    "im": np.imag,
}


def evaluate(expression: sympy.Expr, values: Values) -> Array:
    """The expression's value for each row of `values`: NaN or infinite where it is not real."""
    arrays = {name: np.asarray(values[name], float) for name in values}
    with np.errstate(all="ignore"):
        result = compiled(expression)(arrays)
    shape = np.broadcast_shapes(*(array.shape for array in arrays.values()))
    return np.array(np.broadcast_to(result, shape), float)


def derivatives(
    expression: sympy.Expr, values: Values, names: Sequence[str]
) -> tuple[Array, Array]:
    """The value at each row, and its derivative by each of `names`, a row for each name.

    They are complex-step derivatives, which are exact to rounding and need no choice of step.
    """
    level = evaluate(expression, values)
    stepped = {name: np.asarray(values[name], float) for name in values}
    steps = np.empty((len(names), *level.shape))
    for at, name in enumerate(names):
        steps[at] = step = 1e-20 * np.abs(stepped[name]) + 1e-100
        stepped[name] = stepped[name] + 1j * step * (np.arange(len(names)) == at)[:, None]
    with np.errstate(all="ignore"):
        slopes = np.imag(compiled(expression)(stepped)) / steps
    return level, np.where(np.isfinite(slopes), slopes, 0)


@lru_cache(maxsize=2048)
def compiled(expression: sympy.Expr) -> Callable[[Values], Any]:
    """The expression as a function of arrays by name, for loops in which `evaluate` is too slow."""
    if expression.is_Symbol:
        return operator.itemgetter(expression.name)
    if not expression.args:
        number = np.float64(expression if expression.is_extended_real else "nan")
        return lambda _: number
    name = type(expression).__name__
    if name not in _OPERATIONS:
        raise InputError(f"The function {name} cannot be used in a law.")
    operation, parts = _OPERATIONS[name], [compiled(part) for part in expression.args]
    return lambda values: operation(*[part(values) for part in parts])
