"""One failure and all the evidence on it, gathered without running anything."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from workbench.core.text import listed
from workbench.debugging import names, stack
from workbench.debugging.bm25 import Query, WordIndex, terms
from workbench.debugging.classification import classify
from workbench.debugging.clues import Clue, ClueKind
from workbench.debugging.flow import origin_clues
from workbench.debugging.history import GitHistory
from workbench.debugging.ranking import Suspect, file_scores, rank
from workbench.debugging.repository import Place, Repository, is_foreign
from workbench.debugging.source import Unit
from workbench.debugging.spectrum import Spectrum, coverage_clues
from workbench.debugging.symptoms import Symptoms
from workbench.debugging.traces import Frame, Raised
from workbench.files.text import PathLike

MAX_TRACES = 8
MAX_TESTS = 10
CUT_SHORT = 0.6
"""What frames count for in a traceback that may have gone deeper."""
PASSED_ON = 0.2
"""What frames count for once a value was seen to be wrong, and is traced to its source."""
TRACED = 0.75
"""What frames count for once a None that they met is traced to its source."""
_FOUND_ORIGIN, _FRAME_OF_A_TEST, _LATER_TRACE = 0.5, 0.6, 0.92
_TITLE, _PROSE, _MESSAGE, _FRAMED_CODE = 2.0, 1.0, 0.7, 0.3
"""The weights of the parts of a report in the search for its words."""
_ONLY_IMPORTS, _ECHO, _WAY_IN, _BESIDE_TRACE = 0.1, 0.3, 0.4, 0.75
"""What a clue counts for where other evidence explains it. See `FailureCase._discounted`."""
_FEWEST_TERMS, _FRAMES_SEARCHED, _MOST_PRINTED_FILES, _LAST_PRINTED_LINE = 3, 4, 20, 50_000
_POINTS, _DESCRIBING_TERMS, _MATCHING_TERMS = 0.25, 12, 6
_ADDRESS = re.compile(r"https?://\S+|(?<=\bat )0x[0-9a-fA-F]+")
_UNPARSED = ("SyntaxError", "IndentationError", "TabError")
_VERBAL = (ClueKind.NAME, ClueKind.TOPIC, ClueKind.WORDS, ClueKind.PASSAGE)
_POINTED = (
    ClueKind.FRAME,
    ClueKind.MESSAGE,
    ClueKind.MENTION,
    ClueKind.NAME,
    ClueKind.TEST_CALL,
    ClueKind.TEST_NAME,
)


class FailureCase:
    def __init__(
        self,
        symptoms: Symptoms,
        repo: PathLike | None,
        spectrum: Spectrum | None = None,
        observed: str = "",
    ) -> None:
        self.symptoms, self.spectrum, self.observed = symptoms, spectrum, observed
        self.error = symptoms.error or Raised("", "")
        # A link may point to a file, but no address, on the web or in memory, describes the fault.
        self._title, self._prose = (_ADDRESS.sub(" ", t) for t in (symptoms.title, symptoms.prose))
        self.classification = classify(symptoms)
        self.repository = Repository(repo, symptoms.cells)
        if not self.repository.sizes:  # the lines that the trace printed are all the code there is
            self.repository = Repository(repo, _printed_code(symptoms))
        self.resolver = names.Resolver(WordIndex(self.repository))
        self.history = GitHistory(self.repository)
        others = [error for error in symptoms.errors if error is not self.error]
        self.traces = {error: self._places(error) for error in [self.error, *others][:MAX_TRACES]}
        self.places = self._in_project(next(filter(None, self.traces.values()), []))

    @cached_property
    def failing_tests(self) -> dict[Unit, int]:
        """Each failing test, with its failing line if the trace gives it."""
        found: dict[Unit, int] = {}
        for path, name in self.symptoms.tests[:MAX_TESTS]:
            if file := self.repository.find(Frame(path)):
                found |= dict.fromkeys(self.repository[file].named(name), 0)
        for places in self.traces.values():
            found |= {p.unit: p.line for p in places if self.repository.role(p.unit.file) == "test"}
        return dict(list(found.items())[:MAX_TESTS])

    @cached_property
    def search(self) -> Query:
        framed = "\n".join(
            f"{p.frame.function} {p.frame.code}" for p in self.places[-_FRAMES_SEARCHED:]
        )
        tests = " ".join(test.name for test in self.failing_tests)
        passages = [(self._title, _TITLE), (self._prose, _PROSE), (self._messages, _MESSAGE)]
        passages += [(self._calling_code, _MESSAGE), (framed, _FRAMED_CODE), (tests, _PROSE)]
        return Query(self.resolver.index, passages)

    @cached_property
    def clues(self) -> list[Clue]:
        found = [*self._from_what_ran(), *self._from_what_was_said()]
        leads = [clue for clue in found if clue.kind in (ClueKind.TEST_CALL, ClueKind.NAME)]
        on_stack = {place.unit for place in self.places}
        found += [c for c in stack.callee_clues(self.resolver, leads) if c.unit not in on_stack]
        # Where a traceback shows the raise, finding its message there is no further evidence.
        framed = {clue.file for clue in found if clue.kind is ClueKind.FRAME}
        found = [c for c in found if c.kind is not ClueKind.MESSAGE or c.file not in framed]
        shortlist = list(file_scores(self.repository, found))
        found += [*self.search.passage_clues(shortlist), *self.history.clues(shortlist)]
        return [self._discounted(clue) for clue in found]

    def suspects(self, cleared: Sequence[Unit] = ()) -> list[Suspect]:
        if self.too_thin and len(self.search.weights) < _FEWEST_TERMS:
            return []
        wider = stack.wider_clues(self.resolver, cleared, self.places)
        return rank(self.repository, [*self.clues, *wider], cleared)

    @cached_property
    def too_thin(self) -> bool:
        """Whether nothing but a few common words ties the symptoms to any code."""
        pointed = any(clue.kind in _POINTED and clue.strength > _POINTS for clue in self.clues)
        described = (
            len(set(terms(self.symptoms.prose))) >= _DESCRIBING_TERMS
            and len(self.search.weights) >= _MATCHING_TERMS
        )
        return not (pointed or described or self.error.frames or self._topical())

    @cached_property
    def reported(self) -> bool:
        """Whether there are words beyond the trace and its message."""
        return len(set(terms(self._prose)) - set(terms(self.error.signature))) >= 2

    def _topical(self) -> bool:
        return len(self.search.weights) >= _FEWEST_TERMS and any(
            c.kind is ClueKind.TOPIC for c in self.clues
        )

    def to_collect(self) -> list[str]:
        """What is missing from the evidence, and would sharpen the next round."""
        wanted = {
            "The whole traceback or log, from its first line to its last.": (
                not self.error.frames or self.error.cut_short
            ),
            "The exact input, the result that you expected and the one that you got.": (
                self.too_thin or not self.error.type
            ),
            "The name of the function, command or page that misbehaves.": self.too_thin,
            "The smallest script or test that shows the failure.": (
                not self.failing_tests and not self._calling_code and not self.symptoms.cells
            ),
            "The folder of the code, as repo=.": self.repository.root is None,
            "When it last worked, and what has changed since.": not self.history.commits,
            "Coverage for each test (pytest --cov --cov-context=test), as coverage=.": (
                bool(self.failing_tests) and self.spectrum is None
            ),
        }
        return [item for item, missing in wanted.items() if missing]

    def blind_spots(self) -> list[str]:
        frames, unread = self.error.frames, sorted(set(self.repository.unread))
        ignored = sorted(self.repository.ignored)
        outside = len(frames) - len(self.traces[self.error])
        covered = any(clue.kind is ClueKind.COVERAGE for clue in self.clues)
        spots = {
            "Nothing was run: data, settings and installed versions were not seen.": True,
            "Calls are matched by name, so callbacks and dynamic dispatch can be missed.": True,
            f"{outside} of the {len(frames)} frames lie outside the code that was read.": outside,
            "The traceback's lines differ from this code, so another version may have run.": any(
                place.moved for place in self.places
            ),
            "The traceback is cut short, so deeper frames may be missing.": self.error.cut_short,
            "There is no git history at the top of the repository.": not self.history.available,
            "The coverage file records none of the failing tests.": self.spectrum and not covered,
            f"Too large or unreadable: {', '.join(unread[:5])}.": unread,
            f"Not read, because git ignores them: {listed(ignored, 5)}.": ignored,
        }
        return [spot for spot, present in spots.items() if present]

    @cached_property
    def _messages(self) -> str:
        return _ADDRESS.sub(" ", "\n".join(error.own_words for error in self.traces))

    @cached_property
    def _calling_code(self) -> str:
        """The reporter's own lines in the trace, which show what they called."""
        lines = []
        for error, places in self.traces.items():
            inside = {place.frame for place in self._in_project(places)}
            lines += [f.code for f in error.frames if f not in inside and not is_foreign(f)]
        return "\n".join(filter(None, lines))

    @cached_property
    def _value_observed(self) -> bool:
        """Whether an observation names the bad value, whose name the frames are bound to share."""
        places = self.traces[self.error] if self.observed else []
        return origin_clues(self.resolver, self.error, places, self.observed)[1]

    def _discounted(self, clue: Clue) -> Clue:
        """Beside a traceback words count for less, and least for the way in, which every report
        names whether or not the fault is there."""
        last = self.traces[self.error][-1:] if self.error.type in _UNPARSED else []
        if last and last[0].frame == self.error.frames[-1] and clue.file != last[0].unit.file:
            # Other files only imported the one that does not parse.
            return replace(clue, strength=_ONLY_IMPORTS * clue.strength)
        if clue.kind not in _VERBAL or not (self.places or self.spectrum):
            return clue
        if self.spectrum or (
            clue.kind is not ClueKind.NAME and (self._value_observed or not self.reported)
        ):
            return replace(clue, strength=_ECHO * clue.strength)  # they only echo what ran
        files = [place.unit.file for place in self.places]
        way_in = clue.file == files[0] != files[-1] and len(set(files)) > 2
        return replace(clue, strength=clue.strength * (_WAY_IN if way_in else _BESIDE_TRACE))

    def _places(self, error: Raised) -> list[Place]:
        return [place for frame in error.frames if (place := self.repository.locate(frame))]

    def _in_project(self, places: list[Place]) -> list[Place]:
        return [place for place in places if self.repository.role(place.unit.file) != "test"]

    def _from_what_ran(self) -> Iterator[Clue]:
        resolver, weight = self.resolver, 1.0
        for error, places in self.traces.items():
            inside = self._in_project(places)
            checked = error.type == "AssertionError" and not inside
            unseen = checked or error.cut_short  # the line that failed is not the last shown
            origins, seen = origin_clues(resolver, error, [] if unseen else places, self.observed)
            # Once a None is traced to its source, the frames that merely met it matter less.
            traced = any(clue.strength >= _FOUND_ORIGIN for clue in origins)
            yield from origins
            share = 1.0
            if error.cut_short:
                share = CUT_SHORT
            elif traced:
                share = PASSED_ON if seen else TRACED
            yield from stack.frame_clues(resolver, error, inside, weight * share)
            yield from stack.frame_clues(
                resolver, error, [p for p in places if p not in inside], _FRAME_OF_A_TEST
            )
            yield from stack.neighbour_clues(resolver, error, inside)
            yield from stack.caller_clues(resolver, error, inside)
            weight = _LATER_TRACE if inside else weight
        for test, line in self.failing_tests.items():
            yield from stack.failing_test_clues(resolver, test, line)
        if not self.failing_tests and not self.places:
            sentence = "The line that failed calls it."
            yield from stack.call_clues(resolver, self._calling_code, "", 1.0, sentence)
        if self.spectrum:
            yield from coverage_clues(self.repository, self.spectrum, self.failing_tests)

    def _from_what_was_said(self) -> Iterator[Clue]:
        title, prose = self._title, self._prose
        called = "" if self.places else self._calling_code  # frames show where those calls led
        said = "\n".join([prose, called, self._messages])
        yield from names.name_clues(self.resolver, title, said)
        yield from names.path_clues(self.repository, f"{self.symptoms.prose}\n{self.error.message}")
        yield from names.topic_clues(self.repository, title, said)
        yield from names.message_clues(self.repository, self.symptoms)
        yield from names.value_clues(self.repository, self.error)
        yield from self.search.file_clues()


def _printed_code(symptoms: Symptoms) -> dict[str, str]:
    """The user's own files, as far as the trace shows their lines."""
    files: dict[str, dict[int, str]] = {}
    for frame in (frame for error in symptoms.errors for frame in error.frames):
        if not is_foreign(frame) and 0 < frame.line < _LAST_PRINTED_LINE:
            lines = files.setdefault(frame.path, {})
            lines.setdefault(frame.line, frame.code)
            lines |= dict(frame.shown)
    return {
        path: "\n".join(
            lines.get(number, "") for number in range(1, min(max(lines), _LAST_PRINTED_LINE) + 1)
        )
        for path, lines in list(files.items())[-_MOST_PRINTED_FILES:]
    }
