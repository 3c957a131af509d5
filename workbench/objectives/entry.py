"""`advise`: gathers what a proposal starts from, and opens or reopens the advisor."""

from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from workbench.core.errors import InputError, require_count
from workbench.files.table import TableLike, as_frame, file_notices
from workbench.files.text import PathLike
from workbench.ledger.arguments import needs
from workbench.ledger.calls import Arguments, StoredCall, recorded
from workbench.ledger.ledger import Ledger, LedgerLike
from workbench.llm.model import ModelLike
from workbench.objectives import context
from workbench.objectives.advisor import Advisor, checked_text
from workbench.objectives.claim import Objective
from workbench.objectives.document import ObjectiveDocument, load_objective
from workbench.objectives.profiling.report import DataReport
from workbench.objectives.profiling.task import Task


def _document(given: Objective | ObjectiveDocument | PathLike | None) -> ObjectiveDocument | None:
    if isinstance(given, Objective):
        return ObjectiveDocument(given)
    return given if isinstance(given, ObjectiveDocument | None) else load_objective(given)


def _store(arguments: Arguments, advisor: Advisor) -> Arguments:
    """A report or an objective as it was read, since their files go on changing."""
    kept, report = dict(arguments), advisor.report
    planning = arguments.get("planning", ".planning")
    kept["planning"] = planning and str(Path(planning).expanduser().absolute())
    if advisor.brief.grounded and (isinstance(kept["table"], DataReport) or report._task is None):
        kept["table"] = report._task.frame if report._task else None
        kept["report"] = report.model_dump()
    if source := _document(arguments.get("objective")):
        kept["objective"] = TypeAdapter(ObjectiveDocument).dump_python(source)
    return kept


def _reopen(call: StoredCall) -> Any:
    call.convert("objective", ObjectiveDocument)
    if stored := call.arguments.pop("report", None):
        report, table = DataReport.model_validate(stored), call.arguments["table"]
        if table is not None:
            order: tuple[Any, Any] = (report.time or False, report.groups or False)
            report._task = Task.of(table, report.target or None, report.task or None, *order)
            if report._task.digest != report.digest:
                raise needs(call.run, "table", "That is not the table of its report.")
        call.arguments["table"] = report
    return call.again()


@recorded(free=["objective"], store=_store, reopen=_reopen)
def advise(
    table: "TableLike | DataReport | None" = None,
    target: str | None = None,
    *,
    direction: str = "",
    description: str = "",
    objective: "Objective | ObjectiveDocument | PathLike | None" = None,
    planning: PathLike | None = ".planning",
    model: ModelLike = None,
    fallback: bool = True,
    seed: int = 0,
    ledger: LedgerLike = None,
    run: str | None = None,
    **profiling: Any,
) -> Advisor:
    """Propose an objective from a table or its report, from a `direction`, or from both.

    The objective is pre-registered: it is locked by its hash before the model is tested.

    Parameters
    ----------
    table : DataFrame, path or DataReport, optional
        With none, DATA_REPORT.md in `planning` grounds it; failing that, only `description` does.
    target : str, optional
        The column to predict.
    direction, description : str
        What you want to find out, and what the data are, in your own words.
    objective : Objective, ObjectiveDocument or path, optional
        A saved objective to carry on from.
    planning : path or None
        The folder of DATA_REPORT.md, and of PROJECT.md, which gives context.
    model : str or Model, optional
        A language model to advise.
    fallback : bool
        If False, a model that fails raises, and the heuristic does not take over.
    seed : int
    ledger, run : optional
        Where to record. A named `run` is resumed.
    **profiling
        Passed to `profile`.

    Returns
    -------
    Advisor

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> frame = load_diabetes(as_frame=True).frame
    >>> str(advise(frame, "target", planning=None, model="heuristic").objective.evaluation)
    'k-fold, 5 folds, seed 0'
    """
    direction, description = (
        checked_text("direction", direction),
        checked_text("description", description),
    )
    seed = require_count("seed", seed, 0, 2**32 - 1)
    source = _document(objective)
    if source:
        target = target or source.objective.target or None
        if source.objective.task and not isinstance(table, DataReport):
            profiling.setdefault("task", source.objective.task)
    if isinstance(table, str | Path) and str(table).lower().endswith(".md"):
        table = context.load_report(table)
    elif table is None and (found := context.planned(planning, "DATA_REPORT.md")):
        table = context.load_report(found)
    frame = None if isinstance(table, DataReport | None) else as_frame(table)
    if table is None:
        if not (direction or source):
            raise InputError("Give a table and its target, or a direction= to start from.")
        report = context.described(f"{direction}. {description}", target, profiling.get("task"))
    else:
        report = context.report_of(
            table if frame is None else frame, target, direction, seed, profiling
        )
    notes = context.planned(planning, "PROJECT.md")
    project = context.load_project(notes) if notes else context.Project()
    brief = context.Brief(report, table is not None, direction, description, project, seed)
    parameters = {"data": report.digest, "target": report.target, "direction": direction}
    parameters |= {"description": description, "from": source.objective.digest if source else ""}
    started = Ledger.open(ledger).start("objectives", parameters | {"seed": seed}, run)
    advisor = Advisor(started, brief, source, model, fallback)
    if frame is not None:
        advisor.notify("table", file_notices(frame))
    return advisor
