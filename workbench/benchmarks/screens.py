"""Causal discovery on other people's data, beside the simplest methods that a lab would use."""

import importlib.util
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy import signal, stats

from workbench.benchmarks import courses
from workbench.benchmarks.bayes_nets import hill_climb, sample_bif
from workbench.benchmarks.drawn_screens import COMMON, NUISANCES, confident_claims
from workbench.benchmarks.timing import learnt, timed
from workbench.benchmarks.whole_screens import in_halves
from workbench.causal.data.labels import targets_of
from workbench.causal.examples import knock_out_screen
from workbench.causal.learn import learn_graph
from workbench.core.budget import Budget
from workbench.core.errors import require_choice
from workbench.core.executor import run_all
from workbench.discovery import discover
from workbench.envs.gene_circuit import GeneCircuit
from workbench.files.table import read_table
from workbench.graphs.convert import as_digraph
from workbench.graphs.knowledge import read_knowledge
from workbench.graphs.scoring import compare_graphs
from workbench.stats.arrays import Array

SURE = 0.9
_EACH_SEED = 20
GROUPS = [
    "dream4",
    "circuits",
    "discover",
    "crop_seq",
    "melanoma",
    "bayes_nets",
    "observed",
    "series",
    "courses",
    "hpn",
    "eccite_seq",
    "null_screens",
    "planted_screens",
    "partial_screens",
]


@dataclass
class Finding:
    """One task's figures, and each possible edge's stated probability beside its truth."""

    group: str
    name: str
    figures: dict[str, float]
    edges: Array = field(default_factory=lambda: np.empty((2, 0)))


def measure(
    folder: str, seeds: Sequence[int], groups: Sequence[str], workers: int | None = None
) -> list[Finding]:
    """Run the named groups of tasks. What is drawn needs no `folder`."""
    root = Path(folder)
    circuits = sorted(root.glob("circuits/*.xml"))
    small = [path for path in circuits if path.stat().st_size < 50_000]
    nets, screens = (
        sorted(root.glob("bayes_nets/*.bif")),
        sorted(root.glob("screens/dream4_*_knockouts.csv")),
    )
    drawn = [seed * _EACH_SEED + n for seed in seeds for n in range(_EACH_SEED)]
    tasks: dict[str, list[Callable[[], Finding]]] = {
        "drawn": [partial(_circuit, None, seed) for seed in seeds],
        "dream4": [partial(_dream4, path) for path in screens],
        "circuits": [partial(_circuit, path, seed) for path in circuits for seed in seeds],
        "discover": [partial(_discover, path, seed) for path in small for seed in seeds],
        "crop_seq": [partial(_crop_seq, root / "screens/crop_seq.csv.gz", seed) for seed in seeds],
        "melanoma": [
            partial(_melanoma, root / "screens/melanoma_drugs.csv", seed) for seed in seeds
        ],
        "bayes_nets": [partial(_bayes_net, path, seed) for path in nets for seed in seeds],
        "observed": [
            partial(_pairs, root / "observed/cause_effect_pairs.csv.gz"),
            *(partial(_tiers, path) for path in sorted(root.glob("observed/*.knowledge.txt"))),
        ],
        "series": [partial(_series, seed) for seed in drawn],
        "courses": [
            partial(_figures, "Time courses", path.name, courses.known_network, path)
            for path in sorted(root.glob("courses/*.csv*"))
            if path.name.startswith(("dream4", "cells", "irma")) and "edges" not in path.name
        ],
        "hpn": [
            partial(_figures, "HPN", path.name, courses.hpn, path, seed)
            for path in sorted(root.glob("courses/hpn_*.csv.gz"))
            for seed in seeds
        ],
        "eccite_seq": [
            partial(
                _figures,
                "ECCITE-seq",
                "299 genes",
                in_halves,
                root / "screens/eccite_seq.csv.gz",
                seed,
            )
            for seed in seeds
        ],
        "null_screens": [
            partial(_figures, "Null screens", "12 genes", confident_claims, n, False) for n in drawn
        ],
        "planted_screens": [
            partial(_figures, "Planted screens", name, confident_claims, n, True, among)
            for name, among in (("common nuisances", COMMON), ("all nuisances", NUISANCES))
            for n in drawn
        ],
        "partial_screens": [partial(_partial_screen, seed) for seed in drawn],
    }
    for group in groups:
        require_choice("group", group, tasks)
    return run_all(
        _call, [t for group in groups for t in tasks[group]], label="Measuring", workers=workers
    )


