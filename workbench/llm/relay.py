"""Providers that hand the prompt to someone else: a chat model in a browser, or a coding agent."""

import sys
import time
from pathlib import Path

from workbench.core.errors import InputError
from workbench.files.text import PathLike, decode, read_text, unix_lines
from workbench.llm.calls import MAX_REPLY_CHARS, Prompt, Reply

POLL_SECONDS = 0.2
MAX_REPLY_BYTES = 4 * MAX_REPLY_CHARS


class FileRelay:
    """Writes prompt.txt into a folder, waits for reply.txt to appear there, and removes both."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).expanduser()

    def complete(self, prompt: Prompt, seconds: float) -> Reply:
        asked, answered = self.folder / "prompt.txt", self.folder / "reply.txt"
        deadline = time.monotonic() + seconds
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            # A reply that came after a timeout still counts, but only for the same prompt.
            if not asked.exists() or asked.read_bytes() != prompt.text.encode():
                if answered.exists():
                    answered.replace(self.folder / "reply.unused.txt")
                draft = asked.with_suffix(".tmp")
                draft.write_bytes(prompt.text.encode())
                draft.replace(asked)
            size = 0
            while time.monotonic() < deadline:
                before, size = size, answered.stat().st_size if answered.exists() else 0
                if size and size == before:  # it has stopped growing
                    text = read_reply(answered)
                    asked.unlink()
                    answered.unlink()
                    return Reply(text=text)
                time.sleep(POLL_SECONDS)
        except (OSError, InputError) as error:
            return Reply(fault="relay_failed", problem=f"The relay's folder failed: {error}")
        return Reply(fault="timeout", problem="No reply.txt came in time. Raise timeout.")


class AwaitingReply(Exception):
    """Pauses a run at a prompt. It is no failure, so it is no `WorkbenchError`."""

    def __init__(self, prompt: Prompt) -> None:
        super().__init__("The run is waiting for a reply.")
        self.prompt = prompt


class StepRelay:
    """Gives the one reply that it holds, then pauses the run, which resumes from its ledger."""

    def __init__(self) -> None:
        self._reply: str | None = None

    def hold(self, reply: str) -> None:
        self._reply = reply

    def complete(self, prompt: Prompt, seconds: float) -> Reply:
        text, self._reply = self._reply, None
        if text is None:
            raise AwaitingReply(prompt)
        return Reply(text=text)


def read_reply(file: PathLike) -> str:
    """A reply from a file or, given "-", from standard input."""
    if file != "-":
        return read_text(file, max_bytes=MAX_REPLY_BYTES)
    return unix_lines(decode(sys.stdin.buffer.read(MAX_REPLY_BYTES + 4), "The reply")[0])


def news(before: str, after: str) -> str:
    """The part of a prompt from its first line that differs from the prompt before."""
    old, new = before.split("\n"), after.split("\n")
    same = next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), len(old))
    return "\n".join(new[same:]).strip()
