"""The result of `fit_dynamics`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import networkx as nx
import numpy as np
import pandas as pd
import sympy

from workbench.core.errors import InputError, require_choice
from workbench.core.hypothesis import Hypothesis
from workbench.core.records import Evidence, Review
from workbench.core.text import listed
from workbench.expressions.evaluation import evaluate
from workbench.expressions.sample import Sample
from workbench.laws.claim import DynamicsClaim, as_equations
from workbench.laws.dynamics import shooting
from workbench.laws.dynamics.courses import Courses
from workbench.laws.dynamics.estimation import fit_system
from workbench.laws.dynamics.integrator import Integrator
from workbench.laws.dynamics.review import review_system
from workbench.laws.dynamics.search import search_systems
from workbench.laws.dynamics.simulation import simulate
from workbench.laws.dynamics.system import System
from workbench.laws.fitting.curve import Curve
from workbench.laws.fitting.estimation import relative
from workbench.laws.fitting.model import FittedForm, Model
from workbench.laws.table_run import TableRun
from workbench.ledger.ledger import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class FittedSystem(FittedForm):
    ledger_table = "fitted_systems"

    model: System


class DynamicsFit(TableRun[DynamicsClaim]):
    """The differential equations of a table of times, as `fit_dynamics` returns them.

    Attributes
    ----------
    laws : dict
        For each state, its rate of change as a sympy expression, with the fitted numbers.
    parameters : DataFrame
        Each constant's and each starting state's value, standard error and 95% interval.
    verdict, reason, checks
        The reviewer's finding, the states that it covers, and the checks behind it.
    courses : DataFrame
        The fitted states at each row's time, those that were not measured too.
    graph : DiGraph
        Which state or input drives which.

    Examples
    --------
    >>> import workbench as wb
    >>> frame = pd.DataFrame({"t": range(6), "x": [80.0, 40.0, 20.0, 10.0, 5.0, 2.5]})
    >>> wb.fit_dynamics(frame, form="dx/dt = -k x").laws
    {'x': -0.69314718*x}
    """

    claim_type = DynamicsClaim
    record_type = FittedSystem

    def __init__(self, run: Run, courses: Courses, rows: Evidence) -> None:
        super().__init__(run, rows)
        self._courses = courses

    @property
    def _errors(self) -> str | None:
        if self._settings.get("sigma") == "relative" and self._sample.scale is None:
            return "relative"  # some reading is zero or of another sign, so has no logarithm
        return "stated" if {"sigma", "bars"} & set(self._settings) else None

    @cached_property
    def _sample(self) -> Sample:
        courses, settings = self._courses, self._settings
        sample = courses.sample(settings["states"])
        if "bars" in settings:
            table = np.column_stack(
                [courses.columns[settings["bars"].get(n, n)] for n in courses.names]
            )
            bars = table[sample.points["row"].astype(int), sample.points["column"].astype(int)]
            return replace(sample, bars=bars, known=True)[np.isfinite(bars)]
        if settings.get("sigma") == "poisson":
            return replace(sample, counts=True, known=True)
        return (settings.get("sigma") == "relative" and relative(sample)) or sample

    @cached_property
    def _through(self) -> Integrator:
        return Integrator(self._courses)

    def _all_rows(self) -> tuple[Sample, Any]:
        return self._sample, np.ones(len(self._sample), bool)

    def _model(self, form: Any, **settings: Any) -> System:
        system = System.read_for(as_equations(form), self._courses, **settings)
        if set(system.states) & set(self._courses.columns) != set(self._settings["states"]):
            raise InputError(
                f"Rivals must explain the same readings, so give an equation for each of "
                f"{listed(self._settings['states'])}, and for no other column."
            )
        return system

    def _fit(self, model: Model) -> Curve:
        return fit_system(cast(System, model), self._courses, self._sample, self._errors)

    def _claim(self, curve: Curve) -> DynamicsClaim:
        return DynamicsClaim(formula=curve.model.format(curve.law()), shown=curve.written())

    @cached_property
    def _found(self) -> list[Curve]:
        """The search's best system and its close rivals."""
        states, inputs, effort = (self._settings[key] for key in ("states", "inputs", "effort"))
        return search_systems(self._courses, states, inputs, self._sample, self._errors, effort)

    def _search_result(self) -> tuple[Curve, Any]:
        return self._found[0], self._all_rows()[1]

    def assess(self, hypothesis: Hypothesis[DynamicsClaim], **options: Any) -> Review:
        uncertainty = self._uncertainty(hypothesis)
        named = [curve for curve in self._named_curves() if curve is not uncertainty.curve]
        searched = self._found[1:] if uncertainty.curve.model.searched else []
        return review_system(uncertainty, named, searched)

    @property
    def _curve(self) -> Curve:
        return self._latest().curve

    @property
    def laws(self) -> dict[str, sympy.Expr]:
        """A second derivative has two entries: x, whose rate is x', and x'."""
        return dict(zip(shooting.system_of(self._curve).states, self._curve.law(), strict=True))

    @property
    def forms(self) -> dict[str, sympy.Expr]:
        """The same, with names in place of the parameters. The search's are c1, c2 and so on."""
        model = shooting.system_of(self._curve)
        return dict(zip(model.states, model.symbolic, strict=True))

    @property
    def data(self) -> pd.DataFrame:
        """The rows that were used, in order of series and time."""
        return self._framed(self._courses.columns)

    @property
    def courses(self) -> pd.DataFrame:
        states = shooting.states_at(self._curve, np.arange(len(self._courses)))
        return self._framed(dict(zip(self.forms, states.T, strict=True)))

    def _framed(self, columns: Mapping[str, Any]) -> pd.DataFrame:
        courses, name = self._courses, self._settings.get("series")
        labels = {name: [courses.labels[code] for code in courses.codes]} if name else {}
        return pd.DataFrame(labels | {courses.time: courses.times, **columns})

    @property
    def graph(self) -> nx.DiGraph:
        """An edge leads from each state or input to every other state whose rate it is in.

        Its `sign` is 1 or -1 if it raises or lowers that rate all along the courses, or else 0.
        """
        graph, visited = nx.DiGraph(), shooting.fitted_states(self._curve)
        graph.add_nodes_from(self.laws)
        graph.graph["loops"] = True
        for state, rate in self.laws.items():
            for source in sorted({s.name for s in rate.free_symbols} - {state, self._courses.time}):
                step = 1e-6 * (float(np.abs(visited[source]).max()) or 1)
                change = evaluate(rate, visited | {source: visited[source] + step}) - evaluate(
                    rate, visited
                )
                graph.add_edge(
                    source, state, sign=int((change > 0).any()) - int((change < 0).any())
                )
        return graph

    def simulate(
        self,
        start: Mapping[str, float] | None = None,
        times: Sequence[float] | None = None,
        *,
        inputs: Mapping[str, Any] | None = None,
        series: Any = None,
    ) -> pd.DataFrame:
        """Integrate the fitted equations.

        Parameters
        ----------
        start : mapping from states to numbers, optional
            Their values at the first of `times`. Any that is left out has its fitted start.
            With no `start` at all, the fitted course is followed from its own first time.
        times : sequence of numbers, optional
            They must not fall. By default, those of the series.
        inputs : mapping, optional
            For each input, a number or one for each time. By default it is as it was measured.
        series : label, optional
            The series that gives the defaults, if not the first.

        Returns
        -------
        DataFrame
            The time, and a column for each state.

        Examples
        --------
        >>> import workbench as wb
        >>> frame = pd.DataFrame({"t": range(6), "x": [80.0, 40.0, 20.0, 10.0, 5.0, 2.5]})
        >>> fit = wb.fit_dynamics(frame, form="dx/dt = -k x")
        >>> fit.simulate({"x": 12}, [0, 1, 2])["x"].round(4).tolist()
        [12.0, 6.0, 3.0]
        """
        labels = self._courses.labels
        if series is not None:
            require_choice("series", series, labels)
        return simulate(
            self._curve, 0 if series is None else labels.index(series), start, times, inputs
        )

    def compare(self, *, search: bool = True) -> pd.DataFrame:
        """As `LawFit.compare`, but `measure_at` is the reading to repeat."""
        table, courses = super().compare(search=search), self._courses

        def in_words(place: Any) -> Any:
            if not isinstance(place, dict):
                return place
            row = int(place["row"])
            label = {"series": courses.labels[courses.codes[row]]} if courses.labels else {}
            return label | {
                courses.time: float(courses.times[row]),
                "state": courses.names[int(place["column"])],
            }

        return table.assign(measure_at=table["measure_at"].map(in_words))

    def plot(self) -> "Figure":
        """The readings and the fitted course of each state."""
        from workbench.laws.dynamics.plots import draw_courses

        return draw_courses(self._curve)

    def plot_phase(self, across: str | None = None, up: str | None = None) -> "Figure":
        """The phase portrait of two states, by default the first two, or of one and its rate."""
        from workbench.laws.dynamics.plots import draw_portrait

        states = list(self.forms)
        across = across or next(state for state in states if state != up)
        up = up or next((state for state in states if state != across), None)
        for state in filter(None, (across, up)):
            require_choice("state", state, states)
        if across == up:
            raise InputError("A phase portrait needs two different states.")
        return draw_portrait(self._curve, across, up)

    def _how_fitted(self, curve: Curve) -> str:
        sample = curve.sample
        errors = (
            "errors of one size"
            if sample.bars is None
            else "errors that differ by state and by size"
        )
        errors = "relative errors" if sample.scale else "error bars" if sample.known else errors
        return f"It was fitted to {len(sample):,} readings by integrating, with {errors}."
