"""How well one column predicts another, on rows that the prediction did not see."""

import numpy as np

from workbench.stats.columns import Array, Column, ranks

FOLDS = 5
_FEWEST_IN_CLASS = 5


def class_error(truth: Array, guess: Array) -> float:
    """Balanced error as a share of guessing's: 0 is perfect and 1 is no better than chance."""
    counts = np.bincount(truth)
    judged = counts >= _FEWEST_IN_CLASS
    if judged.sum() < 2:
        return 1.0
    wrong = np.bincount(truth, truth != guess)[judged] / counts[judged]
    return float(wrong.mean() / (1 - 1 / judged.sum()))


def label_error(column: Column, labels: Array) -> float:
    """The `class_error` of predicting labels from one column, by lookup or by a few cuts."""
    counts = np.bincount(labels)
    if np.sum(counts >= _FEWEST_IN_CLASS) < 2:
        return 1.0
    if column.levels or column.codes.max() < 20:
        shares = held_out_means(column.codes, np.eye(len(counts))[labels] / np.maximum(counts, 1))
        return class_error(labels, shares.argmax(axis=1))
    from sklearn.tree import DecisionTreeClassifier

    # Ranks keep dates and large numbers apart in the tree's single precision.
    values = np.nan_to_num(ranks(column.values), nan=-2).astype(np.float32)[:, None]
    tree = DecisionTreeClassifier(max_leaf_nodes=len(counts) + 2, random_state=0)
    guess, folds = np.empty_like(labels), folds_of(len(labels))
    for fold in range(FOLDS):
        held, seen = folds == fold, folds != fold
        tree.fit(values[seen], labels[seen], 1 / counts[labels[seen]], check_input=False)
        guess[held] = tree.predict(values[held], check_input=False)
    return class_error(labels, guess)


def held_out_means(codes: Array, targets: Array) -> Array:
    """For each row, the mean of `targets` over the rows of other folds that share its code."""
    folds, size = folds_of(len(codes)), int(codes.max()) + 1
    sums, counts = np.zeros((FOLDS, size, targets.shape[1])), np.zeros((FOLDS, size, 1))
    np.add.at(sums, (folds, codes), targets)
    np.add.at(counts, (folds, codes), 1)
    total, seen = ((part.sum(axis=0) - part)[folds, codes] for part in (sums, counts))
    return np.asarray(np.where(seen > 0, total / np.maximum(seen, 1), targets.mean(axis=0)))


def unexplained(codes: Array, targets: Array) -> float:
    """The share of the targets' variance that `held_out_means` leaves."""
    left = targets - held_out_means(codes, targets)
    return float((left**2).mean(axis=0).sum() / max(targets.var(axis=0).sum(), 1e-300))


def binned(values: Array, count: int) -> Array:
    """Codes for about `count` equally full ranges. Missing values get one of their own."""
    return np.asarray(np.nan_to_num((ranks(values) + 1) / 2 * count, nan=count), dtype=int)


def folds_of(rows: int) -> Array:
    # Fixed but irregular, so that no period in the file's order lines up with the folds.
    return np.random.default_rng(0).permutation(rows) % FOLDS
