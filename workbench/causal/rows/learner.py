"""The row learner: a posterior over DAGs of flexible mechanisms, fitted to single rows."""

from collections import Counter
from functools import cached_property, partial

import networkx as nx
import numpy as np

from workbench.causal.inference.analysis import Edge
from workbench.causal.inference.certainty import Bases, Basis, Belief, known_directions, leaning
from workbench.causal.inference.held_out import held_out
from workbench.causal.inference.model import Finding
from workbench.causal.inference.prediction import Intervention
from workbench.causal.inference.slopes import Slopes
from workbench.causal.inference.steady import SteadyModel
from workbench.causal.rows import checks
from workbench.causal.rows.contradictions import still_dependent
from workbench.causal.rows.dataset import RowData, dataset_of
from workbench.causal.rows.resampling import bagged
from workbench.causal.rows.search import Objection, Search
from workbench.causal.rows.simulation import shifts
from workbench.causal.rows.weights import least_squares
from workbench.core.records import Verdict
from workbench.core.text import counted
from workbench.graphs.equivalence import collider_edges, meek_closure
from workbench.stats.arrays import Array, Index, Mask

_SIMULATED_ROWS = 150
_WORK = 1500
"""Draws times variables. A larger graph gets fewer draws, to answer within a second."""
_AT_ONCE = 10
_LEAST_DRAWS = 8
_SAMPLES = 2000


class RowModel(SteadyModel):
    name = "rows"

    @cached_property
    def data(self) -> RowData:
        """Its variables are the first of the study's names."""
        return dataset_of(self.study, self.settings)

    @cached_property
    def first_search(self) -> Search:
        """It has a first graph, which is all that the choice of a learner needs."""
        return Search(self.analysis, self.data)

    @cached_property
    def search(self) -> Search:
        self.first_search.refine(quick=self.analysis.quick)
        return self.first_search

    @cached_property
    def samples(self) -> Index:
        rng = np.random.default_rng([self.analysis.seed, 1])
        return self.search.families.sample(self.search.order, _SAMPLES, rng)

    @cached_property
    def chosen(self) -> Mask:
        chosen = np.zeros(self.analysis.rules.allowed.shape, bool)
        for node, own in enumerate(self.search.graph):
            chosen[list(own), node] = True
        return chosen

    @cached_property
    def belief(self) -> Belief:
        if self.effects.conditions or not self.settings.resamples:
            own = self.search.families.edge_shares(self.samples)
        else:
            own = bagged(self.search, self.analysis)
        probability = np.pad(own, (0, len(self.study.names) - len(own)))
        offsets = self.search.offsets
        drifting = bool(offsets.size) and offsets.groups is self.data.conditions
        directions, noisy = self._directions(probability), self.search.noisy
        return Belief(probability, self.chosen, directions, drifting=drifting, noisy=noisy)

    def _directions(self, probability: Array) -> Bases:
        """What is known, with what that and the best graph's colliders force (Meek 1995)."""
        bases = known_directions(self.analysis)
        dag = nx.from_numpy_array(self.chosen, create_using=nx.DiGraph)
        known = [edge for edge in dag.edges if bases[edge]]
        for origins in (known, [*known, *collider_edges(dag)]):
            for (a, b), origin in meek_closure(dag, origins).items():
                if not bases[a, b]:
                    bases[a, b] = bases[b, a] = bases[origin] or Basis.COLLIDER
        bases[leaning(probability, self.settings) & (bases == Basis.NONE)] = Basis.SHAPE
        return bases

    def slopes_of(self, directed: Mask, undirected: Mask) -> Slopes:
        return least_squares(self.analysis, directed, undirected)

    def slopes_without(self, conditions: Index, edges: Mask) -> Slopes:
        hidden = np.concatenate(
            [self.study.design.rows_of(self.effects.conditions[k]) for k in conditions]
        )
        return least_squares(self.analysis, edges, edges & False, hidden)

    @property
    def assumptions(self) -> list[str]:
        notes, offsets = list(self.data.adjustments), self.search.offsets
        if offsets.size:
            unit = "condition" if offsets.groups is self.data.conditions else "batch"
            notes.append(
                f"Each {unit} was allowed an offset in each variable, because they differ by "
                "more than any graph explains (batch effects or off-target shifts)."
            )
        if self.search.noisy:
            notes.append(
                "Responses are larger than the rows foretell, as when readings are noisy, so no "
                "edge beside another path from its cause is sure."
            )
        for reason, count in sorted(Counter(self.search.ruled_out.values()).items()):
            notes.append(f"Ruled out, because {reason}: {counted(count, 'edge')}.")
        return notes

    @cached_property
    def confounded(self) -> list[Edge]:
        search, names, chosen = self.search, self.study.names, self.chosen
        contradicted = [e for e, why in search.ruled_out.items() if why == Objection.CONTRADICTED]
        perturbed = np.asarray(self.data.targeted.any(axis=1))
        return [
            (names[a], names[b])
            for a, b in sorted({tuple(sorted(pair)) for pair in contradicted})
            if perturbed[[a, b]].all()
            and not (chosen[a, b] or chosen[b, a] or search.shown[a, b] or search.shown[b, a])
            and still_dependent(self.data, search.graph, search.offsets, a, b)
        ]

    def shifts(self, interventions: list[Intervention], draws: int) -> Array:
        """By simulating graphs from the posterior, where the targets are held at values."""
        data = self.data
        if data.rescored or not all(
            own.clamps is not None and set(own.clamps) <= set(data.names) for own in interventions
        ):
            return super().shifts(interventions, draws)
        held = np.full((data.size, len(interventions), _SIMULATED_ROWS), np.nan)
        for place, own in enumerate(interventions):
            for name, value in (own.clamps or {}).items():
                node, strength = self.study.place[name], self.study.design.strength(name, value)
                held[node, place] = data.variables[node].encode([strength])[0]
        count = min(max(_WORK // data.size, _LEAST_DRAWS), draws)
        parts = np.array_split(held, -(-len(interventions) // _AT_ONCE), axis=1)
        rng, readings, found = np.random.default_rng(self.analysis.seed), self.effects.readings, []
        for picks in self.samples[:: len(self.samples) // count][:count]:
            mechanisms = self.search.mechanisms.of_graph(self.search.families.graph(picks))
            found.append(np.vstack([shifts(data, mechanisms, readings, p, rng) for p in parts]))
        return np.array(found)

    def findings(self, graph: nx.DiGraph) -> list[Finding]:
        if not nx.is_directed_acyclic_graph(graph) or self.data.rescored:
            return super().findings(graph)
        search, families = self.search, checks.families_of(graph, self.data.names)
        unseen = partial(checks.unseen_shifts, search.mechanisms, families, self.analysis)
        # Where conditions have offsets, a miss need not be the graph's fault.
        missed = Verdict.INCONCLUSIVE if search.offsets.size else Verdict.REFUTED
        return [
            (missed, held_out(self.analysis, graph, unseen)),
            (Verdict.REFUTED, checks.rivals(search, families)),
            (Verdict.UNSTABLE, checks.stability(search.mechanisms, families, self.analysis.seed)),
        ]
