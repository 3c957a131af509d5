"""What a thread suggestion asserts, and the records that hold it."""

from typing import Any, Literal, get_args

from pydantic import Field

from workbench.core.hypothesis import Claim, StoredHypothesis
from workbench.core.records import Event, Evidence, Fact, Schema, Status, content_id

Confidence = Literal["low", "medium", "high"]
CONFIDENCES = get_args(Confidence)
MAX_SNIPPET = 2_000


class Quote(Schema):
    """Words that occur, exactly so, in one of the user's messages.

    Parameters
    ----------
    message_id, topic_id : str
        The message, and the chat or notebook that holds it.
    snippet : str

    Examples
    --------
    >>> Quote(message_id="m1", topic_id="t1", snippet="my starter").as_evidence().text
    'my starter'
    """

    message_id: str
    topic_id: str
    snippet: str = Field(max_length=MAX_SNIPPET)

    def as_evidence(self) -> Evidence:
        summary = f"Message {self.message_id} in {self.topic_id}"
        return Evidence(kind="threads.message", summary=summary, text=self.snippet)


class ThreadClaim(Claim):
    """These messages return to one subject.

    Parameters
    ----------
    title, summary : str
    message_ids : tuple of str
        The member messages.
    confidence : {"low", "medium", "high"}
    evidence : tuple of Quote
        Leave it empty to have the members quoted.

    Examples
    --------
    >>> ThreadClaim(title="Bread", summary="On baking.", message_ids=("m1", "m2")).confidence
    'medium'
    """

    kind = "threads.thread"

    title: str = Field(max_length=200)
    summary: str = Field(max_length=2_000)
    message_ids: tuple[str, ...] = Field(description="The member messages")
    confidence: Confidence = "medium"
    evidence: tuple[Quote, ...] = Field(
        default=(), description="Leave it empty to have the members quoted"
    )

    @property
    def dedup_key(self) -> str:
        """Depends on the members alone: not on their order, the wording or the proposer."""
        return content_id(sorted(set(self.message_ids)))

    def statement(self) -> str:
        return self.title

    def facts(self) -> dict[str, Any]:
        return {
            "summary": self.summary,
            "confidence": self.confidence,
            "messages": len(self.message_ids),
            "quoted from": list(dict.fromkeys(quote.topic_id for quote in self.evidence)),
        }


class ThreadSuggestion(Fact):
    """A suggestion as it was made. What became of it is in the ledger's decisions."""

    ledger_table = "thread_suggestions"

    dedup_key: str
    status: Literal[Status.PENDING]
    hypothesis: StoredHypothesis
    members: dict[str, str]
    """By message id, a hash of the message: another history may use the same ids."""


class Thread(Event):
    """A person accepted a suggestion. `thread_id` is the id of its hypothesis."""

    ledger_table = "threads"

    thread_id: str
    dedup_key: str
    title: str
    summary: str


class ThreadMember(Fact):
    ledger_table = "thread_members"

    thread_id: str
    message_id: str
    topic_id: str
