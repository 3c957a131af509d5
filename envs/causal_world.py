"""A causal system with a hidden graph, drawn at run time from a seed."""

import numbers
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import compress
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from workbench.core.budget import Budget
from workbench.core.errors import InputError, require_choice, require_count
from workbench.core.records import Request, content_id
from workbench.envs.causal_model import draw_model, simulate
from workbench.envs.causal_system import (
    Bounds,
    CausalBriefing,
    CausalEnvironment,
    checked_bounds,
    checked_names,
    clamps_of,
    default_budget,
)
from workbench.envs.mechanisms import KINDS, MECHANISMS, NOISES, TOPOLOGIES, Array, before_colliders
from workbench.graphs.convert import as_digraph, require_dag

MAX_NODES = 200
_REDUNDANT = ("Constant", "Duplicate", "Collinear")


@dataclass(frozen=True)
class _Flaws:
    """What real experiments bring. Sizes are in standard deviations."""

    interventions: str
    batch_effects: float
    off_target: float
    measurement_noise: float
    missing: float
    redundant_columns: bool

    def __post_init__(self) -> None:
        require_choice("kind of intervention", self.interventions, ["hard", "soft"])
        limits = {"batch_effects": 10, "off_target": 10, "measurement_noise": 10, "missing": 0.9}
        for name, limit in limits.items():
            require_number(name, getattr(self, name), limit)


class CausalWorld(CausalEnvironment):
    """A black box: `observe`, `do_intervention`, and a budget that counts both.

    `graph` is "erdos_renyi", "scale_free" or a DAG of your own, whose names are kept. `names` are
    dealt to the nodes of a random graph in shuffled order. docs/causal.md lists every option.
    """

    def __init__(
        self,
        nodes: int = 10,
        seed: int = 0,
        budget: Budget | None = None,
        *,
        graph: Any = "erdos_renyi",
        edges_per_node: float = 1.5,
        mechanism: str = "mixed",
        noise: str = "gaussian",
        additive_noise: bool = True,
        names: Sequence[str] | None = None,
        bounds: Bounds = (-2, 2),
        max_targets: int = 1,
        values: str = "continuous",
        hidden_causes: int = 0,
        interventions: str = "hard",
        batch_effects: float = 0.0,
        off_target: float = 0.0,
        measurement_noise: float = 0.0,
        missing: float = 0.0,
        redundant_columns: bool = False,
    ) -> None:
        require_choice("mechanism", mechanism, MECHANISMS)
        require_choice("noise", noise, [*NOISES, "mixed"])
        require_choice("kind of values", values, [*KINDS, "mixed"])
        require_number("edges_per_node", edges_per_node, 5)
        self._seed = require_count("seed", seed)
        self._flaws = _Flaws(
            interventions, batch_effects, off_target, measurement_noise, missing, redundant_columns
        )
        rng = np.random.default_rng([self._seed, 0])
        self._truth = _draw_graph(graph, nodes, edges_per_node, names, rng)
        visible = list(self._truth)
        full = _with_hidden_causes(self._truth, require_count("hidden_causes", hidden_causes), rng)
        rank = dict(zip(full, rng.permutation(len(full)).tolist(), strict=True))
        order = nx.lexicographical_topological_sort(full, key=rank.get)
        self._place = {name: place for place, name in enumerate(order)}
        kinds = {
            name: KINDS[str(rng.choice(list(KINDS))) if values == "mixed" else values]
            for name in self._place
        }
        parents = [[self._place[p] for p in full.pred[name]] for name in self._place]
        self._model = draw_model(
            parents, list(kinds.values()), mechanism, noise, additive_noise, rng
        )
        self._settings = {
            "nodes": len(visible),
            "world_seed": self._seed,
            "mechanism": mechanism,
            "noise": noise,
            "additive_noise": additive_noise,
            "values": values,
            "world": content_id([visible, parents, list(map(str, self._place))]),
        }
        ranges = checked_bounds(visible, {name: kinds[name].bounds or bounds for name in visible})
        if redundant_columns:
            self._truth.add_nodes_from(_REDUNDANT)
        targets = require_count("max_targets", max_targets, 1)
        briefing = CausalBriefing(tuple(self._truth), ranges, targets)
        super().__init__(briefing, default_budget(len(visible)) if budget is None else budget)

    def __repr__(self) -> str:
        return f"<CausalWorld of {len(self.variables)} variables>"

    def reveal(self) -> nx.DiGraph:
        """The hidden graph. `.graph["confounded"]` lists the pairs with a hidden common cause."""
        return self._truth.copy()

    def identity(self) -> dict[str, Any]:
        return {**self._settings, "bounds": self.bounds, **asdict(self._flaws)}

    def respond(self, request: Request, number: int) -> pd.DataFrame:
        rng = np.random.default_rng([self._seed, 1, number])
        clamps = {self._place[name]: value for name, value in clamps_of(request).items()}
        shifts: dict[int, float] = {}
        if clamps and self._flaws.off_target:
            hit = np.flatnonzero(rng.random(len(self._model)) < 0.2)
            shifts = {int(place): rng.normal() * self._flaws.off_target for place in hit}
        if not self.hard:
            shifts |= {p: float(self._model[p].kind.level(np.array(v))) for p, v in clamps.items()}
        drawn = simulate(
            self._model, request.arguments["n"], rng, clamps if self.hard else {}, shifts
        )
        places = [self._place[name] for name in self.briefing.bounds]
        rows = np.column_stack([self._measure(drawn[:, p], p, rng) for p in places])
        if self._flaws.redundant_columns:
            rows = np.column_stack([rows, np.ones(len(rows)), rows[:, 0], rows[:, :2].sum(axis=1)])
        if self._flaws.missing:
            rows[rng.random(rows.shape) < self._flaws.missing] = np.nan
        return pd.DataFrame(rows, columns=self.variables)

    def _measure(self, values: Array, place: int, rng: np.random.Generator) -> Array:
        kind, flaws = self._model[place].kind, self._flaws
        if kind.whole or not (flaws.batch_effects or flaws.measurement_noise):
            return values
        error = rng.normal(rng.normal() * flaws.batch_effects, flaws.measurement_noise, len(values))
        return kind.value(kind.level(values) + error, rng)


