"""`GraphFit`: what `learn_graph` found."""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
import pandas as pd

from workbench.causal.archive import Replace, gather, keep_tables
from workbench.causal.arguments import analysis_of, table_of
from workbench.causal.claim import REFUTED_IF, GraphClaim
from workbench.causal.inference.analysis import Edge
from workbench.causal.inference.model import CausalModel
from workbench.causal.inference.network import Network
from workbench.causal.inference.unexplained import unexplained_table
from workbench.causal.review.verdict import checked_claim, review_graph
from workbench.causal.rows.dataset import dataset_of
from workbench.causal.scientists import baselines
from workbench.causal.screens.quality import ScreenQuality
from workbench.causal.select import choose_learner
from workbench.core.errors import require_choice
from workbench.core.hypothesis import Hypothesis
from workbench.core.inquiry import Inquiry
from workbench.core.records import Review, Verdict
from workbench.core.result import Display, Result, table_html
from workbench.core.text import counted, listed
from workbench.files.table import file_notices
from workbench.graphs.equivalence import consistent_extension
from workbench.graphs.formats import save_graph
from workbench.ledger.calls import revise
from workbench.ledger.ledger import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_EDGES_SHOWN = 10


class GraphFit(Result, ScreenQuality, Inquiry[GraphClaim]):
    """A learnt causal network. `test(fit.hypothesis)` has the reviewer judge it.

    Attributes
    ----------
    graph : DiGraph
        One directed acyclic graph. `network` also has the loops, and each edge's attributes.
    table : DataFrame
        The rows that were learnt from. Of a whole AnnData, they are sums by guide and replicate.
    analysis : Analysis
        The table as it was understood, with its effects.

    Examples
    --------
    >>> import workbench as wb
    >>> from workbench.causal import knock_out_screen
    >>> fit = wb.learn_graph(knock_out_screen(wb.envs.GeneCircuit(4, budget=wb.envs.Budget())))
    >>> list(fit.edges.columns[:5])
    ['cause', 'effect', 'probability', 'sign', 'weight']
    """

    claim_type = GraphClaim

    def __init__(
        self, run: Run, new: Any, arguments: dict[str, Any], replace: Replace = None
    ) -> None:
        super().__init__(run)
        self._arguments = arguments
        frame = None if new is None else table_of(new, arguments)
        tables, evidence = gather(run, frame, replace)
        self.table: pd.DataFrame = (
            tables[0] if len(tables) == 1 else pd.concat(tables, ignore_index=True)
        )
        self.analysis = analysis_of(self.table, [len(table) for table in tables], arguments)
        self._citations = tuple(record.id for record in evidence)
        self._baseline = None
        if self.method in baselines.ALL_METHODS:
            self._baseline = baselines.baseline_network(self.method, self.analysis)
        self.graph: nx.DiGraph = (
            consistent_extension(self._baseline.graph) if self._baseline else self.model.graph
        )
        rationale = f"The best graph found for {len(self.table):,} rows."
        proposal = Hypothesis(
            GraphClaim.of(self.graph),
            self._citations,
            proposer=self.method,
            rationale=rationale,
            refuted_if=REFUTED_IF,
        )
        with self.ledger.transaction():  # a table that could not be learnt from is not kept
            keep_tables(run, evidence)
            self.notify("table", [note for table in tables for note in file_notices(table)])
            self.notify("adjustment", self.adjustments)
            (self._proposal,) = self.admit([proposal])

    # The answer

    @property
    def method(self) -> str:
        return str(self._arguments["method"])

    @cached_property
    def model(self) -> CausalModel:
        """The learner that was chosen. A baseline needs one only for a review or a prediction."""
        return choose_learner(self.analysis, self.method)

    @property
    def learner(self) -> str:
        """ "rows", "responses" or "courses", or else the baseline's name."""
        return self.method if self._baseline else self.model.name

    @property
    def hypothesis(self) -> Hypothesis[GraphClaim]:
        """The claim that `graph` holds all the direct links."""
        return self.current(self._proposal)

    @property
    def verdict(self) -> Verdict:
        return self.hypothesis.verdict

    @property
    def reason(self) -> str:
        return self.hypothesis.reason

    @property
    def effects(self) -> pd.DataFrame:
        """Each perturbation's effect on each variable, in the variable's own units.

        `low` and `high` are a 95% interval, and `q` is the false discovery rate.
        `log2_fold_change` is NaN for a variable that can be negative, or if most can. In a time
        course there is a row for each `time`.
        """
        return self.analysis.effects.table()

    @property
    def unexplained(self) -> pd.DataFrame:
        """The clear responses that no likely path explains, clearest first.

        Each has its `perturbation`, `variable`, `effect` and `q`, and the `cause` acted on.
        """
        return unexplained_table(self.analysis, self.network)

    @property
    def perturbed(self) -> dict[str, list[str]]:
        """Each node that was acted on, with the names of its perturbations in `effects`."""
        found: dict[str, list[str]] = {}
        for perturbation in self.analysis.study.design.perturbations:
            found.setdefault(perturbation.cause, []).append(perturbation.name)
        return found

    @property
    def spreads(self) -> dict[str, float]:
        """The standard deviation of each variable that holds numbers."""
        study = self.analysis.study
        numbers = (name for name, column in study.columns.items() if not column.levels)
        return {name: float(np.nanstd(study.readings(name), ddof=1)) for name in numbers}

    @property
    def allows_loops(self) -> bool:
        """Whether there are perturbations or times to judge a feedback loop by."""
        return bool(self.analysis.study.design.perturbations or self.analysis.study.course)

    @property
    def required(self) -> list[Edge]:
        return self.analysis.required

    @property
    def forbidden(self) -> list[Edge]:
        return list(self.analysis.stated["forbidden"].edges)

    @property
    def edges(self) -> pd.DataFrame:
        """The network's edges, likeliest first.

        `weight` is the change in the effect for a unit rise in the cause's activity, with a 95%
        interval. `basis` says what the edge rests on, and `kind` is "directed", "loop" or
        "undirected".
        """
        return self._network.edges.copy()

    @property
    def network(self) -> nx.DiGraph:
        """A DiGraph with the attributes in `edges`. It may hold loops."""
        return self._network.graph

    @property
    def edge_probabilities(self) -> pd.DataFrame:
        """Causes are rows. A baseline gives 1 to its edges, and 0.5 each way if undirected."""
        return self._network.edge_probabilities

    @property
    def loops(self) -> list[list[str]]:
        """Feedback loops, each as its variables in order."""
        return self._network.loops

    @property
    def unsettled(self) -> list[Edge]:
        """The edges of `graph` that could point either way."""
        return self._network.unsettled_in(self.graph)

    @property
    def confounded(self) -> list[Edge]:
        """Pairs that stay dependent, although intervening on either does not move the other."""
        return self._baseline.confounded if self._baseline else self.model.confounded

    @property
    def adjustments(self) -> list[str]:
        """What the learner did to the data."""
        if not self._baseline:
            return self.model.adjustments
        return [*self.analysis.notes, *dataset_of(self.analysis.study).adjustments]

    # What to do with it

    def next_experiments(self, count: int = 5, **options: Any) -> pd.DataFrame:
        """A ranked batch, in which each experiment adds most for its cost to those above it.

        Parameters
        ----------
        count : int
        manipulable : list or mapping, optional
            The variables that can be acted on, or the values that each can be set to. By default
            a screen is offered knock-outs, its own treatments and pairs of them.
        costs : mapping, optional
            The cost of acting on a variable, where it is not 1.
        rows : int
            The size of an experiment, 50 by default.

        Returns
        -------
        DataFrame
            The `variable`, its `value`, the expected information in `bits`, the `cost`, `why`,
            and the `experiment` in words. For a time course, also the `times` to sample at.
        """
        return self.model.next_experiments(count, **options)

    def predict(
        self,
        clamps: Mapping[str, Any] | str,
        *,
        level: float = 0.95,
        times: Sequence[float] | None = None,
    ) -> pd.DataFrame:
        """Predict an intervention.

        Parameters
        ----------
        clamps : mapping or str
            Values, as in ``{"TP53": 0}``, or labels, as in ``"mek+egf"``.
        level : float
            The coverage of the interval.
        times : sequence of float, optional
            In a time course, the times to predict. By default, the last that was measured.

        Returns
        -------
        DataFrame
            Each variable's `mean`, its change as `effect`, and `low` and `high` bounds on that
            change. A category has a row such as ``smoker=yes`` for the chance of each label.
            With `times`, the index is the time and the variable.
        """
        return self.model.predict(clamps, level=level, times=times)

    def courses(self, variable: str) -> pd.DataFrame:
        """A variable's `measured` and `predicted` course in each `series`, by `time`.

        Each prediction is of one step, from the readings before it.
        """
        return self.model.courses(variable)

    def validate(self, folds: int = 5) -> pd.DataFrame:
        """Cross-validate over perturbations: learn again without some, and predict them.

        Returns
        -------
        DataFrame
            A row for the network, no change, the mean response and ridge regression. `error` is
            the squared error as a share of no change's. A time course holds out series, and has
            a ridge autoregression beside the network and no change.
        """
        return self.model.validate(folds)

    def add(self, frame: Any, *, replace: Replace = None) -> "GraphFit":
        """Learn again with new results, in the same run. They count as a batch of their own."""
        added: GraphFit = revise(self.run, frame=frame, replace=replace)
        return added

    def refit(self, **changes: Any) -> "GraphFit":
        """Learn again with other `required`, `forbidden`, `tiers`, `prior` or `min_effect`."""
        for name in changes:
            require_choice(
                "argument", name, ["required", "forbidden", "tiers", "prior", "min_effect"]
            )
        refitted: GraphFit = revise(self.run, **changes)
        return refitted

    def summary(self) -> str:
        """The answer in a few sentences."""
        edges, study = self.edges, self.analysis.study
        links = edges[(edges.kind != "undirected") | (edges.cause < edges.effect)]
        sure = edges[edges.probability >= self.analysis.settings.sure]
        data = (
            counted(study.pooled.cells.sum(), "cell")
            if study.pooled
            else counted(study.rows, "row")
        )
        if study.design.perturbations:
            data += f" and {counted(len(study.design.perturbations), 'perturbation')}"
        parts = [
            f"{counted(len(links), 'link')} among {len(self.graph):,} variables, {len(sure):,} of "
            f"them sure, from {data}."
        ]
        verbs = {1: "raises", -1: "lowers", 0: "acts on"}
        if len(sure):
            top = (f"{e.cause} {verbs[e.sign]} {e.effect}" for e in sure[:3].itertuples())
            parts.append(f"The surest: {listed(top)}.")
        if loops := self.loops:
            parts.append(
                f"Feedback: {listed((' → '.join([*loop, loop[0]]) for loop in loops), 2)}."
            )
        if self.confounded:
            parts.append(
                f"A hidden cause joins {listed((f'{a}–{b}' for a, b in self.confounded), 3)}."
            )
        if count := len(self.unexplained):
            parts.append(f"No path explains {counted(count, 'clear response')}.")
        if not self._baseline:
            parts.append(self.model.choice)
        if self.hypothesis.review:
            parts.append(f"Verdict: {self.verdict}. {self.reason}")
        return " ".join(parts)

    def plot(self) -> "Figure":
        """The signed network, a heat map of the effects, and the evidence for the top edges."""
        from workbench.causal.plots import overview_figure

        return overview_figure(self)

    def _save_own_format(self, target: Path) -> Path:
        """Write `network` in the graph format that the suffix names."""
        return save_graph(self.network, target)

    def __repr__(self) -> str:
        return f"<GraphFit by {self.method}: {self.graph.number_of_edges()} edges>"

    def _display(self) -> Display:
        return Display(self.summary(), body=[table_html(self.edges[:_EDGES_SHOWN])])

    # As an inquiry

    def check(self, hypothesis: Hypothesis[GraphClaim]) -> Hypothesis[GraphClaim]:
        claim = checked_claim(hypothesis.claim, self.analysis.study.nodes, loops=self.allows_loops)
        return dataclasses.replace(hypothesis, claim=claim)

    def cite(self, claim: GraphClaim) -> tuple[str, ...]:
        return self._citations

    def assess(self, hypothesis: Hypothesis[GraphClaim], **options: Any) -> Review:
        return review_graph(hypothesis.claim.graph, self.model)

    @property
    def _network(self) -> Network:
        return self._baseline or self.model.network
