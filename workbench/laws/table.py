"""The rows of a table that a law is fitted to, and what the user said about their errors."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import sympy

from workbench.core.errors import InputError, require_count, unknown
from workbench.core.text import counted
from workbench.envs.law_system import MAX_INPUTS, LawBriefing
from workbench.expressions.evaluation import Array
from workbench.expressions.formulas import read_formula
from workbench.expressions.sample import Sample
from workbench.files.numbers import as_numbers, clock_seconds
from workbench.files.table import find_column
from workbench.laws.fitting.estimation import relative
from workbench.laws.readings import Readings, fresh_column, is_counter

SMALL_TABLE = 100
"""With fewer rows, a fifth is too few to test on and too many to spare."""
COUNTS = ("poisson", "binomial")
ERROR_MODELS = ("constant", "relative", *COUNTS)
MAX_GROUPS = 200


@dataclass(frozen=True, eq=False)
class Table:
    """`settings` are the run's parameters: `sigma`, `bars` and `groups` matter here."""

    briefing: LawBriefing
    columns: Mapping[str, Any]
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def groups(self) -> str | None:
        return self.settings.get("groups")

    @property
    def stated(self) -> bool:
        """Whether the user said what the errors are like."""
        return "sigma" in self.settings or "bars" in self.settings

    @cached_property
    def readings(self) -> Readings:
        return Readings.of(self.briefing, [self.columns])

    @cached_property
    def held_out(self) -> Any:
        """The rows that the search never sees."""
        drawn = np.array(self.columns[fresh_column(self.briefing)], bool)
        large = self.readings.informative.sum() >= SMALL_TABLE
        return drawn & (large and not self.groups and "form" not in self.settings)

    @property
    def counters(self) -> list[str]:
        """Inputs that may only number the subjects, unless they are alone or were named."""
        points = self.readings.points
        doubtful = (name for name in points if name not in self.settings.get("named", ()))
        return [name for name in doubtful if len(points) > 1 and _numbers_subjects(points[name])]

    @cached_property
    def sample(self) -> Sample:
        """Every row, including those that cannot be fitted."""
        sample = Sample(self.readings.points, self.readings.y)
        if "bars" in self.settings:
            sample = replace(sample, bars=np.array(self.columns[self.settings["bars"]]), known=True)
        if self.settings.get("sigma") in COUNTS:
            trials = (
                np.array(self.columns[self.settings["trials"]])
                if "trials" in self.settings
                else None
            )
            sample = replace(sample, counts=True, known=True, trials=trials)
        if self.groups:
            codes, labels = pd.factorize(pd.Series(self.columns[self.groups]))
            sample = replace(sample, codes=codes, labels=tuple(labels.tolist()))
        if self.settings.get("sigma") == "relative":
            usable = relative(sample[self.readings.informative])
            sample = replace(sample, scale=usable.scale if usable else None)
        return sample

    @cached_property
    def fittable(self) -> Any:
        """A zero is a reading like any other, unless errors are relative."""
        if self.sample.scale is not None:
            return self.readings.informative
        return np.abs(self.readings.y) < 1e290


def numeric_columns(table: pd.DataFrame) -> tuple[dict[str, pd.Series], list[str]]:
    """The columns that hold numbers, as floats, and which of them were clock times."""
    found, clocks = {}, []
    for name in table:
        column = table[name].reset_index(drop=True)
        if (values := as_numbers(column)) is not None:
            found[name] = values
        elif (values := clock_seconds(column.dropna())) is not None:
            found[name] = values.reindex(column.index)
            clocks.append(name)
    return found, clocks


def error_bars(
    table: pd.DataFrame, numeric: Mapping[str, pd.Series], sigma: Any
) -> tuple[str, pd.Series] | None:
    """The name and values of the error bars that `sigma` gives, if it gives any."""
    if sigma is None or (isinstance(sigma, str) and sigma in ERROR_MODELS):
        return None
    name = "sigma"
    if isinstance(sigma, str):
        try:
            name = find_column(table.columns, sigma)
        except InputError:
            raise InputError(unknown("sigma", sigma, [*ERROR_MODELS, *numeric])) from None
        bars = required_numbers(table, numeric, name)
    else:
        name = unused_name(name, table)
        one = isinstance(sigma, numbers.Real) and not isinstance(sigma, bool)
        many = np.ndim(sigma) == 1 and len(sigma) == len(table)
        if isinstance(sigma, pd.Series) and many and table.index.is_unique:
            sigma = sigma.reindex(table.index) if sigma.index.isin(table.index).all() else sigma
        bars = as_numbers(pd.Series([sigma] * len(table) if one else list(sigma) if many else [""]))
        if bars is None or bars.isna().all():
            raise InputError(
                'sigma must be "constant", "relative", "poisson", "binomial", a column\'s name, a '
                "number, or a number for each row."
            )
    if len(bad := bars[(bars <= 0) | np.isinf(bars)]):
        raise InputError(
            f"An error bar must be above zero and finite, but that of row "
            f"{table.index[bad.index[0]]} is {bad.iloc[0]:g}. Correct it, or leave the row out."
        )
    return name, bars


def unused_name(name: str, table: pd.DataFrame) -> str:
    while name in table:
        name += "_"
    return name


