"""Tests of an edge that a score cannot make: against interventions, and on rows with no repair.

Two variables with a hidden common cause fit better with an edge between them than without, however
many interventions show that it carries nothing.
"""

import numpy as np
from scipy.special import chdtri

from workbench.causal.inference.analysis import Analysis
from workbench.causal.rows.additive import Offsets
from workbench.causal.rows.dataset import RowData
from workbench.causal.rows.mechanism import Mechanisms, design_of, fit_mechanism
from workbench.causal.rows.scores import Parents
from workbench.stats.arrays import Array, Index, Mask, centred

_NEGLIGIBLE = 0.03
"""Standard deviations of a shift that count for nothing, however many rows show it."""
_MOVED_LEVEL = 0.003
_LEAST_ACTED, _LEAST_UNTOUCHED, _ROWS_PER_PARENT = 5, 20, 15
_SQUARED_MEDIAN = 0.45
"""The median of a squared standard normal."""
_LEAST_PLAIN = 50
"""The rows without a repair that can speak against an edge."""


def clearly_moved(analysis: Analysis) -> Mask:
    """Which names (columns) moved beyond doubt when each (rows) alone was acted on.

    It is a chi-square test over the target's conditions.
    """
    effects, alone = analysis.effects, analysis.sole_causes.T.astype(float)
    variance = effects.error**2 + (_NEGLIGIBLE * effects.spread) ** 2
    chi_square = alone @ (effects.shift**2 / variance)
    limit = chdtri(alone.sum(axis=1, keepdims=True), analysis.settings.shown_level)
    moved = analysis.by_name(chi_square > limit)
    return moved & ~np.eye(len(moved), dtype=bool)


def _settings(data: RowData, cause: int, acted: Mask) -> Index:
    settings = data.conditions[acted] * 2
    if not data.soft[cause]:  # one condition may hold clamps at several values
        settings = settings + (data.values[cause, acted] > 0)
    return np.unique(settings, return_inverse=True)[1]


def still_dependent(data: RowData, graph: list[Parents], offsets: Offsets, a: int, b: int) -> bool:
    """Whether two variables move together beyond what their parents explain."""
    rows = ~data.targeted[a] & ~data.targeted[b]
    groups = data.conditions * bool(offsets.size)
    design = design_of(data.features[sorted({*graph[a], *graph[b]})])
    left = [y - _fitted(design, y, rows, groups) for y in data.features[[a, b], 0]]
    x, y = centred(np.array(left)[:, rows], groups[rows])
    correlation = abs(x @ y) / np.sqrt(x @ x * (y @ y) + 1e-18)
    return bool(correlation > data.settings.least_dependence(rows.sum()))


