"""The objectives of one run: which is current, which is locked, and what its test showed."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.core.errors import InputError, require_choice
from workbench.core.hypothesis import Hypothesis
from workbench.core.inquiry import Inquiry
from workbench.core.records import Judgement, Review, Status
from workbench.core.result import Display, Result, paragraph
from workbench.files.text import PathLike
from workbench.ledger.ledger import Run
from workbench.objectives.claim import Objective
from workbench.objectives.context import Brief
from workbench.objectives.document import (
    DRAFT,
    EVALUATED,
    LOCKED,
    OBJECTIVE_PATH,
    ObjectiveDocument,
)
from workbench.objectives.edits.reading import clauses
from workbench.objectives.edits.table import EDITS, result
from workbench.objectives.evaluate.outcome import Outcome
from workbench.objectives.history import (
    Acknowledgement,
    Lock,
    ResultsSeen,
    Round,
    Suggestion,
    differences,
    standing,
)
from workbench.objectives.profiling.report import DataReport
from workbench.objectives.validation import Finding, Validation, validate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from workbench.objectives.evaluate.scoring import Scorer

UNGROUNDED = "No data report grounds this objective. Check it against the data before you trust it."
_UNMET = "This request was never met: "
_STARTS = ("propose", "load", "alternative", "reset")
_WARNING_STATES = ("Acknowledged: ", "Not acknowledged: ")
_WRITTEN_OUT = (
    *("context", "what", "why", "expected_outcome", "justification", "confidence_reason"),
    *("constraints", "non_goals", "falsification"),
)
"""The fields in prose. Their earlier wording would put lapsed reasons in the file."""


class Registry(Result, Inquiry[Objective]):
    """The half of the advisor that keeps the user honest. All its state is in the ledger."""

    claim_type = Objective

    def __init__(self, run: Run, brief: Brief, source: ObjectiveDocument | None = None) -> None:
        super().__init__(run)
        self.brief, self._source = brief, source
        self._evidence = brief.report.evidence()
        run.write(self._evidence)

    @property
    def report(self) -> DataReport:
        return self.brief.report

    @property
    def history(self) -> list[Round]:
        return self.run.read(Round)

    @property
    def hypothesis(self) -> Hypothesis[Objective]:
        """The proposal on the table, with its verdict and status."""
        return self.ledger.hypotheses([self.history[-1].hypothesis])[0]

    @property
    def objective(self) -> Objective:
        return self.hypothesis.claim

    @property
    def lock(self) -> Lock | None:
        """The lock on the current objective, if it was accepted and has not changed since."""
        return self._lock_on(self.objective)

    @property
    def version(self) -> int:
        last = self.run.last(Lock)
        return last.version + (self.lock is None) if last else 1

    @property
    def after_the_fact(self) -> bool:
        """Whether results of another objective, on this table and target, were seen first."""
        lock = self.lock
        return lock.after_the_fact if lock else self._late(self.objective)

    @property
    def outcome(self) -> Outcome | None:
        """The latest test of the current objective."""
        review = self.hypothesis.review
        return Outcome.of(review) if review and self.lock else None

    @property
    def unmet(self) -> dict[str, tuple[Suggestion, ...]]:
        """Each request that was not met, then or since, with the edits that were offered for it."""
        rounds, objective = standing(self.history)[0], self.objective
        found: dict[str, tuple[Suggestion, ...]] = {}
        for turn in rounds:
            found = {} if turn.action == "reset" else found
            found.pop(turn.answers, None)
            for said in turn.unmet:
                found[said] = tuple(
                    one for one in turn.suggestions if one.said == said and one.kind in EDITS
                )

        def made(one: Suggestion) -> bool:
            """Since, in other words. "Keep" held from the start, and a clause is only a part."""
            whole = len(clauses(one.said)) <= max(len(one.arguments), 1)
            held = result(one, objective, self.report) == objective
            return whole and held and one.kind != "include"

        return {said: offered for said, offered in found.items() if not any(map(made, offered))}

    @property
    def notices(self) -> list[str]:
        waiting = (w for w in self.validate().findings if not w.acknowledged)
        asked = [w.message for w in waiting if w.code in ("when_known", "unmet_request")]
        return [*asked, *super().notices]

    def cite(self, claim: Objective) -> tuple[str, ...]:
        return (self._evidence.id,)

    def validate(self) -> Validation:
        """Every finding about the current objective."""
        result = validate(self.objective, self.report)
        findings = list(result.findings)
        if not self.brief.grounded:
            findings.append(Finding(level="warning", code="no_report", message=UNGROUNDED))
        for said, offered in self.unmet.items():
            message = f"{_UNMET}“{said}”."
            findings.append(
                Finding(level="warning", code="unmet_request", message=message, suggestions=offered)
            )
        seen = {event.message for event in self.run.read(Acknowledgement)}
        marked = (f.model_copy(update={"acknowledged": f.message in seen}) for f in findings)
        return replace(result, findings=tuple(marked))

    def acknowledge(self, *codes: str) -> list[Finding]:
        """Note that you have seen the warnings with these codes, or all of them. Returns them."""
        warnings = self.validate().warnings
        for code in codes:
            require_choice("warning", code, [warning.code for warning in warnings])
        chosen = [w for w in warnings if not w.acknowledged and (not codes or w.code in codes)]
        self.run.write(*(Acknowledgement(code=w.code, message=w.message) for w in chosen))
        return chosen

    def decide(
        self, hypothesis: Hypothesis[Objective], status: Status, note: str = ""
    ) -> Hypothesis[Objective]:
        """To accept is to lock, wherever it is done. Errors block it."""
        if status != Status.ACCEPTED:
            return super().decide(hypothesis, status, note)
        objective = hypothesis.claim
        if errors := validate(objective, self.report).errors:
            raise InputError(f"It cannot be accepted yet. {' '.join(e.message for e in errors)}")
        with self.ledger.transaction():
            decided = super().decide(hypothesis, status, note)
            if self._lock_on(objective) is None:
                version = max((lock.version for lock in self.run.read(Lock)), default=0) + 1
                late = self._late(objective)
                self.run.write(Lock(digest=objective.digest, version=version, after_the_fact=late))
                told = [f"Version {version} is locked as {objective.digest[:12]}."]
                if late:
                    told.append("It was made after the fact: results had been seen.")
                unmet = (w for w in self.validate().warnings if w.code == "unmet_request")
                told += [warning.message for warning in unmet if not warning.acknowledged]
                number = self.history[-1].number
                self.run.write(
                    Round(
                        number=number, action="accept", hypothesis=hypothesis.id, messages=(*told,)
                    )
                )
        return decided

    def accept(
        self, hypothesis: Hypothesis[Objective] | None = None, note: str = ""
    ) -> Hypothesis[Objective]:
        """Lock the objective by its hash. Warnings, such as of unmet requests, never block."""
        return super().accept(hypothesis or self.hypothesis, note)

    def evaluate(
        self,
        estimator: Any = None,
        *,
        baselines: Mapping[str, Any] | None = None,
        scorers: "Mapping[str, Scorer] | None" = None,
        prepare: bool | None = None,
    ) -> Outcome:
        """Test a scikit-learn estimator, or the objective's own family, by the locked method.

        `baselines` gives the estimators of the objective's own baselines, by name. `scorers` gives
        functions of (truth, prediction) for metrics that are not built in. Columns are imputed,
        scaled and encoded within each fold, unless the estimator encodes them or `prepare=False`.
        """
        options = {"baselines": baselines, "scorers": scorers, "prepare": prepare}
        review = self.assess(self.hypothesis, estimator=estimator, **options)
        self.run.write(Judgement(hypothesis=self.hypothesis.id, review=review))
        return Outcome.of(review)

    def assess(self, hypothesis: Hypothesis[Objective], **options: Any) -> Review:
        from workbench.objectives.evaluate.evaluation import evaluate

        objective, task = hypothesis.claim, self.report._task
        lock = self._lock_on(objective)
        if lock is None:
            raise InputError("Accept the objective first. It is locked before results are seen.")
        if task is None or not task.target:
            raise InputError(
                "There is no table to test on. Save the objective, then call "
                "advise(table, target, objective=path)."
            )
        if errors := validate(objective, self.report).errors:
            raise InputError(f"It does not fit this table. {' '.join(e.message for e in errors)}")
        outcome = evaluate(objective, task, self.report, **options)
        tried = {
            s.estimator for s in self._seen_results() if s.digest == lock.digest and s.estimator
        }
        self.run.write(
            ResultsSeen(data=self._data, digest=lock.digest, estimator=outcome.estimator)
        )
        return outcome.under(lock, len(tried | {outcome.estimator})).review()

    def plot(self) -> "Figure":
        """The outcome's scores once the objective has been tested, and the data before that."""
        return (self.outcome or self.report).plot()

    def _display(self) -> Display:
        state = f"Version {self.version}, {'locked' if self.lock else 'a draft'}."
        outline = "".join(
            f"<dt>{escape(title)}</dt>{''.join(f'<dd>{escape(line)}</dd>' for line in lines)}"
            for title, lines in self.objective.outline().items()
            if lines
        )
        if self.outcome is None:
            return Display(state, self.objective.statement(), [f"<dl>{outline}</dl>"])
        tested, claim = self.outcome._display(), f"{state} {self.objective.statement()}"
        notes = map(paragraph, [*self.outcome.notices, claim])
        return replace(tested, body=[*tested.body, *notes, f"<dl>{outline}</dl>"])

    def summary(self) -> list[str]:
        """The claim, and the decisions that stand, one to a line."""
        return [self.objective.statement(), *self._decisions()]

    def _decisions(self) -> list[str]:
        """How the objective differs from what was proposed, its warnings and its results.

        The way there plays no part, so nothing that was undone or only said is listed.
        """
        rounds = standing(self.history)[0]
        start = [turn for turn in rounds if turn.action in _STARTS][-1]
        proposed = self.ledger.hypotheses([start.hypothesis])[0].claim
        inherited = self._source.decisions if self._source else ()
        lines = [line for line in inherited if not line.startswith(_WARNING_STATES)]
        changes = differences(proposed, self.objective, "")
        lines += [f"{change.brief}." for change in changes if change.field not in _WRITTEN_OUT]
        for warning in self.validate().warnings:
            if warning.code != "unmet_request":
                seen = warning.acknowledged or f"Acknowledged: {warning.message}" in inherited
                lines.append(f"{'Acknowledged' if seen else 'Not acknowledged'}: {warning.message}")
        for judged in self.run.read(Judgement):
            result = Outcome.of(judged.review)
            lines.append(
                f"Version {result.version}, {result.estimator}: {result.verdict}. {result.reason}"
            )
        return list(dict.fromkeys(" ".join(line.split()) for line in lines))

    def document(self) -> ObjectiveDocument:
        """The current objective as OBJECTIVE.md would hold it."""
        source = self._source or ObjectiveDocument(self.objective)
        lock, seen_results, first = self.lock, self._seen_results(), self.history[0].hypothesis
        tested = lock and any(sighting.digest == lock.digest for sighting in seen_results)
        created = self.ledger.frame("runs", self.run.name)["created"][0]
        metadata = {
            "hypothesis_id": source.metadata.hypothesis_id or first,
            "version": self.version,
            "created": source.metadata.created
            or datetime.fromisoformat(created).astimezone(UTC).isoformat(timespec="seconds"),
            "status": EVALUATED if tested else LOCKED if lock else DRAFT,
            "data_report": self.report._path or source.metadata.data_report,
            "lock": lock.digest if lock else "",
            "results_seen": bool(seen_results),
            "after_the_fact": self.after_the_fact,
        }
        return replace(
            source,
            objective=self.objective,
            metadata=source.metadata.model_copy(update=metadata),
            decisions=tuple(self._decisions()),
        )

    def save(self, path: PathLike = OBJECTIVE_PATH, *, overwrite: bool = False) -> Path:
        """Write OBJECTIVE.md. A different file there is replaced only with `overwrite`."""
        return self.document().save(path, overwrite=overwrite)

    def _inherit(self, document: ObjectiveDocument) -> None:
        """Carry a file's version, lock and knowledge of results into this run."""
        about = document.metadata
        if document.locked or about.version > 1:
            version, digest = (
                (about.version, about.lock) if document.locked else (about.version - 1, "")
            )
            self.run.write(
                Lock(digest=digest, version=version, after_the_fact=about.after_the_fact)
            )
        if about.results_seen or about.after_the_fact:
            own = document.locked and about.status == EVALUATED
            self.run.write(ResultsSeen(data=self._data, digest=about.lock if own else ""))
        if document.locked:
            super().decide(self.hypothesis, Status.ACCEPTED, "Locked in the file.")

    @property
    def _data(self) -> str:
        return f"{self.report.digest or self.run.name}:{self.report.target}"

    def _seen_results(self) -> list[ResultsSeen]:
        # Those of every run, since starting afresh does not unsee a result.
        return [event for event in self.ledger.read(ResultsSeen) if event.data == self._data]

    def _late(self, objective: Objective) -> bool:
        return any(sighting.digest != objective.digest for sighting in self._seen_results())

    def _lock_on(self, objective: Objective) -> Lock | None:
        last = self.run.last(Lock)
        return last if last and last.digest == objective.digest else None
