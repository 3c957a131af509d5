"""Finds the messages that share a subject.

A message such as "How is it made?" means nothing alone, so each topic is first cut into passages
where its subject changes. Passages are then merged across topics by their meaning and their rare
words. A passage's likeness to another is discounted by how much nearer its nearest neighbour is
(local scaling), which keeps related subjects apart.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from workbench.core.progress import progress
from workbench.threads.embedding import Vectors, unit

Rows: TypeAlias = NDArray[np.intp]
_BLOCK_CELLS = 8_000_000
_LONGEST_STRETCH = 400
_NEARLY_MUTUAL = 0.005
_RESTLESS, _SHY = 0.4, 2  # changes of subject for each topic, and a prior count of them
_REFERS_BACK = re.compile(
    r"(?i)^\W*(?:and|but|so|also|now|then|what about|how about|what if)\b"
    r"|^\W*(?:\w+\W+){0,7}?(?:it|its|they|them|their|this|these|those|that|he|she|his|her|ones?)\b"
)


@dataclass(frozen=True)
class Settings:
    """Likenesses are on the scale of a cosine."""

    words: float = 0.35  # the share of likeness that comes from words, the rest from meaning
    # Cutting a topic into passages
    stay: float = 0.09  # neighbouring messages that are this alike are one passage
    refers_back: float = 0.15  # added to the likeness of a message such as "Is it safe?"
    brief: float = 0.04  # added for a message with one telling word, half for two, and so on
    habit: float = 0.3  # added if this person hardly ever changes the subject within a topic
    aside: float = 0.7  # the weight, in its passage, of a message that refers back
    power: float = 0.6  # of a vector's length, as its message's weight
    # Joining passages. Two groups join if their likeness, less the discounts, reaches `join`.
    join: float = -0.055
    rivalry: float = 0.75  # the discount, as a share of the likeness to the nearest neighbour
    nearest: tuple[float, float] = (0.33, 0.66)  # the range to which that likeness is clipped
    thin: float = 0.065  # the discount for a passage with one telling word, half for two
    thin_from: int = 1  # with fewer passages, chance matches are rarer and that discount shrinks
    spread: float = 0.5  # 0 compares groups by their mean likeness, 1 by their centres


SEMANTIC = Settings()
LEXICAL = Settings(
    words=1.0,
    stay=0.035,
    brief=0.07,
    habit=0.05,
    join=0.04,
    rivalry=0.2,
    nearest=(0, 0.66),
    thin=0.12,
    thin_from=20,
)


@dataclass(frozen=True)
class Group:
    """Rows of messages, the most typical first, and how alike its passages are."""

    rows: Rows
    passages: int
    likeness: float


@dataclass(frozen=True)
class _Points:
    """Rows whose dot product is their likeness: a dense part and a sparse one."""

    meaning: Vectors
    words: Any

    def __getitem__(self, rows: Any) -> "_Points":
        return _Points(self.meaning[rows], self.words[rows])

    def summed(self, labels: Rows, weights: Any = 1.0) -> "_Points":
        members = _membership(labels, weights)
        return _Points(members @ self.meaning, members @ self.words)

    def squares(self) -> Vectors:
        squares = np.einsum("ij,ij->i", self.meaning, self.meaning) + (self.words**2).sum(axis=1)
        return np.asarray(squares, np.float32)

    def mixed(self, share: float) -> "_Points":
        """Unit rows, with `share` of their square in the words."""
        lengths = np.sqrt(np.maximum((self.words**2).sum(axis=1), 1e-12))
        scale = sparse.diags_array((share**0.5 / lengths).astype(np.float32))
        return _Points(unit(self.meaning) * (1 - share) ** 0.5, (scale @ self.words).tocsr())

    def against(self, other: "_Points") -> Vectors:
        likeness = (other.words @ self.words.T).T.toarray(order="C")
        if self.meaning.shape[1]:
            likeness += self.meaning @ other.meaning.T
        return np.asarray(likeness)


def find_groups(
    texts: Sequence[str],
    topics: Rows,
    counts: Any,
    vectors: Vectors | None,
    settings: Settings | None = None,
) -> list[Group]:
    """Groups of two passages or more. Each topic's messages must be together and in order.

    `counts` comes from `word_counts`. Without `vectors`, only words are compared.
    """
    settings = settings or (LEXICAL if vectors is None else SEMANTIC)
    vectors = np.zeros((len(texts), 0), np.float32) if vectors is None else vectors
    telling = np.diff(counts.indptr)
    rows = np.flatnonzero(telling)  # "Thanks!" belongs to no thread
    if len(rows) < 2:
        return []
    topics, counts, telling = topics[rows], counts[rows], telling[rows]
    spread = (_membership(topics) @ counts > 0).sum(axis=0)
    rarity = np.log((topics.max() + 11) / (spread + 1)).astype(np.float32)
    leaning = np.array([bool(_REFERS_BACK.match(texts[row][:200])) for row in rows.tolist()])
    strength = np.linalg.norm(vectors[rows], axis=1) if vectors.shape[1] else np.sqrt(telling)
    weights = (strength + 1e-3) ** settings.power * np.where(leaning, settings.aside, 1)
    messages = _Points(vectors[rows], (counts @ sparse.diags_array(rarity)).tocsr())
    messages = messages.mixed(settings.words)
    pull = settings.refers_back * leaning + settings.brief / telling
    passage_of = _passages(messages, weights, topics, pull - settings.stay)
    # Someone who seldom changes the subject within a topic gets the benefit of the doubt.
    count = len(np.unique(topics))
    steadiness = 1 - (passage_of[-1] + 1 - count + _SHY) / (_RESTLESS * count + _SHY)
    if steadiness > 0:
        pull += settings.habit * steadiness**2
        passage_of = _passages(messages, weights, topics, pull - settings.stay)
    passages = messages.summed(passage_of, weights).mixed(settings.words)
    thin = settings.thin / np.bincount(passage_of, telling)
    thin *= min(len(thin) / settings.thin_from, 1)
    group_of = _merged(passages, thin, settings)
    return _groups(messages, passages, passage_of, group_of, rows)


def _passages(messages: _Points, weights: Any, topics: Rows, pull: Any) -> Rows:
    """Number the passages. `pull` is added to a message's likeness to what comes before it."""
    edges = [0, *(np.flatnonzero(np.diff(topics)) + 1), len(topics)]
    begins = np.zeros(len(topics), bool)
    for first, last in pairwise(edges):
        for start in range(first, last, _LONGEST_STRETCH):
            part = slice(start, min(start + _LONGEST_STRETCH, last))
            stretch = messages[part]
            products = stretch.against(stretch) * np.outer(weights[part], weights[part])
            begins[start + _beginnings(products, pull[part])] = True
    return np.asarray(np.cumsum(begins) - 1)


