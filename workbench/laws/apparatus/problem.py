"""Forms of the search, fitted through an apparatus to its raw readings."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from workbench.expressions.evaluation import Array
from workbench.expressions.least_squares import jacobian_by_differences, polish
from workbench.expressions.sample import Sample
from workbench.laws.apparatus.inversion import Estimates, Guess
from workbench.laws.apparatus.response import Response
from workbench.laws.fitting.curve import ARITHMETIC, rms
from workbench.laws.noise import opening_scale
from workbench.laws.search.forms import Form
from workbench.laws.search.problem import Problem, Slopes, Tape, evaluate_tape

_WORST_RESIDUAL = 30
_MOST_STEPS = 20


class RawProblem(Problem):
    """A problem at the estimates' points, whose forms are fitted through the apparatus instead."""

    def __init__(self, estimates: Estimates, response: Response, sample: Sample) -> None:
        values = estimates.values
        super().__init__(values.x, values.y, opening_scale(values.y))
        self.response, self.sample = response, sample
        self.constants = dict(estimates.guess.constants)

    def guess(self, tape: Tape, constants: Mapping[str, float] | None = None) -> Guess:
        def law(x: Mapping[str, Array]) -> Array:
            points = np.array([x[name] for name in self.response.names])
            flat = points.reshape(len(points), -1)
            return evaluate_tape(tape, flat).reshape(points.shape[1:])

        return Guess(law, constants or self.constants)

    def _moved(self, tape: Tape, change: Array) -> tuple[Tape, dict[str, float]]:
        """Coefficients and constants change by a share, and exponents by an amount."""
        values, places = tape.values.copy(), np.flatnonzero(tape.free)
        own, theirs = np.split(change, [len(places)])
        logged = tape.coefficients[places]
        values[places] = np.where(logged, values[places] * np.exp(own), values[places] + own)
        pairs = zip(self.constants.items(), theirs, strict=True)
        return replace(tape, values=values), {n: v + (abs(v) or 1) * by for (n, v), by in pairs}

    def _residuals(self, tape: Tape, change: Array) -> Array:
        guess, sample = self.guess(*self._moved(tape, change)), self.sample
        predicted = self.response.read(guess.law, sample.points, guess.constants)
        with np.errstate(all="ignore"):
            residuals = np.nan_to_num(sample.residuals(predicted), nan=_WORST_RESIDUAL)
        return np.clip(residuals, -_WORST_RESIDUAL, _WORST_RESIDUAL)

    def readings_of(self, form: Form) -> Array:
        """What a form would give. The apparatus's `constants` are first fitted to suit it."""
        tape = Tape.of(form)
        if self.constants:
            self.constants = self._moved(tape, self._least_change(tape, _MOST_STEPS))[1]
        return self.response.read(self.guess(tape).law, self.sample.points, self.constants)

    def _least_change(self, tape: Tape, steps: int) -> Array:
        start = np.zeros(int(tape.free.sum()) + len(self.constants))
        if not steps or rms(self._residuals(tape, start)) < 1e-14:
            return start
        return polish(lambda change: self._residuals(tape, change), None, start, None, steps, 1e-6)

    def improve(self, tape: Tape, steps: int) -> tuple[float, bool]:
        change = self._least_change(tape, min(steps, _MOST_STEPS))
        error = rms(self._residuals(tape, change))
        tape.values[:] = self._moved(tape, change)[0].values
        # Below the arithmetic's own error, all forms are equally exact.
        return (0.0 if error < ARITHMETIC else error), True

    def slopes(self, tape: Tape) -> Slopes:
        count = int(tape.free.sum())
        if not count:
            return super().slopes(tape)
        start = np.zeros(count + len(self.constants))
        jacobian = jacobian_by_differences(lambda change: self._residuals(tape, change), start)
        jacobian = -jacobian[:, :count].T * math.sqrt(self.rows / len(self.sample))
        return replace(super().slopes(tape), jacobian=jacobian)
