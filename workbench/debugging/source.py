"""One file's functions and classes, found by indentation so that broken code has them too."""

import ast
import re
import warnings
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

from workbench.core.secrets import mask_secrets

MODULE = "<module>"
LINE_CHARACTERS = 500
"""How much of a line is looked at, so that minified code cannot slow a pattern down."""
_QUOTED_CHARACTERS, _SHOWN_CHARACTERS = 160, 200
_PYTHON_TEXT = re.compile(
    r'''"""[\s\S]*?(?:"""|\Z)|\'\'\'[\s\S]*?(?:\'\'\'|\Z)|#.*|"(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?'''
)
_OTHER_TEXT = re.compile(
    r"""/\*[\s\S]*?(?:\*/|\Z)|//.*|"(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?"""
)
_PYTHON_HEAD = re.compile(r"\n[ \t]*+(?:async )?(?:c?p?def|(class)) +(\w+)")
_OTHER_HEAD = re.compile(
    r"\n[ \t]*+(?:(?:export|default|async|static|pub|public|private|protected) ){0,4}"
    r"(?:(?:(class|struct|interface)|function\*?|fn|func) +(\w+)"
    r"|(?:const|let|var) +(\w+) *= *(?:async *)?(?:function|\([^()\n]{0,200}\) *=>|\w+ *=>)"
    r"|(?!(?:if|for|while|switch|catch|return|else)\b)(?:[\w:<>*&]{1,40} \*?){0,3}(\w+) ?"
    r"\([^;()\n]{0,200}\)[^;()\n]{0,60}\{)"
)


def syntax_tree(code: str, mode: str = "exec") -> ast.AST | None:
    """None if the code does not parse. Its warnings are not shown."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code, mode=mode)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _blank(text: re.Match[str]) -> str:
    """Code that follows a long string is indented far, so that it cannot seem to end a block."""
    return ("\n" + " " * 40) * text[0].count("\n")


@dataclass(frozen=True)
class Unit:
    """A function, a class or a file's top level. `name` is dotted; lines count from 1."""

    file: str
    name: str
    start: int
    end: int
    is_class: bool = False

    @property
    def label(self) -> str:
        return self.file if self.name == MODULE else self.name

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]


class Source:
    def __init__(self, path: str, text: str, *, is_cell: bool = False) -> None:
        self.path, self.text = path, text
        self.is_python = is_cell or path.endswith((".py", ".pyx", ".pyi"))
        self._head = _PYTHON_HEAD if self.is_python else _OTHER_HEAD

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def code(self) -> list[str]:
        """The lines without their strings and comments."""
        pattern = _PYTHON_TEXT if self.is_python else _OTHER_TEXT
        return pattern.sub(_blank, self.text).split("\n")

    @cached_property
    def masked(self) -> list[str]:
        """The lines without their secrets. Only these are ever quoted."""
        return mask_secrets(self.text).split("\n")

    def defined_names(self) -> set[str]:
        """A quick list, which may include names from examples in docstrings."""
        return {head[head.lastindex or 0] for head in self._head.finditer("\n" + self.text)}

    @cached_property
    def units(self) -> list[Unit]:
        """The top level, then definitions in order. A nested function is part of its parent."""
        found = [Unit(self.path, MODULE, 1, len(self.lines))]
        enclosing: list[tuple[int, str, int, bool]] = []
        last = depth = 0
        for number, line in enumerate([*self.code, "end"], 1):
            bare = line.lstrip()
            if not bare:
                continue
            indent = len(line) - len(bare)
            head = self._head.match("\n" + line[:LINE_CHARACTERS])
            continued = bare[0] in ")]{" or (self.is_python and depth > 0 and not head)
            if number > len(self.code) or not continued:
                while enclosing and indent <= enclosing[-1][0]:
                    _, name, start, is_class = enclosing.pop()
                    found.append(Unit(self.path, name, start, last, is_class))
                depth = 0
            if head and (not enclosing or enclosing[-1][3]):
                parent = f"{enclosing[-1][1]}." if enclosing else ""
                enclosing.append(
                    (indent, parent + head[head.lastindex or 0], number, bool(head[1]))
                )
            depth += sum(map(line.count, "([{")) - sum(map(line.count, ")]}"))
            last = number
        return sorted(found, key=lambda unit: unit.start)

    def unit_at(self, line: int) -> Unit:
        before = self.units[: bisect_right(self.units, line, key=lambda unit: unit.start)]
        return next((unit for unit in reversed(before) if unit.end >= line), self.units[0])

    def named(self, name: str) -> list[Unit]:
        return [unit for unit in self.units if f".{unit.name}".endswith(f".{name}")]

    def own_lines(self, unit: Unit) -> list[int]:
        """The unit's line numbers, less those of the definitions within it."""
        numbers = range(unit.start, unit.end + 1)
        if not unit.is_class and unit.name != MODULE:
            return list(numbers)
        inner = (u for u in self.units[1:] if u != unit and unit.start <= u.start <= unit.end)
        taken = {number for u in inner for number in range(u.start, u.end + 1)}
        return [number for number in numbers if number not in taken]

    def body(self, unit: Unit) -> list[tuple[int, str]]:
        """The unit's numbered lines of code, less its heading."""
        numbers = self.own_lines(unit)[0 if unit.name == MODULE else 1 :]
        return [(n, self.code_at(n)) for n in numbers if self.code[n - 1].strip()]

    def code_at(self, line: int) -> str:
        return self.code[line - 1][:LINE_CHARACTERS]

    def quote(self, line: int) -> str:
        """One line, fit to be shown."""
        return (
            self.masked[line - 1].strip()[:_QUOTED_CHARACTERS]
            if 0 < line <= len(self.lines)
            else ""
        )

    def excerpt(self, line: int, around: int = 6) -> str:
        numbers = range(max(line - around, 1), min(line + around, len(self.lines)) + 1)
        return "\n".join(
            f"{number:>5} {self.masked[number - 1][:_SHOWN_CHARACTERS]}" for number in numbers
        )
