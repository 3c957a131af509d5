"""`Lab`: the person is the scientist. This is the part that every bench's panel shares."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, Self

from workbench.benches import BENCHES, load
from workbench.core.budget import Budget
from workbench.core.environment import Environment
from workbench.core.errors import InputError, require_choice
from workbench.core.loop import Scientist
from workbench.core.records import Request, content_id
from workbench.core.trials import Trial
from workbench.discovery import investigate, investigation_type
from workbench.ledger.ledger import LedgerLike
from workbench.widgets.view import View, action

_TOLD = ("interrupted", "budget_changed")


class Lab(View):
    """Experiment on a world, or on your own system, by hand.

    `Lab(world)` makes the subclass that `workbench/benches.py` lists for the world's bench.

    Parameters
    ----------
    world : Environment
        A simulated world, or your own system.
    scientists : mapping, optional
        Your own, by name, beside those that can be asked to take a step.
    seed : int
        Seeds the scientists' choices.
    ledger, name : optional
        A file to save in, and the run's name there. By default the name is made from the world's
        settings and budget. With a name, a world with a larger budget goes on with the same run.

    Examples
    --------
    >>> from workbench import envs
    >>> Lab(envs.CausalWorld(3)).experiment(rows=5).shape
    (5, 3)
    """

    def __new__(cls, world: Environment[Any], **_: Any) -> Self:
        panel = cls
        if cls is Lab:
            investigation_type(world)  # refuses what cannot be experimented on
            if not BENCHES[world.bench].lab:
                raise InputError(f"The {world.bench} bench has no Lab. Use wb.discover(world).")
            panel = load(BENCHES[world.bench].lab)
        made: Self = super().__new__(panel)
        return made

    def __init__(
        self,
        world: Environment[Any],
        *,
        scientists: Mapping[str, Scientist] | None = None,
        seed: int = 0,
        ledger: LedgerLike = None,
        name: str | None = None,
    ) -> None:
        self.world = world
        name = name or f"lab-{content_id([world.identity(), asdict(world.budget), seed])}"
        self.investigation: Any = investigate(world, seed=seed, ledger=ledger, run=name)
        self.run = self.investigation.run
        self._scientists = dict(scientists or {})
        self._names = list(dict.fromkeys([*self.investigation.scientists, *self._scientists]))
        super().__init__(self.run, self.prepare())

    # What a panel overrides, besides extending `describe` and giving a `picture`

    def prepare(self) -> dict[str, View]:
        """Set the panel up, and return any widgets that it embeds, by name."""
        return {}

    @property
    def finished(self) -> bool:
        """Whether the answer has been shown, after which no experiment is fair."""
        return False

    # What every panel shares

    def perform(self, request: Request, why: str = "") -> Trial:
        self.require_open()
        trial: Trial = self.investigation.perform(request, why=why)
        self.record("experiment", trial=len(self.investigation.trials) - 1)
        self.refresh()
        return trial

    @action("The scientist is thinking")
    def step(self, scientist: str | None = None) -> bool:
        """Let a scientist choose and run one experiment. False if it wants no more."""
        self.require_open()
        name = scientist or self._names[0]
        require_choice("scientist", name, self._names)
        if name not in self._scientists:
            self._scientists[name] = self.investigation.scientist(name)
        stepped: bool = self.investigation.step(self._scientists[name])
        if not stepped:
            self.investigation.consult(self._scientists[name])
        self.record("step", scientist=name, stepped=stepped)
        self.refresh()
        return stepped

    @action()
    def raise_budget(self, budget: Budget | None = None, **totals: int | None) -> None:
        """Allow more, as in `raise_budget(samples=200)`: see `Investigation.raise_budget`."""
        self.require_open()
        self.investigation.raise_budget(budget, **totals)
        self.refresh()

    @action()
    def inspect(self, trial: int) -> None:
        """Show an earlier experiment, counting from 0."""
        require_choice("experiment", trial, range(len(self.investigation.trials)))
        self.record("inspect", trial=trial)
        self.refresh()

    @property
    def inspected(self) -> int | None:
        """The number of the experiment on show: the latest, unless another was chosen."""
        latest = self.recorded("inspect", "experiment", "step")[-1:]
        if latest and latest[0].name == "inspect":
            return int(latest[0].state["trial"])
        return len(self.investigation.trials) - 1 if self.investigation.trials else None

    def require_open(self) -> None:
        if self.finished:
            raise InputError(
                "The answer has been shown. To play again, make a new world, or give a new name."
            )

    def refresh(self) -> None:
        self.investigation.follow()  # another Lab or process may be driving the same run
        super().refresh()

    def opening_notices(self) -> list[str]:
        told = [a.message for a in self.investigation.audit if a.code in _TOLD]
        return [*super().opening_notices(), *dict.fromkeys(told)]

    def describe(self) -> dict[str, Any]:
        last = self.recorded("experiment", "step")[-1:]
        declined = last and last[0].state.get("stepped") is False
        return {
            "budget": asdict(self.world.budget),
            "spent": asdict(self.world.spent),
            "scientists": self._names,
            "declined": last[0].state["scientist"] if declined else None,
            "log": self.investigation.log.to_dict("records"),
            "inspected": self.inspected,
            "finished": self.finished,
        }

    def summary(self) -> str:
        return f"{len(self.investigation.trials)} experiments, {self.world.spent.samples} rows"
