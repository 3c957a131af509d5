"""Lets a Board keep its work in a ledger other than the one that its hypotheses came from."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from workbench.core.errors import InputError
from workbench.core.hypothesis import Hypothesis
from workbench.core.inquiry import Inquiry
from workbench.core.records import (
    Call,
    Decision,
    Experiment,
    GeneratorType,
    Judgement,
    Proposal,
    Record,
    RunStarted,
    Status,
    content_id,
)
from workbench.ledger.ledger import Ledger, Run
from workbench.ledger.migrations import verdicts_of_board
from workbench.ledger.replica import Replica

ENOUGH_TO_RECOGNISE = 20


class Detached(Inquiry[Any]):
    """Hypotheses without their bench: they can be refined and decided on, but not tested."""

    def screen(self, hypothesis: Hypothesis[Any]) -> Hypothesis[Any]:
        return hypothesis

    def take(self, members: list[Hypothesis[Any]]) -> None:
        """Record hypotheses as given. A decision that the ledger already holds stands."""
        keys = [member.id for member in members]
        proposed = {event.hypothesis for event in self.run.read(Proposal)}
        judged, decided = self.ledger.latest(Judgement, keys), self.ledger.latest(Decision, keys)
        records: list[Record] = []
        for member in members:
            if member.id not in proposed:
                records += [member.stored(), Proposal(hypothesis=member.id)]
            held = judged[member.id].review if member.id in judged else None
            if member.review and content_id(member.review) != content_id(held):
                records.append(Judgement(hypothesis=member.id, review=member.review))
            if member.status != Status.PENDING and member.id not in decided:
                records.append(Decision(hypothesis=member.id, status=member.status))
        if records:
            self.run.write(*records)

    def _judged(self, ids: Iterable[str]) -> list[Hypothesis[Any]]:
        return self.ledger.hypotheses(ids)


def replica_of(inquiry: Inquiry[Any], store: Ledger) -> Replica:
    """Save an inquiry's run under a name that the same result will find again."""
    replica = Replica(inquiry.run, store, _replica_name(inquiry))
    replica.sync()
    return replica


def earlier_work(inquiry: Inquiry[Any], store: Ledger) -> Inquiry[Any] | None:
    """The diagnosis that `store` holds of the same failure, though its cells or code now differ."""
    found_in = getattr(inquiry, "found_in", None)
    if found_in is None or store.having(RunStarted, [_replica_name(inquiry)]):
        return None
    found: Inquiry[Any] | None = found_in(store)
    return found


def _replica_name(inquiry: Inquiry[Any]) -> str:
    run, call = inquiry.run, inquiry.run.last(Call)
    seeds = sorted(h.id for h in inquiry.hypotheses if h.generator_type != GeneratorType.HUMAN)
    made = [event.evidence for event in run.read(Experiment)]
    return f"{run.started.bench}-{content_id([run.started, call, seeds, made])[:8]}"


def carry_over(inquiry: Inquiry[Any], home: Run, board: Run, touched: list[str]) -> None:
    """Add to `home`, the inquiry's run in the board's ledger, what people did in its forerunners.

    Those are the hypotheses `touched` on this board, and people's own in runs on the same evidence.
    A verdict comes along only if it was reached under the same settings.
    """
    store, own = home.ledger, {member.id: member for member in inquiry.hypotheses}
    call = home.last(Call)
    kin = store.runs_on(call.data) if call else []
    kin += [name for key in list(own)[:ENOUGH_TO_RECOGNISE] for name in store.proposed_in(key)]
    others = (e.hypothesis for name in dict.fromkeys(kin) for e in store.read(Proposal, name))
    keys = [
        member.id
        for member in store.hypotheses(key for key in others if key not in own)
        if member.generator_type is GeneratorType.HUMAN
        and type(member.claim) is getattr(inquiry, "claim_type", None)
        and member.citations
        and set(member.citations) <= set(inquiry.cite(member.claim))
    ]
    keys = list(dict.fromkeys([*keys, *touched]))
    records: list[Record] = [Proposal(hypothesis=key) for key in keys if key not in own]
    untested = [key for key in dict.fromkeys([*own, *keys]) if not (key in own and own[key].review)]
    verdicts = {key: e for key, e in verdicts_of_board(board).items() if key in untested}
    like = None if inquiry.person_judges else replace(home, held_as=inquiry.run.held_as)
    records += (verdicts | store.latest(Judgement, untested, like)).values()
    if records:
        home.write(*records)


def members_of(given: Any, inquiry: Inquiry[Any] | None) -> list[Hypothesis[Any]]:
    if inquiry and (given is None or given is inquiry):
        return inquiry.hypotheses
    members = list(given) if isinstance(given, Iterable) else [given]
    for member in members:
        if not isinstance(member, Hypothesis):
            raise InputError(
                f"A Board shows hypotheses, not a {type(member).__name__}. Give it the result of "
                "a bench, such as wb.explore(table)."
            )
    return members


def origin_of(given: list[Hypothesis[Any]], inquiry: Inquiry[Any] | None) -> str:
    """What tells this board from another. What people add to an inquiry must not change it."""
    if inquiry is None:
        return content_id(sorted(member.id for member in given))
    seeds = sorted(h.id for h in given if h.generator_type != GeneratorType.HUMAN)
    return content_id([seeds, inquiry.run.started])
