"""The one model client: limits, repairs and records around any provider."""

import math
import time
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self, TypeAlias

from workbench.core.errors import InputError, require_choice, require_count
from workbench.core.text import counted, storable
from workbench.files.text import PathLike
from workbench.ledger.ledger import Ledger, Run
from workbench.llm.calls import (
    Message,
    ModelCall,
    ModelError,
    Prompt,
    Provider,
    Reply,
    count_tokens,
    estimate_tokens,
    usage,
)
from workbench.llm.chat import Chat
from workbench.llm.contract import Choices, Contract, InvalidReplyError, SchemaT, repair_request
from workbench.llm.endpoint import PROVIDERS, find_endpoint, setting
from workbench.llm.recording import (
    ANONYMOUS,
    Recorded,
    Recording,
    scope_of,
    shared_recording,
    write_lines,
)
from workbench.llm.relay import FileRelay
from workbench.llm.scripted import Script, Scripted

ModelLike: TypeAlias = "Model | str | None"
RELAY_TIMEOUT_SECONDS = 3600.0
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


class Model:
    """A language model and the limits on its use. What is left out comes from LLM_ variables.

    Parameters
    ----------
    name, provider
        The provider's name for the model, and "openai", "anthropic", "azure", "gemini",
        "openrouter", "hosted", "local" (or "ollama") or any `Provider`.
    base_url, api_key, temperature
        A known service's base URL also tells the provider.
    max_tokens : int, optional
        The cap on one reply, reasoning included.
    reasoning_effort : str, optional
        "none", "minimal", "low", "medium", "high", "xhigh" or "max". By default none is sent.
    timeout, retries, repairs
        One deadline, in seconds, for a question with its retries and its requests to repair.
    max_calls, max_run_tokens, max_prompt_chars : int
        The first two hold for a whole run, resumed or not.

    Examples
    --------
    >>> Model("qwen3:8b", provider="ollama", reasoning_effort="low")
    <Model qwen3:8b>
    """

    def __init__(
        self,
        name: str | None = None,
        *,
        provider: str | Provider | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        temperature: float | None = None,
        max_tokens: int | None = None,
        reasoning_effort: str | None = None,
        timeout: float | None = None,
        retries: int = 2,
        repairs: int = 2,
        max_calls: int = 200,
        max_run_tokens: int = 2_000_000,
        max_prompt_chars: int = 200_000,
    ) -> None:
        self.timeout = _number("timeout", timeout, 0.001, 86_400) or 300.0
        self.repairs = require_count("repairs", repairs, 0, 10)
        self.max_calls = require_count("max_calls", max_calls)
        self.max_run_tokens = require_count("max_run_tokens", max_run_tokens)
        self.max_prompt_chars = require_count("max_prompt_chars", max_prompt_chars, 1)
        self.ambient = False
        self.provider: Provider
        if isinstance(provider, Provider):
            self.provider, self.name = provider, name or type(provider).__name__.lower()
            return
        endpoint = find_endpoint(provider, name, base_url, api_key)
        replay = _ambient_recording()
        self.name = endpoint.name or (replay.model if replay else "")
        if not self.name:
            raise InputError(
                "No model is chosen. Set LLM_PROVIDER and LLM_MODEL, or pass "
                'model="provider:name". To play without a key, see `workbench relay`.'
            )
        cap = _number("max_tokens", max_tokens, 1, 10_000_000)
        effort = reasoning_effort or setting("LLM_REASONING_EFFORT").lower()
        if effort:
            require_choice("reasoning_effort", effort, EFFORTS)
        self.provider = Chat(
            endpoint,
            _number("temperature", temperature, 0, 2),
            int(cap or endpoint.dialect.cap),
            require_count("retries", retries, 0, 10),
            effort,
            own_cap=cap is not None,
        )
        for message in self.provider.ignored:
            warnings.warn(message, stacklevel=2)

    @classmethod
    def scripted(cls, script: Script, name: str = "scripted", **limits: Any) -> Self:
        """Replies given beforehand, or by a function of the `Prompt`."""
        return cls(name, provider=Scripted(script), **limits)

    @classmethod
    def replay(cls, path: PathLike, **limits: Any) -> Self:
        """Replies from a recording, under the name of the model that gave them."""
        recording = Recording(path)
        return cls(recording.model, provider=recording, **limits)

    @classmethod
    def relay(cls, folder: PathLike, name: str = "relay", **limits: Any) -> Self:
        """Prompts go to prompt.txt in `folder`, and replies are awaited in reply.txt."""
        limits.setdefault("timeout", RELAY_TIMEOUT_SECONDS)
        return cls(name, provider=FileRelay(folder), **limits)

    def __repr__(self) -> str:
        return f"<Model {self.name}>"

    def ask(
        self,
        contract: Contract[SchemaT],
        values: Mapping[str, Any],
        run: Run | None = None,
        choices: Choices | None = None,
    ) -> SchemaT:
        """Fill a contract and return the validated reply, or audit and raise a `ModelError`."""
        run = run or Ledger().start(ANONYMOUS, {})
        try:
            return self._converse(contract, contract.prompt(values, choices), run)
        except ModelError as error:
            subject = {"contract": contract.name, "version": contract.version, "model": self.name}
            run.audit("failed", error.code, str(error), subject)
            raise

    def _converse(self, contract: Contract[SchemaT], prompt: Prompt, run: Run) -> SchemaT:
        deadline = time.monotonic() + self.timeout
        prompt = self._resumed(prompt, run)
        while True:
            self._require_room(prompt, run)
            started = time.monotonic()
            reply = self._complete(prompt, deadline - started, run)
            seconds = time.monotonic() - started
            if reply.fault:
                self._record(run, prompt, reply, seconds, reply.fault, reply.problem)
                raise ModelError(reply.fault, reply.problem)
            try:
                answer = contract.parse(reply.text)
            except InvalidReplyError as error:
                self._record(run, prompt, reply, seconds, "invalid", str(error))
                if len(prompt.messages) // 2 >= self.repairs:
                    raise ModelError(
                        "invalid_reply",
                        "The model's reply was still invalid after "
                        f"{counted(self.repairs, 'request')} to repair it: {error}",
                    ) from error
                more = repair_request(reply.text, str(error))
                prompt = replace(prompt, messages=prompt.messages + more)
                continue
            self._record(run, prompt, reply, seconds, "ok")
            if len(prompt.messages) > 1:
                run.audit("repaired", "invalid_reply", "The model mended an invalid reply.")
            return answer

    def _resumed(self, prompt: Prompt, run: Run) -> Prompt:
        """Carry on with a repair that was under way when the run was paused."""
        if last := run.last(ModelCall):
            unfinished = last.outcome == "invalid" and len(last.messages) // 2 < self.repairs
            if unfinished and last.messages[:1] == prompt.messages:
                more = repair_request(last.reply.text, last.problem)
                return replace(prompt, messages=last.messages + more)
        return prompt

    def _require_room(self, prompt: Prompt, run: Run) -> None:
        used, text = usage(run), prompt.text
        if len(text) > self.max_prompt_chars:
            raise ModelError(
                "prompt_too_long",
                f"The prompt has {len(text):,} characters and the limit is "
                f"{self.max_prompt_chars:,}, so it was not sent. Raise max_prompt_chars.",
            )
        if used.calls >= self.max_calls:
            raise ModelError(
                "call_limit", f"This run has made its {self.max_calls} calls. Raise max_calls."
            )
        if used.tokens + estimate_tokens(text) > self.max_run_tokens:
            raise ModelError(
                "token_limit",
                f"This run has used {used.tokens:,} tokens, and another prompt would pass its "
                f"limit of {self.max_run_tokens:,}. Raise max_run_tokens.",
            )

    def _complete(self, prompt: Prompt, seconds: float, run: Run) -> Reply:
        provider = self.provider
        if not isinstance(provider, Recording):
            provider = _ambient_recording() or provider
        if isinstance(provider, Recording):
            return provider.replay(prompt, run)
        for message in provider.ignored if isinstance(provider, Chat) else ():
            run.audit("notice", "setting_ignored", message)
        reply = provider.complete(prompt, seconds)
        cleaned = {"text": self._clean(reply.text), "problem": self._clean(reply.problem)}
        return reply.model_copy(update=cleaned)

    def _clean(self, text: str) -> str:
        chat = self.provider
        return storable(chat.endpoint.masked(text) if isinstance(chat, Chat) else text)

    def _record(
        self,
        run: Run,
        prompt: Prompt,
        reply: Reply,
        seconds: float,
        outcome: str,
        problem: str = "",
    ) -> None:
        call = ModelCall(
            contract=prompt.contract,
            version=prompt.version,
            model=self.name,
            key=prompt.key,
            inputs=prompt.inputs,
            messages=tuple(
                Message(role=m.role, content=self._clean(m.content)) for m in prompt.messages
            ),
            reply=reply,
            outcome=outcome,
            problem=problem,
            tokens=count_tokens(prompt, reply),
            seconds=round(seconds, 3),
        )
        run.write(call)
        path = setting("WORKBENCH_RECORD")
        if path and path != setting("WORKBENCH_REPLAY"):
            write_lines(path, [Recorded.of(call, scope_of(run), self.ambient)], "ab")