def count_trials(
    table: pd.DataFrame,
    numeric: Mapping[str, pd.Series],
    target: str,
    forms: Mapping[str, str],
    sigma: str | None,
    trials: Any,
) -> pd.Series | None:
    """For binomial counts, how many each is out of. It refuses readings that are not counts."""
    if trials is not None and sigma != "binomial":
        raise InputError('trials= says how many a count is out of. Give sigma="binomial" too.')
    if sigma not in COUNTS:
        return None
    counts = required_numbers(table, numeric, target).dropna()
    if len(bad := counts[(counts < 0) | (counts % 1 != 0)]):
        raise InputError(
            f'sigma="{sigma}" is for counts, but {target} is {bad.iloc[0]:g} in row '
            f"{table.index[bad.index[0]]}. Give the counts themselves, not shares or rates."
        )
    if sigma == "poisson":
        return None
    if trials is None:
        trials = _factor_of(forms, numeric, target)
    if isinstance(trials, str):
        totals = required_numbers(table, numeric, find_column(table.columns, trials))
    else:
        totals = pd.Series(float(require_count("trials", trials, 1)), range(len(table)))
    if len(over := counts[(counts > totals[counts.index]) | (totals[counts.index] < 1)]):
        raise InputError(
            f"In row {table.index[over.index[0]]}, {target} is {over.iloc[0]:g} out of "
            f"{totals[over.index[0]]:g}. Check trials=."
        )
    return totals


def _factor_of(forms: Mapping[str, str], numeric: Mapping[str, pd.Series], target: str) -> Any:
    """The one column or whole number that multiplies every form and is never below the counts."""
    columns, found = [name for name in numeric if name != target], []
    for typed in forms.values():
        factors = sympy.Mul.make_args(read_formula(typed, columns, target).expression)
        named = {f.name for f in factors if f.is_Symbol and f.name in columns}
        whole = {
            n
            for n in named
            if not (numeric[n] % 1).any() and not (numeric[n] < numeric[target]).any()
        }
        numbers = {
            int(f) for f in factors if f.is_number and f % 1 == 0 and f >= numeric[target].max()
        }
        found.append(whole | numbers)
    options = set.intersection(*found) if found else set()
    if not options and numeric[target].max() == 1:
        return 1
    if len(options) != 1:
        raise InputError(
            'sigma="binomial" needs to know how many each count is out of. Give trials= with a '
            "column or a number, and write the form as that total times a share."
        )
    return options.pop()


def _numbers_subjects(values: Array) -> bool:
    return len(np.unique(values)) > 2 and is_counter(values)  # two values are a switch


def label_notices(inputs: pd.DataFrame) -> list[str]:
    """A word about any input that may only number the subjects."""
    return [
        f"{name} only counts from {column.min():g} to {column.max():g}, and was taken as a "
        f"quantity. If it numbers subjects, give groups={name!r}."
        for name, column in inputs.items()
        if _numbers_subjects(column.to_numpy())
    ]


def group_labels(table: pd.DataFrame, name: str) -> pd.Series:
    column = table[name].reset_index(drop=True)
    if column.nunique() > MAX_GROUPS:
        raise InputError(
            f"{name!r} has {column.nunique():,} groups, and the limit is {MAX_GROUPS}."
        )
    return column if column.dtype.kind in "biuf" else column.map(str, na_action="ignore")


def required_numbers(table: pd.DataFrame, numeric: Mapping[str, pd.Series], name: str) -> pd.Series:
    if name not in numeric:
        short = table[name].astype(str).str.fullmatch(r"\d+:\d\d").any()
        advice = "Write clock times in full, as 1:30:00." if short else "Convert it, or drop it."
        raise InputError(f"The column {name!r} does not hold numbers. {advice}")
    return numeric[name]


def complete_rows(
    table: pd.DataFrame,
    numeric: Mapping[str, pd.Series],
    target: str,
    inputs: Sequence[str] | None,
    extras: Mapping[str, pd.Series],
) -> tuple[pd.DataFrame, list[str], list[str]]:
    """The rows in which inputs, target and `extras` have values; the inputs; what was left out."""
    chosen = [n for n in numeric if n not in (target, *extras) and numeric[n].notna().any()]
    if inputs is not None:
        named = [inputs] if isinstance(inputs, str) else inputs
        chosen = list(dict.fromkeys(find_column(table.columns, name) for name in named))
    roles = [*chosen, target, *extras]
    for name in roles:
        if roles.count(name) > 1:
            other = "the target" if name == target and name in chosen else "the groups or sigma"
            first = "an input" if name in chosen else "the target"
            raise InputError(f"{name!r} cannot be both {first} and {other}.")
    rows = pd.DataFrame(
        {n: required_numbers(table, numeric, n) for n in (*chosen, target)} | dict(extras)
    )
    complete = np.isfinite(rows[chosen]).all(axis=1) & rows.notna().all(axis=1)
    rows, notices = rows[complete], []
    if not complete.all():
        lost = int((~complete).sum())
        notices.append(
            f"{counted(lost, 'row')} with a missing value "
            f"{'was' if lost == 1 else 'were'} left out."
        )
    varying = [name for name in chosen if rows[name].nunique() > 1]
    used = (*varying, target, *extras)
    if unused := [name for name in (table if inputs is None else chosen) if name not in used]:
        notices.append(f"Columns that are not varying numbers were left out: {', '.join(unused)}.")
    if not 0 < len(varying) <= MAX_INPUTS:
        raise InputError(
            f"A law needs 1 to {MAX_INPUTS} inputs that are varying numbers, and the complete rows "
            f"have {len(varying)}. Name the columns to use with inputs=."
        )
    return rows[list(used)], varying, notices
