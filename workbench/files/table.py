"""Reads a table as people really save it, and says what it inferred."""

import io
import json
import os
import re
import unicodedata
import warnings
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from workbench.core.errors import InputError, require_choice, require_count, unknown
from workbench.core.text import storable
from workbench.files.body import find_table
from workbench.files.cells import Spelling, missing_codes, parse_columns
from workbench.files.delimited import split_text
from workbench.files.grid import as_grid, require_shape
from workbench.files.notes import Notes, TableWarning
from workbench.files.numbers import as_numbers
from workbench.files.text import PathLike, decode, format_suffix, read_bytes, unfenced, unix_lines

TableLike: TypeAlias = "pd.DataFrame | PathLike"
MAX_NESTING = 50
_MOST_WARNINGS = 20
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_BETWEEN_VALUES = re.compile(r"(?:[\s,]+|(?:#|//|```).*)*+")


def read_table(
    path: PathLike,
    *,
    text: Collection[str] | bool = (),
    missing: Collection[str | float] | str | float = (),
    decimal: str | None = None,
    dayfirst: bool | None = None,
    separator: str | None = None,
    header: int | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a table as people save it: CSV or TSV (also compressed), Excel, Parquet or JSON.

    Parameters
    ----------
    path : path
    text : names or bool
        Columns to keep verbatim, in any letter case. True means all; absent names are ignored.
    missing : values
        More spellings or codes of a missing value.
    decimal : {".", ","}, optional
        The decimal mark, where cells could be read both ways.
    dayfirst : bool, optional
        The order of day and month, where dates could be read both ways.
    separator, encoding : str, optional
        In place of detection.
    header : int, optional
        The header's row, counted from 1. 0 means that there is none.
    sheet : str or int, optional
        A workbook's sheet, by name or by its place from 0. By default it is the fullest.

    Returns
    -------
    pandas.DataFrame
        `attrs["notes"]` lists all that was inferred, and `attrs["notices"]` the notes that could
        change a result. What deserves a look is also a `TableWarning`.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "ions.csv").write_text("ion;level\\nK;4,5\\nNa;140,2\\n")
    ...     read_table(Path(folder, "ions.csv")).to_dict("list")
    {'ion': ['K', 'Na'], 'level': [4.5, 140.2]}
    """
    missing = [missing] if isinstance(missing, str | int | float) else list(missing)
    require_choice("decimal mark", decimal, (".", ",", None))
    require_choice("dayfirst", dayfirst, (True, False, None))
    if header is not None:
        require_count("header", header)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError(f"separator must be one character, such as ';', not {separator!r}.")
    data, notes = read_bytes(path), Notes()
    name = Path(path).name
    try:
        if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
            frame = _in_one_normal_form(_parquet(data), text, notes)

        else:
            if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
                raw = find_table(_sheet(data, sheet, notes), header, notes)
            else:
                content, encoding = decode(data, "It", encoding)
                notes.say(f"The encoding is {encoding}.")
                content = unfenced(unix_lines(content))
                start = "".join(content[:200].split())
                if format_suffix(path) in JSON_SUFFIXES or start.startswith(('{"', '[{"', "[[")):
                    raw = _json(content, notes)
                else:
                    grid, separator = split_text(content, separator, notes)
                    raw = find_table(grid, header, notes)
            raw = _in_one_normal_form(raw, text, notes)
            frame = _typed(raw, text, Spelling(decimal, dayfirst, missing, separator), notes)
    except InputError as error:
        raise InputError(f"Cannot read {name} as a table. {error}") from error
    _mark_missing(frame, missing, notes)

    for doubt in notes.doubts[:_MOST_WARNINGS]:
        warnings.warn(f"{name}: {doubt}", TableWarning, stacklevel=2)
    frame.attrs["notes"] = notes.said
    frame.attrs["notices"] = [f"{name}: {note}" for note in notes.notices]
    return frame


def as_frame(table: TableLike, **options: Any) -> pd.DataFrame:
    """What every entry point does with its table: read a path, or take a frame.

    A frame is pandas's, or any that offers Arrow's stream interface, such as polars's.
    The result's column names are distinct strings. `options` go to `read_table`.
    """
    if isinstance(table, str | os.PathLike):
        return read_table(table, **options)
    if not isinstance(table, pd.DataFrame):
        if isinstance(table, pd.Series) or not hasattr(table, "__arrow_c_stream__"):
            told = f"Give a DataFrame or the path of a table, not a {type(table).__name__}."
            if hasattr(table, "collect"):
                told += " Call its collect() first."
            raise InputError(told)
        table = _from_arrow(table)
    names = pd.Index([str(name) for name in table.columns])
    if names.has_duplicates:
        raise InputError(f"Two columns are named {names[names.duplicated()][0]!r}. Rename one.")
    table = table.set_axis(names, axis="columns")
    for name in names[[dtype.kind == "O" for dtype in table.dtypes]]:
        if _holds_decimals(table[name]):
            table[name] = as_numbers(table[name])
    return table


def file_notices(frame: pd.DataFrame | None, most: int = 12) -> list[str]:
    """What reading the frame's file inferred that could change a result, for its `notices`."""
    found = [] if frame is None else [str(note) for note in frame.attrs.get("notices", ())]
    if len(found) > most:
        rest = len(found) - most
        found[most:] = [f'{rest} more notes on the file are in read_table(path).attrs["notices"].']
    return found


