"""The SQLite file under a ledger: its format, its locks and its append-only tables."""

import re
import sqlite3
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from workbench.core.errors import LedgerError

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"HyWb")
LOCK_WAIT_SECONDS = 60
_WRITES = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)


class Database:
    """One connection that threads may share. Every table has the same six columns."""

    def __init__(self, path: Path | None) -> None:
        self.label = str(path) if path else "the ledger in memory"
        self._lock = threading.RLock()
        self._writable: Collection[str] | None = None
        if path:
            _refuse_foreign(path)
        with self._translated():
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(
                path or ":memory:",
                timeout=LOCK_WAIT_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
        if not self.query("PRAGMA application_id")[0][0]:
            with self.transaction():
                self.query(f"PRAGMA application_id = {APPLICATION_ID}")
                self.query(f"PRAGMA user_version = {FORMAT_VERSION}")

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        with self._lock, self._translated():
            return self._connection.execute(sql, values).fetchall()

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
        rows = self.query("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name")
        return [name for (name,) in rows if _is_table_name(name)]

    def create(self, table: str) -> None:
        if not _is_table_name(table):
            raise LedgerError(f"A table's name is lower-case letters and _, unlike {table!r}.")
        if table in self.tables():
            return
        with self.transaction():
            self.query(
                f'CREATE TABLE IF NOT EXISTS "{table}" (position INTEGER PRIMARY KEY, '
                "id TEXT UNIQUE, run TEXT, seq INTEGER, created TEXT NOT NULL, "
                "body TEXT NOT NULL, UNIQUE (run, seq))"
            )
            for change in ("update", "delete"):
                self.query(
                    f'CREATE TRIGGER IF NOT EXISTS "{table}_no_{change}" BEFORE {change} '
                    f"ON \"{table}\" BEGIN SELECT RAISE(ABORT, 'a ledger is append-only'); END"
                )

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
            mend = (
                f"This job may write only: {', '.join(sorted(self._writable))}."
                if self._writable is not None and "not authorized" in str(error)
                else "Check that the file is whole, that its folder can be written, and that "
                "no other program holds it locked."
            )
            raise LedgerError(f"Cannot use {self.label}: {error}. {mend}") from error


def _is_table_name(name: str) -> bool:
    return bool(re.fullmatch(r"(?!sqlite_)[a-z][a-z_]*", name))


def _refuse_foreign(path: Path) -> None:
    """Judge a file by its header alone: opening it with SQLite could already change it."""
    try:
        with path.open("rb") as file:
            header = file.read(100)
    except FileNotFoundError:
        return
    except OSError as error:
        raise LedgerError(f"Cannot open {path} as a ledger: {error.strerror}.") from error
    if not header:
        return
    if not header.startswith(b"SQLite format 3\0") or header[68:72] != APPLICATION_ID.to_bytes(4):
        raise LedgerError(f"{path} is not a workbench ledger. It is untouched; give another path.")
    version = int.from_bytes(header[60:64])
    if version > FORMAT_VERSION:
        raise LedgerError(
            f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}. "
            "It is untouched; upgrade the workbench to open it."
        )
