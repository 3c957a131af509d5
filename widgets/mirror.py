"""Lets a Board keep its work in a ledger other than the one that its hypotheses came from."""

from collections.abc import Iterable
from typing import Any

from workbench.core.hypothesis import Hypothesis
from workbench.core.inquiry import Inquiry
from workbench.core.ledger import Ledger, Run
from workbench.core.records import Decision, Evidence, Judgement, Proposal, Record


class Detached(Inquiry[Any]):
    """Hypotheses without their bench: they can be refined and decided on, but not tested."""

    def screen(self, hypothesis: Hypothesis[Any]) -> Hypothesis[Any]:
        return hypothesis

    def _judged(self, ids: Iterable[str]) -> list[Hypothesis[Any]]:
        return self.ledger.hypotheses(ids)


def copy_hypotheses(members: Iterable[Hypothesis[Any]], source: Ledger, target: Run) -> None:
    """Bring `target` up to date with these hypotheses, their evidence, verdicts and statuses."""
    members = list(members)
    proposed = {event.hypothesis for event in target.read(Proposal)}
    held = {h.id: h for h in target.ledger.hypotheses(member.id for member in members)}
    notes = {event.hypothesis: event.note for event in source.read(Decision)}
    new = [member for member in members if member.id not in proposed]
    records: list[Record] = [*source.get(Evidence, (c for h in new for c in h.citations)).values()]
    for member in new:
        records += [member.stored(), Proposal(hypothesis=member.id)]
    for member in members:
        known = held.get(member.id, Hypothesis(member.claim))
        if member.review and member.review != known.review:
            records.append(Judgement(hypothesis=member.id, review=member.review))
        if member.status != known.status:
            note = notes.get(member.id, "")
            records.append(Decision(hypothesis=member.id, status=member.status, note=note))
    target.write(*records)
