"""What is checked first in a screen: each guide's quality, the controls' calibration, groups."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy

from workbench.causal.data.perturbations import Perturbation, conditions_of
from workbench.causal.data.study import Study
from workbench.causal.effects.estimates import estimate_effects
from workbench.causal.effects.shrinkage import shrink
from workbench.causal.inference.analysis import Analysis
from workbench.causal.screens.escape import looks_untreated
from workbench.causal.screens.matrix import Cells, Matrix
from workbench.core.errors import InputError
from workbench.stats.arrays import Array, Index, membership, numbered, rows_by_group

_LEVEL = 0.05
_LEAST_GENES = 5
_ALIKE = 0.5
"""The correlation of responses from which perturbations are grouped."""
_FOLDS = 4
_MOST_RESPONSIVE = 2000


def guide_table(analysis: Analysis) -> pd.DataFrame:
    """A row for each guide that is alone in its cells. See `GraphFit.guides`."""
    study, design, effects = _steady(analysis), analysis.study.design, analysis.effects
    names = [name for name, column in study.columns.items() if not column.levels]
    sizes = study.pooled.cells if study.pooled else np.ones(study.rows)
    guide = numbered(design.condition, design.guide)
    members = membership(guide).T.multiply(sizes).tocsr()
    cells, escaped = members.sum(axis=1), members @ _untreated_share(study, names)
    first, reading = (
        np.unique(guide, return_index=True)[1],
        {n: j for j, (n, _) in enumerate(effects.readings)},
    )
    term = {own: k for k, own in enumerate(effects.conditions)}

    def shifts(guides: Index, genes: list[str]) -> Array:
        rows = members[guides]
        used = np.unique(rows.indices)
        values = np.column_stack([study.readings(gene)[used] for gene in genes])
        means = (
            rows[:, used] @ np.nan_to_num(values) / np.maximum(rows[:, used] @ ~np.isnan(values), 1)
        )
        return np.asarray(means - effects.baseline[[reading[gene] for gene in genes]])

    rows = []
    for condition, sisters in rows_by_group(design.condition[first]).items():
        if len(own := design.conditions[condition]) != 1 or own not in term:
            continue
        perturbation, change, agreement = (
            design.perturbations[own[0]],
            *np.full((2, len(sisters)), np.nan),
        )
        if (target := perturbation.cause) in names:
            baseline, least = effects.baseline[reading[target]], effects.least[reading[target]]
            with np.errstate(divide="ignore", invalid="ignore"):
                change = np.log2(
                    np.maximum(baseline + shifts(sisters, [target])[:, 0], least) / baseline
                )
        moved = np.flatnonzero((effects.q[term[own]] < _LEVEL) & ~effects.targeted[term[own]])
        genes = [name for name, label in (effects.readings[j] for j in moved) if label is None]
        if len(sisters) > 1 and len(genes) >= _LEAST_GENES:
            each = shifts(sisters, genes) / effects.spread[[reading[gene] for gene in genes]]
            others = cells[sisters] @ each - cells[sisters, None] * each
            lengths = np.linalg.norm(each, axis=1) * np.linalg.norm(others, axis=1)
            agreement = (each * others).sum(axis=1) / (lengths + 1e-300)
        for g, *figures in zip(sisters, change, agreement, strict=True):
            share = np.clip(escaped[g] / cells[g], 0, 1)
            rows.append(
                (design.guide_names[first[g]], perturbation.name, int(cells[g]), *figures, share)
            )
    columns = ["guide", "perturbation", "cells", "target_log2_fold_change", "agreement", "escaped"]
    return pd.DataFrame(rows, columns=columns)


def calibration_table(analysis: Analysis) -> pd.DataFrame:
    """Each control guide as a treatment, against the others. See `GraphFit.calibration`."""
    study = _steady(analysis)
    rows = study.design.rows_of(()) if study.design.conditions[0] == () else np.arange(0)
    guide = numbered(study.design.guide[rows])
    if len(rows) == 0 or guide.max() == 0:
        raise InputError("This check treats each control guide as a treatment, so it needs two.")
    controls = study.take(rows)
    found: list[Any] = []
    names = controls.design.guide_names[np.unique(guide, return_index=True)[1]]
    perturbations = [Perturbation(str(name), f"\0{name}", 1.0) for name in names]
    for fold in range(min(_FOLDS, len(names))):
        conditions, condition = conditions_of(
            [(g,) if g % _FOLDS == fold else () for g in guide.tolist()]
        )
        design = replace(
            controls.design, perturbations=perturbations, conditions=conditions, condition=condition
        )
        effects = estimate_effects(replace(controls, design=design))
        discoveries = (effects.q < _LEVEL).sum(axis=1)
        found += zip(
            effects.names, effects.rows, (effects.p < _LEVEL).mean(axis=1), discoveries, strict=True
        )
    table = pd.DataFrame(found, columns=["guide", "cells", "share_with_p_under_5%", "discoveries"])
    return table.sort_values("guide", ignore_index=True)


def response_profiles(analysis: Analysis) -> tuple[Array, Index]:
    """The denoised effects in standard deviations (conditions × readings), for the readings that
    respond most clearly, and those readings' places."""
    effects = analysis.effects
    outcome = [name not in analysis.study.roots for name, _ in effects.readings]
    clarity = np.where(effects.targeted, 0, np.abs(effects.shift / effects.error)).max(
        axis=0, initial=0
    )
    ranked = np.argsort(-clarity.round(6) - outcome, kind="stable")
    columns = ranked[: min(_MOST_RESPONSIVE, sum(outcome))]
    shift, error, freedom = (x[:, columns] for x in (effects.shift, effects.error, effects.freedom))
    free = ~effects.targeted[:, columns]
    return shrink(shift, error, free, freedom).mean / effects.spread[columns], columns


