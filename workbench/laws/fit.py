"""`fit_law`: fit a scientist's own forms to a table, or search for one, and judge the result."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import sympy

from workbench.core.errors import InputError, require_choice, require_count
from workbench.core.hypothesis import Hypothesis
from workbench.core.records import Evidence, Review
from workbench.envs.law_system import MAX_POINTS, LawBriefing
from workbench.expressions.formulas import read_formula
from workbench.expressions.sample import Sample
from workbench.files.table import as_frame, file_notices, find_column
from workbench.laws.claim import LawClaim, as_formula
from workbench.laws.fitting.curve import Curve
from workbench.laws.fitting.estimation import (
    differences,
    fit_from_origin,
    refit,
    with_likelier_errors,
)
from workbench.laws.fitting.model import Model
from workbench.laws.readings import Readings, fresh_column
from workbench.laws.result import LawInquiry
from workbench.laws.review.fit_checks import FEWEST_FRESH, misses_held_out
from workbench.laws.review.reviewer import review_law
from workbench.laws.review.table import table_case
from workbench.laws.scientists.designing import require_effort
from workbench.laws.scientists.survey import FEWEST_READINGS
from workbench.laws.search.regression import FITTING_ROWS
from workbench.laws.search.table_search import TableSearch
from workbench.laws.table import (
    Table,
    complete_rows,
    count_trials,
    error_bars,
    group_labels,
    label_notices,
    numeric_columns,
    unused_name,
)
from workbench.laws.table_run import Forms, TableRun
from workbench.ledger.calls import recorded
from workbench.ledger.ledger import Ledger, LedgerLike, Run

_ENOUGH_ROWS = 10


class LawFit(TableRun[LawClaim], LawInquiry):
    """The law of a table, as `fit_law` returns it.

    `columns` are those of the user's table that are not inputs: for each, its one value, or None.
    `named` are the inputs that the user named, and so vouches to be quantities.

    Attributes
    ----------
    law, form : sympy.Expr
        The equation with its fitted numbers, and with its parameters' names.
    parameters : DataFrame
        Each parameter's value, standard error and 95% interval.
    verdict, reason, checks
        The reviewer's finding, and the checks behind it.
    hypotheses, notices
        Every law that was proposed, and what to know about the latest.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"x": [1, 2, 3, 4, 5], "y": [2.1, 3.9, 6.2, 7.9, 9.9]})
    >>> fit_law(frame, form="b x").parameters["value"].round(2).to_dict()
    {'b': 1.99}
    """

    def __init__(
        self,
        run: Run,
        briefing: LawBriefing,
        rows: Evidence,
        effort: float,
        columns: Mapping[str, float | None] | None = None,
        named: Collection[str] = (),
    ) -> None:
        super().__init__(run, rows)
        settings = self._settings | {"columns": dict(columns or {}), "named": tuple(named)}
        self._table = Table(briefing, self._rows.columns, settings)
        self._search = TableSearch(self._table, effort)

    @property
    def briefing(self) -> LawBriefing:
        return self._table.briefing

    @property
    def data(self) -> pd.DataFrame:
        return pd.DataFrame(
            self._rows.columns | {fresh_column(self.briefing): self._table.held_out}
        )

    @property
    def differences(self) -> pd.DataFrame:
        """With groups: for each parameter, whether it `differs` between them.

        `p` is from the F test of one value for all groups against one for each, and `adjusted_p`
        allows for the number of parameters by Holm's method.
        """
        return differences(self._latest().weighted)

    @property
    def laws(self) -> dict[Any, sympy.Expr]:
        """With groups: the law of each, with its own values."""
        curve = self._latest().curve
        return {label: curve.law(code) for code, label in enumerate(curve.sample.labels)}

    def assess(self, hypothesis: Hypothesis[LawClaim], **options: Any) -> Review:
        uncertainty, record = self._uncertainty(hypothesis), self._records.get(hypothesis.id)
        curve = uncertainty.curve
        own = (c for c in self._named_curves() if not c.model.searched and c is not curve)
        named = [refit(rival, curve.sample) for rival in own]
        searched = self._quick if "form" in self._table.settings else self._search.outcome[0]
        used = record.used if record else self._table.fittable
        return review_law(table_case(self._table, uncertainty, used, named, searched))

    def _search_result(self) -> tuple[Curve, Any]:
        """The search's law, fitted to the held-out rows too if it predicts them."""
        table, ((curve, *_), used) = self._table, self._search.outcome
        fresh = used & table.held_out
        if fresh.any() and misses_held_out(curve, table.sample[fresh]):
            used = used & ~fresh
        whole = replace(curve, sample=replace(table.sample, scale=curve.sample.scale)[used])
        return whole if whole.rss <= 100 * whole.rss_floor else whole.polished(), used

    @cached_property
    def _quick(self) -> list[Curve]:
        return self._search.quick(self._named_curves()[0].sample)

    @property
    def _groups(self) -> str | None:
        return self._table.groups

    @property
    def _errors_stated(self) -> bool:
        return self._table.stated

    def _model(self, form: Any, **settings: Any) -> Model:
        return super()._model(form, columns=self._table.settings["columns"], **settings)

    def _all_rows(self) -> tuple[Sample, Any]:
        return self._table.sample, self._table.fittable

    def _fit(self, model: Model) -> Curve:
        curve = fit_from_origin(model, self._table.sample[self._table.fittable])
        return curve if self._errors_stated else with_likelier_errors(curve)


