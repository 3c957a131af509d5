"""The one report runner: a notebook and parameters in, an executed notebook and HTML out."""

import logging
import os
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.core.errors import WorkbenchError
from workbench.reports import catalogue, provenance
from workbench.reports.page import to_html

DEFAULT_FOLDER = "workbench-runs"


class ReportError(WorkbenchError):
    """A cell of a report failed."""


@dataclass(frozen=True)
class Report:
    notebook: Path
    html: Path
    figures: dict[str, Any]


def run_report(
    notebook: "str | os.PathLike[str]",
    parameters: Mapping[str, Any] | None = None,
    *,
    out: "str | os.PathLike[str]" = DEFAULT_FOLDER,
    name: str | None = None,
) -> Report:
    """Execute a report in the current folder, and write `name`.ipynb and .html under `out`.

    Without a name, an earlier result is never overwritten: the new one is numbered.
    """
    import nbformat

    source = catalogue.find_notebook(notebook)
    template = catalogue.read_notebook(source)
    known = catalogue.defaults(template)
    given = catalogue.resolve(parameters or {}, known)
    record = {
        "report": os.fspath(notebook),
        "parameters": known | given,
        "given": given,
        "data": provenance.data_hashes(known | given),
        "versions": provenance.versions(),
    }
    folder = Path(out)
    folder.mkdir(parents=True, exist_ok=True)
    target = folder / f"{name}.ipynb" if name else _unused(folder, source.stem)
    executed, failure = execute(template, given)
    executed.metadata["workbench"] = record
    nbformat.write(executed, target)
    html = target.with_suffix(".html")
    html.write_text(to_html(executed, source.stem), encoding="utf-8")
    if failure:
        raise ReportError(f"{failure}\nThe notebook, up to the cell that failed, is {target}.")
    return Report(target, html, provenance.headline_figures(executed))


def execute(template: Any, parameters: Mapping[str, Any]) -> tuple[Any, str | None]:
    """Run a notebook through papermill. Returns it, tidied, and the error that stopped it."""
    import nbformat
    import papermill

    logging.getLogger("papermill").setLevel(logging.ERROR)
    failure = None
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "report.ipynb"
        nbformat.write(template, path)
        try:
            papermill.execute_notebook(
                path,
                path,
                parameters=dict(parameters),
                kernel_name="python3",
                language="python",
                progress_bar={"desc": "Cells", "leave": False} if sys.stderr.isatty() else False,
                request_save_on_cell_execute=False,
                start_timeout=180,
                extra_arguments=[
                    "--IPKernelApp.log_level=ERROR",
                    "--IPKernelApp.exec_lines=__import__('os').environ['WORKBENCH_PROGRESS']='0'",
                ],
            )
        except papermill.PapermillExecutionError as error:
            failure = f"{error.ename}: {error.evalue}"
        executed = nbformat.read(path, as_version=4)
    # Times, paths and widget state would make the file differ on each run, and blank on GitHub.
    for key in ("papermill", "widgets"):
        executed.metadata.pop(key, None)
    for cell in executed.cells:
        for key in ("papermill", "execution"):
            cell.metadata.pop(key, None)
        for output in cell.get("outputs", []):
            output.get("data", {}).pop("application/vnd.jupyter.widget-view+json", None)
    return executed, failure


def _unused(folder: Path, stem: str) -> Path:
    target, number = folder / f"{stem}.ipynb", 1
    while target.exists() or target.with_suffix(".html").exists():
        number += 1
        target = folder / f"{stem}-{number}.ipynb"
    return target
