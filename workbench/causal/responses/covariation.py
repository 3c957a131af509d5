"""How variables move together within conditions, which a condition's means do not show."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from workbench.causal.data.study import Study
from workbench.causal.settings import Settings
from workbench.stats.arrays import Array, numbered
from workbench.stats.regression import Span, partial_correlations

_MOST_ROWS = 20_000
_EM_STEPS = 10
_IMAGINED_PAIRS = 2
"""Pairs of no special kind that are added to each class, so that a few cannot part them."""
_IMAGINED_VARIANCE = 0.2
_DOUBT = (0.02, 0.95)
"""The bounds on the chance that a pair is joined, before its covariation is seen."""


@dataclass(frozen=True, eq=False)
class Covariation:
    """The correlations (names × names) of the variables' ranks within conditions and batches."""

    correlation: Array
    freedom: int

    @classmethod
    def of(cls, study: Study) -> "Covariation | None":
        """None where the rows are sums, or too few beside the variables."""
        if study.pooled:
            return None
        rows = slice(None, None, 1 + study.rows // _MOST_ROWS)
        units = numbered(*(key[rows] for key in (study.design.condition, *study.batches)))
        span = Span(len(units), (units,)).plus(study.covariates[:, rows].T)
        if span.freedom < 2 * len(study.columns):
            return None
        readings = pd.DataFrame({name: study.readings(name)[rows] for name in study.columns})
        ranks = readings.reindex(columns=study.names).groupby(units).rank(pct=True)
        left = span.residual((ranks - ranks.groupby(units).transform("mean")).fillna(0).to_numpy())
        left /= np.linalg.norm(left, axis=0) + 1e-9
        return cls(left.T @ left, span.freedom)

    def edge_odds(self, probability: Array, tested: Array, settings: Settings) -> Array | float:
        """The log likelihood ratio of each pair's partial correlation, if joined or not.

        The root of its z-score is taken to be normal in both classes. They are fitted by EM to the
        `tested` pairs, which the responses say are joined with some `probability`. Noisy readings
        hide any edge from the rows, so it is 0 unless the likely edges mostly show there.
        """
        ridge = len(self.correlation) / self.freedom
        z = np.abs(partial_correlations(self.correlation, ridge)) * np.sqrt(self.freedom)
        varies = self.correlation.diagonal() > 0
        measured = np.outer(varies, varies)
        tested = tested * measured
        likely = probability * tested
        if (likely * np.sign(z - settings.shown_in_rows)).sum() <= 0:
            return 0.0
        x, odds = np.sqrt(z), np.zeros(z.shape)
        before = logit(np.maximum(probability, probability.T).clip(*_DOUBT))
        imagined = _IMAGINED_PAIRS * np.average(x, weights=tested)
        for _ in range(_EM_STEPS):
            joined = tested * expit(before + odds)
            classes = joined, tested - joined
            high, low = (((w * x).sum() + imagined) / (w.sum() + _IMAGINED_PAIRS) for w in classes)
            squares = (classes[0] * (x - high) ** 2 + classes[1] * (x - low) ** 2).sum()
            squares += _IMAGINED_PAIRS * _IMAGINED_VARIANCE
            variance = squares / (tested.sum() + _IMAGINED_PAIRS)
            odds = max(high - low, 0) * (x - (high + low) / 2) / variance
        return np.asarray(odds.clip(-settings.most_from_rows, settings.most_from_rows) * measured)
