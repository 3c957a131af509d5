"""The model scientist beside honest baselines, on the same worlds and the same budget."""

from collections.abc import Sequence
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from workbench.benchmarks.llm_games import Game, Played
from workbench.core.executor import run_all
from workbench.discovery import discover
from workbench.graphs.scoring import compare_graphs
from workbench.llm.calls import usage
from workbench.stats.means import mean_interval

BASELINES = ("empty graph", "random", "bayes")
MEASURES = {"shd": np.inf, "f1": 1, "interventions": np.inf, "tokens": np.inf}
"""What is summarised, with the most that each can be."""


def compare(games: Sequence[Played], workers: int | None = 1) -> pd.DataFrame:
    """One row for each game and player. A failed game is counted, never left out."""
    settings = [played.game for played in games]
    baselines = run_all(_baselines, settings, label="Baselines", workers=workers)
    rows = []
    for number, (played, others) in enumerate(zip(games, baselines, strict=True), 1):
        game = played.game
        own = _scored(game, played.graph, played.run.spent.interventions) | {
            "player": played.model.name,
            "tokens": usage(played.run.run).tokens,
            "failed": bool(played.failure),
        }
        # With the model in the label, each model's baselines cover its own worlds and no others.
        label = f"{played.model.name}: {setting(game)}"
        shared = {"game": number, "setting": label, "seed": game.seed}
        rows += [shared | {"tokens": 0, "failed": False} | row for row in (own, *others)]
    first = ["game", "setting", "seed", "player"]
    frame = pd.DataFrame(rows)
    return frame[first + [name for name in frame if name not in first]]


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """Means with 95% t intervals over worlds, for each setting and player."""
    groups = results.groupby(["setting", "player"], sort=False)
    rows = {}
    for key, group in groups:
        # Two games on one world are not two worlds.
        worlds = group.groupby("seed")[list(MEASURES)].mean()
        rows[key] = {"worlds": len(worlds), "failed": int(group["failed"].sum())} | {
            name: _with_interval(worlds[name], most, 0 if name == "tokens" else 2)
            for name, most in MEASURES.items()
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["setting", "player"])


def interval(values: Sequence[float], most: float = np.inf) -> tuple[float, float] | None:
    """The 95% t interval of a mean, within 0 and `most`. Values that never differ give none."""
    if len(set(values)) < 2:
        return None
    _, low, high = mean_interval(values)
    return max(low, 0), min(high, most)


def setting(game: Game) -> str:
    """What sets a game apart, in words. The level of help is always named."""
    budget = f"{game.interventions} interventions, {game.samples} rows" if game.data else "no data"
    words = [f"{game.nodes} nodes", game.help, f"{game.names} names", budget]
    words += [f"{game.max_targets} clamps at once"] * (game.max_targets > 1)
    return ", ".join(words + ["with a reviewer"] * game.critic)


def _with_interval(values: pd.Series, most: float, digits: int) -> str:
    span = interval(values.tolist(), most)
    ends = f" ({span[0]:,.{digits}f} to {span[1]:,.{digits}f})" if span else ""
    return f"{values.mean():,.{digits}f}{ends}"


def _baselines(game: Game) -> list[dict[str, Any]]:
    empty, *scientists = BASELINES
    nothing = nx.empty_graph(game.world().variables, nx.DiGraph)
    rows = [{"player": empty, **_scored(game, nothing, 0)}]
    if (suggested := game.suggested) is not None:
        rows.append({"player": "what the names suggest", **_scored(game, suggested, 0)})
    for name in scientists if game.data else ():
        run = discover(game.world(), name)
        rows.append({"player": name, **_scored(game, run.graph, run.spent.interventions)})
    return rows


def _scored(game: Game, graph: nx.DiGraph, interventions: int) -> dict[str, Any]:
    score = compare_graphs(game.world().reveal(), graph)
    row = {"shd": score.shd, "f1": score.f1, "interventions": interventions}
    if (suggested := game.suggested) is not None:
        row["shd_to_suggested"] = compare_graphs(suggested, graph).shd
    return row