def stayed_put(data: RowData, cause: int, effect: int, parents: Parents, offsets: Offsets) -> bool:
    """Whether setting the cause left the effect in place, against the edge's clear prediction."""
    free = ~data.targeted[effect]
    acted, reference = free & data.targeted[cause], free & ~data.targeted[cause]
    if acted.sum() < _LEAST_ACTED or reference.sum() < _ROWS_PER_PARENT * (len(parents) + 2):
        return False
    untouched = ~data.targeted.any(axis=0)
    baseline = untouched if untouched.sum() >= _LEAST_UNTOUCHED else reference
    codes = _settings(data, cause, acted)
    counts = np.bincount(codes)

    def shift(x: Array) -> tuple[Array, Array]:
        """The move of x's mean under each setting, and the precision of that move."""
        noise = x[baseline].var() + 1e-9
        drift = _drift(x[reference], data.conditions[reference]) if offsets.size else 0.0
        error = noise * (1 / counts + 1 / baseline.sum() + _NEGLIGIBLE**2) + drift
        return np.bincount(codes, x[acted]) / counts - x[baseline].mean(), 1 / error

    def moved(x: Array) -> bool:
        move, precision = shift(x)
        return bool(move**2 @ precision > chdtri(len(move), _MOVED_LEVEL))

    others = [p for p in parents if p != cause]
    # Under a joint intervention another target may have moved the effect.
    alone = data.targeted[:, acted].sum(axis=0).max() == 1
    if alone and any(map(moved, data.features[effect, :2])):
        return False
    y, groups = data.features[effect, 0], data.conditions * bool(offsets.size)
    rest = design_of(data.features[others])
    residual = y - _fitted(rest, y, reference, groups)
    if moved(residual) or moved(np.abs(residual - residual[baseline].mean())):
        return False
    # Nothing moved. That counts only if the edge clearly predicted a move, whether it is taken to
    # be straight or curved: between the settings, or within them if the cause was set at random.
    (seen, precision), noise = shift(residual), residual[baseline].var() + 1e-9

    def fell_short(design: Array) -> bool:
        clear = data.settings.contradiction
        predicted = _fitted(design, y, reference, groups) - (y - residual)
        wanted, spread = shift(predicted)[0], centred(predicted[None, acted], codes)[0]
        tests = [(seen @ (precision * wanted), wanted**2 @ precision)]
        if centred(data.values[None, cause, acted], codes).std() > _NEGLIGIBLE:
            tests.append((residual[acted] @ spread / noise, spread @ spread / noise))
        return any(
            abs(product) < data.settings.shortfall * power
            and power - product > clear * np.sqrt(power)
            for product, power in tests
        )

    return fell_short(np.vstack([rest, data.features[cause, :2]])) and fell_short(
        design_of(data.features[[*others, cause]])
    )


def made_by_repairs(mechanisms: Mechanisms, graph: list[Parents], cause: int, effect: int) -> bool:
    """Whether the rows that needed no repair show the two to be independent, given others.

    Those rows have no value filled in. Where groups have offsets, and one group holds a good share
    of the rows, they are that group's: an offset in a parent also changes a curved mechanism.
    The others are the effect's other parents, with or without a child, which may be a mediator.
    """
    data, groups = mechanisms.data, mechanisms.groups
    if groups is None and not data.has_gaps:
        return False
    shifted = np.zeros(data.rows, bool)
    if groups is not None:
        largest = groups == np.bincount(groups).argmax()
        varies = data.values[cause, largest].std() > data.values[cause].std() / 2
        if varies and largest.mean() > data.settings.large_batch:
            shifted, groups = ~largest, None

    def adds_nothing(others: Parents) -> bool:
        repaired = shifted | data.filled[[cause, effect, *others]].any(axis=0)
        if not repaired.any() or (~repaired & ~data.targeted[effect]).sum() < _LEAST_PLAIN:
            return False
        plain, whole = data.without(repaired), tuple(sorted({*others, cause}))
        fits = [fit_mechanism(plain, effect, own, groups) for own in (others, whole)]
        return bool(fits[0].evidence > fits[1].evidence)

    rest = tuple(p for p in graph[effect] if p != cause)
    children = [
        n for n, own in enumerate(graph if data.has_gaps else []) if {cause, effect} <= {*own}
    ]
    return any(map(adds_nothing, [rest, *(tuple(sorted([*rest, node])) for node in children)]))


def _fitted(design: Array, y: Array, rows: Mask, groups: Index) -> Array:
    """A ridge fit within the groups of `rows`, evaluated everywhere, up to a constant."""
    own = centred(design.compress(rows, axis=1), groups[rows])
    return np.linalg.solve(own @ own.T + 0.5 * np.eye(len(own)), own @ y[rows]) @ design


def _drift(x: Array, conditions: Index) -> float:
    """The variance of x's mean from one condition to the next, beyond sampling error."""
    groups = np.unique(conditions, return_inverse=True)[1]
    counts = np.bincount(groups)
    if len(counts) < 3:
        return float(x.var())
    means = np.bincount(groups, x) / counts
    scatter = np.median((means - np.median(means)) ** 2) / _SQUARED_MEDIAN
    return float(max(scatter - np.median(x.var() / counts), 0))