@recorded()
def fit_law(
    frame: "pd.DataFrame | str | os.PathLike[str]",
    target: str = "y",
    inputs: Sequence[str] | None = None,
    *,
    form: "str | sympy.Expr | Mapping[str, str] | Sequence[str] | None" = None,
    start: Mapping[str, float] | None = None,
    fixed: Mapping[str, float] | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    sigma: Any = None,
    trials: Any = None,
    groups: str | None = None,
    shared: Iterable[str] | None = None,
    units: Mapping[str, str] | None = None,
    effort: float = 1.0,
    seed: int = 0,
    ledger: LedgerLike = None,
    run: str | None = None,
) -> LawFit:
    """Fit your own forms to a table, or find an equation by symbolic regression, and judge it.

    A form is fitted by non-linear least squares, with variable projection (Golub and Pereyra,
    1973) from many starts.

    Parameters
    ----------
    frame : DataFrame or path
    target : str
        The column to explain.
    inputs : sequence of str, optional
        By default the columns that `form` names, or without one every other column of numbers.
    form : str, or mapping from names to rival forms, optional
        Names in it that are not columns are parameters. Of several, the best by AICc is the `law`.
    start, fixed : mapping from parameters to numbers, optional
        Values to start from, which are seldom needed, and values to hold.
    bounds : mapping from parameters to (low, high), optional
        None stands for no limit.
    sigma : "constant", "relative", "poisson", "binomial", a column, or numbers, optional
        What the errors are like, or the error bars as standard deviations. By default they are
        constant, unless that swamps the small readings and relative ones are far likelier.
        Counts are fitted by maximum likelihood.
    trials : a column's name or a number, optional
        For "binomial", how many each count is out of. By default it is what multiplies the form.
    groups : str, optional
        A column of labels. Each group has its own value of each parameter that is not `shared`.
    shared : iterable of str, optional
    units : mapping from columns to units, optional
        They turn on the check of dimensions.
    effort : float
        Scales the work that the search may do.
    seed : int
        Chooses the rows that are kept from the search, in a table of 100 rows or more.
    ledger, run : optional
        Where the work is stored, and under which name.

    Returns
    -------
    LawFit

    Examples
    --------
    >>> frame = pd.DataFrame({"s": [1, 2, 4, 8, 16, 32], "v": [2.1, 3.3, 5.1, 6.6, 8.1, 8.8]})
    >>> fit = fit_law(frame, "v", form="Vm s/(K + s)")
    >>> fit.parameters.loc["K"].round(1).to_dict()
    {'value': 3.9, 'error': 0.1, 'low': 3.5, 'high': 4.3}
    >>> print(fit.verdict)
    supported
    """
    table, effort = as_frame(frame), require_effort(effort)
    rng = np.random.default_rng(require_count("seed", seed))
    target = find_column(table.columns, target)
    if isinstance(form, list | tuple):  # rivals without names are called by their formulas
        form = {as_formula(each).strip(): each for each in form}
    forms = Forms(form, as_formula, start=start, fixed=fixed, bounds=bounds, shared=shared)
    numeric, clocks = numeric_columns(table)
    settings: dict[str, Any] = {"form": forms.texts, **forms.settings}
    extras = {}
    if bars := error_bars(table, numeric, sigma):
        settings["bars"], extras[bars[0]] = bars
    else:
        settings["sigma"] = sigma
    totals = count_trials(table, numeric, target, forms.texts, settings.get("sigma"), trials)
    if totals is not None:
        settings["trials"] = name = unused_name("trials", table)
        extras[name] = totals
    if groups is not None:
        settings["groups"] = groups = find_column(table.columns, groups)
        extras[groups] = group_labels(table, groups)
    elif forms.settings["shared"]:
        raise InputError("shared= names the parameters that groups share. Give groups= too.")
    steady = {n: float(c.dropna().iloc[0]) for n, c in numeric.items() if c.nunique() == 1}
    if forms.texts:
        spare = [name for name in table if name not in (target, *extras)]
        named = _named_columns(forms, spare, target)
        inputs = inputs if inputs is not None else [n for n in named if n not in steady] or None
    numbers, varying, notices = complete_rows(table, numeric, target, inputs, extras)
    if not forms.texts:
        notices += label_notices(numbers[varying])
    notices += [
        f"{n!r} holds clock times, which are read as seconds." for n in clocks if n in numbers
    ]
    if len(numbers) > (most := MAX_POINTS if forms.texts else FITTING_ROWS):
        notices.append(f"{most:,} of the {len(numbers):,} rows were drawn at random.")
        numbers = numbers.iloc[np.sort(rng.choice(len(numbers), most, replace=False))]
    ranges = {name: (numbers[name].min(), numbers[name].max()) for name in varying}
    known = {
        name: unit
        for name, unit in (units or {}).items()
        if name in (*varying, target) or name not in table
    }
    briefing = LawBriefing.of(ranges, None, target, known)
    rows = _evidence(numbers, briefing, rng)
    usable = Readings.of(briefing, [numbers]).usable.y
    if settings.get("sigma") == "relative" and usable.min() < 0 < usable.max():
        raise InputError(
            f'{target} changes sign, so its errors cannot be relative. Give sigma="constant".'
        )
    if len(usable) < _ENOUGH_ROWS and not forms.texts:
        notices.append(
            f"{len(usable)} rows are few. The search needs about {_ENOUGH_ROWS} to find a law of "
            "three constants. If you have one in mind, give form=."
        )
    parameters = {"rows": rows.id, "target": target, "units": known, "effort": effort}
    parameters |= {name: value for name, value in settings.items() if value}
    others = {name: steady.get(name) for name in table if name not in (*varying, target)}
    started = Ledger.open(ledger).start("laws", parameters, run)
    fit = LawFit(started, briefing, rows, effort, others, () if inputs is None else varying)
    fit._begin(forms, [*file_notices(table), *notices])
    return fit


