"""What every result of this bench has: the latest fit, its parameters, verdict and display."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from scipy import stats

from workbench.core.errors import InputError
from workbench.core.hypothesis import Hypothesis
from workbench.core.inquiry import ClaimT
from workbench.core.records import Proposal, Review, Verdict
from workbench.core.result import Display, Result
from workbench.core.text import listed
from workbench.envs.law_ranges import Ranges
from workbench.expressions.sample import Sample
from workbench.graphs.formats import save_graph
from workbench.laws import display
from workbench.laws.fitting.comparison import compare_curves
from workbench.laws.fitting.curve import Curve
from workbench.laws.fitting.estimation import refit
from workbench.laws.fitting.uncertainty import COLUMNS, Uncertainty
from workbench.laws.proposals import Proposals

NO_LAW = "No law was proposed: that needs three readings that are finite and not zero."


class ChiSquared(NamedTuple):
    """The sum of squared residuals in error bars, its degrees of freedom, and its p-value."""

    value: float
    freedom: int
    p: float


class Fitted(Result, Proposals[ClaimT]):
    """The latest hypothesis, with its parameters, its rivals and its verdict."""

    def _searched(self) -> Curve | None:
        """The search's best law."""
        raise NotImplementedError

    def _how_fitted(self, curve: Curve) -> str:
        """A sentence on the readings and the errors of a fit."""
        raise NotImplementedError

    def _has_fit(self) -> bool:
        return True

    def _with_new_readings(self, sample: Sample) -> Sample:
        return sample

    @property
    def _limits(self) -> Ranges:
        """Where a further reading could be made, if not only where some were."""
        return {}

    def _latest(self) -> Uncertainty:
        if (latest := self.hypothesis) is None:
            raise InputError(NO_LAW)
        return self._uncertainty(latest)

    @property
    def parameters(self) -> pd.DataFrame:
        """By name: `value`, standard `error`, and the `low` and `high` of a 95% interval.

        The interval is by profile likelihood, and takes the form as given. With groups, the index
        is the name and the group, which is "all" for a shared parameter. A fixed one has no error.
        """
        if self.hypothesis is None:
            return pd.DataFrame(columns=COLUMNS)
        return self._latest().parameters.copy()

    @property
    def inseparable(self) -> list[list[str]]:
        """Sets of parameters of which the data fix only a combination, such as a product."""
        return self._latest().inseparable if self.hypothesis else []

    @property
    def chi2(self) -> ChiSquared | None:
        """With error bars, chi-squared with its degrees of freedom and p-value. Otherwise None."""
        if self.hypothesis is None or not (curve := self._latest().weighted).sample.known:
            return None
        p = float(stats.chi2.sf(curve.rss, curve.freedom)) if curve.freedom > 0 else 1.0
        return ChiSquared(curve.rss, curve.freedom, p)

    def rival_fits(self, *, search: bool = True) -> list[Curve]:
        """The latest law, the other forms proposed and the search's best, fitted alike."""
        latest = self._latest().curve
        if not latest.rss < np.inf:
            raise InputError("This law has no finite value at some readings, so it has no fit.")
        sample = self._with_new_readings(latest.sample)
        others = (c for c in self._named_curves() if c.model.key != latest.model.key)
        curves = {curve.model.name: curve for curve in (latest, *others)}
        curves[latest.model.name] = latest
        if search and not any(c.model.searched for c in curves.values()):
            found = self._searched()
            while found and found.model.name in curves:
                name = {"name": f"{found.model.name}_"}
                found = replace(found, model=found.model.model_copy(update=name))
            curves |= {found.model.name: found} if found else {}
        refits = (refit(curve, sample) for curve in curves.values())
        distinct: list[Curve] = []
        for curve in (each for each in refits if each.rss < np.inf):
            unnamed = not curve.model.searched and curve.model.name == curve.model.typed.strip()
            if not (unnamed and any(curve.is_like(other) for other in distinct)):
                distinct.append(curve)
        return distinct

    def compare(self, *, search: bool = True) -> pd.DataFrame:
        """Rank the forms that were proposed, and the search's best, on the same readings.

        Parameters
        ----------
        search : bool
            Whether to include the search's best law, which may take some seconds to find.

        Returns
        -------
        DataFrame
            A row for each form, by name, the best first. `aicc` is Akaike's criterion for small
            samples, `delta` its excess over the best, and `weight` the Akaike weight. `cv_error`
            is the root mean square error of leave-one-out cross-validation. For a form that is a
            special case of the one in `nested_in`, `p` is from the extra-sum-of-squares F test.
            For one within 10 of the best, `measure_at` is where a reading would best separate
            the two, and `separation` is their gap there in standard deviations.

        Examples
        --------
        >>> import workbench as wb
        >>> frame = pd.DataFrame({"x": range(1, 8), "y": [2.1, 3.9, 6.2, 7.9, 9.9, 12.2, 13.8]})
        >>> fit = wb.fit_law(frame, form={"line": "a + b x", "proportion": "b x"})
        >>> fit.compare(search=False)["nested_in"].dropna().to_dict()
        {'proportion': 'line'}
        """
        return compare_curves(self.rival_fits(search=search), self._limits, self._errors_stated)

    @property
    def doubts(self) -> list[str]:
        """The `notices` about the latest form: names that look like slips, and weak parameters."""
        latest = self.hypothesis
        if latest is None or latest.id not in self._records or not self._has_fit():
            return []
        uncertainty = self._uncertainty(latest)
        sound = latest.verdict is not Verdict.REFUTED and uncertainty.curve.rss < np.inf
        return [*uncertainty.curve.model.queries, *(uncertainty.doubts() if sound else ())]

    @property
    def notices(self) -> list[str]:
        """What to know about the fit of the latest law, and about the data."""
        return [*self.doubts, *super().notices]

    @property
    def graph(self) -> nx.DiGraph:
        raise NotImplementedError

    def _save_own_format(self, target: Path) -> Path:
        """Write the `graph`, in any format that `load_graph` reads."""
        return save_graph(self.graph, target)

    def _display(self) -> Display:
        return display.as_display(self._parts())

    @property
    def hypothesis(self) -> Hypothesis[ClaimT] | None:
        """The latest hypothesis."""
        latest = self._judged(p.hypothesis for p in self.run.read(Proposal)[-1:])
        return latest[0] if latest else None

    @property
    def review(self) -> Review | None:
        return latest.review if (latest := self.hypothesis) else None

    @property
    def verdict(self) -> Verdict:
        return latest.verdict if (latest := self.hypothesis) else Verdict.INCONCLUSIVE

    @property
    def reason(self) -> str:
        return latest.reason if (latest := self.hypothesis) else NO_LAW

    @property
    def checks(self) -> pd.DataFrame:
        """The reviewer's checks. `passed` is None for one that could not be made."""
        found = self.review.checks if self.review else ()
        rows = [(check.name, check.passed, check.sentence) for check in found]
        return pd.DataFrame(rows, columns=["check", "passed", "finding"], dtype=object)

    def summary(self) -> str:
        """The law, its verdict, its parameters and any notices, as text."""
        return display.as_text([*self._parts(), *(f"Note: {each}" for each in self.notices)])

    def _parts(self) -> Iterator[str | pd.DataFrame]:
        latest = self.hypothesis
        yield f"{latest.claim.statement() if latest else 'No law'} ({self.verdict})"
        yield self.reason
        if latest and self._has_fit():
            curve = self._latest().curve
            yield from filter(None, [self._how_fitted(curve)])
            if fixed := curve.model.fixed:
                yield f"{listed(fixed)} {'were' if len(fixed) > 1 else 'was'} held fixed."
            if curve.model.names:
                yield display.shown_parameters(self.parameters)
            if len(differences := getattr(self, "differences", pd.DataFrame())):
                yield " ".join(
                    f"{row.Index} {'differs' if row.differs else 'does not clearly differ'} "
                    f"between groups (adjusted p = {row.adjusted_p:.2g})."
                    for row in differences.itertuples()
                )
            if len(self._named_curves()) > 1 and curve.rss < math.inf:
                yield display.shown_comparison(self.compare(search=False))

    def __repr__(self) -> str:
        latest = self.hypothesis
        answer = latest.claim.statement() if latest else "no law"
        model = record.model if latest and (record := self._records.get(latest.id)) else None
        if model and model.parameters and not model.searched:
            answer += f"; fitted {', '.join(model.fitted_names)}"
        resumed = "".join(f" {notice}" for notice in self.run.resumed())
        return f"<{type(self).__name__} ({self.verdict}): {answer}>{resumed}"
