"""A table with its design understood: what was measured, what was done, and what else varied."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from workbench.causal.data.columns import Column, read_column, redundant
from workbench.causal.data.flags import exclusive_flags, with_one_label_column
from workbench.causal.data.labels import Labels, distinct_cells
from workbench.causal.data.perturbations import Design, read_design
from workbench.causal.data.roles import GUESS, Roles, is_count, not_a_variable, settle
from workbench.causal.data.series import Series, find_series, looks_like_a_series, with_lags
from workbench.causal.settings import MAX_PERTURBATIONS, MAX_VARIABLES
from workbench.core.errors import InputError, unknown
from workbench.core.text import listed
from workbench.stats.arrays import Array, Index, Mask, numbered


@dataclass(frozen=True, eq=False)
class Study:
    nodes: list[str]
    """The graph's nodes: the variables in the table's order, then the unmeasured causes."""
    columns: dict[str, Column]
    """The variables that say something of their own, in order of name."""
    design: Design
    roots: frozenset[str]
    """What nothing in the table can affect: treatments, and earlier time steps."""
    batches: list[Index]
    covariates: Array
    """Standardised, with a row for each."""
    depth: Array | None
    """Each row's sequencing depth over the median one."""
    counts: frozenset[str]
    interventions: str
    notes: list[str]
    series: Series | None = None

    @property
    def rows(self) -> int:
        return len(self.design.condition)

    @cached_property
    def names(self) -> list[str]:
        """Everything that is modelled: the columns, then the causes that have no column."""
        return [*self.columns, *(c for c in self.design.causes if c not in self.columns)]

    def take(self, rows: Index | Mask) -> "Study":
        return replace(
            self,
            columns={name: replace(c, values=c.values[rows]) for name, c in self.columns.items()},
            design=self.design.take(rows),
            batches=[batch[rows] for batch in self.batches],
            covariates=self.covariates[:, rows],
            depth=None if self.depth is None else self.depth[rows],
        )


def read_study(frame: pd.DataFrame, roles: Roles, lags: int | None = None) -> Study:
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()].tolist()
        raise InputError(f"Two columns have the same name: {repeated}. Rename one.")
    _require_size(len(roles.variables) or 2, len(frame))
    notes: list[str] = []
    frame, roles = with_one_label_column(frame.reset_index(drop=True), roles)
    chosen, looked = roles.variables, roles.intervened == GUESS
    roles = settle(frame, roles, notes)
    _require_size(max(len(roles.variables), 2 * bool(roles.intervened and roles.variables)), 3)
    frame = _usable_rows(frame, roles, notes)
    _require_size(2, len(frame))
    series = find_series(frame, roles, lags, notes)
    read: dict[str, Column] = {}
    for name in sorted(set(roles.variables) - set(series.keys if series else ())):
        if (name not in chosen or frame[name].dtype.kind in "mM") and (
            reason := not_a_variable(frame[name])
        ):
            notes.append(f"{name} was left out: {reason}.")
        elif column := read_column(frame[name], notes):
            read[name] = column
    design = _design(frame, roles, read, notes)
    aside = redundant(read, set(design.causes))
    aside = {n: why for n, why in aside.items() if n not in design.causes or "empty" in why}
    notes += [f"{name} was given no edges: {reason}." for name, reason in aside.items()]
    columns = {name: column for name, column in read.items() if name not in aside}
    if not columns:
        raise InputError("No column varies, so there is nothing to learn from. " + " ".join(notes))
    unmeasured = [c for c in design.causes if c not in frame or c == roles.intervened]
    unmeasured = [cause for cause in unmeasured if cause not in roles.elsewhere]
    if guessed := [c for c in unmeasured if c not in {*roles.targets, *roles.targets.values()}]:
        notes.append(f"Not measured, so each is a cause of its own: {listed(guessed, 12)}.")
    if design.least_doses:
        notes.append(f"Doses were taken on a log scale: {listed(design.least_doses, 8)}.")
    treatments = [c for c in design.causes if c in columns and _is_treatment(columns[c], design, c)]
    if treatments:
        notes.append(f"Treatments, which nothing can affect: {listed(treatments, 12)}.")
    labelled = [n for n, c in columns.items() if c.levels and n not in (*chosen, *design.causes)]
    if (design.perturbations or looked) and 0 < len(labelled) < len(columns):
        notes.append(
            f"Kept as variables, although they hold labels: {listed(labelled, 8)}. If one "
            "describes an experiment, name it with intervened=, batch= or covariates=."
        )
    if flags := exclusive_flags({n: c for n, c in columns.items() if n not in design.causes}):
        notes.append(
            f"{listed(flags, 8)} exclude each other, so their edges may be spurious. If they flag "
            "treatments, list them in intervened=. Otherwise make them one column of labels."
        )
    depth = None
    if isinstance(roles.depth, str):
        depth = frame[roles.depth].to_numpy(float)
        depth = depth / np.median(depth)
    counts = frozenset(n for n in columns if n not in treatments and is_count(frame[n]))
    if depth is not None:
        notes.append(f"Counts were scaled to the median of {roles.depth!r}.")
    study = Study(
        [*(name for name in frame if name in read), *unmeasured],
        columns,
        design,
        frozenset([*treatments, *(c for c in design.causes if c not in columns)]),
        [
            numbered(frame[name].astype(str).to_numpy())
            for name in (*roles.batch, roles.tables)
            if name
        ],
        _covariates(frame, roles, notes),
        depth,
        counts if depth is not None or roles.depth is None else frozenset(),
        roles.interventions,
        notes,
    )
    if series:
        return with_lags(study, series)
    if roles.time is None and not design.perturbations and looks_like_a_series(columns):
        notes.append(
            "Each row is close to the one above, as in a time series. If the rows are not "
            "independent, these edges may be spurious: name a column of times with time=."
        )
    return study


