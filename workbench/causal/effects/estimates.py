"""Estimates each perturbation's effect on each variable, with its standard error.

Rows are first averaged within each replicate of a condition: a guide on a plate, say. A weighted
linear model of those means gives the effects, and their scatter gives the variance between
replicates, as in a random-effects meta-analysis (DerSimonian and Laird 1986).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import stdtr, stdtrit

from workbench.causal.data.study import Study
from workbench.causal.settings import Settings
from workbench.stats.arrays import Array, Index, Mask, group_sums, numbered

_OWN_TERM_ROWS = 10
"""With this many rows, a combination is measured for itself and not as the sum of its parts."""
FEWEST_FOR_MEDIAN = 4
_LEAST_FREEDOM = 4
_PRIOR_FREEDOM = 4.0
"""How many degrees of freedom a pooled variance counts for beside a condition's own."""


@dataclass(frozen=True, eq=False)
class Effects:
    """Matrices have a row for each condition and a column for each reading, in its own units."""

    readings: list[tuple[str, str | None]]
    """A variable, with one of its labels if it is a category: that reading is a share."""
    conditions: list[tuple[int, ...]]
    names: list[str]
    rows: Index
    baseline: Array
    spread: Array
    """The standard deviation of one row."""
    shift: Array
    error: Array
    freedom: Array
    targeted: Mask
    observed: Array
    """The shift of every combination in the design, with no model of how perturbations add up."""
    observed_rows: Index
    reference: str
    """Where the baseline is from: "controls", or without them "fitted", "zero" or "median"."""

    @cached_property
    def p(self) -> Array:
        return np.asarray(2 * stdtr(self.freedom, -np.abs(self.shift / self.error)))

    @cached_property
    def q(self) -> Array:
        """Benjamini and Hochberg's false discovery rate, with the targets' readings apart."""
        q = np.ones(self.p.shape)
        for family in (self.targeted, ~self.targeted):
            p = self.p[family]
            order = np.argsort(-p, kind="stable")
            p[order] = np.minimum.accumulate(p[order] * len(p) / np.arange(len(p), 0, -1))
            q[family] = p
        return q

    def clear(self, settings: Settings) -> Mask:
        """The responses that are beyond doubt, and large enough to need an explanation."""
        free = ~self.targeted
        beyond_doubt = self.p < settings.false_alarms / max(free.sum(), 1)
        return np.asarray(
            free & beyond_doubt & (abs(self.shift) > settings.negligible * self.spread)
        )

    def table(self, level: float = 0.95) -> pd.DataFrame:
        margin = stdtrit(self.freedom, (1 + level) / 2) * self.error
        variables = [name if label is None else f"{name}={label}" for name, label in self.readings]
        columns = {
            "perturbation": np.repeat(np.array(self.names, object), len(variables)),
            "variable": np.tile(np.array(variables, object), len(self.names)),
            "effect": self.shift,
            "low": self.shift - margin,
            "high": self.shift + margin,
            "p": self.p,
            "q": self.q,
            "baseline": np.broadcast_to(self.baseline, self.shift.shape),
            "rows": np.repeat(self.rows, len(variables)),
            "targeted": self.targeted,
        }
        return pd.DataFrame({name: np.ravel(values) for name, values in columns.items()})


def readings_of(study: Study) -> tuple[list[tuple[str, str | None]], list[Array]]:
    """Every number, with counts at the median depth, and an indicator for every label."""
    readings: list[tuple[str, str | None]] = []
    values: list[Array] = []
    for name, column in study.columns.items():
        x = column.values
        if column.levels is None:
            readings.append((name, None))
            values.append(
                x / study.depth if study.depth is not None and name in study.counts else x
            )
            continue
        for label in sorted(column.levels):
            readings.append((name, label))
            values.append(np.where(np.isnan(x), np.nan, x == column.levels.index(label)))
    return readings, values


