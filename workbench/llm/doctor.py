"""`workbench doctor`: what is configured, and whether one call works."""

from collections.abc import Iterator
from typing import Literal

from workbench.core.ledger import Ledger
from workbench.core.records import Schema
from workbench.llm.calls import ModelCall
from workbench.llm.chat import Chat
from workbench.llm.contract import Contract
from workbench.llm.endpoint import setting
from workbench.llm.model import resolve_model


class Ready(Schema):
    status: Literal["ready"]


DOCTOR = Contract("doctor", 1, "This is a test of the connection. Say that you are ready.", Ready)


def examine(model: str | None = None) -> Iterator[str]:
    """Yield the findings line by line. A fault raises, after the settings have been shown."""
    mode = setting("GENERATOR_MODE") or "heuristic"
    yield f"GENERATOR_MODE: {mode}"
    for variable in ("WORKBENCH_RECORD", "WORKBENCH_REPLAY"):
        if setting(variable):
            yield f"{variable}: {setting(variable)}"
    chosen = resolve_model(model or ("llm" if setting("LLM_MODEL") else None))
    if chosen is None:
        yield "No model is chosen, so benches use their heuristics and nothing is sent anywhere."
        yield "To use one, set GENERATOR_MODE=llm, LLM_PROVIDER and LLM_MODEL."
        return
    yield f"Model: {chosen.name}"
    if isinstance(chat := chosen.provider, Chat):
        yield f"Provider: {chat.endpoint.provider} at {chat.endpoint.base_url}"
        yield f"Key: {f'from {chat.endpoint.key_source}' if chat.endpoint.key else 'none'}"
        temperature = "the provider's own" if chat.temperature is None else chat.temperature
        yield f"Temperature: {temperature}"
        yield f"A reply: at most {chat.max_tokens:,} tokens, within {chosen.timeout:g} s"
    yield f"A run: at most {chosen.max_calls} calls and {chosen.max_run_tokens:,} tokens"
    run = Ledger().start("llm", {})
    chosen.ask(DOCTOR, {}, run)
    calls = run.read(ModelCall)
    seconds, tokens = sum(call.seconds for call in calls), sum(call.tokens for call in calls)
    yield f"The model answered in {seconds:.1f} s, using {tokens} tokens."
    if mode.lower() != "llm":
        yield "Benches use their heuristics until you set GENERATOR_MODE=llm or pass model=."
