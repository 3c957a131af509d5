"""An equation as a claim."""

from functools import lru_cache
from typing import Any, Self

import sympy
from pydantic import Field, field_validator

from workbench.core.errors import InputError
from workbench.core.hypothesis import Claim
from workbench.expressions.parsing import Parser, format_expression


@lru_cache(maxsize=512)
def _read(formula: str) -> sympy.Expr:
    try:
        return Parser(formula, literal=True, stored=True).whole()
    except InputError:  # as a person typed it, such as y = sin^2 x, before a bench has checked it
        return Parser(formula.rpartition("=")[2], literal=True).whole()


class LawClaim(Claim):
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
    def of(cls, law: sympy.Expr, target: str) -> Self:
        return cls.parse({"formula": format_expression(law), "target": target})

    @property
    def law(self) -> sympy.Expr:
        return _read(self.formula)

    def statement(self) -> str:
        return f"{self.target} = {format_expression(self.law, 5)}"

    def facts(self) -> dict[str, Any]:
        return {"inputs used": sorted(symbol.name for symbol in self.law.free_symbols)}
