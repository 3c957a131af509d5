"""Errors that a user can mend. Each message names the cause and the mend."""

import difflib
import importlib
import inspect
import numbers
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any


class WorkbenchError(Exception):
    """Base of every error that the command line and the widgets show without a traceback."""


class InputError(WorkbenchError, ValueError):
    """An argument, a table or a file cannot be used as given."""


class RefusedError(InputError):
    """An environment declined an experiment. It cost nothing."""


class BudgetError(RefusedError):
    """The experiment needs more than is left of the budget."""


class LedgerError(WorkbenchError):
    """A ledger cannot be opened, read or written."""


class HeldError(LedgerError):
    """Another process or widget is experimenting in this run."""


class UnsavedError(LedgerError):
    """An experiment's `rows` could not be written to the ledger. `path` is a copy, if any."""

    def __init__(self, message: str, rows: Any = None, path: Path | None = None) -> None:
        super().__init__(message)
        self.rows, self.path = rows, path


class MissingExtraError(WorkbenchError, ImportError):
    """An optional dependency is not installed."""


class StoppedError(WorkbenchError):
    """The user stopped slow work."""


def unknown(what: str, name: object, options: Iterable[object]) -> str:
    """Word the refusal of a name, with the nearest valid one."""
    names = [str(option) for option in options]
    by_lower_case = {option.lower(): option for option in names}
    close = difflib.get_close_matches(str(name).lower()[:200], by_lower_case, n=1)
    hint = f" Did you mean {by_lower_case[close[0]]!r}?" if close else ""
    listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    return f"Unknown {what} {name!r}.{hint} Choose from: {listed or 'nothing'}."


def require_choice(what: str, name: object, options: Iterable[object]) -> None:
    """Raise an `InputError` unless `name` is one of `options`."""
    options = list(options)
    if name not in options:
        raise InputError(unknown(what, name, options))


def require_count(what: str, value: object, low: int = 0, high: int | None = None) -> int:
    """Return `value` as an int, or raise an `InputError` unless it is a whole number in range."""
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        count = int(value)
        if count >= low and (high is None or count <= high):
            return count
    span = f"of at least {low}" if high is None else f"from {low} to {high:,}"
    raise InputError(f"{what} must be a whole number {span}, not {value!r}.")


def require_function(function: object, *arguments: str) -> None:
    """Raise an `InputError` unless `function` can be called with these arguments."""
    wanted = f"Give a function of {', '.join(arguments)}"
    if not callable(function):
        raise InputError(f"{wanted}, not {function!r:.60}.")
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):  # many compiled functions have none
        return
    try:
        signature.bind(*arguments)
    except TypeError as error:
        raise InputError(f"{wanted}. This one takes {signature}.") from error


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs the package {module!r}. In the project's folder, run: "
            f'pip install ".[{extra}]"'
        ) from error
