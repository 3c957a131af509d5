"""Finds columns that are the outcome in another form, or that it is computed from.

Holding such a column fixed holds the outcome fixed, which would hide any effect.
"""

import numpy as np

from workbench.stats.bases import standardised
from workbench.stats.columns import MIN_ROWS, Array, Column, Kind, ranks
from workbench.stats.formulas import fewest_terms, unexplained_by_line
from workbench.stats.regression import Span
from workbench.stats.structure import MANY_GROUPS, names_units
from workbench.tables.sample import Sample

_EXACT = 3e-4
"""The share of variance that rounding may leave unexplained in a formula."""
_COPY, _CLOSE_COPY = 0.9, 0.98
"""Squared correlations at which a column may be, and very likely is, a noisy copy."""
_ADDS = 0.01
"""The p-value below which one column tells more about the cause than another does."""
_UNRELATED = 0.05
"""Below this squared correlation of values, that of ranks is not worth working out."""
_MAX_BANDS, _ROWS_PER_LABEL, _FEWEST_OUTSIDE = 10, 5, 3
_MAX_FORMULAS, _MAX_TERMS, _LEAST_PRESENT = 3, 12, 0.6
_MAX_ROWS = 2000


def parts_of_outcome(sample: Sample) -> dict[str, str]:
    """Each column that must not be adjusted for, with the reason."""
    sample = sample.thinned(_MAX_ROWS)
    x, y = sample.x, sample.y
    found = dict.fromkeys(_formula_terms(y, [x, *sample.others.values()]), f"part of {y.name}")
    for name, column in sample.others.items():
        if column.kind in (Kind.IDENTIFIER, Kind.TIME) or column.present.sum() < MIN_ROWS:
            continue
        recoded = _cut_from(column, y) or _cut_from(y, column) or _merged_from(y, column)
        if recoded or _is_noisy_copy(column, sample):
            found[name] = f"{y.name} in another form"
        elif _cut_from(column, x) or _likeness(column, x) > 1 - _EXACT:
            found[name] = f"{x.name} in another form"
    return found


def _likeness(a: Column, b: Column) -> float:
    """The larger squared correlation, of values or of ranks."""
    if a.nominal or b.nominal:
        return 0.0
    both = a.present & b.present
    linear = _squared_correlation(a.values[both], b.values[both])
    if linear < _UNRELATED:
        return linear
    if both.all():
        return max(linear, _squared_correlation(a.ranks, b.ranks))
    return max(linear, _squared_correlation(ranks(a.values[both]), ranks(b.values[both])))


def _squared_correlation(a: Array, b: Array) -> float:
    return float(standardised(a) @ standardised(b) / max(len(a), 1)) ** 2


def _cut_from(coarse: Column, fine: Column) -> bool:
    """Whether each of `coarse`'s few values stands for its own range of `fine`."""
    both = coarse.present & fine.present
    labels, values = coarse.values[both], fine.values[both]
    count = np.count_nonzero(np.bincount(coarse.codes[both]))
    if not 1 < count <= min(_MAX_BANDS, len(labels) / _ROWS_PER_LABEL):
        return False
    if count >= MANY_GROUPS and count == len(np.unique(values)):  # groups, each with its value
        return False
    if fine.nominal:  # labels have no ranges, and a group of labels may be a true confounder
        return count == len(np.unique(values)) == len(np.unique(labels + 1j * values))
    order = np.argsort(values, kind="stable")
    changes = np.diff(labels[order]) != 0
    if np.bincount(coarse.codes[both]).max() > len(labels) - _FEWEST_OUTSIDE:
        return False
    return bool(changes.sum() == count - 1 and np.all(np.diff(values[order])[changes] > 0))


def _merged_from(outcome: Column, labels: Column) -> bool:
    """Whether a two-valued outcome is a list of some of the labels, as "improved" is of grades."""
    if not outcome.levels or not labels.nominal or names_units(labels):
        return False
    codes, values = labels.values[labels.present], outcome.values[labels.present]
    count, rarer = len(np.unique(codes)), min(values.sum(), len(values) - values.sum())
    enough = min(len(codes) / count, rarer) >= _ROWS_PER_LABEL
    return bool(enough and len(np.unique(2 * codes + values)) == count)


def _is_noisy_copy(column: Column, sample: Sample) -> bool:
    """A near copy of the outcome, which tells nothing more about the cause."""
    likeness = _likeness(column, sample.y)
    if likeness < _COPY:
        return False
    x, y = sample.targets[column.present].T
    copy, span = column.values[column.present], Span(len(x))
    adds = span.plus(np.column_stack([y, ranks(y)])).p_values(copy[:, None], x)
    lacks = span.plus(np.column_stack([copy, ranks(copy)])).p_values(y[:, None], x)
    return bool(
        likeness > 1 - _EXACT or (adds > _ADDS and (likeness > _CLOSE_COPY or lacks < _ADDS))
    )


def _formula_terms(outcome: Column, columns: list[Column]) -> list[str]:
    """Columns that give the outcome exactly, as a weighted sum or as a product of powers."""
    numbers = [c for c in columns if c.kind in (Kind.NUMERIC, Kind.BINARY)]
    if outcome.kind != Kind.NUMERIC:
        return []
    found: list[str] = []
    values = np.array([column.values for column in (outcome, *numbers)]).T
    for table in (values, np.log(np.where(values > 0, values, np.nan))):
        usable = np.mean(~np.isnan(table), axis=0) > _LEAST_PRESENT
        table, places = table[~np.isnan(table[:, 0])], np.flatnonzero(usable[1:])
        for _ in range(_MAX_FORMULAS if usable[0] else 0):
            chosen = _exact_terms(table[:, 1 + places], table[:, 0])
            if not chosen:
                break
            found += [numbers[place].name for place in places[chosen]]
            places = np.delete(places, chosen)
    return found


def _exact_terms(terms: Array, y: Array) -> list[int]:
    def exact(places: list[int]) -> bool:
        return unexplained_by_line(terms[:, places], y) < _EXACT

    return fewest_terms(terms, y, exact, _MAX_TERMS)
