"""The checks behind a verdict."""

from typing import TYPE_CHECKING

from workbench.core.lazy import lazy_exports

if TYPE_CHECKING:
    from workbench.causal.review.verdict import checked_claim, review_graph

__getattr__, __dir__ = lazy_exports(__name__)
