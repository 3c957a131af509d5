"""The referee, for one hypothesis that a person states. No model has a say in it."""

from functools import partial
from typing import Any

from workbench.core.errors import InputError, require_choice, require_count
from workbench.core.hypothesis import Hypothesis
from workbench.core.records import Call, GeneratorType, Judgement, Review
from workbench.files.table import TableLike
from workbench.ledger.arguments import needs
from workbench.ledger.calls import StoredCall, recorded
from workbench.ledger.ledger import Ledger, LedgerLike
from workbench.tables.claim import ESTIMANDS, RIGORS, RelationshipClaim
from workbench.tables.dataset import Clock, Dataset, Groups, Override
from workbench.tables.design import Names, as_names, from_dag, resolved
from workbench.tables.inquiry import TableHypothesis, TableInquiry
from workbench.tables.judging import judge
from workbench.tables.relationships import Sweep
from workbench.tables.ruling import Origin, Ruling


class Refereed(TableInquiry):
    """A run of `referee`. It also answers for the fields of its latest `Ruling`."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not (hasattr(Ruling, name) or name in Ruling.__annotations__):
            raise AttributeError(name)
        return getattr(self.ruling(), name)

    def __repr__(self) -> str:
        return "\n".join([repr(self.ruling()), *self.notices])

    @property
    def hypothesis(self) -> TableHypothesis:
        return self.hypotheses[-1]

    def ruling(self, hypothesis: TableHypothesis | None = None) -> Ruling:
        """The verdict on a hypothesis, by default the latest, with its effect and interval."""
        return super().ruling(hypothesis or self.hypothesis)


def _reopen(call: StoredCall) -> Refereed:
    """The claim is in the run, with its design, so only the table is needed."""
    run, given = call.run, call.arguments
    dataset = Dataset.of(*map(given.get, ("frame", "time", "groups", "weights", "weighting")))
    if run.last(Call) is None and dataset.digest != run.started.parameters["table"]:
        raise needs(run, "frame", "That is not the table that it was made from.")
    found = Refereed(run, Sweep(dataset), seed=given.get("seed", 0))
    found.rigor = found.hypotheses[0].suggested_rigor
    return found


@recorded(reopen=_reopen)
def referee(
    frame: TableLike,
    cause: str,
    effect: str,
    confounders: Names = None,
    *,
    dag: Any = None,
    randomised: bool | None = None,
    before: Names = None,
    after: Names = None,
    weights: Override = None,
    weighting: str | None = None,
    event: Override = None,
    censored: Override = None,
    entry: Override = None,
    exposure: Override = None,
    instrument: Names = None,
    estimand: str | None = None,
    direct: bool = False,
    control: object = None,
    by: str | None = None,
    rigor: str = "standard",
    time: Clock = None,
    groups: Groups = None,
    searched: int = 1,
    seed: int = 0,
    ledger: LedgerLike = None,
) -> Ruling:
    """Judge the claim that `cause` affects `effect`, and estimate by how much.

    The design and the kind of outcome choose the estimator: regression adjustment (Lin, 2013;
    Wooldridge, 2007), Poisson or Cox regression, comparison with the units not yet treated
    (Borusyak, Jaravel and Spiess, 2024), two-stage least squares, or Pearl's front-door formula.
    The interval counts the units to which the cause was assigned.

    Parameters
    ----------
    frame
        A DataFrame, or the path of a table.
    cause, effect
        Two of its columns.
    confounders
        The columns to hold fixed; an empty list for none. Without these, a `dag`, `randomised`
        or an `instrument`, the referee searches, and asks about what it finds.
    dag
        Text such as "a -> b <- c", a graph file, a DiGraph or an edge list. It gives an
        adjustment set, else a front door, else instruments.
    randomised
        True if the cause was assigned by chance.
    before, after
        Columns known to precede the cause, which are held fixed, and columns measured after it,
        which never are.
    weights, weighting
        A column of weights, and whether they are "frequency" or "survey" weights. The kind is
        guessed, and shown, unless it is given.
    event, censored
        For an `effect` that is a time, give one of them. `event` is a column that is 1 where the
        time ended in the event, and `censored` one that is 1 where it did not. Either may hold a
        status, such as "DECEASED" and "LIVING".
    entry
        The column of times from which each row was at risk, for start and stop rows.
    exposure
        For an `effect` that is a count, the column of the time or the number at risk.
    instrument
        One or more columns that reach the effect only through the cause.
    estimand
        "ate" to average over all rows, or "att" over the treated. By default it is the first of
        these that overlap allows.
    direct
        With a `dag`, estimate the effect that passes through no other node.
    control
        The cause's label that the others are compared with. It makes labels of numbers.
    by
        A column in whose subgroups the effect is given too.
    rigor
        "basic", "standard" or "decision".
    time, groups
        The columns that order and cluster the rows. They are detected unless given, and False
        declares that there is none. `time=True` says that the rows stand in order of time.
        A list of groups is nested, outermost first.
    searched
        How many pairs you looked at before choosing this one.
    seed
        For the checks that draw at random. It changes no estimate.
    ledger
        Where to record the claim and its verdict.

    Returns
    -------
    Ruling

    Examples
    --------
    >>> import pandas as pd
    >>> counts = pd.DataFrame({"arm": ["open"] * 4 + ["needle"] * 4, "cured": [1, 0] * 4})
    >>> counts["size"] = ["small", "small", "large", "large"] * 2
    >>> counts["n"] = [81, 6, 192, 71, 234, 36, 55, 25]
    >>> ruling = referee(counts, "arm", "cured", ["size"], weights="n")
    >>> ruling.contrast, round(ruling.effect, 3), round(ruling.unadjusted_effect, 3)
    ('arm = open against needle', 0.054, -0.046)
    """
    require_choice("rigor", rigor, RIGORS)
    if estimand is not None:
        require_choice("estimand", estimand, ESTIMANDS)
    searched, seed = require_count("searched", searched, 1), require_count("seed", seed)
    if dag is not None and confounders is not None:
        raise InputError("Give confounders= or dag=, not both: each fixes the adjustment.")
    dataset = Dataset.of(frame, time, groups, weights, weighting)
    named = as_names(confounders)
    claim = RelationshipClaim.parse(
        {
            "cause_key": dataset.find(cause, "cause"),
            "effect_key": dataset.find(effect, "effect"),
            "confounder_keys": named,
            "unadjusted": confounders is not None and not named,
            "suggested_rigor": rigor,
            "searched": searched,
            "randomised": randomised,
            "before": as_names(before),
            "after": as_names(after),
            "time": dataset.given_time,
            "groups": dataset.given_groups,
            "weights": dataset.given_weights,
            "weighting": weighting,
            "event": event,
            "censored": censored,
            "entry": entry,
            "exposure": exposure,
            "instruments": as_names(instrument),
            "estimand": estimand,
            "control": None if control is None else str(control),
            "by": by,
        }
    )
    claim = resolved(claim, dataset)
    claim = RelationshipClaim.parse(claim.model_dump() | {"direct": direct})
    claim = resolved(claim if dag is None else from_dag(dag, claim, dataset), dataset)
    review = judge(dataset, claim, rigor, seed)
    # The run is made only when it is needed, to record the claim or to test it again.
    source = Origin(claim, partial(_start_run, claim, review, dataset, seed, ledger))
    if ledger is not None:
        source.run()
    return Ruling.of(review, source)


def _start_run(
    claim: RelationshipClaim, review: Review, dataset: Dataset, seed: int, ledger: LedgerLike
) -> tuple[Refereed, TableHypothesis]:
    sweep = Sweep(dataset, only=(claim.cause_key, claim.effect_key))
    evidence = list(sweep.evidence())
    cited = tuple(piece.id for piece in evidence)
    hypothesis = Hypothesis(claim, cited, GeneratorType.HUMAN, "person", review=review)
    book = Ledger.open(ledger)
    with book.transaction():
        run = book.start("tables", {"table": dataset.digest, "seed": seed})
        inquiry = Refereed(run, sweep, claim.suggested_rigor, seed)
        run.write(*evidence)
        inquiry.record(hypothesis)
        run.write(Judgement(hypothesis=hypothesis.id, review=review))
    return inquiry, hypothesis
