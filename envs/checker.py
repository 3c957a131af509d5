"""Checks that an environment keeps the contract on which the loop relies."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from workbench.core.budget import Budget, Cost
from workbench.core.environment import Environment
from workbench.core.errors import BudgetError, InputError, RefusedError
from workbench.core.records import Request, plain


def check_env(
    make: Callable[[], Environment[Any]] | Environment[Any], *, deterministic: bool = True
) -> None:
    """Raise an `InputError` that names the first broken rule. It runs a few small experiments.

    Parameters
    ----------
    make : callable or Environment
        Builds a fresh environment. Given one itself, the rules on repeatability are skipped.
    deterministic : bool
        False skips those rules too, as for an instrument.

    Examples
    --------
    >>> from workbench import envs
    >>> check_env(lambda: envs.CausalWorld(3))
    """
    system = make() if callable(make) else make
    _require(isinstance(system, Environment), "It must be an Environment, such as a CausalSystem.")
    request = system.briefing.example()
    cost, before = system.briefing.cost(request), system.spent
    first = system.perform(request)
    _require(isinstance(first, pd.DataFrame), "An experiment must return a DataFrame.")
    _require(len(first) == cost.samples, "An experiment must return the rows that it charges for.")
    _require(system.spent == before + cost, "An experiment must cost what its briefing says.")
    system.check_rows(request, first)
    try:
        plain(system.identity())
    except ValueError as error:
        raise InputError(f"This environment's identity() is not JSON: {error}.") from error
    _require_refused(system, Request(method="no such method", arguments={}), RefusedError)
    budget, system.budget = system.budget, Budget(0, 0)
    try:
        _require_refused(system, request, BudgetError)
    finally:
        system.budget = budget
    if not (deterministic and callable(make)):
        return
    twin, resumed = make(), make()
    _require(twin.identity() == system.identity(), "Equal settings must give an equal identity().")
    _require(twin.perform(request).equals(first), "Two fresh copies must give the same rows.")
    resumed.charge(request)
    _require(
        resumed.perform(request).equals(system.perform(request)),
        "Noise must depend only on the seed and the experiment's number, or a resumed run will "
        "differ from an unbroken one. For an instrument, pass deterministic=False.",
    )


def _require_refused(system: Environment[Any], request: Request, error: type[Exception]) -> None:
    before: tuple[Cost, int] = (system.spent, len(system.history))
    try:
        system.perform(request)
    except error:
        _require((system.spent, len(system.history)) == before, "A refusal must cost nothing.")
    else:
        _require(False, f"It must raise a {error.__name__} for {request.method!r} here.")


def _require(holds: bool, rule: str) -> None:
    if not holds:
        raise InputError(f"This environment breaks a rule. {rule}")
