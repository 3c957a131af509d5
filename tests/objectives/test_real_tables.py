"""Dominant columns, groups and forecasts, on real tables and on planted truths."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import TimeSeriesSplit

import workbench as wb
from tests.objectives.tables import spend
from workbench.benchmarks import leaks


def evaluated(advisor, *estimator):
    advisor.accept()
    return advisor.evaluate(*estimator)


def test_the_length_of_the_banks_call_is_asked_about_and_not_vouched_for(reference_data):
    bank = pd.read_csv(reference_data / "studies/bank.csv", sep=";")
    advisor = wb.advise(bank, "y", planning=None)
    asked, grouping = advisor.validate().findings
    assert asked.message.startswith("When does duration become known?")
    assert grouping.suggestions[0].label == "Split by whole groups of month"
    assert "leak" not in advisor.objective.why
    bars, first = advisor.objective.metrics, evaluated(advisor)
    assert "only if duration is known" in first.reason
    advisor.apply(asked.suggestions[0])
    second = evaluated(advisor)
    assert advisor.objective.metrics == bars  # they never rested on it
    assert first.reliance.without == pytest.approx(second.scores[0].value)
    assert second.metrics.value["roc_auc"] > 0.76


def test_clearing_a_dominant_column_lets_thresholds_rest_on_it():
    advisor = wb.advise(spend(), "spend", planning=None)
    before = advisor.objective.main_metric.threshold
    assert "When does a become known?" in str(advisor.report)
    advisor.apply("known_before", "a")
    assert advisor.objective.main_metric.threshold < before
    assert (advisor.notices, evaluated(advisor).reliance) == ([], None)


@pytest.mark.parametrize("weight", [0, 1])
def test_nothing_is_asked_where_the_signal_is_spread_or_absent(weight):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(500, 10)), columns=list("abcdefghij"))
    frame["y"] = weight * frame.sum(axis=1) + random.normal(size=500)
    assert wb.profile(frame, "y").reliance == ()


@pytest.mark.parametrize(
    ("name", "labels", "unit"),
    [
        ("neighbourhood", lambda r: r.choice(25, 600, p=r.dirichlet([2] * 25)), False),
        ("trade", lambda r: r.choice(20, 600), False),
        ("moon", lambda r: np.repeat(np.arange(12), 50), False),
        ("patient", lambda r: r.choice(12, 600), True),
        ("chick", lambda r: r.permutation(np.repeat(np.arange(30), 20)), True),
        ("who", lambda r: r.choice(120, 600), True),
    ],
)
def test_units_are_split_on_and_categories_only_suggested(name, labels, unit):
    random = np.random.default_rng(0)
    codes = labels(random)
    values = random.normal(size=(120, 4))[codes] + random.normal(size=(600, 4))
    frame = pd.DataFrame(values, columns=list("abcy")).assign(**{name: [f"k{c}x" for c in codes]})
    report = wb.profile(frame, "y")
    assert (report.groups, report.possible_groups) == ((name, "") if unit else ("", name))
    assert wb.profile(frame, "y", groups=name).groups == name


def test_the_airline_forecast_beats_the_mean_and_both_naive_forecasts(reference_data):
    air = pd.read_csv(reference_data / "studies/AirPassengers.csv")
    air = air.assign(lag1=air.value.shift(1), lag12=air.value.shift(12)).dropna()
    outcome = evaluated(wb.advise(air, "value", planning=None))
    gains = outcome.gains.loc["rmse"]
    assert (outcome.verdict, (gains.low > 0).tolist()) == ("supported", [True] * 3)
    for lag, name in (("lag1", "the last value"), ("lag12", "the seasonal value, 12 steps back")):
        squares = ((air.value - air[lag]) ** 2).to_numpy()
        folds = [squares[test].mean() ** 0.5 for _, test in TimeSeriesSplit(5).split(air)]
        assert gains.baseline_value[name] == pytest.approx(np.mean(folds))


def test_a_random_walk_is_not_forecast():
    for seed in range(6):
        walk = pd.Series(np.random.default_rng(seed).normal(size=200).cumsum())
        frame = pd.DataFrame({"day": pd.date_range("2020", periods=200), "y": walk})
        frame = frame.assign(lag=walk.shift()).dropna()
        outcome = evaluated(wb.advise(frame, "y", known_before="lag"), LinearRegression())
        assert outcome.verdict == "inconclusive"
        assert outcome.gains.low["rmse", "the last value"] < 0


def test_each_unit_of_a_panel_has_its_own_last_value_and_season():
    day, store = np.repeat(np.arange(140), 10), np.tile(np.arange(10), 140)
    noise = np.random.default_rng(0).normal(size=(2, 1400))
    frame = pd.DataFrame({"day": day, "store": store, "x": noise[0]})
    frame["y"] = 100 * store + 20 * (day % 7 == 5) + noise[1]
    advisor = wb.advise(frame.sample(frac=1, random_state=0), "y", known_before="store")
    scores = evaluated(advisor, "linear").gains.baseline_value["rmse"]
    assert scores["the seasonal value, 7 steps back"] == pytest.approx(2**0.5, rel=0.1)
    assert scores["the last value"] == pytest.approx((2 + 400 * 2 / 7) ** 0.5, rel=0.1)


def test_the_benchmark_counts_leaks_and_false_alarms():
    counts = leaks.scores(leaks.measure(["nhefs death", "diabetes"]))
    assert counts.loc["real leak", ["columns", "left out"]].tolist() == [3, 3]
    assert counts.loc["no leak", ["columns", "left out"]].tolist() == [21, 0]
    assert counts.loc["planted: near copy", "peer at 0.8"] == 1
