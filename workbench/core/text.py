"""Keeps text from users, files and models as text, in formats that would otherwise run it."""

import re
from collections.abc import Iterable, Sequence

_MARKDOWN = re.compile(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


def markdown_text(value: object) -> str:
    """One line of Markdown that shows `value` literally, also inside a table."""
    text = re.sub(r"[&<>]", lambda match: _ENTITIES[match[0]], " ".join(str(value).split()))
    return _MARKDOWN.sub(lambda match: "\\" + match[0], text)


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table whose cells are shown literally, under a header that the program wrote."""
    lines = [[markdown_text("" if cell is None else cell) for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines])


def spreadsheet_text(value: object) -> object:
    """A CSV cell that a spreadsheet will not take for a formula."""
    risky = isinstance(value, str) and value.lstrip(" ").startswith(
        ("=", "+", "-", "@", "\t", "\r")
    )
    return f"'{value}" if risky else value


def plot_text(value: object, most: int | None = None) -> str:
    """A label of at `most` so many characters, whose dollar signs are not taken for mathematics."""
    text = str(value)
    return (text if most is None or len(text) <= most else f"{text[: most - 1]}…").replace(
        "$", r"\$"
    )


def storable(text: str) -> str:
    """Replace the lone surrogates that JSON can spell and no file or terminal can hold."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def listed(words: Iterable[str], most: int | None = None) -> str:
    """As in "a, b and c", or with `most=2`, "a, b and 1 more"."""
    distinct = list(dict.fromkeys(words)) or ["nothing"]
    if most is not None and len(distinct) > most:
        distinct[most:] = [f"{len(distinct) - most} more"]
    *rest, last = distinct
    return f"{', '.join(rest)} and {last}" if rest else last


def counted(count: float, noun: str, plural: str = "") -> str:
    """As in "1 link" and "1,200 links".

    Parameters
    ----------
    count : number
    noun, plural : str
        The plural is needed unless it only adds an s.

    Returns
    -------
    str

    Examples
    --------
    >>> counted(1, "link"), counted(2, "study", "studies")
    ('1 link', '2 studies')
    """
    number = f"{count:,.0f}" if count == int(count) else f"{count:,g}"
    return f"{number} {noun if count == 1 else plural or noun + 's'}"
