from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import sympy
from scipy import stats
from scipy.optimize import curve_fit

import workbench as wb
from workbench import InputError
from workbench.benchmarks.laws_curves import certified_sets

S = np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 2)
SATURATION = "V s/(K + s)"


def saturation(s, top, half):
    return top * s / (half + s)


def rates(top=200, noise=5, seed=0):
    y = saturation(S, top, 0.06) + noise * np.random.default_rng(seed).normal(size=len(S))
    return pd.DataFrame({"s": S, "y": y})


def noisy(x, y, noise):
    return pd.DataFrame({"x": x, "y": y + noise * np.random.default_rng(0).normal(size=len(x))})


@pytest.fixture(scope="module")
def rivals():
    forms = {"line": "a + b s", "plain": SATURATION, "hill": "V s^n/(K^n + s^n)"}
    return wb.fit_law(rates(), form=forms, sigma="constant")


def test_values_and_errors_are_those_of_curve_fit(rivals):
    values, covariance = curve_fit(saturation, S, rates()["y"], [200, 0.1])
    table = rivals.parameters
    assert list(table.index) == ["V", "K"]
    assert table["value"].tolist() == pytest.approx(values, rel=1e-5)
    assert table["error"].tolist() == pytest.approx(np.sqrt(np.diag(covariance)), rel=1e-4)
    assert rivals.verdict == "supported"
    assert "cannot exclude hill" in rivals.reason
    assert not rivals.data["fresh"].any()


def test_an_interval_ends_where_the_fit_becomes_significantly_worse(rivals):
    y = rates()["y"]
    least = np.sum((y - rivals.predict(rates())) ** 2)
    for end in rivals.parameters.loc["K", ["low", "high"]]:
        shape = saturation(S, 1, end)
        held = y @ y - (y @ shape) ** 2 / (shape @ shape)
        assert np.sqrt((held - least) / least * 10) == pytest.approx(stats.t.ppf(0.975, 10), 5e-3)


def test_rivals_are_ranked_tested_and_drawn(rivals):
    table = rivals.compare(search=False)
    assert list(table.index) == ["plain", "hill", "line"]
    small, large = table.loc[["plain", "hill"], "rms_error"] ** 2
    assert table.loc["plain", "nested_in"] == "hill"
    assert table.loc["plain", "p"] == pytest.approx(stats.f.sf((small / large - 1) * 9, 1, 9))
    assert table.loc["plain", "aicc"] == pytest.approx(12 * np.log(2 * np.pi * small) + 12 + 9)
    y, misses = rates()["y"].to_numpy(), []
    for row in range(12):
        values, _ = curve_fit(saturation, np.delete(S, row), np.delete(y, row), [200, 0.1])
        misses.append(y[row] - saturation(S[row], *values))
    assert table.loc["plain", "cv_error"] == pytest.approx(
        np.sqrt(np.mean(np.square(misses))), 1e-3
    )
    assert 0.02 <= table.loc["hill", "measure_at"]["s"] <= 1.1
    assert [h.verdict for h in rivals.hypotheses] == ["refuted", "supported", "supported"]
    assert len(rivals.plot().axes) == 4
    assert "A special case of hill" in rivals.summary()


def test_bands_of_a_line_are_the_textbook_ones():
    x = np.arange(10.0)
    fit = wb.fit_law(frame := noisy(x, 2 + 3 * x, 1), form="a + b x", sigma="constant")
    scatter = np.sqrt(np.sum((frame["y"] - fit.predict(frame)) ** 2) / 8)
    leverage = 1 / 10 + (12 - x.mean()) ** 2 / np.sum((x - x.mean()) ** 2)
    band = fit.bands({"x": [12]}).iloc[0]
    reach = stats.t.ppf(0.975, 8) * scatter * np.sqrt([leverage, 1 + leverage])
    assert (band[["high", "reading_high"]] - band["value"]).tolist() == pytest.approx(reach)


@pytest.mark.parametrize(
    ("form", "truth", "x"),
    [
        (
            "c + a*exp(-k*x) + b*exp(-m*x)",
            {"c": 0.4, "a": 2, "k": 0.012, "b": -1.5, "m": 0.024},
            (0, 300),
        ),
        (
            "c + A/(1 + ((x - m)/w)^2)",
            {"c": 3, "A": -2, "m": 1.42e9, "w": 5e3},
            (1.41994e9, 1.42009e9),
        ),
        ("A*exp(-g*x)*cos(w*x + p)", {"A": 2, "g": 0.3, "w": 7, "p": 1}, (0, 10)),
        ("b + (t - b)/(1 + 10^((L - x)*h))", {"b": 5, "t": 100, "L": -7, "h": 1.2}, (-10, -4)),
    ],
)
def test_hard_forms_need_no_starting_values(form, truth, x):
    x = np.linspace(*x, 61)
    law = wb.laws.parse_expression(form, others=True).subs(truth)
    y = np.array([float(law.subs("x", each)) for each in x])
    fit = wb.fit_law(noisy(x, y, 0.002 * y.std()), form=form)
    assert fit.parameters["value"].to_dict() == pytest.approx(truth, rel=0.1)
    assert fit.verdict == "supported"


