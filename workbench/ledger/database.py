"""The SQLite file under a ledger: its format, its locks and its append-only tables.

Nothing may open the file but SQLite. On POSIX, closing any descriptor of a file drops every lock
that the process has on it, and another writer would then corrupt it.
"""

import json
import os
import re
import sqlite3
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from workbench.core.errors import LedgerError

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"HyWb")
LOCK_WAIT_SECONDS = 60
_WRITES = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)
CONTENTS = "_contents"
"""The table of stored tables and files. It holds bytes, and so is not a table of records."""
# The first value of a body is an id. JSON functions would fail on the NaN that a body may hold.
HYPOTHESIS = "substr(body, 17, 16)"
DATA = "substr(body, 11, 16)"
# The last value of a verdict is the key of its identity, if it has one.
_KEY = (
    """(CASE WHEN substr(body, -31, 13) = '"identity": "' """
    "THEN substr(body, -18, 16) ELSE '' END)"
)
_OWN_RUN = "e.run IS :run"
_INDEXES = {
    "verdicts": HYPOTHESIS,
    "decisions": HYPOTHESIS,
    "proposals": HYPOTHESIS,
    "calls": DATA,
}
_COLUMNS = "position id run seq created body"
_HEADER = "SELECT * FROM pragma_application_id, pragma_user_version"
_MENDS = {
    "SQLITE_READONLY": "It is read-only. Make it and its folder writable, or work on a copy.",
    "SQLITE_FULL": "Free some space on its disk. What it held before is whole.",
    "SQLITE_BUSY": f"Another program held it locked for {LOCK_WAIT_SECONDS} s. Try again.",
}


class Scope(NamedTuple):
    """The verdicts that hold in a `run`: those with its parameters and its identity's `key`.

    Failing those, `keyless` ones may count, the run's own first.
    """

    run: str
    key: str
    keyless: bool