def linkage_of(profiles: Array) -> Array:
    """Average linkage of the rows, by the cosine between them."""
    unit = profiles / (np.linalg.norm(profiles, axis=1, keepdims=True) + 1e-300)
    distances = (1 - unit @ unit.T)[np.triu_indices(len(unit), 1)].clip(0).round(6)
    return np.asarray(hierarchy.linkage(distances, "average"))


def groups_of(analysis: Analysis) -> list[list[str]]:
    """Perturbations with like responses, largest group first. See `GraphFit.groups`."""
    effects = analysis.effects
    _steady(analysis)
    rows = np.flatnonzero(((effects.q < _LEVEL) & ~effects.targeted).sum(axis=1) >= _LEAST_GENES)
    if len(rows) < 2:
        return []
    profiles, columns = response_profiles(analysis)
    profiles = np.where(effects.targeted[:, columns], 0, profiles)[rows]
    group = hierarchy.fcluster(linkage_of(profiles), 1 - _ALIKE, "distance")
    groups = [[effects.names[k] for k in rows[own]] for own in rows_by_group(group).values()]
    return sorted((own for own in groups if len(own) > 1), key=lambda own: (-len(own), own))


def _steady(analysis: Analysis) -> Study:
    if analysis.study.course:
        raise InputError("This describes a screen at one time, and the table is a time course.")
    return analysis.study


def _untreated_share(study: Study, names: list[str]) -> Array:
    """For each row, the estimate of the share of its cells that escaped."""
    if study.pooled:
        return study.pooled.escaped
    if study.design.conditions[0] != () or not names:
        return np.full(study.rows, np.nan)
    values = pd.DataFrame({name: study.readings(name) for name in names})
    values = values.fillna(values.mean()).to_numpy(np.float32)
    cells, scale = Cells(Matrix(values, values.shape), np.arange(len(names))), np.ones(study.rows)
    sums, squares, _ = cells.moments(study.design.condition, scale)
    return looks_untreated(cells, scale, study.design.condition, sums, squares)
