"""How a ruling and an exploration are shown and saved."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from workbench.core.errors import require_choice
from workbench.core.records import plain
from workbench.core.text import spreadsheet_text
from workbench.files.text import write_file


def as_html(parts: list[str]) -> str:
    """The classes keep MathJax from setting what lies between two dollar signs as a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def save_result(path: "str | os.PathLike[str]", result: Any, content: Callable[[], Any]) -> Path:
    """Write a result in the form that the path's suffix names. `content()` gives its JSON."""
    target = Path(path).expanduser()
    writers: dict[str, Callable[[], str]] = {
        ".csv": lambda: result.summary().map(spreadsheet_text).to_csv(index=False),
        ".json": lambda: json.dumps(
            json.loads(json.dumps(plain(content())), parse_constant=lambda _: None), indent=1
        ),
        ".html": lambda: f'<!doctype html><meta charset="utf-8">{result._repr_html_()}',
        ".txt": lambda: repr(result),
    }
    require_choice("suffix", target.suffix.lower(), writers)
    return write_file(target, writers[target.suffix.lower()]().encode())