def test_nists_certified_values_come_from_the_form_alone(reference_data):
    for each in list(certified_sets())[1::4]:
        found = wb.fit_law(each.rows, form=each.form).parameters.loc[each.values.index]
        for column in ("value", "error"):
            assert found[column].tolist() == pytest.approx(each.values[column].tolist(), rel=1e-4)


def test_fixed_values_bounds_and_typed_numbers_are_kept():
    x = np.linspace(10, 70, 9)
    frame = noisy(x, 5e3 * np.exp(-2e4 / (8.314 * (x + 273.15))), 0.01)
    fit = wb.fit_law(frame, form="k = A e^(-E/(R (x + 273.15)))", fixed={"R": 8.314})
    assert "273.15" in str(fit.law)
    assert fit.parameters["value"].to_dict() == pytest.approx({"A": 5e3, "E": 2e4, "R": 8.314}, 0.1)
    assert "(x - 273.15)" in fit.propose("a (x - 273.15)").claim.statement()
    fit.propose("a + b x", bounds={"a": (2, None)})
    assert fit.parameters.loc["a", ["value", "low"]].tolist() == pytest.approx([2, 2])
    assert "bound of a" in fit.notices[0]


def test_parameters_that_the_data_cannot_separate_are_named():
    x = np.arange(1.0, 13)
    fit = wb.fit_law(noisy(x, 6 * x + 1, 0.1), form="G m x + c")
    assert fit.inseparable == [["G", "m"]]
    assert np.isinf(fit.parameters["error"]).tolist() == [True, True, False]
    assert "cannot separate G and m" in fit.notices[0]


def test_error_bars_give_weights_and_chi_squared():
    frame = rates().assign(bar=np.linspace(3, 8, 12))
    fit = wb.fit_law(frame, form=SATURATION, sigma="bar")
    values, covariance = curve_fit(saturation, S, frame["y"], [200, 0.1], frame["bar"], True)
    assert fit.parameters["error"].tolist() == pytest.approx(np.sqrt(np.diag(covariance)), 1e-4)
    chi2 = np.sum(((frame["y"] - saturation(S, *values)) / frame["bar"]) ** 2)
    assert fit.chi2 == pytest.approx((chi2, 10, stats.chi2.sf(chi2, 10)), 1e-5)
    assert "χ²" in fit.reason
    assert wb.fit_law(rates(), form=SATURATION, sigma=0.5).verdict == "inconclusive"


@pytest.mark.parametrize("sigma", ["relative", None])
def test_relative_errors_fit_the_logarithm(sigma):
    x = np.geomspace(0.01, 1e3, 15)
    y = 3 * x**1.2 * np.exp(0.1 * np.random.default_rng(0).normal(size=15))
    fit = wb.fit_law(pd.DataFrame({"x": x, "y": y}), form="a x^p", sigma=sigma)
    line = stats.linregress(np.log(x), np.log(y))
    assert fit.parameters.loc["p"].tolist()[:2] == pytest.approx([line.slope, line.stderr])


def test_groups_have_their_own_or_shared_parameters_and_are_reopened(tmp_path):
    frame = pd.concat([rates().assign(state="on"), rates(150, seed=1).assign(state="off")])
    fit = wb.fit_law(frame, form=SATURATION, groups="state", ledger=tmp_path / "l.db", run="a")
    alone, _ = curve_fit(saturation, S, rates(150, seed=1)["y"], [200, 0.1])
    assert fit.parameters.xs("off", level="group")["value"].tolist() == pytest.approx(alone, 1e-5)
    assert fit.differences["differs"].to_dict() == {"V": True, "K": False}
    assert fit.predict({"s": [0.3], "state": ["off"]}) == pytest.approx(saturation(0.3, *alone))
    assert repr(fit).endswith("; fitted V, K>")
    assert len(wb.laws.plot_slices(fit).axes) == len(wb.laws.plot_fit(fit).axes) == 2
    with pytest.raises(InputError, match="Unknown group"):
        fit.predict({"s": [0.3], "state": ["of"]})
    fit.test(fit.propose(SATURATION, shared=["K"], name="one K"))
    assert fit.parameters.index.tolist() == [("V", "on"), ("V", "off"), ("K", "all")]
    assert fit.compare(search=False).loc["one K", "nested_in"] == SATURATION
    again = wb.reopen(tmp_path / "l.db", run="a")
    pd.testing.assert_frame_equal(again.parameters, fit.parameters)


