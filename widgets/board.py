"""`Board`: the one view of hypotheses, whichever bench they come from."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from workbench.core.errors import InputError, require_choice
from workbench.core.hypothesis import Claim, Hypothesis, UnknownClaim
from workbench.core.inquiry import DroppedError, Inquiry
from workbench.core.progress import track
from workbench.core.records import (
    Audit,
    Evidence,
    Schema,
    Status,
    Verdict,
    content_id,
)
from workbench.ledger.ledger import Ledger, LedgerLike, when
from workbench.ledger.replica import Replica, last_decided
from workbench.widgets import cards, mirror
from workbench.widgets.forms import claim_fields, form_fields, form_values, validated
from workbench.widgets.plots import evidence_view, worded
from workbench.widgets.selection import Filters
from workbench.widgets.view import View, action, table_picture
from workbench.widgets.whole_ledger import WholeLedger

PAGE = 10
PICTURED = 25


class Board(View):
    """Cards for a bench's result, for its `.hypotheses`, or for all those of a `ledger`.

    An inquiry whose `test` needs a person's input offers a pydantic model as `test_form`; the
    Board asks for its fields and passes them as options.

    Parameters
    ----------
    hypotheses : Inquiry or iterable of Hypothesis, optional
        Without it the Board shows the ledger, and reopens a run when it needs that run's data.
    inquiry : Inquiry, optional
        The bench of a sliced or filtered list, to test its members and open their evidence.
    ledger : path or Ledger, optional
        Where the work is saved, with the result's run and data. By default the result's own.
    name : str, optional
        The name of this board's own state, such as its filters.
    run : str, optional
        With a `ledger` alone, the run to show at first.

    Examples
    --------
    >>> Board(ledger=Ledger())
    <Board: no hypotheses>
    """

    assets = ("plots", "board")
    component = "board"

    def __init__(
        self,
        hypotheses: Inquiry[Any] | Iterable[Hypothesis[Any]] | None = None,
        *,
        inquiry: Inquiry[Any] | None = None,
        ledger: LedgerLike = None,
        name: str | None = None,
        run: str | None = None,
    ) -> None:
        if isinstance(hypotheses, Inquiry):
            inquiry = hypotheses
        inquiry = inquiry or getattr(hypotheses, "inquiry", None)
        store = inquiry.ledger if inquiry and not ledger else Ledger.open(ledger)
        if inquiry and store.path and store.path == inquiry.ledger.path:
            store = inquiry.ledger
        if inquiry and hypotheses is inquiry and store is not inquiry.ledger:
            hypotheses = inquiry = mirror.earlier_work(inquiry, store) or inquiry
        whole = hypotheses is None and inquiry is None
        if run is not None and not whole:
            raise InputError("run= chooses among a ledger's runs. Give it with ledger= alone.")
        chosen = {} if run is None else {"run": store.run(run).name, "page": 0}
        given = [] if whole else mirror.members_of(hypotheses, inquiry)
        default = "board" if whole else f"board-{mirror.origin_of(given, inquiry)}"
        self.run = store.start("board", {}, name or default)
        self._whole = WholeLedger(self.run) if whole else None
        self.inquiry = inquiry or self._whole or mirror.Detached(self.run)
        self._order = {member.id: rank for rank, member in enumerate(given)}
        self._decided = last_decided(self._order, store)
        latest = store.names(but=["board"], most=1)
        self._latest_run = store.run(latest[0]).begun if latest else None
        self._replica: Replica | None = None
        self._hidden: set[str] = set()
        if not whole:
            self._restore(given)
            self._catch_up()
        views = self.recorded("browse")
        self.selection = Filters.model_validate((views[-1].state if views else {}) | chosen)
        self._load()
        super().__init__(self.run)

    @property
    def hypotheses(self) -> list[Hypothesis[Any]]:
        """All on the board, with their present verdicts and statuses."""
        self._load()
        return list(self._members.values())

    @property
    def visible(self) -> list[Hypothesis[Any]]:
        """Those that pass the filters, in the chosen order."""
        return self.selection.applied_to(self._members.values())

    @action()
    def browse(self, **changes: Any) -> None:
        """Filter, sort or turn the page: see `Filters` for the names."""
        if changes.get("run"):
            if self._whole is None:
                raise InputError("This board shows one result. Board(ledger=...) has every run.")
            self.run.ledger.run(changes["run"])
        self.selection = validated(Filters, self.selection.model_dump() | {"page": 0} | changes)
        self.record("browse", **self.selection.model_dump())
        self._reload()

    @action()
    def decide(self, id: str, status: str) -> None:
        require_choice("status", status, Status)
        self._act("decide", lambda: self.inquiry.decide(self._member(id), Status(status)))

    @action("Testing")
    def test(self, id: str, typed: Mapping[str, str] | None = None) -> None:
        options = {}
        if model := self._test_form(self._member(id)):
            options = dict(validated(model, form_values(form_fields(model), typed or {})))
        self._act("test", lambda: self.inquiry.test(self._member(id), **options))

    @action("Testing")
    def test_untested(self) -> None:
        """Test every untested hypothesis that passes the filters."""
        try:
            for member in track(self._testable(self.visible), "Testing"):
                self._keep("test", self.inquiry.test(member))
        finally:
            self._reload()

    @action(replies=True)
    def form(self, purpose: str, id: str | None = None) -> list[dict[str, Any]]:
        """The fields to fill in to "propose", "refine" or "test"."""
        old = self._member(id) if id else None
        if purpose == "test":
            return form_fields(self._test_form(old) or Schema)
        source = self._whole.inquiry_for(old) if self._whole else self.inquiry
        model = type(old.claim) if old else self._claim_type()
        if model is None:
            raise InputError("This board has no claim type. Give it the result of a bench.")
        return claim_fields(model, old, source, [h.claim for h in self._members.values()])

    @action("Checking the proposal", replies=True)
    def submit(self, typed: Mapping[str, str], id: str | None = None) -> str:
        """Propose what was typed, or with `id` refine that hypothesis. Returns the new id."""
        values = form_values(self.form("refine" if id else "propose", id), typed)

        def put_forward() -> Hypothesis[Any]:
            if id:
                return self.inquiry.refine(self._member(id), **values)
            model = self._claim_type() or Claim
            reasons = {key: values.pop(key) for key in set(values) - set(model.model_fields)}
            return self.inquiry.propose(model.parse(values), **reasons)

        audited = len(self.inquiry.audit)
        made = self._act("refine" if id else "propose", put_forward)
        for record in self.inquiry.audit[audited:]:
            if record.outcome == "repaired":  # what is tested is not quite what was typed
                self.warn(record.message)
        return self._turn_to(made)

    @action("Testing", replies=True)
    def answer(self, id: str, answers: Mapping[str, bool]) -> str:
        """Answer the referee's questions on a card, as a new version, and test that.

        Parameters
        ----------
        id : str
            The hypothesis.
        answers : mapping
            True or False for each question's key.

        Returns
        -------
        str
            The new version's id.
        """
        member = self._member(id)
        bench: Any = self._whole.inquiry_for(member) if self._whole else self.inquiry
        if not hasattr(bench, "answer"):
            raise InputError("Nothing here can take answers. Give the Board a table's result.")
        return self._turn_to(self._act("answer", lambda: bench.answer(member, dict(answers))))

    @action("Proposing the next round")
    def next_round(self) -> None:
        """On a diagnosis, propose again from what the checks showed. `inquiry` is the new round."""
        if not self._has_rounds():
            raise InputError("Only a diagnosis has rounds. Give the Board what wb.diagnose gave.")
        if self._whole:
            self._whole.next_round()
        else:
            after = self.inquiry.round  # type: ignore[attr-defined]
            self._advance()
            self.record("next_round", after=after)
        self._load()
        order = "newest" if self._whole else self.selection.order  # a ledger shows every round
        self.browse(**Filters(run=self.selection.run).model_dump() | {"order": order})

    @action(replies=True)
    def evidence(self, id: str, start: int = 0) -> list[dict[str, Any]]:
        """A page of the evidence that a hypothesis cites."""
        member = self._member(id)
        cited = member.citations[start : start + PAGE]
        found = self.inquiry.evidence(replace(member, citations=cited))
        absent = Evidence(
            kind="missing",
            summary="This evidence is not in the board's ledger. Pass inquiry= to see it.",
        )
        return [*map(evidence_view, found + [absent] * (len(cited) - len(found)))]

    def describe(self) -> dict[str, Any]:
        visible, dropped = self.visible, self._dropped
        listed = len(dropped if self.selection.tab == "dropped" else visible)
        last = max(listed - 1, 0) // PAGE
        page = min(self.selection.page, last)
        part = slice(page * PAGE, (page + 1) * PAGE)
        runs = self._whole.runs() if self._whole else []
        return {
            "selection": self.selection.model_dump() | {"page": page},
            "pages": last + 1,
            "total": len(self._members),
            "matching": len(visible),
            "untested": len(self._testable(visible)),
            "verdicts": Counter(member.verdict.value for member in self._members.values()),
            "cards": [self._card(member) for member in visible[part]],
            "dropped_count": len(dropped),
            "dropped": [
                {
                    "code": record.code.replace("_", " "),
                    "message": record.message,
                    "subject": worded(record.subject.get("statement", record.subject))[:600],
                }
                for record in dropped[part]
            ],
            "notices": self._notices,
            "settled": self._settled,
            "has_rounds": self._has_rounds(),
            "round": getattr(self.inquiry, "round", None),
            "can_propose": self._claim_type() is not None,
            "can_test": any(map(self._can_test, visible[part] if self._whole else [None])),
            "test_asks": self._test_form(None) is not None,
            "runs": runs,
            "run_data": self._whole.data_names(runs, visible[part]) if self._whole else {},
            "receiver": self._whole and self._whole.receiver(),
        }

    def opening_notices(self) -> list[str]:
        if self._whole and self._latest_run:
            begun = f"whose latest run was begun on {when(self._latest_run)}"
        elif self.run.begun and not (self._whole and not self._members):
            begun = f"where it was begun on {when(self.run.begun)}"
        elif self._decided:
            begun = f"with your decisions up to {when(self._decided)}"
        elif self._whole and self.run.ledger.path:
            return [f"{self.run.ledger.path} is new, and holds no run yet. Check the path."]
        else:
            return []
        path = self.run.ledger.path
        return [
            f"Resumed from {path.name if path else 'its ledger'}, {begun}. Decisions belong to "
            "the ledger, so to start afresh, give another ledger=."
        ]

    def summary(self) -> str:
        counts = Counter(member.verdict for member in self._members.values())
        parts = [f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict]]
        return ", ".join(parts) or "no hypotheses"

    def picture(self) -> dict[str, str]:
        visible = self.visible
        rows = [
            (h.claim.statement(), h.generator_type, h.verdict, h.reason, h.status)
            for h in visible[:PICTURED]
        ]
        caption = f"{len(rows)} of {len(self._members)} hypotheses"
        return table_picture(caption, ("Claim", "Proposed by", "Verdict", "Why", "Status"), rows)

    def _repr_mimebundle_(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        self._load()  # code may have tested or decided since the last click
        return super()._repr_mimebundle_(**options)

    def _load(self) -> None:
        """Read the ledger. Each version of a hypothesis follows the one that it refines."""
        if self._replica:
            self._replica.sync()
        if self._whole:
            self._whole.chosen = self.selection.run
        family = {member.id: member for member in self.inquiry.hypotheses}
        ranks: dict[str, tuple[int, ...]] = {}
        for number, (key, member) in enumerate(family.items()):
            rank = self._order.get(key, len(self._order) + number)
            ranks[key] = (*ranks.get(member.refines or "", ()), rank)
        shown = sorted(set(family) - self._hidden, key=ranks.__getitem__)
        self._family, self._members = family, {key: family[key] for key in shown}
        audit = self.inquiry.audit
        audit += [Audit(**r) for event in self.recorded("dropped") for r in event.state["audit"]]
        self._dropped = [*{content_id(r): r for r in audit if r.outcome == "dropped"}.values()]
        self._notices = self.inquiry.notices
        self._settled = [cards.settled(member) for member in getattr(self.inquiry, "settled", ())]

    def _act(self, name: str, work: Callable[[], Hypothesis[Any]]) -> Hypothesis[Any]:
        try:
            changed = work()
            self._keep(name, changed)
            return changed
        except DroppedError:
            if not self._whole:
                self.record("dropped", audit=self.inquiry.dropped[-1:])
            raise
        finally:
            self._reload()

    def _catch_up(self) -> None:
        """Go on to the round at which this board, or a diagnosis that it saves, was left."""
        for event in self.recorded("next_round"):
            if event.state["after"] == getattr(self.inquiry, "round", None):
                self._advance()
        if self._replica and self._has_rounds():
            self._replica.sync()
            diagnosis: Any = self.inquiry
            for _ in range(diagnosis.round, diagnosis.as_left().round):
                self._advance()

    def _advance(self) -> None:
        self.inquiry = self.inquiry.next_round()  # type: ignore[attr-defined]
        given = self.inquiry.hypotheses
        self._order = {member.id: rank for rank, member in enumerate(given)}
        self._hidden = set()

    def _has_rounds(self) -> bool:
        bench = self._whole.type_of(self._whole.receiver()) if self._whole else self.inquiry
        return hasattr(bench, "next_round")

    def _turn_to(self, made: Hypothesis[Any]) -> str:
        if made not in self.visible:
            self.selection = Filters(order=self.selection.order, run=self.selection.run)
        place = self.visible.index(made) if made in self.visible else 0
        self.browse(page=place // PAGE, tab="hypotheses")
        return made.id

    def _reload(self) -> None:
        with self._lock:
            self._load()
            self.refresh()

    def _keep(self, name: str, changed: Hypothesis[Any]) -> None:
        self._hidden.discard(changed.id)
        with self._lock:
            if self._replica:
                self._replica.sync()
            self.record(name, hypothesis=changed.id)

    def _restore(self, given: list[Hypothesis[Any]]) -> None:
        """Save the result, and give it back what was done with it before."""
        inquiry, touched = self.inquiry, self._touched()
        if isinstance(inquiry, mirror.Detached):
            inquiry.take(given)
        self._hidden = {h.id for h in inquiry.hypotheses} - {*self._order, *touched}
        if isinstance(inquiry, mirror.Detached):
            return
        if inquiry.ledger is not self.run.ledger:
            self._replica = mirror.replica_of(inquiry, self.run.ledger)
        home = self._replica.copy if self._replica else inquiry.run
        mirror.carry_over(inquiry, home, self.run, touched)

    def _touched(self) -> list[str]:
        return [e.state["hypothesis"] for e in self.recorded() if "hypothesis" in e.state]

    def _member(self, key: str) -> Hypothesis[Any]:
        if key not in self._family:
            self._load()
        require_choice("hypothesis", key, self._family)
        return self._family[key]

    def _card(self, member: Hypothesis[Any]) -> dict[str, Any]:
        return cards.card(member, self._family) | {
            "run": self._whole and self._whole.owner(member),
            "can_test": self._can_test(member),
            "questions": cards.questions(member) if hasattr(self._bench(member), "answer") else [],
            "test_asks": self._test_form(member) is not None,
        }

    def _bench(self, member: Hypothesis[Any] | None) -> Any:
        """The inquiry that answers for a hypothesis or, on a whole ledger, its class."""
        if self._whole is None:
            return self.inquiry
        return self._whole.type_of(self._whole.owner(member) if member else None)

    def _can_test(self, member: Hypothesis[Any] | None) -> bool:
        bench = self._bench(member)
        kind: Any = bench if isinstance(bench, type) else type(bench)
        return kind.assess is not Inquiry.assess

    def _testable(self, members: list[Hypothesis[Any]]) -> list[Hypothesis[Any]]:
        """The untested that can be tested without asking the person anything."""
        return [h for h in members if not h.review and self._can_test(h) and not self._test_form(h)]

    def _claim_type(self) -> type[Claim] | None:
        kinds = {type(member.claim) for member in self._members.values()} - {UnknownClaim}
        bench = self._whole.type_of(self._whole.receiver()) if self._whole else self.inquiry
        return getattr(bench, "claim_type", kinds.pop() if len(kinds) == 1 else None)

    def _test_form(self, member: Hypothesis[Any] | None) -> type[BaseModel] | None:
        return getattr(self._bench(member), "test_form", None)
