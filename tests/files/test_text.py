import bz2
import gzip
import io
import lzma
import zipfile
from contextlib import suppress

import pyarrow as pa
import pytest
from hypothesis import given, strategies as st

from workbench import InputError
from workbench.files.text import read_text

TEXT = "café, naïve\nsecond line\n"


def zipped(*contents):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, content in enumerate(contents):
            archive.writestr(f"{number}.txt", content)
    return buffer.getvalue()


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "latin-1"]
)
def test_encodings_and_line_ends(tmp_path, encoding, end):
    (tmp_path / "a").write_bytes(TEXT.replace("\n", end).encode(encoding))
    assert read_text(tmp_path / "a") == TEXT


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zipped])
def test_compression_is_undone_up_to_the_limit(tmp_path, pack):
    (tmp_path / "a").write_bytes(pack(TEXT.encode() * 1000))
    assert read_text(tmp_path / "a") == TEXT * 1000
    with pytest.raises(InputError, match="limit of 5,000 bytes"):
        read_text(tmp_path / "a", max_bytes=5000)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gzip.compress(b"x" * 999)[:-9], "Cannot unpack"),
        (zipped("a", "b"), "holds 2 files"),
        (b"\x89PNG\0\0\0\0\1\2", "not a text file"),
        (None, "no file"),
    ],
    ids=["cut short", "two files", "binary", "absent"],
)
def test_refusals_name_the_cause(tmp_path, content, cause):
    if content:
        (tmp_path / "a").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_text(tmp_path / "a")


@given(st.sampled_from([b"", b"\x1f\x8b", b"PK\x03\x04", b"\xff\xfe", b"(\xb5/\xfd"]), st.binary())
def test_any_bytes_give_text_or_a_clear_error(tmp_path_factory, start, rest):
    path = tmp_path_factory.getbasetemp() / "any"
    path.write_bytes(start + rest)
    with suppress(InputError):
        assert "\r" not in read_text(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize(
    "text",
    ["\x1b[0;31mError\x1b[0m é\n", "±§¶©®,×÷¼\n", "µg/m³;€\n" + "1;2\n" * 3000 + "é", "a,b\n", ""],
    ids=["coloured log", "symbols", "figures", "short", "empty"],
)
def test_text_that_is_not_prose(tmp_path, text, encoding):
    (tmp_path / "a").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a") == text


def test_zstandard(tmp_path):
    (tmp_path / "a").write_bytes(pa.compress(TEXT.encode(), "zstd", asbytes=True))
    assert read_text(tmp_path / "a") == TEXT
