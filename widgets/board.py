"""`Board`: the one view of hypotheses, whichever bench they come from."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from workbench.core.errors import InputError, require_choice
from workbench.core.hypothesis import Claim, Hypothesis, UnknownClaim
from workbench.core.inquiry import DroppedError, Inquiry
from workbench.core.ledger import Ledger, LedgerLike
from workbench.core.progress import track
from workbench.core.records import (
    Audit,
    Evidence,
    GeneratorType,
    Schema,
    Status,
    Verdict,
    content_id,
    explain,
)
from workbench.widgets import cards, mirror
from workbench.widgets.forms import form_fields, form_values, offer
from workbench.widgets.plots import evidence_view, worded
from workbench.widgets.view import View, action, table_picture

PAGE = 10
PICTURED = 25
MAX_SUGGESTIONS = 100
_VERDICT_ORDER = ("supported", "unstable", "inconclusive", "untested", "confounded", "refuted")
_ORDERS: dict[str, Callable[[Hypothesis[Any]], Any]] = {
    "verdict": lambda h: _VERDICT_ORDER.index(h.verdict),
    "status": lambda h: list(Status).index(h.status),
    "citations": lambda h: -len(h.citations),
    "statement": lambda h: h.claim.statement().casefold(),
}


class Selection(Schema):
    """Which cards are on show."""

    tab: Literal["hypotheses", "dropped"] = "hypotheses"
    search: str = Field(default="", max_length=1000)
    verdict: Verdict | Literal[""] = ""
    status: Status | Literal[""] = ""
    generator: GeneratorType | Literal[""] = ""
    order: Literal["proposed", "newest", "verdict", "status", "citations", "statement"] = "proposed"
    page: int = Field(default=0, ge=0)


class Reasons(Schema):
    rationale: str = Field(default="", description="Why you think so")
    refuted_if: str = Field(default="", description="What would show it to be wrong")


class Board(View):
    """Cards for a bench's result, for its `.hypotheses`, or for all those of a `ledger`.

    A list that was sliced or filtered no longer knows its bench: give that as `inquiry`, to test
    its members and open their evidence. An inquiry whose `test` needs a person's input offers a
    pydantic model as `test_form`; the Board asks for its fields and passes them as options.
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
    ) -> None:
        if isinstance(hypotheses, Inquiry):
            inquiry = hypotheses
        inquiry = inquiry or getattr(hypotheses, "inquiry", None)
        store = inquiry.ledger if inquiry and not ledger else Ledger.open(ledger)
        if inquiry and store.path and store.path == inquiry.ledger.path:
            store = inquiry.ledger
        given = _members(hypotheses, inquiry, store)
        self._whole_ledger = hypotheses is None and inquiry is None
        default = "board" if self._whole_ledger else f"board-{_origin(given, inquiry)}"
        self.run = store.start("board", {}, name or default)
        self.inquiry = inquiry or mirror.Detached(self.run)
        self._restore(given, detached=inquiry is None)
        self._order = {member.id: rank for rank, member in enumerate(given)}
        self._hidden = {h.id for h in self.inquiry.hypotheses} - {*self._order, *self._touched()}
        views = self.recorded("browse")
        self.selection = Selection.model_validate(views[-1].state if views else {})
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
        chosen = self.selection
        words = chosen.search.casefold().split()
        passed = [
            h
            for h in self._members.values()
            if chosen.verdict in ("", h.verdict)
            and chosen.status in ("", h.status)
            and chosen.generator in ("", h.generator_type)
            and (not words or all(map(cards.searchable(h).__contains__, words)))
        ]
        if chosen.order in _ORDERS:
            return sorted(passed, key=_ORDERS[chosen.order])
        return passed[::-1] if chosen.order == "newest" else passed

    @action()
    def browse(self, **changes: Any) -> None:
        """Filter, sort or turn the page: see `Selection` for the names."""
        self.selection = _valid(Selection, self.selection.model_dump() | {"page": 0} | changes)
        self.record("browse", **self.selection.model_dump())
        self._reload()

    @action()
    def decide(self, id: str, status: str) -> None:
        require_choice("status", status, Status)
        self._act("decide", lambda: self.inquiry.decide(self._member(id), Status(status)))

    @action("Testing")
    def test(self, id: str, typed: Mapping[str, str] | None = None) -> None:
        options = {}
        if model := self._test_form():
            options = dict(_valid(model, form_values(form_fields(model), typed or {})))
        self._act("test", lambda: self.inquiry.test(self._member(id), **options))

    @action("Testing")
    def test_untested(self) -> None:
        """Test every untested hypothesis that passes the filters."""
        try:
            for member in track([h for h in self.visible if not h.review], "Testing"):
                self._keep("test", self.inquiry.test(member))
        finally:
            self._reload()

    @action(replies=True)
    def form(self, purpose: str, id: str | None = None) -> list[dict[str, Any]]:
        """The fields to fill in to "propose", "refine" or "test"."""
        if purpose == "test":
            return form_fields(self._test_form() or Schema)
        old = self._member(id) if id else None
        reasons = Reasons(rationale=old.rationale, refuted_if=old.refuted_if) if old else None
        model = type(old.claim) if old else self._claim_type()
        if model is None:
            raise InputError("This board has no claim type. Give it the result of a bench.")
        own = form_fields(model, old.claim if old else None)
        choices: dict[str, list[str]] = getattr(self.inquiry, "field_choices", dict)()
        for field in own:
            if choices.get(field["name"]):
                offer(field, choices[field["name"]])
            # What other cards hold is likely to be wanted.
            used = (getattr(h.claim, field["name"], None) for h in self._members.values())
            short = {text for text in used if isinstance(text, str) and 0 < len(text) <= 40}
            field["suggestions"] = sorted(short)[:MAX_SUGGESTIONS]
        extra = [f for f in form_fields(Reasons, reasons) if f["name"] not in model.model_fields]
        return own + extra

    @action("Checking the proposal")
    def submit(self, typed: Mapping[str, str], id: str | None = None) -> None:
        """Propose what was typed into a form, or with `id`, refine that hypothesis into it."""
        values = form_values(self.form("refine" if id else "propose", id), typed)

        def put_forward() -> Hypothesis[Any]:
            if id:
                return self.inquiry.refine(self._member(id), **values)
            model = self._claim_type() or Claim
            reasons = {key: values.pop(key) for key in set(values) - set(model.model_fields)}
            return self.inquiry.propose(model.parse(values), **reasons)

        made = self._act("refine" if id else "propose", put_forward)
        if made not in self.visible:
            self.selection = Selection(order=self.selection.order)
        self.browse(page=self.visible.index(made) // PAGE, tab="hypotheses")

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
        return {
            "selection": self.selection.model_dump() | {"page": page},
            "pages": last + 1,
            "total": len(self._members),
            "matching": len(visible),
            "untested": sum(not member.review for member in visible),
            "verdicts": Counter(member.verdict.value for member in self._members.values()),
            "cards": [cards.card(member, self._family) for member in visible[part]],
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
            "can_propose": self._claim_type() is not None,
            "can_test": type(self.inquiry).assess is not Inquiry.assess,
            "test_asks": self._test_form() is not None,
        }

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
        family = {member.id: member for member in self.inquiry.hypotheses}
        ranks: dict[str, tuple[int, ...]] = {}
        for number, (key, member) in enumerate(family.items()):
            rank = self._order.get(key, len(self._order) + number)
            ranks[key] = (*ranks.get(member.refines or "", ()), rank)
        shown = sorted(set(family) - self._hidden, key=ranks.__getitem__)
        self._family, self._members = family, {key: family[key] for key in shown}
        audit = self.run.ledger.read(Audit) if self._whole_ledger else self.inquiry.audit
        audit += [Audit(**r) for event in self.recorded("dropped") for r in event.state["audit"]]
        self._dropped = [*{content_id(r): r for r in audit if r.outcome == "dropped"}.values()]
        self._notices = self.inquiry.notices

    def _act(self, name: str, work: Callable[[], Hypothesis[Any]]) -> Hypothesis[Any]:
        try:
            changed = work()
            self._keep(name, changed)
            return changed
        except DroppedError:
            self.record("dropped", audit=self.inquiry.dropped[-1:])
            raise
        finally:
            self._reload()

    def _reload(self) -> None:
        with self._lock:
            self._load()
            self.refresh()

    def _keep(self, name: str, changed: Hypothesis[Any]) -> None:
        self._hidden.discard(changed.id)
        with self.run.ledger.transaction():
            self._save([changed])
            self.record(name, hypothesis=changed.id)

    def _save(self, members: Iterable[Hypothesis[Any]]) -> None:
        if self.run.ledger is not self.inquiry.ledger:
            mirror.copy_hypotheses(members, self.inquiry.ledger, self.run)

    def _restore(self, given: list[Hypothesis[Any]], detached: bool) -> None:
        """Give the inquiry back what was done on this board before a restart."""
        store, touched = self.run.ledger, self._touched()
        if detached:
            stored = {member.id: member for member in store.hypotheses(h.id for h in given)}
            mirror.copy_hypotheses((stored.get(h.id, h) for h in given), store, self.run)
            return
        if store is not self.inquiry.ledger:
            self._save(h for h in self.inquiry.hypotheses if h.id not in touched)
        mirror.copy_hypotheses(store.hypotheses(touched), store, self.inquiry.run)

    def _touched(self) -> list[str]:
        return [e.state["hypothesis"] for e in self.recorded() if "hypothesis" in e.state]

    def _member(self, key: str) -> Hypothesis[Any]:
        if key not in self._family:
            self._load()
        require_choice("hypothesis", key, self._family)
        return self._family[key]

    def _claim_type(self) -> type[Claim] | None:
        kinds = {type(member.claim) for member in self._members.values()} - {UnknownClaim}
        return getattr(self.inquiry, "claim_type", kinds.pop() if len(kinds) == 1 else None)

    def _test_form(self) -> type[BaseModel] | None:
        return getattr(self.inquiry, "test_form", None)


def _members(given: Any, inquiry: Inquiry[Any] | None, store: Ledger) -> list[Hypothesis[Any]]:
    if given is None or given is inquiry:
        return inquiry.hypotheses if inquiry else store.hypotheses()
    members = list(given) if isinstance(given, Iterable) else [given]
    for member in members:
        if not isinstance(member, Hypothesis):
            raise InputError(
                f"A Board shows hypotheses, not a {type(member).__name__}. Give it the result of "
                "a bench, such as wb.explore(table)."
            )
    return members


def _origin(given: list[Hypothesis[Any]], inquiry: Inquiry[Any] | None) -> str:
    """What tells this board from another. What people add to an inquiry must not change it."""
    if inquiry is None:
        return content_id(sorted(member.id for member in given))
    seeds = sorted(h.id for h in given if h.generator_type != GeneratorType.HUMAN)
    return content_id([seeds, inquiry.ledger.runs()[inquiry.run.name]])


def _valid(model: type[Any], values: Mapping[str, Any]) -> Any:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InputError(f"That is not valid: {explain(error)}.") from error
