"""Content-addressed storage: each table or file that a run used, once, under its hash."""

import hashlib
import json
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.core.errors import InputError, LedgerError
from workbench.core.records import Evidence, plain
from workbench.files.text import file_sha256, write_whole
from workbench.ledger.database import CONTENTS, Database
from workbench.ledger.values import TYPE, UnstorableError, decode, encode

if TYPE_CHECKING:
    import pandas as pd

MAX_BYTES = 50_000_000
"""A larger file stays where it is, and a table that packs to more goes beside the ledger."""
PLOTTED_ROWS, PLOTTED_COLUMNS = 2000, 50
Reference = dict[str, Any]
"""What a record holds in place of a table or a file: its type, its hash and a file's path."""


class AbsentError(InputError):
    """A table or a file is not in the ledger, nor where it was."""


class Contents:
    """A ledger's tables and files. In memory they are held as they are, and packed if copied."""

    def __init__(self, database: Database, path: Path | None) -> None:
        self._database = database
        self._beside = path and path.with_name(f"{path.name}.tables")
        self._held: dict[str, Any] = {}
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_scratch": None}

    def keep_table(self, table: "pd.DataFrame") -> Reference:
        """Store a DataFrame with its types and its index, or raise an `UnstorableError`."""
        key = table_hash(table)
        self._keep(key, table.copy(deep=False))
        return {TYPE: "table", "hash": key}

    def keep_file(self, path: Path) -> Reference:
        """Store a file's bytes or, past `MAX_BYTES`, only name it."""
        key = file_hash(path)
        if path.stat().st_size <= MAX_BYTES and not self._has(key):
            self._keep(key, path.read_bytes())
        return {TYPE: "file", "hash": key, "path": str(path.absolute())}

    def table(self, reference: Reference) -> "pd.DataFrame":
        key = reference["hash"]
        if key in self._held:
            return self._held[key].copy(deep=False)
        if (packed := self._packed(key)) is None:
            raise AbsentError(
                f"Its table is not in the ledger, nor in the folder {self._beside}, where those "
                f"over {MAX_BYTES // 10**6} MB are kept."
            )
        return _unpack(packed)

    def file(self, reference: Reference) -> Path:
        """The file where it was, if it is unchanged; or else a copy of the stored bytes."""
        key, path = reference["hash"], Path(reference["path"])
        if path.is_file() and file_hash(path) == key:
            return path
        if key in self._held:
            content = self._held[key]
        elif (packed := self._packed(key)) is not None:
            content = zlib.decompress(packed)
        else:
            raise AbsentError(
                f"The file {path} has {'changed' if path.exists() else 'moved'}, and one over "
                f"{MAX_BYTES // 10**6} MB is not kept in the ledger."
            )
        self._scratch = self._scratch or tempfile.TemporaryDirectory()
        copy = Path(tempfile.mkdtemp(dir=self._scratch.name), path.name)
        copy.write_bytes(content)
        return copy

    def illustrated(self, evidence: Evidence) -> Evidence:
        """Evidence whose `details` name a stored "table", with evenly spaced rows as `columns`."""
        reference = evidence.details.get("table")
        if not (isinstance(reference, dict) and reference.get(TYPE) == "table"):
            return evidence
        try:
            table = self.table(reference)
        except AbsentError:
            return evidence
        part = table.iloc[:: max(-(-len(table) // PLOTTED_ROWS), 1), :PLOTTED_COLUMNS]
        columns = {
            str(name): (cells if cells.dtype.kind in "iufb" else cells.astype(str))
            .astype(object)
            .where(cells.notna(), None)
            for name, cells in part.items()
        }
        return evidence.model_copy(update={"columns": plain(columns), "details": {}})

    def copy(self, source: "Contents", keys: set[str] | None = None) -> None:
        """Take what `source` has under these hashes, or all that it has."""
        for key in source._keys() if keys is None else keys:
            if self._has(key):
                continue
            if key in source._held:
                try:
                    self._keep(key, source._held[key])
                except UnstorableError:  # reopening will ask for it
                    continue
            elif (packed := source._packed(key)) is not None:
                self._write(key, packed)

    def _keys(self) -> set[str]:
        stored = self._database.has(CONTENTS) and self._database.query(f"SELECT id FROM {CONTENTS}")
        beside = self._beside.glob("*.arrow") if self._beside else ()
        return {*self._held, *(key for (key,) in stored or ()), *(file.stem for file in beside)}

    def _has(self, key: str) -> bool:
        sql = f"SELECT 1 FROM {CONTENTS} WHERE id = ?"
        return (
            key in self._held
            or bool(self._database.has(CONTENTS) and self._database.query(sql, [key]))
            or self._large(key) is not None
        )

    def _large(self, key: str) -> Path | None:
        file = self._beside / f"{key}.arrow" if self._beside and key.isalnum() else None
        return file if file and file.is_file() else None

    def _packed(self, key: str) -> bytes | None:
        sql = f"SELECT bytes FROM {CONTENTS} WHERE id = ?"
        if self._database.has(CONTENTS) and (rows := self._database.query(sql, [key])):
            return bytes(rows[0][0])
        return file.read_bytes() if (file := self._large(key)) else None

    def _keep(self, key: str, content: Any) -> None:
        if self._beside is None:
            self._held[key] = content
        elif not self._has(key):
            self._write(
                key, zlib.compress(content) if isinstance(content, bytes) else _pack(content)
            )

    def _write(self, key: str, packed: bytes) -> None:
        if self._beside is None or len(packed) <= MAX_BYTES or not key.isalnum():
            self._database.create(CONTENTS)
            self._database.query(f"INSERT OR IGNORE INTO {CONTENTS} VALUES (?, ?)", [key, packed])
            return
        try:
            self._beside.mkdir(exist_ok=True)
            write_whole(self._beside / f"{key}.arrow", packed)
        except OSError as error:
            raise LedgerError(f"Cannot keep a table in {self._beside}: {error}.") from error


def file_hash(path: Path) -> str:
    return file_sha256(path)[:16]


def table_hash(table: "pd.DataFrame") -> str:
    """Equal for two tables with the same names, types, index and cells."""
    from pandas.util import hash_pandas_object

    digest = hashlib.sha256(repr((len(table), list(table.index.names))).encode())
    for name, cells in (*table.index.to_frame(index=False).items(), *table.items()):
        digest.update(repr((name, str(cells.dtype))).encode())
        if cells.dtype == "category":
            digest.update(repr((list(cells.cat.categories), cells.cat.ordered)).encode())
        hashable = cells.map(ascii) if cells.dtype == object else cells
        try:
            digest.update(hash_pandas_object(hashable, index=False).to_numpy().tobytes())
        except (TypeError, ValueError):
            digest.update(ascii(cells.tolist()).encode())
    return digest.hexdigest()[:16]


def _pack(table: "pd.DataFrame") -> bytes:
    """Arrow's IPC format with zstd. Arrow has no mixed column, so those cells go as JSON."""
    import pandas as pd
    import pyarrow as pa

    columns, mixed, texts = {}, [], []
    for place, (_, cells) in enumerate(table.items()):
        if cells.dtype == object and pd.api.types.infer_dtype(cells) == "string":
            texts.append(str(place))
        elif cells.dtype == object:
            mixed.append(str(place))
            cells = pd.Series([json.dumps(encode(cell)) for cell in cells], dtype=str)
        elif isinstance(cells.dtype, pd.SparseDtype):
            cells = cells.sparse.to_dense()
        columns[str(place)] = cells.reset_index(drop=True)
    about = {"names": encode(table.columns), "mixed": mixed, "texts": texts}
    with suppress(UnstorableError):
        about["attrs"] = encode(table.attrs)
    sink = pa.BufferOutputStream()
    try:
        frame = pd.DataFrame(columns, index=range(len(table))).set_axis(table.index)
        arrow = pa.Table.from_pandas(frame, nthreads=1)
        arrow = arrow.replace_schema_metadata(arrow.schema.metadata | {"about": json.dumps(about)})
        options = pa.ipc.IpcWriteOptions(compression="zstd")
        with pa.ipc.new_file(sink, arrow.schema, options=options) as writer:
            writer.write_table(arrow)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise UnstorableError(str(error)) from error
    return bytes(sink.getvalue())


def _unpack(packed: bytes) -> "pd.DataFrame":
    import pandas as pd
    import pyarrow as pa

    arrow = pa.ipc.open_file(packed).read_all()
    about, table = json.loads(arrow.schema.metadata[b"about"]), arrow.to_pandas()
    for place in about["mixed"]:
        cells = [decode(json.loads(cell)) for cell in table[place]]
        table[place] = pd.Series(cells, table.index, object)
    table = table.astype(dict.fromkeys(about["texts"], object))
    table.attrs = decode(about.get("attrs")) or {}
    return table.set_axis(pd.Index(decode(about["names"])), axis="columns")
