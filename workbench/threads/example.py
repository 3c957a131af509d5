"""An invented history of chats whose threads are known, for the report and the benchmark."""

import json
from collections.abc import Iterable, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from workbench.core.errors import require_count

Passage = tuple[str | None, Sequence[str]]
"""The name of a thread, or None, and some consecutive messages on it."""

EXAMPLE = Path(__file__).with_name("example.json")
_CHATTER = ("Thanks!", "Can you explain that again?", "OK, go on.", "Thank you, that worked.")


def example_messages(seed: int = 0) -> pd.DataFrame:
    """A biologist's chats, written by a language model. The column `thread` holds the truth.

    Parameters
    ----------
    seed : int
        Decides how the passages are dealt into chats.

    Returns
    -------
    DataFrame
        A table that `suggest_threads` reads.

    Examples
    --------
    >>> {"message_id", "topic_id", "role", "text", "thread"} <= set(example_messages())
    True
    """
    written = json.loads(EXAMPLE.read_text(encoding="utf-8"))
    return deal(passages_of(written), seed, subjects=2)


def passages_of(written: dict[str, Any]) -> list[Passage]:
    named = [(name, texts) for name, parts in written["threads"].items() for texts in parts]
    return named + [(None, texts) for texts in written["alone"]]


def deal(
    passages: Sequence[Passage], seed: int, *, subjects: int = 1, chatter: float = 0.25
) -> pd.DataFrame:
    """Shuffle passages into topics of up to so many `subjects`, with small talk and replies."""
    rng = np.random.default_rng(require_count("seed", seed))
    rows: list[tuple[Any, ...]] = []
    topic, room, moment = 0, 0, pd.Timestamp("2026-01-05 09:00")
    for index in rng.permutation(len(passages)):
        if not room:
            topic, room = topic + 1, int(rng.integers(1, subjects + 1))
            moment = moment.normalize() + pd.Timedelta(days=int(rng.integers(1, 8)), hours=9)
        room -= 1
        thread, texts = passages[index]
        said = [(text, thread) for text in texts]
        if rng.random() < chatter:
            said.append((str(rng.choice(_CHATTER)), None))
        for text, label in said:
            moment += pd.Timedelta(minutes=3)
            rows.append((f"chat-{topic}", "user", text, moment, label))
            rows.append((f"chat-{topic}", "assistant", "Here is what I suggest.", moment, None))
    frame = pd.DataFrame(rows, columns=["topic_id", "role", "text", "created_at", "thread"])
    frame.insert(0, "message_id", [f"m{number}" for number in range(len(frame))])
    return frame


def score_threads(found: Iterable[Iterable[str]], labelled: pd.DataFrame) -> dict[str, float]:
    """Pairwise precision, recall and F1, over the pairs of topics that share a thread.

    Parameters
    ----------
    found : iterable
        Each thread's message ids.
    labelled : DataFrame
        The truth, with `message_id`, `topic_id` and `thread`.

    Returns
    -------
    dict

    Examples
    --------
    >>> truth = pd.DataFrame({"message_id": [*"abc"], "topic_id": [*"ABC"], "thread": "bread"})
    >>> round(score_threads([["a", "b"]], truth)["recall"], 2)
    0.33
    """
    topic_of = dict(zip(labelled["message_id"], labelled["topic_id"], strict=True))

    def pairs(threads: Iterable[Iterable[str]]) -> set[tuple[str, str]]:
        topics = (sorted({topic_of[key] for key in members}) for members in threads)
        return {pair for spanned in topics for pair in combinations(spanned, 2)}

    guessed = pairs(found)
    true = pairs(members for _, members in labelled.groupby("thread")["message_id"])
    both = len(guessed & true)
    return {
        "precision": both / len(guessed) if guessed else 1.0,
        "recall": both / len(true) if true else 1.0,
        "f1": 2 * both / (len(guessed) + len(true)) if guessed or true else 1.0,
    }
