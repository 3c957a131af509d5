"""A mechanism's noise: a size that may follow the parents, and a Gaussian or a mixture of three."""

from collections.abc import Iterator

import numpy as np

from workbench.core.compiled import kernel
from workbench.stats.arrays import Array, Index
from workbench.stats.ridge import BayesianRidge

GAUSSIAN = np.array([[1.0], [0.0], [1.0]])
"""A shape has a column for each component, and rows of weight, mean and deviation."""

_ROUNDS = 2
_SIZE_PRIORS = np.array([100.0, 0.02])
"""The first prior variances of the log size's intercept, and of its other weights."""
_LOG_REACH = 2.5
_MOST_STRETCH = 8
_JARQUE_BERA = 14
"""Normal noise exceeds this about once in a thousand."""
_NARROWEST = 0.12
_BINS = 121


def fit(
    mean: BayesianRidge, size_design: Array, y: Array, start: float, groups: Index | None
) -> Iterator[tuple[float, Array, Array]]:
    """Fisher scoring, in turn, for the noise's shape, its log size and the `mean`, in place.

    `start` is the log size of plain noise. Each round yields the evidence, the weights of the log
    size and the shape. There is no round if the residuals look Gaussian and even.
    """
    rows, centre = len(y), mean.fitted()
    e = (y - centre) / np.exp(start)
    size = BayesianRidge(
        size_design, np.minimum(np.arange(len(size_design)), 1), _SIZE_PRIORS, groups
    )
    varies = _is_uneven(size, e)
    if not varies and _looks_gaussian(e):
        return
    # The size's intercept is the plain model's variance, which pays no Occam factor there.
    size_refund, shape_cost = 0.5 * np.log(2 * _SIZE_PRIORS[0] * rows), 1.5 * np.log(rows)
    mixture, log_size = _first_guess(e), np.full(rows, start)
    sizes, weights, size_occam = np.exp(log_size), np.array([start]), 0.0
    for attempt in range(_ROUNDS + 1):
        mixture = _improve(mixture, e)
        (mixed, pull), gaussian = _evaluate(mixture, e), _evaluate(GAUSSIAN, e)[0]
        shape, likelihood = mixture, mixed - shape_cost
        if gaussian >= likelihood:
            shape, likelihood, pull = GAUSSIAN, gaussian, e
        yield likelihood - np.log(sizes).sum() + mean.occam() + size_occam, weights, shape
        if attempt == _ROUNDS:
            return
        information = max(float(pull @ pull) / rows, 0.5)
        working = y if varies and shape is GAUSSIAN else centre + sizes * pull / information
        if varies:
            # Fitted residuals are a little too small, by the share of freedom that the mean used.
            stretch = pull * e - 1 + mean.used.sum() / rows
            curvature = 2.0 if shape is GAUSSIAN else max(float(stretch.var()), 0.5)
            size.aim_at(log_size + stretch.clip(-_MOST_STRETCH, _MOST_STRETCH) / curvature)
            size.solve(1 / curvature, adapt=attempt > 0)
            log_size, weights, size_occam = size.fitted(), size.weights, size.occam() + size_refund
            sizes = clipped_size(log_size, weights[0])
            mean.weigh_rows(1 / sizes**2)
        mean.aim_at(working)
        mean.solve((1 if varies else np.exp(2 * start)) / information)
        centre = mean.fitted()
        e = (y - centre) / sizes


def clipped_size(log_size: Array, typical: float) -> Array:
    return np.exp(np.clip(log_size, typical - _LOG_REACH, typical + _LOG_REACH))


def _is_uneven(size: BayesianRidge, residuals: Array) -> bool:
    """Glejser's test, at about three standard deviations of its chi-square."""
    spread = np.abs(residuals) - np.abs(residuals).mean()
    variance, terms = spread.var() + 1e-9, len(size.weights)
    size.weigh_rows()
    size.aim_at(spread)
    explained = (spread @ spread - size.solve(variance)) / variance
    return bool(explained > terms + 4 * np.sqrt(terms) + 2)


def _looks_gaussian(residuals: Array) -> bool:
    e = (residuals - residuals.mean()) / (residuals.std() or 1)
    square = e * e
    skew, excess = square @ e / len(e), square @ square / len(e) - 3
    return bool(len(e) * (skew**2 / 6 + excess**2 / 24) < _JARQUE_BERA)


def _first_guess(residuals: Array) -> Array:
    """A mixture whose wide component lies on the side of the longer tail."""
    lean = 0.3 if residuals @ residuals**2 > 0 else -0.3
    return np.array([[0.45, 0.4, 0.15], [-1.5 * lean, lean, 2 * lean], [0.5, 0.7, 1.6]])


def draw(shape: Array, count: int, rng: np.random.Generator) -> Array:
    _, mean, deviation = shape[:, rng.choice(shape.shape[1], count, p=shape[0] / shape[0].sum())]
    return np.asarray(rng.normal(mean, deviation))


@kernel(fastmath=True)
def _improve(shape: Array, residuals: Array) -> Array:
    """Steps of EM on a histogram, whose bins widen in the tails."""
    counts, sums = np.zeros(_BINS), np.zeros(_BINS)
    for e in residuals:
        slot = int((_BINS - 1) / 2 * (1 + e / (2.5 + abs(e))) + 0.5)
        counts[slot] += 1
        sums[slot] += e
    shape, share = shape.copy(), np.empty(3)
    for _ in range(25):
        moments = np.zeros((3, 3))
        for slot in range(_BINS):
            if counts[slot] > 0:
                e, total = sums[slot] / counts[slot], 1e-300
                for k in range(3):
                    distance = (e - shape[1, k]) / shape[2, k]
                    share[k] = shape[0, k] / shape[2, k] * np.exp(-min(distance**2 / 2, 600.0))
                    total += share[k]
                for k in range(3):
                    weight = counts[slot] * share[k] / total
                    moments[0, k] += weight
                    moments[1, k] += weight * e
                    moments[2, k] += weight * e * e
        for k in range(3):
            weight = moments[0, k] + 1  # one imagined row stops a component from collapsing
            mean = moments[1, k] / weight
            shape[0, k], shape[1, k] = weight / (len(residuals) + 3), mean
            shape[2, k] = np.sqrt(max((moments[2, k] + 0.5) / weight - mean**2, _NARROWEST**2))
    return shape


@kernel(fastmath=True)
def _evaluate(shape: Array, residuals: Array) -> tuple[float, Array]:
    """The log likelihood, and each residual's pull: minus the slope of its log density."""
    if shape.shape[1] == 1:
        return -0.5 * (np.sum(residuals**2) + len(residuals) * np.log(2 * np.pi)), residuals
    pull, likelihood = np.empty(len(residuals)), 0.0
    for i in range(len(residuals)):
        density, slope = 0.0, 0.0
        for k in range(3):
            distance = (residuals[i] - shape[1, k]) / shape[2, k]
            part = shape[0, k] / shape[2, k] * np.exp(-min(distance**2 / 2, 600.0))
            density += part
            slope += part * distance / shape[2, k]
        pull[i] = slope / density
        likelihood += np.log(density)
    return likelihood - 0.5 * len(residuals) * np.log(2 * np.pi), pull
