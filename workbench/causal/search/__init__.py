"""Searches over orders, exact search and sampling."""

from typing import TYPE_CHECKING

from workbench.core.lazy import lazy_exports

if TYPE_CHECKING:
    from workbench.causal.search.refinement import Posterior, learn

__getattr__, __dir__ = lazy_exports(__name__)
