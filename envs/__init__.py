"""Systems to experiment on: worlds with a hidden answer, and the user's own."""

from typing import TYPE_CHECKING

from workbench.core.lazy import lazy_exports

if TYPE_CHECKING:
    from workbench.core.budget import Budget
    from workbench.envs.causal_system import CausalSystem, intervene, observe
    from workbench.envs.causal_world import CausalWorld
    from workbench.envs.checker import check_env
    from workbench.envs.gene_circuit import GeneCircuit
    from workbench.envs.gym import gym_env
    from workbench.envs.law_system import LawSystem, measure
    from workbench.envs.law_world import LawWorld, load_laws

__getattr__, __dir__ = lazy_exports(__name__)
