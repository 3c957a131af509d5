"""Non-linear least squares, by scipy. Every fit but those within the search's kernel uses it."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize import approx_fprime, least_squares

from workbench.expressions.evaluation import Array

Residuals = Callable[[Array], Array]
_STEP = 1e-7


def polish(
    residuals: Residuals,
    jacobian: Residuals | None,
    start: Array,
    limits: tuple[Array, Array] | None = None,
    steps: int = 400,
    tolerance: float = 1e-14,
) -> Array:
    """The nearest minimum within the limits, which is never worse than the start.

    It is Levenberg-Marquardt, or with limits the trust-region reflective method. `jacobian` gives
    (rows, values). Without one the values should be of order one, or changes from zero.
    """
    with np.errstate(all="ignore"):
        first = residuals(start)
        if not len(start) or not 0 < squares(first) < np.inf:
            return start
        largest = 1e3 * float(np.abs(first).max())

        def clipped(values: Array) -> Array:
            found = residuals(values)
            return np.where(np.abs(found) < largest, found, largest)

        bounded = limits is not None and np.isfinite(limits).any()
        plain = len(first) >= len(start) and not bounded
        found = least_squares(
            clipped,
            start,
            jacobian or partial(jacobian_by_differences, residuals),
            limits or (-np.inf, np.inf),
            method="lm" if plain else "trf",
            x_scale="jac" if jacobian else 1.0,
            ftol=tolerance,
            xtol=1e-14,
            gtol=1e-15 if plain else None,
            max_nfev=steps,
        ).x
        return np.asarray(found) if squares(residuals(found)) <= squares(first) else start


def jacobian_by_differences(residuals: Residuals, values: Array) -> Array:
    """By forward differences: (rows, values)."""
    found = approx_fprime(values, residuals, _STEP).reshape(-1, len(values))
    return np.where(np.isfinite(found), found, 0)


def squares(residuals: Array) -> Array:
    """Each row's sum of squares, infinite where the formula had no value."""
    total = np.einsum("...r,...r->...", residuals, residuals)
    return np.where(total < np.inf, total, np.inf)
