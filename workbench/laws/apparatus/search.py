"""The search for a law behind an apparatus.

The usual search runs on estimates of the law's values. Its forms are then fitted through the
apparatus and ranked on the raw readings, and the best gives better estimates for the next round.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy

from workbench.core.errors import InputError
from workbench.envs.law_system import LawBriefing
from workbench.expressions.sample import Sample, asinh_residuals
from workbench.laws.apparatus.inversion import Estimates, Guess, Inversion
from workbench.laws.apparatus.problem import RawProblem
from workbench.laws.apparatus.response import Response
from workbench.laws.fitting.curve import ARITHMETIC, Curve, rms
from workbench.laws.fitting.estimation import fit_model
from workbench.laws.fitting.model import Model
from workbench.laws.noise import likeliest_scale, measured_noise, neighbour_score, opening_scale
from workbench.laws.readings import Readings
from workbench.laws.search.algebra import product
from workbench.laws.search.blocks import Library
from workbench.laws.search.findings import Findings
from workbench.laws.search.forms import Form, cost, monomial
from workbench.laws.search.moves import Neighbourhood
from workbench.laws.search.problem import Fit, Problem, Tape
from workbench.laws.search.regression import WORK, regress
from workbench.laws.search.seeds import power_law, simple_seeds
from workbench.laws.search.simplify import simplify

ROUNDS = 6
FEWEST_ESTIMATES = 3
_FINALISTS = 6
_LONGEST_TO_SCREEN = 60
_ROUND_EFFORT = 0.1
_EXACT = 1e-7
_ABOVE_NOISE = 1.25
"""A law is settled if its error is within this factor of the scatter of repeated readings."""


@dataclass(frozen=True, eq=False)
class IndirectFindings(Findings):
    """Laws that were fitted to an apparatus's raw readings."""

    problem: RawProblem

    least_error = ARITHMETIC / 10

    @cached_property
    def sample(self) -> Sample:
        return self.problem.sample

    @property
    def guess(self) -> Guess:
        return self.problem.guess(Tape.of(self.best.form))

    def _error(self, law: sympy.Expr) -> float:
        return rms(self.curve(law, self.sample).residuals)

    def curve(self, law: sympy.Expr, sample: Sample) -> Curve:
        response, constants = self.problem.response, self.problem.constants
        model = Model.of_numbers(law, [*self.names, *constants])
        model = model.model_copy(update={"start": model.start | constants})
        return Curve.at_start(response.model(model), sample, response)

    def outliers(self, readings: Readings) -> Any:
        """Those in which the apparatus magnifies the law's last digit, as in a collision."""
        usable, found = readings.usable, np.zeros(len(readings), bool)
        inversion = Inversion(self.problem.response, Sample(usable.points, usable.y))
        found[readings.informative] = inversion.too_sensitive(self.guess)
        return found


def search_through(
    briefing: LawBriefing, readings: Readings, effort: float, before: Findings | None
) -> Findings | None:
    """`before` is from some of these readings. None if too few of them can be inverted."""
    assert briefing.apparatus is not None
    response = Response(briefing.apparatus, briefing.inputs)
    sample = Sample(readings.points, readings.y, scale=opening_scale(readings.y), unbiased=True)
    with np.errstate(all="ignore"):
        search = _Search(Inversion(response, sample), effort)
        return search.run(before if isinstance(before, IndirectFindings) else None)


