"""Figures of a fitted system: its courses, and its phase portrait."""

import math
from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from workbench.core import style
from workbench.core.text import plot_text
from workbench.expressions.evaluation import Array, evaluate
from workbench.laws.dynamics import shooting
from workbench.laws.fitting.curve import Curve

_POINTS = 1200


def _paths(curve: Curve) -> list[tuple[int, Array, Array]]:
    """For each piece: its series, close times, and the states at them (times, states)."""
    model, integrator = shooting.system_of(curve), shooting.integrator_of(curve)
    courses, found = integrator.courses, []
    for first, after in zip(model.cuts, [*model.cuts[1:], len(courses)], strict=True):
        count = max(_POINTS // len(model.cuts), 150)
        times = np.linspace(courses.times[first], courses.times[after - 1], count)
        states = integrator.solve(model, curve.values, np.full(count, first), times)[:, 0]
        found.append((int(courses.codes[first]), times, states))
    return found


def _colours(curve: Curve) -> list[str]:
    series = shooting.integrator_of(curve).courses.series
    return [colour for colour, _ in zip(cycle(style.SERIES), series, strict=False)]


def draw_courses(curve: Curve) -> Figure:
    """A panel for each state, with its readings and its fitted course in each series."""
    model, courses = shooting.system_of(curve), shooting.integrator_of(curve).courses
    across = min(len(model.states), 2 if len(model.states) == 4 else 3)
    down = math.ceil(len(model.states) / across)
    figure = Figure(figsize=(min(9.5, 6 * across), 0.5 + 2.7 * down), layout="constrained")
    colours, paths = _colours(curve), _paths(curve)
    for at, state in enumerate(model.states):
        axes = figure.add_subplot(down, across, at + 1)
        for code, times, states in paths:
            axes.plot(times, states[:, at], color=colours[code], lw=1.4)
        for code, rows in enumerate(courses.series if state in courses.columns else ()):
            label = plot_text(courses.labels[code]) if courses.labels else None
            size = 3.5 if len(courses) < 200 else 2
            cells = courses.columns[state][rows]
            axes.plot(
                courses.times[rows],
                cells,
                "osD^v"[code % 5],
                ms=size,
                mfc="none",
                color=colours[code],
                label=label,
            )
        measured = "" if state in courses.columns else " (not measured)"
        axes.set(xlabel=plot_text(courses.time), ylabel=plot_text(state) + measured)
    labelled = next(
        axes for axes, s in zip(figure.axes, model.states, strict=True) if s in courses.columns
    )
    if 1 < len(courses.labels) <= len(style.SERIES):
        labelled.legend(fontsize="small")
    return figure


def draw_portrait(curve: Curve, across: str, up: str | None) -> Figure:
    """One state against another, with the flow if they are the only two; or against its rate."""
    model, courses = shooting.system_of(curve), shooting.integrator_of(curve).courses
    figure = Figure(figsize=(5.6, 4.4), layout="constrained")
    axes, colours = figure.subplots(), _colours(curve)
    visited, law = shooting.fitted_states(curve), curve.law()
    if up is None:
        rates = evaluate(law[0], visited)
        for code, rows in enumerate(courses.series):
            axes.plot(visited[across][rows], rates[rows], color=colours[code])
        axes.axhline(0, color=style.GREY, lw=1)
        axes.set(xlabel=plot_text(across), ylabel=plot_text(f"d{across}/dt"))
        return figure
    first, second = model.states.index(across), model.states.index(up)
    for code, _, states in _paths(curve):
        axes.plot(states[:, first], states[:, second], color=colours[code], lw=1.4)
    for code, rows in enumerate(courses.series):
        if {across, up} <= set(courses.columns):
            cells = (courses.columns[name][rows] for name in (across, up))
            axes.plot(*cells, "o", ms=3, mfc="none", color=colours[code])
        axes.plot(visited[across][rows.start], visited[up][rows.start], "o", color=colours[code])
    if set(visited) == {across, up}:
        _flow(axes, {across: law[first], up: law[second]})
    axes.set(xlabel=plot_text(across), ylabel=plot_text(up))
    return figure


def _flow(axes: Axes, rates: Mapping[str, object]) -> None:
    limits = axes.get_xlim(), axes.get_ylim()
    grid = np.meshgrid(*(np.linspace(*ends, 30) for ends in limits))
    points = dict(zip(rates, grid, strict=True))
    u, v = (np.ma.masked_invalid(evaluate(rate, points)) for rate in rates.values())
    axes.streamplot(grid[0], grid[1], u, v, 0.7, 0.5, style.GREY, arrowsize=0.8, zorder=0)
    axes.set(xlim=limits[0], ylim=limits[1])
