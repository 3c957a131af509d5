"""The scientists that need no model: one that designs its measurements, and one that does not."""

import math
import numbers
from typing import Any

import numpy as np

from workbench.core.errors import InputError
from workbench.core.hypothesis import Hypothesis
from workbench.core.loop import Plan, State
from workbench.envs.law_ranges import Ranges, draw_points, points_at
from workbench.envs.law_system import DEFAULT_SAMPLES, LawBriefing, measure
from workbench.expressions.evaluation import Array
from workbench.expressions.writing import format_expression
from workbench.laws.claim import LawClaim
from workbench.laws.readings import Readings, unit_coordinates
from workbench.laws.scientists.apparatus_design import informative_settings
from workbench.laws.scientists.survey import REVIEWER, SCIENTIST, survey
from workbench.laws.scientists.sweeps import separability, sweep_points
from workbench.laws.search.findings import Findings
from workbench.laws.search.problem import Problem, Tape, predict

MOST_SAMPLES = 1_000
"""A larger budget is left unspent: the law's form is settled long before."""
FRESH_POINTS = 28
"""The most measurements that one review takes from the budget."""
ROUNDS = 3


def require_effort(effort: object) -> float:
    if not (isinstance(effort, numbers.Real) and 0.01 <= float(effort) <= 100):
        raise InputError(f"effort must be a number from 0.01 to 100, not {effort!r}.")
    return float(effort)


