"""Weighs clues into a probability for each file, and for each function within its file.

Both are log-linear: a kind of clue adds its weight times its strength, and a softmax makes the
sums into shares. One share is held back for "somewhere else".
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from workbench.debugging.clues import Clue, Kind
from workbench.debugging.repository import Repository
from workbench.debugging.source import MODULE, Unit

WEIGHTS = {  # for the file, and for the function within it
    Kind.FRAME: (4.8, 3.5),
    Kind.ORIGIN: (4.5, 4.0),
    Kind.MESSAGE: (2.2, 2.0),
    Kind.MENTION: (3.5, 3.0),
    Kind.NAME: (2.8, 2.0),
    Kind.TOPIC: (1.8, 0.0),
    Kind.WORDS: (2.0, 0.0),
    Kind.PASSAGE: (1.8, 2.0),
    Kind.NEIGHBOUR: (1.4, 2.5),
    Kind.TEST_NAME: (3.5, 0.0),
    Kind.TEST_CALL: (3.0, 3.0),
    Kind.COVERAGE: (6.0, 6.0),
    Kind.CHANGE: (1.5, 2.5),
    Kind.WIDER: (2.0, 2.0),
}
ROLES = {"source": 0.0, "settings": -1.0, "aside": -3.0, "test": -3.5}
FILE_SIZE = 0.25
UNIT_SIZE = 0.6
ELSEWHERE = 4.0
DOUBT = 0.05
RULED_OUT = -1.0
SHORTLIST = 25
# Clues of these kinds are separate reasons, which add up. Of the others the strongest counts.
_ADDING = (Kind.NAME, Kind.MENTION)


@dataclass(frozen=True)
class Suspect:
    """A function, the chance that the fault is in it, and the clues to it, strongest first."""

    unit: Unit
    chance: float
    clues: tuple[Clue, ...]

    def clue(self, kind: Kind) -> Clue | None:
        return next((c for c in self.clues if c.kind is kind and c.unit == self.unit), None)


def file_scores(
    repository: Repository, clues: Iterable[Clue], cleared: Collection[Unit] = ()
) -> dict[str, float]:
    """The likeliest files, best first."""
    scores = {
        file: _score(own, 0)
        + ROLES[repository.role(file)]
        + FILE_SIZE * math.log(min(max(repository.sizes[file], 2_000), 100_000) / 20_000)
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
        own = sorted(by_file[file], key=lambda c: -c.strength * WEIGHTS[c.kind][0])
        shares = _unit_shares(repository, file, own, cleared)
        chance = math.exp(score) / total
        # Evidence for the file is the surer, so a sharp function never lifts a weaker file.
        chance = min(chance, ceiling / max(shares.values()))
        if not shares.keys() <= set(cleared):
            ceiling = 0.9 * chance * max(shares.values())
        for unit, share in shares.items():
            relevant = tuple(clue for clue in own if clue.unit in (None, unit))
            if relevant:
                suspects.append(Suspect(unit, chance * share, relevant))
    return sorted(suspects, key=lambda suspect: (suspect.unit in cleared, -suspect.chance))


def _unit_shares(
    repository: Repository, file: str, clues: list[Clue], cleared: Collection[Unit]
) -> Mapping[Unit, float]:
    source, by_unit = repository[file], defaultdict(list)
    for clue in clues:
        by_unit[clue.unit].append(clue)
    odds, classes = {}, [unit for unit in by_unit if unit and unit.is_class]
    for unit in source.units:
        # To name a class is to name each of its methods a little.
        owner = [u for u in classes if unit.name.startswith(f"{u.name}.")]
        score = _score(by_unit.get(unit, []), 1) + sum(_score(by_unit[u], 1) for u in owner) / 3
        declares = (unit.is_class or unit.name == MODULE) and len(source.units) > 1
        size = 0.3 if declares else min(len(source.body(unit)), 60) + 1
        if declares and any(c.line for c in by_unit.get(unit, [])):
            size = 3
        odds[unit] = math.exp(score) * size**UNIT_SIZE
    left = sum(value for unit, value in odds.items() if unit not in cleared)
    total = left + sum(odds.values()) / 50
    best = sorted(odds, key=lambda unit: (unit in cleared, -odds[unit]))[:8]
    return {unit: 0.02 if unit in cleared else odds[unit] / total for unit in best}


def _score(clues: Iterable[Clue], level: int) -> float:
    strengths: dict[Kind, list[float]] = defaultdict(list)
    for clue in clues:
        strengths[clue.kind].append(clue.strength)
    total = 0.0
    for kind, found in strengths.items():
        best = sorted(found, reverse=True)[: 4 if kind in _ADDING else 1]
        total += WEIGHTS[kind][level] * (1 - math.prod(1 - s / n for n, s in enumerate(best, 1)))
    return total


def _by_file(clues: Iterable[Clue]) -> dict[str, list[Clue]]:
    grouped = defaultdict(list)
    for clue in clues:
        grouped[clue.file].append(clue)
    return grouped
