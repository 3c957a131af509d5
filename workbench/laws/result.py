"""What a run and a fit to a table have in common: reading the answer."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
import pandas as pd
import sympy

from workbench.core.errors import InputError, unknown
from workbench.core.hypothesis import Hypothesis
from workbench.core.text import listed
from workbench.expressions.evaluation import Array, evaluate
from workbench.expressions.graph import equation_graph
from workbench.expressions.parsing import parse_expression
from workbench.files.numbers import clock_seconds
from workbench.files.table import as_frame
from workbench.laws.claim import LawClaim
from workbench.laws.fitted import NO_LAW
from workbench.laws.fitting.curve import Curve
from workbench.laws.formula_fits import FormulaFits

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class LawInquiry(FormulaFits):
    """The latest law: its form, its predictions and its figures."""

    @property
    def form(self) -> sympy.Expr | None:
        """The law with names in place of its parameters. The search's are c1, c2 and so on."""
        return self._latest().curve.model.symbolic if self.hypothesis else None

    def bands(self, points: Any, level: float = 0.95) -> pd.DataFrame:
        """Predictions with their uncertainty, by the delta method.

        Parameters
        ----------
        points : DataFrame or mapping
            A value of each input, and of the groups' column if there is one.
        level : float
            The share that a band is to cover.

        Returns
        -------
        DataFrame
            `value`; `low` and `high`, the confidence band of the curve; and `reading_low` and
            `reading_high`, the prediction band of one new reading.

        Examples
        --------
        >>> import workbench as wb
        >>> frame = pd.DataFrame({"x": [1, 2, 3, 4, 5], "y": [2.1, 3.9, 6.2, 7.9, 9.9]})
        >>> wb.fit_law(frame, form="b x").bands({"x": [3]}).round(1).iloc[0].tolist()
        [6.0, 5.8, 6.1, 5.6, 6.4]
        """
        if not (isinstance(level, float) and 0 < level < 1):
            raise InputError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
        values, codes = self._points(points)
        flat = np.broadcast_arrays(*(np.ravel(each) for each in (*values.values(), codes or 0)))
        bands = self._latest().bands(dict(zip(values, flat, strict=False)), flat[-1], level)
        return bands.set_axis(points.index) if isinstance(points, pd.DataFrame) else bands

    def plot(self, *, search: bool | None = None) -> "Figure":
        """The data, the law with its band, its rivals, and the residuals of each.

        See `laws.plot_rivals` for the parameters.
        """
        from workbench.laws.rival_plot import draw_rivals

        target = "reading" if self.briefing.apparatus else self.briefing.target
        return draw_rivals(self.rival_fits(search=bool(search)), target, self._errors_stated)

    @property
    def law(self) -> sympy.Expr | None:
        return latest.claim.law if (latest := self.hypothesis) else None

    @property
    def front(self) -> pd.DataFrame:
        """The best law of each length, from simple to exact, with its error and length in nats."""
        front = self._reviewed("front", ["law", "length", "error"])
        return front.assign(law=[parse_expression(text, others=True) for text in front["law"]])

    @property
    def constants(self) -> pd.DataFrame:
        """The size of each fitted constant, with a 95% interval that takes the form as given."""
        return self._reviewed("constants", ["value", "low", "high"])

    @property
    def graph(self) -> nx.DiGraph:
        """The law as a graph of variables, constants and operations."""
        return equation_graph(self._required(), self.briefing.target)

    def predict(self, points: Any) -> Array:
        """The law's value at each row of a DataFrame, or of a mapping from inputs to values.

        With groups, each point also names its group. `bands` gives the uncertainty.
        """
        values, codes = self._points(points)
        if codes is None:
            return evaluate(self._required(), values)
        return self._latest().curve.predict(values, np.array(codes))

    def expected(
        self, points: Mapping[str, Array], hypothesis: Hypothesis[LawClaim] | None = None
    ) -> Array:
        """The readings that a law, by default the latest, gives at points like `fitting_rows`'."""
        law = hypothesis.claim.law if hypothesis else self._required()
        if self._through is None:
            return evaluate(law, points)
        constants = self._through.constants
        if constants and self._has_fit():
            curve = (self._uncertainty(hypothesis) if hypothesis else self._latest()).curve
            constants = (
                self._through.parts(curve.model, curve.values)[1] if curve.through else constants
            )
        return self._through.read(partial(evaluate, law), points, constants)

    def _points(self, points: Any) -> tuple[dict[str, Array], list[int] | None]:
        law, groups = self._required(), self._groups
        points = points if isinstance(points, dict) else as_frame(points)
        needed = [s.name for s in law.free_symbols if s.name in self.briefing.inputs]
        if absent := sorted(n for n in (*needed, *filter(None, [groups])) if n not in points):
            raise InputError(f"Give a value for every input of the law. Missing: {absent}.")
        codes = None
        if groups:
            labels = self._latest().curve.sample.labels
            known = {key: at for at, label in enumerate(labels) for key in (label, str(label))}
            given = pd.Series(points[groups]).tolist()
            found = [known.get(label, known.get(str(label), -1)) for label in given]
            if -1 in found:
                raise InputError(unknown("group", given[found.index(-1)], labels))
            codes = found
        try:
            values = {n: as_floats(points[n]) for n in self.briefing.inputs if n in points}
            np.broadcast_shapes(*(v.shape for v in values.values()), np.shape(codes or 0))
        except (TypeError, ValueError) as error:
            raise InputError(f"The points must be equally many numbers: {error}.") from error
        return values, codes

    def _required(self) -> sympy.Expr:
        if (law := self.law) is None:
            raise InputError(NO_LAW)
        return law

    def _reviewed(self, key: str, columns: list[str]) -> pd.DataFrame:
        return pd.DataFrame(
            self.review.details.get(key, []) if self.review else [], columns=columns
        )

    def _how_fitted(self, curve: Curve) -> str:
        model, sample = curve.model, curve.sample
        errors = "constant errors" if sample.scale is None else "relative errors"
        if sample.scale is not None and sample.scale > abs(sample.y).min():
            errors = f"errors that are relative above {sample.scale:.3g}"
        if sample.counts:
            errors = "Poisson errors" if sample.trials is None else "binomial errors"
        elif sample.known:
            errors = "error bars"
        if not (fitted := model.fitted_names):
            return ""
        rows = "readings through the apparatus" if curve.through else "rows"
        return (
            f"In {model.typed.strip()}, {listed(fitted)} {'were' if fitted[1:] else 'was'} "
            f"fitted to {len(sample):,} {rows}, with {errors}."
        )

    def _has_fit(self) -> bool:
        apparatus = self.briefing.apparatus
        at_hand = apparatus is None or bool(apparatus.description)
        return at_hand and bool(self.fitting_rows.informative.any())


def as_floats(values: Any) -> Array:
    """Numbers, or clock times as the seconds that they were fitted as."""
    seconds = clock_seconds(pd.Series(values)) if np.ndim(values) < 2 else None
    return np.asarray(values if seconds is None else seconds, float)
