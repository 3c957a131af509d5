"""Sweeps of one input at a time, which show whether it separates from the others.

An input is swept twice over the same values, with the others held at two different settings. If
the two curves have a constant ratio, the input acts through a factor of its own; if they have a
constant difference, through a term of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workbench.core.trials import Trial
from workbench.envs.law_system import LawBriefing
from workbench.expressions.evaluation import Array
from workbench.laws.noise import measured_noise, smallest_scale
from workbench.laws.readings import Readings, unit_coordinates


@dataclass(frozen=True)
class Separability:
    names: Sequence[str]
    factors: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()

    def sentence(self) -> str:
        roles = (("factor", self.factors), ("term", self.terms))
        return " ".join(
            f"By the sweeps, each of these acts as a separate {role}: {', '.join(names)}."
            for role, names in roles
            if names
        )


def sweep_points(briefing: LawBriefing, seen: Readings, steps: int) -> dict[str, Array]:
    """Both sweeps of every input, through two well separated points that gave readings."""
    places = unit_coordinates(seen.points, briefing.inputs)
    anchors = [int(np.abs(places - share).max(axis=1).argmin()) for share in (0.25, 0.75)]
    blocks = []
    for column, span in enumerate(briefing.inputs.values()):
        for anchor in anchors:
            blocks.append(np.repeat(seen.x[:, [anchor]], steps, axis=1))
            blocks[-1][column] = span.at(np.linspace(0.03, 0.97, steps))
    return dict(zip(seen.names, np.hstack(blocks), strict=True))


def separability(briefing: LawBriefing, trials: Sequence[Trial]) -> Separability:
    """Read any paired sweeps among the trials, whoever made them."""
    names = list(briefing.inputs)
    readings = Readings.of(briefing, (trial.rows for trial in trials)).usable
    noise = measured_noise(readings.x, readings.y, smallest_scale(readings.y))
    if len(names) < 2 or noise is None:
        return Separability(names)
    allowed = 4 * noise.level + 1e-9
    factors, terms = [], []
    for column, name in enumerate(names):
        curves: dict[bytes, dict[float, float]] = {}
        for others, value, y in zip(
            np.delete(readings.x, column, axis=0).T, readings.x[column], readings.y, strict=True
        ):
            curves.setdefault(others.tobytes(), {})[value] = y
        first, second = [*sorted(curves.values(), key=len, reverse=True), {}, {}][:2]
        if len(common := sorted(first.keys() & second.keys())) < 2:
            continue
        one, other = (np.array([curve[value] for value in common]) for curve in (first, second))
        ratios, gaps = one / other, one - other
        if np.ptp(ratios) <= 2 * allowed * np.abs(ratios).mean():
            factors.append(name)
        elif np.ptp(gaps) <= allowed * np.hypot(one, other).mean():
            terms.append(name)
    return Separability(names, tuple(factors), tuple(terms))
