"""Reads the labels of a screen: guides, drugs, doses, ligands and controls."""

import copy
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd

from workbench.core.errors import InputError, unknown
from workbench.stats.arrays import Index, Mask

UP, DOWN = 1, -1
_NO_LABEL = {"", "-", "none", "nan", "na", "n/a", "unassigned", "unknown", "no_call", "uncalled"}
_OBSERVED = {"obs", "observational", "observed"}
_NUMBERED = r"\d*([\W_]+(sg|g|sgrna|grna|guide|rep)?[\W_]?\d+){0,3}"
CONTROL_GUIDE = re.compile(
    r".*(non[\W_]?(target|gene)|safe[\W_]?(harbou?r|target)|intergenic).*"
    rf"|(sg|sh|si)?[\W_]?(no[\W_]?(site|guide)|ntc|nt|scr|scrambled?){_NUMBERED}",
    re.I,
)
UNTREATED = re.compile(
    r"(no[\W_]?(drug|treatment)|dmso|veh|vehicle|pbs|mock|placebo|un(treated|perturbed|stimulated))"
    r"([\W_]+(control|ctrl|[\d.]+%?))*",
    re.I,
)
_REFERENCE = re.compile(
    rf"(sg|sh|si)?[\W_]?(neg(ative)?[\W_]?)?(control|ctrl|ctl){_NUMBERED}"
    r"|(wt|wild[\W_]?type)([\W_]+(control|ctrl|\d+))*",
    re.I,
)
"""Unlike the two kinds of control above, these also occur in studies of patients or strains."""
_GUIDE_NUMBER = re.compile(
    r"([-_. #:]+(sg|g|sgrna|grna|guide|sh|shrna|si|sirna|rep)?[-_. #]?(\d+|[acgt]{15,}))+", re.I
)
_GUIDE_MARK = re.compile(
    r"(^|[\W_])((?i:(sg|g|sgrna|grna|guide|shrna|sirna)[\W_]*\d+|[acgt]{15,}|ens[a-z]*g\d+|p1p2)$"
    r"|(?i:ens[a-z]*g\d+|p1p2)[\W_]|s[ghi][A-Z][A-Za-z\d])"
)
_GUIDE_PREFIX = re.compile(r"^(s[ghi](?=[A-Z])|Δ)")
_NOT_A_NAME = re.compile(
    r"[-+\d.]*(p\d)*|p|[acgt]{15,}|ens[a-z]*g\d+|(sg|g|sgrna|grna|guide|shrna|sirna|rep)-?\d*"
    r"|ko|kd|oe|crispr[ia]?|knock-?(out|down)|over-?expression",
    re.I,
)
"""The parts of a guide's label that are not its gene: numbers, places, ids and what it does."""
_JOINED_GUIDE = re.compile(r"(.*[A-Z\d])(s?g\d+)")
_SEPARATOR = re.compile(r"(?:[,;|]|(?<!_)\+|\+(?!_))(?![^(]*\))")
_DOSE = re.compile(r"[\s_@:-]*\(?(\d+(?:\.\d+)?)\s*([pnuµμm])(?:m|g(?:/?[mk][lg])?)\)?$", re.I)
_SETTING = re.compile(r"(.+)=[-+]?[\d.]+(e[-+]?\d+)?")
_PREFIXES = {"p": 1e-6, "n": 1e-3, "u": 1.0, "µ": 1.0, "μ": 1.0, "m": 1e3}
_MOST_PARTS = 12


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![A-Za-z])(?:{pattern})")


_KINDS = [
    ("over-expression", UP, _words(r"(?i:oe(?![a-z])|over[\W_]?express|crispra)")),
    ("knock-down", DOWN, _words(r"(?i:kd(?![a-z])|knock[\W_]?down|crispri|s[hi]rna)|s[hi][A-Z]")),
    ("knock-out", DOWN, _words(r"(?i:ko(?![a-z])|knock[\W_]?out|delet)|Δ")),
    ("", UP, _words(r"(?i:agonist|activat)")),
    ("", DOWN, _words(r"(?i:inh(ib|\b)|antagonist|block|degrader|anti[\W_])")),
]
"""What a label can say of itself: a kind of genetic perturbation, or none for a drug, and what it
does to its target's activity."""


@dataclass(frozen=True)
class Label:
    """One label's meaning. Guides against one gene share a `perturbation`."""

    perturbation: str
    cause: str
    """The variable acted on, or the name of a cause that was not measured."""
    dose: float | None = None
    action: int = 0
    """What the label or the user says that it does to its cause's activity: UP, DOWN or 0."""
    kind: str = ""
    """Such as "knock-down", or "guide" for a genetic perturbation that does not say which."""


