"""Estimates each perturbation's effect on each variable, with its standard error.

Rows are first averaged within each replicate of a condition: a guide on a plate, say. A linear
model of those means then gives the effects.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats
from scipy.special import stdtr, stdtrit

from workbench.causal.data.study import Study
from workbench.causal.effects.linear_model import LEAST_FREEDOM, Estimates, LinearModel
from workbench.causal.effects.replicates import (
    Replicates,
    comparable_conditions,
    is_shared,
)
from workbench.causal.settings import Settings
from workbench.stats.arrays import Array, Index, Mask, membership, numbered

Reading = tuple[str, str | None]
"""A variable, with one of its labels if it is a category: that reading is a share."""
OWN_TERM_ROWS = 10
"""With this many rows, a combination is measured for itself and not as the sum of its parts."""
_BLOCK_CELLS = 2_000_000
"""Replicates times genes of a whole screen that are fitted at once."""
_UNKNOWABLE = 1e4
"""The standard error, in a row's deviations, of an effect that cannot be told from its plate."""


@dataclass(frozen=True, eq=False)
class Effects:
    """Matrices have a row for each condition and a column for each reading, in its own units."""

    readings: list[Reading]
    conditions: list[tuple[int, ...]]
    names: list[str]
    titles: list[str]
    """The conditions' names in a sentence."""
    rows: Index
    baseline: Array
    """The untreated level of each reading. In a time course it has a row for each row."""
    spread: Array
    """The standard deviation of one row."""
    shift: Array
    error: Array
    freedom: Array
    targeted: Mask
    confounded: Mask
    """The conditions that cannot be told from their plates or wells."""
    least: Array
    """The least mean that a ratio may use, or NaN for a reading that can be negative."""
    observed: Array
    """The shift of every combination in the design, with no model of how perturbations add up."""
    observed_rows: Index
    reference: str
    """Where the baseline is from: "controls", or without them "fitted", "zero" or "median"."""
    times: Array | None = None
    """In a time course, the time of each row."""

    @cached_property
    def p(self) -> Array:
        p = 2 * stdtr(self.freedom, -np.abs(self.shift / self.error))
        return np.where(self.confounded[:, None], 1.0, p)

    @cached_property
    def q(self) -> Array:
        """Benjamini and Hochberg's false discovery rate, with the targets' readings apart."""
        q = np.ones(self.p.shape)
        for family in (self.targeted, ~self.targeted):
            if family.any():
                q[family] = stats.false_discovery_control(self.p[family])
        return q

    @cached_property
    def log2_fold_change(self) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            treated = np.maximum(self.baseline + self.shift, self.least)
            return np.asarray(np.log2(treated / np.maximum(self.baseline, self.least)))

    @property
    def replicated(self) -> bool:
        """Whether conditions have more than one row, on average."""
        return bool(self.rows.sum() > len(self.rows))

    @property
    def units(self) -> Array:
        """What errors are measured in: each reading's spread over all rows, or 1 for log ratios."""
        if self.reference == "zero":
            return np.ones(len(self.readings))
        shares = self.observed_rows / self.observed_rows.sum()
        between = shares @ (self.observed - shares @ self.observed) ** 2
        return np.asarray(np.sqrt(self.spread**2 + between))

    @property
    def variables(self) -> list[str]:
        return [name if label is None else f"{name}={label}" for name, label in self.readings]

    def clear(self, settings: Settings) -> Mask:
        """The responses that are beyond doubt, and large enough to need an explanation."""
        free = ~self.targeted
        beyond_doubt = self.p < settings.false_alarms / max(free.sum(), 1)
        large = abs(self.shift) > settings.negligible * self.spread
        return np.asarray(free & beyond_doubt & large)

    def table(self, level: float = 0.95) -> pd.DataFrame:
        # A quantile is slow to work out, and hardly changes within a thousandth of the freedom.
        steps = np.round(1000 * np.log(self.freedom)).astype(np.intp)
        grid = np.exp(np.arange(steps.max(initial=0) + 1) / 1000)
        margin = stdtrit(grid, (1 + level) / 2)[steps] * self.error
        margin[self.confounded] = np.inf
        height, width = self.shift.shape
        down, across = np.arange(height, dtype=np.int32)[:, None], np.arange(width, dtype=np.int32)
        columns: dict[str, Any] = {
            "perturbation": down,
            "variable": across,
            "time": self.times if self.times is None else self.times[:, None],
            "effect": self.shift,
            "low": self.shift - margin,
            "high": self.shift + margin,
            "p": self.p,
            "q": self.q,
            "log2_fold_change": self.log2_fold_change,
            "baseline": self.baseline,
            "rows": self.rows[:, None],
            "targeted": self.targeted,
        }
        flat = {
            name: np.broadcast_to(values, self.shift.shape).flatten()
            for name, values in columns.items()
            if values is not None
        }
        flat["perturbation"] = pd.array(self.names, "str").take(flat["perturbation"])
        flat["variable"] = pd.array(self.variables, "str").take(flat["variable"])
        return pd.DataFrame(flat, copy=False)


