"""A form fitted to readings by non-linear least squares, and what follows from the fit."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
import sympy
from scipy import stats

from workbench.expressions.evaluation import Array, derivatives, evaluate
from workbench.expressions.least_squares import polish, squares
from workbench.expressions.sample import Sample
from workbench.laws.fitting.model import Model

REFITTED_ROWS = 60
"""Up to here, leave-one-out refits for each row. Beyond, one row moves the fit only linearly."""
ARITHMETIC = 3e-9
"""A black box is no more exact than its own arithmetic, so smaller errors count as none."""
SHOWN_DIGITS = 5
_SHOWN_NOISE, _SHOWN_SHARE = 0.03, 1e-4
"""Rounding for display may move predictions by these shares of the noise and of the readings."""
_SINGULAR = 1e-10
_SINGULAR_THROUGH = 1e-7
"""Derivatives through an apparatus or an integrator have fewer digits than a formula's."""


class Through(Protocol):
    """A known model between a law and its readings: an apparatus, or an integrator.

    `points` has an entry for each reading, and `values` one for each of the model's parameters.
    """

    @property
    def precision(self) -> float:
        """The relative error of its arithmetic."""

    def predict(self, model: Any, points: Mapping[str, Array], values: Array) -> Array:
        """The readings, (rows,), which are NaN where there is none."""

    def slopes(self, model: Any, points: Mapping[str, Array], values: Array) -> tuple[Array, Array]:
        """The readings, and their derivatives by the values, (rows, values)."""


