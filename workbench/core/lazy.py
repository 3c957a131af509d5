"""Re-exports that import their module on first use, which keeps `import workbench` quick."""

import ast
import importlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any


def lazy_exports(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Return a package's `__getattr__` and `__dir__`.

    The exports are the `from module import name` lines under its `if TYPE_CHECKING:`, so type
    checkers, the import linter and the running program all read one list.
    """

    @cache
    def sources() -> dict[str, str]:
        tree = ast.parse(Path(str(sys.modules[package].__file__)).read_text(encoding="utf-8"))
        return {
            alias.name: str(line.module)
            for block in tree.body
            if isinstance(block, ast.If)
            for line in block.body
            if isinstance(line, ast.ImportFrom)
            for alias in line.names
        }

    def find(name: str) -> Any:
        if name == "__all__":
            return sorted(sources())
        if name not in sources():
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        source = sources()[name]
        if source == package:
            return importlib.import_module(f"{package}.{name}")
        return getattr(importlib.import_module(source), name)

    return find, lambda: sorted(sources())
