"""Checks that a proposal's file, line and quotation exist, and that it is not a settled one."""

import re
from collections.abc import Iterable
from typing import Any

from workbench.core.inquiry import DroppedError
from workbench.debugging.bm25 import terms
from workbench.debugging.case import FailureCase
from workbench.debugging.claim import RootCauseClaim
from workbench.debugging.repository import Repository
from workbench.debugging.source import MODULE, Source, Unit

SAME_WORDING = 0.6
_CITED = re.compile(r"(?<![\w./\\-])([\w./-]{1,200}\.(?:py|[jt]sx?))(?::|,? line )(\d{1,7})\b")


def grounded(claim: RootCauseClaim, case: FailureCase) -> RootCauseClaim:
    """The claim with its place spelled as the repository does, or a `DroppedError`."""
    repository, given = case.repository, claim.file or claim.cell
    if given is None:
        if claim.line:
            raise DroppedError("invalid_line", f"It cites line {claim.line}, but no file.")
        _require_quotation(claim.quotation, [case.symptoms.text], "the symptoms")
        return claim
    path = given if given in repository else given.replace("\\", "/").removeprefix("./")
    if path not in repository:
        raise DroppedError("invalid_file", f"{given!r:.200} is not a file of the repository.")
    source = repository[path]
    if claim.line and claim.line > len(source.text.removesuffix("\n").split("\n")):
        raise DroppedError("invalid_line", f"{path} has no line {claim.line}.")
    _require_quotation(claim.quotation, [source.text, "\n".join(source.masked)], path)
    function = _function(claim, source)
    cell = path in repository.cells
    place: dict[str, Any] = {"file": None if cell else path, "cell": path if cell else None}
    return claim.model_copy(update=place | {"function": function})


def require_cited_places(claim: RootCauseClaim, case: FailureCase) -> None:
    """Every file:line in a claim's sentences is in the repository or in the symptoms."""
    sentences = (claim.cause, *claim.evidence_for, *claim.evidence_against, *claim.plan)
    for path, line in _CITED.findall("\n".join(sentences)):
        files = case.repository.ending_in(path.removeprefix("./"))
        if not files and path not in case.symptoms.text:
            raise DroppedError("invalid_file", f"It cites {path}, which does not exist.")
        if files and all(int(line) > len(case.repository[file].lines) for file in files):
            raise DroppedError("invalid_line", f"{path} has no line {line}.")


def repeated(claim: RootCauseClaim, settled: Iterable[RootCauseClaim]) -> RootCauseClaim | None:
    """The settled claim that this one says again: the same place and idea, in any words."""
    for old in settled:
        places = [(c.file or c.cell, c.function) for c in (claim, old)]
        if claim.cell and old.cell and claim.quotation and claim.quotation == old.quotation:
            places[1] = claim.cell, old.function  # a cell has a new name each time that it runs
        same_file = places[0][0] == places[1][0]
        vague = not (claim.function or claim.line) or not (old.function or old.line)
        if places[0] == places[1] or (same_file and vague):
            same_line = claim.line is not None and claim.line == old.line
            if claim.category == old.category or same_line or _alike(claim, old):
                return old
        elif (None in (places[0][0], places[1][0]) or claim.cause == old.cause) and _alike(
            claim, old
        ):
            return old
    return None


def unit_of(claim: RootCauseClaim, repository: Repository) -> Unit | None:
    path = claim.file or claim.cell
    if path is None or path not in repository:
        return None
    named = repository[path].named(claim.function or MODULE)
    return next(
        (u for u in named if u.start <= (claim.line or 0) <= u.end), next(iter(named), None)
    )


def _alike(first: RootCauseClaim, second: RootCauseClaim) -> bool:
    ours, theirs = set(terms(first.cause)), set(terms(second.cause))
    return len(ours & theirs) > SAME_WORDING * min(len(ours), len(theirs)) and (
        len(ours & theirs) > SAME_WORDING / 2 * len(ours | theirs)
    )


def _function(claim: RootCauseClaim, source: Source) -> str | None:
    name = (claim.function or "").removesuffix("()")
    at_line = source.unit_at(claim.line) if claim.line else source.units[0]
    if name and name != MODULE:
        if (named := source.named(name)) and at_line not in named:
            return named[0].name
        if not named and name.rpartition(".")[2] not in source.defined_names():
            raise DroppedError("invalid_function", f"{source.path} does not define {name!r:.200}.")
    return None if at_line.name == MODULE else at_line.name


def _require_quotation(quotation: str, texts: list[str], where: str) -> None:
    wanted = " ".join(quotation.split())
    if wanted and not any(wanted in " ".join(text.split()) for text in texts):
        raise DroppedError("invalid_quotation", f"{wanted!r:.200} is not in {where}.")
