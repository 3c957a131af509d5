"""The regression behind the model scientist's instruments.

It is plain least squares, apart from the Bayesian learner on purpose: the level `instruments`
measures what a model can do with a statistician's tools, and not with another method's answer.
Each variable enters as a line, plus a natural spline and products with the others where the data
call for them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from workbench.core.errors import InputError
from workbench.stats.bases import standardised
from workbench.stats.regression import LeastSquares, Span

Matrix = NDArray[np.float64]
Terms = dict[tuple[str, ...], Matrix]
MIN_SPARE_ROWS = 5
CURVE_LEVEL = 0.02
PRODUCT_LEVEL = 0.005
MAX_PRODUCT_INPUTS = 6
CURVE_POINTS = (0.05, 0.25, 0.5, 0.75, 0.95)
_KNOTS = (0.05, 0.35, 0.65, 0.95)


@dataclass(frozen=True)
class Contribution:
    """What one variable adds. `share` is of the variance that the others leave unexplained."""

    share: float
    p_value: float
    slope: float
    slope_error: float
    """The slope's standard error."""


class Regression:
    """A target on given variables, over the rows that hold them all."""

    def __init__(self, rows: pd.DataFrame, target: str, given: Sequence[str]) -> None:
        table = rows[[target, *given]].to_numpy(float)
        self.kept = np.isfinite(table).all(axis=1)
        table = table[self.kept]
        if len(table) < (needed := len(given) + 1 + MIN_SPARE_ROWS):
            raise InputError(
                f"That needs {needed} rows in which {target} was not set, and there are "
                f"{len(table)}. Gather more."
            )
        self.y = table[:, 0]
        self.x = {name: table[:, place] for place, name in enumerate(given, 1)}
        self._lines = {name: standardised(x)[:, None] for name, x in self.x.items()}
        # Curves and products, each under the variables that it is made of.
        self._offered: Terms = {(name,): _spline(x) for name, x in self.x.items()}
        for a, b in combinations(given if len(given) <= MAX_PRODUCT_INPUTS else (), 2):
            self._offered[a, b] = np.tanh(self._lines[a]) * np.tanh(self._lines[b])
        self._extras = self._useful(list(self._lines.values()), self._offered)

    @property
    def products(self) -> list[tuple[str, ...]]:
        """The pairs of given variables that interact."""
        return sorted(names for names in self._extras if len(names) == 2)

    @property
    def noise(self) -> float:
        """The standard deviation of what is left unexplained."""
        return _noise(self._span(self._blocks()), self.y)

    @property
    def r_squared(self) -> float:
        return self._test([], self._blocks())[0]

    def effect(self, name: str) -> Contribution:
        """Test one given variable, as a line and as a curve, with the others held."""
        others, x = self._blocks(without=name), self.x[name]
        # The others get their chance at any curve or product that this variable only stood in for.
        unused = {n: t for n, t in self._offered.items() if name not in n and n not in self._extras}
        others += self._useful(others, unused).values()
        line = self._lines[name]
        own = [line, _spline(x), *(self._extras[pair] for pair in self.products if name in pair)]
        (_, straight), (share, curved) = self._test(others, [line]), self._test(others, own)
        fit = self._fit(others, [x[:, None]])
        error = _noise(fit.span, self.y) * np.linalg.norm(fit.loadings) if fit.rank else np.inf
        # Bonferroni's correction for the two tests.
        return Contribution(
            share, min(1.0, 2 * min(straight, curved)), float(fit.coefficients[0]), float(error)
        )

    def curve(self, name: str) -> list[tuple[float, float]]:
        """The variable's own contribution across its range, relative to that at its median."""
        x = self.x[name]
        own = np.hstack([self._lines[name], self._extras.get((name,), np.zeros((len(x), 0)))])
        products = [self._extras[pair] for pair in self.products if name in pair]
        weights = self._fit([*self._blocks(without=name), *products], [own]).coefficients
        order = np.argsort(x, kind="stable")
        points = np.quantile(x, CURVE_POINTS)
        heights = np.interp(points, x[order], (own @ weights)[order])
        return list(zip(points.tolist(), (heights - heights[2]).tolist(), strict=True))

    def shape(self, name: str) -> str:
        heights = np.array([height for _, height in self.curve(name)])
        if (name,) not in self._extras:
            return "straight, rising" if self.effect(name).slope > 0 else "straight, falling"
        margin = np.ptp(heights) / 5
        if heights.min() < min(heights[0], heights[-1]) - margin:
            return "U-shaped"
        if heights.max() > max(heights[0], heights[-1]) + margin:
            return "humped"
        return "curved, rising" if heights[-1] > heights[0] else "curved, falling"

    def misfit(self, marked: NDArray[np.bool_]) -> float:
        """As a z-score, how far some rows lie above or below what the fit expects of them."""
        column = marked[self.kept].astype(float)[:, None]
        p_value = self._test(self._blocks(), [column])[1]
        sign = np.sign(self._fit(self._blocks(), [column]).coefficients[0])
        return float(-ndtri(max(p_value, 1e-300) / 2) * sign)

    def _useful(self, held: list[Matrix], offered: Terms) -> Terms:
        """The most telling first, so that one term's work is not credited to another."""
        chosen: Terms = {}
        while True:
            blocks = [*held, *chosen.values()]
            p_values = {
                n: self._test(blocks, [t])[1] for n, t in offered.items() if n not in chosen
            }
            useful = [
                (float(f"{p_value:.3g}"), names)  # rounded, so that ties fall alike everywhere
                for names, p_value in p_values.items()
                if p_value < (CURVE_LEVEL if len(names) == 1 else PRODUCT_LEVEL)
            ]
            if not useful:
                return chosen
            _, best = min(useful)
            chosen[best] = offered[best]

    def _blocks(self, without: str | None = None) -> list[Matrix]:
        lines = [line for name, line in self._lines.items() if name != without]
        return lines + [term for names, term in self._extras.items() if without not in names]

    def _span(self, blocks: list[Matrix]) -> Span:
        return Span(len(self.y)).plus(np.hstack(blocks)) if blocks else Span(len(self.y))

    def _fit(self, held: list[Matrix], added: list[Matrix]) -> LeastSquares:
        return LeastSquares(self._span(held), np.hstack(added), self.y)

    def _test(self, held: list[Matrix], added: list[Matrix]) -> tuple[float, float]:
        """The share of the remaining variance that `added` explains, and its F-test."""
        if not added or (fit := self._fit(held, added)).freedom < MIN_SPARE_ROWS:
            return 0.0, 1.0
        return fit.share, fit.p


def _noise(span: Span, y: Matrix) -> float:
    return float(np.linalg.norm(span.residual(y)) / np.sqrt(max(span.freedom, 1)))


def _spline(x: Matrix) -> Matrix:
    """The curved columns of a natural cubic spline (Hastie et al. 2009, section 5.2.1).

    The instruments test a curve apart from its line, which the B-splines in `stats` mix.
    """
    z = standardised(x)
    knots = np.unique(np.quantile(z, _KNOTS))
    if len(knots) < 3:
        return np.zeros((len(z), 1))
    cubes = np.maximum(z[:, None] - knots, 0) ** 3
    ramps = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return np.asarray(ramps[:, :-1] - ramps[:, -1:])
