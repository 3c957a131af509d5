"""A confounder as regressors: a line, a spline or steps, as far as the data ask for them."""

from collections.abc import Callable

import numpy as np

from workbench.stats.bases import indicators, spline
from workbench.stats.columns import Array, Column, ranks
from workbench.stats.regression import TINY, Span, explained
from workbench.tables.sample import Term

_MAX_JUMPS = 8
_JUMP_SCORE = 4.5
_SIZES = (1, 4, 8, 16, 32)
_ROWS_PER_TERM = 8
_LEAST_NEW = 0.2
"""The sum of squares of a step that must lie outside the span, for it to be tried."""
_TERM_COST = 2.5
"""A little above the 2 of Akaike's criterion."""


def curve(column: Column, span: Span, targets: Array, room: int = 40, jumps: bool = True) -> Term:
    """A column as regressors, as flexible as either target needs it to be, and one step more."""
    name, most = column.name, max(span.freedom // 2, 1)
    if column.nominal:
        return lambda sample: indicators(sample.others[name].values, most)
    shape = flexible(column.values, span, targets, room, jumps)
    return lambda sample: shape(sample.others[name].values)


def flexible(
    values: Array, span: Span, targets: Array, room: int = 40, jumps: bool = True
) -> Callable[[Array], Array]:
    """The spline, chosen by a penalised fit, and the steps through which `values` act."""
    sizes = [
        size
        for size in _SIZES
        if size == 1 or size <= min(span.freedom / _ROWS_PER_TERM, max(room, _SIZES[1]))
    ]
    size, cuts = 1, []
    if len(sizes) > 1 and len(np.unique(values)) > 2:
        left, losses = span.residual(targets), []
        for option in sizes:
            added = span.beyond(spline(values, option))
            unexplained = np.maximum(1 - explained(added, left), 1e-12)
            losses.append(span.freedom * np.log(unexplained) + _TERM_COST * added.shape[1])
        if best := int(np.argmin(losses, axis=0).max()):
            size = sizes[min(best + 1, len(sizes) - 1)]
            cuts = _jumps(values, span.plus(spline(values, size)), targets) if jumps else []
            cuts = cuts[: max(room - size, 1)]
    return lambda values: np.column_stack([spline(values, size), *(values <= cut for cut in cuts)])


def _jumps(values: Array, span: Span, targets: Array) -> list[float]:
    """Thresholds of `values` (rows,) at which one of `targets` (rows, k) jumps.

    No smooth curve can follow a jump. They are added one at a time, by the score test of a step at
    every gap between values, which running sums give at once.
    """
    order, jumps = np.argsort(values), []
    below = np.arange(1, len(values))
    cuts = np.diff(values[order]) > 0
    for _ in range(_MAX_JUMPS):
        left = span.residual(targets)[order]
        room = below - below**2 / len(values) - (span.basis[order].cumsum(0)[:-1] ** 2).sum(1)
        gains = (left.cumsum(axis=0)[:-1] ** 2 / np.maximum(left.var(axis=0), TINY)).max(axis=1)
        gains = np.where(cuts & (room > _LEAST_NEW), gains / np.maximum(room, _LEAST_NEW), 0)
        if gains.max() < _JUMP_SCORE**2:
            break
        jumps.append(float(values[order[gains.argmax()]]))
        span = span.plus((values <= jumps[-1])[:, None] * 1.0)
    return jumps


def with_ranks(targets: Array) -> Array:
    return np.column_stack([targets, *map(ranks, targets.T)])
