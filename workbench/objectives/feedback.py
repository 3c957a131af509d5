"""Reads plain requests without a model.

A clause counts only if a rule matches all of it, so that "never mind recall" cannot be taken for a
wish for recall. Whatever is left is handed back as not understood.
"""

import difflib
import re
from dataclasses import dataclass, replace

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
    "reset": "reset|start (?:over|again)",
    "continue": "continue|keep going|carry on",
    "acknowledge": "acknowledge(?: all)?(?: warnings?)?",
}
_FIELDS = {"statement": "what", "hypothesis": "what", "expected outcome": "expected_outcome"}
_FIELDS |= {name: name for name in ("what", "why", "context")}
_LISTS = {"constraint": "constraints", "non goal": "non_goals", "out of scope": "non_goals"}
_COUNTS = "two three four five six seven eight nine ten".split()  # noqa: SIM905
_POLITE = re.compile(
    r"\b(?:please|thanks|thank you|could you|can you|can we|let's|lets|(?:i|we)(?:'d| would) like"
    r"(?: to)?|(?:i|we) (?:want|need)(?: to)?|i think|we should|i|also|actually|now|the|an?|too|"
    r"as well|both|ok|okay|yes|instead(?! of))\b"
)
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
    for line in re.split(r"[;\n]", text):
        if dictated := _dictated(line.strip()):
            reading.wishes.append(dictated)
        else:
            _read_clauses(line, report, reading)
    return reading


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


def _read_clauses(line: str, report: DataReport, reading: Reading) -> None:
    pieces = _BREAK.split(line)
    start, verb = 0, ""
    while start < len(pieces):
        # The longest run of clauses comes first, since "only a and b" is one wish.
        for end in range(min(start + 41, len(pieces)), start, -2):
            said = "".join(pieces[start:end]).strip(" .!?,")
            words = _plain(said)
            # In "drop recall and precision", the verb carries over.
            carried = said and verb and end == start + 1 and _match(f"{verb} {said}", report)
            if not (words or carried):
                break
            command = next((c for c, form in COMMANDS.items() if re.fullmatch(form, words)), None)
            if command:
                reading.commands.append(command)
                break
            if wishes := carried or _match(said, report):
                reading.wishes.extend(replace(wish, said=said) for wish in wishes)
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
            rf"\b({'|'.join(_COUNTS)})(?= folds?)", lambda m: str(_COUNTS.index(m[1]) + 2), words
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
