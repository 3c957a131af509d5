"""Samples experiments from a Bayesian network in BIF, and learns one by plain hill-climbing."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import gammaln

from workbench.causal.data.labels import targets_of
from workbench.files.text import read_text


def sample_bif(
    path: Path, seed: int, observed: int = 5000, each: int = 100
) -> tuple[pd.DataFrame, nx.DiGraph]:
    """Observations, and `each` rows for every variable in which it is set at random."""
    text, rng = read_text(path), np.random.default_rng(seed)
    declared = re.findall(r"variable (\S+) \{\s*type discrete \[ \d+ \] \{(.*?)\};", text, re.S)
    labels = {name: _listed(own) for name, own in declared}
    truth, tables = nx.empty_graph(labels, nx.DiGraph), {}
    for name, given, body in re.findall(
        r"probability \( (\S+) (?:\| (.*?) )?\) \{(.*?)\}", text, re.S
    ):
        parents = _listed(given)
        truth.add_edges_from((parent, name) for parent in parents)
        tables[name] = np.zeros([len(labels[own]) for own in (*parents, name)])
        for states, chances in re.findall(r"(?:table|\((.*?)\)) ([^;]*);", body):
            cell = tuple(labels[p].index(s) for p, s in zip(parents, _listed(states), strict=True))
            tables[name][cell] = _listed(chances)
    acted = np.array([""] * observed + list(np.repeat(list(labels), each)))
    codes: dict[str, Any] = {}
    for name in nx.topological_sort(truth):
        reached = tables[name][tuple(codes[p] for p in truth.pred[name])].cumsum(axis=-1)
        drawn = (reached[..., :-1] < rng.random((len(acted), 1))).sum(axis=1)
        codes[name] = np.where(
            acted == name, rng.integers(len(labels[name]), size=len(acted)), drawn
        )
    table = pd.DataFrame({name: np.array(own)[codes[name]] for name, own in labels.items()})
    return table.assign(intervened=acted), truth


def hill_climb(table: pd.DataFrame) -> nx.DiGraph:
    """Greedy search on BDeu (sample size 1, 1 nat an edge), less the rows that set a child."""
    names = [name for name in table if name != "intervened"]
    codes = np.array([pd.factorize(table[name])[0] for name in names])
    free, sizes = ~targets_of(table["intervened"], names).T, codes.max(axis=1) + 1

    @cache
    def score(node: int, parents: frozenset[int]) -> float:
        members = [*parents, node]
        cells = np.ravel_multi_index(codes[members], sizes[members])[free[node]]
        counts = np.bincount(cells, minlength=sizes[members].prod()).reshape(-1, sizes[node])
        cell, row = 1 / counts.size, 1 / len(counts)
        fit = (gammaln(cell + counts) - gammaln(cell)).sum()
        return float(fit - (gammaln(row + counts.sum(axis=1)) - gammaln(row)).sum() - len(parents))

    def gain(a: int, b: int) -> float:
        own = frozenset(dag.pred[b])
        return score(b, own ^ {a}) - score(b, own)

    dag = nx.empty_graph(len(names), nx.DiGraph)
    gains = np.array([[gain(a, b) if a != b else 0 for b in dag] for a in dag])
    while True:
        moves = [(gains[a, b], a, b, False) for a, b in np.argwhere(gains > 1e-9).tolist()]
        moves += [(gains[a, b] + gains[b, a], a, b, True) for a, b in dag.edges]
        for worth, a, b, turn in sorted(moves, reverse=True):
            if worth <= 1e-9:
                return nx.relabel_nodes(dag, dict(enumerate(names)))
            new = dag.copy()
            (new.remove_edge if dag.has_edge(a, b) else new.add_edge)(a, b)
            new.add_edges_from([(b, a)] * turn)
            if nx.is_directed_acyclic_graph(new):
                dag = new
                for child in (a, b):
                    gains[:, child] = [gain(p, child) if p != child else 0 for p in dag]
                break
        else:
            return nx.relabel_nodes(dag, dict(enumerate(names)))


def _listed(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]
