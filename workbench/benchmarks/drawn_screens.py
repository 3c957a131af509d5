"""Pooled screens drawn at random from a list of nuisances, with or without planted edges.

A null screen has no edge, so every sure edge in it is a confident wrong answer. A new fault adds
a nuisance to the list before it adds any code.
"""

from collections.abc import Collection
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from workbench.causal.learn import learn_graph
from workbench.causal.settings import DEFAULTS
from workbench.stats.arrays import Array, Index

NUISANCES = {
    "cell size": "A hidden factor raises every gene.",
    "cell cycle": "A hidden factor moves a third of the genes.",
    "cell type": "Two hidden types differ in half of the genes.",
    "plates": "Every guide is on each of three plates, which differ in every gene.",
    "wells": "Each guide has a well of its own, which differs in every gene.",
    "own plate": "The controls have a plate of their own.",
    "uncalled": "Three cells in ten have no label.",
    "escaping": "A quarter of the cells escape their guide.",
    "off-target": "One guide in ten also moves a gene at random.",
    "silent targets": "A guide removes its gene's activity, but not its transcript.",
    "gaps": "One reading in ten is missing.",
    "stress": "Every guide with a target moves a quarter of the genes alike.",
}
COMMON = ("cell size", "cell cycle", "cell type", "plates", "uncalled", "escaping")
"""The nuisances that nearly every pooled screen has to some degree."""
SCALES = ("counts", "counts with a depth", "logged")
_GENES, _TARGETS, _GUIDES, _CONTROL_GUIDES = 12, 9, 3, 8
_EDGES_PER_GENE = 1.2
_CHANCE_OF_NUISANCE = 0.35


def drawn_screen(
    seed: int,
    *,
    planted: bool,
    nuisances: Collection[str] | None = None,
    among: Collection[str] = NUISANCES,
    scale: str | None = None,
) -> tuple[pd.DataFrame, nx.DiGraph]:
    """A screen of twelve genes, nine of them knocked down, and its true graph.

    By default the scale is drawn too, and the nuisances are drawn from `among`. Controls on their
    own plate leave nothing to find, so only a null screen draws that nuisance.
    """
    rng = np.random.default_rng([seed, planted])
    drawn = [name for name in NUISANCES if rng.random() < _CHANCE_OF_NUISANCE and name in among]
    if planted and "own plate" in drawn:
        drawn.remove("own plate")
    present = set(drawn if nuisances is None else nuisances)
    scale = scale or SCALES[seed % len(SCALES)]
    genes = [f"GENE{letter}" for letter in rng.permutation(list("ABCDEFGHIJKL"))]
    targets = np.r_[np.repeat(rng.permutation(_GENES)[:_TARGETS], _GUIDES), [-1] * _CONTROL_GUIDES]
    guide = np.repeat(np.arange(len(targets)), rng.poisson(rng.uniform(30, 70), len(targets)))
    hit = targets[guide, None] == np.arange(_GENES)
    if "escaping" in present:
        hit &= rng.random((len(guide), 1)) > 0.25
    lowered = hit * np.log(rng.uniform(0.05, 0.3, len(targets)))[guide, None]

    truth = nx.empty_graph(genes, nx.DiGraph)
    truth.graph |= {"nuisances": sorted(present), "scale": scale}
    truth.graph["perturbed"] = [genes[target] for target in np.unique(targets[targets >= 0])]
    logs = _hidden_states(present, guide, rng) + lowered
    if "stress" in present:
        stress = rng.normal(0, 0.4, _GENES) * (rng.random(_GENES) < 1 / 4)
        logs += stress * (targets[guide, None] >= 0)
    if planted:
        _regulate(logs, truth, rng)
    if "silent targets" in present:
        logs -= lowered * (rng.random(_GENES) < 0.5)

    offsets, design = _batches(present, guide, targets, rng)
    depth = rng.lognormal(0, 0.3, (len(guide), 1))
    counts = rng.poisson(depth * np.exp(rng.uniform(1, 3.5, _GENES) + logs + offsets))
    table = pd.DataFrame(np.log1p(counts / depth) if scale == "logged" else counts, columns=genes)
    if "gaps" in present:
        table = table.mask(rng.random(table.shape) < 0.1)
    if scale == "counts with a depth":
        design["total_umi"] = (5000 * depth[:, 0]).round()
    names = [f"{genes[t] if t >= 0 else 'non-targeting'}_g{n}" for n, t in enumerate(targets)]
    labels = pd.Series(np.array(names)[guide])
    if "uncalled" in present:
        labels = labels.mask(rng.random(len(guide)) < 0.3)
    return table[sorted(genes)].assign(guide=labels, **design), truth


