import numpy as np
import pytest
import sympy
from hypothesis import given, settings, strategies as st

from workbench import InputError
from workbench.expressions.evaluation import evaluate
from workbench.laws import format_expression, parse_expression

x, z = sympy.symbols("x z")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x^2", -(x**2)),
        ("2**-x**2", 2 ** -(x**2)),
        ("x/z/2", x / (2 * z)),
        ("x - z - 1", x - z - 1),
        ("3 × x² − z³ ÷ π", 3 * x**2 - z**3 / sympy.pi),
        ("ln(x) + arctan(z) + Abs(x)", sympy.log(x) + sympy.atan(z) + abs(x)),
        ("1.5e-3 * x ** E", 0.0015 * x**sympy.E),
        ("10**-120 * x", 1e-120 * x),
    ],
)
def test_reads_arithmetic_as_people_write_it(text, expected):
    assert parse_expression(text, ["x", "z"]) == expected


@pytest.mark.parametrize(
    "name", ["lambda", "E", "pi", "I", "gamma", "sin", "θ", "mass (kg)", "a`b"]
)
def test_any_name_survives_writing_and_reading(name):
    law = 0.1 * sympy.Symbol(name) ** sympy.pi + sympy.E
    assert parse_expression(format_expression(law), others=True) == law


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("__import__('os')", "cannot hold"),
        ("x.real", "cannot hold"),
        ("open(x)", "Unknown function"),
        ("x 2", r"\* missing"),
        ("(x", "not closed"),
        ("x +", "at its end"),
        ("q", "Unknown name"),
        ("1/0", "finite real"),
        ("sqrt(-1)", "finite real"),
        ("1e999", "finite real"),
        ("9**9**9**9", "cannot be computed"),
        ("exp(exp(exp(exp(9))))", "finite real"),
        ("(x**50)**50", "at most 100"),
        ("(" * 50 + "x" + ")" * 50, "nested"),
        ("-" * 500 + "x", "nested"),
        ("x+" * 700 + "x", "parts"),
        ("x" * 5000, "characters"),
        ("", "as text"),
    ],
)
def test_refuses_what_is_not_a_modest_formula(text, complaint):
    with pytest.raises(InputError, match=complaint):
        parse_expression(text, ["x"])


PIECES = ["x", "z", "0", "2", "99", "1e300", "0.5", "pi", "+", "-", "*", "/", "**", "(", ")", "`"]
FORMULAS = st.recursive(
    st.sampled_from(["x", "z", "0", "1", "2", "99", "1e30", "0.5", "pi", "-3"]),
    lambda inner: (
        st.builds("({}){}({})".format, inner, st.sampled_from(["+", "-", "*", "/", "**"]), inner)
        | st.builds("{}({})".format, st.sampled_from(["exp", "log", "abs", "tan", "asin"]), inner)
    ),
    max_leaves=8,
)


@settings(max_examples=200)
@given(st.text(max_size=20) | st.lists(st.sampled_from(PIECES)).map("".join) | FORMULAS)
def test_any_text_gives_a_usable_law_or_a_clear_error(text):
    try:
        law = parse_expression(text, ["x", "z"])
    except InputError:
        return
    points = {"x": [0.3, 1.7], "z": [0.6, 0.2]}
    again = parse_expression(format_expression(law), ["x", "z"])
    assert evaluate(again, points).shape == evaluate(law, points).shape == (2,)


def test_evaluation_agrees_with_sympy_and_marks_what_is_not_real():
    law = parse_expression("erf(x) * tanh(z) + x**z / acos(x / 2) - log10(x)", ["x", "z"])
    values = evaluate(law, {"x": [0.4, 1.3, -1.0], "z": 0.7})
    assert values[:2] == pytest.approx([float(law.subs({x: v, z: 0.7})) for v in (0.4, 1.3)])
    assert np.isnan(values[2])
