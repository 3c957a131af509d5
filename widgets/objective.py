"""Shows the advisor's objective, and takes edits, feedback and the decision to accept it."""

from pathlib import Path
from typing import Any

from workbench.core.errors import InputError
from workbench.core.ledger import LedgerLike
from workbench.core.records import plain
from workbench.files.text import PathLike
from workbench.objectives import catalogue
from workbench.objectives.advisor import Advisor, advise
from workbench.objectives.document import OBJECTIVE_PATH
from workbench.widgets.view import View, action, table_picture

_SHOWN_ROUNDS = 30


class ObjectiveEditor(View):
    """Refine, accept and test an objective.

    `source` is an advisor, or whatever `advise` takes, along with its other arguments. With the
    same `ledger` and `name`, it carries on where it stopped.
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
        name: str = "objective",
        **options: Any,
    ) -> None:
        if not isinstance(source, Advisor):
            source = advise(source, target, ledger=ledger, run=name, **options)
        elif ledger is not None or target or options:
            raise InputError("The advisor is already made. Give these arguments to advise().")
        self.advisor: Advisor = source
        self._estimator, self._saved = estimator, ""
        super().__init__(source.run)

    @action("Revising")
    def feedback(self, text: str) -> None:
        self.advisor.feedback(text)
        self.refresh()

    @action()
    def edit(self, **fields: Any) -> None:
        self.advisor.edit(**fields)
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
        written = self.advisor.save(path, overwrite=overwrite)
        self._saved = f"Version {self.advisor.version} was written to {written}."
        self.refresh()
        return written

    def describe(self) -> dict[str, Any]:
        advisor = self.advisor
        objective, lock, history = advisor.objective, advisor.lock, advisor.history
        return {
            "objective": plain(objective),
            "proposer": advisor.hypothesis.generator_type,
            "parts": self._described(),
            "findings": advisor.validate().findings,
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

    def _described(self) -> list[tuple[str, list[str]]]:
        return list(self.advisor.objective.outline().items())
