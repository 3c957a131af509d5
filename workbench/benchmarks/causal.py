"""Causal discovery beside its peers, on the same data in the same run."""

import gc
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from workbench.benchmarks.causal_peers import PEERS, peer_graph
from workbench.causal.examples import survey
from workbench.causal.learn import learn_graph
from workbench.core.budget import Budget
from workbench.core.errors import require_choice
from workbench.core.executor import run_all
from workbench.discovery import discover
from workbench.envs.causal_world import CausalWorld
from workbench.files.table import read_table
from workbench.graphs.convert import as_digraph
from workbench.graphs.scoring import compare_graphs
from workbench.stats.arrays import Array
from workbench.stats.means import mean_text

OURS = {"ours": "bayes", "ours, quick": "quick"}
PENALTIES = (1, 2, 4, 8)
_TEN_LINEAR = {"mechanism": "linear", "nodes": 10}
SETTINGS: dict[str, dict[str, Any]] = {
    "linear": {"mechanism": "linear"},
    "additive": {"mechanism": "additive"},
    "hill": {"mechanism": "hill"},
    "network": {"mechanism": "network"},
    "non-additive noise": {"mechanism": "network", "additive_noise": False},
    "skewed": _TEN_LINEAR | {"noise": "skewed"},
    "heavy-tailed": _TEN_LINEAR | {"noise": "heavy_tailed"},
    "soft interventions": {"nodes": 10, "interventions": "soft"},
    "batch effects": {"nodes": 10, "batch_effects": 0.5},
    "off-target shifts": {"nodes": 10, "off_target": 1.0},
    "mixed types": {"nodes": 10, "values": "mixed"},
    "missing values": {"nodes": 10, "missing": 0.1},
    "measurement noise": {"nodes": 10, "measurement_noise": 0.2},
    "hidden causes": {"nodes": 10, "hidden_causes": 2},
}
REAL = {"sachs": "sachs.csv", "light_tunnel": "light_tunnel.csv.gz"}


@dataclass(frozen=True)
class Task:
    """A table to learn from: a setting and a seed, or a real data set in a folder."""

    setting: str
    seed: int = 0
    nodes: int = 15
    rows_per_node: int = 100
    folder: str = ""

    def load(self) -> tuple[pd.DataFrame, nx.DiGraph]:
        if self.folder:
            truth = as_digraph(Path(self.folder, f"{self.setting}_edges.csv"))
            return read_table(Path(self.folder, REAL[self.setting])), truth
        require_choice("setting", self.setting, SETTINGS)
        options = dict(SETTINGS[self.setting])
        nodes = min(options.pop("nodes", self.nodes), self.nodes)
        graph = ("erdos_renyi", "scale_free")[self.seed % 2]
        world = CausalWorld(nodes, self.seed, Budget(), graph=graph, edges_per_node=2, **options)
        return survey(world, self.rows_per_node * nodes), world.reveal()


