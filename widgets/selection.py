"""The Board's filters and orders."""

from collections.abc import Callable, Iterable
from typing import Any, Literal

from pydantic import Field

from workbench.core.hypothesis import Hypothesis
from workbench.core.records import GeneratorType, Schema, Status, Verdict
from workbench.widgets import cards

_VERDICT_ORDER = ("supported", "unstable", "inconclusive", "untested", "confounded", "refuted")
_ORDERS: dict[str, Callable[[Hypothesis[Any]], Any]] = {
    "verdict": lambda h: _VERDICT_ORDER.index(h.verdict),
    "status": lambda h: list(Status).index(h.status),
    "citations": lambda h: -len(h.citations),
    "statement": lambda h: h.claim.statement().casefold(),
}


class Filters(Schema):
    """Which cards are on show."""

    tab: Literal["hypotheses", "dropped"] = "hypotheses"
    search: str = Field(default="", max_length=1000)
    run: str = ""
    verdict: Verdict | Literal[""] = ""
    status: Status | Literal[""] = ""
    generator: GeneratorType | Literal[""] = ""
    order: Literal["proposed", "newest", "verdict", "status", "citations", "statement"] = "proposed"
    page: int = Field(default=0, ge=0)

    def applied_to(self, members: Iterable[Hypothesis[Any]]) -> list[Hypothesis[Any]]:
        words = self.search.casefold().split()
        passed = [
            h
            for h in members
            if self.verdict in ("", h.verdict)
            and self.status in ("", h.status)
            and self.generator in ("", h.generator_type)
            and (not words or all(map(cards.searchable(h).__contains__, words)))
        ]
        if self.order in _ORDERS:
            return sorted(passed, key=_ORDERS[self.order])
        return passed[::-1] if self.order == "newest" else passed
