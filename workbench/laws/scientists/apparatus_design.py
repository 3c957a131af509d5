"""Chooses the settings of an apparatus at which its readings say most about the law."""

from typing import Any

import numpy as np
import pandas as pd

from workbench.envs.law_ranges import draw_points
from workbench.envs.law_system import LawBriefing
from workbench.expressions.evaluation import Array
from workbench.laws.apparatus.search import IndirectFindings
from workbench.laws.search.findings import Findings

_DRAWS = 12
_LEAST_SHARE, _MOST_ELASTICITY = 0.2, 30.0


def informative_settings(
    briefing: LawBriefing, findings: Findings | None, count: int, rng: np.random.Generator
) -> dict[str, Array]:
    """Random settings, less those at which the readings follow the law too little, or wildly."""
    if not isinstance(findings, IndirectFindings):
        return draw_points(briefing.settings, count, rng)
    points = draw_points(briefing.settings, _DRAWS * count, rng)
    guess, settings = findings.guess, pd.DataFrame(points)
    with np.errstate(all="ignore"):
        here = findings.problem.response.table(guess.law, settings, guess.constants)
        there = findings.problem.response.table(
            lambda x: guess.law(x) * (1 + 1e-6), settings, guess.constants
        )
        floor = np.abs(here).max(axis=1, keepdims=True) / 30
        typical = np.where(np.abs(here) > floor, 30 * floor, 30 * np.abs(here))
        elasticities = np.nan_to_num(np.abs(there - here) / typical / 1e-6).max(axis=1)
    readable: Any = np.isfinite(here).all(axis=1) & here.any(axis=1)
    least = _LEAST_SHARE * min(np.quantile(elasticities, 0.9), 1)
    informative: Any = readable & (least <= elasticities) & (elasticities < _MOST_ELASTICITY)
    # A fifth are taken as they come, in case the law so far is wrong about the others.
    informative[: count // 5] = readable[: count // 5]
    order = np.lexsort((~readable, ~informative))[:count]
    return {name: values[order] for name, values in points.items()}
