"""Follows the bad value back from the failing line, through assignments, parameters and calls."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from workbench.debugging.clues import Clue, ClueKind, clue_at
from workbench.debugging.names import Resolver
from workbench.debugging.observations import blamed_names
from workbench.debugging.operands import operands
from workbench.debugging.repository import Place
from workbench.debugging.source import MODULE, Source, Unit, syntax_tree
from workbench.debugging.traces import Raised

MAX_STEPS = 6
_HEADING_LINES, _CALL_LINES, _STATEMENT_CHARACTERS = 30, 12, 3000
"""How much is read of a heading or a call that runs over several lines."""
_WRONG_OPERAND, _ANY_VALUE = 0.8, 0.25
"""How likely a bad value other than None is to have come from elsewhere."""
_PASSES_NONE, _PASSES_VALUE, _SETS_VALUE = 0.5, 0.25, 0.7
_NEVER_RETURNS_NONE, _COMMON_NAME = 0.7, 0.4
"""The strengths of clues, from 0 to 1."""
_NAME = r"(?<![\w.])[^\W\d][\w.]*"
_VALUE = rf"({_NAME})(?:\([^()]*\)|\[[^\[\]]*\])?"
_OPERATOR = r"(?:[-+*/%@<>]{1,2}=?)"
_KEYWORD_LIST = (
    "if elif else for in is not and or return yield assert raise while with as lambda await None "
    "True False self cls this const let var new import from except del try pass def class"
)
_KEYWORDS = frozenset(_KEYWORD_LIST.split())
# What a message says of the failing expression, and so where on the line the bad value stands.
_SHAPES = (
    (r"(?:for \S+:|instances of) '[\w.]+' and 'NoneType'", rf"[\w)\]] ?{_OPERATOR} ?({_NAME})"),
    (r"(?:for \S+:|instances of) 'NoneType' and", rf"{_VALUE} ?{_OPERATOR}"),
    (r"has no attribute '(\w+)'|\(reading '(\w+)'\)|read property '(\w+)'", _VALUE + r"\.{}\b"),
    (r"(?:name|variable) '(\w+)'|(\w+) is not defined", r"\b({})\b"),
    (r"ZeroDivision", rf"[/%] *\(?(?:len\(|sum\(|float\()?({_NAME})"),
    (r"KeyError|IndexError|not subscriptable|item assignment", rf"({_NAME})\["),
    (r"not iterable|unpack", rf"(?:\bin|=) +({_NAME})"),
    (r"not callable|not a function", rf"({_NAME})\("),
)


def variables(code: str) -> list[str]:
    """The names whose values a line of code reads."""
    read = re.split(r"(?<![=!<>])=(?!=)", code, maxsplit=1)[-1] if _assigned(code) else code
    found = re.finditer(rf"({_NAME})(\(|=(?!=))?", read)
    names = (m[1].rpartition(".")[0] if m[2] == "(" else "" if m[2] else m[1] for m in found)
    return [name for name in dict.fromkeys(names) if name and name not in _KEYWORDS]


def bad_values(error: Raised, place: Place, source: Source) -> list[str]:
    """The expressions on a failing line that the error most likely concerns."""
    if found := _operands(error, place, source):
        return found[:3]
    code = source.code_at(place.line)
    for message, shape in _SHAPES:
        if said := re.search(message, error.signature):
            pattern = shape.replace("{}", said[said.lastindex] if said.lastindex else "")
            if found := [n for n in re.findall(pattern, code) if n not in _KEYWORDS]:
                return list(dict.fromkeys(found))[:2]
    if code.lstrip().startswith(("raise", "throw")):  # the value is in the test that led here
        above = (text for number, text in source.body(place.unit)[::-1] if number < place.line)
        code = next((text for text in above if re.match(r"\s*(?:el)?if\b", text)), code)
    names = variables(code)
    empty = [name for name, value in place.frame.values if name in names and value == "None"]
    return (empty if empty and "NoneType" in error.message else names)[:3]


def origin_clues(
    resolver: Resolver, error: Raised, places: Sequence[Place], observed: str = ""
) -> tuple[list[Clue], bool]:
    """Where the bad value comes from, and whether what was `observed` says which value that is."""
    if not places:
        return [], False
    last, source = places[-1], resolver.repository[places[-1].unit.file]
    seeks_none = bool(re.search(r"NoneType|undefined|null", error.message))
    blamed = blamed_names(observed, seeks_none)
    likely, named = bad_values(error, last, source), _operands(error, last, source)
    possible = named or [*likely, *variables(source.code_at(last.line))]
    trails = {
        value: _Tracer(resolver, value, places, maybe_none=seeks_none or not named)
        for value in dict.fromkeys(possible if blamed else likely)
        if blamed.get(value.rpartition(".")[2], True)
    }
    seen = [value for value, trail in trails.items() if any(map(blamed.get, trail.names))]
    values = seen or [value for value in likely if value in trails] or list(trails)[:3]
    # None is never the failing line's own doing, and an operand of the wrong type often is not.
    strength = _WRONG_OPERAND if named else _ANY_VALUE
    if seen or seeks_none:
        strength = 1.0
    share = strength / max(len(values), 1) ** 0.5  # a lone value is a surer lead than several
    clues = (clue for value in values for clue in trails[value].clues)
    return [replace(clue, strength=share * clue.strength) for clue in clues], bool(seen)


def _operands(error: Raised, place: Place, source: Source) -> list[str]:
    line, marked = source.lines[place.line - 1], place.frame.marked
    return operands(error.message, line, marked if marked in line else "")


class _Tracer:
    """The `clues` to one value's origin, and the `names` that it goes by on the way."""

    def __init__(
        self, resolver: Resolver, value: str, places: Sequence[Place], maybe_none: bool
    ) -> None:
        self.resolver, self.repository, self.value = resolver, resolver.repository, value
        self.maybe_none = maybe_none
        self.names: set[str] = set()
        self.clues = list(self.follow(value, list(places), places[-1].line, MAX_STEPS))

    def follow(self, name: str, stack: list[Place], line: int, steps: int) -> Iterator[Clue]:
        if not steps:
            return
        unit = stack[-1].unit
        source = self.repository[unit.file]
        self.names.update(set(name.split(".")) - _KEYWORDS)
        # A comprehension or a lambda has a frame of its own, but its function's parameters.
        while len(stack) > 1 and stack[-2].unit == unit and stack[-1].frame.function[:1] == "<":
            stack = stack[:-1]
        own = name.startswith(("self.", "this."))
        root = ".".join(name.split(".")[: 2 if own else 1])
        earlier = [
            (n, code) for n, code in source.body(unit) if n < line and root in _assigned(code)
        ]
        loop = rf"\S.*\bfor [\w, ()]*\b{re.escape(root)}\b[\w, ()]*? in (.+)"
        if (drawn := re.search(loop, source.code_at(line))) and (
            items := [read for read in variables(drawn[1])[:1] if read != root]
        ):
            yield from self.follow(items[0], stack, line, steps - 1)
        elif earlier:
            number, code = earlier[-1]
            yield from self._made_by(unit, number, code)
            if not any(self.resolver.called(code, unit.file)):
                for read in variables(code)[:1]:
                    yield from self.follow(read, stack, number, steps - 1)
        elif root in (parameters := _parameters(source, unit)):
            if len(stack) > 1:
                yield from self._passed(root, parameters, stack, steps)
        elif f"{name}(" in source.code[line - 1]:
            yield from self._returned(f"{name}(", unit, line)
        else:
            yield from self._set_elsewhere(root, unit, own)

    def _passed(
        self, name: str, names: list[str], stack: list[Place], steps: int
    ) -> Iterator[Clue]:
        caller, callee = stack[-2], stack[-1].unit
        source = self.repository[caller.unit.file]
        argument = _argument(source, caller.line, callee, name, names.index(name))
        if argument is None:
            return
        sentence = f"{caller.unit.file}:{caller.line} passes it to {callee.name} as {name}."
        strength = _PASSES_NONE if argument == "None" else _PASSES_VALUE
        yield self._clue(caller.unit, strength, sentence, caller.line)
        yield from self._returned(argument, caller.unit, caller.line)
        for read in variables(argument)[:1]:
            yield from self.follow(read, stack[:-1], caller.line, steps - 1)

    def _set_elsewhere(self, name: str, unit: Unit, own: bool) -> Iterator[Clue]:
        """An attribute that another method sets, or a global of this file or of another cell."""
        cells = self.repository.cells
        for file in reversed(cells) if unit.file in cells else [unit.file]:
            source = self.repository[file]
            owner = unit.name.partition(".")[0] + "."
            scopes = [u for u in source.units if u.name.startswith(owner if own else MODULE)]
            lines = [(u, n, c) for u in scopes for n, c in source.body(u) if name in _assigned(c)]
            for scope, number, code in lines[-3:]:
                yield from self._made_by(scope, number, code)
            if lines:
                return

    def _made_by(self, unit: Unit, line: int, code: str) -> Iterator[Clue]:
        returned = list(self._returned(code, unit, line))
        if returned:
            yield from returned
            return
        quote = self.repository[unit.file].quote(line)
        yield self._clue(unit, _SETS_VALUE, f"{unit.file}:{line} sets it: {quote}", line)

    def _returned(self, code: str, caller: Unit, line: int) -> Iterator[Clue]:
        for unit, share in self.resolver.called(code, caller.file):
            sentence = f"{unit.name} returns it to {caller.file}:{line}."
            body = self.repository[unit.file].body(unit)
            exits = [(n, text) for n, text in body if re.match(r"\s*return\b", text)]
            empty = [
                n for n, text in exits if re.search(r"return( None| null)?;?\s*$|\.get\(", text)
            ]
            if self.maybe_none and exits and not empty:
                share *= _NEVER_RETURNS_NONE
            last = (empty or [n for n, _ in exits or body] or [unit.start])[-1]
            share *= self.resolver.index.rarity(unit.short_name, _COMMON_NAME)
            yield self._clue(unit, share, sentence, last)

    def _clue(self, unit: Unit, share: float, sentence: str, line: int) -> Clue:
        sentence = f"The failing line reads {self.value}. {sentence}"
        return clue_at(ClueKind.ORIGIN, unit, share, sentence, line, self.value)


