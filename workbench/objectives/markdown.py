"""Markdown files with YAML front matter, which people edit by hand and the program reads back."""

import html
import re
import textwrap
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from workbench.core.errors import InputError
from workbench.core.text import markdown_text
from workbench.files.text import PathLike, read_text, write_file
from workbench.files.yaml_text import parse_yaml

FORMAT_VERSION = 1
MAX_BYTES = 2_000_000
_FRONT = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_HEADING = re.compile(r" {0,3}(#{1,6})\s+(\S.*)")
_BULLET = re.compile(r"\s*(?:[-*+•]|\d{1,3}[.)])\s+(?:\[[ xX]\]\s+)?")
_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])|&(?:amp|lt|gt);")
_CELL = re.compile(r"((?:\\.|[^\\|])*)\|")


@dataclass(frozen=True)
class Page:
    """`sections` pairs each heading with its raw text. `opening` is what precedes the first."""

    front: dict[str, Any]
    opening: str
    sections: list[tuple[str, str]]


def read_page(path: PathLike, known: Collection[str] = (), depth: int = 2) -> Page:
    """Read a file. A heading deeper than `depth` starts a section only if its `key` is `known`."""
    text = read_text(path, max_bytes=MAX_BYTES)
    try:
        return parse_page(text, known, depth)
    except InputError as error:
        raise InputError(f"{Path(path).name}: {error}") from error


def parse_page(text: str, known: Collection[str] = (), depth: int = 2) -> Page:
    text = textwrap.dedent(text.replace("\xa0", " ")).strip("\n")
    if text.startswith("```") and text.rstrip().endswith("\n```"):  # pasted from a chat
        text = text[text.index("\n") + 1 :].rstrip().removesuffix("```")
    front = _FRONT.match(text)
    parts: list[tuple[str, list[str]]] = [("", [])]
    fenced = False
    for line in text[front.end() if front else 0 :].split("\n"):
        fenced ^= line.lstrip().startswith(("```", "~~~"))
        heading = None if fenced else _HEADING.match(line)
        if heading and (1 < len(heading[1]) <= depth or key(heading[2]) in known):
            parts.append((heading[2].strip(), []))
        else:
            parts[-1][1].append(line.rstrip())
    (_, opening), *sections = [(title, "\n".join(lines).strip("\n")) for title, lines in parts]
    return Page(_front_matter(front[1]) if front else {}, opening, sections)


def _front_matter(text: str) -> dict[str, Any]:
    text = re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), text)
    front = parse_yaml(text, "The front matter", first_line=2) or {}
    if not isinstance(front, dict):
        raise InputError("The front matter must be lines of `name: value`.")
    version = front.get("format_version", FORMAT_VERSION)
    if str(version) not in map(str, range(1, FORMAT_VERSION + 1)):
        raise InputError(f"It has format_version {version!r:.20}. Update the workbench to read it.")
    return {str(name): value for name, value in front.items()}


def key(title: str) -> str:
    """A heading or a column's title, less its case, numbering and punctuation."""
    return "_".join(re.findall(r"[^\W\d_]+", title.lower()))


def escaped(text: str) -> str:
    return "\n".join(map(markdown_text, text.split("\n")))


def unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda match: match[1] or html.unescape(match[0]), text)


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {markdown_text(item)}" for item in items)


def read_items(text: str) -> list[str]:
    """The bullets and paragraphs of a section, each joined into one line."""
    items = [""]
    for line in text.split("\n"):
        bullet = _BULLET.match(line)
        if bullet or not line.strip():
            items.append("")
        items[-1] += " " + line[bullet.end() if bullet else 0 :]
    return [" ".join(unescaped(item).split()) for item in items if item.strip()]


def read_table(text: str) -> tuple[list[dict[str, str]], list[str], str]:
    """A section's table rows by the `key` of each column, its bullets, and all its other text."""
    header: list[str] = []
    rows, items, rest = [], [], []
    for line in text.split("\n"):
        if not line.lstrip().startswith("|"):
            if _BULLET.match(line):
                items += read_items(line)
            else:
                rest.append(line)
            continue
        closed = line.strip()[1:] + " |"
        cells = [unescaped(cell.strip()) for cell in _CELL.findall(closed)]
        if not header:
            header = [key(cell) for cell in cells if cell]
        elif any(cells[len(header) :]):
            raise InputError(f"This row has too many cells: {line!r:.200}. Write a bar as \\|.")
        elif not all(re.fullmatch(r":?-*:?", cell) for cell in cells):
            rows.append({name: cell for name, cell in zip(header, cells, strict=False) if cell})
    return rows, items, "\n".join(rest).strip("\n")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


# Quoted with escapes, so that no text can hold a line that ends the front matter.
_Dumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, style=None if text.isprintable() else '"'
    ),
)


def compose(front: dict[str, Any], opening: str, sections: Iterable[tuple[str, str]]) -> str:
    head = yaml.dump(front, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 20)
    body = [opening, *(f"## {title}\n\n{text}".rstrip() for title, text in sections)]
    return f"---\n{head}---\n\n" + "\n\n".join(body) + "\n"


def save(path: PathLike, name: str, text: str, overwrite: bool) -> Path:
    """Write to a file, or to `name` in a folder. Other content there needs `overwrite`."""
    target = Path(path).expanduser()
    target = target / name if target.is_dir() else target
    return write_file(target, text.encode(errors="replace"), overwrite=overwrite)
