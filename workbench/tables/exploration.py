"""`explore`: sweeps a table, proposes hypotheses and shows what became of them."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from workbench.core.errors import require_choice, require_count
from workbench.core.progress import track
from workbench.core.result import Display, Result, table_html
from workbench.files.table import TableLike, file_notices
from workbench.ledger.calls import recorded
from workbench.ledger.ledger import Ledger, LedgerLike
from workbench.llm.model import resolve_model
from workbench.llm.proposing import propose
from workbench.tables.claim import (
    RIGORS,
)
from workbench.tables.dataset import Clock, Dataset, Groups, Override
from workbench.tables.estimators.effect import figure
from workbench.tables.heuristic import Heuristic
from workbench.tables.inquiry import TableInquiry
from workbench.tables.prompt import CONTRACT, prompt_values, read_reply
from workbench.tables.relationships import Sweep
from workbench.tables.reviewing import undecided
from workbench.tables.ruling import Ruling

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from workbench.llm.model import ModelLike


MAX_HYPOTHESES = 1000


class Exploration(Result, TableInquiry):
    """The hypotheses drawn from a table, as `explore` returns them.

    Attributes
    ----------
    hypotheses : list of Hypothesis
        Each with the referee's verdict. `ruling(hypothesis)` has its estimate and checks.
    sweep : Sweep
        The tests of every pair of columns.
    notices, audit
        What to know about the result, and the record of every proposal's check.

    Examples
    --------
    >>> from workbench.tables import shop_data
    >>> found = explore(shop_data(200)[["discount", "basket_value", "staff_age"]])
    >>> found.summary()[["cause", "outcome", "verdict"]].values.tolist()
    [['discount', 'basket_value', 'supported']]
    """

    @property
    def relationships(self) -> pd.DataFrame:
        return self.sweep.relationships

    @property
    def skipped(self) -> pd.DataFrame:
        return self.sweep.skipped

    def plot(self) -> "Figure":
        """The map of relationships, with a mark on each pair that was judged."""
        from workbench.tables.plots import draw_relationships

        return draw_relationships(self)

    def summary(self) -> pd.DataFrame:
        """One row for each hypothesis."""
        rows = []
        for member in self.hypotheses:
            ruling = Ruling.of(member.review or undecided(member.reason))
            adjusted = ", ".join((*ruling.rows_depend_on, *ruling.adjusted_for))
            rows.append(
                (
                    *(member.cause_key, member.effect_key, str(member.verdict)),
                    *(ruling.effect, *ruling.interval, ruling.shape, adjusted),
                    "stated" if member.directed else "unknown",
                )
            )
        names = ["cause", "outcome", "verdict", "effect", "low", "high", "shape", "allowing for"]
        return pd.DataFrame(rows, columns=[*names, "direction"])

    def __repr__(self) -> str:
        summary = self.summary()
        head = f"{len(summary)} hypotheses from {len(self.sweep):,} relationships"
        table = (
            [summary.to_string(index=False, float_format="{:.3g}".format)] if len(summary) else []
        )
        return "\n".join([head, *table, *self.notices])

    def _display(self) -> Display:
        members, table = self.hypotheses, self.summary()
        supported = sum(member.verdict == "supported" for member in members)
        table = table.drop(columns=["cause", "outcome", "direction"])
        table.insert(0, "claim", [member.claim.statement() for member in members])
        return Display(
            f"{supported} of {len(members)} hypotheses are supported.",
            f"They come from {len(self.sweep):,} relationships.",
            [table_html(table, figure)],
        )


@recorded()
def explore(
    frame: TableLike,
    target: str | None = None,
    *,
    max_hypotheses: int = 10,
    rigor: str = "standard",
    time: Clock = None,
    groups: Groups = None,
    weights: Override = None,
    model: "ModelLike" = None,
    fallback: bool = True,
    seed: int = 0,
    ledger: LedgerLike = None,
    run: str | None = None,
) -> Exploration:
    """Sweep a table, propose up to `max_hypotheses`, and have the referee judge each.

    The sweep controls the false discovery rate (Benjamini and Hochberg, 1995).

    Parameters
    ----------
    frame
        A DataFrame, or the path of a table.
    target
        If given, only its relationships are swept, and it is the effect in each.
    max_hypotheses
        How many to propose at most.
    rigor, time, groups, weights, seed
        As for `referee`. Each verdict allows for the whole sweep, by Šidák's correction.
    model, fallback
        A language model to propose, and whether the heuristic steps in if it fails.
    ledger, run
        Where to record it all. A named run is resumed, with its decisions.

    Returns
    -------
    Exploration

    Examples
    --------
    >>> from workbench.tables import shop_data
    >>> explore(shop_data(), "visitors", max_hypotheses=1).hypotheses
    [<Hypothesis (heuristic, supported): ad_spend affects visitors>]
    """
    require_choice("rigor", rigor, RIGORS)
    most = require_count("max_hypotheses", max_hypotheses, 0, MAX_HYPOTHESES)
    seed, chosen, book = require_count("seed", seed), resolve_model(model), Ledger.open(ledger)
    sweep = Sweep(Dataset.of(frame, time, groups, weights), target)
    dataset = sweep.dataset
    parameters: dict[str, Any] = {
        "table": dataset.digest,
        "target": sweep.target,
        "max_hypotheses": most,
    }
    parameters |= {"rigor": rigor, "time": time, "groups": groups}
    parameters |= {} if weights is None else {"weights": weights}
    started = book.start("tables", {**parameters, "seed": seed}, run)
    exploration = Exploration(started, sweep, rigor, seed)
    if not exploration.hypotheses:
        book.write(sweep.evidence(), started.name)
        for notice in file_notices(dataset.frame):
            started.audit("notice", "table", notice)
        if dataset.groups:
            message = f"{dataset.groups} names groups of rows, so it is not proposed as a cause."
            started.audit("notice", "grouped_rows", message)
        if dataset.counts:
            message = (
                f"If {dataset.counts} counts each row's cases, give weights={dataset.counts!r}."
            )
            started.audit("notice", "counted_rows", message)
        if dataset.weighting:
            message = f"{dataset.given_weights} is taken as {dataset.weighting} weights."
            started.audit("notice", "weighted_rows", message)
        if most and len(sweep.candidates):
            heuristic = Heuristic(sweep)
            propose(
                exploration,
                model=chosen or "heuristic",
                contract=CONTRACT,
                values=lambda: prompt_values(heuristic, most),
                read=read_reply,
                heuristic=lambda: heuristic.propose(most),
                fallback=fallback,
                limit=most,
            )
    for hypothesis in track([h for h in exploration.hypotheses if not h.review], "Refereeing"):
        exploration.test(hypothesis)
    return exploration
