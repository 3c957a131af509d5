"""Runs a finished report again, and names what came out differently."""

import base64
import io
import os
import re
import tempfile
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

from workbench.core.errors import InputError
from workbench.reports import catalogue, provenance
from workbench.reports.runner import execute

_BITMAPS = ("image/png", "image/jpeg", "image/gif")
_ADDRESS = re.compile(r"(?<= at 0x)[0-9a-fA-F]+(?=>)")


@dataclass(frozen=True, repr=False)
class Verification:
    """What `verify` found.

    Attributes
    ----------
    differences : tuple of str
        Each figure or output that came out differently.
    causes : tuple of str
        Changes of data or versions, which may explain the differences.
    compared : int
        The number of figures and outputs that were compared.
    not_compared : tuple of str
        Outputs, such as SVG or interactive plots, whose form is new on each run.
    """

    differences: tuple[str, ...]
    causes: tuple[str, ...]
    compared: int
    not_compared: tuple[str, ...] = ()

    @property
    def same(self) -> bool:
        return not self.differences

    def __repr__(self) -> str:
        verdict = f"Verified: all {self.compared} figures and outputs came out the same."
        if not self.same:
            verdict = f"Not verified: {len(self.differences)} difference(s)."
        elif self.not_compared:
            verdict = f"Partly verified: {self.compared} figures and outputs came out the same."
        skipped = (
            f"{place}: not compared, as it is not text or a bitmap" for place in self.not_compared
        )
        notes = (f"Note: {cause}" for cause in self.causes)
        return "\n".join([verdict, *self.differences, *skipped, *notes])


def verify(report: "str | os.PathLike[str]") -> Verification:
    """Execute the report's own code with its recorded parameters and model replies.

    Run it from the folder that the report was run in. The user's ledger is not touched.

    Parameters
    ----------
    report : path
        A notebook that `run_report` wrote, or its HTML page.

    Returns
    -------
    Verification
        Each headline figure, line of text and picture that differs.

    Examples
    --------
    >>> import nbformat
    >>> from workbench.reports import run_report
    >>> cells = [nbformat.v4.new_code_cell("print(6 * 7)")]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     nbformat.write(nbformat.v4.new_notebook(cells=cells), Path(folder, "sum.ipynb"))
    ...     verify(run_report(Path(folder, "sum.ipynb"), out=folder).notebook)
    Verified: all 1 figures and outputs came out the same.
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
    skipped = []
    for place in () if failure else before | after:
        pair = before.get(place, {}), after.get(place, {})
        if change := _change(*pair):
            differences.append(f"{place}: {change}")
        elif _is_opaque(*pair):
            skipped.append(place)
    compared = len(figures[0]) + len(before) - len(skipped)
    return Verification(tuple(differences), tuple(causes), compared, tuple(skipped))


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
        return execute(old, given, settings)


def _outputs(notebook: Any) -> dict[str, Any]:
    """Each output's data, under a name that a reader can find it by."""
    found: dict[str, Any] = {}
    heading = "the start"
    for number, cell in enumerate((c for c in notebook.cells if not catalogue.is_injected(c)), 1):
        if cell.cell_type == "markdown" and cell.source.startswith("#"):
            heading = cell.source.splitlines()[0].strip("# ")
        outputs = cell.get("outputs", [])
        if printed := "".join(o["text"] for o in outputs if o.get("name") == "stdout"):
            found[f"{heading}, cell {number}, printed text"] = {"text/plain": printed}
        shown = [o for o in outputs if "data" in o and provenance.FIGURES_KEY not in o.metadata]
        for place, output in enumerate(shown, 1):
            first = output.data.get("text/plain", "").partition("\n")[0]
            what = first if first.startswith("Figure: ") else f"output {place}"
            found[f"{heading}, cell {number}, {what}"] = output.data
    return found


def _change(old: Any, new: Any) -> str | None:
    """How an output differs: in its text, or else in its picture."""
    lines = (_ADDRESS.sub("", data.get("text/plain", "")).splitlines() for data in (old, new))
    for was, now in zip_longest(*lines, fillvalue=""):
        if was != now:
            return f"was {was!r:.160}, now {now!r:.160}"
    if _is_summed_up(old):
        return None
    for kind in _BITMAPS:
        if old.get(kind) != new.get(kind) and not _same_pixels(old.get(kind), new.get(kind)):
            return "the picture has changed"
    return None


def _is_summed_up(data: Any) -> bool:
    """`reports.figure` puts its plot's numbers in its text, which holds on any machine."""
    text = data.get("text/plain", "")
    return bool(text.startswith("Figure: ") and text.partition("\n")[2].strip())


def _same_pixels(*pictures: str | None) -> bool:
    """The bytes also hold the name and version of the program that drew them."""
    from PIL import Image

    try:
        old, new = (Image.open(io.BytesIO(base64.b64decode(text or ""))) for text in pictures)
        return (
            old.size == new.size and old.convert("RGBA").tobytes() == new.convert("RGBA").tobytes()
        )
    except (OSError, ValueError, Image.DecompressionBombError):
        return False


def _is_opaque(old: Any, new: Any) -> bool:
    """Whether an output differs in a form that we cannot judge, and its text says nothing.

    SVG, HTML and scripts hold ids and dates that are new on each run.
    """
    text = old.get("text/plain", "")
    silent = not text or bool(re.fullmatch(r"<(Figure size .*|.* (object|at 0x).*)>", text))
    return (
        silent
        and old != new
        and not any(kind in old for kind in _BITMAPS)
        and len(old) > bool(text)
    )
