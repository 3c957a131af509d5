"""A round as a Markdown document, and the session folder that holds the rounds."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.core.errors import InputError
from workbench.core.text import markdown_table, markdown_text
from workbench.debugging.case import Case
from workbench.files.text import PathLike, write_file
from workbench.results import SUFFIXES, answer_html, records_of, save_result

if TYPE_CHECKING:
    from workbench.debugging.diagnosis import Diagnosis, RootCause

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


def why_left_out(category: str, case: Case, considered: bool) -> str:
    if considered:
        return "It was considered, and ranked below those shown."
    if category == "recent_changes" and not case.history.available:
        return "There is no git history to read."
    return _NOTHING_FOUND[category]


def priorities(diagnosis: "Diagnosis") -> list[tuple[Any, ...]]:
    return [
        (rank, h.location, _words(h.category), h.confidence, h.strength, h.ease, str(h.verdict))
        for rank, h in enumerate(diagnosis.hypotheses, 1)
    ]


def plain_summary(diagnosis: "Diagnosis") -> str:
    found = diagnosis.classification
    lines = [f"Round {diagnosis.round}, {found.error_type} error: {found.key_symptom}"]
    for rank, member in enumerate(diagnosis.hypotheses, 1):
        lines.append(f"{rank}. [{member.confidence:.2f}] {member.location}: {member.cause}")
    return "\n".join([*lines, *diagnosis.notices])


def markdown(diagnosis: "Diagnosis") -> str:
    return "\n\n".join(filter(None, _blocks(diagnosis))) + "\n"


def save(diagnosis: "Diagnosis", folder: PathLike) -> Path:
    name = "hypotheses.md" if diagnosis.round == 1 else f"hypotheses-round-{diagnosis.round}.md"
    path = Path(folder).expanduser() / FOLDER / name
    if path.is_symlink() or path.parent.is_symlink():
        raise InputError(f"{path} is a link, and is not written through. Give another folder.")
    return write_file(path, markdown(diagnosis).encode())


def names_a_file(path: PathLike) -> bool:
    target = Path(path).expanduser()
    return target.suffix.lower() in (".md", *SUFFIXES) and not target.is_dir()


def save_as(diagnosis: "Diagnosis", path: PathLike) -> Path:
    target = Path(path).expanduser()
    if target.suffix.lower() == ".md":
        return write_file(target, markdown(diagnosis).encode())
    return save_result(target, diagnosis, lambda: records_of(diagnosis.hypotheses), _html)


def _html(diagnosis: "Diagnosis") -> str:
    table = diagnosis.summary().assign(cause=[h.cause for h in diagnosis.hypotheses])
    answer = f"Round {diagnosis.round}, {diagnosis.classification.error_type} error:"
    rows = table.to_html(index=False, border=0)
    return answer_html(answer, diagnosis.classification.key_symptom, rows, diagnosis.notices)


def _blocks(diagnosis: "Diagnosis") -> Iterator[str]:
    found, members = diagnosis.classification, diagnosis.hypotheses
    yield f"# Root-cause hypotheses, round {diagnosis.round}"
    yield from (f"> {markdown_text(notice)}" for notice in diagnosis.notices)
    yield "## Classification"
    yield _labelled(
        {"Type": found.error_type, "Signature": found.signature, "Key symptom": found.key_symptom}
    )
    if settled := diagnosis.settled:
        yield "## Settled in earlier rounds"
        yield _listed(f"{member.cause} {member.reason or 'You rejected it.'}" for member in settled)
    yield "## Ranked hypotheses"
    for rank, member in enumerate(members, 1):
        yield from _hypothesis(rank, member)
    if members:
        yield "## Investigation priority"
        yield markdown_table(COLUMNS, ([*map(_cell, row)] for row in priorities(diagnosis)))
    else:
        yield "There are none. See what to collect, below."
    yield "## Coverage"
    covered = dict.fromkeys(_words(member.category) for member in members)
    left_out = {f"Left out, {_words(name)}": why for name, why in diagnosis.left_out.items()}
    yield _labelled({"Covered": ", ".join(covered) or "nothing"} | left_out)
    yield "### Blind spots"
    yield _listed(diagnosis.blind_spots)
    if diagnosis.to_collect:
        yield "### What to collect"
        yield _listed(diagnosis.to_collect)


def _hypothesis(rank: int, member: "RootCause") -> Iterator[str]:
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
            "Outcome": member.reason if member.review else "",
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