def resolve_model(model: ModelLike = None) -> Model | None:
    """Read an entry point's `model=`. None comes back where the heuristic is to be used.

    It takes a `Model`, "provider:name", a bare name, "replay:FILE", "relay:FOLDER", "llm" (the
    model that the environment describes), "heuristic", or nothing, when GENERATOR_MODE decides.

    Parameters
    ----------
    model : Model or str, optional

    Returns
    -------
    Model or None

    Examples
    --------
    >>> resolve_model("local:qwen3:8b"), resolve_model("heuristic")
    (<Model qwen3:8b>, None)
    """
    if isinstance(model, Model):
        return model
    if not isinstance(model, str | None):
        kind = type(model).__name__
        raise InputError(f'model must be an llm.Model or "provider:name", not a {kind}.')
    if not model:
        return _ambient_model()
    if model in ("heuristic", "llm"):
        return Model() if model == "llm" else None
    prefix, _, rest = model.partition(":")
    if rest and prefix in ("replay", "relay"):
        return Model.replay(rest) if prefix == "replay" else Model.relay(rest)
    if prefix in PROVIDERS:
        return Model(rest, provider=prefix)
    if rest and not (setting("LLM_PROVIDER") or setting("LLM_BASE_URL")):
        # A misspelt provider must not send the prompt to the default one.
        require_choice("provider", prefix, [*PROVIDERS, "replay", "relay"])
    return Model(model)


