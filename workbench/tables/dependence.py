"""Allows for rows that are not independent: clustered in groups, or ordered in time.

Such dependence misleads only where cause and effect both show it. Groups are then compared with
themselves, and each moment with what its own past, the trend and the season would predict.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter
from scipy.special import ndtr

from workbench.core.text import listed
from workbench.stats.columns import Array, Column, Kind
from workbench.stats.regression import Span, f_test, group_means, indicators, spline
from workbench.stats.structure import MANY_GROUPS, clustering, group_candidates
from workbench.tables.dataset import Dataset
from workbench.tables.sample import Sample

ROW_ORDER = "the order of the rows"
_PAST = "the recent past"
_FEW_GROUPS = 5
_SHORT_SERIES = 12
_MAX_FACTORS = 3
_LONGEST_SEASON = 60
_SEASON_ROWS = 5000


def allow_for_dependence(sample: Sample, dataset: Dataset, barred: set[str], named: bool) -> Sample:
    """`barred` columns are never groups. Where the user `named` confounders, few labels are not."""
    if dataset.time in (sample.x.name, sample.y.name):
        sample = replace(sample, time=sample.x if dataset.time == sample.x.name else sample.y)
    else:
        sample = replace(sample, time=sample.others.get(dataset.time or ""))
    if sample.time and not sample.time.present.all():
        sample = sample.take(sample.time.present) if sample.time.present.sum() >= 10 else sample
    if dataset.given_groups is not False:
        sample = _groups(sample, dataset, barred, MANY_GROUPS if named else _FEW_GROUPS)
    if dataset.given_time is not False:
        sample = _order(sample, forced=bool(dataset.given_time))
    return sample


def delayed(sample: Sample, dataset: Dataset, steps: int) -> Sample | None:
    """Each row's effect beside the cause and the other columns as they were `steps` earlier."""
    clock, units = sample.others.get(dataset.time or ""), sample.others.get(dataset.groups or "")
    if clock is None or sample.rows < 30:
        return None
    codes = units.codes if units else np.zeros(sample.rows, int)
    order = np.lexsort((clock.values, codes))
    if np.any((np.diff(clock.values[order]) == 0) & (np.diff(codes[order]) == 0)):
        return None
    same = codes[order[steps:]] == codes[order[:-steps]]
    if same.sum() < 20:
        return None
    return replace(sample.take(order[:-steps][same]), y=sample.y.take(order[steps:][same]))


def _shared(p: Array, tries: int = 1) -> bool:
    """Plain in one of the two, and not ruled out in the other."""
    return bool(p.min() < 0.005 / tries and p.max() < 0.25)


def _noted(sample: Sample, what: str, sentence: str) -> Sample:
    return replace(sample, structure=sample.structure | {what: sentence})


def _groups(sample: Sample, dataset: Dataset, barred: set[str], fewest: int) -> Sample:
    given = sample.others.get(dataset.given_groups or "")
    unfit = barred | {dataset.time, *sample.adjusted}
    pool = {name: column for name, column in sample.others.items() if name not in unfit}
    candidates = [given] if given else group_candidates(pool, fewest)
    if not given and (sample.x.levels or sample.x.codes.max() < MANY_GROUPS - 1):
        # Other names for the cause's few levels are the cause, not groups.
        candidates = [c for c in candidates if not _same_partition(c, sample.x)]
    for _ in range(_MAX_FACTORS):
        left = sample.span.residual(sample.targets)
        tests = [(clustering(column, left), column) for column in candidates]
        shared = [(p, column) for p, column in tests if given or _shared(p, len(tests))]
        if not shared:
            break
        column = min(shared, key=lambda test: (test[1].name != dataset.groups, test[0].max()))[1]
        if _fixed_within(sample, column):
            return _collapsed(sample, column)
        sample = _within(sample, column)
        candidates = [other for other in candidates if other is not column]
    return sample


def _same_partition(a: Column, b: Column) -> bool:
    count = a.codes.max() + 1
    return bool(count == b.codes.max() + 1 == len(np.unique(a.codes * count + b.codes)))


def _fixed_within(sample: Sample, groups: Column) -> bool:
    targets = sample.targets
    left = Span(sample.rows, (groups.codes,)).residual(targets)
    return bool(np.any(left.std(axis=0) < 1e-6 * targets.std(axis=0)))


def _within(sample: Sample, groups: Column) -> Sample:
    span = Span(sample.rows, (*sample.span.factors, groups.codes)).plus(sample.span.basis)
    clusters = groups.codes if sample.clusters is None else sample.clusters
    return _noted(
        replace(sample, span=span, clusters=clusters),
        groups.name,
        f"Rows cluster by {groups.name} ({groups.codes.max() + 1} groups), so each group is "
        "compared only with itself.",
    )


