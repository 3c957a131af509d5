"""What a report records so that it can be repeated: parameters, data hashes and versions."""

import hashlib
import os
import platform
import re
from collections.abc import Mapping
from importlib import metadata
from typing import Any

FIGURES_KEY = "workbench_figures"
"""The key, in an output's metadata, under which `headline` keeps its figures."""

DISTRIBUTION = "hypothesis-workbench"


def data_hashes(parameters: Mapping[str, Any]) -> dict[str, str]:
    """The SHA-256 of each parameter that names a file. The ledger is output, not data."""
    hashes = {}
    for name, value in parameters.items():
        if name != "ledger" and isinstance(value, str) and os.path.isfile(value):
            with open(value, "rb") as file:
                hashes[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes


def versions() -> dict[str, str]:
    """Python's version, ours, and that of each dependency that is installed."""
    required = (re.split(r"[^\w.-]", line)[0] for line in metadata.requires(DISTRIBUTION) or [])
    found = {"python": platform.python_version()}
    for name in (DISTRIBUTION, *required):
        try:
            found[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            continue
    return found


def headline_figures(notebook: Any) -> dict[str, Any]:
    """The figures that an executed notebook gave to `headline`."""
    return {
        name: value
        for cell in notebook.cells
        for output in cell.get("outputs", [])
        for name, value in output.get("metadata", {}).get(FIGURES_KEY, {}).items()
    }