def large_survey(nodes: int, seed: int) -> tuple[pd.DataFrame, nx.DiGraph]:
    """A table like a `Task`'s, beyond a world's size: 100 rows a node, and saturating effects."""
    rng, rows = np.random.default_rng(seed), 100 * nodes
    names = [f"g{number}" for number in rng.permutation(nodes)]
    acted = np.r_[np.full(rows // 2, -1), np.repeat(np.arange(nodes), 50)]
    truth, values = nx.empty_graph(sorted(names), nx.DiGraph), np.empty((nodes, rows))
    for node in range(nodes):
        parents = rng.permutation(node)[: rng.binomial(5, 0.4)]
        truth.add_edges_from((names[parent], names[node]) for parent in parents)
        level = rng.normal(size=rows)
        for parent in parents:
            curve = np.tanh(rng.uniform(0.5, 1.5) * (values[parent] - rng.normal(0, 0.5)))
            level += rng.choice([-1, 1]) * rng.uniform(0.7, 1.3) * curve / curve.std()
        values[node] = (level - level.mean()) / level.std()
        values[node, acted == node] = np.repeat([-2, 2], 25)
    table = pd.DataFrame(values.T, columns=names, copy=False)
    return table.assign(intervened=np.array([*names, ""])[acted]), truth


def hub_survey(nodes: int, seed: int) -> tuple[pd.DataFrame, nx.DiGraph]:
    """The same size, but scale-free, with Hill effects and each variable clamped only low."""
    rng, rows = np.random.default_rng(seed), 100 * nodes
    names = [f"g{number}" for number in rng.permutation(nodes)]
    acted = np.r_[np.full(rows // 2, -1), np.repeat(np.arange(nodes), 50)]
    truth, values = nx.empty_graph(sorted(names), nx.DiGraph), np.empty((nodes, rows))
    degree = np.ones(nodes)
    for node in range(nodes):
        level, parents = np.zeros(rows), np.empty(0, int)
        if node:
            count, chances = min(node, int(rng.integers(1, 4))), degree[:node] / degree[:node].sum()
            parents = rng.choice(node, count, replace=False, p=chances)
        degree[parents] += 1
        truth.add_edges_from((names[parent], names[node]) for parent in parents)
        for parent in parents:
            steepness, half = rng.uniform(1.5, 4), rng.uniform(0.6, 1.6)
            bound = (np.logaddexp(0, values[parent] + 0.5) / half) ** steepness
            curve = bound / (1 + bound)
            level += rng.choice([-1, 1]) * rng.uniform(0.5, 1.5) * curve / curve.std()
        level += rng.normal(size=rows) * (rng.uniform(0.3, 0.8) * level.std() if node else 1)
        values[node] = np.where(acted == node, -2, (level - level.mean()) / level.std())
    table = pd.DataFrame(values.T, columns=names, copy=False)
    return table.assign(intervened=np.array([*names, ""])[acted]), truth


def compare(
    tasks: Sequence[Task], peers: Sequence[str], tuning_seeds: int = 2, workers: int | None = None
) -> pd.DataFrame:
    """One row for each task and method. A peer's penalty is tuned for each setting.

    Simulated settings tune it on other seeds. Real data have none, so there the peer is given the
    penalty that turns out best, which flatters it.
    """
    for peer in peers:
        require_choice("peer", peer, PEERS)
    first = {task.setting: task for task in reversed(tasks)}
    trials = [
        (replace(task, seed=10**6 + seed), dict.fromkeys(peers, float(penalty)))
        for task in first.values()
        for seed in range(1 if task.folder else tuning_seeds)
        for penalty in PENALTIES
    ]
    tuned = _run(trials, "Tuning the peers", workers) if peers else None
    work = []
    for task in tasks:
        methods: dict[str, float] = dict.fromkeys(OURS, 1)
        if tuned is not None:
            shd = tuned[tuned.setting == task.setting].pivot_table("shd", "penalty", "method")
            methods |= {peer: shd[peer].idxmin() for peer in peers}
        work.append((task, methods))
    return _run(work, "Comparing", workers)


def summary(results: pd.DataFrame, measure: str = "shd", by: str = "method") -> pd.DataFrame:
    """Means with 95% intervals: a row for each method and a column for each setting."""
    table = results.pivot_table(measure, by, "setting", aggfunc=mean_text, sort=False)
    return table.rename_axis(columns=None)


def calibration(results: pd.DataFrame) -> pd.DataFrame:
    """How often the edges to which our default gave each probability were true."""
    return reliability(results.loc[results.method == "ours", "edges"].tolist())


def reliability(edges: Sequence[Array]) -> pd.DataFrame:
    """From rows of stated probabilities and of truths, the share that is true in each band."""
    chances, true = np.hstack(edges)
    bands = pd.cut(chances, [0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.001], right=False)
    grouped = pd.DataFrame({"stated": chances, "true": true}).groupby(bands, observed=True)
    return grouped.mean().assign(edges=grouped.size()).reset_index(drop=True)


def active(
    scientists: Iterable[str], seeds: Iterable[int], nodes: int = 10, workers: int | None = None
) -> pd.DataFrame:
    """Whole runs on default worlds at the default budget."""
    games = [(scientist, seed, nodes) for seed in seeds for scientist in scientists]
    return pd.DataFrame(run_all(_play, games, label="Experimenting", workers=workers))


def _play(game: tuple[str, int, int]) -> dict[str, Any]:
    scientist, seed, nodes = game
    run = discover(CausalWorld(nodes, seed), scientist, seed=seed)
    score = run.score
    assert score is not None  # a world knows its truth
    row = {"setting": f"active, {nodes} nodes", "method": scientist, "seed": seed, "shd": score.shd}
    return row | {"interventions": score.interventions, "verdict": str(run.verdict)}


def _run(
    work: list[tuple[Task, dict[str, float]]], label: str, workers: int | None
) -> pd.DataFrame:
    episodes = run_all(_episode, work, label=label, workers=workers)
    return pd.DataFrame([row for rows in episodes for row in rows])


def _episode(work: tuple[Task, dict[str, float]]) -> list[dict[str, Any]]:
    task, methods = work
    table, truth = task.load()
    rows = []
    for method, penalty in methods.items():
        _warm_up(method)
        gc.collect()  # or one method may pay for clearing up after another
        start = time.process_time()
        fit = learn_graph(table, method=OURS[method]) if method in OURS else None
        graph = fit.graph if fit else peer_graph(method, table, penalty)
        row: dict[str, Any] = {"setting": task.setting, "seed": task.seed, "method": method}
        row |= {"penalty": penalty, "seconds": time.process_time() - start}
        score = compare_graphs(truth, graph)
        row |= {"shd": score.shd, "f1": score.f1}
        if fit and method == "ours":
            names = list(fit.edge_probabilities)
            pairs = ~np.eye(len(names), dtype=bool)
            true = nx.to_numpy_array(truth, names)
            row["edges"] = np.array([fit.edge_probabilities.to_numpy()[pairs], true[pairs]])
        rows.append(row)
    return rows


@cache
def _warm_up(method: str) -> None:
    """Keep imports and compilation out of the times."""
    table, _ = Task("non-additive noise", nodes=4).load()
    if method in OURS:
        learn_graph(table, method=OURS[method])
    else:
        peer_graph(method, table, 1)
