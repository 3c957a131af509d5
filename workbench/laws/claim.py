"""An equation as a claim."""

from functools import lru_cache
from typing import Any, Self

import sympy
from pydantic import Field, SerializerFunctionWrapHandler, field_validator, model_serializer

from workbench.core.errors import InputError
from workbench.core.hypothesis import Claim
from workbench.expressions.equations import lines_of
from workbench.expressions.parsing import Parser
from workbench.expressions.writing import format_expression


@lru_cache(maxsize=512)
def _read(formula: str) -> sympy.Expr:
    try:
        return Parser(formula, literal=True, stored=True).whole()
    except InputError:  # as a person typed it, such as y = sin^2 x, before a bench has checked it
        return Parser(formula.rpartition("=")[2], literal=True).whole()


class Written(Claim):
    """A claim whose text may be `shown` as it was typed, with as many digits as its fit needs."""

    shown: str = Field("", title="Shown as", json_schema_extra={"readOnly": True})

    @model_serializer(mode="wrap")
    def _without_default(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A hypothesis's id is the hash of its fields, which must not change for stored ones."""
        return {name: value for name, value in dump(self).items() if value or name != "shown"}


class LawClaim(Written):
    """This formula gives the target wherever the law is wanted.

    Parameters
    ----------
    formula : str
        In the names of the inputs. Any other name is a parameter to fit.
    target : str
        The name of what is measured.

    Examples
    --------
    >>> LawClaim(formula="m*a", target="F").statement()
    'F = a*m'
    """

    kind = "laws.equation"

    formula: str = Field(description="In the inputs' names; any other name is a constant to fit")
    target: str = Field("y", description="The name of what is measured")

    @field_validator("formula")
    @classmethod
    def _readable(cls, formula: str) -> str:
        _read(formula)
        return formula

    @classmethod
    def of(cls, law: sympy.Expr, target: str, shown: str = "") -> Self:
        shown = "" if shown == format_expression(law, 5) else shown
        return cls.parse({"formula": format_expression(law), "target": target, "shown": shown})

    @property
    def law(self) -> sympy.Expr:
        return _read(self.formula)

    def statement(self) -> str:
        return f"{self.target} = {self.shown or format_expression(self.law, 5)}"

    def facts(self) -> dict[str, Any]:
        return {"inputs used": sorted(symbol.name for symbol in self.law.free_symbols)}


class DynamicsClaim(Written):
    """These differential equations give the courses of the states.

    Parameters
    ----------
    formula : str
        The equations, separated by semicolons. Any name that is not a state, a column or the time
        is a parameter to fit.

    Examples
    --------
    >>> DynamicsClaim(formula="dN/dt = r N (1 - N/K)").statement()
    'dN/dt = r N (1 - N/K)'
    """

    kind = "laws.dynamics"

    formula: str = Field(
        min_length=1,
        description="Such as dx/dt = a x - b x y; dy/dt = c x y - d y. Other names are fitted",
    )

    def statement(self) -> str:
        return self.shown or self.formula

    def facts(self) -> dict[str, Any]:
        return {"equations": len(lines_of(self.formula))}


def as_formula(given: Any) -> str:
    """A law as text, from text, a sympy expression or a claim."""
    if isinstance(given, LawClaim):
        return given.formula
    if isinstance(given, sympy.Expr):
        return format_expression(given.xreplace({sympy.E: sympy.E.evalf()}))
    if not isinstance(given, str):
        raise InputError(f"A law is text or a sympy expression, not {given!r:.80}.")
    return given


def as_equations(given: Any) -> str:
    """Equations as one text, from text, a list of texts or a claim."""
    if isinstance(given, DynamicsClaim):
        return given.formula
    lines = [given] if isinstance(given, str) else given
    if not (isinstance(lines, list | tuple) and all(isinstance(line, str) for line in lines)):
        raise InputError(
            f'Equations are text, such as "dx/dt = -k x", or a list of such, not {given!r:.80}.'
        )
    return "; ".join(lines)