def reviewer_share(samples: int) -> int:
    """How many of a budget's measurements to leave for the test on fresh points."""
    return min(max(samples // 7, min(8, samples // 3)), FRESH_POINTS)


class RandomScientist:
    """Spreads all its measurements over the wanted range at once: the baseline for design."""

    name = "random"

    def __init__(self, effort: float = 1.0) -> None:
        self.effort = require_effort(effort)

    def next_experiment(self, state: State[LawBriefing]) -> Plan | None:
        _, left = self._allowance(state)
        if not left or any(trial.by == self.name for trial in state.trials):
            return None
        return _cover(state, left)

    def hypothesis(self, state: State[LawBriefing]) -> Hypothesis[LawClaim] | None:
        briefing, findings = state.briefing, self._survey(state)
        if findings is None:
            return None
        kind = "raw readings" if briefing.apparatus else "readings"
        why = [f"It is the shortest description of {len(findings.sample)} {kind} that was found."]
        if not briefing.apparatus:
            why.append(separability(briefing, _own(state)).sentence())
        if findings.confined:
            why.append(
                "No law fitted beyond the wanted range too, so it rests on the readings within it."
            )
        law = findings.law(findings.best)
        shown = format_expression(law, findings.curve(law, findings.sample).digits())
        return Hypothesis(
            LawClaim.of(law, briefing.target, shown),
            rationale=" ".join(filter(None, why)),
            refuted_if="It misses fresh measurements by more than their noise.",
        )

    def _survey(self, state: State[LawBriefing]) -> Findings | None:
        return survey(state.briefing, _own(state), self.effort)

    def _allowance(self, state: State[Any]) -> tuple[int, int]:
        """The measurements that it may make in all, and those left, with the reviewer's apart."""
        used = sum(len(t.rows) for t in state.trials if t.by in (self.name, REVIEWER))
        remaining = state.remaining.samples
        whole = DEFAULT_SAMPLES if remaining is None else min(remaining + used, MOST_SAMPLES)
        total = whole - reviewer_share(whole)
        reviewed = bool(state.trials) and state.trials[-1].by == REVIEWER
        return total, 0 if reviewed else max(total - used, 0)


class DesigningScientist(RandomScientist):
    """Covers the range, sweeps each input, and then measures where its rival laws disagree."""

    name = SCIENTIST

    def next_experiment(self, state: State[LawBriefing]) -> Plan | None:
        briefing = state.briefing
        total, left = self._allowance(state)
        step = sum(trial.by == self.name for trial in state.trials)
        seen = Readings.of(briefing, (trial.rows for trial in _own(state)))
        if not left:
            return None
        if step == 0:
            return _cover(state, total if total < 30 else min(max(total * 2 // 5, 24), left))
        found = self._survey(state)
        if briefing.apparatus:
            if step > 1 and found and found.best.exact:
                return None
            count = math.ceil(left * 2 / 3) if step == 1 else left
            points = informative_settings(briefing, found, count - count // 8, state.rng())
            why = "Choose settings at which the readings follow the law closely, and repeat some."
            return Plan(measure(with_repeats(points, count // 8)), why)
        if found is None:
            return _cover(state, left if step > 1 else math.ceil(left / 2))
        if step == 1:
            inputs = len(briefing.inputs)
            steps = min(total // (9 * inputs), 4)
            if inputs > 1 and steps > 1 and 2 * inputs * steps <= left:
                why = "Sweep each input at two settings of the others, to see if it separates."
                return Plan(measure(sweep_points(briefing, seen.usable, steps)), why)
            points = _candidates(briefing.inputs, seen, state.rng())
            chosen = _maximin(points, seen, briefing.inputs, min(total // 6 + 1, left))
            return Plan(measure(_taken(points, chosen)), "Fill the gaps between the readings.")
        if step > 2 and found.best.exact:
            return None  # it has survived the most hostile points that could be found
        ranges = briefing.inputs if found.confined else briefing.limits
        count = math.ceil(left / max(ROUNDS + 2 - step, 1))
        return _discriminate(found, seen, ranges, briefing.inputs, count, state.rng())


def _own(state: State[Any]) -> list[Any]:
    """The trials, less those that the reviewer has just made to judge the answer."""
    trials = list(state.trials)
    while trials and trials[-1].by == REVIEWER:
        trials.pop()
    return trials


def with_repeats(points: dict[str, Array], repeats: int) -> dict[str, Array]:
    """The points, then the first few again: repeats show the noise whatever the law."""
    return {name: np.append(values, values[:repeats]) for name, values in points.items()}


def _cover(state: State[LawBriefing], count: int) -> Plan:
    repeats = min(count // 8, 12)
    points = draw_points(state.briefing.settings, count - repeats, state.rng())
    why = "Cover the range, each input on its own scale, and repeat some points to see the noise."
    return Plan(measure(with_repeats(points, repeats)), why)


def _candidates(ranges: Ranges, seen: Readings, rng: np.random.Generator) -> dict[str, Array]:
    """Points that are likely to give a reading, many of them on the faces of the range."""
    places = np.clip(rng.uniform(-0.08, 1.08, (1200, len(ranges))), 0.001, 0.999)
    points = points_at(ranges, places)
    likely = seen.likely_usable(points, ranges)
    return _taken(points, likely) if likely.sum() > 20 else points


def _taken(points: dict[str, Array], which: Any) -> dict[str, Array]:
    return {name: values[which] for name, values in points.items()}


def _maximin(points: dict[str, Array], seen: Readings, ranges: Ranges, count: int) -> list[int]:
    """A greedy maximin design: each time, the point furthest from all those measured or chosen."""
    places = unit_coordinates(points, ranges)
    gaps = np.full(len(places), np.inf)
    for place in unit_coordinates(seen.points, ranges)[-500:]:
        gaps = np.minimum(gaps, np.linalg.norm(places - place, axis=1))
    chosen = []
    for _ in range(count):
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(places - places[chosen[-1]], axis=1))
    return chosen


def _discriminate(
    findings: Findings,
    seen: Readings,
    ranges: Ranges,
    wanted: Ranges,
    count: int,
    rng: np.random.Generator,
) -> Plan:
    """Measure where rivals disagree, where constants are least certain, and in the gaps."""
    near = {name: span.widened(1.5).within(ranges[name]) for name, span in wanted.items()}
    far, close = _candidates(ranges, seen, rng), _candidates(near, seen, rng)
    points = {name: np.append(far[name], close[name][:400]) for name in far}
    scale, rivals = findings.problem.scale, findings.rivals(30)[:6]
    with np.errstate(all="ignore"):
        expected = predict(findings.best.form, np.array(list(points.values())))
        plausible = (np.abs(expected) > 1e-30 * np.abs(findings.problem.y).min()) & (
            np.abs(expected) < 1e30 * np.abs(findings.problem.y).max()
        )
        if plausible.sum() > 20:
            points, expected = _taken(points, plausible), expected[plausible]
        x, places = np.array(list(points.values())), unit_coordinates(points, ranges)
        chosen: list[int] = []
        novelty = np.ones(len(places))
        disagreements = [
            np.nan_to_num(
                np.abs(np.arcsinh(predict(r.form, x) / scale) - np.arcsinh(expected / scale))
            )
            for r in rivals
        ]
        for turn in range(count * 2 // 5 if rivals else 0):
            chosen.append(
                int((np.minimum(disagreements[turn % len(rivals)], 1) * novelty).argmax())
            )
            novelty *= np.minimum(np.linalg.norm(places - places[chosen[-1]], axis=1) / 0.15, 1)
        chosen += _d_optimal(findings, Problem(x, expected, scale), count // 4)
    chosen += _maximin(points, seen, ranges, count - len(chosen))
    why = "Try to break the law: measure at the extremes, where it is least constrained."
    if rivals:
        why = f"Measure where {len(rivals) + 1} rival laws disagree most, or are least constrained."
    return Plan(measure(_taken(points, chosen)), why)


def _d_optimal(findings: Findings, candidates: Problem, count: int) -> list[int]:
    """Greedy D-optimal design: each time, the point whose prediction is least certain."""
    tape = Tape.of(findings.problem.with_free_numbers(findings.best.form))
    known, new = findings.problem.slopes(tape).jacobian, candidates.slopes(tape).jacobian
    sizes = np.linalg.norm(known, axis=1, keepdims=True) + 1e-100
    axes, strengths, _ = np.linalg.svd(np.nan_to_num(known / sizes), full_matrices=False)
    whitened = np.clip(np.nan_to_num((axes / (strengths + 1e-6)).T @ (new / sizes)), -1e4, 1e4)
    chosen = []
    for _ in range(count):
        variances = np.sum(whitened**2, axis=0)
        chosen.append(int(variances.argmax()))
        direction, root = whitened[:, chosen[-1]].copy(), math.sqrt(1 + variances.max())
        whitened -= np.outer(direction, direction @ whitened) / (root * (1 + root))
    return chosen
