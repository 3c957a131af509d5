"""The one loop: experiment, hypothesis, review. It knows nothing of graphs or equations."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar, runtime_checkable

import numpy as np
import pandas as pd

from workbench.core.budget import Budget, Cost
from workbench.core.environment import Briefing, Environment
from workbench.core.errors import (
    BudgetError,
    InputError,
    LedgerError,
    WorkbenchError,
    require_choice,
    require_count,
)
from workbench.core.hypothesis import Claim, Hypothesis
from workbench.core.inquiry import Inquiry
from workbench.core.progress import progress
from workbench.core.records import BudgetSet, Judgement, Proposal, Request, Verdict
from workbench.core.trials import Trial, TrialLog
from workbench.ledger.calls import record_world
from workbench.ledger.ledger import Ledger, LedgerLike, Run

ClaimT = TypeVar("ClaimT", bound=Claim)
BriefingT = TypeVar("BriefingT", bound=Briefing)
MAX_EXPERIMENTS = 10_000
"""Ends a run whose budget is unlimited and whose scientist never stops."""


@dataclass(frozen=True)
class Plan:
    """The experiment that a scientist wants next, and why.

    Parameters
    ----------
    request : Request
        Such as `envs.observe(50)`.
    why : str
        The reason, which goes into the run's log.

    Examples
    --------
    >>> from workbench import envs
    >>> Plan(envs.observe(50), "Get a baseline.").why
    'Get a baseline.'
    """

    request: Request
    why: str = ""


@dataclass(frozen=True, eq=False)
class State(Generic[BriefingT]):
    """All that a scientist or a reviewer sees.

    Attributes
    ----------
    briefing : Briefing
        The system's variables and their bounds. It has no way to the system or its truth.
    trials : tuple of Trial
        The experiments so far, each with its `request` and `rows`.
    budget, remaining : Budget
        What was allowed, and what is left.
    seed : int

    Examples
    --------
    >>> import workbench as wb
    >>> run = wb.investigate(wb.envs.CausalWorld(3, budget=wb.envs.Budget(3, 60)))
    >>> _ = run.perform(wb.envs.observe(10))
    >>> len(run.state.trials), run.state.remaining.samples
    (1, 50)
    """

    briefing: BriefingT
    trials: tuple[Trial, ...]
    budget: Budget
    remaining: Budget
    seed: int

    def rng(self) -> np.random.Generator:
        """Random numbers for this step, the same in a resumed run as in an unbroken one."""
        return np.random.default_rng([self.seed, len(self.trials)])


@runtime_checkable
class Scientist(Protocol):
    """Two methods of the state, so that a run can stop and resume between any two steps.

    An optional `name` labels its records, and an optional `join(run)` is called before its
    first step, for a scientist that keeps records of its own.

    Methods
    -------
    next_experiment(state)
        The next experiment, or None to stop.
    hypothesis(state)
        The best answer so far.

    Examples
    --------
    >>> import workbench as wb
    >>> class Watcher:
    ...     def next_experiment(self, state):
    ...         return None if state.trials else wb.envs.observe(50)
    ...
    ...     def hypothesis(self, state):
    ...         return [("Gene_A", "Gene_B")]
    >>> list(wb.discover(wb.envs.CausalWorld(3), Watcher()).graph.edges)
    [('Gene_A', 'Gene_B')]
    """

    def next_experiment(self, state: State[Any]) -> Plan | Request | None:
        """The next experiment, or None to stop."""

    def hypothesis(self, state: State[Any]) -> Any:
        """The best answer so far: a `Hypothesis`, anything the bench reads as a claim, or None."""


def name_of(scientist: Scientist) -> str:
    return str(getattr(scientist, "name", type(scientist).__name__))


class Investigation(Inquiry[ClaimT], Generic[ClaimT, BriefingT]):
    """An inquiry that gathers its own evidence. Opening a named run again resumes it."""

    needs_citations = False
    scientists: ClassVar[Mapping[str, Callable[..., Scientist]]]
    """The bench's own scientists by name. The first is the default."""

    def __init__(
        self,
        environment: Environment[BriefingT],
        *,
        seed: int = 0,
        ledger: LedgerLike = None,
        run: str | Run | None = None,
        settings: dict[str, Any] | None = None,
    ) -> None:
        self.seed = require_count("seed", seed)
        parameters = {
            **environment.identity(),
            "budget": asdict(environment.budget),
            "scientist_seed": self.seed,
            **(settings or {}),
        }
        if not isinstance(run, Run):
            free = ("budget",) if settings else ("budget", "scientist")
            run = Ledger.open(ledger).start(environment.bench, parameters, run, free=free)
            if run.begun is None:
                record_world(run, environment)
        super().__init__(run)
        self._log = TrialLog(run, environment)
        self.trials = self._log.trials
        self.caveats: list[str] = []
        """Notices about this opening of the run, which are not recorded."""
        self._joined: list[Scientist] = []

    # What a bench overrides, besides `check` and `assess`

    def as_claim(self, answer: Any) -> ClaimT:
        """Read a scientist's answer, such as a graph or an expression, as a claim."""
        raise NotImplementedError

    # The loop

    @classmethod
    def scientist(cls, name: str | None = None, **options: Any) -> Scientist:
        """Make one of the bench's own scientists."""
        name = next(iter(cls.scientists)) if name is None else name
        require_choice("scientist", name, cls.scientists)
        make = cls.scientists[name]
        try:
            inspect.signature(make).bind(**options)
        except TypeError as error:
            raise InputError(f"The scientist {name!r} {error}.") from error
        return make(**options)

    @property
    def environment(self) -> Environment[BriefingT]:
        return self._log.system

    @property
    def state(self) -> State[BriefingT]:
        system = self.environment
        return State(
            system.briefing, tuple(self.trials), system.budget, system.remaining, self.seed
        )

    @property
    def spent(self) -> Cost:
        """What the run has paid, for interrupted experiments too."""
        return self.spent_by(len(self.trials) + 1)

    @property
    def notices(self) -> list[str]:
        return [*super().notices, *self.caveats]

    def spent_by(self, experiments: int) -> Cost:
        price = self.environment.briefing.cost
        return sum(map(price, self._log.requests(experiments)), Cost())

    @property
    def history(self) -> list[tuple[int, Hypothesis[ClaimT]]]:
        """Each hypothesis put forward, with the number of experiments made by then."""
        by_id = {member.id: member for member in self.hypotheses}
        return [(p.after_experiments, by_id[p.hypothesis]) for p in self.run.read(Proposal)]

    @property
    def hypothesis(self) -> Hypothesis[ClaimT] | None:
        """The latest hypothesis."""
        proposal = self.run.last(Proposal)
        return self.ledger.hypotheses([proposal.hypothesis])[0] if proposal else None

    @property
    def verdict(self) -> Verdict:
        return latest.verdict if (latest := self.hypothesis) else Verdict.INCONCLUSIVE

    @property
    def reason(self) -> str:
        return latest.reason if (latest := self.hypothesis) else "No hypothesis was proposed."

    @property
    def log(self) -> pd.DataFrame:
        """One row for each experiment."""
        describe = self.environment.briefing.describe
        return pd.DataFrame(
            [(describe(t.request), len(t.rows), t.by, t.why) for t in self.trials],
            columns=["experiment", "rows", "by", "why"],
            index=pd.RangeIndex(1, len(self.trials) + 1, name="step"),
        )

    def cite(self, claim: ClaimT) -> tuple[str, ...]:
        return tuple(dict.fromkeys(trial.evidence for trial in self.trials))

    def record(self, hypothesis: Hypothesis[ClaimT]) -> None:
        proposal = Proposal(hypothesis=hypothesis.id, after_experiments=len(self.trials))
        if proposal != self.run.last(Proposal):
            self.run.write(hypothesis.stored(), proposal)

    def perform(self, request: Request, *, by: str = "person", why: str = "") -> Trial:
        """Run one experiment. It is recorded as begun before the system is called.

        Parameters
        ----------
        request : Request
            Such as `envs.observe(10)`. A refusal is audited, costs nothing, and raises.
        by, why : str
            Who chose it and why, for the log.

        Returns
        -------
        Trial
            Its rows are in the ledger by then. If they cannot be, an `UnsavedError` has them.
        """
        return self._log.perform(request, by, why)

    def follow(self) -> None:
        """Read the experiments that another process or widget has added to this run."""
        self._log.follow()

    def raise_budget(self, budget: Budget | None = None, **totals: int | None) -> Self:
        """Allow the run more, after which `complete` goes on with it.

        Parameters
        ----------
        budget : Budget, optional
            The new totals, which count what is already spent.
        **totals
            Or `interventions=` and `samples=`. One left out stays as it is; None lifts it.

        Returns
        -------
        self

        Examples
        --------
        >>> import workbench as wb
        >>> run = wb.investigate(wb.envs.CausalWorld(3, budget=wb.envs.Budget(3, 60)))
        >>> run.raise_budget(samples=100).state.remaining
        Budget(interventions=3, samples=100)
        """
        if not isinstance(budget, Budget | None):
            raise InputError(f"budget must be an envs.Budget(...), not {budget!r}.")
        with self._log.held():
            old = self.environment.budget
            for name in totals:
                require_choice("part of a budget", name, asdict(old))
            new = replace(budget or old, **totals)
            if old.exceeds(new):
                raise InputError(
                    f"That would lower the budget from {old.in_words()} to {new.in_words()}. "
                    "Give the new totals, with what is already spent."
                )
            if new != old:
                self._log.set_budget(new)
        return self

    def step(self, scientist: Scientist) -> bool:
        """Let a scientist make one experiment and update its answer. False once it stops."""
        with self._log.held():
            self._welcome(scientist)
            wanted = scientist.next_experiment(self.state)
            if wanted is None:
                return False
            plan = Plan(wanted) if isinstance(wanted, Request) else wanted
            if not isinstance(plan, Plan):
                raise InputError(
                    f"next_experiment must return a Plan, a Request or None: {plan!r}."
                )
            self.perform(plan.request, by=name_of(scientist), why=plan.why)
            self.consult(scientist)
        return True

    def consult(self, scientist: Scientist) -> Hypothesis[ClaimT] | None:
        """Record a scientist's best answer to the evidence so far."""
        self._welcome(scientist)
        answer = scientist.hypothesis(self.state)
        if answer is None:
            return None
        if not isinstance(answer, Hypothesis):
            answer = Hypothesis(self.as_claim(answer))
        proposal = replace(
            answer,
            citations=answer.citations or self.cite(answer.claim),
            proposer=answer.proposer or name_of(scientist),
        )
        hypothesis = self.screen(proposal)
        self.record(hypothesis)
        return hypothesis

    def complete(self, scientist: Scientist | str | None = None) -> Self:
        """Step until the scientist stops, then review its answer. A failure keeps what was done.

        Parameters
        ----------
        scientist : Scientist or str, optional
            By default the bench's own that began the run, with its default options.

        Returns
        -------
        self
            At once, if it has been reviewed and its budget has not changed since.
        """
        if self.finished:
            self.follow()
            return self
        if scientist is None or isinstance(scientist, str):
            scientist = self.scientist(scientist or self.run.started.parameters.get("scientist"))
        with self._log.held():
            try:
                if not self.finished:  # another process may have done it meanwhile
                    self._go_on(scientist)
            except WorkbenchError as error:
                with suppress(LedgerError):  # which must not hide the first error
                    self.run.audit("failed", "run_failed", str(error))
                raise
        return self

    @property
    def finished(self) -> bool:
        """Whether its answer has been reviewed, and its budget has not changed since."""
        if (budget := self.run.last(BudgetSet)) and not budget.used:
            return False
        proposal = self.run.last(Proposal)
        return bool(proposal and self.ledger.latest(Judgement, [proposal.hypothesis]))

    def _go_on(self, scientist: Scientist) -> None:
        self._mind_earlier_spending()
        if self.trials:  # the last run may have died between an experiment and its answer
            self.consult(scientist)
        with progress("Experiments", self.environment.budget.samples, "rows") as advance:
            advance(self.spent.samples)
            while len(self.trials) < MAX_EXPERIMENTS and self.step(scientist):
                advance(len(self.trials[-1].rows))
        if final := self.consult(scientist):
            self.test(final)
        if event := self.run.last(BudgetSet):
            self.run.write(event.model_copy(update={"used": True}))

    def _mind_earlier_spending(self) -> None:
        """A system keeps its budget from one run to the next, as when a cell is run again."""
        system = self.environment
        elsewhere = system.spent.samples - self.spent.samples
        if elsewhere > 0 and system.budget != Budget():
            told = f"{elsewhere:,} rows of this system's budget were spent outside this run."
            if not self.trials and system.remaining.samples == 0:
                raise BudgetError(f"{told} None are left. Make the system anew.")
            self.run.audit("notice", "budget_used", told)

    def _welcome(self, scientist: Scientist) -> None:
        join: Callable[[Run], None] | None = getattr(scientist, "join", None)
        if join and not any(scientist is known for known in self._joined):
            self._joined.append(scientist)
            join(self.run)
