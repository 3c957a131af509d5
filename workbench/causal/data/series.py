"""Time series and panels. Earlier steps of each variable become variables of their own."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from workbench.causal.data.columns import Column
from workbench.causal.data.roles import Roles
from workbench.causal.settings import MAX_VARIABLES
from workbench.core.errors import InputError, require_count
from workbench.stats.arrays import Array, Index, centred, numbered
from workbench.stats.columns import Kind, type_column

if TYPE_CHECKING:
    from workbench.causal.data.study import Study

_MARK = "\0"
_USUAL_LAGS = 3
_LEAST_STEPS = 20


@dataclass(frozen=True, eq=False)
class Series:
    keys: tuple[str, ...]
    """The column of times, and those that tell a panel's units apart."""
    times: Array
    units: Index
    lags: int


def at_lag(name: str) -> tuple[str, int]:
    """The variable and the lag that a column of a lagged study stands for."""
    variable, _, lag = name.partition(_MARK)
    return variable, int(lag or 0)


def find_series(
    frame: pd.DataFrame, roles: Roles, lags: int | None, notes: list[str]
) -> Series | None:
    """Dates are used unasked only in observations with one row for each unit and date."""
    named = isinstance(roles.time, str)
    if not named and (roles.time is False or roles.intervened):
        return None
    texts = [name for name, kind in frame.dtypes.items() if kind.kind not in "biuf"]
    typed = {name: type_column(frame[name]) for name in ([str(roles.time)] if named else texts)}
    dated = sorted(name for name, column in typed.items() if named or column.kind == Kind.TIME)
    if not dated:
        return None
    name, times = dated[0], typed[dated[0]].values
    keys = _unit_columns(frame, roles, times, [n for n in texts if n not in dated])
    usable = not typed[name].levels and not np.isnan(times).any()
    if not usable or keys is None:
        problem = (
            "must hold a date or a number in every row"
            if not usable
            else "repeats. For a panel, name the column of its units with batch="
        )
        if named:
            raise InputError(f"The column of times {name!r} {problem}.")
        notes.append(f"The rows were taken as independent: to order them, {name!r} {problem}.")
        return None
    units = numbered(np.zeros(len(frame)), *(frame[key].astype(str).to_numpy() for key in keys))
    steps = len(frame) // (units.max() + 1)
    if lags is None:
        lags = int(np.clip(min(steps // 5, MAX_VARIABLES // frame.shape[1] - 1), 1, _USUAL_LAGS))
    if len(frame) - require_count("lags", lags, 1, 50) * (units.max() + 1) < _LEAST_STEPS:
        if named:
            raise InputError(f"{len(frame)} rows are too few for a series with {lags} lag(s).")
        return None
    panel = f" within each {' and '.join(keys)}" if keys else ""
    notes.append(
        f"The rows were read as a time series, ordered by {name!r}{panel}. Causes up to {lags} "
        "step(s) earlier were sought, allowing for each variable's own past and a straight trend. "
        "time= and lags= settle that."
    )
    return Series((name, *keys), times, units, lags)


def _unit_columns(
    frame: pd.DataFrame, roles: Roles, times: Array, texts: list[str]
) -> tuple[str, ...] | None:
    """The columns that leave one row for each time, if there are any."""
    whole = [
        name
        for name, kind in frame.dtypes.items()
        if kind.kind in "iu" and name not in (roles.time, roles.tables)
    ]
    for keys in [roles.batch, *((name,) for name in [*sorted(texts), *sorted(whole)])]:
        units = numbered(np.zeros(len(frame)), *(frame[key].astype(str).to_numpy() for key in keys))
        if numbered(units, times).max() + 1 == len(frame) >= 3 * (units.max() + 1):
            return keys
    return None


def with_lags(study: "Study", series: Series) -> "Study":
    """Rows without a full past are left out. So a gap in the times starts the series afresh."""
    order = np.lexsort([series.times, series.units])
    study, times, units = study.take(order), series.times[order], series.units[order]
    steps, same = np.diff(times), np.diff(units) == 0
    gaps = same & (steps > 1.5 * np.median(steps[same]))
    # Frequent gaps, such as weekends, are the calendar and no break.
    starts = np.r_[True, ~same | (gaps & (gaps.mean() < 0.1))]
    place = np.arange(len(times))
    kept = np.flatnonzero(place - np.maximum.accumulate(place * starts) >= series.lags)
    clock = centred(times[None], units)[0]
    now = {name: _detrended(column, clock, units) for name, column in study.columns.items()}
    columns = {
        f"{name}{_MARK}{lag}" if lag else name: replace(column, values=column.values[kept - lag])
        for name, column in now.items()
        for lag in range(series.lags + 1)
    }
    return replace(
        study.take(kept),
        columns=dict(sorted(columns.items())),
        roots=study.roots | (set(columns) - set(now)),
        batches=[],
        counts=frozenset(),
        series=series,
    )


def _detrended(column: Column, clock: Array, units: Index) -> Column:
    """Less each unit's own level and straight trend."""
    if column.levels is not None or len(np.unique(column.values)) <= 5:
        return column
    seen = ~np.isnan(column.values)
    values, own = column.values.copy(), units[seen]
    x, t = centred(np.array([values[seen], clock[seen]]), own)
    slopes = np.bincount(own, x * t) / np.maximum(np.bincount(own, t * t), 1e-300)
    # A short series would lose its dynamics to a trend of its own.
    shared = len(x) < _LEAST_STEPS * len(slopes)
    values[seen] = x - t * (x @ t / (t @ t) if shared else slopes[own]) + values[seen].mean()
    return Column(values)


def looks_like_a_series(columns: dict[str, Column]) -> bool:
    """Whether several variables each stay far closer to the row above than sorting explains."""
    numbers = [pd.Series(c.values[:2000]).dropna() for c in columns.values() if c.levels is None]
    smooth = [len(x) >= 50 and x.diff().var() < 0.2 * x.var() for x in numbers]
    return sum(smooth) >= max(2, len(numbers) / 2)
