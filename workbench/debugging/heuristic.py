"""Proposes root causes with no model: chooses among the suspects, and words each from its code."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from workbench.debugging.case import FailureCase
from workbench.debugging.claim import RootCauseClaim
from workbench.debugging.clues import ClueKind
from workbench.debugging.explanations import Explanation, Explanations, outside_cause, unread_frame
from workbench.debugging.ranking import Suspect
from workbench.debugging.source import MODULE
from workbench.debugging.stack import mitigation

MAX_CONFIDENCE = 0.95
FURTHER_EXPLANATION = 0.1
"""The share of a suspect's chance that each further explanation of it is given."""
_SUSPECTS_EXPLAINED = 60
_WORTH_SHOWING = 0.02
_LOOK_ALIKE, _UNREAD_FRAME, _OUTSIDE_CAUSE, _OTHER_COPY = 0.2, 0.3, 0.6, 0.1
"""The most confidence that each of these kinds of cause is given."""
_LIKELY_SUSPECT = 0.1
_MOST_FOR, _MOST_AGAINST, _PARTNERS_TRIED, _FILES_COMPARED = 4, 3, 12, 15
_SHORTEST_PATTERN = 12
"""Characters. A shorter line has look-alikes everywhere."""


@dataclass(frozen=True)
class Depth:
    """How many hypotheses to give, over how many files, and how many steps a plan has."""

    least: int
    most: int
    files: int
    steps: int


DEPTHS = {"quick": Depth(1, 2, 1, 1), "standard": Depth(3, 5, 3, 3), "deep": Depth(5, 8, 5, 3)}


@dataclass(frozen=True)
class Draft:
    claim: RootCauseClaim
    suspect: Suspect | None = None


