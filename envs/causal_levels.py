"""The five levels of the causal game, and what a world tells a scientist of its difficulties."""

from dataclasses import dataclass, replace

from workbench.core.budget import Budget
from workbench.core.errors import require_count
from workbench.envs.causal_system import default_budget

LEVELS = (1, 2, 3, 4, 5)
_NODES = 15
_ROWS_PER_NODE = 50
_TARGETS = 4


@dataclass(frozen=True)
class Difficulty:
    """The options of a world that a level sets. Sizes are in standard deviations."""

    nodes: int = 10
    mechanism: str = "mixed"
    max_targets: int = 1
    unsettable: int = 0
    weak_edges: int = 0
    cancelling_edges: int = 0
    measurement_noise: float = 0.0
    hidden_causes: int = 0
    loops: int = 0
    selection: float = 0.0
    off_target: float = 0.0

    @classmethod
    def at(cls, level: int | None, nodes: int | None = None) -> "Difficulty":
        """A level's options. Its counts grow with the number of nodes."""
        level = 1 if level is None else require_count("level", level, LEVELS[0], LEVELS[-1])
        size = nodes or (cls.nodes if level == 1 else _NODES)
        few, fewer = max(size // 7, 1), max(size // 14, 1)
        found = cls(size)
        if level >= 2:
            # A curve gives its own direction away, and then it matters little what is set.
            found = replace(found, mechanism="linear", max_targets=_TARGETS, unsettable=size // 4)
        if level >= 3:
            found = replace(found, weak_edges=few, cancelling_edges=few)
        if level >= 4:
            found = replace(found, measurement_noise=0.15, hidden_causes=fewer)
        if level >= 5:
            found = replace(found, loops=fewer, selection=0.4, off_target=0.15)
        return found

    def about(self) -> str:
        """What may be present. It never says where, or how often."""
        told = [
            (self.unsettable, "Some variables cannot be set, but every edge has an end that can."),
            (self.weak_edges, "Some edges may be weak."),
            (
                self.cancelling_edges,
                "A direct edge may cancel an indirect path, so that setting the cause leaves the "
                "effect's mean where it was.",
            ),
            (
                self.measurement_noise,
                "Readings, even of a variable that is held, have an independent error of about "
                f"{self.measurement_noise:g} standard deviations. Effects follow the true values.",
            ),
            (
                self.hidden_causes,
                "Two variables may share a cause that is not measured. That is no edge.",
            ),
            (self.loops, "Each row is the state in which any feedback has settled."),
            (
                self.selection,
                "Rows may be selected: the chance that one is recorded may depend on the value of "
                "one variable. You pay only for those recorded.",
            ),
            (
                self.off_target,
                "An intervention may have off-target effects: it may also shift a few other "
                f"variables, by about {self.off_target:g} standard deviations, and others each "
                "time. Those are no edges.",
            ),
        ]
        return " ".join(sentence for present, sentence in told if present)


def level_budget(level: int | None, nodes: int) -> Budget:
    """From level 2, there are just enough interventions to set each variable once, in fours."""
    if level is None or level == 1:
        return default_budget(nodes)
    return Budget(interventions=-(-nodes // _TARGETS), samples=_ROWS_PER_NODE * nodes)
