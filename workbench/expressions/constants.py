"""Fits the constants of a given expression by least squares.

Errors are differences of asinh(y / scale): relative above the scale, absolute below it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import sympy
from scipy.optimize import least_squares

from workbench.expressions.evaluation import Array, evaluate
from workbench.expressions.optimum import find_optimum
from workbench.expressions.sample import Sample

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
        count = len(self.symbols)
        if not count or not len(y):
            return self

        def moved(change: Array) -> Array:
            return start * (1 + change)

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
    optimum = find_optimum(expression, [s.name for s in symbols], Sample(x, y, scale=scale))
    return Template(expression, symbols, optimum.values)
