"""What a search found: fitted forms, and the laws and curves that they give."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy

from workbench.expressions.evaluation import evaluate
from workbench.expressions.sample import Sample, asinh_residuals
from workbench.laws.fitting.curve import Curve, rms
from workbench.laws.fitting.model import Model
from workbench.laws.noise import isolated_outliers
from workbench.laws.readings import Readings
from workbench.laws.search.problem import Fit, Problem, predict
from workbench.laws.search.writing import to_law

_FRONT_SPACING = 3.0
"""Each law on the front is shorter than the next by more than so many nats."""
_ROUNDING_NATS = 0.02
"""What rounding a law's numbers may add to the length of its residuals."""


@dataclass(frozen=True, eq=False)
class Findings:
    """Fitted laws, the shortest description first, and the problem that they were fitted to.

    `settled` says that the best is exact or leaves nothing but noise. `confined` says that it was
    fitted only where the law is wanted, because none fits beyond as well.
    """

    problem: Problem
    names: tuple[str, ...]
    fits: tuple[Fit, ...]
    settled: bool
    confined: bool = False

    least_error = 1e-11
    """Rounding a law's numbers may always leave this much."""

    @property
    def best(self) -> Fit:
        return self.fits[0]

    @cached_property
    def sample(self) -> Sample:
        problem = self.problem
        return Sample(dict(zip(self.names, problem.x, strict=True)), problem.y, scale=problem.scale)

    def rivals(self, within: float) -> list[Fit]:
        """The other laws whose description is at most so many nats longer than the best's."""
        rows = self.problem.rows
        return [f for f in self.fits[1:] if f.length(rows) <= self.best.length(rows) + within]

    @property
    def front(self) -> list[Fit]:
        """The Pareto front of length and error, from simple to best. It has up to six laws."""
        front = [self.best]
        for fit in sorted(self.fits, key=lambda fit: fit.error):
            if fit.cost < front[-1].cost - _FRONT_SPACING and fit.error > front[-1].error:
                front.append(fit)
        return [*front[:5], *front[5:][-1:]][::-1]

    def law(self, fit: Fit) -> sympy.Expr:
        """A fit as an expression, with the fewest digits that leave its error as it is."""
        most = max(fit.error * (1 + _ROUNDING_NATS / self.problem.rows), self.least_error)
        fewest = max(int(-math.log10(max(fit.error, 1e-4))) + 3, 4)
        for digits in (*range(fewest, 13, 2), 15):
            law = to_law(fit.form, self.names, digits)
            if self._error(law) <= most:
                break
        return law

    def _error(self, law: sympy.Expr) -> float:
        predicted = evaluate(law, self.sample.points)
        return rms(asinh_residuals(self.problem.y, predicted, self.problem.scale))

    def curve(self, law: sympy.Expr, sample: Sample) -> Curve:
        """A law as it stands, with its decimal numbers for parameters."""
        return Curve.at_start(Model.of_numbers(law, self.names), sample)

    def relative_error(self, fit: Fit) -> float:
        """A fit's error, as a share of a typical reading."""
        typical = float(np.median(np.abs(self.sample.y)))
        return fit.error * math.hypot(1, (self.sample.scale or 0) / typical)

    def outliers(self, readings: Readings) -> Any:
        """A mask of the few readings that are far off the best law, if it explains the others."""
        far, usable = np.zeros(len(readings), bool), readings.usable
        if self.settled and not self.confined:
            predicted = predict(self.best.form, usable.x)
            errors = asinh_residuals(usable.y, predicted, self.problem.scale)
            far[readings.informative] = isolated_outliers(usable.x, errors)
        return far
