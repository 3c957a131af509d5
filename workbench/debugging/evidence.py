"""The evidence as the ledger keeps it. Hypotheses cite it, and a model is shown the same."""

from workbench.core.records import Evidence
from workbench.debugging.case import FailureCase
from workbench.debugging.ranking import Suspect

MAX_SYMPTOM_CHARS = 12_000
MAX_CLUES = 6


def symptom_evidence(case: FailureCase) -> Evidence:
    text, half = case.symptoms.text, MAX_SYMPTOM_CHARS // 2
    if len(text) > MAX_SYMPTOM_CHARS:
        text = f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"
    return Evidence(
        kind="symptoms",
        summary=case.classification.key_symptom,
        details=vars(case.classification),
        text=text,
    )


def code_evidence(case: FailureCase, suspect: Suspect) -> Evidence:
    """The clues to a function, and its source around the line that they point to."""
    unit, source = suspect.unit, case.repository[suspect.unit.file]
    numbers = [number for number, _ in source.body(unit)] or [unit.start]
    pointed = (clue.line for clue in suspect.clues if clue.line)
    line = next(pointed, 0) or max(numbers, key=lambda n: case.search.match(source.code_at(n)))
    return Evidence(
        kind="code",
        summary=f"{unit.name} in {unit.file}",
        details={
            "file": unit.file,
            "function": unit.name,
            "clues": list(dict.fromkeys(clue.sentence for clue in suspect.clues))[:MAX_CLUES],
        },
        text=source.excerpt(line, 10),
    )
