"""The random parts of a causal world: its graph, mechanisms, noise and kinds of variable."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import expit

Array = NDArray[np.float64]
Function = Callable[[Array], Array]
MAX_PARENTS = 5


def erdos_renyi(nodes: int, edges: int, rng: Generator) -> list[list[int]]:
    """Each node's parents, with nodes numbered in causal order and pairs drawn evenly."""
    parents: list[list[int]] = [[] for _ in range(nodes)]
    for cause, effect in rng.permutation(np.column_stack(np.triu_indices(nodes, 1))):
        if edges and len(parents[effect]) < MAX_PARENTS:
            parents[effect].append(int(cause))
            edges -= 1
    return parents


def scale_free(nodes: int, edges: int, rng: Generator) -> list[list[int]]:
    """Preferential attachment, in an order that lets hubs be effects as well as causes."""
    links: list[tuple[int, int]] = []
    degree = np.ones(nodes)
    for node in range(1, nodes):
        count = min(int((edges - len(links)) / (nodes - node) + rng.random()), node)
        chosen = rng.choice(node, count, replace=False, p=degree[:node] / degree[:node].sum())
        links += [(int(hub), node) for hub in chosen]
        degree[chosen] += 1
        degree[node] += count
    # The largest hubs come early, or they would have more parents than can be detected.
    place = np.argsort(np.argsort(rng.random(nodes) * np.minimum(1, MAX_PARENTS / degree)))
    parents: list[list[int]] = [[] for _ in range(nodes)]
    for cause, effect in (sorted(place[list(link)].tolist()) for link in links):
        if len(parents[effect]) < MAX_PARENTS:
            parents[effect].append(cause)
    return parents


def before_colliders(parents: Sequence[Sequence[int]]) -> list[bool]:
    """Marks the nodes with no unshielded collider at or above them.

    Independence alone cannot orient the edges into these. That takes a curve or an intervention.
    """
    marks: list[bool] = []
    for own in parents:
        shielded = all(a in parents[b] for a, b in combinations(sorted(own), 2))
        marks.append(shielded and all(marks[parent] for parent in own))
    return marks


def _weights(count: int, rng: Generator) -> Array:
    return np.asarray(rng.uniform(0.7, 1.3, count) * rng.choice([-1, 1], count))


def _sum_of(curves: list[Function], rng: Generator) -> Function:
    grid = np.linspace(-1.7, 1.7, 41)
    weights = _weights(len(curves), rng) / [curve(grid).std() for curve in curves]
    return lambda x: np.column_stack([f(x[:, i]) for i, f in enumerate(curves)]) @ weights


def _smooth_curve(rng: Generator) -> Function:
    rate, shift, bend = rng.uniform(1, 2), rng.uniform(-0.8, 0.8), rng.uniform(-1, 1)
    shapes: list[Function] = [
        lambda x: np.tanh(rate * (x - shift)),
        lambda x: np.sin(0.8 * rate * x + 2 * shift),
        lambda x: np.logaddexp(0, 2 * np.sign(bend) * (x - shift)),
        lambda x: np.sqrt(1 + (x - shift) ** 2),
        lambda x: x + bend * np.sin(rate * x + shift),
    ]
    return shapes[rng.integers(len(shapes))]


def _hill_curve(rng: Generator) -> Function:
    """Activation c^h / (K^h + c^h) by a concentration c that grows with the parent."""
    steepness, half = rng.uniform(1.5, 4), rng.uniform(0.6, 1.6)
    return lambda x: np.asarray(expit(steepness * np.log(np.logaddexp(0, x + 0.5) / half)))


def _linear(count: int, rng: Generator) -> Function:
    weights = _weights(count, rng)
    return lambda x: x @ weights


def _additive(count: int, rng: Generator) -> Function:
    return _sum_of([_smooth_curve(rng) for _ in range(count)], rng)


def _hill(count: int, rng: Generator) -> Function:
    return _sum_of([_hill_curve(rng) for _ in range(count)], rng)


def _interacting(count: int, rng: Generator) -> Function:
    main, pairs = _weights(count, rng), _weights(count - 1, rng)
    return lambda x: np.tanh(x / 2) * 2 @ main + (np.tanh(x[:, 1:]) * np.tanh(x[:, :-1])) @ pairs


def _network(count: int, rng: Generator) -> Function:
    inner, bias, outer = rng.normal(size=(count, 10)), rng.normal(size=10), rng.normal(size=10)
    return lambda x: np.tanh(x @ inner + bias) @ outer


def _mixed(count: int, rng: Generator) -> Function:
    kinds = (_linear, _hill, _additive, _interacting)
    return kinds[rng.choice(4, p=[0.3, 0.3, 0.15, 0.25])](count, rng)


TOPOLOGIES = {"erdos_renyi": erdos_renyi, "scale_free": scale_free}
MECHANISMS = {
    "mixed": _mixed,
    "linear": _linear,
    "additive": _additive,
    "hill": _hill,
    "interacting": _interacting,
    "network": _network,
}
NOISES: dict[str, Callable[[Generator, int], Array]] = {  # each has mean 0 and variance 1
    "gaussian": lambda rng, n: rng.normal(size=n),
    "uniform": lambda rng, n: rng.uniform(-1, 1, n) * 3**0.5,
    "laplace": lambda rng, n: rng.laplace(size=n) / 2**0.5,
    "skewed": lambda rng, n: rng.exponential(size=n) - 1,
    "heavy_tailed": lambda rng, n: rng.standard_t(3, n) / 3**0.5,
}


@dataclass(frozen=True)
class Kind:
    """How a standardised level becomes a variable's value, and how that value acts on others."""

    value: Callable[[Array, Generator], Array]
    level: Function
    bounds: tuple[float, float] | None = None
    whole: bool = False


KINDS = {
    "continuous": Kind(lambda z, _: z, lambda x: x),
    "skewed": Kind(lambda z, _: 100 * np.exp(z), lambda x: np.log(x / 100), (14, 740)),
    "counts": Kind(
        lambda z, rng: rng.poisson(12 * np.exp(0.8 * np.clip(z, -8, 8))).astype(float),
        lambda x: np.log((x + 1) / 13) / 0.8,
        (2, 60),
        whole=True,
    ),
    "binary": Kind(lambda z, _: (z > 0).astype(float), lambda x: 2 * x - 1, (0, 1), whole=True),
    # The codes carry no order: 1 is the lowest level, 2 the middle and 0 the highest.
    "categorical": Kind(
        lambda z, _: ((np.digitize(z, [-0.43, 0.43]) + 1) % 3).astype(float),
        lambda x: ((x + 2) % 3 - 1) * 1.2,
        (0, 2),
        whole=True,
    ),
}
