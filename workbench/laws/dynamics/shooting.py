"""Multiple shooting (Bock, 1983), and the size of each reading's error.

A long course is so sensitive to its parameters that least squares stops in a false minimum. Short
pieces, each from a starting state of its own, are not. So a fit begins with short pieces and joins
them, until each series is one piece or chaos forbids longer ones.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from workbench.expressions.evaluation import Array
from workbench.expressions.sample import Sample
from workbench.laws.dynamics.courses import Courses
from workbench.laws.dynamics.integrator import Integrator, piece_of
from workbench.laws.dynamics.system import System
from workbench.laws.fitting.curve import Curve, rms

SHORTEST_PIECE = 4
MOST_STARTS = 240
"""Pieces are made long enough that their starting states number no more than this."""
CHAOS = 300.0
"""A piece is too long if it magnifies a change of its starting state so many times."""
_FLOORS = (math.inf, 1.0, 0.3, 0.1, 0.03, 0.01)
"""Shares of a state's typical size, below which its errors may stop being relative."""
_DECISIVE = 16.0
_PER_STATE = 6.0
"""Errors are of one size, unless others gain the first in deviance, and this for each state."""


def system_of(curve: Curve) -> System:
    return cast(System, curve.model)


def integrator_of(curve: Curve) -> Integrator:
    return cast(Integrator, curve.through)


def whole_series(courses: Courses) -> list[int]:
    return [rows.start for rows in courses.series]


