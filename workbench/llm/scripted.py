"""A provider whose replies are given beforehand, for tests and demonstrations."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from workbench.core.records import plain
from workbench.llm.calls import Prompt, Reply

Script = Iterable[Any] | Callable[[Prompt], Any]


class Scripted:
    """Replies in order, or a function of the prompt. Each is text, a `Reply` or a JSON value."""

    def __init__(self, script: Script) -> None:
        self.prompts: list[Prompt] = []
        self._script = script if callable(script) else iter(script)

    def complete(self, prompt: Prompt, seconds: float) -> Reply:
        self.prompts.append(prompt)
        ended = Reply(fault="script_ended", problem="The script has no replies left.")
        reply = self._script(prompt) if callable(self._script) else next(self._script, ended)
        if isinstance(reply, Reply):
            return reply
        return Reply(text=reply if isinstance(reply, str) else json.dumps(plain(reply)))
