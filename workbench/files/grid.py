"""Finds the table in a grid of cells: the separator, the header and the rows that are not data."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from workbench.core.errors import InputError
from workbench.core.text import listed
from workbench.files.cells import MISSING
from workbench.files.notes import Notes

MAX_COLUMNS = 20_000
MAX_CELLS = 100_000_000
MAX_CELL_CHARACTERS = 10_000_000
SAMPLE_ROWS = 200
_SEPARATORS = ("\t", ";", "|", ",")
_FAST_ABOVE = 1_000_000
_FIGURE = re.compile(r"[-+−(]?[$€£¥]? ?[-−]?[.,]?\d[\d\s.,:/'+\-eETZ]*[%$€£¥)]?")
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)
_REMARK = re.compile(r"#|//|\*|\(\d+ rows|(source|notes?|generated|exported|end of)\b", re.I)


def split_text(text: str, separator: str | None, notes: Notes) -> tuple[pd.DataFrame, str]:
    """Delimited text as a grid of strings, indexed by row number, and the separator used."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    text = text.rstrip("\x1a")
    if declared := re.match(r'"?sep=(.)"?\n', text, re.IGNORECASE):
        separator, text = separator or declared[1], text[declared.end() - 1 :]
    # A quotation mark in a leading comment must not open a cell.
    comments = re.match(r"(?:#.*\n|\n)*+", text)
    if comments and comments[0].count('"') % 2:
        text = comments[0].replace('"', "'") + text[comments.end() :]
    if separator is None:
        separator = _sniff(text[:_FAST_ABOVE])
        notes.say(f"Cells are separated by {separator!r}.")
    if len(text) > _FAST_ABOVE and (grid := _split_regular(text, separator)) is not None:
        return grid, separator
    try:
        rows = list(_rows(text, separator, strict=True))
    except csv.Error as error:
        if "end of data" in str(error) and separator != "\t":
            raise InputError(
                'A quotation mark opens a cell and never closes it. Close it, or write it as "".'
            ) from error
        # Tab-separated files often hold quotation marks that are only text.
        rows = list(_rows(text, separator, quoted=separator != "\t"))
    return as_grid(rows, "str"), separator


def as_grid(rows: list[Any], dtype: str) -> pd.DataFrame:
    """Rows of any lengths as a frame, indexed from 1."""
    width = max(map(len, rows), default=0)
    require_shape(len(rows), width)
    rows = [row if len(row) == width else row + [None] * (width - len(row)) for row in rows]
    return pd.DataFrame(rows, index=pd.RangeIndex(1, len(rows) + 1), dtype=dtype)


def require_shape(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{rows:,} rows by {columns:,} columns is over the limit of {MAX_COLUMNS:,} columns "
            f"and {MAX_CELLS:,} cells. Give a part of the table."
        )


def find_table(grid: pd.DataFrame, header: int | None, notes: Notes) -> pd.DataFrame:
    """The rows of data under their names. All that is left out is noted."""
    filled = grid.apply(lambda c: c.notna() & c.astype("str").str.strip().ne("")).to_numpy(bool)
    if not filled.any():
        raise InputError("It is empty. Give a table with a header row.")
    top, grouped = _header_over_replicates(grid, filled, header, notes) or (None, None)
    if top is None:
        top = _header_row(grid, filled, notes) if header is None else header - 1
    if top >= len(grid):
        raise InputError(f"header={header} is past the last row, {len(grid)}.")
    if grouped:
        names = grouped
    elif top < 0:
        names = [f"column_{i + 1}" if used else "" for i, used in enumerate(filled.any(axis=0))]
    else:
        names = [_text(cell) for cell in grid.iloc[top]]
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


def _rows(text: str, separator: str, strict: bool = False, quoted: bool = True) -> Iterator[Any]:
    lines: Any = io.StringIO(text, newline="")
    if separator == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    try:
        yield from csv.reader(
            lines,
            delimiter=separator,
            strict=strict,
            quoting=quoting,
            skipinitialspace=separator == " " or f'{separator} "' in text[:100_000],
        )
    except csv.Error as error:
        if strict:
            raise
        raise InputError(f"Cannot split it into cells: {error}.") from error


