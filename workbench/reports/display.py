"""What a report's cells display with. Every output repeats exactly, so nbval can test it."""

import json
import shlex
from html import escape
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from IPython.display import display
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from workbench.core import style
from workbench.core.hypothesis import Hypothesis
from workbench.core.pictures import png_base64
from workbench.core.records import plain
from workbench.core.text import counted as counted, markdown_text
from workbench.reports.provenance import FIGURES_KEY, data_hashes

_TILE = (
    '<div style="border:1px solid #8884;border-radius:8px;padding:8px 16px;min-width:80px">'
    '<div style="font-size:12px;opacity:.75">{}</div>'
    '<div style="font-size:22px;font-weight:600">{}</div></div>'
)
_LABELS = {
    "baseline_top_1": "Baseline: right file first",
    "bayes_shd": "Bayesian scientist's SHD",
    "best_peer": "Best other method",
    "best_peer_shd": "Best other method's SHD",
    "composite": "Overall score",
    "dropped": "Proposals dropped",
    "empty_graph_shd": "SHD of guessing no links",
    "error_type": "Kind of error",
    "exact_discover": "Laws found exactly",
    "exact_log-log": "Found exactly by a log-log fit",
    "f1": "F1 score (1 is best)",
    "file_top_1": "Right file first",
    "file_top_5": "Right file in the first five",
    "held_out_error": "Error on held-out perturbations (no change has 1)",
    "help": "Help given",
    "leaking_columns": "Columns that give the answer away",
    "pending": "Awaiting your decision",
    "quick_shd": "Quick method's SHD",
    "random_shd": "Random scientist's SHD",
    "real_effect_found": "Share of real effects found",
    "relationships": "Pairs of columns tested",
    "roc_auc": "Area under the ROC curve",
    "same_form": "Same form as the hidden law",
    "samples": "Rows measured",
    "shd": "Links wrong (SHD)",
    "suggestions": "Threads suggested",
    "topics": "Chats and notebooks",
    "unsettled": "Links of unknown direction",
    "untuned lexical": "F1, by shared words",
    "untuned peer, TF-IDF": "F1 of plain clustering",
    "worst_false_rate": "Worst rate of false findings",
    "worst_false_rate_of_BH": "The same for Benjamini-Hochberg",
}
"""What a reader sees in place of a figure's key. Any other key is shown as words."""
_ACRONYMS = {"auc", "aupr", "auprc", "auroc", "f1", "mae", "mcc", "mse", "r2", "rmse", "shd"}
_SHD = (
    '<div style="font-size:12px;opacity:.75;margin-top:6px">SHD is the structural Hamming '
    "distance: the number of links to add, remove or reverse to reach the true graph.</div>"
)


def begin() -> None:
    """Give plots the reports' look.

    Examples
    --------
    >>> with mpl.rc_context():
    ...     begin()
    ...     mpl.rcParams["legend.frameon"]
    False
    """
    mpl.rcParams.update(
        {
            "axes.prop_cycle": mpl.rcsetup.cycler(color=list(style.SERIES)),
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.titlesize": 11,
            "axes.titleweight": "bold",
            "font.size": 9.5,
            "legend.frameon": False,
        }
    )


def say(template: str, **values: Any) -> None:
    """Show Markdown. The template is trusted; the text that fills its {fields} stays text.

    Parameters
    ----------
    template : str
    **values
        The value of each field.

    Examples
    --------
    >>> say("It has {rows} rows.", rows=3)
    {'text/markdown': 'It has 3 rows.', 'text/plain': 'It has 3 rows.'}
    """
    safe = {  # the backslash keeps a bare address from becoming a link
        name: value
        if isinstance(value, int | float)
        else markdown_text(value).replace("://", r":\//")
        for name, value in values.items()
    }
    _show({"text/markdown": template.format(**safe), "text/plain": template.format(**values)})


def headline(**figures: Any) -> None:
    """Show the report's key figures. `workbench run` prints them and a batch collects them.

    Parameters
    ----------
    **figures
        Numbers or short texts. A key names its column in results.csv, and the report's web page
        shows a plain label for it.

    Examples
    --------
    >>> headline(shd=2)  # doctest: +ELLIPSIS
    {...'text/plain': 'shd: 2'}
    """
    values = {name: _rounded(value) for name, value in plain(figures).items()}
    keyed = [(name.replace("_", " "), "n/a" if v is None else str(v)) for name, v in values.items()]
    _show(
        {
            "text/html": _tiles(keyed),
            "text/plain": "\n".join(f"{name}: {value}" for name, value in values.items()),
        },
        {FIGURES_KEY: list(values.items())},  # a notebook sorts the keys of a mapping
    )


def labelled_headline(values: dict[str, Any]) -> str:
    """A headline's HTML for a reader: plain labels in place of keys, and SHD spelt out."""
    shown = [(_label(name), _worded(value)) for name, value in values.items()]
    return _tiles(shown) + (_SHD if any("SHD" in label for label, _ in shown) else "")


