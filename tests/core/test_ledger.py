import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import workbench as wb
from workbench import Evidence
from workbench.core.errors import LedgerError
from workbench.core.inquiry import Inquiry
from workbench.core.records import Audit, Judgement, Review


class Guess(wb.Claim):
    kind = "example.guess"
    number: int

    def statement(self):
        return f"It is {self.number}."


class Guessing(Inquiry):
    claim_type = Guess

    def assess(self, hypothesis, **options):
        return Review(
            verdict="supported" if hypothesis.number == 7 else "refuted", reason="Counted."
        )


FACT = Evidence(kind="count", summary="Seven sheep")


@pytest.fixture
def inquiry(tmp_path):
    run = wb.Ledger(tmp_path / "ledger.sqlite").start("example", {})
    run.write(FACT)
    return Guessing(run)


def test_a_fact_is_kept_once_and_an_event_each_time(inquiry):
    note = Audit(outcome="notice", code="x", message="Same")
    inquiry.run.write(FACT, FACT, note, note)
    assert inquiry.ledger.frame("evidence")["summary"].tolist() == ["Seven sheep"]
    assert inquiry.ledger.frame("audit")["seq"].tolist() == [0, 1]


def test_verdict_and_status_never_set_each_other_or_the_id(inquiry):
    proposed = inquiry.propose({"number": 3}, citations=[FACT.id])
    accepted = inquiry.accept(proposed)
    assert (accepted.verdict, accepted.status) == ("untested", "accepted")
    tested = inquiry.test(proposed)
    assert (tested.verdict, tested.status, tested.id) == ("refuted", "accepted", proposed.id)
    assert inquiry.reject(proposed).status == "rejected"
    refined = inquiry.refine(tested, number=7)
    assert (refined.refines, refined.number, refined.verdict) == (proposed.id, 7, "untested")


def test_a_proposer_cannot_bring_its_own_verdict_or_false_citations(inquiry):
    forged = Review(verdict="supported", reason="Trust me.")
    admitted = inquiry.admit(
        [
            wb.Hypothesis(Guess(number=1), (FACT.id,), review=forged),
            wb.Hypothesis(Guess(number=2)),
            wb.Hypothesis(Guess(number=3), ("0" * 16,)),
        ]
    )
    assert [(h.number, h.verdict) for h in admitted] == [(1, "untested")]
    assert [record.code for record in inquiry.dropped] == ["missing_citations", "invalid_citations"]


def test_an_invalid_record_spoils_its_whole_write(inquiry):
    broken = Judgement.model_construct(hypothesis="x", review=None)
    with pytest.raises(LedgerError, match="not valid: review"):
        inquiry.run.write(Evidence(kind="count", summary="More"), broken)
    assert len(inquiry.ledger.frame("evidence")) == 1


@pytest.mark.parametrize("sql", ["DELETE FROM evidence", "UPDATE evidence SET body = ''"])
def test_sqlite_itself_keeps_it_append_only(inquiry, sql):
    raw = sqlite3.connect(inquiry.ledger.path)
    with closing(raw), pytest.raises(sqlite3.IntegrityError, match="append-only"):
        raw.execute(sql)


def test_the_authorizer_denies_other_tables_only_within_its_block(inquiry):
    other = Evidence(kind="count", summary="'); DROP TABLE evidence; --")
    with inquiry.ledger.writing_only(Audit):
        inquiry.run.audit("notice", "x", "Allowed")
        with pytest.raises(LedgerError, match="may write only: audit"):
            inquiry.run.write(other)
    inquiry.run.write(other)
    assert inquiry.ledger.read(Evidence) == [FACT, other]


def test_an_unknown_kind_opens_whole_in_another_process(inquiry):
    known = inquiry.propose({"number": 3}, citations=[FACT.id])
    code = "import sys, workbench as w\nh, = w.Ledger(sys.argv[1]).hypotheses()\n"
    code += "print(h.id, h.content)"
    shown = subprocess.check_output([sys.executable, "-c", code, inquiry.ledger.path], text=True)
    assert shown.strip() == f"{known.id} {{'number': 3}}"


@pytest.mark.parametrize("kind", ["newer", "other database", "text"])
def test_a_newer_or_foreign_file_is_refused_untouched(tmp_path, kind):
    path = tmp_path / "file"
    if kind == "newer":
        wb.Ledger(path).close()
    if kind == "text":
        path.write_text("a,b\n1,2\n")
    else:
        with closing(sqlite3.connect(path)) as raw:
            raw.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    with pytest.raises(LedgerError, match="format 99" if kind == "newer" else "not a workbench"):
        wb.Ledger(path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


WRITER = """
import sys, workbench as wb
run = wb.Ledger(sys.argv[1]).start("example", {}, "shared")
for number in range(int(sys.argv[2])):
    run.audit("notice", "count", str(number))
    print(number, flush=True)
"""


def test_two_processes_write_at_once(tmp_path):
    command = [sys.executable, "-c", WRITER, tmp_path / "l", "60"]
    writers = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert wb.Ledger(tmp_path / "l").frame("audit")["seq"].tolist() == list(range(120))


def test_a_killed_process_loses_nothing_that_it_recorded(tmp_path):
    command = [sys.executable, "-c", WRITER, tmp_path / "l", "100000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as writer:
        confirmed = [writer.stdout.readline().strip() for _ in range(25)]
        writer.kill()
    assert [record.message for record in wb.Ledger(tmp_path / "l").read(Audit)][:25] == confirmed


def test_a_run_resumes_only_with_the_same_parameters():
    ledger = wb.Ledger()
    assert ledger.start("example", {"seed": 1}, "a") == ledger.start("example", {"seed": 1}, "a")
    with pytest.raises(LedgerError, match="seed=1, not 2"):
        ledger.start("example", {"seed": 2}, "a")


def test_merging_twice_adds_nothing(inquiry):
    inquiry.test(inquiry.propose({"number": 7}, citations=[FACT.id]))
    merged = wb.Ledger()
    for _ in range(2):
        merged.merge(inquiry.ledger, "a/")
    assert list(merged.runs()) == ["a/example-1"]
    assert [h.verdict for h in merged.hypotheses()] == ["supported"]
    assert len(merged.frame("verdicts")) == 1


def test_a_ledger_of_format_1_opens_whole(tmp_path):
    """The fixture is never regenerated: every later release must open it."""
    ledger = wb.Ledger(
        shutil.copy(Path(__file__).parents[1] / "fixtures/ledger-v1.sqlite", tmp_path)
    )
    hypotheses = ledger.hypotheses()
    benches = {h.claim.kind.split(".")[0] for h in hypotheses}
    assert benches == {"causal", "laws", "tables", "objectives", "debugging", "threads"}
    assert all(h.claim.statement() for h in hypotheses)
    graph = next(h for h in hypotheses if h.status == "accepted" and h.kind == "causal.graph")
    assert (graph.edges, graph.verdict) == ((("a", "b"),), "supported")
    assert len(ledger.get(Evidence, graph.citations)) == len(graph.citations) > 0
    assert ledger.frame("experiments", "rig")["request.method"].tolist()[:2] == [
        "observe",
        "do_intervention",
    ]
