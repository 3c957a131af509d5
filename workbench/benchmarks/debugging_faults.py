"""Plants small faults in a copy of an installed package, and keeps what its tests print.

The copy has no git history, and a fault changes a few characters of one line, so nothing but the
failure points to it.
"""

import ast
import importlib.util
import os
import random
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from workbench.core.errors import InputError

STYLES = ("long", "short", "native")
TEST_SECONDS = 30
MAX_TEST_BYTES = 20_000
TRIES_PER_FAULT = 12
# Only what Python needs in order to run. Other variables, such as CI, change what tests print.
_INHERITED = re.compile(
    r"PATH|HOME|USERPROFILE|APPDATA|SYSTEMROOT|TE?MP|TMPDIR|PYTHON(?:PATH|HOME|USERBASE)"
    r"|(?:DY)?LD_LIBRARY_PATH|(?:OMP|OPENBLAS|MKL)_\w+"
)
_SWAPS: dict[type[ast.AST], type[ast.AST]] = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Add,
    ast.And: ast.Or,
    ast.Or: ast.And,
}


@dataclass(frozen=True)
class Fault:
    """One changed line, and the output of the first test that it broke."""

    package: str
    file: str
    function: str
    line: int
    kind: str
    changed: str
    output: str = ""


def copy_package(package: str, folder: Path) -> None:
    spec = importlib.util.find_spec(package)
    if spec is None or not spec.submodule_search_locations:
        raise InputError(f"{package!r} is not an installed package. Name one that ships its tests.")
    shutil.copytree(spec.submodule_search_locations[0], folder / package)
    (folder / "pytest.ini").write_text("[pytest]\n")


@contextmanager
def planted(fault: Fault, folder: Path) -> Iterator[None]:
    path = folder / fault.file
    original = path.read_bytes()
    lines = original.split(b"\n")
    lines[fault.line - 1] = fault.changed.encode()
    path.write_bytes(b"\n".join(lines))
    try:
        yield
    finally:
        path.write_bytes(original)


def plant_faults(package: str, folder: Path, count: int, seed: int) -> Iterator[Fault]:
    """Up to `count` faults, each of which breaks a test that passes without it."""
    rng = random.Random(f"{package} {seed}")
    pairs = _tested_modules(folder, package)
    if not pairs:
        raise InputError(f"{package} ships no tests named after its modules. Choose another.")
    found: set[tuple[str, int]] = set()
    for _ in range(count * TRIES_PER_FAULT):
        if len(found) == count:
            return
        module, tests = rng.choice(pairs)
        options = list(_faults(package, module, (folder / module).read_bytes()))
        if not options:
            continue
        kind = rng.choice(sorted({option.kind for option in options}))
        fault = rng.choice([option for option in options if option.kind == kind])
        if (module, fault.line) in found:
            continue
        with planted(fault, folder):
            code, output = _pytest(folder, tests, STYLES[len(found) % len(STYLES)])
        failed = re.search(r"^FAILED (\S+?::[\w:]+)", output, re.MULTILINE)
        if code == 1 and failed and _pytest(folder, failed[1], "no")[0] == 0:
            found.add((module, fault.line))
            yield replace(fault, output=output)


def _tested_modules(folder: Path, package: str) -> list[tuple[str, str]]:
    pairs = []
    for tests in sorted((folder / package).rglob("tests/test_*.py")):
        module = tests.parent.parent / tests.name.removeprefix("test_")
        if module.is_file() and tests.stat().st_size <= MAX_TEST_BYTES:
            pairs.append(
                (module.relative_to(folder).as_posix(), tests.relative_to(folder).as_posix())
            )
    return pairs


def _pytest(folder: Path, target: str, style: str) -> tuple[int | None, str]:
    command = [sys.executable, "-BXutf8", "-m", "pytest", "-xq", "--noconftest", f"--tb={style}"]
    command += ["-p", "no:cacheprovider", "--disable-warnings", "--color=no", target]
    settings = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONHASHSEED": "0", "COLUMNS": "80"}
    inherited = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=inherited | settings,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TEST_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return None, ""
    return done.returncode, done.stdout.replace(str(folder), "/build")


def _faults(package: str, file: str, source: bytes) -> Iterator[Fault]:
    lines = source.split(b"\n")
    for name, function in _functions(ast.parse(source), ""):
        names = [argument.arg for argument in function.args.args if argument.arg != "self"]
        for node in (node for statement in function.body for node in ast.walk(statement)):
            if isinstance(node, ast.expr | ast.Return) and node.lineno == node.end_lineno:
                line = lines[node.lineno - 1]
                if b'f"' in line or b"f'" in line:  # positions within f-strings are unreliable
                    continue
                before, after = line[: node.col_offset].decode(), line[node.end_col_offset :]
                for kind, text in _changes(node, names):
                    changed = before + text + after.decode()
                    yield Fault(package, file, name, node.lineno, kind, changed)


def _functions(
    scope: ast.Module | ast.ClassDef, prefix: str
) -> Iterator[tuple[str, ast.FunctionDef]]:
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            yield from _functions(node, f"{prefix}{node.name}.")
        elif isinstance(node, ast.FunctionDef):
            yield prefix + node.name, node


def _changes(node: ast.AST, parameters: list[str]) -> Iterator[tuple[str, str]]:
    def altered(**fields: object) -> str:
        return ast.unparse(type(node)(**dict(ast.iter_fields(node)) | fields))

    match node:
        case ast.Compare(ops=[op]) if type(op) in _SWAPS:
            yield "comparison", altered(ops=[_SWAPS[type(op)]()])
        case ast.BinOp(op=op) | ast.BoolOp(op=op) if type(op) in _SWAPS:
            yield "operator", altered(op=_SWAPS[type(op)]())
        case ast.Constant(value=int(value)):
            yield "constant", repr(not value if isinstance(value, bool) else value + 1)
        case ast.Return(value=ast.expr() as value):
            yield "lost return", ast.unparse(value)
        case ast.Call(args=[first, second, *rest]) if ast.dump(first) != ast.dump(second):
            yield "swapped arguments", altered(args=[second, first, *rest])
        case ast.Name(id=name, ctx=ast.Load()) if name in parameters and len(parameters) > 1:
            yield "wrong variable", parameters[parameters.index(name) - 1]
