"""Standard errors, profile-likelihood intervals and bands of a fit (Bates and Watts, 1988)."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.sparse.csgraph import connected_components

from workbench.core.text import listed
from workbench.expressions.evaluation import Array
from workbench.laws.fitting.curve import Curve
from workbench.laws.fitting.estimation import uneven_errors

PROFILED_VALUES = 16
PROFILED_ROWS = 3000
"""With more values or rows than these, an interval is so many standard errors to each side."""
_PLAINLY_UNEVEN = 3.0
"""The log likelihood ratio above which the noise is taken to change with the reading."""
_PROFILE_TOLERANCE = 2e-3
_ENDLESS = 1e4
"""An interval that is so many times wider than the symmetric one has no end."""
COLUMNS = ["value", "error", "low", "high"]
EVERY_GROUP = "all"


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """`stated` says that the user chose the model of the errors, so it is taken as given.

    Unless `profiled`, intervals are symmetric, which is far quicker.
    """

    curve: Curve
    stated: bool = False
    profiled: bool = True

    @cached_property
    def _uneven(self) -> tuple[Array | None, float]:
        return uneven_errors(self.curve)

    @cached_property
    def weighted(self) -> Curve:
        """The fit with each row weighed by its apparent noise, on which tests are fair."""
        shape, curve = self._uneven[0], self.curve
        if curve.sample.counts:  # Pearson's residuals, whose mean is zero however small the counts
            bars = 1 / curve.sample.precision_at(curve.fitted)
            return replace(curve, sample=replace(curve.sample, bars=bars, counts=False))
        return curve if shape is None else curve.on(replace(curve.sample, bars=shape))

    @property
    def _robust(self) -> bool:
        return not self.stated and self._uneven[1] > _PLAINLY_UNEVEN

    @cached_property
    def _root(self) -> Array:
        """A square root of the values' covariance."""
        return (
            self._sandwich
            if self._robust
            else self.curve.covariance_root * min(self.curve.noise, 1e150)
        )

    @cached_property
    def _sandwich(self) -> Array:
        """The same by the sandwich formula, with each row's apparent noise: (values, rank)."""
        curve = self.curve
        spread = np.linalg.qr(
            curve.basis / self.weighted.sample.weights[:, None] * curve.sample.weights[:, None],
            mode="r",
        )
        return np.asarray(curve.covariance_root @ np.transpose(spread) * self.weighted.scatter)

    @cached_property
    def undetermined(self) -> Any:
        return (np.diag(self.curve.null_projection) > 1e-8) | (self.curve.noise == math.inf)

    @cached_property
    def errors(self) -> Array:
        spreads = np.linalg.norm(self.curve.covariance_root, axis=1) * min(self.curve.noise, 1e150)
        return np.where(self.undetermined, np.inf, spreads)

    @cached_property
    def intervals(self) -> Array:
        """The ends of each value's 95% interval, (values, 2)."""
        curve = self.curve
        spreads = np.where(self.undetermined, np.inf, np.linalg.norm(self._root, axis=1))
        reach = np.outer(spreads * curve.quantile(), [1, 1])
        small = len(curve.values) <= PROFILED_VALUES and len(curve.sample) <= PROFILED_ROWS
        if small and self.profiled and not (self._robust or curve.exact):
            for at in np.flatnonzero(~self.undetermined).tolist():
                reach[at] = [_profiled(curve, at, way * reach[at, 0]) for way in (-1, 1)]
        if not self.stated and self._uneven[0] is not None:  # a hint may widen, but not narrow
            wider = np.linalg.norm(self._sandwich, axis=1) * curve.quantile()
            reach = np.maximum(reach, wider[:, None])
        low, high = curve.limits
        return np.asarray(
            np.clip(curve.values[:, None] + reach * [-1, 1], low[:, None], high[:, None])
        )

    @cached_property
    def parameters(self) -> pd.DataFrame:
        curve, model, labels = self.curve, self.curve.model, self.curve.sample.labels
        numbers = np.column_stack([curve.values, self.errors, self.intervals])
        rows: dict[tuple[str, Any], Any] = {}
        for name in model.names:
            if name in model.fixed:
                rows[name, EVERY_GROUP] = np.array([1, 0, 1, 1]) * model.fixed[name]
                continue
            places = curve.slots[model.parameters.index(name)]
            own = labels if labels and name not in model.shared else (EVERY_GROUP,)
            rows |= {(name, label): numbers[at] for label, at in zip(own, places, strict=False)}
        index = pd.MultiIndex.from_tuples(rows, names=["parameter", "group"])
        table = pd.DataFrame(list(rows.values()), index, COLUMNS, dtype=float)
        return table if labels else table.droplevel("group")

    def spreads(
        self, points: Mapping[str, Any], codes: Any = None, *, direct: bool = False
    ) -> tuple[Array, Array, Array]:
        """Predictions, their standard errors, and the noise of a new reading at each point.

        If `direct`, they are of the law itself, and not of what is read through a known model.
        """
        curve, sample = self.curve, self.curve.sample
        predicted, slopes = (curve.direct if direct else curve).slopes(points, codes, curve.values)
        noise = np.full(len(predicted), curve.noise)
        if sample.scale is not None:
            noise = noise * np.hypot(predicted, sample.scale)
        if (
            sample.bars is not None or sample.counts or self._robust
        ):  # as at the rows with a like reading
            fit, order = self.weighted, np.argsort(curve.fitted)
            sizes = fit.noise / fit.sample.weights_at(curve.fitted)
            noise = np.interp(predicted, curve.fitted[order], sizes[order])
        return predicted, np.linalg.norm(slopes @ self._root, axis=1), noise

    def bands(self, points: Mapping[str, Any], codes: Any, level: float) -> pd.DataFrame:
        predicted, spread, noise = self.spreads(points, codes, direct=True)
        reach, scale = self.curve.quantile(level), self.curve.sample.scale

        def moved(by: Array) -> Array:
            if scale is None:
                return predicted + by
            with np.errstate(all="ignore"):  # relative errors keep a band to one side of zero
                step = by / np.hypot(predicted, scale)
                return np.asarray(scale * np.sinh(np.arcsinh(predicted / scale) + step))

        whole = np.hypot(spread, noise)
        ends = {"low": -spread, "high": spread, "reading_low": -whole, "reading_high": whole}
        return pd.DataFrame({"value": predicted} | {k: moved(reach * v) for k, v in ends.items()})

    def _names(self, chosen: Any) -> list[str]:
        pairs = zip(self.curve.model.parameters, self.curve.slots, strict=True)
        found = {name for name, places in pairs if np.any(chosen[places])}
        return [name for name in self.curve.model.names if name in found]

    @cached_property
    def inseparable(self) -> list[list[str]]:
        """Sets of parameters of which the data fix only a combination, exactly or nearly."""
        curve = self.curve
        if not len(curve.values) or curve.freedom < 1:
            return []
        unit = curve.covariance_root / (
            np.linalg.norm(curve.covariance_root, axis=1, keepdims=True) + 1e-300
        )
        vague = ~self.undetermined & (self.errors > np.abs(curve.values) / 2)
        linked = (np.abs(curve.null_projection) > 1e-6) | (
            (np.abs(unit @ unit.T) > 0.99) & np.outer(vague, vague)
        )
        count, parts = connected_components(linked)
        sets = {tuple(self._names(parts == part)): None for part in range(count)}
        return [list(names) for names in sets if len(names) > 1]

    def doubts(self) -> Iterator[str]:
        """What a reader of the parameters should know."""
        curve, told = self.curve, {name for names in self.inseparable for name in names}
        for names in self.inseparable:
            yield (
                f"The data cannot separate {listed(names)}: they fix only a combination. Hold one "
                "with fixed=, or measure more widely."
            )
        endless = self._names(~np.isfinite(self.intervals).all(axis=1))
        if loose := [name for name in endless if name not in told]:
            yield f"The data leave {listed(loose)} without a limit on at least one side."
        edge = np.abs(curve.values - np.array(curve.limits)).min(axis=0)
        if pinned := self._names(edge <= 1e-5 * np.minimum(self.errors, 1 + np.abs(curve.values))):
            yield f"The fit stopped at a bound of {listed(pinned)}, so the errors are only a guide."
        if curve.exchangeable and not curve.model.start:
            yield (
                f"{listed(curve.exchangeable)} can trade places and give the same curve. The data "
                "cannot say which is which, so give start= to choose."
            )
        if self._uneven[1] > _PLAINLY_UNEVEN:
            grows = curve.sample.scale is None
            advice = [f"The scatter {'grows' if grows else 'does not grow'} with the reading."]
            if self._robust:
                advice.append(
                    "The intervals and bands allow for that, but the standard errors do not."
                )
            advice.append(
                f'Consider sigma="{"relative" if grows else "constant"}", or give error bars.'
            )
            yield " ".join(advice)