def _require_size(variables: int, rows: int) -> None:
    if not 2 <= variables <= MAX_VARIABLES or rows < 3:
        sizes = f"{rows} rows" if rows < 3 else f"{variables:,} variables"
        advice = " Choose some with variables=." if variables > MAX_VARIABLES else ""
        raise InputError(
            f"A graph needs 2 to {MAX_VARIABLES:,} variables and at least 3 rows. This table has "
            f"{sizes}.{advice}"
        )


def _usable_rows(frame: pd.DataFrame, roles: Roles, notes: list[str]) -> pd.DataFrame:
    lacking = {"no measurement": frame[list(roles.variables)].isna().to_numpy().all(axis=1)}
    if isinstance(roles.depth, str):
        if frame[roles.depth].dtype.kind not in "iuf":
            raise InputError(f"The sequencing depth {roles.depth!r} must hold numbers.")
        lacking["no sequencing depth"] = (
            ~frame[roles.depth].astype(float).between(1e-300, 1e300).to_numpy()
        )
    for what, rows in lacking.items():
        if rows.any():
            notes.append(f"{rows.sum():,} row(s) with {what} were left out.")
    empty = np.logical_or.reduce(list(lacking.values()))
    return frame[~empty] if empty.any() else frame


def _design(
    frame: pd.DataFrame, roles: Roles, columns: dict[str, Column], notes: list[str]
) -> Design:
    cells = frame[roles.intervened] if roles.intervened else pd.Series("", frame.index)
    measured = [*(name for name in frame if name != roles.intervened), *roles.elsewhere]
    labels = Labels(measured, roles.control, roles.targets)
    if isinstance(roles.dose, str):
        labels, cells = labels.with_doses(cells, frame[roles.dose])
    design = read_design(cells, labels, columns)
    if len(design.perturbations) > MAX_PERTURBATIONS:
        raise InputError(
            f"A table may hold {MAX_PERTURBATIONS:,} perturbations, and {roles.intervened!r} names "
            f"{len(design.perturbations):,}. Give some of its rows."
        )
    if len(design.conditions) == 1 and (odd := set(design.causes) - set(measured)):
        raise InputError(
            f"Every row of {roles.intervened!r} has the same label, so there is nothing to compare "
            f"it with. {unknown('variable', min(odd), list(columns))}"
        )
    words = {word for cell in distinct_cells(cells)[1] for word in labels.words(cell)}
    if not roles.control and (controls := sorted(filter(labels.is_usual_control, words))):
        notes.append(f"Read as controls: {listed(controls, 4)}. control= settles that.")
    guessed = {
        word: label.cause
        for word in sorted(words - set(roles.targets))
        if (label := labels.meaning(word)) and label.cause.casefold() != word.casefold()
    }
    if guessed and not isinstance(roles.dose, str):
        examples = listed([f"{word} → {cause}" for word, cause in guessed.items()], 2)
        notes.append(f"Targets were read from the labels: {examples}. targets= settles that.")
    if roles.guides:
        finer = numbered(design.guide, frame[roles.guides].astype(str).to_numpy())
        design = replace(design, guide=finer)
    return design


def _is_treatment(column: Column, design: Design, name: str) -> bool:
    """Whether a column only records what was applied: it is constant unless someone sets it."""
    acted = design.acted_on(name)
    left, applied = (x[~np.isnan(x)] for x in (column.values[~acted], column.values[acted]))
    return len(left) > 0 and not np.ptp(left) and bool((applied != left[0]).mean() > 0.5)


def _covariates(frame: pd.DataFrame, roles: Roles, notes: list[str]) -> Array:
    """Labels enter as indicators. A number enters with its log, or else its square."""
    parts = [np.empty((0, len(frame)))]
    for name in sorted(roles.covariates):
        column = read_column(frame[name], [])
        if column is None or frame[name].dtype.kind in "mM":
            raise InputError(f"The covariate {name!r} must hold numbers or a few labels.")
        x = pd.Series(column.values)
        if column.levels:
            parts.append(np.array([x == code for code in range(1, len(column.levels))], float))
        else:
            centred = x - x.mean()
            bent = [np.log(x) if x.min() > 0 else centred**2] if x.nunique() > 10 else []
            parts.append(np.array([part.fillna(part.mean()) for part in (centred, *bent)]))
    if roles.covariates:
        notes.append(f"Every variable was adjusted for {listed(roles.covariates)}.")
    values = np.nan_to_num(np.vstack([part.reshape(-1, len(frame)) for part in parts]))
    values = values[values.std(axis=1) > 0]
    return np.asarray(((values.T - values.mean(axis=1)) / values.std(axis=1)).T)
