"""The one list of benches: the classes that `discover`, `reopen` and the Board need of each.

They are given by name, so that using one bench does not import the others. A bench's entry points
need no line here: `@recorded` covers them.
"""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any


@dataclass(frozen=True)
class Bench:
    """`result` answers for its hypotheses, where an entry point's own result cannot.

    A bench that experiments has an `investigation`, and a function that makes a `stand_in` for a
    system that is not at hand. It may have a `lab`: the subclass of `Lab` that is its panel.
    """

    result: str
    investigation: str = ""
    stand_in: str = ""
    lab: str = ""


BENCHES = {
    "causal": Bench(
        "causal:GraphFit",
        "causal:CausalRun",
        "causal.stand_in:stand_in",
        "widgets.causal_lab:CausalLab",
    ),
    "laws": Bench(
        "laws:LawFit", "laws:LawRun", "laws.reopening:stand_in", "widgets.laws_lab:LawsLab"
    ),
    "tables": Bench("tables:Exploration"),
    "objectives": Bench("objectives:Advisor"),
    "debugging": Bench("debugging:Diagnosis"),
    "threads": Bench("threads:Suggestions"),
}


def load(name: str) -> Any:
    """What a field of a `Bench` names."""
    return resolve_name(f"workbench.{name}")
