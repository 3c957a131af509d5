"""Finds the column that carries much of the signal, by leaving one covariate out (LOCO).

Lei, G'Sell, Rinaldo, Tibshirani and Wasserman, "Distribution-free predictive inference for
regression" (2018). Such a column may be a fine predictor or a leak, and only a person knows which.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from workbench.objectives.profiling.prediction import FOLDS, folds_of
from workbench.objectives.profiling.report import Reliance
from workbench.stats.bases import indicators, standardised
from workbench.stats.columns import Array, Column, ranks

MAX_COLUMNS = 30
_MAX_LEVELS = 20
_SHARE = 0.25  # of the explained variance, which is lost without the column
_PAIR_SHARE = 0.5  # the same for two columns
_HIGH_SCORE = 0.5  # the share of the variance that a fit explains, for pairs to be tried
_RIDGE_PENALTY = 5
_LEAST_LOSS = 0.03
_MOST_FOUND = 3


def dominant_columns(columns: Sequence[Column], y: Column) -> Iterator[Reliance]:
    """The column on which a ridge fit relies, then the one on which it relies without that."""
    targets = np.eye(len(y.levels))[y.values.astype(int)] if y.levels else ranks(y.values)[:, None]
    parts = {column.name: _design(column) for column in columns}
    if not parts or not targets.var(axis=0).sum():
        return
    owners = np.concatenate([np.full(part.shape[1], n) for n, part in enumerate(parts.values())])
    fit = _Ridge(standardised(np.column_stack(list(parts.values()))), targets)
    left = dict(enumerate(parts))

    def errors(kept: Sequence[int]) -> Array:
        return np.asarray(((targets - fit.predict(np.isin(owners, kept))) ** 2).sum(axis=1))

    for _ in range(min(_MOST_FOUND, len(parts))):
        whole, guessing = errors([*left]), errors([]).mean()
        losses = {n: errors([other for other in left if other != n]) - whole for n in left}
        most = max(losses, key=lambda n: losses[n].mean())
        loss, noise = losses[most].mean(), losses[most].std() / np.sqrt(len(whole))
        explained, dominant = guessing - whole.mean(), [most]
        if loss < max(_SHARE * explained, _LEAST_LOSS * guessing, 2 * noise):
            if len(left) < 2 or explained < _HIGH_SCORE * guessing:
                return
            # Two columns that stand in for each other are each missed little when left out alone.
            dominant = sorted(left, key=lambda n: errors([n]).mean())[:2]
            rest = errors([other for other in left if other not in dominant]).mean()
            if rest - whole.mean() < _PAIR_SHARE * explained:
                return
        kept = np.isin(owners, [*left])
        score, without = (
            _score(fit, used, y) for used in (kept, kept & ~np.isin(owners, dominant))
        )
        names = [left[n] for n in dominant]
        yield Reliance(
            column=left.pop(dominant[0]),
            partner=names[1] if len(names) > 1 else "",
            metric="roc_auc" if y.levels else "r2",
            score=score,
            without=without,
        )


class _Ridge:
    """Cross-validated predictions from any subset of the columns, with each fold's sums kept.

    `x` is (rows, regressors) and `targets` (rows, classes or 1). About a hundred subsets are tried,
    and on 5,000 × 120 scikit-learn's `cross_val_predict` took 57 ms for each, against 14 ms.
    """

    def __init__(self, x: Array, targets: Array) -> None:
        self.x, self.targets, self.folds = x, targets, folds_of(len(x))
        self.grams = [x[self.folds != f].T @ x[self.folds != f] for f in range(FOLDS)]

    def predict(self, used: Array) -> Array:
        x, predicted = self.x[:, used], np.empty_like(self.targets)
        for fold, gram in enumerate(self.grams):
            seen = self.folds != fold
            mean = self.targets[seen].mean(axis=0)
            penalised = gram[np.ix_(used, used)] + _RIDGE_PENALTY * np.eye(x.shape[1])
            slopes = np.linalg.solve(penalised, x[seen].T @ (self.targets[seen] - mean))
            predicted[~seen] = mean + x[~seen] @ slopes
        return predicted


def _design(column: Column) -> Array:
    """Labels, or a cubic in the ranks. B-splines gave `benchmarks.leaks` one more false alarm."""
    if column.levels:
        return indicators(column.codes * 1.0, _MAX_LEVELS)
    places = np.nan_to_num(column.ranks)
    return np.column_stack([places, places**2, places**3, column.present])


def _score(fit: _Ridge, used: Array, y: Column) -> float:
    from sklearn.metrics import r2_score, roc_auc_score

    predicted = fit.predict(used)
    if not y.levels:
        return round(float(r2_score(fit.targets, predicted)), 2) + 0.0
    varied = np.flatnonzero(np.ptp(fit.targets, axis=0))
    areas = [roc_auc_score(fit.targets[:, k], predicted[:, k]) for k in varied]
    return round(float(np.mean(areas)), 2) if used.any() else 0.5
