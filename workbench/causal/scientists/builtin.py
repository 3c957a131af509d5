"""The built-in scientists. They learn alike, and differ only in their experiments."""

import threading
from collections.abc import Callable
from dataclasses import astuple
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from workbench.causal.claim import REFUTED_IF, GraphClaim
from workbench.causal.data.roles import Roles
from workbench.causal.data.study import read_study
from workbench.causal.inference.model import CausalModel
from workbench.causal.scientists.planning import plan_targets
from workbench.core.budget import Budget, Cost
from workbench.core.hypothesis import Hypothesis
from workbench.core.loop import Plan, Scientist, State
from workbench.envs.causal_system import CausalBriefing, clamps_of, intervene, observe

CausalState = State[CausalBriefing]
LEAST_ROWS = 5
_BASELINE_SHARE = 0.15
_JOINT_BASELINE_SHARE = 0.5
"""A large push shows in few rows, and a row says nothing of the causes of what it holds."""
_SURE = 0.1
"""The expected SHD below which the Bayesian scientist stops."""

_latest = threading.local()


def table_of(state: CausalState, label: str = "intervened") -> pd.DataFrame:
    """Every row so far, with the column that `learn_graph` takes."""
    parts = [t.rows.assign(**{label: ";".join(clamps_of(t.request))}) for t in state.trials]
    empty = pd.DataFrame(columns=[*state.briefing.variables, label])
    return pd.concat(parts, ignore_index=True) if parts else empty


def model_of(state: CausalState) -> CausalModel | None:
    """The posterior given all the trials, or None while there is too little to learn from."""
    key = (state.seed, [trial.evidence for trial in state.trials])
    if getattr(_latest, "key", None) != key:  # a step asks twice: for its answer and its next move
        _latest.key, _latest.model = key, _fit(state)
    model: CausalModel | None = _latest.model
    return model


def _fit(state: CausalState) -> CausalModel | None:
    sizes = [len(trial.rows) for trial in state.trials]
    if sum(sizes) < LEAST_ROWS:
        return None
    clamps, exact = [clamps_of(t.request) for t in state.trials], state.briefing.exact_clamps
    parts = [t.rows.assign(**clamps_of(t.request)) if exact else t.rows for t in state.trials]
    table = pd.concat(parts, ignore_index=True)
    if not ((table.nunique() > 1) & (table.count() >= 3)).any():
        return None
    held = all(
        np.allclose(rows[node].dropna(), value)
        for rows, own in zip(parts, clamps, strict=True)
        for node, value in own.items()
    )
    numbers = np.repeat(range(len(sizes)), sizes)
    labels = [{f"{node}={value:.6g}": node for node, value in own.items()} for own in clamps]
    table = table.assign(**{"\0targets": [tuple(labels[i]) for i in numbers], "\0trial": numbers})
    roles = Roles(
        "\0targets",
        targets={label: node for own in labels for label, node in own.items()},
        batch=("\0trial",),
        variables=state.briefing.variables,
        depth=False,
        time=False,
        interventions="hard" if held else "auto",
    )
    return CausalModel(read_study(table, roles), seed=state.seed)


def answer_of(state: CausalState, model: CausalModel) -> nx.DiGraph:
    """The network with its loops, where the system may have any, and otherwise one DAG."""
    graph, edges = model.graph, model.network.edges
    if state.briefing.loops:
        graph.add_edges_from(
            edges.loc[edges.kind == "loop", ["cause", "effect"]].to_numpy().tolist()
        )
    return graph


def best_experiment(state: CausalState, rows: int) -> Plan:
    """The most informative intervention, or a first look if nothing is known yet."""
    model = model_of(state)
    bounds = state.briefing.bounds
    if model is None or not set(bounds) & set(model.study.columns):
        return Plan(observe(rows), "Too little is known yet: see how the system behaves untouched.")
    if _needs_joint(state):
        return _joint_experiment(state, model, rows)
    best = model.next_experiments(1, manipulable=bounds, rows=rows).iloc[0]
    request = intervene({best["variable"]: float(best["value"])}, rows)
    return Plan(request, f"{best['why']} Expected gain: {best['bits']:.1f} bits.")


def _needs_joint(state: CausalState) -> bool:
    briefing, allowed = state.briefing, state.budget.interventions
    return briefing.max_targets > 1 and allowed is not None and allowed < len(briefing.bounds)


def _joint_experiment(state: CausalState, model: CausalModel, rows: int) -> Plan:
    """Each target goes to the end of its range that is farther from where it has been so far."""
    briefing, done = state.briefing, [list(clamps_of(trial.request)) for trial in state.trials]
    left = max(left_of(state)[0], 1)
    targets, pairs = plan_targets(model, list(briefing.bounds), done, briefing.max_targets, left)
    seen = pd.concat(trial.rows for trial in state.trials).mean()
    clamps = {n: max(briefing.bounds[n], key=lambda end: abs(end - seen[n])) for n in targets}
    about = ", ".join(f"{a}–{b}" for a, b in pairs)
    why = f"The best of the {left} intervention(s) that are left, planned together."
    return Plan(intervene(clamps, rows), f"Tells most about {about}. {why}" if about else why)