class Drafter:
    """`fresh` says whether a claim is still open, after what earlier rounds have settled."""

    def __init__(
        self,
        case: FailureCase,
        suspects: Sequence[Suspect],
        depth: str,
        fresh: Callable[[RootCauseClaim], bool],
        later_round: bool,
    ) -> None:
        self.case, self.suspects, self.fresh = case, suspects, fresh
        self.depth, self.deep, self.later_round = DEPTHS[depth], depth == "deep", later_round

    def propose(self, most: int) -> list[Draft]:
        """At most `most` drafts, best first."""
        by_suspect = [
            drafts for s in self.suspects[:_SUSPECTS_EXPLAINED] if (drafts := list(self._drafts(s)))
        ]
        leads = [drafts[0] for drafts in by_suspect]
        by_file = list({_file(draft): draft for draft in reversed(leads)}.values())
        chosen = _ranked(by_file)[: self.depth.files]
        chosen = _ranked([*chosen, *self._outside(), *self._environment(leads)])
        if self.deep:
            small_chance = min([_LOOK_ALIKE, *(draft.claim.confidence for draft in chosen)]) / 2
            look_alikes = (
                look_alike
                for draft in chosen[:2]
                for look_alike in self._pattern(draft, small_chance)
            )
            chosen += [*self._interaction(leads), *islice(look_alikes, 1)]
        others = _ranked([draft for drafts in by_suspect for draft in drafts[1:]])
        for draft in [*leads, *others]:
            wanted = draft.claim.confidence >= _WORTH_SHOWING and draft in leads
            if draft not in chosen and (wanted or len(chosen) < min(self.depth.least, most)):
                chosen.append(draft)
        if most > self.depth.most:  # the reserve, from which a model's answer is made up
            chosen += [draft for draft in [*leads, *others] if draft not in chosen]
        return _ranked(self._varied(_ranked(chosen[:most]), others))

    def _varied(self, chosen: list[Draft], others: list[Draft]) -> list[Draft]:
        """If all are of one category, the last that can be is explained in another way."""
        if len(chosen) < 2 or len({draft.claim.category for draft in chosen}) > 1:
            return chosen
        different = [d for d in others if d.claim.category != chosen[0].claim.category]
        last_first = reversed(list(enumerate(chosen)))
        for place, draft in sorted(last_first, key=lambda pair: (not pair[0], _is_traced(pair[1]))):
            if other := next((d for d in different if d.suspect is draft.suspect), None):
                claim = other.claim.model_copy(update={"confidence": draft.claim.confidence})
                return [*chosen[:place], replace(other, claim=claim), *chosen[place + 1 :]]
        return [*chosen[:-1], *different[:1]]

    def _drafts(self, suspect: Suspect) -> Iterator[Draft]:
        chance = suspect.chance
        for explanation in Explanations(self.case, suspect):
            if self.fresh(claim := self._claim(explanation, suspect, chance)):
                yield Draft(claim, suspect)
                chance *= FURTHER_EXPLANATION

    def _claim(
        self, explanation: Explanation, suspect: Suspect | None, chance: float, **fields: Any
    ) -> RootCauseClaim:
        plan, repository = list(explanation.plan), self.case.repository
        if test := next(iter(self.case.failing_tests), None):
            plan.append(f"After a fix, rerun {test.file}::{test.name.replace('.', '::')}.")
        supporting = [f"The error is {self.case.error.signature}."]
        if suspect:
            unit = suspect.unit
            fields["cell" if unit.file in repository.cells else "file"] = unit.file
            fields["function"] = None if unit.name == MODULE else unit.name
            fields["quotation"] = repository[unit.file].quote(explanation.line)
            strongest = {clue.kind: clue for clue in reversed(suspect.clues)}
            supporting = [clue.sentence for clue in suspect.clues if strongest[clue.kind] is clue]
        return RootCauseClaim(
            cause=explanation.cause,
            category=explanation.category,
            line=explanation.line or None,
            confidence=float(f"{min(chance, MAX_CONFIDENCE):.2g}"),
            ease=explanation.ease,
            evidence_for=tuple(supporting[:_MOST_FOR]),
            evidence_against=tuple(self._against(explanation, suspect))[:_MOST_AGAINST],
            plan=tuple(plan[: self.depth.steps]),
            confirms_if=explanation.confirms_if,
            disproves_if=explanation.disproves_if,
            **fields,
        )

    def _against(self, explanation: Explanation, suspect: Suspect | None) -> Iterator[str]:
        case = self.case
        if suspect:
            unit, kinds = suspect.unit, {clue.kind for clue in suspect.clues}
            name = unit.label
            place = next((place for place in case.places if place.unit == unit), None)
            if place and (reason := mitigation(case.resolver, place)):
                yield reason
            if case.places and ClueKind.FRAME not in kinds:
                yield f"{name} is in no frame of the traceback."
            if kinds <= {ClueKind.WORDS, ClueKind.PASSAGE, ClueKind.TOPIC, ClueKind.TEST_NAME}:
                yield f"Only shared words tie {name} to the failure."
            if case.spectrum and ClueKind.COVERAGE not in kinds:
                yield f"The coverage file shows no failing test running {name}."
            if case.history.commits and ClueKind.CHANGE not in kinds:
                yield f"No recent change to {name} was found."
            if rival := next((s.unit for s in self.suspects if s is not suspect), None):
                yield f"The evidence also fits {rival.label}."
        yield f"Nothing has yet excluded this: {explanation.disproves_if}"

    def _open(
        self, explanation: Explanation, suspect: Suspect | None, chance: float, **fields: Any
    ) -> list[Draft]:
        claim = self._claim(explanation, suspect, chance, **fields)
        return [Draft(claim, suspect)] if self.fresh(claim) else []

    def _outside(self) -> list[Draft]:
        """A cause that the error names, when no frame of the project can carry it."""
        explanation = None if self.case.places else outside_cause(self.case)
        if explanation is None and not self.suspects:
            explanation = unread_frame(self.case)
            return self._open(explanation, None, _UNREAD_FRAME) if explanation else []
        best = max((suspect.chance for suspect in self.suspects), default=0)
        # Someone who wrote a report about this code has usually looked at their setup already.
        chance = (
            best / 2
            if best > _LIKELY_SUSPECT and self.case.reported
            else min(_OUTSIDE_CAUSE, 1 - best)
        )
        return self._open(explanation, None, chance) if explanation else []

    def _environment(self, leads: list[Draft]) -> list[Draft]:
        """Once checks of the code have failed, the code that ran may not be this code."""
        if not self.later_round:
            return []
        for lead in leads[:1]:
            if lead.suspect and lead.claim.file:
                explanation = Explanations(self.case, lead.suspect).other_copy()
                return self._open(
                    explanation, lead.suspect, min(_OTHER_COPY, lead.claim.confidence / 2)
                )
        return []

    def _interaction(self, leads: list[Draft]) -> list[Draft]:
        """The best suspect and one that it calls, or that calls it."""
        suspects = [lead.suspect for lead in leads[:_PARTNERS_TRIED] if lead.suspect]
        for other in suspects[1:]:
            for caller, callee in ((suspects[0], other), (other, suspects[0])):
                source, name = self.case.repository[caller.unit.file], callee.unit.name
                call = re.compile(rf"\b{re.escape(callee.unit.short_name)}\(")
                for line, _ in filter(lambda row: call.search(row[1]), source.body(caller.unit)):
                    outer = caller.unit.label
                    explanation = Explanation(
                        "data_flow",
                        f"{outer} and {name} are each sound alone, but disagree about what "
                        f"crosses between them at line {line}.",
                        (
                            f"Record the arguments and the result at {caller.unit.file}:{line}.",
                            f"Compare them with what {name} documents and its other callers pass.",
                        ),
                        f"Adapting either {outer} or {name} removes the failure.",
                        "Both sides expect the same types, order and units.",
                        line,
                        "hard",
                    )
                    chance = other.chance * min(suspects[0].chance, 0.5) / 2
                    return self._open(explanation, caller, chance, scope="interaction")
        return []

    def _pattern(self, draft: Draft, chance: float) -> list[Draft]:
        """Another place with this hypothesis's line, or the same line in other names."""
        if draft.suspect is None or not draft.claim.line:
            return []
        lead, unit, repository = draft.claim, draft.suspect.unit, self.case.repository
        code = repository[unit.file].code[(lead.line or 1) - 1].strip()[:200]
        fixed = re.findall(r"\.(\w+)|(\w+)\(", code)
        marks = {"".join(pair) for pair in fixed}
        if len(code) < _SHORTEST_PATTERN or not marks:
            return []
        shape, counts = _shape(code), self.case.resolver.index.counts
        files = [path for path, words in counts.items() if all(mark in words for mark in marks)]
        for file in sorted(files, key=lambda path: path != unit.file)[:_FILES_COMPARED]:
            source, mark = repository[file], max(sorted(marks), key=len)
            for line, text in enumerate(source.code, 1):
                if mark in text and _shape(text[:300]) == shape and source.unit_at(line) != unit:
                    look_alike = source.unit_at(line)
                    explanation = Explanation(
                        lead.category,
                        f"{file}:{line} is written like {lead.location}, and may fail alike.",
                        (f"Give the code at {file}:{line} the input that fails here.",),
                        "It fails there too.",
                        "It handles that input, or can never receive it.",
                        line,
                    )
                    clue = replace(
                        draft.suspect.clues[0],
                        file=file,
                        unit=look_alike,
                        line=line,
                        sentence=f"{file}:{line} has the form of “{lead.quotation}”.",
                    )
                    return self._open(
                        explanation, Suspect(look_alike, chance, (clue,)), chance, scope="pattern"
                    )
        return []


def _shape(code: str) -> str:
    """A line without the names of its variables."""
    return re.sub(r"\s+|(?<![\w.])(?!(?:return|if|for|in|not|raise)\b)\w++(?!\()", "", code)


def _is_traced(draft: Draft) -> bool:
    return bool(draft.suspect and draft.suspect.clue(ClueKind.ORIGIN))


def _file(draft: Draft) -> str | None:
    return draft.claim.file or draft.claim.cell


def _ranked(drafts: list[Draft]) -> list[Draft]:
    return sorted(drafts, key=lambda draft: draft.claim.priority)