def test_a_form_is_not_refuted_when_its_minimum_is_in_doubt(monkeypatch):
    monkeypatch.setattr("workbench.expressions.optimum.MOST_ROUNDS", 1)
    fit = wb.fit_law(rates(noise=1), form="a exp(k s)")
    assert (fit.verdict, "start=" in fit.reason) == ("inconclusive", True)


def test_a_column_with_one_value_or_a_constants_name_is_the_column():
    frame = pd.DataFrame({"E": np.arange(1.0, 9), "pi": 4.0, "note": "a"})
    fit = wb.fit_law(frame.assign(y=20 * frame["E"] ** 2), form="a pi E^2")
    assert fit.parameters["value"].to_dict() == pytest.approx({"a": 5})
    with pytest.raises(InputError, match="note is a column"):
        fit.propose("note E")


def test_decimals_and_clock_times_are_numbers(tmp_path):
    times = [f"{hour}:30:00" for hour in range(6)]
    frame = pd.DataFrame({"t": times, "y": [Decimal(36 * hour + 18) / 10 for hour in range(6)]})
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    for table in (frame, tmp_path / "t.csv", tmp_path / "t.parquet"):
        fit = wb.fit_law(table, form="v t")
        assert fit.parameters.loc["v", "value"] == pytest.approx(0.001)
    assert fit.predict({"t": ["1:00:00"]}) == pytest.approx(3.6)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"start": {"k": 1}}, "Unknown parameter 'k'. Did you mean 'K'"),
        ({"fixed": {"K": "a"}}, "finite number"),
        ({"bounds": {"K": (1, 0)}}, "must rise"),
        ({"bounds": {"K": (0, 1)}, "start": {"K": 2}}, "outside its bounds"),
        ({"sigma": "relativ"}, "Did you mean 'relative'"),
        ({"sigma": 0}, "above zero"),
        ({"sigma": [1, 2]}, "for each row"),
        ({"shared": ["K"]}, "groups="),
        ({"groups": "y"}, "cannot be both"),
        ({"form": {"a": "a s", "b": "b s +"}}, "In the form 'b'"),
        ({"form": "a log(-s)"}, "real number in every row"),
        ({"form": None, "start": {"K": 1}}, "Give form="),
    ],
)
def test_bad_advice_is_refused_by_name(options, complaint):
    with pytest.raises(InputError, match=complaint):
        wb.fit_law(rates(), **{"form": SATURATION} | options)


def test_the_search_on_a_dozen_rows_is_plain_and_the_same_for_every_seed():
    x = np.array([0, 0.25, 0.5, 1, 2, 3.5, 5, 7, 9, 12, 24])
    y = 10 * (np.exp(-0.08 * x) - np.exp(-1.5 * x))
    first, second = (wb.fit_law(noisy(x, y, 0.15), seed=seed, effort=0.2) for seed in (0, 1))
    assert first.law == second.law
    assert first.predict({"x": x}) == pytest.approx(y, abs=0.3)
    assert (list(first.parameters.index), first.verdict) == (["c1", "c2", "c3"], "supported")


def test_a_small_misfit_that_is_smooth_in_several_inputs_is_not_supported():
    a, b, c = np.random.default_rng(0).uniform(1, 2, (3, 200))
    y = a * b / c + 0.03 * np.sin(7 * a) * np.sin(7 * b) * np.sin(7 * c)
    fit = wb.fit_law(pd.DataFrame({"a": a, "b": b, "c": c, "y": y}), "y", form="k*a*b/c")
    assert fit.verdict == "inconclusive"
    assert "Neighbouring residuals are alike" in fit.reason


def test_a_jittery_clock_does_not_make_an_alias_of_a_wave():
    t = 0.04 * np.arange(150) + np.random.default_rng(1).normal(0, 2e-6, 150)
    fit = wb.fit_law(
        noisy(t, np.exp(-0.2 * t) * np.cos(8.6 * t), 0.03), form="A exp(-g x) cos(w x + p)"
    )
    assert fit.parameters.loc["w", "value"] == pytest.approx(8.6, abs=0.02)


def test_growth_by_calendar_year_is_counted_from_the_first():
    year = np.arange(2008, 2021)
    fit = wb.fit_law(noisy(year, 300 * np.exp(0.5 * (year - 2008)), 5), form="a exp(b x)")
    assert fit.parameters["value"].to_dict() == pytest.approx({"a": 300, "b": 0.5}, 0.01)
    assert "x from 2008" in fit.notices[0]


def test_e_to_a_parameters_power_is_a_parameter():
    dose = np.geomspace(0.5, 16, 12)
    fit = wb.fit_law(noisy(dose, dose**2 / (9 + dose**2), 0.005), form="x^b/(e^b + x^b)")
    assert fit.parameters["value"].to_dict() == pytest.approx({"e": 3, "b": 2}, 0.03)


