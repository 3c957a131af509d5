import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import workbench as wb
from tests.llm.server import serve
from tests.objectives.tables import churn, spend
from workbench import llm
from workbench.objectives import validate

REPORT = wb.profile(churn().assign(left_on=lambda f: f.c.where(f.churn == 1)), "churn")


@pytest.fixture
def advisor():
    return wb.advise(REPORT, planning=None)


def weights(objective):
    return {metric.name: round(metric.weight, 2) for metric in objective.metrics}


def test_the_first_proposal_is_whole_and_grounded(advisor):
    objective = advisor.objective
    assert [finding.code for finding in advisor.validate().findings] == ["when_known"]
    advisor.feedback("a is known in advance")
    objective = advisor.objective
    assert advisor.validate().findings == ()
    assert objective.excluded == ("left_on",)
    assert any("left_on" in constraint for constraint in objective.constraints)
    assert "a (+0." in objective.why
    assert objective.falsification[0].baseline == objective.baselines[0].name
    assert advisor.evidence(advisor.hypothesis)[0].details["rows"] == 400


def test_the_method_and_metrics_follow_the_data():
    shop = np.repeat(np.arange(40), 10)
    grouped = spend().assign(shop_id=shop, spend=lambda f: f.spend + 30 * np.sin(shop**2))
    dated = spend().assign(day=pd.date_range("2020", periods=400))
    plans = [wb.advise(frame, "spend").objective.evaluation for frame in (spend(), grouped, dated)]
    assert [plan.strategy for plan in plans] == ["k-fold", "grouped", "time-series-split"]
    rare = wb.advise(churn(rare=True), "churn")
    assert rare.objective.main_metric.name == "average_precision"
    rare.feedback("make accuracy the main metric")
    assert [w.code for w in rare.validate().warnings] == ["accuracy_imbalance"]
    for frame, code in ((grouped, "no_grouped_split"), (dated, "no_time_split")):
        advisor = wb.advise(frame, "spend")
        advisor.feedback("plain k-fold")
        assert [w.code for w in advisor.validate().warnings] == [code]


def test_a_direction_sets_the_target_and_the_metrics():
    objective = wb.advise(churn(), direction="Predict churn early, focus on recall").objective
    assert (objective.target, objective.main_metric.name) == ("churn", "recall")
    assert objective.what.startswith("Predict churn early")


def test_a_description_alone_is_said_to_be_ungrounded():
    advisor = wb.advise(direction="Forecast demand", description="Daily sales", planning=None)
    objective = advisor.objective
    assert (objective.task, objective.confidence) == ("regression", "low")
    assert objective.evaluation.strategy == "time-series-split"
    assert "no_report" in [warning.code for warning in advisor.validate().warnings]
    advisor.accept()
    with pytest.raises(wb.InputError, match="no table"):
        advisor.evaluate()


REQUESTS = {
    "swap accuracy for F1": (weights, {"f1": 0.6, "roc_auc": 0.4}),
    "Please swap AUC for the F1-score.": (weights, {"accuracy": 0.6, "f1": 0.4}),
    "make recall count more": (weights, {"accuracy": 0.3, "roc_auc": 0.2, "recall": 0.5}),
    "make accuracy count less": (weights, {"accuracy": 0.43, "roc_auc": 0.57}),
    "don't use accuracy": (weights, {"roc_auc": 1}),
    "only precision and recall": (weights, {"precision": 0.5, "recall": 0.5}),
    "add recall and MCC, drop accuracy and AUC": (weights, {"recall": 0.5, "mcc": 0.5}),
    "weight accuracy 30% and weight AUC 0.7": (weights, {"accuracy": 0.3, "roc_auc": 0.7}),
    "accuracy at least 85%": (lambda o: o.metrics[0].threshold, 0.85),
    "10 folds": (lambda o: str(o.evaluation), "stratified-k-fold, 10 folds, seed 0"),
    "use ten-fold cross-validation": (lambda o: o.evaluation.k_folds, 10),
    "hold out 30%": (lambda o: str(o.evaluation), "holdout, 30% of rows, seed 0"),
    "use a time series split": (lambda o: o.evaluation.strategy, "time-series-split"),
    "group by plan": (lambda o: o.evaluation.group_column, "plan"),
    "use a random forest": (lambda o: o.what[:15], "A random forest"),
    "exclude c and a": (lambda o: o.excluded, ("left_on", "c", "a")),
    "use only a, b and plan": (lambda o: o.features, ("a", "b", "plan")),
    "left_on is known in advance": (lambda o: (o.excluded, o.known_before), ((), ("left_on",))),
    "add a random baseline": (lambda o: o.baselines[1].type, "random"),
    "compare with logistic regression": (lambda o: o.baselines[1].estimator, "linear"),
    "the paper reports accuracy of 0.8": (lambda o: o.baselines[1].value, 0.8),
    "wrong if AUC is below 0.6": (lambda o: o.falsification[1].threshold, 0.6),
    "non-goal: Speed, and cost": (lambda o: o.non_goals[-1], "Speed, and cost"),
}


