"""The referee's verdict on one claim, with its figures and questions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from workbench.core.errors import InputError
from workbench.core.hypothesis import Hypothesis
from workbench.core.records import Check, Review, Verdict
from workbench.core.result import Display, Result, bullets, paragraph, table_html
from workbench.tables.claim import Question, RelationshipClaim
from workbench.tables.estimators.effect import figure
from workbench.tables.wording import ESTIMANDS as ESTIMAND_WORDS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FIGURES = ["effect", "low", "high"]
_TABLES = {
    "sensitivity": ["also_adjusted_for", *_FIGURES],
    "contrasts": ["contrast", *_FIGURES, "p"],
    "subgroups": ["subgroup", *_FIGURES, "n", "estimand"],
    "event_study": ["since_start", *_FIGURES],
}
_MARKS = {True: "passed", False: "failed", None: "note"}


@dataclass(eq=False)
class Origin:
    """Where a ruling came from, so that it can be tested again."""

    claim: RelationshipClaim
    start: Callable[[], tuple[Any, Hypothesis[RelationshipClaim]]] | None = None
    started: tuple[Any, Hypothesis[RelationshipClaim]] | None = None

    def run(self) -> tuple[Any, Hypothesis[RelationshipClaim]]:
        """The exploration that holds the claim, and the claim's hypothesis in it."""
        if self.started is None:
            assert self.start is not None
            self.started = self.start()
        return self.started


