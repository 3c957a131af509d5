"""Sends the warnings of a click to its widget. Jupyter has no cell to show them in."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_listener: ContextVar[Callable[[str], None] | None] = ContextVar("warned", default=None)


class _Router:
    """Stands in for `warnings.showwarning`. `catch_warnings` would take other threads' too."""

    def __init__(self, show: Callable[..., None]) -> None:
        self.show = show

    def __call__(self, message: Warning | str, *details: Any, **more: Any) -> None:
        if listener := _listener.get():
            listener(str(message))
        else:
            self.show(message, *details, **more)


@contextmanager
def warnings_to(listener: Callable[[str], None]) -> Iterator[None]:
    """Give `listener` the text of each warning that this thread raises in the block."""
    if not isinstance(warnings.showwarning, _Router):
        warnings.showwarning = _Router(warnings.showwarning)
    # Python's own last rule. Stating it makes Python forget which warnings it has shown once.
    warnings.simplefilter("default", append=True)
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
