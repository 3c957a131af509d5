"""What a report records so that it can be repeated: parameters, data hashes and versions."""

import hashlib
import json
import os
import platform
import re
from collections.abc import Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from workbench.core.errors import InputError

FIGURES_KEY = "workbench_figures"
"""The key, in an output's metadata, under which `headline` lists its names and values."""

DISTRIBUTION = "hypothesis-workbench"
DEFAULT_FOLDER = "workbench-runs"
BATCH_MARKER = ".workbench-batch"
MAX_FOLDER_FILES = 200_000
_NOT_DATA = ("__pycache__", "node_modules", DEFAULT_FOLDER)


def data_files(path: str) -> list[Path]:
    """A file itself, or the files of a folder less hidden ones, caches and our own results."""
    if os.path.isfile(path):
        return [Path(path)]
    found: list[Path] = []
    for folder, folders, names in os.walk(path):
        if BATCH_MARKER in names:
            folders.clear()
            continue
        folders[:] = sorted(f for f in folders if f[0] != "." and f not in _NOT_DATA)
        found += [
            file for n in sorted(names) if n[0] != "." and (file := Path(folder, n)).is_file()
        ]
        if len(found) > MAX_FOLDER_FILES:
            raise InputError(
                f"{path} holds over {MAX_FOLDER_FILES:,} files. Name a smaller folder."
            )
    return found


def data_hashes(parameters: Mapping[str, Any]) -> dict[str, str]:
    """The SHA-256 of each parameter that names a file or a folder. A ledger is output, not data."""
    hashes = {}
    for name, value in parameters.items():
        if name != "ledger" and isinstance(value, str) and os.path.exists(value):
            digests = {os.path.relpath(file, value): _sha256(file) for file in data_files(value)}
            whole = hashlib.sha256(json.dumps(digests).encode()).hexdigest()
            hashes[name] = digests.get(".", whole)
    return hashes


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
