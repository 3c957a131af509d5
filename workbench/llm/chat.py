"""The provider for every server that speaks Chat Completions, through the `openai` package."""

import re
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

from workbench.llm.answers import asked_wait, fault, read_answer
from workbench.llm.calls import Message, Prompt, Reply
from workbench.llm.endpoint import DIALECTS, Endpoint

FIRST_PAUSE_SECONDS = 0.5
"""Before the first retry. Each later pause is twice as long."""
SMALLEST_CAP = 256
"""No answer of ours fits in fewer tokens."""
_TRANSIENT_FAULTS = ("rate_limit", "server_error", "unreachable", "truncated", "empty")
_STANDARD_HEADERS = (
    "host", "accept", "accept-encoding", "content-type", "content-length", "user-agent",
)  # fmt: skip
_BE_BRIEF = "\n\nYour last reply to this was cut off at its limit. Reason less, and keep it short."
_LONGEST_SCHEMA_NAME = 64

# Signs that Ollama has cut a prompt to fit its context window. See `Chat._was_cut`.
CONTEXT_STEP, _STEP_TOLERANCE = 512, 8
"""Windows are multiples of the step, so a prompt of about such a length may have been cut."""
_MOST_CHARS_PER_TOKEN = 6
"""Text has about 4. With more than this, some of it was not counted."""
_FITS_ANY_CONTEXT = 4_000
"""Characters. Ollama's smallest default context, of 2,048 tokens, holds this many."""

# How servers word a refusal of the cap on a reply's tokens. No two agree, and none gives a code.
_CAP_TOO_HIGH = re.compile(r"max_(?:completion_|output_|new_)?tokens", re.IGNORECASE)
_STATED_CAP = re.compile(r"(?:at most|or equal to|<=|>) `?([0-9]{3,7})")
"""The highest cap allowed, as in "supports at most 4096 completion tokens"."""
_OVER_CONTEXT = re.compile(r"context (?:length|limit|window|size)", re.IGNORECASE)
_CONTEXT = re.compile(r"(?:context (?:length|limit|window|size) (?:is|of)|[0-9] >) ([0-9]{3,8})")
"""The window, as in "maximum context length is 8192" or "3000 + 6000 > 8192"."""
_PROMPT_TOKENS = re.compile(
    r"(?<!at least )\b([0-9]+) (?:input tokens|in the messages|of text input|tokens from|\+ )"
)
"""The prompt's share of it, as in "3000 in the messages". "At least 3000" says too little."""
_THOUSANDS_MARK = re.compile(r"(?<=[0-9]),(?=[0-9]{3})")
_WANTS_NEW_CAP_FIELD = re.compile(r"[Uu]se .?max_completion_tokens")
_REFUSES_SCHEMA = re.compile(r"response_?format|schema", re.IGNORECASE)


