"""The nearest edits to a sentence that was not understood.

Nothing here guesses what a sentence means. It lists the edits that fit the columns, metrics and
numbers which the sentence names, and a person picks. Cue words only put the list in order.
"""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations, product

from workbench.objectives.catalogue import HOLDOUT, MEASURES
from workbench.objectives.choices import EDITS, NUMBERS, REQUEST, options, result, suggestion
from workbench.objectives.claim import Objective
from workbench.objectives.feedback import COUNTS, understood_clauses
from workbench.objectives.history import Suggestion
from workbench.objectives.phrases import FAMILIES, STRATEGIES
from workbench.objectives.report import DataReport

MAX_SUGGESTIONS = 8
_MAX_NAMED = 6
_NUMBER_WORDS = {word: number for number, word in enumerate(COUNTS, 2)}
_SHARES = {"half": 0.5, "third": 0.33, "quarter": 0.25, "fifth": 0.2, "tenth": 0.1}
_NUMBER = re.compile(r"(?<![\w.])(\d{1,9}(?:\.\d{1,9})?|\.\d{1,9})( ?%| percent| per cent)?")
_ERRORS = {"recall": r"miss\w*|false negatives?", "precision": "false (?:alarms?|positives?)"}


def nearest(said: str, objective: Objective, report: DataReport) -> list[Suggestion]:
    """The edits that fit what a sentence names, the likeliest first."""
    found = [
        Suggestion(
            kind=REQUEST, arguments=(clause,), label=clause[0].upper() + clause[1:], said=said
        )
        for clause in understood_clauses(said, report)
    ]
    text = said.lower().replace("’", "'")
    ranked = sorted(_candidates(text, objective, report), key=lambda candidate: -candidate[0])
    found += [suggestion(report, kind, *given, said=said) for _, kind, given in ranked[:60]]
    distinct: dict[object, Suggestion] = {}
    for one in found:
        changed = result(one, objective, report)
        # To keep a column may change nothing, and still be what was meant.
        if changed is not None and (changed != objective or one.kind == "include"):
            distinct.setdefault(changed.digest if changed != objective else one.label, one)
    return list(distinct.values())[:MAX_SUGGESTIONS]


def _candidates(
    text: str, objective: Objective, report: DataReport
) -> Iterator[tuple[float, str, Sequence[str | float]]]:
    named = _named(text, report)
    words = [(word[0], word.start()) for word in re.finditer(r"[\w']+", text)]
    unnamed: dict[str | float, int]
    unnamed = {objective.main_metric.name: 0} if objective.main_metric else {}
    for kind, edit in EDITS.items():
        cues = [place for word, place in words if word in edit.cues.split()]
        pools = [named[what] for what in edit.takes]
        if edit.takes[1:] == ("score",) and not pools[0] and cues:  # "it must reach 0.8"
            pools[0] = dict(unnamed)
        if kind == "swap" and len(pools[0]) == 1:
            pools[0] = dict(unnamed)
        if not cues and kind in ("seed", "drop_duplicates", "order_by", "published", "gain"):
            continue
        picks: Iterable[tuple[str | float, ...]] = product(*pools)
        if kind == "swap" and pools[0] is pools[1]:
            picks = (pair for pair in permutations(pools[0], 2) if objective.metric(str(pair[0])))
        for given in picks:
            if edit.takes[1:] == ("score",):
                measure = MEASURES.get(str(given[0]))
                if not measure or (measure.best == 1 and float(given[1]) > 1):
                    continue
            if kind == "holdout" and float(given[0]) > 0.5:
                continue
            places = [pool[value] for pool, value in zip(pools, given, strict=True)] or cues
            apart = (max(places) - min(places)) / 1000
            yield _nearness(cues, places) + len(given) / 20 - apart, kind, given
        if edit.takes == ("columns",) and len(pools[0]) > 1:
            yield _nearness(cues, pools[0].values()) + 0.06, kind, tuple(pools[0])


def _nearness(cues: Sequence[int], places: Iterable[int]) -> float:
    return max((1 / (1 + abs(cue - place) / 40) for place in places for cue in cues), default=0)


def _named(text: str, report: DataReport) -> dict[str, dict[str | float, int]]:
    """For each kind of argument, those that the text names, and where."""
    known = options(report)
    spelled = {
        "column": {
            n: re.escape(n.lower().replace("_", " ").replace("-", " "))
            for n in known["column"]
            if n.strip()
        },
        "metric": {
            n: "|".join(filter(None, (MEASURES[n].spelled, _ERRORS.get(n))))
            for n in known["metric"]
        },
        "family": FAMILIES,
        "strategy": {name: pattern for name, (pattern, _) in STRATEGIES.items() if name != HOLDOUT},
        "guess": {"majority": "majority|guessing", "random": "random(?! seed)|chance|coin"}
        | {"last_value": "last value|naive|persistence|previous value", "seasonal": r"season\w*"},
    }
    left = re.sub(r"(?<=\w)[-_](?=\w)", " ", text)
    named: dict[str, dict[str | float, int]] = {what: {} for what in (*known, *NUMBERS)}
    hits = [
        (what, name, found)
        for what, patterns in spelled.items()
        for name, pattern in patterns.items()
        if (found := re.search(rf"(?<![\w'])(?:{pattern})s?(?!\w)", left))
    ]
    for what, name, found in hits:  # "average precision" does not also name precision
        spans = (other.span() for _, _, other in hits if other.span() != found.span())
        if not any(start <= found.start() and found.end() <= end for start, end in spans):
            named[what][name] = found.start()
        left = left[: found.start()] + " " * len(found[0]) + left[found.end() :]
    near = {
        shown.lower(): (what, n)
        for what in ("column", "metric")
        for n, shown in known[what].items()
    }
    numbers: dict[float, int] = {}
    for word in list(re.finditer(r"[^\W\d]{3,}", left))[:40]:
        if number := _NUMBER_WORDS.get(word[0]) or _SHARES.get(word[0]):
            numbers[number] = word.start()
        for close in difflib.get_close_matches(word[0], near, n=1, cutoff=0.82):
            named[near[close][0]].setdefault(near[close][1], word.start())
    for found in _NUMBER.finditer(left):
        numbers[round(float(found[1]) / (100 if found[2] else 1), 12)] = found.start()
    for value, place in numbers.items():
        named["score"][value] = place
        if 0 < value < 1:  # "train on 80%" leaves 20% for the test
            named["share"][value if value <= 0.5 or named["metric"] else round(1 - value, 12)] = (
                place
            )
        elif value > 1 and not value % 1:
            named["count"][value] = place
    named["columns"] = named["column"]
    return {
        what: dict(sorted(places.items(), key=lambda item: item[1])[:_MAX_NAMED])
        for what, places in named.items()
    }