def _sniff(text: str) -> str:
    """The separator that splits most rows, a header among them, into equally many cells."""
    scores: dict[str, Any] = {}
    for separator in (*_SEPARATORS, " "):
        sample = itertools.islice(_rows(text, separator), SAMPLE_ROWS)
        rows = [row for row in sample if any(row)]
        rows = [row for row in rows if not row[0].startswith("#")] or rows
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if not widths:
            continue
        width, count = max(widths.items(), key=lambda item: (item[1], item[0]))
        regular = [row for row in rows if len(row) == width]
        figures = [sum(map(_is_figure, row)) for row in regular]
        if separator == " " and (scores or not any(figures) or count < 0.8 * len(rows)):
            continue
        # One column of "1,5" under a name is not two columns without one.
        if figures[0] and width <= 3 and len(rows[0]) == 1 and separator in ", ":
            continue
        if count >= 0.3 * len(rows):
            whole = sum(figures) / (width * count)
            foreign = np.mean([any(s in c for c in row for s in "\t;") for row in regular])
            scores[separator] = count / len(rows) + 0.1 * whole - 0.2 * foreign
    absent = next((separator for separator in _SEPARATORS if separator not in text), ",")
    return max(scores, key=lambda separator: scores[separator], default=absent)


def _split_regular(text: str, separator: str) -> pd.DataFrame | None:
    """Arrow's fast reader, for a large file whose rows are all of one length."""
    import pyarrow as pa
    from pyarrow import csv as arrow

    head = text[:100_000]
    if separator == " " or f'{separator} "' in head or text.count('"') % 2:
        return None
    width = len(next(_rows(text[:_FAST_ABOVE], separator)))
    require_shape(text.count(separator) // max(width, 1), width)
    names = [str(place) for place in range(width)]
    try:
        table = arrow.read_csv(
            io.BytesIO(text.encode()),
            read_options=arrow.ReadOptions(column_names=names),
            parse_options=arrow.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            convert_options=arrow.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string())
            ),
        )
    except ValueError:
        return None
    return table.to_pandas().set_axis(pd.RangeIndex(1, len(table) + 1))


def _text(cell: Any) -> str:
    return "" if pd.isna(cell) else str(cell).strip()


def _is_figure(cell: Any) -> bool:
    return bool(_FIGURE.fullmatch(_text(cell)[:60]))


