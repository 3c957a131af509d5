"""Fits the constants of a given expression by least squares.

Errors are differences of asinh(y / scale): relative above the scale, absolute below it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import sympy
from scipy.optimize import least_squares

from workbench.core.errors import InputError
from workbench.expressions.evaluation import Array, evaluate

MAX_CONSTANTS = 30
_UNREAL = 1e3
"""The residual at a point where the expression has no real value."""


@dataclass(frozen=True, eq=False)
class Template:
    """An expression with symbols in place of its constants, and values for them."""

    expression: sympy.Expr
    symbols: tuple[sympy.Symbol, ...]
    values: Array

    @classmethod
    def of(cls, law: sympy.Expr) -> Self:
        """Floats are the constants. Whole numbers, fractions and π belong to the form."""
        floats = (part for part in sympy.preorder_traversal(law) if part.is_Float)
        sizes = list(dict.fromkeys(abs(value) for value in floats))
        symbols = tuple(constant_symbol(index) for index in range(len(sizes)))
        swaps = {s * v: s * c for v, c in zip(sizes, symbols, strict=True) for s in (1, -1)}
        return cls(law.xreplace(swaps), symbols, np.array(sizes, float))

    def law(self, digits: int = 15) -> sympy.Expr:
        rounded = (sympy.Float(float(f"{value:.{digits}g}")) for value in self.values)
        return self.expression.xreplace(dict(zip(self.symbols, rounded, strict=True)))

    def predict(self, x: Mapping[str, Array], values: Array | None = None) -> Array:
        """Predictions; `values` may have a row for each of many sets of constants."""
        columns = np.moveaxis(self.values if values is None else values, -1, 0)[..., None]
        named = {symbol.name: column for symbol, column in zip(self.symbols, columns, strict=True)}
        return evaluate(self.expression, {**x, **named})

    def residuals(
        self, x: Mapping[str, Array], y: Array, scale: float, values: Array | None = None
    ) -> Array:
        return residuals(y, self.predict(x, values), scale)

    def slopes(self, x: Mapping[str, Array], scale: float) -> Array:
        """How the prediction responds to the logarithm of each constant, a row for each."""
        rows = len(next(iter(x.values())))
        if not self.symbols:
            return np.empty((0, rows))
        steps = 1e-6 * np.eye(len(self.symbols))
        above, below = (self.predict(x, self.values * (1 + s)) for s in (steps, -steps))
        change = residuals(above, below, scale)
        return np.where(np.abs(change) < _UNREAL, change / 2e-6, 0)

    def fitted(self, x: Mapping[str, Array], y: Array, scale: float, steps: int = 60) -> Self:
        """Refit from the present values."""
        start = np.where(self.values == 0, 1e-6, self.values)
        return self._fitted(x, y, scale, lambda change: start * (1 + change), steps)

    def _fitted(
        self, x: Mapping[str, Array], y: Array, scale: float, moved: Callable[..., Any], steps: int
    ) -> Self:
        count = len(self.symbols)
        if not count or not len(y):
            return self

        def misfit(change: Array) -> Array:
            return self.residuals(x, y, scale, moved(change))

        def jacobian(change: Array) -> Array:
            shifts = np.diag(1e-6 * (1 + np.abs(change)))
            gaps = misfit(change + shifts) - misfit(change - shifts)
            return np.array(np.where(np.abs(gaps) < 100, gaps, 0).T / (2 * shifts.diagonal()))

        tight = {"xtol": 1e-14, "ftol": 1e-10, "gtol": None, "max_nfev": steps}
        with np.errstate(all="ignore"):
            found = least_squares(misfit, np.zeros(count), jacobian, **tight).x
            return replace(self, values=moved(found)) if np.isfinite(moved(found)).all() else self


def constant_symbol(index: int) -> sympy.Symbol:
    return sympy.Symbol(f"\0{index}")  # no input can have this name


def residuals(y: Array, predicted: Array, scale: float) -> Array:
    with np.errstate(all="ignore"):
        gaps = np.arcsinh(y / scale) - np.arcsinh(predicted / scale)
    return np.where(np.isfinite(gaps), gaps, _UNREAL)


def fit_unknowns(
    expression: sympy.Expr, x: Mapping[str, Array], y: Array, scale: float
) -> Template:
    """Fit every symbol that is not an input, with no starting values given."""
    symbols = tuple(sorted((s for s in expression.free_symbols if s.name not in x), key=str))
    if len(symbols) > min(MAX_CONSTANTS, len(y)):
        raise InputError(
            f"This law has {len(symbols)} constants to fit, and {min(MAX_CONSTANTS, len(y))} can "
            f"be fitted to {len(y)} usable reading(s). Measure more, or give some of their values."
        )
    template = Template(expression, symbols, np.ones(len(symbols)))
    if not symbols:
        return template
    few = np.random.default_rng(0).permutation(len(y))[:100]
    some_x, some_y = {name: column[few] for name, column in x.items()}, y[few]

    def error(each: Template) -> float:
        return float(np.sum(each.residuals(some_x, some_y, scale) ** 2))

    guesses = _guesses(template, some_x, some_y)
    fits = []
    # A first look on a soft scale finds signs and frequencies; one on the true scale, magnitudes.
    for softness in (float(np.median(np.abs(y))), scale):
        errors = np.sum(template.residuals(some_x, some_y, softness, guesses) ** 2, axis=1)
        for start in guesses[np.argsort(errors, kind="stable")[:6]]:
            begun = replace(template, values=start)
            sized = begun._fitted(some_x, some_y, softness, lambda c, s=start: s * np.exp(c), 25)
            fits.append(sized.fitted(some_x, some_y, scale, 25))
            if error(fits[-1]) < 1e-20:
                return fits[-1].fitted(x, y, scale)
    return min(fits, key=error).fitted(x, y, scale, 200)


def _guesses(template: Template, x: Mapping[str, Array], y: Array) -> Array:
    """Sets of constants made of the sizes of the inputs and of the readings, and their ratios."""
    rng, count = np.random.default_rng(0), 3000
    logs = np.log([np.median(np.abs(column)) or 1 for column in (y, *x.values())])
    shape = (count, len(template.symbols))
    powers = rng.choice([-2, -1, 0, 1, 2], (*shape, len(logs)), p=[0.03, 0.22, 0.5, 0.22, 0.03])
    powers[..., 0] = rng.random(shape) < 0.4
    sizes = np.exp(np.clip(powers @ logs + rng.normal(0, 1.2, shape), -300, 300))
    guesses: Array = sizes * rng.choice([1, -1], shape, p=[0.8, 0.2])
    exponents = {power.exp.as_coeff_Mul()[1] for power in template.expression.atoms(sympy.Pow)}
    for column, symbol in enumerate(template.symbols):
        if symbol in exponents:
            guesses[:, column] = rng.choice([1, 2, -1, 0.5, -2, 3], count)
    return guesses
