"""Measurements of each bench beside its peers."""

from workbench.core.moved import keep_importable

keep_importable(__name__, {"llm_games": "workbench.game", "relay_game": "workbench.relay_game"})
