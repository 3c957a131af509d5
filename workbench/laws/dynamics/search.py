"""Searches for each state's rate of change, as a short sum of terms.

Linear regression proposes sums, at first in the integral form and then about the best fit so far.
Each proposal is fitted by integrating. The shortest description of the raw readings wins.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy
from scipy.linalg import orth

from workbench.core.errors import InputError
from workbench.core.progress import progress
from workbench.expressions.constants import named_constants
from workbench.expressions.evaluation import Array, derivatives, evaluate
from workbench.expressions.parsing import with_values
from workbench.expressions.sample import Sample
from workbench.laws.dynamics import shooting
from workbench.laws.dynamics.courses import Courses
from workbench.laws.dynamics.estimation import final_fit
from workbench.laws.dynamics.integrator import ROUGH, Integrator
from workbench.laws.dynamics.linearisation import Grid, LinearResponse, Subset, best_subsets
from workbench.laws.dynamics.review import kept_from_search
from workbench.laws.dynamics.system import System
from workbench.laws.dynamics.terms import COEFFICIENT_COST, Addend, Dictionary
from workbench.laws.fitting.curve import Curve
from workbench.laws.fitting.model import SEARCH

MAX_VARIABLES = 8
SEARCH_ROWS = 600
ROUNDS = 10
RIVAL_NATS = 10.0
WORK = 1e9
"""Once the integrator has done this much arithmetic at effort 1, no further round begins."""
_ROUGH_ROWS = (15, 50, 150)
"""A wrong path's errors are not independent, so in turn they count as this few readings."""
_PROPOSALS = 3
"""For each equation, in each round."""
_KEPT = 8
_JOINING = 1.1
"""Pieces are joined only while that raises the scatter by less than this factor."""

Rate = tuple[tuple[float, Addend], ...]
"""A sum of coefficients times addends."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """A fitted system. `addends` has, for each state, each term's cost and its form."""

    curve: Curve
    addends: tuple[tuple[tuple[float, sympy.Expr], ...], ...]

    @cached_property
    def rates(self) -> tuple[Rate, ...]:
        values = shooting.constants_of(self.curve)
        rates = []
        for terms in self.addends:
            parts = [(with_values(form, values).as_coeff_Mul(), cost) for cost, form in terms]
            rates.append(tuple((float(size), Addend(rest, cost)) for (size, rest), cost in parts))
        return tuple(rates)

    @cached_property
    def shape(self) -> tuple[frozenset[sympy.Expr], ...]:
        return _shape(self.rates)

    @cached_property
    def cost(self) -> float:
        """A term that several equations share, as a flow does, is described once."""
        addends = [addend for rate in self.rates for _, addend in rate]
        shapes = {addend.expression: addend.cost - COEFFICIENT_COST for addend in addends}
        return COEFFICIENT_COST * len(addends) + sum(shapes.values())

    @property
    def length(self) -> float:
        """The nats that it takes to state the equations, and then the residuals."""
        curve = self.curve
        return (
            len(curve.sample) - len(curve.values) + len(shooting.constants_of(curve))
        ) / 2 * math.log(max(curve.rss, curve.rss_floor)) + self.cost


def search_systems(
    courses: Courses,
    states: Sequence[str],
    inputs: Sequence[str],
    sample: Sample,
    errors: str | None,
    effort: float,
) -> list[Curve]:
    """The best system and its close rivals, found without the readings held out, fitted to all."""
    if len(states) + len(inputs) > MAX_VARIABLES:
        raise InputError(
            f"The search takes {MAX_VARIABLES} states and inputs, and there are "
            f"{len(states) + len(inputs)}. Choose some with states=, or give form=."
        )
    seen = ~kept_from_search(courses, sample)
    opening = replace(sample, bars=1 / sample.weights, scale=None, counts=False)
    opening = opening if errors == "stated" else shooting.by_spread(opening)
    # A thinned table must keep the gaps, where the readings were held out.
    few, chosen = courses.thinned(opening, SEARCH_ROWS, states)
    kept = np.isin(chosen.y, sample.y[seen]) if few is not courses else seen
    with np.errstate(all="ignore"):
        best, *others = _Search(few, states, inputs, chosen[kept], errors).run(effort)
        start = shooting.carried_over(best.curve, courses, opening)
        curve = final_fit(start, sample, errors)
        cuts, origins = shooting.system_of(curve).cuts, shooting.origins_of(curve)
        rough, rivals = Integrator(courses, ROUGH), []
        for other in (each for each in others if each.length < best.length + RIVAL_NATS):
            model, constants = shooting.system_of(other.curve), shooting.constants_of(other.curve)
            rival = shooting.shoot(model, cuts, constants, origins, curve.sample, rough)
            rivals.append(replace(other, curve=rival.polished(rough=True, steps=20)))
    most = replace(best, curve=curve).length + RIVAL_NATS
    return [curve, *(rival.curve for rival in rivals if rival.length < most)]