def tables(findings: Sequence[Finding]) -> dict[str, pd.DataFrame]:
    """For each group, the mean figures of each task."""
    found = {}
    for group in dict.fromkeys(finding.group for finding in findings):
        own = [finding for finding in findings if finding.group == group]
        table = pd.DataFrame(
            [finding.figures for finding in own], [finding.name for finding in own]
        )
        found[group] = table.groupby(level=0, sort=False).mean()
    return found


def z_scores(table: pd.DataFrame) -> pd.DataFrame:
    """Each gene's shift under each knock-out, in standard deviations of any controls."""
    genes = table.drop(columns="intervened")
    acted = targets_of(table["intervened"], list(genes))
    controls = genes[~acted.any(axis=1)] if not acted.any(axis=1).all() else genes
    shifts = pd.DataFrame([genes[rows].mean() for rows in acted.T], genes.columns) - controls.mean()
    return (shifts / controls.std()).abs().fillna(0).mask(np.eye(len(shifts), dtype=bool), 0)


def _call(task: Callable[[], Finding]) -> Finding:
    return task()


def _figures(
    group: str, name: str, measure: Callable[..., dict[str, float]], *arguments: Any
) -> Finding:
    return Finding(group, name, measure(*arguments))


def _scored(
    group: str, name: str, result: Any, truth: nx.DiGraph, more: dict[str, float]
) -> Finding:
    names, score = list(truth), compare_graphs(truth, result, loops=True)
    pairs = ~np.eye(len(names), dtype=bool)
    stated = result.edge_probabilities.loc[names, names].to_numpy()[pairs]
    true = nx.to_numpy_array(truth, names, weight=None)[pairs]
    figures = {"average precision": score.average_precision, "F1": score.f1, "SHD": score.shd}
    figures |= {"sure": (stated >= SURE).sum(), "sure and true": true[stated >= SURE].sum()}
    return Finding(group, name, figures | more, np.array([stated, true]))


def _screen(group: str, name: str, table: pd.DataFrame, truth: nx.DiGraph) -> Finding:
    fit, seconds = timed(lambda: learnt(table))
    peer = compare_graphs(truth, z_scores(table).loc[list(truth), list(truth)]).average_precision
    supported = fit.test(fit.hypothesis).verdict == "supported"
    return _scored(
        group, name, fit, truth, {"z-score's": peer, "supported": supported, "CPU s": seconds}
    )


def _dream4(path: Path) -> Finding:
    table, truth = read_table(path), as_digraph(str(path).replace("knockouts", "edges"))
    truth.add_nodes_from(table.columns.drop("intervened"))
    return _screen("DREAM4", path.stem, table, truth)


def _circuit(path: Path | None, seed: int) -> Finding:
    circuit = (
        GeneCircuit.from_sbml(path, seed, Budget()) if path else GeneCircuit(10, seed, Budget())
    )
    table = knock_out_screen(circuit, *((200, 30) if len(circuit.variables) <= 10 else (300, 10)))
    name = f"{len(circuit.variables)} genes"
    return _screen(
        "Circuits as screens" if path else "Drawn circuits", name, table, circuit.reveal()
    )


def _partial_screen(seed: int) -> Finding:
    """Half of a drawn circuit's genes are knocked out, or on even seeds over-expressed."""
    circuit, level = GeneCircuit(20, seed, Budget()), 0.0 if seed % 2 else 2.0
    parts = [circuit.observe(150).assign(intervened="control")]
    for gene in circuit.variables[:10]:
        value = min(level, circuit.bounds[gene][1])
        parts.append(circuit.do_intervention(gene, value, 60).assign(intervened=gene))
    fit = learn_graph(pd.concat(parts, ignore_index=True))
    return _scored("Partly perturbed circuits", "20 genes", fit, circuit.reveal(), {})


