"""A batch's index page: each figure compared across the parameters, and a link to every run."""

from pathlib import Path

import numpy as np
import pandas as pd
from jinja2 import Environment, FileSystemLoader
from matplotlib.figure import Figure

from workbench.core import style
from workbench.core.pictures import png_base64
from workbench.core.text import plot_text
from workbench.stats.means import mean_interval, mean_text

_MOST_PLOTS = 9
_MOST_DOTS = 200


def index_page(
    title: str, results: pd.DataFrame, parameters: list[str], figures: list[str], folder: Path
) -> str:
    labels = results[parameters].astype(object).fillna("default").map(str)
    # Runs that differ only in a seed are repeats, over which the intervals are taken.
    varied = [name for name in parameters if labels[name].nunique() > 1 and "seed" not in name]
    done = results["state"] == "done"
    numbers = results.loc[done, figures].select_dtypes("number").dropna(axis="columns", how="all")
    labels = labels.loc[done, varied] if varied else pd.DataFrame({"runs": "all"}, numbers.index)
    means = pd.DataFrame()
    if numbers.size:
        groups = numbers.groupby([labels[name] for name in labels], sort=False)
        means = groups.agg(lambda values: _summary(values.dropna()))
        means = means.assign(**{"runs averaged": groups.size()}).reset_index()
    template = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
    return template.get_template("batch_page.html.j2").render(
        title=title,
        done=int(done.sum()),
        means=means,
        plots=[
            (name, _plot(numbers[name].dropna(), labels)) for name in list(numbers)[:_MOST_PLOTS]
        ],
        figures=numbers.shape[1],
        most_dots=_MOST_DOTS if len(numbers) > _MOST_DOTS else None,
        runs=results.astype(object).fillna("").to_dict("records"),
        columns=[*parameters, *figures, "state", "error"],
        pages={path.stem for path in (folder / "runs").glob("*.html")},
    )


def _summary(values: pd.Series) -> str:
    size = values.abs().max()
    return (
        mean_text(values, 2 if not 0 < size < 0.1 else 2 - int(np.log10(size)))
        if len(values)
        else ""
    )


def _plot(values: pd.Series, labels: pd.DataFrame) -> str:
    """Means and 95% intervals: the first parameter along the axis, the others as series."""
    labels = labels.loc[values.index]
    along, others = labels.iloc[:, 0], labels.iloc[:, 1:]
    series = others.apply(lambda row: ", ".join(f"{k} = {v}" for k, v in row.items()), axis=1)
    places = {label: place for place, label in enumerate(along.unique())}
    figure = Figure(figsize=(4.4, 3), layout="constrained")
    axes = figure.subplots()
    groups = list(values.groupby(series if others.size else along.map(len) * 0, sort=False))
    for number, (name, own) in enumerate(groups):
        nudge = 0.5 * ((number + 0.5) / len(groups) - 0.5)
        colour = style.SERIES[number % len(style.SERIES)]
        spans = {places[at]: mean_interval(part) for at, part in own.groupby(along, sort=False)}
        mean, _, high = np.array(list(spans.values())).T
        dots = own.head(_MOST_DOTS)
        axes.plot(along[dots.index].map(places) + nudge, dots, ".", color=colour, alpha=0.3)
        axes.errorbar(
            np.array(list(spans)) + nudge,
            mean,
            np.nan_to_num(high - mean),
            fmt="os^Dv"[number % 5],
            color=colour,
            capsize=3,
            label=plot_text(name),
        )
    axes.set_xticks(list(places.values()), [plot_text(label[-24:]) for label in places])
    axes.set(
        xlabel=plot_text(along.name), title=plot_text(values.name), xlim=(-0.6, len(places) - 0.4)
    )
    axes.spines[["top", "right"]].set_visible(False)
    if 1 < len(groups) <= 8:
        axes.legend(fontsize=8, frameon=False)
    return png_base64(figure)
