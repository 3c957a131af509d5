"""The Lab's panel for laws: measure, type a law, look at its residuals, and refine it."""

from collections.abc import Mapping
from dataclasses import asdict, astuple
from typing import Any

import numpy as np
import pandas as pd

from workbench.core.errors import InputError, require_choice, require_count
from workbench.core.hypothesis import Hypothesis
from workbench.core.records import GeneratorType, Verdict
from workbench.envs.law_ranges import draw_points
from workbench.envs.law_system import MAX_POINTS, measure
from workbench.expressions.evaluation import Array
from workbench.expressions.writing import format_expression
from workbench.laws.claim import LawClaim
from workbench.laws.display import shown_comparison, shown_parameters
from workbench.laws.fitting.uncertainty import Uncertainty
from workbench.laws.investigation import LawRun
from workbench.laws.noise import relative_residuals
from workbench.laws.plots import plot_fit
from workbench.laws.readings import CHANNEL, Readings
from workbench.laws.rival_plot import spans_decades
from workbench.laws.wording import percent
from workbench.widgets.lab import Lab
from workbench.widgets.plots import thinned
from workbench.widgets.view import action, figure_picture, table_picture

LAWS_SHOWN = 12


class LawsLab(Lab):
    """`investigation` holds the measurements and every law that was tried."""

    assets = ("plots", "lab", "laws_lab")
    component = "lawsLab"
    investigation: LawRun

    @property
    def law(self) -> Any:
        """The law on show, as a sympy expression, or None."""
        return self.investigation.law

    @property
    def finished(self) -> bool:
        return bool(self.recorded("reveal"))

    @action("Measuring")
    def measure(self, x_values: Any) -> pd.DataFrame:
        """Take a reading at each point: a DataFrame, or a mapping from inputs to values."""
        return self.perform(measure(x_values)).rows

    @action("Measuring")
    def sweep(self, name: str, others: Mapping[str, float], points: int = 10) -> pd.DataFrame:
        """Step one input across its range, holding the others at the given values."""
        ranges = self.investigation.briefing.settings
        require_choice("input", name, ranges)
        steps = np.linspace(0, 1, require_count("The number of points", points, 2, MAX_POINTS))
        return self.perform(
            measure({**others, name: ranges[name].at(steps)}), f"Sweep {name}."
        ).rows

    @action("Measuring")
    def cover(self, points: int = 20) -> pd.DataFrame:
        """Spread measurements over the whole range."""
        count = require_count("The number of points", points, 1, MAX_POINTS)
        state = self.investigation.state
        spread = draw_points(state.briefing.settings, count, state.rng())
        return self.perform(measure(spread), "Cover the range.").rows

    @action("Fitting the law")
    def fit(self, formula: str) -> Hypothesis[LawClaim]:
        """Put a law forward. Names that are not inputs are constants, and are fitted.

        A law that was fitted before is shown again with its verdict, unless there are new readings.
        """
        self.require_open()
        run = self.investigation
        earlier = run.hypothesis
        if proposed := run.already_fitted(formula):
            run.record(proposed)
        else:
            proposed = run.propose(formula, refines=earlier.id if earlier else None)
        self.record("fit", formula=formula)
        self.refresh()
        return proposed

    @action("The scientist is thinking")
    def step(self, scientist: str | None = None) -> bool:
        """Let a scientist run one experiment. Its law is listed, and yours stays on show."""
        run = self.investigation
        shown = run.hypothesis
        try:
            return super().step(scientist)
        finally:
            if shown and shown.generator_type is GeneratorType.HUMAN:
                run.record(shown)
                self.refresh()

    @action("Comparing the laws")
    def compare(self) -> pd.DataFrame:
        """Rank the forms that were typed, fitted to all readings so far. See `LawRun.compare`.

        The search's law is left out while a world's is hidden, since it may be the answer.
        """
        self._required()
        run = self.investigation
        table = run.compare(search=not self._hidden)
        values = {
            curve.model.name: ", ".join(
                f"{row.parameter} = {row.value}" + ("" if row[3] == "0" else f" ± {row[3]}")
                for row in shown_parameters(
                    Uncertainty(curve, True, profiled=False).parameters
                ).itertuples()
            )
            for curve in run.rival_fits(search=not self._hidden)
        }
        shown = shown_comparison(table).drop(columns="law")
        shown["parameters"] = shown["form"].map(values)
        self.record("compare", of=self._stage, header=list(shown), rows=shown.to_numpy())
        self.refresh()
        return table

    @property
    def _hidden(self) -> bool:
        return self.investigation.truth is not None and not self.finished

    @property
    def _stage(self) -> list[int]:
        """Changes with each experiment and each fit, after which a comparison is out of date."""
        return [len(self.investigation.trials), len(self.recorded("fit"))]

    @action("Reviewing the law")
    def review(self, formula: str | None = None) -> Hypothesis[LawClaim]:
        """Have a formula, or the law on show, judged. Fresh measurements use the budget."""
        self.require_open()
        self._put_on_show(formula)
        judged = self.investigation.test(self._required(), discreet=self._hidden)
        self.record("experiment", trial=len(self.investigation.trials) - 1)
        self.refresh()
        return judged

    @action("Scoring the law")
    def reveal(self, formula: str | None = None) -> None:
        """Show a world's hidden law, and mark a formula or the law on show. This ends the game."""
        self.require_open()
        self._put_on_show(formula)
        self._required()
        if (score := self.investigation.score) is None:
            raise InputError("Your own system has no hidden law to reveal. Ask for a review.")
        self.record("reveal", **asdict(score))
        self.refresh()

    def _put_on_show(self, formula: str | None) -> None:
        shown = self.investigation.hypothesis
        if (
            formula
            and formula.strip()
            and not (shown and self.investigation.typed(shown) == formula)
        ):
            self.fit(formula)

    def _required(self) -> Hypothesis[LawClaim]:
        if (hypothesis := self.investigation.hypothesis) is None:
            raise InputError("There is no law yet. Type one, and fit it.")
        return hypothesis

    def describe(self) -> dict[str, Any]:
        run, briefing = self.investigation, self.investigation.briefing
        readings = Readings.of(briefing, [run.data])
        latest: dict[tuple[str, ...], Hypothesis[LawClaim]] = {}
        for _, each in run.history[::-1]:  # a refit that changes no digit on show is the same row
            form = run.typed(each) if each.generator_type is GeneratorType.HUMAN else ""
            latest.setdefault((each.proposer, each.claim.statement(), form), each)
        tried = list(latest.values())[:LAWS_SHOWN]
        typed = self.recorded("fit")[-1:]
        compared = [e.state for e in self.recorded("compare")[-1:] if e.state["of"] == self._stage]
        own = bool(
            tried and tried[0].generator_type is GeneratorType.HUMAN and len(readings.usable)
        )
        revealed = [
            event.state | {"truth": format_expression(run.truth, 6)}
            for event in self.recorded("reveal")
        ]
        return super().describe() | {
            "target": briefing.target,
            "inputs": [
                {"name": name, "middle": float(f"{span.at(np.array(0.5)):.3g}")}
                | {"limits": astuple(briefing.limits[name])[:2]}
                for name, span in briefing.settings.items()
            ],
            "arguments": [
                {"name": n, "wanted": (s.low, s.high)} for n, s in briefing.inputs.items()
            ],
            "apparatus": briefing.apparatus and briefing.apparatus.description.replace("`", ""),
            "ignored": run.ignored_settings,
            "typed": typed[0].state["formula"] if typed else "",
            "laws": [
                _summary(run, each, readings.usable) | {"typed": run.typed(each)} for each in tried
            ],
            "parameters": shown_parameters(run.parameters).to_numpy() if own else [],
            "doubts": run.doubts if own else [],
            "comparison": compared[0] if compared else None,
            "checks": [] if tried and run.outdated(tried[0]) else run.checks.to_dict("records"),
            "has_truth": run.truth is not None,
            "revealed": revealed[0] if revealed else None,
            "silent": len(readings) - len(readings.usable),
            "experiment": self._experiment(),
            "fit": self._fit(readings.usable),
        }

    def _experiment(self) -> dict[str, Any] | None:
        """The experiment on show: its rows, and a plot along each input that it varied."""
        if self.inspected is None:
            return None
        briefing, law = self.investigation.briefing, self.law
        rows = thinned(self.investigation.trials[self.inspected].rows)
        varied = [name for name in briefing.settings if rows[name].nunique() > 1]
        read = rows.columns.drop(list(briefing.settings))
        plots = [_scatter(name, rows[name], read[-1], rows[read[-1]]) for name in varied]
        if len(varied) == 1 and law is not None:
            (name,) = varied
            space = np.geomspace if plots[0]["log_x"] else np.linspace
            along = space(rows[name].min(), rows[name].max(), 120)
            held = {
                n: np.full(120, value) for n, value in rows[list(briefing.settings)].iloc[0].items()
            }
            points = held | {name: along, CHANNEL: np.full(120, len(read))}
            plots[0]["curve"] = np.column_stack([along, self.investigation.expected(points)])
        return {"plots": plots, "header": list(rows), "rows": rows.head(60).to_numpy()}

    def _fit(self, readings: Readings) -> list[dict[str, Any]]:
        if self.law is None or not len(readings):
            return []
        briefing = self.investigation.briefing
        target = "reading" if briefing.apparatus else briefing.target
        predicted = self.investigation.expected(readings.points)
        errors = np.round(100 * relative_residuals(readings.y, predicted), 7)
        ends = [[readings.y.min()] * 2, [readings.y.max()] * 2]
        return [
            _scatter(f"predicted {target}", predicted, f"measured {target}", readings.y)
            | {"curve": ends},
            *(
                _scatter(name, x, "residual, %", errors)
                | {"curve": [[x.min(), 0], [x.max(), 0]], "log_y": False}
                for name, x in readings.points.items()
                if name != CHANNEL or np.ptp(x)
            ),
        ]

    def summary(self) -> str:
        latest = self.investigation.hypothesis
        return super().summary() + (f", {latest.claim.statement()}" if latest else "")

    def picture(self) -> dict[str, str]:
        run = self.investigation
        if run.law is not None and len(Readings.of(run.briefing, [run.data]).usable):
            return figure_picture(plot_fit(run))
        spans = [(name, f"{s.low:g}", f"{s.high:g}") for name, s in run.briefing.inputs.items()]
        return table_picture(
            f"Find the law for {run.briefing.target}", ["input", "from", "to"], spans
        )


def _summary(run: LawRun, hypothesis: Hypothesis[LawClaim], readings: Readings) -> dict[str, Any]:
    law, error = hypothesis.claim.law, ""
    if len(readings):
        errors = np.abs(relative_residuals(readings.y, run.expected(readings.points, hypothesis)))
        error = percent(float(np.median(np.nan_to_num(errors, nan=1e9))))
    outdated = run.outdated(hypothesis)
    return {
        "outdated": outdated,
        "statement": hypothesis.claim.statement(),
        "formula": format_expression(law),
        "by": hypothesis.proposer,
        "yours": hypothesis.generator_type is GeneratorType.HUMAN,
        "error": error,
        "verdict": Verdict.UNTESTED if outdated else hypothesis.verdict,
        "reason": hypothesis.reason,
    }


def _scatter(across: str, x: Array, up: str, y: Array) -> dict[str, Any]:
    points = pd.DataFrame({"x": np.asarray(x), "y": np.asarray(y)})
    shown = thinned(points[np.isfinite(points).all(axis=1)]).to_numpy()
    logs = {"log_x": spans_decades(shown[:, 0]), "log_y": spans_decades(shown[:, 1])}
    return {"x": across, "y": up, "points": shown, **logs}