def readings_of(study: Study) -> tuple[list[Reading], list[Array]]:
    """Every number, with counts at the median depth, and an indicator for every label."""
    readings: list[Reading] = []
    values: list[Array] = []
    for name, column in study.columns.items():
        if not column.levels:
            readings.append((name, None))
            values.append(study.readings(name))
        for label in sorted(column.levels):
            readings.append((name, label))
            has_it = column.values == column.levels.index(label)
            values.append(np.where(column.present, has_it, np.nan))
    return readings, values


def estimate_effects(study: Study) -> Effects:
    design, (readings, values) = study.design, readings_of(study)
    layout = _Layout(study)
    hit = _hits(study, readings, design.conditions)[layout.condition]
    parts = [layout.fit(block) for block in _replicates(study, values, layout.unit, hit)]
    baseline, shift, error, freedom, spread, observed = (
        np.concatenate(own, axis=-1) for own in zip(*(part for part, _ in parts), strict=True)
    )
    confounded = layout.x.T @ comparable_conditions(study)[layout.condition] == 0
    floor = 1e-9 * (np.abs(shift).max(axis=0, initial=0) + 1e-6 * np.abs(baseline)) + 1e-150
    error[confounded] = _UNKNOWABLE * (spread + np.abs(shift[confounded]))
    # Where most readings can be negative, the others are logs too, unless they are counts.
    signed = np.array([np.nanmin(x, initial=0) < 0 for x in values])
    counts = np.array([name in study.counts for name, _ in readings])
    labelled = np.array([label is not None for _, label in readings])
    signed |= (signed.mean() > 1 / 2) & ~counts & ~labelled
    # Half a count among all the rows keeps the ratio of a silenced gene finite.
    least = np.where(signed, np.nan, 0.5 / layout.present.sum() * counts)
    return Effects(
        readings,
        layout.terms,
        [design.name_of(own) for own in layout.terms],
        [design.title_of(own) for own in layout.terms],
        np.asarray(layout.x.T @ layout.sizes).astype(np.intp),
        baseline,
        np.maximum(spread, floor),
        shift,
        np.maximum(error, floor),
        freedom,
        _hits(study, readings, layout.terms),
        confounded,
        least,
        observed,
        layout.present,
        parts[0][1],
    )


