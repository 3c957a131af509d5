"""A round as a Markdown document, and the session folder that holds the rounds."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from workbench.core.errors import InputError
from workbench.core.hypothesis import Hypothesis
from workbench.core.text import markdown_table, markdown_text
from workbench.debugging.case import FailureCase
from workbench.debugging.claim import RootCauseClaim

RootCause = Hypothesis[RootCauseClaim]
FOLDER = ".debug-session"
COLUMNS = ["rank", "where", "category", "confidence", "strength", "ease", "verdict"]
_NOTHING_FOUND = {
    "data_flow": "No value could be traced to the code.",
    "control_flow": "No branch could be tied to the failure.",
    "environment": "The error names no setting, file or service, and the suspects read none.",
    "dependencies": "The error is no failed import, and arose in no installed library.",
    "state": "The suspects keep nothing between calls.",
    "recent_changes": "No recent change touches the suspects.",
}


def why_left_out(category: str, case: FailureCase, considered: bool) -> str:
    if considered:
        return "It was considered, and ranked below those shown."
    if category == "recent_changes" and not case.history.available:
        return "There is no git history to read."
    return _NOTHING_FOUND[category]


def priorities(causes: Iterable[RootCause]) -> list[tuple[Any, ...]]:
    return [
        (rank, h.location, _words(h.category), h.confidence, h.strength, h.ease, str(h.verdict))
        for rank, h in enumerate(causes, 1)
    ]


def session_file(folder: Path, round: int) -> Path:
    name = "hypotheses.md" if round == 1 else f"hypotheses-round-{round}.md"
    path = folder / FOLDER / name
    if path.is_symlink() or path.parent.is_symlink():
        raise InputError(f"{path} is a link, and is not written through. Give another folder.")
    return path


def markdown(
    case: FailureCase,
    round: int,
    causes: Sequence[RootCause],
    settled: Sequence[RootCause],
    left_out: Mapping[str, str],
    notices: Iterable[str],
) -> str:
    found = case.classification
    facts = {
        "Type": found.error_type,
        "Signature": found.signature,
        "Key symptom": found.key_symptom,
    }
    blocks = [
        f"# Root-cause hypotheses, round {round}",
        *(f"> {markdown_text(notice)}" for notice in notices),
        "## Classification",
        _labelled(facts),
        *_settled(settled),
        *_ranking(causes),
        *_coverage(case, causes, left_out),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _settled(causes: Sequence[RootCause]) -> Iterator[str]:
    if causes:
        yield "## Settled in earlier rounds"
        yield _listed(f"{h.cause} {h.reason if h.review else 'You rejected it.'}" for h in causes)


def _ranking(causes: Sequence[RootCause]) -> Iterator[str]:
    yield "## Ranked hypotheses"
    for rank, member in enumerate(causes, 1):
        yield from _hypothesis(rank, member)
    if causes:
        yield "## Investigation priority"
        yield markdown_table(COLUMNS, ([*map(_cell, row)] for row in priorities(causes)))
    else:
        yield "There are none. See what to collect, below."


def _coverage(
    case: FailureCase, causes: Sequence[RootCause], left_out: Mapping[str, str]
) -> Iterator[str]:
    yield "## Coverage"
    covered = dict.fromkeys(_words(member.category) for member in causes)
    reasons = {f"Left out, {_words(name)}": why for name, why in left_out.items()}
    yield _labelled({"Covered": ", ".join(covered) or "nothing"} | reasons)
    yield "### Blind spots"
    yield _listed(case.blind_spots())
    if missing := case.to_collect():
        yield "### What to collect"
        yield _listed(missing)


def _hypothesis(rank: int, member: RootCause) -> Iterator[str]:
    claim = member.claim
    yield f"### {rank}. {markdown_text(claim.location)}"
    yield f"**Cause:** {markdown_text(claim.cause)}"
    if claim.quotation:  # an indented block cannot be closed from within, as a fence can
        yield "\n".join(f"    {line}" for line in claim.quotation.splitlines())
    yield _labelled(
        {
            "Category": _words(claim.category),
            "Confidence": f"{_cell(claim.confidence)} ({claim.strength})",
            "Ease of verification": claim.ease,
            "Evidence for": " ".join(claim.evidence_for),
            "Evidence against": " ".join(claim.evidence_against),
            "Verification plan": claim.facts().get("plan", ""),
            "Confirms if": claim.confirms_if,
            "Disproves if": claim.disproves_if or member.refuted_if,
            "Proposed by": member.generator_type,
            "CheckResult": member.reason if member.review else "",
        }
    )


def _labelled(values: dict[str, str]) -> str:
    return "\n".join(f"- **{k}:** {markdown_text(v)}" for k, v in values.items() if v)


def _listed(items: Iterable[str]) -> str:
    return "\n".join(f"- {markdown_text(item)}" for item in items)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}" if value >= 0.005 else "under 0.01"
    return str(value)


def _words(name: str) -> str:
    return name.replace("_", " ")
