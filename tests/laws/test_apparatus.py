import numpy as np
import pytest
import sympy
from scipy.integrate import quad
from scipy.optimize import brentq

import workbench as wb
from workbench import InputError, envs
from workbench.envs.law_domains import DOMAINS

INPUTS = {"gamma": (1.3, 1.7), "T": (10, 1e3)}


def speed(gamma, T):
    return 17 * gamma * T**0.75


def echo(law, p):
    return 2 * p["wall"].to_numpy() / law(gamma=p["gamma"].to_numpy(), T=p["T"].to_numpy())


def box(through, measure=None, settings=None, **options):
    measure = measure or (lambda p: through(speed, p))
    settings = INPUTS | (settings or {"wall": (1, 100)})
    return envs.LawSystem(measure, INPUTS, settings=settings, through=through, **options)


def error(run):
    return wb.laws.score_law(speed(*sympy.symbols("gamma T")), run.law, INPUTS).error


def test_a_law_is_found_judged_and_reopened_behind_an_echo(tmp_path):
    run = wb.discover(box(echo), ledger=tmp_path / "l.db")
    assert (error(run) < 1e-9, run.verdict) == (True, "supported")
    assert run.test(run.propose("a gamma T^0.8")).verdict == "refuted"
    assert "through the apparatus" in run.summary()
    assert len(run.plot().axes) > 1
    assert len(wb.laws.plot_slices(run).axes) == 4
    again = wb.reopen(tmp_path / "l.db")
    assert (again.law, "refuted" in again.summary()) == (run.law, True)


def test_an_integral_that_is_taken_row_by_row_leaves_no_error_in_the_law():
    def band(law, p):
        ends = zip(p["gamma"], p["T"], p["T"] * (1 + p["width"]), strict=True)
        return [quad(lambda T, g=g: law(gamma=g, T=T), low, high)[0] for g, low, high in ends]

    run = wb.discover(box(band, settings={"width": (0.2, 1)}, budget=envs.Budget(samples=24)))
    assert (error(run) < 1e-8, run.verdict) == (True, "supported")


def test_an_unknown_constant_is_fitted_with_the_law_to_noisy_series():
    def fading(law, p, drag):
        return echo(law, p)[:, None] * np.exp(-drag * np.arange(4))

    rng = np.random.default_rng(0)
    system = box(fading, lambda p: fading(speed, p, 0.3) * rng.normal(1, 0.01, (len(p), 4)))
    run = wb.discover(system)
    assert (error(run) < 0.01, run.verdict) == (True, "supported")
    assert run.parameters.loc["drag", "value"] == pytest.approx(0.3, abs=0.002)


def test_a_ratio_cannot_reveal_the_scale_and_says_so():
    def ratio(law, p):
        return law(gamma=p["gamma"], T=p["T"]) / law(gamma=p["gamma"], T=p["cold"])

    run = wb.discover(box(ratio, settings={"cold": (10, 1e3)}))
    assert run.predict({"gamma": 1.5, "T": 160}) / run.predict(
        {"gamma": 1.5, "T": 10}
    ) == pytest.approx(8)
    assert run.verdict == "inconclusive"
    assert "cannot reveal the law's scale and any factor in gamma alone" in run.reason


@pytest.mark.parametrize("system", ["simple", "complex"])
def test_every_domain_has_an_apparatus_that_keeps_the_contract(system):
    for domain in DOMAINS:
        envs.check_env(lambda domain=domain: envs.LawWorld(1, domain=domain, system=system))


def test_a_body_falls_as_the_closed_form_says():
    law = {"formula": "9.8*b", "inputs": {"a": (1, 9), "b": (1, 9), "r": (1, 90)}}
    world = envs.LawWorld(law=law, domain="gravity", system="simple")
    (row,), t = world.measure({"a": 1, "b": 2, "r": 50, "step": 0.1}), 0.1 * np.arange(1, 9)
    assert row == pytest.approx([*(50 - 4.9 * t**2), *(-9.8 * t)])


def test_a_model_is_told_the_apparatus_and_nothing_else_on_its_line():
    system = envs.LawSystem(lambda p: 1234 * p.x, {"x": (1, 9)}, through=lambda f, p: f(x=p.x) / 7)
    assert system.briefing.apparatus.description == "lambda f, p: f(x=p.x) / 7"


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: envs.LawSystem(len, INPUTS, settings=INPUTS), "Give through="),
        (lambda: box(lambda law: 1), "function of the law and"),
        (lambda: box(echo, settings={"door": (1, 2)}), "asks for 'wall'"),
        (lambda: box(lambda law, p: law(T=p["T"])), "call the law with gamma, T"),
        (lambda: box(lambda law, p: 1.0), "for each of the"),
        (lambda: box(echo, constants={"drag": 1}), "Unknown argument"),
        (lambda: box(echo, lambda p: p).measure([1.5, 20, 3]), "gave 3 readings"),
        (
            lambda: envs.LawWorld(law={"formula": "x", "inputs": {"x": (1, 2)}}, system="simple"),
            "domain=",
        ),
    ],
)
def test_a_faulty_apparatus_is_refused_by_name(make, complaint):
    with pytest.raises(InputError, match=complaint):
        make()


def test_a_solver_that_fails_for_most_trial_laws_does_not_stop_the_search():
    def cooled(law, p):
        return [brentq(lambda T, y=y: law(T=T) - y, 1, 2e3) for y in p["heat"]]

    settings = {"heat": (50, 3e3)}
    system = envs.LawSystem(
        lambda p: p["heat"] / 4, {"T": (10, 1e3)}, settings=settings, through=cooled
    )
    run = wb.investigate(system)
    run.perform(envs.measure({"heat": [60, 200, 500, 900, 2000]}))
    assert run.propose("a T", start={"a": 3}).claim.statement() == "y = 4*T"


def test_a_search_that_finds_no_law_ends_and_refutes_none():
    system = box(echo, lambda p: echo(speed, p) * (2 + np.sin(p["wall"] / 9)))  # a wrong apparatus
    run = wb.discover(system, effort=0.03)
    assert (run.verdict, "found no law that fits" in run.reason) == ("inconclusive", True)
