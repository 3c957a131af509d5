"""How well threads are found, beside average-link clustering, and what a long history costs."""

import argparse
import json
import os
import re
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.feature_extraction.text import TfidfVectorizer

from workbench.core.executor import run_all
from workbench.threads.embedding import DEFAULT_MODEL, OnnxEmbedder, embed_once, unit
from workbench.threads.example import EXAMPLE, Passage, deal, passages_of, score_threads
from workbench.threads.grouping import SEMANTIC, Thresholds, find_groups
from workbench.threads.suggestions import LEXICAL, suggest_threads
from workbench.threads.words import word_counts

_WRITTEN = Path(__file__).with_name("threads_histories.json")
_CUTS = np.arange(0.2, 0.99, 0.02)
_CANDIDATES = [
    replace(SEMANTIC, words=words, margin=margin)
    for words in (0.0, 0.25, 0.5)
    for margin in (-0.03, -0.015, 0.0, 0.015, 0.03, 0.06)
]
_DOCUMENTED = ("networkx", "sympy", "scipy", "sklearn", "statsmodels", "matplotlib", "pandas")
Conversations = Sequence[Sequence[str]]


def reference(folder: Path) -> pd.DataFrame:
    """The reference conversations, with the column `thread`."""
    messages = pd.read_json(folder / "messages.jsonl", lines=True)
    return messages.merge(pd.read_csv(folder / "messages_threads.csv"))


def recut(conversations: Sequence[Sequence[str]], seed: int, most: int) -> list[Passage]:
    """Cut each conversation into 1 to `most` passages."""
    rng = np.random.default_rng(seed)
    return [
        (str(number), list(part))
        for number, texts in enumerate(conversations)
        for part in np.array_split(np.array(texts, object), rng.integers(1, most + 1))
    ]


