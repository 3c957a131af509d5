"""The least-squares fit of a given system, with no starting values.

Constants are first matched to the slopes of splines through the readings (Varah, 1982), and drawn
from the scales of the data. Those are only starts: each is then fitted by integrating.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from workbench.core.errors import InputError
from workbench.core.progress import progress
from workbench.expressions.evaluation import Array
from workbench.expressions.optimum import MAX_PARAMETERS, find_optimum
from workbench.expressions.parsing import with_values
from workbench.expressions.sample import Sample
from workbench.expressions.starts import draw_starts
from workbench.laws.dynamics.courses import Courses
from workbench.laws.dynamics.integrator import ROUGH, Integrator
from workbench.laws.dynamics.shooting import (
    by_spread,
    carried_over,
    constants_of,
    integrator_of,
    lengthened,
    likeliest_errors,
    origins_of,
    rough_states,
    serial_correlation,
    shoot,
    short_pieces,
    system_of,
    whole_series,
)
from workbench.laws.dynamics.system import System
from workbench.laws.fitting.curve import Curve
from workbench.laws.fitting.estimation import MAX_VALUES

MOST_ROUNDS = 8
ROUGH_ROWS = 400
"""The starts are tried on about so many rows."""
WORK = 2e8
"""Once the integrator has done this much arithmetic, no further start is tried."""
_DRAWS = 60
_FITTED_RANKS = (0, 1, 2, 4, 8)
"""Which of a round's draws are fitted, from the best: the very best are often alike."""
_MATCHED_ROWS = 100
_ABANDONED = 3.0
"""A start is dropped if a few steps leave its sum of squares so many times the least so far."""
_AS_NOISE = 0.3
_SAME = 2e-3
"""Sums of squares that differ by less than this share are one minimum."""


def fit_system(system: System, courses: Courses, sample: Sample, errors: str | None) -> Curve:
    """`errors` is "relative", "stated" to take the sample's own, or None to choose."""
    values = len(system.cut(courses, whole_series(courses)).parameters)
    if values > min(len(sample), MAX_VALUES) or len(system.constants) > MAX_PARAMETERS:
        raise InputError(
            f"This system has {len(system.constants)} constants and {values} values to fit in all, "
            f"for {len(sample)} readings. The limits are {MAX_PARAMETERS} constants and "
            f"{MAX_VALUES} values, and no more than there are readings. Hold some with fixed=."
        )
    opening = sample if sample.known else by_spread(replace(sample, scale=None))
    opening = replace(opening, bars=1 / opening.weights, counts=False)
    with np.errstate(all="ignore"):
        few, chosen = courses.thinned(opening, ROUGH_ROWS, system.states)
        curve = carried_over(
            _Starts(system, Integrator(few, ROUGH), chosen).best(), courses, opening
        )
        return final_fit(curve, sample, errors)


def final_fit(curve: Curve, sample: Sample, errors: str | None) -> Curve:
    """Fitted in the longest pieces and at full precision, with the errors that suit the fit."""

    def weighed(fit: Curve) -> Sample:
        own = replace(fit, sample=sample)
        return (
            sample if errors == "stated" else likeliest_errors(own, relative=errors == "relative")
        )

    if errors != "stated":  # while the pieces are short, a misfit is not taken for noise
        curve = curve.on(weighed(curve), rough=True)
    curve = lengthened(curve)
    fine = Integrator(integrator_of(curve).courses)
    return replace(curve, sample=weighed(curve), through=fine).polished()


