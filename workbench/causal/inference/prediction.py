"""Predicts the steady state under an intervention.

    shift = trust × the network's shift + a regression on the treatments

The network predicts what follows from setting a measured variable. If it explains every response
so far, that is all. Otherwise it is trusted as far as the responses bear it out, and a Gaussian
process over the conditions supplies the rest, including what each drug does.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from workbench.causal.effects.estimates import OWN_TERM_ROWS
from workbench.causal.inference.analysis import Analysis
from workbench.causal.inference.conditions import ConditionRegression
from workbench.causal.inference.interventions import Members, by_variable, read_setting
from workbench.stats.arrays import Array, Index, Mask

_DRAWS = 100
_MOST_CONDITIONS = 800
_MOST_SIMULATED = 100
"""Conditions whose shifts the network must predict, to see how far it can be trusted."""


@dataclass(frozen=True, eq=False)
class Intervention:
    push: Array
    """The shift imposed on the activity of each of the study's names, or NaN."""
    clamps: dict[str, Any] | None
    """The same as values, unless some target is only nudged."""


class Seen(NamedTuple):
    """Some conditions. The last three are conditions × readings."""

    pushes: Array
    rows: Index
    observed: Array
    expected: Array
    free: Mask


Shifts = Callable[[list[Intervention], int], Array]
"""From interventions and a number of draws, to the network's draws × interventions × readings."""


