"""Systems that give a reading for any setting of their inputs, the user's own among them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from workbench.core.budget import Budget, Cost
from workbench.core.environment import Environment
from workbench.core.errors import (
    InputError,
    RefusedError,
    require_choice,
    require_function,
    unknown,
)
from workbench.core.records import Request

Array = NDArray[np.float64]
MAX_INPUTS = 12
MAX_POINTS = 100_000
"""The most points in one experiment."""
DEFAULT_SAMPLES = 200


def measure(x_values: Any) -> Request:
    """The request for a reading at each of some points.

    Parameters
    ----------
    x_values : DataFrame or mapping
        The values of each input. A single number holds for every point.

    Returns
    -------
    Request

    Examples
    --------
    >>> measure({"m": [1, 2], "r": 3}).arguments
    {'points': {'m': [1.0, 2.0], 'r': [3.0, 3.0]}}
    """
    try:
        if isinstance(x_values, Sequence) and all(isinstance(row, Mapping) for row in x_values):
            x_values = pd.DataFrame(list(x_values))
        columns = np.broadcast_arrays(*(np.array(x_values[n], float, ndmin=1) for n in x_values))
        points = {
            str(name): column.tolist() for name, column in zip(x_values, columns, strict=True)
        }
    except (TypeError, ValueError, LookupError, OverflowError) as error:
        raise RefusedError(
            "Give the points as a DataFrame, or as a mapping from each input to a number or to "
            "equally many numbers."
        ) from error
    return Request(method="measure", arguments={"points": points})


@dataclass(frozen=True)
class Span:
    """The values of one input, and whether they are best spread evenly or by their logarithm."""

    low: float
    high: float
    scale: str = "linear"

    @classmethod
    def of(cls, name: str, given: Any) -> "Span":
        """Read (low, high), (low, high, scale), or a mapping with those keys."""
        if isinstance(given, Span):
            given = asdict(given)
        try:
            parts: Any = (
                (given["low"], given["high"], given.get("scale"))
                if isinstance(given, Mapping)
                else (*given, None)[:3]
            )
            low, high, scale = float(parts[0]), float(parts[1]), parts[2]
        except (TypeError, ValueError, LookupError, OverflowError):
            low, high, scale = math.nan, math.nan, None
        if isinstance(given, str) or not -1e150 < low < high < 1e150:
            raise InputError(f"The range of {name} must be finite (low, high), not {given!r:.80}.")
        if scale is None:
            scale = "log" if low > 0 and high >= 10 * low else "linear"
        scale = str(scale).strip().lower()
        require_choice("scale", scale, ("linear", "log"))
        if scale == "log" and low <= 0:
            raise InputError(f"{name} cannot be on a log scale, because it goes down to {low:g}.")
        return cls(low, high, scale)

    def at(self, shares: Array) -> Array:
        """The values that lie these shares of the way from low to high."""
        ends = np.log([self.low, self.high]) if self.scale == "log" else (self.low, self.high)
        values = ends[0] + shares * (ends[1] - ends[0])
        return np.clip(np.exp(values) if self.scale == "log" else values, self.low, self.high)

    def widened(self, by: float) -> "Span":
        """A log-scale span, so many times wider at each end. A linear one stays as it is."""
        return (
            replace(self, low=self.low / by, high=self.high * by) if self.scale == "log" else self
        )

    def within(self, other: "Span") -> "Span":
        return replace(self, low=max(self.low, other.low), high=min(self.high, other.high))


Ranges = Mapping[str, Span]


def points_at(ranges: Ranges, shares: Array) -> dict[str, Array]:
    """Points from the unit cube, a row each, as values of the inputs."""
    return {name: span.at(shares[:, at]) for at, (name, span) in enumerate(ranges.items())}


def draw_points(ranges: Ranges, count: int, rng: np.random.Generator) -> dict[str, Array]:
    """A Latin hypercube: each input takes one value from each of `count` equal slices."""
    slices = np.column_stack([rng.permutation(count) for _ in ranges])
    return points_at(ranges, (slices + rng.random(slices.shape)) / max(count, 1))


def in_words(ranges: Ranges) -> str:
    return ", ".join(f"{name} from {s.low:.4g} to {s.high:.4g}" for name, s in ranges.items())


@dataclass(frozen=True)
class LawBriefing:
    """Where the law is wanted, how far the apparatus reaches, and any units. Not the noise."""

    inputs: Ranges
    limits: Ranges
    target: str = "y"
    units: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        inputs: Mapping[str, Any],
        limits: Mapping[str, Any] | None = None,
        target: str | None = None,
        units: Mapping[str, str] | None = None,
    ) -> "LawBriefing":
        """Check a user's ranges, name and units."""
        if not (isinstance(inputs, Mapping) and 0 < len(inputs) <= MAX_INPUTS):
            raise InputError(f"inputs must map 1 to {MAX_INPUTS} names to their (low, high).")
        if target is None:
            target = next(
                n for n in ("y", "result", *(f"y{i}" for i in range(20))) if n not in inputs
            )
        for name in (*inputs, target):
            if not (
                isinstance(name, str) and name.strip() and name.isprintable() and len(name) < 81
            ):
                raise InputError(f"A name must be printable text of 1 to 80 letters: {name!r:.90}.")
        if target in inputs:
            raise InputError(f"{target!r} cannot be both an input and the target.")
        if not all(isinstance(given, Mapping | None) for given in (limits, units)):
            raise InputError("limits and units must be mappings from names.")
        wanted = {name: Span.of(name, given) for name, given in inputs.items()}
        reach = dict(wanted)
        for name, given in (limits or {}).items():
            require_choice("input", name, wanted)
            span = Span.of(name, given)
            if span.low > wanted[name].low or span.high < wanted[name].high:
                raise InputError(f"The limits of {name} must include its range in inputs.")
            logged = span.low > 0 and "log" in (span.scale, wanted[name].scale)
            reach[name] = replace(span, scale="log" if logged else "linear")
        for name, unit in (units or {}).items():
            from workbench.expressions.units import dimension_of

            require_choice("name", name, [*wanted, target])
            dimension_of(unit)
        return cls(wanted, reach, target, dict(units or {}))

    def cost(self, request: Request) -> Cost:
        if request.method != "measure":
            raise RefusedError(unknown("method", request.method, ["measure"]))
        points = request.arguments.get("points")
        if not isinstance(points, Mapping):
            raise RefusedError("Make the request with envs.measure(x_values).")
        for name in points:
            if name not in self.limits:
                raise RefusedError(unknown("input", name, self.limits))
        if absent := [name for name in self.limits if name not in points]:
            raise RefusedError(f"Give a value for every input. Missing: {', '.join(absent)}.")
        counts = {len(values) if isinstance(values, list) else 0 for values in points.values()}
        if len(counts) > 1 or not 0 < min(counts) <= MAX_POINTS:
            raise RefusedError(f"Give each input equally many values, from 1 to {MAX_POINTS:,}.")
        for name, span in self.limits.items():
            for value in points[name]:
                if not (isinstance(value, int | float) and span.low <= value <= span.high):
                    raise RefusedError(
                        f"{name} can be set from {span.low:g} to {span.high:g}, not {value!r:.40}."
                    )
        return Cost(samples=min(counts))

    def describe(self, request: Request) -> str:
        points = request.arguments["points"]
        count = len(next(iter(points.values())))
        if count > 1:
            return f"measure at {count} points"
        return "measure at " + ", ".join(f"{n} = {values[0]:.4g}" for n, values in points.items())

    def example(self) -> Request:
        return measure({name: s.at(np.array([0.3, 0.6])) for name, s in self.inputs.items()})


