"""Finds the messages that share a subject.

A topic is cut into passages where its subject plainly changes, and each passage is embedded as one
text, so that "How is it made?" is read in context. Passages are joined by average linkage. Each has
its own threshold, its similarity to its nearest neighbours, as in cross-domain similarity local
scaling (Conneau et al., 2018). That keeps related subjects apart, and rises as a history grows.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from workbench.threads.embedding import Vectors, unit
from workbench.threads.linkage import Points, Rows, average_linkage, membership

Embed: TypeAlias = Callable[[Sequence[str]], Vectors]
_LONGEST_STRETCH = 400
_PIECE_CHARACTERS = 1_000  # about what an embedding model reads
_FOLLOWS = 0.15  # added to the similarity of a message such as "Is it safe?" to those before it
_NEIGHBOURS = np.array([1, 2, 4, 8])  # by rank
_DISTANT = 64  # the rank of a neighbour that shows how crowded a history is
_IDF_PRIOR = 10  # topics added to the count, so that no word is common in a short history
_PRIOR_CHANGES = 2  # keeps the rate of changes of subject from 0 in a short history
_LOWEST_COMMON = 1.4  # the common threshold is at least this many times `lowest`
_REFERS_BACK = re.compile(
    r"(?i)^\W*(?:and|but|so|also|now|then|no|ok|okay|oh|what about|how about|what if)\b"
    r"|^\W*(?:\w+\W+){0,7}?(?:it|its|they|them|their|this|these|those|that|he|she|his|her|ones?)\b"
)


@dataclass(frozen=True)
class Thresholds:
    """Similarities are cosines."""

    words: float = 0.25  # the share of similarity that comes from words, the rest from meaning
    stay: float = 0.1  # neighbouring runs of messages that are this alike are one passage
    brief: float = 0.04  # added for a message with one telling word, half for two, and so on
    steady_discount: float = 0.2  # taken off `stay` if this person hardly ever changes the subject
    restless_rate: float = 0.6  # changes of subject for each topic, from which nothing is taken off
    margin: float = 0.015  # by which a passage's threshold exceeds its neighbours' similarity
    lowest: float = 0.18  # below this nothing joins, however few the rivals
    large: float = 0.21  # by which a large thread exceeds the usual similarity of distant passages
    highest: float = 0.55  # above this everything joins, however many


SEMANTIC = Thresholds()
LEXICAL = Thresholds(
    words=1.0, stay=0.035, brief=0.07, steady_discount=0.04, lowest=0.06, large=0.05, highest=0.4
)


@dataclass(frozen=True)
class Group:
    """Rows of messages, the most typical first, and the mean similarity of its passages."""

    rows: Rows
    passages: int
    similarity: float


def find_groups(
    texts: Sequence[str],
    topics: Rows,
    counts: Any,
    embed: Embed | None,
    settings: Thresholds | None = None,
) -> list[Group]:
    """Groups of two passages or more. Each topic's messages must be together and in order.

    `topics` (messages,) numbers each message's topic, and `counts` (messages, stems) comes from
    `word_counts`. Words are weighted by inverse document frequency. Without `embed`, only they
    are compared.
    """
    settings = settings or (SEMANTIC if embed else LEXICAL)
    embed = embed or (lambda texts: np.zeros((len(texts), 0), np.float32))
    rows = np.flatnonzero(np.diff(counts.indptr))  # "Thanks!" belongs to no thread
    if len(rows) < 2:
        return []
    texts, topics, counts = [texts[row] for row in rows.tolist()], topics[rows], counts[rows]
    topic_counts = (membership(topics) @ counts > 0).sum(axis=0)
    idf = sparse.diags_array(
        np.log((topics.max() + 1 + _IDF_PRIOR) / (topic_counts + 1)).astype(np.float32)
    )

    def points(meaning: Vectors, used: Any) -> Points:
        words = normalize(used.sqrt() @ idf) * settings.words**0.5
        return Points(unit(meaning) * (1 - settings.words) ** 0.5, sparse.csr_array(words))

    messages = points(embed(texts), counts)
    passage_of = _passages(messages, texts, topics, settings)
    owners, pieces = zip(*_pieces(texts, passage_of), strict=True)
    meaning = membership(np.array(owners)) @ unit(embed(pieces))
    passages = points(meaning, membership(passage_of) @ counts)
    group_of = _clusters(passages, settings)
    return list(_groups(messages, passages, passage_of, group_of, rows))


def _passages(messages: Points, texts: Sequence[str], topics: Rows, settings: Thresholds) -> Rows:
    """Number the passages. A message that is brief, or refers back, is slow to begin one."""
    follows = np.array([bool(_REFERS_BACK.match(text[:200])) for text in texts])
    bonus = np.where(follows, _FOLLOWS, 0) + settings.brief / np.diff(messages.words.indptr)
    edges = [0, *(np.flatnonzero(np.diff(topics)) + 1), len(topics)]
    cohesion = np.full(len(topics), -np.inf)
    for first, last in pairwise(edges):
        for start in range(first, last, _LONGEST_STRETCH):
            part = slice(start, min(start + _LONGEST_STRETCH, last))
            cohesion[part] = _cohesion(messages[part].against(messages[part]), bonus[part])
    # Someone who seldom changes the subject within a topic gets the benefit of the doubt.
    count = len(edges) - 1
    changes = np.sum(cohesion < settings.stay) - count
    restless = settings.restless_rate * count
    steadiness = max(1 - (changes + _PRIOR_CHANGES) / (restless + _PRIOR_CHANGES), 0)
    return np.asarray(
        np.cumsum(cohesion < settings.stay - settings.steady_discount * steadiness) - 1
    )


def _cohesion(similarity: Vectors, bonus: Any) -> Any:
    """How firmly each message holds to those before it, as an array (messages,).

    This is agglomerative clustering in which only neighbouring runs may join, by the cosine of
    their sums. `similarity` is (messages, messages), and its summed-area table gives each cosine.
    """
    sums = np.pad(similarity.cumsum(axis=0, dtype=float).cumsum(axis=1), (1, 0))
    edges, cohesion = np.arange(len(bonus) + 1), np.full(len(bonus), -np.inf)
    weakest = np.inf
    while len(edges) > 2:
        a, b, c = edges[:-2], edges[1:-1], edges[2:]
        left = sums[b, b] - 2 * sums[a, b] + sums[a, a]
        right = sums[c, c] - 2 * sums[b, c] + sums[b, b]
        across = sums[b, c] - sums[a, c] - sums[b, b] + sums[a, b]
        scores = across / np.sqrt(np.maximum(left * right, 1e-12)) + bonus[b]
        cohesion[b[scores.argmax()]] = weakest = min(weakest, scores.max())
        edges = np.delete(edges, scores.argmax() + 1)
    return cohesion


def _pieces(texts: Sequence[str], passage_of: Rows) -> Iterator[tuple[int, str]]:
    """Each passage's joined text, in as many pieces as the model needs."""
    owner, piece = 0, texts[0]
    for passage, text in zip(passage_of[1:].tolist(), texts[1:], strict=True):
        if passage == owner and len(piece) + len(text) < _PIECE_CHARACTERS:
            piece = f"{piece} {text}"
        else:
            yield owner, piece
            owner, piece = passage, text
    yield owner, piece


