"""Estimates how many cells escaped their guide, in the manner of Mixscape (Papalexi et al. 2021).

A perturbation's signature is the genes that it clearly moved, and each cell is scored along it.
Half of the cells that escaped should score below the controls' median, and hardly any other.
"""

import numpy as np

from workbench.causal.screens.matrix import Cells, Single
from workbench.stats.arrays import Array, Index, membership

_CLEAR = 4.0
"""Standard errors by which a gene must move to be in a signature."""
_LEAST_SEPARATION = 1.0
"""Standard deviations of a control cell's score by which the mean cell must differ from it."""
_MOST_CONTROLS = 2000
_LEAST_CELLS = 20


def looks_untreated(
    cells: Cells, scale: Array, condition: Index, sums: Single, squares: Single
) -> Array:
    """For each cell: 2 if it scores below the controls' median, and otherwise 0.

    So the mean over some cells is the share that escaped. It is NaN where the signature is too
    faint to tell. `condition` is 0 for controls and -1 for cells that are left out, and `sums` and
    `squares` (conditions × genes) are of the values times each cell's `scale`.
    """
    sizes = np.bincount(condition[condition >= 0], minlength=len(sums))
    found, controls = np.full(len(condition), np.nan), np.flatnonzero(condition == 0)
    if len(controls) < _LEAST_CELLS:
        return found
    counts = np.maximum(sizes, 1).astype(np.float32)[:, None]
    means = sums / counts
    shift, variance = means - means[0], np.maximum(squares / counts - means**2, 0)
    clear = shift**2 > _CLEAR**2 * np.maximum(variance, variance[0]) * (1 / counts + 1 / counts[0])
    weights = np.where(clear, shift / ((variance + variance[0]) / 2 + 1e-30), 0)
    usable = clear.any(axis=1) & (sizes >= _LEAST_CELLS)
    if not usable.any():
        return found
    signature = np.r_[np.where(usable, usable.cumsum() - 1, -1), -1][condition]
    others = controls[:: 1 + len(controls) // _MOST_CONTROLS]
    own, every = cells.scores(weights[usable].astype(np.float32), signature, others)
    own, every, scored = own * scale, every * scale[others, None], signature >= 0
    members = membership(signature[scored]).T
    distance = members @ own[scored] / members.sum(axis=1) - every.mean(axis=0)
    middle = np.where(
        distance > _LEAST_SEPARATION * every.std(axis=0), np.median(every, axis=0), np.nan
    )
    # Ties, as at a count of 0, put more than half of the controls at or below their median.
    chance = (every <= middle).mean(axis=0)[signature[scored]]
    found[scored] = (own[scored] <= middle[signature[scored]]) / np.where(
        chance > 0, chance, np.nan
    )
    return found
