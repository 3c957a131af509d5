"""The stored arguments of a call, which bring a run back. What cannot be stored is asked for."""

import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from workbench.core.errors import InputError
from workbench.core.records import Call, content_id
from workbench.ledger.contents import AbsentError, Contents, file_hash, table_hash
from workbench.ledger.ledger import Run
from workbench.ledger.values import TYPE, UnstorableError, decode, encode

NEVER_STORED = ("ledger", "run", "model", "scheduler")
"""A model may hold a key, and a file must not be able to choose the server that is called."""


def record_call(run: Run, entry: str, arguments: Mapping[str, Any]) -> None:
    """Store a call, unless it is the run's last. What has no stored form is marked as absent."""
    stored = {}
    for name, value in arguments.items():
        if name not in NEVER_STORED:
            try:
                stored[name] = encode(value, functools.partial(_keep, run.ledger.contents))
            except (UnstorableError, OSError, RecursionError):
                stored[name] = {TYPE: "absent", "type": type(value).__name__}
    first = next(iter(stored.values()), None)
    data = content_id(first.get("hash", first) if isinstance(first, dict) else first or run.name)
    call = Call(data=data, entry=entry, arguments=stored)
    if content_id(call) != content_id(run.last(Call)):
        run.write(call)
        if run.ledger.path and first == {TYPE: "absent", "type": "DataFrame"}:
            told = "A ledger cannot keep some of these cells, so wb.reopen will ask for them."
            run.audit("notice", "data_not_kept", told)


def arguments_of(run: Run, given: Mapping[str, Any]) -> dict[str, Any]:
    """The run's stored arguments, with those `given` in their place. A missing one is asked for."""
    call, arguments = run.last(Call), dict(given)
    for name, stored in call.arguments.items() if call else ():
        if name in given:
            _require_same_data(run, name, stored, given[name])
        elif name not in NEVER_STORED:
            try:
                arguments[name] = restored(run, stored)
            except AbsentError as error:
                raise needs(run, name, str(error)) from error
    return arguments


def restored(run: Run, stored: Any) -> Any:
    """One argument as it was given, or an `AbsentError`."""
    return decode(stored, functools.partial(_fetch, run.ledger.contents))


def is_same_table(run: Run, name: str, given: Any) -> bool:
    """Whether `given` is the run's table in another form, as a file and the frame read from it."""
    from workbench.files.table import as_frame
    from workbench.ledger.table_versions import same_rows

    call = run.last(Call)
    try:
        old, new = as_frame(restored(run, call and call.arguments.get(name))), as_frame(given)
    except InputError:
        return False
    return list(old) == list(new) and old.index.equals(new.index) and same_rows(old, new)


def needs(run: Run, name: str, why: str) -> AbsentError:
    """The error that asks for an argument by name."""
    return AbsentError(f"The run {run.name!r} needs {name}=. {why} {how_to_give(run, name)}")


def how_to_give(run: Run, name: str) -> str:
    ledger = repr(run.ledger.path.name) if run.ledger.path else "ledger"
    return f"Give it as wb.reopen({ledger}, run={run.name!r}, {name}=...)."


def is_file(value: object) -> bool:
    return isinstance(value, str | os.PathLike) and os.path.isfile(os.path.expanduser(value))


def _keep(contents: Contents, value: Any) -> Any:
    import networkx as nx
    import numpy as np
    import pandas as pd

    if isinstance(value, pd.DataFrame):
        return contents.keep_table(value)
    if isinstance(value, pd.Series):
        return contents.keep_table(value.to_frame(0)) | {TYPE: "series", "name": encode(value.name)}
    if hasattr(value, "__arrow_c_stream__") and hasattr(value, "to_pandas"):
        return _keep(contents, value.to_pandas())
    if isinstance(value, np.ndarray) and value.ndim in (1, 2):
        return contents.keep_table(pd.DataFrame(value)) | {TYPE: "array", "flat": value.ndim == 1}
    if isinstance(value, os.PathLike):
        path = Path(value).expanduser().absolute()
        return contents.keep_file(path) if path.is_file() else {TYPE: "path", "path": str(path)}
    if isinstance(value, nx.DiGraph):
        parts = [list(value.nodes(data=True)), list(value.edges(data=True))]
        return {TYPE: "graph", "parts": encode(parts)}
    if isinstance(value, nx.reportviews.OutEdgeView | type({}.keys())):
        return encode(list(value))
    raise UnstorableError(type(value).__name__)


def _fetch(contents: Contents, stored: dict[str, Any]) -> Any:
    import networkx as nx

    match stored[TYPE]:
        case "table":
            return contents.table(stored)
        case "series":
            return contents.table(stored)[0].rename(decode(stored["name"]))
        case "array":
            cells = contents.table(stored).to_numpy(copy=True)
            return cells.ravel() if stored["flat"] else cells
        case "file":
            return contents.file(stored)
        case "path":
            return Path(stored["path"])
        case "graph":
            graph, (nodes, edges) = nx.DiGraph(), decode(stored["parts"])
            graph.add_nodes_from(nodes)
            graph.add_edges_from(edges)
            return graph
    raise AbsentError(f"It was a {stored.get('type', stored[TYPE])}, which a ledger cannot keep.")


def _require_same_data(run: Run, name: str, stored: Any, given: Any) -> None:
    """Data given in another form than it was stored in is left to the bench to compare."""
    import pandas as pd

    kind = stored.get(TYPE) if isinstance(stored, dict) else None
    if kind == "file" and is_file(given):
        found = file_hash(Path(given).expanduser())
    elif kind == "table" and isinstance(given, pd.DataFrame):
        found = table_hash(given)
    else:
        return
    if found != stored["hash"]:
        raise InputError(
            f"That {name}= is not the one that the run {run.name!r} was made from: its hash is "
            f"{found}, not {stored['hash']}. For other data, start a new run."
        )
