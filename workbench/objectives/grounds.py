"""What the report lets a draft say: its reason, its confidence and its thresholds."""

import math

from workbench.objectives import catalogue
from workbench.objectives.catalogue import MEASURES
from workbench.objectives.claim import Metric, Objective
from workbench.objectives.context import Brief
from workbench.objectives.report import DataReport, Relationship, Reliance


def uses(objective: Objective, column: str) -> bool:
    return column not in objective.excluded and column in (objective.features or [column])


def open_question(objective: Objective, report: DataReport) -> Reliance | None:
    """The column in use that carries much of the signal, unless the user has cleared it."""
    first = next((found for found in report.reliance if uses(objective, found.column)), None)
    cleared = (*objective.known_before, *report.known_before)
    return first if first and first.column not in cleared else None


def related(report: DataReport) -> list[Relationship]:
    barred = {*report.leaking, report.groups, report.split}
    return [r for r in report.relationships if r.q <= 0.05 and r.column not in barred]


def grounds(objective: Objective, report: DataReport) -> list[Relationship]:
    """The related columns in use, less any whose timing is in question."""
    asked = open_question(objective, report)
    used = (found for found in related(report) if uses(objective, found.column))
    return [found for found in used if not asked or found.column != asked.column]


def suggested_metric(name: str, weight: float, objective: Objective, report: DataReport) -> Metric:
    """A metric whose bar is about what the strongest of the `grounds` should reach alone."""
    start = catalogue.chance(name, report, objective.positive_class)
    if start is None:
        return Metric(name=name, weight=weight)
    effects = (abs(found.effect) for found in grounds(objective, report))
    effect = max(effects, default=0.0 if related(report) else 0.3)
    share = min(max(effect**2, 0.05), 0.8)
    gains = {"rmse": 1 - math.sqrt(1 - share), "mae": 1 - math.sqrt(1 - share)}
    gains |= dict.fromkeys(("r2", "mse", "brier", "log_loss", "average_precision", "f1"), share)
    if name == "accuracy" and report.imbalance != "LOW":
        gains[name] = share
    gain = gains.get(name, min(max(0.9 * effect, 0.1), 0.8))
    threshold = float(f"{start + gain * (MEASURES[name].best - start):.3g}")
    return Metric(name=name, threshold=threshold, weight=weight)


def why(objective: Objective, brief: Brief) -> str:
    report, asked = brief.report, open_question(objective, brief.report)
    doubt, other = "", ""
    if asked:
        other = "other "
        doubt = (
            f" No threshold rests on {asked.column}, which carries much of the signal, until you "
            "say when it becomes known."
        )
    if strongest := grounds(objective, report)[:3]:
        listed = ", ".join(f"{found.column} ({found.effect:+.2f})" for found in strongest)
        return (
            f"The thresholds are about what the first of these columns, which are related to "
            f"{report.target or 'the outcome'}, should reach alone: {listed}.{doubt}"
        )
    if report.columns:
        return f"No {other}column alone is clearly related to the target.{doubt}"
    return "It is the first thing to settle. The thresholds are conventions until data are seen."


def confidence(objective: Objective, brief: Brief) -> dict[str, str]:
    report = brief.report
    effect = max((abs(found.effect) for found in grounds(objective, report)), default=0.0)
    scarce = min(report.classes.values(), default=report.rows)
    level = "high" if effect >= 0.5 and scarce >= 100 else "medium" if effect >= 0.2 else "low"
    rows = f"{scarce:,} rows" + (" in the rarest class" if report.classes else "")
    reason = f"The strongest relationship relied on has an effect of {effect:.2f}, with {rows}."
    if not effect:
        reason = "No column that can be relied on is known to be related to the target."
    if not brief.grounded:
        reason = "No data report grounds it: it rests on your description alone."
    return {"confidence": level, "confidence_reason": reason}
