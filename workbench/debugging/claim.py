"""The debugging bench's claim: a root cause, with the check that would settle it."""

from typing import Any, Literal, get_args

from pydantic import Field

from workbench.core.hypothesis import Claim
from workbench.core.records import Schema

Category = Literal[
    "data_flow", "control_flow", "environment", "dependencies", "state", "recent_changes"
]
Ease = Literal["easy", "medium", "hard"]
CATEGORIES: tuple[Category, ...] = get_args(Category)
EASES: tuple[Ease, ...] = get_args(Ease)
STRENGTHS = {"strong": 0.8, "moderate": 0.5, "limited": 0.2, "speculative": 0.0}


def strength_of(confidence: float) -> str:
    return next(name for name, least in STRENGTHS.items() if confidence >= least)


class RootCauseClaim(Claim):
    """This fault causes the failure.

    Parameters
    ----------
    cause : str
        What is wrong, in a sentence.
    file, cell, function, line : optional
        Where. `file` is relative to the repository, and code outside it is named by `cell`.
    confidence : float
        The chance that this is the cause.
    plan, confirms_if, disproves_if
        The steps of a check, and how to read its outcome.

    Examples
    --------
    >>> RootCauseClaim(cause="The key is in upper case.", file="plates.py", line=5).location
    'plates.py:5'
    """

    kind = "debugging.root_cause"

    cause: str = Field(min_length=1, description="What is wrong, in a sentence")
    category: Category = "data_flow"
    file: str | None = Field(default=None, description="Relative to the repository")
    cell: str | None = None
    function: str | None = None
    line: int | None = Field(default=None, ge=1)
    quotation: str = Field(default="", description="Code from that file, exactly")
    confidence: float = Field(default=0.5, ge=0, le=1)
    ease: Ease = "medium"
    evidence_for: tuple[str, ...] = ()
    evidence_against: tuple[str, ...] = ()
    plan: tuple[str, ...] = ()
    confirms_if: str = ""
    disproves_if: str = ""
    scope: Literal["single", "interaction", "pattern"] = "single"
    round: int = Field(default=1, ge=1, description="Set by the diagnosis")

    @property
    def strength(self) -> str:
        return strength_of(self.confidence)

    @property
    def priority(self) -> tuple[float, int]:
        """Sorts the most confident first, and among equals the easiest to check."""
        return -self.confidence, EASES.index(self.ease)

    @property
    def location(self) -> str:
        place = ":".join(str(part) for part in (self.file or self.cell, self.line) if part)
        return " in ".join(filter(None, [place, self.function])) or "outside the code"

    def statement(self) -> str:
        return self.cause

    def facts(self) -> dict[str, Any]:
        facts = {
            "where": self.location,
            "code": self.quotation,
            "category": self.category.replace("_", " "),
            "confidence": f"{self.confidence:.2f} ({self.strength})",
            "ease": self.ease,
            "for": " ".join(self.evidence_for),
            "against": " ".join(self.evidence_against),
            "plan": " ".join(f"({number}) {step}" for number, step in enumerate(self.plan, 1)),
            "confirms if": self.confirms_if,
        }
        return {label: value for label, value in facts.items() if value}


class CheckResult(Schema):
    """What a person saw when they followed a hypothesis's plan."""

    outcome: Literal["inconclusive", "disproved", "confirmed"] = Field(
        description="What the check showed"
    )
    observed: str = Field(default="", max_length=20_000, description="What you saw")
