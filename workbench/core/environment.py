"""The small interface of anything that can be experimented on."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, Self, TypeVar

from workbench.core.budget import Budget, Cost
from workbench.core.errors import InputError
from workbench.core.records import Request

if TYPE_CHECKING:
    import pandas as pd


class Briefing(Protocol):
    """All that a scientist is told of a system. It holds no way back to the system itself."""

    def cost(self, request: Request) -> Cost:
        """Price a request, or raise a `RefusedError` that says why it is not allowed."""

    def describe(self, request: Request) -> str:
        """A request in a few words, for logs."""

    def example(self) -> Request:
        """A cheap request that is allowed."""


BriefingT = TypeVar("BriefingT", bound=Briefing)


class Environment(ABC, Generic[BriefingT]):
    """A system behind a budget. A refused or failed experiment costs nothing."""

    bench: ClassVar[str]
    """The folder of the bench that investigates this sort of system."""

    made_with: tuple[tuple[Any, ...], dict[str, Any]]
    """The constructor's arguments, from which `wb.reopen` makes a simulated world again."""

    def __new__(cls, *positional: Any, **named: Any) -> Self:
        made = super().__new__(cls)
        made.made_with = (positional, named)
        return made

    def __init__(self, briefing: BriefingT, budget: Budget) -> None:
        if not isinstance(budget, Budget):
            raise InputError(f"budget must be an envs.Budget(...), not {budget!r}.")
        self.briefing = briefing
        self.budget = budget
        self.spent = Cost()
        self.history: list[Request] = []

    @property
    def remaining(self) -> Budget:
        return self.budget.less(self.spent)

    def perform(self, request: Request) -> "pd.DataFrame":
        self.remaining.require(self.briefing.cost(request))
        rows = self.respond(request, len(self.history))
        self.charge(request)
        return rows

    def charge(self, request: Request) -> None:
        """Count an experiment as done. A resumed run does this for those in its ledger."""
        self.spent += self.briefing.cost(request)
        self.history.append(request)

    def check_rows(self, request: Request, rows: "pd.DataFrame") -> None:
        """For `check_env`: raise an `InputError` if the rows cannot answer the request."""

    @abstractmethod
    def respond(self, request: Request, number: int) -> "pd.DataFrame":
        """The rows for an allowed request. A simulation seeds its noise with `number`."""

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """The settings that a resumed run must find unchanged. Scientists never see them."""
