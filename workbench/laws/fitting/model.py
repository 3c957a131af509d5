"""A form with named parameters, what its user said about them, and the record of its fit."""

import math
import numbers
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import count, permutations
from typing import Any, Self

import numpy as np
import sympy
from pydantic import Field

from workbench.core.errors import InputError, require_choice
from workbench.core.records import Event, Schema
from workbench.expressions.constants import named_constants, placeholders
from workbench.expressions.formulas import read_formula
from workbench.expressions.parsing import Parser, with_values
from workbench.expressions.writing import fill_in, format_expression

SEARCH = "search"
_MOST_RENAMED = 4


class Model(Schema):
    """`parameters` are the names that are fitted, and `shared` those that all groups share.

    `steady` holds the columns that the form uses and that have one value throughout. `spelt` is
    the form in the order `typed`, with every product and bracket written out.
    """

    name: str
    typed: str
    form: str
    parameters: tuple[str, ...]
    start: dict[str, float] = Field(default_factory=dict)
    fixed: dict[str, float] = Field(default_factory=dict)
    steady: dict[str, float] = Field(default_factory=dict)
    bounds: dict[str, tuple[float, float]] = Field(default_factory=dict)
    shared: tuple[str, ...] = ()
    queries: tuple[str, ...] = ()
    searched: bool = False
    spelt: str = ""

    @cached_property
    def symbolic(self) -> sympy.Expr:
        return Parser(self.form, literal=True, stored=True).whole()

    @cached_property
    def expression(self) -> sympy.Expr:
        """The form with its fixed values in place."""
        return with_values(self.symbolic, self.fixed | self.steady)

    @cached_property
    def key(self) -> tuple[Any, ...]:
        """Equal for two spellings of one form, whatever their parameters are called."""
        return self._canonical(self.parameters)

    def _canonical(self, names: Sequence[str]) -> tuple[Any, ...]:
        options = []
        for order in permutations(names) if len(names) <= _MOST_RENAMED else [names]:
            swaps = {sympy.Symbol(name): sympy.Symbol(f"\0{at}") for at, name in enumerate(order)}
            settings = [(self.bounds.get(name), name in self.shared) for name in order]
            options.append((str(self.expression.xreplace(swaps)), str(settings)))
        return (*min(options), self.searched)

    def filled(self, values: Mapping[str, float]) -> sympy.Expr:
        return with_values(self.expression, values)

    def format(self, law: sympy.Expr, digits: int | None = None) -> str:
        return format_expression(law, digits)

    def with_numbers(self, values: Mapping[str, float], digits: int) -> str:
        """The form as text, with values in place of names, and otherwise as it was typed."""
        if self.searched or not self.spelt:
            return self.format(self.filled(values), digits)
        return fill_in(self.spelt, self.fixed | self.steady, values, digits)

    @property
    def names(self) -> list[str]:
        """The fitted and the fixed names, in the order in which they were first typed."""
        known = (*self.parameters, *self.fixed)
        typed = re.findall(r"[^\W\d]\w*", self.typed)
        return sorted(known, key=lambda name: (*typed, name).index(name))

    @property
    def fitted_names(self) -> list[str]:
        return [name for name in self.names if name in self.parameters]

    @classmethod
    def read(
        cls,
        typed: str,
        inputs: Collection[str],
        target: str,
        *,
        name: str | None = None,
        columns: Mapping[str, float | None] | None = None,
        strict: bool = True,
        **settings: Any,
    ) -> Self:
        """`columns` are the table's others: the one value of each, or None if it has no use.

        Unless `strict`, what is said about names that this form lacks is passed over.
        """
        columns = columns or {}
        start, fixed, bounds, shared = checked_settings(**settings)
        declared = {*start, *fixed, *bounds, *shared}
        spare = [column for column in columns if column not in declared]
        formula = read_formula(typed, [*inputs, *spare], target, declared=declared)
        used = {symbol.name for symbol in formula.expression.free_symbols}
        steady = {}
        for column in sorted(used.intersection(spare)):
            if (value := columns[column]) is None:
                raise InputError(
                    f"{column} is a column of the table, but not an input of this fit. Name it in "
                    "inputs= if it holds numbers, or give the parameter another name."
                )
            steady[column] = value
        for setting in sorted(declared) if strict else ():
            require_choice("parameter", setting, formula.parameters)
        free = tuple(each for each in formula.parameters if each not in fixed)
        return cls(
            name=name or typed.strip(),
            typed=typed,
            form=format_expression(formula.expression),
            parameters=free,
            steady=steady,
            **settings_for(formula.parameters, start, fixed, bounds),
            shared=tuple(each for each in shared if each in free),
            queries=formula.queries,
            spelt=formula.spelt,
        )

    @classmethod
    def found(cls, form: sympy.Expr, values: Mapping[str, float], taken: Collection[str]) -> Self:
        """A search's form, its constants named c1, c2 and so on in the order written."""
        written = format_expression(form)
        order = sorted(
            values, key=lambda name: written.index(format_expression(sympy.Symbol(name)))
        )
        free = (name for number in count(1) if (name := f"c{number}") not in taken)
        names = dict(zip(order, free, strict=False))
        text = format_expression(
            form.xreplace({sympy.Symbol(old): sympy.Symbol(new) for old, new in names.items()})
        )
        start = {new: float(values[old]) for old, new in names.items()}
        return cls(
            name=SEARCH, typed=text, form=text, parameters=(*start,), start=start, searched=True
        )

    @classmethod
    def of_numbers(cls, law: sympy.Expr, taken: Collection[str]) -> Self:
        """A law whose decimal numbers become its constants."""
        return cls.found(*named_constants(law, placeholders()), taken)


