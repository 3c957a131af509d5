"""Weighs clues into a probability for each file, and for each function within its file.

Both are log-linear models: score = Σ weight(kind) × strength(kind) + prior, and a softmax makes the
scores into shares. One share is held back for "somewhere else". The weights were set by hand on the
planted faults of `benchmarks.debugging`.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from workbench.debugging.clues import Clue, ClueKind
from workbench.debugging.repository import Repository
from workbench.debugging.source import MODULE, Unit


class Weight(NamedTuple):
    """What a clue of full strength adds to the score of its file, and of its function."""

    file: float
    function: float


WEIGHTS = {
    ClueKind.FRAME: Weight(4.8, 3.5),
    ClueKind.ORIGIN: Weight(4.5, 4.0),
    ClueKind.MESSAGE: Weight(2.2, 2.0),
    ClueKind.MENTION: Weight(3.5, 3.0),
    ClueKind.NAME: Weight(2.8, 2.0),
    ClueKind.TOPIC: Weight(1.8, 0.0),
    ClueKind.WORDS: Weight(2.0, 0.0),
    ClueKind.PASSAGE: Weight(1.8, 2.0),
    ClueKind.NEIGHBOUR: Weight(1.4, 2.5),
    ClueKind.TEST_NAME: Weight(3.5, 0.0),
    ClueKind.TEST_CALL: Weight(3.0, 3.0),
    ClueKind.COVERAGE: Weight(6.0, 6.0),
    ClueKind.CHANGE: Weight(1.5, 2.5),
    ClueKind.WIDER: Weight(2.0, 2.0),
}
ROLES = {"source": 0.0, "settings": -1.0, "aside": -3.0, "test": -3.5}
FILE_SIZE = 0.25
"""The prior odds of a file grow with this power of its size, within `_FILE_BYTES`."""
UNIT_SIZE = 0.6
"""The same for a function and its lines, up to `_MOST_LINES`."""
ELSEWHERE = 4.0
"""The score of all the files that no clue points to."""
DOUBT = 0.05
"""The share held back however strong the clues are."""
RULED_OUT = -1.0
"""Added to a file's score for each of its functions that was ruled out."""
SHORTLIST = 25
_FILE_BYTES = (2_000, 100_000)
_USUAL_FILE_BYTES = 20_000
_MOST_LINES = 60
_DECLARATION_LINES = {False: 0.3, True: 3}
"""The size at which a class body or a top level counts, by whether a clue names a line of it."""
_METHODS_OF_A_CLASS = 3
"""A clue to a class counts for each of its methods, divided by this."""
_UNITS_PER_FILE = 8
_CLEARED_SHARE = 0.02
_NEXT_FILE = 0.9
"""A file's best function has at most this much of the chance of the previous file's."""
_ADDING = (ClueKind.NAME, ClueKind.MENTION)
"""Clues of these kinds are separate reasons, which add up. Of the others the strongest counts."""
_MOST_ADDED = 4


@dataclass(frozen=True)
class Suspect:
    """A function, the chance that the fault is in it, and the clues to it, strongest first."""

    unit: Unit
    chance: float
    clues: tuple[Clue, ...]

    def clue(self, kind: ClueKind) -> Clue | None:
        return next((c for c in self.clues if c.kind is kind and c.unit == self.unit), None)


def file_scores(
    repository: Repository, clues: Iterable[Clue], cleared: Collection[Unit] = ()
) -> dict[str, float]:
    """The likeliest files, best first."""
    scores = {
        file: _score(own, "file")
        + ROLES[repository.role(file)]
        + _size_prior(repository.sizes[file])
        + RULED_OUT * sum(unit.file == file for unit in cleared)
        for file, own in _by_file(clues).items()
    }
    return dict(sorted(scores.items(), key=lambda item: (-item[1], item[0]))[:SHORTLIST])


def rank(
    repository: Repository, clues: Sequence[Clue], cleared: Collection[Unit] = ()
) -> list[Suspect]:
    """Suspects, best first. Those that were `cleared` come last, with next to no chance."""
    scores, by_file = file_scores(repository, clues, cleared), _by_file(clues)
    total = math.exp(ELSEWHERE) + (1 + DOUBT) * sum(map(math.exp, scores.values()))
    suspects, ceiling = [], 1.0
    for file, score in scores.items():
        own = sorted(by_file[file], key=lambda c: -c.strength * WEIGHTS[c.kind].file)
        shares = _unit_shares(repository, file, own, cleared)
        chance = math.exp(score) / total
        # Evidence for the file is the surer, so a sharp function never lifts a weaker file.
        chance = min(chance, ceiling / max(shares.values()))
        if not shares.keys() <= set(cleared):
            ceiling = _NEXT_FILE * chance * max(shares.values())
        for unit, share in shares.items():
            relevant = tuple(clue for clue in own if clue.unit in (None, unit))
            if relevant:
                suspects.append(Suspect(unit, chance * share, relevant))
    return sorted(suspects, key=lambda suspect: (suspect.unit in cleared, -suspect.chance))


def _size_prior(size: int) -> float:
    least, most = _FILE_BYTES
    return FILE_SIZE * math.log(min(max(size, least), most) / _USUAL_FILE_BYTES)


def _unit_shares(
    repository: Repository, file: str, clues: list[Clue], cleared: Collection[Unit]
) -> Mapping[Unit, float]:
    """The likeliest functions of a file, each with its chance given that the fault is there."""
    source, by_unit = repository[file], defaultdict(list)
    for clue in clues:
        by_unit[clue.unit].append(clue)
    odds, classes = {}, [unit for unit in by_unit if unit and unit.is_class]
    for unit in source.units:
        own = by_unit.get(unit, [])
        owners = [owner for owner in classes if unit.name.startswith(f"{owner.name}.")]
        inherited = sum(_score(by_unit[owner], "function") for owner in owners)
        score = _score(own, "function") + inherited / _METHODS_OF_A_CLASS
        if (unit.is_class or unit.name == MODULE) and len(source.units) > 1:
            size = _DECLARATION_LINES[any(clue.line for clue in own)]
        else:
            size = min(len(source.body(unit)), _MOST_LINES) + 1
        odds[unit] = math.exp(score) * size**UNIT_SIZE
    left = sum(value for unit, value in odds.items() if unit not in cleared)
    total = left + _CLEARED_SHARE * sum(odds.values())
    best = sorted(odds, key=lambda unit: (unit in cleared, -odds[unit]))[:_UNITS_PER_FILE]
    return {unit: _CLEARED_SHARE if unit in cleared else odds[unit] / total for unit in best}


def _score(clues: Iterable[Clue], level: Literal["file", "function"]) -> float:
    """Clues that add up are joined by a noisy OR, in which the nth strongest counts 1/n."""
    strengths: dict[ClueKind, list[float]] = defaultdict(list)
    for clue in clues:
        strengths[clue.kind].append(clue.strength)
    total = 0.0
    for kind, found in strengths.items():
        best = sorted(found, reverse=True)[: _MOST_ADDED if kind in _ADDING else 1]
        joined = 1 - math.prod(1 - strength / n for n, strength in enumerate(best, 1))
        total += getattr(WEIGHTS[kind], level) * joined
    return total


def _by_file(clues: Iterable[Clue]) -> dict[str, list[Clue]]:
    grouped = defaultdict(list)
    for clue in clues:
        grouped[clue.file].append(clue)
    return grouped
