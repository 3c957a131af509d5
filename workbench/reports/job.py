"""One run of a batch, in a process of its own, so that it can hang or crash alone.

A job and its outcome carry their files as bytes, so a worker needs no shared file system.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from workbench.core.executor import kill_children, thread_limits
from workbench.reports.parameters import as_source, from_source

NOTEBOOK, PAGE, LEDGER = "report.ipynb", "report.html", "ledger.sqlite"
_ORDER, _RESULT = "order.json", "result.json"
_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Job:
    source: str
    """The notebook's path where the batch was started."""
    notebook: str
    parameters: dict[str, Any]
    keeps_ledger: bool
    timeout: float
    threads: int
    folder: str | None
    """Where to run it. None means a scratch folder, into which `files` are written."""
    files: dict[str, bytes] = field(default_factory=dict)
    moved: dict[str, str] = field(default_factory=dict)
    """Each parameter that names one of `files`, with its new place."""


@dataclass(frozen=True)
class JobResult:
    state: str
    error: str = ""
    figures: dict[str, Any] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)


def perform(job: Job, stop: threading.Event | None = None) -> JobResult:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        for place, content in job.files.items():
            (scratch / place).parent.mkdir(parents=True, exist_ok=True)
            (scratch / place).write_bytes(content)
        local = job.moved | ({"ledger": str(scratch / LEDGER)} if job.keeps_ledger else {})
        order = {"source": job.source, "notebook": job.notebook, "given": as_source(job.parameters)}
        (scratch / _ORDER).write_text(json.dumps(order | {"local": local}))
        with (scratch / "log").open("wb") as log:
            finished = _supervise(job, scratch, log, stop or threading.Event())
        if not finished:
            return JobResult(
                "timeout", f"It was stopped after {job.timeout:g} s. Raise the timeout."
            )
        if not (scratch / _RESULT).exists():
            last_words = (scratch / "log").read_text(errors="replace").strip().rpartition("\n")[2]
            return JobResult("failed", f"Its process ended early. {last_words}")
        result = json.loads((scratch / _RESULT).read_text())
        made = [scratch / file for file in (NOTEBOOK, PAGE, LEDGER)]
        files = {path.name: path.read_bytes() for path in made if path.exists()}
    return JobResult(
        "failed" if result["error"] else "done", result["error"], result["figures"], files
    )


def _supervise(job: Job, scratch: Path, log: Any, stop: threading.Event) -> bool:
    """Whether the job's process ended by itself. Either way, nothing of it is left running."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, str(scratch), str(os.getpid())],
        cwd=job.folder or scratch,
        env={**os.environ, **thread_limits(job.threads)},
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        start_new_session=True,
    ) as process:
        deadline = time.monotonic() + job.timeout
        try:
            while process.poll() is None:
                if stop.wait(_POLL_SECONDS) or time.monotonic() > deadline:
                    return False
            return True
        finally:
            if process.poll() is None:
                kill_children(process.pid)
                process.kill()


def _die_with(parent: int) -> None:
    """Polled, because on Windows a thread that waits on stdin deadlocks the loading of numpy."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        watched = psutil.Process(parent)
        while watched.is_running() and watched.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_POLL_SECONDS)
    kill_children()
    os._exit(1)


def _main(scratch: Path, parent: int) -> None:
    threading.Thread(target=_die_with, args=[parent], daemon=True).start()
    import nbformat

    from workbench.reports.runner import produce, publish

    order = json.loads((scratch / _ORDER).read_text())
    template = nbformat.reads(order["notebook"], as_version=4)
    executed, failure = produce(template, from_source(order["given"]), order["local"])
    report = publish(executed, scratch / NOTEBOOK, Path(order["source"]))
    (scratch / _RESULT).write_text(json.dumps({"error": failure or "", "figures": report.figures}))


if __name__ == "__main__":
    _main(Path(sys.argv[1]), int(sys.argv[2]))