def require_model(model: ModelLike = None) -> Model:
    """As `resolve_model`, for work that has no heuristic.

    Parameters
    ----------
    model : Model or str, optional
        By default, the one that the LLM_ variables describe.

    Returns
    -------
    Model

    Examples
    --------
    >>> require_model("local:qwen3:8b")
    <Model qwen3:8b>
    """
    if resolved := resolve_model(model or "llm"):
        return resolved
    raise InputError("This needs a language model. It has no heuristic.")


def _ambient_model() -> Model | None:
    replay = _ambient_recording()
    if replay:  # what was recorded decides, whatever this machine's settings are
        names = (call.model for call in replay.calls if call.ambient)
        if name := next(names, None):
            return Model(name, provider=replay)
    mode = setting("GENERATOR_MODE").lower() or "heuristic"
    require_choice("GENERATOR_MODE", mode, ("heuristic", "llm"))
    if mode == "heuristic":
        return None
    model = Model()
    model.ambient = True
    return model


def _ambient_recording() -> Recording | None:
    path = setting("WORKBENCH_REPLAY")
    return shared_recording(path) if path else None


def _number(name: str, given: float | None, low: float, high: float) -> float | None:
    """An argument, or else its LLM_ variable, or else None."""
    variable = f"LLM_{name.upper()}"
    value = setting(variable) if given is None else given
    if value == "":
        return None
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not low <= number <= high:
        what = variable if given is None else name
        raise InputError(f"{what} must be a number from {low} to {high:,}, not {value!r}.")
    return number
