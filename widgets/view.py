"""What every widget shares: a ledger, shown errors, stoppable work and a static picture.

Python owns the state. A subclass's `describe` says what to show; its script draws that and sends
back the names of `@action` methods. Called from code, the same methods block and raise.
"""

import inspect
import logging
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import anywidget
import traitlets

from workbench.core import style
from workbench.core.errors import InputError, StoppedError, WorkbenchError
from workbench.core.pictures import png_base64
from workbench.core.progress import listening
from workbench.core.records import Action, plain, without_nan
from workbench.ledger.ledger import Run
from workbench.widgets.warning_routes import warnings_to

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MethodT = TypeVar("MethodT", bound=Callable[..., Any])
FOLDER = Path(__file__).parent
PROGRESS_SECONDS = 0.1
MAX_WARNINGS = 5
_SHARED = ("view", "activity", "connection")
_log = logging.getLogger(__name__)


def action(slow: str = "", *, replies: bool = False) -> Callable[[MethodT], MethodT]:
    """Let the browser call a method.

    `slow` labels work that runs in a thread, with progress and a Stop button. With `replies`,
    the script is sent what the method returns.
    """

    def mark(method: MethodT) -> MethodT:
        method.__dict__["action"] = (slow, replies)
        return method

    return mark


class View(anywidget.AnyWidget):
    """The base of the widgets. A subclass sets its own state up, then calls this `__init__`."""

    assets: ClassVar[tuple[str, ...]] = ()
    """Stems of the scripts and style sheets to join, in order, after the shared ones."""
    component: ClassVar[str]
    """The script's function that takes a `ui` and returns the function that draws."""

    content = traitlets.Dict().tag(sync=True)
    activity = traitlets.Dict().tag(sync=True)
    parts = traitlets.Dict().tag(sync=True)
    notices: Any = traitlets.List().tag(sync=True)
    """What is shown under the title, such as that saved work was resumed."""

    def __init__(self, run: Run, parts: "dict[str, View] | None" = None) -> None:
        self.run = run
        self._parts = parts or {}
        self._lock = threading.RLock()
        self._stop = threading.Event()
        self._worker: threading.Thread | None = None
        self._esm = f"{self._joined('js')}\nexport default widget({self.component});"
        colours = ("BLUE", "ORANGE", "GREEN", "RED", "PURPLE", "SKY", "GREY")
        palette = "".join(f"--{name.lower()}:{getattr(style, name)};" for name in colours)
        self._css = f".wb{{{palette}}}\n{self._joined('css')}"
        super().__init__(activity={"error": "", "busy": None})
        self.on_msg(lambda _, message, __: self.receive(message))
        for part in self._parts.values():
            part.observe(self._mirror_parts, ["content", "activity"])
        self._mirror_parts()
        self.refresh()

    # What a subclass overrides

    def describe(self) -> dict[str, Any]:
        """All that the script needs in order to draw."""
        raise NotImplementedError

    def summary(self) -> str:
        """A few words for the repr, which must be the same on every run."""
        raise NotImplementedError

    def picture(self) -> dict[str, str]:
        """What stands in where there is no kernel: see `figure_picture` and `table_picture`."""
        raise NotImplementedError

    def opening_notices(self) -> list[str]:
        """What the person should know about where this state came from."""
        return self.run.resumed("name")

    def follow_up(self) -> None:
        """Called after each action from the browser, to `start` any work that it made due."""

    # What every widget shares

    @property
    def error(self) -> str:
        """The message on show, if the last action from the browser failed."""
        return str(self.activity["error"])

    @property
    def warnings(self) -> list[str]:
        """The warnings on show, which the last action from the browser raised."""
        return list(self.activity.get("warnings", ()))

    def warn(self, message: str) -> None:
        """Show a warning beside the control that was used, until the next action."""
        with self._lock:
            self._show(warnings=[*dict.fromkeys([*self.warnings, message])][:MAX_WARNINGS])

    def record(self, name: str, /, **state: Any) -> None:
        self.run.write(Action(name=name, state=state))

    def recorded(self, *names: str) -> list[Action]:
        """This widget's actions, oldest first: all of them, or those with these names."""
        return [event for event in self.run.read(Action) if not names or event.name in names]

    def refresh(self) -> None:
        """Show the present state."""
        with self._lock:
            path = self.run.ledger.path
            shown = {**self.describe(), "ledger": path.name if path else None}
            self.notices = self.opening_notices()
            self.content = without_nan(shown) | {"revision": self.content.get("revision", 0) + 1}

    def wait(self) -> None:
        """Return once the slow work that the browser started is over."""
        while worker := self._worker:
            worker.join()
        for part in self._parts.values():
            part.wait()

    @action()
    def stop(self) -> None:
        """Stop slow work at its next report of progress. What it has finished is kept."""
        with self._lock:
            if self._worker:
                self._stop.set()
                self._show(busy={"label": "Stopping", "done": 0, "total": None})

    @action()
    def dismiss(self) -> None:
        self._show(error="", warnings=[])

    def receive(self, message: dict[str, Any], reply: Callable[..., None] | None = None) -> None:
        """Carry out a message from the browser: {"action": name, "arguments": {...}}."""
        send = reply or self.send
        if message.get("hello"):  # the browser asks whether this kernel still holds the widget
            send({"id": message.get("id"), "ok": True})
            return
        if part := self._parts.get(str(message.get("part"))):
            part.receive(message | {"part": None}, send)
            return
        method = inspect.getattr_static(self, str(message.get("action")), None)
        slow, replies = getattr(method, "action", ("", False))

        def work() -> Any:
            if not hasattr(method, "action"):
                raise InputError(f"There is no action {message.get('action')!r}. Reload the page.")
            value = method(self, **message.get("arguments", {}))
            return without_nan(value) if replies else None

        def answer(ok: bool, value: Any = None) -> None:
            send({"id": message.get("id"), "ok": ok, "value": value})

        if message.get("action") != "stop":
            self._show(error="", warnings=[])
        if not slow:
            answer(*self._attempt(work))
            self.follow_up()
        elif not self.start(slow, work, answer):
            self._show(error="Other work is still running. Wait for it, or stop it.")
            answer(False)

    def start(
        self, label: str, work: Callable[[], Any], then: Callable[..., None] | None = None
    ) -> bool:
        """Do slow work in a thread, so that Stop can be heard. False if other work is running."""
        last_shown = 0.0

        def listen(step: str, done: int, total: int | None) -> None:
            nonlocal last_shown
            if self._stop.is_set():
                raise StoppedError("Stopped. What was finished is kept.")
            if time.monotonic() - last_shown > PROGRESS_SECONDS:
                last_shown = time.monotonic()
                self._show(busy=plain({"label": step, "done": done, "total": total}))

        def run() -> None:
            with listening(listen):
                outcome = self._attempt(work)
            self._attempt(self.refresh)  # work that failed may still have finished a part
            with self._lock:
                self._show(busy=None)
                if then:
                    then(*outcome)
                self._worker = None
                self.follow_up()

        with self._lock:
            if self._worker:
                return False
            self._stop.clear()
            self._show(busy={"label": label, "done": 0, "total": None})
            worker = threading.Thread(target=run, daemon=True)
            worker.start()
            self._worker = worker
        return True

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.summary()}>"

    def _repr_mimebundle_(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        self.refresh()
        data, metadata = super()._repr_mimebundle_(**options)
        return {**data, **self.picture(), "text/plain": repr(self)}, metadata

    def _attempt(self, work: Callable[[], Any]) -> tuple[bool, Any]:
        try:
            with warnings_to(self.warn):
                return True, work()
        except WorkbenchError as error:
            self._show(error=str(error))
        except SystemExit as error:
            self._show(error=f"The code that was called tried to exit Python: {error!r}.")
        except BaseException as error:  # Jupyter would show nothing at all for a failed callback
            _log.debug("A widget's action failed", exc_info=True)
            self._show(error=f"{type(error).__name__}: {error}")
        return False, None

    def _show(self, **changes: Any) -> None:
        with self._lock:
            shown = self.activity | changes
            self.activity = {key: v for key, v in shown.items() if v or key != "warnings"}

    def _mirror_parts(self, _: object = None) -> None:
        self.parts = {
            name: {"content": part.content, "activity": part.activity}
            for name, part in self._parts.items()
        }

    def _joined(self, suffix: str) -> str:
        files = (FOLDER / f"{stem}.{suffix}" for stem in (*_SHARED, *self.assets))
        return "\n".join(file.read_text(encoding="utf-8") for file in files if file.exists())


def figure_picture(figure: "Figure") -> dict[str, str]:
    return {"image/png": png_base64(figure)}


def table_picture(
    caption: str, header: Sequence[str], rows: Iterable[Sequence[object]]
) -> dict[str, str]:
    def line(tag: str, cells: Sequence[object]) -> str:
        shown = (f'<{tag} style="text-align:left">{escape(str(cell))}</{tag}>' for cell in cells)
        return f"<tr>{''.join(shown)}</tr>"

    body = line("th", header) + "".join(line("td", row) for row in rows)
    return {
        "text/html": '<table class="tex2jax_ignore mathjax_ignore">'
        f"<caption>{escape(caption)}</caption>{body}</table>"
    }
