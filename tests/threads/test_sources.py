import gzip
import io
import json
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given, strategies as st

import workbench as wb
from tests.threads.support import history
from workbench.threads import archives, read_messages


def texts(source):
    return [message.text for message in read_messages(source).messages.values()]


def node(key, parent, role, *parts, kind="text", time=1.7e9, **metadata):
    content = {"content_type": kind, "parts": list(parts)}
    message = {"id": key, "author": {"role": role}, "content": content, "create_time": time}
    return {key: {"parent": parent, "message": message | {"metadata": metadata}}}


CHATGPT = {
    "id": "chat",
    "current_node": "voice",
    "mapping": {"root": {"parent": None, "message": None}}
    | node("about", "root", "user", "I am a vet.", is_visually_hidden_from_conversation=True)
    | node("q", "about", "user", {"asset_pointer": "x"}, "What bird?", kind="multimodal_text")
    | node("a", "q", "assistant", "A wren.")
    | node("voice", "a", "user", {"content_type": "audio_transcription", "text": "Sure?"}, time=2e9)
    | node("edited", "a", "user", "An abandoned branch"),
}
CLAUDE = {
    "uuid": "claude",
    "chat_messages": [
        {"uuid": "1", "sender": "human", "text": "Old style", "created_at": "2026-01-01T10:00:00Z"},
        {"uuid": "2", "sender": "assistant", "text": "A reply"},
        {
            "uuid": "3",
            "sender": "human",
            "content": [{"type": "tool_result", "text": "No"}, {"type": "text", "text": "New"}],
        },
    ],
}


@pytest.mark.parametrize("name", ["m.csv", "m.jsonl", "m.json", "m.csv.gz", "m.csv.zip", "m.xlsx"])
def test_tables_are_read_verbatim(tmp_path, name):
    frame, path = (
        history(("007", "1.50", "User", 'NA, "x"\n=1'), ("8", "1.50", "user", "None")),
        tmp_path / name,
    )
    if "json" in name:
        frame.to_json(path, orient="records", lines=name.endswith("l"), date_format="iso")
    else:
        (frame.to_excel if "xlsx" in name else frame.to_csv)(path, index=False)
    assert read_messages(path) == read_messages(frame)
    assert read_messages(path).messages["007"].text == 'NA, "x"\n=1'


@pytest.mark.parametrize(
    "time", ["13/03/2026 12:00", "2026-03-13T13:00:00+01:00", 46094.5, 1773403200, 1773403200000]
)
def test_times_and_headers_as_people_write_them(time):
    row = {"Message Id": 1, "Topic ID": 2, "Role": "user", "Text": "x", "Created At": time}
    assert str(read_messages([row]).messages["1"].created_at) == "2026-03-13 12:00:00+00:00"


def test_an_ambiguous_date_is_not_guessed():
    frame = history().assign(created_at="01/02/2026")
    with pytest.raises(wb.InputError, match="dayfirst"):
        read_messages(frame)
    assert read_messages(frame, dayfirst=True).messages["a1"].created_at.month == 2


@pytest.mark.parametrize("form", ["plain", "gzip", "zip", "folder"])
@pytest.mark.parametrize(
    ("record", "expected"), [(CHATGPT, ["What bird?", "Sure?"]), (CLAUDE, ["Old style", "New"])]
)
def test_exports_give_the_users_text_on_the_live_branch(tmp_path, form, record, expected):
    content, path = json.dumps([record], indent=1), tmp_path / "conversations.json"
    path.write_bytes(gzip.compress(content.encode()) if form == "gzip" else content.encode())
    if form == "zip":
        with zipfile.ZipFile(path := tmp_path / "export.zip", "w") as archive:
            archive.writestr("export/conversations-000.json", content)
            archive.writestr("export/conversations-001.json", "[]")
            archive.writestr("export/user.json", "{}")
    assert texts(tmp_path if form == "folder" else path) == expected


def test_branches_without_a_marked_leaf_take_the_latest(tmp_path):
    def said(key, parent):
        return {"uuid": key, "parent_message_uuid": parent, "sender": "human", "text": key}

    edited = {"uuid": "z", "chat_messages": [said("x", "0"), said("old", "x"), said("new", "x")]}
    (tmp_path / "e.json").write_text(json.dumps([CHATGPT | {"current_node": None}, edited]))
    assert texts(tmp_path / "e.json") == ["What bird?", "Sure?", "x", "new"]


def test_a_bad_conversation_is_reported_and_the_rest_read(tmp_path):
    loop = {"current_node": "a", "mapping": {"a": {"parent": "b"}, "b": {"parent": "a"}}}
    (tmp_path / "e.json").write_text(json.dumps([CLAUDE, loop, 7]))
    read = read_messages(tmp_path / "e.json")
    assert [place for place, _ in read.problems] == [f"e.json, conversation {n}" for n in (2, 3)]
    assert len(read.messages) == 2
    (tmp_path / "e.json").write_text(json.dumps([CLAUDE, CLAUDE])[:-9])
    with pytest.raises(wb.InputError, match="conversation 2"):
        read_messages(tmp_path / "e.json")


def test_malformed_lines_are_reported_by_number(tmp_path):
    good = {"message_id": 1, "topic_id": "t", "role": "user", "text": "Tides"}
    changes = [{"text": "Other"}, {"message_id": 2, "text": None}, {"message_id": 3, "role": "cat"}]
    lines = [json.dumps(good), "", "{broken", *(json.dumps(good | c) for c in changes)]
    (tmp_path / "m.jsonl").write_text("\n".join(lines))
    found = wb.suggest_threads(tmp_path / "m.jsonl")
    places = [record.subject["place"] for record in found.dropped]
    assert places == [f"m.jsonl, line {n}" for n in (3, 4, 5, 6)]
    assert "line 3" in found.notices[0]
    assert list(found.history.messages) == ["1"]


