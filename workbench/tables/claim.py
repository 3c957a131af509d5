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


def deciding_study(cause: str, effect: str) -> str:
    """What would settle a claim, in words that also fit a cause which nobody can set."""
    return (
        f"compare {effect} where {cause} differs by chance alone, in an experiment if one is "
        "possible"
    )


def refutation(cause: str, effect: str) -> str:
    return f"Where {cause} differs by chance alone, {effect} is the same."


def _one_of(options: tuple[str, ...]) -> Any:
    """Offered as a choice but not enforced, so that the check can repair and audit a wrong one."""
    return {"enum": list(options)}


class RelationshipClaim(Claim):
    """`cause_key` affects `effect_key`. Keys are column names."""

    kind = "tables.relationship"

    cause_key: str = Field(title="Cause")
    effect_key: str = Field(title="Effect")
    confounder_keys: tuple[str, ...] = Field(
        default=(), title="Hold fixed", description="Common causes; if empty, the referee searches"
    )
    mechanism_category: str = Field(
        default="direct_causal", title="Mechanism", json_schema_extra=_one_of(MECHANISMS)
    )
    suggested_rigor: str = Field(
        default="standard", title="Rigor", json_schema_extra=_one_of(RIGORS)
    )
    supporting_artifacts: tuple[str, ...] = Field(default=(), json_schema_extra={"readOnly": True})

    def statement(self) -> str:
        return f"{self.cause_key} affects {self.effect_key}"

    def facts(self) -> dict[str, Any]:
        return {
            "confounders": ", ".join(self.confounder_keys) or "none named",
            "mechanism": self.mechanism_category.replace("_", " "),
            "suggested rigor": self.suggested_rigor,
        }
