"""The least-squares values of a formula's parameters, with or without starting values."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
import sympy

from workbench.core.errors import InputError
from workbench.core.progress import progress
from workbench.core.text import counted
from workbench.expressions.evaluation import Array, derivatives, evaluate
from workbench.expressions.least_squares import polish, squares
from workbench.expressions.projection import linear_names, solve_linear
from workbench.expressions.sample import Sample
from workbench.expressions.starts import draw_starts

MAX_PARAMETERS = 30
PILOT_ROWS = 300
MOST_ROUNDS = 14
_DRAWS, _FRESH_STARTS = 600, 12
"""In each round so many sets of values are drawn, and so many of them are fitted."""
_STEP = 1e-7
_ALIAS_DEVIANCE = 16
_SAME = 1e-5
"""Sums of squares that differ by less than this share are one minimum."""


@dataclass(frozen=True)
class Optimum:
    """`sure` says that independent starts reached it and that more of them found nothing lower.

    `exchangeable` names parameters that can trade values without changing the curve.
    """

    values: Array
    sure: bool = True
    exchangeable: tuple[str, ...] = ()


def find_optimum(
    form: sympy.Expr,
    names: Sequence[str],
    sample: Sample,
    start: Mapping[str, float] | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    *,
    patience: int = 2,
) -> Optimum:
    """Multistart variable projection (Golub and Pereyra, 1973), for the global minimum.

    It goes on until `patience` rounds of starts in a row find no lower one.
    """
    if len(names) > min(MAX_PARAMETERS, len(sample)):
        raise InputError(
            f"This law has {len(names)} constants to fit, and {min(MAX_PARAMETERS, len(sample))} "
            f"can be fitted to {counted(len(sample), 'usable reading')}. Measure more, or give "
            "some of their values."
        )
    if not names:
        return Optimum(np.empty(0))
    whole = _Problem(form, tuple(names), sample, start or {}, bounds or {})
    pilot = _Problem(form, whole.names, sample.thinned(PILOT_ROWS), whole.start, whole.bounds)
    with np.errstate(all="ignore"):
        ends, totals, sure = pilot.explore(patience)
        if not totals[0] < np.inf:
            raise InputError(
                "No values were found at which this formula is a real number in every row. Look "
                "for a logarithm, root or division that some row does not allow, or give start=."
            )
        distinct = np.unique(np.round(np.log(totals + 1e-300), 3), return_index=True)[1][:3]
        tied = np.flatnonzero(totals <= pilot.tie_limit(totals[0]))[:12]
        found = [whole.polished(each) for each in pilot.complete(ends[[*distinct, *tied]])]
        if set(whole.start) >= set(names):
            found.append(whole.polished(np.array([whole.start[name] for name in names], float)))
        reached = np.array([squares(whole.residuals(values)) for values in found])
        if not whole.start:
            reached *= whole._alias_penalty(np.array(found)[:, whole.places(whole.others)])
        best = np.flatnonzero(reached <= whole.tie_limit(reached.min(), 1e-10))
        values, exchangeable = whole.conventional([found[at] for at in best])
        return Optimum(whole.polished(values), sure, exchangeable)


def nearest_optimum(
    form: sympy.Expr, start: Mapping[str, float], sample: Sample
) -> dict[str, float]:
    """The minimum that is reached from `start`."""
    with np.errstate(all="ignore"):
        found = _Problem(form, tuple(start), sample, {}, {}).polished(np.array([*start.values()]))
    return dict(zip(start, found.tolist(), strict=True))


@dataclass(frozen=True, eq=False)
class _Problem:
    form: sympy.Expr
    names: tuple[str, ...]
    sample: Sample
    start: Mapping[str, float]
    bounds: Mapping[str, tuple[float, float]]
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    @cached_property
    def linear(self) -> list[str]:
        return linear_names(self.form, self.names)

    @cached_property
    def others(self) -> list[str]:
        return [name for name in self.names if name not in self.linear]

    def places(self, names: Sequence[str]) -> list[int]:
        return [self.names.index(name) for name in names]

    def limits(self, names: Sequence[str]) -> tuple[Array, Array]:
        pairs = np.array([self.bounds.get(name, (-np.inf, np.inf)) for name in names], float)
        return pairs.reshape(-1, 2)[:, 0], pairs.reshape(-1, 2)[:, 1]

    def tie_limit(self, total: float, within: float = _SAME) -> float:
        """The most that a sum of squares can be and still equal `total`, given rounding."""
        rounding = 1e-14 * self.sample.size * math.sqrt(len(self.sample))
        return (math.sqrt(total * (1 + within)) + rounding) ** 2

    def residuals(self, values: Array) -> Array:
        return self.sample.residuals(evaluate(self.form, self._named(values)))

    def _named(self, values: Array) -> dict[str, Array]:
        return {**self.sample.points, **dict(zip(self.names, values, strict=True))}

    def polished(self, start: Array) -> Array:
        def jacobian(values: Array) -> Array:
            predicted, slopes = derivatives(self.form, self._named(values), self.names)
            return np.nan_to_num(-slopes * self.sample.weights_at(predicted)).T

        return polish(self.residuals, jacobian, start, self.limits(self.names))

    def _project(self, sets: Array) -> tuple[Array, Array]:
        """For (sets, others): the best linear parameters (sets, linear), and (sets, rows) left."""
        sample, count = self.sample, len(self.linear)
        named = {name: sets[:, at, None, None] for at, name in enumerate(self.others)}
        units = np.eye(count + 1)[None, :, :, None]
        named |= {name: units[:, :, at + 1] for at, name in enumerate(self.linear)}
        table = evaluate(self.form, {**sample.points, **named})
        table = np.broadcast_to(table, (len(sets), count + 1, len(sample)))
        offset, columns = table[:, 0], table[:, 1:] - table[:, :1]
        sizes = solve_linear(columns * sample.weights, (sample.y - offset) * sample.weights)
        if self.bounds:
            sizes = np.clip(sizes, *self.limits(self.linear))
        return sizes, sample.residuals(offset + (sizes[:, None] @ columns)[:, 0])

    def misfit(self, sets: Array) -> Array:
        return self._project(sets)[1]

    def complete(self, sets: Array) -> Array:
        values = np.empty((len(sets), len(self.names)))
        values[:, self.places(self.others)] = sets
        values[:, self.places(self.linear)] = self._project(sets)[0]
        return values

    def _draw(self, count: int, held: Mapping[str, float]) -> Array:
        drawn = draw_starts(self.form, self.sample, count, self.rng, held)
        sets = np.column_stack([drawn[name] for name in self.others])
        low, high = self.limits(self.others)
        sets = np.where((sets < low) | (sets > high), -sets, sets)
        outside = (sets < low) | (sets > high)
        anywhere = low + self.rng.random(sets.shape) * (high - low)
        inward = np.where(np.isfinite(low), low + np.abs(sets), high - np.abs(sets))
        return np.where(outside, np.where(np.isfinite(anywhere), anywhere, inward), sets)

    def _promising(self, sets: Array, count: int) -> Array:
        """The best few, and as many from further down, since the best are often alike."""
        order = np.argsort(squares(self.misfit(sets)), kind="stable")
        ranks = np.geomspace(1, max(len(sets) // 3, 1), count).astype(int) - 1
        return np.asarray(sets[order[np.maximum(ranks, np.arange(count)) % len(sets)]])

    def _variations(self, best: Array) -> Iterator[Array]:
        """Starts that keep the best values but for a few, so that parts are found one by one."""
        inside = [
            {s.name for s in part.free_symbols} for part in sympy.preorder_traversal(self.form)
        ]
        parts = {tuple(name for name in self.others if name in names) for names in inside}
        choices = sorted(part for part in parts if 0 < len(part) < len(self.others))
        for at in self.rng.permutation(len(choices))[:8]:
            held = {n: v for n, v in zip(self.others, best, strict=True) if n not in choices[at]}
            yield self._promising(self._draw(_DRAWS // 3, held), 2)

    def _descended(self, start: Array) -> Array:
        """The minimum nearest to one set of the other parameters."""

        @lru_cache(maxsize=1)
        def linearised(*values: float) -> tuple[Array, Array]:
            """The residuals and their forward differences, which one call gives for little more."""
            steps = _STEP * np.where(values, np.abs(values), 1e-5)
            here, *around = self.misfit(values + np.vstack([0 * steps, np.diag(steps)]))
            slopes = (around - here).T / steps
            return here, np.where(np.isfinite(slopes), slopes, 0)

        residuals, jacobian = (lambda v: linearised(*v)[0]), (lambda v: linearised(*v)[1])
        return polish(residuals, jacobian, start, self.limits(self.others), 40, 1e-7)

    def explore(self, patience: int) -> tuple[Array, Array, bool]:
        """Every minimum reached, the lowest first, and whether the lowest can be trusted."""
        if not self.others:
            return np.empty((1, 0)), squares(self.misfit(np.empty((1, 0)))), True
        ends, totals, fresh = np.empty((0, len(self.others))), np.empty(0), np.empty(0, bool)
        idle, best, sure = 0, math.inf, False
        with progress("Fitting", None) as advance:
            for _ in range(MOST_ROUNDS):
                starts = [self._promising(self._draw(_DRAWS, {}), _FRESH_STARTS)]
                if len(ends):
                    starts += [ends[:2], *self._variations(ends[0])]
                elif self.start:
                    starts.append(self._promising(self._draw(_DRAWS // 3, self.start), 4))
                found = np.array([self._descended(start) for start in np.vstack(starts)])
                reached = squares(self.misfit(found))
                totals = np.append(totals, reached * self._alias_penalty(found))
                order = np.argsort(totals, kind="stable")
                ends, totals = np.vstack([ends, found])[order], totals[order]
                fresh = np.append(fresh, np.arange(len(found)) < _FRESH_STARTS)[order]
                idle = idle + 1 if best <= self.tie_limit(totals[0], 1e-3) else 0
                best = float(totals[0])
                hits = np.sum(fresh & (totals <= self.tie_limit(best, 1e-2)))
                exact = best <= self.tie_limit(0) * 1e4
                sure = bool(exact or (hits >= 3 and idle >= patience))
                if sure or idle >= 3 * patience + 1:
                    break
                advance(1)
        return ends, totals, sure

    def _alias_penalty(self, sets: Array) -> Array:
        """A factor on the sum of squares of each set that makes a wave too fast for the rows.

        Evenly spaced rows cannot tell such a wave from its slower alias, and nearly even ones
        prefer either by chance. So it must fit decisively better, and the more so the faster it is.
        """
        named = {name: sets[:, at, None] for at, name in enumerate(self.others)}
        excess = np.ones(len(sets))
        for wave in self.form.atoms(sympy.sin, sympy.cos):
            phases = np.atleast_2d(evaluate(wave.args[0], {**self.sample.points, **named}))
            steps = np.diff(np.sort(phases))
            # The step in which a random moment falls, which repeated readings do not shorten.
            usual = np.sum(steps**2, axis=1) / np.sum(steps, axis=1)
            excess = np.fmax(excess, usual / math.pi)
        deviance = np.where(excess > 1, _ALIAS_DEVIANCE + 4 * np.log(excess), 0)
        return np.asarray(np.exp(np.minimum(deviance / len(self.sample), 1)))

    def conventional(self, equals: list[Array]) -> tuple[Array, tuple[str, ...]]:
        """Of the values that give one curve: those nearest the start, or positive and ascending."""
        values, at = min(equals, key=self._preference), self.places(self.others)
        exchangeable: set[str] = set()
        most = self.tie_limit(float(squares(self.residuals(values))), 1e-9)
        few = _Problem(self.form, self.names, self.sample.thinned(PILOT_ROWS), {}, self.bounds)
        for _ in range(2 * len(at)):
            moves = np.clip(list(_symmetries(values[at])), *self.limits(self.others))
            reached = squares(few.misfit(np.vstack([values[at], moves])))
            moves = moves[
                np.abs(reached[1:] - reached[0]) <= few.tie_limit(reached[0]) - reached[0]
            ]
            same = [v for v in self.complete(moves) if squares(self.residuals(v)) <= most]
            for other in same:
                moved = ~np.isclose(other[at], values[at], rtol=1e-6, atol=0)
                if np.allclose(np.sort(other[at]), np.sort(values[at]), rtol=1e-9, atol=0):
                    exchangeable |= set(itertools.compress(self.others, moved))
            if (plainer := min([values, *same], key=self._preference)) is values:
                break
            values = plainer
        return values, tuple(name for name in self.others if name in exchangeable)

    def _preference(self, values: Array) -> tuple[float, ...]:
        named = dict(zip(self.names, values.tolist(), strict=True))
        kinds = (self.others, self.linear)
        turned = [sum(named[n] * self.start.get(n, 0) < 0 for n in kind) for kind in kinds]
        negative = [sum(named[name] < 0 for name in kind) for kind in kinds]
        distance = sum(
            math.log(abs(named[name] / value)) ** 2
            for name, value in self.start.items()
            if name in self.others and value and named[name]
        )
        inner = {s.name for f in self.form.atoms(sympy.Function) for s in f.free_symbols}
        order = sorted(self.others, key=lambda name: name not in inner)
        waves = sorted(
            (wave.args[0] for wave in self.form.atoms(sympy.sin, sympy.cos)),
            key=lambda phase: [sympy.Symbol(name) not in phase.free_symbols for name in order],
        )
        turns = [np.ptp(evaluate(phase, self._named(values))) for phase in waves]  # slowest first
        sizes = (float(f"{abs(size):.4g}") for size in (*turns, *(named[n] for n in order)))
        fast = float(self._alias_penalty(values[None, self.places(self.others)])[0] > 1)
        return (fast, turned[0], round(distance, 3), turned[1], *negative, *sizes)


def _symmetries(values: Array) -> Iterator[Array]:
    """Changes that leave some formulas as they are: of sign, of phase, and of place."""
    count = len(values)
    for at, value in enumerate(values):
        for new in (-value, value % math.pi, value % math.tau):
            yield np.where(np.arange(count) == at, new, values)
    for first, second in itertools.combinations(range(count), 2):
        yield np.where(np.isin(np.arange(count), (first, second)), -values, values)
        for width in range(1, min(second - first, count - second, 3) + 1):
            one, other, swapped = (
                slice(first, first + width),
                slice(second, second + width),
                +values,
            )
            swapped[one], swapped[other] = values[other], values[one]
            yield swapped
