"""A causal graph as a claim."""

from typing import Any, Self

import networkx as nx
from pydantic import Field, field_validator

from workbench.core.hypothesis import Claim
from workbench.graphs.convert import as_digraph

REFUTED_IF = "An intervention moves a variable otherwise than the graph predicts."


class GraphClaim(Claim):
    """These are all the direct causal links among the variables.

    Attributes
    ----------
    nodes : tuple of str
    edges : tuple of (cause, effect)

    Examples
    --------
    >>> GraphClaim(edges=[("dose", "level")]).statement()
    'The 2 variables are joined by 1 causal link, and no others.'
    """

    kind = "causal.graph"

    nodes: tuple[str, ...] = Field(default=(), description="The variables")
    edges: tuple[tuple[str, str], ...] = Field(description="Pairs of cause and effect")

    @field_validator("nodes", "edges")
    @classmethod
    def _in_one_order(cls, members: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(sorted(set(members)))

    @classmethod
    def of(cls, graph: Any) -> Self:
        named = nx.relabel_nodes(as_digraph(graph), str)
        return cls(nodes=tuple(named), edges=tuple(named.edges))

    @property
    def graph(self) -> nx.DiGraph:
        graph = nx.DiGraph()
        graph.add_nodes_from(self.nodes)
        graph.add_edges_from(self.edges)
        return graph

    def statement(self) -> str:
        links = f"{len(self.edges)} causal link{'' if len(self.edges) == 1 else 's'}"
        return f"The {len(self.graph)} variables are joined by {links}, and no others."

    def facts(self) -> dict[str, Any]:
        return {"edges": [f"{cause} → {effect}" for cause, effect in self.edges]}
