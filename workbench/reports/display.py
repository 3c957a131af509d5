"""What a report's cells display with. Every output repeats exactly, so nbval can test it."""

import base64
import io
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
from workbench.core.records import plain
from workbench.core.text import markdown_text
from workbench.reports.provenance import FIGURES_KEY, data_hashes

_TILE = (
    '<div style="border:1px solid #8884;border-radius:8px;padding:8px 16px;min-width:80px">'
    '<div style="font-size:12px;opacity:.75">{}</div>'
    '<div style="font-size:22px;font-weight:600">{}</div></div>'
)


def begin() -> None:
    """Give plots the reports' look."""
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
    """Show Markdown. The template is trusted; the text that fills its {fields} stays text."""
    safe = {  # the backslash keeps a bare address from becoming a link
        name: value
        if isinstance(value, int | float)
        else markdown_text(value).replace("://", r":\//")
        for name, value in values.items()
    }
    _show({"text/markdown": template.format(**safe), "text/plain": template.format(**values)})


def headline(**figures: Any) -> None:
    """Show the report's key figures. `workbench run` prints them and a batch collects them."""
    values = {name: _rounded(value) for name, value in plain(figures).items()}
    tiles = "".join(
        _TILE.format(escape(name.replace("_", " ")), escape("n/a" if value is None else str(value)))
        for name, value in values.items()
    )
    _show(
        {
            "text/html": f'<div style="display:flex;flex-wrap:wrap;gap:10px">{tiles}</div>',
            "text/plain": "\n".join(f"{name}: {value}" for name, value in values.items()),
        },
        {FIGURES_KEY: list(values.items())},  # a notebook sorts the keys of a mapping
    )


def table(frame: pd.DataFrame, digits: int = 2, *, index: bool = True) -> None:
    """Show every row and column, rounded, so that nothing can change unseen."""
    options = {"index": index, "na_rep": "", "float_format": lambda x: _number(x, digits)}
    with pd.option_context("display.max_colwidth", None):
        html = frame.to_html(border=0, classes="tex2jax_ignore mathjax_ignore", **options)
        _show({"text/html": html, "text/plain": frame.to_string(**options)})


def review(hypothesis: Hypothesis[Any] | None) -> None:
    """Show a verdict, and each check behind it."""
    if hypothesis is None or hypothesis.review is None:
        say("There is no hypothesis to review.")
        return
    say("**Verdict: {verdict}.** {reason}", verdict=hypothesis.verdict, reason=hypothesis.reason)
    words = {True: "passed", False: "failed", None: "not made"}
    rows = [(c.name, words[c.passed], c.sentence) for c in hypothesis.review.checks]
    if rows:
        table(pd.DataFrame(rows, columns=["check", "result", "finding"]), index=False)


def figure(drawn: Figure, caption: str) -> None:
    """Show a plot. nbval ignores pictures, so its plain text sums up the plotted numbers."""
    picture = io.BytesIO()
    drawn.savefig(picture, format="png", dpi=110, bbox_inches="tight", facecolor="white")
    panels = filter(None, map(_plotted, drawn.axes))
    if drawn.canvas.manager:
        import matplotlib.pyplot as plt

        plt.close(drawn)
    _show(
        {
            "image/png": base64.b64encode(picture.getvalue()).decode(),
            "text/plain": "\n".join([f"Figure: {caption}", *panels]),
        },
        {"image/png": {"alt": caption}},
    )
    say("*{caption}*", caption=caption)


def reproduce(report: str, **parameters: Any) -> None:
    """Show the command that repeats this report, and the hash of each file that it read."""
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