@dataclass(frozen=True, repr=False)
class Ruling(Result):
    """One verdict, with the effect that it rests on.

    Attributes
    ----------
    verdict, reason, checks
        The finding, its reason in words, and every check that was made.
    effect, interval, contrast
        The effect of `contrast` in the outcome's units, and its 95% interval. For censored times
        it is the log hazard ratio, and with an exposure the log rate ratio. Both are NaN only
        where nothing could be estimated, and the verdict is then inconclusive.
    bounds
        Where outcomes are missing unequally between arms, the least and the most that `effect`
        could be. `interval` then takes in both. Otherwise it is empty.
    unadjusted_effect, unadjusted_interval
        The same with nothing held fixed.
    estimand, method
        What was estimated ("ate", "att", "overlap", "late", "slope", "regression", "log hazard
        ratio" or "log rate ratio"), and how.
    ratios, ratio_intervals
        Those of "risk", "odds", "rate" and "hazard" that apply.
    overlap
        The lowest and highest propensity, and the shares of all and of treated rows that lack a
        counterpart.
    contrasts, subgroups, sensitivity
        Every pair of the cause's labels, the effects by `by=`, and those with one more column held.
    event_study
        In a panel whose treatment starts and stays, the effect by periods since the start.
    questions
        What the table cannot tell. See `answer`.
    notices
        How the table was taken.

    Examples
    --------
    >>> from workbench.tables import referee, shop_data
    >>> ruling = referee(shop_data(), "layout", "queue_minutes", randomised=True)
    >>> len(ruling.contrasts), ruling.estimand
    (3, 'ate')
    """

    verdict: Verdict
    reason: str
    checks: tuple[Check, ...]
    effect: float = np.nan
    interval: tuple[float, float] = (np.nan, np.nan)
    unadjusted_effect: float = np.nan
    contrast: str = ""
    shape: str = ""
    p: float = np.nan
    n: int = 0
    delay: int = 0
    adjusted_for: tuple[str, ...] = ()
    rows_depend_on: tuple[str, ...] = ()
    intervention: str = ""
    rigor: str = ""
    sensitivity: pd.DataFrame = field(default_factory=pd.DataFrame, compare=False)
    unadjusted_interval: tuple[float, float] = (np.nan, np.nan)
    estimand: str = ""
    method: str = ""
    ratios: dict[str, float] = field(default_factory=dict, hash=False)
    ratio_intervals: dict[str, tuple[float, float]] = field(default_factory=dict, hash=False)
    overlap: dict[str, float] = field(default_factory=dict, hash=False)
    contrasts: pd.DataFrame = field(default_factory=pd.DataFrame, compare=False)
    subgroups: pd.DataFrame = field(default_factory=pd.DataFrame, compare=False)
    questions: tuple[Question, ...] = field(default=(), hash=False)
    notices: tuple[str, ...] = ()
    bounds: tuple[float, ...] = ()
    event_study: pd.DataFrame = field(default_factory=pd.DataFrame, compare=False)

    @classmethod
    def of(cls, review: Review, source: Origin | None = None) -> "Ruling":
        """The ruling in a stored review, such as `hypothesis.review`."""
        details: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in review.details.items()
        }
        for name, columns in _TABLES.items():
            details[name] = pd.DataFrame(details.get(name, ()), columns=columns)
        details["questions"] = tuple(Question(**asked) for asked in details.get("questions", ()))
        ends = details.get("ratio_intervals", {})
        details["ratio_intervals"] = {name: tuple(pair) for name, pair in ends.items()}
        ruling = cls(review.verdict, review.reason, review.checks, **details)
        ruling.__dict__["_source"] = source  # not a field: it is not compared
        return ruling

    @property
    def hypotheses(self) -> list[Hypothesis[RelationshipClaim]]:
        """The hypotheses of its run, which a Board can show and test."""
        inquiry, _ = self._origin().run()
        members: list[Hypothesis[RelationshipClaim]] = inquiry.hypotheses
        return members

    @property
    def claim(self) -> RelationshipClaim:
        """What was judged, with its design."""
        return self._origin().claim

    def answer(self, answers: Mapping[str, bool]) -> "Ruling":
        """Answer some of `questions`, and have the claim judged again.

        Parameters
        ----------
        answers
            True or False for a question's `key`, or for its `column`.

        Returns
        -------
        Ruling
            That of the refined claim. This one is unchanged.

        Examples
        --------
        >>> from workbench.tables import referee, shop_data
        >>> ruling = referee(shop_data(), "ice_cream_sales", "sunscreen_sales")
        >>> ruling.questions[0].text
        'Did temperature come before ice_cream_sales?'
        >>> ruling.answer({"temperature": True}).claim.before
        ('temperature',)
        """
        inquiry, hypothesis = self._origin().run()
        ruling: Ruling = inquiry.ruling(inquiry.answer(hypothesis, answers))
        return ruling

    def summary(self) -> pd.DataFrame:
        """Every figure with its interval: the effect, its bounds, ratios and breakdowns."""
        rows: list[tuple[Any, ...]] = [("effect", self.effect, *self.interval)]
        for name, bound in zip(("lower bound", "upper bound"), self.bounds, strict=False):
            rows.append((name, bound, np.nan, np.nan))
        if self.unadjusted_effect != self.effect:
            rows.append(("unadjusted", self.unadjusted_effect, *self.unadjusted_interval))
        rows += [(f"{k} ratio", v, *self.ratio_intervals[k]) for k, v in self.ratios.items()]
        for table, start in ((self.contrasts, ""), (self.subgroups, "subgroup ")):
            rows += [(f"{start}{row[0]}", *row[1:4]) for row in table.itertuples(index=False)]
        for step, *figures in self.event_study.itertuples(index=False):
            rows.append((f"start {step:+d}", *figures))
        frame = pd.DataFrame(rows, columns=["figure", "estimate", "low", "high"])
        return frame.dropna(subset="estimate", ignore_index=True)

    def plot(self) -> "Figure":
        """A forest plot of the effect, its contrasts and its subgroups."""
        from workbench.tables.plots import draw_forest

        # Ratios are on another scale than the effect.
        table = self.summary()
        table = table[~table["figure"].isin([f"{name} ratio" for name in self.ratios])]
        scale = self.estimand if self.estimand.startswith("log ") else "effect"
        return draw_forest(table, self.verdict, self.contrast or "No estimate", scale)

    def __str__(self) -> str:
        lines = [f"{self.verdict}: {self.reason}"]
        for name, *values in self.summary().itertuples(index=False):
            value, low, high = map(figure, values)
            span = f" (95% interval {low} to {high})" if np.isfinite(values[1]) else ""
            count = f", n = {self.n:,}" if name == "effect" else ""
            lines.append(f"  {name}: {value}{span}{count}")
        if self.estimand:
            lines.append(f"  {self._estimated()}")
        lines += [f"  {c.name} ({_MARKS[c.passed]}): {c.sentence}" for c in self.checks]
        lines += [f"  question {q.key!r}: {q.text}" for q in self.questions]
        return "\n".join([*lines, *(f"  {notice}" for notice in self.notices)])

    __repr__ = __str__

    def _display(self) -> Display:
        body = []
        if len(table := self.summary()):
            body.append(table_html(table, figure))
            body.append(paragraph(f"{self._estimated()} Intervals are at 95%; n = {self.n:,}."))
        if self.questions:
            example = escape(f"answer({{{self.questions[0].key!r}: True}})")
            body.append(f"<p><strong>Questions</strong>, for <code>{example}</code></p>")
            body.append(bullets(f"{q.key}: {q.text}" for q in self.questions))
        if self.checks:
            made = bullets(f"{c.name} ({_MARKS[c.passed]}): {c.sentence}" for c in self.checks)
            body.append(f"<details><summary>Checks</summary>{made}</details>")
        return Display(f"{self.verdict.capitalize()}.", self.reason, body)

    def _content(self) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return fields | {name: fields[name].to_dict("records") for name in _TABLES}

    def _estimated(self) -> str:
        words = ESTIMAND_WORDS.get(self.estimand)
        return f"{self.contrast}: {words}, by {self.method}." if words else ""

    def _origin(self) -> Origin:
        source: Origin | None = self.__dict__.get("_source")
        if source is None:
            raise InputError(
                "This ruling was made without its table. Take it from wb.referee, or from "
                "an exploration's ruling(hypothesis)."
            )
        return source
