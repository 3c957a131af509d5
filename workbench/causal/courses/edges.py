"""Finds the edges of a time course, and tests which of them differences between series bear out."""

from functools import cached_property

import numpy as np
from scipy.special import expit, ndtri, stdtr

from workbench.causal.courses.regression import RateProblem, RateRegression
from workbench.causal.inference.analysis import Analysis
from workbench.causal.inference.selection import prior_odds
from workbench.core.progress import track
from workbench.stats.arrays import Array, Index, Mask, numbered
from workbench.stats.bases import indicators
from workbench.stats.regression import LeastSquares, Span, partial_correlations

_PASSES = 3
_PRIOR_TARGETS = 10
"""How many variables the usual prior counts for beside a regulator's own targets."""
_OPEN = 0.5


class EdgeSearch:
    """The posterior over every variable's terms.

    `steady` is each edge's probability from steady states of the same system, if there are any.
    """

    def __init__(
        self, analysis: Analysis, regression: RateRegression, steady: Array | None
    ) -> None:
        self._settings, self._rules, study = analysis.settings, analysis.rules, analysis.study
        self._regression, self._terms, self._steady = regression, regression.terms, steady
        self._size = len(study.names)
        self._numeric = np.array(
            [n not in study.columns or not study.columns[n].nominal for n in study.names]
        )
        self._nodes = np.flatnonzero(self._numeric & ~regression.treatments).tolist()

    @cached_property
    def probability(self) -> Array:
        """Terms × names. Each pass raises the prior of the causes that already have targets."""
        usual = self._settings.edge_chance(self._size)
        chances = np.full((self._size, self._size), usual)
        for _ in range(_PASSES - 1):
            found = self.by_edge(self._pass(chances))
            others = found.sum(axis=1, keepdims=True) - found
            chances = (others + _PRIOR_TARGETS * usual) / (len(self._nodes) - 2 + _PRIOR_TARGETS)
        probability = self._pass(chances)
        self._add_same_step(probability, chances)
        return probability

    def by_edge(self, probability: Array) -> Array:
        """From terms × names to causes × names: the chance of an edge at any lag."""
        return np.asarray(1 - (1 - probability).reshape(-1, self._size, self._size).prod(axis=0))

    def replicated(self, chosen: list[Index]) -> Mask:
        """The delayed edges among each variable's `chosen` terms that pass a stricter test.

        It removes each series' level, what all series do at each time, and what all the series
        under one treatment do. A long series has its drift and seasons removed instead. Only
        steps in which the whole family was measured count.
        """
        regression, terms = self._regression, self._terms
        passed = np.zeros((self._size, self._size), bool)
        if not (regression.in_parallel or regression.steps.long):
            return passed
        level = self._settings.strict_level
        for node, own in enumerate(chosen):
            tested = (terms.lag[own] > 0) & ~regression.treatments[terms.node[own]]
            rows = regression.rows(node) & terms.measured[:, own].all(axis=1)
            if not tested.any() or rows.sum() <= len(own) + regression.steps.lags + 2:
                continue
            span = regression.span(node, rows, strict=True).plus(self._treatment_courses[rows])
            x = regression.as_read[np.ix_(rows, own)] * regression.pace[rows, None]
            span = span.plus(x[:, ~tested])
            fit = LeastSquares(span, x[:, tested], regression.change(node)[rows])
            if fit.freedom >= 2 and fit.rank == tested.sum():
                error = np.linalg.norm(fit.loadings, axis=0) * np.sqrt(
                    fit.residuals @ fit.residuals / fit.freedom
                )
                p = 2 * stdtr(fit.freedom, -np.abs(fit.coefficients) / (error + 1e-300))
                passed[terms.node[own[tested]][p < level], node] = True
        return passed

    @cached_property
    def _treatment_courses(self) -> Array:
        """A term for each time and each treatment that is on in several series (steps × terms)."""
        regression, steps = self._regression, self._regression.steps
        time, blocks = numbered(steps.times[steps.after]), [np.empty((len(steps.after), 0))]
        for dose in steps.levels[steps.after - 1][:, regression.treatments].T:
            on = np.nan_to_num(dose) != 0
            if regression.in_parallel and len(np.unique(regression.series[on])) > 1:
                blocks.append(indicators(np.where(on, time, np.nan), len(time)))
        return np.hstack(blocks)

    @cached_property
    def _problems(self) -> dict[int, RateProblem]:
        problems = {node: self._regression.problem(node) for node in self._nodes}
        return {node: problem for node, problem in problems.items() if problem}

    def _pass(self, chances: Array) -> Array:
        probability = np.zeros((len(self._terms.node), self._size))
        for node, problem in track(list(self._problems.items()), "Explaining changes"):
            probability[:, node] = problem.select(self._odds(node, chances)).probability
        return probability

    def _odds(self, node: int, chances: Array) -> Array:
        """Each term's prior log odds. An edge's chance is shared among its lags."""
        terms, lags = self._terms, self._regression.steps.lags
        own = chances[:, node]
        if self._steady is not None:
            own = np.where(np.isnan(self._steady[:, node]), own, self._steady[:, node])
        odds = prior_odds(self._rules, node, own.clip(1e-6, 1 - 1e-3))[terms.node]
        required = self._rules.required[terms.node, node]
        odds = np.where(
            required, np.where(terms.lag == 1, odds, -np.log(self._size)), odds - np.log(lags)
        )
        return np.where((terms.lag > 0) & self._numeric[terms.node], odds, -np.inf)

    def _add_same_step(self, probability: Array, chances: Array) -> None:
        """Join the variables whose changes stay correlated, and explain their effects again.

        Each pair's direction is shared by the evidence of the two ways round.
        """
        problems, terms = self._problems, self._terms
        left = np.zeros((len(terms.values), len(problems)))
        for column, (node, problem) in enumerate(problems.items()):
            span = Span(len(problem.y)).plus(problem.x[:, probability[:, node] > _OPEN])
            left[problem.rows, column] = span.residual(problem.y)
        freedom = min((problem.freedom for problem in problems.values()), default=0) - len(problems)
        if len(problems) < 2 or freedom < len(problems):
            return
        pairs = len(problems) * (len(problems) - 1) / 2
        left /= np.linalg.norm(left, axis=0) + 1e-300
        strength = np.triu(np.abs(partial_correlations(left.T @ left, 1e-6)), 1)
        least = np.tanh(-ndtri(self._settings.false_alarms / 2 / pairs) / np.sqrt(freedom))
        nodes, odds = list(problems), {node: self._odds(node, chances) for node in problems}
        links: list[tuple[int, int, float]] = []
        for i, j in sorted(
            np.argwhere(strength > least).tolist(), key=lambda c: -round(strength[*c], 6)
        ):
            ways = [
                (a, b)
                for a, b in ((nodes[i], nodes[j]), (nodes[j], nodes[i]))
                if self._rules.allowed[a, b]
            ]
            gains = []
            for cause, effect in ways:
                wider = odds[effect].copy()
                wider[cause] = 0  # the terms of lag 0 come first
                gains.append(
                    problems[effect].select(wider).evidence
                    - problems[effect].select(odds[effect]).evidence
                )
            if ways:
                share = expit(abs(gains[0] - gains[-1])) if len(ways) > 1 else 1.0
                cause, effect = ways[int(np.round(gains, 6).argmax())]
                odds[effect][cause] = 0
                links.append((cause, effect, share))
        for effect in {effect for _, effect, _ in links}:
            probability[:, effect] = problems[effect].select(odds[effect]).probability
        for cause, effect, share in links:
            probability[effect, cause] = probability[cause, effect] * (1 - share)
            probability[cause, effect] *= share
