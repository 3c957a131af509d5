"""Reads a DAG as a person gives it."""

from typing import Any

import networkx as nx

from workbench.graphs.convert import as_digraph
from workbench.graphs.formats import parse_graph


def read_dag(graph: Any) -> nx.DiGraph:
    """A graph's text, or anything that `as_digraph` takes. Other strings are paths."""
    is_text = isinstance(graph, str) and any(sign in graph for sign in ("->", "<-", "{", "\n"))
    return parse_graph(graph) if is_text else as_digraph(graph)