def estimate_effects(study: Study) -> Effects:
    design, (readings, values) = study.design, readings_of(study)
    unit = numbered(design.condition, design.guide, *study.batches)
    first = np.unique(unit, return_index=True)[1]
    condition, sizes = design.condition[first], np.bincount(unit).astype(float)
    present = np.bincount(design.condition, minlength=len(design.conditions))
    conditions, terms = _terms(design.conditions, present)
    x, hit = terms[condition], _hits(study, readings, design.conditions)[condition]
    summaries = _Summaries(values, unit, study.covariates, hit)
    targeted = _hits(study, readings, conditions)
    rows = np.asarray(x.T @ sizes).astype(np.intp)
    blocks = _blocks(study, first, condition)
    fit = _LinearModel(x, blocks, sizes, summaries, hit)
    replicated = fit.freedom + summaries.freedom >= _LEAST_FREEDOM
    reference = "controls" if () in design.conditions else "fitted"
    if replicated and reference == "fitted" and _are_changes(summaries.mean, hit):
        fit, reference = _LinearModel(x, blocks, sizes, summaries, hit, intercept=False), "zero"
    if not (replicated and fit.identified):
        reference = "median"
    baseline, shift, error, freedom = (
        fit.against_median() if reference == "median" else fit.estimates()
    )
    floor = 1e-9 * (np.abs(shift).max(axis=0, initial=0) + 1e-6 * np.abs(baseline)) + 1e-150
    return Effects(
        readings,
        conditions,
        [design.name_of(own) for own in conditions],
        rows,
        baseline,
        np.maximum(fit.spread, floor),
        shift,
        np.maximum(error, floor),
        freedom,
        targeted,
        group_sums((fit.without_batches() - baseline).T * sizes, condition, len(present)).T
        / np.maximum(present, 1)[:, None],
        present,
        reference,
    )


def _are_changes(means: Array, hit: Mask) -> bool:
    """Whether the readings look like log fold changes: nearly all have both signs, around 0."""
    free = ~hit & (means != 0)
    counted = free.sum(axis=0) >= 5
    rising = (free & (means > 0)).sum(axis=0)[counted] / free.sum(axis=0)[counted]
    return bool(counted.sum() >= 5 and np.mean((rising > 0) & (rising < 1)) > 0.8)


def _hits(
    study: Study, readings: list[tuple[str, str | None]], conditions: list[tuple[int, ...]]
) -> Mask:
    places = pd.Series(range(len(readings))).groupby([name for name, _ in readings]).indices
    hit = np.zeros((len(conditions), len(readings)), bool)
    for row, own in zip(hit, conditions, strict=True):
        for member in own:
            row[places.get(study.design.perturbations[member].cause, [])] = True
    return hit


def _terms(
    conditions: list[tuple[int, ...]], rows: Index
) -> tuple[list[tuple[int, ...]], sparse.csr_array]:
    """The conditions that get an effect, and which of them add up to each condition."""
    seen = [own for own, count in zip(conditions, rows, strict=True) if count and own]
    uses = np.bincount([member for own in seen for member in own], minlength=1)
    # A sum cannot be split among parts that occur nowhere else.
    parts = [
        [own]
        if len(own) > 1 and (count >= _OWN_TERM_ROWS or (uses[list(own)] == 1).sum() > 1)
        else [(member,) for member in own]
        for own, count in (
            (own if count else (), count) for own, count in zip(conditions, rows, strict=True)
        )
    ]
    terms = sorted({term for own in parts for term in own}, key=lambda own: (len(own), own))
    place = {term: number for number, term in enumerate(terms)}
    columns = np.array([place[term] for own in parts for term in own], np.intp)
    starts = np.cumsum([0, *map(len, parts)])
    return terms, sparse.csr_array(
        (np.ones(len(columns)), columns, starts), (len(parts), len(terms))
    )


def _blocks(study: Study, first: Index, condition: Index) -> sparse.csr_array:
    """Centred indicators would be dense, so these are plain: one for each batch that is shared.

    A batch with a single condition cannot be told from it, and is a replicate of it instead.
    """
    blocks = [sparse.csr_array((len(first), 0))]
    for batch in study.batches:
        own = numbered(batch[first])
        shared = pd.Series(condition).groupby(own).nunique().to_numpy() > 1
        indicators = sparse.csr_array((np.ones(len(own)), (np.arange(len(own)), own)))
        blocks.append(indicators[:, np.flatnonzero(shared)])
    return sparse.hstack(blocks, format="csr")


