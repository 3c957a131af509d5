"""From readings to a front of laws: the searches to run, and the work that each may do."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from workbench.core.progress import progress
from workbench.expressions.sample import asinh_residuals
from workbench.laws.noise import isolated_outliers, likeliest_scale, measured_noise, opening_scale
from workbench.laws.readings import Readings
from workbench.laws.search.best_first import Search, at_noise
from workbench.laws.search.findings import Findings
from workbench.laws.search.forms import Form, cost, number, shape
from workbench.laws.search.kernel import Array
from workbench.laws.search.problem import Fit, Problem, Tape
from workbench.laws.search.reduction import reductions
from workbench.laws.search.simplify import simplify

WORK = 14e6
"""The most arithmetic that a search at effort 1 does. Most laws need a small part of it."""
PILOT_ROWS = 72
SEARCH_ROWS = 220
FITTING_ROWS = 3000
_PILOT, _REDUCED, _MAIN, _RESCALED = 0.05, 0.35, 0.3, 0.3
"""The shares of the work for a pilot search, in fewer variables, in full, and on another scale."""


def regress(
    readings: Readings,
    *,
    effort: float = 1.0,
    starts: Sequence[Form] = (),
    patience: int = 8,
) -> Findings:
    """Search for y = f(x). The readings are finite and not zero.

    `starts` are forms from an earlier search, the best first. `patience` is how many forms in a
    row may fail to improve on a law that leaves only noise.
    """
    order = np.random.default_rng(0).permutation(len(readings))[:FITTING_ROWS]
    x, y, work = readings.x[:, order], readings.y[order], WORK * effort
    with np.errstate(all="ignore"), _threads().limit(limits=1), progress("Searching", 3) as advance:
        search = None
        if starts:
            x, y = _without_outliers(x, y, starts[:1])
            search = _start(x, y, _scale_for(x, y, starts), SEARCH_ROWS, starts)
        if search is None or not search.settled:
            search = _pilot_search(x, y, work, starts, patience)
            everything, found = len(y), _best_forms(search)
            x, y = _without_outliers(x, y, found)
            if len(y) < everything:
                search = _pilot_search(x, y, work, found, patience)
            search = _extended(x, y, search, work, patience)
        advance(1)
        search.run(_MAIN * work, patience)
        found = _best_forms(search)
        advance(1)
        if not search.exact and not search.noisy and effort > 0.15:
            # Relative errors hide a law that touches zero; absolute ones hide its tails.
            middle = float(np.median(np.abs(y)))
            other = middle if search.problem.scale < middle / 5 else middle / 30
            second = _start(x, y, other, PILOT_ROWS + 4 * len(x), found[:1])
            second.seed()
            second.run(_RESCALED * work, patience)
            found = [*_best_forms(second), *found]
        advance(1)
        return _final_fits(Readings(readings.names, x, y), search.problem.scale, found)


def _pilot_search(x: Array, y: Array, work: float, starts: Sequence[Form], patience: int) -> Search:
    """A short search on some of the rows, which is all that most laws need."""
    search = _start(x, y, opening_scale(y), PILOT_ROWS + 4 * len(x), starts)
    if not search.exact:
        search.seed()
    search.run(_PILOT * work, min(patience, 2))
    return search


def _extended(x: Array, y: Array, search: Search, work: float, patience: int) -> Search:
    """Try fewer variables; then, if there is noise, move to more rows and the scale that suits."""
    if not search.noisy:
        _reduce(search, _REDUCED * work, patience // 2)
    if search.exact or not (search.noisy or (search.noise or 0) > 1e-9):
        return search
    found, scouted = _best_forms(search), search.problem
    scale = _scale_for(x, y, found)
    if scale != scouted.scale or len(y) > scouted.rows:
        search = _start(x, y, scale, SEARCH_ROWS, found)
    if scale != scouted.scale and not search.noisy:
        search.seed()
    return search


def _without_outliers(x: Array, y: Array, forms: Sequence[Form]) -> tuple[Array, Array]:
    """Leave out the few readings that are far off the form which suits the rest best."""
    problem = Problem(x, y, _scale_for(x, y, forms) if len(forms) == 1 else opening_scale(y))

    def robust_length(form: Form) -> float:
        errors = asinh_residuals(y, problem.values(form), problem.scale)
        return math.log(np.median(np.abs(errors)) + 1e-9) + cost(form) / 8

    form, kept = min(forms, key=robust_length), np.ones(len(y), bool)
    # A long form is an approximation, and near a zero good readings look like outliers.
    suspect = (cost(form) < 50) & (np.abs(y) > np.median(np.abs(y)) / 20)
    for _ in range(3):
        kept = ~(
            suspect & isolated_outliers(x, asinh_residuals(y, problem.values(form), problem.scale))
        )
        if kept.all():
            break
        form = Problem(x[:, kept], y[kept], problem.scale).fit(problem.with_free_numbers(form)).form
    return x[:, kept], y[kept]


@cache
def _threads() -> ThreadpoolController:
    """The matrices are small, and one thread makes the sums repeat to the last digit."""
    return ThreadpoolController()


def _scale_for(x: Array, y: Array, forms: Sequence[Form]) -> float:
    """The scale that suits the noise around the first form."""
    problem = Problem(x, y, opening_scale(y))
    fit = problem.fit(forms[0], 20)
    return likeliest_scale(y, problem.values(fit.form)) if 1e-9 < fit.error < 9 else problem.scale


def _constant(y: Array, inputs: int) -> Form:
    return (number(float(np.median(y)) or float(y[0]), inputs),)


def _start(x: Array, y: Array, scale: float, rows: int, starts: Sequence[Form]) -> Search:
    noise = measured_noise(x, y, scale)
    search = Search(Problem(x[:, :rows], y[:rows], scale), noise.level if noise else None)
    search.adopt([*starts, _constant(y, len(x))])
    return search


def _reduce(search: Search, work: float, patience: int, depth: int = 2) -> bool:
    """Search again in fewer variables, if the best approximation so far allows it."""
    best = search.best
    options = list(reductions(search.problem, best)) if best and depth and not search.exact else []
    for reduction in options:
        if search.exact or (smaller := reduction.apply(search.problem)) is None:
            continue
        inner, share = Search(smaller, search.noise), work / len(options)
        inner.seed()
        done = inner.run(0.25 * share, patience) and inner.exact
        # A reduction that was mistaken leaves the readings scattered, and earns no more work.
        sound = best and inner.best and inner.best.error < max(30 * best.error, 1e-3)
        if sound and not done and not _reduce(inner, 0.5 * share, patience, depth - 1):
            inner.run(0.75 * share, patience)
        search.adopt([reduction.lift(form) for form in _best_forms(inner)[:6]])
    return search.exact


def _best_forms(search: Search) -> list[Form]:
    """The best forms of several shapes, then shorter ones that are good for their length."""
    rows = search.problem.rows
    fits = sorted(search.pool, key=lambda fit: fit.length(rows))
    by_shape: dict[str, list[Form]] = {}
    for fit in fits[:80]:
        alike = by_shape.setdefault(shape(fit.form), [])
        if len(alike) < 2 and len(by_shape) <= 9:
            alike.append(fit.form)
    leaders = [form for alike in by_shape.values() for form in alike]
    shortest = fits[0].cost if fits else 0
    for fit in fits:
        if fit.cost < shortest - 5:
            leaders.append(fit.form)
            shortest = fit.cost
    return list(dict.fromkeys(leaders))


def _with_free_odd_exponents(form: Form) -> Form:
    """An exponent that was only held for screening must be fitted, or earn its snapping."""
    tape = Tape.of(form)
    odd = ~tape.coefficients & (2 * tape.values % 1 != 0)
    return replace(tape, free=tape.free | odd).read()


def _final_fits(readings: Readings, scale: float, forms: Sequence[Form]) -> Findings:
    """Fit the leaders to every reading, weighted as the noise deserves, and simplify them."""
    x, y, rows = readings.x, readings.y, len(readings)
    problem = Problem(x, y, scale)
    forms = [*map(_with_free_odd_exponents, forms), _constant(y, len(x))]
    fits = sorted((problem.fit(form) for form in forms), key=lambda fit: fit.length(rows))
    if not fits[0].exact:
        problem = Problem(x, y, likeliest_scale(y, problem.values(fits[0].form)))
        fits = sorted((problem.fit(f.form) for f in fits), key=lambda fit: fit.length(rows))
    simple = [
        simplify(problem, fit, rows, thorough=rank < (1 if fits[0].exact else 4))
        for rank, fit in enumerate(fits)
        if fit.error < math.inf
    ]
    simple.sort(key=lambda fit: fit.length(rows))
    if not simple[0].exact:  # snapping hides doubt, so the best law is its own rival unsnapped
        simple.append(problem.fit(problem.with_free_numbers(simple[0].form)))
    distinct: dict[float, Fit] = {}
    for fit in sorted(simple, key=lambda fit: fit.length(rows)):
        if fit.real:
            distinct.setdefault(0 if fit.exact else round(math.log(fit.error), 5), fit)
    ranked = tuple(distinct.values())
    noise = measured_noise(x, y, problem.scale)
    settled = at_noise(problem, ranked[0], noise.level if noise else None)
    return Findings(problem, tuple(readings.names), ranked, settled)
