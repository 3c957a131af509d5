"""Reruns a report over many sets of parameters, doing only what is missing or has changed."""

import json
import os
import re
import tempfile
import threading
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

from workbench.core.errors import InputError
from workbench.core.executor import cores, run_each
from workbench.core.records import content_id, plain
from workbench.core.text import spreadsheet_text
from workbench.files.text import write_file
from workbench.ledger.ledger import Ledger
from workbench.reports import catalogue, job, provenance
from workbench.reports.batch_page import index_page
from workbench.reports.grid import parameter_sets
from workbench.reports.parameters import resolve
from workbench.reports.secrets import ParameterSecrets

MAX_SHIPPED_BYTES = 1 << 30


@dataclass(frozen=True, repr=False)
class Batch:
    """`results` has a row for each run. `executed` counts those that this call had to make."""

    results: pd.DataFrame
    folder: Path
    executed: int

    @property
    def failures(self) -> dict[str, str]:
        failed = self.results[self.results["state"] != "done"]
        return dict(zip(failed["run"], failed["error"], strict=True))

    def __repr__(self) -> str:
        total = len(self.results)
        lines = [f"{name}: {error}" for name, error in self.failures.items()]
        lines.append(
            f"{total - len(lines)} of {total} runs done, {len(lines)} failed; "
            f"{total - self.executed} were already up to date."
        )
        where = [
            f"Results: {self.folder / 'results.csv'}",
            f"Index:   {self.folder / 'index.html'}",
        ]
        return "\n".join(lines + where)


@dataclass(frozen=True)
class _Run:
    parameters: dict[str, Any]
    stem: Path
    fingerprint: str

    def stored(self) -> dict[str, Any]:
        """What an earlier call left, if it was for this very notebook and data."""
        try:
            state: dict[str, Any] = json.loads(self.stem.with_suffix(".json").read_text())
        except (OSError, ValueError):
            return {}
        whole = all(self.stem.with_suffix(suffix).exists() for suffix in (".ipynb", ".html"))
        current = state.get("fingerprint") == self.fingerprint
        return state if current and (whole or state["state"] != "done") else {}