class Labels:
    """Says what each word in a column of labels means.

    `guides` are the words that are known, from their column, to be genetic perturbations.
    """

    def __init__(
        self,
        variables: Sequence[Any],
        control: Collection[str] = (),
        targets: Mapping[str, str | None] | None = None,
        actions: Mapping[str, int] | None = None,
        guides: Collection[str] = (),
    ) -> None:
        self._exact = {str(name) for name in variables}
        self._loose = {name.strip().casefold(): name for name in sorted(self._exact)}
        self._control = {label.strip().casefold() for label in control}
        self._targets = {label.strip(): target for label, target in (targets or {}).items()}
        self._actions, self._guides = actions or {}, guides
        self._dosed: dict[str, Label] = {}

    def words(self, cell: Any) -> list[str]:
        """A cell holds one label, a list, or several parted by `,` `;` `+` or `|`."""
        if isinstance(cell, tuple):
            return [str(part).strip() for part in cell]
        if isinstance(cell, float) and cell.is_integer() and str(cell) not in self._exact:
            cell = int(cell)  # empty cells turn a column of whole numbers into floats
        text = str(cell).strip()
        if self.is_named(text):
            return [text]
        return [part for word in _SEPARATOR.split(text) for part in self._paired(word.strip())]

    def vocabulary(self, cells: pd.Series) -> set[str]:
        return {word for cell in distinct_cells(cells)[1] for word in self.words(cell)}

    def _paired(self, word: str) -> list[str]:
        """`_`, `&` and `/` also occur within a label, so they part only variables and controls."""
        parts = re.split(r"\s*[_&/]+\s*", word)
        if self.is_named(word) or any(map(str.isdigit, parts)):
            return [word]
        known = (self.variable(part) or self.is_usual_control(part) for part in parts)
        return parts if all(known) else [word]

    def is_named(self, text: str) -> bool:
        """A variable, or a label that the user gave, is never parted."""
        return bool(
            text in self._targets or text.casefold() in self._control or self.variable(text)
        )

    def parted(self, word: str) -> str:
        """STAT1g2 as STAT1_g2. A name such as Eif4g1 stays whole."""
        found = _JOINED_GUIDE.fullmatch(word)
        if not found or self.variable(word) or word in self._targets:
            return word
        return "_".join(found.groups()) if found[1].isupper() or self.variable(found[1]) else word

    def variable(self, word: str) -> str | None:
        return word if word in self._exact else self._loose.get(word.strip().casefold())

    def is_blank(self, word: str) -> bool:
        """Whether a word only says that the row has no label."""
        return word.casefold() in _NO_LABEL and not (word and self.is_named(word))

    def is_control(self, word: str) -> bool:
        """Whether a word applies nothing. Naming the controls switches the usual names off."""
        loose = self.parted(word).casefold()
        if word.casefold() in self._control or any(is_guide_of(loose, c) for c in self._control):
            return True
        if word in self._targets or word in self._exact:
            return False
        if loose in _NO_LABEL | _OBSERVED:
            return loose not in self._loose
        usual = any(kind.fullmatch(loose) for kind in (CONTROL_GUIDE, UNTREATED, _REFERENCE))
        return usual and not self._control

    def is_usual_control(self, word: str) -> bool:
        return self.is_control(word) and not self.is_blank(word) and word.lower() not in _OBSERVED

    def is_guide(self, word: str) -> bool:
        """Whether a word is written as a guide's name is."""
        return not self.variable(word) and bool(_GUIDE_MARK.search(self.parted(word)))

    def with_doses(self, cells: pd.Series, doses: pd.Series) -> tuple["Labels", pd.Series]:
        """Make a label of each label at each dose. A dose of 0 is a control."""
        dosed = copy.copy(self)
        dosed._dosed = {}
        codes, distinct = distinct_cells(cells)
        pairs = list(zip(codes.tolist(), doses.fillna(-1).tolist(), strict=True))
        renamed = {}
        for code, dose in set(pairs):
            words = self.words(distinct[code])
            for place, label in enumerate(map(self.meaning, words)):
                if label and dose >= 0:
                    words[place] = f"{label.perturbation}={dose:g}" if dose else ""
                    dosed._dosed[words[place]] = replace(
                        label, perturbation=words[place], dose=dose
                    )
            renamed[code, dose] = tuple(words)
        return dosed, pd.Series([renamed[pair] for pair in pairs])

    def meaning(self, written: str) -> Label | None:
        """None for a control."""
        if written and written in self._dosed:
            return self._dosed[written]
        if self.is_control(written):
            return None
        held = (setting := _SETTING.fullmatch(written)) and self.variable(setting[1])
        if held and self._targets.get(written, held) == held:  # Gene_G=2 is a value, and no guide
            return Label(written, held, action=self._told(written, held))
        word = self.parted(written)
        stem, dose = _without_dose(word)
        kind, action = ("", 0) if self.variable(word) else _kind_of(stem)
        if not action and (written in self._guides or self.is_guide(word)):
            kind = "guide"
        if kind and stem not in self._targets:
            stem = _gene_in(stem)
        key = word if word in self._targets else stem
        if key not in self._targets:
            cause = self.variable(word) or self._variable_within(word) or stem
        elif (given := self._targets[key]) is None:
            cause, kind = key, ""
        else:
            cause = self.variable(str(given)) or str(given)
        if stem == f"{cause}i":  # MEKi
            action = DOWN
        elif not kind and cause == key:  # the node is the drug itself
            action = 0

        name = word
        if dose is None and (kind == "guide" or is_guide_of(word, cause)):
            name = cause
        elif dose is None and kind:
            name = _without_number(word)
        told = self._told(written, stem, cause) or action
        return Label(name, cause, dose, told, "guide" if kind and told != action else kind)

    def _told(self, *names: str) -> int:
        """The action that the user gave for the first of these names, or for all, or else 0."""
        return next(filter(None, map(self._actions.get, (*names, ""))), 0)

    def _variable_within(self, word: str) -> str | None:
        """The first and longest run of a label's parts that names a variable.

        That finds TP53 in TP53_g2, p_sgTP53_1 and 41_TP53_P1P2, and MEK in MEKi. Past the first
        part a name must be spelt exactly and be longer than a letter or a number.
        """
        parts = list(re.finditer(r"[^\W_]+", word))[:_MOST_PARTS]
        runs = combinations_with_replacement(parts, 2)
        for first, last in sorted(runs, key=lambda run: (run[0].start(), -run[1].end())):
            text = word[first.start() : last.end()]
            for name in (text, _GUIDE_PREFIX.sub("", text), re.sub(r"(?<=[A-Z\d])i$", "", text)):
                if first is parts[0] and (found := self.variable(name)):
                    return found
                if name in self._exact and len(name) > 1 and not _NOT_A_NAME.fullmatch(name):
                    return name
        return None


