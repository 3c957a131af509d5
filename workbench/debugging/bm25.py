"""Okapi BM25 between a report and the code, over identifiers and their parts.

Robertson and Zaragoza, "The Probabilistic Relevance Framework: BM25 and Beyond" (2009).
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache

from workbench.core.progress import track
from workbench.core.stemming import stem
from workbench.debugging.clues import Clue, ClueKind, clue_at
from workbench.debugging.repository import Repository
from workbench.debugging.source import MODULE

SATURATION = 1.5
LENGTH_PENALTY = 0.7
"""BM25's k1 and b."""
_UNIT_LENGTH, _UNIT_WORDS = 0.4, 250
"""A function's relative length is the first, plus 1 for so many words."""
_FEWEST_FILES = 20
"""Added to the number of files, so that no name is common in a small project."""
MAX_TERMS = 400
_PARTS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SEPARATORS = bytes(
    b if chr(b).isalnum() or chr(b) == "_" or not chr(b).isascii() else ord(" ") for b in range(256)
)
_COMMON = """a about after all also an and any are as assert at be because been before bug but by
can cannot could def do does doesn don error expected false for from get gives had has have here
how however i if import in instead into is issue it its just last like me more most my no none
not now of on one only or other our out please print problem py python raise recent reproduce
result return same see seems self should so some such test than thanks that the their them then
there these they think this to traceback true try use used using was we what when where which while
why will with work works would wrong you"""
STOP_WORDS = frozenset(_COMMON.split())


def identifiers(text: str) -> list[str]:
    return text.encode().translate(_SEPARATORS).decode().split()


@lru_cache(maxsize=400_000)
def terms_of(word: str) -> tuple[str, ...]:
    """The stems of an identifier's parts, and the whole of it if it has several."""
    parts = [part.lower() for part in _PARTS.findall(word[:80])]
    stems = [stem(part) for part in parts if len(part) > 1 and part not in STOP_WORDS]
    return (*stems, stem("".join(parts))) if len(parts) > 1 else tuple(stems)


def terms(text: str) -> list[str]:
    return [term for word in identifiers(text) for term in terms_of(word)]


class WordIndex:
    """Which files use which identifiers."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.counts = {
            path: Counter(identifiers(repository[path].text))
            for path in track(repository.searched, "Indexing code")
        }
        self.users = Counter(word for words in self.counts.values() for word in words)

    def rarity(self, name: str, least: float = 0.0) -> float:
        """1 for a name that a single file uses, and near `least` for one that all of many do."""
        spread = math.log(max(self.users[name], 1)) / math.log(len(self.counts) + _FEWEST_FILES)
        return 1 - (1 - least) * spread


class Query:
    """One report's terms, weighted by where it uses them and how few files do."""

    def __init__(self, index: WordIndex, passages: Iterable[tuple[str, float]]) -> None:
        self.index, self.repository = index, index.repository
        asked: dict[str, float] = {}
        self._spelling: dict[str, str] = {}
        for text, weight in passages:
            self._spelling |= {term: word for word in identifiers(text) for term in terms_of(word)}
            for term, count in Counter(terms(text)).items():
                asked[term] = asked.get(term, 0) + weight * min(1 + math.log(count) / 2, 2)
        self._hits = {
            word: hits
            for word in index.users
            if (hits := [t for t in terms_of(word) if t in asked])
        }
        self._found = {path: self._count(words) for path, words in index.counts.items()}
        spread = Counter(term for found in self._found.values() for term in found)
        weights = {
            term: asked[term] * math.log(1 + (len(self._found) - files + 0.5) / (files + 0.5))
            for term, files in spread.items()
        }
        self.weights = dict(sorted(weights.items(), key=lambda kv: (-kv[1], kv[0]))[:MAX_TERMS])

    def file_clues(self) -> Iterator[Clue]:
        lengths = {path: words.total() for path, words in self.index.counts.items()}
        mean = max(sum(lengths.values()), 1) / max(len(lengths), 1)
        scores = {path: self._score(self._found[path], lengths[path] / mean) for path in lengths}
        best = max(scores.values(), default=0)
        for path, score in scores.items():
            if score:
                yield Clue(
                    ClueKind.WORDS, path, score / best, self._sentence(path, self._found[path])
                )

    def passage_clues(self, paths: Iterable[str]) -> Iterator[Clue]:
        """The same for each function, so that a large file cannot win by scattered matches."""
        scored = []
        for source in (self.repository[path] for path in paths):
            for unit in source.units:
                text = "\n".join(source.lines[number - 1] for number in source.own_lines(unit))
                words = Counter(identifiers(text) + identifiers(unit.name) * 2)
                found = self._count(words)
                score = self._score(found, _UNIT_LENGTH + words.total() / _UNIT_WORDS)
                scored.append((score / (2 if unit.name == MODULE else 1), unit, found))
        best = max((score for score, _, _ in scored), default=0)
        for score, unit, found in scored:
            if score:
                yield clue_at(
                    ClueKind.PASSAGE, unit, score / best, self._sentence(unit.label, found)
                )

    def match(self, line: str) -> float:
        return sum(self.weights.get(term, 0) for term in sorted(set(terms(line))))

    def _count(self, words: Counter[str]) -> dict[str, int]:
        found: dict[str, int] = {}
        for word in filter(self._hits.__contains__, words):
            for term in self._hits[word]:
                found[term] = found.get(term, 0) + words[word]
        return found

    def _score(self, found: dict[str, int], length: float) -> float:
        """Σ weight × n / (n + k1 (1 − b + b × length)), with `length` relative to the mean."""
        damping = SATURATION * (1 - LENGTH_PENALTY + LENGTH_PENALTY * length)
        return sum(self.weights.get(term, 0) * n / (n + damping) for term, n in found.items())

    def _sentence(self, where: str, found: dict[str, int]) -> str:
        best = sorted(found, key=lambda term: (-self.weights.get(term, 0), term))
        words = list(dict.fromkeys(self._spelling[term] for term in best))[:4]
        return f"{where} shares words with the report: {', '.join(words)}."
