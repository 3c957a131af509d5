"""Reads the labels of a screen: guides, drugs, doses, ligands and controls."""

import copy
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from workbench.core.errors import InputError, unknown
from workbench.stats.arrays import Index, Mask

_BLANK = {"", "-", "none", "obs", "observational", "observed", "nan", "na"}
_NUMBERED = r"\d*([\W_]+(sg|g|sgrna|grna|guide|rep)?[\W_]?\d+){0,3}"
_CONTROL = re.compile(
    r"(sg|sh|si)?[\W_]?("
    r"non[\W_]?target.*|safe[\W_]?harbou?r.*|no[\W_]?(site|guide|drug|treatment)"
    rf"|(neg(ative)?[\W_]?)?(control|ctrl|ctl|ntc|nt|scr|scrambled?){_NUMBERED}"
    r"|(wt|wild[\W_]?type|dmso|veh|vehicle|pbs|mock|placebo|un(treated|perturbed|stimulated))"
    r"([\W_]+(control|ctrl|[\d.]+%?))*)"
)
_GUIDE = re.compile(
    r"([-_. #:]+(sg|g|sgrna|grna|guide|sh|shrna|si|sirna|rep)?[-_. #]?(\d+|[acgt]{15,}))+", re.I
)
_NAMED_GUIDE = re.compile(r"(.+?)[\W_]+(sg|g|sgrna|grna|guide|shrna|sirna)[\W_]*\d+", re.I)
_JOINED_GUIDE = re.compile(r"(.*[A-Z\d])(s?g\d+)")
_SEPARATOR = re.compile(r"[,;+|](?![^(]*\))")
_DOSE = re.compile(r"[\s_@:-]*\(?(\d+(?:\.\d+)?)\s*([pnuµμm])(?:m|g(?:/?[mk][lg])?)\)?$", re.I)
_PREFIXES = {"p": 1e-6, "n": 1e-3, "u": 1.0, "µ": 1.0, "μ": 1.0, "m": 1e3}
_RAISES = re.compile(r"(?<![a-z])(oe|over[\W_]?express|crispra|agonist|activat)", re.I)
_UNTREATED = re.compile(r"target|harbo|scr|dmso|veh|pbs|mock|placebo|^no[\W_]?[sgdt]|^un", re.I)
"""Controls that only an experiment has. A study of patients or strains has "control" or "WT"."""
_TREATED = re.compile(r"(stim(ulated)?|treated|treatment|drug)[\W_]?\d*", re.I)
_ROLE_WORDS = re.compile(
    r"perturb|guide|grna|gene|target|drug|compound|treat|condition|ligand|stim|knock|interven", re.I
)


@dataclass(frozen=True)
class Label:
    """One label's meaning. Guides against one gene share a `perturbation`."""

    perturbation: str
    cause: str
    """The variable acted on, or the name of a cause that was not measured."""
    dose: float | None = None
    raises: bool = False