@dataclass(frozen=True)
class _Search:
    inversion: Inversion
    effort: float

    @property
    def _work_is_left(self) -> bool:
        return self.inversion.response.work < WORK * self.effort

    def run(self, before: IndirectFindings | None) -> IndirectFindings | None:
        inversion, found = self.inversion, None
        if before:
            found = self._ranked(inversion.estimates(before.guess), [f.form for f in before.fits])
        for done in range(ROUNDS):
            if found and (found.best.exact or not self._work_is_left):
                break
            was_settled = found and found.settled
            # At first, a law that does not fit may be a worse guess than none.
            guess = found.guess if found and (done or was_settled) else None
            estimates = inversion.estimates(guess)
            if len(estimates.values) < FEWEST_ESTIMATES:
                break
            forms = [fit.form for fit in found.fits[:3]] if found else []
            found = self._ranked(estimates, [*self._proposed(estimates, forms), *forms]) or found
            if was_settled:  # this round only looked for its rivals
                break
            if found and not found.settled and done % 2:
                found = self._grown(estimates, found)
        return found or before

    def _proposed(self, estimates: Estimates, starts: Sequence[Form]) -> list[Form]:
        """What the usual search makes of the estimates."""
        effort = self.effort * (0.5 if self.inversion.pointwise else _ROUND_EFFORT)
        findings = regress(estimates.values, effort=effort, starts=starts, patience=3)
        if not findings.settled:
            self.inversion.response.work += effort * WORK
        return [fit.form for fit in (*findings.fits[:_FINALISTS], *findings.front)]

    def _grown(self, estimates: Estimates, known: IndirectFindings) -> IndirectFindings:
        """Where the estimates blur the law, screen seeds and neighbours on the raw readings."""
        values = estimates.values
        problem = Problem(values.x, values.y, opening_scale(values.y))
        library = Library(problem)
        forms = itertools.chain(
            Neighbourhood(problem, (power_law(problem, problem.y),)).forms(library, 6),
            simple_seeds(library),
            Neighbourhood(problem, known.best.form).forms(library, 6),
        )
        trials = []
        for form in dict.fromkeys(filter(None, forms)):
            if self._work_is_left and cost(form, as_if_snapped=True) < _LONGEST_TO_SCREEN:
                trials.append(known.problem.fit(problem.with_free_numbers(form), 5))
        trials.sort(key=lambda fit: math.log(fit.error + ARITHMETIC) + 0.03 * fit.cost)
        return (
            self._ranked(estimates, [fit.form for fit in (*trials[:4], *known.fits[:2])]) or known
        )

    def _ranked(self, estimates: Estimates, forms: Sequence[Form]) -> IndirectFindings | None:
        """Fit forms to the raw readings, and simplify the best there."""
        if len(estimates.values) < FEWEST_ESTIMATES:
            return None
        inversion = self.inversion
        sample = inversion.sample[~inversion.too_sensitive(estimates.guess)]
        problem, fits = RawProblem(estimates, inversion.response, sample), list[Fit]()

        def length(fit: Fit) -> float:
            return fit.length(problem.rows)

        for form in dict.fromkeys(forms):
            if len(fits) < 3 or self._work_is_left:
                fits.append(problem.fit(form))
            if fits[-1].exact:
                break
        if not (best := min(fits, key=length)).error < math.inf:
            return None
        if not best.exact:  # the estimates may have hidden that an exponent is not quite simple
            fits.append(problem.fit(problem.with_free_numbers(best.form)))
            scale = likeliest_scale(sample.y, problem.readings_of(min(fits, key=length).form))
            if scale != sample.scale:
                problem.sample = replace(sample, scale=scale)
                fits = [problem.fit(fit.form) for fit in sorted(fits, key=length)[:_FINALISTS]]
        if _at_noise(problem, best := min(fits, key=length)):
            fits.append(simplify(problem, best, problem.rows, thorough=self._work_is_left))
            fits.append(_without_unseen(problem, fits[-1]))
        distinct = {round(length(fit), 3): fit for fit in fits if fit.error < math.inf}
        ranked = tuple(sorted(distinct.values(), key=length))
        settled = _at_noise(problem, ranked[0])
        return IndirectFindings(problem, tuple(estimates.values.names), ranked, settled)


def _at_noise(problem: RawProblem, fit: Fit) -> bool:
    """Going by repeated readings, or else by whether neighbours' residuals are alike."""
    sample, predicted = problem.sample, problem.readings_of(fit.form)
    if fit.error < _EXACT:
        return True
    if noise := measured_noise(sample.x, sample.y, sample.scale or 1):
        return fit.error < _ABOVE_NOISE * noise.level
    return neighbour_score(sample.x, asinh_residuals(sample.y, predicted, sample.scale or 1)) < 2


def _without_unseen(problem: RawProblem, fit: Fit) -> Fit:
    """Take out any outer power of an input, and any scale, that the readings do not respond to."""
    inputs = problem.inputs
    for part in range(1 + inputs):
        lead = fit.form[0].numbers[part]
        size, powers = (
            (1, lead * np.eye(inputs)[part - 1]) if part else (abs(lead), np.zeros(inputs))
        )
        form = [product(term, monomial(size, powers, free=False), -1) for term in fit.form]
        form[0] = form[0]._replace(
            free=tuple(f and at != part for at, f in enumerate(form[0].free))
        )
        plainer = problem.fit(tuple(form), 0)
        fit = plainer if plainer.error <= fit.error * (1 + 1e-6) else fit
    return fit


def fit_through(model: Model, briefing: LawBriefing, sample: Sample) -> Curve:
    """A given form fitted to the raw readings, from its fit to estimates of the law's values."""
    assert briefing.apparatus is not None
    response, sample = Response(briefing.apparatus, briefing.inputs), replace(sample, unbiased=True)
    whole, inversion = response.model(model), Inversion(response, sample)
    guess, curves = None, [Curve.at_start(_started(whole, {}), sample, response)]
    for _ in range(2 if model.parameters else 0):  # the first fit sharpens the estimates
        with np.errstate(all="ignore"):
            values = inversion.estimates(guess).values
        with suppress(InputError):  # the form may have no value at some estimate's point
            if len(values):
                rough = fit_model(
                    model, Sample(values.points, values.y, scale=opening_scale(values.y))
                )
                named = dict(zip(model.parameters, rough.values, strict=True))
                curves.append(Curve.at_start(_started(whole, named), sample, response))
                guess = Guess(*response.parts(whole, curves[-1].values))
    best = min((curve.polished(rough=True) for curve in curves), key=lambda curve: curve.rss)
    if model.parameters and not best.rss < math.inf:
        raise InputError(
            "No values were found with which this formula gives every reading through the "
            "apparatus. Look for a logarithm, root or division, or give start=."
        )
    return best.polished()


def _started(model: Model, values: Mapping[str, float]) -> Model:
    start = dict.fromkeys(model.parameters, 1.0) | model.start | dict(values)
    return model.model_copy(update={"start": start})
