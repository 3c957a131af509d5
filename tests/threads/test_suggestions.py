import sqlite3
from contextlib import closing

import pytest

import workbench as wb
from tests.threads.support import THREADS, history, members
from workbench import threads, widgets
from workbench.core.errors import LedgerError
from workbench.threads.claim import Thread, ThreadMember


def written(path):
    with closing(sqlite3.connect(path)) as database:
        names = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        counts = {n: database.execute(f"SELECT count(*) FROM {n}").fetchone()[0] for (n,) in names}
    return {name: count for name, count in counts.items() if count}


def test_the_job_leaves_pending_suggestions_and_changes_nothing_else(tmp_path):
    source, ledger = tmp_path / "messages.jsonl", tmp_path / "work.db"
    history().to_json(source, orient="records", lines=True, date_format="iso")
    before = source.read_bytes()
    found = wb.suggest_threads(source, ledger=ledger)
    assert members(found) == THREADS
    assert written(ledger) == {"runs": 1, "audit": 1, "thread_suggestions": 2}
    assert list(found.ledger.frame("thread_suggestions")["status"]) == ["pending"] * 2
    assert source.read_bytes() == before
    assert sorted(tmp_path.iterdir()) == [source, ledger]
    assert b"PRIVATE" not in ledger.read_bytes()
    assert "lexical" in found.notices[0]


def test_every_quotation_is_the_users_own_words():
    frame = threads.example_messages()
    frame["text"] = frame["text"].mask(frame.index % 6 == 0, "Well. " * 80 + frame["text"])
    rows, found = frame.set_index("message_id"), wb.suggest_threads(frame)
    assert len(found.hypotheses) > 4
    assert not found.dropped
    for h in found.hypotheses:
        assert set(rows.loc[list(h.message_ids), "role"]) == {"user"}
        assert len({quote.topic_id for quote in h.evidence}) >= 2
        for quote in h.evidence:
            assert quote.snippet in rows.loc[quote.message_id, "text"]
            assert quote.topic_id == rows.loc[quote.message_id, "topic_id"]


@pytest.mark.parametrize(
    "record",
    [
        Thread(thread_id="t", dedup_key="k", title="t", summary="s"),
        ThreadMember(thread_id="t", message_id="a1", topic_id="a"),
    ],
)
def test_sqlite_denies_the_job_a_thread(record):
    ledger = wb.Ledger()
    first = wb.suggest_threads(history(), ledger=ledger)
    first.accept(first.hypotheses[0])  # so that both tables exist
    before = ledger.read(type(record))
    model = wb.llm.Model.scripted(lambda prompt: first.run.write(record))
    with pytest.raises(LedgerError, match="not authorized"):
        wb.suggest_threads(history(), ledger=ledger, model=model)
    assert ledger.read(type(record)) == before


def test_only_an_accept_makes_a_thread(tmp_path):
    found = wb.suggest_threads(history(), ledger=tmp_path / "work.db")
    first, second = found.hypotheses
    found.reject(second)
    assert "threads" not in written(tmp_path / "work.db")
    assert found.accept(first).status == "accepted"
    found.accept(first)
    assert written(tmp_path / "work.db")["threads"] == 1
    made = threads.accepted_threads(tmp_path / "work.db")
    assert list(made["message_id"]) == list(first.message_ids)
    found.reject(first)
    assert found.threads.empty


def test_the_board_shows_the_messages_and_accepts():
    found = wb.suggest_threads(history())
    board, first = widgets.Board(found), found.hypotheses[0]
    assert [view["text"] for view in board.evidence(first.id)] == [
        quote.snippet for quote in first.evidence
    ]
    board.decide(first.id, "accepted")
    assert [thread.title for thread in found.ledger.read(Thread)] == [first.title]


def test_an_accept_on_a_board_without_its_bench_counts(tmp_path):
    found = wb.suggest_threads(history(), ledger=tmp_path / "work.db")
    first = found.hypotheses[0]
    widgets.Board([first], ledger=tmp_path / "work.db").decide(first.id, "accepted")
    assert set(found.threads["message_id"]) == set(first.message_ids)


