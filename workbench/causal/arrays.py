"""The arrays of the learner's kernels. They have a column for each measured row."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Index = NDArray[np.intp]


def centred(values: Array, groups: Index) -> Array:
    """Each row of `values` less its mean within each group."""
    codes = np.unique(groups, return_inverse=True)[1]
    means = np.array([np.bincount(codes, row) for row in values]).reshape(
        len(values), codes.max() + 1
    )
    return np.asarray(values - (means / np.bincount(codes))[:, codes])
