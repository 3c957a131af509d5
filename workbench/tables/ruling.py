"""The referee, for one hypothesis that a person states. No model has a say in it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from workbench.core.calls import recorded
from workbench.core.errors import InputError, require_choice, require_count
from workbench.core.hypothesis import Hypothesis
from workbench.core.inquiry import Inquiry
from workbench.core.ledger import Ledger, LedgerLike
from workbench.core.records import Check, GeneratorType, Judgement, Review, Verdict
from workbench.files.table import TableLike
from workbench.tables.claim import RIGORS, RelationshipClaim, deciding_study
from workbench.tables.dataset import Dataset, Override
from workbench.tables.relationships import Sweep
from workbench.tables.trial import Question, judge, undecided


@dataclass(frozen=True, repr=False)
class Ruling:
    """One verdict. `effect` is adjusted, in the effect's units for one unit of the cause.

    `interval` is at 95%. Both are NaN where nothing could be estimated.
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

    @classmethod
    def of(cls, review: Review) -> "Ruling":
        """The ruling in a stored review, such as `hypothesis.review`."""
        details: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in review.details.items()
        }
        columns = ["also_adjusted_for", "effect", "low", "high"]
        details["sensitivity"] = pd.DataFrame(details.get("sensitivity", ()), columns=columns)
        return cls(review.verdict, review.reason, review.checks, **details)

    def __str__(self) -> str:
        marks = {True: "passed", False: "failed", None: "note"}
        lines = [
            f"  {check.name} ({marks[check.passed]}): {check.sentence}" for check in self.checks
        ]
        low, high = self.interval
        size = (
            f"  effect: {self.effect:+.3g} (95% interval {low:.3g} to {high:.3g}), n = {self.n:,}"
        )
        return "\n".join([f"{self.verdict}: {self.reason}", *([size] if self.n else []), *lines])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return f'<pre style="white-space:pre-wrap">{escape(str(self))}</pre>'


@recorded
def referee(
    frame: TableLike,
    cause: str,
    effect: str,
    confounders: Iterable[str] | str | None = None,
    *,
    dag: Any = None,
    rigor: str = "standard",
    time: Override = None,
    groups: Override = None,
    searched: int = 1,
    seed: int = 0,
    ledger: LedgerLike = None,
) -> Ruling:
    """Judge the claim that `cause` affects `effect`.

    `confounders` (even an empty list) or a `dag` fixes the adjustment; without either the referee
    searches. `searched` is how many pairs you looked at before choosing this one. `time` and
    `groups` name the columns that order and cluster the rows; False declares that there is none.
    A `dag` is text such as "a -> b <- c", a graph file, a DiGraph or an edge list.
    """
    require_choice("rigor", rigor, RIGORS)
    searched, seed = require_count("searched", searched, 1), require_count("seed", seed)
    dataset = Dataset.of(frame, time, groups)
    cause, effect = dataset.find(cause, "cause"), dataset.find(effect, "effect")
    if cause == effect:
        raise InputError(f"{cause!r} is both the cause and the effect. Name two columns.")
    if dag is not None and confounders is not None:
        raise InputError("Give confounders= or dag=, not both: each fixes the adjustment.")
    named = None
    if confounders is not None:
        names = [confounders] if isinstance(confounders, str | int) else confounders
        named = tuple(dict.fromkeys(dataset.find(name, "confounder") for name in names))
        if {cause, effect} & set(named):
            raise InputError("The cause and the effect cannot be confounders. Leave them out.")
    elif dag is not None:
        named = _back_door(dag, dataset, cause, effect)
    if dag is not None and named is None:
        review = undecided(
            f"In this DAG no set of the table's columns blocks every back-door path from {cause} "
            f"to {effect}. To settle it, {deciding_study(cause, effect)}."
        )
    else:
        question = Question(cause, effect, named, rigor=rigor, searched=searched, seed=seed)
        review = judge(dataset, question)
    if ledger is not None:
        claim = RelationshipClaim(
            cause_key=cause, effect_key=effect, confounder_keys=named or (), suggested_rigor=rigor
        )
        _record(Ledger.open(ledger), dataset, claim, review, seed)
    return Ruling.of(review)


def _back_door(dag: Any, dataset: Dataset, cause: str, effect: str) -> tuple[str, ...] | None:
    """A smallest set of columns that identifies the total effect, or None if there is none."""
    from workbench.graphs.adjustment import identify
    from workbench.graphs.convert import read_dag

    graph = read_dag(dag)
    hidden = [
        node
        for node, marks in graph.nodes(data=True)
        if node not in (cause, effect) and (node not in dataset.columns or marks.get("unobserved"))
    ]
    sets = identify(graph, [cause], [effect], unobserved=hidden).adjustment_sets
    return sets[0] if sets else None


def _record(
    ledger: Ledger, dataset: Dataset, claim: RelationshipClaim, review: Review, seed: int
) -> None:
    pair = {name: dataset.columns[name] for name in (claim.cause_key, claim.effect_key)}
    evidence = list(Sweep(replace(dataset, columns=pair, time=None)).evidence())
    hypothesis = Hypothesis(claim, tuple(e.id for e in evidence), GeneratorType.HUMAN, "person")
    with ledger.transaction():
        run = ledger.start("tables", {"table": dataset.digest, "seed": seed})
        run.write(*evidence)
        Inquiry[RelationshipClaim](run).record(hypothesis)
        run.write(Judgement(hypothesis=hypothesis.id, review=review))
