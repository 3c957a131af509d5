"""The compiled arithmetic against sympy's, on which everything that a search reports rests."""

from dataclasses import replace

import numpy as np
import pytest

from workbench.expressions.evaluation import evaluate
from workbench.laws.search.algebra import rewrites
from workbench.laws.search.forms import Factor, Function, monomial
from workbench.laws.search.problem import Problem, Tape
from workbench.laws.search.writing import to_law

X = np.random.default_rng(0).uniform(0.3, 0.8, (2, 40))
PROBLEM = Problem(X, X[0], 0.5)


def form_with(function):
    inner = (monomial(0.4, (1, 0)), monomial(0.3, (0.5, 2)))
    power = 1.0 if function is Function.EXP else 1.3
    factor = Factor(function, inner, power, function is not Function.EXP)
    return PROBLEM.with_free_numbers(
        (
            monomial(2.1, (-1, 1.5)).times(
                factor._replace(power=2.0, free=False) if function is Function.LOG else factor
            ),
            monomial(-0.7, (0, 1)),
        )
    )


@pytest.mark.parametrize("function", Function)
def test_values_and_slopes_agree_with_the_written_law(function):
    form = form_with(function)
    written = evaluate(to_law(form, "ab", 15), dict(zip("ab", X, strict=True)))
    assert PROBLEM.values(form) == pytest.approx(written, rel=1e-12)
    tape = Tape.of(form)
    slopes = PROBLEM.slopes(tape)
    for slope, place in zip(slopes.jacobian, np.flatnonzero(tape.free), strict=True):
        values = tape.values.copy()
        values[place] += 1e-7 * (values[place] if tape.coefficients[place] else 1)
        change = slopes.residuals - PROBLEM.slopes(replace(tape, values=values)).residuals
        assert slope == pytest.approx(change / 1e-7, abs=1e-4)


def test_moving_a_monomial_through_a_bracket_changes_no_value():
    form = form_with(Function.BRACKET)
    others = list(rewrites(form))
    assert len(others) >= 4
    for other in others:
        assert PROBLEM.values(other) == pytest.approx(PROBLEM.values(form))
