"""The experimental design: which perturbations there are, and which rows got them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from workbench.causal.data.columns import Column
from workbench.causal.data.labels import Label, Labels, distinct_cells
from workbench.stats.arrays import Array, Index, Mask, numbered, rows_by_group

_MOST_SETTINGS = 10
_DILUTED = 20
"""The ratio of the highest dose to the lowest, from which doses are taken on a log scale."""


@dataclass(frozen=True)
class Perturbation:
    """One thing that a lab can order. A target held at two values is two perturbations."""

    name: str
    cause: str
    value: float | None = None
    """What the cause was held at. None if its reading still varied."""
    raises: bool = False


@dataclass(frozen=True, eq=False)
class Design:
    perturbations: list[Perturbation]
    conditions: list[tuple[int, ...]]
    """The sets of perturbations that were applied together. The controls' is empty."""
    condition: Index
    """Each row's condition."""
    guide: Index
    """Numbers each row's labels, so that different guides against one gene can be told apart."""
    labels: dict[str, str]
    """The perturbation that each label stands for."""
    least_doses: dict[str, float]
    """Of each unmeasured cause whose doses form a dilution series."""

    def strength(self, cause: str, dose: Any) -> Any:
        """A value on the scale on which it acts. Responses follow the log of a dilution series."""
        least = self.least_doses.get(cause)
        return dose if least is None else np.log1p(np.maximum(dose, 0) / least)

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

    def name_of(self, condition: tuple[int, ...]) -> str:
        return "+".join(self.perturbations[i].name for i in condition)

    def take(self, rows: Index | Mask) -> "Design":
        return replace(self, condition=self.condition[rows], guide=self.guide[rows])


def read_design(cells: pd.Series, labels: Labels, columns: Mapping[str, Column]) -> Design:
    """The `columns` show the values that a target was held at."""
    codes, distinct = distinct_cells(cells)
    words = [sorted(set(labels.words(cell))) for cell in distinct]
    meanings = {word: labels.meaning(word) for own in words for word in own}
    members = rows_by_group(codes)
    rows_of: dict[Label, list[Index]] = defaultdict(list)
    for code, rows in members.items():
        for label in {meanings[word] for word in words[code]}:
            if label:
                rows_of[label].append(rows)
    rows_with: dict[Perturbation, Index] = {}
    for label, parts in rows_of.items():
        rows_with |= _by_setting(label, np.concatenate(parts), columns.get(label.cause))
    perturbations = sorted(rows_with, key=lambda p: (p.name, p.cause))
    applied: list[tuple[int, ...]] = [()] * len(codes)
    for number, perturbation in enumerate(perturbations):
        for row in rows_with[perturbation].tolist():
            applied[row] += (number,)
    conditions = sorted(set(applied), key=lambda own: (len(own), own))
    place = {own: number for number, own in enumerate(conditions)}
    # Beside a guide that does something, a control guide changes nothing.
    active = ["\0".join([w for w in own if meanings[w]] or own) for own in words]
    doses = defaultdict(list)
    for perturbation in perturbations:
        if perturbation.cause not in columns and perturbation.value:
            doses[perturbation.cause].append(perturbation.value)
    return Design(
        perturbations,
        conditions,
        np.array([place[own] for own in applied], np.intp),
        numbered(np.array(active, object))[codes],
        {word: label.perturbation for word, label in meanings.items() if label},
        {cause: min(own) for cause, own in doses.items() if max(own) >= _DILUTED * min(own)},
    )


def _by_setting(label: Label, rows: Index, column: Column | None) -> dict[Perturbation, Index]:
    whole = Perturbation(label.perturbation, label.cause, None, label.raises)
    if column is None:
        return {replace(whole, value=1.0 if label.dose is None else label.dose): rows}
    if column.levels is not None:
        return {whole: rows}
    readings = column.values
    values = readings[rows]
    settings = np.unique(values[~np.isnan(values)])
    if not are_settings(values, np.delete(readings, rows)[:: 1 + len(readings) // 20_000]):
        return {whole: rows}
    if len(settings) == 1:
        return {replace(whole, value=float(settings[0])): rows}
    # A missing reading of a held value is most likely that of the row above.
    if np.isnan(values).any():
        values = pd.Series(values).ffill().bfill().to_numpy()
    names = [f"{value:.4g}" for value in settings]
    names = names if len(set(names)) == len(names) else list(map(str, settings))
    return {
        replace(whole, name=f"{whole.name}={name}", value=value): rows[values == value]
        for name, value in zip(names, settings.tolist(), strict=True)
    }


def are_settings(values: Array, others: Array) -> bool:
    """Whether a target's readings are a few values that someone chose. Low counts are not."""
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) <= 1:
        return len(distinct) == 1
    if len(distinct) > _MOST_SETTINGS:
        return False
    if len(others) and np.nanmax(others, initial=-np.inf) == np.nanmin(others, initial=np.inf):
        return True  # the doses of a treatment
    counted = distinct[0] >= 0 and not (np.r_[distinct, others[:1000]] % 1 > 0).any()
    return len(distinct) <= len(values) / 4 and not (counted and np.diff(distinct).min() == 1)
