"""Tells a series with no date from a table that was merely sorted.

The answer never changes an estimate. It can only make a verdict more cautious.
"""

from collections.abc import Iterable

import numpy as np

from workbench.stats.bases import expand
from workbench.stats.columns import Array, Column, Kind, is_counter
from workbench.stats.regression import TINY, Span
from workbench.stats.structure import MANY_GROUPS
from workbench.tables.curves import flexible
from workbench.tables.dataset import Dataset
from workbench.tables.sample import Sample, pair_sample

_MAX_ROWS = 5000
_MAX_KEYS = 8
_SHORTEST_RUN = 3
"""Equal neighbours form runs of at least this mean length where they are cells of a table."""
_HELD_SIZE, _KEY_SIZE = 4, 8
_CLEAR_SCORE = 2.3
_PLAINLY_SMOOTH = 0.5
_INFLATION = 0.1
"""The product of two autocorrelations above which a variance is a fifth too small."""


def undated_series(
    dataset: Dataset, cause: str, effect: str, held: Iterable[str]
) -> str | bool | None:
    """What puts both columns in a series: a counter's name, True for the file's order, or None."""
    orders: dict[str | bool, Array] = {True: np.arange(dataset.rows)}
    for name, column in dataset.columns.items():
        if column.kind == Kind.IDENTIFIER and is_counter(column):
            orders[name] = np.argsort(column.values)
    for clock, order in orders.items():
        columns = {name: c.take(order[:_MAX_ROWS]) for name, c in dataset.columns.items()}
        if (sample := pair_sample(columns, cause, effect)) and _is_autocorrelated(sample, held):
            return clock
    return None


def _is_autocorrelated(sample: Sample, held: Iterable[str]) -> bool:
    """Whether neighbours are alike in cause and effect, beyond what the sort keys explain."""
    targets = sample.targets
    if not _neighbours_alike(Span(sample.rows), targets):
        return False
    others = [c for c in sample.others.values() if not is_counter(c) and c.kind != Kind.TIME]
    rows = np.column_stack([column.codes for column in (sample.x, sample.y, *others)])
    runs = 1 + np.count_nonzero(np.diff(rows, axis=0).any(axis=1))
    if runs <= sample.rows / _SHORTEST_RUN and runs == len(
        np.unique(rows, axis=0)
    ):  # counts, written out
        return False
    cells, last = _sort_keys([sample.x, sample.y, *others])
    span = Span(sample.rows, (cells,))
    for name in held:
        span = span.plus(expand(sample.others[name], _HELD_SIZE)) if name in sample.others else span
    if last is not None:
        span = span.plus(flexible(last.values, span, targets, _KEY_SIZE, jumps=False)(last.values))
    return _neighbours_alike(span, targets)


def _neighbours_alike(span: Span, targets: Array) -> bool:
    left = span.residual(targets)
    keys = left.std(axis=0) < 1e-6 * targets.std(axis=0)
    likeness = (left[1:] * left[:-1]).sum(axis=0) / np.maximum((left**2).sum(axis=0), TINY)
    clear = likeness * np.sqrt(span.rows) > _CLEAR_SCORE
    if keys.any():  # a sorted column is as smooth as can be, so the other must be plainly so
        return bool(np.any(~keys & clear & (likeness > _PLAINLY_SMOOTH)))
    return bool(clear.all() and likeness.prod() > _INFLATION)


def _sort_keys(columns: list[Column]) -> tuple[Array, Column | None]:
    """The runs of rows that share the keys which the table is sorted by, and a last, finer key."""
    rows = len(columns[0].values)
    cells = np.zeros(rows, int)
    for _ in range(_MAX_KEYS):
        inside, found = np.diff(cells) == 0, []
        for column in columns:
            steps = np.diff(column.codes)[inside]
            runs = np.count_nonzero(steps) + cells[-1] + 1
            in_blocks = runs <= rows / 2 and runs == len(np.unique(cells * rows + column.codes))
            if steps.any() and (in_blocks or steps.min() >= 0 or steps.max() <= 0):
                found.append((runs, column))
        if not found:
            break
        runs, key = min(found, key=lambda pair: pair[0])
        # A scale with many steps, such as a year, explains a smooth trend and no more.
        scale = not key.levels and key not in columns[:2] and key.codes.max() >= MANY_GROUPS
        if scale or runs > rows / _SHORTEST_RUN:
            return cells, key
        cells = np.r_[0, np.cumsum(~inside | (np.diff(key.codes) != 0))]
    return cells, None
