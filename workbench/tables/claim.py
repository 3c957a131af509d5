"""The tables bench's claim: one column affects another, once some others are held fixed."""

from typing import Any

from pydantic import Field

from workbench.core.hypothesis import Claim

MECHANISMS = (
    "direct_causal",
    "effect_modification",
    "confounding_path",
    "proxy_relationship",
    "measurement_bias",
)
RIGORS = ("basic", "standard", "decision")


def _one_of(options: tuple[str, ...]) -> Any:
    """Offered as a choice but not enforced, so that the check can repair and audit a wrong one."""
    return {"enum": list(options)}


class RelationshipClaim(Claim):
    """`cause_key` affects `effect_key`. Keys are column names."""

    kind = "tables.relationship"

    cause_key: str
    effect_key: str
    confounder_keys: tuple[str, ...] = ()
    mechanism_category: str = Field(default="direct_causal", json_schema_extra=_one_of(MECHANISMS))
    suggested_rigor: str = Field(default="standard", json_schema_extra=_one_of(RIGORS))
    supporting_artifacts: tuple[str, ...] = ()

    def statement(self) -> str:
        return f"{self.cause_key} affects {self.effect_key}"

    def facts(self) -> dict[str, Any]:
        return {
            "confounders": ", ".join(self.confounder_keys) or "none named",
            "mechanism": self.mechanism_category.replace("_", " "),
            "suggested rigor": self.suggested_rigor,
        }