def _clusters(passages: Points, settings: Thresholds) -> Rows:
    """A label for each passage, by average linkage with locally scaled thresholds."""
    each = np.arange(len(passages))
    places = -np.minimum([*_NEIGHBOURS, _DISTANT], max(len(passages) - 1, 1))
    blocks = passages.against_others(each)
    near = np.concatenate([np.partition(block, places)[:, places] for _, block in blocks])
    own = np.clip(near[:, :-1].mean(axis=1) + settings.margin, settings.lowest, settings.highest)
    # In a large thread all of a passage's neighbours are members, so they are no rivals. Large
    # threads are found first, with one threshold for all.
    common = np.median(near[:, -1]) + settings.large
    common = np.clip(common, _LOWEST_COMMON * settings.lowest, settings.highest)
    coarse = average_linkage(passages, np.full(len(each), common), each)
    large = np.bincount(coarse)[coarse] >= _NEIGHBOURS[-1]
    _, labels = np.unique(np.where(large, coarse - len(each), each), return_inverse=True)
    return average_linkage(passages, own, labels)


def _groups(
    messages: Points, passages: Points, passage_of: Rows, group_of: Rows, rows: Rows
) -> Iterator[Group]:
    sizes, centres, labels = np.bincount(group_of), passages.means(group_of), group_of[passage_of]
    for label, members in enumerate(np.split(labels.argsort(), np.bincount(labels).cumsum()[:-1])):
        if (size := int(sizes[label])) > 1:
            centre = centres[[label]]
            fit = messages[members].against(centre)[:, 0].round(3)
            similarity = (size * centre.against(centre).item() - 1) / (size - 1)
            yield Group(rows[members[np.lexsort((members, -fit))]], size, similarity)
