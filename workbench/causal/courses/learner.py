"""The course learner: each variable's rate of change follows its causes and the treatments."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from workbench.causal.courses.edges import EdgeSearch
from workbench.causal.courses.forecasts import held_out_misses, one_step
from workbench.causal.courses.prediction import CoursePredictor
from workbench.causal.courses.regression import RateRegression
from workbench.causal.courses.steps import steps_of
from workbench.causal.inference.analysis import Analysis
from workbench.causal.inference.certainty import Basis, Belief, leaning
from workbench.causal.inference.held_out import NOTHING_HELD_OUT
from workbench.causal.inference.model import CausalModel, Finding
from workbench.causal.inference.network import likely_edges
from workbench.causal.inference.proposals import Offer, Proposal
from workbench.causal.inference.slopes import Slopes, Weights
from workbench.causal.inference.validation import error_table
from workbench.causal.responses.learner import ResponseModel
from workbench.core.errors import require_choice, require_count
from workbench.core.records import Check, Verdict
from workbench.core.text import counted, listed
from workbench.stats.arrays import Array, Index, Mask
from workbench.stats.regression import LeastSquares
from workbench.stats.sandwich import Sandwich

_DELAYS = (0.5, 1, 1.5, 2, 3)
"""In usual steps: the delays that are tried for an edge of a short course."""
_SAMPLING = (0, 0.5, 1, 2, 4)
"""When to take readings, in response times."""
_FOLDS = 5


class CourseModel(CausalModel):
    name = "courses"

    def __init__(self, analysis: Analysis) -> None:
        super().__init__(analysis)
        self.steps = steps_of(analysis)
        self.regression = RateRegression(analysis, self.steps)
        self.search = EdgeSearch(analysis, self.regression, self._steady())
        self.choice = "The network rests on each variable's rate of change."

    def _steady(self) -> Array | None:
        """Each edge's probability from the rows without a time, and NaN where they say nothing."""
        study, course = self.study, self.study.course
        assert course
        rows = ~np.isfinite(course.times)
        if len(np.unique(study.design.condition[rows])) < 2:
            return None
        model = ResponseModel(self.analysis.on(replace(study, course=None).take(rows)))
        tested = model.analysis.responses.perturbed
        least = self.settings.unmoved_share / len(study.names)
        return np.where(tested[:, None], model.belief.probability.clip(least), np.nan)

    @cached_property
    def belief(self) -> Belief:
        probability, rules = self.search.by_edge(self.search.probability), self.analysis.rules
        probability *= self.settings.most_by_responses
        chosen = likely_edges(self.study, probability * (self._lags == 0)) | (probability > 0.5)
        chosen |= rules.required
        same_step = np.where(leaning(probability, self.settings), Basis.SHAPE, Basis.NONE)
        same_step[~rules.allowed.T] = Basis.KNOWLEDGE
        directions = np.where(self._lags > 0, Basis.TIME, same_step).astype(np.int8)
        replicated = self.search.replicated(
            [self._terms(chosen, node) for node in range(len(chosen))]
        )
        return Belief(probability, chosen, directions, replicated)

    @cached_property
    def _lags(self) -> Index:
        """Each edge's likeliest lag (causes × names)."""
        size = len(self.study.names)
        by_lag = self.search.probability.reshape(-1, size, size).round(6)
        lags = by_lag[1:].argmax(axis=0) + 1
        return np.where(by_lag[0] > by_lag[1:].max(axis=0), 0, lags)

    def _terms(self, edges: Mask, node: int) -> Index:
        causes = np.flatnonzero(edges[:, node])
        return np.asarray(self._lags[causes, node] * len(edges) + causes)

    def slopes_of(self, directed: Mask, undirected: Mask) -> Slopes:
        """A weight is the effect's change in a usual step, for a unit of the cause."""
        regression, size = self.regression, len(directed)
        delays = self._lags * self.steps.usual_length

        def fit(node: int, causes: Index) -> Weights:
            rows = regression.rows(node)
            if rows.sum() <= len(causes) + self.steps.lags + 2:
                return Weights.straight(*np.full((2, len(causes)), np.nan))
            span, y = regression.span(node, rows), regression.change(node)[rows]
            terms, pace = self._lags[causes, node] * size + causes, regression.pace[rows, None]
            x = regression.terms.values[np.ix_(rows, terms)] * pace
            found = LeastSquares(span, x, y)
            sandwich = Sandwich(found.span, found.residuals)
            errors = np.array([sandwich.error(loading).size for loading in found.loadings.T])
            for place, cause in enumerate(causes if self.steps.lags == 1 else ()):
                if self._lags[cause, node] and not regression.treatments[cause]:
                    options = np.column_stack([own[rows, cause] for own in self._delayed]) * pace
                    rest = span.plus(np.delete(x, place, axis=1))
                    options = rest.residual(options)
                    fits = (rest.residual(y) @ options) ** 2 / ((options**2).sum(axis=0) + 1e-300)
                    delays[cause, node] = _DELAYS[int(fits.argmax())] * self.steps.usual_length
            return Weights.straight(found.coefficients, errors)

        slopes = Slopes.fitted(self.study, fit, directed, undirected)
        return replace(slopes, lag=self._lags[*slopes.edges], delay=delays[*slopes.edges])

    @cached_property
    def _delayed(self) -> list[Array]:
        return [self.steps.earlier(delay * self.steps.usual_length) for delay in _DELAYS]

    @property
    def assumptions(self) -> list[str]:
        steps, study, course = self.steps, self.study, self.study.course
        assert course
        units = f", told apart by {listed(course.keys[1:])}" if course.keys[1:] else ""
        count = len(np.unique(self.regression.series))
        notes = [
            f"The rows were read as {count:,} series in {course.keys[0]!r}{units}. "
            f"Causes up to {counted(steps.lags, 'step')} earlier were sought, allowing for each "
            "variable's own level. time=, batch= and lags= settle that."
        ]
        if self.regression.in_parallel:
            notes.append("A course that all series share can rank edges, but it makes none sure.")
        elif steps.long:
            notes.append("Each series' slow drift and seasons were allowed for.")
        else:
            notes.append(
                "Under three short series cannot tell an edge from a course that they share."
            )
        if steady := int((~np.isfinite(course.times)).sum()):
            notes.append(f"{counted(steady, 'row')} with no time counted as steady states.")
        if steps.logged.any():
            notes.append("Counts were logged, and averaged within each series and time.")
        if nominal := [name for name, column in study.columns.items() if column.nominal]:
            notes.append(f"Categories have no rate of change, and no edges: {listed(nominal, 6)}.")
        return notes

    @cached_property
    def _predictor(self) -> CoursePredictor:
        return CoursePredictor(
            self.analysis, self.regression, self.network.slopes, self.belief.probability
        )

    def predict(
        self,
        setting: Mapping[Any, Any] | str,
        *,
        level: float = 0.95,
        times: Sequence[float] | None = None,
    ) -> pd.DataFrame:
        return self._predictor.table(setting, level, times)

    def courses(self, variable: str) -> pd.DataFrame:
        require_choice("variable", variable, self.study.columns)
        steps, node = self.steps, self.study.place[variable]
        predicted = np.full(len(steps.times), np.nan)
        change = one_step(self.regression, self.search.probability, node)
        predicted[steps.after] = steps.levels[steps.after - 1, node] + change
        values = np.array([steps.levels[:, node], predicted])
        values = np.expm1(values) if steps.logged[node] else values
        columns = {"series": np.array(steps.titles)[steps.series], "time": steps.times}
        table = pd.DataFrame(columns | {"measured": values[0], "predicted": values[1]})
        return table[np.isin(steps.series, self.regression.series)].reset_index(drop=True)

    def validate(self, folds: int) -> pd.DataFrame:
        def learn(regression: RateRegression) -> Array:
            return EdgeSearch(self.analysis, regression, self._steady()).probability

        count = require_count("folds", folds, 2)
        return error_table(*held_out_misses(self.analysis, self.regression, learn, count))

    def findings(self, graph: nx.DiGraph) -> list[Finding]:
        if not self.study.design.perturbations:
            return [(Verdict.INCONCLUSIVE, NOTHING_HELD_OUT)]
        claimed, size = np.zeros(self.search.probability.shape), len(self.study.names)
        for cause, effect in filter(None, (self.network.cell_of(*edge) for edge in graph.edges)):
            claimed[self._lags[cause, effect] * size + cause, effect] = 1
        misses, held = held_out_misses(self.analysis, self.regression, lambda _: claimed, _FOLDS)
        errors = error_table(misses, held).error
        ours, ridge = errors["network"], errors["ridge autoregression"]
        sentence = (
            f"On {held}, its squared error in the next reading is {ours:.0%} of that of predicting "
            f"no change, and a ridge autoregression's is {ridge:.0%}."
        )
        passed = bool(ours < min(1, self.settings.as_good * ridge))
        return [
            (Verdict.INCONCLUSIVE, Check(name="unseen series", passed=passed, sentence=sentence))
        ]

    def proposals(self, offer: Offer) -> list[Proposal]:
        """Each is read around the time that the variables in doubt take to respond."""
        batch, probability = [], self.network.certainty.probability
        for proposal in super().proposals(offer):
            doubt = (probability * (1 - probability))[proposal.nodes[0]] + 1e-9
            response = np.exp(np.average(np.log(self._predictor.response_times), weights=doubt))
            times = tuple(float(f"{share * response:.2g}") for share in _SAMPLING)
            read_at = listed(f"{time:g}" for time in times)
            batch.append(
                replace(
                    proposal,
                    experiment=f"{proposal.experiment}, and read at {read_at}",
                    times=times,
                )
            )
        return batch
