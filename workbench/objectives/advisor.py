"""The advisor: it proposes one objective at a time, explains it, takes feedback and warns."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench import llm
from workbench.core.calls import recorded
from workbench.core.errors import InputError, require_count
from workbench.core.hypothesis import Hypothesis
from workbench.core.inquiry import DroppedError
from workbench.core.ledger import Ledger, LedgerLike, Run
from workbench.core.records import GeneratorType
from workbench.files.table import TableLike
from workbench.files.text import PathLike
from workbench.llm.model import ModelLike
from workbench.objectives import context, drafting, edits
from workbench.objectives.claim import Objective
from workbench.objectives.document import ObjectiveDocument, load_objective
from workbench.objectives.feedback import (
    EXAMPLES,
    MAX_FEEDBACK,
    Reading,
    misspelling,
    read_feedback,
)
from workbench.objectives.history import Change, Round, differences
from workbench.objectives.profiling import profile
from workbench.objectives.prompt import CONTRACT, Revision, prompt_values
from workbench.objectives.registry import UNGROUNDED, Registry
from workbench.objectives.report import DataReport
from workbench.objectives.validation import normalised, validate
from workbench.objectives.wishes import Wish, grant, trade_offs

ROUNDS_BEFORE_OFFER = 15
OFFER = ("finalise", "reset", "continue")
_MAX_HINTS = 5


class Advisor(Registry):
    """Each of `feedback`, `edit`, `alternative` and `reset` returns the `Round` that it made."""

    def __init__(
        self,
        run: Run,
        brief: context.Brief,
        source: ObjectiveDocument | None = None,
        model: ModelLike = None,
        fallback: bool = True,
    ) -> None:
        super().__init__(run, brief, source)
        self._model, self._fallback = llm.resolve_model(model), fallback
        self._barred: list[Objective] = []
        if self.history:
            return
        if source is None:
            self._open()
            return
        with self.ledger.transaction():
            self._log("load", self.propose(source.objective), messages=source.notices)
            self._inherit(source)

    def __repr__(self) -> str:
        state = "locked" if self.lock else "draft"
        return f"<Advisor (version {self.version}, {state}): {self.objective.statement()}>"

    def feedback(self, text: str) -> Round:
        """Act on plain words. Whatever is not understood is said to be so, and changes nothing."""
        reading = read_feedback(_words("Feedback", text), self.report)
        if not (reading.wishes or reading.commands or reading.not_understood):
            raise InputError(f"There is no request in that. Try {EXAMPLES}.")
        commands = dict.fromkeys(reading.commands)
        # A command amid words that were not understood may be conditional, so it waits.
        if not reading.not_understood:
            if "reset" in commands:
                self.reset()
            if "alternative" in commands:
                self.alternative()
        if (reading.wishes or reading.not_understood) and not self._revise(text, reading):
            return self.history[-1]
        if "acknowledge" in commands:
            told = [f"Acknowledged {len(self.acknowledge())} warning(s)."]
            self._log("acknowledge", self.hypothesis, messages=told)
        if "continue" in commands:
            self._log("continue", self.hypothesis, messages=["Carrying on."])
        if "accept" in commands:
            try:
                self.accept()
            except InputError as error:
                self._log("blocked", self.hypothesis, feedback=text, messages=[str(error)])
        return self.history[-1]

    def edit(self, **fields: Any) -> Round:
        """Set any field, as in `edit(k_folds=10, non_goals=[...])`."""
        old = self.objective
        strategy = old.changed(**fields).evaluation.strategy
        switched = strategy != old.evaluation.strategy and "evaluation" not in fields
        base = drafting.with_strategy(old, strategy, self.report) if switched else old
        new, changes, told = self._settled(old, base.changed(**fields), "you edited it")
        kept = self._kept(new)
        told += [] if changes else ["Nothing changed."]
        return self._log("edit", kept, changes=changes, messages=told)

    def alternative(self) -> Round:
        """Another hypothesis, never one that this run has proposed before."""
        old, seen = self.hypothesis, [member.claim for member in self.hypotheses]
        others = drafting.alternatives(self.brief, old.claim)
        fresh = next((other for other in others if not _repeats(other, seen)), None)
        self._barred = seen
        try:
            found, told, _ = self._proposed(fresh, old.claim, earlier=seen)
        finally:
            self._barred = []
        if found is None:
            told.append("There is no alternative that has not been proposed. Edit this one.")
            return self._log("alternative", old, messages=told)
        changes = differences(old.claim, found.claim, "a different hypothesis")
        return self._log("alternative", found, changes=changes, messages=[found.what, *told])

    def reset(self) -> Round:
        """Go back to the first proposal. The history stays."""
        first = self.ledger.hypotheses([self.history[0].hypothesis])[0]
        changes = differences(self.objective, first.claim, "back to the first proposal")
        return self._log("reset", first, changes=changes)

    def check(self, hypothesis: Hypothesis[Objective]) -> Hypothesis[Objective]:
        objective, told = normalised(hypothesis.claim)
        for message in told:
            self.repaired(hypothesis, "weights_normalised", message)
        if hypothesis.generator_type is GeneratorType.LLM:
            if errors := validate(objective, self.report).errors:
                raise DroppedError(errors[0].code, " ".join(error.message for error in errors))
            if _repeats(objective, self._barred):
                raise DroppedError("repeated_proposal", "It repeats an earlier proposal.")
            before = self.objective.excluded if self.history else self.report.leaking
            if back := [
                n for n in self.report.leaking if n in before and n not in objective.excluded
            ]:
                message = f"The model used {', '.join(back)}, which may leak. It stays excluded."
                self.repaired(hypothesis, "leaking_feature", message)
                objective = objective.changed(excluded=[*objective.excluded, *back])
        return replace(hypothesis, claim=objective)

    def _open(self) -> None:
        draft = drafting.first_draft(self.brief)
        reading = read_feedback(self.brief.direction, self.report)
        wished, told = grant(reading.wishes, draft, self.report)
        draft = normalised(drafting.follow(draft, wished, self.brief, self._pinned()))[0]
        if reading.not_understood:  # the direction is an idea, and not only settings
            idea = " ".join(self.brief.direction.split()).rstrip(".")
            draft = draft.changed(
                what=f"{idea[0].upper()}{idea[1:]}. In testable form: {draft.what}"
            )
        found, said, _ = self._proposed(draft, draft)
        found = found or self.admit([self._wrapped(draft)])[0]
        told += said + ([] if self.brief.grounded else [UNGROUNDED])
        aims = [wish.aim for wish in reading.wishes if wish.aim]
        self._log("propose", found, messages=[found.what, *told], aims=aims)

    def _revise(self, text: str, reading: Reading) -> bool:
        """Make a round of it. True if every wish was plainly understood and granted."""
        old, wishes, unclear = self.hypothesis, reading.wishes, reading.not_understood
        wished, refused = grant(wishes, old.claim, self.report)
        new, changes, told = self._settled(old.claim, wished, "you asked for it", wishes)
        found = None
        if unclear and self._model:
            found, said, left = self._proposed(None, new, feedback=text, applied=bool(changes))
            told += said
            if found:
                unclear = left
                changes = differences(old.claim, found.claim, found.rationale)
        told, settled = refused + told, not (refused or reading.not_understood)
        if reading.commands and not settled:
            told.append(f"“{reading.commands[-1]}” was held back until the rest is settled.")
        for place, words in enumerate(unclear):
            hint = misspelling(words, self.report) if place < _MAX_HINTS else ""
            hint = hint or f"Try {EXAMPLES}, or edit a field."
            told.append(f"Not understood: “{words}”. {hint}")
        told += [] if changes or told else ["That was already so. Nothing changed."]
        aims = [wish.aim for wish in wishes if wish.aim]
        self._log(
            "feedback",
            found or self._kept(new),
            feedback=text.strip(),
            changes=changes,
            messages=told,
            not_understood=unclear,
            aims=aims,
            trade_offs=trade_offs(aims, (aim for r in self._since("reset") for aim in r.aims)),
        )
        return settled

    def _settled(
        self, old: Objective, asked: Objective, why: str, wishes: Iterable[Wish] = ()
    ) -> tuple[Objective, list[Change], list[str]]:
        asked, told = normalised(asked)
        new = drafting.follow(old, asked, self.brief, self._pinned(wishes))
        followed = [change.field for change in differences(asked, new, "")]
        return new, differences(old, new, why, followed), told

    def _pinned(self, wishes: Iterable[Wish] = ()) -> set[str]:
        """The metrics whose thresholds were asked for, now or earlier."""
        said = [self.brief.direction, *(r.feedback for r in self._since("reset", "alternative"))]
        earlier = (wish for text in said for wish in read_feedback(text, self.report).wishes)
        return {w.arguments[0] for w in (*earlier, *wishes) if w.edit is edits.set_threshold}

    def _proposed(
        self,
        default: Objective | None,
        base: Objective,
        feedback: str = "",
        earlier: Iterable[Objective] = (),
        applied: bool = False,
    ) -> tuple[Hypothesis[Objective] | None, list[str], list[str]]:
        """The model's revision of `base` or else `default`, what to tell, and what was unclear."""
        start = len(self.audit)
        unclear: list[str] = []

        def read(reply: Revision) -> Iterator[Hypothesis[Objective]]:
            unclear.extend(reply.not_understood)
            revised = drafting.follow(base, reply.applied_to(base), self.brief, self._pinned())
            yield replace(self._wrapped(revised), rationale=" ".join(reply.explanation.split()))

        statements = list(dict.fromkeys(objective.what for objective in earlier))
        request = feedback + "\n(Its plain requests are already applied.)" * applied
        admitted = llm.propose(
            self,
            model=self._model or "heuristic",
            contract=CONTRACT,
            values=lambda: prompt_values(self.brief, base, request, statements),
            read=read,
            heuristic=lambda: [self._wrapped(default)] if default else [],
            fallback=self._fallback,
        )
        found = admitted[0] if admitted else None
        told = [record.message for record in self.audit[start:]]
        if found and found.generator_type is GeneratorType.LLM:
            told.append(found.rationale)
        return found, told, unclear

    def _wrapped(self, objective: Objective) -> Hypothesis[Objective]:
        return Hypothesis(
            objective,
            self.cite(objective),
            proposer="advisor",
            rationale=objective.why,
            refuted_if=" ".join(map(str, objective.falsification)),
            refines=self.history[-1].hypothesis if self.history else None,
        )

    def _kept(self, objective: Objective) -> Hypothesis[Objective]:
        if objective == self.objective:
            return self.hypothesis
        changed = replace(
            self._wrapped(objective), generator_type=GeneratorType.HUMAN, proposer="person"
        )
        return self.admit([changed])[0]

    def _since(self, *actions: str) -> list[Round]:
        history = self.history
        marks = (place for place, turn in enumerate(history) if turn.action in actions)
        return history[max(marks, default=-1) + 1 :]

    def _log(
        self,
        action: str,
        hypothesis: Hypothesis[Objective],
        messages: Iterable[str] = (),
        **more: Any,
    ) -> Round:
        counted = ("feedback", "edit", "alternative")
        history, told = self.history, list(messages)
        number = (history[-1].number if history else 0) + (action in counted)
        spent = sum(r.action in counted for r in self._since("reset", "continue", "accept"))
        if action in counted and spent + 1 >= ROUNDS_BEFORE_OFFER:
            more["offer"] = OFFER
            told.append(f"That makes {spent + 1} rounds. Say “finalise”, “reset” or “continue”.")
        if more.get("changes") and self.lock:
            late = " Results have been seen, so it is marked as made after the fact."
            told.append(
                f"This is now version {self.version + 1}.{late * self._late(hypothesis.claim)}"
            )
        turn = Round(
            number=number, action=action, hypothesis=hypothesis.id, messages=(*told,), **more
        )
        self.run.write(turn)
        return turn