class _Summaries:
    """Each replicate's count, mean and sum of squares, for each reading, less the covariates."""

    def __init__(self, values: list[Array], unit: Index, covariates: Array, hit: Mask) -> None:
        shape = (unit.max() + 1, len(values))
        self.count, self.mean, self.squares = np.zeros((3, *shape))
        self.kurtosis = np.full(len(values), 3.0)
        sizes = np.bincount(unit)
        self.freedom = len(unit) - shape[0]
        # Slopes come from within replicates if they can, where no perturbation confounds them.
        groups = unit if self.freedom > 5 * len(covariates) else np.zeros_like(unit)
        within = np.array(
            [c - (np.bincount(groups, c) / np.bincount(groups))[groups] for c in covariates]
        )
        within = within.reshape(covariates.shape)
        inverse = np.linalg.pinv(within @ within.T, 1e-9) if len(covariates) else np.empty((0, 0))
        for j, y in enumerate(values):
            seen = ~np.isnan(y)
            whole = seen.all()
            count = sizes if whole else np.bincount(unit, seen)
            if len(covariates):
                free = seen & ~hit[unit, j]
                slopes = (
                    inverse @ within @ np.where(free, y - np.nanmean(y), 0) / max(free.mean(), 0.1)
                )
                y = y - slopes @ covariates * ~hit[unit, j]
            y = y if whole else np.where(seen, y, 0)
            mean = np.bincount(unit, y) / np.maximum(count, 1)
            squares = (y - mean[unit]) ** 2 * seen
            self.count[:, j], self.squares[:, j] = count, np.bincount(unit, squares)
            self.mean[:, j] = np.where(count > 0, mean, y.sum() / max(seen.sum(), 1))
            if typical := squares.mean():
                squares /= typical
                self.kurtosis[j] = max(squares @ squares / len(y), 3)
        free = np.maximum(self.count - 1, 0) * ~hit
        self.pooled = (self.squares * ~hit).sum(axis=0) / np.maximum(free.sum(axis=0), 1)


