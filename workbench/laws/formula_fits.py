"""What a run and a fit to a table have in common in proposing a law that is one formula."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from workbench.core.errors import InputError
from workbench.core.hypothesis import Hypothesis
from workbench.envs.law_ranges import Ranges
from workbench.envs.law_system import LawBriefing
from workbench.expressions.sample import Sample
from workbench.expressions.writing import format_expression
from workbench.laws.apparatus.response import Response
from workbench.laws.apparatus.search import fit_through
from workbench.laws.claim import LawClaim, as_formula
from workbench.laws.fitted import Fitted
from workbench.laws.fitting.curve import Curve, fit_from_start
from workbench.laws.fitting.estimation import fit_model
from workbench.laws.fitting.model import Model
from workbench.laws.noise import likeliest_scale, opening_scale
from workbench.laws.readings import Readings


class FormulaFits(Fitted[LawClaim]):
    """A subclass says what the `briefing` and the `data` are."""

    claim_type = LawClaim

    @property
    def briefing(self) -> LawBriefing:
        raise NotImplementedError

    @property
    def data(self) -> pd.DataFrame:
        """Every reading, and in the column `fresh` whether it was kept for the reviewer."""
        raise NotImplementedError

    @property
    def fitting_rows(self) -> Readings:
        """The readings to which a proposal's constants are fitted."""
        return Readings.of(self.briefing, [self.data])

    @property
    def _groups(self) -> str | None:
        return None

    @property
    def _limits(self) -> Ranges:
        return self.briefing.limits

    @cached_property
    def _through(self) -> Response | None:
        apparatus = self.briefing.apparatus
        return Response(apparatus, self.briefing.inputs) if apparatus else None

    def _model(self, form: Any, **settings: Any) -> Model:
        if settings.get("shared") and not self._groups:
            raise InputError("shared= names the parameters that groups share. Give groups= too.")
        return Model.read(as_formula(form), self.briefing.inputs, self.briefing.target, **settings)

    def _claim(self, curve: Curve) -> LawClaim:
        law = curve.law() if curve.model.parameters else curve.model.expression
        return LawClaim.of(law, self.briefing.target, curve.written())

    def as_claim(self, answer: Any) -> LawClaim:
        """Read text, a sympy expression or a claim, and fit any constants that have no value."""
        model = self._model(answer)
        if not model.parameters:
            return LawClaim.of(model.expression, self.briefing.target)
        return self._claim(self._fit(model))

    def _completed(self, hypothesis: Hypothesis[LawClaim]) -> LawClaim:
        given, claim = hypothesis.claim, self.as_claim(hypothesis.claim)
        if fitted := given.law.free_symbols - claim.law.free_symbols:
            names = ", ".join(sorted(map(str, fitted)))
            self.repaired(hypothesis, "fitted_constants", f"The constants {names} were fitted.")
        elif any(given.shown == format_expression(given.law, digits) for digits in range(6, 18)):
            # A proposer may choose the digits that are shown, but not show another law.
            return LawClaim.of(claim.law, claim.target, given.shown)
        return claim

    def _fit_of_claim(self, claim: LawClaim) -> Curve:
        """A law that came without a form has its decimal numbers for parameters."""
        if self._groups:
            return super()._fit_of_claim(claim)
        every, used = self._all_rows()
        if not used.any():
            raise InputError("There are no usable readings yet. Measure first.")
        model = Model.of_numbers(claim.law, [*self.data, *self.briefing.inputs])
        if self._through:
            model = self._through.model(model)
        sample = replace(every[used], scale=opening_scale(every.y[used]))
        return _with_likeliest_scale(fit_from_start(model, sample, self._through))

    def typed(self, hypothesis: Hypothesis[LawClaim]) -> str:
        """The formula as it was typed, before its parameters were fitted."""
        record = self._records.get(hypothesis.id)
        return record.model.typed if record else hypothesis.claim.formula


def fit_to_run(model: Model, briefing: LawBriefing, readings: Readings) -> Curve:
    """A form fitted to a run's readings, with the errors that are likeliest."""
    usable = readings.usable
    if not len(usable):
        if model.parameters:
            names = ", ".join(sorted(model.parameters))
            raise InputError(f"Measure first, so that {names} can be fitted.")
        return Curve(model, Sample(usable.points, usable.y), np.empty(0))
    sample = Sample(usable.points, usable.y, scale=opening_scale(usable.y))
    curve = fit_through(model, briefing, sample) if briefing.apparatus else fit_model(model, sample)
    return _with_likeliest_scale(curve)


def _with_likeliest_scale(curve: Curve) -> Curve:
    return curve.on(replace(curve.sample, scale=likeliest_scale(curve.sample.y, curve.fitted)))
