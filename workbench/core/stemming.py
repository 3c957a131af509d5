"""The one stemmer, which the benches that compare words share."""

from functools import lru_cache

from Stemmer import Stemmer  # type: ignore[import-not-found]


@lru_cache(maxsize=200_000)
def stem(word: str) -> str:
    """A lower-case English word less its endings, by Snowball (Porter2).

    >>> stem("connections"), stem("connecting")
    ('connect', 'connect')
    """
    return str(Stemmer("english", 0).stemWord(word))  # an instance is not safe across threads
