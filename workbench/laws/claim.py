"""An equation as a claim."""

from typing import Any, Self

import sympy
from pydantic import Field, field_validator

from workbench.core.hypothesis import Claim
from workbench.expressions.parsing import format_expression, parse_expression


class LawClaim(Claim):
    """This formula gives the target wherever the law is wanted."""

    kind = "laws.equation"

    formula: str = Field(description="In the inputs' names; any other name is a constant to fit")
    target: str = Field("y", description="The name of what is measured")

    @field_validator("formula")
    @classmethod
    def _readable(cls, formula: str) -> str:
        parse_expression(formula, others=True)
        return formula

    @classmethod
    def of(cls, law: sympy.Expr, target: str) -> Self:
        return cls.parse({"formula": format_expression(law), "target": target})

    @property
    def law(self) -> sympy.Expr:
        return parse_expression(self.formula, others=True)

    def statement(self) -> str:
        return f"{self.target} = {format_expression(self.law, 5)}"

    def facts(self) -> dict[str, Any]:
        return {"inputs used": sorted(symbol.name for symbol in self.law.free_symbols)}
