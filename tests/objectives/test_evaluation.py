import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

import workbench as wb
from tests.objectives.tables import churn, spend, titanic


def locked(frame, target, **fields):
    advisor = wb.advise(frame, target, planning=None)
    advisor.edit(**fields)
    advisor.accept()
    return advisor


def equally(names):
    return [{"name": name, "threshold": 0.5, "weight": 1} for name in names]


@pytest.mark.parametrize("many", [False, True])
def test_classification_scores_equal_scikit_learns(many):
    frame = churn().drop(columns="plan")
    frame["churn"] += many * (frame.d > 0.5)
    macro = "_macro" * many
    names = {name: name + macro for name in ("f1", "precision", "recall")}
    names |= {"accuracy": "accuracy", "balanced_accuracy": "balanced_accuracy"}
    names |= {"roc_auc": "roc_auc" + "_ovr" * many, "mcc": "matthews_corrcoef"}
    names |= {"log_loss": "neg_log_loss"}
    names |= {} if many else {"brier": "neg_brier_score", "average_precision": "average_precision"}
    advisor = locked(frame, "churn", metrics=equally(names))
    ours = advisor.evaluate(LogisticRegression(), prepare=False).metrics.value
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    theirs = cross_validate(
        LogisticRegression(), frame[list("abcd")], frame.churn, cv=folds, scoring=names
    )
    assert dict(ours) == pytest.approx({n: abs(theirs[f"test_{n}"].mean()) for n in names})


def test_the_paired_gain_has_the_corrected_interval():
    frame = spend().drop(columns="plan")
    outcome = locked(frame, "spend").evaluate(LinearRegression())
    options = {
        "cv": KFold(5, shuffle=True, random_state=0),
        "scoring": "neg_root_mean_squared_error",
    }
    model, mean = (
        cross_validate(estimator, frame[list("abcd")], frame.spend, **options)["test_score"]
        for estimator in (LinearRegression(), DummyRegressor())
    )
    margin = stats.t.ppf(0.975, 4) * np.sqrt((1 / 5 + 1 / 4) * np.var(model - mean, ddof=1))
    gain = outcome.gains.loc["rmse", "the mean"]
    assert [gain.gain, gain.high - gain.gain] == pytest.approx([np.mean(model - mean), margin])
    assert outcome.verdict == "supported"


def test_a_holdout_interval_is_about_the_binomial_one():
    advisor = locked(churn(rows=2000), "churn", strategy="holdout", metrics=equally(["accuracy"]))
    (score,) = advisor.evaluate("linear").scores
    binomial = 1.96 * np.sqrt(score.value * (1 - score.value) / 400)
    assert score.high - score.value == pytest.approx(binomial, rel=0.35)


def test_the_composite_respects_direction_and_scale():
    small, large = (
        locked(spend().assign(spend=lambda f, k=k: k * f.spend), "spend") for k in (1, 1e4)
    )
    good = small.evaluate(LinearRegression()).composite
    assert large.evaluate(LinearRegression()).composite == pytest.approx(good, rel=1e-3)
    assert good > 0.3 > 0.02 > abs(small.evaluate(DummyRegressor()).composite)


def test_missing_a_threshold_is_not_refutation():
    advisor = locked(churn(), "churn")
    assert advisor.evaluate(DummyClassifier()).verdict == advisor.hypothesis.verdict == "refuted"
    criterion = {"metric": "accuracy", "threshold": 0.6, "explanation": "No use."}
    metrics = [{"name": "accuracy", "threshold": 0.99}]
    high = locked(churn(), "churn", metrics=metrics, falsification=[criterion])
    assert high.evaluate().verdict == "inconclusive"


def test_recall_is_not_refuted_by_a_baseline_that_flags_every_row():
    advisor = wb.advise(churn().assign(churn=lambda f: 1 - f.churn), "churn")
    advisor.feedback("focus on recall, accept")
    outcome = advisor.evaluate()
    assert outcome.gains.baseline_value["recall", "the majority class"] == 1
    assert outcome.checks[0].passed


def test_a_handful_of_rows_settles_nothing():
    assert locked(churn(rows=14), "churn").evaluate().verdict == "inconclusive"
    with pytest.raises(wb.InputError, match="all of one class"):
        locked(churn(rows=50).assign(churn=[1] + [0] * 49), "churn").evaluate()


def test_a_modest_threshold_does_not_raise_the_criterion():
    advisor = wb.advise(churn(), "churn")
    advisor.feedback("swap accuracy for F1, F1 above 0.1")
    rate = churn().churn.mean()
    assert advisor.objective.falsification[0].threshold == round(2 * rate / (1 + rate), 2)


def test_noise_is_never_supported():
    for seed in range(4):
        frame = churn(rows=200, seed=seed).assign(churn=churn(rows=200, seed=seed + 9).churn)
        assert locked(frame, "churn").evaluate().verdict != "supported"


