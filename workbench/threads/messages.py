"""A person's own messages, checked and put in order, whatever they were read from."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from numbers import Real
from typing import Any, NamedTuple

import pandas as pd

from workbench.core.errors import InputError
from workbench.core.secrets import mask_secrets
from workbench.core.text import storable
from workbench.files.dates import SPREADSHEET_DAYS

MAX_MESSAGES = 200_000
MAX_ID_CHARACTERS = 1_000
_DAYS_TO_1970 = 25_569

_MILLISECONDS_FROM = 1e11
_CONTAINERS = (list, dict, tuple)
_USER = ("user", "human")
_OTHERS = ("assistant", "system", "tool", "function", "developer", "ai", "model", "bot")


class MalformedError(InputError):
    """One record cannot be used. The others still can."""


class RawMessage(NamedTuple):
    """A message as its source gave it, and where in the source it is."""

    place: str
    message_id: Any
    topic_id: Any
    role: Any
    text: Any
    created_at: Any = None


@dataclass(frozen=True, slots=True)
class UserMessage:
    message_id: str
    topic_id: str
    text: str
    created_at: datetime | None


@dataclass
class History:
    """The user's messages by id, topic by topic. No one else's text is kept.

    Attributes
    ----------
    messages : dict
        `frame()` gives them as a table.
    others : set of str
        The ids of assistant, system and tool messages.
    problems : list
        The place of each malformed record, and what is wrong with it.
    notices : list of str
        What reading a table's file inferred that could change the result.

    Examples
    --------
    >>> from workbench.threads import read_messages
    >>> rows = [dict(message_id=r, topic_id="t", role=r, text="Hi") for r in ("user", "assistant")]
    >>> history = read_messages(rows)
    >>> list(history.messages), history.others
    (['user'], {'assistant'})
    """

    messages: dict[str, UserMessage] = field(default_factory=dict)
    others: set[str] = field(default_factory=set)

    problems: list[tuple[str, str]] = field(default_factory=list)

    notices: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"<History: {len(self.messages):,} messages, {len(self.problems):,} problems>"

    def frame(self) -> pd.DataFrame:
        rows = [(m.message_id, m.topic_id, m.text, m.created_at) for m in self.messages.values()]
        frame = pd.DataFrame(rows, columns=["message_id", "topic_id", "text", "created_at"])
        return frame.assign(role="user", created_at=pd.to_datetime(frame["created_at"], utc=True))

    def collect(self, entries: Iterable[RawMessage]) -> None:
        for entry in entries:
            try:
                self._add(entry)
            except MalformedError as error:
                self.problems.append((entry.place, f"{error}, so it was left out"))
            if len(self.messages) > MAX_MESSAGES:
                raise InputError(f"There are over {MAX_MESSAGES:,} user messages. Give a part.")
        topics: dict[str, list[UserMessage]] = {}
        for message in self.messages.values():
            topics.setdefault(message.topic_id, []).append(message)
        for members in topics.values():
            if all(message.created_at for message in members):
                members.sort(key=lambda message: message.created_at or 0)
        # The order of the rows must not change the result.
        self.messages = {m.message_id: m for topic in sorted(topics) for m in topics[topic]}

    def _add(self, entry: RawMessage) -> None:
        role = _label(entry.role, "role").casefold()
        if role in _OTHERS:
            if not _missing(entry.message_id):
                self.others.add(_label(entry.message_id, "message_id"))
            return
        if role not in _USER:
            raise MalformedError(f"its role {role!r:.40} is not user, assistant, system or tool")
        key, topic = _label(entry.message_id, "message_id"), _label(entry.topic_id, "topic_id")
        if not isinstance(entry.text, str | Real) or _missing(entry.text):
            raise MalformedError("it has no text")
        text = mask_secrets(storable(str(entry.text)))
        if known := self.messages.get(key):
            if (known.topic_id, known.text) != (topic, text):
                raise MalformedError(f"its message_id {key!r:.80} is an earlier message's")
            return
        try:
            moment = _moment(entry.created_at)
        except (ValueError, OverflowError, OSError, TypeError):
            moment = None
            wrong = f"its created_at {entry.created_at!r:.40} is not a time, so it has none"
            self.problems.append((entry.place, wrong))
        self.messages[key] = UserMessage(key, topic, text, moment)


def _missing(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else pd.isna(value) is True


def _label(value: Any, name: str) -> str:
    if isinstance(value, float) and value.is_integer():  # a gap makes floats of a column of ids
        value = int(value)
    absent = not isinstance(value, str) and (_missing(value) or isinstance(value, _CONTAINERS))
    if absent or not (label := storable(str(value)).strip()):
        raise MalformedError(f"it has no {name}")
    if len(label) > MAX_ID_CHARACTERS:
        raise MalformedError(f"its {name} is over {MAX_ID_CHARACTERS:,} characters")
    return label


def _moment(value: Any) -> datetime | None:
    """A time in UTC, from a timestamp, ISO 8601 text, or seconds or milliseconds since 1970."""
    if _missing(value):
        return None
    if isinstance(value, str) and re.fullmatch(r"[0-9]{9,13}(\.[0-9]*)?", value):
        value = float(value)
    if isinstance(value, Real):
        seconds = float(value)
        if SPREADSHEET_DAYS[0] < seconds < SPREADSHEET_DAYS[1]:
            seconds = round((seconds - _DAYS_TO_1970) * 86_400)
        return datetime.fromtimestamp(
            seconds / 1000 if seconds > _MILLISECONDS_FROM else seconds, UTC
        )
    moment = datetime.fromisoformat(str(value).strip())
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
