"""The rows on which one cause and one effect are compared, and what is held fixed in them."""

from dataclasses import dataclass, field, replace

import numpy as np

from workbench.stats.columns import Array, Column, Kind
from workbench.stats.regression import Span, explained, indicators, ranks, spline

_RARE = 5
_MAX_JUMPS = 8
_JUMP_SCORE = 4.5
_SIZES = (1, 4, 8, 16, 32)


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
    clusters: Array | None = None
    always_clustered: bool = False
    structure: dict[str, str] = field(default_factory=dict)
    """What the rows depend on, and the sentence that says how that was allowed for."""

    @property
    def rows(self) -> int:
        return self.span.rows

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
            clusters=None if self.clusters is None else _renumbered(self.clusters[rows]),
        )

    def holding(self, block: Array, *names: str) -> "Sample":
        adjusted = tuple(dict.fromkeys((*self.adjusted, *names)))
        return replace(self, span=self.span.plus(block), adjusted=adjusted)

    def thinned(self, most: int) -> "Sample":
        """At most so many rows, for searches. Runs of rows stay together."""
        if self.rows <= most:
            return self
        runs = np.arange(self.rows) // 50
        return self.take(np.flatnonzero(runs % -(-self.rows // most) == 0))


def pair_sample(
    columns: dict[str, Column], cause: str, effect: str, needed: tuple[str, ...] = ()
) -> Sample | None:
    """The rows that have the cause, the effect and the `needed` columns. None if too few do."""
    rows = np.all([columns[name].present for name in (cause, effect, *needed)], axis=0)
    if rows.sum() < 10:
        return None
    kept = columns if rows.all() else {name: column.take(rows) for name, column in columns.items()}
    x, y = _pooled(kept[cause]), _pooled(kept[effect])
    if not np.ptp(x.values) or not np.ptp(y.values):
        return None
    others = {n: c for n, c in kept.items() if n not in (cause, effect) and c.present.any()}
    span = Span(len(x.values))
    return Sample(x, _most_affected_level(x, y, span) if y.nominal else y, others, span)


def curve(column: Column, span: Span, targets: Array) -> Array:
    """A column as regressors, as flexible as either target needs it to be, and one step more."""
    if column.nominal:
        return indicators(column.values, max(span.freedom // 2, 1))
    sizes = [size for size in _SIZES if size == 1 or size <= span.freedom / 8]
    if column.kind == Kind.BINARY or len(sizes) == 1:
        return spline(column.values, 1)
    left = span.residual(targets)
    blocks, losses = [spline(column.values, size) for size in sizes], []
    for block in blocks:
        added = span.beyond(block)
        unexplained = np.maximum(1 - explained(added, left), 1e-12)
        losses.append(span.freedom * np.log(unexplained) + 2.5 * added.shape[1])
    best = int(np.argmin(losses, axis=0).max())
    if not best:
        return blocks[0]
    smooth = blocks[min(best + 1, len(sizes) - 1)]
    return np.column_stack([smooth, *_jumps(column.values, span.plus(smooth), targets)])


def _jumps(values: Array, span: Span, targets: Array) -> list[Array]:
    """Thresholds at which a target jumps, which no smooth curve can follow."""
    order, jumps = np.argsort(values), []
    below = np.arange(1, len(values))
    cuts = np.diff(values[order]) > 0
    for _ in range(_MAX_JUMPS):
        left = span.residual(targets)[order]
        room = below - below**2 / len(values) - (span.basis[order].cumsum(0)[:-1] ** 2).sum(1)
        gains = (left.cumsum(axis=0)[:-1] ** 2 / np.maximum(left.var(axis=0), 1e-300)).max(axis=1)
        gains = np.where(cuts & (room > 0.2), gains / np.maximum(room, 0.2), 0)
        if gains.max() < _JUMP_SCORE**2:
            break
        jumps.append((values <= values[order[gains.argmax()]]) * 1.0)
        span = span.plus(jumps[-1][:, None])
    return jumps


def with_ranks(targets: Array) -> Array:
    return np.column_stack([targets, *map(ranks, targets.T)])


def _renumbered(codes: Array) -> Array:
    return np.unique(codes, return_inverse=True)[1]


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
