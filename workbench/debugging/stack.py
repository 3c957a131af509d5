"""Clues from what ran: the frames, the code beside them, and what a failing test calls."""

import re
from collections.abc import Iterable, Iterator, Sequence

from workbench.debugging.clues import Clue, ClueKind, clue_at
from workbench.debugging.names import Resolver
from workbench.debugging.repository import Place
from workbench.debugging.source import LINE_CHARACTERS, MODULE, Unit
from workbench.debugging.traces import Raised

_FORWARDS = re.compile(r"\(.*\*\w*args?\b.*\*\*\w+")
_WRAPPER = re.compile(r"_*(?:wrap\w*|inner|decorat\w+|getattr|get|exit|reraise|deprecated\w*)_*$")
_OPERATOR = re.compile(
    r"__(?:[gs]etitem|bool|nonzero|contains|int|float|index|[lg][te]|len|iter)__$"
)
_CHECKER = re.compile(r"(?i)check|valid|assert|ensure|require|raise|verify")
_HELPERS = re.compile(r"(?:^|/)_?(?:utils?|utilities|helpers?|compat\w*|api|cache|decorators)[/.]")
_MITIGATED = 0.55
"""What a frame counts for if it only passes a call on, or refuses its input."""
_STEP_MITIGATED, _STEP_WITHIN_FILE = 0.15, 0.4
"""How far such a frame, or a call within one file, is from the next. Any other call is 1."""
_DECAY = 0.7
"""A frame at distance d from the deepest counts (1 + DECAY d) ** -DECAY."""
_WIDELY_USED, _FEW_DEFINERS, _FEW_USERS = 8, 2, 6
"""Numbers of files."""
_NEAR_FRAMES, _LINES_BEFORE, _TEST_LINES, _LEADS = 4, 25, 30, 6
_CALLED_BEFORE, _NAMED_IN_MESSAGE, _CALLED_BY_LEAD, _WORTH_FOLLOWING = 0.6, 0.8, 0.7, 0.2
_TEST_DECAY, _ANYWHERE_IN_TEST, _COMMON_NAME = 0.35, 0.6, 0.2
_EARLIER_CALLER, _RELIED_ON, _OTHER_CALLER = 0.6, 0.5, 0.4
"""The strengths of clues, from 0 to 1 within their kind."""


def frame_clues(
    resolver: Resolver, error: Raised, places: Sequence[Place], weight: float
) -> Iterator[Clue]:
    """Deeper frames count for more, but not those that only pass a call on or refuse its input."""
    distance = 0.0
    for depth, place in enumerate(reversed(places)):
        unit, mitigated = place.unit, mitigation(resolver, place)
        strength = weight * (_MITIGATED if mitigated else 1) / (1 + _DECAY * distance) ** _DECAY
        calls = "call" if depth == 1 else "calls"
        where = f"{depth} {calls} above the deepest" if depth else "the deepest"
        sentence = (
            f"{unit.file}:{place.line} is {where} project frame of {error.type or 'the trace'}."
        )
        yield clue_at(ClueKind.FRAME, unit, strength, sentence, place.line)
        above = places[-depth - 2].unit.file if depth + 1 < len(places) else ""
        if mitigated:
            distance += _STEP_MITIGATED
        else:
            distance += _STEP_WITHIN_FILE if above == unit.file else 1


def mitigation(resolver: Resolver, place: Place) -> str:
    """Why a frame is unlikely to hold the fault, or nothing if there is no such reason."""
    unit, source = place.unit, resolver.repository[place.unit.file]
    code = place.frame.code or source.code[place.line - 1].strip()[:LINE_CHARACTERS]
    function = place.frame.function.rpartition(".")[2] or unit.short_name
    if _FORWARDS.search(code) or _WRAPPER.match(function):
        return f"{unit.name} only passes the call on."
    shared = resolver.index.users[function] >= _WIDELY_USED and not function.startswith("__")
    shared = shared and len(resolver.repository.definers.get(function, ())) <= _FEW_DEFINERS
    helper = bool(_HELPERS.search(unit.file))
    operator = bool(_OPERATOR.match(function))
    if operator and len(source.body(unit)) <= 1:
        return f"{unit.name} only passes the call on."
    guard = shared or helper or operator or _CHECKER.search(function)
    if code.startswith(("raise", "throw")) and guard:
        return f"{unit.name} raises on purpose, to refuse what it was given."
    if helper and (shared or _CHECKER.search(function) or code.startswith("return ")):
        return f"{unit.name} is a general helper, so a fault in it would show widely."
    return ""


def neighbour_clues(resolver: Resolver, error: Raised, places: Sequence[Place]) -> Iterator[Clue]:
    """Code that ran just before the failure and has returned, so that it is in no frame."""
    on_stack = {place.unit for place in places}
    for depth, place in enumerate(places[::-1][:_NEAR_FRAMES]):
        body = resolver.repository[place.unit.file].body(place.unit)
        before = "\n".join([code for number, code in body if number <= place.line][-_LINES_BEFORE:])
        for unit, share in resolver.called(before, place.unit.file):
            if unit not in on_stack:
                rarity = resolver.index.rarity(unit.short_name)
                strength = _CALLED_BEFORE * share * rarity / (1 + depth / 2)
                sentence = f"{place.unit.name} calls {unit.name} on the way to the failure."
                yield clue_at(ClueKind.NEIGHBOUR, unit, strength, sentence)
    # A missing attribute or an unknown keyword is often mended where the class or function is.
    for names in re.findall(
        r"'(\w+)' object|object '(\w+)'|([\w.]+)\(\) (?:got|takes|miss)", error.message
    )[:3]:
        units = resolver.definitions("".join(names))
        for unit in units:
            sentence = f"The message concerns {unit.name}, defined at {unit.file}:{unit.start}."
            yield clue_at(ClueKind.NEIGHBOUR, unit, _NAMED_IN_MESSAGE / len(units), sentence)


