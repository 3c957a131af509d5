"""The code in question, read as text. No link is followed, and nothing that git ignores is read."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from workbench.core.errors import InputError
from workbench.core.progress import track
from workbench.debugging.source import MODULE, Source, Unit
from workbench.debugging.traces import Frame
from workbench.files.ignored import Ignored
from workbench.files.text import PathLike, decode, unix_lines

_TELLING_CODE = 8
"""A line of more characters than this tells files of the same name apart."""
_MOST_SAME_NAMES, _MOST_LINES_COMPARED = 20, 300
MAX_FILES = 100_000
MAX_FILE_BYTES = 2_000_000
MAX_TOTAL_BYTES = 500_000_000
_CODE = re.compile(r"\.(?:pyx?|[cm]?[jt]sx?|vue|svelte|c|cc|cpp|h|hpp|rs|go|java|kt|cs|rb|sh)$")
_SETTINGS = re.compile(
    r"\.(?:toml|cfg|ini|ya?ml|json|html|j2|sql|cmake)$"
    r"|(?:^|/)(?:Makefile|Dockerfile|CMakeLists\.txt|requirements[\w-]*\.txt)$"
)
_SKIPPED = {"node_modules", "site-packages", "dist-packages", "__pycache__"}
_TEST = re.compile(
    r"(?:^|/)(?:tests|__tests__)/|^(?:test|testing|spec)/|(?:^|/)(?:test_[^/]*|conftest\.py|tests\.py)$"
    r"|[._](?:test|spec)\.\w+$"
)
_ASIDE = re.compile(
    r"^(?:docs?|examples?|galleries|tutorials|(?:asv_)?benchmarks|bin|tools|release|ci)/"
    r"|(?:^|/)(?:_?vendor(?:ed)?|c?extern(?:als)?|third_party|benchmarks)/|\.min\.js$|^setup\.py$"
)
_INSTALLED = re.compile(r".*(?:(?:site|dist)-packages|node_modules)/(?:[^/]+\.egg/)?(.+)")
_STANDARD = re.compile(
    r"(?i)/lib(?:64)?/python[\d.]*/|/(?:python|(?:ana|mini)conda)[\d.-]*/lib/|^node:|^<"
)


@dataclass(frozen=True)
class Place:
    """A frame, found in the repository. `moved` means that the code is at another line there."""

    frame: Frame
    unit: Unit
    line: int
    moved: bool = False


class Repository:
    """Files by their path from the root, and a notebook's cells by name."""

    def __init__(self, root: PathLike | None, cells: Mapping[str, str]) -> None:
        self.root = _folder(root)
        self.cells = dict(cells)
        self.unread: list[str] = []
        self.ignored: list[str] = []
        self.sizes = self._walk(self.root) if self.root else {}
        self.sizes |= {name: len(text) for name, text in cells.items()}
        self._sources = {name: Source(name, text, is_cell=True) for name, text in cells.items()}
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in self.sizes:
            self._by_name[path.rpartition("/")[2]].append(path)

    def __contains__(self, path: object) -> bool:
        return path in self.sizes

    def __getitem__(self, path: str) -> Source:
        if path not in self._sources:
            try:
                text = unix_lines(decode(self.content(path), path)[0])
            except InputError:
                self.unread.append(path)
                text = ""
            self._sources[path] = Source(path, text)
        return self._sources[path]

    def content(self, path: str) -> bytes:
        try:
            return (self.root / path).read_bytes() if self.root and path in self else b""
        except OSError:
            self.unread.append(path)
            return b""

    def role(self, path: str) -> str:
        """One of "source", "test", "settings", or "aside" (examples and vendored code)."""
        if path in self.cells:
            return "source"
        if _TEST.search(path):
            return "test"
        if _ASIDE.search(path):
            return "aside"
        return "source" if _CODE.search(path) else "settings"

    @cached_property
    def searched(self) -> list[str]:
        """The files whose text is searched. Others are read only when something points to them."""
        code = [path for path in self.sizes if self.role(path) == "source"]
        code = code or [path for path in self.sizes if _CODE.search(path)]
        if sum(self.sizes[path] for path in code) > MAX_TOTAL_BYTES:
            raise InputError(
                f"The repository has over {MAX_TOTAL_BYTES:,} bytes of code. Give a folder in it."
            )
        return code

    @cached_property
    def definers(self) -> dict[str, list[str]]:
        """For each name of a function or class, the files that define it."""
        found = defaultdict(list)
        for path in track(self.searched, "Reading code"):
            for name in self[path].defined_names():
                found[name].append(path)
        return dict(found)

    def ending_in(self, tail: str) -> list[str]:
        same_name = self._by_name.get(tail.rpartition("/")[2], [])
        folder = self.root.name if self.root else ""
        return [path for path in same_name if f"/{folder}/{path}".endswith(f"/{tail}")]

    def module(self, dotted: str) -> list[str]:
        stem = dotted.replace(".", "/")
        return self.ending_in(f"{stem}.py") or self.ending_in(f"{stem}/__init__.py")

    def find(self, frame: Frame) -> str | None:
        """The file that a path from any machine stands for."""
        if frame.path in self.cells:
            return frame.path
        path = re.sub(r"(?<=\.py)c$|\?.*", "", re.sub(r"[\\/]+", "/", frame.path))
        if self.root and (inner := path.removeprefix(f"{self.root.as_posix()}/")) in self:
            return inner
        parts = path.split("/")
        candidates = self._by_name.get(parts[-1], [])
        if installed := _INSTALLED.match(path):
            if "/" in installed[1] and (exact := self.ending_in(installed[1])):
                return min(exact, key=lambda file: (self.role(file) != "source", len(file)))
            package = installed[1].partition("/")[0]  # the file may have moved within it
            candidates = [file for file in candidates if package in file.split("/")[:2]]
        elif _STANDARD.search(path):
            return None

        def shared(file: str) -> int:
            pairs = zip(parts[::-1], file.split("/")[::-1], strict=False)
            return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))

        for file in sorted(candidates, key=lambda file: (-shared(file), len(file)))[
            :_MOST_SAME_NAMES
        ]:
            whole = shared(file) == min(file.count("/") + 1, len(parts))
            if (whole and shared(file) > 1) or self._agrees(file, frame, whole or shared(file) > 1):
                return file
        return None

    def locate(self, frame: Frame) -> Place | None:
        """Where a frame is now. Its code and its function count for more than its line number."""
        file = self.find(frame)
        if file is None:
            return None
        source = self[file]
        named = source.named(frame.function) or source.named(frame.function.rpartition(".")[2])
        named = [] if frame.function == MODULE else named
        same = [n for n, text in enumerate(source.lines, 1) if text.strip() == frame.code]
        same = same if frame.code else []
        inside = [n for n in same if any(unit.start <= n <= unit.end for unit in named)]
        if lines := inside if named else same:
            line = min(lines, key=lambda number: abs(number - frame.line))
        elif named:
            nearest = (min(max(frame.line, unit.start), unit.end) for unit in named)
            line = min(nearest, key=lambda number: abs(number - frame.line))
        else:
            line = min(max(frame.line, 1), len(source.lines))
        if named and not inside and line != frame.line:  # the line is gone: take the likest
            body = source.body(source.unit_at(line))[:_MOST_LINES_COMPARED]
            likeness = {n: SequenceMatcher(None, frame.code, c.strip()).ratio() for n, c in body}
            line = max(likeness, key=likeness.__getitem__, default=line)
        differs = bool(frame.code) and frame.code not in source.masked[line - 1]
        return Place(frame, source.unit_at(line), line, line != frame.line or differs)

    def _agrees(self, file: str, frame: Frame, likely: bool) -> bool:
        """Whether a file of the same name is the same file."""
        source = self[file]
        has_code = len(frame.code) > _TELLING_CODE and frame.code in source.text
        function = frame.function.rpartition(".")[2]
        has_function = function.isidentifier() and function in source.defined_names()
        if likely:
            return has_code or has_function or not frame.code or frame.code in source.text
        return has_code or (has_function and not frame.code)

    def _walk(self, root: Path) -> dict[str, int]:
        sizes: dict[str, int] = {}
        folders, seen, ignored = [""], 0, Ignored(root)
        while folders:
            folder = folders.pop()
            try:
                entries = list(os.scandir(root / folder))
                if _is_built_or_installed(folder, {entry.name for entry in entries}):
                    continue
                for entry in (e for e in entries if _may_hold_code(e, folder + e.name)):
                    path = folder + entry.name
                    if root / path in ignored:
                        self.ignored.append(path)
                    elif entry.is_dir():
                        folders.append(f"{path}/")
                    elif (size := entry.stat().st_size) <= MAX_FILE_BYTES:
                        sizes[path] = size
                    elif _CODE.search(path):
                        self.unread.append(path)
                seen += len(entries)
            except OSError:
                self.unread.append(folder or ".")
            if seen > MAX_FILES:
                raise InputError(f"{root} holds over {MAX_FILES:,} files. Give a folder in it.")
        return dict(sorted(sizes.items()))


