"""Adjusts for confounders, named or found. Each enters as flexibly as the data ask for."""

import itertools
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from workbench.stats.bases import expand, spline, standardised
from workbench.stats.columns import MAX_LEVELS, Array, Column, Kind
from workbench.stats.regression import TINY, Span, explained, f_test
from workbench.tables.curves import curve, flexible, with_ranks
from workbench.tables.estimators.shape import ShapeFit, fit_shape
from workbench.tables.sample import ROWS_PER_TERM, Sample, Term

SEARCH_ROWS = 10_000
_MAX_CANDIDATES = 40
_MAX_FOUND = 25
_DETERMINED = 0.01
"""A cause that keeps less of its variance than this was assigned by a rule."""
_LEAST_PRESENT = 0.3
_SEARCH_FREEDOM, _JOINT_FREEDOM = 15, 60
"""The rows to spare that the search, and products of columns, need."""
_LEAST_COMPLETE = 30
_MAX_PRODUCTS, _PRODUCT_SCORE = 5, 3
_RELATED_TO_ONE, _RELATED_TO_BOTH = 0.01, 0.15
"""The p-values at which a column is a suspect."""
_SCREEN_SIZES = {0: 1, 40: 4, 300: 8}
"""By the rows to spare, the size of the spline by which a candidate is screened."""
_SURFACE_COLUMNS, _SURFACE_SIZE, _SURFACE_P = 3, 4, 0.01
_INDEX_SIZE, _PRODUCT_LABELS = 6, 4
_TWO_TESTS = 1.5
"""The correction for testing a line and a curve, which are much alike."""
GONE = 0.1
"""A search ends at this p-value: going on could only bring the association back by a collider."""


@dataclass(frozen=True)
class Candidate:
    """A column related to both cause and effect, and their correlation once it is held fixed."""

    name: str
    remaining: float


def adjust(sample: Sample, names: Iterable[str], lines_only: bool = False) -> Sample:
    """Hold columns fixed: their lines, then their curves, then the ways they act together.

    The terms are chosen with one row for each unit of assignment, since those must bear them.
    """
    names = [name for name in names if name not in sample.adjusted]
    if not names:
        return sample
    for name in names:
        if len((column := sample.others[name]).levels) > MAX_LEVELS:
            sample = sample.within(column.codes).holding(np.empty((sample.rows, 0)), name)
    start = small = sample.by_unit().thinned(2 * SEARCH_ROWS)
    columns = [small.others[name] for name in names if name not in sample.adjusted]
    targets, numbers = with_ranks(small.targets), []
    for column in columns:
        coded = column.has_few_values() and sample.others[column.name].has_few_values()
        small = small.adding(partial(_levels_of if coded else _line, column.name), column.name)
        if not (coded or column.nominal or column.kind == Kind.BINARY):
            numbers.append(column)
    if not lines_only:
        for place, column in enumerate(numbers):
            share = small.room // (len(numbers) - place)
            small = small.adding(curve(column, small.span, targets, share))
        small = _additive_if_determined(start, _joint_terms(small, small.targets, ()))
    return small if start is sample else sample.following(small)


def _line(name: str, sample: Sample) -> Array:
    return expand(sample.others[name], 1)


def _levels_of(name: str, sample: Sample) -> Array:
    return expand(sample.others[name].as_labels(), 1)


def _additive_if_determined(start: Sample, held: Sample) -> Sample:
    """Where a rule assigned a two-valued cause, fit only the outcome, smoothly and additively.

    A product or a step of the confounders is then the cause itself, as in a difference in
    differences or at a cut-off.
    """
    x = held.x.values
    if held.x.kind != Kind.BINARY or held.span.residual(x).var() > _DETERMINED * x.var():
        return held
    names = [name for name in held.adjusted if name not in start.adjusted]
    for name in names:
        start = start.adding(partial(_line, name), name)
    for name in names:
        given, outcome = start.span.plus(x[:, None]), start.y.values[:, None]
        start = start.adding(curve(start.others[name], given, outcome, jumps=False))
    return start