def _beginnings(products: Any, pull: Any) -> Rows:
    """Join the most alike neighbouring runs of messages, until none is alike enough."""
    sums = np.pad(products.cumsum(axis=0).cumsum(axis=1), (1, 0))
    edges = np.arange(len(products) + 1)
    while len(edges) > 2:
        a, b, c = edges[:-2], edges[1:-1], edges[2:]
        left = sums[b, b] - 2 * sums[a, b] + sums[a, a]
        right = sums[c, c] - 2 * sums[b, c] + sums[b, b]
        across = sums[b, c] - sums[a, c] - sums[b, b] + sums[a, b]
        scores = across / np.sqrt(np.maximum(left * right, 1e-12)) + pull[b]
        if scores.max() < 0:
            break
        edges = np.delete(edges, scores.argmax() + 1)
    return edges[:-1]


def _merged(passages: _Points, thin: Any, settings: Settings) -> Rows:
    """Number the groups. Each round joins all the pairs that are each other's best match."""
    count = len(passages.meaning)
    labels = np.arange(count)
    with progress("Comparing passages", None, "passage") as advance:
        _, nearest = _best(passages, labels, np.zeros(count, np.float32), advance)
        sample = passages[np.linspace(0, count - 1, min(count, 500)).astype(int)]
        # In a history that is all of one field, everything is somewhat alike.
        usual = np.clip(np.quantile(sample.against(sample), 0.25), 0, 0.15) * count / (count + 10)
        rivalry = settings.rivalry * np.clip(nearest, *settings.nearest)
        discounts = (rivalry + usual) / 2 + thin
        match, score = labels.copy(), np.zeros(count, np.float32)
        stale = np.ones(count, bool)
        while True:
            shares = 1 / np.bincount(labels)[labels]
            lengths = np.sqrt(passages.summed(labels, shares).squares()) ** settings.spread
            groups = passages.summed(labels, shares / lengths[labels])
            discount = np.bincount(labels, discounts * shares).astype(np.float32)
            match[stale], score[stale] = _best(groups, np.flatnonzero(stale), discount, advance)
            joins = np.flatnonzero(
                (score >= settings.join) & (score >= score[match] - _NEARLY_MUTUAL)
            )
            if not len(joins):
                return labels
            links = sparse.coo_array((joins >= 0, (joins, match[joins])), shape=(len(match),) * 2)
            _, merged = connected_components(links, directed=False)
            grew = np.bincount(merged) > 1
            _, first = np.unique(merged, return_index=True)
            labels, match, score = merged[labels], merged[match[first]], score[first]
            stale = grew | (grew[match] & (score >= settings.join))


def _best(
    points: _Points, rows: Rows, discount: Vectors, advance: Callable[[int], None]
) -> tuple[Rows, Vectors]:
    """Each row's best match and its score, in blocks so that memory stays bounded."""
    match, score = np.zeros(len(rows), np.intp), np.zeros(len(rows), np.float32)
    size = max(_BLOCK_CELLS // len(discount), 1)
    for start in range(0, len(rows), size):
        part = slice(start, start + size)
        block = rows[part]
        scores = points[block].against(points)
        scores -= discount
        scores[np.arange(len(block)), block] = -9
        match[part] = scores.argmax(axis=1)
        score[part] = scores[np.arange(len(block)), match[part]] - discount[block]
        advance(len(block))
    return match, score


def _groups(
    messages: _Points, passages: _Points, passage_of: Rows, group_of: Rows, rows: Rows
) -> list[Group]:
    sizes, centres = np.bincount(group_of), passages.summed(group_of)
    likeness = (centres.squares() - sizes) / np.maximum(sizes * (sizes - 1), 1)
    labels = group_of[passage_of]
    groups = []
    for label, members in enumerate(np.split(labels.argsort(), np.bincount(labels).cumsum()[:-1])):
        if sizes[label] > 1:
            fit = messages[members].against(centres[[label]])[:, 0].round(3)
            ranked = rows[members[np.lexsort((members, -fit))]]
            groups.append(Group(ranked, int(sizes[label]), float(likeness[label])))
    return groups


def _membership(labels: Rows, weights: Any = 1.0) -> Any:
    """The matrix that sums rows by their labels."""
    values = np.broadcast_to(np.asarray(weights, np.float32), labels.shape)
    return sparse.csr_array((values, (labels, np.arange(len(labels)))))