def halved(conversations: Conversations, seed: int) -> pd.DataFrame:
    """The user's messages, with each conversation cut in two near its middle and scattered."""
    rng = np.random.default_rng(seed)
    passages: list[Passage] = []
    for number, texts in enumerate(conversations):
        cut = int(np.clip(len(texts) // 2 + rng.integers(-1, 2), 2, len(texts) - 2))
        passages += [(str(number), texts[:cut]), (str(number), texts[cut:])]
    return deal(passages, seed, chatter=0).query("role == 'user'")


def real_sets(folder: Path) -> dict[str, Conversations]:
    """TREC CAsT's conversations: each set, and their union."""
    first = list(reference(folder).groupby("thread")["text"].agg(list))
    second = [c["turns"] for c in json.loads((folder / "conversations.json").read_bytes())]
    return {"CAsT 2019": first, "CAsT 2020 and 2021": second, "both": first + second}


def cross_validation(
    seeds: Sequence[int], data: Path, embeddings: str = DEFAULT_MODEL
) -> pd.DataFrame:
    """F1 on real conversations, by two-fold cross-validation over conversations.

    One setting for all sets is chosen on half of the conversations and scored on the others. The
    peer is given its best threshold on those others. "whole" is the shipped setting on all.
    """
    embedder, sets = OnnxEmbedder(embeddings), real_sets(data)
    rows = []
    for seed in seeds:
        order = np.random.default_rng(seed).permutation(len(sets["both"]))
        halves = [[sets["both"][n] for n in order[side::2]] for side in (0, 1)]
        folds = [
            {name: halved([c for c in own if c in half], seed) for name, own in sets.items()}
            for half in halves
        ]
        for tuning, held in (folds, folds[::-1]):
            totals = [sum(_ours(f, embedder, s) for f in tuning.values()) for s in _CANDIDATES]
            chosen = _CANDIDATES[int(np.argmax(totals))]
            rows += [("held out", n, *_beside_peer(f, embedder, chosen)) for n, f in held.items()]
        rows += [("whole", n, *_beside_peer(halved(c, seed), embedder)) for n, c in sets.items()]
    frame = pd.DataFrame(rows, columns=["part", "set", "ours", "peer"])
    return frame.groupby(["part", "set"], sort=False).mean().eval("lead = ours - peer")


def growth(sizes: Sequence[int], seed: int, embeddings: str = DEFAULT_MODEL) -> pd.DataFrame:
    """F1 as a history grows. Installed packages' docstrings stand in for conversations."""
    embedder, pool = OnnxEmbedder(embeddings), _docstrings()
    rng, rows = np.random.default_rng(seed), []
    for size in sizes:
        for _ in range(max(200 // size, 1)):
            drawn = [pool[n] for n in rng.permutation(len(pool))[:size]]
            rows.append((len(drawn), *_beside_peer(halved(drawn, seed), embedder)))
    frame = pd.DataFrame(rows, columns=["conversations", "ours", "peer"])
    return frame.groupby("conversations").mean()


def _docstrings() -> list[list[str]]:
    """The first prose sentences of each docstring that has four, and shares none with another."""
    found = []
    for package in _DOCUMENTED:
        for path in sorted(Path(str(files(package))).rglob("*.py")):
            for text in re.findall(r'(?s)"""(.*?)"""', path.read_text("utf-8", "replace")):
                prose = [p for p in text.split("\n\n") if not re.search(r">>>|---| : |[\\=]", p)]
                parts = [s for p in prose for s in re.split(r"(?<=\.) ", " ".join(p.split()))]
                found.append([s for s in parts if re.fullmatch(r"[A-Z].{25,160}\.", s)][:6])
    uses = Counter(sentence for own in found if len(own) >= 4 for sentence in own)
    return [own for own in found if len(own) >= 4 and all(uses[s] == 1 for s in own)]


def _ours(own: pd.DataFrame, embedder: OnnxEmbedder, settings: Thresholds) -> float:
    texts, topics = list(own["text"]), pd.factorize(own["topic_id"])[0]
    groups = find_groups(
        texts, topics, word_counts(texts)[0], lambda t: embed_once(embedder, t)[0], settings
    )
    return score_threads((own["message_id"].iloc[g.rows] for g in groups), own)["f1"]


def _beside_peer(
    own: pd.DataFrame, embedder: OnnxEmbedder, settings: Thresholds = SEMANTIC
) -> tuple[float, float]:
    texts = own.groupby("topic_id")["text"].agg(" ".join)
    vectors = unit(embed_once(embedder, list(texts))[0])
    return _ours(own, embedder, settings), _peer(pd.DataFrame(vectors, texts.index), own)


def histories(seed: int, data: Path | None = None) -> Iterator[tuple[str, bool, pd.DataFrame]]:
    """Each history's name, whether its text was used in tuning, and its labelled messages."""
    written = json.loads(_WRITTEN.read_text(encoding="utf-8"))
    written["tuning"]["biologist"] = json.loads(EXAMPLE.read_text(encoding="utf-8"))
    if data:
        frame = reference(data)
        yield "reference", True, frame
        written["tuning"]["reference"] = list(frame.groupby("thread")["text"].agg(list))
    for part in ("tuning", "untuned"):
        tuned = part == "tuning"
        for name, content in written[part].items():
            if isinstance(content, list):
                for most in (2, 4):
                    yield (
                        f"{name}, cut in 1 to {most}",
                        tuned,
                        deal(recut(content, seed, most), seed),
                    )
            else:
                yield name, tuned, deal(passages_of(content), seed)
                yield f"{name}, mixed", tuned, deal(passages_of(content), seed, subjects=3)


def accuracy(
    seeds: Sequence[int], embeddings: str = DEFAULT_MODEL, data: Path | None = None
) -> pd.DataFrame:
    """Mean F1 over pairs of topics. Each peer gets its best threshold for each history."""
    jobs = [(seed, embeddings, data) for seed in seeds]
    # One process, so that each text is embedded once.
    rows = [row for part in run_all(_scored, jobs, label="Seeds", workers=1) for row in part]
    return pd.DataFrame(rows).groupby(["tuned", "history"], sort=False).mean()


def _scored(job: tuple[int, str, Path | None]) -> list[dict[str, Any]]:
    seed, embeddings, data = job
    embedder = None if embeddings == LEXICAL else OnnxEmbedder(embeddings)
    rows = []
    for name, tuned, frame in histories(seed, data):
        own = frame[frame["role"] == "user"]
        texts = own.groupby("topic_id")["text"].agg(" ".join)
        row: dict[str, Any] = {"history": name, "tuned": tuned}
        if embedder:
            found = suggest_threads(frame, embeddings=embedder, model="heuristic")
            row |= score_threads((h.message_ids for h in found.hypotheses), frame)
            # The peer does far better on a topic's joined text than on the mean of its messages.
            vectors = unit(embed_once(embedder, list(texts))[0])
            row["peer, embeddings"] = _peer(pd.DataFrame(vectors, texts.index), own)
        found = suggest_threads(frame, embeddings=LEXICAL, model="heuristic")
        row["lexical"] = score_threads((h.message_ids for h in found.hypotheses), frame)["f1"]
        tfidf = TfidfVectorizer(stop_words="english").fit_transform(texts).toarray()
        rows.append(row | {"peer, TF-IDF": _peer(pd.DataFrame(tfidf, texts.index), own)})
    return rows


def _peer(topics: pd.DataFrame, own: pd.DataFrame) -> float:
    """Average-link clustering of whole topics."""
    tree = linkage(topics.to_numpy() + 1e-9, "average", "cosine")
    first = own.groupby("topic_id")["message_id"].first()[topics.index]
    clusterings = {tuple(fcluster(tree, cut, "distance")) for cut in _CUTS}
    return max(
        score_threads((ids for _, ids in first.groupby(np.array(labels))), own)["f1"]
        for labels in clusterings
    )


def scale(messages: int = 50_000, embeddings: str = DEFAULT_MODEL) -> dict[str, float]:
    """Run twice on distinct messages: the written ones, each with two words of its topic's own."""
    rng = np.random.default_rng(0)
    texts = list(dict.fromkeys(t for _, _, frame in histories(0) for t in frame["text"]))
    words = sorted({word for text in texts for word in text.lower().split() if word.isalpha()})
    rows: dict[str, tuple[str, str]] = {}
    while len(rows) < messages:
        topic, start, extra = f"t{len(rows)}", int(rng.integers(len(texts))), rng.choice(words, 2)
        for text in texts[start : start + min(int(rng.integers(1, 10)), messages - len(rows))]:
            rows.setdefault(f"{text} {' '.join(extra)}", (f"m{len(rows)}", topic))
    frame = pd.DataFrame(list(rows.values()), columns=["message_id", "topic_id"])
    figures: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as name, _memory_samples() as samples:
        source, ledger, cache = (Path(name, file) for file in ("m.jsonl", "ledger", "cache"))
        frame.assign(role="user", text=list(rows)).to_json(source, orient="records", lines=True)
        for turn in ("first", "second"):
            began = time.process_time()
            found = suggest_threads(
                source, embeddings=embeddings, cache=cache, model="heuristic", ledger=ledger
            )
            figures[f"{turn} run, CPU seconds"] = time.process_time() - began
            figures[f"{turn} run, embedded"] = found.embedded
            figures[f"{turn} run, suggestions added"] = len(found.added)
            found.ledger.close()
    return figures | {"peak GB": max(samples) / 1e9}


@contextmanager
def _memory_samples() -> Iterator[list[int]]:
    """This process's resident bytes, twenty times a second."""
    process, done = psutil.Process(), threading.Event()
    samples = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.05):
            samples.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield samples
    finally:
        done.set()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["accuracy", "real", "growth", "scale"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[100, 101, 102, 103, 104])
    parser.add_argument("--messages", type=int, default=50_000)
    parser.add_argument("--embeddings", default=DEFAULT_MODEL)
    parser.add_argument("--data", type=Path, default=os.environ.get("WORKBENCH_DATA"))
    given = parser.parse_args()
    if given.measure == "accuracy":
        print(accuracy(given.seeds, given.embeddings, given.data).round(2).to_string())
    elif given.measure == "real":
        if not given.data:
            parser.error("real needs the reference data: give --data, or set WORKBENCH_DATA")
        print(cross_validation(given.seeds, given.data, given.embeddings).round(3).to_string())
    elif given.measure == "growth":
        print(growth([20, 200, 2_000], given.seeds[0], given.embeddings).round(3).to_string())
    else:
        print(pd.Series(scale(given.messages, given.embeddings)).round(2).to_string())
