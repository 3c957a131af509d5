"""Reduces a whole screen to a table of sums by guide and replicate, and reads that as a study.

The table is all that a ledger keeps. It has a row for each replicate: its labels and batches, its
number of cells, and its genes' means and sums of squares, each packed in one cell.
"""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from workbench.causal.data.labels import distinct_cells
from workbench.causal.data.reading import codes_of, design_of
from workbench.causal.data.roles import Roles
from workbench.causal.data.study import Pooled, Study
from workbench.causal.screens.escape import looks_untreated
from workbench.causal.screens.matrix import Cells, Single
from workbench.causal.settings import MAX_EFFECTS, MAX_GENES
from workbench.core.errors import InputError
from workbench.core.text import counted, listed
from workbench.stats.arrays import Array, membership, numbered
from workbench.stats.columns import Column, Kind, type_column

ABOUT = "(about the screen)"
_LABELS, _CELLS, _ESCAPED, _MEANS, _SQUARES = (
    "(labels)",
    "(cells)",
    "(escaped)",
    "(means)",
    "(squares)",
)
_MOST_SUMS = 60_000_000
"""Replicates times genes, from which batches are subtracted and no longer kept apart."""
_STRATA = 3


def summed(
    cells: Cells,
    genes: list[str],
    obs: pd.DataFrame,
    roles: Roles,
    depth: Array | None,
    notes: list[str],
) -> pd.DataFrame:
    """The table of sums. `obs` holds the cells that are used, indexed by their rows in the matrix.

    Each cell's values are divided by its `depth`, if it has one.
    """
    reader, (codes, written) = roles.reader(obs), distinct_cells(obs[roles.intervened])
    labels = np.array([json.dumps(sorted(set(reader.words(cell)))) for cell in written], object)[
        codes
    ]
    keys = pd.DataFrame({_LABELS: labels}, obs.index)
    keys = keys.join(obs[[name for name in (roles.guides, roles.dose) if isinstance(name, str)]])
    batches = _batches(obs, roles, notes)
    _require_size(len(set(labels)), len(genes))
    separate = len(keys.join(batches).drop_duplicates()) * len(genes) <= _MOST_SUMS
    keys = keys.join(batches) if separate else keys
    unit = numbered(*(keys[name].astype(str).to_numpy() for name in keys))
    table = keys.iloc[np.unique(unit, return_index=True)[1]].reset_index(drop=True)
    sizes = np.bincount(unit).astype(float)

    def by_cell(values: Any, absent: float) -> Any:
        spread = np.full(cells.matrix.shape[0], absent, np.asarray(values).dtype)
        spread[obs.index] = values
        return spread

    usual_depth = 1.0 if depth is None else float(np.median(depth))
    scale = by_cell(np.ones(len(obs)) if depth is None else usual_depth / depth, 0)
    sums, squares, higher = cells.moments(by_cell(unit, -1), scale)
    if not np.isfinite(higher).all():
        raise InputError("The matrix holds NaN or infinite values. In a screen, no count is a 0.")
    kurtosis = _kurtosis(sums.sum(0, float), squares.sum(0, float), higher, len(obs))
    design = design_of(_with_labels(table), replace(roles, intervened=_LABELS), {}, [], sizes)
    escaped = np.full(len(table), np.nan)
    if design.conditions[0] == ():
        members = membership(design.condition).T.astype(np.float32)
        flags = looks_untreated(
            cells, scale, by_cell(design.condition[unit], -1), members @ sums, members @ squares
        )
        escaped = np.bincount(unit, flags[obs.index]) / sizes

    means = sums
    means /= sizes[:, None]
    for row, (mean, size) in enumerate(zip(means, sizes, strict=True)):  # in place, to save memory
        squares[row] = np.maximum(squares[row] - size * mean**2, 0)
    if not separate and len(batches.columns):
        batch = numbered(*(batches[name].astype(str).to_numpy() for name in batches))
        totals = cells.moments(by_cell(batch, -1), scale)[0]
        offsets = totals / np.bincount(batch)[:, None] - totals.sum(axis=0) / len(obs)
        shares = (membership(unit).T @ membership(batch)).toarray() / sizes[:, None]
        means -= shares.astype(np.float32) @ offsets.astype(np.float32)
        notes.append("The batches are too many to keep apart, so each one's mean was subtracted.")
    about = {
        "genes": genes,
        "kurtosis": kurtosis.round(2).tolist(),
        "depth": usual_depth,
        "counts": depth is not None,
        "notes": notes,
        "batch": list(batches) if separate else [],
        "guides": roles.guides,
        "dose": roles.dose,
        "targets": dict(roles.targets),
        "genetic": sorted(roles.genetic),
    }
    packed = {name: _packed(values) for name, values in ((_MEANS, means), (_SQUARES, squares))}
    same = pd.Categorical.from_codes(np.zeros(len(table), int), [json.dumps(about)])
    return table.assign(**{_CELLS: sizes, _ESCAPED: escaped, **packed, ABOUT: same})