@dataclass(frozen=True, eq=False)
class Curve:
    """The one type of fitted form, whether it is read directly or `through` a known model.

    `values` has one number for a shared parameter, and one for each group for any other.
    """

    model: Model
    sample: Sample
    values: Array
    sure: bool = True
    exchangeable: tuple[str, ...] = ()
    through: Through | None = None

    @classmethod
    def at_start(cls, model: Model, sample: Sample, through: Through | None = None) -> Self:
        """With the model's own starting values, not yet fitted."""
        values = np.array([model.start[name] for name in model.parameters], float)
        return cls(model, sample, values, through=through)

    @property
    def direct(self) -> Self:
        """The law itself, to predict at its own inputs."""
        return replace(self, through=None) if self.through else self

    @cached_property
    def slots(self) -> Any:
        """The place in `values` of each parameter (down) for each group (across)."""
        groups, places, used = max(len(self.sample.labels), 1), [], 0
        for name in self.model.parameters:
            own = name not in self.model.shared
            places.append(used + np.arange(groups) * own)
            used += groups if own else 1
        return np.array(places, int).reshape(-1, groups)

    @cached_property
    def limits(self) -> tuple[Array, Array]:
        ends = np.empty((len(self.values), 2))
        for name, places in zip(self.model.parameters, self.slots, strict=True):
            ends[places] = self.model.bounds.get(name, (-np.inf, np.inf))
        return ends[:, 0], ends[:, 1]

    def _named(self, points: Mapping[str, Any], codes: Any, values: Array) -> dict[str, Any]:
        chosen = values[self.slots[:, 0 if codes is None else codes]]
        return {**points, **dict(zip(self.model.parameters, chosen, strict=True))}

    def predict(self, points: Mapping[str, Any], codes: Any = None) -> Array:
        return self._predicted(points, codes, self.values)

    def _predicted(self, points: Mapping[str, Any], codes: Any, values: Array) -> Array:
        if self.through:
            return self.through.predict(self.model, points, values)
        return evaluate(self.model.expression, self._named(points, codes, values))

    def slopes(self, points: Mapping[str, Any], codes: Any, values: Array) -> tuple[Array, Array]:
        """Predictions, and their derivatives: a row for each point, a column for each value."""
        if self.through:
            return self.through.slopes(self.model, points, values)
        named = self._named(points, codes, values)
        predicted, slopes = derivatives(self.model.expression, named, self.model.parameters)
        rows = np.arange(len(predicted))
        table = np.zeros((len(rows), len(values)))
        table[rows, self.slots[:, np.zeros_like(rows) if codes is None else codes]] = slopes
        return predicted, table

    def _residuals(self, values: Array) -> Array:
        predicted = self._predicted(self.sample.points, self.sample.codes, values)
        with np.errstate(all="ignore"):
            return self.sample.residuals(predicted)

    def _jacobian(self, values: Array, weigh: Callable[[Array], Array]) -> Array:
        predicted, slopes = self.slopes(self.sample.points, self.sample.codes, values)
        with np.errstate(all="ignore"):
            weighted = slopes * weigh(predicted)[:, None]
        return np.where(np.isfinite(weighted), weighted, 0)

    @cached_property
    def jacobian(self) -> Array:
        """Each prediction's derivatives by the values, in units of its noise: (rows, values)."""
        return self._jacobian(self.values, self.sample.precision_at)

    def polished(
        self, held: int | None = None, *, rough: bool = False, steps: int | None = None
    ) -> Self:
        """At the nearest minimum, with the value at `held` kept as it is."""
        free = np.arange(len(self.values)) != held

        def whole(some: Array) -> Array:
            values = self.values.copy()
            values[free] = some
            return values

        if rough:
            most, tolerance = 60, 1e-5 if self.through else 1e-7
        elif self.model.searched or self.through:
            most, tolerance = 120, 1e-10 if self.through else 1e-12
        else:
            most, tolerance = 400, 1e-14
        found = polish(
            lambda some: self._residuals(whole(some)),
            lambda some: -self._jacobian(whole(some), self.sample.weights_at)[:, free],
            self.values[free],
            (self.limits[0][free], self.limits[1][free]),
            steps or most,
            tolerance,
        )
        return replace(self, values=whole(found))

    def on(self, sample: Sample, *, rough: bool = False) -> Self:
        """Fitted again, to other readings or with other weights."""
        return self if sample is self.sample else replace(self, sample=sample).polished(rough=rough)

    @cached_property
    def fitted(self) -> Array:
        return self.predict(self.sample.points, self.sample.codes)

    @cached_property
    def residuals(self) -> Array:
        with np.errstate(all="ignore"):
            return self.sample.residuals(self.fitted)

    @cached_property
    def rss(self) -> float:
        """The sum of squared residuals, which with error bars is chi-squared."""
        return float(squares(self.residuals))

    @cached_property
    def _decomposed(self) -> tuple[Array, Array, Array]:
        jacobian = self.jacobian
        sizes = np.abs(jacobian).max(axis=0, initial=0) + 1e-150
        left, singular, right = np.linalg.svd(jacobian / sizes, full_matrices=False)
        least = _SINGULAR_THROUGH if self.through else _SINGULAR
        kept = singular > least * singular.max(initial=0)
        return left[:, kept], (right[kept] / sizes).T / singular[kept], right[kept]

    @property
    def basis(self) -> Array:
        """Orthonormal columns that span what the parameters can do, (rows, rank), by the SVD."""
        return self._decomposed[0]

    @property
    def covariance_root(self) -> Array:
        """R, (values, rank). The values' covariance is R @ R.T times the variance of the noise."""
        return self._decomposed[1]

    @cached_property
    def null_projection(self) -> Array:
        """The projection onto changes of the values that leave every prediction as it is."""
        return np.eye(len(self.values)) - self._decomposed[2].T @ self._decomposed[2]

    @property
    def rank(self) -> int:
        """How many numbers the data really fit."""
        return int(self.basis.shape[1])

    @property
    def freedom(self) -> int:
        return len(self.sample) - self.rank

    @property
    def scatter(self) -> float:
        return math.sqrt(self.rss / self.freedom) if self.freedom > 0 else math.inf

    @property
    def noise(self) -> float:
        return 1.0 if self.sample.known else self.scatter

    @property
    def rss_floor(self) -> float:
        """A sum of squares this small is the arithmetic's own error."""
        precision = self.through.precision if self.through else ARITHMETIC
        return len(self.sample) * (10 * precision * self.sample.size) ** 2

    @property
    def exact(self) -> bool:
        return self.rss <= self.rss_floor

    def is_like(self, other: "Curve") -> bool:
        """Whether two fits to one sample are one form in two guises, as a x and x/b are."""
        if self.rank != other.rank or self.model.searched != other.model.searched:
            return False
        beyond = self.basis - other.basis @ (other.basis.T @ self.basis)
        gap = squares(self.residuals - other.residuals)
        return bool(gap <= 1e-8 * self.rss + self.rss_floor and np.sum(beyond**2) < 1e-6)

    def quantile(self, level: float = 0.95) -> float:
        """How many standard errors an interval reaches to each side."""
        freedom = math.inf if self.sample.known else max(self.freedom, 1)
        return float(stats.t.ppf(0.5 + level / 2, freedom))

    @cached_property
    def deviance(self) -> float:
        """Minus twice the log likelihood, with the size of the noise fitted."""
        rows, total = len(self.sample), max(self.rss, self.rss_floor)
        weights = 2 * float(np.log(self.sample.weights).sum())
        return rows * (math.log(2 * math.pi * total / rows) + 1) - weights

    @property
    def aicc(self) -> float:
        """Akaike's criterion, corrected for small samples (Hurvich and Tsai, 1989)."""
        rows = len(self.sample)
        if self.sample.known:
            return self.rss + small_sample_penalty(self.rank, rows)
        return self.deviance + small_sample_penalty(self.rank + 1, rows)

    @cached_property
    def left_out(self) -> Array:
        """Leave-one-out cross-validation: each row's residual from the fit to all the others."""
        sample, rows = self.sample, np.arange(len(self.sample))
        if self.freedom < 1:
            return np.full(len(rows), np.inf)
        if len(rows) > REFITTED_ROWS or self.exact or self.through or not len(self.values):
            return np.asarray(self.residuals / np.maximum(1 - squares(self.basis), 1e-9))
        refits = (self.on(sample[rows != row], rough=True).values for row in rows)
        misses = np.array([self._residuals(values)[row] for row, values in enumerate(refits)])
        return np.where(np.isfinite(misses), misses, np.inf)

    def law(self, code: int | None = None) -> sympy.Expr:
        """The form with its numbers. Without a group, those that differ by group stay names."""
        rounding = len(self.sample) * (1e-14 * self.sample.size) ** 2
        most = self.rss * (1 + 1e-8) + rounding
        if self.through:
            most = self.rss * (1 + 1e-4) + self.rss_floor / 100
        for digits in (8, 11, 14, 17):
            values = np.array([float(f"{value:.{digits}g}") for value in self.values])
            if squares(self._residuals(values)) <= most:
                break
        return self.model.filled(self._settled(values, code))

    def _settled(self, values: Array, code: int | None = None) -> dict[str, float]:
        return {
            name: values[places[code or 0]]
            for name, places in zip(self.model.parameters, self.slots, strict=True)
            if code is not None or len(set(places)) == 1
        }

    def digits(self, fewest: int = SHOWN_DIGITS) -> int:
        """How many digits the law's numbers need to give the fit's predictions."""
        most = (
            _SHOWN_NOISE**2 * self.rss + len(self.sample) * (_SHOWN_SHARE * self.sample.size) ** 2
            if len(self.sample)
            else 0
        )
        used = set(map(str, self.model.expression.free_symbols))
        shown = self.slots[np.array([name in used for name in self.model.parameters], bool)].ravel()
        for digits in range(fewest, 17) if len(shown) and self.rss < math.inf else ():
            values = self.values.copy()
            values[shown] = [float(f"{value:.{digits}g}") for value in values[shown]]
            if squares(self._residuals(values) - self.residuals) <= most:
                return digits
        return 17 if len(shown) and self.rss < math.inf else fewest

    def written(self, fewest: int = SHOWN_DIGITS) -> str:
        """The law as it was typed, with numbers that reproduce the fit."""
        return self.model.with_numbers(self._settled(self.values), self.digits(fewest))


def small_sample_penalty(numbers: int, rows: int) -> float:
    spare = rows - numbers - 1
    return 2 * numbers * rows / spare if spare > 0 else math.inf


def extra_squares_test(simple: Curve, rich: Curve, extra: int | None = None) -> float:
    """The p-value of the F test of nested fits, or with error bars of the likelihood ratio."""
    extra = rich.rank - simple.rank if extra is None else extra
    gain = max(simple.rss, simple.rss_floor) - max(rich.rss, rich.rss_floor)
    if extra < 1 or gain <= 0 or rich.freedom < 1:
        return 1.0
    variance = max(rich.rss, rich.rss_floor) / rich.freedom
    if rich.sample.known and stats.chi2.sf(rich.rss, rich.freedom) > 0.001:
        return float(stats.chi2.sf(gain, extra))
    return float(stats.f.sf(gain / extra / variance, extra, rich.freedom))


def rms(values: Array) -> float:
    return math.sqrt(np.mean(values**2)) if len(values) else 0.0


def fit_from_start(model: Model, sample: Sample, through: Through | None = None) -> Curve:
    """The minimum nearest to a model's own values."""
    return Curve.at_start(model, sample, through).polished()
