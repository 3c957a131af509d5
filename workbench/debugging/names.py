"""Resolves what a report names (files, modules, classes, functions, messages) to the code."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from workbench.debugging.bm25 import STOP_WORDS, WordIndex, terms
from workbench.debugging.clues import Clue, ClueKind, clue_at
from workbench.debugging.repository import Repository
from workbench.debugging.source import LINE_CHARACTERS, Unit
from workbench.debugging.symptoms import Symptoms
from workbench.debugging.traces import Frame, Raised

MAX_NAMES = 150
MAX_DEFINERS = 12
_DOTTED = re.compile(r"(?<!\w)[^\W\d]\w*(?:\.[^\W\d]\w*)*")
_PATH = re.compile(r"(?<![\w./\\-])([\w./\\-]{1,300}\.[a-z]{1,4})\b(?:(?:#L|:|,? line )(\d{1,6}))?")
_VALUE = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|\([^()]*\)|\[[^\[\]]*\]|\S*[\d_]\S*|[:\n]|\. """)
_BUILT_IN_LIST = (
    "list dict set str int float len range type tuple sum min max any all map filter open repr "
    "sorted isinstance super append items keys values join format copy update add pop raises"
)
_BUILT_IN = frozenset(_BUILT_IN_LIST.split())
_IN_BACKTICKS, _SPELT_AS_CODE, _CAPITALISED, _PLAIN_WORD = 1.0, 0.7, 0.45, 0.15
"""How surely a word is code and not English."""
_REPEATED = 1.5
"""Repeats raise a name's weight to at most this many times one mention's."""
_IN_BODY, _IN_TITLE, _LEAST_IN_TITLE, _OWNER = 0.5, 1.0, 0.35, 0.6
_COMMON_NAME, _NAMES_AN_ERROR, _HANDLED = 0.15, 0.3, 0.2
_SATURATION = 1.3
_WITH_FOLDER, _BARE_FILE, _MODULE, _PACKAGE = 0.9, 0.5, 0.5, 0.12
_FOLDER_NAME, _LEAST_TOPIC = 0.6, 0.1
_OWN_MESSAGE, _QUOTED_MESSAGE, _REFUSED_VALUE = 0.9, 0.6, 0.9
"""The strengths of clues, from 0 to 1 within their kind."""
_SHORTEST_NAME, _MOST_DOTTED_PARTS, _MOST_SAME_PATHS = 3, 8, 3
_PHRASE_WORDS, _PHRASE_CHARACTERS = 3, 14
"""A shorter piece of a message would be found in code by chance."""
_MOST_MESSAGES, _MOST_PHRASES, _END_WORDS = 20, 12, 5
_MOST_HOLDERS = 5
"""Words or a value that more files hold than this point to none of them."""


def _saturated(weight: float) -> float:
    return 1 - math.exp(-_SATURATION * weight)


def mentions(text: str) -> dict[str, float]:
    """Each dotted name in the text, weighted by how surely it is code and not English."""
    found: dict[str, float] = {}
    for line in text.split("\n"):
        imported = bool(re.match(r"[>\s]*(?:In \[\d+\]: )?(?:from \S+ )?import ", line))
        for match in _DOTTED.finditer(line[:2000]):
            name, before, after = match[0], line[match.start() - 1 :][:1], line[match.end() :][:1]
            if "`" in (before, after) and before != " ":
                weight = _IN_BACKTICKS
            elif after == "(" or before == "." or re.search(r"[._]|[a-z][A-Z]", name):
                weight = _SPELT_AS_CODE
            else:
                weight = _CAPITALISED if name[0].isupper() and match.start() else _PLAIN_WORD
            found[name] = found.get(name, 0) + (weight / 2 if imported else weight)
            found[name] = min(found[name], max(weight * _REPEATED, found[name] - weight))
    return found


