"""What the pictures of a data report and of an outcome share."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from workbench.core import style
from workbench.core.text import plot_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_BARS = 10
_LONGEST_LABEL = 24


def bars(axes: "Axes", title: str, values: Mapping[str, float], leaking: Sequence[str]) -> None:
    """The largest values, with those of leaking columns in red."""
    names = sorted(values, key=lambda name: -values[name])[:MAX_BARS]
    colours = [style.RED if name in leaking else style.BLUE for name in names]
    labels = [f"{short(name)} (leak)" if name in leaking else short(name) for name in names]
    axes.barh(range(len(names)), [values[name] for name in names], color=colours)
    axes.set_yticks(range(len(names)), labels)
    cut = f": the top {len(names)} of {len(values):,}" if len(values) > len(names) else ""
    axes.set_title(title + cut)
    axes.invert_yaxis()


def short(name: str) -> str:
    return plot_text(name, _LONGEST_LABEL)
