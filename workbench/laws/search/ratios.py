"""Seeds from implicit equations: a ratio y = P / Q is linear once it is written P - y·Q = 0."""

import itertools
from collections.abc import Iterator

import numpy as np

from workbench.laws.search.algebra import normalised, product
from workbench.laws.search.blocks import Library, tabulate
from workbench.laws.search.forms import Factor, Form, Function, monomial, number
from workbench.laws.search.kernel import Array
from workbench.laws.search.problem import Problem
from workbench.laws.search.transforms import Transform

F = Function
_VANISHES = 1e-12
"""A singular value this small means that the columns cancel exactly."""
Powers = tuple[tuple[int, int], ...]
# The highest power of one input, the highest total degree, and what a degree of one stands for.
_DEGREES = (
    *(
        (*limits, 1.0)
        for limits in [(1, 1), (1, 6), (2, 2), (2, 3), (3, 3), (2, 12), (4, 4), (6, 6)]
    ),
    *((1, 6, 2.0), (2, 3, 2.0), (2, 2, 0.5), (4, 4, 0.5)),
)
# The powers of x and of exp(k·x) in each term of a short polynomial in the two.
_ONE, _X, _E, _XE = (0, 0), (1, 0), (0, 1), (1, 1)
_TOPS = ((_ONE, _E), (_ONE, _X), (_ONE, _E, (0, 2)), (_ONE, _E, (0, -1)), (_ONE, _X, _E, _XE))
_BOTTOMS = ((_ONE,), (_X,), (_ONE, _E), (_X, _XE), ((2, 0), (2, 1)), (_ONE, _E, (0, -1)))


def exponential_seeds(problem: Problem) -> list[Form]:
    """For one input: short ratios of polynomials in x and exp(k·x), at the rates that suit best.

    Without them, Hodgkin and Huxley's rate (V + 40)/(1 - exp(-(V + 40)/10)) is only imitated.
    """
    x = problem.x[0]
    if problem.inputs > 1 or not np.ptp(x):
        return []
    grid = np.geomspace(0.5, 80, 24) / np.ptp(x)
    grid, middle, found = np.concatenate([-grid[::-1], grid]), float(np.median(x)), []
    for top, bottom in itertools.product(_TOPS, _BOTTOMS):
        if problem.rows < 2 * len(top + bottom):
            continue
        misfit, _ = _cancel(problem, top, bottom, grid)
        dips = 1 + np.flatnonzero((misfit[1:-1] < misfit[:-2]) & (misfit[1:-1] <= misfit[2:]))
        for rate in grid[dips[np.argsort(misfit[dips])[:2]]]:
            for step in (0.08, 0.016, 0.003):
                rates = rate * (1 + step * np.arange(-2, 3))
                near, sizes = _cancel(problem, top, bottom, rates)
                rate = rates[near.argmin()]
            terms = [
                monomial(size * np.exp(-b * rate * middle), (a,)).times(
                    *([Factor(F.EXP, (monomial(b * rate, (1,)),))] if b else [])
                )
                for (a, b), size in zip(top + bottom, sizes[near.argmin()], strict=True)
            ]
            form = _ratio(problem, tuple(terms[: len(top)]), tuple(terms[len(top) :]))
            found.append((near.min() * 2 ** len(terms), form))
    return [form for _, form in sorted(found, key=lambda pair: pair[0])[:12]]


def _cancel(problem: Problem, top: Powers, bottom: Powers, rates: Array) -> tuple[Array, Array]:
    """By total least squares, how nearly top - y × bottom can vanish, and with which coefficients.

    They are (rates,) and (rates, terms).
    """
    x, y = problem.x[0], problem.y
    growth = np.exp(np.outer(rates, x - np.median(x)))
    parts = [x**a * growth**b for a, b in top] + [-y * x**a * growth**b for a, b in bottom]
    columns = np.stack(parts, axis=2) / np.hypot(y, problem.scale)[:, None]
    norms = np.linalg.norm(columns, axis=1, keepdims=True)
    _, singular, rows = np.linalg.svd(np.nan_to_num(columns / norms), full_matrices=False)
    problem.work += 60 + 25 * len(rates)
    return np.nan_to_num(singular[:, -1] / singular[:, -2], nan=1), rows[:, -1] / norms[:, 0]


