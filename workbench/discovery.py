"""`discover`: hands a system to its bench, and the bench to the one loop."""

import importlib
from typing import Any

from workbench.core.environment import Environment
from workbench.core.errors import InputError
from workbench.core.ledger import LedgerLike
from workbench.core.loop import Investigation, Scientist, name_of


def investigate(world: Environment[Any], **settings: Any) -> Investigation[Any, Any]:
    """Open or resume a run without making any experiment, to drive it step by step."""
    return investigation_type(world)(world, **settings)


def discover(
    world: Environment[Any],
    scientist: str | Scientist | None = None,
    *,
    seed: int = 0,
    ledger: LedgerLike = None,
    run: str | None = None,
    **options: Any,
) -> Any:
    """Let a scientist experiment on a system until it stops, then review its answer.

    `scientist` is one of the bench's own by name, or any object with `next_experiment` and
    `hypothesis`; `options` go to the named one. Calling again with the same `ledger` and `run`
    resumes without repeating an experiment.
    """
    if scientist is None or isinstance(scientist, str):
        scientist = investigation_type(world).scientist(scientist, **options)
    elif options:
        raise InputError(f"Options apply only to a scientist chosen by name: {sorted(options)}.")
    if not isinstance(scientist, Scientist):
        raise InputError(
            "A scientist needs the methods next_experiment(state) and hypothesis(state), and "
            f"{type(scientist).__name__} lacks one."
        )
    settings = {"scientist": name_of(scientist)}
    return investigate(world, seed=seed, ledger=ledger, run=run, settings=settings).complete(
        scientist
    )


def investigation_type(world: Environment[Any]) -> type[Investigation[Any, Any]]:
    """The `INVESTIGATION` of the bench that the world names: no list of benches is kept."""
    if not isinstance(world, Environment):
        raise InputError(
            f"A {type(world).__name__} cannot be experimented on. Wrap your own functions in "
            "envs.CausalSystem or envs.LawSystem; for a table, use learn_graph or fit_law."
        )
    module = importlib.import_module(f"workbench.{world.bench}.investigation")
    found: type[Investigation[Any, Any]] = module.INVESTIGATION
    return found
