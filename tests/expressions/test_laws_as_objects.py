import networkx as nx
import numpy as np
import pandas as pd
import pytest
import sympy

import workbench as wb
from workbench.laws import equation_graph, parse_expression, score_law

POINTS = dict(zip("xz", np.random.default_rng(0).uniform(0.5, 3, (2, 120)), strict=True))


def law(text):
    return parse_expression(text, others=True)


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("2*x/z**2", "2.01*x/z**2", True),
        ("x**E", "1.02*x**2.71", True),
        ("12*x/(2.5 + x)", "4.7/(0.41 + 1/x)", True),
        ("(2*sin(x) + cos(x))**2", "5.01*cos(x - 1.1)**2", True),
        ("x**1.5", "x**1.51", True),
        ("x**1.5", "x**1.6", False),
        ("x**1.3", "x**2.6", False),
        ("x**2", "x**2 + 0.001*x", False),
        ("exp(-x/100)", "1 - x/100", False),
        ("x*z", "x", False),
    ],
)
def test_forms_are_compared_with_constants_free(first, second, same):
    assert score_law(law(first), law(second), dict.fromkeys("xz", (0.5, 3))).equivalent is same


@pytest.mark.parametrize(
    ("guess", "truth"),
    [
        ("C * x**a / z**b", "6.674e-11 * x**1.3 / z**2"),
        ("a * exp(-k * x) + b", "40 * exp(-1.7 * x) - 3"),
        ("V * x / (K + x)", "12000 * x / (0.8 + x)"),
    ],
)
def test_constants_are_found_without_starting_values(guess, truth):
    y = sympy.lambdify(list(POINTS), law(truth))(**POINTS)
    fitted = wb.fit_law(pd.DataFrame(POINTS | {"y": y}), form=guess)
    assert fitted.predict(POINTS) == pytest.approx(y, rel=1e-7, abs=0)


def dimensions(text):
    """The reviewer's check of a law, on a table that follows it."""
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (8, 3)), columns=[*"mvr"])
    frame["F"] = sympy.lambdify([*"mvr"], law(text))(*frame.to_numpy().T)
    units = {"m": "kg", "v": "km/h", "r": "m", "F": "N"}
    fit = wb.fit_law(frame, "F", [*"mvr"], form=text, units=units)
    return fit.checks.set_index("check").loc["dimensions"]


def test_dimensions_agree_or_name_what_a_constant_must_carry():
    assert dimensions("m*v**2/r").tolist() == [True, "The dimensions agree."]
    assert "length**3/(mass*time**2)" in dimensions("6.67e-11*m**2/r**2")["finding"]


@pytest.mark.parametrize("text", ["m*v", "2.5*m*(v + r)", "2.5*exp(r)"])
def test_dimensions_that_no_constant_can_mend_fail_the_check(text):
    assert dimensions(text)["passed"] is False


@pytest.mark.parametrize("text", ["2.5*x**x/(1 + exp(-z))", "x", "3"])
def test_the_saved_graph_holds_the_whole_law(text, tmp_path):
    graph = wb.load_graph(wb.save_graph(equation_graph(law(text)), tmp_path / "law.json"))
    values = {}
    for node in nx.topological_sort(graph):
        data = graph.nodes[node]
        edges = sorted(graph.in_edges(node, data="argument"), key=lambda edge: edge[2])
        operation = getattr(sympy, data.get("operation", "Add"))
        given = {"x": 1.3, "z": 0.4}.get(node, data.get("value"))
        values[node] = given or operation(*(values[source] for source, _, _ in edges))
    assert float(values["y"]) == pytest.approx(float(law(text).subs({"x": 1.3, "z": 0.4})))