class Labels:
    """Says what each word in a column of labels means."""

    def __init__(
        self,
        variables: Sequence[Any],
        control: Collection[str] = (),
        targets: Mapping[str, str | None] | None = None,
    ) -> None:
        self._exact = {str(name) for name in variables}
        self._loose = {name.strip().casefold(): name for name in sorted(self._exact)}
        self._control = {label.strip().casefold() for label in control}
        self._targets = {label.strip(): target for label, target in (targets or {}).items()}
        self._dosed: dict[str, Label] = {}

    def words(self, cell: Any) -> list[str]:
        """A cell holds one label, a list, or several parted by `,` `;` `+` or `|`."""
        if isinstance(cell, tuple):
            return [str(part).strip() for part in cell]
        if isinstance(cell, float) and cell.is_integer() and str(cell) not in self._exact:
            cell = int(cell)  # empty cells turn a column of whole numbers into floats
        text = str(cell).strip()
        if self._is_named(text):
            return [text]
        return [part for word in _SEPARATOR.split(text) for part in self._paired(word.strip())]

    def _paired(self, word: str) -> list[str]:
        """`_`, `&` and `/` also occur within a label, so they part only variables and controls."""
        parts = re.split(r"\s*[_&/]+\s*", word)
        if self._is_named(word) or any(map(str.isdigit, parts)):
            return [word]
        known = (self.variable(part) or self.is_usual_control(part) for part in parts)
        return parts if all(known) else [word]

    def _is_named(self, text: str) -> bool:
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

    def is_control(self, word: str) -> bool:
        """Naming the controls switches the usual names off."""
        loose = self.parted(word).casefold()
        if word.casefold() in self._control or any(is_guide_of(loose, c) for c in self._control):
            return True
        if word in self._targets or word in self._exact:
            return False
        if loose in _BLANK:
            return loose not in self._loose
        return not self._control and bool(_CONTROL.fullmatch(loose))

    def is_usual_control(self, word: str) -> bool:
        return self.is_control(word) and word.casefold() not in _BLANK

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

    def meaning(self, word: str) -> Label | None:
        """None for a control."""
        if word and word in self._dosed:
            return self._dosed[word]
        if self.is_control(word):
            return None
        word = self.parted(word)
        dosed, guide = _DOSE.search(word), _NAMED_GUIDE.fullmatch(word)
        dose = float(dosed[1]) * _PREFIXES[dosed[2].lower()] if dosed else None
        stem = guide[1] if guide else (word[: dosed.start()] if dosed else "") or word
        key = word if word in self._targets else stem
        if key in self._targets:
            given = self._targets[key]
            cause = key if given is None else self.variable(str(given)) or str(given)
        else:
            cause = self.variable(word) or self._variable_within(word) or stem
        pooled = not dosed and (guide or is_guide_of(word, cause))
        return Label(cause if pooled else word, cause, dose, bool(_RAISES.search(word)))

    def _variable_within(self, word: str) -> str | None:
        """The variable that a label such as TP53_g2, sgTP53 or MEK inhibitor begins with."""
        for text in (word, re.sub(r"^(sg|sh|si|Δ|(?i:ko|kd|oe)[\W_])[\W_]?", "", word)):
            ends = [len(text), *reversed([mark.start() for mark in re.finditer(r"[\W_]", text)])]
            for end in ends:
                if found := self.variable(text[:end]):
                    return found
        return None


def is_guide_of(word: str, stem: str) -> bool:
    word, stem = word.casefold(), stem.casefold()
    bare = (word, re.sub(r"^(sg|sh|si)?[\W_]?", "", word))
    rests = [text.removeprefix(stem) for text in bare if text.startswith(stem)]
    return any(not rest or _GUIDE.fullmatch(rest) for rest in rests)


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


def column_of_targets(
    table: pd.DataFrame, control: Collection[str] = (), targets: Iterable[str] = ()
) -> Any:
    """The column called `intervened`, or else the one whose labels look most like perturbations."""
    for name in table:
        if str(name).strip().casefold() == "intervened":
            return name
    named = {label.strip().casefold() for label in (*control, *targets)}
    merits: dict[Any, tuple[float, ...]] = {}
    for name in table.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"]):
        labels = Labels(table.columns.drop(name).tolist(), control)
        cells = distinct_cells(table[name].iloc[:: 1 + len(table) // 20_000])[1][:3000]
        words = {word for cell in cells for word in labels.words(cell)}
        meanings = {word: label for word in words if (label := labels.meaning(word))}
        given = sum(word.casefold() in named for word in words)
        controlled = any(word.casefold() not in _BLANK for word in words - set(meanings))
        exact = sum(bool(labels.variable(word)) for word in meanings)
        aimed = sum(bool(labels.variable(label.cause)) for label in meanings.values())
        role = (
            _ROLE_WORDS.search(str(name))
            or any(_UNTREATED.search(word) for word in words - set(meanings))
            or any(map(_TREATED.fullmatch, meanings))
        )
        if given or (meanings and (aimed > len(meanings) / 2 or (controlled and (aimed or role)))):
            count = max(len(meanings), 1)
            merits[name] = (given, round(exact / count, 1), round(aimed / count, 1), controlled)
    ranked = sorted(merits, key=lambda name: (merits[name], str(name)), reverse=True)
    if len(ranked) > 1 and merits[ranked[0]] == merits[ranked[1]]:
        first, second = (distinct_cells(table[name])[0] for name in ranked[:2])
        if not (nested(first, second) or nested(second, first)):
            raise InputError(
                f"Both {ranked[0]!r} and {ranked[1]!r} look like labels of perturbations. Name "
                "one with intervened=, or join them with + in one column."
            )
    return ranked[0] if ranked else None


def nested(finer: Index, coarser: Index) -> bool:
    """Whether each of the `finer` groups lies within one of the `coarser`."""
    home = np.zeros(finer.max() + 1, np.intp)
    home[finer] = coarser
    return bool((home[finer] == coarser).all())