def run_batch(
    notebook: "str | os.PathLike[str]",
    grid: Mapping[str, Any] | None = None,
    *,
    sets: "str | os.PathLike[str] | Iterable[Mapping[str, Any]] | None" = None,
    parameters: Mapping[str, Any] | None = None,
    out: "str | os.PathLike[str] | None" = None,
    workers: int | None = None,
    scheduler: str | None = None,
    timeout: float = 3600,
    ledger: "str | os.PathLike[str] | None" = None,
) -> Batch:
    """Run a notebook for every point of `grid`, crossed with `sets`, with `parameters` fixed.

    A failed run fails alone, and is tried again by the next call. If the notebook has a `ledger`
    parameter, the runs' ledgers are merged into one: `ledger`, or ledger.sqlite under `out`.

    Parameters
    ----------
    notebook : str or path
        The name of a shipped report, or the path of your own notebook.
    grid : mapping, optional
        The values of each parameter to vary.
    sets : path or mappings, optional
        Sets of parameters, or a table or YAML file of them.
    parameters : mapping, optional
        Values for every run.
    out : path, optional
        The folder for the results.
    workers : int, optional
        Runs at a time. By default there is one for each core.
    scheduler : str, optional
        The address of a Dask cluster.
    timeout : float
        The seconds that each run may take.
    ledger : path, optional

    Returns
    -------
    Batch
        `results` has a row for each run, and `failures` the error of each that failed.

    Examples
    --------
    >>> import nbformat
    >>> cell = nbformat.v4.new_code_cell("n = 1", metadata={"tags": ["parameters"]})
    >>> nbformat.write(nbformat.v4.new_notebook(cells=[cell]), "count.ipynb")
    >>> run_batch("count.ipynb", {"n": [3]}).results[["n", "state"]]
       n state
    0  3  done
    """
    import nbformat

    if not timeout > 0:
        raise InputError(f"timeout must be a positive number of seconds, not {timeout!r}.")
    source = catalogue.find_notebook(notebook)
    template = catalogue.read_notebook(source)
    known = catalogue.defaults(template)
    fixed = dict(parameters or {})
    folder = Path(out or Path(provenance.DEFAULT_FOLDER, f"{source.stem}-batch"))
    merged = fixed.pop("ledger", ledger) or folder / job.LEDGER
    wanted = [resolve(one, known) for one in parameter_sets(grid or {}, sets, fixed)]
    if any("ledger" in one for one in wanted):
        raise InputError("A batch has one ledger. Set it once, with -p ledger FILE.")
    (folder / "runs").mkdir(parents=True, exist_ok=True)
    (folder / provenance.BATCH_MARKER).touch()
    book = Ledger(merged) if "ledger" in known else None
    runs = _plan(wanted, known, template, folder)
    due = [run for run in runs if run.stored().get("state") != "done"]
    threads = 1 if scheduler else max(cores() // max(min(workers or cores(), len(due)), 1), 1)
    text = nbformat.writes(template)
    jobs = [
        job.Job(
            str(source.absolute()), text, run.parameters, bool(book), timeout, threads, os.getcwd()
        )
        for run in due
    ]
    stop, read = threading.Event(), cache(Path.read_bytes)
    outcomes = run_each(
        job.perform if scheduler else partial(job.perform, stop=stop),
        [_packed(one, known, read) for one in jobs] if scheduler else jobs,
        label="Runs",
        workers=workers,
        scheduler=scheduler,
        threads=True,
    )
    try:
        with closing(outcomes):
            for index, outcome in outcomes:
                if isinstance(outcome, Exception):
                    outcome = job.JobResult("failed", f"{type(outcome).__name__}: {outcome}")
                _keep(due[index], outcome, book)
    finally:
        stop.set()
        results = _summarise(runs, source.stem, folder)
    return Batch(results, folder, len(due))


def _plan(
    wanted: list[dict[str, Any]], known: dict[str, Any], template: Any, folder: Path
) -> list[_Run]:
    code = content_id([(cell.cell_type, cell.source) for cell in template.cells])
    hashed = cache(provenance.data_hash)
    runs = {}
    for parameters in wanted:
        # A default that is computed may still spell out the name of a file.
        values = known | catalogue.texts_in_computed_defaults(template) | parameters
        data = [
            provenance.data_hashes({name: value}, hashed)
            for name, value in values.items()
            if isinstance(value, str) or provenance.data_paths(value)
        ]
        shown = ParameterSecrets(parameters).hide(parameters)
        words = "_".join(f"{name}-{plain(value)}" for name, value in sorted(shown.items()))
        name = (
            f"{re.sub(r'[^A-Za-z0-9_-]+', '-', words)[:60] or 'run'}_{content_id(parameters)[:8]}"
        )
        runs[name] = _Run(parameters, folder / "runs" / name, content_id([code, data]))
    return list(runs.values())


def _packed(local: job.Job, known: dict[str, Any], read: Any) -> job.Job:
    """The job with a copy of each file or folder that its parameters name."""
    files, moved = {}, {}
    for name, value in (known | local.parameters).items():
        if name != "ledger" and isinstance(value, str) and os.path.exists(value):
            paths = provenance.data_files(value)
            if sum(path.stat().st_size for path in paths) > MAX_SHIPPED_BYTES:
                raise InputError(f"{value} is over 1 GiB, too much to send with each run.")
            moved[name] = f"inputs/{name}/{Path(value).resolve().name}"
            for path in paths:
                files[(moved[name] / path.relative_to(value)).as_posix()] = read(path)
    return replace(local, folder=None, files=files, moved=moved)


def _keep(run: _Run, outcome: job.JobResult, book: Ledger | None) -> None:
    """The state is written last, so a run that was cut short counts as missing."""
    run.stem.with_suffix(".json").unlink(missing_ok=True)
    for name in (job.NOTEBOOK, job.PAGE):
        target = run.stem.with_suffix(Path(name).suffix)
        if name in outcome.files:
            write_file(target, outcome.files[name])
        else:
            target.unlink(missing_ok=True)
    if book and job.LEDGER in outcome.files:
        attempts = {
            name.split("/")[1] for name in book.runs() if name.startswith(f"{run.stem.name}/")
        }
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, job.LEDGER).write_bytes(outcome.files[job.LEDGER])
            with closing(Ledger(Path(scratch, job.LEDGER))) as own:
                book.merge(own, f"{run.stem.name}/{len(attempts) + 1}/")
    error = ParameterSecrets(run.parameters).hide(outcome.error)
    state = {"state": outcome.state, "error": error, "figures": outcome.figures}
    state["fingerprint"] = run.fingerprint
    write_file(run.stem.with_suffix(".json"), json.dumps(state).encode())


def _summarise(runs: list[_Run], title: str, folder: Path) -> pd.DataFrame:
    states = [{"state": "missing", "error": "", "figures": {}} | run.stored() for run in runs]
    own = pd.DataFrame(states)[["state", "error"]].assign(run=[run.stem.name for run in runs])
    given = pd.DataFrame([ParameterSecrets(run.parameters).hide(run.parameters) for run in runs])
    given = given.rename(columns={name: f"{name}_parameter" for name in own})
    figures = pd.DataFrame([state["figures"] for state in states])
    figures = figures.rename(columns={name: f"{name}_result" for name in [*own, *given]})
    results = pd.concat([given, figures, own], axis="columns")
    cells = results.map(spreadsheet_text).rename(columns=spreadsheet_text)
    write_file(folder / "results.csv", cells.to_csv(index=False).encode())
    page = index_page(title, results, list(given), list(figures), folder)
    write_file(folder / "index.html", page.encode())
    return results
