"""The rows on which one cause and one effect are compared, and what is held fixed in them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from workbench.core.errors import InputError, unknown
from workbench.stats.arrays import numbered
from workbench.stats.bases import indicators, spline
from workbench.stats.columns import MAX_LEVELS, MIN_ROWS, Array, Column, Kind, ranks
from workbench.stats.names import is_control
from workbench.stats.regression import LeastSquares, Span, explained, group_means
from workbench.stats.sandwich import Sandwich
from workbench.stats.structure import MANY_GROUPS
from workbench.tables.follow_up import FollowUp

ROWS_PER_TERM = 5
_RARE = 5
_RUN_LENGTH = 50
_MAX_MATCHED = 10
"""Blocks that are typically no larger than this are matched sets."""

Term: TypeAlias = Callable[["Sample"], Array]
"""Makes regressors from any sample's rows, so that terms chosen on some can be fitted on all."""


@dataclass(frozen=True, eq=False)
class Assignment:
    """How the cause was dealt to the rows. Each field is None, or (rows,) codes from 0 up."""

    groups: Array | None = None
    """The innermost groups. In a panel these are the series."""
    units: Array | None = None
    """The clusters to which the cause was assigned whole. Without them it went to single rows."""
    blocks: Array | None = None
    """The groups within which it was assigned."""
    clusters: Array | None = None
    """What the interval counts as independent. Without them it counts rows."""

    def take(self, rows: Array) -> "Assignment":
        taken = {
            k: _renumbered(codes[rows]) for k, codes in vars(self).items() if codes is not None
        }
        return Assignment(**taken)


