"""Designs that are spread over several columns: flags, doses, or labels of different kinds."""

from collections.abc import Mapping
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd

from workbench.causal.data.columns import Column
from workbench.causal.data.labels import Labels, distinct_cells
from workbench.causal.data.roles import GUESS, Roles, column_named, names_in

_JOINED = "the columns of perturbations"
_LEAST_EXPECTED = 5
"""How often two flags would meet by chance, for their never meeting to mean something."""


def with_one_label_column(frame: pd.DataFrame, roles: Roles) -> tuple[pd.DataFrame, Roles]:
    """Join the columns that `intervened` names. A number other than 0 applies its column's name."""
    names = _design_columns(frame, roles)
    if not names:
        return frame, roles
    reader = Labels(frame.columns.drop(names).tolist(), roles.control, roles.targets)
    targets, treatments, parts = dict(roles.targets), {}, []
    for name in names:
        if frame[name].dtype.kind not in "biuf":
            codes, cells = distinct_cells(frame[name])
            words = [reader.words(cell) for cell in cells]
            parts.append([words[code] for code in codes])
            continue
        doses = frame[name].astype(float).fillna(0)
        labels = dict.fromkeys(doses[doses != 0].unique(), name)
        if (target := targets.get(name)) is None:
            treatments[name] = doses
        elif len(labels) > 1:
            labels = {dose: f"{name}={dose:g}" for dose in labels}
            targets |= dict.fromkeys(labels.values(), target)
        parts.append([[labels[dose]] if dose else [] for dose in doses])
    joined = [tuple(word for own in row for word in own) for row in zip(*parts, strict=True)]
    frame = frame.drop(columns=names).assign(**treatments, **{_JOINED: joined})
    variables = roles.variables and names_in([*roles.variables, *treatments])
    return frame, replace(roles, intervened=_JOINED, targets=targets, variables=variables)


def exclusive_flags(columns: Mapping[str, Column]) -> list[str]:
    """The two-valued columns that are never raised together with two others: a one-hot code."""
    raised = {
        name: x == np.nanmax(x)
        for name, column in columns.items()
        if len(np.unique((x := column.values)[:200])) <= 3 and pd.Series(x).nunique() == 2
    }
    if len(raised) < 3:
        return []
    flags = np.array(list(raised.values()), float)
    expected = np.outer(flags.sum(axis=1), flags.mean(axis=1))
    apart = nx.from_numpy_array((flags @ flags.T == 0) & (expected >= _LEAST_EXPECTED))
    return [name for name, count in zip(raised, nx.triangles(apart).values(), strict=True) if count]


def _design_columns(frame: pd.DataFrame, roles: Roles) -> list[str]:
    """None of them if `intervened` is one column of labels."""
    given = roles.intervened
    if given is None or given == GUESS:
        return []
    # A report's parameter lists them with commas.
    listed = given.split(",") if isinstance(given, str) and given not in frame else names_in(given)
    names = [column_named(frame, name) for name in listed]
    if len(names) > 1:
        return names
    column = frame[names[0]]
    is_flag = column.dtype.kind in "biuf" and set(column.dropna().astype(float)) == {0, 1}
    as_labels = roles.control or {"0", "1"} & {*frame, *roles.targets}
    return names if names[0] in roles.targets or (is_flag and not as_labels) else []
