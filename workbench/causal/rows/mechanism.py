"""The thorough local model of a node given its parents: its evidence, and its predictions.

Beyond the additive score it has products of parents, noise whose size depends on the parents, noise
that is not Gaussian, and a logistic link for categories. Each costs evidence unless it is needed.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import combinations, combinations_with_replacement

import numpy as np
from scipy.special import expit, log_expit, logsumexp

from workbench.causal.rows import noise
from workbench.causal.rows.dataset import RowData
from workbench.causal.rows.scores import Parents, levels_of
from workbench.causal.rows.tables import Categorical, fit_table
from workbench.causal.rows.variables import WIDTH, Discrete, bounded
from workbench.core.executor import run_all
from workbench.stats.arrays import Array, Index, Mask, centred, numbered
from workbench.stats.ridge import BayesianRidge

_MOST_FOR_CUBES = 7
_ROUNDS = 3
_LOGISTIC_ROUNDS = 9
_FIRST_PRIOR, _FIRST_NOISE = 0.01, 0.3
"""The variances from which a block of curved terms and the noise start."""
_LOG_ODDS_SIZE = 3.0
_LEAST_ROWS, _ROWS_PER_WEIGHT = 30, 4
"""With fewer, the noise is taken to be Gaussian and even."""
_ROWS_FOR_THREADS = 4000
"""With fewer, numpy does not let go of the interpreter for long enough."""


@dataclass(frozen=True, eq=False)
class Coefficients:
    """Weights with their uncertainty: the covariance is root.T @ root."""

    weights: Array
    root: Array

    @classmethod
    def of(cls, fit: BayesianRidge) -> "Coefficients":
        count = len(fit.design)
        return cls(fit.weights[:count], fit.root[:, :count])

    def drawn(self, rng: np.random.Generator) -> Array:
        return self.weights + rng.normal(size=len(self.root)) @ self.root

    def reliance(self, parent: int, count: int) -> float:
        """About how many nats the fit would lose without one of its `count` parents (Wald)."""
        own = _terms_of(count)[parent]
        weights, root = self.weights[own], self.root[:, own]
        return float(weights @ np.linalg.solve(root.T @ root, weights) / 2)


@dataclass(frozen=True, eq=False)
class Numeric:
    """value = mean(parents) + size(parents) × noise."""

    parents: Parents
    evidence: float
    mean: Coefficients
    log_size: Array
    """One number, or the weights of `_size_design`."""
    shape: Array

    def predict(self, inputs: Array) -> tuple[Array, Array]:
        """The mean, and the size of the noise."""
        centre = self.mean.weights @ design_of(inputs)
        return centre, self._size(inputs, centre)

    def sample(self, values: Array, features: Array, rng: np.random.Generator) -> Array:
        inputs = features[list(self.parents)]
        centre = self.mean.drawn(rng) @ design_of(inputs)
        return centre + self._size(inputs, centre) * noise.draw(self.shape, len(centre), rng)

    def bend(self, inputs: Array, *, cubic: bool = False) -> float:
        """The variance of the mean's curved part, or its cubic part, in units of the noise's."""
        blocks = _layout(len(inputs))[2]
        weights = self.mean.weights * (blocks == len(inputs) + 2 if cubic else blocks > 0)
        if np.abs(weights).max() < 1e-3:
            return 0.0
        part = weights @ design_of(inputs[:, :, :: 1 + inputs.shape[2] // 200])
        return float(part.var() / np.exp(2 * self.log_size[0]))

    def _size(self, inputs: Array, centre: Array) -> Array:
        if len(self.log_size) == 1:
            return np.full(len(centre), np.exp(self.log_size[0]))
        design = _size_design(inputs, centre)
        return noise.clipped_size(self.log_size[: len(design)] @ design, self.log_size[0])


@dataclass(frozen=True, eq=False)
class Logistic(Categorical):
    """A chain of logistic questions: is it level 0? If not, is it level 1? And so on."""

    questions: list[Coefficients]

    def log_chances(
        self, values: Array, features: Array, rng: np.random.Generator | None = None
    ) -> Array:
        design = design_of(features[list(self.parents)])
        odds = np.array([(q.drawn(rng) if rng else q.weights) @ design for q in self.questions])
        zero = np.zeros((1, design.shape[1]))
        reached = np.vstack([zero, np.cumsum(log_expit(-odds), axis=0)])
        return np.asarray(reached + np.vstack([log_expit(odds), zero]))


Mechanism = Numeric | Categorical
"""How one variable follows its parents. `sample` takes the values and features of every variable,
and draws this one in each row, under one draw of the mechanism's parameters."""


