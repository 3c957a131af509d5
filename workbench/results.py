"""How the benches' results are shown and saved."""

import json
import os
from collections.abc import Callable, Iterable
from html import escape
from operator import methodcaller
from pathlib import Path
from typing import Any

from workbench.core.errors import require_choice
from workbench.core.hypothesis import Hypothesis
from workbench.core.records import plain
from workbench.core.text import spreadsheet_text
from workbench.files.text import write_file

SUFFIXES = (".csv", ".json", ".html", ".txt")


def as_html(parts: list[str]) -> str:
    """The classes keep MathJax from setting what lies between two dollar signs as a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def answer_html(answer: str, detail: str, body: str, notices: Iterable[str]) -> str:
    """A display that leads with the answer and ends with the notices. Only `body` is HTML."""
    head = f"<p><strong>{escape(answer)}</strong> {escape(detail)}</p>"
    return as_html([head, body, *(f"<p>{escape(notice)}</p>" for notice in notices)])


def records_of(members: Iterable[Hypothesis[Any]]) -> list[dict[str, Any]]:
    return [{"claim": h.claim, "review": h.review, "status": h.status} for h in members]


def save_result(
    path: "str | os.PathLike[str]",
    result: Any,
    content: Callable[[], Any],
    html: Callable[[Any], str] = methodcaller("_repr_html_"),
) -> Path:
    """Write a result in the form that the path's suffix names. `content()` gives its JSON."""
    target = Path(path).expanduser()
    writers: dict[str, Callable[[], str]] = {
        ".csv": lambda: result.summary().map(spreadsheet_text).to_csv(index=False),
        ".json": lambda: json.dumps(
            json.loads(json.dumps(plain(content())), parse_constant=lambda _: None), indent=1
        ),
        ".html": lambda: f'<!doctype html><meta charset="utf-8">{html(result)}',
        ".txt": lambda: repr(result),
    }
    require_choice("suffix", target.suffix.lower(), SUFFIXES)
    return write_file(target, writers[target.suffix.lower()]().encode())