def _collapsed(sample: Sample, groups: Column) -> Sample:
    """One row for each group, where the cause or the effect belongs to the group as a whole."""
    codes = groups.codes
    first = np.unique(codes, return_index=True)[1]

    def mean(column: Column) -> Column:
        if column.nominal:
            return column.take(first)
        means = pd.Series(column.values).groupby(codes).mean().to_numpy()
        whole = column.kind != Kind.BINARY or len(np.unique(means)) <= 2
        return replace(column, values=means, kind=column.kind if whole else Kind.NUMERIC)

    collapsed = Sample(
        mean(sample.x),
        mean(sample.y),
        {name: mean(column) for name, column in sample.others.items() if name != groups.name},
        Span(len(first)).plus(group_means(sample.span.basis, codes)),
        sample.adjusted,
        sample.time.take(first) if sample.time is groups and sample.time else None,
        structure=sample.structure,
    )
    return _noted(
        collapsed,
        groups.name,
        f"The cause or the effect is fixed within each {groups.name}, so the {len(first)} groups "
        "are the observations.",
    )


def _order(sample: Sample, forced: bool) -> Sample:
    clock = sample.time
    if clock is not None and clock.name not in (sample.x.name, sample.y.name):
        repeats = sample.rows / (clock.codes.max() + 1)
        if repeats >= 2 and _fixed_within(sample, clock):
            sample = _collapsed(sample, clock)
        assert sample.time is not None
        keys = [sample.time.values] + ([] if sample.clusters is None else [sample.clusters])
        timed = _serial(sample.take(np.lexsort(keys)), clock.name, forced)
        assert timed.time is not None
        if timed.rows >= 1.5 * (timed.time.codes.max() + 1):
            moments = replace(timed.time, kind=Kind.CATEGORICAL)
            if _shared(clustering(moments, timed.span.residual(timed.targets))):
                timed = _within(timed, moments)
        if forced or clock.name in timed.structure:
            return timed
    elif clock is not None:
        sample = sample.take(np.argsort(clock.values, kind="stable"))
    if sample.clusters is not None:
        sample = sample.take(np.argsort(sample.clusters, kind="stable"))
    return sample if _merely_sorted(sample) else _serial(sample, ROW_ORDER, forced=False)


def _merely_sorted(sample: Sample) -> bool:
    """Whether neighbours are alike only because the table is sorted by some column."""
    targets, span = sample.targets, sample.span
    if not _shared(_runs(span, targets)):
        return True
    for side, column in enumerate((sample.x, sample.y)):
        steps = np.diff(column.values)
        if np.all(steps >= 0) or np.all(steps <= 0) or _in_blocks(column):
            block = indicators(column.values) if column.nominal else spline(column.values, 6)
            if _runs(span.plus(block), targets)[1 - side] > 0.01:
                return True
    labels = [c for c in sample.others.values() if c.levels and _in_blocks(c)]
    blocks = [indicators(c.values) for c in labels if len(c.levels) < _FEW_GROUPS]
    return bool(blocks) and not _shared(_runs(span.plus(np.hstack(blocks)), targets))


def _in_blocks(column: Column) -> bool:
    return int(np.count_nonzero(np.diff(column.codes))) < len(column.levels)


def _runs(span: Span, targets: Array) -> Array:
    """For each target, the one-sided p-value that neighbours are no more alike than other rows."""
    left = span.residual(targets)
    likeness = (left[1:] * left[:-1]).sum(axis=0) / np.maximum((left**2).sum(axis=0), 1e-300)
    return np.asarray(ndtr(-likeness * np.sqrt(span.rows)))


def _serial(sample: Sample, clock: str, forced: bool) -> Sample:
    """Hold fixed the past, the trend and the seasons, as far as cause and effect share them."""
    units = np.zeros(sample.rows, int) if sample.clusters is None else sample.clusters
    starts = np.flatnonzero(np.r_[True, np.diff(units) != 0])
    first = np.repeat(starts, np.diff(starts, append=sample.rows))
    step = np.arange(sample.rows) - first
    short = sample.rows < _SHORT_SERIES * len(starts)
    targets, span, held = sample.targets, sample.span, []
    base = span
    moments = step if sample.time is None or clock == ROW_ORDER else sample.time.values
    pasts = [] if short else [_past(target, first) for target in targets.T]

    def remembers(span: Span) -> bool:
        own = [span.p_values(past, t) for past, t in zip(pasts, targets.T, strict=False)]
        return bool(own) and (clock == ROW_ORDER or _shared(np.array(own)))

    if remembers(span):
        span, held = span.plus(np.hstack(pasts)), [_PAST]
    for name, block in _calendar(sample, moments.astype(float), dated=clock != ROW_ORDER):
        fits = span.freedom - block.shape[1] > 0.6 * base.freedom
        if fits and _shared(span.p_values(block, targets), 2):
            span, held = span.plus(block), [*held, name]
    if held and _PAST not in held and remembers(span):  # a strong season can hide it at first
        span, held = span.plus(np.hstack(pasts)), [_PAST, *held]
    sample = replace(sample, always_clustered=short and len(starts) >= MANY_GROUPS)
    if not held:
        return replace(sample, serial=forced)
    sample = replace(sample, span=span, serial=True)
    if _PAST in held:
        sample = sample.take(step >= _depth(first))  # the first rows have no past
    return _noted(sample, clock, f"Rows depend on {clock}, so the test allows for {listed(held)}.")


