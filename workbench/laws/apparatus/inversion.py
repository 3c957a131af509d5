"""Estimates a law's values from an apparatus's readings, so that the search has a table to work on.

These estimates only suggest forms, and are never evidence. The best law so far is scaled for each
setting until it gives that setting's readings. Where a setting uses the law at one point, that is
its exact inverse. Where it uses a short path, the error is that of the law's shape along the path,
and vanishes as the search improves the law.
"""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from workbench.envs.apparatus import Law
from workbench.expressions.evaluation import Array
from workbench.expressions.sample import Sample
from workbench.laws.apparatus.response import Response
from workbench.laws.readings import Readings, unit_coordinates

_DECADES = 24
"""With no idea of the law's size, it is sought so many powers of ten to each side of 1."""
_NARROW = 0.1
"""A setting that uses the law within this share of its range is taken to use it at one point."""
MAX_ELASTICITY = 1e3
"""Readings that change so many times faster than the law, or more, are too sensitive to use."""


@dataclass(frozen=True)
class Guess:
    """A law, and values for the apparatus's unknown constants."""

    law: Law
    constants: Mapping[str, float]


@dataclass(frozen=True)
class Estimates:
    """The law's `values` at some points, and the guess that was scaled to give them."""

    values: Readings
    guess: Guess


