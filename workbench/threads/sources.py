"""Reads messages from tables, chat exports and notebooks. Nothing here opens a file to write."""

import json
import os
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from workbench.core.errors import InputError
from workbench.core.text import listed
from workbench.files import dates
from workbench.files.ignored import Ignored
from workbench.files.table import (
    JSON_SUFFIXES,
    as_frame,
    file_notices,
    find_column,
    next_json_value,
)
from workbench.files.text import PathLike, format_suffix, read_text
from workbench.threads.archives import (
    CONVERSATIONS,
    MAX_BYTES,
    MAX_FILES,
    archived,
    holds_conversations,
    is_manifest,
    listed_archives,
    require_within,
)
from workbench.threads.exports import conversation_entries, is_conversation, notebook_entries
from workbench.threads.messages import History, MalformedError, RawMessage

Source: TypeAlias = "pd.DataFrame | PathLike"
Problems: TypeAlias = list[tuple[str, str]]
COLUMNS = ("message_id", "topic_id", "role", "text")


def read_messages(source: "Source | Iterable[Source]", *, dayfirst: bool | None = None) -> History:
    """The user's own messages in one source or a list of them. See `History.problems` too.

    Parameters
    ----------
    source : DataFrame, path, or a list of them
        A table of messages, a ChatGPT or Claude export, or notebooks.
    dayfirst : bool, optional
        Whether 03/04 is the third of April.

    Returns
    -------
    History

    Examples
    --------
    >>> rows = [dict(message_id="m1", topic_id="t1", role="user", text="Why is it flat?")]
    >>> read_messages(rows).messages["m1"].text
    'Why is it flat?'
    """
    history = History()
    sources = source if isinstance(source, list | tuple) else [source]
    if sources and all(isinstance(item, dict) for item in sources):
        sources = [pd.DataFrame(sources, dtype=object)]
    history.collect(chain.from_iterable(_entries(s, dayfirst, history) for s in sources))
    if history.problems and not history.messages and not history.others:
        place, problem = history.problems[0]
        raise InputError(f"No message could be read. At {place}, {problem}. Mend the source.")
    return history


def _entries(source: Any, dayfirst: bool | None, history: History) -> Iterator[RawMessage]:
    problems = history.problems
    if isinstance(source, pd.DataFrame) or hasattr(source, "__arrow_c_stream__"):
        frame = as_frame(source)
        history.notices += file_notices(frame)
        return _table(frame, "row", dayfirst)
    if not isinstance(source, str | os.PathLike) or not os.fspath(source):
        raise InputError(
            "Give the messages as a DataFrame, or the path of a table, a chat export or a folder "
            f"of notebooks, not {source!r:.60}."
        )
    path = Path(os.path.expanduser(source))
    if not os.path.exists(path):
        raise InputError(
            f"There is no file {os.fspath(source)!r:.200}. Check the path. To give the messages "
            f"themselves, use a DataFrame or a list of dicts, with {', '.join(COLUMNS)}."
        )
    if os.path.isdir(path):
        return _folder(path, history)
    if format_suffix(path) == ".ipynb":
        return _notebooks([path], path.parent, problems)
    if os.path.isfile(path) and zipfile.is_zipfile(path) and (texts := archived(path)):
        return _export(texts, problems)
    return _file(path, dayfirst, history)


def _file(path: Path, dayfirst: bool | None, history: History) -> Iterator[RawMessage]:
    problems = history.problems
    if format_suffix(path) not in (".xlsx", ".parquet"):
        text = read_text(path, max_bytes=MAX_BYTES)
        start = next_json_value(text, 0)
        if text.startswith("[", start) or format_suffix(path) in JSON_SUFFIXES:
            first: Any = None
            with suppress(InputError):
                _, first = next(_values(text, path.name), (0, None))
                if is_conversation(first):
                    return _export([(path.name, text)], problems)
            if is_manifest(first):
                return _export(_unpacked(listed_archives(first, path)), problems)
            if CONVERSATIONS.fullmatch(path.name) and '"topic_id"' not in text:
                return _export([(path.name, text)], problems)
        if text.startswith("{", start) and (lines := _lines(text, path.name, problems)) is not None:
            return _table(lines, f"{path.name}, line", dayfirst)
    frame = as_frame(path, text=[*COLUMNS, "message id", "topic id"], dayfirst=dayfirst)
    history.notices += file_notices(frame)
    return _table(frame.set_axis(range(1, len(frame) + 1)), f"{path.name}, record", dayfirst)


def _table(frame: pd.DataFrame, place: str, dayfirst: bool | None) -> Iterator[RawMessage]:
    frame = as_frame(frame.rename(columns=_column_name))
    try:
        columns = [frame[find_column(frame.columns, name)] for name in COLUMNS]
    except InputError as error:
        raise InputError(f"Messages need the columns {', '.join(COLUMNS)}. {error}") from error
    if "created_at" in frame:
        columns.append(_dated(frame["created_at"].reset_index(drop=True), dayfirst))
    for label, *values in zip(frame.index, *(column.tolist() for column in columns), strict=True):
        yield RawMessage(f"{place} {label}", *values)


def _column_name(name: str) -> str:
    known = "_".join(name.casefold().split())
    return known if known in (*COLUMNS, "created_at") else name


