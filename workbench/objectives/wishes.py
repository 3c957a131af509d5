"""What a user asked for, and what to say when two wishes pull against each other."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from workbench.core.errors import InputError
from workbench.objectives import edits
from workbench.objectives.claim import Objective
from workbench.objectives.report import DataReport

TRADE_OFFS = {
    ("recall", "precision"): "Recall and precision pull against each other: flagging more rows "
    "catches more cases and raises more false alarms. Weight the costlier error, or use F1.",
    ("recall", "specificity"): "Recall and specificity pull against each other: a cut-off that "
    "catches more positives also flags more negatives. Balanced accuracy weighs them equally.",
    ("recall", "accuracy"): "Recall and accuracy can pull against each other: catching more of a "
    "rare class costs errors on the common one, which accuracy mostly counts.",
    ("rmse", "mae"): "RMSE and MAE favour different models: RMSE guards against a few large "
    "errors, at some cost to the typical one.",
    ("speed", "thoroughness"): "Speed and thoroughness pull against each other: each fold is "
    "another fit, and fewer folds give a less certain score. Five is the usual middle.",
    ("simplicity", "power"): "Simplicity and the best score pull against each other. Make the "
    "simple model a baseline of the flexible one, and the gap is measured.",
    ("time order", "shuffling"): "Time order and shuffled folds exclude each other: shuffling "
    "evens the folds out, but lets the model see the future.",
    ("time order", "whole groups"): "A time split asks about the future of known groups, and a "
    "grouped split about new groups. One split cannot answer both; choose the one you will face.",
}


@dataclass(frozen=True)
class Wish:
    """One change. It `settles` named things, and two wishes may not settle one differently."""

    edit: Callable[..., Objective]
    arguments: tuple[Any, ...] = ()
    settles: dict[str, Any] = field(default_factory=dict)
    aim: str = ""
    said: str = ""


def grant(
    wishes: list[Wish], objective: Objective, report: DataReport
) -> tuple[Objective, dict[str, str]]:
    """Apply the wishes that agree with each other, and say by its words why any other was not."""
    messages, barred = {}, set()
    for place, first in enumerate(wishes):
        for other, second in enumerate(wishes[:place]):
            for thing in sorted(first.settles.keys() & second.settles.keys()):
                if first.settles[thing] != second.settles[thing]:
                    barred |= {place, other}
                    messages[f"{second.said}, {first.said}"] = (
                        f"“{second.said}” and “{first.said}” conflict over {thing}: one would "
                        "undo the other, so neither was applied. Choose one."
                    )
    granted = [wish for place, wish in enumerate(wishes) if place not in barred]
    # Weights that are named together are set together, and last.
    weighing = [wish for wish in granted if wish.edit is edits.set_weight]
    if len(weighing) > 1:
        weights = {wish.arguments[0]: wish.arguments[1] for wish in weighing}
        granted = [wish for wish in granted if wish not in weighing]
        said = ", ".join(wish.said for wish in weighing)
        granted.append(Wish(edits.set_weights, (weights,), said=said))
    for wish in granted:
        try:
            objective = wish.edit(objective, report, *wish.arguments)
        except InputError as error:
            messages[wish.said] = f"“{wish.said}” was not applied. {error}"
    return objective, messages


def trade_offs(aims: Iterable[str], earlier: Iterable[str]) -> list[str]:
    """The tensions among these aims, and between them and those of earlier rounds."""
    now = set(aims)
    every = now | set(earlier)
    return [text for pair, text in TRADE_OFFS.items() if set(pair) <= every and set(pair) & now]