def _named_columns(forms: Forms, columns: list[str], target: str) -> list[str]:
    """The columns that the forms use. It refuses a bad form before any work is done."""
    columns, used = [name for name in columns if name not in forms.declared], set()
    parameters: dict[str, None] = {}
    for name, text in forms.texts.items():
        with forms.naming(name):
            formula = read_formula(text, columns, target, declared=forms.declared)
        used |= {symbol.name for symbol in formula.expression.free_symbols}
        parameters |= dict.fromkeys(formula.parameters)
    for name in sorted(forms.declared):
        require_choice("parameter", name, parameters)
    return [name for name in columns if name in used]


def _evidence(numbers: pd.DataFrame, briefing: LawBriefing, rng: np.random.Generator) -> Evidence:
    """The rows, with a random fifth marked. Only the search on a large table is kept from those."""
    usable = np.flatnonzero(Readings.of(briefing, [numbers]).informative)
    if len(usable) < FEWEST_READINGS:
        raise InputError(
            f"A law needs {FEWEST_READINGS} rows in which {briefing.target} is finite and not "
            f"zero, and there are {len(usable)}."
        )
    kept = max(len(usable) // 5, min(FEWEST_FRESH, (len(usable) - 2) // 3))
    fresh = np.isin(np.arange(len(numbers)), rng.choice(usable, kept, replace=False))
    return Evidence(
        kind="table",
        summary=f"{len(numbers)} rows of {', '.join(numbers.columns)}",
        columns=numbers.to_dict("list") | {fresh_column(briefing): fresh},
    )