def find_column(columns: Iterable[str], name: object, what: str = "column") -> str:
    """The column that a user means by `name`, forgiving letter case and stray spaces."""
    columns = list(columns)
    close = [column for column in columns if _loose(column) == _loose(name)]
    if str(name) in close:
        return str(name)
    if len(close) != 1:
        raise InputError(unknown(what, name, columns))
    return close[0]


def next_json_value(text: str, place: int) -> int:
    """The place of the next value, past any spaces, commas, comments and Markdown fences."""
    gap = _BETWEEN_VALUES.match(text, place)
    return gap.end() if gap else place


def _from_arrow(table: Any) -> pd.DataFrame:
    import pyarrow as pa

    try:
        arrow = pa.table(table)
        require_shape(*arrow.shape)
        return arrow.to_pandas(date_as_object=False)
    except (pa.ArrowException, TypeError) as error:
        raise InputError(f"This {type(table).__name__} is not a table: {error!s:.200}") from error


def _holds_decimals(column: pd.Series) -> bool:
    """Decimals are numbers, unless they are ids whose last digits a float would lose."""
    if column.dtype.kind != "O" or pd.api.types.infer_dtype(column.dropna()) != "decimal":
        return False
    return not any(c.as_tuple().exponent == 0 and c != float(c) for c in column.dropna())


def _loose(name: object) -> str:
    return unicodedata.normalize("NFC", str(name)).strip().casefold()


def _composed(cell: Any) -> Any:
    return unicodedata.normalize("NFC", cell) if isinstance(cell, str) else cell


def _verbatim(frame: pd.DataFrame, text: Collection[str] | bool) -> list[str]:
    """The columns that `text` names."""
    if isinstance(text, bool):
        return list(frame) if text else []
    named = {_loose(name) for name in ([text] if isinstance(text, str) else text)}
    return [name for name in frame if _loose(name) in named]


def _in_one_normal_form(
    frame: pd.DataFrame, text: Collection[str] | bool, notes: Notes
) -> pd.DataFrame:
    """Names and labels in Unicode's NFC. macOS may write é as e and an accent."""
    names = pd.Index(map(_composed, frame.columns))
    frame = frame.set_axis(names if names.is_unique else frame.columns, axis="columns")
    for name in frame.columns.difference(_verbatim(frame, text), sort=False):
        cells = frame[name]
        if cells.dtype.kind != "O" or (cells.dtype == "str" and cells.dropna().str.isascii().all()):
            continue
        if any(isinstance(cell, str) and cell != _composed(cell) for cell in cells):
            frame[name] = cells.map(_composed)
            notes.say(f"In {name!r}, letters and their accents are joined (Unicode's NFC).")
    return frame


def _typed(
    raw: pd.DataFrame, text: Collection[str] | bool, spelling: Spelling, notes: Notes
) -> pd.DataFrame:
    verbatim = _verbatim(raw, text)
    typed = parse_columns({n: raw[n] for n in raw if n not in verbatim}, spelling, notes)
    for name in verbatim:
        cells = raw[name].astype("str")
        typed[name] = cells.mask(cells.eq(""))
    return pd.DataFrame({name: typed[name] for name in raw}).reset_index(drop=True)


def _mark_missing(frame: pd.DataFrame, missing: list[Any], notes: Notes) -> None:
    for name in frame:
        if missing and (marked := frame[name].isin(missing)).any():
            frame[name] = frame[name].mask(marked)
            notes.say(f"In {name!r}, {marked.sum()} cells hold a given code for missing.")
        for code in missing_codes(frame[name]):
            notes.doubt(
                f"In {name!r}, {code:g} ({frame[name].eq(code).sum()} of {len(frame)} rows) looks "
                f"like a code for missing. If it is, give missing=[{code:g}]."
            )


