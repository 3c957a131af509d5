"""Shows the advisor's objective, and takes edits, feedback and the decision to accept it."""

import hashlib
from pathlib import Path
from typing import Any

from workbench.core.errors import InputError, LedgerError
from workbench.core.records import plain
from workbench.files.text import PathLike
from workbench.ledger.ledger import Ledger, LedgerLike
from workbench.objectives import catalogue
from workbench.objectives.advisor import Advisor
from workbench.objectives.document import OBJECTIVE_PATH
from workbench.objectives.edits import table
from workbench.objectives.entry import advise
from workbench.objectives.history import Suggestion
from workbench.widgets.view import View, action, table_picture

_SHOWN_ROUNDS = 30


class ObjectiveEditor(View):
    """Refine, accept and test an objective.

    Parameters
    ----------
    source : Advisor, or whatever `advise` takes
    target : str, optional
    estimator : scikit-learn estimator, optional
        What Evaluate tests, in place of the objective's own model family.
    ledger, name : optional
        With the same two, it carries on where it stopped. Without a name, each table and target
        has its own work in the ledger.
    **options
        Passed to `advise`.

    Examples
    --------
    >>> editor = ObjectiveEditor(direction="Predict churn", planning=None, model="heuristic")
    >>> editor.apply("folds", [10])
    >>> editor.advisor.objective.evaluation.k_folds
    10
    """

    assets = ("objective",)
    component = "objectiveEditor"

    def __init__(
        self,
        source: Any = None,
        target: str | None = None,
        *,
        estimator: Any = None,
        ledger: LedgerLike = None,
        name: str | None = None,
        **options: Any,
    ) -> None:
        self._named_by = "run" if isinstance(source, Advisor) else "name"
        if not isinstance(source, Advisor):
            source = _advisor(source, target, ledger, name, options)
        elif ledger is not None or target or options:
            raise InputError("The advisor is already made. Give these arguments to advise().")
        self.advisor: Advisor = source
        self._estimator, self._saved = estimator, ""
        super().__init__(source.run)

    @action("Revising")
    def feedback(self, text: str) -> None:
        self.advisor.feedback(text)
        self.refresh()

    @action(replies=True)
    def preview(self, text: str) -> list[str]:
        return self.advisor.preview(text)

    @action()
    def edit(self, **fields: Any) -> None:
        self.advisor.edit(**fields)
        self.refresh()

    @action()
    def apply(self, kind: str, arguments: list[str | float]) -> None:
        self.advisor.apply(kind, *arguments)
        self.refresh()

    @action()
    def pick(self, suggestion: Suggestion | dict[str, Any]) -> None:
        self.advisor.apply(Suggestion.model_validate(suggestion))
        self.refresh()

    @action()
    def undo(self) -> None:
        self.advisor.undo()
        self.refresh()

    @action()
    def acknowledge(self, code: str) -> None:
        self.advisor.acknowledge(code)
        self.refresh()

    @action()
    def accept(self) -> None:
        self.advisor.accept()
        self.refresh()

    @action("Testing")
    def evaluate(self) -> None:
        self.advisor.evaluate(self._estimator)
        self.refresh()

    @action()
    def save(self, path: PathLike = OBJECTIVE_PATH, overwrite: bool = False) -> Path:
        """Write OBJECTIVE.md. A file that is just as this widget left it is replaced."""
        target = Path(path).expanduser()
        held = _digest(target / "OBJECTIVE.md" if target.is_dir() else target)
        own = any(event.state["file"] == held for event in self.recorded("saved"))
        written = self.advisor.save(path, overwrite=overwrite or own)
        self.record("saved", file=_digest(written), state=self._state())
        self._saved = f"Version {self.advisor.version} was written to {written}."
        self.refresh()
        return written

    def opening_notices(self) -> list[str]:
        return self.run.resumed(self._named_by)

    def describe(self) -> dict[str, Any]:
        advisor = self.advisor
        objective, lock, history = advisor.objective, advisor.lock, advisor.history
        findings = advisor.validate().findings
        found = {finding.message for finding in findings} | set(self.run.resumed())
        return {
            "objective": plain(objective),
            "proposer": advisor.hypothesis.generator_type,
            "parts": self._described(),
            "findings": findings,
            "rounds": [
                {"title": turn.title, "changes": turn.changes, "replies": turn.replies}
                for turn in history[-_SHOWN_ROUNDS:]
            ],
            "offer": history[-1].offer,
            "version": advisor.version,
            "lock": lock.digest[:12] if lock else "",
            "late": advisor.after_the_fact,
            "outcome": advisor.outcome,
            "path": OBJECTIVE_PATH,
            "saved": self._saved,
            "unsaved": bool(lock)
            and self._state() not in (e.state["state"] for e in self.recorded("saved")[-1:]),
            "suggestions": advisor.suggestions,
            "undo": advisor.can_undo,
            "notices": [text for text in advisor.notices if text not in found],
            "edits": [
                [kind, edit.label, edit.kinds(1)]
                for kind, edit in table.EDITS.items()
                if "text" not in edit.takes
            ],
            "options": {k: list(v.items()) for k, v in table.options(advisor.report).items()},
            "choices": {
                "comparison": catalogue.COMPARISONS,
                "strategy": catalogue.STRATEGIES,
                "type": catalogue.BASELINE_TYPES,
                "estimator": ["", *catalogue.ESTIMATORS],
                "confidence": ["low", "medium", "high"],
            },
        }

    def summary(self) -> str:
        return f"version {self.advisor.version}, {'locked' if self.advisor.lock else 'draft'}"

    def picture(self) -> dict[str, str]:
        rows = [(title, " • ".join(lines)) for title, lines in self._described()]
        return table_picture(
            self.advisor.objective.statement(), ["Objective", self.summary()], rows
        )

    def _state(self) -> str:
        """Changes with all that makes a saved file out of date."""
        advisor = self.advisor
        tested = advisor.outcome.attempts if advisor.outcome else 0
        return f"{advisor.objective.digest} {bool(advisor.lock)} {tested}"

    def _described(self) -> list[tuple[str, list[str]]]:
        return list(self.advisor.objective.outline().items())


def _advisor(
    source: Any, target: str | None, ledger: LedgerLike, name: str | None, options: dict[str, Any]
) -> Advisor:
    """Without a name, the first run that these inputs began, or else a new one."""
    run, number = name or "objective", 1
    while True:
        try:
            return advise(source, target, ledger=ledger, run=run, **options)
        except LedgerError:
            if name or run not in Ledger.open(ledger).runs():
                raise
            number += 1
            run = f"objective-{number}"


def _digest(path: Path) -> str:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:
        return ""
