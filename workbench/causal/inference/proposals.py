"""Ranks experiments that a lab can order: a knock-out, a drug at a dose that was used, or a pair.

Without mechanisms to simulate, an experiment is worth the entropy of the edges out of what it
moves, times the share of that entropy which it should remove.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr

from workbench.causal.data.labels import DOWN, UP
from workbench.causal.data.perturbations import Perturbation
from workbench.causal.data.study import Study
from workbench.causal.effects.estimates import OWN_TERM_ROWS
from workbench.causal.inference.analysis import Analysis
from workbench.core.text import listed
from workbench.stats.arrays import Array

_UNSEEN_EDGES = 0.7
"""How many edges a variable is expected to show when it is first pushed in some direction."""
_OTHER_WAY = 0.6
_REPEAT = 0.3
_PAIR = 0.4
_PASSED_ON = 0.15
_IN_THE_BATCH = 0.3
"""The shares of entropy removed by a push the other way, by a repeat, by a pair, from the edges
further down, and by a second experiment on a variable that the batch already has."""
_MOST_PAIRED = 30


@dataclass(frozen=True, eq=False)
class Offer:
    """What can be done: the values of each variable, or None for the usual ones, and its cost."""

    values: dict[int, list[Any] | None]
    costs: Array
    rows: int
    count: int


@dataclass(frozen=True, eq=False)
class Proposal:
    nodes: tuple[int, ...]
    values: tuple[Any, ...]
    experiment: str
    bits: float
    why: str = ""
    times: tuple[float, ...] = ()
    """When to take readings, in a time course."""


def entropy(chances: Array) -> Array:
    """Of a yes or no with each of these chances, in bits."""
    chances = chances.clip(0, 1)
    return np.asarray((entr(chances) + entr(1 - chances)) / np.log(2))


def table_of(batch: list[Proposal], study: Study, costs: Array) -> pd.DataFrame:
    rows = [
        {
            "variable": "+".join(study.names[node] for node in p.nodes),
            "value": p.values[0] if len(set(p.values)) == 1 else p.values,
            "bits": p.bits,
            "cost": costs[list(p.nodes)].sum(),
            "why": p.why,
            "experiment": p.experiment,
        }
        | ({"times": p.times} if p.times else {})
        for p in batch
    ]
    return pd.DataFrame(rows, pd.RangeIndex(1, len(batch) + 1, name="rank"))


def propose(analysis: Analysis, probability: Array, offer: Offer) -> list[Proposal]:
    """A batch, chosen greedily. `probability` is each edge's, as causes × names."""
    ranking = _Ranking(analysis, probability, offer.rows)
    options = [
        one for node, values in offer.values.items() for one in ranking.singles(node, values)
    ]
    if not any(offer.values.values()):
        options += ranking.pairs(options)
    chosen: list[Proposal] = []
    while options and len(chosen) < offer.count:
        used = {node for proposal in chosen for node in proposal.nodes}
        bits = [o.bits * _IN_THE_BATCH ** len(used.intersection(o.nodes)) for o in options]
        costs = [sum(offer.costs[node] for node in o.nodes) for o in options]
        best = int(np.divide(bits, costs).round(6).argmax())
        proposal = options.pop(best)
        why = f"{proposal.why} {ranking.tells_about(proposal.nodes[0])}".strip()
        chosen.append(replace(proposal, bits=bits[best], why=why or "A check: little is in doubt."))
    return chosen


