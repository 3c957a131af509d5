"""The one ledger: an append-only record of runs, evidence, hypotheses and what became of them."""

import json
import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

from pydantic import ValidationError

from workbench.core.database import Database
from workbench.core.errors import InputError, LedgerError, require_choice
from workbench.core.hypothesis import Hypothesis, StoredHypothesis, restore
from workbench.core.records import (
    Audit,
    Decision,
    Event,
    Evidence,
    Experiment,
    Fact,
    Judgement,
    Proposal,
    Record,
    RunStarted,
    Status,
    explain,
    plain,
)

if TYPE_CHECKING:
    import pandas as pd

LedgerLike: TypeAlias = "Ledger | str | os.PathLike[str] | None"
RecordT = TypeVar("RecordT", bound=Record)
FactT = TypeVar("FactT", bound=Fact)
EventT = TypeVar("EventT", bound=Event)
_STANDARD = (
    RunStarted,
    Experiment,
    Evidence,
    StoredHypothesis,
    Proposal,
    Judgement,
    Decision,
    Audit,
)


class Ledger:
    """An SQLite file, or memory when there is no path. Each write is committed at once."""

    def __init__(self, path: "str | os.PathLike[str] | None" = None) -> None:
        self.path = Path(path).expanduser().absolute() if path else None
        self._database = Database(self.path)

    @classmethod
    def open(cls, ledger: LedgerLike) -> "Ledger":
        """Resolve an entry point's `ledger=` argument."""
        if isinstance(ledger, Ledger):
            return ledger
        if ledger is not None and not isinstance(ledger, str | os.PathLike):
            raise InputError(f"ledger must be a path or a Ledger, not {ledger!r}.")
        return cls(ledger)

    def __repr__(self) -> str:
        return f"<Ledger {self.path.name if self.path else 'in memory'}>"

    def close(self) -> None:
        self._database.close()

    def transaction(self) -> AbstractContextManager[None]:
        """Make several writes stand or fall together."""
        return self._database.transaction()

    def writing_only(self, *kinds: type[Record]) -> AbstractContextManager[None]:
        """Within this block, SQLite itself denies a write of any other kind of record."""
        return self._database.writing_only([kind.ledger_table for kind in kinds])

    def start(self, bench: str, parameters: dict[str, Any], name: str | None = None) -> "Run":
        """Begin a run, or resume the one of that name if its parameters are the same."""
        started = RunStarted(bench=bench, parameters=parameters)
        with self.transaction():
            known = self.runs()
            if not name:
                free = (f"{bench}-{number}" for number in range(1, len(known) + 2))
                name = next(candidate for candidate in free if candidate not in known)
            if name in known:
                _require_same(name, known[name], started)
            else:
                self.write([started], name)
        return Run(self, name)

    def runs(self) -> dict[str, RunStarted]:
        rows = self._rows(RunStarted.ledger_table, None)
        return {run: self._parse(RunStarted, body) for _, run, _, _, body in rows}

    def write(self, records: Iterable[Record], run: str | None = None) -> None:
        """Append records in one transaction. Events need the name of their run."""
        created = datetime.now(UTC).isoformat(timespec="milliseconds")
        ready: set[str] = set()
        with self.transaction():
            for record in records:
                if not isinstance(record, Fact | Event):
                    raise LedgerError(f"A {type(record).__name__} is not a ledger record.")
                if record.ledger_table not in ready:
                    self._database.create(record.ledger_table)
                    ready.add(record.ledger_table)
                body = json.dumps(plain(record))
                self._parse(type(record), body)  # what could not be read back is never written
                fact_id = record.id if isinstance(record, Fact) else None
                self._insert(record.ledger_table, fact_id, run, created, body)

    def read(self, kind: type[RecordT], run: str | None = None) -> list[RecordT]:
        """Records of one kind, oldest first. A fact belongs to the run that first wrote it."""
        return [self._parse(kind, row[-1]) for row in self._rows(kind.ledger_table, run)]

    def get(self, kind: type[FactT], ids: Iterable[str]) -> dict[str, FactT]:
        """Facts by id, in the order asked for. An id that is not there is left out."""
        if kind.ledger_table not in self._database.tables():
            return {}
        sql = f'SELECT body FROM "{kind.ledger_table}" WHERE id = ?'
        found = ((key, self._database.query(sql, [key])) for key in dict.fromkeys(ids))
        return {key: self._parse(kind, rows[0][0]) for key, rows in found if rows}

    def hypotheses(self, ids: Iterable[str] | None = None) -> list[Hypothesis[Any]]:
        """Hypotheses, each with its latest verdict and the latest decision on it."""
        stored = (
            self.read(StoredHypothesis)
            if ids is None
            else list(self.get(StoredHypothesis, ids).values())
        )
        reviews = {event.hypothesis: event.review for event in self.read(Judgement)}
        statuses = {event.hypothesis: event.status for event in self.read(Decision)}
        keyed = ((record.id, record) for record in stored)
        return [
            restore(record, reviews.get(key), statuses.get(key, Status.PENDING))
            for key, record in keyed
        ]

    def tables(self) -> list[str]:
        """The names that `frame` takes."""
        return sorted({*self._database.tables(), *(kind.ledger_table for kind in _STANDARD)})

    def frame(self, table: str, run: str | None = None) -> "pd.DataFrame":
        """Any kind of record as a DataFrame, with nested fields spread into dotted columns."""
        import pandas as pd

        require_choice("table", table, self.tables())
        rows = self._rows(table, run)
        keys = pd.DataFrame([row[:-1] for row in rows], columns=["id", "run", "seq", "created"])
        bodies = pd.json_normalize([json.loads(row[-1]) for row in rows], max_level=1)
        if rows:
            keys = keys.dropna(axis="columns", how="all")
        return pd.concat(
            [keys.rename(columns={name: f"{name}_key" for name in bodies}), bodies], axis=1
        )

    def merge(self, other: LedgerLike, prefix: str = "") -> None:
        """Copy another ledger in, with `prefix` before its runs' names. A repeat adds nothing."""
        source = Ledger.open(other)
        with self.transaction():
            for table in source._database.tables():
                self._database.create(table)
                for fact_id, run, seq, created, body in source._rows(table, None):
                    renamed = run and prefix + run
                    sql = f'SELECT body FROM "{table}" WHERE run = ? AND seq = ?'
                    held = self._database.query(sql, [renamed, seq])
                    if not held:
                        self._insert(table, fact_id, renamed, created, body)
                    elif held[0][0] != body:
                        raise LedgerError(
                            f"Both ledgers hold a different run {renamed!r}. Give a prefix."
                        )

    def _insert(
        self, table: str, fact_id: str | None, run: str | None, created: str, body: str
    ) -> None:
        seq = None
        if fact_id is None:
            if run is None:
                raise LedgerError(f"A record of {table} belongs to a run. Use Ledger.start first.")
            sql = f'SELECT coalesce(max(seq) + 1, 0) FROM "{table}" WHERE run = ?'
            seq = self._database.query(sql, [run])[0][0]
        self._database.query(
            f'INSERT INTO "{table}" (id, run, seq, created, body) VALUES (?, ?, ?, ?, ?) '
            "ON CONFLICT (id) DO NOTHING",
            [fact_id, run, seq, created, body],
        )

    def _rows(self, table: str, run: str | None) -> list[Any]:
        if table not in self._database.tables():
            return []
        where, values = ("", []) if run is None else ("WHERE run = ?", [run])
        sql = f'SELECT id, run, seq, created, body FROM "{table}" {where} ORDER BY position'
        return self._database.query(sql, values)

    def _parse(self, kind: type[RecordT], body: str) -> RecordT:
        try:
            return kind.model_validate(json.loads(body))
        except (ValueError, RecursionError) as error:
            why = explain(error) if isinstance(error, ValidationError) else str(error)
            raise LedgerError(
                f"A record of {kind.ledger_table} for {self._database.label} is not valid: {why}."
            ) from error


@dataclass(frozen=True)
class Run:
    """A named part of a ledger."""

    ledger: Ledger
    name: str

    def write(self, *records: Record) -> None:
        self.ledger.write(records, self.name)

    def read(self, kind: type[EventT]) -> list[EventT]:
        return self.ledger.read(kind, self.name)

    def audit(
        self,
        outcome: Literal["dropped", "repaired", "failed", "notice"],
        code: str,
        message: str,
        subject: Any = None,
    ) -> None:
        self.write(Audit(outcome=outcome, code=code, message=message, subject=subject or {}))


def _require_same(name: str, first: RunStarted, second: RunStarted) -> None:
    old, new = ({"bench": run.bench, **run.parameters} for run in (first, second))
    changed = [key for key in old | new if old.get(key) != new.get(key)]
    if changed:
        key = changed[0]
        raise LedgerError(
            f"The run {name!r} was started with {key}={old.get(key)!r:.200}, not "
            f"{new.get(key)!r:.200}. Resume it with the same settings, or choose another name."
        )
