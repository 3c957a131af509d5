"""The one way a user's file is opened: size limit, compression, encoding and line ends."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from pathlib import Path
from typing import TypeAlias

from workbench.core.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]
MAX_BYTES = 1_000_000_000
_CHUNK = 1 << 22
_COMPRESSED = {".gz", ".gzip", ".bz2", ".xz", ".zip", ".zst"}
# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


def read_text(path: PathLike, *, max_bytes: int = MAX_BYTES, encoding: str | None = None) -> str:
    """A file's text, unpacked and decoded, with every line ending in a bare newline."""
    text, _ = decode(read_bytes(path, max_bytes=max_bytes), Path(path).name, encoding)
    return unix_lines(text)


def unix_lines(text: str) -> str:
    """Make CRLF, CR and the CR CR LF of a twice-converted file into newlines."""
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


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
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as e:
        raise InputError(f"Cannot unpack {file.name}: {e}. Save or copy it again.") from e


def decode(data: bytes, name: str, encoding: str | None = None) -> tuple[str, str]:
    """Text and the name of its encoding: UTF-8, UTF-16, UTF-32, or else Windows-1252."""
    known = encoding or _announced(data)
    for candidate in [known] if known else ["utf-8", "cp1252", "latin-1"]:
        try:
            text = data.decode(candidate)
        except (UnicodeError, LookupError):
            continue
        # Logs hold the odd NUL; only binary files are full of them.
        if text.count("\0", 0, 4096) * 50 > len(text[:4096]):
            raise InputError(f"{name} is not a text file. Export it as text.")
        return text.removeprefix("\ufeff"), candidate
    raise InputError(f"{name} is not valid {known} text. Save it again as UTF-8.")


def _announced(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows as a NUL in every other byte.
    even, odd = data[0:4096:2], data[1:4096:2]
    for high, low, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if high.count(0) > 0.3 * len(high) and low.count(0) < 0.05 * len(low):
            return encoding
    return None


def _unpacked(data: bytes, name: str, max_bytes: int) -> bytes:
    source = io.BytesIO(data)
    stream: io.BufferedIOBase
    if data.startswith(b"\x1f\x8b"):
        stream = gzip.GzipFile(fileobj=source)
    elif re.match(rb"BZh[1-9](1AY&SY|\x17rE8P)", data):
        stream = bz2.BZ2File(source)
    elif data.startswith(b"\xfd7zXZ\0"):
        stream = lzma.LZMAFile(source)  # noqa: SIM115
    elif data.startswith(b"\x28\xb5\x2f\xfd"):
        import pyarrow as pa

        stream = pa.CompressedInputStream(pa.BufferReader(data), "zstd")
    elif data.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(source)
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
    else:
        return data
    unpacked = io.BytesIO()
    with stream:
        while chunk := stream.read(_CHUNK):
            unpacked.write(chunk)
            _require_size(unpacked.tell(), name, max_bytes)
    return unpacked.getvalue()


def _require_size(size: int, name: str, max_bytes: int) -> None:
    if size > max_bytes:
        raise InputError(f"{name} is over the limit of {max_bytes:,} bytes. Give a part of it.")


def write_file(target: Path, content: bytes, *, overwrite: bool = True) -> Path:
    """Write a file that the user asked for, making its folder if need be."""
    try:
        if not overwrite and target.exists() and target.read_bytes() != content:
            raise InputError(
                f"{target} already exists, with other content. Choose another path, or replace "
                "it with overwrite=True."
            )
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)
    except OSError as error:
        raise InputError(f"{target} cannot be written: {error.strerror}.") from error
    return target
