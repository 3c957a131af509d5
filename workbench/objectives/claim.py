"""An objective: an ML claim with the metrics, method and criteria that will decide it.

The types are lenient, so that a draft with several faults exists and `validate` can name them all.
"""

import hashlib
import json
import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from workbench.core.hypothesis import Claim
from workbench.core.records import Schema, plain
from workbench.core.text import storable
from workbench.objectives import catalogue
from workbench.objectives.catalogue import EQUAL, GREATER, LESS, MEASURES, label

MAX_TEXT = 20_000
MAX_ITEMS = 100
_SIGNS = {">": GREATER, ">=": GREATER, "<": LESS, "<=": LESS, "=": EQUAL, "==": EQUAL}
_RELATIONS = {GREATER: "above", LESS: "below", EQUAL: "equal to"}
_STRATEGIES = {name.replace("-", ""): name for name in catalogue.STRATEGIES} | {
    "stratified": catalogue.STRATIFIED,
    "timeseries": catalogue.TIME_SERIES,
    "groupkfold": catalogue.GROUPED,
    "groupedkfold": catalogue.GROUPED,
}


def _text(value: Any) -> Any:
    if isinstance(value, str):
        return storable(value).replace("\0", "")
    return "" if value is None else str(value) if isinstance(value, int | float) else value


def _line(text: str) -> str:
    return " ".join(text.split())


def _number(value: Any) -> Any:
    """Read 80% and 0,8 as people type them. A thousands mark is left to be refused."""
    if not isinstance(value, str):
        return value
    text = re.sub(r"^(-?0|-?\d+(?=,\d\d?%?$)),(?=\d)", r"\1.", value.strip().replace("−", "-"))
    if re.fullmatch(r"-?\d+(\.\d+)? ?%", text):
        return round(float(text[:-1]) / 100, 12)
    return text or None


def _listed(value: Any) -> Any:
    return () if value is None else (value,) if isinstance(value, str | dict | Schema) else value


def _paragraphs(text: str) -> str:
    return "\n".join(map(_line, text.strip().splitlines()))


Name = Annotated[str, Field(max_length=MAX_TEXT), BeforeValidator(_text)]
Line = Annotated[Name, AfterValidator(_line)]
Word = Annotated[Line, AfterValidator(str.lower)]
Prose = Annotated[Name, AfterValidator(_paragraphs)]
MetricName = Annotated[Line, AfterValidator(catalogue.metric_key)]
_Finite = Annotated[float, Field(ge=-1e100, le=1e100, allow_inf_nan=False)]
Number = Annotated[_Finite | None, BeforeValidator(_number)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_listed), Field(max_length=2000)]
_FEW = (BeforeValidator(_listed), Field(max_length=MAX_ITEMS))
Lines = Annotated[tuple[Line, ...], *_FEW, AfterValidator(lambda v: tuple(filter(None, v)))]


class Metric(Schema):
    """A bar to clear. With no `threshold` it is qualitative.

    Parameters
    ----------
    name : str
        Such as "f1", "roc_auc" or "rmse".
    threshold : float, optional
    comparison : str
        Which side of the threshold is a success.
    weight : float
        Its share in the composite score.

    Examples
    --------
    >>> Metric(name="f1", threshold=0.8).weight
    1.0
    """

    name: MetricName
    threshold: Number = None
    comparison: Word = GREATER
    weight: Annotated[_Finite, BeforeValidator(_number)] = 1.0

    @model_validator(mode="before")
    @classmethod
    def _own_direction(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and not fields.get("comparison"):
            measure = MEASURES.get(catalogue.metric_key(str(fields.get("name"))))
            return fields | {"comparison": measure.comparison if measure else GREATER}
        return fields

    @field_validator("comparison")
    @classmethod
    def _spelled(cls, text: str) -> str:
        return _SIGNS.get(text, re.sub("[ -]", "_", text))

    @property
    def bar(self) -> str:
        if self.threshold is None:
            return f"{label(self.name)} (no threshold)"
        relation = _RELATIONS.get(self.comparison, self.comparison)
        return f"{label(self.name)} {relation} {self.threshold:g}"

    def __str__(self) -> str:
        return f"{self.bar}, weight {self.weight:.3g}"


class Evaluation(Schema):
    """How rows are split. A holdout keeps `time_column`'s order and `group_column`'s groups.

    Parameters
    ----------
    strategy : str
        The kind of cross-validation or holdout.
    k_folds, test_size : optional
        The number of folds, or the share of rows to hold out.
    random_state : int
    time_column, group_column : str
        The columns whose order and groups a split must respect.

    Examples
    --------
    >>> Evaluation(strategy="k_fold", k_folds=10).folds
    10
    """

    strategy: Word = ""
    k_folds: Annotated[int | None, BeforeValidator(_number)] = None
    test_size: Number = None
    random_state: Annotated[int, Field(ge=0, lt=2**32), BeforeValidator(lambda v: v or 0)] = 0
    justification: Line = ""
    time_column: Name = ""
    group_column: Name = ""

    @field_validator("strategy")
    @classmethod
    def _spelled(cls, text: str) -> str:
        return _STRATEGIES.get(re.sub("[ _-]", "", text), text)

    @property
    def folds(self) -> int:
        return 5 if self.k_folds is None else self.k_folds

    @property
    def timed(self) -> bool:
        holdout = self.strategy == catalogue.HOLDOUT and bool(self.time_column)
        return holdout or self.strategy == catalogue.TIME_SERIES

    @property
    def share(self) -> float:
        return 0.2 if self.test_size is None else self.test_size

    def __str__(self) -> str:
        holdout = self.strategy == catalogue.HOLDOUT
        size = f"{self.share:.0%} of rows" if holdout else f"{self.folds} folds"
        return f"{self.strategy}, {size}, seed {self.random_state}" if self.strategy else "none"


class Baseline(Schema):
    """Something to beat: a guess, an `estimator` family, or a reported `value` of a `metric`.

    Parameters
    ----------
    name : str
        What a `Criterion` calls it.
    type, estimator : str
        The kind of baseline and, for one that is trained here, its family.
    metric, value, source
        A score that was reported elsewhere, and where.

    Examples
    --------
    >>> Baseline(name="Last year's model", metric="f1", value=0.7).value
    0.7
    """

    name: Line
    type: Word = catalogue.OWN
    estimator: Word = ""
    metric: MetricName = ""
    value: Number = None
    source: Line = ""

    def __str__(self) -> str:
        score = "" if self.value is None else f", {label(self.metric)} {self.value:g}"
        return f"{self.name} ({self.type}{score})"


class Criterion(Schema):
    """What would show the idea wrong.

    With a `baseline`: the gain over it in `metric` is no more than `threshold`. Without one: the
    metric itself is no better than `threshold`. With no metric it is qualitative.

    Parameters
    ----------
    metric, baseline : str
    threshold : float, optional
    explanation : str
        What it would mean if the criterion were met.

    Examples
    --------
    >>> Criterion(metric="f1", threshold=0.6).condition
    'F1 is no better than 0.6'
    """

    metric: MetricName = ""
    baseline: Line = ""
    threshold: Number = None
    explanation: Line = ""

    @property
    def condition(self) -> str:
        if not self.metric or self.threshold is None:
            return label(self.metric)
        if self.baseline:
            return f"{label(self.metric)} gains {self.threshold:g} or less over {self.baseline}"
        return f"{label(self.metric)} is no better than {self.threshold:g}"

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.condition, self.explanation)))