class Resolver:
    """Finds definitions by name, as a reader with a search box would."""

    def __init__(self, index: WordIndex) -> None:
        self.index, self.repository = index, index.repository

    def definitions(self, dotted: str, near: str = "", context: str = "") -> list[Unit]:
        """What `dotted` may mean in the file `near`, or in a text that names certain classes."""
        *owners, name = dotted.split(".")
        files = self.repository.definers.get(name, [])
        if not files or name in STOP_WORDS or (name in _BUILT_IN and not owners):
            return []
        owner = owners[-1] if owners else ""
        holders = self.repository.definers.get(owner, [])
        narrowed = [f for f in files if f in holders or (owner and f"/{owner}" in f"/{f}")]
        if not narrowed and near in files and owner in ("", "self", "cls", "this"):
            narrowed = [near]
        if not narrowed and len(files) > 1 and near:
            narrowed = [file for file in files if self._imports(near, file)]
        if not narrowed and len(files) > 1 and context:
            words = set(re.findall(r"\b[A-Z]\w+", context))
            classes = {file for word in words for file in self.repository.definers.get(word, [])}
            narrowed = [file for file in files if file in classes]
        if len(narrowed or files) > MAX_DEFINERS or (name in _BUILT_IN and not narrowed):
            return []
        units = [unit for file in narrowed or files for unit in self.repository[file].named(name)]
        for preferred in (
            lambda unit: unit.name == f"{owner}.{name}",
            lambda unit: "." in unit.name and unit.name.partition(".")[0] in context,
            lambda unit: not owners and unit.name == name,
        ):
            if chosen := [unit for unit in units if preferred(unit)]:
                return chosen
        return units

    def called(self, code: str, near: str) -> Iterator[tuple[Unit, float]]:
        """The definitions that some code calls, each with its share of the name."""
        calls = dict.fromkeys(m[0] for m in _DOTTED.finditer(code) if code[m.end() :][:1] == "(")
        for name in list(calls)[:MAX_NAMES]:
            units = self.definitions(name, near)
            yield from ((self.entry(unit), 1 / len(units)) for unit in units)

    def callees(self, unit: Unit) -> Iterator[tuple[Unit, float]]:
        body = self.repository[unit.file].body(unit)
        return self.called("\n".join(code for _, code in body), unit.file)

    def entry(self, unit: Unit) -> Unit:
        """The code that runs when a function or class is called."""
        names = ("__init__", "__new__", "constructor", "eval") if unit.is_class else ()
        source = self.repository[unit.file]
        return next((u for name in names for u in source.named(f"{unit.name}.{name}")), unit)

    def bases(self, unit: Unit) -> list[Unit]:
        heading = self.repository[unit.file].code[unit.start - 1].partition(unit.short_name)[2]
        names = _DOTTED.findall(heading[:LINE_CHARACTERS]) if unit.is_class else []
        return [
            base for name in names for base in self.definitions(name, unit.file) if base != unit
        ]

    def _imports(self, importer: str, file: str) -> bool:
        stem, text = _module_name(file), self.repository[importer].text
        return f"{stem} import " in text or f"import {stem}\n" in text or f"/{stem}" in text


def name_clues(resolver: Resolver, title: str, body: str) -> Iterator[Clue]:
    """Definitions of the names in a report, and the classes that those inherit from."""
    weights: dict[str, float] = defaultdict(float)
    for text, boost in ((body, _IN_BODY), (title, _IN_TITLE)):
        for dotted, weight in mentions(text).items():
            parts = dotted.split(".")[:_MOST_DOTTED_PARTS]
            for end in range(1, len(parts) + 1):  # Model.objects.filter names each of the three
                share = boost * (max(weight, _LEAST_IN_TITLE) if text is title else weight)
                weights[".".join(parts[:end])] += share * (1 if end == len(parts) else _OWNER)
    known = [
        (n, w)
        for n, w in sorted(weights.items(), key=lambda item: -item[1])
        if n.rpartition(".")[2] in resolver.repository.definers
    ]
    best: dict[Unit, Clue] = {}
    for dotted, weight in known[:MAX_NAMES]:
        name = dotted.rpartition(".")[2]
        if weight < _PLAIN_WORD or len(name) < _SHORTEST_NAME:
            continue
        units = resolver.definitions(dotted, context=f"{title} {body}")
        rarity = resolver.index.rarity(name, _COMMON_NAME)
        for unit in units:
            strength = _saturated(weight * rarity) / len(units)
            if name.endswith(("Error", "Warning", "Exception")):
                strength *= _NAMES_AN_ERROR
            if unit not in best or best[unit].strength < strength:
                sentence = f"The report names {dotted}, defined at {unit.file}:{unit.start}."
                best[unit] = clue_at(ClueKind.NAME, unit, strength, sentence)
    yield from best.values()
    for unit, clue in best.items():
        # Printers and visitors handle a class in methods that are named after it.
        suffix = f"_{unit.name}" if unit.is_class and clue.strength > _HANDLED else " "
        for handler in [name for name in resolver.repository.definers if name.endswith(suffix)][:5]:
            for method in resolver.definitions(handler):
                sentence = f"{method.name} handles {unit.name}, which the report names."
                yield clue_at(ClueKind.NEIGHBOUR, method, clue.strength, sentence)
        for base in resolver.bases(unit):
            sentence = f"{unit.name}, which the report names, inherits from {base.name}."
            yield clue_at(ClueKind.NEIGHBOUR, base, clue.strength / 2, sentence)