def _profiled(curve: Curve, at: int, step: float) -> float:
    """How far a value can move, the others following, until the fit is significantly worse.

    The profile t function (Bates and Watts, 1988) is bracketed outwards from `step`, which is where
    it would cross if the form were linear, and solved by Brent's method.
    """
    goal, bound = curve.quantile(), curve.limits[int(step > 0)][at]
    room = abs(bound - curve.values[at]) / abs(step) if step else 0.0
    trace = {0.0: curve.values}
    along = (
        curve.covariance_root
        @ curve.covariance_root[at]
        / (curve.covariance_root[at] @ curve.covariance_root[at])
        * step
    )

    @cache
    def excess(share: float) -> float:
        """The t statistic over its limit, less 1, so many steps away."""
        *_, before, last = [0.0, *sorted(each for each in trace if each <= share)]
        slope = (trace[last] - trace[before]) / (last - before) if last else along
        fits = []
        for guess in (trace[last] + slope * (share - last), trace[last].copy()):
            guess[at] = curve.values[at] + share * step
            start = replace(curve, values=np.clip(guess, *curve.limits))
            fits.append(start.polished(at, rough=True))
            ratio = math.sqrt(max(min(f.rss for f in fits) - curve.rss, 0)) / curve.noise / goal
            if ratio < 1.3:  # a start from farther off could only lower it a little
                break
        if ratio < 1:
            trace[share] = min(fits, key=lambda fit: fit.rss).values
        return 0.0 if abs(ratio - 1) < _PROFILE_TOLERANCE else min(ratio, 3) - 1

    inner, outer = 0.0, min(1.0, room)
    while excess(outer) < 0 and outer < room:
        if outer > _ENDLESS:
            return math.inf
        growth = 1 / max(1 + excess(outer), 1e-9) ** 2
        inner, outer = outer, min(outer * min(max(growth, 1.5 if outer > 2 else 1), 8), room)
    if excess(outer) > 0:
        outer = brentq(excess, inner, outer, rtol=_PROFILE_TOLERANCE / 2, disp=False)
    return outer * abs(step)
