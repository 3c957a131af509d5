"""Executable reports: what notebooks display with, and the runner that executes them."""

from typing import TYPE_CHECKING

from workbench.core.lazy import lazy_exports

if TYPE_CHECKING:
    from workbench.reports.batch import run_batch
    from workbench.reports.display import begin, figure, headline, reproduce, review, say, table
    from workbench.reports.runner import run_report
    from workbench.reports.verification import verify

__getattr__, __dir__ = lazy_exports(__name__)
