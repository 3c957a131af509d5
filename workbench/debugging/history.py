"""Recent changes, from the repository's own git history.

A repository's settings can make `git status` and `git diff` run programs, so only commands that
read stored objects are used, and the comparing is done here.
"""

import difflib
import hashlib
from collections.abc import Iterator, Sequence

from workbench.core.secrets import mask_secrets
from workbench.debugging.clues import Clue, ClueKind, clue_at
from workbench.debugging.repository import Repository
from workbench.debugging.traces import plain_text
from workbench.files.ignored import git
from workbench.files.text import unix_lines

COMMITS = 20
MAX_FILES_IN_COMMIT = 40
MAX_COMPARED = 12
_MOST_LINES_COMPARED = 20_000
_SHA1_DIGITS = 40
_LATEST_COMMIT, _EACH_COMMIT_SINCE, _SPREAD = 0.8, 0.7, 0.25
UNCOMMITTED = "the uncommitted edit"


class GitHistory:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        root = repository.root
        own = root is not None and (root / ".git").exists() and not (root / ".git").is_symlink()
        log = ["log", f"-{COMMITS}", "--no-merges", "--no-renames", "--name-only", "-z"]
        printed = self._git(*log, "--format=%x01%H %P%x02%s") if own else ""
        self.available = bool(printed)
        self.commits: list[tuple[str, str, list[str]]] = []
        for entry in printed.split("\x01")[1:]:
            head, *files = entry.split("\0")
            ids, _, subject = head.partition("\x02")
            # A first commit, or a sweeping one, touches everything and so points to nothing.
            if len(ids.split()) == 2 and len(files) <= MAX_FILES_IN_COMMIT:
                subject = mask_secrets(plain_text(subject))[:80]
                self.commits.append((ids.split()[0], subject, [f.strip("\n") for f in files]))

    def clues(self, files: Sequence[str]) -> Iterator[Clue]:
        """The latest change to each of these files, which are in order of suspicion."""
        files = [file for file in files if file not in self.repository.cells]
        if not self.available or not files:
            return
        listing = self._git("ls-tree", "-z", "HEAD", "--", *files).split("\0")
        stored = {row.partition("\t")[2]: row.split()[2] for row in listing if row}
        compared = 0
        for file in files:
            changes = [
                (f"{sha}^", f"commit {sha[:8]} “{subject}”", _strength(age, len(touched)))
                for age, (sha, subject, touched) in enumerate(self.commits)
                if file in touched
            ]
            if file in stored and not _is_blob(self.repository.content(file), stored[file]):
                changes.insert(0, ("HEAD", UNCOMMITTED, 1.0))
            for before, label, strength in changes[:2] if compared < MAX_COMPARED else []:
                compared += 1
                if found := list(self._changed(file, before, label, strength)):
                    yield from found
                    break

    def _changed(self, file: str, before: str, label: str, strength: float) -> Iterator[Clue]:
        source = self.repository[file]
        old = unix_lines(self._git("cat-file", "blob", f"{before}:{file}")).split("\n")
        edits = difflib.SequenceMatcher(
            None, old[:_MOST_LINES_COMPARED], source.lines[:_MOST_LINES_COMPARED]
        ).get_opcodes()
        lines = [min(edit[3] + 1, len(source.lines)) for edit in edits if edit[0] != "equal"]
        units = {source.unit_at(line): line for line in reversed(lines)}
        for unit, line in units.items():
            sentence = f"{file}:{line} was changed by {label}."
            yield clue_at(
                ClueKind.CHANGE, unit, strength / len(units) ** _SPREAD, sentence, line, label
            )

    def _git(self, *arguments: str) -> str:
        root = self.repository.root
        return git(root, *arguments) if root else ""


def _strength(age: int, files: int) -> float:
    """A commit counts for less with each later one, and with each file that it touches."""
    return float(_LATEST_COMMIT * _EACH_COMMIT_SINCE**age / files**_SPREAD)


def _is_blob(content: bytes, name: str) -> bool:
    method = "sha1" if len(name) == _SHA1_DIGITS else "sha256"
    blob = b"blob %d\0%b" % (len(content), content)
    return hashlib.new(method, blob, usedforsecurity=False).hexdigest() == name