def test_a_person_may_rename_trim_and_propose():
    found = wb.suggest_threads(history())
    bread = next(h for h in found.hypotheses if "a1" in h.message_ids)
    assert found.refine(bread, title="Bread").dedup_key == bread.dedup_key
    trimmed = found.refine(bread, message_ids=("a3", "c2"))
    assert {quote.message_id for quote in trimmed.evidence} == {"a3", "c2"}
    own = {"title": "Odd", "summary": "Mine.", "message_ids": ["e1", "b1"]}
    assert len(found.propose(own).evidence) == 2
    with pytest.raises(wb.InputError, match="did not write"):
        found.propose(own | {"message_ids": ["e1", "a2"]})


def test_nothing_is_suggested_twice(tmp_path):
    ledger = tmp_path / "work.db"
    first = wb.suggest_threads(history(), ledger=ledger)
    first.reject(next(h for h in first.hypotheses if "a1" in h.message_ids))
    grown = history(("g1", "g", "user", "Is rye good for a sourdough starter?"))
    assert frozenset({"a1", "a3", "c2", "g1"}) in members(wb.suggest_threads(grown))
    for frame in (history(), history()[::-1], grown):
        again = wb.suggest_threads(frame, ledger=ledger)
        assert not again.added
        assert [set(h.message_ids) for h in again.pending] == [{"b1", "d1"}]
    assert written(ledger)["thread_suggestions"] == 2
    more = history(("h1", "h", "user", "When was the Sistine Chapel ceiling restored?"))
    assert [h.message_ids for h in wb.suggest_threads(more, ledger=ledger).added] == [("e1", "h1")]


def test_the_order_of_rows_changes_nothing():
    frame = threads.example_messages()
    shuffled = frame.sample(frac=1, random_state=0)
    assert wb.suggest_threads(frame).fingerprint == wb.suggest_threads(shuffled).fingerprint


def test_two_histories_with_the_same_ids_share_a_ledger():
    ledger, other = wb.Ledger(), history()
    other["text"] = other["text"] + " Hm."
    wb.suggest_threads(history(), ledger=ledger)
    found = wb.suggest_threads(other, ledger=ledger)
    assert len(found.added) == len(found.hypotheses) == 2


@pytest.mark.parametrize(
    "texts", [[], ["Tides"], ["Thanks!", "Thanks!", "ok", "?"], ["Tides", "Opera", "Tax law"]]
)
def test_nothing_recurs(texts):
    rows = [(f"m{n}", f"t{n}", "user", text) for n, text in enumerate(texts)]
    found = wb.suggest_threads(history(rows=rows))
    assert not found.hypotheses
    assert found.summary().empty
    assert not threads.draw_timeline(found).axes[0].collections


def test_a_thread_spans_many_topics_that_also_hold_other_things():
    others = [f"Gene{n} knockout{n}" for n in range(40)]
    rows = [(f"x{n}", f"t{n}", "user", text) for n, text in enumerate(others)]
    rows += [(f"m{n}", f"t{n}", "user", f"Zebrafish fin regrowth, tank {n}") for n in range(60)]
    found = wb.suggest_threads(history(rows=rows))
    assert members(found) == {frozenset(f"m{n}" for n in range(60))}


@pytest.mark.parametrize("topics", ["abcde", "aaaaa"])
def test_a_short_history_in_many_topics_or_one(topics):
    texts = [
        "How do I feed a sourdough starter?",
        "Slurm job pending forever",
        "My sourdough bread is too dense",
        "Who painted the Sistine Chapel?",
        "Best flour for sourdough loaves",
    ]
    rows = [(f"m{n}", topics[n], "user", text) for n, text in enumerate(texts)]
    (h,) = wb.suggest_threads(history(rows=rows)).hypotheses
    assert (h.title, h.message_ids) == ("Sourdough", ("m0", "m2", "m4"))


def test_scripts_without_spaces_are_compared():
    texts = ["量子计算机的纠错方法", "北京烤鸭怎么做", "量子计算机需要多少比特"]
    rows = [(f"m{n}", f"t{n}", "user", text) for n, text in enumerate(texts)]
    assert members(wb.suggest_threads(history(rows=rows))) == {frozenset({"m0", "m2"})}


@pytest.mark.parametrize("dated", [True, False])
def test_the_timeline_has_a_dot_for_each_visit(dated):
    frame = history() if dated else history().drop(columns="created_at")
    axes = threads.draw_timeline(wb.suggest_threads(frame)).axes[0]
    assert [len(dots.get_offsets()) for dots in axes.collections] == [2, 2]
