"""Allows for rows that are ordered in time: series and panels.

Order misleads only where cause and effect both show it. Each moment is then compared with what its
own past, the trend and the season would predict, or with other units at the same moment.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter

from workbench.core.text import listed
from workbench.stats.arrays import numbered
from workbench.stats.bases import indicators, spline
from workbench.stats.columns import MIN_ROWS, Array, Column, Kind
from workbench.stats.names import Role, suggests, words
from workbench.stats.regression import TINY, Span, f_test
from workbench.stats.structure import MANY_GROUPS, clustering
from workbench.tables.adjustment.groups import shared
from workbench.tables.dataset import Dataset
from workbench.tables.sample import Sample, fixed_within

PAST = "the recent past"
_SHORT_SERIES = 12
_FEWEST_SERIES = 4
_STOPPING = 1 / 3
"""A cause that stops again in more of the series that took it up goes on and off."""
_REPEATED = 1.5
"""With this many rows to a moment, the table is a panel or a series of cross-sections."""
_LEAST_DELAYED, _FEWEST_DELAYED_PAIRS = 30, 20
_LEAST_SEASONAL = 40
_FREEDOM_KEPT = 0.6
"""The share of the rows to spare that the calendar's terms must leave."""
_OVER_A_YEAR, _SECONDS_A_DAY = 400, 86400
_LONGEST_SEASON = 60
_SEASON_ROWS, _FEWEST_SEASONS = 5000, 4
_LAGS = {0: 1, 25: 2, 60: 3}
"""By the length of a series, how many of its past values are held fixed one by one."""
_OLDER_LAGS = (slice(3, 6), slice(6, 12))
_MOMENTS_PER_KNOT, _TREND_SIZES = 25, (3, 24)
_MAX_CYCLES, _FEWEST_TURNS, _HARMONICS = 3, 3, (1, 2, 3)
_OVERSAMPLING, _NEIGHBOURS, _PEAK = 8, 21, 4
"""A cycle stands `_PEAK * log(rows)` times above the median of so many frequencies round it."""


def with_time(sample: Sample, dataset: Dataset, guess: bool) -> Sample:
    """Allow for the time that is given, or that the rows show.

    Without `guess`, a time that nobody named counts only if the rows remember their past.
    """
    if (clock := sample.others.get(dataset.time or "")) is None:
        return sample
    sample = dated = replace(sample, time=_finer(clock, sample))
    if not clock.present.all() and clock.present.sum() >= MIN_ROWS:
        dated = sample.take(clock.present)
    given = bool(dataset.given_time) or clock.name in sample.adjusted
    ordered = _order(dated, given, bool(dataset.given_time))
    allowed_for = ordered.structure.get(clock.name, "")
    return ordered if given or (guess and allowed_for) or PAST in allowed_for else sample


def since_start(cause: Column, series: Array, clock: Column) -> Array | None:
    """For each row, how many periods ago its series took up the cause: -inf if it never does.

    The cause has two labels, or is a dose that is 0 until it starts. Rows after it has stopped
    again get NaN. The answer is None unless it stays in most series and starts in some at a time.
    """
    periods = clock.codes
    if cause.nominal or (not cause.levels and cause.values.min() != 0):
        return None
    if not fixed_within(cause.values, numbered(series, periods)):
        return None
    raised = cause.codes > 0
    if fixed_within(raised * 1.0, series) or fixed_within(raised * 1.0, periods):
        return None
    for treated in (raised, ~raised) if cause.levels else (raised,):
        since = periods - _first(treated, series, periods)
        stopped = periods >= _first((since > 0) & ~treated, series, periods)
        starting = len(np.unique(series[since < 0][np.isfinite(since[since < 0])]))
        stays = len(np.unique(series[stopped])) <= _STOPPING * starting
        # A dose that most series have from the first is a measurement, not a treatment's start.
        compared = cause.levels or 2 * len(np.unique(series[since < 0])) > series.max()
        if starting and stays and compared:
            return np.where(stopped, np.nan, since)
    return None


def _first(marked: Array, series: Array, periods: Array) -> Array:
    """For each row, the first period in which its series is marked, or inf."""
    firsts = np.full(series.max() + 1, np.inf)
    np.minimum.at(firsts, series[marked], periods[marked])
    return np.asarray(firsts[series])


def delayed(sample: Sample, dataset: Dataset, steps: int) -> Sample | None:
    """Each row's effect beside the cause and the other columns as they were `steps` earlier."""
    clock = sample.others.get(dataset.time or "")
    if clock is None or sample.rows < _LEAST_DELAYED:
        return None
    units = (sample.others[name].codes for name in dataset.group_names if name in sample.others)
    codes = numbered(np.zeros(sample.rows), *units)
    order = np.lexsort((clock.values, codes))
    if np.any((np.diff(clock.values[order]) == 0) & (np.diff(codes[order]) == 0)):
        return None
    same = codes[order[steps:]] == codes[order[:-steps]]
    if same.sum() < _FEWEST_DELAYED_PAIRS:
        return None
    return replace(sample.take(order[:-steps][same]), y=sample.y.take(order[steps:][same]))


