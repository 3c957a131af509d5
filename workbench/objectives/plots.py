"""Pictures of a data report and of an outcome."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from workbench.core import style
from workbench.core.text import plot_text
from workbench.objectives.catalogue import label
from workbench.objectives.outcome import Outcome
from workbench.objectives.report import DataReport

MAX_BARS = 10


def draw_report(report: DataReport) -> Figure:
    """The target, the strongest relationships with leaks in red, missing values and outliers.

    Parameters
    ----------
    report : DataReport

    Returns
    -------
    Figure

    Examples
    --------
    >>> draw_report(DataReport(classes={"yes": 9, "no": 90})).axes[0].get_title()
    'Rows in each class'
    """
    effects = {found.column: abs(found.effect) for found in report.relationships}
    panels: dict[str, Mapping[str, float]] = {
        "Rows in each class": report.classes,
        "Strength of relationship with the target": effects,
        "Missing values": {c.name: c.missing for c in report.columns if c.missing},
        "Outliers": {c.name: c.outliers for c in report.columns if c.outliers},
    }
    panels = {title: values for title, values in panels.items() if values}
    task = report._task if report.spread else None
    count = max(len(panels) + bool(task), 1)
    across = count if count < 4 else 2
    down = -(-count // across)
    figure = Figure(figsize=(min(4.6 * across, 11.5), 2.7 * down), layout="constrained")
    if task:
        axes = figure.add_subplot(down, across, 1)
        axes.hist(task.y.values[task.y.present], bins=30, color=style.BLUE)
        axes.set(title="The target", xlabel=_label(report.target), ylabel="rows")
    for place, (title, values) in enumerate(panels.items(), 1 + bool(task)):
        leaking = () if values is report.classes else report.leaking
        _bars(figure.add_subplot(down, across, place), title, values, leaking)
    return figure


def draw_outcome(outcome: Outcome) -> Figure:
    """Each metric with its interval, beside its threshold and the baselines.

    Parameters
    ----------
    outcome : Outcome

    Returns
    -------
    Figure

    Examples
    --------
    >>> import workbench as wb
    >>> from sklearn.linear_model import LinearRegression
    >>> frame = wb.tables.shop_data(150)[["ad_spend", "visitors"]]
    >>> advisor = wb.advise(frame, "visitors", planning=None)
    >>> _ = advisor.accept()
    >>> figure = draw_outcome(advisor.evaluate(LinearRegression()))
    """
    scores = outcome.scores[:MAX_BARS]
    figure = Figure(figsize=(7.5, 0.6 + 1.1 * len(scores)), layout="constrained")
    for place, score in enumerate(scores, 1):
        axes = figure.add_subplot(len(scores), 1, place)
        rivals = [d for d in outcome.differences if d.metric == score.metric]
        axes.plot([score.low, score.high], [0, 0], color=style.BLUE, linewidth=2)
        axes.scatter(
            [score.value, *(rival.baseline_value for rival in rivals)],
            np.arange(len(rivals) + 1),
            color=[style.BLUE] + [style.GREY] * len(rivals),
        )
        if score.threshold is not None:
            axes.axvline(score.threshold, color=style.ORANGE, linestyle="--")
        axes.set_yticks(range(len(rivals) + 1), ["model", *(_label(r.baseline) for r in rivals)])
        axes.set(title=_label(label(score.metric)), ylim=(len(rivals) + 0.6, -0.6))
    return figure


def _bars(axes: Axes, title: str, values: Mapping[str, float], leaking: Sequence[str]) -> None:
    names = sorted(values, key=lambda name: -values[name])[:MAX_BARS]
    colours = [style.RED if name in leaking else style.BLUE for name in names]
    axes.barh(range(len(names)), [values[name] for name in names], color=colours)
    axes.set_yticks(range(len(names)), [_label(n) + " (leak)" * (n in leaking) for n in names])
    axes.set_title(title)
    axes.invert_yaxis()


def _label(name: str) -> str:
    return plot_text(name if len(name) <= 24 else name[:23] + "…")
