"""What each condition did to each variable's activity, which a target's reading may not show."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from workbench.causal.data.perturbations import CLEAR_MOVE, Perturbation
from workbench.causal.data.study import Study
from workbench.causal.effects.estimates import Effects
from workbench.causal.effects.shrinkage import shrink
from workbench.stats.arrays import Array, Mask

_LEAST_RANGE = 3
"""Standard errors. A variable that never moved this far is scaled as if it had."""
_ASSUMED_PUSH = 2
"""Standard deviations by which an unseen push is taken to move a reading that has no zero."""
_FEWEST_FOR_DRIFT = 5


@dataclass(frozen=True, eq=False)
class Responses:
    """Matrices have a row for each condition and a column for each name, in units of `scale`."""

    names: list[str]
    modelled: Mask
    """False for a category with several labels, which has no one direction to move in."""
    baseline: Array
    scale: Array
    """Each variable's largest response, in its own units."""
    shift: Array
    error: Array
    activity: Array
    """The denoised shift. For a target, it is what the perturbation did to its activity."""
    doubt: Array
    """The variance of `activity`."""
    moved: Array
    """The chance that the shift is not zero."""
    targeted: Mask
    silent: Mask
    """Targets whose reading stayed or went the other way, so that the label stands for them."""

    @classmethod
    def of(cls, study: Study, effects: Effects, drift: float = 0.0) -> "Responses":
        """`drift` is the spread that each condition has of its own, in units of a row's noise."""
        names, columns = study.names, last_readings(study, effects)
        unmeasured = len(names) - len(columns)
        shift, error = effects.shift[:, columns], effects.error[:, columns]
        noise, free = effects.spread[columns], ~effects.targeted[:, columns]
        if drift and len(shift) >= _FEWEST_FOR_DRIFT:
            # The controls drift too, which shows as a response to everything.
            common = np.nanmedian(np.where(free | ~free.any(axis=0), shift, np.nan), axis=0)
            shift -= common.clip(-drift * noise, drift * noise)
        error = np.hypot(error, drift * noise)
        shrunk = shrink(shift, error, free, effects.freedom[:, columns])

        def widened(values: Array, fill: float = 0.0) -> Array:
            widths = [(0, 0)] * (values.ndim - 1) + [(0, unmeasured)]
            return np.pad(values, widths, constant_values=fill) if unmeasured else values

        shift, error, noise = widened(shift), widened(error, 1), widened(noise)
        activity, doubt, moved = map(widened, (shrunk.mean, shrunk.variance, shrunk.moved))
        baseline = widened(effects.baseline[columns])
        roots = np.array([name in study.roots for name in names])
        activity[:, roots] = doubt[:, roots] = moved[:, roots] = 0
        targeted, silent = np.zeros((2, *shift.shape), bool)
        for k, own in enumerate(effects.conditions):
            for p in (study.design.perturbations[member] for member in own):
                i = study.place[p.cause]
                targeted[k, i], doubt[k, i] = True, 0
                if p.value is not None:
                    activity[k, i] = study.design.strength(p.cause, p.value) - baseline[i]
                elif p.cause not in study.columns:  # its column could not be read
                    activity[k, i] = p.action or 1
                elif follows(p, shift[k, i], error[k, i]):
                    activity[k, i] = shift[k, i]
                else:
                    activity[k, i] = p.action * _full_push(study, p.cause, baseline[i], noise[i])
                    silent[k, i] = not study.columns[p.cause].levels

        known = ~effects.confounded
        typical = np.median(error[known], axis=0) if known.any() else noise
        scale = np.abs(activity * ~silent).max(axis=0, initial=0)
        scale = np.maximum(scale, _LEAST_RANGE * typical * (noise > 0) * ~roots)
        scale[scale == 0] = 1
        modelled = np.array(
            [name not in study.columns or not study.columns[name].nominal for name in names]
        )
        shift /= scale
        error /= scale
        activity *= modelled / scale
        doubt *= modelled / scale / scale
        return cls(
            names,
            modelled,
            baseline,
            scale,
            shift,
            error,
            activity,
            doubt,
            moved,
            targeted,
            silent,
        )

    def without(self, hidden: Mask) -> "Responses":
        """The same, as if these conditions had not been run."""
        rows = ("shift", "error", "activity", "doubt", "moved", "targeted", "silent")
        return replace(self, **{name: getattr(self, name)[~hidden] for name in rows})

    @cached_property
    def perturbed(self) -> Mask:
        """Whether any condition targeted each name."""
        return np.asarray(self.targeted.any(axis=0))

    @cached_property
    def reach(self) -> Array:
        """Each activity's largest change. It is 1, unless a label stands for a larger one."""
        return np.asarray(np.abs(self.activity).max(axis=0, initial=1))

    @cached_property
    def pushes(self) -> Array:
        """What each condition did to its targets, in their own units. It is NaN for the rest."""
        return np.where(self.targeted, self.activity * self.scale, np.nan)

    @cached_property
    def sizes(self) -> Array:
        """How large effects on each variable are expected: between those seen and its range."""
        seen = np.abs(self.activity * ~self.targeted).max(axis=0, initial=0)
        least = np.minimum(_LEAST_RANGE * np.median(self.error, axis=0), 1)
        return np.asarray(np.sqrt(np.maximum(seen, least)))


def last_readings(study: Study, effects: Effects) -> list[int]:
    """Each variable's place among the readings. Of two labels, the later one stands for it."""
    last = {name: j for j, (name, _) in enumerate(effects.readings)}
    return [last[name] for name in study.columns]


def follows(perturbation: Perturbation, shift: float, error: float) -> bool:
    """Whether a target's own reading shows what the perturbation did to its activity."""
    way = perturbation.action * shift if perturbation.directed else abs(shift)
    return bool(way > CLEAR_MOVE * error)


def _full_push(study: Study, name: str, baseline: float, noise: float) -> float:
    """The size of a push that the reading does not show: all of the activity, if it has a zero."""
    positive = np.nanmin(study.columns[name].values) >= 0
    return baseline if positive and baseline > 0 else _ASSUMED_PUSH * noise
