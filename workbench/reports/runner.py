"""The one report runner: a notebook and parameters in, an executed notebook and HTML out."""

import copy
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
    out: "str | os.PathLike[str]" = provenance.DEFAULT_FOLDER,
) -> Report:
    """Execute a report in the current folder, and write its notebook and HTML under `out`.

    An earlier result is never overwritten: the new one is numbered.

    Parameters
    ----------
    notebook : str or path
        The name of a shipped report, or the path of your own notebook.
    parameters : mapping, optional
        Values for the names in its `parameters` cells.
    out : path
        The folder for the results.

    Returns
    -------
    Report
        The paths of the notebook and the page, and the headline figures.

    Examples
    --------
    >>> import nbformat
    >>> cell = nbformat.v4.new_code_cell("n = 1", metadata={"tags": ["parameters"]})
    >>> nbformat.write(nbformat.v4.new_notebook(cells=[cell]), "count.ipynb")
    >>> run_report("count.ipynb", {"n": 3}).html.name
    'count.html'
    """
    source = catalogue.find_notebook(notebook)
    template = catalogue.read_notebook(source)
    given = catalogue.resolve(parameters or {}, catalogue.defaults(template))
    folder = Path(out)
    folder.mkdir(parents=True, exist_ok=True)
    executed, failure = produce(template, given)
    report = publish(executed, _unused(folder, source.stem), source.stem)
    if failure:
        raise ReportError(f"{failure}\nThe notebook, up to that error, is {report.notebook}.")
    return report


def produce(
    template: Any, given: Mapping[str, Any], local: Mapping[str, Any] | None = None
) -> tuple[Any, str | None]:
    """Execute a notebook, and record in it all that `verify` needs to run it again.

    `local` overrides parameters for this machine alone, such as the place of a copied file.
    """
    parameters = catalogue.literal_defaults(template) | dict(given)
    record: dict[str, Any] = {
        "given": dict(given),
        "parameters": parameters,
        "data": provenance.data_hashes(parameters | dict(local or {})),
        "versions": provenance.versions(),
    }
    with tempfile.TemporaryDirectory() as scratch:
        replies = Path(scratch, "replies.jsonl")
        replies.touch()
        settings = {"WORKBENCH_RECORD": str(replies)}
        executed, failure = execute(template, {**given, **(local or {})}, settings)
        record["replies"] = replies.read_text(encoding="utf-8")
        if record["replies"] and (own := os.environ.get("WORKBENCH_RECORD")):
            with open(own, "ab") as file:
                file.write(replies.read_bytes())
    executed.metadata["workbench"] = record
    return executed, failure


def publish(executed: Any, target: Path, title: str) -> Report:
    import nbformat

    nbformat.write(executed, target)
    html = target.with_suffix(".html")
    html.write_text(to_html(executed, title), encoding="utf-8")
    return Report(target, html, provenance.headline_figures(executed))


def execute(
    template: Any, parameters: Mapping[str, Any], environment: Mapping[str, str] | None = None
) -> tuple[Any, str | None]:
    """Run a notebook through papermill. Returns it, tidied, and the error that stopped it."""
    import nbformat
    import papermill
    from nbclient.exceptions import DeadKernelError

    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    settings = {"WORKBENCH_PROGRESS": "0", **(environment or {})}
    failure = None
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "report.ipynb"
        nbformat.write(_with_overrides(template, parameters), path)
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
                kernel_manager_class=_kernel_manager(settings),
                extra_arguments=["--IPKernelApp.log_level=CRITICAL"],
            )
        except papermill.PapermillExecutionError as error:
            failure = f"{error.ename}: {error.evalue}"
        except DeadKernelError:
            failure = "The kernel died. It may have run out of memory."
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


def _with_overrides(template: Any, parameters: Mapping[str, Any]) -> Any:
    """papermill sets the parameters after the first cell of defaults. Do so after the others."""
    from nbformat.v4 import new_code_cell
    from papermill.translators import translate_parameters

    notebook = copy.deepcopy(template)
    notebook.cells = [cell for cell in notebook.cells if not catalogue.is_injected(cell)]
    for cell in catalogue.parameter_cells(notebook)[1:]:
        own = {k: v for k, v in parameters.items() if k in catalogue.assigned(cell)}
        if own:
            code = translate_parameters("python3", "python", own)
            override = new_code_cell(code, metadata={"tags": [catalogue.OVERRIDE_TAG]})
            if notebook.nbformat_minor < 5:
                del override["id"]
            place = next(n for n, other in enumerate(notebook.cells) if other is cell)
            notebook.cells.insert(place + 1, override)
    return notebook


def _kernel_manager(settings: Mapping[str, str]) -> type:
    """Kernels of this very Python, whatever other "python3" kernel the user has installed."""
    from jupyter_client.manager import AsyncKernelManager

    class Manager(AsyncKernelManager):
        def format_kernel_cmd(self, extra_arguments: list[str] | None = None) -> list[str]:
            launch = [sys.executable, "-m", "ipykernel_launcher", "-f", self.connection_file]
            return [*launch, *(extra_arguments or [])]

        def start_kernel(self, *_: Any, **options: Any) -> Any:
            return super().start_kernel(**options | {"env": {**os.environ, **settings}})

    return Manager


def _unused(folder: Path, stem: str) -> Path:
    target, number = folder / f"{stem}.ipynb", 1
    while target.exists() or target.with_suffix(".html").exists():
        number += 1
        target = folder / f"{stem}-{number}.ipynb"
    return target
