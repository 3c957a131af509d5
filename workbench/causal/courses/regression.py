"""The course model's regression: each variable's change in a step, on its causes.

    y(next) − y(now) = pace(length) × (c + a y(now) + Σ w x + Σ u treatment) + noise

The pace is 1 − exp(−length / τ), as for first-order kinetics, so that uneven steps share their
coefficients. The prior on w and u is normal, and the noise's variance is integrated out.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from workbench.causal.courses.seasons import drift_and_seasons
from workbench.causal.courses.steps import Steps
from workbench.causal.inference.analysis import Analysis
from workbench.causal.inference.selection import Selection, select
from workbench.core.compiled import kernel
from workbench.stats.arrays import Array, Index, Mask, numbered, rows_by_group
from workbench.stats.regression import Span

LEAST_SERIES = 3
"""With fewer, what all series share cannot be told from what one of them does."""
_TIME_CONSTANTS = (1e-3, 0.3, 1.0, 3.0, 1e3)
"""The values of τ that are tried, in usual steps."""
_MOST_CANDIDATES = 120
_WANDERING = 0.2
"""The variance of the changes over that of the levels: an autocorrelation of 0.9."""


@dataclass(frozen=True, eq=False)
class Terms:
    """The possible causes of a change: each name at each lag. Lag 0 is the end of the step."""

    node: Index
    lag: Index
    values: Array
    """Steps × terms."""
    measured: Mask
    """Steps × terms: False where the value was carried over a gap."""


class RateRegression:
    def __init__(self, analysis: Analysis, steps: Steps, used: Mask | None = None) -> None:
        """Only the steps that are `used` are fitted."""
        self.steps, self._settings, study = steps, analysis.settings, analysis.study
        self.treatments = np.array([name in study.roots for name in study.names])
        self.used = np.ones(len(steps.after), bool) if used is None else used
        self.series = steps.series[steps.after]
        self.terms = self._terms()

    def _terms(self) -> Terms:
        steps, size = self.steps, len(self.treatments)
        moments = steps.after - np.arange(steps.lags + 1)[:, None]
        values, measured = steps.activity[moments], ~np.isnan(steps.levels[moments])
        if not steps.long:  # causes go on changing during a step, unlike treatments
            share = self._settings.cause_position * ~self.treatments
            values[1] += share * (values[0] - values[1])
        lag, node = np.divmod(np.arange(len(moments) * size), size)
        return Terms(node, lag, np.hstack(list(values)), np.hstack(list(measured)))

    def change(self, node: int) -> Array:
        levels, after = self.steps.levels[:, node], self.steps.after
        return np.asarray(levels[after] - levels[after - 1])

    def own_past(self, node: int) -> Array:
        """Steps × lags."""
        lags = np.arange(1, self.steps.lags + 1)
        return np.asarray(self.steps.levels[self.steps.after[:, None] - lags, node])

    def rows(self, node: int) -> Mask:
        """The steps in which a variable was measured, and left alone."""
        measured = ~np.isnan(self.change(node)) & ~np.isnan(self.own_past(node)).any(axis=1)
        return np.asarray(self.used & measured & ~self.steps.targeted[self.steps.after - 1, node])

    @cached_property
    def pace(self) -> Array:
        """Each step's, relative to a usual one's. τ is that under which own levels predict best."""
        lengths = self.steps.lengths / self.steps.usual_length
        if self.steps.long or np.allclose(lengths, 1):
            return np.ones(len(lengths))
        paces = [np.expm1(-lengths / tau) / np.expm1(-1 / tau) for tau in _TIME_CONSTANTS]

        def misfit(pace: Array) -> float:
            total = 0.0
            for node in np.flatnonzero(~self.treatments).tolist():
                if (rows := self.rows(node)).sum() > 3:
                    own = np.column_stack([pace, self.own_past(node) * pace[:, None]])
                    left = Span(rows.sum()).plus(own[rows]).residual(self.change(node)[rows])
                    total += np.log(left @ left + 1e-300)
            return round(total, 6)

        return np.asarray(min(paces, key=misfit))

    @cached_property
    def as_read(self) -> Array:
        """The terms with no share of the step's end, whose noise the effect's reading may share."""
        steps = self.steps
        return np.hstack([steps.activity[steps.after - lag] for lag in range(steps.lags + 1)])

    def span(self, node: int, rows: Mask, *, strict: bool = False) -> Span:
        """What a variable's regression holds fixed: its own past, and the nuisances."""
        own = self.own_past(node) * self.pace[:, None]
        return self.nuisance(rows, strict=strict).plus(own[rows])

    def nuisance(self, rows: Mask, *, strict: bool = False) -> Span:
        """Long series have what they share removed, or else their drifts and seasons.

        A `strict` span does so for any series. It also removes each one's own level, as is always
        done in long observations.
        """
        steps, factors, terms = self.steps, [], [self.pace[rows, None]]
        experiment = steps.targeted.any()
        if strict or (steps.long and not experiment):
            factors.append(numbered(self.series[rows]))
        if (strict or steps.long) and self.in_parallel:
            factors.append(numbered(steps.times[steps.after][rows]))
        elif steps.long:
            terms += [self._drifts[rows], self._old_levels[rows]]
        return Span(rows.sum(), tuple(factors)).plus(np.hstack(terms))

    @cached_property
    def in_parallel(self) -> bool:
        """Whether the typical step has enough other series beside it, at the same time."""
        time = numbered(self.steps.times[self.steps.after])
        return bool(np.median(np.bincount(time)[time]) >= LEAST_SERIES)

    @cached_property
    def _drifts(self) -> Array:
        """Each series' own regressors, side by side (steps × terms)."""
        steps, blocks = self.steps, []
        for own in rows_by_group(self.series).values():
            moments = steps.after[own]
            values = steps.activity[moments][:, ~self.treatments]
            if len(own) > 2:
                terms = drift_and_seasons(steps.times[moments], values)
                blocks.append(np.zeros((len(self.series), terms.shape[1])))
                blocks[-1][own] = terms
        return np.hstack(blocks)

    @cached_property
    def _old_levels(self) -> Array:
        """The variables that wander, one step before the longest lag (steps × variables).

        Random walks seem to explain each other, unless these are held fixed (Toda and Yamamoto
        1995).
        """
        steps = self.steps
        now, before = steps.activity[steps.after], steps.activity[steps.after - 1]
        wandering = ~self.treatments & ((now - before).var(axis=0) < _WANDERING * now.var(axis=0))
        oldest = steps.after - steps.lags
        oldest -= (oldest > 0) & (steps.series[oldest - 1] == self.series)
        room = wandering.sum() <= len(oldest) / 4
        return np.asarray(steps.activity[oldest][:, wandering & room])

    def problem(self, node: int) -> "RateProblem | None":
        """None if the variable has too few steps, or nothing left to explain."""
        if (rows := self.rows(node)).sum() <= self.steps.lags + 2:
            return None
        span, change = self.span(node, rows), self.change(node)[rows]
        y = span.residual(change)
        if span.freedom < 2 or y.std() <= 1e-9 * np.abs(change).max():
            return None
        values = self.terms.values[rows]
        spread = values.std(axis=0)
        varies = spread > 1e-12 * np.abs(values).max(axis=0)
        x = span.residual((values - values.mean(axis=0)) * self.pace[rows, None])
        x *= np.divide(self._settings.rate_size, spread, out=np.zeros(len(spread)), where=varies)
        return RateProblem(rows, x, y / np.linalg.norm(y), span.freedom, self._settings.tempering)