def caller_clues(resolver: Resolver, error: Raised, places: Sequence[Place]) -> Iterator[Clue]:
    """Callers in other files, which a short trace leaves out if it begins within the project."""
    if not 0 < len(places) <= 2 or places[0].frame != error.frames[0]:
        return
    unit = places[0].unit
    found = {caller: line for caller, line in _callers(resolver, unit) if caller.file != unit.file}
    for caller, line in found.items():
        sentence = f"The traceback begins in {unit.name}, which {caller.name} calls."
        yield clue_at(ClueKind.NEIGHBOUR, caller, 1 / len(found), sentence, line)


def failing_test_clues(resolver: Resolver, test: Unit, line: int) -> Iterator[Clue]:
    """The module that a test is named after, and what the test calls up to its failing line."""
    repository = resolver.repository
    folder, _, name = test.file.rpartition("/")
    stem = re.sub(r"^test_|[._](?:test|spec)(?=\.)", "", name)
    modules = [*repository.ending_in(stem), *repository.ending_in(f"_{stem}")]
    modules = [file for file in modules if repository.role(file) == "source"]
    beside = [file for file in modules if folder.startswith(file.rpartition("/")[0])]
    for file in beside or modules:
        yield Clue(ClueKind.TEST_NAME, file, 1 / len(beside or modules), f"{name} tests {file}.")
    body = [(n, code) for n, code in repository[test.file].body(test) if not line or n <= line]
    for distance, (number, code) in enumerate(body[::-1][:_TEST_LINES]):
        sentence = f"The failing test {test.name} calls it at {test.file}:{number}."
        weight = 1 / (1 + _TEST_DECAY * distance) if line else _ANYWHERE_IN_TEST
        yield from call_clues(resolver, code, test.file, weight, sentence)


def call_clues(
    resolver: Resolver, code: str, near: str, weight: float, sentence: str
) -> Iterator[Clue]:
    for unit, share in resolver.called(code, near):
        rarity = resolver.index.rarity(unit.name.partition(".")[0], _COMMON_NAME)
        yield clue_at(ClueKind.TEST_CALL, unit, weight * share * rarity, sentence)


def callee_clues(resolver: Resolver, leads: Iterable[Clue], hops: int = 2) -> Iterator[Clue]:
    """What the strongest leads call in turn: a wrong result is often made further in."""
    best = sorted(leads, key=lambda clue: -clue.strength)[:_LEADS]
    for lead in best:
        if lead.unit is None or lead.unit.name == MODULE:
            continue
        caller, found = resolver.entry(lead.unit), []
        for unit, share in resolver.callees(caller):
            strength = (
                _CALLED_BY_LEAD * lead.strength * share * resolver.index.rarity(unit.short_name)
            )
            if unit != caller:
                found.append(
                    clue_at(ClueKind.NEIGHBOUR, unit, strength, f"{caller.name} calls it.")
                )
        yield from found
        if hops > 1:
            yield from callee_clues(
                resolver, [c for c in found if c.strength > _WORTH_FOLLOWING], hops - 1
            )


def wider_clues(
    resolver: Resolver, cleared: Sequence[Unit], places: Sequence[Place]
) -> Iterator[Clue]:
    """Once some code is ruled out: its earlier callers, and the layers that it shares."""
    on_stack = [place.unit for place in places]
    for unit in cleared:
        for place in places[: on_stack.index(unit)] if unit in on_stack else []:
            sentence = f"{unit.name} was ruled out, and {place.unit.name} is an earlier caller."
            yield clue_at(ClueKind.WIDER, place.unit, _EARLIER_CALLER, sentence, place.line)
        for shared, share in resolver.callees(unit):
            sentence = f"{unit.name} was ruled out, and relies on {shared.name}."
            yield clue_at(ClueKind.WIDER, shared, _RELIED_ON * share, sentence)
        for caller, line in _callers(resolver, unit):
            sentence = f"{unit.name} was ruled out, and {caller.name} calls it."
            yield clue_at(ClueKind.WIDER, caller, _OTHER_CALLER, sentence, line)


def _callers(resolver: Resolver, unit: Unit) -> Iterator[tuple[Unit, int]]:
    """Each call of a function, if its name is rare enough to tell."""
    users = [path for path, words in resolver.index.counts.items() if unit.short_name in words]
    call = re.compile(rf"(?<!def )\b{re.escape(unit.short_name)}\(")
    for source in (resolver.repository[path] for path in users if len(users) <= _FEW_USERS):
        for number, text in enumerate(source.code, 1):
            if call.search(text) and (caller := source.unit_at(number)) != unit:
                yield caller, number
