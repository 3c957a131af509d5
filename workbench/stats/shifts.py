"""How far a sample has moved from its baseline."""

import math
from dataclasses import dataclass

import pandas as pd
from scipy import stats

LEVEL = 0.01


@dataclass(frozen=True)
class Shift:
    """`size` is the change of the mean, in the baseline's standard deviations."""

    size: float
    p_value: float

    @property
    def clear(self) -> bool:
        return self.p_value < LEVEL


def shift_from(baseline: pd.Series, sample: pd.Series) -> Shift | None:
    """Welch's test, or for one value a prediction interval. None without a baseline that varies."""
    before, after = baseline.dropna(), sample.dropna()
    if after.empty or not 0 < before.std() < math.inf:
        return None
    spread = after.std() if len(after) > 1 else 0.0
    test = stats.ttest_ind_from_stats(
        *(before.mean(), before.std(), len(before), after.mean(), spread, len(after)),
        equal_var=len(after) < 3,
    )
    return Shift(float((after.mean() - before.mean()) / before.std()), float(test.pvalue))
