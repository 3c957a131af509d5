"""The metrics, evaluation strategies and model families that the advisor knows by name."""

import math
import re
from dataclasses import dataclass

from workbench.objectives.report import DataReport
from workbench.objectives.task import CLASSIFICATION, REGRESSION

GREATER, LESS, EQUAL = COMPARISONS = ("greater_than", "less_than", "equal_to")
K_FOLD, STRATIFIED, TIME_SERIES, HOLDOUT, GROUPED = STRATEGIES = (
    "k-fold",
    "stratified-k-fold",
    "time-series-split",
    "holdout",
    "grouped",
)
OWN, LITERATURE, MAJORITY, RANDOM = "own", "literature", "majority", "random"
LAST_VALUE, SEASONAL = NAIVE = ("last_value", "seasonal")
GUESSES = (MAJORITY, RANDOM, *NAIVE)
BASELINE_TYPES = (OWN, LITERATURE, *GUESSES)
ESTIMATORS = {
    "gradient_boosting": "gradient boosting",
    "linear": "a linear model",
    "random_forest": "a random forest",
    "decision_tree": "a small decision tree",
    "nearest_neighbours": "nearest neighbours",
}


@dataclass(frozen=True)
class Measure:
    """A metric. `spelled` is a pattern for what people call it; `best` is its perfect score."""

    label: str
    task: str
    best: float
    spelled: str
    worst: float = 0.0
    needs_scores: bool = False

    @property
    def comparison(self) -> str:
        return GREATER if self.best > self.worst else LESS


# Of two names that begin alike, the longer comes first.
MEASURES = {
    "balanced_accuracy": Measure("balanced accuracy", CLASSIFICATION, 1, "balanced ?acc(?:uracy)?"),
    "accuracy": Measure("accuracy", CLASSIFICATION, 1, "acc(?:uracy)?"),
    "average_precision": Measure(
        "average precision",
        CLASSIFICATION,
        1,
        "average precision|pr ?auc|auc ?pr|auprc",
        needs_scores=True,
    ),
    "precision": Measure("precision", CLASSIFICATION, 1, "precision|ppv"),
    "recall": Measure("recall", CLASSIFICATION, 1, "recall|sensitivity|true positive rate"),
    "specificity": Measure("specificity", CLASSIFICATION, 1, "specificity|true negative rate"),
    "f1": Measure("F1", CLASSIFICATION, 1, "(?:macro )?f ?1(?: macro)?|f measure|f score"),
    "roc_auc": Measure(
        "ROC AUC", CLASSIFICATION, 1, "roc ?auc|auc ?roc|auroc|auc|roc", needs_scores=True
    ),
    "mcc": Measure("MCC", CLASSIFICATION, 1, "mcc|matthews(?: corr\\w*)?(?: coefficient)?", -1),
    "log_loss": Measure("log loss", CLASSIFICATION, 0, "log ?loss|cross entropy", math.inf, True),
    "brier": Measure("Brier score", CLASSIFICATION, 0, "brier", 2, True),
    "rmse": Measure("RMSE", REGRESSION, 0, "rmse|root mean squared? error", math.inf),
    "mse": Measure("MSE", REGRESSION, 0, "mse|mean squared? error", math.inf),
    "mape": Measure("MAPE", REGRESSION, 0, "mape|mean absolute percent(?:age)? error", math.inf),
    "mae": Measure("MAE", REGRESSION, 0, "mae|mean absolute error", math.inf),
    "r2": Measure("R²", REGRESSION, 1, "r ?\\^?2|r²|r squared", -math.inf),
}


def metric_key(name: str) -> str:
    """The catalogue's name for "F1-score" or "AUC". Any other name stays as it is."""
    words = re.sub(r"[\s_-]+", " ", name.lower()).strip()
    for key, measure in MEASURES.items():
        if re.fullmatch(f"(?:{measure.spelled})(?: score)?", words):
            return key
    return name


def label(name: str) -> str:
    return MEASURES[name].label if name in MEASURES else name


def positive_class(report: DataReport, chosen: str = "") -> str:
    """The class that precision and recall are about: a 1 or a yes, or else the rarer of two."""
    if len(report.classes) != 2:
        return ""
    if chosen in report.classes:
        return chosen
    affirmed = [name for name in report.classes if name.lower() in ("1", "true", "yes")]
    if affirmed and report.imbalance != "HIGH":
        return affirmed[0]
    return min(reversed(report.classes), key=report.classes.__getitem__)


def chance(name: str, report: DataReport, positive: str = "") -> float | None:
    """What guessing scores without looking at any feature, if the report can tell."""
    if name not in MEASURES:
        return None
    if MEASURES[name].task == REGRESSION:
        spread = report.spread
        scores = {"r2": 0.0, "rmse": spread, "mse": spread and spread**2, "mae": report.deviation}
        return scores.get(name)
    classes = {key: count for key, count in report.classes.items() if count > 0}
    shares = [count / sum(classes.values()) for count in classes.values()] or [0.5, 0.5]
    count, impurity = len(shares), 1 - sum(share**2 for share in shares)
    rate = dict(zip(classes, shares, strict=False)).get(positive_class(report, positive), 1 / count)
    return {
        "accuracy": max(shares),
        "balanced_accuracy": 1 / count,
        "f1": 2 * rate / (1 + rate) if count == 2 else rate,  # by calling every row positive
        "specificity": 1 - rate,
        "roc_auc": 0.5,
        "mcc": 0.0,
        "log_loss": -sum(share * math.log(share) for share in shares),
        "brier": impurity / 2 if count == 2 else impurity,
    }.get(name, rate)
