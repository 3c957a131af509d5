import os
import sys
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.cluster import hierarchy

import workbench as wb
from tests.threads.support import THREADS, history, members
from workbench import threads
from workbench.benchmarks import threads as benchmark
from workbench.core.errors import StoppedError
from workbench.core.progress import listening
from workbench.threads import embedding, linkage


class Counting:
    name = "counting"

    def __init__(self):
        self.key, self.seen = uuid.uuid4().hex, []

    def embed(self, texts):
        self.seen += texts
        words = ("sourdough", "Slurm", "Sistine")
        return np.array([[word in text for word in words] for text in texts], float)


@pytest.mark.parametrize("saved", [False, True])
def test_no_text_is_embedded_twice(tmp_path, saved):
    embedder, ledger = Counting(), tmp_path / "work.db" if saved else None
    first = wb.suggest_threads(history(), embeddings=embedder, ledger=ledger)
    assert (members(first), first.method, first.embedded) == (THREADS, "counting", 7)
    if saved:
        embedding._memory.cache_clear()  # as in a new process
    grown = history(("g1", "g", "user", "More on sourdough"))
    assert wb.suggest_threads(grown, embeddings=embedder, ledger=ledger).embedded == 1
    assert len(set(embedder.seen)) == len(embedder.seen) == 8
    assert "My sourdough starter smells of acetone. How often should I feed it?" in embedder.seen
    assert not any("PRIVATE" in text for text in embedder.seen)
    assert bool(os.listdir(os.environ["WORKBENCH_CACHE"])) == saved
    assert wb.suggest_threads(grown, embeddings=Counting(), ledger=ledger).embedded == 8


def test_a_stopped_job_keeps_its_embeddings(tmp_path):
    embedder, texts = Counting(), [f"text {number}" for number in range(1_200)]

    def stop(label, done, total):
        assert (label, total) == ("Embedding", 1_200)
        raise StoppedError

    with listening(stop), pytest.raises(StoppedError):
        embedding.embed_once(embedder, texts, tmp_path / "cache")
    assert 0 < embedding.embed_once(embedder, texts, tmp_path / "cache")[1] < 1_200
    assert len(embedder.seen) == 1_200


def test_another_file_is_not_taken_for_the_cache(tmp_path):
    wb.Ledger(tmp_path / "other.db").start("other", {})
    before = (tmp_path / "other.db").read_bytes()
    with pytest.raises(threads.EmbeddingError, match="another file"):
        wb.suggest_threads(history(), embeddings=Counting(), cache=tmp_path / "other.db")
    assert (tmp_path / "other.db").read_bytes() == before


def test_without_the_extra_the_lexical_fallback_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    found = wb.suggest_threads(history(), embeddings=embedding.DEFAULT_MODEL)
    assert (members(found), found.method) == (THREADS, "lexical")
    assert "lexical" in found.notices[0]
    assert "[embeddings]" in found.notices[0]
    with pytest.raises(ImportError):
        wb.suggest_threads(history(), embeddings=embedding.DEFAULT_MODEL, fallback=False)


@pytest.fixture
def hub(monkeypatch):
    """The hub's client with an empty cache and no connection."""
    pytest.importorskip("onnxruntime")
    client = pytest.importorskip("huggingface_hub")

    def offline(name, file):
        raise ConnectionError

    monkeypatch.setattr(client, "try_to_load_from_cache", lambda name, file: None)
    monkeypatch.setattr(client, "hf_hub_download", offline)
    return client


def test_an_unreachable_hub_falls_back_but_a_wrong_folder_is_an_error(hub, tmp_path):
    found = wb.suggest_threads(history(), embeddings="all-MiniLM-L6-v2")
    assert "could not be fetched" in found.notices[0]
    for folder in (tmp_path, tmp_path / "absent"):
        with pytest.raises(wb.InputError):
            wb.suggest_threads(history(), embeddings=folder)


def test_the_model_loads_by_name(minilm, hub, monkeypatch):
    files = dict(zip(("onnx/model.onnx", "tokenizer.json"), minilm._files, strict=True))
    monkeypatch.setattr(hub, "hf_hub_download", lambda name, file: files[file])
    monkeypatch.delenv("WORKBENCH_EMBEDDING_MODEL")
    found = wb.suggest_threads(history())
    assert (members(found), found.method, found.notices) == (THREADS, embedding.DEFAULT_MODEL, [])