def table(
    frame: pd.DataFrame, digits: int = 2, *, index: bool = True, most: int | None = None
) -> None:
    """Show every row and column, rounded, so that nothing can change unseen.

    Parameters
    ----------
    frame : DataFrame
    digits : int
        How many decimal places to show.
    index : bool
        Whether to show the rows' labels.
    most : int, optional
        Show only so many of the first rows, and say so if there are more.

    Examples
    --------
    >>> table(pd.DataFrame({"x": [1 / 3]}), index=False)  # doctest: +ELLIPSIS
    {...0.33'}
    """
    options = {"index": index, "na_rep": "", "float_format": lambda x: _number(x, digits)}
    with pd.option_context("display.max_colwidth", None):
        shown = frame.iloc[:most]
        html = shown.to_html(border=0, classes="tex2jax_ignore mathjax_ignore", **options)
        _show({"text/html": html, "text/plain": shown.to_string(**options)})
    if len(shown) < len(frame):
        say("These are the first {shown:,} of {rows:,} rows.", shown=len(shown), rows=len(frame))


def review(hypothesis: Hypothesis[Any] | None) -> None:
    """Show a verdict, and each check behind it.

    Parameters
    ----------
    hypothesis : Hypothesis or None

    Examples
    --------
    >>> review(None)  # doctest: +ELLIPSIS
    {...'There is no hypothesis to review.'}
    """
    if hypothesis is None or hypothesis.review is None:
        say("There is no hypothesis to review.")
        return
    say("**Verdict: {verdict}.** {reason}", verdict=hypothesis.verdict, reason=hypothesis.reason)
    words = {True: "passed", False: "failed", None: "not made"}
    rows = [(c.name, words[c.passed], c.sentence) for c in hypothesis.review.checks]
    if rows:
        table(pd.DataFrame(rows, columns=["check", "result", "finding"]), index=False)


def figure(drawn: Figure, caption: str) -> None:
    """Show a plot. nbval ignores pictures, so its plain text sums up the plotted numbers.

    Parameters
    ----------
    drawn : Figure
    caption : str

    Examples
    --------
    >>> figure(Figure(figsize=(1, 1)), "Nothing yet")  # doctest: +ELLIPSIS
    {...'Figure: Nothing yet'}
    {'text/markdown': '*Nothing yet*', 'text/plain': '*Nothing yet*'}
    """
    picture = png_base64(drawn)

    panels = filter(None, map(_plotted, drawn.axes))
    if drawn.canvas.manager:
        import matplotlib.pyplot as plt

        plt.close(drawn)
    _show(
        {
            "image/png": picture,
            "text/plain": "\n".join([f"Figure: {caption}", *panels]),
        },
        {"image/png": {"alt": caption}},
    )
    say("*{caption}*", caption=caption)


def reproduce(report: str, **parameters: Any) -> None:
    """Show the command that repeats this report, and the hash of each file that it read.

    Parameters
    ----------
    report : str
        The report's name.
    **parameters
        Its parameters. Empty ones are left out.

    Examples
    --------
    >>> reproduce("causal_discovery", nodes=5)  # doctest: +ELLIPSIS
    {...'workbench run causal_discovery -p nodes 5'}
    """
    given = {name: value for name, value in parameters.items() if value not in (None, "")}
    texts = {k: json.dumps(v) if isinstance(v, list | dict) else str(v) for k, v in given.items()}
    words = [word for name, text in texts.items() for word in ("-p", name, text)]
    lines = [shlex.join(["workbench", "run", report, *words])]
    lines += [f"# {name}: sha256 {digest}" for name, digest in data_hashes(given).items()]
    text = "\n".join(lines)
    html = f'<pre style="white-space:pre-wrap">{escape(text)}</pre>'
    _show({"text/html": html, "text/plain": text})


def _show(bundle: dict[str, Any], metadata: dict[str, Any] | None = None) -> None:
    display(bundle, raw=True, metadata=metadata)


def _tiles(figures: list[tuple[str, str]]) -> str:
    tiles = "".join(_TILE.format(escape(label), escape(value)) for label, value in figures)
    return f'<div style="display:flex;flex-wrap:wrap;gap:10px">{tiles}</div>'


def _label(key: str) -> str:
    words = " ".join(w.upper() if w in _ACRONYMS else w for w in key.split("_"))
    return _LABELS.get(key, words[:1].upper() + words[1:])


def _worded(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "n/a" if value is None else str(value)


def _rounded(value: Any) -> Any:
    if not isinstance(value, float):
        return value
    if not np.isfinite(value):
        return None
    return round(value, 3) if abs(value) >= 0.1 else float(f"{value:.3g}")


def _number(value: float, digits: int) -> str:
    return f"{round(value, digits) + 0.0:.{digits}f}"  # adding 0.0 drops the sign of -0.0


def _plotted(axes: Axes) -> str:
    """A panel's count of numbers and their mean size, weighted by place so that order counts."""
    parts: list[Any] = [line.get_xydata() for line in axes.lines]
    parts += [dots.get_offsets() for dots in axes.collections]
    parts += [image.get_array() for image in axes.images]
    parts += [(bar.get_width(), bar.get_height()) for bar in axes.patches if type(bar) is Rectangle]
    flat = [np.ma.filled(np.ma.ravel(part).astype(float), np.nan) for part in parts]
    values = np.concatenate([np.empty(0), *flat])
    values = np.abs(values[np.isfinite(values)])
    if not values.size:  # a drawn graph names its arrows
        return "\n".join(f"  {gid}" for part in axes.get_children() if (gid := part.get_gid()))
    size = np.average(values, weights=np.linspace(1, 2, values.size))
    return f"  {axes.get_title() or 'panel'}: {values.size} numbers of mean size {size:.3g}"