def _replicates(study: Study, values: list[Array], unit: Index, hit: Mask) -> Iterator[Replicates]:
    """The replicates of all the readings, or of a whole screen's genes in blocks."""
    if not (pooled := study.pooled):
        yield Replicates.of_rows(values, unit, study.covariates, hit)
        return
    width = max(_BLOCK_CELLS // study.rows, study.rows // 20)
    for block in (slice(start, start + width) for start in range(0, len(values), width)):
        means = np.column_stack(values[block]).astype(float)
        count = np.broadcast_to(pooled.cells[:, None], means.shape)
        squares, own = pooled.squares[:, pooled.genes[block]].astype(float), hit[unit, block]
        yield Replicates(
            pooled.cells, count, means, squares, pooled.kurtosis[pooled.genes[block]], own
        ).merged(unit)


class _Layout:
    """How the rows fall into replicates, and what each replicate was given."""

    def __init__(self, study: Study) -> None:
        design, cells = study.design, study.pooled.cells if study.pooled else None
        self.unit = numbered(design.condition, design.guide, *study.batches)
        first = np.unique(self.unit, return_index=True)[1]
        self.condition, self.sizes = design.condition[first], np.bincount(self.unit, cells)
        self.present = np.bincount(design.condition, cells, len(design.conditions)).astype(np.intp)
        self.terms, self._sums = _terms(design.conditions, self.present)
        self.x = self._sums[self.condition]
        self._controlled = design.conditions[0] == () and self.present[0] > 0
        batches = [numbered(batch[first]) for batch in study.batches]
        shared = [is_shared(batch, self.condition) for batch in batches]
        blocks = [
            membership(b)[:, np.flatnonzero(own)] for b, own in zip(batches, shared, strict=True)
        ]
        self._blocks = sparse.hstack([sparse.csr_array((len(first), 0)), *blocks], format="csr")
        # A well holds one condition, whatever guides it has. Elsewhere, a guide is the unit.
        wells = [np.where(own[b], -1, b) for b, own in zip(batches, shared, strict=True)]
        in_well = np.any([np.zeros(len(first)), *(w >= 0 for w in wells[: len(study.plates)])], 0)
        self._in_wells = bool(in_well.any())
        self._clusters = numbered(
            self.condition, np.where(in_well, -1, design.guide[first]), *wells
        )

    def fit(self, data: Replicates) -> tuple[tuple[Array, ...], str]:
        """The estimates, the spread of a row and the observed shifts; and their reference."""
        model = LinearModel(self.x, self._blocks, data)
        replicated = model.freedom + data.freedom >= LEAST_FREEDOM
        reference = "controls" if self._controlled else "fitted"
        if replicated and reference == "fitted" and _are_changes(data.mean, data.hit):
            model, reference = LinearModel(self.x, self._blocks, data, intercept=False), "zero"
        means = model.without_batches()
        if not (replicated and model.identified):
            found, reference = model.against_median(), "median"
        elif reference == "controls":
            found = self._by_cluster(model, replace(data, mean=means))
        else:
            found = model.estimates()
        sums = membership(self.condition).T @ ((means - found.baseline) * self.sizes[:, None])
        observed = np.zeros((len(self.present), means.shape[1]))
        observed[: len(sums)] = sums
        return (*found, model.spread, observed / np.maximum(self.present, 1)[:, None]), reference

    def _by_cluster(self, model: LinearModel, data: Replicates) -> Estimates:
        """The estimates, with the larger of two errors.

        One guide on three plates is three replicates of the plates' noise, but one of the guide's.
        """
        found, freedom = model.estimates(), model.freedom
        if self._clusters.max() + 1 < len(self._clusters):
            x = self.x[np.unique(self._clusters, return_index=True)[1]]
            coarse = LinearModel(x, sparse.csr_array((x.shape[0], 0)), data.merged(self._clusters))
            if freedom := coarse.freedom:
                other = coarse.estimates()
                found = found._replace(
                    error=np.maximum(found.error, other.error),
                    freedom=np.where(other.error > found.error, other.freedom, found.freedom),
                )
        if self._in_wells and freedom:  # a few wells may agree by chance
            found = found._replace(freedom=np.minimum(found.freedom, freedom))
        return found


def _are_changes(means: Array, hit: Mask) -> bool:
    """Whether the readings look like log fold changes: nearly all have both signs, around 0."""
    free = ~hit & (means != 0)
    counted = free.sum(axis=0) >= 5
    rising = (free & (means > 0)).sum(axis=0)[counted] / free.sum(axis=0)[counted]
    return bool(counted.sum() >= 5 and np.mean((rising > 0) & (rising < 1)) > 0.8)


def _hits(study: Study, readings: list[Reading], conditions: list[tuple[int, ...]]) -> Mask:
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
    seen = [own if count else () for own, count in zip(conditions, rows, strict=True)]
    uses = np.bincount([member for own in seen for member in own], minlength=1)
    parts = []
    for own, count in zip(seen, rows, strict=True):
        inseparable = (uses[list(own)] == 1).sum() > 1  # parts that occur nowhere else
        whole = len(own) > 1 and (count >= OWN_TERM_ROWS or inseparable)
        parts.append([own] if whole else [(member,) for member in own])
    terms = sorted({term for own in parts for term in own}, key=lambda own: (len(own), own))
    place = {term: number for number, term in enumerate(terms)}
    columns = np.array([place[term] for own in parts for term in own], np.intp)
    starts = np.cumsum([0, *map(len, parts)])
    shape = (len(parts), len(terms))
    return terms, sparse.csr_array((np.ones(len(columns)), columns, starts), shape)
