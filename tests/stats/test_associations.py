import numpy as np
import pandas as pd
import pytest
from scipy import stats

from workbench.stats.associations import WEIGHTS, associations
from workbench.stats.columns import type_columns


def swept(frame, target=None):
    return associations(list(type_columns(frame).values()), target).set_index(["a", "b"])


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    x, label = rng.normal(size=400), rng.choice(list("pqr"), 400)
    return pd.DataFrame(
        {
            "a": x,
            "line": 1e6 - x + rng.normal(size=400),
            "steep": np.exp(3 * x + rng.normal(size=400)),
            "u": x**2 + rng.normal(size=400),
            "label": label,
            "shifted": (label == "p") + rng.normal(size=400),
            "yes": (label == "q") ^ (rng.random(400) < 0.2),
        }
    )


def test_each_family_agrees_with_scipy(frame):
    found = swept(frame)
    line, steep, u = (found.loc["a", name] for name in ("line", "steep", "u"))
    assert (line.family, steep.family, u.family) == ("linear", "monotone", "non_monotone")
    assert line.effect == pytest.approx(stats.pearsonr(frame.a, frame.line).statistic)
    spearman = stats.spearmanr(frame.a, frame.steep)
    assert steep.effect == pytest.approx(spearman.statistic)
    assert np.log(steep.p * WEIGHTS["monotone"]) == pytest.approx(np.log(spearman.pvalue))
    assert u.function_of == "a"
    kruskal = stats.kruskal(*(group for _, group in frame.groupby("label").shifted))
    assert found.loc["label", "shifted"].p == pytest.approx(kruskal.pvalue, rel=1e-6, abs=0)
    table = stats.chi2_contingency(pd.crosstab(frame.label, frame.yes))
    assert found.loc["label", "yes"].p == pytest.approx(table.pvalue, rel=1e-6, abs=0)
    assert found.q.to_numpy() == pytest.approx(stats.false_discovery_control(found.p))


def test_pairs_use_the_rows_that_both_have(frame):
    holed = frame.assign(a=frame.a.where(frame.index % 3 > 0), line=frame.line[50:])
    line = swept(holed).loc["a", "line"]
    assert line.n == len(holed[["a", "line"]].dropna())
    assert line.effect == pytest.approx(holed.a.corr(holed.line))
    apart = swept(frame.assign(a=frame.a[:200], line=frame.line[200:])).loc["a", "line"]
    assert apart.skipped == "too few rows"


@pytest.mark.parametrize("target", ["a", "u", "label", "yes"])
def test_a_target_gives_the_same_tests(frame, target):
    some = swept(frame, target).drop(columns="q")
    assert len(some) == frame.shape[1] - 1
    pd.testing.assert_frame_equal(some, swept(frame).drop(columns="q").loc[some.index])
