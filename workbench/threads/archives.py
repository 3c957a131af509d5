"""The zips in which chat exports come, and the manifest that lists them. Nothing is downloaded."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from lzma import LZMAError
from pathlib import Path, PurePosixPath
from typing import Any

from workbench.core.errors import InputError
from workbench.core.text import listed
from workbench.files.text import decode

MAX_BYTES = 500_000_000
"""For one file, or for an archive's conversations, once unpacked."""
MAX_ARCHIVE_BYTES = 4_000_000_000
MAX_FILES = 100_000
CONVERSATIONS = re.compile(r"(?:.*/)?conversations(?:-[0-9]+)?\.json")


def holds_conversations(name: str) -> bool:
    """True of Claude's conversations-000.zip and ChatGPT's Conversations_…-chatgpt-0001.zip."""
    return bool(re.fullmatch(r"(?i)conversations.*\.zip", PurePosixPath(name).name))


def is_manifest(record: Any) -> bool:
    return isinstance(record, dict) and isinstance(record.get("data_files"), list)


def listed_archives(manifest: dict[str, Any], path: Path) -> list[Path]:
    """The zips of conversations that Claude's manifest lists, which must lie beside it."""
    entries = (entry for entry in manifest["data_files"] if isinstance(entry, dict))
    names = (PurePosixPath(str(entry.get("filename")).replace("\\", "/")).name for entry in entries)
    wanted = [path.parent / name for name in names if holds_conversations(name)]
    missing = [archive.name[:100] for archive in wanted if not zipfile.is_zipfile(archive)]
    if missing or not wanted:
        raise InputError(
            f"{path.name} is the manifest of a Claude export: it holds links, and no messages. "
            f"Download {listed(missing or ['the zip of conversations'], 10)} from its export_url. "
            "Then give that zip, or put it beside the manifest."
        )
    return wanted


def archived(path: Path) -> list[tuple[str, str]]:
    """The name and text of each file of conversations in a zip. Nothing else is unpacked."""
    require_within(path.stat().st_size, MAX_ARCHIVE_BYTES, "bytes", path)
    texts, unpacked = [], 0
    try:
        with zipfile.ZipFile(path) as outer:
            for archive in _with_inner(outer, path):
                require_within(len(archive.infolist()), MAX_FILES, "files", path)
                members = [m for m in archive.infolist() if CONVERSATIONS.fullmatch(m.filename)]
                unpacked += sum(member.file_size for member in members)
                require_within(unpacked, MAX_BYTES, "bytes of conversations", path)
                for member in sorted(members, key=lambda member: member.filename):
                    with archive.open(member) as file:  # stop at the stated size, even if false
                        text = decode(file.read(member.file_size), path.name)[0]
                    texts.append((member.filename, text))
    except (OSError, EOFError, RuntimeError, zlib.error, LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot unpack {path.name}: {error}. Download it again.") from error
    return texts


def _with_inner(outer: zipfile.ZipFile, path: Path) -> Iterator[zipfile.ZipFile]:
    """A zip, and the zips of conversations that OpenAI's privacy portal puts one level down."""
    yield outer
    inner = [member for member in outer.infolist() if holds_conversations(member.filename)]
    require_within(sum(member.file_size for member in inner), MAX_ARCHIVE_BYTES, "bytes", path)
    for member in sorted(inner, key=lambda member: member.filename):
        with outer.open(member) as file, zipfile.ZipFile(file) as archive:
            yield archive


def require_within(amount: int, limit: int, what: str, path: Path) -> None:
    if amount > limit:
        raise InputError(f"{path.name} is over the limit of {limit:,} {what}. Give a part of it.")
