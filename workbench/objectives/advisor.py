"""The advisor: it proposes one objective at a time, explains it, takes feedback and warns."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from workbench import llm
from workbench.core.errors import InputError
from workbench.core.hypothesis import Hypothesis
from workbench.core.inquiry import DroppedError
from workbench.core.records import GeneratorType
from workbench.core.text import counted, storable
from workbench.ledger.ledger import Run
from workbench.llm.model import ModelLike
from workbench.objectives import context, drafting
from workbench.objectives.claim import Objective
from workbench.objectives.document import ObjectiveDocument
from workbench.objectives.edits.nearest import misspellings, nearest
from workbench.objectives.edits.reading import (
    EXAMPLES,
    MAX_FEEDBACK,
    Reading,
    clause_requests,
    read_feedback,
)
from workbench.objectives.edits.trade_offs import aims_of, apply_all, trade_offs
from workbench.objectives.history import Round, Suggestion, differences
from workbench.objectives.prompt import CONTRACT, Revision, prompt_values
from workbench.objectives.registry import UNGROUNDED
from workbench.objectives.revising import Reviser
from workbench.objectives.validation import normalised, validate

_MAX_HINTS = 5


class Advisor(Reviser):
    """An ML objective under discussion, as `advise` returns it.

    `feedback`, `apply`, `edit`, `alternative`, `undo` and `reset` each return a `Round`. `accept`
    locks the objective, as in a preregistration, and `evaluate` then tests it.

    Attributes
    ----------
    objective : Objective
        The current version.
    report : DataReport
    history : list of Round
    outcome : Outcome or None
        The result of the latest evaluation.

    Examples
    --------
    >>> import workbench as wb
    >>> advisor = wb.advise(direction="Predict churn", planning=None)
    >>> _ = advisor.feedback("Use 10 folds")
    >>> advisor.objective.evaluation.folds
    10
    """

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
        head = f"<Advisor (version {self.version}, {state}): {self.objective.statement()}>"
        return "\n".join([head, *self.notices])

    def feedback(self, text: str) -> Round:
        """Act on plain words. A sentence that is not wholly understood changes nothing.

        Parameters
        ----------
        text : str
            One or more sentences, such as "Swap accuracy for F1. Use 10 folds."

        Returns
        -------
        Round
            With its `changes`, the sentences `not_understood`, and `suggestions` for `apply`.

        Examples
        --------
        >>> import workbench as wb
        >>> advisor = wb.advise(direction="Predict churn", planning=None, model="heuristic")
        >>> advisor.feedback("I'd call it a failure if AUC is under 0.75").suggestions[0]
        <Suggestion: Wrong if ROC AUC is no better than 0.75>
        """
        reading = read_feedback(checked_text("Feedback", text), self.report)
        if not (reading.edits or reading.commands or reading.not_understood):
            raise InputError(f"There is no request in that. Try {EXAMPLES}.")
        commands = dict.fromkeys(reading.commands)
        # A command amid words that were not understood may be conditional, so it waits.
        if not reading.not_understood:
            if "undo" in commands:
                self.undo()
            if "reset" in commands:
                self.reset()
            if "alternative" in commands:
                self.alternative()
        if (reading.edits or reading.not_understood) and not self._revise(text, reading):
            return self.history[-1]
        if "acknowledge" in commands:
            told = [f"Acknowledged {counted(len(self.acknowledge()), 'warning')}."]
            self._log("acknowledge", self.hypothesis, messages=told)
        if "continue" in commands:
            self._log("continue", self.hypothesis, messages=["Carrying on."])
        if "accept" in commands:
            try:
                self.accept()
            except InputError as error:
                self._log("blocked", self.hypothesis, feedback=text, messages=[str(error)])
        return self.history[-1]

    def preview(self, text: str) -> list[str]:
        """What `feedback` would do with these words, one line for each edit. Nothing changes.

        Parameters
        ----------
        text : str

        Returns
        -------
        list of str

        Examples
        --------
        >>> import workbench as wb
        >>> wb.advise(direction="Predict churn", planning=None).preview("add AUC, 10 folds")
        ['Add ROC AUC', 'Use 10 folds']
        """
        reading = read_feedback(checked_text("Feedback", text), self.report)
        refused = apply_all(reading.edits, self.objective, self.report)[1]
        made = (e for e in reading.edits if not any(e.said in words for words in refused))
        fate = "goes to the model" if self._model else "changes nothing, and gets buttons"
        return [
            *(edit.label for edit in made),
            *(() if reading.not_understood else map(str.capitalize, reading.commands)),
            *(f"“{said}” cannot be applied" for said in refused),
            *(f"“{said}” {fate}" for said in reading.not_understood),
        ]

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
        requests = context.without_aim(self.brief.direction)
        reading = read_feedback(requests, self.report)
        edited, refused = apply_all(reading.edits, draft, self.report)
        # Prose belongs in a direction. Only a sentence that is partly a request is left unmet.
        unclear = [said for said in reading.not_understood if clause_requests(said, self.report)]
        draft = normalised(drafting.follow(draft, edited, self.brief, self._pinned()))[0]
        if reading.not_understood or requests != self.brief.direction:  # the direction is an idea
            idea = " ".join(self.brief.direction.split()).rstrip(".")
            draft = draft.changed(
                what=f"{idea[0].upper()}{idea[1:]}. In testable form: {draft.what}"
            )
        found, said, _ = self._proposed(draft, draft)
        found = found or self.admit([self._wrapped(draft)])[0]
        offered, told = self._handed_back(unclear, refused, found.claim)
        told += said + ([] if self.brief.grounded else [UNGROUNDED])
        aims = list(aims_of(reading.edits))
        self._log(
            "propose",
            found,
            messages=[found.what, *told],
            aims=aims,
            not_understood=unclear,
            refused=tuple(refused),
            suggestions=offered,
        )

    def _revise(self, text: str, reading: Reading) -> bool:
        """Make a round of it. True if every request was plainly understood and applied."""
        old, edits, unclear = self.hypothesis, reading.edits, reading.not_understood
        edited, refused = apply_all(edits, old.claim, self.report)
        new, changes, told = self._settled(old.claim, edited, "you asked for it", edits)
        found = None
        if unclear and self._model:
            found, said, left = self._proposed(
                None, new, feedback=". ".join(unclear) if edits else text
            )
            told += said
            if found:
                unclear = left
                changes = differences(old.claim, found.claim, found.rationale)
        offered, replies = self._handed_back(unclear, refused, found.claim if found else new)
        told, settled = replies + told, not (refused or reading.not_understood)
        if reading.commands and not settled:
            told.append(f"“{reading.commands[-1]}” was held back until the rest is settled.")
        told += [] if changes or told else ["That was already so. Nothing changed."]
        aims = list(aims_of(edits))
        self._log(
            "feedback",
            found or self._kept(new),
            feedback=text.strip(),
            changes=changes,
            messages=told,
            not_understood=unclear,
            refused=tuple(refused),
            suggestions=offered,
            aims=aims,
            trade_offs=trade_offs(aims, (aim for r in self._since("reset") for aim in r.aims)),
        )
        return settled

    def _handed_back(
        self, unclear: list[str], refused: dict[str, str], objective: Objective
    ) -> tuple[list[Suggestion], list[str]]:
        """The edits to offer for what was not done, and what to say of it."""
        sentences = [*unclear, *refused][:_MAX_HINTS]
        offered = [one for said in sentences for one in nearest(said, objective, self.report)]
        told = list(refused.values())
        for said in unclear:
            mends = misspellings(said, self.report) if said in sentences else ()
            hint = next((message for _, message in mends), "")
            if any(one.said == said for one in offered):
                hint = hint or "Pick an edit that says what you meant."
            hint = hint or f"Try {EXAMPLES}, or edit a field."
            told.append(f"Not understood: “{said}”. That sentence changed nothing. {hint}")
        return offered, told

    def _proposed(
        self,
        default: Objective | None,
        base: Objective,
        feedback: str = "",
        earlier: Iterable[Objective] = (),
    ) -> tuple[Hypothesis[Objective] | None, list[str], list[str]]:
        """The model's revision of `base` or else `default`, what to tell, and what was unclear."""
        start = len(self.audit)
        unclear: list[str] = []

        def read(reply: Revision) -> Iterator[Hypothesis[Objective]]:
            unclear.extend(reply.not_understood)
            revised = drafting.follow(base, reply.applied_to(base), self.brief, self._pinned())
            yield replace(self._wrapped(revised), rationale=" ".join(reply.explanation.split()))

        statements = list(dict.fromkeys(objective.what for objective in earlier))
        admitted = llm.propose(
            self,
            model=self._model or "heuristic",
            contract=CONTRACT,
            values=lambda: prompt_values(self.brief, base, feedback, statements),
            read=read,
            heuristic=lambda: [self._wrapped(default)] if default else [],
            fallback=self._fallback,
        )
        found = admitted[0] if admitted else None
        told = [record.message for record in self.audit[start:]]
        if found and found.generator_type is GeneratorType.LLM:
            told.append(found.rationale)
        return found, told, unclear


def checked_text(what: str, text: object) -> str:
    if not isinstance(text, str) or len(text) > MAX_FEEDBACK:
        raise InputError(f"{what} must be text of at most {MAX_FEEDBACK:,} characters.")
    return storable(text).strip()


def _repeats(objective: Objective, earlier: Iterable[Objective]) -> bool:
    """The same words, or the same experiment in other words."""

    def marks(one: Objective) -> tuple[Any, Any]:
        parts = ([m.name for m in one.metrics], [b.name for b in one.baselines], one.features)
        design = (one.estimator, *map(frozenset, (*parts, one.excluded)))
        return re.findall(r"\w+", one.what.lower()), design

    words, design = marks(objective)
    return any(words == said or design == done for said, done in map(marks, earlier))
