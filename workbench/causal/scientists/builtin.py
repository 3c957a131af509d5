"""The built-in scientists. They learn alike, and differ only in their experiments."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import astuple

import networkx as nx
import numpy as np
import pandas as pd

from workbench.causal.claim import REFUTED_IF, GraphClaim
from workbench.causal.courses.steps import LEAST_STEPS
from workbench.causal.data.reading import read_study
from workbench.causal.data.roles import Roles
from workbench.causal.inference.analysis import Analysis
from workbench.causal.inference.model import CausalModel
from workbench.causal.inference.unexplained import unexplained_in
from workbench.causal.scientists.planning import plan_targets
from workbench.causal.select import choose_learner
from workbench.core.budget import Budget, Cost
from workbench.core.hypothesis import Hypothesis
from workbench.core.loop import Plan, Scientist, State
from workbench.core.text import counted
from workbench.envs.causal_system import (
    TIME,
    CausalBriefing,
    clamps_of,
    intervene,
    observe,
    time_course,
)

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
    """A course counts once the courses have steps enough to learn from."""
    steps = sum(len(trial.request.arguments.get("times", [0])) - 1 for trial in state.trials)
    timed = steps >= LEAST_STEPS
    trials = [t for t in state.trials if timed or "times" not in t.request.arguments]
    sizes = [len(trial.rows) for trial in trials]
    if sum(sizes) < LEAST_ROWS:
        return None
    clamps, exact = [clamps_of(t.request) for t in trials], state.briefing.exact_clamps
    parts = [t.rows.assign(**clamps_of(t.request)) if exact else t.rows for t in trials]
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
        tables="\0trial",
        variables=state.briefing.variables,
        depth=False,
        time=TIME if timed else False,
        interventions="hard" if held else "auto",
    )
    hidden_causes = state.briefing.hidden_causes
    return choose_learner(Analysis(read_study(table, roles), {}, hidden_causes, seed=state.seed))


def answer_of(state: CausalState, model: CausalModel) -> nx.DiGraph:
    """The network with its loops, where the system may have any, and otherwise one DAG."""
    return model.answer if state.briefing.loops else model.graph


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
    why = f"The best of a plan for the {counted(left, 'intervention')} left."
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
    """Observes a little, then spreads the remaining rows over its interventions.

    With `times`, it asks for each intervention as a time course that is read at those times.
    """

    name = "learner"

    def __init__(self, times: Sequence[float] = ()) -> None:
        self._times = list(times)

    def next_experiment(self, state: CausalState) -> Plan | None:
        interventions, rows = left_of(state)
        if not rows:
            return None
        if not interventions:
            return Plan(observe(rows), "No interventions are left.")
        if not state.trials:
            first = min(max(round(self.baseline_share(state) * rows), 2 * LEAST_ROWS), rows)
            return Plan(observe(first), "A baseline to compare interventions with.")
        share = min(max(rows // interventions, LEAST_ROWS, len(self._times)), rows)
        plan = self.intervention(state, share)
        if plan and self._times and share >= len(self._times):
            request = time_course(clamps_of(plan.request), self._times, share // len(self._times))
            return Plan(request, plan.why)
        return plan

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
            f"{model.expected_errors:.1f} of its edges and absences are expected to be wrong."
        )
        return Hypothesis(
            GraphClaim.of(answer_of(state, model)), rationale=rationale, refuted_if=REFUTED_IF
        )


class Bayes(Learner):
    """Makes the experiment with the most expected information, and stops once it is sure."""

    name = "bayes"

    def __init__(self, stop_early: bool = True, times: Sequence[float] = ()) -> None:
        super().__init__(times)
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
    """Each cause must have been set. A variable with no known edge may act only when pushed, as any
    may in a system with loops.
    """
    graph = model.graph
    untried = set(state.briefing.bounds) & set(model.study.columns) - set(model.study.design.causes)
    ends = {name for name in untried if graph.in_degree(name) and not graph.out_degree(name)}
    return (
        model.expected_errors < _SURE
        and not unexplained_in(model.analysis, graph)
        and not (untried if state.briefing.loops else untried - ends)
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


SCIENTISTS: dict[str, Callable[..., Scientist]] = {
    "bayes": Bayes,
    "random": Random,
    "round_robin": RoundRobin,
    "observer": Observer,
}