class _LinearModel:
    """A replicate's mean = baseline + batches + perturbations + its own deviation + error."""

    def __init__(
        self,
        x: sparse.csr_array,
        blocks: sparse.csr_array,
        sizes: Array,
        data: _Summaries,
        hit: Mask,
        *,
        intercept: bool = True,
    ) -> None:
        self._x, self._sizes, self._data, self._hit = x, sizes, data, hit
        self._design = sparse.hstack(
            [x, blocks, np.full((len(sizes), 1), float(intercept))], format="csr"
        )
        self._terms, share = x.shape[1], blocks.T @ sizes / sizes.sum()
        self._reference = np.r_[np.zeros(self._terms), share, intercept]
        self._solve(sizes)
        self.identified = bool(self._reference @ self._inverse @ self._reference < 1e3)
        self.freedom = round(len(sizes) - self._leverage.sum())
        self._between = self._variance_between()
        if self.freedom and data.freedom:
            ratio = np.median(self._between / np.maximum(data.pooled, 1e-300))
            self._solve(1 / (1 / sizes + min(ratio, 1e3)))
            self._between = self._variance_between()
        self.spread: Array = np.sqrt(data.pooled + self._between)

    def _solve(self, weights: Array) -> None:
        design, self._weights = self._design, weights / weights.mean()
        self._weighted = sparse.csr_array(design.multiply(self._weights[:, None]))
        gram = (design.T @ self._weighted).toarray()
        # Faint ridges settle what the design leaves open: first the batches, then the baseline.
        ridge = np.r_[np.full(self._terms, 1e-7), np.full(len(gram) - self._terms, 1e-5)]
        ridge[-1] = 1e-7
        self._inverse = np.linalg.inv(gram + np.diag(ridge))
        self._coefficients = self._inverse @ (self._weighted.T @ self._data.mean)
        self._residuals = self._data.mean - design @ self._coefficients
        self._leverage = np.concatenate(
            [
                self._weighted[part].multiply(design[part] @ self._inverse).sum(axis=1)
                for part in (slice(start, start + 2000) for start in range(0, len(weights), 2000))
            ]
        )

    def _variance_between(self) -> Array:
        counted = ~self._hit & (self._data.count > 0)
        room = (self._weights * np.maximum(1 - self._leverage, 0))[:, None] * counted
        self._sampling = self._data.pooled / np.maximum(self._data.count, 1)
        excess = self._weights @ (self._residuals**2 * counted) - (room * self._sampling).sum(
            axis=0
        )
        return np.asarray(
            np.maximum(excess, 0) / np.maximum(room.sum(axis=0), 1e-3) * (self.freedom > 0)
        )

    def _factors(self, variances: Array) -> tuple[Array, float]:
        """Each effect's variance, and the baseline's, if replicate means had these variances."""
        middle = self._weighted.T @ self._weighted.multiply(variances[:, None])
        own, reference = self._inverse[: self._terms], self._inverse @ self._reference
        return ((middle @ own.T).T * own).sum(axis=1)[:, None], float(
            reference @ (middle @ reference)
        )

    def _own_variance(self, members: sparse.csr_array) -> tuple[Array, Array]:
        """The variance of a row in each condition, drawn toward the pooled one, and its freedom."""
        data = self._data
        free = members.T @ np.maximum(data.count - 1, 0)
        own = members.T @ data.squares / np.maximum(free, 1)
        # With heavy tails, as in low counts, a few rows say little of their variance.
        worth = free * 2 / (data.kurtosis - 1)
        prior = np.minimum(_PRIOR_FREEDOM * (data.kurtosis / 3) ** 2, data.freedom) + 1e-9
        return (worth * own + prior * data.pooled) / (worth + prior), free + prior

    def estimates(self) -> tuple[Array, Array, Array, Array]:
        """The baseline, and each effect with its standard error and degrees of freedom."""
        x, data = self._x, self._data
        sampling, of_baseline = self._factors(1 / self._sizes)
        variance, freedom = self._own_variance(x)
        untouched = sparse.csr_array((x.sum(axis=1) == 0)[:, None].astype(float))
        reference, reference_freedom = self._own_variance(untouched)
        complete = (x.T @ self._sizes)[:, None] / np.maximum(x.T @ data.count, 1e-6)
        own = variance * np.maximum(sampling - of_baseline, 0) * complete
        shared = reference * np.minimum(of_baseline, sampling)
        between = self._between * self._factors(np.ones(len(self._sizes)))[0]
        # Replicates that disagree more than others do, such as a guide with its own off-target.
        expected = variance[x.argmax(axis=1)] if self._terms else data.pooled
        expected = expected / np.maximum(data.count, 1) + self._between + 1e-300
        room = (x.T @ np.maximum(1 - self._leverage, 0))[:, None]
        scatter = (x.T @ (self._residuals**2 / expected) + _PRIOR_FREEDOM) / (room + _PRIOR_FREEDOM)
        total = own + shared + between + 1e-300
        doubt = (own / total) ** 2 / freedom + (shared / total) ** 2 / reference_freedom
        doubt += (between / total) ** 2 / max(self.freedom, 1)
        return (
            self._reference @ self._coefficients,
            self._coefficients[: self._terms],
            np.sqrt(total * np.maximum(scatter, 1)),
            1 / np.clip(doubt, 1e-6, 1),
        )

    def without_batches(self) -> Array:
        """The replicates' means, as in an average batch."""
        batches = slice(self._terms, -1)
        own = self._coefficients[batches]
        return np.asarray(
            self._data.mean - self._design[:, batches] @ own + self._reference[batches] @ own
        )

    def against_median(self) -> tuple[Array, Array, Array, Array]:
        """The same, where most conditions must stand in for controls or for replicates."""
        x, data = self._x, self._data
        means = self.without_batches()
        usable = ~self._hit & (data.count > 0)
        free = np.where(usable | ~usable.any(axis=0), means, np.nan)
        baseline, count = np.nanmedian(free, axis=0), np.maximum(usable.sum(axis=0), 1)
        weighted = x.multiply(self._sizes[:, None])
        gram = (x.T @ weighted).toarray() + 1e-7 * np.eye(self._terms)
        inverse = np.linalg.inv(gram)
        if data.freedom + self.freedom >= _LEAST_FREEDOM:
            freedom = np.full(len(baseline), float(data.freedom + self.freedom))
        else:
            baseline, self.spread, freedom = _robust_normal(free)
        noise = self.spread**2 * (np.diag(inverse)[:, None] + 1.6 / count / self._sizes.mean())
        # Among a few conditions, any one may be the untreated level.
        doubt = np.where(count > 1, np.nanmax(free, axis=0) - np.nanmin(free, axis=0), self.spread)
        noise = noise + doubt**2 * (count < FEWEST_FOR_MEDIAN)
        shift = inverse @ (weighted.T @ (means - baseline))
        return baseline, shift, np.sqrt(noise), np.broadcast_to(freedom, shift.shape)


def _robust_normal(values: Array) -> tuple[Array, Array, Array]:
    """Each column's centre and spread by Tukey's biweight, and the spread's degrees of freedom."""
    centre, count = np.nanmedian(values, axis=0), (~np.isnan(values)).sum(axis=0)
    mad = np.nanmedian(np.abs(values - centre), axis=0)
    mad = np.where(mad > 0, mad, np.nanmean(np.abs(values - centre), axis=0)) + 1e-300
    for _ in range(3):
        weights = np.nan_to_num(1 - np.minimum(((values - centre) / (7 * mad)) ** 2, 1)) ** 2
        centre = np.nansum(values * weights, axis=0) / weights.sum(axis=0)
    u = np.minimum(np.nan_to_num((values - centre) / (9 * mad), nan=1) ** 2, 1)
    squares = np.nansum((values - centre) ** 2 * (1 - u) ** 4, axis=0)
    slope = ((1 - u) * (1 - 5 * u)).sum(axis=0)
    spread = np.sqrt(count * squares / np.maximum(slope * (slope - 1), 1))
    return centre, spread, np.maximum(0.8 * (count - 1), 1)
