"""What the searches need of a local score, and a score made from a user's own function."""

from typing import Protocol

import numpy as np
import pandas as pd

from workbench.causal.inference.analysis import ScoreFunction
from workbench.causal.rows.dataset import RowData
from workbench.causal.rows.variables import Discrete
from workbench.core.errors import InputError
from workbench.graphs.knowledge import Knowledge
from workbench.stats.arrays import Array, Index

Parents = tuple[int, ...]
MAX_PARENTS = 12


class LocalScore(Protocol):
    """The log evidence, with the prior on edges, of any parent set of any node."""

    data: RowData
    candidates: list[Index]
    """The variables that each node may take as parents."""

    def __call__(self, node: int, sets: Index) -> Array:
        """Score parent sets that are `padded`."""

    def resampled(self, rows: Index) -> "LocalScore":
        """The same score on these rows, which may repeat."""


class FunctionScore:
    """The function is given the rows in which the variable was left alone."""

    def __init__(self, function: ScoreFunction, data: RowData) -> None:
        self._function, self.data = function, data
        self.candidates = [np.delete(np.arange(data.size), node) for node in range(data.size)]
        decoded = [v.decode(z) for v, z in zip(data.variables, data.values, strict=True)]
        self._table = pd.DataFrame(dict(zip(data.names, decoded, strict=True)))
        self._known: dict[tuple[int, Parents], float] = {}

    def __call__(self, node: int, sets: Index) -> Array:
        names, rows = self.data.names, self._table[~self.data.targeted[node]]
        keys = [(node, tuple(sorted(p for p in own if p >= 0))) for own in sets.tolist()]
        for key in set(keys) - set(self._known):
            value = self._function(rows, names[node], tuple(names[p] for p in key[1]))
            if not isinstance(value, int | float | np.number) or not np.isfinite(value):
                raise InputError(f"Your score must return a finite number, not {value!r:.60}.")
            self._known[key] = float(value)
        return np.array([self._known[key] for key in keys])

    def resampled(self, rows: Index) -> "FunctionScore":
        return FunctionScore(self._function, self.data.take(rows))


def padded(sets: list[Parents]) -> Index:
    """Parent sets as the rows of an array, filled out with -1."""
    width = max(map(len, sets), default=0) + 1
    return np.array([(*s, *[-1] * (width - len(s))) for s in sets], np.intp).reshape(-1, width)


def levels_of(data: RowData) -> Index:
    """How many labels each variable has. A number has none."""
    return np.array([v.count if isinstance(v, Discrete) else 0 for v in data.variables], np.intp)


def ranks_in_rows(strengths: Array) -> Array:
    """Each entry's place in its row, with 0 for the largest."""
    return np.argsort(np.argsort(-strengths.round(6), kind="stable")).astype(float)


def best_ranked(ranks: Array, rules: Knowledge, most: int) -> list[Index]:
    """For each node (a row of `ranks`), the `most` others that rank first.

    Required causes come first, and those that are not allowed last.
    """
    ranks = np.where(rules.required.T, -1, ranks + len(ranks) * ~rules.allowed.T)
    np.fill_diagonal(ranks, np.inf)
    count = min(max(most, rules.required.sum(axis=0).max()), len(ranks) - 1)
    return [np.sort(np.argsort(row, kind="stable")[:count]) for row in ranks]