def _hidden_states(present: set[str], guide: Index, rng: np.random.Generator) -> Array:
    """Each cell's log activity of each gene (cells × genes), before any regulation."""
    cells = len(guide)
    logs = rng.normal(0, 0.35, (cells, _GENES))
    if "cell size" in present:
        logs += rng.normal(0, 0.4, (cells, 1))
    if "cell cycle" in present:
        logs += rng.normal(0, 0.6, (cells, 1)) * (rng.random(_GENES) < 1 / 3)
    if "cell type" in present:
        markers = rng.normal(0, 1, _GENES) * (rng.random(_GENES) < 0.5)
        logs += (rng.integers(2, size=(cells, 1)) - 0.5) * markers
    if "off-target" in present:
        strays = rng.random((guide.max() + 1, _GENES)) < 0.1 / _GENES
        logs += (strays * rng.normal(0, 0.8, strays.shape))[guide]
    return logs


def _regulate(logs: Array, truth: nx.DiGraph, rng: np.random.Generator) -> None:
    """Plant edges in `truth`, and pass `logs` along them. Half are power laws and half saturate."""
    genes, pairs = list(truth), np.transpose(np.triu_indices(_GENES, 1))
    chosen = rng.permutation(pairs)[: round(_EDGES_PER_GENE * _GENES)]
    for cause, effect in sorted(chosen.tolist(), key=lambda edge: edge[1]):
        weight = rng.choice([-1, 1]) * rng.uniform(0.35, 0.8)
        saturates = rng.random() < 0.5
        signal = 1.5 * np.tanh(logs[:, cause] / 1.2) if saturates else logs[:, cause]
        logs[:, effect] += weight * signal
        truth.add_edge(genes[cause], genes[effect])


def _batches(
    present: set[str], guide: Index, targets: Index, rng: np.random.Generator
) -> tuple[Array, dict[str, Any]]:
    """What plates and wells add to the log readings, and the columns that record them."""
    offsets, columns = np.zeros((len(guide), _GENES)), {}
    if present & {"plates", "own plate"}:
        plate = rng.integers(3, size=len(guide))
        if "own plate" in present:
            plate[targets[guide] < 0] = 3
        offsets += rng.normal(0, 0.3, (4, _GENES))[plate]
        columns["plate"] = [f"P{number}" for number in plate]
    if "wells" in present:
        offsets += rng.normal(0, 0.15, (len(targets), _GENES))[guide]
        columns["well"] = [f"W{number}" for number in guide]
    return offsets, columns


def confident_claims(
    seed: int, planted: bool, among: Collection[str] = NUISANCES
) -> dict[str, float]:
    """A drawn screen's sure edges, how many of them are true, and its verdict."""
    table, truth = drawn_screen(seed, planted=planted, among=among)
    fit = learn_graph(table)
    edges = fit.edges[fit.edges.probability >= DEFAULTS.sure]
    sure = set(zip(edges.cause, edges.effect, strict=True))
    findable = set(truth.out_edges(truth.graph["perturbed"]))
    supported = fit.test(fit.hypothesis).verdict == "supported"
    effects = fit.effects[~fit.effects.targeted]
    return {
        "effects at q < 0.05": (effects.q < 0.05).sum(),
        "sure": len(sure),
        "sure and true": len(sure & set(truth.edges)),
        "edges of perturbed genes": len(findable),
        "of those, sure": len(sure & findable),
        "supported with an edge": supported and fit.graph.number_of_edges() > 0,
    }
