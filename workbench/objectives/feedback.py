"""Reads plain requests without a model.

A clause counts only if a rule matches all of it, and a sentence only if all its clauses count: in
"drop income, age and sex are fine", the last words change what the first ones mean. Any other
sentence is handed back whole.
"""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from workbench.core.errors import InputError, unknown
from workbench.objectives import edits
from workbench.objectives.catalogue import MEASURES
from workbench.objectives.claim import Criterion
from workbench.objectives.phrases import PARTS, RULES, compiled
from workbench.objectives.report import DataReport
from workbench.objectives.wishes import Wish

MAX_FEEDBACK = 4000
MAX_CLAUSES = 100
_MAX_MENDED_WORDS = 12
EXAMPLES = "“swap accuracy for F1”, “make recall count more”, “10 folds” or “exclude COLUMN”"
COMMANDS = {
    "accept": "(?:i )?(?:accept|approve|finali[sz]e|lock)(?:ed)?(?: it| this| that)?(?: in)?"
    "|(?:that |this |it )?looks good(?: to me)?|lgtm",
    "alternative": "(?:(?:give|show) me |try |propose |suggest )?(?:an? )?(?:alternative|another|"
    "different|something (?:else|different))(?: one| idea| hypothesis| proposal| objective)?",
    "undo": "undo(?: it| that)?",
    "reset": "reset|start (?:over|again)",
    "continue": "continue|keep going|carry on",
    "acknowledge": "acknowledge(?: all)?(?: warnings?)?",
}
_FIELDS = {"statement": "what", "hypothesis": "what", "expected outcome": "expected_outcome"}
_FIELDS |= {name: name for name in ("what", "why", "context")}
_LISTS = {"constraint": "constraints", "non goal": "non_goals", "out of scope": "non_goals"}
COUNTS = "two three four five six seven eight nine ten".split()  # noqa: SIM905
_POLITE = re.compile(
    r"\b(?:please|thanks|thank you|could you|can you|can we|let's|lets|(?:i|we)(?:'d| would) like"
    r"(?: to)?|(?:i|we) (?:want|need)(?: to)?|i think|we should|i|also|actually|now|the|an?|too|"
    r"as well|both|ok|okay|yes|instead(?! of))\b"
)
# A line's end closes a sentence, unless the words on either side show that it runs on.
_END = re.compile(
    r"(?<=[.!?])\s+|(?<![,;])(?<!\band)\n(?!\s*(?:and|but|or|unless|if|except)\b)", re.IGNORECASE
)
_FILLER = re.compile(r"\b(?:please|also|the|an?|too|as well|both)\b")
_BREAK = re.compile(r"([;\n]|[.!?](?:\s|$)|,(?!\d)|\s(?:and|but|then)\s)", re.IGNORECASE)


@dataclass(frozen=True)
class Reading:
    wishes: list[Wish]
    commands: list[str]
    not_understood: list[str]


def read_feedback(text: str, report: DataReport) -> Reading:
    if len(_BREAK.findall(text)) > MAX_CLAUSES:
        raise InputError(f"That has over {MAX_CLAUSES} clauses. Send it in several rounds.")
    reading = Reading([], [], [])
    plain = []
    for line in text.splitlines():
        parts = line.split(";")
        wishes = [_dictated(part.strip()) for part in parts]
        reading.wishes.extend(filter(None, wishes))
        plain.append(";".join(part for part, wish in zip(parts, wishes, strict=True) if not wish))
    for sentence in _sentences("\n".join(plain), report):
        own = _read_clauses(sentence, report)
        if own.not_understood:
            reading.not_understood.append(sentence)
        else:
            reading.wishes.extend(own.wishes)
        reading.commands.extend(own.commands)  # they wait while anything is not understood
    return reading


def understood_clauses(sentence: str, report: DataReport) -> list[str]:
    """The clauses that would be requests if they stood alone."""
    said = dict.fromkeys(wish.said for wish in _read_clauses(sentence, report).wishes)
    return [clause for clause in said if _match(clause, report)]


def unclear_clauses(sentence: str, report: DataReport) -> list[str]:
    return _read_clauses(sentence, report).not_understood


def _sentences(text: str, report: DataReport) -> Iterator[str]:
    dotted = (re.escape(c.name) for c in report.columns if _END.search(f"{c.name} "))
    names = [found.span() for name in dotted for found in re.finditer(name, text, re.IGNORECASE)]
    ends = [e.end() for e in _END.finditer(text) if not any(a < e.start() < b for a, b in names)]
    for start, end in pairwise([0, *ends, len(text)]):
        if sentence := text[start:end].strip(" .!?,;\n\t"):
            yield sentence


