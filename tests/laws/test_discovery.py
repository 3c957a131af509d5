import numpy as np
import pytest
import sympy

import workbench as wb
from workbench import envs, laws
from workbench.laws.scientists import survey


def world(formula, noise=0.0, reach=1, samples=200, seed=0, **inputs):
    law = {"formula": formula, "inputs": inputs}
    budget = envs.Budget(samples=samples)
    return envs.LawWorld(seed, law=law, noise=noise, reach=reach, budget=budget)


@pytest.mark.parametrize(
    ("formula", "inputs"),
    [
        ("6.674e-11 * (a + b)**2 / r**1.5", {"a": (1, 1e3), "b": (1, 1e3), "r": (1, 10)}),
        ("3.1*a*b - 0.7*b**2 + 12", {"a": (-3, 3), "b": (-5, 5)}),
        ("12*s / (2.5*(1 + i/0.8) + s)", {"s": (0.1, 50), "i": (0.05, 10)}),
        ("80 / (1 + exp(-0.7*(t - 9)))", {"t": (0, 20)}),
        ("a * exp(-(x - 24)**2 / 60)", {"a": (1, 10), "x": (5, 40)}),
        ("exp(-0.3*t) * cos(4.1*t + 0.5)", {"t": (0, 8)}),
        ("(a - b) / log(a / b)", {"a": (30, 90), "b": (5, 25)}),
        ("p * (1 + r)**t", {"p": (100, 1e4), "r": (0.01, 0.15), "t": (1, 30)}),
        ("180/pi * asin(n * sin(pi*a/180))", {"n": (0.7, 1.5), "a": (0, 90)}),
    ],
)
def test_a_planted_law_is_found_exactly(formula, inputs):
    run = wb.discover(world(formula, **inputs))
    assert (run.verdict, run.score.exact, run.score.equivalent) == ("supported", True, True)
    assert run.score.measurements <= 200


def test_a_users_function_gives_a_law_in_its_names_and_is_kept_within_limits():
    asked = []

    def function(points):
        asked.append(points)
        return 2 * points["mass (kg)"] / points["lambda"] ** 2

    inputs = {"mass (kg)": (1, 1e3), "lambda": (1, 3), "idle": (0, 1)}
    run = wb.discover(envs.LawSystem(function, inputs, limits={"mass (kg)": (0.1, 1e5)}))
    assert run.law == 2 * sympy.Symbol("mass (kg)") / sympy.Symbol("lambda") ** 2
    assert run.score is None
    masses = np.concatenate([points["mass (kg)"] for points in asked])
    assert 0.1 <= masses.min() < 1 and 1e3 < masses.max() <= 1e5  # noqa: PT018
    assert list(run.log["by"].unique()) == ["bayes", "reviewer"]


@pytest.fixture(scope="module")
def saturating():
    return {"formula": "7*x / (1 + x/900)", "noise": 0.01, "x": (1, 30)}


def test_measuring_beyond_the_range_settles_what_the_range_cannot(saturating):
    wide = wb.discover(world(**saturating, reach=100))
    assert (wide.verdict, wide.score.equivalent) == ("supported", True)
    blind = wb.discover(world(**saturating, reach=100), "random")
    assert wide.score.wide_error < 0.01 < blind.score.wide_error
    assert any(low < 900 < high for _, low, high in wide.constants.to_numpy())
    assert wide.front["error"].is_monotonic_decreasing
    assert wide.front["length"].is_monotonic_increasing


def test_sweeps_tell_factors_from_terms():
    inputs = {"a": (1, 3), "b": (1, 3), "c": (1, 3)}
    found = []
    for formula in ("a**2 * (b + c)", "a**2 + b*c"):
        run = wb.investigate(world(formula, **inputs))
        scientist = run.scientist()
        for _ in range(2):
            run.step(scientist)
        found.append(run.hypothesis.rationale.partition("acts as a separate ")[2])
    assert found == ["factor: a.", "term: a."]


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    def make():
        return world("3*x**1.5/z", noise=0.01, reach=5, x=(1, 100), z=(1, 10))

    whole = wb.discover(make())
    place = {"ledger": tmp_path / "laws.db", "run": "broken"}
    part = wb.investigate(make(), settings={"scientist": "bayes"}, **place)
    for _ in range(3):
        part.step(part.scientist())
    survey._survey.cache_clear()  # as in a new process
    resumed = wb.discover(make(), "bayes", **place)
    assert resumed.data.equals(whole.data)
    assert (resumed.law, resumed.review) == (whole.law, whole.review)
    assert len(wb.discover(make(), **place).trials) == len(whole.trials)


@pytest.mark.parametrize("silence", [np.nan, np.inf, 0.0])
def test_readings_that_say_nothing_are_left_out_and_owned_up_to(silence):
    box = envs.LawSystem(lambda p: np.where(p["x"] > 6, silence, 3 * p["x"] ** 2), {"x": (1, 9)})
    run = wb.discover(box)
    assert (str(run.law), run.verdict) == ("3*x**2", "supported")
    assert "does not cover those parts" in run.reason


def test_a_system_that_never_answers_gives_no_law():
    run = wb.discover(envs.LawSystem(lambda p: p["x"] * np.nan, {"x": (1, 9)}))
    assert (run.law, run.verdict) == (None, "inconclusive")


def test_a_law_that_breaks_down_beyond_its_range_is_still_found_within_it():
    def clipped(points):
        return np.minimum(2.5 * points["x"] ** 2, 400)

    run = wb.discover(envs.LawSystem(clipped, {"x": (1, 10)}, {"x": (0.1, 100)}), effort=0.1)
    assert (str(run.law), run.verdict) == ("5*x**2/2", "supported")
    assert "fails beyond" in run.reason


@pytest.mark.parametrize("samples", [0, 2, 5, 20])
def test_a_tiny_budget_is_never_overspent_nor_overclaimed(samples):
    run = wb.discover(world("3*x**2", noise=0.01, samples=samples, x=(1, 100)), effort=0.05)
    assert run.spent.samples <= samples
    assert run.verdict == ("supported" if samples == 20 else "inconclusive")


def test_scores_follow_their_definitions():
    x = sympy.Symbol("x")
    score = laws.score_law(x**2, 1.02 * x**2, {"x": (1e3, 1e5)})
    assert (score.equivalent, score.exact) == (True, False)
    assert (score.error, score.rmsle) == pytest.approx((0.02, np.log(1.02)), rel=1e-4)
    drifting = laws.score_law(x, x + x**2 / 1e4, {"x": (1, 100)})
    assert (drifting.equivalent, drifting.wide_error > 4 * drifting.error) == (False, True)
