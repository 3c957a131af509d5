"""Adjusts for confounders, named or found. Each enters as flexibly as the data ask for."""

import itertools
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from workbench.stats.columns import Array, Column, Kind
from workbench.stats.regression import (
    Span,
    expand,
    explained,
    f_test,
    indicators,
    spline,
    standardised,
)
from workbench.tables.estimate import ALPHA, Estimate, estimate
from workbench.tables.sample import Sample, curve, with_ranks

SEARCH_ROWS = 20_000
_MAX_CANDIDATES = 40
_MAX_FOUND = 25
_GONE = 0.1
"""A search ends at this p-value: going on could only bring the association back by a collider."""


@dataclass(frozen=True)
class Suspect:
    """A column related to both cause and effect, and their correlation once it is held fixed."""

    name: str
    remaining: float


def adjust(sample: Sample, names: Iterable[str]) -> Sample:
    """Hold columns fixed: their lines, then their curves, then the ways they act together."""
    columns = [sample.others[name] for name in names]
    targets = with_ranks(sample.targets)
    for column in columns:
        sample = sample.holding(expand(column, 1), column.name)
    for column in columns:
        if not column.nominal:
            sample = sample.holding(curve(column, sample.span, targets))
    return _joint_terms(sample, sample.targets, ())


def candidates(sample: Sample, barred: Collection[str]) -> list[str]:
    kinds = (Kind.NUMERIC, Kind.BINARY, Kind.CATEGORICAL)
    out = {*barred, *sample.adjusted, *sample.structure, sample.time and sample.time.name}
    return sorted(
        name
        for name, column in sample.others.items()
        if column.kind in kinds and name not in out and column.present.mean() >= 0.3
    )


def suspects(sample: Sample, found: Estimate, names: Iterable[str]) -> list[Suspect]:
    """The named columns that relate to both, the one that leaves least of the association first."""
    return _Screen(sample, found.targets, names).suspects()


def search(sample: Sample, barred: Collection[str]) -> Sample:
    """Add, one at a time, the column that explains most of the association, until none is left."""
    small = sample.thinned(SEARCH_ROWS)
    found = estimate(small)
    pool = candidates(small, barred)
    screen = _Screen(small, found.targets, pool)
    targets = with_ranks(np.column_stack([found.feature, small.targets]))
    floor, incomplete = max(15, small.span.freedom // 2), []
    for _ in range(_MAX_FOUND):
        ranked = screen.suspects()
        if not ranked or found.p > _GONE or small.span.freedom < floor:
            break
        column = small.others[ranked[0].name]
        block = np.column_stack([curve(column, small.span, targets), ~column.present])
        small, before = small.holding(block, column.name), found
        screen.remove(column.name, small.span)
        found = estimate(small)
        if not column.present.all() and before.strength - found.strength > small.rows**-0.5:
            incomplete.append(column.name)
    if found.p <= _GONE:
        small = _joint_terms(small, found.targets, pool)
    if small.rows == sample.rows and not incomplete:
        return small
    # A confounder cannot be held fixed in the rows that lack it.
    rows = np.all([sample.x.present, *(sample.others[n].present for n in incomplete)], axis=0)
    return adjust(sample.take(rows) if rows.sum() >= 30 else sample, small.adjusted)


class _Screen:
    """Keeps what each candidate adds to a growing span, so that a round costs little."""

    def __init__(self, sample: Sample, targets: Array, names: Iterable[str]) -> None:
        self.span, self.left = sample.span, sample.span.residual(targets)
        size = 1 if self.span.freedom < 40 else 4 if self.span.freedom < 300 else 8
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

    def suspects(self) -> list[Suspect]:
        found = []
        for name, basis in self.blocks.items():
            p = self._p(name)
            if p.max() < 0.15 and p.min() < 0.01:
                inside = basis.T @ self.left
                sums = self.left.T @ self.left - inside.T @ inside
                spread = np.sqrt(max(sums[0, 0] * sums[1, 1], 1e-300))
                found.append(Suspect(name, float(sums[0, 1] / spread)))
        return sorted(found, key=lambda suspect: round(abs(suspect.remaining), 9))

    def _p(self, name: str) -> Array:
        tests = [
            f_test(explained(basis, self.left), basis.shape[1], self.span.freedom - basis.shape[1])
            for basis in (self.lines[name], self.blocks[name])
        ]
        return np.asarray(1.5 * np.minimum(*tests))


def _joint_terms(sample: Sample, targets: Array, pool: Collection[str]) -> Sample:
    """Add products and surfaces of columns, where cause and effect both depend on them."""
    if sample.span.freedom < 60:
        return sample
    names = list(dict.fromkeys((*sample.adjusted, *pool)))[:_MAX_CANDIDATES]
    owners = [(n, v) for n in names for v in standardised(_plain(sample.others[n])).T]
    if len(names) < 2:
        return sample
    values = np.column_stack([values for _, values in owners])
    for _ in range(5):
        scores = [
            (values.T * left) @ values / np.sqrt((values.T * left) ** 2 @ values**2 + 1e-300)
            for left in sample.span.residual(targets).T
        ]
        weaker = np.triu(np.abs(scores).min(axis=0), 1)
        i, j = np.unravel_index(weaker.argmax(), weaker.shape)
        if weaker[i, j] < 3:
            break
        product = Column("product", Kind.NUMERIC, values[:, i] * values[:, j])
        sample = sample.holding(values[:, [i, j]], owners[i][0], owners[j][0])
        sample = sample.holding(curve(product, sample.span, with_ranks(targets)))
    held = [sample.others[name] for name in sample.adjusted]
    if len(held) < 2:
        return sample
    # What a sum of columns drives through a curve, as a probability or a product, is not additive.
    lines = Span(sample.rows).plus(np.hstack([expand(column, 1) for column in held]))
    surfaces = [spline(t - lines.residual(t), 6) for t in targets.T]
    for a, b in itertools.combinations(held[:3], 2):
        surfaces.append(
            (expand(a, 4)[:, :6, None] * expand(b, 4)[:, None, :6]).reshape(sample.rows, -1)
        )
    for surface in surfaces:
        if surface.shape[1] < sample.span.freedom / 5:
            p = sample.span.p_values(surface, with_ranks(targets)).reshape(2, 2)
            if p.max(axis=1).min() < ALPHA / 5:
                sample = sample.holding(surface)
    return sample


def _plain(column: Column) -> Array:
    return indicators(column.values, 4) if column.nominal else column.values[:, None]