def _finer(clock: Column, sample: Sample) -> Column:
    """A year with its quarter or month, or a date with its hour, where a column holds those."""
    parts = [c for c in sample.others.values() if suggests(c.name, Role.PART_OF_PERIOD)]
    for part in parts:
        if part is not clock and not part.levels and part.present.all() and clock.present.all():
            count = part.codes.max() + 1
            if len(np.unique(clock.codes * count + part.codes)) > _REPEATED * (
                clock.codes.max() + 1
            ):
                step = np.diff(np.unique(clock.values)).min(initial=np.inf)
                coarser = "year" in words(clock.name) or (
                    clock.kind == Kind.TIME and "hour" in words(part.name)
                )
                if coarser and np.isfinite(step):
                    return replace(clock, values=clock.values + step * part.codes / count)
    return clock


def _order(sample: Sample, given: bool, forced: bool) -> Sample:
    clock, series = sample.time, sample.assignment.groups
    assert clock is not None
    moments = clock.codes.max() + 1
    repeated = sample.rows >= _REPEATED * moments
    if repeated and any(fixed_within(c.values, clock.codes) for c in (sample.x, sample.y)):
        if moments < MANY_GROUPS or _censored(sample):  # before and after: the cause is the time
            return sample
        sentence = (
            f"The cause or the effect is fixed within each {clock.name}, so the {moments} moments "
            "are the observations."
        )
        sample, repeated = sample.collapsed(clock.codes).noted(clock.name, sentence), False
    elif repeated and (panel := _staggered(sample, clock)):
        return panel
    elif repeated and (series is None or given or sample.x.levels):
        # Rows of one moment have no order, and a panel with a treatment is a difference in
        # differences, whose effect the outcome's own past would absorb.
        return _within_moments(sample, clock.name, given)
    assert sample.time is not None
    keys = [k for k in (sample.time.values, sample.assignment.groups) if k is not None]
    timed = _serial(sample.take(np.lexsort(keys)), clock.name, forced)
    return _within_moments(timed, clock.name, given=False) if repeated else timed


def _censored(sample: Sample) -> bool:
    return sample.follow_up is not None and sample.follow_up.censored


def _staggered(sample: Sample, clock: Column) -> Sample | None:
    """The sample as a panel in which treatment starts and stays, if it is one."""
    known = sample.assignment
    if known.blocks is None or not sample.span.factors or _censored(sample):
        return None
    if (since := since_start(sample.x, known.blocks, clock)) is None:
        return None
    # A unit's start is one assignment, however many periods follow it.
    clusters = known.clusters if known.blocks.max() + 1 >= MANY_GROUPS else known.blocks
    enough = known.blocks.max() + 1 >= _FEWEST_SERIES
    known = replace(known, groups=known.blocks, units=None, clusters=clusters if enough else None)
    sentence = f"Treated rows are compared with those not yet treated in the same {clock.name}."
    panel = replace(sample, assignment=known, since_start=since)
    if stopped := np.isnan(since).sum():
        sentence += f" The {stopped:,} rows after it has stopped are left out."
        panel = panel.take(~np.isnan(since))
    assert panel.time is not None
    return panel.within(panel.time.codes).noted(clock.name, sentence)


def _within_moments(sample: Sample, name: str, given: bool) -> Sample:
    """Compare rows with others of the same moment, if it is given or both columns follow it."""
    assert sample.time is not None
    moments = replace(sample.time, kind=Kind.CATEGORICAL)
    if not given and not shared(clustering(moments, sample.span.residual(sample.targets))):
        return sample
    sentence = f"Rows are compared only with others of the same {name}."
    return sample.within(moments.codes).noted(
        name, f"{sample.structure.get(name, '')} {sentence}".strip()
    )


def _serial(sample: Sample, clock: str, forced: bool) -> Sample:
    """Hold fixed the past, the trend and the seasons, as far as cause and effect share them."""
    series = sample.assignment.groups
    units = np.zeros(sample.rows, int) if series is None else series
    starts = np.flatnonzero(np.r_[True, np.diff(units) != 0])
    first = np.repeat(starts, np.diff(starts, append=sample.rows))
    step = np.arange(sample.rows) - first
    short = sample.rows < _SHORT_SERIES * len(starts)
    targets, span, held = sample.targets, sample.span, []
    base = span
    assert sample.time is not None
    pasts = [] if short else [_past(target, first) for target in targets.T]

    def follows_own_past(span: Span) -> bool:
        own = [span.p_values(past, t) for past, t in zip(pasts, targets.T, strict=False)]
        return bool(own) and shared(np.array(own))

    if follows_own_past(span):
        span, held = span.plus(np.hstack(pasts)), [PAST]
    for name, block in _calendar(sample, sample.time.values):
        fits = span.freedom - block.shape[1] > _FREEDOM_KEPT * base.freedom
        if fits and shared(span.p_values(block, targets), 2):
            span, held = span.plus(block), [*held, name]
    if held and PAST not in held and follows_own_past(span):  # a strong season can hide it at first
        span, held = span.plus(np.hstack(pasts)), [PAST, *held]
    if not held:
        return replace(sample, serial=forced)
    sample = replace(sample, span=span, serial=True)
    if PAST in held:
        sample = sample.take(step >= _depth(first))  # the first rows have no past
    return sample.noted(clock, f"Rows depend on {clock}, so the test allows for {listed(held)}.")