@dataclass(frozen=True, eq=False)
class Sample:
    """`span` is all that is held fixed. `serial` rows are in time order, and depend on it."""

    x: Column
    y: Column
    others: dict[str, Column]
    span: Span
    adjusted: tuple[str, ...] = ()
    time: Column | None = None
    serial: bool = False
    assignment: Assignment = Assignment()
    follow_up: FollowUp | None = None
    since_start: Array | None = None
    """In a panel whose treatment starts and stays: how many periods ago, or -inf for never."""
    weights: Array | None = None
    controlled: bool = False
    """Whether the cause's first label is a control, with which the others are compared."""
    terms: tuple[Term, ...] = ()
    structure: dict[str, str] = field(default_factory=dict)
    """What the rows depend on, and the sentence that says how that was allowed for."""

    @property
    def rows(self) -> int:
        return self.span.rows

    @property
    def events(self) -> Array:
        return self.y.values if self.follow_up is None else self.follow_up.events

    @property
    def unit_codes(self) -> Array:
        """Each row's unit of assignment."""
        return np.arange(self.rows) if self.assignment.units is None else self.assignment.units

    @property
    def units_by_label(self) -> Array:
        """How many units were given each value of the cause."""
        return np.bincount(self.x.codes[np.unique(self.unit_codes, return_index=True)[1]])

    @property
    def strata(self) -> Array:
        """Codes of the rows that share every group that is held fixed."""
        return numbered(np.zeros(self.rows), *self.span.factors)

    @property
    def matched(self) -> bool:
        """Whether single rows are compared within many small sets, such as pairs."""
        if len(self.span.factors) != 1 or self.assignment.units is not None:
            return False
        sizes = np.bincount(self.span.factors[0])
        return bool(len(sizes) >= MANY_GROUPS and sizes @ sizes <= _MAX_MATCHED * self.rows)

    @property
    def room(self) -> int:
        """How many more terms can be fitted. A two-valued cause's rarer value limits it."""
        if self.x.kind != Kind.BINARY:
            return self.span.freedom
        rarest = int(np.bincount(self.x.codes).min())
        return rarest // ROWS_PER_TERM - len(self.span.basis.T)

    @property
    def targets(self) -> Array:
        """The cause and the effect as two columns of numbers. Labels count as y's mean there."""
        x, y = self.x.values, self.y.values
        if self.x.nominal:
            x = (np.bincount(self.x.codes, y) / np.bincount(self.x.codes))[self.x.codes]
        return np.column_stack([x, y])

    def take(self, rows: Array) -> "Sample":
        x = self.x.take(rows)
        factors = tuple(_renumbered(codes[rows]) for codes in self.span.factors)
        return replace(
            self,
            x=x,
            y=self.y.take(rows),
            others={name: column.take(rows) for name, column in self.others.items()},
            span=Span(len(x.values), factors).plus(self.span.basis[rows]),
            time=self.time and self.time.take(rows),
            assignment=self.assignment.take(rows),
            follow_up=self.follow_up and self.follow_up.take(rows),
            since_start=None if self.since_start is None else self.since_start[rows],
            weights=None if self.weights is None else _mean_one(self.weights[rows]),
        )

    def collapsed(self, codes: Array) -> "Sample":
        """One row for each code: its mean of each column, and its first of several labels."""
        first = np.unique(codes, return_index=True)[1]

        def mean(column: Column) -> Column:
            if column.nominal:
                return column.take(first)
            seen = np.bincount(codes, column.present)
            means = np.bincount(codes, np.nan_to_num(column.values)) / np.where(seen, seen, np.nan)
            if column.kind == Kind.BINARY and not np.isin(means, column.values).all():
                return Column(column.name, Kind.NUMERIC, means)
            return replace(column, values=means)

        factors = [_renumbered(f[first]) for f in self.span.factors if fixed_within(f, codes)]
        watched = self.follow_up
        if watched is not None:
            summed = (np.bincount(codes, values) for values in (watched.events, watched.time))
            watched = None if watched.censored else FollowUp(next(summed), next(summed))
        return replace(
            self,
            x=mean(self.x),
            y=mean(self.y),
            others={name: mean(column) for name, column in self.others.items()},
            span=Span(len(first), (*factors,)).plus(group_means(self.span.basis, codes)),
            time=self.time and self.time.take(first),
            assignment=Assignment(),
            follow_up=watched,
            since_start=None,
            weights=None if self.weights is None else _mean_one(np.bincount(codes, self.weights)),
        )

    def by_unit(self) -> "Sample":
        """One row for each unit of assignment."""
        return self if self.assignment.units is None else self.collapsed(self.assignment.units)

    def weigh(self, values: Array) -> Array:
        """`values` (rows,) times the survey weights, if there are any."""
        return values if self.weights is None else values * self.weights

    def sandwich(self, fit: LeastSquares, variances: Array | None = None) -> Sandwich:
        """The errors of a regression on these rows, counted as the design asks."""
        return Sandwich(fit.span, fit.residuals, self.assignment.clusters, self.serial, variances)

    def holding(self, block: Array, *names: str) -> "Sample":
        adjusted = tuple(dict.fromkeys((*self.adjusted, *names)))
        return replace(self, span=self.span.plus(block), adjusted=adjusted)

    def adding(self, term: Term, *names: str) -> "Sample":
        return replace(self.holding(term(self), *names), terms=(*self.terms, term))

    def following(self, small: "Sample") -> "Sample":
        """These rows, with the terms that were chosen on some of them."""
        if not (terms := small.terms[len(self.terms) :]):
            return self
        block = np.hstack([term(self) for term in terms])
        return replace(self.holding(block, *small.adjusted), terms=small.terms)

    def within(self, codes: Array) -> "Sample":
        """Each row is compared only with those of the same code."""
        span = Span(self.rows, (*self.span.factors, codes)).plus(self.span.basis)
        return replace(self, span=span)

    def noted(self, what: str, sentence: str) -> "Sample":
        return replace(self, structure=self.structure | {what: sentence})

    def thinned(self, most: int) -> "Sample":
        """At most so many rows, for searches. Runs of rows stay together."""
        if self.rows <= most:
            return self
        runs = np.arange(self.rows) // _RUN_LENGTH
        return self.take(np.flatnonzero(runs % -(-self.rows // most) == 0))


def pair_sample(
    columns: dict[str, Column],
    cause: str,
    effect: str,
    needed: tuple[str, ...] = (),
    weights: Array | None = None,
    control: str | None = None,
) -> Sample | None:
    """The rows that have the cause, the effect and the `needed` columns. None if too few do."""
    rows = np.all([columns[name].present for name in (cause, effect, *needed)], axis=0)
    if rows.sum() < MIN_ROWS:
        return None
    kept = columns if rows.all() else {name: column.take(rows) for name, column in columns.items()}
    x, controlled = _control_first(_labelled(kept[cause]), control)
    x, y = _pooled(x), _pooled(_labelled(kept[effect]))
    if not np.ptp(x.values) or not np.ptp(y.values):
        return None
    others = {n: c for n, c in kept.items() if n not in (cause, effect) and c.present.any()}
    span = Span(len(x.values))
    y = _most_affected_level(x, y, span) if y.nominal else y
    weights = None if weights is None else _mean_one(weights[rows])
    return Sample(x, y, others, span, weights=weights, controlled=controlled and not x.values.min())


def fixed_within(values: Array, codes: Array) -> bool:
    """Whether all rows with the same code have the same value."""
    some = np.empty(codes.max() + 1, values.dtype)
    some[codes] = values
    return bool(np.abs(values - some[codes]).max() <= 1e-9 * np.ptp(values))


def _renumbered(codes: Array) -> Array:
    return np.unique(codes, return_inverse=True)[1]


def _mean_one(weights: Array) -> Array:
    return np.asarray(weights / weights.mean())


def _labelled(column: Column) -> Column:
    """Two numbers that are 1 apart, such as 0 and 1, as two labels."""
    if column.levels or column.kind != Kind.BINARY or np.ptp(column.values) != 1:
        return column
    return column.as_labels()


def _control_first(x: Column, control: str | None) -> tuple[Column, bool]:
    """The cause with its control as the first label. Naming one makes labels of numbers."""
    if control is not None and not x.levels:
        x = x.as_labels()
        if len(x.levels) > MAX_LEVELS:
            raise InputError(
                f"control= names a label, but {x.name!r} has over {MAX_LEVELS} values."
            )
    if control is None:
        named = [label for label in x.levels if is_control(label)]
    elif not (named := [label for label in x.levels if control in (label, f"{label}.0")]):
        raise InputError(unknown("control label", control, x.levels))
    if len(named) != 1:
        return x, False
    levels = (named[0], *(label for label in x.levels if label != named[0]))
    places = np.array([levels.index(label) for label in x.levels], float)
    return replace(x, values=places[x.values.astype(int)], levels=levels), True


def _pooled(column: Column) -> Column:
    """Labels seen only a few times become one, and a two-valued label becomes 0 and 1."""
    if not column.nominal:
        return column
    rare = np.bincount(column.codes)[column.codes] < _RARE
    if rare.all():
        return column
    values = np.where(rare, len(column.levels), column.values)
    return replace(column, values=values, levels=(*column.levels, "rare labels"))


def _most_affected_level(x: Column, y: Column, span: Span) -> Column:
    """Of an outcome's labels, the one that varies most with the cause, as 0 or 1."""
    block = indicators(x.values) if x.nominal else spline(ranks(x.values), 3)
    shares = explained(span.beyond(block), span.residual(indicators(y.values)))
    level = np.unique(y.values)[shares.argmax()]
    name = y.levels[int(level)]
    return Column(y.name, Kind.BINARY, (y.values == level).astype(float), (f"not {name}", name))
