"""Keeps a fit's tables in the ledger, so that results added days later join the same run."""

from collections import Counter
from functools import partial

import numpy as np
import pandas as pd

from workbench.core.errors import InputError
from workbench.core.ledger import Run
from workbench.core.records import Event, Evidence, content_id

_TIMES = {"M": partial(pd.to_datetime, format="ISO8601", utc=True), "m": pd.to_timedelta}


class TableUsed(Event):
    """A fit learnt from the table in this evidence."""

    ledger_table = "causal_tables"

    evidence: str


def accumulate(
    run: Run, earlier: list[pd.DataFrame], new: pd.DataFrame | None, keep_rows: bool
) -> tuple[list[pd.DataFrame], list[Evidence]]:
    """The run's tables with the new one, and their evidence. No table is counted twice."""
    stored = run.ledger.get(Evidence, (event.evidence for event in run.read(TableUsed)))
    evidence = list(stored.values())
    tables = [_as_table(record) for record in evidence] if keep_rows else list(earlier)
    if new is not None:
        record = _as_evidence(new, keep_rows)
        if keep_rows:
            new = _as_table(record)  # as a later reader of the ledger will see it
        if tables and set(new) != set(tables[0]):
            odd = sorted(set(new) ^ set(tables[0]))
            raise InputError(f"New results need the same columns as the old. These differ: {odd}.")
        fresh = _without(new, tables)
        for table in tables:
            _refuse_another_version(table, fresh)
        if len(fresh) or not tables:
            tables.append(fresh)
            evidence.append(record if fresh is new else _as_evidence(fresh, keep_rows))
    if not tables:
        raise InputError(f"The run {run.name!r} holds no table yet. Give one.")
    return tables, evidence


def _without(new: pd.DataFrame, tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Drop from `new` each earlier table that it holds whole, as a growing file does."""
    for table in tables:
        old, keys = Counter(_row_keys(table)), _row_keys(new[table.columns])
        if old <= Counter(keys):
            repeat = pd.Series(keys).groupby(keys).cumcount().to_numpy()
            new = new[repeat >= [old[key] for key in keys]].reset_index(drop=True)
    return new


def _refuse_another_version(old: pd.DataFrame, new: pd.DataFrame) -> None:
    """A corrected, shortened or rounded copy of a table would count most of its rows twice."""
    names = [name for name in old.select_dtypes("number") if new[name].dtype.kind in "iuf"]
    if not names or new.empty:
        return
    step = old[names].astype(float).std() / 20
    before, after = (_row_keys((t[names].astype(float) / step).round() + 0.0) for t in (old, new))
    # Where rows repeat within a table, they also repeat between tables by chance.
    distinct = all(len(set(keys)) > 0.9 * len(keys) for keys in (before, after))
    shared = len(set(before) & set(after))
    if distinct and shared >= max(5, min(len(before), len(after)) / 2):
        raise InputError(
            f"{shared:,} of these rows are already in this run, in a table of {len(old):,}. For a "
            "corrected table, start a run with a new name. To add results, give only the new rows."
        )


def _row_keys(table: pd.DataFrame) -> list[int]:
    numbers = table.select_dtypes("number").to_numpy(float, na_value=np.nan)
    numbers = numbers[:, ~np.isnan(numbers).all(axis=0)]
    cells = pd.DataFrame(numbers) if numbers.size else table.astype(str)
    return list(pd.util.hash_pandas_object(cells, index=False).tolist())


def _as_evidence(table: pd.DataFrame, keep_rows: bool) -> Evidence:
    summary = f"A table of {len(table):,} rows and {table.shape[1]} columns"
    if not keep_rows:
        details = {"hash": content_id(str(_row_keys(table)))}
        return Evidence(kind="table", summary=summary, details=details)
    times = {name: cells.dtype.kind for name, cells in table.items() if cells.dtype.kind in _TIMES}
    cells = table.astype(object).map(lambda c: sorted(c) if isinstance(c, set | frozenset) else c)
    try:
        columns = cells.astype(object).where(table.notna(), None).to_dict("list")
        return Evidence(kind="table", summary=summary, details={"times": times}, columns=columns)
    except ValueError as error:
        raise InputError(
            "A ledger keeps only numbers, text and dates. Drop other columns."
        ) from error


def _as_table(evidence: Evidence) -> pd.DataFrame:
    table = pd.DataFrame(evidence.columns)
    for name, kind in evidence.details.get("times", {}).items():
        table[name] = _TIMES[kind](table[name])
    return table
