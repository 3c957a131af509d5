"""Turns a table's columns into numbers, and sets aside those that cannot be learnt from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from workbench.causal.data.variables import WIDTH
from workbench.core.errors import InputError
from workbench.stats.arrays import Array

_FEW_NUMBERS = 5
_MANY_LABELS = 30


@dataclass(frozen=True)
class Column:
    """Values as floats, with NaN where missing. A category's values are codes into `levels`."""

    values: Array
    levels: tuple[Any, ...] | None = None


def read_column(series: pd.Series, acted_on: NDArray[np.bool_], notes: list[str]) -> Column | None:
    """None for a column that is no measurement, such as a date or an identifier."""
    name = series.name
    if series.dtype.kind in "mM":
        notes.append(f"{name} was left out: it holds dates or times.")
        return None
    if series.dtype.kind in "biuf":
        return _numbers(series, acted_on, notes)
    numbers = pd.to_numeric(
        series.astype(object) if series.dtype == "category" else series, "coerce"
    )
    stray = series[numbers.isna() & series.notna()].astype(str).str.strip()
    stray = stray[stray != ""]
    if len(stray) and numbers.nunique() > WIDTH and len(stray) < numbers.count():
        raise InputError(
            f"The column {name!r} holds numbers, but also {stray.iloc[0]!r:.60} in row "
            f"{stray.index[0]}. Make that cell a number, or leave it empty."
        )
    return _labels(series, notes) if len(stray) else _numbers(numbers, acted_on, notes)


def _numbers(series: pd.Series, acted_on: NDArray[np.bool_], notes: list[str]) -> Column:
    values = series.to_numpy(float, na_value=np.nan, copy=True)
    if infinite := int(np.isinf(values).sum()):
        notes.append(f"{series.name}: {infinite} infinite value(s) were treated as missing.")
        values[np.isinf(values)] = np.nan
    present = ~np.isnan(values)
    natural = values[present & ~acted_on]
    distinct = np.unique(values[present])
    if len(distinct) <= _FEW_NUMBERS and len(natural) >= 4 * len(distinct):
        codes = np.where(present, np.searchsorted(distinct, values), np.nan)
        return Column(codes, tuple(distinct.tolist()))
    return Column(values)


def _labels(series: pd.Series, notes: list[str]) -> Column | None:
    labels = series.dropna().astype(str).str.strip()
    counts = labels[labels != ""].value_counts()
    if len(counts) > max(min(_MANY_LABELS, len(labels) // 3), 2):
        notes.append(f"{series.name} was left out: with {len(counts)} labels it is no category.")
        return None
    levels = tuple(sorted(counts.index, key=lambda level: (-counts[level], level)))
    if len(levels) > WIDTH:
        notes.append(f"{series.name}: the labels past the commonest {WIDTH - 1} were merged.")
    codes = labels.map({level: min(code, WIDTH - 1) for code, level in enumerate(levels)})
    return Column(codes.reindex(series.index).to_numpy(float, na_value=np.nan), levels)


def redundant(columns: dict[Any, Column], acted_on: set[Any]) -> dict[Any, str]:
    """The columns that say nothing of their own, each with the reason."""
    reasons: dict[Any, str] = {}
    for name, column in columns.items():
        present = column.values[~np.isnan(column.values)]
        if len(present) < 3:
            reasons[name] = "it is empty, or nearly"
        elif np.ptp(present) <= 1e-12 * np.abs(present).max():
            reasons[name] = "it is constant"
    # Of columns that repeat each other, one that was intervened on is the one to keep.
    kept = sorted(columns.keys() - reasons.keys(), key=lambda n: (n not in acted_on, str(n)))
    while len(kept) > 1:
        relation = _exact_relation(np.column_stack([columns[name].values for name in kept]))
        if relation is None:
            break
        weights = relation.round(4).tolist()
        members = [i for i, weight in enumerate(relation) if weight > 1e-3 * relation.max()]
        last = max(members, key=lambda i: (kept[i] not in acted_on, weights[i], i))
        others = ", ".join(str(kept[i]) for i in members if i != last)
        verb = "repeats" if len(members) == 2 else "is a weighted sum of"
        reasons[kept.pop(last)] = f"it {verb} {others}"
    return reasons


def _exact_relation(values: Array) -> Array | None:
    """The sizes of the weights in one linear relation that holds to rounding error, if any."""
    complete = values[~np.isnan(values).any(axis=1)]
    count = values.shape[1]
    if len(complete) >= count + 10 and np.ptp(complete, axis=0).all():
        correlation = np.atleast_2d(np.corrcoef(complete.T))
        if np.linalg.eigvalsh(correlation)[0] > 1e-9:
            return None
        for size in range(2, count + 1):  # the first that fails isolates a single relation
            spectrum, vectors = np.linalg.eigh(correlation[:size, :size])
            if spectrum[0] <= 1e-9:
                return np.pad(np.abs(vectors[:, 0]), (0, count - size))
    # With few complete rows any set of columns is collinear, so only pairs can be judged.
    pairs = np.argwhere(np.triu(pd.DataFrame(values).corr(min_periods=5).abs() > 1 - 1e-9, 1))
    return np.isin(np.arange(count), pairs[0]).astype(float) if len(pairs) else None
