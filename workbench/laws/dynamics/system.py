"""A system of differential equations as a form with named parameters."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import sympy

from workbench.core.errors import InputError, require_choice
from workbench.expressions.equations import (
    format_equations,
    lines_of,
    read_equations,
    with_derivatives,
)
from workbench.expressions.parsing import Parser
from workbench.expressions.writing import fill_in, format_expression
from workbench.laws.dynamics.courses import Courses
from workbench.laws.fitting.model import Model, checked_settings, settings_for


class System(Model):
    """Its `expression` is a tuple of the rates of change, one for each of `states`.

    The rows are cut into pieces, each integrated from a state of its own. There is one piece for
    each series, or more in multiple shooting. `cuts` has each one's first row, and `origins` the
    names of its starting states, which are parameters like any other. If `from_zero`, a series
    starts at time 0, before its first row.
    """

    states: tuple[str, ...]
    rates: tuple[str, ...]
    constants: tuple[str, ...]
    cuts: tuple[int, ...] = ()
    origins: tuple[tuple[str, ...], ...] = ()
    from_zero: bool = False

    @cached_property
    def symbolic(self) -> sympy.Expr:
        return sympy.Tuple(*(Parser(r, literal=True, stored=True).whole() for r in self.rates))

    @property
    def names(self) -> list[str]:
        """Without the starts of later pieces, which only serve the fit."""
        later = {name for piece in self.origins for name in piece if "(0)" not in name}
        return [name for name in super().names if name not in later]

    def format(self, law: sympy.Expr, digits: int | None = None) -> str:
        return format_equations(dict(zip(self.states, law, strict=True)), digits)

    def with_numbers(self, values: Mapping[str, float], digits: int) -> str:
        if self.searched:
            return self.format(self.filled(values), digits)
        lines = (line.split(" = ") for line in lines_of(self.spelt))
        filled = (
            " = ".join(fill_in(side, self.fixed, values, digits) for side in sides)
            for sides in lines
        )
        return with_derivatives("; ".join(filled))

    @cached_property
    def key(self) -> tuple[Any, ...]:
        held = (
            item for item in self.fixed.items() if any(item[0] in piece for piece in self.origins)
        )
        return (self.states, *self._canonical(self.constants), *sorted(held))

    @classmethod
    def of(cls, rates: Mapping[str, sympy.Expr], name: str, **fields: Any) -> Self:
        fields.setdefault("typed", form := format_equations(rates))
        made = cls(
            **fields,
            name=name,
            form=form,
            parameters=fields["constants"],
            states=tuple(rates),
            rates=tuple(map(format_expression, rates.values())),
        )
        made.__dict__["symbolic"] = sympy.Tuple(*rates.values())  # which spares reading it back
        return made

    @classmethod
    def read_for(
        cls,
        typed: str,
        courses: Courses,
        *,
        name: str | None = None,
        strict: bool = True,
        **settings: Any,
    ) -> Self:
        """Unless `strict`, what is said about names that this system lacks is passed over."""
        start, fixed, bounds, shared = checked_settings(**settings)
        if shared:
            raise InputError("All series share the constants already. Leave out shared=.")
        declared = {*start, *fixed, *bounds}
        columns = [column for column in courses.columns if column not in declared]
        read = read_equations(typed, courses.time, columns, declared)
        for state in set(read.rates) - set(columns):
            for column in set(columns) - set(read.rates):
                if column.casefold() == state.casefold():
                    raise InputError(f"{state} is not a column. Did you mean {column}?")
        if not set(read.rates) & set(columns):
            raise InputError(
                f"None of the states ({', '.join(read.rates)}) is a column of numbers. Name them "
                f"as the table does: {', '.join(columns)}."
            )
        starts = [
            origin_name(state, 0, label)
            for state in read.rates
            for label in (None, *courses.labels)
        ]
        for setting in sorted(declared) if strict else ():
            require_choice("parameter", setting, [*read.parameters, *starts])
        own = settings_for([*read.parameters, *starts], start, fixed, bounds)
        # A user who holds x(0) means time 0, if the readings begin soon after it.
        early = all(
            0 <= courses.times[s.start] <= courses.times[s.stop - 1] / 2 for s in courses.series
        )
        return cls.of(
            read.rates,
            name or typed.strip(),
            typed=typed,
            constants=tuple(each for each in read.parameters if each not in fixed),
            queries=read.queries,
            spelt=read.spelt,
            from_zero=early and any(each in fixed for each in starts),
            **own,
        )

    def cut(self, courses: Courses, cuts: Sequence[int]) -> Self:
        """With these pieces. What was said of x(0) holds for each series, by default."""
        origins, settings = (
            [],
            {key: dict(getattr(self, key)) for key in ("start", "fixed", "bounds")},
        )
        for row in cuts:
            code = courses.codes[row]
            label = courses.labels[code] if len(courses.labels) > 1 else None
            since = courses.times[row] - courses.times[courses.series[code].start]
            origins.append(tuple(origin_name(state, since, label) for state in self.states))
            for state, name in zip(self.states, origins[-1], strict=True):
                for values in settings.values():
                    if not since and (general := origin_name(state, 0, None)) in values:
                        values.setdefault(name, values[general])
        names = [name for piece in origins for name in piece]
        unused = {origin_name(state, 0, None) for state in self.states} - set(names)
        settings["fixed"] = {n: value for n, value in settings["fixed"].items() if n not in unused}
        free = tuple(name for name in names if name not in settings["fixed"])
        changes = {"cuts": tuple(cuts), "origins": tuple(origins), **settings}
        return self.model_copy(update=changes | {"parameters": self.constants + free})


def origin_name(state: str, since: float, label: Any) -> str:
    """Such as H(0), or with several series H(0) [north]."""
    name = f"{state}({since:.8g})"
    return name if label is None else f"{name} [{label}]"
