"""`fit_dynamics`: fit differential equations to a table of times, or search for them."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from workbench.core.errors import InputError, require_choice
from workbench.core.records import Evidence
from workbench.core.text import listed
from workbench.files.table import as_frame, file_notices, find_column
from workbench.laws.claim import as_equations
from workbench.laws.dynamics.courses import Courses
from workbench.laws.dynamics.integrator import Integrator
from workbench.laws.dynamics.result import DynamicsFit
from workbench.laws.dynamics.system import System
from workbench.laws.dynamics.table import read_courses, roles
from workbench.laws.scientists.designing import require_effort
from workbench.laws.table import count_trials, error_bars, numeric_columns, unused_name
from workbench.laws.table_run import Forms
from workbench.ledger.calls import recorded
from workbench.ledger.ledger import Ledger, LedgerLike


@recorded()
def fit_dynamics(
    frame: "pd.DataFrame | str | os.PathLike[str]",
    time: str = "t",
    series: str | None = None,
    *,
    form: "str | Sequence[str] | Mapping[str, str | Sequence[str]] | None" = None,
    start: Mapping[str, float] | None = None,
    fixed: Mapping[str, float] | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    sigma: Any = None,
    states: Sequence[str] | None = None,
    inputs: Sequence[str] | None = None,
    effort: float = 1.0,
    ledger: LedgerLike = None,
    run: str | None = None,
) -> DynamicsFit:
    """Fit differential equations to a table of times, or search for them, and judge the result.

    The equations are integrated, and fitted to the raw readings by multiple shooting (Bock, 1983).
    They are judged by forecasting readings that were held out.

    Parameters
    ----------
    frame : DataFrame or path
        A row for each time, and a column for each state that was measured. Cells may be empty.
    time : str
        The column of times.
    series : str, optional
        A column of labels for independent courses, each with a start of its own.
    form : str or list of str, or a mapping from names to rival systems, optional
        Equations such as "dx/dt = a x - b x y" or "x'' = -k x". A state that is no column was not
        measured, any other column is an input, and any other name is a parameter.
    start, fixed : mapping from parameters to numbers, optional
        Values to start from, which are seldom needed, and values to hold. "x(0)" is x's start.
    bounds : mapping from parameters to (low, high), optional
    sigma : optional
        As for `fit_law`, or a mapping from states to their error bars. By default errors are of
        one size, unless each state's own, constant or relative, are far likelier.
    states, inputs : sequence of str, optional
        For the search: the columns to explain, and those that drive them. By default every column
        that changes with time is a state, and one that only differs between series is an input.
    effort : float
        Scales the work that the search may do.
    ledger, run : optional
        Where the work is stored, and under which name.

    Returns
    -------
    DynamicsFit

    Examples
    --------
    >>> size = [2.1, 3.5, 6.4, 10.8, 18.6, 28.7, 42.9, 57.3, 71.6, 81.5, 89.4, 93.5, 96.7]
    >>> frame = pd.DataFrame({"t": range(13), "N": size})
    >>> fit = fit_dynamics(frame, "t", form="dN/dt = r N (1 - N/K)")
    >>> fit.parameters["value"].round(1).to_dict()
    {'r': 0.6, 'K': 100.1, 'N(0)': 2.0}
    >>> print(fit.verdict)
    supported
    """
    table = as_frame(frame)
    forms = Forms(form, as_equations, start=start, fixed=fixed, bounds=bounds)
    time = find_column(table.columns, time)
    series = None if series is None else find_column(table.columns, series)
    bars = _error_bars(table, sigma)
    courses, notices = read_courses(table, time, series, dict(bars.values()))
    if forms.texts:
        moving, driving = _roles_in(forms, courses)
    else:
        moving, driving = roles(courses, states, inputs, [name for name, _ in bars.values()])
        if unused := [
            n for n in table if n not in (time, series, *moving, *driving, *dict(bars.values()))
        ]:
            notices.append(f"These columns were left out: {listed(unused, 20)}.")
    settings = {"time": time, "series": series, "form": forms.texts, **forms.settings}
    if bars:
        for state in set(bars) - {None}:
            require_choice("state", state, moving)
        if absent := [state for state in moving if state not in bars and None not in bars]:
            raise InputError(f"sigma gives no error bars for {listed(absent)}.")
        settings["bars"] = {state: (bars.get(state) or bars[None])[0] for state in moving}
    elif sigma == "binomial":
        raise InputError('For counts through time, give sigma="poisson" or error bars.')
    else:
        settings["sigma"] = sigma
        for state in moving:
            count_trials(table, numeric_columns(table)[0], state, {}, sigma, None)
    notices += [
        f"From each row to the next, the input {name} was taken to "
        f"{'keep its value' if courses.stepped(name) else 'change smoothly'}."
        for name in driving
        if any(len(set(courses.read(name, rows)[1])) > 1 for rows in courses.series)
    ]
    labels = {series: [courses.labels[code] for code in courses.codes]} if series else {}
    rows = Evidence(
        kind="table",
        summary=f"{len(courses)} rows of {listed([*moving, *driving])} by {time}",
        columns={
            time: courses.times,
            **{n: courses.columns[n] for n in (*moving, *driving)},
            **labels,
        },
    )
    parameters = {
        "rows": rows.id,
        "states": moving,
        "inputs": driving,
        "effort": require_effort(effort),
    }
    parameters |= {name: value for name, value in settings.items() if value}
    fit = DynamicsFit(Ledger.open(ledger).start("laws", parameters, run), courses, rows)
    fit._begin(forms, [*file_notices(table), *notices])
    return fit


def _roles_in(forms: Forms, courses: Courses) -> tuple[list[str], list[str]]:
    """The forms' measured states and inputs. It refuses a bad one before any work is done."""
    systems, alone = [], len(forms.texts) == 1
    for name, text in forms.texts.items():
        with forms.naming(name):
            systems.append(System.read_for(text, courses, strict=alone, **forms.settings))
    known = {name for s in systems for name in (*s.constants, *s.fixed, *s.start, *s.bounds)}
    for name in sorted(forms.declared):
        require_choice("parameter", name, known)
    moving = [name for name in courses.names if any(name in system.states for system in systems)]
    driving = {name for system in systems for name in Integrator(courses).inputs_of(system)}
    return moving, [name for name in courses.names if name in driving - set(moving)]


def _error_bars(table: pd.DataFrame, sigma: Any) -> dict[str | None, tuple[str, pd.Series]]:
    """The name and the values of each state's error bars, or under None those of all."""
    numeric, found = numeric_columns(table)[0], {}
    for state, given in sigma.items() if isinstance(sigma, Mapping) else [(None, sigma)]:
        if bars := error_bars(table, numeric, given):
            name = (
                bars[0]
                if isinstance(given, str)
                else unused_name(f"sigma {state or ''}".strip(), table)
            )
            found[state] = (name, bars[1])
        elif state is not None:
            raise InputError(
                f"In sigma, {state} must have a column's name or numbers, not {given!r:.40}."
            )
    return found
