"""The readings that a known apparatus gives for a law, and what they cannot reveal of it."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from workbench.core.errors import RefusedError
from workbench.envs.apparatus import Apparatus, Law
from workbench.envs.law_ranges import Ranges, Span
from workbench.expressions.evaluation import Array, compiled
from workbench.laws.fitting.curve import ARITHMETIC, Curve, rms
from workbench.laws.fitting.model import Model
from workbench.laws.readings import CHANNEL, unit_coordinates

SIGN = "the law's sign"
_STEP = 1e-6
_INVISIBLE = 1e-6
"""A change of the law is not revealed if it moves the readings this much less than others do."""
_TABLE_WORK, _CALL_WORK, _POINT_WORK = 300, 70, 0.15
_MOST_CALLS = 50_000
"""How often the first law may be called for each setting. A trial law can stall an integrator."""
_PATIENCE = 30
"""Later laws may be called so many times more often than the first."""
_FEWEST_CALLS = 2_000


@dataclass(frozen=True)
class Layout:
    """Readings as places in an apparatus's table: a row of `settings`, and a channel."""

    settings: pd.DataFrame
    rows: Any
    channels: Any


class Response:
    """The known model between a law and its readings.

    `work` is the arithmetic done so far, in units of about a microsecond. It bounds a search.
    """

    precision = ARITHMETIC

    def __init__(self, apparatus: Apparatus, inputs: Ranges) -> None:
        self.apparatus, self.names, self.work = apparatus, list(inputs), 0.0
        self.inputs, self.constants = inputs, dict(apparatus.constants)
        self.stalled, self._fewest = False, 0
        self._usual: float | None = None
        self._last: tuple[Any, Layout] | None = None

    def layout(self, points: Mapping[str, Array]) -> Layout:
        if self._last is None or self._last[0] is not points:
            names = [name for name in points if name != CHANNEL]
            table = np.column_stack([points[name] for name in names])
            distinct, rows = np.unique(table, axis=0, return_inverse=True)
            channels = points[CHANNEL].astype(int) - 1
            self._last = points, Layout(pd.DataFrame(distinct, columns=names), rows, channels)
        return self._last[1]

    def table(self, law: Law, settings: pd.DataFrame, constants: Mapping[str, float]) -> Array:
        """A row of readings for each setting. Each is one NaN if the law breaks the apparatus."""
        calls, self.stalled = 0, False
        most = len(settings) * (_MOST_CALLS if self._usual is None else _PATIENCE * self._usual)
        self.work += _TABLE_WORK

        def counted(x: Mapping[str, Array]) -> Array:
            nonlocal calls
            calls += 1
            self.work += _CALL_WORK + _POINT_WORK * np.size(x[self.names[0]])
            if calls > max(most, _FEWEST_CALLS, _PATIENCE * self._fewest):
                self.stalled = True
                raise TimeoutError
            return law(x)

        try:
            with warnings.catch_warnings(action="ignore"):
                found = self.apparatus.read(counted, self.names, settings, constants)
        except RefusedError:  # the rig is not at hand
            raise
        except Exception:  # a solver fails in its own way, and most trial laws are far off
            return np.full((len(settings), 1), np.nan)
        if self._usual is None:
            self._usual = calls / len(settings)
        self._fewest = min(self._fewest or calls, calls)
        return found

    def read(self, law: Law, points: Mapping[str, Array], constants: Mapping[str, float]) -> Array:
        layout = self.layout(points)
        table = self.table(law, layout.settings, constants)
        return np.asarray(table[layout.rows, np.minimum(layout.channels, table.shape[1] - 1)])

    def model(self, model: Model) -> Model:
        """A form, with the apparatus's unknown constants as its last parameters."""
        own = {
            n: v for n, v in self.constants.items() if n not in (*model.parameters, *model.fixed)
        }
        changes = {"parameters": (*model.parameters, *own), "start": own | model.start}
        return model.model_copy(update=changes)

    def parts(self, model: Model, values: Array) -> tuple[Law, dict[str, float]]:
        """A fitted form as the law and the constants that the apparatus takes."""
        named, formula = (
            dict(zip(model.parameters, values, strict=True)),
            compiled(model.expression),
        )
        constants = {name: (model.fixed | named)[name] for name in self.constants}
        return (lambda x: formula({**x, **named})), constants

    def predict(self, model: Model, points: Mapping[str, Array], values: Array) -> Array:
        law, constants = self.parts(model, values)
        return self.read(law, points, constants)

    def slopes(
        self, model: Model, points: Mapping[str, Array], values: Array
    ) -> tuple[Array, Array]:
        """By central differences, (rows, values): an apparatus need not take complex numbers."""
        level = self.predict(model, points, values)
        table = np.zeros((len(level), len(values)))
        for at, step in enumerate(np.diag(_STEP * np.where(values, np.abs(values), 1))):
            above, below = (self.predict(model, points, values + way * step) for way in (1, -1))
            table[:, at] = (above - below) / (2 * step[at])
        return level, np.where(np.isfinite(table), table, 0)

    def arguments(
        self, law: Law, settings: pd.DataFrame, constants: Mapping[str, float]
    ) -> list[Array]:
        """The points at which the apparatus uses the law: for each call, (inputs, ...)."""
        calls = []

        def recording(x: Mapping[str, Array]) -> Array:
            calls.append(np.array([x[name] for name in self.names]))
            return law(x)

        self.table(recording, settings, constants)
        return calls

    def reached(self, curve: Curve, wanted: Ranges) -> Ranges:
        """The wanted ranges, less any end that the readings came nowhere near."""
        law, constants = self.parts(curve.model, curve.values)
        calls = self.arguments(law, self.layout(curve.sample.points).settings, constants)
        x = np.hstack(
            [call.reshape(len(wanted), -1) for call in calls] or [np.empty((len(wanted), 0))]
        )
        x = x[:, np.isfinite(x).all(axis=0)]
        if not x.size:
            return wanted
        places, found = unit_coordinates(dict(zip(wanted, x, strict=True)), wanted), {}
        for (name, span), values, share in zip(wanted.items(), x, places.T, strict=True):
            low = float(values.min()) if share.min() > 0.1 else span.low
            high = float(values.max()) if share.max() < 0.9 else span.high
            found[name] = Span(low, high, span.scale) if low < high else span
        return found

    def unseen(self, curve: Curve, ranges: Ranges) -> list[str]:
        """The changes of the law that the readings do not show, or that constants can undo."""
        law, constants = self.parts(curve.model, curve.values)
        sample, weights = curve.sample, curve.sample.precision_at(curve.fitted)
        own = [name in self.constants for name in curve.model.parameters]
        basis = np.linalg.qr(curve.jacobian[:, own])[0]

        def moved(changed: Law) -> Array:
            gaps = (self.read(changed, sample.points, constants) - curve.fitted) * weights
            return np.nan_to_num(gaps, nan=1)

        def effect(change: Callable[[Mapping[str, Array]], Any]) -> Array:
            up, down = (moved(lambda x, by=by: law(x) + by * change(x)) for by in (1e-5, -1e-5))  # type: ignore[misc]
            return np.asarray((up - down) / 2e-5)

        def factor(name: str, power: int) -> Array:
            return effect(lambda x: law(x) * _place(x[name], ranges[name]) ** power)

        trials = {(name, power): factor(name, power) for name in ranges for power in (1, 2)}
        trials["", 0] = effect(law)
        usual = max(map(rms, trials.values()))

        def hidden(change: Array) -> bool:
            return rms(change - basis @ (basis.T @ change)) <= _INVISIBLE * max(usual, 1e-3)

        def found() -> Iterator[str]:
            if hidden(trials["", 0]):
                yield "the law's scale"
            elif not rms(moved(lambda x: -law(x))) > _INVISIBLE * usual:
                yield SIGN
            for name in ranges:
                if hidden(trials[name, 1]):
                    any_factor = hidden(trials[name, 2])
                    yield f"any factor in {name} alone" if any_factor else f"a trend with {name}"
            values = np.abs(
                curve.direct.predict({n: s.at(np.linspace(0, 1, 9)) for n, s in ranges.items()})
            )
            if hidden(effect(lambda _: np.nanmax(values, initial=0) or 1)):
                yield "an added constant"

        return list(found())


def _place(x: Array, span: Span) -> Array:
    return np.asarray(unit_coordinates({"x": np.ravel(x)}, {"x": span}).reshape(np.shape(x)))