def misspelling(clause: str, report: DataReport) -> str:
    """The column or metric that, spelled rightly, would make the clause a request. Else nothing."""
    words = clause.split()
    names = {
        "column": [column.name for column in report.columns],
        "metric": [m.label for m in MEASURES.values() if report.task in ("", m.task)],
    }
    places = range(len(words)) if len(words) <= _MAX_MENDED_WORDS else ()
    mends = []
    for what, options in names.items():
        spelled = {option.lower(): option for option in options}
        for start, end in ((n, n + size) for n in places for size in (1, 2, 3)):
            typed = " ".join(words[start:end]).strip("'\"`“”")
            for near in difflib.get_close_matches(typed.lower(), spelled, n=1, cutoff=0.7):
                mended = " ".join([*words[:start], spelled[near], *words[end:]])
                # A name alone may follow a verb, as in "drop recall and precison".
                if near != typed.lower() and (mended == spelled[near] or _match(mended, report)):
                    likeness = difflib.SequenceMatcher(None, typed.lower(), near).ratio()
                    mends.append((likeness, what, typed))
    if not mends:
        return ""
    _, what, typed = max(mends)
    return unknown(what, typed, names[what])


def _dictated(line: str) -> Wish | None:
    """A field given word for word, as in "non-goal: explaining single predictions"."""
    head, _, body = line.partition(":")
    name = re.sub(r"^(?:add|set)(?: an?| the)? |s$", "", re.sub("[ _-]+", " ", head.lower()))
    if not (body := body.strip()):
        return None
    if name in _FIELDS:
        return Wish(edits.set_fields, ({_FIELDS[name]: body},), {name: body}, said=line)
    if name in _LISTS:
        return Wish(edits.append, (_LISTS[name], body), said=line)
    if name in ("criterion", "falsification criterion"):
        return Wish(edits.add_criterion, (Criterion(explanation=body),), said=line)
    return None


def _read_clauses(sentence: str, report: DataReport) -> Reading:
    reading, pieces = Reading([], [], []), _BREAK.split(sentence)
    start, verb, open_ended = 0, "", False
    while start < len(pieces):
        joint = pieces[start - 1].strip().lower() if start else ""
        verb = verb if joint in (",", "and", "") else ""
        # The longest run of clauses comes first, since "only a and b" is one wish.
        for end in range(min(start + 41, len(pieces)), start, -2):
            said = "".join(pieces[start:end]).strip(" .!?,\n")
            words = _plain(said)
            # In "drop recall and precision" the verb carries over, but not to "I want precision".
            bare = not _POLITE.search(_FILLER.sub("", said.lower())) and end == start + 1
            carried = said and verb and bare and _match(f"{verb} {said}", report)
            if not (words or carried):
                break
            command = next((c for c, form in COMMANDS.items() if re.fullmatch(form, words)), None)
            if command:
                reading.commands.append(command)
                break
            if wishes := carried or _match(said, report):
                # In "drop F1, recall and precision should count more", which verb has recall?
                if open_ended and not carried and joint != ";" and _opens_with_name(said, report):
                    reading.not_understood.append(said)
                    break
                reading.wishes.extend(replace(wish, said=said) for wish in wishes)
                open_ended = bool(carried) or wishes[0].edit is edits.add_criterion
                if not carried:
                    lead = re.match(
                        f"(?:{PARTS['DROP']}|add|include|use|m[ai][xn]imi[sz]e) ", words
                    )
                    verb = lead[0].strip() if lead else ""
                break
        else:
            reading.not_understood.append(said)
            verb = ""
        start = end + 1
    return reading


def _opens_with_name(said: str, report: DataReport) -> bool:
    columns = (_plain(column.name) or column.name.lower() for column in report.columns)
    starts = (f"{_plain(said)} ", f"{said.lower()} ")
    named = any(start.startswith(f"{name} ") for name in columns for start in starts)
    return named or bool(compiled(r"<M>\b").match(starts[0]))


def _plain(text: str) -> str:
    text = re.sub(r"(?<=\w)[-_](?=\w)|[\"“”`]", " ", text.lower().replace("’", "'"))
    return " ".join(_POLITE.sub(" ", text).split()).strip(" ,")


def _match(said: str, report: DataReport) -> list[Wish]:
    """Try the words with columns' names marked, and failing that as they stand."""
    names = sorted((c.name for c in report.columns), key=len, reverse=True)
    if not names:
        names = [leak.column for leak in report.leakage]
    present = [name for name in names if name.strip() and name.lower() in said.lower()]
    # A column called "a" or "time" may be just a word here, so each reading is tried.
    readings = [[], present, *([name] for name in present[:8])]
    for marked in readings:
        text = said.replace("@", " at ") if not marked else said
        for flags in (0, re.IGNORECASE):
            for place, name in enumerate(marked):
                spelled = rf"(?<![\w@])'?{re.escape(name)}'?(?!\w)"
                text = re.sub(spelled, f"@{place}", text, flags=flags)
        words = _plain(text)
        words = re.sub(
            rf"\b({'|'.join(COUNTS)})(?= folds?)", lambda m: str(COUNTS.index(m[1]) + 2), words
        )
        for pattern, rule in RULES:
            if found := compiled(pattern).fullmatch(words):
                places = [int(place) for place in re.findall(r"@(\d+)", words)]
                if all(place < len(marked) for place in places):
                    values = [value for value in found.groups() if value is not None]
                    named = [_named(value, marked) for value in values]
                    return list(rule(report, *named))
    return []


def _named(value: str, marked: list[str]) -> str | list[str]:
    columns = [marked[int(place)] for place in re.findall(r"@(\d+)", value)]
    return value if not columns else columns[0] if re.fullmatch(r"@\d+", value) else columns
