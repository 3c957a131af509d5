"""The row learner's last step: where mechanisms are straight, it lets go of the DAG.

From the best DAG, a greedy search adds, removes and swaps edges and hidden causes in linear
structural equations. Score and Wald tests rank the moves, as modification indices do (Sörbom
1989), and the best are refitted. The result is kept if it has decisively more evidence.
"""

from functools import cached_property

import networkx as nx
import numpy as np

from workbench.causal.inference.analysis import Edge
from workbench.causal.inference.certainty import Belief
from workbench.causal.inference.model import Finding
from workbench.causal.inference.prediction import Intervention
from workbench.causal.inference.slopes import Slopes, Weights
from workbench.causal.inference.steady import SteadyModel
from workbench.causal.rows.equations import EquationFit, StructuralEquations
from workbench.causal.rows.learner import RowModel
from workbench.causal.rows.mechanism import Numeric
from workbench.causal.rows.variables import Continuous
from workbench.stats.arrays import Array, Index, Mask

Move = tuple[int, ...]
"""The parameters that are switched on or off."""
_MOST_VARIABLES = 20
_ROWS_PER_VARIABLE = 20
_GAUSSIAN_SHARE = 0.7
_MOST_BEND = 0.1
"""The mean variance of the mechanisms' curved parts, in units of their noise's."""
_REFITS = 4
_FINAL_REFITS = 25
_WINDOW = 6.0
"""Nats by which a move may seem to lose, and still be refitted."""


def with_feedback(rows: RowModel) -> RowModel:
    """The same learner, or the one with loops, hidden causes or noisy readings that beats it."""
    if not _is_linear(rows):
        return rows
    search = FeedbackSearch(rows)
    return FeedbackModel(rows, search) if search.lead() > rows.settings.feedback_evidence else rows


def _is_linear(rows: RowModel) -> bool:
    """Whether a small table of plain numbers, with some held at values, has straight mechanisms."""
    analysis, data, perturbations = rows.analysis, rows.data, rows.study.design.perturbations
    plain = all(isinstance(v, Continuous) and v.origin is None for v in data.variables)
    held = (
        perturbations
        and not (any(data.soft) or data.roots.any())
        and all(p.value is not None for p in perturbations)
    )
    small = (
        data.size == len(rows.study.names) <= _MOST_VARIABLES
        and data.rows >= _ROWS_PER_VARIABLE * data.size
    )
    if not (plain and held and small) or analysis.quick or analysis.score or data.filled.any():
        return False
    mechanisms = rows.search.mechanisms.of_graph(rows.search.graph)
    bends = [
        m.bend(data.features[list(m.parents)])
        for m in mechanisms
        if isinstance(m, Numeric) and m.parents
    ]
    gaussian = sum(isinstance(m, Numeric) and m.shape.shape[1] == 1 for m in mechanisms)
    return bool(bends and np.mean(bends) < _MOST_BEND and gaussian > _GAUSSIAN_SHARE * data.size)


