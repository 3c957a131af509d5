"""One variable's scale and the features through which it can act on others.

Nothing here depends on the variable's units: a change of scale or origin gives the same numbers.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.stats.arrays import Array, group_sums

WIDTH = 9
"""Features for each variable: one straight and the rest smooth, or a category's contrasts."""

_FEW_LABELS = 7
_KERNEL_CENTRES = 16
_KERNEL_SCALE = 0.8


def bounded(z: Array) -> Array:
    """Nearly `z` within two deviations, and slow beyond, so that outliers cannot rule a fit."""
    return np.asarray(z / np.sqrt(np.sqrt(1 + z * z / 4)))


@dataclass(frozen=True)
class Continuous:
    """A number, modelled as z = (t(x) − centre) / scale, where t is x or log(x − origin)."""

    centre: float
    scale: float
    origin: float | None
    knots: Array
    rotation: Array

    @classmethod
    def of(cls, values: Array, reference: Array, origin: float | None) -> "Continuous":
        """`reference` are the values that no intervention set."""
        warped = _warp(reference, origin)
        centre, scale = (
            float(warped.mean()),
            float(_spread(warped) or _spread(_warp(values, origin)) or 1),
        )
        z = (_warp(values, origin) - centre) / scale
        outliers = len(z) // 500
        low, high = bounded(np.sort(z)[[outliers, -1 - outliers]])
        knots = np.linspace(low, high, _KERNEL_CENTRES)
        # The leading eigenfunctions of an RBF kernel, with the straight line projected out.
        spectrum, vectors = np.linalg.eigh(_kernel(knots, knots))
        prior = np.zeros((_KERNEL_CENTRES + 4, _KERNEL_CENTRES + 2))
        prior[2:-2, :-2] = vectors / np.sqrt(np.maximum(spectrum, 1e-6))
        raw = _raw_features(z, knots, None if origin is None else scale)
        prior[-2:, -2:] = np.diag(0.3 / np.maximum(raw[-2:].std(axis=1), 1e-3))
        moments = raw[:2] @ raw.T
        prior[:2] = -np.linalg.solve(moments[:, :2], moments @ prior)
        curves = prior.T @ raw
        power, directions = np.linalg.eigh(curves @ curves.T / len(z))
        smooth = prior @ directions[:, :-WIDTH:-1] / np.sqrt(max(power[-1], 1e-6))
        # An eigenvector's sign differs between processors, and would change every simulation.
        smooth *= np.where(raw[:, z.argmax()] @ smooth < 0, -1, 1)
        return cls(centre, scale, origin, knots, np.vstack([np.eye(len(raw))[1], smooth.T]))

    def encode(self, values: Any) -> Array:
        return (_warp(np.asarray(values, float), self.origin) - self.centre) / self.scale

    def decode(self, z: Array) -> Array:
        warped = z * self.scale + self.centre
        return warped if self.origin is None else np.exp(warped) + self.origin

    def features(self, z: Array) -> Array:
        log_scale = None if self.origin is None else self.scale
        return self.rotation @ _raw_features(z, self.knots, log_scale)


@dataclass(frozen=True)
class Discrete:
    """A category, modelled by its code."""

    levels: tuple[Any, ...]
    contrasts: Array

    @classmethod
    def of(cls, levels: tuple[Any, ...], codes: Array, others: Array) -> "Discrete":
        """There may be more labels than features, so the first contrasts are those along which
        the `others`, a row for each variable, differ most."""
        count, rows = len(levels), codes.astype(np.intp)
        share = np.bincount(rows, minlength=count) + 0.5
        weight = np.sqrt(share / share.sum())[:, None]
        basis, _ = np.linalg.qr(np.vander(np.linspace(-1, 1, count), increasing=True) * weight)
        basis = basis[:, 1:]
        if count > _FEW_LABELS:
            means = (group_sums(others, rows, count) / share).T * weight
            turn = np.linalg.eigh(
                basis.T @ means @ means.T @ basis + np.diag(1e-6 / np.arange(1, count))
            )[1]
            basis = basis @ turn[:, ::-1]
            basis *= np.where(basis[0] < 0, -1, 1)
        contrasts = np.zeros((WIDTH, count))
        contrasts[: count - 1] = (basis / weight).T[:WIDTH]
        return cls(levels, contrasts)

    @property
    def count(self) -> int:
        return int(self.contrasts.shape[1])

    def encode(self, values: Any) -> Array:
        codes = [self.levels.index(self.nearest(value)) for value in np.ravel(values).tolist()]
        return np.array(codes, float)

    def nearest(self, value: Any) -> Any:
        if isinstance(value, int | float) and not isinstance(self.levels[0], str):
            return min(self.levels, key=lambda level: abs(level - value))
        return value

    def decode(self, z: Array) -> NDArray[Any]:
        return np.asarray(np.array(self.levels)[z.astype(int)])

    def features(self, z: Array) -> Array:
        return np.asarray(self.contrasts[:, z.astype(int)])


Variable = Continuous | Discrete


def _warp(x: Array, origin: float | None) -> Array:
    return x if origin is None else np.log(np.maximum(x - origin, np.finfo(float).tiny))


def _spread(x: Array) -> float:
    return float(x.std()) if np.ptp(x) else 0.0


def _kernel(knots: Array, u: Array) -> Array:
    return np.asarray(np.exp(-0.5 * ((u - knots[:, None]) / _KERNEL_SCALE) ** 2))


def _raw_features(z: Array, knots: Array, log_scale: float | None) -> Array:
    u = bounded(z)
    # An effect may be straight on the scale that the log was taken of.
    unlogged = np.zeros(len(z)) if log_scale is None else np.exp(np.minimum(z, 8) * log_scale)
    return np.vstack([np.ones(len(z)), z, _kernel(knots, u), u**2, unlogged])
