"""The arrays of the learner's kernels. They have a column for each measured row."""

import numpy as np
from numpy.typing import NDArray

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
    for column in range(len(groups)):
        for row in range(len(values)):
            sums[row, groups[column]] += values[row, column]
    return sums
