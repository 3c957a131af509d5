"""The facts on which a law is judged, each worked out once. The hidden law is not among them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import sympy
from scipy.special import fdtri

from workbench.envs.law_ranges import Span, draw_points, in_words
from workbench.envs.law_system import LawBriefing
from workbench.expressions.evaluation import Array
from workbench.expressions.sample import Sample, asinh_residuals
from workbench.laws.fitting.curve import Curve, rms
from workbench.laws.fitting.uncertainty import Uncertainty
from workbench.laws.noise import Noise
from workbench.laws.readings import Readings

LEVEL = 0.001
"""Each test refutes a true form about once in a thousand."""
TOLERANCE = 0.03
"""Two laws that differ by less than this, at 19 points in 20, make the same predictions."""
_SLACK = 1.15
"""Noise is not quite normal, so an error may exceed its limit by this factor."""
_RIVALS_FROM_SEARCH = 8


@dataclass(frozen=True, eq=False)
class Case:
    """A law, the readings, and the fits of other forms to them.

    Attributes
    ----------
    uncertainty : Uncertainty
        The law's form at its best, fitted to every reading that is judged.
    named, searched, closest : sequence of Curve
        The user's other forms, the search's, and those of the search's that are nearly its best.
    stated, fresh : Curve and Sample, optional
        The law as it stood before some readings were seen, and those readings.
    noise : Noise, optional
        The scatter that a right law would leave. By default it is the stated law's own.
    repeated : bool
        Whether that is known from repeated readings.
    experiment : bool
        Whether the readings were chosen and more can be made. Their order is then no cause of a
        pattern, and the law must be pinned down to `TOLERANCE`. A table need only be described.
    readings : Readings, optional
        All of them, at the law's inputs, to tell where there is something to read.
    isolated_outliers, beyond : Sample, optional
        Readings that were left out: as far off, and as outside a range in which the law holds.
    unseen : sequence of str
        What the apparatus cannot reveal.
    counters : sequence of str
        Inputs that may only number the subjects.
    discreet : bool
        Whether to name no law but this one, since the search's may be a game's answer.
    doubt : str
        Why a poor fit may not be the law's fault, if there is a reason. It is then not refuted.
    """

    briefing: LawBriefing
    law: sympy.Expr
    uncertainty: Uncertainty
    named: Sequence[Curve] = ()
    searched: Sequence[Curve] = ()
    closest: Sequence[Curve] = ()
    stated: Curve | None = None
    fresh: Sample | None = None
    noise: Noise | None = None
    repeated: bool = False
    experiment: bool = False
    readings: Readings | None = None
    outliers: Sample | None = None
    beyond: Sample | None = None
    unseen: Sequence[str] = ()
    counters: Sequence[str] = ()
    discreet: bool = False
    doubt: str = ""
    front: list[dict[str, Any]] = field(default_factory=list)
    caveat: str = ""

    tolerance = TOLERANCE

    @property
    def scope(self) -> str:
        """What the verdict covers, in words."""
        return in_words(self.briefing.inputs)

    @property
    def must_be_unique(self) -> bool:
        """Whether every law that fits as well must agree with it, to within `tolerance`."""
        return self.experiment

    @property
    def curve(self) -> Curve:
        return self.uncertainty.curve

    @property
    def tested(self) -> Curve:
        """The fit on which tests are fair, with each reading weighed by its apparent noise."""
        return self.curve if self.experiment else self.uncertainty.weighted

    @property
    def claimed(self) -> Curve:
        return self.stated if self.experiment and self.stated else self.curve

    @property
    def _other_forms(self) -> Sequence[Curve]:
        return (*self.named, *self.searched[:_RIVALS_FROM_SEARCH])

    @cached_property
    def rivals(self) -> list[Curve]:
        """The other forms, fitted as this one is, less any that is this one in other words."""
        tested = self.tested
        same = max(1e-4 * math.sqrt(tested.rss / len(tested.sample)), 1e-9 * tested.sample.size)
        return [
            rival
            for rival in (form.on(tested.sample) for form in self._other_forms)
            if rival.rss < math.inf and rms(rival.residuals - tested.residuals) > same
        ]

    def called(self, curve: Curve) -> str:
        if not curve.model.searched:
            return curve.model.name
        return "another law" if self.discreet else curve.written(4)

    def allowed(self, count: int) -> float:
        """The error that noise alone exceeds once in a thousand, over so many readings."""
        return allowed_error(self.noise or own_noise(self.stated or self.curve), count)

    def region(self, by: float = 1) -> dict[str, Array]:
        """Points of the wanted range, so many times wider, where there is something to read."""
        inputs = self.briefing.inputs
        ranges = {name: _widened(span, by) for name, span in inputs.items()}
        points = draw_points(ranges, 1500, np.random.default_rng(0))
        keep = self.readings.likely_usable(points, inputs) if self.readings else np.zeros(1, bool)
        return {name: values[keep] for name, values in points.items()} if keep.any() else points

    @cached_property
    def extended_region(self) -> dict[str, Array]:
        """Where an experiment must pin the law down: the range, and a little more."""
        return self.region(1.5)

    @cached_property
    def comparison_scale(self) -> float:
        """The size below which two predictions are compared by difference, not by ratio."""
        sample = self.curve.sample
        y = self.curve.direct.predict(self.extended_region) if self.curve.through else sample.y
        y = y[np.isfinite(y)] if np.isfinite(y).any() else np.ones(1)
        small = float(np.quantile(np.abs(y), 0.2)) or 1.0
        scale = small / 100 if self.curve.through else sample.scale or math.inf
        if y.min() < 0 < y.max() and scale < small:
            return small
        # Where the noise is absolute, a difference that is below it does not count.
        drowned = (self.noise.level if self.noise else 0) * scale / TOLERANCE
        return min(scale, max(small, min(drowned, float(np.abs(y).max()) / 2)))

    def gap(self, one: Curve, other: Curve, points: dict[str, Array]) -> float:
        """The relative difference that only one point in twenty exceeds, where `one` is real."""
        first, second = one.direct.predict(points), other.direct.predict(points)
        real = np.isfinite(first)
        return _upper(np.abs(asinh_residuals(first[real], second[real], self.comparison_scale)))

    def band(self) -> tuple[float, float, str]:
        """The law's standard error as a share, the most that its band may reach, and of what."""
        sample = self.curve.sample
        if self.experiment:
            predicted, spread, _ = self.uncertainty.spreads(self.extended_region, direct=True)
            return (
                _upper(spread / np.hypot(predicted, self.comparison_scale)),
                TOLERANCE,
                "its value",
            )
        whole_range = len(self.briefing.inputs) == 1 and not sample.labels
        where = (self.region(), None) if whole_range else (sample.points, sample.codes)
        span = float(np.ptp(sample.y)) or float(np.abs(sample.y).max())
        return _upper(self.uncertainty.spreads(*where)[1] / span), 0.5, "the readings' range"

    @cached_property
    def drift(self) -> float:
        """How far the claimed law moves when its constants are fitted again."""
        return self.gap(self.curve, self.claimed, self.extended_region) if self.experiment else 0.0


def _upper(values: Array) -> float:
    """The 95th percentile of those that are finite."""
    finite = values[np.isfinite(values)]
    return float(np.quantile(finite, 0.95)) if len(finite) else math.inf


def own_noise(curve: Curve) -> Noise:
    return Noise(
        max(curve.scatter, math.sqrt(curve.rss_floor / len(curve.sample))), max(curve.freedom, 1)
    )


def allowed_error(noise: Noise, count: int) -> float:
    return _SLACK * noise.level * math.sqrt(fdtri(max(count, 1), noise.freedom, 1 - LEVEL))


def _widened(span: Span, by: float) -> Span:
    if span.scale == "log" or by <= 1.5:
        return span.widened(by)
    extra = (span.high - span.low) * math.log(by) / 4
    low = max(span.low - extra, span.low / by) if span.low >= 0 else span.low - extra
    return Span(low, span.high + extra)
