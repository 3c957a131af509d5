"""How every bench's result is shown and saved."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.core.errors import require_choice
from workbench.core.records import without_nan
from workbench.core.text import spreadsheet_text
from workbench.files.text import PathLike, write_file

if TYPE_CHECKING:
    import pandas as pd

SUFFIXES = (".csv", ".json", ".html", ".txt")


@dataclass(frozen=True)
class Display:
    """A result in a notebook: the `answer` in bold, its `detail`, and a `body` of HTML parts."""

    answer: str
    detail: str = ""
    body: Sequence[str] = ()


class Result:
    """Gives a result its rich display and `save`. It must have `summary()` and `_display()`.

    Its `notices`, if it has any, end the display.
    """

    def save(self, path: PathLike) -> Path:
        """Write the summary as .csv, all of it as .json, or the display as .html or .txt.

        A network or a law is written as its graph, in any format that `load_graph` reads, or as
        its display in .html.
        """
        target = Path(path).expanduser()
        suffix = target.suffix.lower()
        if suffix != ".html" and (written := self._save_own_format(target)):
            return written
        require_choice("suffix", suffix, SUFFIXES)
        writers = {
            ".csv": self._csv,
            ".json": self._json,
            ".html": self._page,
            ".txt": self.__repr__,
        }
        return write_file(target, writers[suffix]().encode(errors="replace"))

    def _repr_html_(self) -> str | None:
        return self._html()

    # What a bench overrides

    def _display(self) -> Display:
        raise NotImplementedError

    def _content(self) -> Any:
        """What a .json file holds. By default, each hypothesis with its review and status."""
        members = getattr(self, "hypotheses", ())
        return [{"claim": h.claim, "review": h.review, "status": h.status} for h in members]

    def _save_own_format(self, target: Path) -> Path | None:
        """Write a format of the bench's own, such as a graph's. None leaves it to `save`."""
        return None

    # The shared formats

    def _html(self) -> str:
        shown = self._display()
        head = f"<p><strong>{escape(shown.answer)}</strong> {escape(shown.detail)}</p>"
        notices = map(paragraph, getattr(self, "notices", ()))
        # The classes keep MathJax from setting what lies between two dollar signs as a formula.
        parts = "".join([head, *shown.body, *notices])
        return f'<div class="tex2jax_ignore mathjax_ignore">{parts}</div>'

    def _page(self) -> str:
        return f'<!doctype html><meta charset="utf-8">{self._html()}'

    def _csv(self) -> str:
        table = self.summary()  # type: ignore[attr-defined]
        return str(table.map(spreadsheet_text).to_csv(index=False))

    def _json(self) -> str:
        return json.dumps(without_nan(self._content()), indent=1)


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def bullets(texts: Iterable[str]) -> str:
    return f"<ul>{''.join(f'<li>{escape(text)}</li>' for text in texts)}</ul>"


def table_html(
    table: "pd.DataFrame", number: Callable[[float], str] = "{:.3g}".format, **options: Any
) -> str:
    """A table without its index, or nothing if it is empty. `options` go to `to_html`."""
    options = {"index": False, "border": 0, "na_rep": "", "float_format": number} | options
    return str(table.to_html(**options)) if len(table) else ""
