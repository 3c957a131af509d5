"""A mean over repeated runs, with its interval."""

from collections.abc import Iterable

import numpy as np
from scipy.special import stdtrit


def mean_interval(values: Iterable[float]) -> tuple[float, float, float]:
    """The mean and the ends of its 95% t interval. A single value has no interval: NaN."""
    sample = np.fromiter(values, float)
    if len(sample) < 2:
        return float(sample[0]) if len(sample) else np.nan, np.nan, np.nan
    mean = float(sample.mean())
    margin = float(stdtrit(len(sample) - 1, 0.975) * sample.std(ddof=1) / np.sqrt(len(sample)))
    return mean, mean - margin, mean + margin


def mean_text(values: Iterable[float], digits: int = 2) -> str:
    """As in "0.35 ± 0.21", where the margin is that of the 95% interval."""
    mean, _, high = mean_interval(values)
    return f"{mean:.{digits}f}" + ("" if np.isnan(high) else f" ± {high - mean:.{digits}f}")
