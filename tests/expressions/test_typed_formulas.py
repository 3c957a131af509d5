import pandas as pd
import pytest

from workbench import InputError, fit_law
from workbench.expressions.formulas import read_formula
from workbench.laws import parse_expression

INPUTS = ["x", "m1", "m2", "r", "L", "stiffness", "body mass", "T (K)"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("2x", "2*x"),
        ("F = G m1 m2/r^2", "G*m1*m2/r**2"),
        ("2pi*sqrt(L/g)", "2*pi*sqrt(L/g)"),
        ("2π√(L/g)", "2*pi*sqrt(L/g)"),
        ("a sin x cos 2x", "a*sin(x)*cos(2*x)"),
        ("sin^2(x) + cos²x", "sin(x)**2 + cos(x)**2"),
        ("N(x) = A(1 - e^(-k x))", "A*(1 - exp(-k*x))"),
        ("b*exp[-x]", "b*exp(-x)"),
        ("1/2 m1 x⁻²", "m1/x**2/2"),
        ("a + e x^4", "a + `e`*x**4"),
        ("A 10^x", "A*10**x"),
        ("c body mass/T (K)", "c*`body mass`/`T (K)`"),
        ("`stifness` x", "stifness*x"),
    ],
)
def test_formulas_are_read_as_on_paper(typed, meant):
    assert read_formula(typed, INPUTS, "y").expression == parse_expression(meant, others=True)


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("sin*x", r"as in sin\(x\)"),
        ("a sinx", r"Did you mean sin\(x\)"),
        ("sin^-1(x)", r"asin\(x\) for the inverse"),
        ("sin x/2", "two ways"),
        ("exp(-E/R x)", "two ways"),
        ("e^-k x", "two ways"),
        ("gamma(x + 1)", "Unknown function"),
        ("J0(x)", "Unknown function"),
        ("stifness*x", "Did you mean stiffness"),
        ("G m_1 m2", "Did you mean m1"),
        ("a exp(-kx)", r"Did you mean k\*x"),
        ("0,5 x", "with a point"),
        ("x = 2 r", "x is an input"),
        ("log(y) = a x", r"y = exp\("),
    ],
)
def test_what_is_ambiguous_is_refused_with_advice(typed, advice):
    with pytest.raises(InputError, match=advice):
        fit_law(pd.DataFrame(columns=[*INPUTS, "y"]), form=typed)


def test_a_name_that_may_be_a_slip_is_fitted_and_queried():
    frame = pd.DataFrame({"x": range(8), "y": [9.1, 3.9, 1.0, 0.1, 0.9, 4.1, 9.0, 15.9]})
    fit = fit_law(frame, form="a + bx + c (x - x0)^2")
    assert list(fit.parameters.index) == ["a", "bx", "c", "x0"]
    assert fit.notices[0] == "bx is one name. Did you mean b*x? It was fitted."