def _parquet(data: bytes) -> pd.DataFrame:
    import pyarrow as pa
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(io.BytesIO(data))
        require_shape(file.metadata.num_rows, file.metadata.num_columns)
        frame = file.read().to_pandas(date_as_object=False)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"It is not valid Parquet ({error}). Export it again.") from error
    return as_frame(frame.reset_index(drop=not any(frame.index.names)))


def _sheet(data: bytes, sheet: str | int | None, notes: Notes) -> pd.DataFrame:
    import openpyxl

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles, which are not read
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        pages = {page.title: page for page in book.worksheets}
        if isinstance(sheet, int):
            sheet = list(pages)[require_count("sheet", sheet, 0, len(pages) - 1)]
        if sheet is not None:
            require_choice("sheet", sheet, pages)
        shown = [title for title, page in pages.items() if page.sheet_state == "visible"]
        grids = {title: _cells(pages[title]) for title in ([sheet] if sheet else shown)}
        title = max(grids, key=lambda title: grids[title].count().sum())
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise InputError(
            "It is not an .xlsx workbook that can be opened. Save it as .xlsx or CSV, without a "
            "password."
        ) from error
    if others := [other for other in grids if other != title and grids[other].count().any()]:
        notes.doubt(f"Read the fullest sheet, {title!r}. Give sheet= for one of {others}.")
    return grids[title]


def _cells(page: Any) -> pd.DataFrame:
    page.reset_dimensions()  # some programs write a wrong size
    rows, width = [], 0
    for row in page.iter_rows():
        rows.append([_shown(cell) for cell in row])
        width = max(width, len(row))
        require_shape(len(rows), width)
    return as_grid(rows, "object")


def _shown(cell: Any) -> Any:
    """A cell's value, as it would be in a CSV export where its format adds meaning."""
    if type(cell.value) in (int, float):
        style = cell.number_format or ""
        if style.endswith("%"):
            return round(cell.value * 100, 12)
        if len(style) > 1 and set(style) == {"0"} and isinstance(cell.value, int):
            return str(cell.value).zfill(len(style))
    return cell.value


def _json(content: str, notes: Notes) -> pd.DataFrame:
    decoder, values, place = json.JSONDecoder(), [], 0
    try:
        while (place := next_json_value(content, place)) < len(content):
            value, place = decoder.raw_decode(content, place)

            values.append(value)
    except RecursionError as error:
        raise InputError(f"It is nested more than {MAX_NESTING} deep. Flatten it.") from error
    except ValueError as error:
        raise InputError(f"It is not valid JSON: {error}.") from error
    rows = _records(values[0]) if len(values) == 1 else values
    if rows and all(isinstance(row, list) for row in rows):
        return find_table(as_grid([list(map(_scalar, row)) for row in rows], "object"), None, notes)
    if not rows or not all(isinstance(row, dict) for row in rows):
        raise InputError("It holds no list of records. Give one JSON object for each row.")
    flat = [_flat(row) for row in rows]
    require_shape(len(flat), len({key for row in flat for key in row}))
    return pd.DataFrame(flat, index=pd.RangeIndex(1, len(flat) + 1), dtype=object)


def _records(value: Any) -> list[Any]:
    """The rows in one JSON value, in any layout that pandas or an API writes."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else []
    lists = {key: item for key, item in value.items() if isinstance(item, list)}
    if {"columns", "data"} <= set(lists) and all(isinstance(r, list) for r in lists["data"]):
        return [dict(zip(map(str, lists["columns"]), row, strict=False)) for row in lists["data"]]
    tables = [item for item in lists.values() if item and all(isinstance(r, dict) for r in item)]
    if tables:
        return max(tables, key=len)
    if len(lists) == len(value) and len(set(map(len, lists.values()))) == 1:
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    if value and all(isinstance(item, dict) for item in value.values()):
        if all(key.isdecimal() for key in value):
            return list(value.values())
        labels = dict.fromkeys(label for item in value.values() for label in item)
        require_shape(len(labels), len(value))
        return [{key: item.get(label) for key, item in value.items()} for label in labels]
    return [value]


def _flat(record: dict[str, Any], prefix: str = "", depth: int = 0) -> dict[str, Any]:
    if depth > MAX_NESTING:
        raise InputError(f"It is nested more than {MAX_NESTING} deep. Flatten it.")
    flat: dict[str, Any] = {}
    for key, value in record.items():
        name = prefix + _scalar(key).strip()
        if isinstance(value, dict):
            flat |= _flat(value, f"{name}.", depth + 1)
        else:
            flat[name] = _scalar(value)
    return flat


def _scalar(value: Any) -> Any:
    """Lists stay as JSON text, and half of a surrogate pair, which Arrow refuses, becomes "?"."""
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False)
    return storable(value) if isinstance(value, str) else value
