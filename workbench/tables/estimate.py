"""A claim with what its analysis needs, and the effect that one sample shows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workbench.tables.claim import RelationshipClaim
from workbench.tables.dataset import Dataset
from workbench.tables.estimators.effect import ALPHA, Effect
from workbench.tables.estimators.shape import ShapeFit, fit_shape
from workbench.tables.sample import Sample

IN_THE_CLAIM = "in the claim"
_CURVE_WEIGHT = 0.1
"""For one stated claim the interval has all of the 5%, so a curve must be this much rarer."""


@dataclass(frozen=True)
class Specification:
    """A claim with what its analysis needs. `barred` columns are never adjusted for, and why."""

    dataset: Dataset
    claim: RelationshipClaim
    barred: dict[str, str]
    rigor: str
    seed: int
    searched: int
    filled: tuple[str, ...] = ()
    """Columns whose gaps were filled, so that their rows could stay."""

    @property
    def indirect(self) -> bool:
        """Whether the effect is measured by other means than comparing cause with outcome."""
        return bool(self.claim.instruments or self.claim.front_door)


@dataclass(eq=False)
class Estimate:
    """The effect in one sample, and how surprising it is."""

    spec: Specification
    sample: Sample
    effect: Effect

    @cached_property
    def shape(self) -> ShapeFit:
        return fit_shape(self.sample)

    @property
    def ordinary(self) -> bool:
        """Whether an unweighted regression of the outcome on the cause speaks of this effect."""
        sample = self.sample
        unusual = (sample.follow_up, sample.weights, sample.since_start)
        return not self.spec.indirect and all(part is None for part in unusual)

    @property
    def curved(self) -> bool:
        if not self.ordinary or self.sample.x.levels:
            return False
        return self.shape.shape.name == "curved" and self.shape.curved_p <= ALPHA * _CURVE_WEIGHT

    @property
    def p(self) -> float:
        """The chance that the best of the whole search would do as well (Šidák's correction)."""
        p, searched = self.effect.p, self.spec.searched
        if self.ordinary and searched > 1:
            ranked = self.curved or self.shape.shape.name == "monotone"
            p = self.shape.p if ranked else max(self.shape.p, p)
        elif self.curved:
            p = min(p, self.shape.curved_p / _CURVE_WEIGHT)
        p = p if self.curved or self.effect.sign else max(p, self.effect.p)
        return float(-np.expm1(searched * np.log1p(-min(p, 1 - 1e-16))))

    @property
    def visible(self) -> bool:
        """Whether it stands out by itself, whatever else was searched."""
        return self.effect.known and (self.curved or self.effect.p <= ALPHA)