class _Search:
    """`run` gives the systems found, the best first, all fitted to the same readings."""

    def __init__(
        self,
        courses: Courses,
        states: Sequence[str],
        inputs: Sequence[str],
        sample: Sample,
        errors: str | None,
    ) -> None:
        self.states, self.inputs, self.errors = list(states), list(inputs), errors
        self.integrator = Integrator(courses, ROUGH)
        self.courses = courses.only(sample, states)
        self.sample = sample
        self.cuts = shooting.short_pieces(self.courses, states)
        self.pool: list[Candidate] = []

    def run(self, effort: float) -> list[Candidate]:
        expanded: list[object] = []
        rounds, idle = max(round(ROUNDS * effort), 1), 0
        with np.errstate(all="ignore"), progress("Searching", rounds + 1) as advance:
            for smooth in (True, False):
                self._start(smooth)
            for _ in range(rounds):
                advance(1)
                self._settle()
                best = self.pool[0]
                parent = next((c for c in self.pool if (c.shape, self.cuts) not in expanded), best)
                expanded.append((parent.shape, self.cuts))
                self._grow(parent)
                idle = idle + 1 if self.pool[0].length > best.length - 1 else 0
                if idle >= max(2 * effort, 1) or self.integrator.work[0] > WORK * effort:
                    break
            self._settle()
        return self.pool

    def _variables(self, grid: Grid, path: Array) -> Array:
        inputs = [self.courses.input_at(name, *grid.nodes) for name in self.inputs]
        return np.vstack([path.T, *inputs])

    def _start(self, smooth: bool) -> None:
        """Proposals from the integral form, in which each equation is a regression of its own."""
        courses, sample, count = self.courses, self.sample, len(self.states)
        grid = Grid(courses, self.states, self.cuts, sample)
        path = np.column_stack([courses.path(s, *grid.nodes, smooth=smooth) for s in self.states])
        x = self._variables(grid, path)
        dictionary = Dictionary(self.states + self.inputs, x)
        values, response = (
            dictionary.values(x),
            LinearResponse(grid, np.zeros((len(path), count, count))),
        )
        rows, places = grid.readings
        options = []
        for state in range(count):
            own = places == state
            weights = sample.weights[own, None]
            pieces = np.searchsorted(self.cuts, rows[own], "right") - 1
            levels = orth(np.eye(len(self.cuts))[pieces] * weights)
            table = (
                np.column_stack([sample.y[own], response.to_terms(state, values)[own]]) * weights
            )
            table -= levels @ (levels.T @ table)
            subsets = [
                best_subsets(table[:, 1:], table[:, 0], dictionary.costs, min(each, own.sum()))[0]
                for each in _ROUGH_ROWS
            ]
            options.append([_rate(subset, dictionary, ()) for subset in subsets])
        cuts = np.array(self.cuts)
        starts = [courses.path(s, cuts, courses.times[cuts], smooth=smooth) for s in self.states]
        for rates in [*zip(*options, strict=True), [()] * count]:
            self._try(rates, np.column_stack(starts))

    def _grow(self, parent: Candidate) -> None:
        """Proposals about a fit: other sums for one equation, and the best for all at once."""
        curve, model = parent.curve, shooting.system_of(parent.curve)
        grid = Grid(self.courses, self.states, self.cuts, self.sample)
        x = self._variables(grid, self.integrator.solve(model, curve.values, *grid.nodes)[:, 0])
        if not np.isfinite(x).all():
            return
        names = self.states + self.inputs
        points = dict(zip(names, x, strict=True)) | shooting.constants_of(curve)
        slopes = [derivatives(rate, points, self.states)[1] for rate in model.expression]
        response = LinearResponse(grid, np.transpose(slopes, (2, 0, 1)))
        dictionary = Dictionary(names, x)
        values, weights = dictionary.values(x), self.sample.weights[:, None]
        together, starts = list(parent.rates), shooting.origins_of(curve)
        for state, rate in enumerate(parent.rates):
            others = [a for at, r in enumerate(parent.rates) if at != state for _, a in r]
            present = list({a.expression: a for a in (*(a for _, a in rate), *others)}.values())
            shared = {addend.expression for addend in others}
            costs = [COEFFICIENT_COST if a.expression in shared else a.cost for a in present]
            known = [evaluate(a.expression, points) for a in present]
            own_rate = evaluate(model.expression[state], points)
            table = response.to_terms(state, np.column_stack([own_rate, *known, values])) * weights
            table[:, 0] += curve.residuals
            # The starting states and the other equations' constants may follow any change.
            own = {symbol.name for symbol in model.expression[state].free_symbols}
            free = curve.jacobian[:, [name not in own for name in model.parameters]]
            basis = orth(free / (np.linalg.norm(free, axis=0) + 1e-300))
            table -= basis @ (basis.T @ table)
            every = np.append(costs, dictionary.costs)
            freedom = len(self.sample) - len(self.cuts) * len(self.states)
            subsets = best_subsets(table[:, 1:], table[:, 0], every, freedom)[:_PROPOSALS]
            if (rough := _independent_rows(curve)) < freedom / 2:
                subsets[1:] = best_subsets(table[:, 1:], table[:, 0], every, rough)[:_PROPOSALS]
            best = parent
            for subset in subsets:
                rates = list(parent.rates)
                rates[state] = _rate(subset, dictionary, present)
                if (tried := self._try(rates, starts)) and tried.length < best.length:
                    best, together[state] = tried, tried.rates[state]
        self._try(together, starts)

    def _try(self, rates: Sequence[Rate], starts: Array) -> Candidate | None:
        shape = _shape(rates)
        if known := next((each for each in self.pool if each.shape == shape), None):
            return known
        taken = [*self.courses.columns, self.courses.time]
        free = (f"c{n}" for n in itertools.count(1) if f"c{n}" not in taken)
        constants: dict[str, float] = {}
        addends = []
        for rate in rates:
            terms = []
            for size, addend in rate:
                constants[name := next(free)] = abs(size)
                form, inner = named_constants(addend.expression, free)
                terms.append((addend.cost, int(math.copysign(1, size)) * sympy.Symbol(name) * form))
                constants |= inner
            addends.append(tuple(terms))
        sums = (sympy.Add(*(form for _, form in terms)) for terms in addends)
        equations = dict(zip(self.states, sums, strict=True))
        system = System.of(equations, SEARCH, constants=tuple(constants), searched=True)
        curve = shooting.shoot(system, self.cuts, constants, starts, self.sample, self.integrator)
        if len(curve.values) >= len(self.sample) and constants:
            return None
        candidate = Candidate(curve.polished(rough=True, steps=15), tuple(addends))
        if not candidate.curve.rss < math.inf:
            return None

        self.pool = sorted([*self.pool, candidate], key=lambda each: each.length)
        return candidate

    def _settle(self) -> None:
        """Give the leaders the errors and the longest pieces that the best fit bears out."""
        best = self.pool[0].curve.polished(rough=True)
        if self.errors != "stated":
            errors = shooting.likeliest_errors(best, relative=self.errors == "relative")
            best = best.on(errors, rough=True)
        if _independent_rows(best) > len(self.sample) / 2:
            best = shooting.lengthened(best, _JOINING)
        cuts = list(shooting.system_of(best).cuts)
        self.sample, starts = best.sample, shooting.origins_of(best)
        leaders = [replace(self.pool[0], curve=best)]
        for each in self.pool[1:_KEPT]:
            model, constants = shooting.system_of(each.curve), shooting.constants_of(each.curve)
            own = shooting.origins_of(each.curve) if cuts == self.cuts else starts
            curve = shooting.shoot(model, cuts, constants, own, self.sample, self.integrator)
            leaders.append(replace(each, curve=curve.polished(rough=True, steps=6)))
        self.cuts = cuts
        fitted = (each for each in leaders if each.curve.rss < math.inf)
        self.pool = sorted(fitted, key=lambda each: each.length)


def _rate(subset: Subset, dictionary: Dictionary, present: Sequence[Addend]) -> Rate:
    terms = []
    for at, size in zip(subset.chosen, subset.coefficients.tolist(), strict=True):
        factor, addend = (
            (1, present[at]) if at < len(present) else dictionary.addend(at - len(present))
        )
        terms.append((size * factor, addend))
    return tuple(terms)


def _shape(rates: Sequence[Rate]) -> tuple[frozenset[sympy.Expr], ...]:
    """The terms of each equation, with their inner numbers to the nearest factor of three."""

    def coarse(expression: sympy.Expr) -> sympy.Expr:
        numbers = expression.atoms(sympy.Float)
        swaps = {n: sympy.Symbol(f"{n > 0} {round(math.log(abs(n) or 1, 3))}") for n in numbers}
        return expression.xreplace(swaps)

    return tuple(frozenset(coarse(addend.expression) for _, addend in rate) for rate in rates)


def _independent_rows(curve: Curve) -> float:
    """How many independent readings the residuals are worth, by their autocorrelation at lag 1."""
    alike = max(shooting.serial_correlation(curve), 0)
    return max(len(curve.sample) * (1 - alike) / (1 + alike) / (1 + 4 * alike), _ROUGH_ROWS[0])
