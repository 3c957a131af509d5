"""The Lab's panel for causal systems: intervene, draw the graph, submit it."""

import math
from collections.abc import Sequence
from typing import Any

import networkx as nx
import pandas as pd

from workbench.causal.claim import GraphClaim
from workbench.core.errors import InputError
from workbench.core.hypothesis import Hypothesis
from workbench.core.loop import Plan
from workbench.core.records import GeneratorType
from workbench.core.trials import Trial
from workbench.envs.causal_system import TIME, clamps_of, intervene, observe, time_course
from workbench.graphs.layout import layered_layout
from workbench.graphs.scoring import Comparison, compare_graphs
from workbench.stats.shifts import shift_from
from workbench.widgets.editor import GraphEditor
from workbench.widgets.lab import Lab
from workbench.widgets.plots import strip
from workbench.widgets.view import View, action

MOST_IN_A_RING = 16


class CausalLab(Lab):
    """`editor` holds the person's hypothesis, and `investigation` the experiments."""

    assets = ("plots", "canvas", "drawing", "editor", "lab", "causal_lab")
    component = "causalLab"

    def prepare(self) -> dict[str, View]:
        self.editor = GraphEditor(
            _unlinked(self.world.briefing.variables),
            fixed=True,
            loops=self.world.briefing.loops,
            ledger=self.run.ledger,
            name=f"{self.run.name}/editor",
        )
        if self.finished:
            self.editor.pin_reference(self.investigation.truth)
        return {"editor": self.editor}

    @property
    def graph(self) -> nx.DiGraph:
        """The hypothesis as it is drawn now."""
        return self.editor.graph

    @property
    def submitted(self) -> Hypothesis[GraphClaim] | None:
        latest = (event.state["hypothesis"] for event in self.recorded("submit")[-1:])
        return next(iter(self.run.ledger.hypotheses(latest)), None)

    @property
    def finished(self) -> bool:
        return bool(self.recorded("submit")) and self.investigation.truth is not None

    @property
    def score(self) -> Comparison | None:
        """The submitted graph against the truth, where there is one."""
        submitted = self.submitted
        if submitted is None or not self.finished:
            return None
        return compare_graphs(self.investigation.truth, submitted.claim.graph)

    @action("Running the experiment")
    def experiment(
        self,
        node: str | None = None,
        value: float | None = None,
        rows: int = 10,
        times: Sequence[float] = (),
    ) -> pd.DataFrame:
        """Hold `node` at `value` and draw rows. Without a node, only observe.

        With `times`, it is a time course, with that many rows at each time.
        """
        clamps: dict[str, Any] = {node: value} if node else {}
        if len(times):
            return self.perform(time_course(clamps, times, rows)).rows
        return self.perform(intervene(clamps, rows) if clamps else observe(rows)).rows

    @action("Looking for the most informative experiment")
    def hint(self) -> Plan:
        """The experiment that would teach most, and why. It is not run and costs nothing."""
        self.require_open()
        plan: Plan = self.investigation.hint()
        node, value = next(iter(clamps_of(plan.request).items()), ("", None))
        self.record(
            "hint",
            after=len(self.investigation.trials),
            experiment=self.world.briefing.describe(plan.request),
            node=node,
            value=value,
            rows=plan.request.arguments["n"],
            why=plan.why,
        )
        self.refresh()
        return plan

    @action()
    def adopt(self) -> None:
        """Copy the graph that a scientist last proposed into the editor."""
        self.require_open()
        advice = self._advice()
        if advice is None:
            raise InputError("No scientist has proposed a graph yet. Let one take a step.")
        with self.editor.one_edit("adopt"):
            self.editor.graph = advice.claim.graph
            self.editor.arrange()

    @action("Judging the graph")
    def submit(self) -> Hypothesis[GraphClaim]:
        """Have the drawn graph judged. In a world, this shows the truth and ends the game."""
        self.require_open()
        run = self.investigation
        judged: Hypothesis[GraphClaim] = run.test(run.propose(GraphClaim.of(self.graph)))
        self.record("submit", hypothesis=judged.id, after=len(run.trials))
        if run.truth is not None:
            self.editor.pin_reference(run.truth)
            self.editor.positions = layered_layout(nx.compose(run.truth, self.graph))
        self.refresh()
        return judged

    def describe(self) -> dict[str, Any]:
        trials, shown = self.investigation.trials, self.inspected
        hints = [event.state for event in self.recorded("hint")[-1:]]
        advice, submitted, score = self._advice(), self.submitted, self.score
        fates = ("correct", "missing", "extra", "reversed")
        return super().describe() | {
            "bounds": list(self.world.briefing.bounds.items()),
            "longest_course": self.world.briefing.longest_course,
            "panels": [] if shown is None else self._panels(trials[shown]),
            "hint": next((hint for hint in hints if hint["after"] == len(trials)), None),
            "advice": advice and {"by": advice.proposer, "edges": len(advice.claim.edges)},
            "has_truth": self.investigation.truth is not None,
            "loops": self.world.briefing.loops,
            "result": submitted and self._result(submitted),
            "score": score and {"shd": score.shd} | {f: len(getattr(score, f)) for f in fates},
        }

    def summary(self) -> str:
        return super().summary() + (f", SHD {score.shd}" if (score := self.score) else "")

    def picture(self) -> dict[str, str]:
        return self.editor.picture()

    def _result(self, submitted: Hypothesis[GraphClaim]) -> dict[str, Any]:
        """The verdict, with the graph and the number of experiments that it holds for."""
        return {
            "verdict": submitted.verdict,
            "reason": submitted.reason,
            "edges": submitted.claim.edges,
            "after": self.recorded("submit")[-1].state.get("after"),
        }

    def _advice(self) -> Hypothesis[GraphClaim] | None:
        proposed = (hypothesis for _, hypothesis in reversed(self.investigation.history))
        return next((h for h in proposed if h.generator_type != GeneratorType.HUMAN), None)

    def _panels(self, trial: Trial) -> list[dict[str, Any]]:
        """Each variable in this experiment, beside all the rows that were only observed."""
        clamps = clamps_of(trial.request)
        observed = [t.rows for t in self.investigation.trials if not clamps_of(t.request)]
        baseline = pd.concat(observed) if observed else trial.rows[:0]
        panels = []
        timed = "times" in trial.request.arguments
        latest = trial.rows[trial.rows[TIME] == trial.rows[TIME].max()] if timed else trial.rows
        for name in self.world.briefing.variables:
            strips = [strip("baseline", baseline[name], hollow=True)]
            strips += [strip("experiment", latest[name])] if clamps else []
            shift = shift_from(baseline[name], latest[name]) if clamps else None
            course = trial.rows.groupby(TIME)[name].mean() if timed else pd.Series()
            panels.append(
                {
                    "title": name,
                    "strips": strips,
                    "course": list(course.items()),
                    "set": name in clamps,
                    "shift": shift and shift.size,
                    "moved": bool(shift and shift.clear and name not in clamps),
                }
            )
        return panels


def _unlinked(variables: tuple[str, ...]) -> nx.DiGraph:
    """The variables in a ring, where no edge will hide behind a node; too many go in a grid."""
    graph = nx.empty_graph(variables, nx.DiGraph)
    radius = max(1.7, len(graph) / 5)
    for number, name in enumerate(variables if len(graph) <= MOST_IN_A_RING else ()):
        angle = 2 * math.pi * number / len(graph)
        x, y = 1.05 * radius * math.sin(angle), -radius * math.cos(angle)
        graph.nodes[name].update(x=round(x, 3), y=round(y, 3))
    return graph