def _assigned(code: str) -> list[str]:
    found = re.match(
        r"\s*(?:(?:const|let|var) )?([\w., ()]+?)(?:\[[^=]*\]|: [^=]+)? ?[-+*/|]?=(?!=)"
        r"|\s*for ([\w, ()]+?) in |\s*with .* as (\w+)",
        code,
    )
    targets = found[found.lastindex or 0] if found else ""
    return [] if re.search(r"\w\(", targets) else re.findall(r"[\w.]+", targets)


def _parameters(source: Source, unit: Unit) -> list[str]:
    if unit.name == MODULE:
        return []
    heading = " ".join(source.code[unit.start - 1 : unit.start + _HEADING_LINES])
    heading = heading[:_STATEMENT_CHARACTERS].partition("(")[2]
    listed = re.sub(r"\([^()]*\)|\[[^\[\]]*\]", "", heading).partition(")")[0]
    names = re.findall(r"(?:^|,)[\s*]*(\w+)", listed)
    return [name for name in names if name not in ("self", "cls")]


def _argument(source: Source, line: int, callee: Unit, name: str, position: int) -> str | None:
    """The expression that a call on this line passes for a parameter."""
    called = (
        callee.name.split(".")[-2:][0] if callee.short_name == "__init__" else callee.short_name
    )
    lines = slice(line - 1, line + _CALL_LINES)
    # Other languages parse only without their strings, which leave gaps that must be filled.
    gaps = r"(?<=[(,=\[])\s*(?=,|\])|(?<==)\s*(?=\))"
    blanked = re.sub(gaps, "0", " ".join(source.code[lines])[:_STATEMENT_CHARACTERS])
    call = _call(called, "\n".join(source.lines[lines])[:_STATEMENT_CHARACTERS]) or _call(
        called, blanked
    )
    if call is None:
        return None
    given = [word.value for word in call.keywords if word.arg == name]
    given += call.args[position : position + 1]
    for node in ast.walk(call):
        if isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
            node.value = ""  # or its words would pass for names
    return ast.unparse(given[0]) if given else None


def _call(name: str, text: str) -> ast.Call | None:
    start = re.search(rf"\b{re.escape(name)}\(", text)
    text = text[start.start() :] if start else ""
    for end in re.finditer(r"\)", text):
        if isinstance(tree := syntax_tree(text[: end.end()], "eval"), ast.Expression):
            return tree.body if isinstance(tree.body, ast.Call) else None
    return None
