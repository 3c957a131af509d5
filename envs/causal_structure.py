"""What the higher levels add to a drawn model: weak and cancelling edges, loops and selection.

Each is put only where an experiment could expose it, so a graph may have room for fewer than were
asked for.
"""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import networkx as nx
import numpy as np
from numpy.random import Generator
from scipy.special import expit

from workbench.envs.causal_levels import Difficulty
from workbench.envs.causal_model import MIN_EDGE_SIGNAL, PILOT_ROWS, Node, simulate
from workbench.envs.mechanisms import MAX_PARENTS, Array, Function

Pair = tuple[int, int]
WEAK_EDGE_SIGNAL = 0.1
"""The variance that a weak edge adds, over that of the noise: a partial correlation of 0.3."""
_FEEDBACK = 0.6
_MOST_SWEEPS = 200
_LEAST_KEPT = 0.05
_GRID = np.linspace(-3, 3, 13)


@dataclass
class Structure:
    """Nodes in causal order, with edges that point back and a node that selects the rows."""

    nodes: list[Node]
    feedback: dict[Pair, float] = field(default_factory=dict)
    selection: tuple[int, float] | None = None
    unsettable: list[int] = field(default_factory=list)
    weak: list[Pair] = field(default_factory=list)
    cancelling: list[Pair] = field(default_factory=list)

    @property
    def graph(self) -> nx.DiGraph:
        graph = nx.empty_graph(len(self.nodes), nx.DiGraph)
        graph.add_edges_from((p, i) for i, node in enumerate(self.nodes) for p in node.parents)
        graph.add_edges_from(self.feedback)
        return graph

    def sample(
        self, n: int, rng: Generator, clamps: Mapping[int, float], shifts: Mapping[int, float]
    ) -> Array:
        """Draw `n` recorded rows."""
        if self.selection is None:
            return self.settled(n, rng, clamps, shifts)
        place, strength = self.selection
        kept = np.empty((0, len(self.nodes)))
        while len(kept) < n:
            rows = self.settled(min(3 * n + 10, 100_000), rng, clamps, shifts)
            chance = expit(strength * self.nodes[place].kind.level(rows[:, place]))
            kept = np.vstack([kept, rows[rng.random(len(rows)) < chance.clip(_LEAST_KEPT)]])
        return kept[:n]

    def settled(
        self, n: int, rng: Generator, clamps: Mapping[int, float], shifts: Mapping[int, float]
    ) -> Array:
        """Solve the equations for each row's noise, by damped fixed-point iteration."""
        pushes = np.zeros((len(self.nodes), n if self.feedback else 1))
        pushes[list(shifts), :] = np.reshape(list(shifts.values()), (-1, 1))
        start = pushes.copy()
        for _ in range(_MOST_SWEEPS if self.feedback else 0):
            rows = simulate(self.nodes, n, copy.deepcopy(rng), clamps, dict(enumerate(pushes)))
            wanted = start.copy()
            for (cause, effect), weight in self.feedback.items():
                level = self.nodes[cause].kind.level(rows[:, cause])
                wanted[effect] += weight * 2 * np.tanh(level / 2)
            if np.abs(wanted - pushes).max() < 1e-4:
                break
            pushes += 0.6 * (wanted - pushes)
        return simulate(self.nodes, n, rng, clamps, dict(enumerate(pushes)))

    def levels(self, n: int, rng: Generator, clamps: Mapping[int, float] | None = None) -> Array:
        rows = self.settled(n, rng, clamps or {}, {})
        return np.column_stack([node.kind.level(rows[:, i]) for i, node in enumerate(self.nodes)])


def complicate(
    nodes: list[Node], hidden: Sequence[int], wanted: Difficulty, rng: Generator
) -> Structure:
    """Add what `wanted` asks for. `hidden` are the places of the nodes that are not measured."""
    structure = Structure(list(nodes))
    graph = structure.graph
    confounded = [set(graph.succ[place]) for place in hidden]
    visible = [int(place) for place in rng.permutation(len(nodes)) if place not in hidden]
    # No two neighbours are unsettable, nor any child of a hidden cause, so a clamp can orient
    # every edge and tell it from confounding.
    for place in visible[:-1]:
        barred = {*structure.unsettable, *hidden}
        fair = barred.isdisjoint(nx.all_neighbors(graph, place))
        if fair and len(structure.unsettable) < wanted.unsettable:
            structure.unsettable.append(place)
    settable = [place for place in visible if place not in structure.unsettable]
    pairs = [(a, b) for a in settable for b in visible if a != b and {a, b} not in confounded]
    steps: list[tuple[int, Callable[[Structure, int, int, Generator], bool]]] = [
        (wanted.weak_edges, _add_weak_edge),
        (wanted.loops, _close_loop),
        (wanted.cancelling_edges, _add_cancelling_edge),
    ]
    for count, add in steps:
        for index in rng.permutation(len(pairs)) if count else ():
            cause, effect = pairs[index]
            count -= add(structure, cause, effect, rng)
            if not count:
                break
    if wanted.selection:  # clamping the variable ends the selection, which gives it away
        place = max(settable, key=lambda place: min(len(structure.nodes[place].parents), 2))
        structure.selection = place, wanted.selection * float(rng.choice([-1, 1]))
    return structure


