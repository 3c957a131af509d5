"""The words that tell what a message is about, as against how it asks."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from workbench.core.stemming import stem

READ_CHARACTERS = 4_000
"""How much of a message is compared. The rest is mostly pasted logs and code."""

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"([{_UNSPACED}]+)|(?:[^\W_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963])+")
_ASKING = """
    able actually add advantage advice answer appreciate aren ask awesome bad based benefit best
    better big brief bye called came cause change characteristic cheers code come common compare
    continue cool correct couldn day define definition describe description did didn differ
    difference different does doesn doing don easy effect error exactly example explain fine fix
    gave getting gives going good goodbye got great happen haven hello help helpful hey hi idea
    important instead isn just kind know let like list ll long longer look lot main major make
    makes making maybe mean morning need new nice ok okay ones overview people perfect popular
    possible problem question quick quite really reason recommend related rewrite right say sense
    short shorter shouldn similar simple sorry sound special start step suggest summarise summarize
    sure tell thank thanks thing think time today tried try type typical understand use used using
    usual ve want wasn way won work worked wouldn write wrong yeah yes
    alternative average biggest con cost dangerous end famous function history impact key known
    largest measured method origin pro purpose risk role safe significance started symptom worse
    hour minute month tomorrow week year yesterday hm hmm uh um
"""


def content_words(text: str) -> Iterator[tuple[str, int, int]]:
    """Each telling word's stem, start and end. Scripts without spaces give pairs of characters."""
    for match in _WORD.finditer(text, 0, READ_CHARACTERS):
        start, end = match.span()
        if match[1]:
            for place in range(start, max(end - 1, start + 1)):
                stop = min(place + 2, end)
                yield text[place:stop], place, stop
        elif root := _telling_stem(match[0]):
            yield root, start, end


def word_counts(texts: Sequence[str]) -> tuple[Any, list[str]]:
    """A sparse matrix with a 1 where a text (row) has a stem (column), and the stems."""
    from scipy import sparse

    columns: dict[str, int] = {}
    indices: list[int] = []
    ends = [0]
    for text in texts:
        indices += {columns.setdefault(root, len(columns)) for root, _, _ in content_words(text)}
        ends.append(len(indices))
    shape = (len(texts), max(len(columns), 1))
    counts = sparse.csr_array((np.ones(len(indices), np.float32), indices, ends), shape=shape)
    return counts, list(columns)


@lru_cache(maxsize=200_000)
def _telling_stem(word: str) -> str:
    """A word's stem, or "" if it says nothing of the subject."""
    word = unicodedata.normalize("NFKC", word).casefold()
    plain = not 2 <= len(word) <= 40 or word.isdigit()
    return "" if plain or {word, word.removesuffix("s")} & _common() else stem(word)


@cache
def _common() -> frozenset[str]:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return frozenset(ENGLISH_STOP_WORDS) | frozenset(_ASKING.split())
