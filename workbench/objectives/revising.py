"""Edits to the objective on the table, each of which is a round that can be undone."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from workbench.core.errors import InputError
from workbench.core.hypothesis import Hypothesis
from workbench.core.records import GeneratorType
from workbench.objectives import context, drafting
from workbench.objectives.claim import Objective
from workbench.objectives.edits import table
from workbench.objectives.edits.reading import read_feedback
from workbench.objectives.history import Change, Round, Suggestion, differences, standing
from workbench.objectives.registry import Registry
from workbench.objectives.validation import normalised

ROUNDS_BEFORE_OFFER = 15
OFFER = ("finalise", "reset", "continue")


class Reviser(Registry):
    """The half of the advisor that needs no words understood, and no model."""

    def edit(self, **fields: Any) -> Round:
        """Set any field, as in `edit(k_folds=10, non_goals=[...])`."""
        old = self.objective
        strategy = old.changed(**fields).evaluation.strategy
        switched = strategy != old.evaluation.strategy and "evaluation" not in fields
        base = drafting.with_strategy(old, strategy, self.report) if switched else old
        new, changes, told = self._settled(old, base.changed(**fields), "you edited it")
        kept = self._kept(new)
        if not changes:
            told.append("Nothing changed.")

        return self._log("edit", kept, changes=changes, messages=told)

    def reset(self) -> Round:
        """Go back to the first proposal. The history stays."""
        first = self.ledger.hypotheses([self.history[0].hypothesis])[0]
        changes = differences(self.objective, first.claim, "back to the first proposal")
        return self._log("reset", first, changes=changes)

    def apply(self, edit: Suggestion | str, *arguments: str | float) -> Round:
        """Make one edit: a suggestion that was offered, or one by its name.

        Parameters
        ----------
        edit : Suggestion or str
            One of a round's or a finding's `suggestions`, or a name such as "exclude".
        *arguments
            For a name, the columns, metric or number that the edit takes.

        Returns
        -------
        Round

        Examples
        --------
        >>> import workbench as wb
        >>> advisor = wb.advise(direction="Predict churn", planning=None, model="heuristic")
        >>> turn = advisor.feedback("Keep 20% of the data aside for testing")
        >>> advisor.apply(turn.suggestions[0]).feedback
        'Hold out 20% of the rows for testing'
        >>> advisor.apply("folds", 10).feedback
        'Use 10 folds'
        """
        if not isinstance(edit, Suggestion):
            edit = table.suggestion(self.report, edit, *arguments)
        old = self.objective
        asked = table.applied(edit, old, self.report)
        new, changes, told = self._settled(old, asked, "you picked it", [edit])
        if not changes:
            told.append("That was already so. Nothing changed.")

        kept, label = self._kept(new), edit.label
        return self._log("edit", kept, told, changes=changes, feedback=label, answers=edit.said)

    @property
    def suggestions(self) -> list[Suggestion]:
        """What is still on offer for the latest feedback. More than one may be picked."""
        rounds, objective = standing(self.history)[0], self.objective
        asked = next(turn for turn in reversed(rounds) if not turn.answers)
        results = ((one, table.result(one, objective, self.report)) for one in asked.suggestions)
        return [one for one, new in results if new and (new != objective or asked is rounds[-1])]

    @property
    def can_undo(self) -> bool:
        return len(standing(self.history)[1]) > 1

    def undo(self) -> Round:
        """Take back the latest change. Call it again to go further back. The history stays.

        Returns
        -------
        Round

        Examples
        --------
        >>> import workbench as wb
        >>> advisor = wb.advise(direction="Predict churn", planning=None, model="heuristic")
        >>> _ = advisor.feedback("10 folds")
        >>> advisor.undo().changes[0].brief
        'k_folds: 10 → 5'
        """
        if not self.can_undo:
            raise InputError("There is no change to undo.")
        *_, earlier, last = standing(self.history)[1]
        back = self.ledger.hypotheses([earlier.hypothesis])[0]
        changes = differences(self.objective, back.claim, f"round {last.number} was undone")
        return self._log("undo", back, changes=changes)

    def _settled(
        self, old: Objective, asked: Objective, why: str, edits: Iterable[Suggestion] = ()
    ) -> tuple[Objective, list[Change], list[str]]:
        asked, told = normalised(asked)
        new = drafting.follow(old, asked, self.brief, self._pinned(edits))
        followed = [change.field for change in differences(asked, new, "")]
        return new, differences(old, new, why, followed), told

    def _pinned(self, edits: Iterable[Suggestion] = ()) -> set[str]:
        """The metrics whose thresholds were asked for, now or earlier."""
        said = [
            context.without_aim(self.brief.direction),
            *(r.feedback for r in self._since("reset", "alternative")),
        ]
        earlier = (edit for text in said for edit in read_feedback(text, self.report).edits)
        return {str(e.arguments[0]) for e in (*earlier, *edits) if e.kind == "threshold"}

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
        history = standing(self.history)[0]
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
            told.append(f"This is now version {self.version + 1}.")
            if self._late(hypothesis.claim):
                told[-1] += " Results have been seen, so it is marked as made after the fact."
        turn = Round(
            number=number, action=action, hypothesis=hypothesis.id, messages=(*told,), **more
        )
        self.run.write(turn)
        return turn
