"""What graph files and the editor agree on: attribute names and limits.

A node may have a `role` and a place, `x` and `y`, with y growing downward. An edge may have
`required` and `probability`. The graph's own `forbidden` lists edges that must not be added.
"""

import math
from typing import Any

from workbench.core.errors import InputError

ROLES = ("exposure", "outcome", "adjusted", "unobserved")
MAX_NODES = 5_000
MAX_EDGES = 100_000
MAX_NESTING = 50


def require_size(nodes: int, edges: int) -> None:
    if nodes > MAX_NODES or edges > MAX_EDGES:
        raise InputError(
            f"A graph may have {MAX_NODES:,} nodes and {MAX_EDGES:,} edges. Use a part of it."
        )


def place_of(attributes: dict[str, Any]) -> tuple[float, float] | None:
    """A node's place, if it has a usable one."""
    try:
        x, y = float(attributes["x"]), float(attributes["y"])
    except (KeyError, TypeError, ValueError, OverflowError):
        return None
    return (x, y) if math.isfinite(x) and math.isfinite(y) else None