class LawEnvironment(Environment[LawBriefing]):
    """What a world and a user's system have in common."""

    bench = "laws"

    def __init__(self, briefing: LawBriefing, budget: Budget | None) -> None:
        super().__init__(briefing, Budget(samples=DEFAULT_SAMPLES) if budget is None else budget)

    @property
    def variables(self) -> list[str]:
        return list(self.briefing.inputs)

    @property
    def inputs(self) -> dict[str, tuple[float, float]]:
        return {name: (span.low, span.high) for name, span in self.briefing.inputs.items()}

    @property
    def limits(self) -> dict[str, tuple[float, float]]:
        return {name: (span.low, span.high) for name, span in self.briefing.limits.items()}

    def measure(self, x_values: Any) -> Array:
        """A reading for each point: a DataFrame, a mapping, or rows in the order of `variables`."""
        if isinstance(x_values, np.ndarray | list | tuple | range | float | int):
            try:
                rows = np.array(x_values, float, ndmin=1)
            except (TypeError, ValueError):
                return np.array(self.perform(measure(x_values))[self.briefing.target])
            names = self.variables
            if rows.ndim == 1:
                rows = rows[:, None] if len(names) == 1 else rows[None]
            if rows.shape[1:] != (len(names),):
                raise RefusedError(f"Give one value a point for each of {', '.join(names)}.")
            x_values = dict(zip(names, rows.T, strict=True))
        return np.array(self.perform(measure(x_values))[self.briefing.target])

    def respond(self, request: Request, number: int) -> pd.DataFrame:
        points = pd.DataFrame(request.arguments["points"], columns=self.variables, dtype=float)
        points[self.briefing.target] = self.read(points.copy(), number)
        return points

    def read(self, points: pd.DataFrame, number: int) -> Array:
        """The readings at allowed points, in the experiment of that number."""
        raise NotImplementedError

    def identity(self) -> dict[str, Any]:
        return asdict(self.briefing)


