"""How a form becomes a hypothesis: it is read, its parameters are fitted, and both are kept.

Formulas and systems of differential equations take this one path.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from workbench.core.errors import InputError
from workbench.core.hypothesis import Hypothesis
from workbench.core.inquiry import ClaimT, DroppedError, Inquiry
from workbench.core.text import listed
from workbench.expressions.sample import Sample
from workbench.laws.fitting.curve import Curve, Through
from workbench.laws.fitting.model import FittedForm, Model
from workbench.laws.fitting.uncertainty import Uncertainty


class Proposals(Inquiry[ClaimT]):
    """The hypotheses of a run, each with the fit behind it."""

    record_type: ClassVar[type[FittedForm]] = FittedForm

    # What a subclass says

    def _model(self, form: Any, **settings: Any) -> Model:
        """Read a form. `settings` are its `name`, `start`, `fixed` and so on."""
        raise NotImplementedError

    def _fit(self, model: Model) -> Curve:
        raise NotImplementedError

    def _claim(self, curve: Curve) -> ClaimT:
        raise NotImplementedError

    def _all_rows(self) -> tuple[Sample, Any]:
        """Every reading, and a mask of those that a form is fitted to."""
        raise NotImplementedError

    @property
    def _through(self) -> Through | None:
        """The known model between the law and the readings, if there is one."""
        raise NotImplementedError

    @property
    def _errors_stated(self) -> bool:
        """Whether the model of the errors is settled, so that intervals take it as given."""
        return True

    # From forms to hypotheses

    def propose(
        self,
        claim: Any,
        *,
        name: str | None = None,
        start: Mapping[str, float] | None = None,
        fixed: Mapping[str, float] | None = None,
        bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
        shared: Iterable[str] | None = None,
        **options: Any,
    ) -> Hypothesis[ClaimT]:
        """Put a law forward. Its names that are not inputs or states are fitted to all readings.

        Parameters
        ----------
        claim : str, sympy.Expr or a claim
            The formula, or for `fit_dynamics` the equations, as one text or a list.
        name : str, optional
            What `compare` calls it. By default, the formula.
        start, fixed, bounds, shared : optional
            As for `fit_law`.
        **options
            `rationale`, `refuted_if`, `citations` and `refines`, as for any hypothesis.

        Returns
        -------
        Hypothesis
            It is untested, and is now the result's `law` or `laws`.

        Examples
        --------
        >>> import pandas as pd
        >>> import workbench as wb
        >>> frame = pd.DataFrame({"x": [1, 2, 3, 4, 5], "y": [3.0, 12.0, 27.0, 48.0, 75.0]})
        >>> fit = wb.fit_law(frame, form="a x")
        >>> fit.test(fit.propose("a x^p", name="power"))
        <Hypothesis (human, supported): y = 3*x**2>
        """
        settings = {"start": start, "fixed": fixed, "bounds": bounds, "shared": shared}
        claim = self.claim_type.parse(claim) if isinstance(claim, Mapping) else claim
        is_claim = isinstance(claim, self.claim_type)
        if is_claim and not name and all(value is None for value in settings.values()):
            same = (self._records.get(h.id) for h in self.hypotheses if h.claim == claim)
            if record := next(filter(None, same), None):  # only its rationale is new
                return self._propose_fit(self._restored(record).curve, record.used, **options)
        try:
            curve = self._fit(self._model(claim, name=name, **settings))
        except InputError as error:
            if not is_claim:
                raise
            self.run.audit("dropped", "invalid_law", str(error), {"statement": claim.statement()})
            raise DroppedError("invalid_law", str(error)) from error
        return self._propose_fit(curve, **options)

    def _propose_fit(self, curve: Curve, used: Any = None, **options: Any) -> Hypothesis[ClaimT]:
        hypothesis = super().propose(self._stage(curve, used), **options)
        if fitted := curve.model.fitted_names:
            self.repaired(hypothesis, "fitted_constants", f"Fitted: {listed(fitted)}.")
        return hypothesis

    @cached_property
    def _staged(self) -> dict[ClaimT, tuple[Curve, Any]]:
        """Claims that were made from fits, and so need no check, until they are recorded."""
        return {}

    def _stage(self, curve: Curve, used: Any = None) -> ClaimT:
        """A fit's claim. `used` marks the rows that it was fitted to, if not the usual ones."""
        claim = self._claim(curve)
        self._staged[claim] = curve, self._all_rows()[1] if used is None else used
        return claim

    def check(self, hypothesis: Hypothesis[ClaimT]) -> Hypothesis[ClaimT]:
        if hypothesis.claim in self._staged:
            return hypothesis
        try:
            return replace(hypothesis, claim=self._completed(hypothesis))
        except InputError as error:
            raise DroppedError("invalid_law", str(error)) from error

    def _completed(self, hypothesis: Hypothesis[ClaimT]) -> ClaimT:
        """Another proposer's claim, with a value for each constant."""
        return self._stage(self._fit(self._model(hypothesis.claim)))

    def record(self, hypothesis: Hypothesis[ClaimT]) -> None:
        with self.ledger.transaction():
            super().record(hypothesis)
            if staged := self._staged.pop(hypothesis.claim, None):
                self._write_fit(hypothesis, *staged)

    def _write_fit(self, hypothesis: Hypothesis[ClaimT], curve: Curve, used: Any) -> None:
        sample = curve.sample
        record = self.record_type(
            hypothesis=hypothesis.id,
            model=curve.model,
            values=tuple(curve.values.tolist()),
            scale=sample.scale,
            bars=None if sample.known or sample.bars is None else tuple(sample.bars.tolist()),
            rows=len(used),
            left_out=tuple(np.flatnonzero(~used).tolist()),
            sure=curve.sure,
            exchangeable=curve.exchangeable,
        )
        earlier = self.run.read(self.record_type)
        if not earlier or earlier[-1].model_dump() != record.model_dump():
            self.run.write(record)

    # From hypotheses back to their fits

    @property
    def _records(self) -> dict[str, FittedForm]:
        return {record.hypothesis: record for record in self.run.read(self.record_type)}

    @cached_property
    def _cached_fits(self) -> dict[str, Uncertainty]:
        return {}

    def _restored(self, record: FittedForm) -> Uncertainty:
        key = record.model_dump_json()
        if key not in self._cached_fits:
            sample = replace(self._all_rows()[0][np.flatnonzero(record.used)], scale=record.scale)
            if record.bars:
                sample = replace(sample, bars=np.array(record.bars))
            values, through = np.array(record.values), self._through if len(sample) else None
            curve = Curve(record.model, sample, values, record.sure, record.exchangeable, through)
            # A profile through an integrator is slow, and would not allow for the search anyway.
            profiled = not (through and record.model.searched)
            self._cached_fits[key] = Uncertainty(curve, self._errors_stated, profiled)
        return self._cached_fits[key]

    def _uncertainty(self, hypothesis: Hypothesis[ClaimT]) -> Uncertainty:
        if record := self._records.get(hypothesis.id):
            return self._restored(record)
        key = f"{hypothesis.id} {len(self._all_rows()[0])}"
        if key not in self._cached_fits:
            curve = self._fit_of_claim(hypothesis.claim)
            self._cached_fits[key] = Uncertainty(curve, self._errors_stated)
        return self._cached_fits[key]

    def _fit_of_claim(self, claim: ClaimT) -> Curve:
        """The fit of a claim that has no record of one, as when it came from another run."""
        return self._fit(self._model(claim))

    def _named_curves(self) -> list[Curve]:
        """The latest fit of each form that was put forward, however it was spelt."""
        records = {record.model.name: record for record in self.run.read(self.record_type)}
        distinct = {record.model.key: record for record in records.values()}
        return [self._restored(record).curve for record in distinct.values()]
