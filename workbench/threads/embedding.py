"""Sentence embeddings through ONNX, and the cache that keeps a text from being embedded twice."""

import hashlib
import json
import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache, cached_property
from itertools import groupby
from pathlib import Path
from threading import Lock
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from workbench.core.errors import InputError, WorkbenchError, import_extra
from workbench.core.executor import cores
from workbench.core.progress import progress
from workbench.files.text import PathLike, file_sha256, read_text
from workbench.threads.words import READ_CHARACTERS

Vectors: TypeAlias = NDArray[np.float32]
DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256
_ALIASES = ("all-MiniLM-L6-v2", "sentence-transformers/all-MiniLM-L6-v2")
_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_BATCH_TOKENS = 1_024
_CHUNK = 512
_POOLING_VERSION = 2  # raise it whenever the same model and text would give another vector
_LARGEST = 60_000  # the cache keeps half-precision numbers
_DAMPING = 2.2
_EMPTY_QUESTIONS = """
    What is it? What causes it? How is it measured? What are the risks? Is it safe? How much does it
    cost? How long does it take? Who invented it? When did it start? What are the types? How is it
    made? How does it work? What are the benefits? Why is it important? What is the difference? What
    are the effects? How can it be prevented? Which is the best? Give me an example? Where does it
    come from? What is it used for? How do I fix it? How many are there? What are the symptoms? How
    is it treated? Why did it end? What is its history? What should I do? What are the alternatives?
    What are its characteristics?
"""
_memory_lock = Lock()


class EmbeddingError(WorkbenchError):
    """An embedding model cannot be fetched, loaded or run, or its cache cannot be used."""


@runtime_checkable
class Embedder(Protocol):
    """Turns texts into rows of numbers. Only a row's direction counts.

    `key` must change whenever the numbers would.

    Attributes
    ----------
    name, key : str
        What results call it, and what the cache files its vectors under.

    Methods
    -------
    embed(texts)
        An array with one row for each text.

    Examples
    --------
    >>> class Vowels:
    ...     name = key = "vowels"
    ...
    ...     def embed(self, texts):
    ...         return np.array([[text.count(v) for v in "aeiou"] for text in texts])
    >>> isinstance(Vowels(), Embedder)
    True
    """

    @property
    def name(self) -> str: ...

    @property
    def key(self) -> str: ...

    def embed(self, texts: Sequence[str]) -> Vectors: ...


class OnnxEmbedder:
    """A sentence-transformer in ONNX form, by its name on the Hugging Face hub or its folder.

    It needs the `embeddings` extra. The method is Sentence-BERT (Reimers and Gurevych, 2019).

    Parameters
    ----------
    source : str or path
        By default MiniLM, which is downloaded on first use.

    Examples
    --------
    >>> OnnxEmbedder().embed(["Feeding sourdough"]).shape  # doctest: +SKIP
    (1, 384)
    """

    def __init__(self, source: PathLike = DEFAULT_MODEL) -> None:
        self._runtime = import_extra("onnxruntime", "embeddings")
        tokenizers = import_extra("tokenizers", "embeddings")
        self.name, self._weights, vocabulary = _locate(source)
        try:
            settings = json.loads(read_text(vocabulary)) | {"padding": None, "truncation": None}
            tokenizer = tokenizers.Tokenizer.from_str(json.dumps(settings))
            # From version 1 of the library, only a compiled tokenizer encodes.
            self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        except Exception as error:  # the library raises a bare Exception
            raise self._broken(error) from error
        self._files = (self._weights, vocabulary)

    @cached_property
    def key(self) -> str:
        return json.dumps([*map(file_sha256, self._files), _POOLING_VERSION])

    def embed(self, texts: Sequence[str]) -> Vectors:
        """The sum of each text's tokens, less what it has in common with any question."""
        sums = self._sums(texts)
        return sums - sums @ self._form

    @cached_property
    def _form(self) -> Vectors:
        """Picks out the directions in which questions with no subject lie."""
        questions = re.findall(r"\w[^?]*\?", " ".join(_EMPTY_QUESTIONS.split()))
        _, sizes, directions = np.linalg.svd(unit(self._sums(questions)), False)
        shares = 1 - 1 / (1 + _DAMPING * sizes**2)
        return np.asarray(directions.T * shares @ directions, np.float32)

    def _sums(self, texts: Sequence[str]) -> Vectors:
        tokens = [self._tokens(text) for text in texts]
        rows: dict[int, Vectors] = {}
        # Texts of one length need no padding, so a vector does not depend on its batch.
        by_length = sorted(range(len(texts)), key=lambda row: len(tokens[row]))
        for length, group in groupby(by_length, lambda row: len(tokens[row])):
            alike, size = list(group), _BATCH_TOKENS // length
            for start in range(0, len(alike), size):
                batch = alike[start : start + size]
                states = self._states(np.array([tokens[row] for row in batch], np.int64))
                rows |= zip(batch, states.sum(axis=1), strict=True)
        return np.array([rows[row] for row in range(len(texts))], np.float32)

    def _tokens(self, text: str) -> list[int]:
        ids = list(self._tokenizer.encode(text).ids) or [0]
        return ids[:-1][: MAX_TOKENS - 1] + ids[-1:]

    def _states(self, ids: NDArray[np.int64]) -> Any:
        feeds = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        try:
            wanted = {given.name: feeds[given.name] for given in self._session.get_inputs()}
            states = self._session.run(None, wanted)[0]
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise self._broken(error) from error
        if states.ndim != 3:
            raise self._broken("its first output is not one vector for each token")
        return states

    @cached_property
    def _session(self) -> Any:
        options = self._runtime.SessionOptions()
        limit = os.environ.get("OMP_NUM_THREADS", "")
        options.intra_op_num_threads = int(limit) if limit.isdecimal() else cores()
        return self._runtime.InferenceSession(
            str(self._weights), options, providers=["CPUExecutionProvider"]
        )

    def _broken(self, cause: object) -> EmbeddingError:
        return EmbeddingError(
            f"The embedding model {self.name} cannot be used ({cause!s:.200}). Fetch it again."
        )


