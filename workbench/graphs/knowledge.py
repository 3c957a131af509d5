"""Background knowledge: edges that must be there, and edges that cannot be."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from workbench.core.errors import InputError, require_choice
from workbench.graphs.convert import as_digraph, require_dag


@dataclass(frozen=True)
class Knowledge:
    """Two boolean matrices with causes as rows."""

    required: NDArray[np.bool_]
    allowed: NDArray[np.bool_]

    @classmethod
    def of(
        cls,
        names: Sequence[Any],
        required: Any = (),
        forbidden: Any = (),
        tiers: Iterable[Iterable[Any]] = (),
    ) -> "Knowledge":
        """Check the parts against each other. No edge may point back to an earlier tier."""
        must, never = as_digraph(required), as_digraph(forbidden)
        tier_of: dict[Any, int] = {}
        for level, tier in enumerate(tiers):
            for name in [tier] if isinstance(tier, str) else tier:
                if tier_of.setdefault(name, level) != level:
                    raise InputError(f"{name!r} is in two tiers. Keep it in one.")
        for name in [*must, *never, *tier_of]:
            require_choice("variable", name, names)
        require_dag(must, "The graph of required edges")
        never.add_edges_from((a, b) for a in tier_of for b in tier_of if tier_of[a] > tier_of[b])
        for cause, effect in must.edges:
            if never.has_edge(cause, effect):
                backwards = tier_of.get(cause, -1) > tier_of.get(effect, len(names))
                clash = "points back to an earlier tier" if backwards else "is also forbidden"
                raise InputError(f"The required edge {cause} → {effect} {clash}. Drop one rule.")
        for graph in (must, never):
            graph.add_nodes_from(names)
        needed, banned = (nx.to_numpy_array(g, names, bool, weight=None) for g in (must, never))
        return cls(needed, ~(banned | needed.T | np.eye(len(names), dtype=bool)))