@dataclass(frozen=True, eq=False)
class Mechanisms:
    """Fits each family once. `groups` and `tables` are as for `fit_mechanism`."""

    data: RowData
    groups: Index | None
    tables: bool = False
    fitted: dict[tuple[int, Parents], Mechanism] = field(default_factory=dict)

    def of(self, node: int, parents: Parents) -> Mechanism:
        if (node, parents) not in self.fitted:
            self.fitted[node, parents] = self._fit((node, parents))
        return self.fitted[node, parents]

    def of_graph(self, graph: list[Parents]) -> list[Mechanism]:
        return [self.of(node, own) for node, own in enumerate(graph)]

    def fit_all(self, families: Iterable[tuple[int, Parents]]) -> None:
        new, workers = sorted(families), None if self.data.rows > _ROWS_FOR_THREADS else 1
        fits = run_all(self._fit, new, label="Fitting mechanisms", workers=workers, threads=True)
        self.fitted.update(zip(new, fits, strict=True))

    def without(self, hidden: Mask) -> "Mechanisms":
        """The same, with these rows kept out of every fit."""
        return Mechanisms(self.data.without(hidden), self.groups, self.tables)

    def _fit(self, family: tuple[int, Parents]) -> Mechanism:
        return fit_mechanism(self.data, *family, self.groups, tables=self.tables)


def fit_logistic(data: RowData, node: int, parents: Parents, groups: Index | None) -> Logistic:
    """Rows that agree in every parent are fitted as one."""
    rows = np.flatnonzero(~data.targeted[node])
    keys = [*data.values[list(parents)][:, rows], *([] if groups is None else [groups[rows]])]
    cell = numbered(np.zeros(len(rows)), *keys)
    first = rows[np.unique(cell, return_index=True)[1]]
    counts = np.zeros((levels_of(data)[node], len(first)))
    np.add.at(counts, (data.values[node, rows].astype(int), cell), 1)
    design = design_of(data.features[list(parents)].take(first, axis=2))
    fits = [
        _fit_question(design, len(parents), yes, asked, None if groups is None else groups[first])
        for yes, asked in zip(counts[:-1], np.cumsum(counts[::-1], axis=0)[::-1], strict=False)
    ]
    return Logistic(parents, sum(evidence for evidence, _ in fits), [q for _, q in fits])


def fit_mechanism(
    data: RowData, node: int, parents: Parents, groups: Index | None, *, tables: bool = False
) -> Mechanism:
    """Fit on the rows where the node was left alone. `groups` allows an offset for each.

    A category gets a table or a logistic model, whichever has more evidence, unless `tables`.
    """
    free = ~data.targeted[node]
    if isinstance(data.variables[node], Discrete):
        table = fit_table(data, node, parents)
        if table and tables:
            return table
        logistic = fit_logistic(data, node, parents, groups)
        return table if table and table.evidence > logistic.evidence else logistic
    inputs, y = data.features[list(parents)], data.responses[node]
    fitted = _fit_free_rows(data, node, parents, groups)
    allowance = data.settings.misfit_cost * _misfit(fitted, inputs.compress(free, axis=2))
    fitted = replace(fitted, evidence=fitted.evidence - allowance)
    if not data.soft[node] or (~free).sum() < 5:
        return fitted
    nudged = inputs.compress(~free, axis=2)
    extra = _nudged_evidence(y[~free], fitted.predict(nudged)[0], nudged, data.conditions[~free])
    return replace(fitted, evidence=fitted.evidence + extra)


