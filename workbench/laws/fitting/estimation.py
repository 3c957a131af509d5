"""Fits a form to readings: the global minimum, the model of the errors, and groups."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import sympy

from workbench.core.errors import InputError
from workbench.core.progress import progress
from workbench.core.text import counted
from workbench.expressions.evaluation import Array
from workbench.expressions.optimum import Optimum, find_optimum
from workbench.expressions.parsing import with_values
from workbench.expressions.sample import Sample
from workbench.expressions.writing import format_expression
from workbench.laws.fitting.curve import Curve, extra_squares_test
from workbench.laws.fitting.model import Model
from workbench.laws.noise import smallest_scale
from workbench.stats.independence import holm

MAX_VALUES = 600
_MOST_DECADES = 100


def fit_model(model: Model, sample: Sample) -> Curve:
    """The least-squares fit of a form, for each group if the sample has groups."""
    pooled = find_optimum(
        model.expression, model.parameters, sample.pooled, model.start, model.bounds
    )
    if sample.labels and model.parameters:
        return _grouped(model, sample, pooled)
    return Curve(model, sample, pooled.values, pooled.sure, pooled.exchangeable)


def fit_from_origin(model: Model, sample: Sample) -> Curve:
    """As `fit_model`, but a far input such as a year is counted from its first value if need be.

    Otherwise the size of exp(0.5 year) would call for a factor too small to be held in a float.
    """
    curve = None
    with suppress(InputError):
        curve = fit_model(model, sample)
    if curve and np.all(np.abs(np.log10(np.abs(curve.values[curve.values != 0]))) < _MOST_DECADES):
        return curve
    powers = [
        p for p in model.symbolic.atoms(sympy.exp, sympy.Pow) if not p.as_base_exp()[1].is_number
    ]
    origins = {
        sympy.Symbol(name): float(x.min())
        for name, x in sample.points.items()
        if x.min() > np.ptp(x) and any(p.as_base_exp()[1].has(sympy.Symbol(name)) for p in powers)
    }
    if not origins or {*model.fixed, *model.bounds}:
        return curve or fit_model(model, sample)
    shifts = {x: x - (int(first) if first % 1 == 0 else first) for x, first in origins.items()}
    moved = {p: p.as_base_exp()[0] ** p.as_base_exp()[1].xreplace(shifts) for p in powers}
    text = format_expression(model.symbolic.xreplace(moved))
    counted_from = ", ".join(f"{name} from {first:g}" for name, first in origins.items())
    told = f"The exponent counts {counted_from}, since its factor would be too extreme to compute."
    changes = {
        "form": text,
        "spelt": text,
        "typed": text,
        "start": {},
        "queries": (*model.queries, told),
    }
    return fit_model(Model.model_validate(model.model_dump() | changes), sample)


def _grouped(model: Model, sample: Sample, pooled: Optimum) -> Curve:
    """Search each group by itself, and then fit all together."""
    slots = Curve(model, sample, np.empty(0)).slots
    if slots.max() >= MAX_VALUES:
        raise InputError(
            f"That makes {slots.max() + 1:,} values to fit, and the limit is {MAX_VALUES}. Share "
            "some parameters, or fit fewer groups at a time."
        )
    overall = dict(zip(model.parameters, pooled.values.tolist(), strict=True))
    own = [name for name in model.parameters if name not in model.shared]
    for label, rows in zip(
        sample.labels, np.bincount(sample.codes, minlength=len(sample.labels)), strict=True
    ):
        if rows < len(own):
            raise InputError(
                f"The group {label!r} has {counted(rows, 'row')}, too few for {len(own)} "
                "parameters of its own. Leave it out, or name some of them in shared=."
            )
    values, exchangeable = np.empty(slots.max() + 1), pooled.exchangeable
    values[slots] = pooled.values[:, None]
    best = Curve(model, sample, values).polished(rough=True)
    # The pooled fit can be far from every group, and with it the values that are shared.
    named = dict(zip(model.parameters, best.values[slots[:, 0]].tolist(), strict=True))
    form = with_values(model.expression, {name: named[name] for name in named if name not in own})
    places, values, sure = [model.parameters.index(n) for n in own], best.values.copy(), True
    start = {name: (overall | model.start)[name] for name in own}
    with progress("Groups", len(sample.labels)) as advance:
        for code in range(len(sample.labels)):
            found = find_optimum(form, own, sample.group(code), start, model.bounds)
            values[slots[places, code]], sure = found.values, sure and found.sure
            advance(1)
    apart = Curve(model, sample, values, sure, exchangeable)
    return apart.polished()


def differences(curve: Curve) -> pd.DataFrame:
    """For each parameter, the test of one value for all groups against a value for each."""
    model, rows = curve.model, {}
    for name in model.parameters if len(curve.sample.labels) > 1 else ():
        shared = name in model.shared
        other = _with_shared(curve, tuple({*model.shared} ^ {name}))
        rows[name] = (shared, extra_squares_test(*((curve, other) if shared else (other, curve))))
    table = pd.DataFrame(list(rows.values()), list(rows), ["shared", "p"]).rename_axis("parameter")
    adjusted = np.array(holm(table["p"].tolist()))
    return table.assign(adjusted_p=adjusted, differs=adjusted < 0.05)


def _with_shared(curve: Curve, shared: tuple[str, ...]) -> Curve:
    """The best fit with other parameters shared, from the values of the middle and end groups."""
    other = replace(curve, model=curve.model.model_copy(update={"shared": shared}))
    fits = []
    for share in (0.5, 0, 1):
        table, values = curve.values[curve.slots], np.empty(other.slots.max() + 1)
        for row, places in zip(table, other.slots, strict=True):
            values[places] = row if len(set(places)) > 1 else np.quantile(row, share)
        fits.append(replace(other, values=values).polished(rough=True))
    return min(fits, key=lambda fit: fit.rss).polished()


def relative(sample: Sample) -> Sample | None:
    """The sample with errors in proportion to the readings, if none is zero or of another sign."""
    if not sample.known and ((sample.y > 0).all() or (sample.y < 0).all()):
        return replace(sample, scale=smallest_scale(sample.y) * 1e-6)
    return None


def with_likelier_errors(curve: Curve) -> Curve:
    """Errors are taken as constant, unless that swamps small readings and is far less likely."""
    sample, other = curve.sample, relative(curve.sample)
    swamped = curve.scatter > 0.25 * np.quantile(np.abs(sample.y), 0.1)
    if other is None or not swamped or curve.freedom < 3:
        return curve
    try:
        rival = fit_model(curve.model, other)
    except InputError:
        return curve
    return rival if curve.deviance - rival.deviance > max(1.4 * len(sample), 16) else curve


def uneven_errors(curve: Curve) -> tuple[Array | None, float]:
    """Each row's share of the noise, if that changes with the reading, and the evidence in nats."""
    size, sample = np.abs(curve.fitted), curve.sample
    if (
        sample.bars is not None
        or sample.counts
        or curve.through
        or curve.exact
        or curve.freedom < 4
        or not 0 < size.max() < np.inf
    ):
        return None, 0.0
    crosses = not ((curve.fitted > 0).all() or (curve.fitted < 0).all())
    size = np.maximum(size, size.max() * (0.05 if crosses else 1e-3))
    options = []
    for power in (0.5, 1) if sample.scale is None else (-0.5, -1):
        shape = (size / np.exp(np.log(size).mean())) ** power
        refit = curve.on(replace(sample, bars=shape), rough=True)
        options.append(((_restricted(curve) - _restricted(refit)) / 2, power, shape))
    evidence, _, shape = max(options, key=lambda option: option[:2])
    return (shape, evidence) if evidence > 1 else (None, 0.0)


def _restricted(curve: Curve) -> float:
    """The deviance of the residuals alone (REML), which a close fit to a few cannot flatter."""
    volume = -2 * float(
        np.log(np.linalg.svd(curve.covariance_root, compute_uv=False) + 1e-300).sum()
    )
    return curve.freedom * math.log(max(curve.rss, curve.rss_floor)) + volume


def refit(curve: Curve, sample: Sample) -> Curve:
    """A rival on other rows or errors than its own, where its minimum may lie elsewhere."""
    fits = [curve.on(sample)]
    alike = len(curve.sample) == len(sample) and curve.sample.scale == sample.scale
    if not (alike or curve.model.searched or curve.through):
        with suppress(InputError):
            fits.append(fit_model(curve.model, sample))
    return min(fits, key=lambda fit: fit.rss)
