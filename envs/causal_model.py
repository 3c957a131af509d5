"""A structural causal model, drawn so that it asks a fair question.

Each node is standardised, so variance says nothing of the causal order (Reisach et al. 2021).
That alone turns R² into a clue (Reisach et al. 2023), so noise is shifted between causes and
effects until R² says nothing either. Mechanisms are redrawn until each parent stands out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from workbench.envs.mechanisms import MECHANISMS, NOISES, Array, Function, Kind, before_colliders

PILOT_ROWS = 1500
MIN_EDGE_SIGNAL = 0.4
"""The variance that a parent alone must add to its child, as a multiple of the noise's."""


@dataclass(frozen=True)
class Node:
    parents: Sequence[int]
    signal: Function
    spread: Function
    noise: str
    kind: Kind

    def level(self, levels: Array, rng: Generator) -> Array:
        inputs = levels[:, self.parents]
        return self.signal(inputs) + self.spread(inputs) * NOISES[self.noise](rng, len(levels))


def simulate(
    model: Sequence[Node],
    n: int,
    rng: Generator,
    clamps: Mapping[int, float],
    shifts: Mapping[int, float | Array],
) -> Array:
    """Draw rows. A clamp sets a node's value; a shift is added to its level."""
    values, levels = np.zeros((2, n, len(model)))
    for index, node in enumerate(model):
        values[:, index] = node.kind.value(node.level(levels, rng) + shifts.get(index, 0), rng)
        if index in clamps:
            values[:, index] = round(clamps[index]) if node.kind.whole else clamps[index]
        levels[:, index] = node.kind.level(values[:, index])
    return np.asarray(values)


def draw_model(
    parents: Sequence[Sequence[int]],
    kinds: Sequence[Kind],
    mechanism: str,
    noise: str,
    additive_noise: bool,
    rng: Generator,
) -> list[Node]:
    """Draw mechanisms for nodes that are numbered in causal order."""
    edges = np.array([(p, child) for child, own in enumerate(parents) for p in own], int)
    # Aiming at a random share, not at one half, keeps the share itself from being a clue.
    wanted = rng.uniform(0.35, 0.65)
    tried: list[tuple[float, list[Node]]] = []
    # In the mixed world, an edge that only a curve would orient is straight, so intervening pays.
    straight = before_colliders(parents) if mechanism == "mixed" else [False] * len(parents)
    children = np.bincount(edges.reshape(-1, 2)[:, 0], minlength=len(parents))
    tilt = 1.0
    for _ in range(8):
        model, levels = [], np.zeros((PILOT_ROWS, len(parents)))
        for index, (own, kind) in enumerate(zip(parents, kinds, strict=True)):
            # Less noise raises a node's R², so a positive tilt favours effects over causes.
            as_effect = len(own) / max(len(own) + children[index], 1) * (len(own) > 1)
            share = rng.uniform(0.2, 0.5) * np.exp(-tilt * as_effect - max(-tilt, 0))
            shape = str(rng.choice(list(NOISES))) if noise == "mixed" else noise
            form = "linear" if straight[index] else mechanism
            signal, spread = _draw_mechanism(levels[:, own], form, share, additive_noise, rng)
            model.append(Node(own, signal, spread, shape, kind))
            levels[:, index] = kind.level(kind.value(model[-1].level(levels, rng), rng))
        if not len(edges):
            return model
        explained = np.diag(np.linalg.pinv(np.corrcoef(levels.T)))  # rises with R²
        miss = float(np.mean(explained[edges[:, 0]] < explained[edges[:, 1]]) - wanted)
        tried.append((abs(miss), model))
        if abs(miss) < 0.08:
            break
        tilt = float(np.clip(tilt - 5 * miss, -1.5, 3))
    return min(tried, key=lambda attempt: attempt[0])[1]


def _draw_mechanism(
    inputs: Array, mechanism: str, noise_share: float, additive_noise: bool, rng: Generator
) -> tuple[Function, Function]:
    count = inputs.shape[1]
    if not count:
        return (lambda x: np.zeros(len(x))), (lambda x: np.ones(len(x)))
    variants = [_with_own_part_shuffled(inputs, column, rng) for column in range(count)]
    drawn: list[tuple[float, Function]] = []
    for _ in range(12):
        candidate = MECHANISMS[mechanism](count, rng)
        output = candidate(inputs)
        weakest = min(np.var(output - candidate(other)) / 2 / output.var() for other in variants)
        drawn.append((float(weakest), candidate))
        if weakest * (1 - noise_share) >= MIN_EDGE_SIGNAL * noise_share:
            break
    weakest, function = max(drawn, key=lambda attempt: attempt[0])
    noise_share = max(min(noise_share, weakest / (weakest + MIN_EDGE_SIGNAL)), 0.01)
    output = function(inputs)
    centre, gain = output.mean(), np.sqrt(1 - noise_share) / output.std()
    slopes = np.zeros(count) if additive_noise else rng.normal(size=count)
    slopes /= np.std(inputs @ slopes) or 1

    def swell(x: Array) -> Array:
        return np.asarray(np.exp(np.tanh(x @ slopes)))

    size = np.sqrt(noise_share / np.mean(swell(inputs) ** 2))
    return (lambda x: (function(x) - centre) * gain), (lambda x: size * swell(x))


def _with_own_part_shuffled(inputs: Array, column: int, rng: Generator) -> Array:
    """Shuffle the part of one parent that the other parents do not predict."""
    others = np.delete(inputs, column, axis=1)
    design = np.column_stack([np.ones(len(inputs)), others, np.tanh(others), np.abs(others)])
    gram = design.T @ design + 1e-6 * np.eye(design.shape[1])
    predicted = design @ np.linalg.solve(gram, design.T @ inputs[:, column])
    shuffled = inputs.copy()
    shuffled[:, column] = predicted + rng.permutation(inputs[:, column] - predicted)
    return shuffled