def fit_within(data: RowData, node: int, parents: Parents, y: Array) -> Array:
    """The weights for `y` from how rows vary within conditions, which sees no condition's mean."""
    free = ~data.targeted[node]
    groups = data.conditions[free]
    design = centred(design_of(data.features[list(parents)].compress(free, axis=2)), groups)
    fit = BayesianRidge(design, *_layout(len(parents))[2:])
    fit.weigh_rows()
    fit.aim_at(centred(y[None, free], groups)[0])
    _settle(fit, len(groups) - len(np.unique(groups)), _FIRST_NOISE, _ROUNDS, adapt=True)
    return fit.weights


def evidence_with(
    extra: Array, data: RowData, node: int, parents: Parents, groups: Index | None
) -> float:
    """A number's evidence on the rows where it was left alone, given more features for those."""
    return _fit_free_rows(data, node, parents, groups, extra).evidence


def design_of(inputs: Array) -> Array:
    """From the parents' features: an intercept, those features, and products of the parents."""
    count, _, rows = inputs.shape
    pairs, cubes, _, _ = _layout(count)
    design = np.empty((1 + count * WIDTH + len(pairs) + len(cubes), rows))
    design[0] = 1
    design[1 : 1 + count * WIDTH] = inputs.reshape(count * WIDTH, rows)
    if count > 1:
        u = bounded(inputs[:, 0])
        for row, (i, j) in enumerate(pairs, 1 + count * WIDTH):
            np.multiply(u[i], u[j], out=design[row])
        v = np.tanh(u * 0.8)
        for row, (i, j, k) in enumerate(cubes, len(design) - len(cubes)):
            np.multiply(v[i] * v[j], v[k], out=design[row])
    return design


@cache
def _layout(count: int) -> tuple[list[tuple[int, int]], list[tuple[int, int, int]], Index, Array]:
    """The products in a design, each row's block, and each block's first prior variance."""
    pairs = list(combinations(range(count), 2))
    distinct = (2, 3) if count <= _MOST_FOR_CUBES else (2,)
    cubes = [t for t in combinations_with_replacement(range(count), 3) if len(set(t)) in distinct]
    own = [block for parent in range(count) for block in [0, *[parent + 1] * (WIDTH - 1)]]
    blocks = np.array([0, *own, *[count + 1] * len(pairs), *[count + 2] * len(cubes)])
    return pairs, cubes, blocks, np.array([1.0, *[_FIRST_PRIOR] * blocks.max()])


@cache
def _terms_of(count: int) -> list[Index]:
    """The rows of a design in which each parent takes part."""
    pairs, cubes, _, _ = _layout(count)
    terms = [(), *((p,) for p in range(count) for _ in range(WIDTH)), *pairs, *cubes]
    return [np.flatnonzero([parent in term for term in terms]) for parent in range(count)]


def _misfit(fitted: Numeric, inputs: Array) -> float:
    """The parents times the rows, as far as the cubic terms are large beside the noise.

    Such a mechanism has higher terms too, which the design lacks, and any variable that is a
    function of the same parents would gain a little by standing in for them.
    """
    count, _, rows = inputs.shape
    return float(min(fitted.bend(inputs, cubic=True), 1) * count * rows)


def _size_design(inputs: Array, centre: Array) -> Array:
    """The regressors (terms × rows) of the noise's log size: the parents, and the mean itself."""
    level = bounded(centre)
    curves = np.tanh(inputs[:, 1:3].reshape(2 * len(inputs), len(centre)) / 2)
    return np.vstack([np.ones(len(centre)), bounded(inputs[:, 0]), curves, level, level**2 / 2])


