"""A table of observations and interventions, made ready for learning.

Columns are put in order of name and rows in order of value, so their order in the table cannot
matter. Whatever is changed is written down in `adjustments`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from workbench.causal.data.columns import Column, read_column, redundant
from workbench.causal.data.imputation import fill_gaps, untied
from workbench.causal.data.labels import targets_of
from workbench.causal.data.scales import choose_scales
from workbench.causal.data.variables import Continuous, Discrete, Variable
from workbench.core.errors import InputError, require_choice
from workbench.stats.arrays import Array, Index, Mask

MAX_VARIABLES = 500
_MAX_GROUPS = 300


@dataclass(frozen=True, eq=False)
class Dataset:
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

    @property
    def size(self) -> int:
        return len(self.names)

    @property
    def rows(self) -> int:
        return len(self.conditions)


def prepare(
    frame: pd.DataFrame, intervened: Any = None, batch: Any = None, interventions: str = "auto"
) -> Dataset:
    require_choice("kind of intervention", interventions, ["auto", "hard", "soft"])
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()].tolist()
        raise InputError(f"Two columns have the same name: {repeated}. Rename one.")
    for label in (intervened, batch):
        if label is not None:
            require_choice("column", label, frame.columns)
    given = [name for name in frame.columns if name not in (intervened, batch)]
    empty = frame[given].isna().to_numpy().all(axis=1) & bool(given)
    frame = frame.reset_index(drop=True)[~empty]
    notes = [f"{empty.sum():,} row(s) with no measurement were left out."] if empty.any() else []
    if not 2 <= len(given) <= MAX_VARIABLES or len(frame) < 3:
        raise InputError(
            f"A graph needs 2 to {MAX_VARIABLES} variables and at least 3 rows. This table has "
            f"{len(given)} and {len(frame)}."
        )
    marks = np.zeros((len(frame), len(given)), bool)
    if intervened is not None:
        marks = targets_of(frame[intervened], given)
    acted = dict(zip(given, marks.T, strict=True))
    read = {name: read_column(frame[name], acted[name], notes) for name in sorted(given, key=str)}
    columns = {name: column for name, column in read.items() if column}
    aside = redundant(columns, {name for name in columns if acted[name].any()})
    notes += [f"{name} was given no edges: {reason}." for name, reason in aside.items()]
    names = [name for name in columns if name not in aside]
    if not names:
        raise InputError("No column varies, so there is nothing to learn from. " + " ".join(notes))

    labels = frame[batch].astype(str) if batch is not None else np.zeros(len(frame))
    batches = _numbered(pd.factorize(labels, sort=True, use_na_sentinel=False)[0][None])
    settings = [_settings(columns.get(name), acted[name]) for name in sorted(given, key=str)]
    conditions = _numbered(np.vstack([batches, *settings]))
    raw = np.array([columns[name].values for name in names])
    order = np.lexsort([*raw[::-1], conditions])
    raw, targeted = raw[:, order], np.array([acted[name][order] for name in names])
    sorted_columns = [Column(x, columns[n].levels) for n, x in zip(names, raw, strict=True)]
    variables = choose_scales(sorted_columns, targeted, conditions[order])
    values = np.array(
        [
            v.encode(x) if isinstance(v, Continuous) else x
            for v, x in zip(variables, raw, strict=True)
        ]
    )
    filled = np.isnan(values)
    soft = [
        bool(rows.any()) and interventions != "hard" and not _clamped(x[rows], v, interventions)
        for x, rows, v in zip(values, targeted, variables, strict=True)
    ]
    rng = np.random.default_rng(0)
    features = fill_gaps(values, filled, variables, targeted, conditions[order], rng)
    responses = np.array(
        [
            untied(x, rows, rng) if isinstance(v, Continuous) else x
            for x, rows, v in zip(values, targeted, variables, strict=True)
        ]
    )
    notes += _describe(names, variables, filled, soft)
    return Dataset(
        [name for name in given if name in columns],
        names,
        variables,
        values,
        responses,
        features,
        filled,
        targeted,
        soft,
        conditions[order],
        batches[order],
        notes,
    )


def _numbered(keys: NDArray[Any]) -> Index:
    """Number the distinct columns of `keys`. Past `_MAX_GROUPS`, the rarest share a number."""
    codes = np.zeros(keys.shape[1], np.intp)
    for key in keys[keys.any(axis=1)]:
        codes = np.unique(codes * (int(key.max()) + 1) + key, return_inverse=True)[1]
    rank = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    return np.asarray(np.minimum(rank, _MAX_GROUPS)[codes])


def _settings(column: Column | None, acted_on: Mask) -> Index:
    """Zero where a variable was left alone. Each value that it was held at is its own condition."""
    codes = acted_on.astype(np.intp)
    if column and column.levels is None and _few_values(column.values[acted_on]):
        codes[acted_on] += np.unique(column.values[acted_on], return_inverse=True)[1]
    return codes


def _few_values(values: Array) -> bool:
    return len(np.unique(values[~np.isnan(values)])) <= min(len(values) / 4, 10)


def _clamped(values: Array, variable: Variable, interventions: str) -> bool:
    if len(np.unique(values[~np.isnan(values)])) <= 1:
        return True
    return interventions == "auto" and isinstance(variable, Continuous) and _few_values(values)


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
        text: [str(name) for name, flag in zip(names, flags, strict=True) if flag]
        for text, flags in kinds.items()
    }
    return [f"{text}: {', '.join(members)}." for text, members in chosen.items() if members]
