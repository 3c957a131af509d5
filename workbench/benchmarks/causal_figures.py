"""The comparisons that the causal reports show."""

from collections.abc import Mapping
from typing import Any

import networkx as nx
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from workbench.causal.learn import learn_graph
from workbench.causal.scientists.baselines import METHODS
from workbench.core import style
from workbench.core.errors import InputError
from workbench.graphs.scoring import compare_graphs


def beside_baselines(
    ours: nx.DiGraph, table: pd.DataFrame, truth: nx.DiGraph | None, **options: Any
) -> pd.DataFrame:
    """Our graph beside causal-learn's on the same rows. Without a truth, ours is the yardstick."""
    graphs, notes = {"ours": ours}, {}
    for method in METHODS if len(ours) <= 20 else ():  # beyond that they take very long
        try:
            fit = learn_graph(table, method=method, **options)
            graphs[method.upper()] = fit.graph
        except InputError as error:
            notes[method.upper()] = {"note": str(error)}
    graphs["empty graph"] = nx.create_empty_copy(ours)
    rows: dict[str, dict[str, Any]] = {}
    for name, graph in graphs.items():
        score = compare_graphs(ours if truth is None else truth, graph)
        rows[name] = {"edges": graph.number_of_edges(), "SHD from ours": score.shd}
        if truth is not None:
            errors = {kind: len(getattr(score, kind)) for kind in ("missing", "extra", "reversed")}
            rows[name] = {
                "edges": graph.number_of_edges(),
                "SHD": score.shd,
                **errors,
                "F1": score.f1,
            }
    return pd.DataFrame.from_dict(rows | notes, orient="index")


def learning_curves(steps: Mapping[str, pd.DataFrame], true_edges: int) -> Figure:
    figure = Figure(figsize=(7, 3.2), layout="constrained")
    axes = figure.subplots()
    for (name, curve), marker in zip(steps.items(), "os^Dv", strict=False):
        axes.plot(curve["samples"], curve["shd"], marker=marker, markersize=4, label=name)
    axes.axhline(true_edges, color=style.GREY, linestyle=":", label="empty graph")
    axes.set(
        xlabel="rows used", ylabel="SHD", title="Errors as the evidence grows", xlim=0, ylim=-0.4
    )
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def calibration_figure(bands: pd.DataFrame) -> Figure:
    return calibration_panels({"Calibration": bands})


def calibration_panels(bands: Mapping[str, pd.DataFrame]) -> Figure:
    """A reliability diagram for each set, with the count of possible edges beside each point."""
    columns = min(len(bands), 3)
    rows = -(-len(bands) // columns)
    figure = Figure(figsize=(3.8 * columns, 3.6 * rows), layout="constrained")
    for place, (title, own) in enumerate(bands.items(), 1):
        _reliability(figure.add_subplot(rows, columns, place), title, own)
    return figure


def _reliability(axes: Axes, title: str, bands: pd.DataFrame) -> None:
    axes.plot([0, 1], [0, 1], color=style.GREY, linestyle=":")
    axes.plot(bands["stated"], bands["true"], marker="o")
    for stated, true, count in bands.itertuples(index=False):
        axes.annotate(
            f"{count:,}", (stated, true), (6, -10), textcoords="offset points", fontsize=8
        )
    axes.set(xlabel="stated probability", ylabel="share that is true", title=title)