def _depth(first: Array) -> int:
    """How many past values series of this length can spare."""
    length = len(first) / len(np.unique(first))
    return 1 if length < 25 else 2 if length < 60 else 3


def _past(values: Array, first: Array) -> Array:
    """The last three values, and the means of older ones. A series' start stands in for before."""
    place = np.arange(len(values))
    depth = _depth(first)
    lags = [values[np.maximum(place - lag, first)] for lag in range(1, 13 if depth == 3 else 3)]
    older = [np.mean(lags[3:6], axis=0), np.mean(lags[6:], axis=0)] if depth == 3 else []
    # As differences, since the lags of a smooth series are too alike for the arithmetic.
    recent = [np.diff(lags[: order + 1], order, axis=0)[0] for order in range(depth)]
    return np.column_stack([*recent, *(mean - lags[0] for mean in older)])


def _calendar(sample: Sample, moments: Array, dated: bool) -> Iterator[tuple[str, Array]]:
    yield "the trend", spline(moments, 1)
    yield "the trend", spline(moments, int(np.clip(len(np.unique(moments)) // 25, 3, 24)))
    if dated and sample.time is not None and sample.time.kind == Kind.TIME:
        stamps = pd.DatetimeIndex(np.round(moments * 86400).astype("datetime64[s]"))
        for name, part in (("hour", stamps.hour), ("weekday", stamps.day_of_week)):
            yield f"the {name}", indicators(part.to_numpy(float))
        if np.ptp(moments) > 400:
            yield "the month", indicators(stamps.month.to_numpy(float))
    if sample.clusters is None and sample.rows >= 40:
        if season := _season(sample.targets):
            yield f"a season of {season} rows", np.eye(season)[np.arange(sample.rows) % season]
        for period in _periods(sample.targets):
            turns = 2 * np.pi * np.outer(np.arange(sample.rows) / period, (1, 2, 3))
            yield f"a cycle of {period:.3g} rows", np.hstack([np.sin(turns), np.cos(turns)])


def _season(targets: Array) -> int | None:
    """The number of rows after which both series most clearly repeat a pattern of any shape."""
    centred = targets - targets.mean(axis=0)
    persistence = (centred[1:] * centred[:-1]).sum(axis=0) / (centred**2).sum(axis=0)
    news = (centred[1:] - persistence * centred[:-1])[:_SEASON_ROWS].T
    news, place = news - news.mean(axis=1, keepdims=True), np.arange(news.shape[1])
    lengths = np.arange(2, min(_LONGEST_SEASON, len(place) // 4) + 1)
    between = [
        [np.sum(np.bincount(phase, series) ** 2 / np.bincount(phase)) for series in news]
        for phase in place % lengths[:, None]
    ]
    shares = np.array(between) / np.maximum((news**2).sum(axis=1), 1e-300)
    p = f_test(shares, lengths[:, None] - 1, len(place) - lengths[:, None])
    best = np.log(p + 1e-300).sum(axis=1).argmin()
    return int(lengths[best]) if _shared(p[best], len(lengths) // 5 + 1) else None


def _periods(targets: Array) -> list[float]:
    """Lengths of cycles that stand far above the neighbouring frequencies in either series."""
    rows, fine = len(targets), 8
    centred = (targets - targets.mean(axis=0)).T
    power = np.abs(np.fft.rfft(centred * np.hanning(rows), fine * rows)) ** 2
    floor = np.array([median_filter(series[::fine], 21, mode="mirror") for series in power])
    height = (power / np.maximum(np.repeat(floor, fine, 1)[:, : power.shape[1]], 1e-300)).max(0)
    height[: 3 * fine] = 0
    periods: list[float] = []
    while len(periods) < 3 and height.max() > 4 * np.log(rows):
        around = np.arange(max(height.argmax() - 2 * fine, 3 * fine), height.argmax() + 2 * fine)
        around = around[around < len(height)]
        peak = around[power[:, around].prod(axis=0).argmax()]
        periods.append(fine * rows / peak)
        height[around] = 0
    return periods