def path_clues(repository: Repository, prose: str) -> Iterator[Clue]:
    """Files and modules that a person wrote down, linked to or patched."""
    for path, line in list(dict.fromkeys(_PATH.findall(prose)))[:MAX_NAMES]:
        parts = path.replace("\\", "/").split("/")
        tails = ("/".join(parts[start:]) for start in range(max(len(parts) - 1, 1)))
        files = next(filter(None, map(repository.ending_in, tails)), [])
        for file in files if len(files) <= _MOST_SAME_PATHS else []:
            strength = (_WITH_FOLDER if len(parts) > 1 else _BARE_FILE) / len(files)
            place = repository.locate(Frame(file, int(line))) if line else None
            where = (place.unit, place.line) if place else (None, 0)
            yield Clue(ClueKind.MENTION, file, strength, f"The report points to {file}.", *where)
    for dotted, weight in list(mentions(prose).items())[: 20 * MAX_NAMES]:
        parts = dotted.split(".")[:_MOST_DOTTED_PARTS]
        modules = (".".join(parts[:end]) for end in range(len(parts), 1, -1))
        files = next(filter(None, map(repository.module, modules)), [])
        if len(files) == 1:
            strength = min(weight, 1) * (_PACKAGE if files[0].endswith("__init__.py") else _MODULE)
            yield Clue(
                ClueKind.MENTION, files[0], strength, f"The report names the module of {dotted}."
            )


def topic_clues(repository: Repository, title: str, body: str) -> Iterator[Clue]:
    """Files whose own name, or folder, is what the report is about."""
    said = dict.fromkeys(terms(body), _LEAST_IN_TITLE) | dict.fromkeys(terms(title), _IN_TITLE)
    folders = {path: set(terms(path.rpartition(".")[0])) for path in repository.searched}
    spread = Counter(term for found in folders.values() for term in found)
    for path, found in folders.items():
        own, shared = set(terms(_module_name(path))), sorted(found & said.keys())
        total = sum(
            said[term]
            * (1 - math.log(spread[term]) / math.log(len(folders) + 1))
            * (1 / math.sqrt(len(own)) if term in own else _FOLDER_NAME)
            for term in shared
        )
        if total > _LEAST_TOPIC and path not in repository.cells:
            sentence = f"The path {path} echoes the report's words."
            yield Clue(ClueKind.TOPIC, path, _saturated(total), sentence)


def message_clues(repository: Repository, symptoms: Symptoms) -> Iterator[Clue]:
    """Code that holds the fixed words of an error message, or of something that is quoted."""
    messages = [
        (e.message, _OWN_MESSAGE) for e in symptoms.errors if not e.message.startswith("assert ")
    ]
    quoted = re.findall(
        r'"([^"\n]{15,200})"|\b(?:WARNING|Warning|ERROR): (.{15,200})', symptoms.prose
    )
    messages += [(first or second, _QUOTED_MESSAGE) for first, second in quoted]
    pieces = {
        piece.strip(" .,"): strength
        for message, strength in messages[:_MOST_MESSAGES][::-1]
        for piece in _VALUE.split(message[:400])[:8]
        if len(piece.split()) >= _PHRASE_WORDS
        and len(piece) >= _PHRASE_CHARACTERS
        and "object has no attribute" not in piece
    }
    seen: set[str] = set()
    for piece, strength in list(pieces.items())[::-1][:_MOST_PHRASES]:
        words = piece.split()
        # A long message is often split over several literals, so its two ends are tried too.
        for part in dict.fromkeys(
            [piece, " ".join(words[:_END_WORDS]), " ".join(words[-_END_WORDS:])]
        ):
            files = [path for path in repository.searched if part in repository[path].text]
            for file in (f for f in files if f not in seen and len(files) <= _MOST_HOLDERS):
                source = repository[file]
                line = source.text.count("\n", 0, source.text.rindex(part)) + 1
                sentence = f"{file}:{line} holds the report's words “{part}”."
                yield clue_at(
                    ClueKind.MESSAGE, source.unit_at(line), strength / len(files), sentence, line
                )
                seen.add(file)
            if files:
                break


def value_clues(repository: Repository, error: Raised) -> Iterator[Clue]:
    """Code that spells out the key or value that the error refuses."""
    refused = error.type.endswith(("KeyError", "ValueError", "LookupError"))
    for value in re.findall(r"'([\w.-]{3,60})'", error.signature)[:2] if refused else []:
        literal = re.compile(rf"""(['"]){re.escape(value)}\1""")
        sources = (repository[path] for path in repository.searched)
        hits = [(s, hit) for s in sources if value in s.text and (hit := literal.search(s.text))]
        for source, hit in hits if len(hits) <= _MOST_HOLDERS else []:
            line = source.text.count("\n", 0, hit.start()) + 1
            sentence = f"{source.path}:{line} spells out “{value}”, which the error refuses."
            yield clue_at(
                ClueKind.MESSAGE, source.unit_at(line), _REFUSED_VALUE / len(hits), sentence, line
            )


def _module_name(path: str) -> str:
    return path.removesuffix("/__init__.py").rpartition("/")[2].partition(".")[0]