class Database:
    """One connection that threads may share. Every table has the same six columns."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self.label = str(path) if path else "the ledger in memory"
        self._lock = threading.RLock()
        self._writable: Collection[str] | None = None
        self._indexed = False
        with self._translated():
            if path:
                _refuse_foreign(path)
                path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(
                path or ":memory:",
                timeout=LOCK_WAIT_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
        if not self.query("PRAGMA page_count")[0][0]:
            with self.transaction():
                self.query(f"PRAGMA application_id = {APPLICATION_ID}")
                self.query(f"PRAGMA user_version = {FORMAT_VERSION}")
        _require_ours(self.label, *self.query(_HEADER)[0])

    @property
    def read_only(self) -> bool:
        if self._path is None:
            return bool(self.query("PRAGMA query_only")[0][0])
        # SQLite writes its journal beside the file.
        return not all(os.access(place, os.W_OK) for place in (self._path, self._path.parent))

    def scratch_copy(self) -> "Database":
        """A copy in memory, under the same label."""
        scratch = Database(None)
        scratch.label = self.label
        with self._lock, self._translated():
            self._connection.backup(scratch._connection)
        return scratch

    def freeze(self) -> None:
        """Refuse every write from now on, as a read-only file does."""
        self.query("PRAGMA query_only = ON")

    def __getstate__(self) -> dict[str, Any]:
        """A file is opened again where it is. A database in memory goes along whole."""
        if self._path:
            return {"path": self._path}
        with self._lock:
            content = self._connection.serialize()
        return {"path": None, "content": content, "label": self.label, "frozen": self.read_only}

    def __setstate__(self, state: dict[str, Any]) -> None:
        path = state["path"]
        if path and not path.exists():
            raise LedgerError(f"This result belongs to the ledger {path}, which is not there.")
        Database.__init__(self, path)
        if path is None:
            self._connection.deserialize(state["content"])
            self.label = state["label"]
            if state["frozen"]:
                self.freeze()

    def query(self, sql: str, values: Sequence[Any] | Mapping[str, Any] = ()) -> list[Any]:
        try:
            with self._lock:
                return self._connection.execute(sql, values).fetchall()
        except sqlite3.Error:
            with self._translated():
                raise

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Write all or nothing. The write lock is taken first, so two kernels cannot deadlock."""
        with self._lock:
            if self._connection.in_transaction:
                yield
                return
            self.query("BEGIN IMMEDIATE")
            try:
                yield
                self.query("COMMIT")
            finally:
                if self._connection.in_transaction:
                    self.query("ROLLBACK")

    def tables(self) -> list[str]:
        """The tables of records. Any other is the user's own, and is left alone."""
        rows = self.query(
            "SELECT name, (SELECT group_concat(name, ' ') FROM pragma_table_info(m.name)) "
            "FROM sqlite_master m WHERE type = 'table' ORDER BY name"
        )
        return [name for name, columns in rows if _is_table_name(name) and columns == _COLUMNS]

    def latest(self, table: str, ids: Iterable[str], scope: Scope | None = None) -> dict[str, Any]:
        """By hypothesis, the time and body of its last event within a scope."""
        if not self.has(table):
            return {}
        wanted = list(ids)
        if scope is None:
            return self._last(table, wanted, "1", {})
        settings = "(SELECT body FROM runs WHERE run = {})"
        alike = f"{settings.format('e.run')} = {settings.format(':run')}"
        found = {}
        if scope.key:
            found = self._last(table, wanted, f"{_KEY} = :key AND {alike}", scope._asdict())
        for runs in (_OWN_RUN, alike) if scope.keyless else ():
            if missing := [key for key in wanted if key not in found]:
                found |= self._last(table, missing, f"{_KEY} = '' AND {runs}", scope._asdict())
        return found

    def _last(
        self, table: str, ids: list[str], condition: str, values: dict[str, Any]
    ) -> dict[str, Any]:
        indexed = self.query("SELECT 1 FROM sqlite_master WHERE name = ?", [f"{table}_by_key"])
        if indexed and _OWN_RUN not in condition:  # from the end of each hypothesis's events
            sql = (
                f"SELECT wanted.value, created, body FROM json_each(:ids) wanted "
                f'CROSS JOIN "{table}" WHERE position = (SELECT position FROM "{table}" e '
                f"WHERE {HYPOTHESIS} = wanted.value AND {condition} ORDER BY position DESC LIMIT 1)"
            )
        else:  # in one pass over the run, or the table
            sql = (
                f"SELECT key, created, body FROM (SELECT +{HYPOTHESIS} AS key, max(position), "
                f'created, body FROM "{table}" e WHERE +{HYPOTHESIS} IN '
                f"(SELECT value FROM json_each(:ids)) AND {condition} GROUP BY 1)"
            )
        rows = self.query(sql, values | {"ids": json.dumps(ids)})
        return {key: (created, body) for key, created, body in rows}

    def facts(self, table: str, ids: Iterable[str]) -> list[Any]:
        sql = (
            f'SELECT id, run, seq, created, body FROM "{table}" '
            "WHERE id IN (SELECT value FROM json_each(?)) ORDER BY position"
        )
        return self.query(sql, [json.dumps(list(ids))])

    def runs_with(self, table: str, key: str, value: str) -> list[str]:
        if not self.has(table):
            return []
        sql = f'SELECT run FROM "{table}" WHERE {key} = ? ORDER BY position DESC LIMIT 200'
        return list(dict.fromkeys(run for (run,) in self.query(sql, [value])))

    def insert(
        self, table: str, fact_id: str | None, run: str | None, created: str, body: str
    ) -> None:
        seq = None
        if fact_id is None:
            if run is None:
                raise LedgerError(f"A record of {table} belongs to a run. Use Ledger.start first.")
            sql = f'SELECT coalesce(max(seq) + 1, 0) FROM "{table}" WHERE run = ?'
            seq = self.query(sql, [run])[0][0]
        self.query(
            f'INSERT INTO "{table}" (id, run, seq, created, body) VALUES (?, ?, ?, ?, ?) '
            "ON CONFLICT (id) DO NOTHING",
            [fact_id, run, seq, created, body],
        )

    def merge(self, source: "Database", prefix: str) -> None:
        """Copy in the records that are not here yet, with `prefix` before their runs' names."""
        for table in source.tables():
            self.create(table)
            for fact_id, run, seq, created, body in source.rows(table, None):
                renamed = run and prefix + run
                sql = f'SELECT body FROM "{table}" WHERE run = ? AND seq = ?'
                held = self.query(sql, [renamed, seq])
                if not held:
                    self.insert(table, fact_id, renamed, created, body)
                elif held[0][0] != body:
                    raise LedgerError(
                        f"Both ledgers hold a different run {renamed!r}. Give a prefix."
                    )

    def rows(self, table: str, run: str | None, skip: int = 0) -> list[Any]:
        """Id, run, seq, time and body, oldest first."""
        if not self.has(table):
            return []
        where, values = ("", []) if run is None else ("WHERE run = ?", [run])
        sql = f'SELECT id, run, seq, created, body FROM "{table}" {where} ORDER BY position'
        return self.query(f"{sql} LIMIT -1 OFFSET ?", [*values, skip])

    def last(self, table: str, run: str) -> str | None:
        """The body of a run's latest event."""
        sql = f'SELECT body FROM "{table}" WHERE run = ? ORDER BY seq DESC LIMIT 1'
        found = self.query(sql, [run]) if self.has(table) else []
        return found[0][0] if found else None

    def has(self, table: str) -> bool:
        sql = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?"
        return bool(self.query(sql, [table]))

    def create(self, table: str) -> None:
        """Make a table ready to be written."""
        if not _is_table_name(table) and table != CONTENTS:
            raise LedgerError(f"A table's name is lower-case letters and _, unlike {table!r}.")
        if not self.has(table):
            columns = (
                "id TEXT PRIMARY KEY, bytes BLOB NOT NULL"
                if table == CONTENTS
                else "position INTEGER PRIMARY KEY, id TEXT UNIQUE, run TEXT, seq INTEGER, "
                "created TEXT NOT NULL, body TEXT NOT NULL, UNIQUE (run, seq)"
            )
            with self.transaction():
                self.query(f'CREATE TABLE IF NOT EXISTS "{table}" ({columns})')
                for change in ("update", "delete"):
                    self.query(
                        f'CREATE TRIGGER IF NOT EXISTS "{table}_no_{change}" BEFORE {change} ON '
                        f"\"{table}\" BEGIN SELECT RAISE(ABORT, 'a ledger is append-only'); END"
                    )
                self._index()
        elif not self._indexed:
            self._index()

    def _index(self) -> None:
        """Add any index that is missing. Only a write does so: to read a file never changes it."""
        self._indexed = True
        for table, key in _INDEXES.items():
            if self.has(table):
                self.query(f'CREATE INDEX IF NOT EXISTS "{table}_by_key" ON "{table}" ({key})')

    @contextmanager
    def writing_only(self, tables: Collection[str]) -> Iterator[None]:
        """Have SQLite's authorizer deny every write outside `tables`."""
        for table in tables:
            self.create(table)
        with self._lock:
            outer = self._writable
            self._restrict(tables if outer is None else set(tables) & set(outer))
            try:
                yield
            finally:
                self._restrict(outer)

    def close(self) -> None:
        self._connection.close()

    def __del__(self) -> None:
        if hasattr(self, "_connection"):
            self.close()

    def _restrict(self, tables: Collection[str] | None) -> None:
        def authorize(action: int, table: str | None, *_: str | None) -> int:
            denied = action in _WRITES and table not in (tables or ())
            return sqlite3.SQLITE_DENY if denied else sqlite3.SQLITE_OK

        self._writable = tables
        self._connection.set_authorizer(None if tables is None else authorize)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            mend = _MENDS.get(
                "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2]),
                "Check that the file is whole, that its folder can be written and has room, and "
                "that no other program holds it locked.",
            )
            if self._writable is not None and "not authorized" in str(error):
                mend = f"This job may write only: {', '.join(sorted(self._writable))}."
            raise LedgerError(f"Cannot use {self.label}: {error}. {mend}") from error


def _is_table_name(name: str) -> bool:
    return bool(re.fullmatch(r"(?!sqlite_)[a-z][a-z_]*", name))


def _refuse_foreign(path: Path) -> None:
    """Judge a file as immutable, since an ordinary connection could already change it."""
    if path.is_dir():
        raise LedgerError(f"Cannot open {path} as a ledger: it is a folder.")
    if not path.exists() or not path.stat().st_size:
        return
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as probe:
        try:
            probe.execute("PRAGMA writable_schema = ON")  # read the header of a half-written file
            header = [
                probe.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("application_id", "user_version")
            ]
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname != "SQLITE_NOTADB":
                return  # the connection that follows takes a lock, and judges it again
            header = [0, 0]
    _require_ours(str(path), *header)


def _require_ours(label: str, application: int, version: int) -> None:
    if application != APPLICATION_ID:
        raise LedgerError(f"{label} is not a workbench ledger. It is untouched; give another path.")
    if version > FORMAT_VERSION:
        raise LedgerError(
            f"{label} has format {version}, and this release reads up to {FORMAT_VERSION}. "
            "It is untouched; upgrade the workbench to open it."
        )
