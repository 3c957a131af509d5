"""An estimated effect, and the sandwich covariance that gives every estimator its interval."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import special

from workbench.core.records import Check
from workbench.stats.columns import Array
from workbench.stats.regression import TINY, group_means
from workbench.tables.sample import Sample

ALPHA = 0.05
LOG_HAZARD = "log hazard ratio"


@dataclass(frozen=True, eq=False)
class Effect:
    """A figure with its standard error, and the degrees of freedom of that error.

    `ratios` holds effects on the log scale. `joint_p` tests all labels of a cause at once.
    """

    value: float = np.nan
    error: float = np.nan
    freedom: float = np.inf
    method: str = ""
    estimand: str = ""
    contrast: str = ""
    limit: float = np.inf
    """No effect can be larger, as 1 for a difference of chances."""
    joint_p: float | None = None
    levels: tuple[float, float] | None = None
    ratios: dict[str, "Effect"] = field(default_factory=dict)
    contrasts: tuple[dict[str, Any], ...] = ()
    checks: tuple[Check, ...] = ()
    overlap: dict[str, float] = field(default_factory=dict)

    @property
    def known(self) -> bool:
        return bool(np.isfinite([self.value, self.error]).all() and abs(self.value) <= self.limit)

    @property
    def interval(self) -> tuple[float, float]:
        margin = float(special.stdtrit(self.freedom, 1 - ALPHA / 2)) * self.error
        low, high = np.clip([self.value - margin, self.value + margin], -self.limit, self.limit)
        return float(low), float(high)

    @property
    def p(self) -> float:
        if not self.known:
            return 1.0
        own = 2 * special.stdtr(self.freedom, -abs(self.value) / max(self.error, TINY))
        return float(max(own, self.joint_p or 0.0))

    @property
    def sign(self) -> int:
        """0 where the interval allows both."""
        return int(self.interval[0] > 0) - int(self.interval[1] < 0)

    def covers(self, value: float) -> bool:
        return self.interval[0] <= value <= self.interval[1]

    def row(self) -> dict[str, float]:
        return {"effect": self.value, "low": self.interval[0], "high": self.interval[1]}

    def __str__(self) -> str:
        low, high = self.interval
        sign = "+" if self.value >= 0 else ""
        return f"{sign}{figure(self.value)} ({figure(low)} to {figure(high)})"


def figure(value: float) -> str:
    """Three digits, or a whole number with its thousands marked."""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e9 else f"{value:.3g}"


def sandwich(
    sample: Sample,
    loadings: Array,
    residuals: Array,
    leverage: Array,
    extra: Array | float = 0.0,
) -> tuple[Array, Array]:
    """The covariance of the sums `loadings.T @ y`, and each unit's part in the variance of each.

    It is HC2 for independent rows, close to CR2 for clusters (Bell and McCaffrey, 2002), and at
    least Newey and West's for a series. `extra` is what else each row adds to the sums' errors.
    """
    loadings = loadings.reshape(sample.rows, -1)
    scores = loadings * (residuals / np.sqrt(np.maximum(1 - leverage, 0.01)))[:, None] + extra
    covariance, parts = scores.T @ scores, loadings
    if sample.serial:
        covariance = max(covariance, long_run(scores), key=np.trace)
    if sample.clusters is not None and sample.clustered:
        codes = sample.clusters
        sizes = np.bincount(codes)[:, None]
        parts = np.sqrt(group_means(loadings**2, codes) * sizes)
        own = (parts**2 / np.maximum((parts**2).sum(axis=0), TINY)).max(axis=1)
        # A cluster's leverage is taken along its own mean, where shared errors lie.
        basis = np.column_stack([sample.span.basis, sample.span.beyond(loadings)])
        level = sizes[:, 0] * (1 / sample.rows + (group_means(basis, codes) ** 2).sum(axis=1))
        free = np.maximum(1 - np.maximum(own, level), 0.1)
        totals = group_means(loadings * residuals[:, None], codes) * sizes / np.sqrt(free)[:, None]
        if isinstance(extra, np.ndarray):
            totals = totals + group_means(extra, codes) * sizes
        covariance = totals.T @ totals
        parts = np.hypot(parts, group_means(loadings, codes) * sizes)
    return covariance, parts


def freedom_of(sample: Sample, parts: Array) -> float:
    """Satterthwaite's degrees of freedom: few, where few rows or clusters carry the estimate."""
    squares = parts**2 if parts.ndim == 1 else (parts**2).sum(axis=1)
    squares = squares / max(squares.sum(), TINY)
    effective = 1 / max(float(squares @ squares), TINY)
    # The residuals of those few are pooled with their neighbours', which gives some back.
    units = len(squares) - 1 if sample.clustered else sample.span.freedom - 1
    return float(max(min(1.3 * effective - 1, units), 1))


def long_run(scores: Array) -> Array:
    """Newey and West's covariance."""
    reach = int(np.ceil(len(scores) ** (1 / 3)))
    total = scores.T @ scores
    for lag in range(1, reach + 1):
        cross = scores[lag:].T @ scores[:-lag]
        total = total + (1 - lag / (reach + 1)) * (cross + cross.T)
    return np.asarray(total)
