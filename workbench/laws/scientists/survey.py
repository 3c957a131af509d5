"""What the search makes of a run's measurements. Each step builds on the one before it.

It is a function of the trials alone, so a resumed run equals an unbroken one. Results are
remembered, because the scientist, the reviewer and the Lab all ask for the same ones.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from workbench.core.trials import Trial
from workbench.envs.law_system import LawBriefing
from workbench.laws.apparatus.search import search_through
from workbench.laws.readings import Readings
from workbench.laws.search.findings import Findings
from workbench.laws.search.problem import Problem
from workbench.laws.search.regression import regress

SCIENTIST = "bayes"
REVIEWER = "reviewer"
FEWEST_READINGS = 3
_FEWEST_INSIDE = 20
_LONGEST_CHAIN = 100
"""After so many trials each search starts afresh, which bounds the depth of recursion."""
_ONE_BLOCK = 35
"""About the description length of a power law times one block."""
_STILL_FITS = 1.15
"""A law predicted new readings if they raise its error by less than this factor."""


@dataclass(frozen=True)
class _Request:
    briefing: LawBriefing = field(compare=False)
    trials: tuple[Trial, ...] = field(compare=False)
    effort: float
    key: tuple[object, ...]


def survey(briefing: LawBriefing, trials: Sequence[Trial], effort: float = 1.0) -> Findings | None:
    """None while there are too few usable readings."""
    made = (trial.evidence + trial.by for trial in trials)
    key = (briefing.apparatus, json.dumps(briefing.identity()), *made)
    return _survey(_Request(briefing, tuple(trials), effort, key))


@lru_cache(maxsize=64)
def _survey(request: _Request) -> Findings | None:
    briefing, trials, effort = request.briefing, request.trials, request.effort
    readings = Readings.of(briefing, (trial.rows for trial in trials)).usable
    if len(readings) < FEWEST_READINGS:
        return None
    builds_on = trials[-1].by in (SCIENTIST, REVIEWER) and len(trials) < _LONGEST_CHAIN
    before = survey(briefing, trials[:-1], effort) if builds_on else None
    if before and before.confined:
        readings = readings[readings.inside(briefing.inputs)]
    share = _share_of_effort(before, trials)
    if briefing.apparatus:
        return search_through(briefing, readings, share * effort, before)
    starts = [fit.form for fit in before.fits] if before else []
    patience = _patience(before, readings, trials)
    found = regress(readings, effort=share * effort, starts=starts, patience=patience)
    if before and before.confined:
        return replace(found, confined=True)
    inner = readings[readings.inside(briefing.inputs)]
    newly_unsettled = not found.settled and (before is None or before.settled)
    if newly_unsettled and _FEWEST_INSIDE <= len(inner) < len(readings):
        starts = starts or [fit.form for fit in found.fits]
        narrower = regress(inner, effort=0.3 * effort, starts=starts)
        if narrower.settled:
            return replace(narrower, confined=True)
    return found


def _share_of_effort(before: Findings | None, trials: Sequence[Trial]) -> float:
    """The scientist's first search is a brief look, and its second the one long search."""
    if before is None:
        return 0.1 if trials[-1].by == SCIENTIST else 1.0
    if len(trials) == 2 and trials[-1].by == SCIENTIST:
        return 1.0
    return 0.5 if before.settled else 0.1


def _patience(before: Findings | None, readings: Readings, trials: Sequence[Trial]) -> int:
    """A law that predicted the new readings needs little more searching; one that did not, does."""
    if before is None:
        return 1 if trials[-1].by == SCIENTIST else 8
    if len(trials) == 2 and trials[-1].by == SCIENTIST:
        return 6 if len(before.best.form) > 1 or before.best.cost > _ONE_BLOCK else 2
    refitted = Problem(readings.x, readings.y, before.problem.scale).fit(before.best.form)
    if not refitted.error < _STILL_FITS * before.best.error:
        return 6
    return 0 if trials[-1].by == REVIEWER else 1