def embed_once(
    embedder: Embedder, texts: Sequence[str], store: Path | None = None
) -> tuple[Vectors, int]:
    """A vector for each text, and how many texts were new to the cache.

    The cache is the SQLite file `store`, or else this process's memory. It holds hashes and
    vectors, and is written as the work goes on, so that a stopped job loses little.
    """
    model = hashlib.sha256(embedder.key.encode()).digest()
    keys = [hashlib.sha256(model + text[:READ_CHARACTERS].encode()).digest() for text in texts]
    text_of = dict(zip(keys, texts, strict=True))
    with _opened(store) as database:
        sql = "SELECT key, vector FROM embeddings WHERE key = ?"
        held = dict(row for key in text_of for row in database.execute(sql, [key]))
        new = sorted((key for key in text_of if key not in held), key=lambda k: len(text_of[k]))
        with progress("Embedding", len(new), "message") as advance:
            for start in range(0, len(new), _CHUNK):
                chunk = new[start : start + _CHUNK]
                made = np.asarray(embedder.embed([text_of[k][:READ_CHARACTERS] for k in chunk]))
                if made.ndim != 2 or len(made) != len(chunk) or not (abs(made) < _LARGEST).all():
                    raise EmbeddingError(
                        f"{embedder.name} must give each text a row of numbers below {_LARGEST:,}."
                    )
                rows = dict(zip(chunk, map(bytes, made.astype("<f2")), strict=True))
                with database:
                    database.executemany("REPLACE INTO embeddings VALUES (?, ?)", rows.items())
                held |= rows
                advance(len(chunk))
    vectors = np.frombuffer(b"".join(held[key] for key in keys), "<f2").reshape(len(keys), -1)
    return vectors.astype(np.float32), len(new)


def default_cache() -> Path:
    """The file of embeddings in the user's cache folder, which WORKBENCH_CACHE overrides."""
    import pooch

    folder = os.environ.get("WORKBENCH_CACHE") or pooch.os_cache("hypothesis-workbench")
    return Path(folder).expanduser() / "embeddings.sqlite"


def unit(rows: Any) -> Vectors:
    lengths = np.linalg.norm(rows, axis=-1, keepdims=True)
    return np.asarray(rows / np.maximum(lengths, 1e-12), np.float32)


@contextmanager
def _opened(store: Path | None) -> Iterator[sqlite3.Connection]:
    if store is None:
        with _memory_lock:
            yield _memory()
        return
    try:
        if not store.exists():
            store.parent.mkdir(parents=True, exist_ok=True)
            store.touch(mode=0o600)  # a vector gives away what its message is about
        with closing(sqlite3.connect(store, timeout=60)) as database:
            yield _prepared(database)
    except (sqlite3.Error, OSError) as error:
        raise EmbeddingError(
            f"Cannot keep embeddings in {store} ({error}). Give another file as cache=, or False."
        ) from error


@cache
def _memory() -> sqlite3.Connection:
    return _prepared(sqlite3.connect(":memory:", check_same_thread=False))


def _prepared(database: sqlite3.Connection) -> sqlite3.Connection:
    tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    if tables not in ([], [("embeddings",)]):
        raise sqlite3.DatabaseError("it is a database of something else")
    database.execute("CREATE TABLE IF NOT EXISTS embeddings (key BLOB PRIMARY KEY, vector BLOB)")
    return database


def _locate(source: PathLike) -> tuple[str, Path, Path]:
    """A model's name, weights and tokenizer. The hub is asked only for what is not yet here."""
    folder, name = Path(source).expanduser(), os.fspath(source)
    if folder.is_dir():
        weights = [folder / file for file in _WEIGHTS if (folder / file).is_file()]
        if not weights or not (folder / "tokenizer.json").is_file():
            raise InputError(f"{folder} needs tokenizer.json, and model.onnx or onnx/model.onnx.")
        return folder.resolve().name, weights[0], folder / "tokenizer.json"
    if not isinstance(source, str) or name.startswith(("/", ".", "~")) or "\\" in name:
        raise InputError(f"There is no model folder {name!r:.200}. Check the path.")
    name = DEFAULT_MODEL if name in _ALIASES else name
    hub = import_extra("huggingface_hub", "embeddings")

    def fetched(file: str) -> Path:
        held = hub.try_to_load_from_cache(name, file)
        return Path(held if isinstance(held, str) else hub.hf_hub_download(name, file))

    try:
        return name, fetched(_WEIGHTS[0]), fetched("tokenizer.json")
    except Exception as error:  # the client passes on its HTTP library's errors
        raise EmbeddingError(
            f"The embedding model {name} could not be fetched ({type(error).__name__}). Check "
            "the name and the connection, or give its folder as embeddings=."
        ) from error


if __name__ == "__main__":
    print(f"{OnnxEmbedder().name} is ready.")
