"""Decides what each column of a table is for. What the user says outranks every guess."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from workbench.causal.data.labels import (
    Labels,
    column_of_targets,
    distinct_cells,
    is_guide_of,
    nested,
)
from workbench.core.errors import InputError, require_choice, unknown
from workbench.core.text import listed
from workbench.files.table import find_column
from workbench.stats.columns import Kind, type_column

GUESS = "intervened"
"""The default of `intervened`: use the column of that name, or else look for one."""
DEPTH = re.compile(
    r"(total|n|num|sum)[\W_]?(umis?|counts?|reads)([\W_]rna)?|umi[\W_]?counts?|umis?"
    r"|(seq(uencing)?|read)?[\W_]?depth|lib(rary)?[\W_]?size|size[\W_]?factors?",
    re.I,
)
_BATCH = re.compile(
    r"(batch|plate|donor|rep|replicate|lane|gem[\W_]?group)([\W_]?(id|no|number))?", re.I
)
_DOSE = re.compile(r"(dose|conc|concentration)([\W_].*)?", re.I)


@dataclass(frozen=True)
class Roles:
    """The design arguments of `learn_graph`."""

    intervened: Any = GUESS
    """A column, or None. Several columns are joined into one before the rest is settled."""
    control: tuple[str, ...] = ()
    targets: Mapping[str, str | None] = field(default_factory=dict)
    batch: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    depth: str | bool | None = None
    dose: str | bool | None = None
    time: str | bool | None = None
    interventions: str = "auto"
    spoken_of: tuple[str, ...] = ()
    """Columns that background knowledge names, which must therefore stay variables."""
    guides: str | None = None
    """A column that divides the labels more finely."""
    tables: str | None = None
    """A column that numbers the tables, each of which is a batch unless the rows are a series."""
    aside: tuple[str, ...] = ()
    """Columns that only describe the labels."""
    elsewhere: tuple[str, ...] = ()
    """Targets that were measured, but that the table leaves out."""


def names_in(value: Any) -> tuple[str, ...]:
    """One name, several or none."""
    if value is None or (isinstance(value, str) and not value):
        return ()
    several = isinstance(value, Iterable) and not isinstance(value, str)
    return tuple(dict.fromkeys(map(str, value if several else [value])))


def settle(frame: pd.DataFrame, roles: Roles, notes: list[str]) -> Roles:
    """Fill in what the user left open, with a note for each guess. `variables` is then complete."""
    require_choice("kind of intervention", roles.interventions, ["auto", "hard", "soft"])
    found: dict[str, Any] = {
        role: tuple(column_named(frame, name) for name in getattr(roles, role))
        for role in ("batch", "covariates", "variables")
    }
    for role in ("depth", "dose", "time"):
        if isinstance(name := getattr(roles, role), str):
            found[role] = column_named(frame, name)
    if roles.intervened not in (None, GUESS):
        found["intervened"] = column_named(frame, roles.intervened)
    roles = replace(roles, **found)
    if clash := set(roles.variables) & _taken(roles):
        raise InputError(f"{listed(sorted(clash))} cannot be a variable and have another role too.")
    roles = _with_labels(frame, roles, notes)
    if roles.intervened:
        roles = _with_replicates(frame, roles, notes)
    roles = _with_depth(frame, roles, notes)
    if not roles.variables:
        roles = replace(roles, variables=tuple(n for n in frame if n not in _taken(roles)))
    return roles


def is_count(column: pd.Series) -> bool:
    if column.dtype.kind not in "iuf" or _has_fractions(column):
        return False
    values = column.dropna().to_numpy(float)
    return bool(
        len(values) and 0 <= values.min() <= values.max() < np.inf and not (values % 1).any()
    )


def _has_fractions(column: pd.Series) -> bool:
    """A quick look at some rows, which settles most columns of measurements."""
    values = column.to_numpy(float, na_value=np.nan)[:: 1 + len(column) // 200]
    return bool((values[np.isfinite(values)] % 1).any())


def column_named(frame: pd.DataFrame, name: Any) -> str:
    return str(name) if name in frame else find_column(frame.columns, name)


def _taken(roles: Roles) -> set[Any]:
    single = {roles.intervened, roles.depth, roles.dose, roles.time, roles.guides, roles.tables}
    return single | {*roles.batch, *roles.covariates, *roles.aside}


def _open(frame: pd.DataFrame, roles: Roles) -> list[str]:
    """The columns that the user has said nothing about."""
    closed = _taken(roles) | {*roles.variables, *roles.spoken_of}
    return [name for name in frame if name not in closed]


def _with_labels(frame: pd.DataFrame, roles: Roles, notes: list[str]) -> Roles:
    name = roles.intervened
    if name == GUESS:
        free = set(_open(frame, replace(roles, intervened=None)))
        usable = [n for n, kind in frame.dtypes.items() if n in free or kind.kind in "biuf"]
        name = column_of_targets(frame[usable], roles.control, roles.targets)
        if name is not None and name.strip().casefold() != GUESS:
            notes.append(f"The column {name!r} was read as the variables acted on.")
    if name is None:
        if roles.control or roles.targets:
            raise InputError("control= and targets= need a column of labels. Name it: intervened=.")
        return replace(roles, intervened=None)
    labels = Labels(list(frame), roles.control, roles.targets)
    words = {word for cell in distinct_cells(frame[name])[1] for word in labels.words(cell)} - {""}
    spellings = words | set(map(labels.parted, words))
    absent = [c for c in roles.control if not any(is_guide_of(w, c.strip()) for w in spellings)]
    if absent and len(absent) == len(roles.control):
        raise InputError(unknown(f"label of {name!r}", absent[0], sorted(words)))
    notes += [f"No row has the control label {label!r}." for label in absent]
    treatments = {word: label for word in words if (label := labels.meaning(word))}
    if roles.intervened == GUESS != name and len(treatments) == 1 and not roles.targets:
        ((word, label),) = treatments.items()
        if label.cause == word and word not in frame:  # treated or not: the column is the cause
            roles = replace(roles, targets={word: name})
    return replace(roles, intervened=name)


def _with_replicates(frame: pd.DataFrame, roles: Roles, notes: list[str]) -> Roles:
    """Find the columns that describe the experiment and not its outcome."""
    labels = distinct_cells(frame[roles.intervened])[0]
    reader = Labels(list(frame), roles.control, roles.targets)
    words = [reader.words(cell) for cell in distinct_cells(frame[roles.intervened])[1]]
    targets = {label.cause for own in words for label in map(reader.meaning, own) if label}
    for name in _open(frame, roles):
        column, number = frame[name], frame[name].dtype.kind in "biuf"
        if name in targets:
            continue
        if _BATCH.fullmatch(name) and column.nunique() <= len(frame) / 3:
            roles = replace(roles, batch=(*roles.batch, name))
            notes.append(f"The column {name!r} was read as batches. batch= settles that.")
        elif number and roles.dose is None and _DOSE.fullmatch(name) and column.nunique() <= 20:
            roles = replace(roles, dose=name)
            notes.append(f"The column {name!r} was read as each label's dose. dose= settles that.")
        elif not number and column.dtype.kind not in "mM" and labels.max() > 1:
            own = distinct_cells(column)[0]
            count = len(np.unique(own))
            if count < 2 or count > len(frame) / 2:
                continue
            if nested(own, labels) and roles.guides is None:
                roles = replace(roles, guides=name)
                notes.append(f"The labels in {name!r} were used as replicates.")
            elif nested(labels, own) and len(np.unique(labels)) <= len(frame) / 2:
                mapped = _mapped(frame, roles, name) | dict(roles.targets)
                roles = replace(roles, targets=mapped, aside=(*roles.aside, name))
                notes.append(f"{name} was left out: it only describes {roles.intervened!r}.")
    return roles


def _mapped(frame: pd.DataFrame, roles: Roles, column: str) -> dict[str, str | None]:
    """The targets that another column gives for labels that do not show theirs."""
    reader = Labels(list(frame), roles.control)
    pairs = frame[[roles.intervened, column]].dropna().astype(str).drop_duplicates()
    return {
        label: reader.variable(target)
        for label, target in pairs.itertuples(index=False)
        if reader.variable(target) and len(reader.words(label)) == 1
    }


def _with_depth(frame: pd.DataFrame, roles: Roles, notes: list[str]) -> Roles:
    """Counts scale with sequencing depth, so a depth is an offset and no ordinary covariate."""
    if roles.depth is not None:
        return roles
    named = [n for n in (*roles.covariates, *_open(frame, roles)) if DEPTH.fullmatch(n)]
    named = [n for n in named if frame[n].dtype.kind in "iuf" and frame[n].min() >= 0]
    others = roles.variables or [n for n in frame if n not in _taken(roles) and n not in named]
    counts = [name for name in others if is_count(frame[name])] if named else []
    if len(counts) < max(2, len([n for n in others if frame[n].dtype.kind in "iuf"]) / 2):
        return roles
    if named[0] not in roles.covariates:
        notes.append(f"The column {named[0]!r} was read as sequencing depth. depth= settles that.")
    rest = tuple(name for name in roles.covariates if name != named[0])
    return replace(roles, depth=named[0], covariates=rest)


def not_a_variable(column: pd.Series) -> str | None:
    """Why a column is no measurement, or None. A measurement that is misspelt is not judged."""
    if column.dtype.kind == "m":
        return "it holds dates or times"
    if column.dtype.kind == "f" and _has_fractions(column):
        return None
    try:
        kind = type_column(column).kind
    except TypeError:  # cells that hold lists
        return None
    if kind == Kind.TIME:
        return "it holds dates or times"
    numeric = column.dtype.kind in "iuf"
    return "it is an identifier or a row counter" if kind == Kind.IDENTIFIER and numeric else None
