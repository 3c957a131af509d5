"""A learnt posterior in the user's terms: named graphs, tables and plain sentences."""

import warnings
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from workbench.causal.data.dataset import Dataset
from workbench.causal.data.variables import Discrete
from workbench.causal.inference import design
from workbench.causal.inference.simulation import effects
from workbench.causal.search.contradictions import still_dependent
from workbench.causal.search.refinement import learn
from workbench.causal.search.sampling import Graph
from workbench.core.errors import InputError, require_choice, require_count
from workbench.graphs.knowledge import Knowledge
from workbench.stats.arrays import Array, Index

MIN_EFFECT = 0.07
UNSETTLED_SHARE = 0.03
_SAMPLES = 2000
Edge = tuple[Any, Any]


class CausalModel:
    """What the data say about the graph, and about experiments not yet made."""

    def __init__(
        self,
        data: Dataset,
        rules: Knowledge | None = None,
        *,
        quick: bool = False,
        min_effect: float = MIN_EFFECT,
        seed: int = 0,
    ) -> None:
        """`rules` are in the order of `data.nodes`."""
        self.seed = seed
        self._rules = rules or Knowledge.of(data.nodes)
        modelled = np.ix_(*[[data.nodes.index(name) for name in data.names]] * 2)
        knowledge = Knowledge(self._rules.required[modelled], self._rules.allowed[modelled])
        self.posterior = learn(data, knowledge, quick=quick, min_effect=min_effect, seed=seed)
        self.data = self.posterior.data

    @property
    def graph(self) -> nx.DiGraph:
        """The most probable DAG."""
        names, nodes = self.data.names, self.data.nodes
        edges = {(names[p], names[i]) for i, own in enumerate(self.posterior.graph) for p in own}
        edges |= {(nodes[a], nodes[b]) for a, b in np.argwhere(self._rules.required)}
        graph = nx.DiGraph()
        graph.add_nodes_from(nodes)
        graph.add_edges_from(sorted(edges, key=str))
        return graph

    @cached_property
    def edge_probabilities(self) -> pd.DataFrame:
        """The posterior probability of each edge, with causes as rows."""
        names, nodes = self.data.names, self.data.nodes
        shares = pd.DataFrame(self.posterior.families.edge_shares(self._samples), names, names)
        table = shares.reindex(index=nodes, columns=nodes, fill_value=0.0)
        return table.mask(self._rules.required, 1.0).rename_axis(index="cause", columns="effect")

    @property
    def unsettled(self) -> list[Edge]:
        """The edges of `graph` that could point either way."""
        return self.unsettled_in(self.graph)

    def unsettled_in(self, graph: nx.DiGraph) -> list[Edge]:
        p = self.edge_probabilities
        return [
            (a, b)
            for a, b in graph.edges
            if p.at[b, a] > UNSETTLED_SHARE * (p.at[a, b] + p.at[b, a])
        ]

    @property
    def expected_errors(self) -> float:
        """The SHD from the truth that the posterior expects of `graph`."""
        p = self.edge_probabilities.to_numpy()
        edges = nx.to_numpy_array(self.graph, self.data.nodes, bool)
        return float((1 - p[edges]).sum() + p[~(edges | edges.T)].sum())

    @property
    def confounded(self) -> list[Edge]:
        """Pairs that stay dependent, although intervening on either does not move the other."""
        posterior, names = self.posterior, self.data.names
        return [
            (names[a], names[b])
            for a, b in sorted(posterior.contradicted)
            if a < b
            and (b, a) in posterior.contradicted
            and still_dependent(self.data, posterior.graph, posterior.offsets, a, b)
        ]

    @property
    def adjustments(self) -> list[str]:
        """What the learner did to the data, and what it assumed."""
        notes, offsets = list(self.data.adjustments), self.posterior.offsets
        if offsets.size:
            unit = "condition" if offsets.groups is self.data.conditions else "batch"
            notes.append(
                f"Each {unit} was allowed an offset in each variable, because they differ by "
                "more than any graph explains (batch effects or off-target shifts)."
            )
        if self.posterior.straight:
            notes.append(
                "The mechanisms differ from one condition to the next, so slight curves "
                "and noise shapes were not trusted: only straight lines were fitted. Directions "
                "are less sure than their probabilities say."
            )
        if count := len(self.posterior.contradicted):
            notes.append(
                f"{count} edge(s) that fit the data were ruled out, because intervening on the "
                "cause left the effect where it was."
            )
        if count := len(self.posterior.stand_ins):
            notes.append(
                f"{count} edge(s) were ruled out, because a richer function of the effect's "
                "other causes explains as much."
            )
        return notes

    def next_experiments(
        self,
        count: int = 5,
        *,
        manipulable: Iterable[Any] | Mapping[Any, Iterable[Any]] | None = None,
        costs: Mapping[Any, float] | None = None,
        rows: int = 50,
    ) -> pd.DataFrame:
        """A ranked batch, in which each experiment adds most for its cost to those above it.

        `manipulable` lists the variables that can be set, or maps each to the values that it can
        be set to. A variable that is not in `costs` costs 1. `rows` is the size of an experiment.
        """
        names = self.data.names
        manipulable = [manipulable] if isinstance(manipulable, str) else manipulable
        given = manipulable if isinstance(manipulable, Mapping) else None
        allowed = list(names if manipulable is None else manipulable)
        for name in [*allowed, *(costs or {})]:
            require_choice("variable", name, self.data.nodes)
        for name, cost in (costs or {}).items():
            if not (isinstance(cost, int | float | np.number) and 0 < cost < np.inf):
                raise InputError(f"The cost of {name} must be a positive number, not {cost!r}.")
        settings = {
            node: [self._checked(name, value) for value in _listed(given[name])]
            if given
            else design.natural_range(self.posterior, node)
            for node, name in enumerate(names)
            if name in allowed
        }
        if not any(settings.values()):
            raise InputError("No variable that varies can be manipulated. Widen `manipulable`.")
        batch = design.rank_experiments(
            self.posterior,
            settings,
            {node: float((costs or {}).get(names[node], 1)) for node in settings},
            require_count("rows", rows, 1),
            require_count("count", count, 1),
            np.random.default_rng([self.seed, 2]),
        )
        return pd.DataFrame(
            [(names[s.node], s.value, s.bits, s.cost, self._why(s)) for s in batch],
            columns=["variable", "value", "bits", "cost", "why"],
            index=pd.RangeIndex(1, len(batch) + 1, name="rank"),
        )

    def predict(self, clamps: Mapping[Any, Any], *, level: float = 0.95) -> pd.DataFrame:
        """Each variable's mean under an intervention, and its change from the untouched mean.

        `low` and `high` bound that change. They cover doubt about the graph and its mechanisms.
        """
        if not (isinstance(clamps, Mapping) and clamps and 0 < level < 1):
            raise InputError('Give the intervention as {"variable": value}, and 0 < level < 1.')
        names, settings = self.data.names, {}
        for name, value in clamps.items():
            require_choice("variable", name, names)
            variable = self.data.variables[names.index(name)]
            settings[names.index(name)] = float(variable.encode([self._checked(name, value)])[0])
            seen = self.data.values[names.index(name)]
            if not seen.min() - 0.5 <= settings[names.index(name)] <= seen.max() + 0.5:
                low, high = variable.decode(np.array([seen.min(), seen.max()]))
                warnings.warn(
                    f"{name} was seen only from {low:.4g} to {high:.4g}. At {value:g} the effects "
                    "are extrapolated, and may lie far outside their intervals.",
                    stacklevel=3,
                )
        graphs: list[Graph] = [self.posterior.families.graph(p) for p in self._samples[::13]]
        before, after = effects(self.posterior, graphs, settings, np.random.default_rng(self.seed))
        change: Array = after - before
        low, high = np.quantile(change, [(1 - level) / 2, (1 + level) / 2], axis=0)
        columns = {"mean": after.mean(0), "effect": change.mean(0), "low": low, "high": high}
        table = pd.DataFrame(columns, index=names).rename_axis("variable")
        return table.loc[[name for name in self.data.nodes if name in names]]

    @cached_property
    def _samples(self) -> Index:
        rng = np.random.default_rng([self.seed, 1])
        return self.posterior.families.sample(self.posterior.order, _SAMPLES, rng)

    def _checked(self, name: Any, value: Any) -> Any:
        variable = self.data.variables[self.data.names.index(name)]
        if isinstance(variable, Discrete) and isinstance(variable.levels[0], str):
            require_choice(f"level of {name}", value, variable.levels)
        elif not (isinstance(value, int | float | np.number) and np.isfinite(value)):
            raise InputError(f"{name} must be set to a finite number, not {value!r}.")
        return value

    def _why(self, suggestion: design.Suggestion) -> str:
        names = self.data.names
        pairs = ", ".join(f"{names[a]}–{names[b]}" for a, b in suggestion.settles)
        return f"Tells most about {pairs}." if pairs else "A check: little is left in doubt."


def _listed(values: Any) -> list[Any]:
    several = isinstance(values, Iterable) and not isinstance(values, str)
    return list(np.ravel(list(values) if several else values).tolist())
