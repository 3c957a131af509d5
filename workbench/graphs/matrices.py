"""Adjacency matrices: weights with causes as rows, or the edge marks of causal-learn and pcalg."""

from collections.abc import Sequence
from typing import Any

import networkx as nx
import numpy as np

from workbench.core.errors import InputError
from workbench.graphs.attributes import require_size, warn
from workbench.graphs.marks import join, mark_loops

# causal-learn codes the mark at the row's end of an edge, and pcalg the one at the column's.
# causal-learn's 4 and 5 are a tail and an arrowhead of a pair that is also confounded.
_CODES = {
    "causal-learn": {-1: "-", 1: ">", 2: "o", 4: "-", 5: ">"},
    "pcalg": {1: "o", 2: ">", 3: "-"},
}


def coding_of(values: Any) -> str:
    """Marks fill both cells of each pair that is joined, which weights hardly ever do."""
    used = set(np.unique(values).tolist()) - {0, 1}
    if not used or ((values != 0) != (values.T != 0)).any() or values.diagonal().any():
        return "adjacency"
    if used == {2}:
        if not ((values == values.T) & (values != 0)).any():
            return "causal-learn"  # both tools write o-> alike
        raise InputError(
            "This matrix of 1s and 2s may hold weights or either tool's edge marks. Load it as a "
            'file with format="causal-learn", "pcalg" or "adjacency".'
        )
    if -1 in used and used <= set(_CODES["causal-learn"]):
        return "causal-learn"
    return "pcalg" if used <= set(_CODES["pcalg"]) else "adjacency"


def matrix_graph(names: Sequence[Any], values: Any, coding: str | None = None) -> nx.DiGraph:
    guessed, coding = coding is None, coding or coding_of(values)
    if guessed and coding != "adjacency":
        warn(
            f"The matrix is read as {coding}'s edge marks. If it holds weights, load it as a file "
            f'with format="adjacency". format="{coding}" silences this.'
        )
    require_size(0, int(np.count_nonzero(values)) // 2)
    graph = nx.empty_graph(names, nx.DiGraph)
    if coding == "adjacency":
        for i, j in np.argwhere(values):
            weight = float(values[i, j])
            graph.add_edge(names[i], names[j], **({} if weight == 1 else {"weight": weight}))
        return graph
    codes, values = _CODES[coding], values.T if coding == "pcalg" else values
    for i, j in np.argwhere(np.triu((values != 0) | (values.T != 0))):
        near, far = values[i, j], values[j, i]
        if near not in codes or far not in codes:
            raise InputError(
                f"{near:g} and {far:g}, between {names[i]!r} and {names[j]!r}, are not {coding}'s "
                f"edge marks, which are {list(codes)}."
            )
        join(graph, names[i], f"{codes[near].replace('>', '<')}-{codes[far]}", names[j])
        if near > 3:
            join(graph, names[i], "<->", names[j])
    if "confounded" in graph.graph:
        graph.graph["ancestral"] = True
    return mark_loops(graph)
