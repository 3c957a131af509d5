"""The provider for every server that speaks Chat Completions, through the `openai` package."""

import json
import re
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

from workbench.llm.calls import Message, Prompt, Reply
from workbench.llm.endpoint import Endpoint

FIRST_PAUSE_SECONDS = 0.5
CONTEXT_STEP = 512
"""Context windows are multiples of this, so a prompt of just such a length may have been cut."""
_PASSING = ("rate_limit", "server_error", "unreachable")
_HEADERS = ("host", "accept", "accept-encoding", "content-type", "content-length", "user-agent")


@dataclass(frozen=True)
class Chat:
    endpoint: Endpoint
    temperature: float | None
    max_tokens: int
    retries: int

    def complete(self, prompt: Prompt, seconds: float) -> Reply:
        """Ask, and retry passing faults, all within one deadline."""
        endpoint = self.endpoint
        if endpoint.dialect.key_variable and endpoint.is_official and not endpoint.key:
            mend = f"Set LLM_API_KEY or {endpoint.dialect.key_variable}."
            return _fault("no_key", f"There is no key for {endpoint.provider}. {mend}")
        deadline = time.monotonic() + seconds
        for attempt in range(self.retries + 1):
            reply, asked_pause = self._send(prompt, deadline)
            pause = asked_pause or FIRST_PAUSE_SECONDS * 2**attempt
            hopeless = attempt == self.retries or time.monotonic() + pause >= deadline
            if reply.fault not in _PASSING or hopeless:
                break
            time.sleep(pause)
        if self._was_cut(prompt, reply, deadline):
            problem = (
                f"The server read only {reply.prompt_tokens:,} tokens of the prompt and dropped "
                "the rest. Give it a longer context (for Ollama, OLLAMA_CONTEXT_LENGTH)."
            )
            return reply.model_copy(update={"fault": "prompt_cut", "problem": problem})
        return reply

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
        if dialect.takes_schema:
            name = re.sub(r"[^A-Za-z0-9_-]", "_", prompt.contract)[:64]
            schema = {"name": name, "strict": True, "schema": prompt.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body

    def _was_cut(self, prompt: Prompt, reply: Reply, deadline: float) -> bool:
        """Ollama cuts a long prompt in silence. If it did, a longer one counts no more tokens."""
        read = reply.prompt_tokens or 0
        near_edge = read > CONTEXT_STEP / 2 and (read + 8) % CONTEXT_STEP <= 16
        if self.endpoint.provider != "local" or not near_edge:
            return False
        last = Message(role="user", content=prompt.messages[-1].content + " and so on" * 8)
        longer = replace(prompt, messages=(*prompt.messages[:-1], last))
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
            outcome: Future[str] = Future()

            def request() -> None:
                try:
                    create = client.chat.completions.with_raw_response.create
                    outcome.set_result(create(**self.body(prompt)).text)
                except Exception as error:
                    outcome.set_exception(error)

            # The package's timeout starts again with each byte, so it cannot hold a deadline.
            threading.Thread(target=request, daemon=True).start()
            try:
                return self._read(outcome.result(max(deadline - time.monotonic(), 0))), 0
            except (TimeoutError, openai.APITimeoutError):
                problem = "The model did not answer in time. Raise timeout, or use a faster model."
                return _fault("timeout", problem), 0
            except openai.APIStatusError as error:
                pause = error.response.headers.get("retry-after", "")
                reply = self._refused(error.status_code, error.response.text)
                return reply, float(pause) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", pause) else 0
            except openai.APIError:
                mend = "Check that the server is running, and LLM_BASE_URL."
                return _fault("unreachable", f"Cannot reach {self.endpoint.base_url}. {mend}"), 0

    def _set_headers(self, request: Any) -> None:
        """The package adds headers from OPENAI_ variables, which no other server may see."""
        endpoint = self.endpoint
        if not (endpoint.provider == "openai" and endpoint.is_official):
            for name in [name for name in request.headers if name.lower() not in _HEADERS]:
                if not name.lower().startswith("x-stainless"):
                    del request.headers[name]
        if endpoint.key:
            request.headers["Authorization"] = f"Bearer {endpoint.key}"

    def _refused(self, status: int, body: str) -> Reply:
        said = self._quote(body)
        if status in (401, 403):
            source = self.endpoint.key_source
            mend = f"Check {source}." if source else "Set LLM_API_KEY."
            # Providers quote part of a wrong key, so their words are left out.
            return _fault("unauthorized", f"The server refused the key (HTTP {status}). {mend}")
        if status == 402 or (status == 429 and "insufficient_quota" in body):
            return _fault("quota", f"The account has no quota left (HTTP {status}): {said}")
        if status == 429:
            return _fault("rate_limit", f"Too many requests (HTTP 429); try later: {said}")
        if status >= 500:
            return _fault("server_error", f"The server failed (HTTP {status}); try later: {said}")
        if status == 404 or status < 400:
            mend = "Check LLM_MODEL and LLM_BASE_URL"
            return _fault("not_found", f"No such model or address (HTTP {status}). {mend}: {said}")
        return _fault("bad_request", f"The server rejected the request (HTTP {status}): {said}")

    def _quote(self, body: str) -> str:
        said = _dig(_loaded(body), "error", "message") or body
        words = " ".join(self.endpoint.masked(str(said)).split())
        return "it sent a web page." if words.startswith("<") else words[:300] or "no reason given."

    def _read(self, body: str) -> Reply:
        data = _loaded(body)
        if not isinstance(data, dict):
            what = "an HTML page" if body.lstrip().startswith("<") else "something other than JSON"
            mend = "Check LLM_BASE_URL, which usually ends in /v1, and any proxy."
            return _fault("not_an_api", f"The server sent {what}. {mend}")
        choice = _dig(data, "choices", 0)
        if not isinstance(choice, dict):
            said = self._quote(body) if "error" in data else "try again, or check LLM_MODEL."
            return _fault("no_choices", f"The server's answer holds no choices: {said}")
        text = _dig(choice, "message", "content")
        if isinstance(text, list):
            text = "".join(str(_dig(part, "text") or "") for part in text)
        text = text if isinstance(text, str) else ""
        refusal, finish = _dig(choice, "message", "refusal"), choice.get("finish_reason")
        fault = problem = ""
        if refusal or finish in ("content_filter", "refusal"):
            fault, problem = "refusal", f"The model refused: {self._quote(str(refusal or finish))}"
        elif finish == "length":
            fault = "truncated"
            problem = f"The reply was cut off at {self.max_tokens:,} tokens. Raise max_tokens."
        elif not text.strip():
            fault, problem = "empty", "The model's reply is empty. Try again, or another model."
        counts = (_dig(data, "usage", name) for name in ("prompt_tokens", "completion_tokens"))
        read, wrote = (count if type(count) is int and count > 0 else None for count in counts)
        return Reply(
            text=text, prompt_tokens=read, reply_tokens=wrote, fault=fault, problem=problem
        )


def _fault(code: str, problem: str) -> Reply:
    return Reply(fault=code, problem=problem)


def _loaded(body: str) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


def _dig(data: Any, *path: str | int) -> Any:
    try:
        for step in path:
            data = data[step]
    except (LookupError, TypeError):
        return None
    return data
