"""The experimental design: which perturbations there are, and which rows got them."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from workbench.causal.data.labels import DOWN, UP, Label, Labels, distinct_cells
from workbench.stats.arrays import Array, Index, Mask, numbered, rows_by_group
from workbench.stats.columns import Column

_MOST_SETTINGS = 10
CLEAR_MOVE = 3.5
"""Standard errors by which a target's own reading must move to show what a label does."""
_GENE_SYMBOL = re.compile(r"[A-Z][A-Z\d]+(orf\d+)?(-[A-Z\d]+)?")
_DILUTED = 20
"""The ratio of the highest dose to the lowest, from which doses are taken on a log scale."""


@dataclass(frozen=True)
class Perturbation:
    """One thing that a lab can order. A target held at two values is two perturbations."""

    name: str
    cause: str
    value: float | None = None
    """What the cause was held at, or None if its reading still varied. A cause that was not
    measured has its dose, which is negative if the perturbation lowers its activity."""
    action: int = DOWN
    """What it does to its cause's activity, whatever the cause's reading does."""
    kind: str = ""
    """Such as "knock-out". It is empty for a drug, and for a value that was set."""
    directed: bool = False
    """Whether its label, or the user, gave its action. If not, its target's reading decides."""

    @property
    def title(self) -> str:
        """Its name in a sentence, where "TP53" alone would be the gene."""
        if self.name != self.cause:
            return self.name
        return f"{self.name} {self.kind}" if self.kind else self.name


@dataclass(frozen=True, eq=False)
class Design:
    perturbations: list[Perturbation]
    conditions: list[tuple[int, ...]]
    """The sets of perturbations that were applied together. The controls' is empty."""
    condition: Index
    """Each row's condition."""
    guide: Index
    """Numbers each row's labels, so that different guides against one gene can be told apart."""
    guide_names: NDArray[Any]
    """Each row's labels, as they were written."""
    labels: dict[str, str]
    """The perturbation that each label stands for."""
    least_doses: dict[str, float]
    """Of each unmeasured cause whose doses form a dilution series."""

    def strength(self, cause: str, dose: Any) -> Any:
        """A value on the scale on which it acts. Responses follow the log of a dilution series."""
        least = self.least_doses.get(cause)
        return dose if least is None else np.sign(dose) * np.log1p(np.abs(dose) / least)

    def strengths(self, cause: str) -> Array:
        return np.asarray(self.strength(cause, self.doses(cause)))

    def acted_on(self, cause: str) -> Mask:
        return self.applied({i for i, p in enumerate(self.perturbations) if p.cause == cause})

    def applied(self, chosen: set[int]) -> Mask:
        """The rows that got any of these perturbations."""
        got = np.zeros(len(self.conditions), bool)
        got[[number for member in chosen for number in self._conditions_with[member]]] = True
        return got[self.condition]

    def rows_of(self, condition: tuple[int, ...]) -> Index:
        """The rows with just these perturbations, or failing that, with others besides."""
        holding = self._conditions_with[condition[0]] if condition else range(len(self.conditions))
        found = [
            n for n in holding if n in self._rows and set(condition) <= set(self.conditions[n])
        ]
        exact = [n for n in found if self.conditions[n] == condition]
        return np.concatenate([np.empty(0, np.intp), *(self._rows[n] for n in exact or found)])

    @cached_property
    def _rows(self) -> dict[int, Index]:
        return rows_by_group(self.condition)

    def doses(self, cause: str) -> Array:
        """Each row's dose of a cause that has no column of its own."""
        own = [(p.value or 0.0) * (p.cause == cause) for p in self.perturbations]
        return np.array([sum(own[i] for i in c) for c in self.conditions], float)[self.condition]

    @cached_property
    def _conditions_with(self) -> dict[int, list[int]]:
        found = defaultdict(list)
        for number, own in enumerate(self.conditions):
            for member in own:
                found[member].append(number)
        return found

    @cached_property
    def causes(self) -> list[str]:
        return sorted({perturbation.cause for perturbation in self.perturbations})

    @property
    def directed(self) -> bool:
        """Whether some label, or the user, says which way a perturbation acts."""
        return any(perturbation.directed for perturbation in self.perturbations)

    def name_of(self, condition: tuple[int, ...]) -> str:
        return "+".join(self.perturbations[i].name for i in condition)

    def title_of(self, condition: tuple[int, ...]) -> str:
        return " with ".join(self.perturbations[i].title for i in condition)

    def take(self, rows: Index | Mask) -> "Design":
        return replace(
            self,
            condition=self.condition[rows],
            guide=self.guide[rows],
            guide_names=self.guide_names[rows],
        )