@recorded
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

    With no table, DATA_REPORT.md in the folder `planning` grounds it; failing that, only your
    `description` does, with a warning. PROJECT.md there gives context. `objective` carries on from
    a saved one. Other arguments go to `profile`.
    """
    direction, description = _words("direction", direction), _words("description", description)
    seed = require_count("seed", seed, 0, 2**32 - 1)
    source = None
    if objective is not None:
        given = ObjectiveDocument(objective) if isinstance(objective, Objective) else objective
        source = given if isinstance(given, ObjectiveDocument) else load_objective(given)
        target = target or source.objective.target or None
        if source.objective.task and not isinstance(table, DataReport):
            profiling.setdefault("task", source.objective.task)
    if isinstance(table, str | Path) and str(table).lower().endswith(".md"):
        table = context.load_report(table)
    elif table is None and (found := _planned(planning, "DATA_REPORT.md")):
        table = context.load_report(found)
    if table is None:
        if not (direction or source):
            raise InputError("Give a table and its target, or a direction= to start from.")
        report = context.described(f"{direction}. {description}", target, profiling.get("task"))
    else:
        report = _report(table, target, direction, seed, profiling)
    notes = _planned(planning, "PROJECT.md")
    project = context.load_project(notes) if notes else context.Project()
    brief = context.Brief(report, table is not None, direction, description, project, seed)
    parameters = {"data": report.digest, "target": report.target, "direction": direction}
    parameters |= {"description": description, "from": source.objective.digest if source else ""}
    started = Ledger.open(ledger).start("objectives", parameters | {"seed": seed}, run)
    return Advisor(started, brief, source, model, fallback)


def _report(
    table: "TableLike | DataReport", target: str | None, direction: str, seed: int, options: Any
) -> DataReport:
    if not isinstance(table, DataReport):
        if target is None:
            table, target = context.target_named(table, direction)
        return profile(table, target, seed=seed, **options)
    if unused := sorted(set(options) - {"task"}):
        raise InputError(f"The report is already made. Give {unused[0]}= to profile().")
    if table.columns and (not table.target or target not in (None, table.target)):
        raise InputError(
            f"The report is about {table.target or 'no target'}. Give the table and its target."
        )
    return table.model_copy(update={"target": target}) if target and not table.target else table


def _planned(folder: PathLike | None, name: str) -> Path | None:
    path = Path(folder).expanduser() / name if folder else None
    return path if path and path.is_file() else None


def _words(what: str, text: object) -> str:
    if not isinstance(text, str) or len(text) > MAX_FEEDBACK:
        raise InputError(f"{what} must be text of at most {MAX_FEEDBACK:,} characters.")
    return text.encode(errors="replace").decode().strip()


def _repeats(objective: Objective, earlier: Iterable[Objective]) -> bool:
    """The same words, or the same experiment in other words."""

    def marks(one: Objective) -> tuple[Any, Any]:
        parts = ([m.name for m in one.metrics], [b.name for b in one.baselines], one.features)
        design = (one.estimator, *map(frozenset, (*parts, one.excluded)))
        return re.findall(r"\w+", one.what.lower()), design

    words, design = marks(objective)
    return any(words == said or design == done for said, done in map(marks, earlier))
