"""Every example in a docstring runs, in an empty folder, and prints what it says."""

import doctest
import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# By their installed names: pytest's own collector would import envs/ and widgets/ a second time.
MODULES = {
    ".".join(("workbench", *path.relative_to(ROOT).with_suffix("").parts))
    .replace("workbench.workbench", "workbench")
    .removesuffix(".__init__")
    for folder in ("workbench", "envs", "widgets")
    for path in (ROOT / folder).rglob("*.py")
    if ">>> " in path.read_text(encoding="utf-8")
}


@pytest.mark.parametrize("name", sorted(MODULES))
def test_the_examples_of_a_module(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.testmod(importlib.import_module(name), optionflags=flags).failed == 0
