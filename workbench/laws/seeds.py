"""Where a search starts: forms that linear algebra can find once an outer function is undone."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from workbench.laws.algebra import product, tidy
from workbench.laws.blocks import Library, Table, tabulate
from workbench.laws.forms import Factor, Form, Function, Term, monomial, number
from workbench.laws.kernel import Array, Flags
from workbench.laws.problem import Problem

F = Function
MOST_TERMS = 7


@dataclass(frozen=True)
class View:
    """Readings with an outer function undone, the weight of each, and how to do it again."""

    values: Array
    weights: Array
    wrap: Callable[[Form], Form]
    algebraic: bool = True


def views(problem: Problem) -> Iterator[View]:
    y, inputs = problem.y, problem.inputs
    sign, size = float(np.sign(np.median(y))) or 1.0, np.abs(y)
    spread = np.hypot(y, problem.scale)

    def outer(function: Function, power: float = 1.0, by: float = sign) -> Callable[[Form], Form]:
        return lambda form: (number(by, inputs).times(Factor(function, form, power)),)

    yield View(y, 1 / spread, lambda form: form)
    if (sign * y > 0).all():
        for power in (-1, 2, -2, 0.5):
            values = size**power
            yield View(values, size / values / spread, outer(F.BRACKET, 1 / power))
        yield View(np.log(size), size / spread, outer(F.EXP))
    for unit in (1, 180 / math.pi):
        angle = y / unit
        if 0.3 < np.abs(angle).max() <= math.pi:
            for function, values, slope in (
                (F.ASIN, np.sin(angle), np.cos(angle)),
                (F.ACOS, np.cos(angle), np.sin(angle)),
                (F.ATAN, np.tan(angle), np.cos(angle) ** -2),
            ):
                weights = unit / (np.abs(slope) + 0.05) / spread
                yield View(values, weights, outer(function, by=unit), False)
    if size.max() < 30:
        yield View(np.exp(y), np.exp(-y) / spread, outer(F.LOG, by=1), False)


def envelope(problem: Problem, values: Array, *factors: Factor) -> Term:
    """The monomial which, times the factors, is closest to `values` on a log scale."""
    inputs = problem.inputs
    rest = values / problem.values((number(1, inputs).times(*factors),))
    usable = np.isfinite(rest) & (rest != 0) & (problem.x != 0).all(axis=0)
    if usable.sum() < 2:
        return number(1, inputs).times(*factors)
    logs, target = problem.logs[:, usable], np.log(np.abs(rest[usable]))
    centres = logs.mean(axis=1)
    exponents = np.linalg.lstsq(logs.T - centres, target - target.mean(), rcond=1e-9)[0]
    exponents = np.where(problem.positive, exponents, np.maximum(np.round(exponents), 0))
    size = float(np.exp(np.mean(target - exponents @ logs)))
    signs = np.prod(problem.signs[exponents % 2 != 0][:, usable], axis=0) * np.sign(rest[usable])
    return monomial(size if signs.sum() >= 0 else -size, exponents).times(*factors)


def simple_seeds(library: Library) -> Iterator[Form]:
    """A constant, a power law, and power laws with a factor that accounts for changes of sign."""
    problem = library.problem
    yield (number(float(np.median(problem.y)) or 1.0, problem.inputs),)
    atoms = [factors for factors, _ in library.atoms]
    for view in views(problem):
        if view.values is problem.y or not view.algebraic:
            for factors in atoms:
                yield view.wrap((envelope(problem, view.values, *factors),))
    yield from _logarithms(problem)
    for factor in _crossings(problem):
        yield (envelope(problem, problem.y, factor),)


def _logarithms(problem: Problem) -> Iterator[Form]:
    """A multiple of the logarithm of a monomial, or a power of that."""
    design = np.vstack([np.ones(problem.rows), problem.logs[problem.positive]])
    for power in (1, -1, 2, -2) if (problem.y > 0).all() else (1,):
        slopes, _ = _least_squares(design, problem.y ** (1 / power))
        size = float(max(slopes[1:], key=abs, default=0))
        if size and abs(slopes[0] / size) < 200:
            exponents = np.zeros(problem.inputs)
            exponents[problem.positive] = slopes[1:] / size
            inner = monomial(math.exp(slopes[0] / size), exponents)
            outer = number(float(np.float64(size) ** power), problem.inputs)
            yield (outer.times(Factor(F.LOG, (inner,), float(power))),)


def exponential_seeds(problem: Problem) -> Iterator[Form]:
    """For one input: short ratios of polynomials in x and exp(k·x), at the rates that suit best."""
    x = problem.x[0]
    if problem.inputs > 1 or not np.ptp(x):
        return
    rates = np.geomspace(0.3, 60, 36) / np.ptp(x)
    rates = np.concatenate([-rates[::-1], rates])
    growth = np.exp(np.outer(rates, x - np.median(x)))
    weights, found = 1 / np.hypot(problem.y, problem.scale), []
    for top, bottom in itertools.product(_TOPS, _BOTTOMS):
        parts = [x**a * growth**b for a, b in top] + [
            -problem.y * x**a * growth**b for a, b in bottom
        ]
        columns = np.stack(parts, axis=2) * weights[:, None]
        norms = np.linalg.norm(columns, axis=1, keepdims=True)
        if not np.isfinite(columns / norms).all() or problem.rows < 2 * len(parts):
            continue
        _, singular, rows = np.linalg.svd(columns / norms, full_matrices=False)
        problem.work += 2000
        misfit = singular[:, -1] / singular[:, -2]
        dips = 1 + np.flatnonzero((misfit[1:-1] < misfit[:-2]) & (misfit[1:-1] <= misfit[2:]))
        for at in dips[np.argsort(misfit[dips])[: 1 + (len(parts) < 5)]]:
            terms = [
                monomial(size * np.exp(-b * rates[at] * np.median(x)), (a,)).times(
                    *[Factor(F.EXP, (monomial(b * rates[at], (1,)),))] * bool(b)
                )
                for (a, b), size in zip(top + bottom, rows[at, -1] / norms[at, 0], strict=True)
            ]
            above, below = tuple(terms[: len(top)]), tuple(terms[len(top) :])
            found.append((singular[at, -1] * 4 ** len(parts), _ratio(problem, above, below)))
    yield from (form for _, form in sorted(found, key=lambda pair: pair[0])[:14])


# The powers of x and of exp(k·x) in each term of a short polynomial in the two.
_ONE, _X, _E, _XE = (0, 0), (1, 0), (0, 1), (1, 1)
_TOPS = ((_ONE, _E), (_ONE, _X), (_ONE, _E, (0, 2)), (_ONE, _E, (0, -1)), (_ONE, _X, _E, _XE))
_BOTTOMS = ((_ONE,), (_X,), (_ONE, _E), (_X, _XE), ((2, 0), (2, 1)), (_ONE, _E, (0, -1)))


def _ratio(problem: Problem, top: Form, bottom: Form) -> Form:
    """top / bottom, with each bracket led by a 1 so that no number in it is redundant."""
    term = number(1, problem.inputs)
    for part, power in ((top, 1.0), (bottom, -1.0)):
        lead = part[0]._replace(factors=())
        inner = [product(each, lead, -1) for each in part]
        inner[0] = number(1, problem.inputs, free=False).times(*part[0].factors)
        term = product(term, lead, power).times(Factor(F.BRACKET, tuple(inner), power))
    return tidy((term,))


def product_seeds(library: Library) -> Iterator[Form]:
    """Products of factors with no number to fit, such as (a - b) / log(a / b): linear in logs."""
    problem = library.problem
    one = number(1, problem.inputs, free=False)
    factors, columns = [], []
    for row, u in zip(*tabulate(problem, library.arguments(60)), strict=True):
        unit, half = monomial(1, row, free=False), monomial(0.5, row)
        options = [
            (Factor(F.SIN, (unit,)), np.sin(u)),
            (Factor(F.COS, (unit,)), np.cos(u)),
            (Factor(F.SIN, (half,)), np.sin(u / 2)),
            (Factor(F.LOG, (one, unit)), np.log1p(u)),
        ]
        if row[np.flatnonzero(row)[0]] > 0 or any(problem.signed):  # 1/u would give the same
            options += [
                (Factor(F.BRACKET, (one, unit)), 1 + u),
                (Factor(F.BRACKET, (one, unit.scaled(-1))), 1 - u),
                (Factor(F.LOG, (unit,)), np.log(u)),
            ]
        for factor, values in options:
            if np.isfinite(values).all() and values.all():
                factors.append((factor, bool((values > 0).all())))
                columns.append(np.log(np.abs(values)))
    if not columns:
        return
    powers = np.vstack([np.ones(problem.rows), problem.logs])
    basis = np.linalg.svd(powers, full_matrices=False)[2]
    table, target = (
        v - v @ basis.T @ basis for v in (np.array(columns), np.log(np.abs(problem.y)))
    )
    view = View(target, np.ones(problem.rows), lambda form: form)
    for chosen, sizes in _sparse_sums(Table(problem, table), view, 4):
        found = [
            factors[at][0]._replace(
                power=size if factors[at][1] else round(size), free=factors[at][1]
            )
            for at, size in zip(chosen, sizes.tolist(), strict=True)
        ]
        if np.abs(sizes).max() < 8:
            yield tidy((envelope(problem, problem.y, *found),))


def _crossings(problem: Problem) -> Iterator[Factor]:
    """Factors that vanish where the readings change sign, or might touch zero."""
    inputs, above = problem.inputs, problem.y > 0
    one, units = number(1, inputs, free=False), np.eye(inputs)
    if inputs <= 6:
        for a, b in itertools.combinations(units, 2):
            gap = (monomial(1, a, free=False), monomial(-1, b))
            values = problem.values(gap)
            if values.min() < 0 < values.max():
                yield Factor(F.BRACKET, gap, 2.0 if above.all() else 1.0)
    if above.all() or not above.any():
        return
    slopes = _boundary(problem.x, above)
    plane = [monomial(slope, row) for slope, row in zip(slopes[1:], units, strict=True)]
    yield Factor(F.BRACKET, (number(slopes[0], inputs), *plane))
    if any(problem.positive):
        slopes = _boundary(problem.logs[problem.positive], above)
        slopes = slopes / (np.abs(slopes[1:]).max() or 1)
        for way in (1, -1, 2, -2):
            exponents = np.zeros(inputs)
            exponents[problem.positive] = way * slopes[1:]
            ratio = monomial(float(np.exp(way * slopes[0])), exponents)
            yield Factor(F.BRACKET, (one, ratio.scaled(-1)))
            if way == 1:
                yield Factor(F.LOG, (ratio,))


def _boundary(features: Array, above: Flags) -> Array:
    """The intercept and slopes of a logistic regression."""
    centres, spreads = features.mean(axis=1), features.std(axis=1) + 1e-300
    design = np.vstack([np.ones(len(above)), (features - centres[:, None]) / spreads[:, None]])
    slopes = np.zeros(len(design))
    for _ in range(12):
        chance = 0.5 + 0.5 * np.tanh(slopes @ design / 2)
        curvature = (design * chance * (1 - chance)) @ design.T + 1e-3 * np.eye(len(design))
        slopes += np.linalg.solve(curvature, design @ (above - chance) - 1e-3 * slopes)
    plain = slopes[1:] / spreads
    return np.array([slopes[0] - plain @ centres, *plain])


def linear_seeds(library: Library) -> Iterator[Form]:
    """Short sums of monomials, and ratios of polynomials, under each outer function."""
    usable = [
        view
        for view in views(library.problem)
        if view.algebraic and np.isfinite(view.values * view.weights).all()
    ]
    yield from _sums(library, library.atoms[1:], 40, usable)
    if 1 < library.problem.inputs <= 5:
        yield from _sums(library, library.atoms[1:] + library.compounds, 19, usable[:2])
    for view in usable:
        for form in _ratios(library, view):
            yield tidy(view.wrap(form))


def _sums(
    library: Library, atoms: list[tuple[tuple[Factor, ...], Array]], simplest: int, each: list[View]
) -> Iterator[Form]:
    """Sums whose terms are a monomial, or one of the `simplest` monomials times an atom."""
    rows, values = library.exponents, library.monomials.values
    terms: list[tuple[Array, tuple[Factor, ...]]] = [(row, ()) for row in rows]
    terms += [(row, factors) for factors, _ in atoms for row in rows[:simplest]]
    columns = np.vstack([values, *(values[:simplest] * atom for _, atom in atoms)])
    table = Table(library.problem, columns)
    for view in each:
        for chosen, sizes in _sparse_sums(table, view):
            parts = zip(chosen, sizes, strict=True)
            yield view.wrap(
                tuple(monomial(c, terms[at][0]).times(*terms[at][1]) for at, c in parts)
            )


def _sparse_sums(
    table: Table, view: View, most: int = MOST_TERMS
) -> Iterator[tuple[list[int], Array]]:
    """Forward selection, in which each new column lets the earlier ones be chosen again."""
    target = view.values * view.weights
    prior = 1 + 0.02 * np.log1p(np.arange(len(table.values)))

    def best_beside(kept: list[int]) -> tuple[int, float]:
        basis = np.linalg.qr((table.values[kept] * view.weights).T)[0].T
        left = target - basis.T @ (basis @ target)
        errors = np.maximum(left @ left - table.gains(view.weights, basis, left)[0], 0)
        at = int(((errors + 1e-14 * (left @ left)) * prior).argmin())
        return at, float(errors[at])

    chosen: list[int] = []
    for count in range(1, min(most, len(target) // 3) + 1):
        at, error = best_beside(chosen)
        chosen.append(at)
        for _ in range(2 * (count - 1)):
            at, error = best_beside(chosen[1:])
            chosen = [*chosen[1:], at]
        sizes, _ = _least_squares(table.values[chosen] * view.weights, target)
        if count > 1:
            yield list(chosen), sizes
        if error < 1e-13 * (target @ target):
            return


def _least_squares(columns: Array, target: Array) -> tuple[Array, float]:
    norms = np.linalg.norm(columns, axis=1) + 1e-300
    scaled = np.nan_to_num(columns.T / norms)
    sizes = np.linalg.lstsq(scaled, target, rcond=1e-14)[0]
    return sizes / norms, float(np.linalg.norm(target - scaled @ sizes))


def _ratios(library: Library, view: View) -> Iterator[Form]:
    """Solve P(x) = value × Q(x), which is linear, and thin out the two polynomials.

    Their terms may also hold logarithms, or sines and cosines, if that makes the ratio exact.
    """
    problem = library.problem
    most = int(problem.rows * 0.45)
    families = [library.atoms[:1]]
    for kinds in ((F.LOG, F.ABS), (F.SIN, F.COS)) if view.values is problem.y else ():
        if extra := [
            a
            for a in library.atoms
            if len(a[0]) == 1 == a[0][0].power and a[0][0].function in kinds
        ]:
            families.append(library.atoms[:1] + extra)
    for atoms in families if problem.inputs <= 6 else ():
        for grid in _polynomials(problem.inputs, most // len(atoms)):
            exponents, monomials = tabulate(problem, grid)
            terms = [monomial(1, row).times(*factors) for row in exponents for factors, _ in atoms]
            values = np.array([row * atom for row in monomials for _, atom in atoms])
            columns = np.vstack([values, -values * view.values]) * view.weights
            columns /= np.linalg.norm(columns / np.linalg.norm(columns, axis=1)[:, None], axis=0)
            norms = np.linalg.norm(columns, axis=1)
            columns /= norms[:, None]
            if not np.isfinite(columns).all():
                continue
            if len(atoms) > 1 and np.linalg.svd(columns, compute_uv=False)[-1] > 1e-12:
                continue
            kept, null, exact = _null_vector(problem, columns)
            found = [
                terms[at % len(terms)].scaled(c / norms[at])
                for at, c in zip(kept, null, strict=True)
            ]
            top = tuple(term for at, term in zip(kept, found, strict=True) if at < len(terms))
            bottom = tuple(found[len(top) :])
            if top and bottom:
                yield _ratio(problem, top, bottom)
            if exact:
                break


def _null_vector(problem: Problem, columns: Array) -> tuple[list[int], Array, bool]:
    """The few columns that most nearly cancel, their multiples, and whether they do exactly."""
    kept = list(range(len(columns)))
    triangle = np.linalg.qr(columns.T, mode="r")
    exact, previous = False, (kept, np.zeros(len(kept)))
    while True:
        _, singular, rows = np.linalg.svd(triangle[:, kept], full_matrices=False)
        problem.work += 30 + len(kept) ** 2 * 0.2
        if exact and singular[-1] > 1e-12:
            return (*previous, True)
        exact = singular[-1] <= 1e-12
        if len(kept) <= (2 if exact else 5):
            return kept, rows[-1], exact
        previous = (list(kept), rows[-1])
        if exact and singular[-2] <= 1e-12:  # a common factor: drop the highest power in play
            used = np.linalg.norm(rows[singular <= 1e-12], axis=0) > 1e-4
            half = len(columns) // 2
            drop = max(np.flatnonzero(used), key=lambda at: kept[at] % half)
            del kept[drop]
            continue
        doubt = np.linalg.norm(rows[:-1] / singular[:-1, None], axis=0) + 1e-300
        order = np.argsort(np.abs(rows[-1]) / doubt)
        dropped = set(order[: 1 if exact else max(1, (len(kept) - 8) // 4)].tolist())
        kept = [column for at, column in enumerate(kept) if at not in dropped]


def _polynomials(inputs: int, most: int) -> Iterator[Array]:
    """Ever larger sets of exponents: by total degree, by highest power, and even ones."""
    seen = set()
    for highest, total, step in (
        (1, 1, 1), (1, inputs, 1), (2, 2, 1), (2, 3, 1), (3, 3, 1), (2, 2 * inputs, 1), (4, 4, 1),
        (6, 6, 1), (1, inputs, 2), (2, 3, 2), (2, 2, 0.5), (4, 4, 0.5),
    ):  # fmt: skip
        powers = itertools.product(range(highest + 1), repeat=inputs)
        rows = (
            sorted((row for row in powers if sum(row) <= total), key=sum)
            if highest**inputs < 300
            else []
        )
        if 0 < len(rows) <= most and (key := (tuple(rows), step)) not in seen:
            seen.add(key)
            yield np.array(rows, float) * step
