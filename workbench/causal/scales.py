"""Chooses each variable's scale: a category, a number, or the log of a number."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from workbench.causal.arrays import Array, Index, Mask, centred
from workbench.causal.columns import Column
from workbench.causal.variables import Continuous, Discrete, Variable

_NEIGHBOURS = 8
_LEAST_SKEW = 0.8
_LEAST_GAIN = 0.1
"""Nats a row by which the log must beat the plain scale."""


def _normal_scores(values: Array) -> Array:
    ranks = pd.DataFrame(values.T).rank()
    return np.nan_to_num(ndtri((ranks / (ranks.count() + 1)).to_numpy(float).T))


def _closest(scores: Array, node: int, rows: Mask) -> Index:
    """The few variables that say most about one, for lack of a graph."""
    strength = np.abs(scores[:, rows] @ scores[node, rows]).round(6)
    strength[node] = -1
    count = min(_NEIGHBOURS, len(scores) - 1, int(rows.sum()) // 20)
    return np.argsort(-strength, kind="stable")[:count]


def choose_scales(columns: list[Column], targeted: Mask, conditions: Index) -> list[Variable]:
    values = np.array([column.values for column in columns])
    scores = _normal_scores(values)
    plain = np.nan_to_num((values.T - np.nanmean(values, axis=1)) / np.nanstd(values, axis=1)).T
    variables: list[Variable] = []
    for node, column in enumerate(columns):
        present = ~np.isnan(column.values)
        x = column.values[present]
        if column.levels is not None:
            variables.append(Discrete.of(column.levels, x))
            continue
        natural = present & ~targeted[node]
        if natural.sum() < 3:
            natural = present
        closest = _closest(scores, node, natural)
        near, raw = scores[closest][:, natural], plain[closest][:, natural]
        predictors = np.vstack([near, near**2, raw])
        origin = _log_origin(x, natural[present], predictors, conditions[natural])
        variables.append(Continuous.of(x, column.values[natural], origin))
    return variables


def _log_origin(
    values: Array, reference: Mask, predictors: Array, conditions: Index
) -> float | None:
    """Where to put the origin of a log scale, or None if the variable is better left as it is.

    Skew alone does not decide: a curved mechanism with plain additive noise is skewed too. The
    log must also make the variable likelier given `predictors`, its Jacobian included.
    """
    x = values[reference]
    deviations = centred(x[None], conditions)[0]
    if len(x) < 20 or np.mean(deviations**3) <= _LEAST_SKEW * deviations.std() ** 3:
        return None
    reach = float(np.median(x) - values.min()) or x.std()
    origins = values.min() - reach * np.geomspace(0.01, 3, 24)
    logs = np.log(x - origins[:, None])
    best = int(np.argmin(np.log(logs.std(axis=1)) + logs.mean(axis=1)))
    both, design = (
        centred(np.vstack([x, logs[best]]), conditions).T,
        centred(predictors, conditions).T,
    )
    plain, logged = (both - design @ np.linalg.lstsq(design, both, rcond=None)[0]).std(axis=0)
    helps = plain > logged * np.exp(logs[best].mean() + _LEAST_GAIN)
    return float(origins[best]) if helps else None
