"""Reduces rows to replicates: the units that a perturbation was applied to."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from workbench.causal.data.study import Study
from workbench.stats.arrays import Array, Index, Mask, membership, numbered
from workbench.stats.regression import Span

_ROWS_PER_COVARIATE = 5


@dataclass(frozen=True, eq=False)
class Replicates:
    """Matrices have a row for each replicate and a column for each reading."""

    sizes: Array
    """The rows in each replicate."""
    count: Array
    """Those of them in which the reading is present."""
    mean: Array
    squares: Array
    kurtosis: Array
    hit: Mask
    """Where the reading is of a target of the replicate's perturbation."""

    @classmethod
    def of_rows(
        cls, values: list[Array], unit: Index, covariates: Array, hit: Mask
    ) -> "Replicates":
        """Each reading is first adjusted for the `covariates` (terms × rows)."""
        sizes, shape = np.bincount(unit), (unit.max() + 1, len(values))
        counts, means, squares = np.zeros((3, *shape))
        kurtosis = np.full(len(values), 3.0)
        # Slopes come from within replicates if they can, where no perturbation confounds them.
        within = len(unit) - len(sizes) > _ROWS_PER_COVARIATE * len(covariates)
        centred = Span(len(unit), (unit,) if within else ()).residual(covariates.T)
        solver = np.linalg.pinv(centred, 1e-6) if len(covariates) else centred.T
        for j, y in enumerate(values):
            seen = ~np.isnan(y)
            if len(covariates):
                free = seen & ~hit[unit, j]
                slopes = solver @ np.where(free, y - np.nanmean(y), 0) / max(free.mean(), 0.1)
                y = y - slopes @ covariates * ~hit[unit, j]
            y, counts[:, j] = np.where(seen, y, 0), np.bincount(unit, seen)
            mean = np.bincount(unit, y) / np.maximum(counts[:, j], 1)
            deviations = (y - mean[unit]) ** 2 * seen
            squares[:, j] = np.bincount(unit, deviations)
            means[:, j] = np.where(counts[:, j] > 0, mean, y.sum() / max(seen.sum(), 1))
            if typical := deviations.mean():
                kurtosis[j] = max(np.mean((deviations / typical) ** 2), 3)
        return cls(sizes.astype(float), counts, means, squares, kurtosis, hit)

    @property
    def freedom(self) -> int:
        """The degrees of freedom within replicates."""
        return int(self.sizes.sum()) - len(self.sizes)

    def merged(self, groups: Index) -> "Replicates":
        """The same rows, in fewer and larger replicates."""
        members = membership(groups).T
        count = members @ self.count
        weights = np.maximum(self.count, 1e-9)
        mean = members @ (weights * self.mean) / (members @ weights)
        squares = members @ (self.squares + self.count * (self.mean - mean[groups]) ** 2)
        hit = members @ self.hit > 0
        return replace(
            self, sizes=members @ self.sizes, count=count, mean=mean, squares=squares, hit=hit
        )


def is_shared(batch: Index, condition: Index) -> Mask:
    """For each batch, whether it holds several conditions. If not, it is a replicate of one."""
    pairs = np.unique([batch, condition], axis=1)
    return np.asarray(np.bincount(pairs[0]) > 1)


def comparable_conditions(study: Study) -> Mask:
    """The conditions that can be told from their plates and wells.

    A condition must be linked to the controls through plates that they share. Failing that, both
    must have wells of their own, and some condition several, to show how much wells differ.
    Without controls, the largest group of linked conditions stands in for them.
    """
    design, count = study.design, len(study.design.conditions)
    comparable = np.ones(count, bool)
    sizes = study.pooled.cells if study.pooled else None
    for plate in map(numbered, study.plates):
        if np.bincount(plate, sizes).max() == 1:  # the plate's offset is part of a row's noise
            continue
        condition, home = np.unique([design.condition, plate], axis=1)
        shape = (count + plate.max() + 1,) * 2
        links = sparse.coo_array((np.ones(len(home)), (condition, count + home)), shape)
        group = connected_components(links, directed=False)[1][:count]
        members = np.bincount(group)
        controlled = design.conditions[0] == () and 0 in condition
        reference = group[0] if controlled else members.argmax()
        alone = members[group] == 1
        wells = alone[condition].sum() > len(np.unique(condition[alone[condition]]))
        comparable &= (group == reference) | (alone & (members[reference] == 1) & wells)
    return comparable