def _dated(values: pd.Series, dayfirst: bool | None) -> pd.Series:
    """Dates that are still text are read as in any table."""
    texts = [
        value.strip() if isinstance(value, str) and value.isascii() else "" for value in values
    ]
    cells = pd.Series(texts, dtype="str")
    cells = cells[dates.are_dates(cells)]
    if cells.empty:
        return values
    read = dates.read(cells, "created_at", dayfirst)[0].dropna()
    return values.astype(object).mask(values.index.isin(read.index), read.astype(object))


def _lines(text: str, name: str, problems: Problems) -> pd.DataFrame | None:
    """JSON Lines by line number, so that one bad line costs only itself. None if it is not that."""
    records, faults = {}, []
    for number, line in enumerate(text.split("\n"), 1):
        if next_json_value(line, 0) == len(line):
            continue
        try:
            record = json.loads(line.rstrip(", \t"))
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict):
            kept = {_column_name(key): value for key, value in record.items()}
            records[number] = {key: kept[key] for key in (*COLUMNS, "created_at") if key in kept}
        else:
            faults.append((f"{name}, line {number}", "it is not a JSON object, so it was left out"))
    if not any(isinstance(record.get("role"), str) for record in records.values()):
        return None
    problems += faults
    return pd.DataFrame(list(records.values()), index=list(records), dtype=object)


def _export(texts: Iterable[tuple[str, str]], problems: Problems) -> Iterator[RawMessage]:
    seen: set[str] = set()
    for name, text in texts:
        if not text.strip():
            problems.append((name, "the file is empty, as a failed export leaves it"))
        for number, record in _values(text, name):
            place = f"{name}, conversation {number}"
            try:
                entries = conversation_entries(record, place, problems)
            except MalformedError as error:
                problems.append((place, f"{error}, so it was left out"))
                continue
            # A conversation that was branched into a new one repeats its messages there.
            keys = [repr((entry.message_id, hash(entry.text))) for entry in entries]
            yield from (entry for entry, key in zip(entries, keys, strict=True) if key not in seen)
            seen.update(keys)


def _values(text: str, name: str) -> Iterator[tuple[int, Any]]:
    """The members of a JSON list one by one: a whole export would take gigabytes as objects."""
    decoder, position, number = json.JSONDecoder(), next_json_value(text, 0), 0
    is_list = text.startswith("[", position)
    position = next_json_value(text, position + 1) if is_list else position
    while not text.startswith("]", position) and (is_list or position < len(text)):
        number += 1
        try:
            value, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{name} is not valid JSON in conversation {number}: {error!s:.200}. Export it "
                "again."
            ) from error
        yield number, value
        position = next_json_value(text, position)


def _unpacked(archives: Iterable[Path]) -> Iterator[tuple[str, str]]:
    return chain.from_iterable(map(archived, archives))


def _folder(folder: Path, history: History) -> Iterator[RawMessage]:
    parts = sorted(p for p in folder.glob("*.json") if CONVERSATIONS.fullmatch(p.name))
    require_within(sum(p.stat().st_size for p in parts), MAX_BYTES, "bytes", folder)
    found = () if parts else (*folder.glob("*.zip"), *folder.glob("*/*.zip"))
    archives = sorted(path for path in found if holds_conversations(path.name))
    notebooks = _notebooks_under(folder, history)
    if not (parts or archives or notebooks):
        if manifest := min(folder.glob("*manifest*.json"), default=None):
            yield from _file(manifest, None, history)  # it says what is still to be downloaded
            return
        told = f"{folder} holds no notebooks and no conversations.json. Check the path."
        raise InputError(" ".join([told, *history.notices]))
    texts = ((part.name, read_text(part, max_bytes=MAX_BYTES)) for part in parts)
    yield from _export(chain(texts, _unpacked(archives)), history.problems)
    yield from _notebooks(sorted(notebooks), folder, history.problems)


def _notebooks_under(folder: Path, history: History) -> list[Path]:
    ignored, root = Ignored(folder), folder.resolve()
    notebooks: list[Path] = []
    left_out: list[str] = []
    for parent, folders, files in os.walk(folder):
        place = Path(parent).relative_to(folder)
        folders[:] = [name for name in folders if name[0] != "." and name != "site-packages"]
        names = [name for name in files if name.endswith(".ipynb") and name[0] != "."]
        hidden = [name for name in (*folders, *names) if root / place / name in ignored]
        folders[:] = [name for name in folders if name not in hidden]
        notebooks += [Path(parent, name) for name in names if name not in hidden]
        left_out += [(place / name).as_posix() for name in hidden if name != "__pycache__"]
        require_within(len(notebooks), MAX_FILES, "notebooks", folder)
    if left_out:
        history.notices.append(
            f"Not read, because git ignores them: {listed(sorted(left_out), 5)}. Give the path "
            "of any that you want."
        )
    return notebooks


def _notebooks(paths: Iterable[Path], folder: Path, problems: Problems) -> Iterator[RawMessage]:
    for path in paths:
        name = path.relative_to(folder).as_posix()
        try:
            notebook = json.loads(read_text(path, max_bytes=MAX_BYTES))
            yield from notebook_entries(notebook, name, problems)
        except (ValueError, RecursionError) as error:
            problems.append((name, f"it is not a notebook ({error!s:.200}), so it was left out"))