class Inversion:
    def __init__(self, response: Response, sample: Sample) -> None:
        self.response, self.sample, self.ranges = response, sample, response.inputs
        self.layout = response.layout(sample.points)
        self.count = len(self.layout.settings)
        self.unit = Guess(lambda x: np.ones(1), response.constants)

    def _per_setting(self, values: Array) -> Array:
        return np.asarray(np.bincount(self.layout.rows, values, self.count), float)

    @cached_property
    def _weights(self) -> Array:
        """The readings of a setting count alike, so that parts which add up to a whole do so."""
        sizes = self._per_setting(self.sample.y**2) / self._per_setting(np.ones(len(self.sample)))
        own = np.abs(self.sample.y)
        typical = np.sqrt(sizes)[self.layout.rows]
        return np.asarray(1 / np.where(own > typical / 30, typical, 30 * own))

    @cached_property
    def _together(self) -> bool:
        """Whether each call of the law has an axis that runs over the settings, in their order."""
        settings, guess = self.layout.settings, self.unit
        calls = self.response.arguments(guess.law, settings, guess.constants)
        fewer = self.response.arguments(guess.law, settings.iloc[:-1], guess.constants)
        shapes = {call.shape[1:] for call in calls}
        once = all(shape.count(self.count) == 1 for shape in shapes)
        return once and all(self.count - 1 in call.shape[1:] for call in fewer)

    @cached_property
    def pointwise(self) -> bool:
        """Whether each setting uses the law at one point only, so that estimates are exact."""
        paths = self._paths(self.unit, np.ones(self.count))
        return not self.response.constants and not any(np.ptp(p, axis=1).any() for p in paths)

    def _batches(self, factors: Array) -> Iterator[tuple[Any, pd.DataFrame, Array]]:
        """Places, settings and factors, for as many settings at a time as can be told apart."""
        places = np.arange(self.count)
        for rows in [places] if self._together else places[:, None]:
            yield rows, self.layout.settings.iloc[rows].reset_index(drop=True), factors[rows]

    def _scaled(self, guess: Guess, factors: Array) -> Array:
        """The readings, (readings,), if the law is multiplied by a factor for each setting."""
        response, layout = self.response, self.layout
        if self._together or not np.ptp(factors):
            law = _times(guess.law, factors if self._together else factors[:1])
            found = response.read(law, self.sample.points, guess.constants)
            # One setting that breaks a solver need not take the others with it.
            if self._together or response.stalled or np.isfinite(found).any():
                return found
        found = np.empty(len(self.sample))
        for (row,), setting, factor in self._batches(factors):
            table = response.table(_times(guess.law, factor), setting, guess.constants)
            own = layout.rows == row
            found[own] = table[0, np.minimum(layout.channels[own], table.shape[1] - 1)]
        return found

    def _misfit(self, predicted: Array) -> Array:
        """Each setting's sum of squares, on a scale that suits misses by orders of magnitude."""
        gaps = np.arcsinh(self.sample.y * self._weights) - np.arcsinh(predicted * self._weights)
        return self._per_setting(np.where(np.isfinite(gaps), gaps, 1e3) ** 2)

    def elasticities(self, guess: Guess, factors: Array | None = None) -> Array:
        """For each setting, the largest relative change of a reading for one of the law."""
        factors = np.ones(self.count) if factors is None else factors
        here, there = self._scaled(guess, factors), self._scaled(guess, factors * (1 + 1e-7))
        slopes = np.nan_to_num(np.abs(there - here) * self._weights / 1e-7, posinf=1e300)
        found = np.zeros(self.count)
        np.maximum.at(found, self.layout.rows, slopes)
        return found

    def too_sensitive(self, guess: Guess) -> Any:
        """A mask of the readings that follow a law too wildly to be used."""
        if guess is self.unit:
            return np.zeros(len(self.sample), bool)
        return (self.elasticities(guess) >= MAX_ELASTICITY)[self.layout.rows]

    def _scanned(self, guess: Guess) -> Array:
        """Each setting's best factor on a coarse grid, then a finer one. Ties go to the first."""

        def best(options: list[Array], misfits: list[Array]) -> Array:
            ranked = np.array(misfits) * (1 + 1e-6 * np.arange(len(options)))[:, None]
            return np.asarray(np.array(options)[ranked.argmin(axis=0), np.arange(self.count)])

        options, misfits = [], []
        for sign, way in itertools.product((1, -1), (-1, 1)):
            for power in range(1 if way > 0 else 0, _DECADES + 1):
                options.append(np.full(self.count, sign * 10.0 ** (way * power)))
                misfits.append(self._misfit(self._scaled(guess, options[-1])))
                if self.response.stalled:  # and it would go on doing so
                    break
        coarse = best(options, misfits)
        finer = [coarse * 10 ** (eighths / 8) for eighths in sorted(range(-8, 9), key=abs)]
        return best(finer, [self._misfit(self._scaled(guess, each)) for each in finer])

    def _solved(self, guess: Guess, factors: Array) -> tuple[Array, Array]:
        """Gauss-Newton on the logarithm of each factor. Gives them and their misfits, (settings,).

        The problems are separate, and one call of the apparatus makes a step in all of them.
        """
        here, trust_radius = self._scaled(guess, factors), np.full(self.count, 0.3)

        def squares(predicted: Array) -> Array:
            gaps = (self.sample.y - predicted) * self._weights
            return self._per_setting(np.where(np.isfinite(gaps), gaps, 1e3) ** 2)

        for _ in range(25):
            slopes = (self._scaled(guess, factors * (1 + 1e-6)) - here) * self._weights / 1e-6
            gradient = self._per_setting(
                np.nan_to_num(slopes * (self.sample.y - here) * self._weights)
            )
            curvature = self._per_setting(np.nan_to_num(slopes**2))
            steps = np.clip(
                np.where(curvature > 1e-16, gradient / curvature, 0), -trust_radius, trust_radius
            )
            there = self._scaled(guess, factors * np.exp(steps))
            better = squares(there) < squares(here)
            factors = np.where(better, factors * np.exp(steps), factors)
            here = np.where(better[self.layout.rows], there, here)
            trust_radius = np.where(better, np.minimum(2 * trust_radius, 3), np.abs(steps) / 4)
            if np.quantile(np.abs(steps), 0.95) < 1e-11:
                break
        return factors, np.sqrt(squares(here) / self._per_setting(np.ones(len(here))))

    def _paths(self, guess: Guess, factors: Array) -> list[Array]:
        """For each setting, the points at which it uses the law: (inputs, uses)."""
        paths, inputs = list[Array](), len(self.ranges)
        for rows, settings, own in self._batches(factors):
            calls = self.response.arguments(_times(guess.law, own), settings, guess.constants)
            if self._together:
                calls = [np.moveaxis(c, 1 + c.shape[1:].index(self.count), 0) for c in calls]
            uses = [call.reshape(len(rows), inputs, -1) for call in calls]
            paths += list(np.concatenate(uses or [np.full((len(rows), inputs, 1), np.nan)], 2))
        return paths

    def estimates(self, guess: Guess | None = None) -> Estimates:
        """The law's values, by scaling a guess for each setting. With none, 1 is scaled."""
        start = np.ones(self.count) if guess else self._scanned(self.unit)
        guess = guess or self.unit
        factors, misfits = self._solved(guess, start)
        elasticities = self.elasticities(guess, factors)
        points, spreads = np.empty((len(self.ranges), self.count)), np.empty(self.count)
        for row, path in enumerate(self._paths(guess, factors)):
            spreads[row] = np.ptp(
                unit_coordinates(dict(zip(self.ranges, path, strict=True)), self.ranges), axis=0
            ).max()
            middle = np.median(path, axis=1) if spreads[row] < _NARROW else None
            points[:, row] = path[:, -1 - row % path.shape[1]] if middle is None else middle
        y = factors * guess.law(dict(zip(self.ranges, points, strict=True)))
        good = (
            np.isfinite(y)
            & (y != 0)
            & np.isfinite(points).all(axis=0)
            & (elasticities < MAX_ELASTICITY)
        )
        if good.any() and np.quantile(elasticities[good], 0.75) > 1e-6:  # or the scale is not seen
            # An estimate's error is the noise over the elasticity, and the shape along its path.
            noise = float(np.median(misfits[good]))
            weak = np.quantile(elasticities[good], 0.6) * (0.1 if noise > 1e-4 else 1e-4)
            good &= (elasticities > min(weak, 0.2)) & (misfits <= 5 * noise + 1e-9)
            if (narrow := good & (spreads < _NARROW)).sum() > good.sum() / 3:
                good = narrow
        return Estimates(Readings(list(self.ranges), points[:, good], y[good]), guess)


def _times(law: Law, factors: Array) -> Law:
    """The law times a factor for each setting, along whichever axis runs over the settings."""

    def scaled(x: Mapping[str, Array]) -> Array:
        if len(factors) == 1:
            return np.asarray(law(x) * factors[0])
        shape = [n if n == len(factors) else 1 for n in np.shape(next(iter(x.values())))]
        return np.asarray(law(x) * factors.reshape(shape))

    return scaled