def left_of(state: CausalState) -> tuple[int, int]:
    """The interventions and rows still to plan for. An unlimited budget is used in moderation."""
    size, budget = len(state.briefing.variables), state.budget
    interventions = 2 * size if budget.interventions is None else budget.interventions
    samples = 50 * (interventions + 2) if budget.samples is None else budget.samples
    costs = [state.briefing.cost(trial.request) for trial in state.trials]
    planned = Budget(interventions, samples).less(sum(costs, Cost()))
    limits = zip(astuple(planned), astuple(state.remaining), strict=True)
    left = [own if limit is None else min(own, limit) for own, limit in limits]
    return left[0], left[1]


class Learner:
    """Observes a little, then spreads the remaining rows over its interventions."""

    name = "learner"

    def next_experiment(self, state: CausalState) -> Plan | None:
        interventions, rows = left_of(state)
        if not rows:
            return None
        if not interventions:
            return Plan(observe(rows), "No interventions are left.")
        if not state.trials:
            first = min(max(round(self.baseline_share(state) * rows), 2 * LEAST_ROWS), rows)
            return Plan(observe(first), "A baseline to compare interventions with.")
        return self.intervention(state, min(max(rows // interventions, LEAST_ROWS), rows))

    def baseline_share(self, state: CausalState) -> float:
        return _BASELINE_SHARE

    def intervention(self, state: CausalState, rows: int) -> Plan | None:
        raise NotImplementedError

    def hypothesis(self, state: CausalState) -> Hypothesis[GraphClaim] | None:
        model = model_of(state)
        if model is None:
            return None
        rationale = (
            f"The most probable graph given {model.study.rows:,} rows. About "
            f"{model.expected_errors:.1f} of its pairs are expected to be wrong."
        )
        return Hypothesis(
            GraphClaim.of(answer_of(state, model)), rationale=rationale, refuted_if=REFUTED_IF
        )


class Bayes(Learner):
    """Makes the experiment with the most expected information, and stops once it is sure."""

    name = "bayes"

    def __init__(self, stop_early: bool = True) -> None:
        self._stop_early = stop_early

    def baseline_share(self, state: CausalState) -> float:
        return _JOINT_BASELINE_SHARE if _needs_joint(state) else _BASELINE_SHARE

    def intervention(self, state: CausalState, rows: int) -> Plan | None:
        model = model_of(state)
        # A graph that has faced only one or two interventions has hardly been tested.
        tested = sum(bool(clamps_of(trial.request)) for trial in state.trials) >= 3
        if self._stop_early and tested and model and _is_sure(state, model):
            return None
        return best_experiment(state, rows)


def _is_sure(state: CausalState, model: CausalModel) -> bool:
    """A variable with no known edge may act only when pushed, as any may in a system with loops."""
    graph = model.graph
    untried = set(state.briefing.bounds) & set(model.study.columns) - set(model.study.design.causes)
    return (
        model.levels.footing == "confirmed"
        and model.expected_errors < _SURE
        and not model.unexplained_in(graph)
        and not any(state.briefing.loops or not graph.degree(name) for name in untried)
    )


class Random(Learner):
    """Draws the variable, and its value within bounds, at random."""

    name = "random"

    def intervention(self, state: CausalState, rows: int) -> Plan | None:
        rng, bounds = state.rng(), state.briefing.bounds
        node = list(bounds)[rng.integers(len(bounds))]
        return Plan(intervene({node: rng.uniform(*bounds[node])}, rows), "Drawn at random.")


class RoundRobin(Learner):
    """Takes the variables in turn: first to their upper bounds, then to their lower."""

    name = "round_robin"

    def intervention(self, state: CausalState, rows: int) -> Plan | None:
        bounds = state.briefing.bounds
        lap, place = divmod(sum(bool(clamps_of(t.request)) for t in state.trials), len(bounds))
        node = list(bounds)[place]
        return Plan(intervene({node: bounds[node][1 - lap % 2]}, rows), "Its turn.")


class Observer(Learner):
    """Never intervenes."""

    name = "observer"

    def intervention(self, state: CausalState, rows: int) -> Plan | None:
        left = left_of(state)[1]
        return Plan(observe(min(max(2 * rows, left // 3), left)), "It only watches.")


def _model_scientist(**options: Any) -> Any:
    from workbench.causal.scientists.language_model import model_scientist

    return model_scientist(**options)


SCIENTISTS: dict[str, Callable[..., Scientist]] = {
    "bayes": Bayes,
    "random": Random,
    "round_robin": RoundRobin,
    "observer": Observer,
    "llm": _model_scientist,
}