def read_design(
    cells: pd.Series, labels: Labels, columns: Mapping[str, Column], sizes: Array | None = None
) -> Design:
    """The `columns` show the values that a target was held at, and which way it moved.

    Where each row is the mean of some cells, `sizes` are their numbers.
    """
    codes, distinct = distinct_cells(cells)
    words = [sorted(set(labels.words(cell))) for cell in distinct]
    meanings = _agreeing({word: labels.meaning(word) for own in words for word in own})
    parts: dict[Label, list[Index]] = defaultdict(list)
    for code, rows in rows_by_group(codes).items():
        for label in filter(None, {meanings[word] for word in words[code]}):
            parts[label].append(rows)
    rows_of = {label: np.concatenate(own) for label, own in parts.items()}
    moves = {
        label: _move_of(columns[label.cause], rows, sizes)
        for label, rows in rows_of.items()
        if label.cause in columns
    }
    usual = UP if sum(move == UP for move in moves.values()) > len(moves) / 2 else DOWN
    mostly_genes = len(moves) > len(rows_of) / 2

    rows_with: dict[Perturbation, Index] = {}
    for label, rows in rows_of.items():
        column = columns.get(label.cause)
        if column is None:
            gene = mostly_genes and label.dose is None and _GENE_SYMBOL.fullmatch(label.cause)
            own = (
                replace(label, kind="guide") if gene and not labels.is_named(label.cause) else label
            )
            aimed = own.kind or label.cause not in label.perturbation
            found = _perturbation(own, usual if aimed else UP)
            dose = 1.0 if label.dose is None else label.dose
            rows_with[replace(found, value=found.action * dose)] = rows
        else:
            found = _perturbation(label, usual if label.kind else moves[label] or usual)
            rows_with |= _by_setting(found, rows, column) if sizes is None else {found: rows}

    perturbations = sorted(rows_with, key=lambda p: (p.name, p.cause))
    applied: list[tuple[int, ...]] = [()] * len(codes)
    for number, perturbation in enumerate(perturbations):
        for row in rows_with[perturbation].tolist():
            applied[row] += (number,)
    # Beside a guide that does something, a control guide changes nothing.
    active = np.array(["+".join([w for w in own if meanings[w]] or own) for own in words], object)
    doses = defaultdict(list)
    for perturbation in perturbations:
        if perturbation.cause not in columns and perturbation.value:
            doses[perturbation.cause].append(abs(perturbation.value))
    return Design(
        perturbations,
        *conditions_of(applied),
        numbered(active)[codes],
        active[codes],
        {word: label.perturbation for word, label in meanings.items() if label},
        {cause: min(own) for cause, own in doses.items() if max(own) >= _DILUTED * min(own)},
    )


def conditions_of(applied: list[tuple[int, ...]]) -> tuple[list[tuple[int, ...]], Index]:
    """From each row's perturbations, the distinct conditions and each row's place among them."""
    conditions = sorted(set(applied), key=lambda own: (len(own), own))
    place = {own: number for number, own in enumerate(conditions)}
    return conditions, np.array([place[own] for own in applied], np.intp)


def _agreeing(meanings: dict[str, Label | None]) -> dict[str, Label | None]:
    """Give the words that are pooled one meaning, unless they act in opposite directions."""
    pooled: dict[str, set[Label]] = defaultdict(set)
    for label in filter(None, meanings.values()):
        pooled[label.perturbation].add(label)

    def shared(label: Label) -> Label:
        sisters = pooled[label.perturbation]
        if {UP, DOWN} <= {sister.action for sister in sisters}:
            way = "up" if label.action == UP else "down"
            return replace(label, perturbation=f"{label.perturbation} ({way})")
        return max(sisters, key=lambda sister: (abs(sister.action), sister.kind, sister.cause))

    return {word: label and shared(label) for word, label in meanings.items()}


def _perturbation(label: Label, unless_told: int) -> Perturbation:
    action, kind = label.action or unless_told, label.kind
    if kind == "guide":
        kind = "over-expression" if action == UP else "knock-out"
    return Perturbation(
        label.perturbation, label.cause, None, action, kind, bool(label.action or kind)
    )


def _move_of(column: Column, rows: Index, sizes: Array | None) -> int:
    """UP or DOWN if a target's own reading clearly differs from that of other rows, or else 0."""
    weights = np.where(np.isnan(column.values), 0, 1 if sizes is None else sizes)
    values, own = np.nan_to_num(column.values), weights[rows].sum()
    rest = weights.sum() - own
    if column.levels or not (own and rest):
        return 0
    mean = weights[rows] @ values[rows] / own
    others = (weights @ values - own * mean) / rest
    misses = values - others
    misses[rows] = values[rows] - mean
    variance = weights @ misses**2 / max(np.count_nonzero(weights) - 2, 1)
    clear = abs(mean - others) > CLEAR_MOVE * np.sqrt(variance * (1 / own + 1 / rest))
    return int(np.sign(mean - others)) if clear else 0


def _by_setting(whole: Perturbation, rows: Index, column: Column) -> dict[Perturbation, Index]:
    """A perturbation for each value that the target was held at, if it was held."""
    readings = column.values
    values, others = readings[rows], np.delete(readings, rows)[:: 1 + len(readings) // 20_000]
    settings = np.unique(values[~np.isnan(values)])
    if column.levels or not _are_settings(values, others[~np.isnan(others)]):
        kind = whole.kind or ("perturbation" if whole.name == whole.cause else "")
        return {replace(whole, kind=kind): rows}
    if len(settings) == 1:
        value = float(settings[0])
        kind = whole.kind or ("knock-out" if value == 0 else f"set to {value:.4g}")
        return {replace(whole, value=value, kind=kind): rows}
    # A missing reading of a held value is most likely that of the row above.
    if np.isnan(values).any():
        values = pd.Series(values).ffill().bfill().to_numpy()
    names = [f"{value:.4g}" for value in settings]
    names = names if len(set(names)) == len(names) else list(map(str, settings))
    return {
        replace(whole, name=f"{whole.name}={name}", value=value): rows[values == value]
        for name, value in zip(names, settings.tolist(), strict=True)
    }


def _are_settings(values: Array, others: Array) -> bool:
    """Whether a target's readings are a few values that someone chose.

    Low counts take few values too, on any scale. But those are neighbours among the values that
    the variable takes, and its other rows are full of ties as well.
    """
    distinct, usual = np.unique(values[~np.isnan(values)]), np.unique(others)
    if len(distinct) <= 1:
        return len(distinct) == 1
    if len(distinct) > _MOST_SETTINGS:
        return False
    if len(usual) == 1:
        return True  # the doses of a treatment
    places = np.searchsorted(np.union1d(distinct, usual), distinct)
    counted = len(usual) <= len(others) / 2 and np.diff(places).min() == 1
    return len(distinct) <= len(values) / 4 and not counted
