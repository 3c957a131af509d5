"""Progress for slow work: a bar in a terminal or notebook, or a widget's own display."""

import os
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Listener = Callable[[str, int, int | None], None]
"""Hears (label, done, total). It may raise `StoppedError` to stop the work."""

ItemT = TypeVar("ItemT")
QUIET_SECONDS = 2.0
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


class _CellLine:
    """tqdm's output in a notebook, which can be taken away. An erased line of stderr stays."""

    encoding = "utf-8"
    _handle: Any = None

    def write(self, text: str) -> None:
        from IPython.display import display

        shown = {"text/plain": text.strip()} if text.strip() else {}
        if self._handle:
            self._handle.update(shown or {"text/html": ""}, raw=True)
        elif shown:
            self._handle = display(shown, raw=True, display_id=True)

    def flush(self) -> None:
        """There is nothing to flush."""


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the progress of the work in this block to `listener`, in place of a bar."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def progress(label: str, total: int | None, unit: str = "it") -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each amount done. WORKBENCH_PROGRESS=0 hides the bar."""
    from tqdm import tqdm

    listener = _listener.get()
    hidden = listener is not None or os.environ.get("WORKBENCH_PROGRESS") == "0"
    # A program may import ipykernel without running in one, so ask the shell itself.
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    in_kernel = hasattr(shell, "kernel")
    done = 0
    with tqdm(
        desc=label,
        total=total,
        unit=unit,
        delay=QUIET_SECONDS,
        leave=False,
        disable=hidden,
        file=_CellLine() if in_kernel else None,
    ) as bar:

        def advance(amount: int) -> None:
            nonlocal done
            done += amount
            bar.update(amount)
            if listener:
                listener(label, done, total)

        yield advance


def track(items: Collection[ItemT], label: str) -> Iterator[ItemT]:
    """Iterate, showing progress."""
    with progress(label, len(items)) as advance:
        for item in items:
            yield item
            advance(1)
