"""Ranks lines by the tests that ran them, from a coverage.py file with a context for each test.

The score is Ochiai's: Abreu, Zoeteweij and van Gemund, "On the Accuracy of Spectrum-based Fault
Localization" (2007).
"""

import json
import math
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing

from workbench.core.errors import InputError
from workbench.debugging.clues import Clue, ClueKind, clue_at
from workbench.debugging.repository import Repository
from workbench.debugging.source import Unit
from workbench.debugging.traces import Frame
from workbench.files.text import PathLike, decode, read_bytes

MAX_BYTES = 300_000_000
_MAX_SQL_STEPS = 500_000_000
_HOW = "Record it with: pytest --cov --cov-context=test"
_JOINED = "JOIN file ON file.id = file_id JOIN context ON context.id = context_id"
Spectrum = dict[str, dict[int, set[str]]]
"""For each file and line, the tests that ran it."""


def read_spectrum(path: PathLike) -> Spectrum:
    """Read `.coverage`, or the output of `coverage json --show-contexts`."""
    data = read_bytes(path, max_bytes=MAX_BYTES)
    spectrum: Spectrum = defaultdict(lambda: defaultdict(set))
    try:
        for file, line, test in _database(data) if data.startswith(b"SQLite") else _report(data):
            if test and line > 0:
                spectrum[str(file)][line].add(test.partition("|")[0])
    except (sqlite3.Error, ValueError, LookupError, TypeError, AttributeError, RecursionError) as e:
        raise InputError(f"{path} is not a coverage.py file. {_HOW}") from e
    if not spectrum:
        raise InputError(f"{path} does not say which test ran each line. {_HOW}")
    return spectrum


def coverage_clues(
    repository: Repository, spectrum: Spectrum, failing: Iterable[Unit]
) -> Iterator[Clue]:
    wanted = [
        f".{re.split(r'[/.]', test.file)[-2]}.{test.name}" for test in failing if "." in test.file
    ]
    tests = {test for lines in spectrum.values() for ran in lines.values() for test in ran}
    failed = {test for test in tests if _dotted(test).endswith(tuple(wanted))}
    best: dict[Unit, tuple[float, int, int, int]] = {}
    for path, lines in spectrum.items():
        hit = {line: ran for line, ran in lines.items() if ran & failed}
        file = repository.find(Frame(path)) if hit else None
        if file is None or repository.role(file) == "test":
            continue
        for line, ran in sorted(hit.items()):
            unit, bad = repository[file].unit_at(line), len(ran & failed)
            score = bad / math.sqrt(len(failed) * len(ran))
            if line <= unit.end and (unit not in best or score > best[unit][0]):
                best[unit] = score, line, bad, len(ran) - bad
    top = max((score for score, *_ in best.values()), default=1)
    for unit, (score, line, bad, good) in best.items():
        sentence = f"{unit.file}:{line} ran in {bad} failing and {good} other tests."
        yield clue_at(ClueKind.COVERAGE, unit, (score / top) ** 3, sentence, line)


def _dotted(test: str) -> str:
    """pytest-cov's "a/test_b.py::C::test_d[1]" in coverage.py's form, ".a.test_b.C.test_d"."""
    return "." + re.sub(r"\.py::|::|[/\\]", ".", test.partition("[")[0])


def _database(data: bytes) -> Iterator[tuple[str, int, str]]:
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(data)
        database.set_progress_handler(lambda: 1, _MAX_SQL_STEPS)
        for path, test, bits in database.execute(
            f"SELECT path, context, numbits FROM line_bits {_JOINED}"
        ):
            for place, byte in enumerate(bits):
                if byte:
                    yield from ((path, 8 * place + b, test) for b in range(8) if byte >> b & 1)
        yield from database.execute(f"SELECT path, tono, context FROM arc {_JOINED}")


def _report(data: bytes) -> Iterator[tuple[str, int, str]]:
    for path, file in json.loads(decode(data, "The coverage file")[0])["files"].items():
        for line, tests in file.get("contexts", {}).items():
            yield from ((path, int(line), test) for test in tests)