@dataclass(frozen=True)
class Chat:
    """`own_cap`: the user chose `max_tokens`, so it is never changed."""

    endpoint: Endpoint
    temperature: float | None
    max_tokens: int
    retries: int
    reasoning_effort: str = ""
    own_cap: bool = True

    @property
    def ignored(self) -> list[str]:
        """The user's settings that this provider is documented not to follow."""
        provider, dialect = self.endpoint.provider, self.endpoint.dialect
        told = []
        if self.reasoning_effort and not dialect.takes_effort:
            told.append(f"The provider {provider} ignores reasoning_effort, so it is not sent.")
        if (self.temperature or 0) > dialect.highest_temperature:
            highest = dialect.highest_temperature
            told.append(f"The provider {provider} caps the temperature at {highest:g}.")
        return told

    def complete(self, prompt: Prompt, seconds: float) -> Reply:
        """Ask, and retry transient faults, all within one deadline."""
        endpoint = self.endpoint
        if endpoint.dialect.key_variable and endpoint.is_official and not endpoint.key:
            mend = f"Set LLM_API_KEY or {endpoint.dialect.key_variable}."
            return fault("no_key", f"There is no key for {endpoint.provider}. {mend}")
        deadline, prompt = time.monotonic() + seconds, self._in_one_piece(prompt)
        chat, sent, wasted = self, prompt, 0
        for attempt in range(self.retries + 1):
            reply, asked_pause = chat._send_adapting(sent, deadline)
            if reply.fault in ("", "truncated", "empty") and chat._was_cut(sent, reply, deadline):
                return reply.model_copy(update={"fault": "prompt_cut", "problem": _cut(reply)})
            cut_off = reply.fault == "truncated"
            pause = 0 if cut_off else asked_pause or FIRST_PAUSE_SECONDS * 2**attempt
            late = time.monotonic() + pause >= deadline
            if reply.fault not in _TRANSIENT_FAULTS or attempt == self.retries or late:
                break
            wasted += (reply.prompt_tokens or 0) + (reply.reply_tokens or 0)
            if cut_off:
                chat = replace(self, max_tokens=self.max_tokens * (1 if self.own_cap else 2))
                sent = _extended(prompt, _BE_BRIEF)
            time.sleep(pause)
        if reply.fault == "rate_limit" and asked_pause:
            mend = f"It asks for a wait of {asked_pause:g} s; raise timeout or retries to wait."
            reply = reply.model_copy(update={"problem": f"{reply.problem} {mend}"})
        spent = {"reply_tokens": (reply.reply_tokens or 0) + wasted} if wasted else {}
        return reply.model_copy(update=spent)

    def body(self, prompt: Prompt) -> dict[str, Any]:
        """Only what this provider documents. Reasoning models refuse any temperature."""
        dialect = self.endpoint.dialect
        body: dict[str, Any] = {
            "model": self.endpoint.name,
            "messages": [message.model_dump() for message in prompt.messages],
            dialect.cap_field: self.max_tokens,
        }
        if self.temperature is not None:
            body["temperature"] = self.temperature
        if self.reasoning_effort and self.endpoint.provider == "openrouter":
            body["extra_body"] = {"reasoning": {"effort": self.reasoning_effort}}
        elif self.reasoning_effort and dialect.takes_effort:
            body["reasoning_effort"] = self.reasoning_effort
        if dialect.takes_schema:
            name = re.sub(r"[^A-Za-z0-9_-]", "_", prompt.contract)[:_LONGEST_SCHEMA_NAME]
            schema = {"name": name, "strict": True, "schema": prompt.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body

    def _send_adapting(self, prompt: Prompt, deadline: float) -> tuple[Reply, float]:
        """Where a server rejects one of our own defaults and says which, send it without."""
        reply, pause = self._send(prompt, deadline)
        if reply.fault != "bad_request":
            return reply, pause
        said, dialect, cap = reply.problem, self.endpoint.dialect, self.max_tokens
        if dialect.cap_field == "max_tokens" and _WANTS_NEW_CAP_FIELD.search(said):
            dialect = replace(dialect, cap_field="max_completion_tokens")
        elif dialect.takes_schema and _REFUSES_SCHEMA.search(said):
            dialect = replace(dialect, takes_schema=False)  # the prompt shows the schema too
        elif not self.own_cap:
            cap = _cap_that_fits(said, cap)
        other = replace(self, endpoint=replace(self.endpoint, dialect=dialect), max_tokens=cap)
        return (reply, pause) if other == self else other._send_adapting(prompt, deadline)

    def _in_one_piece(self, prompt: Prompt) -> Prompt:
        """Ollama drops the oldest messages that do not fit, and a repair's is its question."""
        short = len(prompt.text) <= _FITS_ANY_CONTEXT
        if self.endpoint.provider != "local" or len(prompt.messages) == 1 or short:
            return prompt
        reply, request = (message.content for message in prompt.messages[-2:])
        ending = f"\n\n# Your last reply ended\n{reply[-_FITS_ANY_CONTEXT // 4 :]}\n\n{request}"
        return _extended(replace(prompt, messages=prompt.messages[:1]), ending)

    def _was_cut(self, prompt: Prompt, reply: Reply, deadline: float) -> bool:
        """Ollama cuts a long prompt in silence. If it did, a longer one counts no more tokens."""
        read = reply.prompt_tokens or 0
        fills_a_window = min(read % CONTEXT_STEP, -read % CONTEXT_STEP) <= _STEP_TOLERANCE
        suspect = fills_a_window or read * _MOST_CHARS_PER_TOKEN < len(prompt.text)

        if self.endpoint.provider != "local" or read <= CONTEXT_STEP / 2 or not suspect:
            return False
        longer = _extended(prompt, " and so on" * 8)
        return replace(self, max_tokens=1)._send(longer, deadline)[0].prompt_tokens == read

    def _send(self, prompt: Prompt, deadline: float) -> tuple[Reply, float]:
        """One request, and the pause that the server asks for before another."""
        import openai

        seconds = max(deadline - time.monotonic(), 0.001)
        transport = openai.DefaultHttpxClient(
            follow_redirects=False, event_hooks={"request": [self._set_headers]}
        )
        with openai.OpenAI(
            api_key="set by the hook",
            base_url=self.endpoint.base_url,
            timeout=seconds,
            max_retries=0,
            http_client=transport,
        ) as client:
            outcome: Future[Any] = Future()

            def request() -> None:
                try:
                    create = client.chat.completions.with_raw_response.create
                    outcome.set_result(create(**self.body(prompt)).http_response)
                except Exception as error:
                    outcome.set_exception(error)

            # The package's timeout starts again with each byte, so it cannot hold a deadline.
            threading.Thread(target=request, daemon=True).start()
            try:
                response = outcome.result(max(deadline - time.monotonic(), 0))
            except (TimeoutError, openai.APITimeoutError):
                problem = "The model did not answer in time. Raise timeout, or use a faster model."
                return fault("timeout", problem), 0
            except openai.APIStatusError as error:
                response = error.response
            except openai.APIError:
                mend = "Check that the server is running, and LLM_BASE_URL."
                return fault("unreachable", f"Cannot reach {self.endpoint.base_url}. {mend}"), 0
            reply = read_answer(self.endpoint, response.status_code, response.text, self.max_tokens)
            return reply, asked_wait(response.headers, response.text) if reply.fault else 0

    def _set_headers(self, request: Any) -> None:
        """The package adds headers from OPENAI_ variables, which no other server may see."""
        endpoint = self.endpoint
        if not (endpoint.provider == "openai" and endpoint.is_official):
            for name in [name for name in request.headers if name.lower() not in _STANDARD_HEADERS]:
                if not name.lower().startswith("x-stainless"):
                    del request.headers[name]
        if endpoint.key:
            request.headers["Authorization"] = f"Bearer {endpoint.key}"
        if endpoint.key and endpoint.provider == "azure":
            request.headers["api-key"] = endpoint.key


def _cap_that_fits(said: str, cap: int) -> int:
    """A lower cap if the server's complaint is about it, and one can help. Otherwise the same."""
    said = _THOUSANDS_MARK.sub("", said)
    if _OVER_CONTEXT.search(said):  # the prompt and the cap must fit into the context together
        context, prompt = _CONTEXT.search(said), _PROMPT_TOKENS.search(said)
        room = int(context[1]) - int(prompt[1]) if context and prompt else cap
        lower = room if room < cap else cap // 2
        return lower if lower >= SMALLEST_CAP else cap
    if _CAP_TOO_HIGH.search(said):
        stated = [int(number) for number in _STATED_CAP.findall(said) if int(number) < cap]
        return min(stated, default=min(cap, DIALECTS["local"].cap))
    return cap


def _extended(prompt: Prompt, ending: str) -> Prompt:
    last = Message(role="user", content=prompt.messages[-1].content + ending)
    return replace(prompt, messages=(*prompt.messages[:-1], last))


def _cut(reply: Reply) -> str:
    return (
        f"The server read only {reply.prompt_tokens:,} tokens of the prompt and dropped the rest. "
        "Give it a longer context. For Ollama, stop it and start it again with "
        "`OLLAMA_CONTEXT_LENGTH=32768 ollama serve`."
    )