def _discover(path: Path, seed: int) -> Finding:
    run = discover(GeneCircuit.from_sbml(path, seed, Budget(20, 400)), seed=seed)
    return _scored(
        "Circuits by discover", path.stem, run, run.truth, {"supported": run.verdict == "supported"}
    )


def _crop_seq(path: Path, seed: int) -> Finding:
    """Welch's test is on log counts per 10,000, of the cells with one guide."""
    table, rng = read_table(path), np.random.default_rng(seed)
    fit = learn_graph(table)
    genes = list(fit.analysis.study.columns)
    logs = np.log1p(1e4 * table[genes].div(table["total_umi"], axis=0))
    controls = logs[table["gene"].str.fullmatch("NonTargeting[A-Za-z]*")]
    effects = fit.effects.set_index(["perturbation", "variable"])
    targets = [name for name in effects.index.unique(0) if "+" not in name]
    welch = [
        stats.ttest_ind(logs[table["gene"] == t], controls, equal_var=False).pvalue for t in targets
    ]
    cells = pd.MultiIndex.from_product([targets, genes])
    theirs = set(cells[stats.false_discovery_control(np.nan_to_num(np.ravel(welch), nan=1)) < 0.05])
    ours = set(cells[effects.loc[cells, "q"] < 0.05])
    order = rng.permutation(len(table))
    shuffled = learn_graph(
        table.assign(**{c: table[c].to_numpy()[order] for c in ("gene", "guide")})
    )
    halves = [learn_graph(table.iloc[order[n::2]]).edge_probabilities for n in range(2)]
    sure, kept = halves[0] >= SURE, halves[1] >= 0.5
    figures = {
        "P(TP53 → MKI67)": fit.edge_probabilities.at["TP53", "MKI67"],
        "effects": len(ours),
        "Welch's": len(theirs),
        "both": len(ours & theirs),
        "sure when shuffled": (shuffled.edge_probabilities.loc[targets] >= SURE).sum().sum(),
        "sure in one half": sure.sum().sum(),
        "and found in the other": (sure & kept).sum().sum(),
    }
    return Finding("CROP-seq", "TP53 screen", figures)


def _melanoma(path: Path, seed: int) -> Finding:
    """Five-fold error as a share of that of predicting 0, with ridge on the drugs' activities."""
    from sklearn.linear_model import RidgeCV

    table = read_table(path)
    numbers = table.drop(columns="intervened")
    drugs = list(numbers.columns[targets_of(table["intervened"], list(numbers)).any(axis=0)])
    x, y = table[drugs], numbers.drop(columns=drugs)
    folds, errors = np.random.default_rng(seed).permutation(len(table)) % 5, np.zeros(2)
    for held in (folds == fold for fold in range(5)):
        fit, ridge = (
            learn_graph(table[~held]),
            RidgeCV(np.geomspace(1e-3, 1e3, 13)).fit(x[~held], y[~held]),
        )
        doses = [row[row != 0].to_dict() for _, row in x[held].iterrows()]
        with warnings.catch_warnings(action="ignore"):  # a held-out dose may be the highest
            ours = np.array([fit.predict(dose).loc[y.columns, "mean"] for dose in doses])
        errors += [((y[held] - guess) ** 2).sum().sum() for guess in (ours, ridge.predict(x[held]))]
    shares = errors / (y**2).sum().sum()
    return Finding("Melanoma drugs", "held-out error", {"ours": shares[0], "ridge": shares[1]})


def _bayes_net(path: Path, seed: int) -> Finding:
    table, truth = sample_bif(path, seed)
    learn_graph(table.iloc[::50, [0, 1, -1]], intervened=None)  # keeps compilation out of the time
    (fit, seconds), (peer, theirs) = (
        timed(lambda: learnt(table)),
        timed(lambda: hill_climb(table)),
    )
    more = {"BDeu's SHD": compare_graphs(truth, peer).shd, "CPU s": seconds, "BDeu's CPU s": theirs}
    return _scored("Bayes nets", path.stem, fit, truth, more)