@pytest.mark.parametrize("sigma", ["binomial", "poisson"])
def test_counts_are_fitted_as_a_generalised_linear_model_fits_them(sigma):
    x, rng = np.arange(10.0), np.random.default_rng(0)
    total = rng.integers(10, 30, 10)
    y = (
        rng.binomial(total, 1 / (1 + np.exp(5 - x)))
        if sigma == "binomial"
        else rng.poisson(np.exp(0.4 * x - 1))
    )
    form, family, counts = {
        "binomial": ("n/(1 + exp(-(a + b x)))", sm.families.Binomial(), np.c_[y, total - y]),
        "poisson": ("exp(a + b x)", sm.families.Poisson(), y),
    }[sigma]
    peer = sm.GLM(counts, sm.add_constant(x), family).fit()
    fit = wb.fit_law(pd.DataFrame({"x": x, "n": total, "y": y}), form=form, sigma=sigma)
    assert fit.parameters["value"].tolist() == pytest.approx(peer.params, 1e-5)
    assert fit.parameters["error"].tolist() == pytest.approx(peer.bse, 1e-4)
    assert (fit.chi2.value, fit.verdict) == (pytest.approx(peer.pearson_chi2, 1e-4), "supported")


def test_a_typed_law_is_shown_as_it_was_typed():
    x = np.arange(1.0, 9)
    fit = wb.fit_law(pd.DataFrame({"x": x, "y": np.pi * np.sqrt(x)}), form="2pi*sqrt(x/g)")
    assert fit.hypothesis.claim.statement() == "y = 2*pi*sqrt(x/4)"
    fit = wb.fit_law(
        pd.DataFrame({"x": x, "y": 3 - 2 * np.exp(-x) * np.sin(x) ** 2}),
        form="c + a e^(k x) sin^2 x",
    )
    assert fit.summary().startswith("y = 3 - 2*exp(-1*x)*sin(x)**2 ")


def test_a_printed_law_reproduces_its_fit():
    year = np.arange(1990.0, 2020)
    fit = wb.fit_law(
        noisy(year, 0.0123457 * (year - 2001.3) ** 2 + 1, 0.01), form="a + b x + c x^2"
    )
    printed = wb.laws.parse_expression(fit.hypothesis.claim.statement()[4:], ["x"])
    assert [float(printed.subs("x", x)) for x in year] == pytest.approx(
        fit.predict({"x": year}), abs=2e-3
    )


def test_the_search_takes_no_wave_of_a_subjects_number():
    tree, age = np.repeat(np.arange(1, 6), 4), np.tile([1, 2, 4, 8], 5)
    size = np.array([16, 23, 15, 24, 18])[tree - 1] * age + np.random.default_rng(0).normal(size=20)
    fit = wb.fit_law(pd.DataFrame({"tree": tree, "age": age, "y": size}), effort=0.05)
    assert not any("tree" in str(wave) for wave in fit.law.atoms(sympy.sin, sympy.cos, sympy.tan))
    assert "groups='tree'" in fit.notices[-1]
    assert fit.verdict != "supported"


@pytest.mark.parametrize(
    ("sizes", "inputs", "verdict"),
    [
        ([10, 20, 30], None, "inconclusive"),
        ([10, 20, 30], ["n", "age"], "supported"),
        ([10, 20, 30, 40, 50], None, "supported"),
    ],
)
def test_a_column_that_counts_is_a_quantity_only_if_it_shows_or_is_named(sizes, inputs, verdict):
    n, age = np.repeat(np.arange(len(sizes)), 40), np.tile(np.linspace(1, 9, 40), len(sizes))
    y = np.array(sizes)[n] * age * np.random.default_rng(0).normal(1, 0.01, len(n))
    fit = wb.fit_law(pd.DataFrame({"n": n + 1, "age": age, "y": y}), inputs=inputs)
    assert (fit.verdict, "groups='n'" in fit.reason) == (verdict, verdict == "inconclusive")


def test_the_search_fits_one_form_to_groups_even_if_one_has_a_single_input_value():
    frame = pd.concat([rates().assign(g="a"), rates(150, seed=1).assign(g="b")])
    flat = rates(seed=2).assign(g="c", s=0.2, y=np.linspace(149, 151, 12))
    fit = wb.fit_law(frame, groups="g", effort=0.2)
    assert fit.predict({"s": [0.3, 0.3], "g": ["a", "b"]}) == pytest.approx([167, 125], rel=0.05)
    fit = wb.fit_law(pd.concat([frame, flat]), groups="g", effort=0.2)
    assert fit.predict({"s": [0.2], "g": ["c"]}) == pytest.approx(150, rel=0.02)
