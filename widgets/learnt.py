"""What the network editor reads from a `GraphFit`: its edges, their evidence, and a review."""

import base64
from functools import cached_property
from typing import Any

import networkx as nx
import pandas as pd

from workbench.causal.claim import REFUTED_IF, GraphClaim
from workbench.causal.fit import GraphFit
from workbench.causal.plots import edge_evidence
from workbench.core.hypothesis import Hypothesis
from workbench.core.pictures import figure_bytes
from workbench.core.text import plot_text
from workbench.graphs.adjustment import Edge
from workbench.graphs.excerpt import unexplained_pairs

MOST_PERTURBATIONS = 6


class Learnt:
    """A fit, with the tables that are slow to make kept at hand."""

    def __init__(self, fit: GraphFit) -> None:
        self.fit, self.network, self.probabilities = fit, fit.network, fit.edge_probabilities
        self.allows_loops = fit.allows_loops
        self.loops, self.confounded = fit.loops, fit.confounded
        self.causes = {name: row for row, name in enumerate(self.probabilities.index)}
        self._columns = {name: column for column, name in enumerate(self.probabilities.columns)}
        self._chances = self.probabilities.to_numpy()
        self.unexplained = unexplained_pairs(fit.unexplained)

    @cached_property
    def graph(self) -> nx.DiGraph:
        """The learner's answer as one claim: a link of unknown direction is drawn one way."""
        dag = self.fit.graph
        graph = nx.empty_graph(self.network, nx.DiGraph)
        if not self.allows_loops:
            graph.add_edges_from(dag.edges)
            return graph
        for a, b, kind in self.network.edges(data="kind"):
            if kind != "undirected" or not (dag.has_edge(b, a) or graph.has_edge(b, a)):
                graph.add_edge(a, b)
        return graph

    def knowledge(self, mark: str) -> list[Edge]:
        """The edges that the fit was told are "required" or "forbidden"."""
        return self.fit.required if mark == "required" else self.fit.forbidden

    def probability(self, edge: Edge) -> float:
        """0 for a cause that a whole screen did not perturb, as it has no row."""
        row = self.causes.get(edge[0])
        return 0.0 if row is None else float(self._chances[row, self._columns[edge[1]]])

    def link_probability(self, edge: Edge) -> float:
        """That of the edge or, if its direction is unknown, of an edge either way."""
        either = self.network.get_edge_data(*edge, {}).get("kind") == "undirected"
        return min(self.probability(edge) + (self.probability(edge[::-1]) if either else 0), 1.0)

    def attributes(self, edge: Edge) -> dict[str, Any]:
        return {**self.network.get_edge_data(*edge, {}), "probability": self.probability(edge)}

    def strength(self, edge: Edge) -> float | None:
        """An edge's weight in standard deviations of its effect for one of its cause."""
        weight = self.network.get_edge_data(*edge, {}).get("weight")
        cause, effect = (self._spreads.get(name) for name in edge)
        return abs(weight) * cause / effect if weight is not None and cause and effect else None

    def evidence(self, edge: Edge) -> dict[str, Any]:
        """What each perturbation of the cause did to the effect, and the plot of the two."""
        cause, effect = edge
        figure = edge_evidence(self.fit, cause, effect)
        if any(tuple(response[:2]) == edge for response in self.unexplained):
            figure.axes[0].set_title(plot_text(f"{effect} responds to {cause}"), fontsize=9.5)
        plot = figure_bytes(figure, "png")
        names = self.fit.perturbed.get(cause, [])
        effects = []
        if names:
            own = self._effects[self._effects["perturbation"].isin(names)]
            read = (own["variable"] == effect) | own["variable"].str.startswith(f"{effect}=")
            # A time course has a row for each time, of which the clearest is shown.
            key = [column for column in ("perturbation", "time") if column in own]
            clearest = own[read].sort_values("q").drop_duplicates(["perturbation", "variable"])
            itself = own.loc[own["variable"] == cause, [*key, "effect"]]
            rows = clearest[:MOST_PERTURBATIONS].merge(
                itself.rename(columns={"effect": "on_cause"}), how="left", on=key
            )
            effects = rows.to_dict("records")
        return {
            "effects": effects,
            "perturbed": bool(names),
            "plot": f"data:image/png;base64,{base64.b64encode(plot).decode()}",
        }

    def judged(self) -> Hypothesis[GraphClaim]:
        """The learner's own answer, with its verdict."""
        fit, claim = self.fit, GraphClaim.of(self.graph)
        own = fit.hypothesis
        if own.claim != claim:  # `fit.hypothesis` is a DAG, without the loops
            proposal = Hypothesis(claim, own.citations, proposer=fit.method, refuted_if=REFUTED_IF)
            own = fit.current(fit.admit([proposal])[0])
        return own if own.review else fit.test(own)

    @cached_property
    def _effects(self) -> pd.DataFrame:
        return self.fit.effects

    @cached_property
    def _spreads(self) -> dict[str, float]:
        return self.fit.spreads