class _Ranking:
    def __init__(self, analysis: Analysis, probability: Array, rows: int) -> None:
        self._study, self._rows, self._probability = analysis.study, rows, probability
        study, design = self._study, analysis.study.design
        self._row = {node: row for row, node in enumerate(study.causes.tolist())}
        self._entropy = entropy(probability)
        self._outgoing = np.zeros(len(study.names))
        self._outgoing[study.causes] = self._entropy.sum(axis=1)
        self._incoming = probability.sum(axis=0)
        cells = study.pooled.cells if study.pooled else None
        self._sizes = np.bincount(design.condition, cells, len(design.conditions))
        self._done: dict[str, dict[Perturbation, float]] = {}
        for own, size in zip(design.conditions, self._sizes, strict=True):
            for p in (design.perturbations[member] for member in own):
                earlier = self._done.setdefault(p.cause, {})
                earlier[p] = earlier.get(p, 0) + size
        self._over_expresses = any(p.kind == "over-expression" for p in design.perturbations)
        self._has_genes = not design.perturbations or any(
            p.kind or p.cause not in study.roots for p in design.perturbations
        )

    def singles(self, node: int, values: list[Any] | None) -> list[Proposal]:
        study, name = self._study, self._study.names[node]
        done, column = self._done.get(name, {}), study.columns.get(name)
        if values is None and (name in study.roots or study.is_screen):
            options = [self._repeat(node, p) for p in done]
            if column is None or name in study.roots or column.levels or not self._has_genes:
                return options
            low, high = np.nanmin(column.values), np.nanmax(column.values)
            orders = [(DOWN, min(low, 0), "knock out"), (UP, high, "over-express")]
            tried = {self._way_of(p) for p in done}
            return options + [
                self._new(node, float(f"{value:.3g}"), f"{verb} {name}")
                for way, value, verb in orders[: 1 + self._over_expresses]
                if way not in tried
            ]
        if values is None and column is not None:
            ends = np.nanquantile(column.values, [0.025, 0.975])
            values = list(column.levels) or sorted({float(f"{end:.3g}") for end in ends})
        held = {p.value: p for p in done}
        return [
            self._repeat(node, held[v]) if v in held else self._new(node, v, f"set {name} to {v}")
            for v in values or ()
        ]

    def pairs(self, singles: list[Proposal]) -> list[Proposal]:
        """Holding a mediator still shows if an effect passes through it. Drugs may interact."""
        study, p, row = self._study, self._probability, self._row
        repeats = [o for o in singles if o.experiment.startswith("repeat ")]
        best = {o.nodes[0]: o for o in sorted(repeats, key=lambda o: abs(o.values[0]))}
        stakes = {node: self._outgoing[node] + p[row[node]].sum() for node in best}
        nodes = sorted(best, key=lambda node: -round(stakes[node], 6))[:_MOST_PAIRED]
        together: dict[frozenset[str], float] = {}
        for own, size in zip(study.design.conditions, self._sizes, strict=True):
            causes = frozenset(study.design.perturbations[member].cause for member in own)
            together[causes] = together.get(causes, 0) + size
        enough, found = min(OWN_TERM_ROWS, np.median(self._sizes)), []
        for a, b in combinations(nodes, 2):
            a, b = (a, b) if p[row[a], b] >= p[row[b], a] else (b, a)
            first, second = study.names[a], study.names[b]
            if (size := together.get(frozenset((first, second)), 0)) >= enough:
                continue
            why, share = f"Does {first} act through {second}?", p[row[a], b] * p[row[b]]
            if {first, second} <= study.roots:
                why, share = "They may interact.", np.maximum(p[row[b]], self._entropy[row[b]])
            if size:
                why += " Too few rows have both."
            title = " with ".join(best[n].experiment.removeprefix("repeat ") for n in (a, b))
            bits = _PAIR * float(self._entropy[row[a]] @ share)
            found.append(
                Proposal((a, b), (*best[a].values, *best[b].values), f"combine {title}", bits, why)
            )
        return found

    def tells_about(self, node: int) -> str:
        if node not in self._row:
            return ""
        names, own = self._study.names, self._entropy[self._row[node]]
        top = [j for j in np.argsort(-own.round(6), kind="stable")[:3] if own[j] > 0.01]
        return (
            f"Tells most about {listed(f'{names[node]} → {names[j]}' for j in top)}." if top else ""
        )

    def _way_of(self, p: Perturbation) -> int:
        if p.value is None:
            return p.action
        return UP if p.value > np.nanmedian(self._study.columns[p.cause].values) else DOWN

    def _repeat(self, node: int, p: Perturbation) -> Proposal:
        share = _REPEAT * self._rows / (self._rows + self._done[p.cause][p])
        value = p.value
        if value is None:
            value = (
                0.0 if p.action == DOWN else float(np.nanmax(self._study.columns[p.cause].values))
            )
        elif p.cause not in self._study.columns:
            value = value + 1 if p.kind else abs(value)
        return Proposal((node,), (value,), f"repeat {p.title}", share * self._outgoing[node])

    def _new(self, node: int, value: Any, title: str) -> Proposal:
        study, size = self._study, len(self._study.names)
        tried = study.names[node] in self._done
        unseen = float(entropy(np.array(min(_UNSEEN_EDGES / size, 0.5)))) * (size - 1)
        bits = self._outgoing[node] + unseen * (_OTHER_WAY if tried else 1)
        if node in self._row:
            bits += _PASSED_ON * self._probability[self._row[node]] @ self._outgoing
        else:  # in a whole screen, a gene that responds may be a mediator
            bits += self._incoming[node]
        column = study.columns.get(study.names[node])
        if column is not None and not (study.is_screen or column.levels):
            push = abs(value - np.nanmean(column.values)) / np.nanstd(column.values)
            bits *= np.tanh(push * np.sqrt(self._rows) / 8)
        why = "It was never pushed this way." if tried else "It was never perturbed."
        return Proposal((node,), (value,), title, float(bits), why)