def candidates(sample: Sample, barred: Collection[str]) -> list[str]:
    kinds = (Kind.NUMERIC, Kind.BINARY, Kind.CATEGORICAL)
    out = {*barred, *sample.adjusted, *sample.structure, sample.time and sample.time.name}
    return sorted(
        name
        for name, column in sample.others.items()
        if column.kind in kinds and name not in out and column.present.mean() >= _LEAST_PRESENT
    )


def suspects(sample: Sample, found: ShapeFit, names: Iterable[str]) -> list[Candidate]:
    """The named columns that relate to both, the one that leaves least of the association first."""
    return _Screen(sample, found.targets, names).suspects()


def search(sample: Sample, barred: Collection[str]) -> Sample:
    """Add, one at a time, the column that explains most of the association, until none is left."""
    start = small = sample.thinned(SEARCH_ROWS)
    found = fit_shape(small)
    pool = candidates(small, barred)
    screen = _Screen(small, found.targets, pool)
    targets = with_ranks(np.column_stack([found.feature, small.targets]))
    floor, incomplete = max(_SEARCH_FREEDOM, small.span.freedom // 2), []
    for _ in range(_MAX_FOUND):
        ranked = screen.suspects()
        if not ranked or found.p > GONE or small.span.freedom < floor:
            break
        column = small.others[ranked[0].name]
        small, before = (
            small.adding(curve(column, small.span, targets, small.room // 2), column.name),
            found,
        )
        if not column.present.all():
            small = small.adding(partial(_line, column.name))
        screen.remove(column.name, small.span)
        found = fit_shape(small)
        if not column.present.all() and before.strength - found.strength > small.rows**-0.5:
            incomplete.append(column.name)
    if found.p <= GONE:
        small = _joint_terms(small, found.targets, pool)
    small = _additive_if_determined(start, small)
    if not incomplete and sample.assignment.units is None:
        return small if start is sample else sample.following(small)
    # The terms are chosen again: for whole units, and as a confounder cannot be held fixed in the
    # rows that lack it.
    rows = np.all([sample.x.present, *(sample.others[n].present for n in incomplete)], axis=0)
    return adjust(sample.take(rows) if rows.sum() >= _LEAST_COMPLETE else sample, small.adjusted)


class _Screen:
    """Keeps what each candidate adds to a growing span, so that a round costs little."""

    def __init__(self, sample: Sample, targets: Array, names: Iterable[str]) -> None:
        self.span, self.left = sample.span, sample.span.residual(targets)
        size = max(s for least, s in _SCREEN_SIZES.items() if max(self.span.freedom, 0) >= least)
        self.lines: dict[str, Array] = {}
        self.blocks: dict[str, Array] = {}
        relevance = {}
        for name in names:
            column = sample.others[name]
            self.blocks[name] = self.span.beyond(expand(column, size))
            line = column.values[:, None] if column.kind == Kind.NUMERIC else np.empty((0, 0))
            self.lines[name] = (
                self.span.beyond(standardised(line)) if line.size else self.blocks[name]
            )
            relevance[name] = np.log(self._p(name) + 1e-30).sum()
            if len(relevance) > _MAX_CANDIDATES:
                del relevance[worst := max(relevance, key=lambda name: relevance[name])]
                del self.blocks[worst], self.lines[worst]

    def remove(self, name: str, span: Span) -> None:
        added = span.basis[:, self.span.basis.shape[1] :]
        del self.blocks[name], self.lines[name]
        self.span, self.left = span, self.left - added @ (added.T @ self.left)
        for bases in (self.blocks, self.lines):
            for other, basis in bases.items():
                overlap = added.T @ basis
                sizes, turns = np.linalg.eigh(np.eye(basis.shape[1]) - overlap.T @ overlap)
                kept = sizes > 1e-8
                bases[other] = (basis - added @ overlap) @ (turns[:, kept] / np.sqrt(sizes[kept]))

    def suspects(self) -> list[Candidate]:
        found = []
        for name, basis in self.blocks.items():
            p = self._p(name)
            if p.max() < _RELATED_TO_BOTH and p.min() < _RELATED_TO_ONE:
                inside = basis.T @ self.left
                sums = self.left.T @ self.left - inside.T @ inside
                spread = np.sqrt(max(sums[0, 0] * sums[1, 1], TINY))
                found.append(Candidate(name, float(sums[0, 1] / spread)))
        return sorted(found, key=lambda suspect: round(abs(suspect.remaining), 9))

    def _p(self, name: str) -> Array:
        tests = [
            f_test(explained(basis, self.left), basis.shape[1], self.span.freedom - basis.shape[1])
            for basis in (self.lines[name], self.blocks[name])
        ]
        return np.asarray(_TWO_TESTS * np.minimum(*tests))


def _joint_terms(sample: Sample, targets: Array, pool: Collection[str]) -> Sample:
    """Add products and surfaces of columns, where cause and effect both depend on them."""
    if sample.span.freedom < _JOINT_FREEDOM:
        return sample
    names = list(dict.fromkeys((*sample.adjusted, *pool)))[:_MAX_CANDIDATES]
    if len(names) < 2:
        return sample
    owners = [(name, level) for name in names for level in _levels(sample.others[name])]
    values = _parts(owners, sample)
    for _ in range(_MAX_PRODUCTS):
        scores = [
            (values.T * left) @ values / np.sqrt((values.T * left) ** 2 @ values**2 + TINY)
            for left in sample.span.residual(targets).T
        ]
        weaker = np.triu(np.abs(scores).min(axis=0), 1)
        i, j = np.unravel_index(weaker.argmax(), weaker.shape)
        if weaker[i, j] < _PRODUCT_SCORE or sample.room < 1:
            break
        pair = [owners[i], owners[j]]
        sample = sample.adding(partial(_parts, pair), owners[i][0], owners[j][0])
        shape = flexible(
            values[:, i] * values[:, j], sample.span, with_ranks(targets), sample.room // 4
        )
        sample = sample.adding(partial(_product, pair, shape))
    if len(sample.adjusted) < 2:
        return sample
    held = [name for name in sample.adjusted if len(sample.others[name].levels) <= MAX_LEVELS]
    surfaces: list[Term] = [partial(_index, held, side) for side in (0, 1) if held]
    surfaces += [
        partial(_surface, *two) for two in itertools.combinations(held[:_SURFACE_COLUMNS], 2)
    ]
    for term in surfaces:
        if (surface := term(sample)).shape[1] < min(
            sample.span.freedom / ROWS_PER_TERM, sample.room
        ):
            p = sample.span.p_values(surface, with_ranks(targets)).reshape(2, 2)
            if p.max(axis=1).min() < _SURFACE_P:
                sample = sample.adding(term)
    return sample


def _levels(column: Column) -> list[float | None]:
    """The most common labels, or None for a number."""
    if not column.nominal:
        return [None]
    levels, counts = np.unique(column.values[column.present], return_counts=True)
    return list(np.sort(levels[np.argsort(-counts, kind="stable")[:_PRODUCT_LABELS]]))


def _parts(owners: list[tuple[str, float | None]], sample: Sample) -> Array:
    columns = ((sample.others[name].values, level) for name, level in owners)
    return standardised(np.column_stack([v if k is None else (v == k) * 1.0 for v, k in columns]))


def _product(
    owners: list[tuple[str, float | None]], shape: Callable[[Array], Array], sample: Sample
) -> Array:
    return shape(_parts(owners, sample).prod(axis=1))


def _index(names: list[str], side: int, sample: Sample) -> Array:
    """What a sum of columns drives through a curve, as a probability does, is not additive."""
    lines = Span(sample.rows).plus(np.hstack([_line(name, sample) for name in names]))
    target = sample.targets[:, side]
    fitted = target - lines.residual(target)
    return spline(np.round(standardised(fitted), 9), _INDEX_SIZE)


def _surface(first: str, second: str, sample: Sample) -> Array:
    a, b = (
        expand(sample.others[name], _SURFACE_SIZE)[:, : _SURFACE_SIZE + 2]
        for name in (first, second)
    )
    return np.asarray((a[:, :, None] * b[:, None, :]).reshape(sample.rows, -1))