def _has_room(structure: Structure, cause: int, effect: int) -> bool:
    parents = structure.nodes[effect].parents
    taken = any(effect == changed for _, changed in (*structure.weak, *structure.cancelling))
    return cause < effect and cause not in parents and 0 < len(parents) < MAX_PARENTS and not taken


def _add_weak_edge(structure: Structure, cause: int, effect: int, rng: Generator) -> bool:
    if not _has_room(structure, cause, effect):
        return False
    levels = structure.levels(PILOT_ROWS, rng)
    signal = _own_signal(structure.nodes[effect], levels, levels[:, cause])
    if signal < 1:  # the other parents all but fix this one
        return False
    slope = float(rng.choice([-1, 1]) * np.sqrt(WEAK_EDGE_SIGNAL / signal))
    _add_term(structure, cause, effect, lambda x: slope * x, levels, rng)
    structure.weak.append((cause, effect))
    return True


def _close_loop(structure: Structure, cause: int, effect: int, rng: Generator) -> bool:
    """An edge back to a parent or a grandparent. Loops share no node, which keeps them stable."""
    graph = structure.graph
    near = nx.single_source_shortest_path_length(graph, effect, 2)
    if cause < effect or cause not in near or effect in structure.unsettable:
        return False
    before = _looped(graph)
    graph.add_edge(cause, effect)
    if before & nx.descendants(graph, effect) & nx.ancestors(graph, effect) or effect in before:
        return False
    # The feedback opposes the path that it closes, so that the loop has one steady state.
    low, high = _response(structure, effect, cause, np.array([-1.0, 1.0]), rng)
    structure.feedback[cause, effect] = _FEEDBACK if high < low else -_FEEDBACK
    return True


def _add_cancelling_edge(structure: Structure, cause: int, effect: int, rng: Generator) -> bool:
    """A direct edge that takes away the whole of the effect's mean response to the cause."""
    if not _has_room(structure, cause, effect) or structure.nodes[cause].kind.whole:
        return False
    graph = structure.graph
    through = set(graph.succ[cause]) & set(graph.pred[effect]) - set(structure.unsettable)
    earlier = {changed for _, changed in structure.cancelling}
    if not through or effect in _looped(graph) or earlier & nx.descendants(graph, effect):
        return False
    response = _response(structure, cause, effect, _GRID, rng)
    levels = structure.levels(PILOT_ROWS, rng)

    def opposite(x: Array) -> Array:
        return np.asarray(-np.interp(x, _GRID, response))

    if _own_signal(structure.nodes[effect], levels, opposite(levels[:, cause])) < MIN_EDGE_SIGNAL:
        return False
    _add_term(structure, cause, effect, opposite, levels, rng)
    structure.cancelling.append((cause, effect))
    return True


def _looped(graph: nx.DiGraph) -> set[int]:
    return {n for part in nx.strongly_connected_components(graph) if len(part) > 1 for n in part}


def _response(structure: Structure, cause: int, effect: int, grid: Array, rng: Generator) -> Array:
    """The effect's mean signal with the cause held at each level, under the same noise."""
    seed, node = rng.integers(2**32), structure.nodes[effect]
    values = structure.nodes[cause].kind.value(grid, rng)
    held = (structure.levels(500, np.random.default_rng(seed), {cause: v}) for v in values)
    return np.array([node.signal(levels[:, node.parents]).mean() for levels in held])


def _own_signal(node: Node, levels: Array, term: Array) -> float:
    """The variance of a term that the node's parents do not predict, over that of its noise."""
    inputs = levels[:, node.parents]
    design = np.column_stack([np.ones(len(inputs)), inputs, np.tanh(inputs), np.abs(inputs)])
    left = term - design @ np.linalg.lstsq(design, term, rcond=1e-9)[0]
    return float(left.var() / np.mean(node.spread(inputs) ** 2))


def _add_term(
    structure: Structure, cause: int, effect: int, term: Function, levels: Array, rng: Generator
) -> None:
    """Give a node one more parent, and standardise it again."""
    old = structure.nodes[effect]
    drawn = old.level(levels, rng) + term(levels[:, cause])
    centre, size = drawn.mean(), drawn.std()
    structure.nodes[effect] = replace(
        old,
        parents=[*old.parents, cause],
        signal=lambda x: (old.signal(x[:, :-1]) + term(x[:, -1]) - centre) / size,
        spread=lambda x: old.spread(x[:, :-1]) / size,
    )
