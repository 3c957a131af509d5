"""What passes between the client and a provider, and what the ledger keeps of it."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

from workbench.core.errors import WorkbenchError
from workbench.core.records import Event, Schema, content_id
from workbench.ledger.ledger import Run

MAX_REPLY_CHARS = 500_000
CHARS_PER_TOKEN = 3
"""Counts tokens where a provider does not. Prose has about four, and tables of numbers two."""


class ModelError(WorkbenchError):
    """A model gave no usable reply. `code` names the fault in the audit."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class Message(Schema):
    role: Literal["user", "assistant"]
    content: str


@dataclass(frozen=True)
class Prompt:
    """One request: a filled contract, followed by any invalid replies and requests to mend them.

    Attributes
    ----------
    contract, version
        The contract that was filled.
    messages : tuple of Message
    schema : dict
        The JSON schema for a server to enforce.
    inputs : str
        The hash of the data that it was made from, whatever its wording.

    Examples
    --------
    >>> Prompt("greet", 1, (Message(role="user", content="Hello"),), {}).text
    'Hello'
    """

    contract: str
    version: int
    messages: tuple[Message, ...]
    schema: dict[str, Any]
    inputs: str = ""

    @property
    def text(self) -> str:
        return "\n\n".join(message.content for message in self.messages)

    @property
    def key(self) -> str:
        """The hash of its exact wording."""
        return content_id([self.contract, self.version, self.messages])


class Reply(Schema):
    """What came back. Where there is a `fault`, `problem` explains it.

    Attributes
    ----------
    text : str
    prompt_tokens, reply_tokens : int or None
        As the provider counted them.
    fault, problem : str

    Examples
    --------
    >>> Reply(text="{}").fault
    ''
    """

    text: str = ""
    prompt_tokens: int | None = None
    reply_tokens: int | None = None
    fault: str = ""
    problem: str = ""


@runtime_checkable
class Provider(Protocol):
    """Anything that answers a prompt: a server, a script, a recording or a relay.

    Methods
    -------
    complete(prompt, seconds)
        Return a `Reply`.

    Examples
    --------
    >>> class Silent:
    ...     def complete(self, prompt, seconds):
    ...         return Reply(text="{}")
    >>> isinstance(Silent(), Provider)
    True
    """

    def complete(self, prompt: Prompt, seconds: float) -> Reply:
        """Answer within `seconds`, or return a reply that names the fault."""


class ModelCall(Event):
    """One request and its reply. `outcome` is "ok", "invalid" or the code of a fault.

    Attributes
    ----------
    contract, version, model
    key, inputs : str
        The hashes of the prompt, and of the data that it was made from.
    messages, reply, outcome, problem, tokens, seconds

    Examples
    --------
    >>> import workbench as wb
    >>> model = wb.llm.Model.scripted([{"action": "submit", "hypothesis": {"edges": []}}])
    >>> found = wb.discover(wb.envs.CausalWorld(3), "llm", model=model)
    >>> [call.outcome for call in found.run.read(ModelCall)]
    ['ok']
    """

    ledger_table = "model_calls"
    verbatim = ("messages", "reply")

    contract: str
    version: int
    model: str
    key: str
    inputs: str = ""
    messages: tuple[Message, ...]
    reply: Reply
    outcome: str
    problem: str = ""
    tokens: int
    seconds: float


@dataclass(frozen=True)
class Usage:
    """What a run has asked of models. `estimated`: some tokens were counted from characters."""

    calls: int
    tokens: int
    estimated: bool


def usage(run: Run) -> Usage:
    """Add up a run's calls and tokens.

    Parameters
    ----------
    run : Run
        A result's `run`.

    Returns
    -------
    Usage

    Examples
    --------
    >>> import workbench as wb
    >>> model = wb.llm.Model.scripted([{"action": "submit", "hypothesis": {"edges": []}}])
    >>> found = wb.discover(wb.envs.CausalWorld(3), "llm", model=model)
    >>> usage(found.run).calls
    1
    """
    calls = run.read(ModelCall)
    estimated = any(call.tokens and call.reply.prompt_tokens is None for call in calls)
    return Usage(len(calls), sum(call.tokens for call in calls), estimated)


def estimate_tokens(text: str) -> int:
    return -(-len(text) // CHARS_PER_TOKEN)


def count_tokens(prompt: Prompt, reply: Reply) -> int:
    if reply.prompt_tokens is not None:
        return reply.prompt_tokens + (reply.reply_tokens or 0)
    return 0 if reply.fault else estimate_tokens(prompt.text) + estimate_tokens(reply.text)
