import numpy as np
import pandas as pd
import pytest
from scipy import stats

from workbench import InputError
from workbench.stats.independence import conditional_dependence
from workbench.stats.shifts import shift_from

FORKS = {
    "linear": lambda z, noise: z + noise,
    "curved": lambda z, noise: np.tanh(2 * z) + z**2 + noise,
    "uneven noise": lambda z, noise: z + np.abs(z) * noise,
    "categories": lambda z, noise: np.array(["low", "mid", "high"])[
        np.digitize(z + noise, [-1, 1])
    ],
}


@pytest.mark.parametrize("link", FORKS.values(), ids=FORKS)
def test_a_fork_is_dependent_until_its_cause_is_given(link):
    false_alarms = 0
    for seed in range(60):
        z, first, second = np.random.default_rng(seed).normal(size=(3, 300))
        frame = pd.DataFrame({"z": z, "x": link(z, first), "y": link(z, second)})
        assert conditional_dependence(frame, "x", "y").p_value < 0.05
        false_alarms += conditional_dependence(frame, "x", "y", ["z"]).p_value < 0.05
    assert false_alarms <= 7


def test_a_collider_and_a_u_shape_are_found():
    x, y, noise = np.random.default_rng(0).normal(size=(3, 300))
    frame = pd.DataFrame({"x": x, "y": y, "sum": x + y + noise, "u": x**2 + noise})
    assert conditional_dependence(frame, "x", "y").p_value > 0.05
    assert conditional_dependence(frame, "x", "y", ["sum"]).p_value < 1e-4
    assert conditional_dependence(frame, "x", "u").p_value < 1e-4
    strength = conditional_dependence(frame, "x", "sum").strength
    assert strength == pytest.approx(stats.pearsonr(x, frame["sum"]).statistic)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1.0] * 40, "does not vary"),
        ([np.nan] * 35 + [1, 2, 3, 4, np.inf], "has 4"),
        ([f"id{n}" for n in range(40)], "categories"),
    ],
)
def test_what_cannot_be_tested_says_why(y, message):
    with pytest.raises(InputError, match=message):
        conditional_dependence(pd.DataFrame({"x": range(40), "y": y}), "x", "y")


def test_a_shift_is_welchs_test_in_baseline_deviations():
    baseline, sample = pd.Series([-1.0, 0, 1]), pd.Series([2.0, 2.5, 3, 4.5])
    shift = shift_from(baseline, sample)
    assert shift.size == pytest.approx(3)
    assert shift.p_value == pytest.approx(stats.ttest_ind(baseline, sample, equal_var=False).pvalue)
    assert shift_from(baseline, pd.Series([50.0])).clear
    assert shift_from(baseline[:1], sample) is None