def require_number(name: str, value: object, limit: float) -> None:
    if not (isinstance(value, numbers.Real) and 0 <= float(value) <= limit):
        raise InputError(f"{name} must be a number from 0 to {limit}, not {value!r}.")


def gene_name(index: int) -> str:
    first, last = divmod(index, 26)
    return "Gene_" + (chr(64 + first) if first else "") + chr(65 + last)


def _draw_graph(
    graph: Any,
    nodes: int,
    edges_per_node: float,
    names: Sequence[str] | None,
    rng: np.random.Generator,
) -> nx.DiGraph:
    dag = nx.DiGraph()
    if not isinstance(graph, str):
        given = nx.relabel_nodes(as_digraph(graph), str)
        require_dag(given)
        require_count("The number of nodes", len(given), 2, MAX_NODES)
        dag.add_nodes_from(sorted(given))  # the order given is often the causal order
        dag.add_edges_from(sorted(given.edges))
        return dag
    require_choice("graph", graph, TOPOLOGIES)
    count = require_count("nodes", nodes if names is None else len(names), 2, MAX_NODES)
    labels = [gene_name(i) for i in range(count)] if names is None else checked_names(names)
    edges = min(round(edges_per_node * count), max(count * (count - 1) // 3, 1))
    dealt = [labels[i] for i in rng.permutation(count)]
    # Of a few draws, take the first with enough edges whose direction an observer cannot tell,
    # and few enough twigs that R² can be made fair.
    draws = [TOPOLOGIES[graph](count, edges, rng) for _ in range(20)]
    parents = max(
        draws, key=lambda d: (min(_open_edges(d), count // 2, 5), -max(_twigs(d), edges / 7))
    )
    dag.add_nodes_from(labels)
    dag.add_edges_from(sorted((dealt[p], dealt[i]) for i, own in enumerate(parents) for p in own))
    return dag


def _open_edges(parents: list[list[int]]) -> int:
    return sum(len(own) for own in compress(parents, before_colliders(parents)))


def _twigs(parents: list[list[int]]) -> int:
    """Childless nodes with one parent. Such a node's R² is never above its parent's."""
    causes = {parent for own in parents for parent in own}
    return sum(len(own) == 1 and node not in causes for node, own in enumerate(parents))


def _with_hidden_causes(truth: nx.DiGraph, count: int, rng: np.random.Generator) -> nx.DiGraph:
    """Add unobserved parents, each shared by two variables of which neither causes the other."""
    full = truth.copy()
    truth.graph["confounded"] = []
    if not count:
        return full
    unrelated = sorted(map(sorted, nx.non_edges(nx.transitive_closure_dag(truth).to_undirected())))
    if count > len(unrelated):
        raise InputError(f"This graph has room for {len(unrelated)} hidden causes, not {count}.")
    for index in rng.choice(len(unrelated), count, replace=False):
        truth.graph["confounded"].append(tuple(unrelated[index]))
        full.add_edges_from((("hidden", int(index)), name) for name in unrelated[index])
    return full