class Predictor:
    def __init__(self, analysis: Analysis, shifts: Shifts) -> None:
        self._study, self._effects, self._shifts = analysis.study, analysis.effects, shifts
        self._responses, self._settings = analysis.responses, analysis.settings
        self.baseline = analysis.effects.baseline
        self._regressions: dict[float, ConditionRegression] = {}
        self._name_of = analysis.name_of_reading
        self._roots = np.array([name in self._study.roots for name in self._study.names])

    def table(self, setting: Mapping[Any, Any] | str, level: float) -> pd.DataFrame:
        effects, study = self._effects, self._study
        intervention = self.intervention(*read_setting(study, setting, level))
        effect, draws, variance = self.shift(intervention)
        # Where no edge leads, one too weak to be seen still might.
        variance = variance + effects.spread**2 / effects.observed_rows.sum()
        margin = ndtri((1 + level) / 2) * np.sqrt(variance)
        below, above = np.quantile(
            draws - draws.mean(axis=0), [(1 - level) / 2, (1 + level) / 2], 0
        )
        low, high = effect - np.hypot(below, margin), effect + np.hypot(above, margin)
        floor = np.where(np.isnan(effects.least), -np.inf, -effects.baseline)
        ceiling = np.where(
            [label is None for _, label in effects.readings], np.inf, 1 - effects.baseline
        )
        effect, low, high = (np.clip(x, floor, ceiling) for x in (effect, low, high))
        columns = {"mean": effects.baseline + effect, "effect": effect, "low": low, "high": high}
        return by_variable(study, effects.readings, pd.DataFrame(columns))

    def intervention(self, members: Members, clamps: Mapping[str, Any]) -> Intervention:
        study, baseline = self._study, self._responses.baseline
        push, held = np.full(len(study.names), np.nan), dict(clamps)
        for member in members:
            perturbation = study.design.perturbations[member]
            node = study.place[perturbation.cause]
            push[node] = np.nan_to_num(push[node]) + self._member_pushes[member]
            held[perturbation.cause] = perturbation.value
        for name, value in clamps.items():
            if isinstance(value, str):
                value = float(value == max(study.columns[name].levels))
            push[study.place[name]] = (
                study.design.strength(name, value) - baseline[study.place[name]]
            )
        return Intervention(push, None if None in held.values() else held)

    def shift(self, intervention: Intervention, draws: int = _DRAWS) -> tuple[Array, Array, Array]:
        """Each reading's shift, the network's draws of its part, and the variance of the rest."""
        effects, push = self._effects, intervention.push
        nothing = np.zeros((1, len(effects.readings)))
        free, known = np.isnan(push)[self._name_of], self._were_perturbed(intervention)
        new_in_screen = self._study.is_screen and not known
        if self._trust is not None and known and (term := self._measured(push)) is not None:
            mean, network, variance = effects.shift[term].copy(), nothing, effects.error[term] ** 2
        elif self._trust is not None or (self._seen and new_in_screen):
            trust = 1.0 if self._trust is None else self._trust
            network = self._network([intervention], draws)[:, 0]
            # A new target's own edges are untested, so it does what the others' responses share.
            regression = self._regression(0.0 if new_in_screen else trust)
            mean, variance = regression.predict(self._features(push))
            if new_in_screen and self._trust is not None:
                trust *= self._settings.untested_trust
            mean += np.where(free, trust, 1) * network.mean(axis=0)
            if not known:
                variance += (effects.shift**2 * ~effects.targeted).mean(axis=0)  # edges yet unseen
        else:
            network = self._network([intervention], draws)[:, 0]
            mean, variance = network.mean(axis=0), nothing[0].copy()
        clamps = intervention.clamps or {}
        for j, (name, label) in enumerate(effects.readings):
            if name in clamps:
                value = clamps[name]
                mean[j] = (value if label is None else value == label) - effects.baseline[j]
                network[:, j] = variance[j] = 0
        return mean, network, variance

    def _network(self, interventions: list[Intervention], draws: int) -> Array:
        """The network's shifts, less what the treatments do.

        A nudge adds to a treatment's effect. A value that is held blocks it.
        """
        interventions = [
            own if own.clamps else Intervention(np.where(self._roots, np.nan, own.push), None)
            for own in interventions
        ]
        shifts = self._shifts(interventions, draws)
        treated = [
            n for n, own in enumerate(interventions) if self._roots[~np.isnan(own.push)].any()
        ]
        if treated:
            alone = [self._treatments_of(interventions[n]) for n in treated]
            shifts[:, treated] -= self._shifts(alone, draws)
        return shifts

    def _treatments_of(self, intervention: Intervention) -> Intervention:
        clamps = intervention.clamps and {
            name: value for name, value in intervention.clamps.items() if name in self._study.roots
        }
        return Intervention(np.where(self._roots, intervention.push, np.nan), clamps)

    @cached_property
    def _seen(self) -> Seen | None:
        """The conditions with the most rows, and what the network expects of them."""
        effects, conditions = self._effects, self._study.design.conditions
        usable = {m for k in np.flatnonzero(~effects.confounded) for m in effects.conditions[k]}
        seen = [
            n
            for n in np.argsort(-effects.observed_rows, kind="stable")
            if effects.observed_rows[n] and conditions[n] and set(conditions[n]) <= usable
        ]
        given = {n: self.intervention(conditions[n], {}) for n in seen[:_MOST_CONDITIONS]}
        drugs = [n for n, own in given.items() if self._roots[~np.isnan(own.push)].all()]
        others = [n for n in given if n not in drugs][:_MOST_SIMULATED]
        if not (kept := [*others, *drugs]):
            return None
        pushes, observed = np.array([given[n].push for n in kept]), effects.observed[kept]
        expected = np.zeros(observed.shape)
        if others:
            expected[: len(others)] = self._network([given[n] for n in others], 4).mean(axis=0)
        free = np.isnan(pushes)[:, self._name_of]
        return Seen(pushes, effects.observed_rows[kept], observed, expected, free)

    @cached_property
    def _trust(self) -> float | None:
        """The network's weight by least squares, or None if it leaves nothing clear."""
        if not (seen := self._seen):
            return None
        settings, (_, rows, observed, expected, free) = self._settings, seen
        errors = self._effects.spread * np.sqrt(1 / rows[:, None] + settings.negligible**2)
        errors = np.hypot(errors, settings.forecast_error * expected)
        limit = -ndtri(settings.false_alarms / 2 / max(free.sum(), 1))
        x, y = (expected / errors)[free], (observed / errors)[free]
        if not self._roots[self._causes].any() and (np.abs(y - x) < limit).all():
            return None
        return float(np.clip((x @ y + 1) / (x @ x + 1), 0, 1))

    def _regression(self, trust: float) -> ConditionRegression:
        """Of what the network leaves of the responses, if it is trusted so far."""
        effects, seen = self._effects, self._seen
        assert seen
        if trust not in self._regressions:
            left = seen.observed - np.where(seen.free, trust, 1) * seen.expected
            features = self._features(seen.pushes)
            self._regressions[trust] = ConditionRegression(features, left, seen.rows, effects)
        return self._regressions[trust]

    def _were_perturbed(self, intervention: Intervention) -> bool:
        return bool(self._responses.perturbed[~np.isnan(intervention.push)].all())

    def _measured(self, push: Array) -> int | None:
        """The condition that pushed just so, if it has rows enough to be taken as it is."""
        effects, pushes = self._effects, self._responses.pushes[:, self._causes]
        same = np.isclose(pushes, push[self._causes], 1e-3, 0, equal_nan=True).all(axis=1)
        place = {own: n for n, own in enumerate(self._study.design.conditions)}
        for term in np.flatnonzero(same & ~effects.confounded).tolist():
            own = place.get(effects.conditions[term])
            if own is not None and effects.observed_rows[own] >= OWN_TERM_ROWS:
                return int(term)
        return None

    def _features(self, pushes: Array) -> Array:
        """How far each cause that was ever perturbed is pushed, from -1 to 1."""
        reach = np.nanmax(np.abs(self._responses.pushes[:, self._causes]), axis=0)
        return np.asarray(np.nan_to_num(pushes[..., self._causes]) / (reach + 1e-300))

    @cached_property
    def _causes(self) -> Index:
        return np.flatnonzero(self._responses.perturbed)

    @cached_property
    def _member_pushes(self) -> Array:
        """What each perturbation does to its cause, from the smallest condition that has it."""
        study = self._study
        pushes = np.zeros(len(study.design.perturbations))
        for k, own in reversed(list(enumerate(self._effects.conditions))):
            for member in own:
                node = study.place[study.design.perturbations[member].cause]
                pushes[member] = self._responses.pushes[k, node]
        return pushes
