"""What the user gave, whether an exception, text, a log or a notebook, in one form."""

import json
import linecache
import os
import re
import traceback
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

from workbench.core.errors import InputError
from workbench.core.secrets import mask_secrets
from workbench.debugging.traces import (
    BUILD_FAILURE,
    MAX_ERRORS,
    Frame,
    Raised,
    plain_text,
    read_traces,
    shortened,
)
from workbench.files.text import PathLike, format_suffix, read_text, unix_lines

__all__ = ["Symptoms", "SymptomsLike", "from_text", "mask_secrets", "read_symptoms"]
SymptomsLike: TypeAlias = BaseException | PathLike
MAX_CHARS = 5_000_000
MAX_NOTEBOOK_BYTES = 200_000_000
MAX_PROSE_CHARS = 40_000
_LONGEST_PATH, _LONGEST_TITLE = 1000, 300
_FILE_NAME = re.compile(r"(?:[^\s:]+|(?:[/~.]|\w:\\)[^\n:]+)\.(?:txt|log|out|err|md|ipynb|gz)")
_KERNEL_FILE = re.compile(r"ipykernel_\d+[/\\]\d+\.py$|ipython-input-|^(?:Cell|Input) In")
# Lists of versions and a template's instructions match code that has nothing to do with the fault.
_BOILERPLATE = re.compile(
    r"<!--[\s\S]{0,2000}?-->"
    r"|^[ *-]{0,30}[\w .-]{1,40}(?:[:=]{1,2}| ) {0,30}(?:v?\d+\.\d.{0,80}|None)$"
    r"|^.{0,80}(?:show_versions|__version__|platform\.platform).*$"
    r"|^(?:#{2,5} |\*\*)[\w /?:]{3,40}\**:?$",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Symptoms:
    """A failure as reported, with secrets masked. `cells` holds a notebook's code by cell name."""

    text: str
    errors: tuple[Raised, ...] = ()
    tests: tuple[tuple[str, str], ...] = ()
    prose: str = ""
    cells: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def error(self) -> Raised | None:
        """The error to explain: the first with frames, which in a chain is the cause."""
        return min(
            self.errors,
            key=lambda error: (
                error.type.endswith(("Group", "Warning", "PapermillExecutionError")),
                not error.frames and error.type != BUILD_FAILURE,
                not error.type,
            ),
            default=None,
        )

    @cached_property
    def title(self) -> str:
        """The opening line, if a person wrote it."""
        first = self.text.strip().partition("\n")[0].strip()
        return (
            first[:_LONGEST_TITLE] if self.prose.lstrip().startswith(first[:_LONGEST_TITLE]) else ""
        )

    def joined(self, later: "Symptoms") -> "Symptoms":
        return Symptoms(
            f"{self.text}\n\n{later.text}",
            self.errors + later.errors,
            self.tests + later.tests,
            f"{self.prose}\n{later.prose}",
            {**self.cells, **later.cells},
        )


def read_symptoms(given: "SymptomsLike | Symptoms") -> Symptoms:
    if isinstance(given, Symptoms):
        return given
    if isinstance(given, BaseException):
        return from_exception(given)
    if not isinstance(given, str | os.PathLike):
        raise InputError(
            f"Give an exception, text or the path of a file, not a {type(given).__name__}."
        )
    if isinstance(given, str) and not _names_a_file(given):
        found = from_text(given)
    elif format_suffix(given) == ".ipynb":
        found = _from_notebook(given)
    else:
        found = from_text(read_text(given, max_bytes=MAX_CHARS))
    if not found.text.strip():
        raise InputError("The symptoms are empty. Give a traceback, a log or a description.")
    return found


def from_text(text: str) -> Symptoms:
    if len(text) > MAX_CHARS:
        raise InputError(
            f"The symptoms are over the limit of {MAX_CHARS:,} characters. Give the part around "
            "the first error."
        )
    text = _clean(text.removeprefix("\ufeff"))
    reading = read_traces(text)
    prose = _BOILERPLATE.sub("", "\n".join(reading.prose)[:MAX_PROSE_CHARS])
    return Symptoms(text, tuple(reading.errors), tuple(dict.fromkeys(reading.tests)), prose)


def from_exception(error: BaseException, cells: Mapping[str, str] | None = None) -> Symptoms:
    """Read a live exception without opening any file. `cells` are the session's other inputs."""
    sources = dict(cells or {})
    errors = tuple(_raised(member, sources) for member in _family(error, set()))
    lines = []
    for raised in errors:
        lines.append("Traceback (most recent call last):")
        lines += [f'  File "{f.path}", line {f.line}, in {f.function}' for f in raised.frames]
        lines.append(f"{raised.type}: {raised.message}")
    return Symptoms("\n".join(lines), errors, cells={k: _clean(v) for k, v in sources.items()})


def _clean(text: str) -> str:
    return mask_secrets(plain_text(unix_lines(text)))


def _names_a_file(text: str) -> bool:
    short = len(text) < _LONGEST_PATH and "\n" not in text and "://" not in text
    return short and (os.path.isfile(os.path.expanduser(text)) or bool(_FILE_NAME.fullmatch(text)))


def _family(error: BaseException, seen: set[int]) -> Iterator[BaseException]:
    """Causes before their effects, and a group's members before the group."""
    if id(error) in seen or len(seen) >= MAX_ERRORS:
        return
    seen.add(id(error))
    cause = error.__cause__ if error.__suppress_context__ else error.__context__
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for relative in (*(() if cause is None else (cause,)), *members):
        yield from _family(relative, seen)
    yield error


def _raised(error: BaseException, cells: dict[str, str]) -> Raised:
    frames = []
    for frame, line in traceback.walk_tb(error.__traceback__):
        path = frame.f_code.co_filename
        cached: Any = linecache.cache.get(path, ())
        if len(cached) == 4 and cached[1] is None:  # no time of change: a cell, kept in memory
            code = "".join(cached[2])
            same = (name for name, text in reversed(cells.items()) if text.strip() == code.strip())
            path = next(same, f"Cell {len(cells) + 1}")
            cells[path] = code
        used = {*frame.f_code.co_names, *frame.f_code.co_varnames}
        values = tuple((k, _describe(k, v)) for k, v in frame.f_locals.items() if k in used)
        frames.append(Frame(path, line or 0, frame.f_code.co_name, values=values))
    if isinstance(error, SyntaxError) and error.filename:
        frames.append(Frame(str(error.filename), error.lineno or 0))
    try:
        message = str(error)
    except Exception:  # the user's own __str__ may be as broken as the rest
        message = ""
    return Raised(type(error).__name__, _clean(message[:20_000])[:2000], shortened(frames))


def _describe(name: str, value: object) -> str:
    """A value in a few words, without calling any method that the user's code defines."""
    kind = type(value)
    if value is None or kind in (bool, float) or (kind is int and abs(value) < 10**15):  # type: ignore[arg-type]
        return _clean(f"{name}={value!r}").partition("=")[2]
    if kind in (str, bytes, list, tuple, dict, set):
        return f"a {kind.__name__} of length {len(value)}"  # type: ignore[arg-type]
    return f"a {kind.__name__}"


def _from_notebook(path: PathLike) -> Symptoms:
    text = read_text(path, max_bytes=MAX_NOTEBOOK_BYTES)
    cells: dict[str, str] = {}
    failures = []
    try:
        code = [cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
        # Colab saves no counts, so there a cell without one may well have run.
        uncounted = any(cell.get("outputs") and not cell.get("execution_count") for cell in code)
        for number, cell in enumerate(code, 1):
            count = cell.get("execution_count")
            if not (count or uncounted):
                continue
            name = f"Cell In[{int(count)}]" if count else f"Cell {number}"
            cells[name] = _clean("".join(cell["source"]))
            failures += [
                (name, "\n".join(output["traceback"]) or f"{output['ename']}: {output['evalue']}")
                for output in cell.get("outputs", [])
                if output["output_type"] == "error"
            ]
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as e:
        raise InputError(f"{os.fspath(path)} is not a valid notebook. Save it again.") from e
    if not failures:
        raise InputError(
            f"{os.fspath(path)} holds no error. Give the notebook that papermill wrote, or "
            "describe the wrong result in words."
        )
    found = from_text("\n".join(trace for _, trace in failures))
    likeliest = [*(name for name, _ in failures), *reversed(cells)]
    lines = {name: cells[name].split("\n") for name in likeliest}
    errors = (replace(e, frames=tuple(_in_cell(f, lines) for f in e.frames)) for e in found.errors)
    return replace(found, errors=tuple(errors), cells=cells)


def _in_cell(frame: Frame, cells: Mapping[str, list[str]]) -> Frame:
    """A frame that names a kernel's temporary file, moved to the cell that has its lines."""
    if frame.path in cells or not _KERNEL_FILE.search(frame.path) or not frame.code:
        return frame
    shown = {*frame.shown, (frame.line, frame.code)}

    def agreement(name: str) -> tuple[bool, int]:
        lines = [line.strip() for line in cells[name]]
        return frame.code in lines, sum(lines[n - 1 : n] == [code.strip()] for n, code in shown)

    best = max(cells, key=agreement)
    return replace(frame, path=best) if agreement(best)[0] else frame
