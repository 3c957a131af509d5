"""The shape in which an outcome depends on a cause, and how surprising that dependence is.

This quick regression steers the search and the checks. `measure` gives the figure that is reported.
"""

from dataclasses import dataclass, replace

import numpy as np

from workbench.stats.associations import WEIGHTS
from workbench.stats.bases import excess_kurtosis, indicators
from workbench.stats.columns import Array, Kind
from workbench.stats.regression import MIN_FREEDOM, LeastSquares
from workbench.tables.estimators.effect import ALPHA
from workbench.tables.sample import Sample

_HEAVY_TAILS = 2.0
_LINE_SHARE = 0.7
"""A clear line stands if it explains this much of what the best shape does."""
_CLEAR = 1e-6
_HOPELESS = 0.1
"""Above this p-value the robust test could change nothing, and is spared."""
_DEGREES = {20: 2, 100: 3, 300: 5}
"""By the rows to spare, the degree of the polynomial of ranks that stands for a curve."""
_LABELS_WEIGHT, _ONLY_WEIGHT = 0.7, 0.8
_DRIFTS = 0.6
"""The autocorrelation above which a regressor is differenced."""


@dataclass(frozen=True, eq=False)
class ResponseShape:
    """One way to depend on the cause. `weight` is its share of the error that is allowed."""

    name: str
    weight: float
    block: Array
    response: Array


@dataclass(frozen=True, eq=False)
class ShapeFit:
    """`p` is that of the best `shape`, corrected for the choice."""

    p: float
    shape: ResponseShape
    strength: float
    """The partial correlation of the outcome with the best shape, unsigned."""
    feature: Array
    """That shape as one column of numbers, growing with the outcome."""
    sloped: bool
    """Whether a straight line alone shows it."""
    curved_p: float
    """That of the curve alone, or 1."""

    @property
    def straight(self) -> bool:
        """Whether the slope is a fair summary."""
        return self.shape.name != "curved" or self.sloped

    @property
    def targets(self) -> Array:
        return np.column_stack([self.feature, self.shape.response])


def fit_shape(sample: Sample, straight: bool = False) -> ShapeFit:
    """Fit each shape, or a `straight` line alone, with a weighted Bonferroni correction."""
    shapes = _shapes(sample)[: 1 if straight else None]
    fits = [LeastSquares(sample.span, shape.block, shape.response) for shape in shapes]
    chances = [_p(sample, fits[0], shapes[0])]
    clear = chances[0] / shapes[0].weight < _CLEAR
    if clear and fits[0].share > _LINE_SHARE * max(fit.share for fit in fits):
        shapes = shapes[:1]
    chances += [_p(sample, fit, shape) for fit, shape in zip(fits[1:], shapes[1:], strict=False)]
    corrected = [p / shape.weight for p, shape in zip(chances, shapes, strict=True)]
    best = int(np.argmin(corrected))
    return ShapeFit(
        p=min(*corrected, 1.0),
        shape=shapes[best],
        strength=float(np.sqrt(fits[best].share)),
        feature=shapes[best].block @ fits[best].coefficients,
        sloped=chances[0] <= ALPHA,
        curved_p=chances[-1] if shapes[-1].name == "curved" else 1.0,
    )


def _p(sample: Sample, fit: LeastSquares, shape: ResponseShape) -> float:
    """The more cautious of the classical and the robust test. Labels get that one in pairs."""
    if not fit.share or fit.freedom < MIN_FREEDOM:
        return 1.0
    if sample.x.nominal or fit.p > _HOPELESS:
        return fit.p
    return max(fit.p, sample.sandwich(fit).wald(fit.added, fit.added.T @ shape.response)[1])


def _shapes(sample: Sample) -> list[ResponseShape]:
    x, y = sample.x, sample.y.values
    if x.nominal:
        shapes = [ResponseShape("group difference", _LABELS_WEIGHT, indicators(x.values), y)]
    else:
        shapes = [ResponseShape("linear", WEIGHTS["linear"], x.values[:, None], y)]
    scales = [column for column in (x, sample.y) if column.kind == Kind.NUMERIC]
    # The past is held fixed in values, which would leave the ranks of a series dependent.
    if not sample.serial and any(
        excess_kurtosis(column.values) > _HEAVY_TAILS for column in scales
    ):
        block, y = shapes[0].block if x.nominal else x.ranks[:, None], sample.y.ranks
        name = "group difference" if x.nominal else "monotone"
        shapes.append(ResponseShape(name, WEIGHTS["monotone"], block, y))
    if x.kind == Kind.NUMERIC and sample.span.freedom >= min(_DEGREES):
        degree = max(d for freedom, d in _DEGREES.items() if sample.span.freedom >= freedom)
        block = np.polynomial.legendre.legvander(x.ranks, degree)[:, 1:]
        block = _innovations(block, sample) if sample.serial else block
        shapes.append(ResponseShape("curved", WEIGHTS["non_monotone"], block, y))
    return [replace(shapes[0], weight=_ONLY_WEIGHT)] if len(shapes) == 1 else shapes


def _innovations(block: Array, sample: Sample) -> Array:
    """Changes in place of levels, while they drift: a drifting regressor breaks the F test."""
    for _ in range(2):
        left = sample.span.residual(block)
        if np.sum(left[1:] * left[:-1]) < _DRIFTS * np.sum(left**2):
            break
        block = np.diff(block, axis=0, prepend=block[:1])
        if (series := sample.assignment.groups) is not None:
            block[1:][np.diff(series) != 0] = 0
    return block
