"""Array types, and sums within groups. Arrays have a column for each measured row."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from workbench.core.compiled import kernel

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Index = NDArray[np.intp]


def centred(values: Array, groups: Index) -> Array:
    """Each row of `values` less its mean within each group."""
    counts = np.maximum(np.bincount(groups), 1)
    if len(counts) == 1:
        return np.asarray(values - values.mean(axis=1, keepdims=True))
    return np.asarray(values - (group_sums(values, groups, len(counts)) / counts).take(groups, 1))


def group_sums(values: Array, groups: Index, count: int) -> Array:
    """For each row of `values`, its sum within each of `count` groups."""
    return _group_sums(np.ascontiguousarray(values, float), np.array(groups, np.intp), count)


@kernel()
def _group_sums(values: Array, groups: Index, count: int) -> Array:
    sums = np.zeros((len(values), count))
    for row in range(len(values)):
        for column in range(len(groups)):
            sums[row, groups[column]] += values[row, column]
    return sums


def membership(groups: Index) -> sparse.csr_array:
    """Rows × groups, with a 1 in each row. Its transpose sums a sparse matrix within groups."""
    return sparse.csr_array((np.ones(len(groups)), (np.arange(len(groups)), groups)))


def numbered(*keys: NDArray[Any]) -> Index:
    """Number the distinct combinations of some keys, in sorted order."""
    codes = np.zeros(len(keys[0]), np.intp)
    for key in keys:
        own = pd.factorize(key, sort=True, use_na_sentinel=False)[0]
        codes = np.unique(codes * (own.max(initial=0) + 1) + own, return_inverse=True)[1]
    return codes


def rows_by_group(groups: Index) -> dict[int, Index]:
    order = np.argsort(groups, kind="stable")
    labels, starts = np.unique(groups[order], return_index=True)
    return dict(zip(labels.tolist(), np.split(order, starts[1:]), strict=False))
