"""Finds the equation behind measurements, and judges it on measurements that it has not seen."""

from typing import TYPE_CHECKING

from workbench.core.lazy import lazy_exports

if TYPE_CHECKING:
    from workbench.expressions.graph import equation_graph
    from workbench.expressions.parsing import format_expression, parse_expression
    from workbench.laws.claim import LawClaim
    from workbench.laws.display import shown_comparison, shown_parameters
    from workbench.laws.fit import LawFit, fit_law
    from workbench.laws.investigation import LawRun
    from workbench.laws.plots import plot_equation, plot_fit, plot_slices
    from workbench.laws.reviewer import percent
    from workbench.laws.rival_plot import plot_rivals
    from workbench.laws.scoring import LawScore, score_law

__getattr__, __dir__ = lazy_exports(__name__)
