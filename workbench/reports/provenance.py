"""What a report records so that it can be repeated: parameters, data hashes and versions."""

import glob
import hashlib
import json
import os
import platform
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from workbench.core.errors import InputError
from workbench.files.text import file_sha256

FIGURES_KEY = "workbench_figures"
"""The key, in an output's metadata, under which `headline` lists its names and values."""

DISTRIBUTION = "hypothesis-workbench"
DEFAULT_FOLDER = "workbench-runs"
BATCH_MARKER = ".workbench-batch"
MAX_FOLDER_FILES = 200_000
_NOT_DATA = ("__pycache__", "node_modules", DEFAULT_FOLDER)
_PATTERN = re.compile(r"(?=.*\*)[^\n\0]{1,300}\.\w{1,10}")
"""A pattern of files, such as plates/*.csv."""


def data_files(path: str) -> list[Path]:
    """A file itself, or the files of a folder less hidden ones, caches and our own results."""
    if os.path.isfile(path):
        return [Path(path)]
    found: list[Path] = []
    visited = set()
    for folder, folders, names in os.walk(path, followlinks=True):
        if BATCH_MARKER in names or os.path.realpath(folder) in visited:
            folders.clear()
            continue
        visited.add(os.path.realpath(folder))
        folders[:] = sorted(f for f in folders if f[0] != "." and f not in _NOT_DATA)
        found += [
            file for n in sorted(names) if n[0] != "." and (file := Path(folder, n)).is_file()
        ]
        if len(found) > MAX_FOLDER_FILES:
            raise InputError(
                f"{path} holds over {MAX_FOLDER_FILES:,} files. Name a smaller folder."
            )
    return found


def data_paths(value: Any) -> list[str]:
    """The files and folders that a value names: by a path, by a pattern, or among its members."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [path for member in value for path in data_paths(member)]
    if not isinstance(value, str | os.PathLike):
        return []
    path = os.path.expanduser(value)
    if os.path.exists(path):
        return [path]
    return sorted(glob.glob(path, recursive=True)) if _PATTERN.fullmatch(path) else []


def data_hash(path: str) -> str:
    """The SHA-256 of a file, or of the names and hashes of a folder's files."""
    digests = {os.path.relpath(file, path): file_sha256(file) for file in data_files(path)}
    return digests.get(".") or _sha256_of_all(digests)


def data_hashes(
    parameters: Mapping[str, Any], hashed: Callable[[str], str] = data_hash
) -> dict[str, str]:
    """A hash for each parameter that names files or folders. A ledger is output, not data."""
    hashes = {}
    for name, value in parameters.items():
        if name != "ledger" and (digests := {path: hashed(path) for path in data_paths(value)}):
            hashes[name] = digests.popitem()[1] if len(digests) == 1 else _sha256_of_all(digests)
    return hashes


def _sha256_of_all(digests: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps(digests).encode()).hexdigest()


def versions() -> dict[str, str]:
    """Python's version, ours, and that of each installed dependency that can affect a result."""
    lines = [r for r in metadata.requires(DISTRIBUTION) or [] if not re.search('"(test|lint)"', r)]
    found = {"python": platform.python_version()}
    for name in (DISTRIBUTION, *(re.split(r"[^\w.-]", line)[0] for line in lines)):
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def headline_figures(notebook: Any) -> dict[str, Any]:
    """The figures that an executed notebook gave to `headline`."""
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", []))
    return dict(pair for out in outputs for pair in out.get("metadata", {}).get(FIGURES_KEY, []))
