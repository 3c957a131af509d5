"""Where a search starts: forms that linear algebra can find once an outer function is undone."""

from collections.abc import Iterator

import numpy as np

from workbench.expressions.projection import solve_linear
from workbench.laws.search.algebra import normalised
from workbench.laws.search.blocks import Library, Table
from workbench.laws.search.forms import Factor, Form, Term, monomial, number
from workbench.laws.search.kernel import Array
from workbench.laws.search.problem import Problem
from workbench.laws.search.ratios import ratio_seeds
from workbench.laws.search.transforms import Transform, transforms

MOST_TERMS = 7


def power_law(problem: Problem, values: Array, *factors: Factor) -> Term:
    """The monomial which, times the factors, is closest to `values`, by log-log regression."""
    inputs = problem.inputs
    rest = values / problem.values((number(1, inputs).times(*factors),))
    usable = np.isfinite(rest) & (rest != 0) & (problem.x != 0).all(axis=0)
    if usable.sum() < 2:
        return number(1, inputs).times(*factors)
    logs, target = problem.logs[:, usable], np.log(np.abs(rest[usable]))
    centres = logs.mean(axis=1)
    slopes = np.linalg.lstsq(logs.T - centres, target - target.mean(), rcond=1e-9)[0]
    exponents: Array = np.where(np.array(problem.positive), slopes, np.round(slopes).clip(0))
    size = float(np.exp(np.mean(target - exponents @ logs)))
    signs = np.prod(problem.signs[exponents % 2 != 0][:, usable], axis=0) * np.sign(rest[usable])
    return monomial(size if signs.sum() >= 0 else -size, exponents).times(*factors)


def simple_seeds(library: Library) -> Iterator[Form]:
    """A constant, and power laws, alone or times a factor that has no number to fit."""
    problem = library.problem
    yield (number(float(np.median(problem.y)) or 1.0, problem.inputs),)
    fixed = [factors for factors, _ in library.fixed_factors]
    for transform in transforms(problem):
        if transform.values is problem.y or not transform.algebraic:
            for factors in fixed:
                yield transform.wrap((power_law(problem, transform.values, *factors),))


def linear_seeds(library: Library) -> Iterator[Form]:
    """Short sums of monomials, and ratios of polynomials, under each outer function."""
    fixed, simplest = library.fixed_factors[1:], library.simplest.values
    terms = [monomial(1, row) for row in library.exponents]
    terms += [term.times(*factors) for factors, _ in fixed for term in terms[: len(simplest)]]
    columns = [library.monomials.values, *(simplest * values for _, values in fixed)]
    table = Table(library.problem, np.vstack(columns))
    for transform in transforms(library.problem):
        if not (transform.algebraic and np.isfinite(transform.values * transform.weights).all()):
            continue
        for chosen, sizes in _sparse_sums(table, transform):
            parts = zip(chosen, sizes.tolist(), strict=True)
            yield transform.wrap(tuple(terms[at].scaled(size) for at, size in parts))
        for form in ratio_seeds(library, transform):
            yield normalised(transform.wrap(form))


def curve_seeds(library: Library) -> Iterator[Form]:
    """A constant plus a few curves and inputs, such as two peaks on a sloping background."""
    problem, blocks = library.problem, library.blocks[0]
    if problem.inputs > 3:
        return
    curves, keys = blocks.addends
    plain = np.flatnonzero(blocks.plain[[at for at, _ in keys]])
    spread = np.hypot(problem.y, np.median(np.abs(problem.y)))
    columns, target = np.vstack([problem.x, curves.values[plain]]) / spread, problem.y / spread
    level = 1 / spread / np.linalg.norm(1 / spread)
    table = Table(problem, columns - np.outer(columns @ level, level))
    transform = Transform(
        target - (target @ level) * level, np.ones(problem.rows), lambda form: form
    )
    one, units = number(1, problem.inputs), np.eye(problem.inputs)
    for chosen, _ in _sparse_sums(table, transform, 4):
        (sizes,) = solve_linear(np.vstack([1 / spread, columns[chosen]])[None], target)
        terms = [
            monomial(1, units[at])
            if at < problem.inputs
            else blocks.times(one, *keys[plain[at - problem.inputs]], free=False)
            for at in chosen
        ]
        yield tuple(term.scaled(c) for term, c in zip([one, *terms], sizes.tolist(), strict=True))


def _sparse_sums(
    table: Table, transform: Transform, most: int = MOST_TERMS
) -> Iterator[tuple[list[int], Array]]:
    """Forward selection with sequential replacement (Miller, 2002): each subset and its sizes."""
    target = transform.values * transform.weights
    prior = 1 + 0.02 * np.log1p(np.arange(len(table.values)))

    def best_beside(kept: list[int]) -> tuple[int, float]:
        basis = np.linalg.qr((table.values[kept] * transform.weights).T)[0].T
        left = target - basis.T @ (basis @ target)
        errors = np.maximum(left @ left - table.gains(transform.weights, basis, left)[0], 0)
        at = int(((errors + 1e-14 * (left @ left)) * prior).argmin())
        return at, float(errors[at])

    chosen: list[int] = []
    for count in range(1, min(most, len(target) // 3) + 1):
        at, error = best_beside(chosen)
        chosen.append(at)
        for _ in range(2 * (count - 1)):
            at, error = best_beside(chosen[1:])
            chosen = [*chosen[1:], at]
        (sizes,) = solve_linear(table.values[chosen][None] * transform.weights, target)
        if count > 1:
            yield list(chosen), sizes
        if error < 1e-13 * (target @ target):
            return