def test_leaks_stay_out_until_the_user_vouches_for_them():
    advisor = locked(titanic(), "survived", excluded=[], metrics=equally(["accuracy"]))
    honest = advisor.evaluate(LogisticRegression())
    assert {"boat", "body", "name"} <= set(honest.left_out)
    assert 0.75 < honest.scores[0].value < 0.85
    advisor.feedback("boat is known in advance, accept")
    assert advisor.evaluate(LogisticRegression()).scores[0].value > 0.95


class Spy(DummyRegressor):
    """Notes column `a` of the rows that it is trained and tested on."""

    seen = []  # noqa: RUF012

    def fit(self, x, y):
        self.trained_ = set(x.a)
        return super().fit(x, y)

    def predict(self, x):
        Spy.seen.append((self.trained_, set(x.a)))
        return super().predict(x)


@pytest.mark.parametrize("holdout", [False, True])
@pytest.mark.parametrize("column", ["time_column", "group_column"])
def test_no_split_crosses_time_or_groups(column, holdout):
    unit = np.random.default_rng(0).integers(0, 30, 400)
    strategy = "holdout" if holdout else "grouped" if "group" in column else "time-series-split"
    advisor = locked(
        spend().assign(a=unit, unit=unit),
        "spend",
        known_before=["b", "plan"],
        strategy=strategy,
        **{column: "unit"},
    )
    Spy.seen.clear()
    assert np.isfinite(advisor.evaluate(Spy(), prepare=False).metrics.high).all()
    assert len(Spy.seen) == (1 if holdout else 5)
    for trained, tested in Spy.seen:
        assert max(trained) < min(tested) if "time" in column else not trained & tested


def test_own_and_published_baselines_and_custom_metrics():
    advisor = locked(
        churn().assign(churn=lambda f: pd.Categorical(np.where(f.churn, "left", "stayed"))),
        "churn",
        metrics=[
            *equally(["accuracy", "log_loss"]),
            {"name": "cost", "threshold": 1, "comparison": "<"},
        ],
        baselines=[
            {"name": "ours"},
            {"name": "Lee", "type": "literature", "metric": "accuracy", "value": 0.99},
            {"name": "dice", "type": "random"},
        ],
    )
    encoded = make_column_transformer((OneHotEncoder(), ["plan"]), remainder="passthrough")
    outcome = advisor.evaluate(
        make_pipeline(encoded, LinearSVC()),
        baselines={"ours": DummyClassifier()},
        scorers={"cost": lambda truth, guess: np.mean((truth == "left") & (guess != "left"))},
    )
    gains = outcome.gains
    assert gains.gain["cost", "ours"] > 0.2 < gains.gain["accuracy", "dice"]
    assert (outcome.verdict, gains.paired["accuracy", "Lee"]) == ("refuted", False)
    assert any("probabilities" in check.sentence for check in outcome.checks)


def test_a_change_after_results_is_a_new_version_made_after_the_fact(tmp_path):
    advisor = wb.advise(churn(), "churn", ledger=tmp_path / "work.db")
    with pytest.raises(wb.InputError, match="Accept the objective first"):
        advisor.evaluate()
    advisor.feedback("accept")
    advisor.feedback("6 folds, accept")
    first = advisor.evaluate()
    assert (first.version, first.after_the_fact, first.lock) == (2, False, advisor.objective.digest)
    assert advisor.evaluate("decision_tree").attempts == 2
    assert "after the fact" in str(advisor.feedback("accuracy at least 0.6"))
    with pytest.raises(wb.InputError, match="Accept the objective first"):
        advisor.evaluate()
    advisor.accept()
    second = advisor.evaluate()
    assert (second.version, second.after_the_fact) == (3, True)
    assert wb.advise(churn(), "churn", ledger=tmp_path / "work.db").after_the_fact


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (LinearRegression(), "classification"),
        (LogisticRegression, "Give a scikit"),
        ("svm", "family"),
    ],
)
def test_a_wrong_estimator_is_refused(estimator, cause):
    with pytest.raises(wb.InputError, match=cause):
        locked(churn(), "churn").evaluate(estimator)


def test_a_verdict_on_another_family_than_the_claims_says_so():
    advisor = locked(churn(), "churn", estimator="linear")
    remark = "The objective names a linear model, but {} was tested"
    assert remark.format("DummyClassifier") in advisor.evaluate(DummyClassifier()).reason
    assert remark.format("DummyClassifier") in advisor.hypothesis.reason
    assert remark.format("a small decision tree") in advisor.evaluate("decision_tree").reason
    for linear in (None, make_pipeline(LogisticRegression()), LinearSVC()):
        assert "objective names" not in advisor.evaluate(linear).reason
