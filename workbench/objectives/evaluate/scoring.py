"""Scores predictions, and says how far a score could be off.

With five folds or more, the interval is Nadeau and Bengio's corrected t ("Inference for the
generalization error", 2003), which allows for folds that share training rows. Otherwise, or where
some fold cannot be scored, it is a jackknife over blocks of test rows.

Folds in time are each tested on rows that no earlier fit has seen, so that correction would only
cost power. There the test period is cut into about ten stretches, and the interval is Student's t
over them (batch means; Ibragimov and Müller, 2010), which allows for autocorrelation within a
stretch and for errors that grow.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit
from sklearn import metrics

from workbench.objectives.catalogue import MEASURES
from workbench.objectives.evaluate.training import Predictions, Split
from workbench.stats.columns import Array

Scorer = Callable[[Array, Array], float]
"""A user's metric, from the true and the predicted values."""
Interval = tuple[float, float, float]
_FEWEST_FOLDS = 5
_BLOCKS = 20
_STRETCHES = 10
_FEWEST_IN_STRETCH = 5
_REGRESSION = {
    "rmse": metrics.root_mean_squared_error,
    "mse": metrics.mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "mape": metrics.mean_absolute_percentage_error,
    "r2": metrics.r2_score,
}


@dataclass(frozen=True)
class Scoring:
    """`positive` is the code of the class of interest. Without one, classes count equally.

    Metrics that are counts or means over classes are computed here. A jackknife takes hundreds of
    scores, and on 1,000 rows scikit-learn's checks took 3 ms for each, against under 0.1 ms.
    """

    classes: Array | None
    positive: int | None
    custom: Mapping[str, Scorer]

    def can_score(self, name: str, predicted: Predictions) -> bool:
        if name in self.custom or name not in MEASURES:
            return name in self.custom
        if name in ("log_loss", "brier"):
            return predicted.calibrated
        return predicted.scores is not None or not MEASURES[name].needs_scores

    def score(self, name: str, truth: Array, predicted: Predictions) -> float:
        if self.classes is None:
            return float({**_REGRESSION, **self.custom}[name](truth, predicted.values))
        truth, size = truth.astype(int), len(self.classes)
        if name in self.custom:
            return float(self.custom[name](self.classes[truth], self.classes[predicted.values]))
        present = np.unique(truth)
        judged = present if self.positive is None else np.array([self.positive])
        if MEASURES[name].needs_scores and predicted.scores is not None:
            return _from_scores(name, np.eye(size)[truth], predicted.scores, judged)
        if name == "mcc":
            return float(metrics.matthews_corrcoef(truth, predicted.values))
        actual, called = (np.bincount(v, minlength=size) for v in (truth, predicted.values))
        hits = np.bincount(truth[truth == predicted.values], minlength=size)
        if name == "accuracy":
            return float(hits.sum() / len(truth))
        top, bottom = {
            "precision": (hits, called),
            "f1": (2 * hits, actual + called),
            "specificity": (len(truth) - actual - called + hits, len(truth) - actual),
        }.get(name, (hits, actual))
        shares = top / np.maximum(bottom, 1)
        return float(shares[present if name == "balanced_accuracy" else judged].mean())


def _from_scores(name: str, truth: Array, scores: Array, judged: Array) -> float:
    if name == "log_loss":
        return float(-np.log(np.maximum((truth * scores).sum(axis=1), np.finfo(float).eps)).mean())
    if name == "brier":
        return float(((truth - scores) ** 2).sum(axis=1).mean() / (1 + (truth.shape[1] == 2)))
    if np.ptp(truth[:, judged], axis=0).min() == 0:
        return np.nan
    rank = metrics.roc_auc_score if name == "roc_auc" else metrics.average_precision_score
    return float(np.mean([rank(truth[:, code], scores[:, code]) for code in judged]))


def _stretches(fold: Array, moments: Array, count: float) -> list[Array]:
    parts = np.array_split(np.unique(moments[fold]), int(np.ceil(count)))
    return [fold[np.isin(moments[fold], part)] for part in parts]


class Resampling:
    """Scores every model on the same sets of rows, so that their differences are paired."""

    def __init__(
        self,
        y: Array,
        splits: list[Split],
        units: Array | None,
        classify: bool,
        seed: int,
        timed: bool = False,
    ) -> None:
        tested = np.concatenate([test for _, test in splits])
        self.truth = y[tested]
        sizes = [len(test) for _, test in splits]
        folds = np.split(np.arange(len(tested)), np.cumsum(sizes)[:-1])
        fewest = len(np.unique(self.truth)) if classify else 2
        whole = all(len(np.unique(self.truth[fold])) >= fewest for fold in folds)
        self.by_fold = whole and len(folds) >= _FEWEST_FOLDS
        self.folds = folds if whole else [np.arange(len(tested))]
        self.overlap = float(np.mean(sizes) / np.mean([len(train) for train, _ in splits]))
        self.stretches = self.folds
        if timed and whole and len(folds) > 1 and units is not None:
            cut = [s for f in folds for s in _stretches(f, units[tested], _STRETCHES / len(folds))]
            if all(len(s) >= _FEWEST_IN_STRETCH and len(set(self.truth[s])) >= fewest for s in cut):
                self.stretches, self.by_fold = cut, True
            self.overlap = 0.0
        # Rows of one group, or close in time, leave together.
        places = np.random.default_rng(seed).permutation(len(tested))
        places = places if units is None else np.unique(units[tested], return_inverse=True)[1]
        self.blocks = places * min(_BLOCKS, places.max() + 1) // (places.max() + 1)

    def measure(self, scoring: Scoring, name: str, predicted: Predictions) -> Array:
        """The score, followed by its replicates."""

        def scores(folds: list[Array]) -> list[float]:
            found = [
                scoring.score(name, self.truth[f], predicted.take(f)) for f in folds if len(f) > 1
            ]
            return [score for score in found if not np.isnan(score)] or [np.nan]

        each = scores(self.folds)
        if self.by_fold:
            return np.array(
                [np.mean(each), *(each if self.stretches is self.folds else scores(self.stretches))]
            )
        left = (
            [f[self.blocks[f] != block] for f in self.folds] for block in np.unique(self.blocks)
        )
        return np.array([np.mean(each), *(np.mean(scores(folds)) for folds in left)])

    def estimate(self, measured: Array) -> Interval:
        """A value and the ends of its 95% interval, which are infinite if nothing can be said."""
        value, replicates = float(measured[0]), measured[1:][~np.isnan(measured[1:])]
        count = len(replicates)
        if count < 2:
            return value, -np.inf, np.inf
        factor = 1 / count + self.overlap if self.by_fold else (count - 1) ** 2 / count
        margin = float(stdtrit(count - 1, 0.975) * np.sqrt(factor * replicates.var(ddof=1)))
        return value, value - margin, value + margin