class FeedbackSearch:
    def __init__(self, rows: RowModel) -> None:
        self.equations = equations = StructuralEquations(rows.data)
        rules, settings, edges = rows.analysis.rules, rows.settings, equations.edges
        self._cells = equations.column[edges], equations.row[edges]
        self._links = np.arange(equations.hidden.stop)
        self._may_add = np.r_[
            rules.allowed[self._cells],
            np.full(len(self._links) - edges.stop, rows.analysis.hidden_causes),
        ]
        self._must_stay = np.r_[
            rules.required[self._cells], np.zeros(len(self._links) - edges.stop, bool)
        ]
        # Schwarz's penalty stands for the weight's prior, beside the usual cost of an edge.
        self._costs = np.full(len(self._links), rows.search.cost + np.log(rows.data.rows) / 2)
        self._costs[edges] -= rows.search.bonus[self._cells]
        self._costs[equations.hidden] += settings.feedback_cost
        self._loop_cost = settings.feedback_cost
        self.best = equations.start(rows.chosen)

    def lead(self) -> float:
        """Search, and return the gain in log evidence over the DAG with exact readings."""
        equations = self.equations
        exact = equations.fit(
            np.r_[self.best.values[:-1], 0], self.best.active, self.best.strays, noisy=False
        )
        before = self._score(exact)
        while True:
            found = [self._refit(move) for move in list(self._moves())[:_REFITS]]
            best = max(found, key=lambda own: round(self._score(own), 4), default=self.best)
            if self._score(best) <= self._score(self.best) + 0.1:
                return self._score(self.best) - before
            self.best = equations.fit(best.values, best.active, equations.best_strays(best.values))

    def probability(self) -> Array:
        """Each edge's (causes × effects), among the best model and those one move from it."""
        gains, odds = self._moves(window=2 * _WINDOW), np.zeros(len(self._links))
        for rank, (move, gain) in enumerate(gains.items()):
            if rank < _FINAL_REFITS:
                gain = self._score(self._refit(move)) - self._score(self.best)
            odds[list(move)] += np.exp(min(gain, 0))
        changed = odds / (1 + odds)
        return self.as_matrix(np.where(self.best.active[self._links], 1 - changed, changed))

    def as_matrix(self, values: Array | Mask) -> Array:
        """From a value for each parameter to one for each edge (causes × effects)."""
        matrix = np.zeros((self.equations.size,) * 2)
        matrix[self._cells] = values[self.equations.edges]
        return matrix

    def errors(self) -> Array:
        """Each parameter's standard error."""
        own, errors = np.flatnonzero(self.best.active), np.zeros(len(self.best.active))
        information = self.equations.derivatives(self.best.values, own, self.best.strays)[1]
        errors[own] = np.sqrt(np.linalg.inv(information + 1e-3 * np.eye(len(own))).diagonal())
        return errors

    def _score(self, estimate: EquationFit) -> float:
        graph = nx.from_numpy_array(self.as_matrix(estimate.active), create_using=nx.DiGraph)
        loops = sum(len(part) > 1 for part in nx.strongly_connected_components(graph))
        return float(
            estimate.likelihood
            - self._costs @ estimate.active[self._links]
            - self._loop_cost * loops
        )

    def _refit(self, move: Move) -> EquationFit:
        active = self.best.active.copy()
        active[list(move)] ^= True
        return self.equations.fit(self.best.values, active, self.best.strays)

    def _moves(self, window: float = _WINDOW) -> dict[Move, float]:
        """The gain of each addition, removal and swap in a quadratic approximation, best first."""
        best, costs = self.best, self._costs
        gradient, information = self.equations.derivatives(
            best.values, np.arange(len(best.values)), best.strays
        )
        fitted = np.flatnonzero(best.active[: None if best.values[-1] > 0 else -1])
        new = np.flatnonzero(self._may_add & ~best.active[self._links])
        covariance = np.linalg.inv(information[np.ix_(fitted, fitted)] + 1e-3 * np.eye(len(fitted)))
        cross = information[np.ix_(fitted, new)]
        carried = covariance @ cross
        left = np.maximum(information[new, new] - (cross * carried).sum(axis=0), 1e-2)
        pull = gradient[new] - gradient[fitted] @ carried
        added = pull**2 / left / 2 - costs[new]
        places = np.flatnonzero(np.isin(fitted, self._links[~self._must_stay]))
        old, values, variances = (
            fitted[places],
            best.values[fitted[places]],
            covariance.diagonal()[places],
        )
        removed = costs[old] - values**2 / variances / 2
        after = values[:, None] - carried[places] * pull / left
        swapped = (
            added
            + costs[old, None]
            - after**2 / (variances[:, None] + carried[places] ** 2 / left) / 2
        )
        gains: dict[Move, float] = {
            (int(n),): g for n, g in zip([*new, *old], [*added, *removed], strict=True)
        }
        # A swap of two unrelated links is only two moves, and would count each twice.
        joint = swapped > np.maximum(added + removed[:, None] + 1, -window)
        gains |= {(int(old[a]), int(new[b])): swapped[a, b] for a, b in np.argwhere(joint)}
        ranked = sorted(gains, key=lambda move: -round(gains[move], 4))
        return {move: gains[move] for move in ranked if gains[move] > -window}


class FeedbackModel(RowModel):
    """Its edges, weights and predictions are the equations'."""

    def __init__(self, rows: RowModel, search: FeedbackSearch) -> None:
        super().__init__(rows.analysis)
        self.data, self.search = rows.data, rows.search
        self._equations = search
        self.chosen = search.as_matrix(search.best.active) > 0

    @cached_property
    def belief(self) -> Belief:
        probability = self._equations.probability()
        return Belief(probability, self.chosen, self._directions(probability))

    def slopes_of(self, directed: Mask, undirected: Mask) -> Slopes:
        search, plain = self._equations, super().slopes_of
        if undirected.any():
            return plain(directed, undirected)
        scale = np.array([v.scale for v in self.data.variables if isinstance(v, Continuous)])
        weights, errors = (
            search.as_matrix(x) * scale / scale[:, None]
            for x in (search.best.values, search.errors())
        )

        def fit(node: int, causes: Index) -> Weights:
            return Weights.straight(weights[causes, node], errors[causes, node])

        return Slopes.fitted(self.study, fit, directed, undirected)

    @property
    def assumptions(self) -> list[str]:
        noise = np.sqrt(self._equations.best.values[-1])
        return [
            *self.data.adjustments,
            "The mechanisms are straight, and linear equations that allow feedback, hidden causes "
            f"and noisy readings fit far better than any DAG. The readings' noise is {noise:.2f} "
            "standard deviations.",
        ]

    @cached_property
    def confounded(self) -> list[Edge]:
        equations, names = self._equations.equations, self.study.names
        own = equations.hidden.start + np.flatnonzero(self._equations.best.active[equations.hidden])
        pairs = zip(equations.row[own], equations.column[own], strict=True)
        return [
            (names[a], names[b]) for a, b in pairs if not (self.chosen[a, b] or self.chosen[b, a])
        ]

    def shifts(self, interventions: list[Intervention], draws: int) -> Array:
        return SteadyModel.shifts(self, interventions, draws)

    def findings(self, graph: nx.DiGraph) -> list[Finding]:
        return SteadyModel.findings(self, graph)
