"""A search for a law in the one loop."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import sympy

from workbench.core.hypothesis import Hypothesis
from workbench.core.loop import Investigation
from workbench.core.records import Review, Verdict
from workbench.core.text import listed
from workbench.core.trials import Trial
from workbench.envs.law_ranges import draw_points
from workbench.envs.law_system import LawBriefing, measure
from workbench.envs.law_world import LawWorld
from workbench.expressions.sample import Sample, asinh_residuals
from workbench.laws.claim import LawClaim
from workbench.laws.fitting.curve import ARITHMETIC, Curve, rms
from workbench.laws.fitting.model import Model
from workbench.laws.formula_fits import fit_to_run
from workbench.laws.noise import Noise, opening_scale, unrelated
from workbench.laws.readings import Readings, fresh_column
from workbench.laws.result import LawInquiry
from workbench.laws.review.case import allowed_error
from workbench.laws.review.experiment import experiment_case
from workbench.laws.review.reviewer import FEW_STARTS, review_law
from workbench.laws.scientists.apparatus_design import informative_settings
from workbench.laws.scientists.designing import (
    FRESH_POINTS,
    DesigningScientist,
    RandomScientist,
    with_repeats,
)
from workbench.laws.scientists.survey import REVIEWER, survey
from workbench.laws.scoring import LawScore, score_law
from workbench.laws.search.findings import Findings


def _model_scientist(
    *, model: Any = None, help: Any = "instruments", critic: Any = False, turns: int | None = None
) -> Any:
    """A language model as the scientist. See `llm.ModelScientist` for the options."""
    from workbench.laws.scientists.language_model import LawSection
    from workbench.llm.scientist import DEFAULT_TURNS, ModelScientist

    turns = DEFAULT_TURNS if turns is None else turns
    return ModelScientist(LawSection(help), model=model, help=help, critic=critic, turns=turns)


class LawRun(LawInquiry, Investigation[LawClaim, LawBriefing]):
    """The search for a law by experiment, as `discover` returns it for a `LawSystem`.

    Attributes
    ----------
    law : sympy.Expr or None
        The equation that symbolic regression found, or the latest that was proposed.
    verdict, reason, checks
        The reviewer's finding on fresh measurements.
    data : DataFrame
        The readings.
    score : LawScore or None
        The law against the hidden one, for a simulated world.

    Examples
    --------
    >>> import workbench as wb
    >>> run = wb.investigate(wb.envs.LawSystem(lambda p: 3 * p["x"], inputs={"x": (1, 9)}))
    >>> _ = run.perform(wb.envs.measure({"x": [1, 2, 4]}))
    >>> run.data["y"].tolist()
    [3.0, 6.0, 12.0]
    """

    needs_citations = False
    scientists: ClassVar[dict[str, Any]] = {
        DesigningScientist.name: DesigningScientist,
        RandomScientist.name: RandomScientist,
        "llm": _model_scientist,
    }
    _effort = 1.0

    @property
    def briefing(self) -> LawBriefing:
        return self.environment.briefing

    @property
    def data(self) -> pd.DataFrame:
        briefing, fresh = self.briefing, fresh_column(self.briefing)
        parts = [trial.rows.assign(**{fresh: trial.by == REVIEWER}) for trial in self.trials]
        if parts:
            return pd.concat(parts, ignore_index=True)
        names = [*briefing.settings, "reading" if briefing.apparatus else briefing.target]
        return pd.DataFrame({name: np.empty(0) for name in names} | {fresh: np.empty(0, bool)})

    @property
    def truth(self) -> sympy.Expr | None:
        """The hidden law, if the system is a world."""
        return self.environment.reveal() if isinstance(self.environment, LawWorld) else None

    @property
    def score(self) -> LawScore | None:
        """The law against the hidden one, where there are both."""
        truth, law = self.truth, self.law
        if truth is None or law is None:
            return None
        return score_law(truth, law, self.briefing.inputs, self.spent.samples)

    def _all_rows(self) -> tuple[Sample, Any]:
        readings, indirect = self.fitting_rows, self.briefing.apparatus is not None
        return Sample(readings.points, readings.y, unbiased=indirect), readings.informative

    def _with_new_readings(self, sample: Sample) -> Sample:
        every, used = self._all_rows()
        return sample if used.sum() == len(sample) else replace(every[used], scale=sample.scale)

    def _fit(self, model: Model) -> Curve:
        return fit_to_run(model, self.briefing, self.fitting_rows)

    def consult(self, scientist: Any) -> Hypothesis[LawClaim] | None:
        if isinstance(scientist, RandomScientist):  # so that the reviewer can reuse its search
            self._effort = scientist.effort
        return super().consult(scientist)

    def cite(self, claim: LawClaim) -> tuple[str, ...]:
        return tuple(dict.fromkeys(t.evidence for t in self.trials if t.by != REVIEWER))

    def assess(self, hypothesis: Hypothesis[LawClaim], **options: Any) -> Review:
        """Judge a law on what was measured after it was first stated, measuring more if need be."""
        law = hypothesis.claim.law
        known = min(
            (after for after, each in self.history if each.claim.law == law),
            default=len(self.trials),
        )
        if not any(trial.by == REVIEWER for trial in self.trials[known:]):
            self._measure_afresh()
        found = self._findings()
        if found is None:
            reason = "There are too few usable readings to judge it by. Measure more."
            return Review(verdict=Verdict.INCONCLUSIVE, reason=reason)
        earlier = len(self._readings(self.trials[:known]))
        case = experiment_case(law, self.briefing, self._readings(self.trials), earlier, found)
        record = self._records.get(hypothesis.id)
        if record and not record.sure:
            case = replace(case, doubt=FEW_STARTS)
        review = review_law(replace(case, discreet=bool(options.get("discreet"))))
        return review.model_copy(
            update={"details": review.details | {"experiments": len(self.trials)}}
        )

    def outdated(self, hypothesis: Hypothesis[LawClaim]) -> bool:
        """Whether a law was supported, but misses newer readings by more than it did then."""
        if hypothesis.review is None or hypothesis.verdict is not Verdict.SUPPORTED:
            return False
        known = hypothesis.review.details.get("experiments", len(self.trials))
        judged, newer = (
            self._readings(part).usable for part in (self.trials[:known], self.trials[known:])
        )
        if not len(newer):
            return False
        scale = opening_scale(judged.y)
        before, since = (
            rms(asinh_residuals(r.y, self.expected(r.points, hypothesis), scale))
            for r in (judged, newer)
        )
        return since > allowed_error(Noise(max(before, 10 * ARITHMETIC), len(judged)), len(newer))

    def already_fitted(self, formula: str) -> Hypothesis[LawClaim] | None:
        """The hypothesis that this form gave, if only the reviewer has measured since."""
        key, records = self._model(formula).key, self._records
        same = [
            h for h in self.hypotheses if h.id in records and self._model(self.typed(h)).key == key
        ]
        history = self.history
        for each in same:
            first = min(after for after, other in history if other.id == each.id)
            if all(trial.by == REVIEWER for trial in self.trials[first:]):
                return each
        # Exact readings give the very same law again, however many are added.
        law = self.as_claim(formula).law if same else None
        return next((each for each in same if each.claim.law == law), None)

    @property
    def ignored_settings(self) -> list[str]:
        """A warning, if the readings do not seem to follow the settings. The rig may not be set."""
        readings, names = self._readings(self.trials).usable, list(self.briefing.settings)
        if self.briefing.apparatus and len(readings):
            readings = readings[readings.x[-1] == readings.x[-1].max()]
        moved = [name for name in names if len(np.unique(readings.points[name])) > 2]
        if not moved or not unrelated(readings.x[: len(names)], readings.y):
            return []
        return [
            f"The reading does not change with {listed(moved)}, beyond its noise. Check that the "
            "system applies the settings that it is given."
        ]

    @property
    def notices(self) -> list[str]:
        latest, told = self.hypothesis, [*super().notices, *self.ignored_settings]
        if latest and latest.review:  # whatever the verdict, and however it was reached
            unseen = [each for c in latest.review.checks for each in c.details.get("unseen", ())]
            told += [f"The apparatus cannot reveal {each}." for each in unseen]
        if latest and self._has_fit() and self.outdated(latest):
            told.append(
                "The law has missed readings that were made after its review. Test it again."
            )
        return told

    def _findings(self) -> Findings | None:
        return survey(self.briefing, self.trials, self._effort)

    def _searched(self) -> Curve | None:
        if (found := self._findings()) is None:
            return None
        return self._fit_of_claim(LawClaim.of(found.law(found.best), self.briefing.target))

    def _measure_afresh(self) -> None:
        left = self.environment.remaining.samples
        count = FRESH_POINTS if left is None else min(FRESH_POINTS, left)
        if not count:
            return
        repeats, ranges = count // 5, self.briefing.settings
        rng = np.random.default_rng([self.seed, len(self.trials), 1])
        points = draw_points(ranges, count - repeats, rng)
        seen = self._readings(self.trials)
        if self.briefing.apparatus:
            points = informative_settings(self.briefing, self._findings(), count - repeats, rng)
        elif not seen.informative.all():  # spend little where there has been nothing to read
            points = draw_points(ranges, 20 * count, rng)
            order = np.argsort(~seen.likely_usable(points, ranges), kind="stable")
            points = {name: values[order[: count - repeats]] for name, values in points.items()}
        why = "Test the law on fresh points, and repeat some to see the noise."
        self.perform(measure(with_repeats(points, repeats)), by=REVIEWER, why=why)

    def _readings(self, trials: list[Trial]) -> Readings:
        return Readings.of(self.briefing, (trial.rows for trial in trials))