def _directions(name: str, forward: Array, backward: Array, weights: Array) -> Finding:
    joined = forward + backward
    share = np.divide(forward, joined, out=np.full(len(joined), 0.5), where=joined > 0.5)
    figures = {
        "sure": (np.maximum(forward, backward) >= SURE).sum(),
        "sure and backwards": (backward >= SURE).sum(),
        "Brier score": np.average((1 - share) ** 2, weights=weights),
    }
    stated = np.r_[share, 1 - share][np.tile(joined > 0.5, 2)]
    return Finding(
        "Observations", name, figures, np.array([stated, np.repeat([1, 0], len(stated) // 2)])
    )


def _pairs(path: Path) -> Finding:
    rows = []
    for _, pair in read_table(path).groupby("pair"):
        p = learn_graph(pair[["cause", "effect"]]).edge_probabilities
        rows.append((p.at["cause", "effect"], p.at["effect", "cause"], pair["weight"].iloc[0]))
    return _directions("Tübingen pairs", *np.array(rows).T)


def _tiers(path: Path) -> Finding:
    """The learner is not told the tiers. They only say which directions are backwards."""
    name = path.name.removesuffix(".knowledge.txt")
    p = learn_graph(path.with_name(f"{name}.csv")).edge_probabilities
    tiers = read_knowledge(path, list(p))[0]["tiers"]
    pairs = [
        (a, b)
        for i, early in enumerate(tiers)
        for late in tiers[i + 1 :]
        for a in early
        for b in late
    ]
    forward, backward = np.array([(p.at[a, b], p.at[b, a]) for a, b in pairs]).T
    return _directions(name, forward, backward, (forward + backward > 0.5) + 1e-9)


def planted_lags(
    seed: int, size: int = 5, steps: int = 500
) -> tuple[pd.DataFrame, set[tuple[str, str, int]]]:
    """Dated autoregressive series with a trend, and five links at lags of one to three."""
    rng = np.random.default_rng(seed)
    names = [f"x{i}" for i in rng.permutation(size)]
    weights, pairs = np.zeros((4, size, size)), np.array(np.triu_indices(size, 1)).T
    weights[1] = np.diag(rng.uniform(0.2, 0.9, size))
    links = {(names[a], names[b], int(rng.integers(1, 4))) for a, b in rng.permutation(pairs)[:5]}
    for cause, effect, lag in sorted(links):
        weights[lag, names.index(cause), names.index(effect)] = rng.choice([-1, 1]) * rng.uniform(
            0.25, 0.6
        )
    values = rng.normal(size=(steps + 50, size))
    for step in range(3, len(values)):
        values[step] += sum(values[step - lag] @ weights[lag] for lag in (1, 2, 3))
    values = values[50:] + np.outer(np.arange(steps), rng.normal(0, 0.003, size))
    return pd.DataFrame(values, columns=names).assign(
        date=pd.date_range("2020", periods=steps)
    ), links


def _series(seed: int) -> Finding:
    table, links = planted_lags(seed)
    edges = learn_graph(table).edges
    found = {"F1": set(zip(edges.cause, edges.effect, edges.lag, strict=True))}
    if importlib.util.find_spec("tigramite"):
        found["PCMCI's F1"] = _pcmci(table.drop(columns="date"))
    figures = {name: 2 * len(own & links) / (len(own) + len(links)) for name, own in found.items()}
    steps = np.random.default_rng([seed, 1]).normal(size=(len(table), 5))
    walks = learn_graph(pd.DataFrame(steps.cumsum(axis=0)).assign(date=table["date"]))
    figures["random walks with a sure edge"] = (walks.edge_probabilities >= SURE).any().any()
    return Finding("Time series", "5 series of 500 steps", figures)


def _pcmci(table: pd.DataFrame) -> set[tuple[str, str, int]]:
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    search = PCMCI(DataFrame(signal.detrend(table.to_numpy(), axis=0)), ParCorr())
    marks = search.run_pcmci(tau_min=1, tau_max=3, pc_alpha=0.05, alpha_level=0.001)["graph"]
    return {
        (table.columns[a], table.columns[b], lag)
        for a, b, lag in np.argwhere(marks == "-->")
        if a != b
    }
