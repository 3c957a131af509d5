"""Proposals from a model: admission, the visible fallback, recording and replay."""

import json
import threading
import time
from contextlib import suppress

import pytest
from hypothesis import given, strategies as st

import workbench as wb
from tests.llm.server import error, serve
from workbench import llm
from workbench.core.inquiry import DroppedError, Inquiry
from workbench.core.records import Schema


class Colour(wb.Claim):
    kind = "test.colour"

    name: str

    def statement(self):
        return f"It is {self.name}."


class Colours(Schema):
    names: list[str]


class Palette(Inquiry):
    claim_type = Colour
    needs_citations = False

    def check(self, hypothesis):
        if hypothesis.name == "loud":
            raise DroppedError("not_a_colour", "That is no colour.")
        return hypothesis


COLOURS = llm.Contract("colours", 1, "What colour is {{ thing }}?", Colours)


def read(reply):
    for name in reply.names:
        yield wb.Hypothesis(Colour(name=name)) if name else wb.InputError("It has no name.")


def study(model, values=None, **options):
    inquiry = Palette(wb.Ledger().start("test", {}))
    llm.propose(
        inquiry,
        model=model,
        contract=COLOURS,
        values=values or {"thing": "the sky"},
        read=read,
        heuristic=lambda: [wb.Hypothesis(Colour(name="grey"))],
        **options,
    )
    return inquiry


def saying(*names):
    return llm.Model.scripted([{"names": names}])


def found(inquiry):
    return [(h.name, h.generator_type) for h in inquiry.hypotheses]


def test_with_no_model_the_heuristic_proposes_and_no_prompt_is_built():
    inquiry = study(None, values=lambda: pytest.fail("a prompt was built"))
    assert (found(inquiry), inquiry.notices) == ([("grey", "heuristic")], [])


def test_a_models_proposals_are_checked_and_credited():
    inquiry = study(saying("loud", "", "blue", "red", "green"), limit=2)
    assert found(inquiry) == [("blue", "llm"), ("red", "llm")]
    assert inquiry.hypotheses[0].proposer == "scripted"
    assert [a.code for a in inquiry.dropped] == ["not_a_colour", "invalid_claim", "over_limit"]


def test_groups_are_one_call_each():
    model = llm.Model.scripted(lambda prompt: {"names": [prompt.text.split()[3]]})
    assert found(study(model, [{"thing": "a"}, {"thing": "b"}])) == [("a?", "llm"), ("b?", "llm")]


def test_a_failure_falls_back_visibly_unless_that_is_off():
    with serve(error(500)) as server:
        inquiry = study(server.model())
        with pytest.raises(llm.ModelError, match="HTTP 500"):
            study(server.model(), fallback=False)
    assert found(inquiry) == [("grey", "heuristic")]
    assert "HTTP 500" in inquiry.notices[0]
    assert "the heuristic proposed instead" in inquiry.notices[1]


def test_all_dropped_falls_back_but_an_empty_answer_is_an_answer():
    assert found(study(saying("loud"))) == [("grey", "heuristic")]
    for inquiry in (study(saying("loud"), fallback=False), study(saying())):
        assert not inquiry.hypotheses
        assert inquiry.notices


def test_a_recording_replays_and_a_missing_reply_never_falls_back(tmp_path):
    first = study(llm.Model.scripted(["Oops.", {"names": ["blue"]}], name="some-model"))
    path = llm.save_recording(first.run, tmp_path / "calls.jsonl")
    assert study(f"replay:{path}").fingerprint == first.fingerprint
    with pytest.raises(llm.RecordingError, match="no reply to this prompt"):
        study(f"replay:{path}", {"thing": "the sea"})
    with pytest.raises(llm.RecordingError, match="no file"):
        study(f"replay:{tmp_path / 'absent.jsonl'}")


def test_the_environment_records_and_replays_with_no_server_or_settings(tmp_path, monkeypatch):
    path = str(tmp_path / "calls.jsonl")
    answers = {"names": ["blue"]}, {"names": ["black"]}, error(401)
    with serve(*answers) as server, monkeypatch.context() as patch:
        for name, value in (server.environment() | {"WORKBENCH_RECORD": path}).items():
            patch.setenv(name, value)
        live = [study(None) for _ in answers]
    monkeypatch.setenv("WORKBENCH_REPLAY", path)
    replayed = [study(None) for _ in answers]
    assert len({inquiry.fingerprint for inquiry in live}) == 3
    assert [(i.fingerprint, i.notices) for i in replayed] == [
        (i.fingerprint, i.notices) for i in live
    ]


def test_replay_leaves_the_heuristic_where_it_was_used(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("WORKBENCH_RECORD", str(tmp_path / "calls.jsonl"))
        study(saying("blue"))
    monkeypatch.setenv("WORKBENCH_REPLAY", str(tmp_path / "calls.jsonl"))
    assert found(study(None)) == [("grey", "heuristic")]
    assert found(study(saying("red"))) == [("blue", "llm")]


LINES = st.dictionaries(
    st.sampled_from(["about", "key", "reply", "format"]), st.none() | st.integers() | st.just({})
)


@given(st.binary(max_size=40) | LINES.map(lambda line: json.dumps(line).encode()))
def test_any_file_is_a_recording_or_is_refused(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any.jsonl"
    path.write_bytes(content)
    with suppress(llm.RecordingError):
        assert llm.Model.replay(path).name == "replay"


def test_the_file_relay_waits_for_a_reply_and_ignores_a_stale_one(tmp_path):
    (tmp_path / "reply.txt").write_text('{"names": ["stale"]}')

    def answer():
        while not (tmp_path / "prompt.txt").exists():
            time.sleep(0.01)
        name = "blue" if "the sky" in (tmp_path / "prompt.txt").read_text() else "unknown"
        (tmp_path / "reply.txt").write_text(json.dumps({"names": [name]}), encoding="utf-16")

    threading.Thread(target=answer, daemon=True).start()
    assert found(study(llm.Model.relay(tmp_path, timeout=60))) == [("blue", "llm")]
    assert "No reply.txt came" in study(llm.Model.relay(tmp_path, timeout=0.01)).notices[0]
