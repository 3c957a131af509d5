"""The one way a user's file is opened: size limit, compression, encoding and line ends."""

import codecs
import errno
import hashlib
import io
import os
import shutil
import zipfile
from pathlib import Path
from typing import TypeAlias

from workbench.core.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]
MAX_BYTES = 1_000_000_000
_CHUNK = 1 << 22
_HEAD = 4096
"""How many characters are looked at to tell text from binary, and one encoding from another."""
_CHARACTERS_PER_NUL = 50
_COMPRESSED = {".gz", ".gzip", ".bz2", ".xz", ".zip", ".zst"}
# In order of preference: nearly any bytes are valid in the last ones.
_ENCODINGS = {"utf_8": 0, "utf_32": 1, "utf_16": 1, "cp1252": 2, "latin_1": 3}
_ENCODINGS |= {"utf_16_le": 4, "utf_16_be": 4}


def read_text(path: PathLike, *, max_bytes: int = MAX_BYTES, encoding: str | None = None) -> str:
    """A file's text, unpacked and decoded, with every line ending in a bare newline."""
    text, _ = decode(read_bytes(path, max_bytes=max_bytes), Path(path).name, encoding)
    return unix_lines(text)


def unix_lines(text: str) -> str:
    """Make CRLF, CR and the CR CR LF of a twice-converted file into newlines."""
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def unfenced(text: str) -> str:
    """Text less the Markdown fence that it was pasted with. Line numbers stay as they were."""
    if text.lstrip().startswith("```") and text.rstrip().endswith("\n```"):
        before, _, rest = text.partition("```")
        return before + rest[rest.find("\n") :].rstrip().removesuffix("```")
    return text


def format_suffix(path: PathLike) -> str:
    """The lower-case suffix beneath any compression: ".csv" for "A.CSV.gz"."""
    suffixes = [suffix.lower() for suffix in Path(path).suffixes]
    return next((suffix for suffix in reversed(suffixes) if suffix not in _COMPRESSED), "")


def read_bytes(path: PathLike, *, max_bytes: int = MAX_BYTES) -> bytes:
    """A file's content, unpacked if it is gzip, bzip2, xz, Zstandard or a zip of one file."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Give the path of a file, not a {type(path).__name__}.")
    name = os.fspath(path)
    try:
        file = Path(path).expanduser()
        if file.is_dir():
            raise InputError(f"{name!r:.200} is a folder. Give the path of a file in it.")
        if not file.is_file():
            raise InputError(f"There is no file {name!r:.200}. Check the path.")
        _require_size(file.stat().st_size, file.name, max_bytes)
        data = file.read_bytes()
    except (OSError, RuntimeError) as error:
        raise InputError(f"Cannot read {name!r:.200}: {error!s:.200}.") from error
    try:
        return _unpacked(data, file.name, max_bytes)
    except InputError:
        raise
    except Exception as error:  # each decompressor has errors of its own
        raise InputError(f"Cannot unpack {file.name}: {error}. Save or copy it again.") from error


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def decode(data: bytes, name: str, encoding: str | None = None) -> tuple[str, str]:
    """Text and the name of its encoding: UTF-8, UTF-16, UTF-32, Windows-1252 or Latin-1."""
    from charset_normalizer import from_bytes

    try:
        if encoding is None:
            # No text is too odd: a table of symbols or a coloured log is not prose.
            matches = from_bytes(
                data, cp_isolation=list(_ENCODINGS), threshold=1e9, preemptive_behaviour=False
            )
            encoding = min(matches, key=lambda m: _oddness(str(m)[:_HEAD], m.encoding)).encoding
        text = data.decode(encoding)
    except (ValueError, LookupError) as error:
        raise InputError(f"{name} is not valid {encoding} text. Save it again as UTF-8.") from error
    if _is_binary(text):
        raise InputError(f"{name} is not a text file. Export it as text.")
    return text.removeprefix("\ufeff"), codecs.lookup(encoding).name


def _oddness(start: str, encoding: str) -> tuple[bool, int, int]:
    """The last part tells the byte orders of UTF-16 apart."""
    return _is_binary(start), _ENCODINGS[encoding], sum(map(ord, start))


def _is_binary(text: str) -> bool:
    """Logs hold the odd NUL; only binary files are full of them."""
    return text.count("\0", 0, _HEAD) * _CHARACTERS_PER_NUL > len(text[:_HEAD])


def _unpacked(data: bytes, name: str, max_bytes: int) -> bytes:
    from xopen import xopen

    if data.startswith(b"PK\x03\x04"):
        return _only_member(data, name, max_bytes)
    unpacked = io.BytesIO()
    with xopen(io.BytesIO(data), "rb", threads=0) as stream:
        while chunk := stream.read(_CHUNK):
            unpacked.write(chunk)
            _require_size(unpacked.tell(), name, max_bytes)
    return unpacked.getvalue()


def _only_member(data: bytes, name: str, max_bytes: int) -> bytes:
    archive = zipfile.ZipFile(io.BytesIO(data))
    _require_size(sum(member.file_size for member in archive.infolist()), name, max_bytes)
    members = [
        member
        for member in archive.namelist()
        if not member.endswith(("/", ".DS_Store")) and not member.startswith("__MACOSX/")
    ]
    if {"[Content_Types].xml", "mimetype"} & set(members):  # a workbook is a zip too
        return data
    if len(members) != 1:
        raise InputError(f"{name} holds {len(members)} files. Unpack it and give one of them.")
    return archive.read(members[0])


def _require_size(size: int, name: str, max_bytes: int) -> None:
    if size > max_bytes:
        raise InputError(f"{name} is over the limit of {max_bytes:,} bytes. Give a part of it.")


def write_file(target: Path, content: bytes, *, overwrite: bool = True) -> Path:
    """Write a file that the user asked for, making its folder if need be. See `write_whole`."""
    try:
        if not overwrite and target.exists() and target.read_bytes() != content:
            raise InputError(
                f"{target} already exists, with other content. Choose another path, or replace "
                "it with overwrite=True."
            )
        target.parent.mkdir(parents=True, exist_ok=True)
        write_whole(target, content)
    except OSError as error:
        raise InputError(f"{target} cannot be written: {error.strerror}.") from error
    return target


def write_whole(path: Path, content: bytes) -> None:
    """Write a file atomically: if that fails, as on a full disk, the earlier file is unchanged.

    A link is written through, and an earlier file's permissions are kept and obeyed.
    """
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        path.write_bytes(content)
        return
    path = path.resolve()
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    partial = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        with partial.open("xb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