@pytest.mark.parametrize("words", REQUESTS)
def test_plain_requests(advisor, words):
    turn, (read, expected) = advisor.feedback(words), REQUESTS[words]
    assert (read(advisor.objective), turn.not_understood) == (expected, ())
    assert (turn.feedback, turn.changes[0].why) == (words, "you asked for it")
    assert advisor.validate().valid


@pytest.mark.parametrize(
    "words", ["make it pop", "do not make recall count more", "don't accept", "not 10 folds"]
)
def test_what_is_not_understood_is_said_and_changes_nothing(advisor, words):
    before, turn = advisor.objective, advisor.feedback(words)
    assert (turn.not_understood, advisor.objective, advisor.lock) == ((words,), before, None)


def test_a_conditional_acceptance_waits(advisor):
    assert "held back" in str(advisor.feedback("accept, but only if my boss agrees"))
    assert advisor.lock is None
    advisor.feedback("10 folds, then accept")
    assert (advisor.lock.version, advisor.objective.evaluation.k_folds) == (1, 10)


def test_derived_parts_keep_in_step_and_the_users_own_do_not(advisor):
    advisor.feedback("swap accuracy for F1")
    assert "F1" in advisor.objective.expected_outcome
    assert [criterion.metric for criterion in advisor.objective.falsification] == ["f1"]
    advisor.edit(expected_outcome="It works.")
    advisor.feedback("swap F1 for MCC")
    assert advisor.objective.expected_outcome == "It works."


def test_conflicts_are_explained(advisor):
    turn = advisor.feedback("3 folds and 10 folds")
    assert (turn.changes, "conflict" in turn.messages[0]) == ((), True)
    assert "another fit" in advisor.feedback("3 folds and 10 folds").trade_offs[0]
    assert advisor.feedback("make recall count more").trade_offs == ()
    assert "false alarms" in advisor.feedback("make precision count more").trade_offs[0]


def test_alternatives_never_repeat_and_run_out_openly(advisor):
    seen = [advisor.objective.what]
    while (turn := advisor.feedback("alternative")).changes:
        assert advisor.validate().valid
        seen.append(advisor.objective.what)
    assert len(set(seen)) == len(seen) >= 6
    assert "no alternative" in turn.messages[0]


def test_after_fifteen_rounds_there_is_an_offer(advisor):
    first = advisor.objective
    offers = [advisor.feedback(f"{k} folds").offer for k in range(2, 17)]
    assert offers == [()] * 14 + [("finalise", "reset", "continue")]
    advisor.feedback("continue")
    assert advisor.feedback("7 folds").offer == ()
    advisor.feedback("reset")
    assert advisor.objective == first


def test_every_error_is_given_at_once_and_blocks(advisor):
    metrics = [{"name": "f1", "weight": 1.5}]
    advisor.edit(what="x" * 19, expected_outcome="", metrics=metrics, falsification=[])
    advisor.edit(strategy="bootstrap", k_folds=1)
    assert {error.code for error in advisor.validate().errors} == {
        *("short_statement", "no_expected_outcome", "weight_range"),
        *("no_falsification", "unknown_strategy", "k_range"),
    }
    with pytest.raises(wb.InputError, match=r"20 characters.*bootstrap"):
        advisor.accept()
    empty = validate(advisor.objective.changed(metrics=[], strategy=""))
    assert {"no_metric", "no_method"} <= {error.code for error in empty.errors}


@pytest.mark.parametrize(
    ("fields", "codes"),
    [
        ({"context": "x" * 51, "k_folds": 20, "test_size": 0.5, "what": "x" * 20}, []),
        ({"context": "x" * 50}, ["short_context"]),
        ({"k_folds": 21}, ["many_folds"]),
        ({"test_size": 0.09}, ["test_size"]),
        ({"excluded": []}, ["leaking_feature"]),
        ({"baselines": []}, ["no_baseline"]),
        ({"falsification": [{"explanation": "Nobody trusts it"}]}, ["qualitative_criteria"]),
        ({"metrics": [{"name": "trust"}]}, ["qualitative_metrics", "criterion_threshold"]),
        (
            {"falsification": [{"metric": "f1", "threshold": 0.2}, {"metric": "accuracy"}]},
            ["criterion_metric", "criterion_threshold", *["criterion_explanation"] * 2],
        ),
    ],
)
def test_warnings_warn_without_blocking(advisor, fields, codes):
    advisor.edit(**fields)
    found = {warning.code for warning in advisor.validate().warnings}
    assert set(codes[:1]) <= found <= set(codes)
    advisor.acknowledge()
    assert all(warning.acknowledged for warning in advisor.validate().warnings)
    assert advisor.accept().status == "accepted"


