"""What the test of a locked objective showed."""

from typing import Self

import pandas as pd

from workbench.core.records import Check, Review, Schema, Verdict
from workbench.objectives.catalogue import label
from workbench.objectives.history import Lock
from workbench.objectives.report import Reliance


class Score(Schema):
    """A metric's value and 95% interval. `scaled` is 0 for guessing and 1 for perfection."""

    metric: str
    value: float
    low: float
    high: float
    threshold: float | None
    met: bool | None
    weight: float
    scaled: float


class Difference(Schema):
    """The model's gain over a baseline: positive is better, whichever way the metric runs."""

    metric: str
    baseline: str
    baseline_value: float
    gain: float
    low: float
    high: float
    paired: bool


class Outcome(Schema):
    """`attempts` counts the estimators that have been tried under this lock.

    `reliance` is the main metric with and without a column whose timing is still in question.
    """

    verdict: Verdict
    reason: str
    checks: tuple[Check, ...]
    estimator: str
    scores: tuple[Score, ...]
    differences: tuple[Difference, ...]
    composite: float | None
    features: tuple[str, ...]
    left_out: tuple[str, ...]
    rows: int
    notes: tuple[str, ...] = ()
    lock: str = ""
    version: int = 1
    after_the_fact: bool = False
    attempts: int = 1
    reliance: Reliance | None = None

    @classmethod
    def of(cls, review: Review) -> Self:
        return cls(
            verdict=review.verdict, reason=review.reason, checks=review.checks, **review.details
        )

    def review(self) -> Review:
        details = self.model_dump(exclude={"verdict", "reason", "checks"})
        return Review(verdict=self.verdict, reason=self.reason, checks=self.checks, details=details)

    def under(self, lock: Lock, attempts: int) -> Self:
        """The same result, with what a reader must know of how it was come by."""
        reason = self.reason
        if lock.after_the_fact:
            reason += " This version was made after the fact, so confirm it on new data."
        if attempts > 1:
            reason += f" {attempts} estimators have been tried; the best of several is flattered."
        marks = {
            "lock": lock.digest,
            "version": lock.version,
            "after_the_fact": lock.after_the_fact,
        }
        return self.model_copy(update=marks | {"attempts": attempts, "reason": reason})

    @property
    def metrics(self) -> pd.DataFrame:
        """`scores`, by metric."""
        rows = [score.model_dump() for score in self.scores]
        return pd.DataFrame(rows, columns=list(Score.model_fields)).set_index("metric")

    @property
    def gains(self) -> pd.DataFrame:
        """`differences`, by metric and baseline."""
        rows = [difference.model_dump() for difference in self.differences]
        frame = pd.DataFrame(rows, columns=list(Difference.model_fields))
        return frame.set_index(["metric", "baseline"])

    def __repr__(self) -> str:
        scores = ", ".join(f"{label(score.metric)} {score.value:.3g}" for score in self.scores)
        return f"<Outcome ({self.verdict}): {scores}. {self.reason}>"

    def __str__(self) -> str:
        return "\n".join([f"{self.verdict}: {self.reason}", *(c.sentence for c in self.checks)])
