"""A study's rows, made ready for the row-level model.

Columns are put in order of name and rows in order of value, so their order in the table cannot
matter. Whatever is changed is written down in `adjustments`.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from workbench.causal.data.study import Study
from workbench.causal.rows.adjustment import adjusted
from workbench.causal.rows.imputation import fill_gaps, untied
from workbench.causal.rows.scales import choose_scales
from workbench.causal.rows.variables import Continuous, Discrete, Variable
from workbench.causal.settings import DEFAULTS, Settings
from workbench.core.text import listed
from workbench.stats.arrays import Array, Index, Mask, numbered
from workbench.stats.columns import Column, Kind

_FEW_ROWS = 1000
_ERRORS_IN_LEAST_EFFECT = 10
"""More rows add nothing once the least effect worth an edge is this many standard errors."""
_MOST_UNMEASURED = 20
"""Up to this many causes without a column get one, of their dose in each row."""


@dataclass(frozen=True, eq=False)
class RowData:
    """Arrays have a row for each variable and a column for each measurement."""

    nodes: list[Any]
    """Every variable of the graph, in the table's order."""
    names: list[Any]
    """Those that are modelled, in the arrays' order."""
    variables: list[Variable]
    values: Array
    """Standardised numbers or category codes, with missing ones filled in."""
    responses: Array
    """The same, with ties spread out, since a density cannot be fitted to spikes."""
    features: Array
    filled: Mask
    targeted: Mask
    soft: list[bool]
    """Whether a variable may still follow its causes while it is acted on."""
    conditions: Index
    """Numbers each combination of batch, targets and settings."""
    batches: Index
    adjustments: list[str]
    roots: Mask
    """Variables that can have no cause."""
    study: Study
    """The rows that are used, in the arrays' order."""
    settings: Settings
    rescored: bool = False
    """Whether counts were replaced by normal scores, so that their units are lost."""

    @property
    def size(self) -> int:
        return len(self.names)

    @property
    def rows(self) -> int:
        return len(self.conditions)

    @cached_property
    def has_gaps(self) -> bool:
        return bool(self.filled.any())

    @cached_property
    def extremes(self) -> tuple[Array, Array]:
        return self.values.min(axis=1), self.values.max(axis=1)

    @cached_property
    def resting(self) -> Array:
        """The value of each treatment when it is not applied, and NaN for other variables."""
        unset = self.values[np.arange(self.size), self.targeted.argmin(axis=1)]
        return np.where(self.roots & self.targeted.any(axis=1), unset, np.nan)

    def without(self, hidden: Mask) -> "RowData":
        """The same, with these rows kept out of every mechanism's fit."""
        return replace(self, targeted=self.targeted | hidden, soft=[False] * self.size)

    def take(self, rows: Index) -> "RowData":
        arrays = ("values", "responses", "features", "filled", "targeted", "conditions", "batches")
        taken = {name: getattr(self, name).take(rows, -1) for name in arrays}
        return replace(self, study=self.study.take(rows), **taken)


def dataset_of(study: Study, settings: Settings = DEFAULTS) -> RowData:
    """Its names are the first of the study's, and may be all of them."""
    rng, notes = np.random.default_rng(0), []
    keys = [column.values for column in study.columns.values()][:64]
    order = np.lexsort([*study.covariates, *keys[::-1], study.design.condition, *study.batches])
    enough = (_ERRORS_IN_LEAST_EFFECT / max(settings.min_effect, 1e-6)) ** 2
    most = int(max(min(settings.most_cells // len(study.columns), enough), _FEW_ROWS))
    if study.rows > most:
        order = order[_subsample(study.design.condition[order], most, rng)]
        notes.append(f"Mechanisms were fitted to {len(order):,} rows. Effects use all of them.")
    study = study.take(order)
    design, (columns, rescored) = study.design, adjusted(study, rng)
    if rescored and study.depth is None:
        notes.append(
            "All the counts rise and fall together, as if the rows differed in sequencing depth, "
            "so that was allowed for. depth= names a column of depths, and depth=False none."
        )
    if len(study.names) - len(columns) <= _MOST_UNMEASURED:
        unmeasured = study.names[len(columns) :]
        columns |= {n: Column(n, Kind.NUMERIC, design.strengths(n)) for n in unmeasured}
    names = list(columns)
    targeted = np.array([design.acted_on(name) for name in names])
    batches = numbered(np.zeros(study.rows), *study.batches)
    conditions = numbered(batches, design.condition)
    variables, values = choose_scales(list(columns.values()), targeted, conditions)
    filled = np.isnan(values)
    varied = {p.cause for p in design.perturbations if p.value is None}
    varied -= {name for name, v in zip(names, variables, strict=True) if isinstance(v, Discrete)}
    several = pd.Series([p.cause for p in design.perturbations], dtype=object).duplicated()
    if study.interventions == "soft":
        varied |= {p.cause for p, again in zip(design.perturbations, several, strict=True) if again}
    soft = [name in varied - study.roots and study.interventions != "hard" for name in names]
    features = fill_gaps(values, filled, variables, targeted, conditions, rng)
    responses = np.array(
        [
            untied(x, rows, rng) if isinstance(v, Continuous) else x
            for x, rows, v in zip(values, targeted, variables, strict=True)
        ]
    )
    measured = len(study.columns)
    notes += _describe(names[:measured], variables[:measured], filled[:measured], soft[:measured])
    return RowData(
        study.nodes,
        names,
        variables,
        values,
        responses,
        features,
        filled,
        targeted,
        soft,
        conditions,
        batches,
        notes,
        np.array([name in study.roots for name in names]),
        study,
        settings,
        bool(rescored),
    )


def _subsample(conditions: Index, count: int, rng: np.random.Generator) -> Index:
    """About `count` rows. A small condition keeps a larger share of its own."""
    sizes = np.bincount(conditions) ** 0.8
    chances = np.minimum(count * sizes / sizes.sum() / np.maximum(np.bincount(conditions), 1), 1)
    return np.flatnonzero(rng.random(len(conditions)) < chances[conditions])


def _describe(
    names: list[Any], variables: list[Variable], filled: Mask, soft: list[bool]
) -> list[str]:
    kinds: dict[str, Any] = {
        "Modelled on a log scale, being skewed": [
            isinstance(v, Continuous) and v.origin is not None for v in variables
        ],
        "Modelled as categories": [isinstance(v, Discrete) for v in variables],
        "Still varied while acted on, so the intervention was allowed to be soft": soft,
        f"Had missing values ({filled.sum():,} in all), filled in from the other variables": (
            filled.any(axis=1).tolist()
        ),
    }
    chosen = {
        text: [name for name, flag in zip(names, flags, strict=True) if flag]
        for text, flags in kinds.items()
    }
    return [f"{text}: {listed(members, 20)}." for text, members in chosen.items() if members]
