"""The causal bench in the one loop."""

from dataclasses import dataclass, replace
from typing import Any

import networkx as nx
import pandas as pd

from workbench.causal.claim import GraphClaim
from workbench.causal.inference.model import CausalModel
from workbench.causal.review.verdict import checked_claim, review_graph
from workbench.causal.scientists.builtin import (
    SCIENTISTS,
    best_experiment,
    left_of,
    model_of,
    table_of,
)
from workbench.core.errors import BudgetError, InputError
from workbench.core.hypothesis import Hypothesis
from workbench.core.loop import Investigation, Plan
from workbench.core.records import Review, Verdict
from workbench.envs.causal_system import CausalBriefing, observe
from workbench.graphs.cycles import without_cycles
from workbench.graphs.scoring import Comparison, compare_graphs, verification_bound


@dataclass(frozen=True)
class Score(Comparison):
    """A run against the hidden truth: its errors, what it used, and its SHD step by step."""

    interventions: int
    samples: int
    verification_bound: int
    curve: tuple[tuple[int, int, float], ...]
    """Interventions used, rows used and the SHD, at each hypothesis."""

    @property
    def steps(self) -> pd.DataFrame:
        return pd.DataFrame(self.curve, columns=["interventions", "samples", "shd"])


class CausalRun(Investigation[GraphClaim, CausalBriefing]):
    """Experiments on a causal system, and the graphs that were proposed for it."""

    claim_type = GraphClaim
    scientists = SCIENTISTS

    def __repr__(self) -> str:
        return f"<CausalRun: {len(self.trials)} experiments, {self.verdict}>"

    @property
    def variables(self) -> list[str]:
        return list(self.environment.briefing.variables)

    @property
    def data(self) -> pd.DataFrame:
        """Every row so far, ready for `learn_graph`."""
        return table_of(self.state)

    @property
    def graph(self) -> nx.DiGraph:
        """The latest hypothesis as one DAG: of each loop, an edge is left out."""
        return without_cycles(self.answer)

    @property
    def answer(self) -> nx.DiGraph:
        """The latest hypothesis, with any loops. It has no edges while there is none."""
        graph = nx.empty_graph(self.variables, nx.DiGraph)
        if latest := self.hypothesis:
            graph.add_edges_from(latest.claim.edges)
        return graph

    @property
    def model(self) -> CausalModel:
        """The posterior given every experiment, whoever chose them."""
        if model := model_of(self.state):
            return model
        raise InputError("There are too few rows to learn from. Run an experiment first.")

    @property
    def edge_probabilities(self) -> pd.DataFrame:
        """The posterior probability of each edge, with causes as rows."""
        return self.model.edge_probabilities

    @property
    def network(self) -> nx.DiGraph:
        """The learner's network, as `GraphFit.network`."""
        return self.model.network.graph

    @property
    def edges(self) -> pd.DataFrame:
        """The learner's edges, as `GraphFit.edges`."""
        return self.model.network.edges.copy()

    @property
    def effects(self) -> pd.DataFrame:
        """Each intervention's effect on each variable, as `GraphFit.effects`."""
        return self.model.effects.table()

    @property
    def loops(self) -> list[list[str]]:
        return self.model.network.loops

    @property
    def confounded(self) -> list[tuple[str, str]]:
        return self.model.confounded

    @property
    def truth(self) -> nx.DiGraph | None:
        """The hidden graph, or None for a system that has none to reveal."""
        reveal = getattr(self.environment, "reveal", None)
        return reveal() if reveal else None

    @property
    def score(self) -> Score | None:
        """None where the truth is not known."""
        if (truth := self.truth) is None:
            return None
        curve = []
        for steps, hypothesis in self.history:
            used = self.spent_by(steps)
            distance = compare_graphs(truth, hypothesis.claim.graph).shd
            curve.append((used.interventions, used.samples, distance))
        return Score(
            **vars(compare_graphs(truth, self.answer)),
            interventions=self.spent.interventions,
            samples=self.spent.samples,
            verification_bound=verification_bound(truth),
            curve=tuple(curve),
        )

    def hint(self) -> Plan:
        """The most informative experiment that the budget allows, and why."""
        remaining = self.environment.remaining
        if remaining.samples == 0:
            raise BudgetError("No rows are left in the budget. Submit your graph.")
        interventions, rows = left_of(self.state)
        rows = max(rows // max(interventions, 1), 1) if rows else min(remaining.samples or 50, 50)
        if remaining.interventions == 0:
            return Plan(observe(rows), "No interventions are left, but more rows still help.")
        return best_experiment(self.state, rows)

    def as_claim(self, answer: Any) -> GraphClaim:
        return answer if isinstance(answer, GraphClaim) else GraphClaim.of(answer)

    def check(self, hypothesis: Hypothesis[GraphClaim]) -> Hypothesis[GraphClaim]:
        loops = self.environment.briefing.loops
        if not (loops or nx.is_directed_acyclic_graph(hypothesis.claim.graph)):
            loops = bool((model := model_of(self.state)) and model.network.loops)
        return replace(
            hypothesis, claim=checked_claim(hypothesis.claim, self.variables, loops=loops)
        )

    def assess(self, hypothesis: Hypothesis[GraphClaim], **options: Any) -> Review:
        if model := model_of(self.state):
            return review_graph(hypothesis.claim.graph, model)
        return Review(verdict=Verdict.INCONCLUSIVE, reason="There are too few rows to test it.")


INVESTIGATION = CausalRun
