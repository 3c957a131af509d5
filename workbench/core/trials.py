"""A run's experiments, kept with a write-ahead log so that each is paid for once."""

import secrets
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import cloudpickle
import pandas as pd

from workbench.core.budget import Budget
from workbench.core.environment import Environment
from workbench.core.errors import HeldError, LedgerError, RefusedError, UnsavedError
from workbench.core.records import Attempt, BudgetSet, Evidence, Experiment, Request
from workbench.core.text import counted
from workbench.files.text import write_whole
from workbench.ledger.ledger import Run
from workbench.ledger.locks import hold

_UNSAVED: dict[str, pd.DataFrame] = {}
"""By an attempt's token, rows that the ledger could not take, for when no disk can either."""


@dataclass(frozen=True, eq=False)
class Trial:
    """An experiment with its result."""

    request: Request
    rows: pd.DataFrame
    evidence: str
    by: str
    why: str


class TrialLog:
    """Keeps a system, its budget and a run's records in step, whoever else drives the run."""

    def __init__(self, run: Run, system: Environment[Any]) -> None:
        self.run, self.system = run, system
        self.trials: list[Trial] = []
        self._attempts: list[Attempt] = []
        self._holder: int | None = None
        self._lock = threading.RLock()
        self._adopt_budget()
        self.follow()
        if self._unfinished():
            with suppress(HeldError), self.held():  # if it is held, it is still going on
                pass

    def __getstate__(self) -> dict[str, Any]:
        """A system is made of closures, which only cloudpickle can carry."""
        return self.__dict__ | {
            "_holder": None,
            "system": cloudpickle.dumps(self.system),
            "_lock": None,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(
            state, system=cloudpickle.loads(state["system"]), _lock=threading.RLock()
        )

    @contextmanager
    def held(self) -> Iterator[None]:
        """Be the only driver, and first settle whatever the last one left."""
        if self._holder == threading.get_ident():
            yield
            return
        with hold(self.run):
            self._holder = threading.get_ident()
            try:
                self.follow()
                if attempt := self._unfinished():
                    self._settle(attempt)
                    self.follow()
                yield
            finally:
                self._holder = None

    def follow(self, own: bool = False) -> None:
        """Read what others have added, and charge the system for it unless it is our `own`."""
        with self._lock:
            new = self.run.read(Experiment, skip=len(self.trials))
            evidence = self.run.ledger.get(Evidence, (event.evidence for event in new))
            self.trials += [
                Trial(
                    e.request, pd.DataFrame(evidence[e.evidence].columns), e.evidence, e.by, e.why
                )
                for e in new
            ]
            attempts = self.run.read(Attempt, skip=len(self._attempts))
            self._attempts += attempts
            if not own and (new or attempts):
                self._charge()
            if latest := self.run.last(BudgetSet):
                self.system.budget = Budget(**latest.budget)

    @property
    def interrupted(self) -> list[Attempt]:
        return [attempt for attempt in self._attempts if attempt.stage == "interrupted"]

    def requests(self, experiments: int) -> list[Request]:
        """What was paid for up to so many finished experiments, in order."""
        done = [(number, 1, trial.request) for number, trial in enumerate(self.trials)]
        lost = [(a.after_experiments, 0, a.request) for a in self.interrupted]
        paid = sorted(done + lost, key=lambda entry: entry[:2])
        return [request for number, _, request in paid if number < experiments]

    def perform(self, request: Request, by: str, why: str) -> Trial:
        with self.held():
            try:
                self.system.remaining.require(self.system.briefing.cost(request))
            except RefusedError as error:
                self.run.audit("dropped", "refused_experiment", str(error), request)
                raise
            attempt = Attempt(
                token=secrets.token_hex(8),
                stage="begun",
                request=request,
                after_experiments=len(self.trials),
                by=by,
                why=why,
            )
            self.run.write(attempt)  # a ledger that cannot be written stops it here, unpaid
            try:
                rows = self.system.perform(request)
            except Exception as error:  # a kill or Ctrl + C leaves it begun
                self._fail(attempt, error)
                raise
            self._save(attempt, rows)
            self.follow(own=True)
            return self.trials[-1]

    def set_budget(self, budget: Budget, given: dict[str, Any] | None = None) -> None:
        before, last_given = self._budgets()
        with self.run.ledger.transaction():
            used = not budget.exceeds(before)
            self.run.write(BudgetSet(budget=asdict(budget), given=given or last_given, used=used))
            told = f"The budget was changed from {before.in_words()} to {budget.in_words()}."
            self.run.audit("notice", "budget_changed", told)
        self.system.budget = budget

    def _charge(self) -> None:
        paid = Counter(request.model_dump_json() for request in self.system.history)
        for request in self.requests(len(self.trials) + 1):
            paid[key := request.model_dump_json()] -= 1
            if paid[key] < 0:
                self.system.charge(request)

    def _budgets(self) -> tuple[Budget, dict[str, Any]]:
        """The run's budget, and the one that its system came with."""
        if latest := self.run.last(BudgetSet):
            return Budget(**latest.budget), latest.given
        first = self.run.started.parameters["budget"]
        return Budget(**first), first

    def _adopt_budget(self) -> None:
        """A system with a new budget changes the run's. The same system again undoes no raise."""
        current, given = self._budgets()
        if self.system.budget not in (current, Budget(**given)):
            self.set_budget(self.system.budget, asdict(self.system.budget))

    def _unfinished(self) -> Attempt | None:
        return next((a for a in self._attempts[-1:] if a.stage == "begun"), None)

    def _settle(self, attempt: Attempt) -> None:
        if (rows := self._rescued(attempt)) is not None:
            self._save(attempt, rows)
            return
        cost = self.system.briefing.cost(attempt.request)
        told = (
            f"Experiment {attempt.after_experiments + 1}, {self._describe(attempt)}, was "
            f"interrupted before its result was saved. It may have been carried out, so the "
            f"budget is charged {counted(cost.samples, 'row')}, and it may be repeated."
        )
        if again := len(self.interrupted):
            told += f" That makes {again + 1} interruptions."
        with self.run.ledger.transaction():
            self.run.write(attempt.model_copy(update={"stage": "interrupted"}))
            self.run.audit("notice", "interrupted", told, attempt.request)

    def _fail(self, attempt: Attempt, error: Exception) -> None:
        with self.run.ledger.transaction():
            self.run.write(attempt.model_copy(update={"stage": "failed"}))
            if isinstance(error, RefusedError):
                self.run.audit("dropped", "refused_experiment", str(error), attempt.request)
                return
            told = (
                f"Experiment {attempt.after_experiments + 1}, {self._describe(attempt)}, raised "
                f"{type(error).__name__} and gave no rows. It was not charged, and may be repeated."
            )
            self.run.audit("notice", "experiment_failed", told, attempt.request)

    def _save(self, attempt: Attempt, rows: pd.DataFrame) -> None:
        _UNSAVED[attempt.token] = rows
        evidence = Evidence(
            kind="experiment",
            summary=self._describe(attempt),
            details=attempt.request.model_dump(),
            columns=rows.to_dict("list"),
        )
        done = Experiment(
            request=attempt.request, evidence=evidence.id, by=attempt.by, why=attempt.why
        )
        try:
            self.run.write(evidence, done, attempt.model_copy(update={"stage": "done"}))
        except LedgerError as error:
            raise self._rescue(attempt, rows, error) from error
        except KeyboardInterrupt:
            self._rescue(attempt, rows, None)
            raise
        del _UNSAVED[attempt.token]
        for file in self._rescue_files(attempt):
            with suppress(OSError):
                file.unlink()

    def _rescue(self, attempt: Attempt, rows: pd.DataFrame, why: object) -> UnsavedError:
        kept = None
        for file in self._rescue_files(attempt):
            with suppress(OSError):
                write_whole(file, rows.to_csv(index=False).encode())
                kept = file
                break
        where = (
            f"They are kept in {kept}."
            if kept
            else "No disk could take them, so they are kept only in memory, and as this error's "
            "`rows`: do not restart Python."
        )
        return UnsavedError(
            f"Measured but not saved: {counted(len(rows), 'row')} of {self._describe(attempt)}. "
            f"{why} {where} Mend that and resume the run, which will take them in.",
            rows,
            kept,
        )

    def _rescued(self, attempt: Attempt) -> pd.DataFrame | None:
        if attempt.token in _UNSAVED:
            return _UNSAVED[attempt.token]
        for file in filter(Path.is_file, self._rescue_files(attempt)):
            return pd.read_csv(file, engine="pyarrow")  # which reads every float exactly
        return None

    def _rescue_files(self, attempt: Attempt) -> list[Path]:
        """Beside the ledger, and on what is likely to be another disk."""
        path = self.run.ledger.path
        if path is None or not attempt.token.isalnum():
            return []
        name = f"{path.name}-{attempt.token}.unsaved.csv"
        files = [path.with_name(name)]
        with suppress(OSError):  # there is no temporary folder if none can be written
            files.append(Path(tempfile.gettempdir(), name))
        return files

    def _describe(self, attempt: Attempt) -> str:
        return str(self.system.briefing.describe(attempt.request))