def study_of_sums(table: pd.DataFrame, given: Roles) -> Study:
    """Only the perturbed genes are possible causes, and any gene that varies an effect."""
    parts, told = pd.factorize(table[ABOUT])
    about, *later = map(json.loads, told)
    if any(own["genes"] != about["genes"] for own in later):
        raise InputError("Screens can be joined only if they have the same genes, in one order.")
    genes, notes, sizes = about["genes"], list(about["notes"]), table[_CELLS].to_numpy(float)
    means, squares = (_unpacked(table[name]) for name in (_MEANS, _SQUARES))
    if later:  # each was scaled to its own median depth
        ratio = about["depth"] / np.array([own["depth"] for own in (about, *later)], np.float32)
        means, squares = means * ratio[parts, None], squares * ratio[parts, None] ** 2
    varies = (np.ptp(means, axis=0) > 0) | (squares.max(axis=0) > 0)
    if constant := int((~varies).sum()):
        notes.append(f"Never seen or constant, and so given no edges: {counted(constant, 'gene')}.")
    order = sorted(np.flatnonzero(varies).tolist(), key=genes.__getitem__)
    columns = {genes[j]: Column(genes[j], Kind.NUMERIC, means[:, j]) for j in order}
    roles = replace(
        given,
        intervened=_LABELS,
        elsewhere=tuple(genes),
        targets={word: gene for own in (about, *later) for word, gene in own["targets"].items()},
        genetic=frozenset(word for own in (about, *later) for word in own["genetic"]),
        **{name: about[name] for name in ("guides", "dose")},
    )
    design = design_of(_with_labels(table), roles, columns, notes, sizes)
    unmeasured = [cause for cause in design.causes if cause not in columns]
    notes.append(
        "As a whole screen, it was learnt from sums by guide and replicate, and only the perturbed "
        "genes are possible causes."
    )
    return Study(
        list(dict.fromkeys([*genes, *unmeasured])),
        columns,
        design,
        frozenset(unmeasured),
        [codes_of(table, name) for name in about["batch"]],
        codes_of(table, given.tables),
        np.empty((0, len(table))),
        None,
        frozenset(genes if about["counts"] else ()),
        "soft",
        notes,
        pooled=Pooled(
            sizes,
            squares,
            np.array(order),
            np.array(about["kurtosis"]),
            table[_ESCAPED].to_numpy(float),
        ),
    )


def _batches(obs: pd.DataFrame, roles: Roles, notes: list[str]) -> pd.DataFrame:
    """Sums can allow for a covariate or a time only as batches. A number is cut in strata."""
    others = [name for name in (*roles.covariates, roles.time) if isinstance(name, str)]
    batches = obs[[name for name in (*roles.batch, roles.tables, *others) if name]].copy()
    for name in roles.covariates:
        column = type_column(obs[name])
        if not column.levels and not column.has_few_values():
            batches[name] = pd.qcut(column.values, _STRATA, labels=False, duplicates="drop")
    if others:
        notes.append(f"Cells were compared within groups that are alike in {listed(others)}.")
    return batches.astype(str).rename(columns=lambda name: f"(batch) {name}".replace("\0", ""))


def _require_size(labels: int, genes: int) -> None:
    if genes > MAX_GENES or labels * genes > MAX_EFFECTS:
        raise InputError(
            f"A screen may have {MAX_GENES:,} genes, and {MAX_EFFECTS:,} genes times labels. This "
            f"one has {genes:,} genes and {labels:,} labels. Give some of its cells or genes."
        )


def _kurtosis(first: Array, second: Array, higher: Array, cells: int) -> Array:
    """From the sums of powers, and no less than a normal distribution's."""
    mean, (third, fourth) = first / cells, higher
    variance = second / cells - mean**2
    central = (fourth - 4 * mean * third + 6 * mean**2 * second) / cells - 3 * mean**4
    return np.asarray(np.clip(central / np.maximum(variance**2, 1e-300), 3, cells))


def _with_labels(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{_LABELS: [tuple(json.loads(cell)) for cell in table[_LABELS]]})


def _packed(values: Single) -> Any:
    """Each row as one cell of bytes, without a copy."""
    starts = np.arange(len(values) + 1, dtype=np.int64) * values[0].nbytes
    buffers = [None, pa.py_buffer(starts), pa.py_buffer(values)]
    return pd.arrays.ArrowExtensionArray(
        pa.Array.from_buffers(pa.large_binary(), len(values), buffers)
    )


def _unpacked(cells: pd.Series) -> Single:
    packed = pa.table({"cells": cells})["cells"].combine_chunks().cast(pa.large_binary())
    starts = np.frombuffer(packed.buffers()[1], np.int64)[packed.offset :]
    values = np.frombuffer(packed.buffers()[2], np.uint8)[starts[0] : starts[len(packed)]]
    return values.view(np.float32).reshape(len(packed), -1)
