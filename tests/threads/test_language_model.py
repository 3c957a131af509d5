import json

import pytest

import workbench as wb
from tests.llm.server import completion, serve
from tests.threads.support import THREADS, history, members
from workbench import threads

FIRST = {"message_id": "a1", "topic_id": "a", "snippet": "sourdough starter"}
SECOND = {"message_id": "c2", "topic_id": "c", "snippet": "in the fridge"}
GOOD = {
    "title": "Bread",
    "summary": "Keeping a starter.",
    "message_ids": ["a1", "c2"],
    "confidence": "high",
    "evidence": [FIRST, SECOND],
}


def ask(*proposals, **options):
    model = wb.llm.Model.scripted([{"hypotheses": list(proposals)}])
    return wb.suggest_threads(history(), model=model, **options)


def test_a_server_sees_only_the_users_messages():
    with serve(completion(json.dumps({"hypotheses": [GOOD]}))) as server:
        found = wb.suggest_threads(history(), model=server.model())
    (call,) = found.run.read(wb.llm.ModelCall)
    assert call.contract == "thread_hypothesis"
    assert "acetone" in call.messages[0].content
    assert "PRIVATE" not in call.messages[0].content
    assert [(h.title, h.generator_type, h.status) for h in found.hypotheses] == [
        ("Bread", "llm", "pending")
    ]


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"evidence": []}, "too_little_evidence"),
        ({"evidence": [FIRST, FIRST | {"snippet": "acetone"}]}, "too_little_evidence"),
        ({"evidence": [FIRST, SECOND | {"snippet": "In the fridge"}]}, "invalid_snippet"),
        ({"evidence": [FIRST, SECOND | {"snippet": " "}]}, "invalid_snippet"),
        ({"evidence": [FIRST, SECOND | {"topic_id": "a"}]}, "wrong_topic"),
        ({"evidence": [FIRST, SECOND | {"message_id": "a2"}]}, "not_user_message"),
        ({"message_ids": ["a1", "c2", "zz"]}, "unknown_message"),
        ({"message_ids": ["a1", "a3"]}, "not_a_member"),
        ({"confidence": "certain"}, "invalid_claim"),
        ({"title": " "}, "missing_text"),
    ],
)
def test_a_bad_proposal_is_dropped_and_audited(change, code):
    found = ask(GOOD | change, GOOD)
    assert [record.code for record in found.dropped] == [code]
    assert len(found.hypotheses) == 1


def test_new_wording_and_order_do_not_bring_a_rejected_thread_back():
    ledger = wb.Ledger()
    first = ask(GOOD, ledger=ledger)
    first.reject(first.hypotheses[0])
    reworded = GOOD | {"title": "Baking", "message_ids": ["c2", "a1"]}
    assert ask(reworded).hypotheses[0].dedup_key == first.hypotheses[0].dedup_key
    again = ask(reworded, ledger=ledger)
    assert [h.status for h in again.hypotheses] == ["rejected"]
    assert [record.code for record in again.dropped] == ["duplicate"]


def test_no_threads_is_an_answer_but_a_fault_falls_back():
    assert not ask().hypotheses
    found = wb.suggest_threads(history(), model=wb.llm.Model.scripted(lambda prompt: "prose"))
    assert (members(found), found.method) == (THREADS, "lexical")
    assert any("heuristic proposed instead" in notice for notice in found.notices)
    with pytest.raises(wb.llm.ModelError):
        ask(GOOD | {"status": "accepted"}, fallback=False)


def test_a_long_history_goes_in_bounded_groups_that_keep_threads_together():
    frame, sent = threads.example_messages(), []

    def answer(prompt):
        lines = [line for line in prompt.text.splitlines() if line.startswith('{"message_id"')]
        assert sum(map(len, lines)) <= 3_000
        sent.append([json.loads(line)["message_id"] for line in lines])
        return {"hypotheses": []}

    wb.suggest_threads(frame, model=wb.llm.Model.scripted(answer), group_characters=3_000)
    assert len(sent) > 3
    own = frame.loc[frame["role"] == "user", "message_id"]
    assert sorted(key for group in sent for key in group) == sorted(own)
    for thread in members(wb.suggest_threads(frame)):
        assert any(thread <= set(group) for group in sent)