def _ratio(problem: Problem, top: Form, bottom: Form) -> Form:
    """top / bottom, with each bracket led by a 1 so that no number in it is redundant."""
    term = number(1, problem.inputs)
    for part, power in ((top, 1.0), (bottom, -1.0)):
        lead = part[0]._replace(factors=())
        inner = [product(each, lead, -1) for each in part]
        inner[0] = number(1, problem.inputs, free=False).times(*part[0].factors)
        term = product(term, lead, power).times(Factor(F.BRACKET, tuple(inner), power))
    return normalised((term,))


def ratio_seeds(library: Library, transform: Transform) -> Iterator[Form]:
    """Solve P(x) = value × Q(x), which is linear, and thin out the two polynomials.

    Their terms may also hold logarithms, or sines and cosines, if that makes the ratio exact.
    """
    problem = library.problem
    most = int(problem.rows * 0.45)
    families = [library.fixed_factors[:1]]
    for kinds in ((F.LOG, F.ABS), (F.SIN, F.COS)) if transform.values is problem.y else ():
        if extra := [
            a
            for a in library.fixed_factors
            if len(a[0]) == 1 == a[0][0].power and a[0][0].function in kinds
        ]:
            families.append(library.fixed_factors[:1] + extra)
    for fixed in families if problem.inputs <= 6 else ():
        for grid in _polynomials(problem.inputs, most // len(fixed)):
            exponents, monomials = tabulate(problem, grid)
            terms = [monomial(1, row).times(*factors) for row in exponents for factors, _ in fixed]
            values = np.array([row * each for row in monomials for _, each in fixed])
            columns = np.vstack([values, -values * transform.values]) * transform.weights
            columns /= np.linalg.norm(columns / np.linalg.norm(columns, axis=1)[:, None], axis=0)
            norms = np.linalg.norm(columns, axis=1)
            columns /= norms[:, None]
            if not np.isfinite(columns).all():
                continue
            if len(fixed) > 1 and np.linalg.svd(columns, compute_uv=False)[-1] > _VANISHES:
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
    """The few of (columns, rows) that most nearly cancel, their multiples, and if they do exactly.

    It is total least squares by the singular value decomposition, with backward elimination.
    """
    kept = list(range(len(columns)))
    triangle = np.asarray(np.linalg.qr(columns.T, mode="r"))
    exact, previous = False, (kept, np.zeros(len(kept)))
    while True:
        _, singular, rows = np.linalg.svd(triangle[:, kept], full_matrices=False)
        problem.work += 30 + len(kept) ** 2 * 0.2
        if exact and singular[-1] > _VANISHES:
            return (*previous, True)
        exact = singular[-1] <= _VANISHES
        if len(kept) <= (2 if exact else 5):
            return kept, rows[-1], exact
        previous = (list(kept), rows[-1])
        if exact and singular[-2] <= _VANISHES:  # a common factor: drop the highest power in play
            used = np.linalg.norm(rows[singular <= _VANISHES], axis=0) > 1e-4
            half = len(columns) // 2
            drop = max(np.flatnonzero(used), key=lambda at: kept[at] % half)
            del kept[drop]
            continue
        errors = np.linalg.norm(rows[:-1] / singular[:-1, None], axis=0) + 1e-300
        order = np.argsort(np.abs(rows[-1]) / errors)
        dropped = set(order[: 1 if exact else max(1, (len(kept) - 8) // 4)].tolist())
        kept = [column for at, column in enumerate(kept) if at not in dropped]


def _polynomials(inputs: int, most: int) -> Iterator[Array]:
    """Ever larger sets of at most `most` rows of exponents, then even ones and half ones."""
    seen = set()
    for highest, total, step in _DEGREES:
        if (highest + 1) ** inputs > 5_000:
            continue
        powers = itertools.product(range(highest + 1), repeat=inputs)
        rows = tuple(sorted((row for row in powers if sum(row) <= total), key=sum))
        if len(rows) <= most and (rows, step) not in seen:
            seen.add((rows, step))
            yield np.array(rows, float) * step
