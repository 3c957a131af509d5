"""How well threads are found, beside average-link clustering, and what a long history costs."""

import argparse
import json
import os
import resource
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.feature_extraction.text import TfidfVectorizer

from workbench.core.executor import run_all
from workbench.threads.embedding import DEFAULT_MODEL, OnnxEmbedder, embed_once, unit
from workbench.threads.example import EXAMPLE, Passage, deal, passages_of, score_threads
from workbench.threads.suggestions import LEXICAL, suggest_threads

_WRITTEN = Path(__file__).with_name("threads_histories.json")
_CUTS = np.arange(0.2, 0.99, 0.02)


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
    with tempfile.TemporaryDirectory() as name:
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
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return figures | {"peak GB": peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["accuracy", "scale"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[100, 101, 102, 103, 104])
    parser.add_argument("--messages", type=int, default=50_000)
    parser.add_argument("--embeddings", default=DEFAULT_MODEL)
    parser.add_argument("--data", type=Path, default=os.environ.get("WORKBENCH_DATA"))
    given = parser.parse_args()
    if given.measure == "accuracy":
        print(accuracy(given.seeds, given.embeddings, given.data).round(2).to_string())
    else:
        print(pd.Series(scale(given.messages, given.embeddings)).round(2).to_string())
