"""A clue ties the failure to a place in the code. Every source of evidence yields them."""

import enum
from dataclasses import dataclass

from workbench.debugging.source import Unit


class ClueKind(enum.StrEnum):
    FRAME = "frame"
    ORIGIN = "origin"
    MESSAGE = "message"
    MENTION = "mention"
    NAME = "name"
    TOPIC = "topic"
    WORDS = "words"
    PASSAGE = "passage"
    NEIGHBOUR = "neighbour"
    TEST_NAME = "test_name"
    TEST_CALL = "test_call"
    COVERAGE = "coverage"
    CHANGE = "change"
    WIDER = "wider"


@dataclass(frozen=True)
class Clue:
    """`strength` runs from 0 to 1 within its kind. With no `unit` it concerns the whole file.

    `subject` is what a hypothesis would name: a value, a commit or a caller.
    """

    kind: ClueKind
    file: str
    strength: float
    sentence: str
    unit: Unit | None = None
    line: int = 0
    subject: str = ""


def clue_at(
    kind: ClueKind, unit: Unit, strength: float, sentence: str, line: int = 0, subject: str = ""
) -> Clue:
    return Clue(kind, unit.file, strength, sentence, unit, line, subject)