def _without_dose(word: str) -> tuple[str, float | None]:
    """mek_10uM as mek and 10. Doses are in micromoles or micrograms."""
    dosed = _DOSE.search(word)
    if not dosed:
        return word, None
    return word[: dosed.start()] or word, float(dosed[1]) * _PREFIXES[dosed[2].lower()]


def _kind_of(word: str) -> tuple[str, int]:
    found = ((kind, action) for kind, action, words in _KINDS if words.search(word))
    return next(found, ("", 0))


def _gene_in(word: str) -> str:
    """What is left of a genetic perturbation's label without the parts that are no name."""
    word = re.sub(r"-(?=(s?g\d+|ko|kd|oe)$)", "_", word, flags=re.I)
    parts = [part for part in re.split(r"[_\s#:]+", word) if not _NOT_A_NAME.fullmatch(part)]
    return _GUIDE_PREFIX.sub("", "_".join(parts)) or word


def _without_number(word: str) -> str:
    """TP53_KO_2 as TP53_KO, so that its replicates are pooled."""
    return re.sub(rf"(?:{_GUIDE_NUMBER.pattern})$", "", word, flags=re.I) or word


def is_guide_of(word: str, stem: str) -> bool:
    word, stem = word.casefold(), stem.casefold()
    bare = (word, re.sub(r"^(sg|sh|si)?[\W_]?", "", word))
    rests = [text.removeprefix(stem) for text in bare if text.startswith(stem)]
    return any(not rest or _GUIDE_NUMBER.fullmatch(rest) for rest in rests)


def distinct_cells(cells: pd.Series) -> tuple[Index, list[Any]]:
    """Each row's place among the distinct cells. An empty cell is the last, and is blank."""
    if cells.dtype == object:
        several = (list, set, frozenset, np.ndarray)
        cells = pd.Series([tuple(c) if isinstance(c, several) else c for c in cells], dtype=object)
    codes, distinct = pd.factorize(cells)
    return np.asarray(codes % (len(distinct) + 1)), [*distinct.tolist(), ""]


def targets_of(cells: pd.Series, names: Sequence[Any], *, others: bool = False) -> Mask:
    """A row for each cell, true under each variable that it names.

    A label that names no variable is an error, unless `others` adds a last column that marks it.
    """
    labels, column = Labels(names), {str(name): i for i, name in enumerate(names)}
    codes, distinct = distinct_cells(cells)
    patterns = np.zeros((len(distinct), len(names) + others), bool)
    for pattern, cell in zip(patterns, distinct, strict=True):
        for label in filter(None, map(labels.meaning, labels.words(cell))):
            if label.cause not in column and not others:
                raise InputError(unknown("variable", label.cause, names))
            pattern[column.get(label.cause, -1)] = True
    return np.asarray(patterns[codes])
