"""From a data report to a falsifiable ML objective, locked before it is put to the test."""

from typing import TYPE_CHECKING

from workbench.core.lazy import lazy_exports

if TYPE_CHECKING:
    from workbench.objectives.advisor import Advisor, advise
    from workbench.objectives.claim import Baseline, Criterion, Evaluation, Metric, Objective
    from workbench.objectives.context import load_report
    from workbench.objectives.document import ObjectiveDocument, load_objective
    from workbench.objectives.history import Change, Round, Suggestion
    from workbench.objectives.outcome import Outcome
    from workbench.objectives.plots import draw_outcome, draw_report
    from workbench.objectives.profiling import profile
    from workbench.objectives.report import DataReport, Leak, Reliance
    from workbench.objectives.validation import Finding, Validation, validate

__getattr__, __dir__ = lazy_exports(__name__)
