"""Runs a finished report again, and names what came out differently."""

import copy
import os
import tempfile
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

from workbench.core.errors import InputError
from workbench.reports import catalogue, provenance
from workbench.reports.runner import execute


@dataclass(frozen=True, repr=False)
class Verification:
    """`causes` are changes of data or versions, which may explain the `differences`."""

    differences: tuple[str, ...]
    causes: tuple[str, ...]
    compared: int

    @property
    def same(self) -> bool:
        return not self.differences

    def __repr__(self) -> str:
        verdict = (
            f"Verified: all {self.compared} figures and outputs came out the same."
            if self.same
            else f"Not verified: {len(self.differences)} difference(s)."
        )
        return "\n".join([verdict, *self.differences, *(f"Note: {cause}" for cause in self.causes)])


def verify(report: "str | os.PathLike[str]") -> Verification:
    """Execute the report's own code with its recorded parameters and model replies.

    Run it from the folder that the report was run in. The user's ledger is not touched.
    """
    path = Path(report).with_suffix(".ipynb") if Path(report).suffix == ".html" else Path(report)
    old = catalogue.read_notebook(catalogue.find_notebook(path))
    record = old.metadata.get("workbench")
    if not isinstance(record, dict) or not {"given", "parameters", "data"} <= record.keys():
        raise InputError(f"{path} records no run. Give a report that `workbench run` wrote.")
    hashes = provenance.data_hashes(record["parameters"])
    if lost := [record["parameters"][name] for name in record["data"] if name not in hashes]:
        raise InputError(f"The report read {lost[0]}, which is not here. Go to its folder.")
    causes = [
        f"{name} has changed." for name in record["data"] if hashes[name] != record["data"][name]
    ]
    now = provenance.versions()
    causes += [
        f"{name} was {version} and is {now.get(name, 'not installed')}."
        for name, version in record.get("versions", {}).items()
        if now.get(name) != version
    ]
    new, failure = _rerun(old, record)
    figures = [provenance.headline_figures(notebook) for notebook in (old, new)]
    differences = [f"The run failed: {failure}"] if failure else []
    differences += [
        f"{name}: was {figures[0].get(name)!r}, now {figures[1].get(name)!r}"
        for name in figures[0] | figures[1]
        if figures[0].get(name) != figures[1].get(name)
    ]
    before, after = _outputs(old), _outputs(new)
    for place in () if failure else before | after:
        pairs = zip_longest(before.get(place, []), after.get(place, []), fillvalue="")
        if changed := next((pair for pair in pairs if pair[0] != pair[1]), None):
            differences.append(f"{place}: was {changed[0]!r:.160}, now {changed[1]!r:.160}")
    return Verification(tuple(differences), tuple(causes), len(figures[0]) + len(before))


def _rerun(old: Any, record: dict[str, Any]) -> tuple[Any, str | None]:
    given = dict(record["given"])
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        if record["parameters"].get("ledger"):
            given["ledger"] = str(Path(scratch, "ledger.sqlite"))
        settings = {"GENERATOR_MODE": "heuristic", "WORKBENCH_RECORD": "", "WORKBENCH_REPLAY": ""}
        if record.get("replies"):
            replies = Path(scratch, "replies.jsonl")
            replies.write_text(record["replies"], encoding="utf-8")
            settings["WORKBENCH_REPLAY"] = str(replies)
        template = copy.deepcopy(old)
        template.cells = [cell for cell in template.cells if not _is_injected(cell)]
        return execute(template, given, settings)


def _is_injected(cell: Any) -> bool:
    return "injected-parameters" in cell.metadata.get("tags", [])


def _outputs(notebook: Any) -> dict[str, list[str]]:
    """The lines of each output, under a name that a reader can find it by."""
    found, heading = {}, "the start"
    for number, cell in enumerate((c for c in notebook.cells if not _is_injected(c)), 1):
        if cell.cell_type == "markdown" and cell.source.startswith("#"):
            heading = cell.source.splitlines()[0].strip("# ")
        outputs = cell.get("outputs", [])
        if printed := "".join(o["text"] for o in outputs if o.get("name") == "stdout"):
            found[f"{heading}, cell {number}, printed text"] = printed.splitlines()
        shown = [o for o in outputs if "data" in o and provenance.FIGURES_KEY not in o.metadata]
        for place, output in enumerate(shown, 1):
            lines = output.data.get("text/plain", "").splitlines()
            what = lines[0] if lines and lines[0].startswith("Figure: ") else f"output {place}"
            found[f"{heading}, cell {number}, {what}"] = lines
    return found
