"""Finds that a law needs fewer inputs than it has, from the slopes of an approximation to it.

An input may only scale the result, several may act only through one product such as E/(k·T), and
two may act only through their difference. The idea is from Udrescu and Tegmark's AI Feynman.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from workbench.laws.search.algebra import normalised, product
from workbench.laws.search.forms import Factor, Form, Function, Term, monomial, number
from workbench.laws.search.kernel import Array
from workbench.laws.search.problem import Fit, Problem, predict


@dataclass(frozen=True)
class Reduction:
    """The law as `outer` times a function of the `variables` alone."""

    outer: Term
    variables: tuple[Term, ...]

    def apply(self, problem: Problem) -> Problem | None:
        x = np.array([problem.values((variable,)) for variable in self.variables])
        y = problem.y / problem.values((self.outer,))
        if not (np.isfinite(x).all() and np.isfinite(y).all() and y.all()):
            return None
        share = float(np.mean(np.abs(problem.y) < problem.scale))
        scale = np.quantile(np.abs(y), share) if share else np.abs(y).min() / 100
        return Problem(x, y, float(scale))

    def lift(self, form: Form) -> Form:
        """A form in the variables, as a form in the inputs."""
        return normalised(tuple(product(self.outer, term) for term in self._lifted(form)))

    def _lifted(self, form: Form) -> Form:
        terms = []
        for term in form:
            lifted = number(term.coefficient, len(self.outer.exponents), free=term.free[0])
            powers = zip(self.variables, term.exponents, term.free[1:], strict=True)
            for variable, power, free in powers:
                if power:
                    lifted = product(lifted, variable, power, free)
            inner = (f._replace(argument=self._lifted(f.argument)) for f in term.factors)
            terms.append(lifted.times(*inner))
        return tuple(terms)


def reductions(problem: Problem, fit: Fit) -> Iterator[Reduction]:
    if problem.inputs < 2:
        return
    spreads = problem.x.std(axis=1, keepdims=True)
    steps = 1e-5 * np.where(np.array(problem.positive)[:, None], problem.x, spreads)
    values = problem.values(fit.form)
    slopes = np.array(
        [
            (predict(fit.form, problem.x + steps * unit[:, None]) - values) / step
            for unit, step in zip(np.eye(problem.inputs), steps, strict=True)
        ]
    )
    usable = np.isfinite(slopes / values).all(axis=0)
    if usable.sum() > 2 * problem.inputs:
        slopes, values = slopes[:, usable], values[usable]
        yield from _products(problem, slopes * problem.x[:, usable] / values, fit.error)
        yield from _differences(problem, slopes / np.hypot(values, problem.scale))


def _products(problem: Problem, elasticities: Array, error: float) -> Iterator[Reduction]:
    """The elasticities vary only along the exponents of the products that matter.

    They are (inputs, rows), and those directions are their principal components.
    """
    size = np.abs(elasticities).max(axis=0)
    bounded = elasticities[:, size <= np.quantile(size, 0.8)]  # they blow up where the law is zero
    centre = bounded.mean(axis=1)
    axes, spreads, _ = np.linalg.svd(bounded - centre[:, None], full_matrices=False)
    spreads = spreads / np.sqrt(bounded.shape[1])
    floor = max(min(30 * error, 0.08 * spreads[0]), 2e-3 * spreads[0])
    rank = int((spreads > floor).sum())
    if not 0 < rank < problem.inputs:
        return
    options = []
    for pivots in itertools.combinations(range(problem.inputs), rank):
        block = axes[list(pivots), :rank]
        if abs(np.linalg.det(block)) > 0.05:
            rows = np.linalg.solve(block.T, axes[:, :rank].T)
            outer = centre - centre[list(pivots)] @ rows
            found = np.vstack([outer, rows])
            simple = np.round(2 * found) / 2
            if np.abs(found - simple).max() < 0.12:
                price = np.abs(simple).sum() + 2 * (simple % 1 != 0).sum()
                options.append((price, pivots, simple))
    if options:
        simple = min(options)[2]
        if not (simple[:, problem.signed] % 1).any():
            outer, *variables = (monomial(1, row, free=False) for row in simple + 0.0)
            yield Reduction(outer, tuple(variables))


def _differences(problem: Problem, slopes: Array) -> Iterator[Reduction]:
    """Two inputs whose `slopes`, (inputs, rows), are everywhere opposite, or equal, act as one."""
    units = [monomial(1, row, free=False) for row in np.eye(problem.inputs)]
    one = number(1, problem.inputs, free=False)
    pairs = []
    for a, b in itertools.combinations(range(problem.inputs), 2):
        for sign in (-1, 1):
            apart = np.median(np.abs(slopes[a] - sign * slopes[b]))
            mismatch = apart / np.median(np.abs(slopes[a] + sign * slopes[b]))
            if mismatch < (0.2 if sign < 0 else 0.02):
                alike = np.corrcoef(slopes[a], sign * slopes[b])[0, 1]
                pairs.append((mismatch - 0.1 * np.nan_to_num(alike), a, b, sign))
    variables, left = [], set(range(problem.inputs))
    for _, a, b, sign in sorted(pairs):
        if {a, b} <= left:
            left -= {a, b}
            if sign < 0 and np.median(problem.x[a] - problem.x[b]) < 0:
                a, b = b, a
            variables.append(one.times(Factor(Function.BRACKET, (units[a], units[b].scaled(sign)))))
    if variables:
        yield Reduction(one, (*variables, *(units[at] for at in sorted(left))))
