"""What a reader inferred, kept for the user to see."""

from dataclasses import dataclass, field


class TableWarning(UserWarning):
    """A table was read, but something in it deserves a look."""


@dataclass
class Notes:
    """Every inference in order.

    The `notices` among them could change a result. The `doubts` among those are also warnings.
    """

    said: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def say(self, message: str) -> None:
        self.said.append(message)

    def notice(self, message: str) -> None:
        self.say(message)
        self.notices.append(message)

    def doubt(self, message: str) -> None:
        self.notice(message)
        self.doubts.append(message)