def short_pieces(courses: Courses, states: Sequence[str]) -> list[int]:
    """Cuts about half a swing apart, each at a row with readings, and after every gap."""
    measured = [name for name in states if name in courses.columns]
    read = np.any([np.isfinite(courses.columns[name]) for name in measured], axis=0)
    distinct = np.append(True, np.diff(courses.times) != 0)
    fewest = max(SHORTEST_PIECE, math.ceil(read.sum() * len(states) / MOST_STARTS))
    cuts = []
    for own in courses.series:
        rows = own.start + np.flatnonzero((read & distinct)[own])
        length = max(len(rows) // max(courses.crossings(states, own), 8), fewest)
        cuts.append(own.start)
        for run in np.split(rows, np.flatnonzero(np.diff(rows) > length) + 1):
            cuts += run[: max(len(run) - length // 2, 1) : length].tolist()
        if len(rows) and rows[0] != own.start:
            cuts.remove(rows[0])
    return sorted(set(cuts))


def states_at(curve: Curve, rows: Any) -> Array:
    """The fitted states at rows: (rows, states)."""
    integrator, rows = integrator_of(curve), np.asarray(rows)
    return integrator.solve(system_of(curve), curve.values, rows, integrator.courses.times[rows])[
        :, 0
    ]


def shoot(
    system: System,
    cuts: Sequence[int],
    constants: Mapping[str, float],
    starts: Array,
    sample: Sample,
    integrator: Integrator,
) -> Curve:
    """A curve, not yet fitted, from constants and each piece's starting states (pieces, states)."""
    model = system.cut(integrator.courses, cuts)
    names = (name for piece in model.origins for name in piece)
    named = {**constants, **dict(zip(names, starts.ravel(), strict=True))}
    curve = Curve(model, sample, np.array([named[n] for n in model.parameters]), through=integrator)
    return replace(curve, values=np.clip(curve.values, *curve.limits))


def constants_of(curve: Curve) -> dict[str, float]:
    return dict(zip(system_of(curve).constants, curve.values.tolist(), strict=False))


def origins_of(curve: Curve) -> Array:
    """Each piece's starting states: (pieces, states)."""
    model = system_of(curve)
    named = model.fixed | dict(zip(model.parameters, curve.values.tolist(), strict=True))
    return np.array([[named[name] for name in piece] for piece in model.origins])


def joined(curve: Curve) -> Curve | None:
    """Fitted with pieces twice as long. None if they are whole series, or would be chaotic."""
    model, integrator = system_of(curve), integrator_of(curve)
    codes = integrator.courses.codes[list(model.cuts)]
    kept = np.flatnonzero((np.arange(len(codes)) - np.searchsorted(codes, codes)) % 2 == 0)
    if len(kept) == len(codes):
        return None
    cuts, starts = [model.cuts[at] for at in kept], origins_of(curve)[kept]
    longer = shoot(model, cuts, constants_of(curve), starts, curve.sample, integrator)
    if _magnification(longer) > CHAOS:
        return None
    return replace(longer.polished(rough=True), sure=curve.sure, exchangeable=curve.exchangeable)


def _magnification(curve: Curve) -> float:
    """How many times a small relative change of a piece's start has grown by its end, at most."""
    model, integrator = system_of(curve), integrator_of(curve)
    courses, rows = integrator.courses, np.arange(len(integrator.courses))
    found = integrator.solve(model, curve.values, rows, courses.times, sensitive=True)
    largest = 0.0
    for piece in np.split(found, model.cuts[1:]):
        early, late = (np.abs(p[:, 0]).max(axis=0) for p in (piece[:3], piece[len(piece) // 2 :]))
        # A state that dies out is measured against its former size.
        late = np.maximum(late, early) + 1e-300
        growth = np.abs(piece[-1, -len(model.states) :]) * early[:, None] / late
        largest = max(largest, float(np.nan_to_num(growth).max()))
    return largest


def lengthened(curve: Curve, worse: float = math.inf) -> Curve:
    """With the longest pieces that chaos allows, if the scatter grows less than `worse`."""
    most = worse * max(curve.scatter, math.sqrt(curve.rss_floor))
    while (longer := joined(curve)) and longer.rss < math.inf and longer.scatter <= most:
        curve = longer
    return curve


def by_spread(sample: Sample) -> Sample:
    """Each state weighed by its own spread, which will do until its noise is known."""
    bars = np.ones(len(sample))
    for column in np.unique(sample.points["column"]):
        own = sample.points["column"] == column
        bars[own] = sample.y[own].std() or rms(sample.y[own]) or 1
    return replace(sample, bars=bars)


def likeliest_errors(curve: Curve, *, relative: bool = False) -> Sample:
    """The sample with errors of one size, or else with each state's own, by maximum likelihood.

    A state's errors are then in proportion to hypot(its fitted value, a floor).
    """
    sample = replace(curve.sample, bars=None)
    misses, columns = sample.y - curve.fitted, np.unique(sample.points["column"])
    bars = np.ones(len(sample))
    for column in columns:
        own = sample.points["column"] == column
        size, options = rms(sample.y[own]) or 1, list[tuple[float, Array]]()
        for floor in _FLOORS[-1:] if relative else _FLOORS:
            shape = np.hypot(curve.fitted[own] / (floor * size), 1)
            level = max(rms(misses[own] / shape), integrator_of(curve).precision * size)
            # Each step towards relative errors must earn a nat.
            options.append((np.log(level * shape).sum() + len(options), level * shape))
        bars[own] = min(options, key=lambda option: option[0])[1]
    gain = 2 * float(np.log(max(rms(misses), bars.min()) / bars).sum())
    if relative or gain > _DECISIVE + _PER_STATE * len(columns):
        return replace(sample, bars=bars)
    return sample


def serial_correlation(curve: Curve) -> float:
    """The correlation of each residual with that of the same state at its next reading."""
    rows, columns = curve.sample.points["row"].astype(int), curve.sample.points["column"]
    order = np.lexsort((rows, columns))
    pieces, residuals = piece_of(system_of(curve), rows[order]), curve.residuals[order]
    neighbours = (np.diff(pieces) == 0) & (np.diff(columns[order]) == 0)
    if curve.exact or not neighbours.any():
        return 0.0
    first, second = residuals[:-1][neighbours], residuals[1:][neighbours]
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-300))


def fitted_states(curve: Curve) -> dict[str, Array]:
    """The fitted states at each row, with any inputs, and the time if the rates depend on it."""
    model, integrator = system_of(curve), integrator_of(curve)
    courses = integrator.courses
    found = dict(zip(model.states, states_at(curve, np.arange(len(courses))).T, strict=True))
    found |= {name: courses.polynomials(name)[:, 0] for name in integrator.inputs_of(model)}
    timed = courses.time in map(str, model.expression.free_symbols)
    return found | ({courses.time: courses.times} if timed else {})


def midway_states(curve: Curve) -> dict[str, Array] | None:
    """The same, for courses that each start halfway to the next one's start."""
    model, integrator = system_of(curve), integrator_of(curve)
    cuts = whole_series(integrator.courses)
    starts = origins_of(curve)[np.isin(model.cuts, cuts)]
    starts = (starts + np.roll(starts, 1, axis=0)) / 2
    found = fitted_states(shoot(model, cuts, constants_of(curve), starts, curve.sample, integrator))
    return found if np.isfinite(list(found.values())).all() else None


def rough_states(
    courses: Courses, states: Sequence[str], rows: Any, *, smooth: bool = True
) -> Array:
    """By splines, (rows, states). A velocity is a position's slope, and any other state NaN."""
    found = np.full((len(rows), len(states)), np.nan)
    for at, state in enumerate(states):
        name, order = (state, 0) if state in courses.columns else (state.removesuffix("'"), 1)
        if name in courses.columns:
            found[:, at] = courses.path(name, rows, courses.times[rows], order=order, smooth=smooth)
    return found


def carried_over(curve: Curve, courses: Courses, sample: Sample) -> Curve:
    """A fit to some rows of a table, as the start of one to all of them."""
    model, integrator = system_of(curve), replace(integrator_of(curve), courses=courses)
    if integrator_of(curve).courses is courses:
        return replace(curve, sample=sample)
    cuts = short_pieces(courses, model.states)
    starts = rough_states(courses, model.states, np.array(cuts))
    if np.isnan(starts).any():
        cuts, known = whole_series(courses), origins_of(curve)
        starts = np.vstack([known, np.tile(known.mean(axis=0), (len(cuts) - len(known), 1))])
    found = shoot(model, cuts, constants_of(curve), starts, sample, integrator).polished(rough=True)
    return replace(found, sure=curve.sure, exchangeable=curve.exchangeable)