class LawSystem(LawEnvironment):
    """Your own function or instrument, as a system whose law is to be found.

    Parameters
    ----------
    function : callable
        Takes a DataFrame of points, and gives a reading for each.
    inputs : mapping
        Each input's (low, high), over which the law is wanted, with "log" or "linear" as an
        optional third entry.
    limits : mapping, optional
        How far the apparatus reaches, if further.
    budget : Budget, optional
    target : str, optional
        The name of what is measured.
    units : mapping, optional
        Text such as "kg*m/s^2" for each name, the target's too.

    Examples
    --------
    >>> import workbench as wb
    >>> box = LawSystem(lambda points: 3 * points["x"], inputs={"x": (1, 9)})
    >>> wb.investigate(box).perform(measure({"x": [1, 2]})).rows["y"].tolist()
    [3.0, 6.0]
    """

    def __init__(
        self,
        function: Callable[[pd.DataFrame], Any],
        inputs: Mapping[str, Any],
        limits: Mapping[str, Any] | None = None,
        budget: Budget | None = None,
        *,
        target: str | None = None,
        units: Mapping[str, str] | None = None,
    ) -> None:
        require_function(function, "one DataFrame of points")
        super().__init__(LawBriefing.of(inputs, limits, target, units), budget)
        self._function = function

    def __repr__(self) -> str:
        return f"<LawSystem of {', '.join(self.variables)}>"

    def read(self, points: pd.DataFrame, number: int) -> Array:
        count = len(points)
        with np.errstate(all="ignore"):
            answer = self._function(points)
        if isinstance(answer, pd.DataFrame) and self.briefing.target in answer:
            answer = answer[self.briefing.target]
        try:
            values = np.array(answer, ndmin=1)
            if values.dtype.kind == "c":
                values = np.where(values.imag == 0, values.real, np.nan)
            readings = np.where(pd.isna(values), np.nan, values).astype(float)
        except (TypeError, ValueError) as error:
            raise InputError(f"Your function must return numbers: {error!s:.200}.") from error
        if answer is None or readings.shape not in ((count,), (count, 1)):
            raise InputError(
                f"Your function must return one reading for each of the {count} points, but it "
                f"returned {'None' if answer is None else f'shape {readings.shape}'}."
            )
        return readings.ravel()
