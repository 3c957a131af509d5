"""The way in to the Gymnasium environment, which needs an optional package."""

from typing import Any

from workbench.core.errors import import_extra


def gym_env(**options: Any) -> Any:
    """The causal game as a Gymnasium environment (Towers et al. 2024).

    Parameters
    ----------
    **options
        `turns`, the most steps before an answer, and any argument of `CausalWorld` but `seed`.

    Returns
    -------
    gymnasium.Env
        `reset(seed=s)` draws the same world as `CausalWorld(seed=s)`.

    Examples
    --------
    >>> game = gym_env(level=1)
    >>> seen, told = game.reset(seed=0)
    >>> game.step({"rows": 30})[0]["remaining"].tolist()
    [10, 170, 39]
    """
    gymnasium = import_extra("gymnasium", "gym")
    from workbench.envs.causal_gym import ID

    return gymnasium.make(ID, **options).unwrapped