class FittedForm(Event):
    """How a hypothesis's law came from a form: all that is needed to have the fit again.

    It was fitted to the first so many `rows`, less those `left_out`. `scale` and `bars` are the
    model of the errors that was chosen, as in a `Sample`.
    """

    ledger_table = "fitted_forms"

    hypothesis: str
    model: Model
    values: tuple[float, ...]
    scale: float | None
    bars: tuple[float, ...] | None = None
    rows: int
    left_out: tuple[int, ...] = ()
    sure: bool = True
    exchangeable: tuple[str, ...] = ()

    @property
    def used(self) -> Any:
        return ~np.isin(np.arange(self.rows), self.left_out)


def checked_settings(
    start: Any = None, fixed: Any = None, bounds: Any = None, shared: Any = None
) -> tuple[dict[str, float], dict[str, float], dict[str, tuple[float, float]], tuple[str, ...]]:
    """What a user said about parameters, as plain values, or an error that names the fault."""
    limits = {}
    for name, pair in _mapping("bounds", bounds, "(0, None)").items():
        ends = list(pair) if isinstance(pair, Iterable) else []
        if len(ends) != 2 or not all(end is None or isinstance(end, numbers.Real) for end in ends):
            raise InputError(f"The bounds of {name} must be (low, high), with None for no limit.")
        low, high = (
            float(o if e is None else e) for e, o in zip(ends, (-math.inf, math.inf), strict=True)
        )
        if not low < high:
            raise InputError(f"The bounds of {name} must rise. To hold it still, use fixed=.")
        limits[name] = (low, high)
    if not isinstance(shared, Iterable | None):
        raise InputError(f"shared must list names of parameters, not {shared!r:.60}.")
    together = (
        (shared,) if isinstance(shared, str) else tuple(map(str, () if shared is None else shared))
    )
    return _values("start", start), _values("fixed", fixed), limits, together


def settings_for(
    names: Collection[str],
    start: Mapping[str, float],
    fixed: Mapping[str, float],
    bounds: Mapping[str, tuple[float, float]],
) -> dict[str, Any]:
    """What was said about these parameters, as the fields of a `Model`."""
    for name, value in {**start, **fixed}.items():
        low, high = bounds.get(name, (-math.inf, math.inf))
        if not low <= value <= high:
            raise InputError(f"{name} = {value:g} is outside its bounds, {low:g} to {high:g}.")
    free = [name for name in names if name not in fixed]
    return {
        "start": {name: value for name, value in start.items() if name in free},
        "fixed": {name: value for name, value in fixed.items() if name in names},
        "bounds": {name: pair for name, pair in bounds.items() if name in free},
    }


def _mapping(what: str, given: Any, example: str) -> dict[str, Any]:
    if given is not None and not hasattr(given, "items"):
        raise InputError(f'{what} must map names to values, as in {{"K": {example}}}.')
    return {} if given is None else {str(name): value for name, value in given.items()}


def _values(what: str, given: Any) -> dict[str, float]:
    values = _mapping(what, given, "0.1")
    for name, value in values.items():
        if not (isinstance(value, numbers.Real) and math.isfinite(value)):
            raise InputError(f"In {what}, {name} must be a finite number, not {value!r:.60}.")
    return {name: float(value) for name, value in values.items()}