def _depth(first: Array) -> int:
    """How many past values series of this length can spare."""
    length = len(first) / len(np.unique(first))
    return max(lags for least, lags in _LAGS.items() if length >= least)


def _past(values: Array, first: Array) -> Array:
    """The last three values, and the means of older ones. A series' start stands in for before."""
    place = np.arange(len(values))
    depth = _depth(first)
    lags = [values[np.maximum(place - lag - 1, first)] for lag in range(_OLDER_LAGS[-1].stop)]
    older = [np.mean(lags[some], axis=0) for some in _OLDER_LAGS if depth == max(_LAGS.values())]
    # As differences, since the lags of a smooth series are too alike for the arithmetic.
    recent = [np.diff(lags[: order + 1], order, axis=0)[0] for order in range(depth)]
    return np.column_stack([*recent, *(mean - lags[0] for mean in older)])


def _calendar(sample: Sample, moments: Array) -> Iterator[tuple[str, Array]]:
    yield "the trend", spline(moments, 1)
    yield (
        "the trend",
        spline(moments, int(np.clip(len(np.unique(moments)) // _MOMENTS_PER_KNOT, *_TREND_SIZES))),
    )
    if sample.time is not None and sample.time.kind == Kind.TIME:
        stamps = pd.DatetimeIndex(np.round(moments * _SECONDS_A_DAY).astype("datetime64[s]"))
        for name, part in (("hour", stamps.hour), ("weekday", stamps.day_of_week)):
            yield f"the {name}", indicators(part.to_numpy(float))
        if np.ptp(moments) > _OVER_A_YEAR:
            yield "the month", indicators(stamps.month.to_numpy(float))
    if sample.assignment.groups is None and sample.rows >= _LEAST_SEASONAL:
        if season := _season(sample.targets):
            yield f"a season of {season} rows", np.eye(season)[np.arange(sample.rows) % season]
        for period in _periods(sample.targets):
            turns = 2 * np.pi * np.outer(np.arange(sample.rows) / period, _HARMONICS)
            yield f"a cycle of {period:.3g} rows", np.hstack([np.sin(turns), np.cos(turns)])


def _season(targets: Array) -> int | None:
    """The number of rows after which both `targets` (rows, 2) most clearly repeat a pattern.

    Each length is tried by a one-way analysis of variance of the AR(1) innovations on their phase.
    """
    centred = targets - targets.mean(axis=0)
    persistence = (centred[1:] * centred[:-1]).sum(axis=0) / (centred**2).sum(axis=0)
    innovations = (centred[1:] - persistence * centred[:-1])[:_SEASON_ROWS].T
    innovations, place = (
        innovations - innovations.mean(axis=1, keepdims=True),
        np.arange(innovations.shape[1]),
    )
    lengths = np.arange(2, min(_LONGEST_SEASON, len(place) // _FEWEST_SEASONS) + 1)
    between = [
        [np.sum(np.bincount(phase, series) ** 2 / np.bincount(phase)) for series in innovations]
        for phase in place % lengths[:, None]
    ]
    shares = np.array(between) / np.maximum((innovations**2).sum(axis=1), TINY)
    p = f_test(shares, lengths[:, None] - 1, len(place) - lengths[:, None])
    best = np.log(p + TINY).sum(axis=1).argmin()
    return int(lengths[best]) if shared(p[best], len(lengths) // 5 + 1) else None


def _periods(targets: Array) -> list[float]:
    """Lengths of cycles that stand far above the neighbouring frequencies in either series.

    They are peaks over the running median of a Hann-windowed periodogram of `targets` (rows, 2).
    """
    rows, fine = len(targets), _OVERSAMPLING
    centred = (targets - targets.mean(axis=0)).T
    power = np.abs(np.fft.rfft(centred * np.hanning(rows), fine * rows)) ** 2
    floor = np.array(
        [median_filter(series[::fine], _NEIGHBOURS, mode="mirror") for series in power]
    )
    height = (power / np.maximum(np.repeat(floor, fine, 1)[:, : power.shape[1]], TINY)).max(0)
    height[: _FEWEST_TURNS * fine] = 0
    periods: list[float] = []
    while len(periods) < _MAX_CYCLES and height.max() > _PEAK * np.log(rows):
        around = np.arange(
            max(height.argmax() - 2 * fine, _FEWEST_TURNS * fine), height.argmax() + 2 * fine
        )
        around = around[around < len(height)]
        peak = around[power[:, around].prod(axis=0).argmax()]
        periods.append(fine * rows / peak)
        height[around] = 0
    return periods
