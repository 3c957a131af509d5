"""Describes a system that is not at hand."""

from collections.abc import Callable
from typing import Any

from workbench.envs.apparatus import Apparatus
from workbench.envs.law_ranges import Span
from workbench.envs.law_system import LawBriefing, LawSystem
from workbench.ledger.ledger import Run


def stand_in(run: Run, refuse: Callable[..., Any]) -> LawSystem:
    """A system with the run's inputs and limits, whose function is `refuse`."""
    system = LawSystem(refuse, {"x": (0, 1)})
    settings = run.started.parameters
    ranges = {
        name: {n: Span(**span) for n, span in settings[name].items()}
        for name in ("inputs", "limits")
    }
    constants = settings.get("unknown_constants")
    apparatus = None if constants is None else Apparatus(refuse, constants, "")
    system.briefing = LawBriefing(
        ranges["inputs"], ranges["limits"], settings["target"], settings["units"], apparatus
    )
    return system