def test_the_model_joins_messages_that_share_no_word(minilm):
    texts = ["My puppy keeps barking at night", "Roman coins", "Training a noisy dog to be quiet"]
    frame = history(rows=[(f"m{n}", f"t{n}", "user", text) for n, text in enumerate(texts)])
    assert members(wb.suggest_threads(frame, embeddings=minilm)) == {frozenset({"m0", "m2"})}
    assert not wb.suggest_threads(frame).hypotheses


def test_a_vector_does_not_depend_on_its_batch(minilm):
    texts = ["Tides", "word " * 2_000, "Opera", "\u200b"]
    alone = np.vstack([minilm.embed([text]) for text in texts])
    np.testing.assert_allclose(minilm.embed(texts), alone, rtol=1e-3, atol=1e-3)


def test_unrelated_messages_give_nothing(minilm):
    frame = threads.example_messages()
    assert not wb.suggest_threads(frame[frame["thread"].isna()], embeddings=minilm).hypotheses


def test_the_reference_conversations(minilm, reference_data):
    labelled = benchmark.reference(Path(reference_data))
    found = wb.suggest_threads(reference_data / "messages.jsonl", embeddings=minilm)
    assert threads.score_threads(members(found), labelled)["f1"] >= 0.8


def test_real_conversations_are_linked_better_than_by_the_peer(minilm, reference_data):
    for conversations in benchmark.real_sets(reference_data).values():
        ours, peer = benchmark._beside_peer(benchmark.halved(conversations, 7), minilm)
        assert ours > peer + 0.03


class Planted:
    """Texts "subject N" lie near their subject's direction, and subjects near their field's."""

    name, key = "planted", uuid.uuid4().hex

    def __init__(self, field, subject):
        self.shares = np.sqrt([field, subject, 1 - field - subject])
        self.key += repr(self.shares)

    def embed(self, texts):
        def vector(subject, own):
            seeds = ([0, subject // 3], [1, subject], [2, own])
            return self.shares @ [np.random.default_rng(s).normal(size=384) for s in seeds]

        return np.array([vector(*map(int, text.split()[1:])) for text in texts])


def planted(subjects, each, embedder):
    rows = [
        (f"{s}.{n}", f"t{s}.{n}", "user", f"zebra {s} {s * each + n}")
        for s in subjects
        for n in range(each)
    ]
    found = wb.suggest_threads(history(rows=rows), embeddings=embedder)
    return members(found), {frozenset(f"{s}.{n}" for n in range(each)) for s in subjects}


@pytest.mark.parametrize("subjects", [21, 300])
def test_neighbouring_subjects_stay_apart_in_short_and_long_histories(subjects):
    found, truth = planted(range(subjects), 2, Planted(field=0.15, subject=0.3))
    assert len(found & truth) >= 0.95 * subjects


def test_a_history_of_a_few_large_projects_is_not_shattered():
    found, truth = planted(range(0, 12, 3), 30, Planted(field=0, subject=0.35))
    assert len(found) == len(truth)
    assert all(any(ours <= true and len(ours) >= 27 for true in truth) for ours in found)


@pytest.mark.parametrize("seed", range(3))
def test_the_linkage_is_scipys(seed, monkeypatch):
    monkeypatch.setattr(linkage, "_TIE", 1e-7)
    rows = embedding.unit(np.random.default_rng(seed).normal(size=(80, 6)))
    points = linkage.Points(rows, sparse.csr_array((80, 1), dtype=np.float32))
    ours = linkage.average_linkage(points, np.full(80, 0.4), np.arange(80))
    theirs = hierarchy.fcluster(hierarchy.linkage(rows, "average", "cosine"), 0.6, "distance")
    assert ((ours[:, None] == ours) == (theirs[:, None] == theirs)).all()


def test_the_score_counts_pairs_of_topics():
    labelled = pd.DataFrame(
        {"message_id": list("12345"), "topic_id": list("abcde"), "thread": [1, 1, 1, None, None]}
    )
    score = threads.score_threads([["1", "2"], ["4", "5"]], labelled)
    assert score == pytest.approx({"precision": 1 / 2, "recall": 1 / 3, "f1": 2 / 5})
