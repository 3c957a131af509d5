from .advisor import Advisor as Advisor
from .claim import (
    Baseline as Baseline,
    Criterion as Criterion,
    Evaluation as Evaluation,
    Metric as Metric,
    Objective as Objective,
)
from .context import load_report as load_report
from .document import ObjectiveDocument as ObjectiveDocument, load_objective as load_objective
from .entry import advise as advise
from .evaluate.outcome import Outcome as Outcome, draw_outcome as draw_outcome
from .history import Change as Change, Round as Round, Suggestion as Suggestion
from .profiling.profile import profile as profile
from .profiling.report import (
    DataReport as DataReport,
    Leak as Leak,
    Reliance as Reliance,
    draw_report as draw_report,
)
from .validation import Finding as Finding, Validation as Validation, validate as validate
