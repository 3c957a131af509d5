"""A permutation test: the cause is dealt again as it was assigned, and the fit is repeated.

For a randomised cause this is Fisher's randomisation test, which holds whatever the model. The
statistic is the score of the cause against the residuals that are left without it (Rosenbaum,
2002), divided by its robust error, so that it also holds where the arms' variances differ.
"""

from dataclasses import dataclass, replace

import numpy as np

from workbench.stats.arrays import numbered
from workbench.stats.bases import expand, indicators
from workbench.stats.columns import Array
from workbench.stats.regression import TINY, Span, group_means
from workbench.tables.claim import RelationshipClaim
from workbench.tables.estimators import rates
from workbench.tables.estimators.effect import Levels
from workbench.tables.sample import Sample, fixed_within

_MAX_UNITS = 5000
"""With more, the test would only repeat the interval, and slowly."""


@dataclass(frozen=True)
class Permutations:
    """Of `count` permutations of so many `units`, `rivals` did as well as the real assignment."""

    rivals: int
    count: int
    units: int

    @property
    def p(self) -> float:
        return self.rivals / self.count


def permute(
    sample: Sample,
    claim: RelationshipClaim,
    levels: Levels,
    count: int,
    rng: np.random.Generator,
) -> Permutations | None:
    """Permute the cause among its units, within their blocks. A tie counts half (the mid-p)."""
    cause, sample = _contrasted(sample, levels)
    cells = sample.unit_codes if sample.since_start is None else sample.strata
    if cells.max() >= _MAX_UNITS:
        return None
    weights, excess = _without_cause(sample, claim)
    first = np.unique(cells, return_index=True)[1]
    span = _span_of_cells(sample, cells, first, np.bincount(cells, weights))
    if sample.since_start is not None:
        causes, units = _permuted_starts(sample, first, count, rng)
    else:
        blocks = sample.assignment.blocks
        if blocks is None or not claim.randomised:
            blocks = sample.strata
        elif not span.factors:  # blocks that were guessed, and are not held fixed
            span = Span(span.rows, (blocks[first],), weights=span.weights).plus(span.basis)
        causes, units = cause[first][_shuffles(blocks[first], count, rng)], len(first)
    scores = span.residual(causes) * np.bincount(cells, excess)[:, None]
    statistics = np.abs(scores.sum(axis=0)) / np.sqrt((scores**2).sum(axis=0) + TINY)
    ties = np.isclose(statistics[1:], statistics[0])
    rivals = np.sum(~ties & (statistics[1:] > statistics[0])) + ties.sum() // 2
    return Permutations(int(rivals), count, int(units))


def _permuted_starts(
    sample: Sample, first: Array, count: int, rng: np.random.Generator
) -> tuple[Array, int]:
    """In a panel it is the times of starting that are dealt: (cells, 1 + count), and the units."""
    assert sample.time is not None
    assert sample.since_start is not None
    assert sample.assignment.groups is not None
    series, period = sample.assignment.groups[first], sample.time.codes[first]
    starts = np.full(series.max() + 1, np.inf)
    np.minimum.at(starts, series, np.where(sample.since_start[first] >= 0, period, np.inf))
    permuted = starts[_shuffles(np.zeros(len(starts), int), count, rng)]
    return (period[:, None] >= permuted[series]) * 1.0, len(starts)


def _contrasted(sample: Sample, levels: Levels) -> tuple[Array, Sample]:
    """The cause as one number (rows,). Of several labels, two are +1 and -1 and the rest 0.

    The outcome is then taken net of the other labels' own effects.
    """
    x = sample.x
    if not x.nominal or levels is None:
        return x.values, sample
    cause = (x.values == levels[1]) * 1.0 - (x.values == levels[0])
    rest = indicators(np.where(cause == 0, x.values, np.nan), sample.rows)
    return cause, replace(sample, span=sample.span.plus(rest))


def _without_cause(sample: Sample, claim: RelationshipClaim) -> tuple[Array, Array]:
    """The model with no effect: each row's weight in it, and its weighted residual."""
    if sample.follow_up is None:
        residuals = sample.span.weighted(sample.weights).residual(sample.y.values)
        return sample.weigh(np.ones(sample.rows)), sample.weigh(residuals)
    if not sample.follow_up.censored:
        expected = rates.expected_counts(rates.with_logged_counts(sample, claim))
        return sample.weigh(expected), sample.weigh(sample.events - expected)
    # Log-rank scores, less one Newton step for the covariates.
    expected = sample.follow_up.risk_sets(np.ones(sample.rows), sample.strata).expected + 1e-9
    working = (sample.events - expected) / expected
    return expected, expected * sample.span.weighted(expected).residual(working)


def _span_of_cells(sample: Sample, cells: Array, first: Array, weights: Array) -> Span:
    """What is held fixed that belongs to whole cells, with one row for each."""
    if len(first) == sample.rows:
        return sample.take(first).span.weighted(weights)
    factors = [numbered(c[first]) for c in sample.span.factors if fixed_within(c, cells)]
    span = Span(len(first), (*factors,), weights=weights)
    columns = [sample.others[name] for name in sample.adjusted]
    terms = [expand(column, 1) for column in columns if fixed_within(column.codes, cells)]
    return span.plus(group_means(np.hstack(terms), cells)) if terms else span


def _shuffles(blocks: Array, count: int, rng: np.random.Generator) -> Array:
    """Orders (units, 1 + count) that keep each unit in its block. The first changes nothing."""
    places = np.argsort(blocks, kind="stable")
    orders = np.empty((len(blocks), count + 1), int)
    orders[:, 0] = np.arange(len(blocks))
    orders[places, 1:] = np.argsort(blocks + rng.random((count, len(blocks))), axis=1).T
    return orders