def _is_built_or_installed(folder: str, names: set[str]) -> bool:
    built = folder in ("build/", "dist/") and "__init__.py" not in names
    return bool(folder and (built or names & {"pyvenv.cfg", "conda-meta"}))


def _may_hold_code(entry: os.DirEntry[str], path: str) -> bool:
    if entry.name.startswith(".") or not entry.name.isprintable() or entry.is_symlink():
        return False
    if entry.is_dir():
        return entry.name not in _SKIPPED
    return entry.is_file() and bool(_CODE.search(path) or _SETTINGS.search(path))


def library_of(frame: Frame) -> str | None:
    """The installed package that a frame lies in."""
    installed = _INSTALLED.match(frame.path.replace("\\", "/"))
    return installed[1].partition("/")[0].removesuffix(".py") if installed else None


def is_foreign(frame: Frame) -> bool:
    """Whether a frame lies in a library or the language itself, not in the user's own code."""
    path = frame.path.replace("\\", "/")
    own_cell = path.startswith(("<ipython", "<stdin", "<string"))
    return not own_cell and bool(_INSTALLED.match(path) or _STANDARD.search(path))


def _folder(root: PathLike | None) -> Path | None:
    if root is None:
        return None
    if not isinstance(root, str | os.PathLike) or not os.path.isdir(os.path.expanduser(root)):
        raise InputError(f"repo must be the folder that holds the code, not {root!r:.200}.")
    return Path(root).expanduser().resolve()