def test_weights_are_normalised_and_the_user_is_told(advisor):
    def edit(*shares):
        pairs = zip(("f1", "recall"), shares, strict=True)
        return advisor.edit(metrics=[{"name": name, "weight": share} for name, share in pairs])

    assert edit(0.5, 0.51).messages == ()
    assert "normalised" in edit(0.9, 0.3).messages[0]
    assert weights(advisor.objective) == {"f1": 0.75, "recall": 0.25}


def test_a_run_is_resumed_from_its_ledger(tmp_path):
    options = {"ledger": tmp_path / "work.db", "run": "churn"}
    first = wb.advise(REPORT, **options)
    first.feedback("10 folds, accept")
    second = wb.advise(REPORT, **options)
    assert (second.objective, second.lock) == (first.objective, first.lock)


def test_a_model_proposes_over_the_wire_and_sees_no_rows():
    reply = {
        "explanation": "Sharper.",
        "what": "Usage foretells churn a month ahead.",
        "excluded": [],
    }
    with serve(json.dumps(reply)) as server:
        advisor = wb.advise(REPORT, model=server.model())
    assert (advisor.hypothesis.generator_type, advisor.objective.what) == ("llm", reply["what"])
    assert advisor.objective.excluded == ("left_on",)
    assert f"{churn().a[0]:.4f}"[:5] not in server.requests[0].prompt


def test_a_model_takes_the_feedback_that_rules_cannot():
    replies = [
        {"explanation": "Fine as it is."},
        {"explanation": "Misses cost most.", "metrics": [{"name": "recall", "threshold": 0.8}]},
        {"explanation": "Again."},
        {"explanation": "Broken.", "evaluation": {"k_folds": 1}},
    ]
    advisor = wb.advise(REPORT, model=llm.Model.scripted(replies))
    turn = advisor.feedback("losing a customer is what hurts")
    assert (weights(advisor.objective), turn.changes[0].why) == ({"recall": 1}, "Misses cost most.")
    advisor.alternative()
    assert advisor.hypothesis.generator_type == "heuristic"
    assert advisor.feedback("be bold").not_understood == ("be bold",)
    assert [record.code for record in advisor.dropped] == ["repeated_proposal", "k_range"]


def test_a_failing_model_falls_back_visibly():
    assert "heuristic" in wb.advise(REPORT, model=llm.Model.scripted([])).notices[-1]
    with pytest.raises(llm.ModelError):
        wb.advise(REPORT, model=llm.Model.scripted([]), fallback=False)


@pytest.fixture(scope="module")
def votes():
    return wb.profile(sm.datasets.anes96.load_pandas().data, "vote", known_before="PID")


@pytest.mark.parametrize("words", ["don't use PID", "use only age and income"])
def test_what_rested_on_a_column_is_redrafted_without_it(votes, words):
    advisor = wb.advise(votes, planning=None)
    first = advisor.objective
    advisor.feedback(words)
    second = advisor.objective
    assert "PID" in first.why
    assert "PID" not in second.why
    assert second.confidence_reason != first.confidence_reason
    assert second.main_metric.threshold < first.main_metric.threshold
    assert second.main_metric.bar in second.expected_outcome
    assert second.falsification != first.falsification
    advisor.feedback("use all columns, include PID")
    assert (advisor.objective.why, advisor.objective.metrics) == (first.why, first.metrics)


def test_what_the_user_set_outlasts_the_column(votes):
    advisor = wb.advise(votes, planning=None)
    bar = advisor.objective.metric("roc_auc").threshold
    advisor.feedback(f"why: PID is dear; AUC at least {bar}")
    advisor.edit(confidence="medium", confidence_reason="A hunch.")
    advisor.feedback("exclude PID")
    kept = advisor.objective
    assert (kept.why, kept.confidence_reason) == ("PID is dear", "A hunch.")
    assert kept.metric("roc_auc").threshold == bar


@pytest.mark.parametrize(
    ("words", "reply"),
    [
        ("exclude agee", "Unknown column 'agee'. Did you mean 'age'?"),
        ("incom is known in advance", "Did you mean 'income'?"),
        ("add recal", "Unknown metric 'recal'. Did you mean 'recall'?"),
        ("swap accuracy for balanced acuracy", "Did you mean 'balanced accuracy'?"),
        ("add glitter", "or edit a field"),
    ],
)
def test_a_misspelt_name_gets_the_nearest_one(votes, words, reply):
    turn = wb.advise(votes, planning=None).feedback(words)
    assert (turn.changes, turn.not_understood) == ((), (words,))
    assert reply in turn.messages[0]
