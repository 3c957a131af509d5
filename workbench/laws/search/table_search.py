"""The search on a table: its forms are fitted with the table's errors, and ranked for its size."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from workbench.core.errors import InputError
from workbench.envs.law_ranges import draw_points
from workbench.expressions.evaluation import Array
from workbench.expressions.poles import pole_of
from workbench.expressions.sample import Sample
from workbench.laws.fitting.curve import Curve, fit_from_start
from workbench.laws.fitting.estimation import fit_model, relative
from workbench.laws.fitting.lack_of_fit import against_trends
from workbench.laws.fitting.model import Model
from workbench.laws.noise import constant_scale, isolated_outliers, opening_scale, rounding_noise
from workbench.laws.search.findings import Findings
from workbench.laws.search.forms import with_free_outer
from workbench.laws.search.plain_forms import plain_forms
from workbench.laws.search.problem import Problem, Tape
from workbench.laws.search.ranking import score
from workbench.laws.search.regression import SEARCH_ROWS, regress
from workbench.laws.search.writing import to_model
from workbench.laws.table import SMALL_TABLE, Table

PLAIN_INPUTS = 3
"""A small table with more inputs than this gets no search for plain forms."""
_DEPTH, _MODELS = 4, 12
_EXACT, _NOISY = 1e-7, 2e-3
"""Relative errors below the first are the arithmetic's, and above the second a measurement's."""


@dataclass(frozen=True, eq=False)
class TableSearch:
    table: Table
    effort: float

    @property
    def _taken(self) -> list[str]:
        return [*self.table.columns, *self.table.settings.get("columns", ())]

    @cached_property
    def _small(self) -> bool:
        return bool(self.table.readings.informative.sum() < SMALL_TABLE)

    @cached_property
    def findings(self) -> Findings:
        """The shortest descriptions of the rows that are not zero."""
        table = self.table
        rows = table.readings[table.readings.informative & ~table.held_out]
        # The long search is for an exact law, which readings of a few digits seldom have.
        measured = len(rows.x) == 1 and rounding_noise(rows.y, opening_scale(rows.y)) > _EXACT
        return regress(rows, effort=(0.15 if measured else 1.5) * self.effort)

    @cached_property
    def outcome(self) -> tuple[list[Curve], Any]:
        """The curves, the best first, and a mask of the rows that they are meant to fit.

        They are fitted without the rows that are held out.
        """
        table = self.table
        if table.groups:
            return self._grouped(), table.fittable
        findings, inputs = self.findings, len(table.briefing.inputs)
        best, far = findings.best, findings.outliers(table.readings)
        exact = best.error < _EXACT and findings.problem.rows > 2 * best.fitted_numbers
        # Beside an exact law, or among many rows, a zero may be an instrument that says nothing.
        used = table.fittable if self._small and not exact else table.readings.informative
        seen = table.sample[used & ~far & ~table.held_out]
        own = seen if table.stated else _with_scale(seen, findings.problem.scale)
        models = self._models(findings)
        if exact:  # fitting again would only follow the arithmetic's error
            return [Curve.at_start(model, own) for model in models], used & ~far
        if inputs > PLAIN_INPUTS if self._small else findings.settled or inputs > 1:
            return [fit_from_start(model, own) for model in models], used & ~far
        samples = [seen] if own is seen or (seen.y == 0).any() else [seen, own]
        pools = (self._plain(sample, self._depth, models) for sample in samples)
        curves = min(pools, key=lambda pool: self._score_with_errors(pool[0]))
        every = replace(table.sample, scale=curves[0].sample.scale)[used]
        far[used] &= isolated_outliers(every.x, replace(curves[0], sample=every).residuals)
        return curves, used & ~far

    def _score_with_errors(self, curve: Curve) -> float:
        """A few rows can favour relative errors by chance, and constant ones are the usual kind."""
        if curve.sample.scale is None:
            return score(curve)
        trend = against_trends(curve)
        if trend and trend.p < 0.001:  # a form that misses a part says nothing of the noise
            return math.inf
        return score(curve) + (max(len(curve.sample), 12) if self._small else 0)

    @property
    def _depth(self) -> int:
        return max(round(_DEPTH * self.effort), 1)

    def _models(self, findings: Findings) -> list[Model]:
        fits, problem = findings.fits[:_MODELS], findings.problem
        if self._small and not findings.best.exact:  # its exponents may not be quite simple
            tape = Tape.of(findings.best.form)
            free = tape.free | (~tape.coefficients & (tape.values % 1 != 0))
            fits = (*fits, problem.fit(replace(tape, free=free).read()))
        if self._small and findings.relative_error(findings.best) > _NOISY:
            # Among a few noisy rows, a coefficient of exactly 1 is an accident of the units.
            fits = tuple(problem.fit(with_free_outer(fit.form)) for fit in fits)
        return [to_model(fit.form, findings.names, self._taken) for fit in fits if fit.real]

    def _plain(self, sample: Sample, depth: int, others: Iterable[Model] = ()) -> list[Curve]:
        """The plain forms for a sample without groups, ranked together with `others`."""
        few = sample.thinned(SEARCH_ROWS)
        varying = {name: x for name, x in few.points.items() if np.ptp(x)}
        x = np.array([*varying.values()]).reshape(len(varying), len(few))
        with np.errstate(all="ignore"):
            fits = plain_forms(Problem(x, few.y, sample.scale or constant_scale(few.y)), depth)
        models = [*others, *(to_model(fit.form, [*varying], self._taken) for fit in fits)]
        return self._ranked(fit_from_start(model, sample) for model in models)

    def quick(self, sample: Sample) -> list[Curve]:
        """The plainest forms alone, which are rivals enough for a form that was given."""
        return [] if len(sample.points) > 1 or sample.labels else self._plain(sample, 0)

    def _grouped(self) -> list[Curve]:
        """The forms that suit the three largest groups, each then fitted to every group."""
        sample = self.table.sample[self.table.fittable]
        models: dict[str, Model] = {}
        for code in np.argsort(-np.bincount(sample.codes), kind="stable")[:3].tolist():
            found = self._plain(sample.group(code), self._depth)
            models |= {curve.model.form: curve.model for curve in found[:3]}
        curves, refusal = [], None
        for model in models.values():
            try:
                curves.append(fit_model(model, sample))
            except InputError as error:  # a smaller group may have too few rows for it
                refusal = error
        if refusal and not curves:
            raise refusal
        return self._ranked(curves)

    def _ranked(self, curves: Iterable[Curve]) -> list[Curve]:
        """By score, less copies, those with a needless parameter and those that swing wildly."""
        points = draw_points(self.table.briefing.inputs, 600, np.random.default_rng(0))
        distinct: dict[str, Curve] = {}
        for curve in sorted((c for c in curves if c.rss < np.inf), key=score):
            if curve.rank == len(curve.values) and (len(points) > 1 or _is_smooth(curve, points)):
                distinct.setdefault(f"{max(curve.rss, curve.rss_floor):.5e}", curve)
        return list(distinct.values())


def _with_scale(sample: Sample, scale: float) -> Sample:
    """The sample with errors that are relative above `scale`."""
    size = np.abs(sample.y)
    if scale > size.max():
        return sample
    return (scale < size.min() and relative(sample)) or replace(sample, scale=scale)


def _is_smooth(curve: Curve, points: dict[str, Array]) -> bool:
    """Whether a curve in one input stays near the readings between them, and has no pole."""
    y = curve.sample.y
    farthest = 2 * np.ptp(y) + 1e-9 * np.abs(y).max()
    if not np.all(np.abs(curve.predict(points) - np.median(y)) <= farthest):
        return False
    return bool(curve.sample.labels) or not pole_of(curve.law(), points, float(np.abs(y).max()))
