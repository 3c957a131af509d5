"""`learn_graph`: a causal graph from any table of observations and interventions."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from workbench.causal.archive import TableUsed, accumulate
from workbench.causal.claim import GraphClaim
from workbench.causal.data.dataset import Dataset, prepare
from workbench.causal.data.labels import column_of_targets
from workbench.causal.inference.model import MIN_EFFECT, CausalModel, Edge
from workbench.causal.review.verdict import checked_claim, review_graph
from workbench.causal.scientists import baselines
from workbench.core.calls import recorded
from workbench.core.errors import InputError, require_choice, require_count
from workbench.core.hypothesis import Hypothesis
from workbench.core.inquiry import Inquiry
from workbench.core.ledger import Ledger, LedgerLike, Run
from workbench.core.records import Review, Verdict
from workbench.files.table import TableLike, as_frame
from workbench.graphs.knowledge import Knowledge

REFUTED_IF = "An intervention moves a variable otherwise than the graph predicts."


@recorded
def learn_graph(
    frame: "TableLike | None" = None,
    intervened: str | None = "intervened",
    *,
    batch: str | None = None,
    interventions: str = "auto",
    required: Any = (),
    forbidden: Any = (),
    tiers: Iterable[Iterable[str]] = (),
    method: str = "bayes",
    min_effect: float = MIN_EFFECT,
    seed: int = 0,
    ledger: LedgerLike = None,
    run: str | None = None,
) -> "GraphFit":
    """Learn a DAG, with each edge's probability.

    The column `intervened` names the variables acted on in each row, and is empty for
    observations; a table without it is all observations. `batch` names a column of batches or
    conditions. `method` is "bayes", "quick", or causal-learn's "pc", "ges" or "boss". `min_effect`
    is about the least partial correlation that is worth an edge. With a `ledger` and a `run` name,
    the table joins those that the run already holds.
    """
    require_choice("method", method, ["bayes", "quick", *baselines.METHODS])
    if not (isinstance(min_effect, int | float) and 0 <= min_effect < 1):
        raise InputError(f"min_effect must be a number from 0 to below 1, not {min_effect!r}.")
    if frame is None and run is None:
        raise InputError("Give a table, or the ledger= and run= of an earlier fit.")
    settings = {
        "intervened": intervened,
        "batch": batch,
        "interventions": interventions,
        "required": list(required) if hasattr(required, "__next__") else required,
        "forbidden": list(forbidden) if hasattr(forbidden, "__next__") else forbidden,
        "tiers": list(tiers),
        "method": method,
        "min_effect": min_effect,
        "seed": require_count("seed", seed),
    }
    started = Ledger.open(ledger).start("causal", {"source": "tables"}, run)
    return GraphFit(started, [], frame, settings, keep_rows=ledger is not None)


class GraphFit(Inquiry[GraphClaim]):
    """What `learn_graph` found. `test(fit.hypothesis)` has the reviewer judge it."""

    claim_type = GraphClaim

    def __init__(
        self,
        run: Run,
        earlier: list[pd.DataFrame],
        new: "TableLike | None",
        settings: dict[str, Any],
        keep_rows: bool,
    ) -> None:
        super().__init__(run)
        self._settings, self._keep_rows = settings, keep_rows
        self._tables, evidence = accumulate(
            run, earlier, None if new is None else as_frame(new), keep_rows
        )
        self.table: pd.DataFrame = pd.concat(self._tables, ignore_index=True)
        self._data = self._prepare()
        rules = (settings[name] for name in ("required", "forbidden", "tiers"))
        self._rules = Knowledge.of(self._data.nodes, *rules)
        self._citations = tuple(record.id for record in evidence)
        self._partial = self._run_baseline() if self.method in baselines.METHODS else None
        self.graph: nx.DiGraph = (
            self.model.graph if self._partial is None else baselines.extension(self._partial)
        )
        proposal = Hypothesis(
            GraphClaim.of(self.graph),
            self._citations,
            proposer=self.method,
            rationale=f"The best graph found for {len(self.table):,} rows.",
            refuted_if=REFUTED_IF,
        )
        with self.ledger.transaction():  # a table that could not be learnt from is not kept
            run.write(*evidence, *(TableUsed(evidence=key) for key in self._citations))
            for note in self.adjustments:
                run.audit("notice", "adjustment", note)
            (self._proposal,) = self.admit([proposal])

    def __repr__(self) -> str:
        return f"<GraphFit by {self.method}: {self.graph.number_of_edges()} edges>"

    @property
    def method(self) -> str:
        return str(self._settings["method"])

    @cached_property
    def model(self) -> CausalModel:
        """Our posterior. For a baseline it is fitted only if a review or a design asks for it."""
        options = {name: self._settings[name] for name in ("min_effect", "seed")}
        return CausalModel(self._data, self._rules, quick=self.method == "quick", **options)

    @property
    def hypothesis(self) -> Hypothesis[GraphClaim]:
        return self.current(self._proposal)

    @property
    def verdict(self) -> Verdict:
        return self.hypothesis.verdict

    @property
    def reason(self) -> str:
        return self.hypothesis.reason

    @property
    def edge_probabilities(self) -> pd.DataFrame:
        """Causes are rows. A baseline gives 1 to its edges, and 0.5 each way if undirected."""
        if self._partial is None:
            return self.model.edge_probabilities
        edges = nx.to_pandas_adjacency(self._partial, self._data.nodes)
        return edges / np.maximum(edges + edges.T, 1)

    @property
    def unsettled(self) -> list[Edge]:
        """The edges of `graph` that could point either way."""
        if self._partial is None:
            return self.model.unsettled
        return [(a, b) for a, b in self.graph.edges if self._partial.has_edge(b, a)]

    @property
    def confounded(self) -> list[Edge]:
        """Pairs that stay dependent, although intervening on either does not move the other."""
        return self.model.confounded if self._partial is None else []

    @property
    def adjustments(self) -> list[str]:
        """What the learner did to the data."""
        return self.model.adjustments if self._partial is None else self._data.adjustments

    def next_experiments(self, count: int = 5, **options: Any) -> pd.DataFrame:
        """A ranked batch. Options: `manipulable`, `costs`, `rows`; see `CausalModel`."""
        return self.model.next_experiments(count, **options)

    def predict(self, clamps: Mapping[str, Any], *, level: float = 0.95) -> pd.DataFrame:
        """The effect of an intervention on each mean, with an interval; see `CausalModel`."""
        return self.model.predict(clamps, level=level)

    def add(self, frame: TableLike) -> "GraphFit":
        """Learn again with new results, in the same run. They count as a batch of their own."""
        return GraphFit(self.run, self._tables, frame, self._settings, self._keep_rows)

    def check(self, hypothesis: Hypothesis[GraphClaim]) -> Hypothesis[GraphClaim]:
        return replace(hypothesis, claim=checked_claim(hypothesis.claim, self._data.nodes))

    def cite(self, claim: GraphClaim) -> tuple[str, ...]:
        return self._citations

    def assess(self, hypothesis: Hypothesis[GraphClaim], **options: Any) -> Review:
        return review_graph(hypothesis.claim.graph, self.model)

    def _prepare(self) -> Dataset:
        table, intervened, batch = self.table, self._settings["intervened"], self._settings["batch"]
        notes = []
        if intervened == "intervened":  # the default, which a table of observations need not have
            intervened = column_of_targets(table[[name for name in table if name != batch]])
            if intervened is not None and intervened.strip().casefold() != "intervened":
                notes.append(f"The column {intervened!r} was read as the variables acted on.")
        if batch is None and len(self._tables) > 1:
            batch = "\0batch"
            sizes = [len(part) for part in self._tables]
            table = table.assign(**{batch: np.repeat(range(len(sizes)), sizes)})
        data = prepare(table, intervened, batch, self._settings["interventions"])
        return replace(data, adjustments=notes + data.adjustments)

    def _run_baseline(self) -> nx.DiGraph:
        if (
            self._rules.required.any()
            or not (self._rules.allowed | np.eye(len(self._data.nodes), dtype=bool)).all()
        ):
            raise InputError('Only the methods "bayes" and "quick" obey background knowledge.')
        data, graph = self._data, nx.DiGraph()
        found = baselines.run_baseline(self.method, data.values.T.copy(), self._settings["seed"])
        graph.add_nodes_from(data.nodes)
        graph.add_edges_from((data.names[a], data.names[b]) for a, b in found.edges)
        return graph
