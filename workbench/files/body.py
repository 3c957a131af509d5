"""Finds the table in a grid of cells: its columns' names, and the rows that are data."""

import itertools
import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from workbench.core.errors import InputError
from workbench.core.text import listed
from workbench.files.cells import MISSING
from workbench.files.grid import SAMPLE_ROWS, cell_text, is_figure
from workbench.files.header import header_over_replicates, header_row
from workbench.files.notes import Notes

_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)
_REMARK = re.compile(r"#|//|\*|\(\d+ rows|(source|notes?|generated|exported|end of)\b", re.I)
_MOST_LEFT_OUT, _MOST_FOOTNOTES = 1000, 20
_FEWEST_UNDER_UNITS = 3
_GAP_ABOVE_FOOTNOTE = 3
"""An empty row within so many rows above a remark sets it apart from the data."""


def find_table(grid: pd.DataFrame, header: int | None, notes: Notes) -> pd.DataFrame:
    """The rows of data under their names. All that is left out is noted."""
    filled = grid.apply(lambda c: c.notna() & c.astype("str").str.strip().ne("")).to_numpy(bool)
    if not filled.any():
        raise InputError("It is empty. Give a table with a header row.")
    top, grouped = header_over_replicates(grid, filled, header, notes) or (None, None)
    if top is None:
        top = header_row(grid, filled, notes) if header is None else header - 1
    if top >= len(grid):
        raise InputError(f"header={header} is past the last row, {len(grid)}.")
    if grouped:
        names = grouped
    elif top < 0:
        names = [f"column_{i + 1}" if used else "" for i, used in enumerate(filled.any(axis=0))]
    else:
        names = [cell_text(cell) for cell in grid.iloc[top]]
        if top:
            notes.notice(f"The header is row {top + 1}; the {top} above it are not data.")
    body, filled = grid.iloc[top + 1 :], filled[top + 1 :]
    keep = _data_rows(body, filled, names, notes)
    body, filled = body[keep], filled[keep]
    named = np.array([bool(name) for name in names])
    used = named | filled.any(axis=0)
    width = int(grid.iloc[top].notna().sum()) if top >= 0 and not grouped else len(names)
    if grid.dtypes.iloc[0] == "str" and filled[:, width:].any():
        longer = filled[:, width:].any(axis=1)
        if longer.all() and not used[width + 1 :].any() and body.iloc[:, 0].is_unique:
            notes.doubt("The header is one cell short, so the first column holds row names.")
            names = ["", *names[:-1]]
        else:
            raise InputError(
                f"Row {body.index[longer][0]} has more cells than the header's {width}. Put "
                "quotes round cells that hold the separator, or give separator= or header=."
            )
    if not used.all():
        notes.say(f"Left out {np.sum(~used)} empty columns without a name.")
    names = list(itertools.compress(names, used))
    if unnamed := [f"column_{i + 1}" for i, name in enumerate(names) if i and not name]:
        notes.notice(f"Columns without a name in the header are called {listed(unnamed, 8)}.")
    names = [name or f"column_{i + 1}" for i, name in enumerate(names)]
    return body.loc[:, used].set_axis(_distinct(names, notes), axis="columns")


def _data_rows(body: pd.DataFrame, filled: Any, names: list[str], notes: Notes) -> Any:
    counts = filled.sum(axis=1)
    keep = counts > 0
    if not keep.all():
        notes.say(f"Left out {np.sum(~keep)} empty rows.")
    width = sum(map(bool, names))
    if width < 2 or not keep.any():
        return keep
    start = next(place for place, name in enumerate(names) if name)
    labels = body.iloc[:, start].astype("str").fillna("").str.strip()

    def leave_out(place: int, what: str) -> None:
        keep[place] = False
        shown = " | ".join(map(cell_text, body.iloc[place][filled[place]]))
        notes.doubt(f"Left out row {body.index[place]}, which is {what}: {shown!r:.80}.")

    for place in np.flatnonzero(labels.eq(names[start]))[:_MOST_LEFT_OUT]:
        if [cell_text(cell) for cell in body.iloc[place]] == names:
            leave_out(place, "the header again")
    if len(body) > _FEWEST_UNDER_UNITS and _holds_units(
        body.iloc[:SAMPLE_ROWS], filled[:SAMPLE_ROWS]
    ):
        leave_out(0, "a row of units")
    hashed = labels.str.startswith("#").to_numpy(bool)
    if hashed.mean() < 0.5:
        for place in np.flatnonzero(hashed & (counts == 1))[:_MOST_LEFT_OUT]:
            leave_out(place, "a comment")
    figures_first = np.mean([is_figure(label) for label in labels[keep][:SAMPLE_ROWS]] or [False])
    for place in np.flatnonzero(keep)[:0:-1][:_MOST_FOOTNOTES]:
        label = labels.iloc[place]
        apart = (
            not counts[max(place - _GAP_ABOVE_FOOTNOTE, 1) : place].all()
            or body.iloc[place].isna().sum() > 0
        )
        odd = figures_first > 0.5 and not is_figure(label)
        alone = counts[place] == 1 and label and not is_figure(label)
        if _TOTAL.fullmatch(label) and labels.eq(label).sum() == 1:
            leave_out(place, "a summary of the others")
        elif alone and (_REMARK.match(label) or (" " in label and (apart or odd))):
            leave_out(place, "a footnote")
        else:
            break
    return keep


def _holds_units(body: pd.DataFrame, filled: Any) -> bool:
    """Whether the first row has words, and only words, above the columns of figures."""
    figures = np.vectorize(is_figure, otypes=[bool])(body.to_numpy(object))
    numeric = (figures == filled)[1:].all(axis=0) & figures[1:].any(axis=0)
    words = {cell_text(cell).lower() for cell in body.iloc[0][numeric]} - MISSING
    alone = numeric.sum() > 1 or not filled[0][~numeric].any()
    return bool(words and alone and not figures[0].any())


def _distinct(names: list[str], notes: Notes) -> list[str]:
    seen: Counter[str] = Counter()
    taken, result = set(names), []
    for name in names:
        seen[name] += 1
        new = name
        if seen[name] > 1:
            while (new := f"{name}_{seen[name]}") in taken:
                seen[name] += 1
            taken.add(new)
            notes.doubt(f"Two columns are named {name!r}; the later one is now {new!r}.")
        result.append(new)
    return result
