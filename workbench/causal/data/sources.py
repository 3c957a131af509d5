"""Turns what a user has into one table: a DataFrame, a file, an AnnData or an .h5ad."""

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from workbench.causal.data.labels import Labels, column_of_targets, distinct_cells
from workbench.causal.data.roles import DEPTH, GUESS, Roles, names_in
from workbench.causal.settings import MAX_VARIABLES
from workbench.core.errors import InputError, import_extra, unknown
from workbench.files.table import as_frame

_SOURCE = "(from AnnData)"
_WHOLE_TRANSCRIPTOME = 200
"""With at least this many genes, a cell's total count is a fair measure of its depth."""


def read_source(data: Any, given: Mapping[str, Any]) -> pd.DataFrame:
    """One table that says all that the source did, so that a ledger can keep it."""
    if isinstance(data, str | os.PathLike) and Path(data).suffix.lower() == ".h5ad":
        data = _read_h5ad(Path(data).expanduser())
    if not isinstance(data, pd.DataFrame) and hasattr(data, "obs") and hasattr(data, "var_names"):
        return _from_anndata(data, given)
    return _with_index(as_frame(data), given)


def source_roles(table: pd.DataFrame, roles: Roles) -> tuple[pd.DataFrame, Roles]:
    """Read back what `read_source` noted of an AnnData."""
    if _SOURCE not in table:
        return table, roles
    noted = [json.loads(cell) for cell in table[_SOURCE].dropna().unique()]
    elsewhere = tuple(sorted({name for own in noted for name in own["elsewhere"]}))
    variables = roles.variables or tuple(noted[0]["genes"])
    return table.drop(columns=_SOURCE), replace(roles, variables=variables, elsewhere=elsewhere)


def _read_h5ad(path: Path) -> Any:
    anndata = import_extra("anndata", "anndata")
    try:
        return anndata.read_h5ad(path)
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"Cannot read {path.name} as AnnData: {error!s:.200}") from error


def _with_index(frame: pd.DataFrame, given: Mapping[str, Any]) -> pd.DataFrame:
    """Labels and dates that are held in the index become columns."""
    wanted = {n for role in ("intervened", "batch", "time") for n in names_in(given.get(role))}
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        dated = values.dtype.kind == "M" or isinstance(values, pd.PeriodIndex)
        title = str(name) if name is not None else "date" if dated else "index"
        if title in frame or (values.dtype.kind in "biuf" and title not in wanted):
            continue
        wider = frame.assign(**{title: values})
        if dated or title in wanted or frame.index.nlevels > 1 or _labels_in(wider, given) == title:
            frame = wider
    return frame


def _labels_in(table: pd.DataFrame, given: Mapping[str, Any]) -> Any:
    if given.get("intervened") != GUESS:
        return given.get("intervened")
    return column_of_targets(table, names_in(given.get("control")), given.get("targets") or ())


def _from_anndata(data: Any, given: Mapping[str, Any]) -> pd.DataFrame:
    """Genes are the variables. A column of `obs` is one only if `variables` names it."""
    genes, obs = pd.Index(data.var_names.astype(str)), as_frame(pd.DataFrame(data.obs))
    chosen = names_in(given.get("variables")) or tuple(genes)
    if len(chosen) > MAX_VARIABLES:
        raise InputError(
            f"A graph may have {MAX_VARIABLES:,} variables, and this AnnData has {len(chosen):,} "
            "genes. Choose some with variables=."
        )
    if data.X is None:
        raise InputError("This AnnData has no X. Set it first: adata.X = adata.layers[...].")
    for name in chosen:
        if name not in genes and name not in obs:
            raise InputError(unknown("gene", name, genes))
    places = np.flatnonzero(genes.isin(chosen))
    if (twice := genes[places][genes[places].duplicated()]).size:
        raise InputError(f"Two genes are named {twice[0]!r}. Call adata.var_names_make_unique().")
    matrix = data.X[:]  # reads one that is backed by a file
    part = matrix[:, places]
    values = np.asarray(part.toarray() if sparse.issparse(part) else part, float)
    obs = obs.drop(columns=obs.columns.intersection(genes[places]))
    frame = pd.concat([pd.DataFrame(values, obs.index, genes[places]), obs], axis=1)
    if (
        len(genes) >= _WHOLE_TRANSCRIPTOME
        and not any(map(DEPTH.fullmatch, obs))
        and (values % 1 == 0).all()
    ):
        frame["total_counts"] = np.asarray(matrix.sum(axis=1)).ravel()
    frame, others = _with_index(frame, given), genes.difference(chosen)
    column = _labels_in(frame, given)
    labels = Labels(list(genes), names_in(given.get("control")), given.get("targets"))
    cells = [
        c for name in names_in(column) if name in frame for c in distinct_cells(frame[name])[1]
    ]
    causes = {m.cause for cell in cells for m in map(labels.meaning, labels.words(cell)) if m}
    causes |= set((given.get("targets") or {}).values())
    noted = json.dumps({"genes": list(chosen), "elsewhere": sorted(causes & set(others))})
    return frame.assign(**{_SOURCE: pd.Categorical.from_codes(np.zeros(len(frame), int), [noted])})