class Objective(Claim):
    """A falsifiable claim about what a model will achieve on a table.

    Parameters
    ----------
    what, why, expected_outcome, context : str
        The hypothesis in words.
    metrics, evaluation, baselines, falsification
        The bars to clear, how rows are split, what to beat, and what would show the idea wrong.
    target, task, estimator : str
    features, excluded : tuple of str
        The columns to use (all, if empty), and those to leave out.
    known_before : tuple of str
        Columns that are cleared of leaking.

    Examples
    --------
    >>> Objective(what="Usage predicts churn.", metrics=[Metric(name="f1")]).main_metric.name
    'f1'
    """

    kind = "objectives.objective"

    context: Prose = ""
    what: Prose = ""
    why: Prose = ""
    expected_outcome: Prose = ""
    metrics: Annotated[tuple[Metric, ...], *_FEW] = ()
    evaluation: Evaluation = Evaluation()
    baselines: Annotated[tuple[Baseline, ...], *_FEW] = ()
    falsification: Annotated[tuple[Criterion, ...], *_FEW] = ()
    constraints: Lines = ()
    non_goals: Lines = ()
    confidence: Word = ""
    confidence_reason: Prose = ""
    target: Name = ""
    task: Word = ""
    positive_class: Name = ""
    estimator: Word = ""
    features: Names = ()
    excluded: Names = ()
    known_before: Names = ()
    drop_duplicates: bool = False

    def statement(self) -> str:
        return _line(self.what)

    def facts(self) -> dict[str, Any]:
        return {
            "metrics": "; ".join(map(str, self.metrics)),
            "evaluation": str(self.evaluation),
            "baselines": "; ".join(map(str, self.baselines)) or "none",
            "confidence": self.confidence,
        }

    def outline(self) -> dict[str, list[str]]:
        """Every part but the statement, in words, under its title."""
        parts: dict[str, Any] = {
            "Why": [self.why],
            "Expected outcome": [self.expected_outcome],
            "Metrics": self.metrics,
            "Evaluation": [f"{self.evaluation}. {self.evaluation.justification}".strip()],
            "Baselines": self.baselines,
            "Wrong if": self.falsification,
            "Only these columns": [", ".join(self.features)],
            "Left out": [", ".join(self.excluded)],
            "Constraints": self.constraints,
            "Non-goals": self.non_goals,
            "Confidence": [": ".join(filter(None, (self.confidence, self.confidence_reason)))],
            "Context": [self.context],
        }
        return {title: list(map(str, lines)) for title, lines in parts.items() if any(lines)}

    @property
    def main_metric(self) -> Metric | None:
        return max(self.metrics, key=lambda metric: metric.weight, default=None)

    @property
    def digest(self) -> str:
        """The SHA-256 that locks it. Defaults are left out, so later fields will not change it."""
        content = plain(self.model_dump(exclude_defaults=True))
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()

    def metric(self, name: str) -> Metric | None:
        return next((metric for metric in self.metrics if metric.name == name), None)

    def changed(self, **fields: Any) -> Self:
        """A copy with new values. Those of `evaluation` may be given singly, or in part."""
        inner = {name: fields.pop(name) for name in Evaluation.model_fields if name in fields}
        given = fields.pop("evaluation", {})
        given = given.model_dump() if isinstance(given, Evaluation) else given
        if isinstance(given, dict):
            given = self.evaluation.model_dump() | given | inner
        return self.parse(dict(self) | fields | {"evaluation": given})
