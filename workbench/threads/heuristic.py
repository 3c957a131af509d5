"""The default proposer: groups of messages, titled and quoted in the user's own words."""

import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence

import numpy as np
import pandas as pd

from workbench.core.hypothesis import Hypothesis
from workbench.core.text import counted
from workbench.threads.claim import CONFIDENCES, Confidence, Quote, ThreadClaim
from workbench.threads.grouping import Embed, Group, find_groups
from workbench.threads.messages import UserMessage
from workbench.threads.words import READ_CHARACTERS, content_words, word_counts

QUOTES = 6
SNIPPET = 240
REFUTED_IF = "You read the messages and find that they are about different things."
_NEAR, _CLOSE, _VERY_CLOSE = 0.15, 0.33, 0.45
_SENTENCE = re.compile(r"\S.*?(?:[.?!](?=\s)|$)", re.MULTILINE)


def propose_threads(
    messages: Sequence[UserMessage], embed: Embed | None, proposer: str
) -> Iterator[Hypothesis[ThreadClaim]]:
    """The surest and widest first. A thread spans two topics, unless there is only one."""
    texts = [message.text for message in messages]
    topics = pd.factorize(np.array([message.topic_id for message in messages], object))[0]
    counts, stems = word_counts(texts)
    frequency = dict(zip(stems, counts.sum(axis=0).tolist(), strict=False))
    found = [
        (_confidence(group, embed is not None), spanned, group)
        for group in find_groups(texts, topics, counts, embed)
        if (spanned := len(set(topics[group.rows]))) > 1 or not topics.any()
    ]
    found.sort(key=lambda f: (-CONFIDENCES.index(f[0]), -f[1], -len(f[2].rows)))
    for confidence, spanned, group in found:
        typical = [messages[row] for row in group.rows]
        members = [messages[row] for row in sorted(group.rows)]
        keywords = _keywords(typical, frequency, len(messages))
        title = ", ".join(keywords.values())
        quotes = quote_members(typical, keywords)
        claim = ThreadClaim(
            title=title[0].upper() + title[1:] if title.split(",")[0].islower() else title,
            summary=f"{len(members):,} messages in {counted(spanned, 'topic')}"
            f"{_period(members)}, such as “{quotes[0].snippet}”",
            message_ids=tuple(message.message_id for message in members),
            confidence=confidence,
            evidence=quotes,
        )
        basis = "words" if embed is None else "meaning and words"
        rationale = f"{group.passages:,} separate passages are alike in {basis}."
        yield Hypothesis(claim, proposer=proposer, rationale=rationale, refuted_if=REFUTED_IF)


def quote_members(members: Sequence[UserMessage], stems: Container[str] = ()) -> tuple[Quote, ...]:
    """Quote the first message of each topic before any topic's second."""
    turns: Counter[str] = Counter()
    ranked = []
    for place, message in enumerate(members):
        ranked.append((turns[message.topic_id], place))
        turns[message.topic_id] += 1
    return tuple(
        Quote(message_id=m.message_id, topic_id=m.topic_id, snippet=_snippet(m.text, stems))
        for m in (members[place] for _, place in sorted(ranked)[:QUOTES])
    )


def _snippet(text: str, stems: Container[str]) -> str:
    """A short message whole, or the sentence of a long one that has most of the `stems`."""
    if len(text := text.strip()) <= SNIPPET:
        return text

    def worth(sentence: str) -> tuple[int, int]:
        own = [stem for stem, _, _ in content_words(sentence[:SNIPPET])]
        return sum(stem in stems for stem in own), len(own)

    sentence: str = max(_SENTENCE.findall(text[:READ_CHARACTERS]), key=worth)
    return sentence if len(sentence) <= SNIPPET else sentence[:SNIPPET].rsplit(" ", 1)[0]


def _keywords(
    members: Sequence[UserMessage], frequency: dict[str, int], total: int
) -> dict[str, str]:
    """By stem, up to three words that are spread over these topics and rare elsewhere."""
    spellings: dict[str, Counter[str]] = {}
    topics: dict[str, set[str]] = {}
    for message in members[:200]:
        for stem, start, end in content_words(message.text):
            spellings.setdefault(stem, Counter())[message.text[start:end]] += 1
            topics.setdefault(stem, set()).add(message.topic_id)

    def weight(stem: str) -> float:
        uses = min(spellings[stem].total(), frequency[stem])
        return float(len(topics[stem]) * uses**0.5 * np.log1p(total / frequency[stem]).round(6))

    shared = [stem for stem in spellings if len(topics[stem]) > 1]
    repeated = [stem for stem in spellings if spellings[stem].total() > 1]
    best = sorted(shared or repeated or spellings, key=weight, reverse=True)[:3]
    return {
        stem: max(spellings[stem], key=lambda word: (word.islower(), spellings[stem][word]))
        for stem in best
    }


def _confidence(group: Group, semantic: bool) -> Confidence:
    """Shared words alone never make it high."""
    if semantic and group.similarity >= (_CLOSE if group.passages > 2 else _VERY_CLOSE):
        return "high"
    return "medium" if group.similarity >= (_NEAR if group.passages > 2 else _CLOSE) else "low"


def _period(members: Sequence[UserMessage]) -> str:
    days = sorted({message.created_at.date() for message in members if message.created_at})
    if len(days) > 1:
        return f" from {days[0]} to {days[-1]}"
    return f" on {days[0]}" if days else ""
