"""The causal game behind Gymnasium's interface. Importing this registers it."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import networkx as nx
import numpy as np
from gymnasium import spaces

from workbench.core.errors import InputError, require_choice, require_count
from workbench.envs import causal_quiz
from workbench.envs.causal_system import intervene, observe
from workbench.envs.causal_world import CausalWorld
from workbench.graphs.scoring import compare_graphs

ID = "workbench/CausalWorld-v0"
_LARGEST = 1e6
Parts = dict[str, Any]


class CausalGym(gymnasium.Env[Parts, Parts]):
    """Each episode is a new world. `envs.gym_env` makes one, and docs/worlds.md has its spaces."""

    def __init__(self, turns: int = 40, render_mode: None = None, **options: Any) -> None:
        if "seed" in options:
            raise InputError("Each episode has a seed of its own. Pass it to reset(seed=).")
        self._options, self._turns = options, require_count("turns", turns, 1)
        self.world = CausalWorld(**options)
        size, rows = len(self.world.variables), self.world.budget.samples
        if not rows:
            raise InputError("An observation holds every row, so give the budget a number of rows.")
        table, quiz = (rows, size), (causal_quiz.QUESTIONS, size)
        self._observed = spaces.Dict(
            rows=_numbers(table),
            recorded=spaces.MultiBinary(table),
            clamped=spaces.MultiBinary(table),
            experiment=spaces.Box(0, turns, (rows,), np.int64),
            settable=spaces.MultiBinary(size),
            bounds=_numbers((size, 2)),
            remaining=spaces.Box(0, max(turns, rows), (3,), np.int64),
            quiz_targets=spaces.MultiBinary(quiz),
            quiz_values=_numbers(quiz),
        )
        self._offered = spaces.Dict(
            submit=spaces.Discrete(2),
            targets=spaces.MultiBinary(size),
            values=spaces.Box(-1, 1, (size,), np.float64),
            rows=spaces.Discrete(rows, start=1),
            edges=spaces.Box(0, 1, (size, size), np.float64),
            changes=_numbers(quiz),
        )
        self.observation_space, self.action_space = self._observed, self._offered
        self._over = True

    def reset(
        self, *, seed: int | None = None, options: Parts | None = None
    ) -> tuple[Parts, Parts]:
        super().reset(seed=seed)
        drawn = int(self.np_random.integers(10**12)) if seed is None else seed
        world = self.world = CausalWorld(seed=drawn, **self._options)
        self._seen = {k: np.zeros(s.shape or (), s.dtype) for k, s in self._observed.items()}
        self._seen["settable"][:] = [name in world.bounds for name in world.variables]
        self._seen["bounds"][:] = [world.bounds.get(name, (0, 0)) for name in world.variables]
        self._turn, self._over = 0, False
        self._edges: Any = None
        briefing = world.briefing
        told = {"variables": world.variables, "max_targets": briefing.max_targets}
        return self._observation(), told | {"about": briefing.about, "loops": briefing.loops}

    def step(self, action: Parts) -> tuple[Parts, float, bool, bool, Parts]:
        if self._over:
            raise InputError("No episode is under way. Call reset.")
        action = self._filled(action)
        if self._edges is not None:
            return self._end(self._edges, action["changes"], truncated=False)
        self._turn += 1
        info: Parts = {}
        if action["submit"]:
            self._edges = action["edges"]
            for number, clamps in enumerate(self._questions()):
                places = list(map(self.world.variables.index, clamps))
                self._seen["quiz_targets"][number, places] = 1
                self._seen["quiz_values"][number, places] = list(clamps.values())
            return self._observation(), 0.0, False, False, info
        try:
            self._experiment(action)
        except InputError as error:
            info["refused"] = str(error)
        if self._turn == self._turns:
            return self._end(action["edges"], 0 * action["changes"], truncated=True)
        return self._observation(), 0.0, False, False, info

    def _filled(self, action: Parts) -> Parts:
        """A part that is left out is zero, or one row."""
        if not isinstance(action, Mapping):
            raise InputError(f"An action is a dictionary, such as {{'rows': 10}}, not {action!r}.")
        for name in action:
            require_choice("part of an action", name, list(self._offered))
        whole = {}
        for name, space in self._offered.items():
            blank = np.full(space.shape or (), int(name == "rows"))
            try:
                given = np.array(action.get(name, blank), float)
            except (TypeError, ValueError):
                given = np.array(np.nan)
            with np.errstate(invalid="ignore"):
                whole[name] = given.astype(space.dtype)
            # A cast alone would turn a target of 0.9 into none.
            if not (np.array_equal(whole[name], given) and space.contains(whole[name])):
                raise InputError(f"The action's {name} must lie in {space}.")
        return whole

    def _experiment(self, action: Parts) -> None:
        names, (low, high) = self.world.variables, self._seen["bounds"].T
        values = np.clip(low + (action["values"] + 1) / 2 * (high - low), low, high)
        clamps = {names[i]: values[i] for i in np.flatnonzero(action["targets"])}
        n, start = int(action["rows"]), self.world.spent.samples
        rows = self.world.perform(intervene(clamps, n) if clamps else observe(n)).to_numpy()
        new = slice(start, start + n)
        self._seen["rows"][new] = np.nan_to_num(rows).clip(-_LARGEST, _LARGEST)
        self._seen["recorded"][new] = np.isfinite(rows)
        self._seen["clamped"][new] = action["targets"]
        self._seen["experiment"][new] = len(self.world.history)

    def _questions(self) -> list[dict[str, float]]:
        return causal_quiz.questions(self.world.briefing, self.world.history)

    def _observation(self) -> Parts:
        left, turns = self.world.remaining, self._turns - self._turn
        interventions = turns if left.interventions is None else min(left.interventions, turns)
        self._seen["remaining"][:] = interventions, left.samples, turns
        return {name: part.copy() for name, part in self._seen.items()}

    def _end(
        self, edges: Any, changes: Any, *, truncated: bool
    ) -> tuple[Parts, float, bool, bool, Parts]:
        self._over, names, truth = True, self.world.variables, self.world.reveal()
        stated = {(names[a], names[b]): float(edges[a, b]) for a, b in np.argwhere(edges) if a != b}
        guess = nx.empty_graph(names, nx.DiGraph)
        guess.add_edges_from(edge for edge, chance in stated.items() if chance > 0.5)
        named = (dict(zip(names, row, strict=True)) for row in changes)
        predictions = list(zip(self._questions(), named, strict=False))
        found = compare_graphs(truth, guess)
        sid, aid = causal_quiz.intervention_distances(truth, guess)
        scores = {
            "shd": found.shd,
            "f1": found.f1,
            "brier": causal_quiz.brier_score(truth, stated),
            "prediction_error": causal_quiz.prediction_error(self.world, predictions),
            "sid": sid,
            "aid": aid,
        }
        reward = 1 - found.shd / max(truth.to_undirected().number_of_edges(), 1)
        return self._observation(), float(reward), not truncated, truncated, scores


def _numbers(shape: tuple[int, ...]) -> spaces.Box:
    return spaces.Box(-_LARGEST, _LARGEST, shape, np.float64)


gymnasium.register(ID, entry_point=f"{__name__}:CausalGym")
