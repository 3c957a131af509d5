"""Shortens a fitted form: drops what it does not need and snaps numbers to simple values."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from workbench.laws.search import forms
from workbench.laws.search.algebra import ODD, normalised, product, rewrites
from workbench.laws.search.forms import (
    Factor,
    Form,
    Function,
    Term,
    cost,
    substitute,
    walk,
    with_factor,
    with_free_outer,
)
from workbench.laws.search.kernel import TERM, Array
from workbench.laws.search.problem import EXACT, Fit, Problem, Tape, precision_cost
from workbench.laws.search.writing import exact_number

_NEARLY_LINEAR = (*ODD, Function.ERF, Function.EXP)
_PRECISE = 1e-7
"""A coefficient known this well may be recognised as a fraction or a multiple of π."""


def simplify(problem: Problem, fit: Fit, rows: float, *, thorough: bool = True) -> Fit:
    """The shortest description within reach, counting the residuals as `rows` independent ones."""
    for _ in range(8):
        before = fit
        if thorough:
            fit = _pruned(problem, fit, rows)
        fit = _snapped(problem, fit, rows, patience=6 if thorough else 2)
        if not thorough:
            break
        fit = _rewritten(problem, fit, rows)
        if fit is before:
            break
    return fit


def rounded(form: Form) -> Form:
    """The form with every exponent forced to a whole or half number, whatever that costs."""
    tape = Tape.of(form)
    whole = np.round(tape.values)
    near = np.where(np.abs(tape.values - whole) < 0.36, whole, np.round(2 * tape.values) / 2)
    loose = tape.free & ~tape.coefficients
    loose[tape.nodes[tape.nodes[:, 0] != TERM, 2]] = False  # the powers of factors stay free
    values = np.where(loose, near, tape.values)
    return normalised(replace(tape, values=values, free=tape.free & ~loose).read()) or form


def removals(problem: Problem, form: Form) -> Iterator[Form]:
    """The form without one of its terms or factors, or with a function that hardly bends."""
    for path, term in walk(form):
        if shorter := normalised(substitute(form, path)):
            yield shorter
        for place, factor in enumerate(term.factors):
            alone = (forms.number(1, problem.inputs).times(factor),)
            typical = float(np.median(problem.values(alone)))
            yield normalised(substitute(form, path, with_factor(term, place).scaled(typical or 1)))
            if terms := _limit(problem, with_factor(term, place), factor):
                yield normalised(substitute(form, path, *terms))


def _limit(problem: Problem, rest: Term, factor: Factor) -> Form:
    """What `rest` times a factor tends to, if the factor is only used where it hardly bends."""
    function, argument = factor.function, factor.argument
    one = forms.number(1, problem.inputs, free=False)
    if function in _NEARLY_LINEAR and np.abs(problem.values(argument)).max() < 0.3:
        if function is Function.EXP:
            return tuple(product(rest, part) for part in (one, *argument))
        return (rest.times(factor._replace(function=Function.BRACKET)),)
    if function is Function.BRACKET and len(argument) == 2:  # u - 1 is log(u) if u stays near 1
        ratio = product(argument[1], argument[0], -1).scaled(-1)
        if np.abs(problem.values((ratio,)) - 1).max() < 0.1:
            log = Factor(Function.LOG, (ratio,), factor.power)
            return (product(rest, argument[0].scaled(-1), factor.power).times(log),)
    return ()


def _pruned(problem: Problem, fit: Fit, rows: float) -> Fit:
    while True:
        shorter = [
            problem.fit(with_free_outer(form), 25) for form in removals(problem, fit.form) if form
        ]
        best = min(shorter, key=lambda each: each.length(rows), default=fit)
        if not best.length(rows) < fit.length(rows):
            return fit
        fit = best


def _rewritten(problem: Problem, fit: Fit, rows: float) -> Fit:
    options = sorted(filter(None, rewrites(fit.form)), key=cost)
    problem.work += 150 * len(options)
    best = fit
    for form in options[:4]:
        if cost(form) < fit.cost + forms.FREE_COEFFICIENT_COST + 1:
            other = _snapped(problem, problem.fit(form, 20), rows, patience=1)
            if other.length(rows) < best.length(rows) - 0.01:
                best = other
    return best


def _snapped(problem: Problem, fit: Fit, rows: float, patience: int) -> Fit:
    """Fix free numbers, most certain first: several at once if that holds, or else fewer."""
    refused: set[tuple[int, float]] = set()
    while fit.error < math.inf and len(refused) < patience:
        tape = Tape.of(fit.form)
        plan = _plan(problem, tape, max(fit.error, EXACT), rows, refused)
        if not plan:
            break
        count = len(plan)
        while count:
            trial = _fixed(problem, tape, plan[:count])
            if trial.length(rows) < fit.length(rows) or (
                not fit.real and trial.error < 2 * fit.error
            ):
                fit = trial
                break
            count //= 2
        else:
            refused.add(plan[0][:2])
    return fit


def _fixed(problem: Problem, tape: Tape, plan: list[tuple[int, float, Array]]) -> Fit:
    values, free = plan[-1][2].copy(), tape.free.copy()
    for place, value, _ in plan:
        values[place], free[place] = value, False
    form = normalised(replace(tape, values=values, free=free).read())
    return problem.fit(form, 30) if form else Fit(tape.form, math.inf, False)


def _plan(
    problem: Problem, tape: Tape, error: float, rows: float, refused: set[tuple[int, float]]
) -> list[tuple[int, float, Array]]:
    """Snaps that pay to first order, each with where it should leave the other numbers.

    The numbers are taken as jointly normal, and conditioned on each snap in turn, as in Hassibi and
    Stork's optimal brain surgeon (1993). A snap is a place, its value, and all values after it.
    """
    jacobian = problem.slopes(tape).jacobian
    places = np.flatnonzero(tape.free)
    sizes = np.linalg.norm(jacobian, axis=1) + error * 1e-3
    if not len(places) or not np.isfinite(sizes).all():
        return []
    left, singular, _ = np.linalg.svd(jacobian / sizes[:, None], full_matrices=False)
    # The covariance is root @ root.T; conditioning the root keeps it positive.
    root = left / (singular + 1e-10) / sizes[:, None] * error * math.sqrt(problem.rows / rows)
    logged = tape.coefficients[places]
    signs = np.sign(tape.values[places])
    now = np.where(logged, np.log(np.abs(tape.values[places]) + 1e-300), tape.values[places])
    waiting, plan = set(range(len(places))), []
    while waiting and np.isfinite(now).all():
        spreads = (np.linalg.norm(root, axis=1) + 1e-300).tolist()
        options = []
        for slot in waiting:
            at, spread = float(now[slot]), spreads[slot]
            for goal, saving in (_coefficients if logged[slot] else _exponents)(at, spread):
                value = float(signs[slot] * math.exp(goal)) if logged[slot] else goal
                loss = rows / 2 * math.log1p(min(abs(goal - at) / spread, 1e9) ** 2 / rows)
                gain = saving + precision_cost(error, rows) - loss
                if gain > 0 and (int(places[slot]), value) not in refused:
                    options.append((gain - 2 * abs(goal - at) - min(spread, 2), slot, goal, value))
        problem.work += 30 + 5 * len(waiting)
        if not options:
            break
        _, slot, goal, value = max(options)
        direction = root[slot] / spreads[slot]
        now = now + root @ direction * (goal - now[slot]) / spreads[slot]
        root = root - np.outer(root @ direction, direction)
        values = tape.values.copy()
        values[places] = np.where(logged, signs * np.exp(np.clip(now, -600, 600)), now)
        plan.append((int(places[slot]), value, values))
        waiting.remove(slot)
    return plan


def _exponents(value: float, spread: float) -> list[tuple[float, float]]:
    goals = {0.0, math.copysign(1, value), float(round(value)), round(2 * value) / 2}
    if spread < 0.01:
        goals |= {round(parts * value) / parts for parts in (3, 4)}
    if spread < 0.004:
        goals |= {round(value, 1), math.copysign(math.e, value)}
    if spread < _PRECISE and (exact := exact_number(value, 10 * spread)) is not None:
        goals.add(float(exact))
    return [(goal, forms.FREE_EXPONENT_COST - forms.exponent_cost(goal)) for goal in goals]


def _coefficients(log: float, spread: float) -> list[tuple[float, float]]:
    goals = [(0.0, forms.FREE_COEFFICIENT_COST)] if abs(log) < 1 else []
    if spread < 0.005:  # between degrees and radians
        goals.append((math.copysign(math.log(180 / math.pi), log), 2.5))
    if spread < _PRECISE and abs(log) < 10:
        exact = exact_number(math.exp(log), 10 * spread)
        if exact is not None:
            goals.append((math.log(exact), forms.FREE_COEFFICIENT_COST - forms.coefficient_cost(2)))
    return goals