@dataclass(frozen=True, eq=False)
class _Starts:
    system: System
    integrator: Integrator
    sample: Sample
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    @property
    def courses(self) -> Courses:
        return self.integrator.courses

    @cached_property
    def hidden(self) -> list[str]:
        """The states of which the readings give no rough idea."""
        rough = rough_states(self.courses, self.system.states, np.zeros(1, int))[0]
        return [
            state for state, value in zip(self.system.states, rough, strict=True) if np.isnan(value)
        ]

    @cached_property
    def cuts(self) -> list[int]:
        whole = whole_series(self.courses)
        short = whole if self.hidden else short_pieces(self.courses, self.system.states)
        values = len(short) * len(self.system.states) + len(self.system.constants)
        return short if values <= 0.6 * len(self.sample) else whole

    @cached_property
    def size(self) -> float:
        return float(np.abs(self.sample.y).max()) or 1.0

    def _path(self, state: str, rows: Any, order: int = 0, smooth: bool = True) -> Array:
        if state not in self.courses.columns:
            state, order = state[:-1], order + 1
        return self.courses.path(state, rows, self.courses.times[rows], order=order, smooth=smooth)

    def _slopes(self, state: str, hidden: dict[str, float], smooth: bool = True) -> Sample:
        """A state's rate of change at some rows, as splines or guesses have it."""
        courses = self.courses
        rows = np.unique(np.linspace(0, len(courses) - 1, _MATCHED_ROWS).astype(int))
        points = {courses.time: courses.times[rows]}
        used = {symbol.name for symbol in self.system.expression.free_symbols}
        for name in self.system.states:
            known = name not in hidden
            guessed = (hidden.get(name) or self.size) * self.rng.uniform(0.1, 1, len(rows))
            points[name] = self._path(name, rows, smooth=smooth) if known else guessed
        for name in used & set(courses.columns) - {*points, *self.system.constants}:
            points[name] = courses.polynomials(name)[rows, 0]
        if state not in hidden:
            return Sample(points, self._path(state, rows, 1, smooth))
        pace = np.exp(self.rng.uniform(0, math.log(30), len(rows))) / np.ptp(courses.times)
        return Sample(points, points[state] * pace)

    def _curve(self, constants: dict[str, float], hidden: dict[str, float], smooth: bool) -> Curve:
        states = self.system.states
        starts = rough_states(self.courses, states, np.array(self.cuts), smooth=smooth)
        starts = np.where(np.isnan(starts), [hidden.get(state, 0) for state in states], starts)
        return shoot(self.system, self.cuts, constants, starts, self.sample, self.integrator)

    def _with_given(self, curve: Curve) -> Curve:
        pairs = zip(curve.model.parameters, curve.values, strict=True)
        return replace(curve, values=np.array([curve.model.start.get(n, v) for n, v in pairs]))

    def _matched(self, smooth: bool) -> Curve:
        """Each equation in turn gives the constants that the earlier ones have left open."""
        system, constants = self.system, dict[str, float]()
        equations = list(zip(system.states, system.expression, strict=True))
        for state, rate in sorted(equations, key=lambda pair: len(pair[1].free_symbols)):
            rate = with_values(rate, constants)
            names = [name for name in system.constants if name in map(str, rate.free_symbols)]
            bounds = {name: pair for name, pair in system.bounds.items() if name in names}
            with suppress(InputError):  # a spline may stray to where the rate has no value
                slopes = self._slopes(state, {}, smooth)
                found = find_optimum(rate, names, slopes, bounds=bounds, patience=0)
                constants |= dict(zip(names, found.values.tolist(), strict=True))
        return self._curve(dict.fromkeys(system.constants, 1.0) | constants, {}, smooth)

    def _drawn(self) -> Iterator[Curve]:
        system = self.system
        for _ in range(_DRAWS // 10):
            sizes = self.size * np.exp(self.rng.normal(0, 1.5, len(self.hidden)))
            sizes *= self.rng.random(len(sizes)) < 0.75  # many a compartment starts empty
            hidden = dict(zip(self.hidden, sizes.tolist(), strict=True))
            drawn: dict[str, Array] = {}
            for at in self.rng.permutation(len(system.states)).tolist():
                slopes = self._slopes(system.states[at], hidden)
                drawn = draw_starts(system.expression[at], slopes, 10, self.rng) | drawn
            for at in range(10):
                # People write their equations so that the constants are positive, mostly.
                sign = abs if at % 5 else float
                constants = {n: sign(drawn[n][at]) if n in drawn else 1.0 for n in system.constants}
                curve = self._curve(constants, hidden, smooth=True)
                yield self._with_given(curve) if at % 2 else curve

    def _fitted(self, curve: Curve, gradually: bool, lowest: float = math.inf) -> Curve:
        """Whole series may first be fitted on their early readings, where they are less tangled."""
        rows = self.sample.points["row"].astype(int)
        series = np.array([(s.start, s.stop) for s in self.courses.series])[
            self.courses.codes[rows]
        ]
        shares = (rows - series[:, 0]) / (series[:, 1] - series[:, 0])
        for share in (
            (0.12, 0.25, 0.5) if gradually and len(self.cuts) == len(self.courses.series) else ()
        ):
            if (early := shares < share).sum() >= 2 * len(curve.values):
                curve = replace(curve, sample=self.sample[early]).polished(rough=True, steps=20)
        curve = replace(curve, sample=self.sample).polished(rough=True, steps=15)
        hopeless = not self.hidden and curve.rss > _ABANDONED * lowest
        return curve if hopeless else curve.polished(rough=True)

    @property
    def _work_is_left(self) -> bool:
        return bool(self.integrator.work[0] < WORK)

    def _fewest_rounds(self, lowest: Curve) -> int:
        """A minimum that leaves a pattern may be a false one, however often it is reached."""
        rounds = 1 if serial_correlation(lowest) < _AS_NOISE else 3
        return rounds + 1 if self.hidden else rounds

    def best(self) -> Curve:
        """Rounds of starts, until the lowest minimum has been reached more than once."""
        first = [] if self.hidden else [self._matched(smooth) for smooth in (True, False)]
        ones = dict.fromkeys(self.system.constants, 1.0)
        first.append(
            self._with_given(self._curve(ones, dict.fromkeys(self.hidden, self.size), True))
        )
        fits, sure = [self._fitted(curve, True) for curve in first], False
        with progress("Fitting", None) as advance:
            for done in range(1, MOST_ROUNDS + 1):
                drawn = sorted(self._drawn(), key=lambda curve: curve.rss)
                for at, rank in enumerate(_FITTED_RANKS):
                    if self._work_is_left:
                        least = min(fit.rss for fit in fits)
                        fits.append(self._fitted(drawn[rank], at % 2 == 0, least))
                lowest = min(fits, key=lambda fit: fit.rss)
                ties = [f for f in fits if f.rss <= lowest.rss * (1 + _SAME) + lowest.rss_floor]
                advance(1)
                sure = len(ties) > 2 and lowest.rss < math.inf
                if (sure and done >= self._fewest_rounds(lowest)) or not self._work_is_left:
                    break
        if not lowest.rss < math.inf:
            raise InputError(
                "No values were found with which these equations can be integrated through the "
                "table's times. Look for a logarithm or division that the states do not allow, or "
                "give start=."
            )
        chosen = min(ties, key=self._preference)
        return replace(chosen, sure=sure, exchangeable=_exchangeable(chosen, ties))

    def _preference(self, curve: Curve) -> tuple[float, ...]:
        """Of equal fits: the nearest to the user's start, the positive, the faster first step."""
        given, named = self.system.start, constants_of(curve)
        distance = sum(abs(named[n] - v) / (abs(v) or 1) for n, v in given.items() if n in named)
        negative = np.sum(curve.values[: len(named)] < 0) + np.sum(origins_of(curve)[0] < 0)
        wild = sum(abs(math.log10(abs(value) or 1)) > 6 for value in named.values())
        return (round(distance, 1), negative, wild, -abs(next(iter(named.values()), 0)))


def _exchangeable(chosen: Curve, ties: list[Curve]) -> tuple[str, ...]:
    """Constants that have traded places in an equally good fit."""
    names = system_of(chosen).constants
    ours = chosen.values[: len(names)]
    for other in ties:
        theirs = other.values[: len(names)]
        moved = ~np.isclose(ours, theirs, rtol=0.02, atol=0)
        traded = moved & np.isclose(ours[:, None], theirs, rtol=0.02, atol=0).any(axis=1)
        if traded.sum() > 1:
            return tuple(name for name, swapped in zip(names, traded, strict=True) if swapped)
    return ()