def _header_over_replicates(
    grid: pd.DataFrame, filled: Any, header: int | None, notes: Notes
) -> tuple[int, list[str]] | None:
    """The last row and the names of a header whose titles each stand over several columns.

    Prism and plate readers save tables so. A second row may name the replicates.
    """
    places = np.flatnonzero(filled.any(axis=1))[:SAMPLE_ROWS]
    used = np.flatnonzero(filled[places[len(places) // 2 :]].any(axis=0))
    rows = [[_text(cell) for cell in row] for row in grid.iloc[places[:25], used].to_numpy(object)]
    for at, titles in enumerate(rows[:-1]):
        starts = [i for i, title in enumerate(titles) if title]
        spans = [range(a, b) for a, b in itertools.pairwise([*starts, len(titles)]) if b - a > 1]
        figures = sum(map(_is_figure, titles))
        if len(starts) == len(titles) or figures > len(titles) / 2:
            return None  # an ordinary header, or the data
        gaps = sum(len(span) - 1 for span in spans)
        if (
            gaps < 2
            or figures == len(starts)
            or starts == [0]
            or header not in (None, places[at] + 1)
        ):
            continue
        below = [[rows[at + 1][i] for i in span] for span in spans]
        numbered = below[0] == [str(n + 1) for n in range(len(below[0]))] and not _is_figure(
            rows[at + 1][0] if spans[0][0] else ""
        )
        worded = all(c.lower() not in MISSING and not _is_figure(c) for c in below[0])
        second = (worded or numbered) and len(spans) > 1 and all(b == below[0] for b in below)
        start = at + 1 + second
        while len(spans) > 1 and start < len(rows) - 1 and _is_remark(rows[start]):
            start += 1
        first = [cell.rstrip("*") for row in rows[start:][:1] for cell in row]
        # One title over the rest may be the file's own, above a header of years.
        lone = len(spans) == 1
        cells = first if lone or not first else [first[i] for span in spans for i in span]
        cells = [cell for cell in cells if cell.lower() not in MISSING]
        if len(cells) < max(2 + lone, gaps / 2) or not all(map(_is_figure, cells)):
            continue
        if lone and header is None and places[at + 1] - places[at] > 1:
            continue
        own = [b or a for a, b in zip(titles, rows[at + 1], strict=True)] if second else [*titles]
        for span in spans:
            for count, i in enumerate(span, 1):
                own[i] = titles[span[0]] + (
                    f"_{rows[at + 1][i]}" if second else f"_{count}" * (count > 1)
                )
        names = [_text(cell) for cell in grid.iloc[places[at]]]
        for place, name in zip(used, own, strict=True):
            names[place] = name
        notes.notice(
            f"The titles in row {places[at] + 1} each stand over several columns, which are read "
            f"as replicates: {', '.join(own[i] for i in spans[0])}."
            + f" The data begin in row {places[start] + 1}."
        )
        return int(places[start - 1]), names
    return None


def _is_remark(row: list[str]) -> bool:
    return not any(row[1:]) and not _is_figure(row[0])


def _header_row(grid: pd.DataFrame, filled: Any, notes: Notes) -> int:
    """The first row that spans the table and has words above its figures; -1 if there is none."""
    places = np.flatnonzero(filled.any(axis=1))[:SAMPLE_ROWS]
    cells, filled = grid.iloc[places].to_numpy(object), filled[places]
    figures = np.vectorize(_is_figure, otypes=[bool])(cells)
    lower = slice(len(places) // 2, None)
    used = filled[lower].mean(axis=0) >= 0.3
    numeric = figures[lower].sum(axis=0) > 0.5 * filled[lower].sum(axis=0)
    spans = filled[:, used].sum(axis=1)
    firsts = [_text(row[mask][0]) for row, mask in zip(cells, filled, strict=True)]
    comment = np.array([first.startswith(("#", "//")) for first in firsts])
    wide = spans > 0.5 * used.sum()
    # A first column of row labels often has no name.
    whole = (spans == used.sum()) | (filled[:, used][:, 1:].all(axis=1) & (spans > 1))
    words = ~figures[:, numeric].any(axis=1)
    first = int(np.argmax(wide & ~comment))
    for candidates in (whole & words & ~comment, whole & words, wide & words & ~comment):
        near = np.flatnonzero(candidates[: first + 20] if numeric.any() else candidates)
        # Rows of figures above it are data, unless a gap or their width sets them apart.
        found = [
            i
            for i in near
            if not (whole & ~words & ~comment)[:i].any()
            or (places[i] - places[i - 1] > 1 and not words[i + 1 : i + 2].all())
        ]
        if len(found):
            best = found[-1] if comment[found[0]] else found[0]
            after_gap = [i for i in found[1:] if places[i] - places[i - 1] > 1]
            if after_gap and numeric.any() and set(cells[after_gap[0]]) != set(cells[best]):
                best = after_gap[0]
            return int(places[best])
    row = [_text(cell) for cell in cells[first][used]]
    counting = all(map(str.isdecimal, row)) and len(set(np.diff([float(c) for c in row]))) == 1
    if len(row) and figures[first][used].all() and not (counting and len(row) > 2) and first == 0:
        notes.doubt("The first row holds only figures, so it is read as data. header=1 undoes it.")
        return -1
    if len(row) and figures[first][used].all() and not counting:
        notes.doubt(
            f"The header, row {places[first] + 1}, holds only figures. If it is data, give header=."
        )
    return int(places[first])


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
        shown = " | ".join(map(_text, body.iloc[place][filled[place]]))
        notes.doubt(f"Left out row {body.index[place]}, which is {what}: {shown!r:.80}.")

    for place in np.flatnonzero(labels.eq(names[start]))[:1000]:
        if [_text(cell) for cell in body.iloc[place]] == names:
            leave_out(place, "the header again")
    if len(body) > 3 and _holds_units(body.iloc[:SAMPLE_ROWS], filled[:SAMPLE_ROWS]):
        leave_out(0, "a row of units")
    hashed = labels.str.startswith("#").to_numpy(bool)
    if hashed.mean() < 0.5:
        for place in np.flatnonzero(hashed & (counts == 1))[:1000]:
            leave_out(place, "a comment")
    figures_first = np.mean([_is_figure(label) for label in labels[keep][:SAMPLE_ROWS]] or [False])
    for place in np.flatnonzero(keep)[:0:-1][:20]:
        label = labels.iloc[place]
        apart = not counts[max(place - 3, 1) : place].all() or body.iloc[place].isna().sum() > 0
        odd = figures_first > 0.5 and not _is_figure(label)
        alone = counts[place] == 1 and label and not _is_figure(label)
        if _TOTAL.fullmatch(label) and labels.eq(label).sum() == 1:
            leave_out(place, "a summary of the others")
        elif alone and (_REMARK.match(label) or (" " in label and (apart or odd))):
            leave_out(place, "a footnote")
        else:
            break
    return keep


def _holds_units(body: pd.DataFrame, filled: Any) -> bool:
    """Whether the first row has words, and only words, above the columns of figures."""
    figures = np.vectorize(_is_figure, otypes=[bool])(body.to_numpy(object))
    numeric = (figures == filled)[1:].all(axis=0) & figures[1:].any(axis=0)
    words = {_text(cell).lower() for cell in body.iloc[0][numeric]} - MISSING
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