def test_notebooks_are_topics_and_markdown_cells_messages(tmp_path):
    cells = [
        {"cell_type": "markdown", "source": ["# Tides\n", "Why two?"]},
        {"cell_type": "code", "source": "secret = 1"},
    ]
    for name in ("a.ipynb", "deep/a.ipynb", ".ipynb_checkpoints/a.ipynb"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps({"cells": cells}))
    (tmp_path / "bad.ipynb").write_text("{")
    read = read_messages(tmp_path)
    assert [(m.topic_id, m.text) for m in read.messages.values()] == [
        (name, "# Tides\nWhy two?") for name in ("a.ipynb", "deep/a.ipynb")
    ]
    assert [place for place, _ in read.problems] == ["bad.ipynb"]
    (tmp_path / "a.ipynb").write_text(json.dumps({"cells": cells[::-1]}))
    assert read_messages(tmp_path).messages == read.messages


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ARCHIVE_BYTES", "MAX_FILES"])
def test_an_archive_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    with zipfile.ZipFile(tmp_path / "e.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("conversations.json", "[" + " " * 10_000 + "]")
        archive.writestr("user.json", "{}")
    assert texts(tmp_path / "e.zip") == []
    monkeypatch.setattr(archives, limit, 1)
    with pytest.raises(wb.InputError, match="over the limit of 1 "):
        read_messages(tmp_path / "e.zip")


def test_unusable_sources_name_the_cause(tmp_path):
    for source, cause in [
        (history().drop(columns="role"), "need the columns"),
        (history().assign(role="me"), "row 0"),
        (tmp_path, "no notebooks"),
        (tmp_path / "absent.csv", "no file"),
        (7, "Give the messages"),
    ]:
        with pytest.raises(wb.InputError, match=cause):
            wb.suggest_threads(source)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=4,
)
ROW = {"message_id": "m", "topic_id": "t", "role": "user", "text": "x", "created_at": 1.7e9}
NOTEBOOK = {"cells": [{"cell_type": "markdown", "id": "c", "source": ["x"]}]}


def damaged(value, data):
    if not isinstance(value, dict | list) or not value or data.draw(st.integers(0, 6)) == 6:
        return data.draw(JSON)
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy = value.copy()
    copy[key] = damaged(value[key], data)
    return copy


@pytest.mark.parametrize(
    ("name", "value"),
    [("e.json", [CHATGPT]), ("e.json", [CLAUDE]), ("m.jsonl", ROW), ("n.ipynb", NOTEBOOK)],
)
@pytest.mark.filterwarnings("ignore::workbench.files.notes.TableWarning")
@given(data=st.data())
def test_a_damaged_source_gives_messages_or_a_clear_error(tmp_path_factory, name, value, data):
    path = tmp_path_factory.getbasetemp() / name
    path.write_text(json.dumps(damaged(value, data)))
    with suppress(wb.InputError):
        assert all(text.strip() for text in texts(path))


def test_an_empty_export_is_refused(tmp_path):
    (tmp_path / "conversations.json").touch()
    with pytest.raises(wb.InputError, match=r"conversations\.json, the file is empty"):
        read_messages(tmp_path / "conversations.json")


@pytest.mark.parametrize("text", ["a message", "a long one " * 100])
def test_bare_texts_are_pointed_to_the_table_format(text):
    with pytest.raises(wb.InputError, match="list of dicts, with message_id, topic_id, role, text"):
        wb.suggest_threads([text, "another"], embeddings="lexical")


def zipped(files):
    held = io.BytesIO()
    with zipfile.ZipFile(held, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return held.getvalue()


def test_the_privacy_portals_zip_within_a_zip_is_read_packed_or_not(tmp_path, monkeypatch):
    inner = zipped({"conversations-000.json": json.dumps([CHATGPT]), "export_manifest.json": "{}"})
    files = {"User Online Activity/Conversations_1-chatgpt-0001.zip": inner, "report.html": ""}
    files["User Online Activity/Files_1-files-0001.zip"] = "never opened"
    (tmp_path / "portal.zip").write_bytes(zipped(files))
    with zipfile.ZipFile(tmp_path / "portal.zip") as archive:
        archive.extractall(tmp_path / "portal")
    assert texts(tmp_path / "portal.zip") == texts(tmp_path / "portal") == ["What bird?", "Sure?"]
    monkeypatch.setattr(archives, "MAX_BYTES", 100)
    with pytest.raises(wb.InputError, match="over the limit"):
        read_messages(tmp_path / "portal.zip")


def test_claudes_manifest_says_what_to_download_and_then_reads_it(tmp_path):
    names = ("conversations-000.zip", "projects-000.zip")
    listed = [{"filename": name, "export_url": "https://example.invalid/secret"} for name in names]
    manifest = tmp_path / "manifest-1.json"
    manifest.write_text(json.dumps({"data_files": listed}, indent=1))
    for source in (manifest, tmp_path):
        with pytest.raises(wb.InputError, match=r"Download conversations-000\.zip from") as error:
            read_messages(source)
        assert "secret" not in str(error.value)
    (tmp_path / names[0]).write_bytes(zipped({"conversations.json": json.dumps([CLAUDE])}))
    assert texts(manifest) == texts(tmp_path) == ["Old style", "New"]
