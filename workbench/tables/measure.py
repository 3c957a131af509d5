"""Chooses the estimator that fits a claim's design, for all rows and for subgroups."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from workbench.core.records import Check
from workbench.stats.columns import Kind
from workbench.tables import slopes
from workbench.tables.arms import compare_arms
from workbench.tables.claim import RelationshipClaim
from workbench.tables.effect import ALPHA, Effect
from workbench.tables.sample import Sample
from workbench.tables.survival import hazard_ratio

_MAX_SUBGROUPS = 12
_MIN_ROWS = 10


def measure(
    sample: Sample, claim: RelationshipClaim, levels: tuple[float, float] | None = None
) -> Effect:
    """The effect in a sample. For a cause of labels it is from `levels[0]` to `levels[1]`."""
    x = sample.x
    if sample.rows < _MIN_ROWS or not np.ptp(x.values) or not np.ptp(sample.y.values):
        return Effect()
    if claim.event:
        found = hazard_ratio(sample, claim.event, levels)
    elif claim.instruments:
        found = slopes.two_stage(sample, claim.instruments)
    elif claim.front_door:
        found = slopes.front_door(sample, claim.front_door)
    elif x.levels:
        found = compare_arms(sample, claim.estimand, levels)
    elif x.kind == Kind.BINARY:  # two doses, say: two arms, with the effect for one unit
        arms = replace(x, values=x.codes * 1.0, levels=tuple(f"{v:g}" for v in np.unique(x.values)))
        found, gap = compare_arms(replace(sample, x=arms), claim.estimand), float(np.ptp(x.values))
        ratios = {name: _per(ratio, gap) for name, ratio in found.ratios.items()}
        found = replace(_per(found, gap), contrast="", ratios=ratios)
    else:
        found = slopes.slope(sample)
    if found.contrast or not found.method:
        return found
    if not x.levels:
        return replace(found, contrast=f"One unit more of {x.name}")
    low, high = (x.levels[int(value)] for value in np.unique(x.values))
    limit = 1 if sample.y.levels else np.inf
    return replace(found, contrast=f"{x.name} = {high} against {low}", limit=limit)


def _per(effect: Effect, gap: float) -> Effect:
    scaled = {name: getattr(effect, name) / gap for name in ("value", "error", "limit")}
    return replace(effect, **scaled)


def subgroups(
    sample: Sample, claim: RelationshipClaim, overall: Effect
) -> tuple[list[dict[str, Any]], Check]:
    """The effect at each value of `claim.by`, or in its quarters, and Cochran's test of them."""
    column = sample.others.get(claim.by or "")
    labels = pd.Series(column.values if column else np.full(sample.rows, np.nan))
    if column and column.levels:
        labels = labels.map(dict(enumerate(column.levels)))
    elif labels.nunique() > _MAX_SUBGROUPS:
        labels = pd.qcut(labels, 4, duplicates="drop")
    alike = claim.model_copy(update={"estimand": "att"}) if overall.estimand == "att" else claim
    rows, known = [], []
    for label, members in labels.groupby(labels, observed=True).indices.items():
        found = measure(sample.take(members), alike, overall.levels)
        name = f"{label:g}" if isinstance(label, float) else str(label)
        figures = found.row() if found.known else Effect().row()
        rows.append({"subgroup": name, **figures, "n": len(members), "estimand": found.estimand})
        known += [found] if found.known and found.error > 0 else []
    if len(known) < 2:
        sentence = f"Too few subgroups of {claim.by} have an estimate to compare them."
        return rows, Check(name="subgroups", passed=None, sentence=sentence)
    values, weights = np.array([(found.value, found.error**-2) for found in known]).T
    spread = weights @ (values - np.average(values, weights=weights)) ** 2
    p = float(special.chdtrc(len(known) - 1, spread))
    differs = "differs" if p < ALPHA else "does not clearly differ"
    sentence = f"The effect {differs} with {claim.by} (Cochran's Q, p = {p:.2g})."
    return rows, Check(name="subgroups", passed=None, sentence=sentence, details={"p": p})
