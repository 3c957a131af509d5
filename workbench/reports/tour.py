"""`workbench lab`: opens the tour in JupyterLab."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from workbench.core.errors import InputError
from workbench.reports.catalogue import FOLDER

TOUR = "start.ipynb"


def place_tour(folder: Path) -> Path:
    """The tour to open from `folder`: a checkout's own, or else a copy. No file is overwritten."""
    shipped = (FOLDER / TOUR).resolve()
    if shipped == folder.resolve() / "notebooks" / TOUR:
        return shipped
    copy = folder / TOUR
    try:
        with suppress(FileExistsError), copy.open("xb") as file:
            file.write(shipped.read_bytes())
    except OSError as error:
        raise InputError(
            f"The tour cannot be copied into {folder}: {error.strerror}. Start from a folder of "
            "your own."
        ) from error
    return copy


def open_lab(jupyter_flags: Sequence[str] = ()) -> int:
    """Run JupyterLab on the tour, in the current folder, and return its exit code."""
    folder = Path.cwd()
    tour = place_tour(folder)
    flags = list(jupyter_flags)
    if not any("root_dir" in flag or "notebook-dir" in flag for flag in flags):
        flags.append(f"--ServerApp.root_dir={folder}")
    command = [sys.executable, "-m", "jupyterlab", str(tour), *flags]
    if os.name == "posix":  # JupyterLab takes this process over, and so hears every signal itself
        sys.stdout.flush()
        return os.execv(sys.executable, command)
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl+C is for JupyterLab to answer
    return subprocess.call(command)