def _fit_free_rows(
    data: RowData, node: int, parents: Parents, groups: Index | None, extra: Array | None = None
) -> Numeric:
    """With `extra` features (terms × rows), the noise stays plain."""
    free = ~data.targeted[node]
    inputs, y = data.features[list(parents)].compress(free, axis=2), data.responses[node, free]
    guessed, rows = np.asarray(data.filled[[node, *parents]].any(axis=0))[free], len(y)
    groups = groups[free] if groups is not None and rows else None
    design, (_, _, blocks, variances) = design_of(inputs), _layout(len(inputs))
    if extra is not None:
        design, blocks = np.vstack([design, extra]), np.r_[blocks, [len(variances)] * len(extra)]
        variances = np.r_[variances, _FIRST_PRIOR]
    mean = BayesianRidge(design, blocks, variances, groups)
    mean.weigh_rows()
    mean.aim_at(y)
    evidence, variance = _settle(mean, rows, _FIRST_NOISE, _ROUNDS, adapt=True)
    curves = slice(1, len(mean.variances) - mean.has_offsets)
    if len(inputs) and mean.used[curves].sum() < 2 * len(inputs) + 3:
        # Where nothing bends, score the straight model, so that equivalent graphs come out equal.
        evidence = max(evidence, _settle(mean.without(curves), rows, variance, 1, adapt=False)[0])
    log_size = np.array([0.5 * np.log(variance)])
    plain = Numeric(parents, evidence, Coefficients.of(mean), log_size, noise.GAUSSIAN)
    if extra is not None or rows < max(_LEAST_ROWS, _ROWS_PER_WEIGHT * mean.used.sum()):
        return plain
    size_design = _size_design(inputs, plain.mean.weights @ mean.design)
    if guessed.any():  # a filled-in value makes its row noisier
        size_design = np.vstack([size_design, 3 * guessed])
    best = plain
    for found, weights, shape in noise.fit(mean, size_design, y, float(log_size[0]), groups):
        if found > best.evidence:
            best = Numeric(parents, found, Coefficients.of(mean), weights, shape)
    return best


def _settle(
    mean: BayesianRidge, rows: int, variance: float, rounds: int, *, adapt: bool
) -> tuple[float, float]:
    """Fit the weights and the variance of Gaussian noise in turn. Returns evidence and variance."""
    for _ in range(rounds):
        squares = mean.solve(variance, adapt=adapt)
        # One imagined row keeps a few rows from being fitted exactly.
        variance = (squares + 1 / (1 + rows)) / (max(rows - mean.used.sum(), 0) + 1)
    squares = mean.solve(variance, adapt=False)
    likelihood = -0.5 * (squares / variance + rows * np.log(2 * np.pi * variance))
    return likelihood + mean.occam(), variance


def _fit_question(
    design: Array, parents: int, yes: Array, asked: Array, groups: Index | None
) -> tuple[float, Coefficients]:
    """A logistic regression of `yes` out of `asked`, by iteratively reweighted least squares."""
    _, _, blocks, variances = _layout(parents)
    fit = BayesianRidge(design, blocks, _LOG_ODDS_SIZE**2 * variances, groups if len(yes) else None)
    odds, share = np.zeros(len(yes)), yes / np.maximum(asked, 1)
    for attempt in range(_LOGISTIC_ROUNDS):
        chance = expit(odds)
        precision = np.maximum(chance * (1 - chance), 1e-4)
        fit.weigh_rows(precision * asked)
        fit.aim_at(odds + (share - chance) / precision)
        fit.solve(adapt=attempt >= _ROUNDS)
        odds = fit.fitted()
    likelihood = yes @ log_expit(odds) + (asked - yes) @ log_expit(-odds)
    return float(likelihood + fit.occam()), Coefficients.of(fit)


def _nudged_evidence(y: Array, expected: Array, inputs: Array, conditions: Index) -> float:
    """Evidence of rows under a soft intervention, which may cut, shift or alter a mechanism."""
    y, expected, *straight = centred(np.vstack([y, expected, inputs[:, 0]]), conditions)
    rows = len(y) - len(np.unique(conditions))
    options = [(y, []), (y - expected, []), (y, [expected]), (y, [expected, *straight])]
    evidence = []
    for target, predictors in options:
        design = np.reshape(predictors, (len(predictors), len(y)))
        gram = design @ design.T + 0.1 * np.eye(len(design))
        left = target @ target - (design @ target) @ np.linalg.solve(gram, design @ target)
        evidence.append(-0.5 * (rows * np.log(max(left, 1e-9)) + np.linalg.slogdet(10 * gram)[1]))
    return float(logsumexp(evidence))
