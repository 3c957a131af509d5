"""Keeps a module's released name importable after the module has moved."""

import importlib
import sys
from collections.abc import Mapping
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType


class _Moved(MetaPathFinder, Loader):
    def __init__(self, homes: Mapping[str, str]) -> None:
        self._homes = homes

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in self._homes else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(self._homes[module.__name__])


def keep_importable(package: str, homes: Mapping[str, str]) -> None:
    """Make each `package.old` in `homes` import as the module that it maps to."""
    sys.meta_path.append(_Moved({f"{package}.{old}": new for old, new in homes.items()}))