@dataclass(frozen=True, eq=False)
class RateProblem:
    """One variable's changes `y` and the terms `x` (steps × terms), less the span's part."""

    rows: Mask
    x: Array
    y: Array
    freedom: int
    power: float

    def select(self, odds: Array) -> Selection:
        """The posterior over all the terms, given their prior log `odds`."""
        tried = np.flatnonzero(odds > -np.inf)
        if len(tried) > _MOST_CANDIDATES:
            x = self.x[:, tried]
            share = (self.y @ x) ** 2 / ((x**2).sum(axis=0) + 1 / self.power)
            merit = self.power * self.freedom * share / 2 + odds[tried]
            tried = tried[np.argsort(-merit.round(6), kind="stable")[:_MOST_CANDIDATES]]
        x = self.x[:, tried]
        gram = x.T @ x + np.eye(len(tried)) / self.power
        evidence = partial(_evidence_of_sets, gram, self.y @ x, self.freedom, self.power)
        found, probability = select(evidence, odds[tried]), np.zeros(len(odds))
        probability[tried] = found.probability
        return Selection(found.evidence, probability)


@kernel(fastmath=True)
def _evidence_of_sets(gram: Array, moment: Array, freedom: int, power: float, sets: Mask) -> Array:
    """The tempered marginal likelihood of a ridge regression, by Cholesky's method.

    `gram` holds the prior's ridge, and the response has unit length.
    """
    evidence = np.empty(len(sets))
    for row in range(len(sets)):
        own = np.flatnonzero(sets[row])
        factor, solved = np.empty((len(own), len(own))), np.empty(len(own))
        left, log_volume = 1.0, 0.0
        for i in range(len(own)):
            for j in range(i + 1):
                entry = gram[own[i], own[j]]
                for k in range(j):
                    entry -= factor[i, k] * factor[j, k]
                factor[i, j] = entry / factor[j, j] if j < i else np.sqrt(max(entry, 1e-12))
            target = moment[own[i]]
            for k in range(i):
                target -= factor[i, k] * solved[k]
            solved[i] = target / factor[i, i]
            left -= solved[i] ** 2
            log_volume += np.log(power * factor[i, i] ** 2)
        evidence[row] = -0.5 * (log_volume + power * freedom * np.log(max(left, 1e-12)))
    return evidence
