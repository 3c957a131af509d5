"""Background knowledge: edges that must be there, that cannot be, and that are likely."""

import numbers
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from workbench.core.errors import InputError, unknown
from workbench.files.text import PathLike, read_text
from workbench.graphs.convert import as_digraph, require_dag


@dataclass(frozen=True)
class Knowledge:
    """Matrices with causes as rows."""

    required: NDArray[np.bool_]
    allowed: NDArray[np.bool_]
    prior: NDArray[np.float64]
    """An edge's prior probability, or NaN where none was given."""

    def among(self, places: Sequence[int]) -> "Knowledge":
        """The knowledge about these variables, in this order. Of place -1 nothing is known."""
        cells, known = np.ix_(places, places), np.outer(*[np.array(places) >= 0] * 2)
        return Knowledge(
            self.required[cells] & known,
            (self.allowed[cells] | ~known) & ~np.eye(len(places), dtype=bool),
            np.where(known, self.prior[cells], np.nan),
        )

    @classmethod
    def of(
        cls,
        names: Sequence[Any],
        required: Any = (),
        forbidden: Any = (),
        tiers: Iterable[Iterable[Any]] = (),
        prior: Any = None,
    ) -> "Knowledge":
        """Check the parts against each other. No edge may point back to an earlier tier."""
        must, never, chances = as_digraph(required), as_digraph(forbidden), _chances(prior)
        must.add_edges_from(edge for edge, chance in chances.items() if chance == 1)
        never.add_edges_from(edge for edge, chance in chances.items() if chance == 0)
        tier_of: dict[Any, int] = {}
        for level, tier in enumerate(tiers):
            for name in [tier] if isinstance(tier, str) else tier:
                if tier_of.setdefault(name, level) != level:
                    raise InputError(f"{name!r} is in two tiers. Keep it in one.")
        place = {name: number for number, name in enumerate(names)}
        for name in [*must, *never, *tier_of, *(name for edge in chances for name in edge)]:
            if name not in place:
                raise InputError(unknown("variable", name, names))
        require_dag(must, "The graph of required edges")
        for cause, effect in must.edges:
            backwards = tier_of.get(cause, -1) > tier_of.get(effect, np.inf)
            if backwards or never.has_edge(cause, effect):
                clash = "points back to an earlier tier" if backwards else "is also forbidden"
                raise InputError(f"The required edge {cause} → {effect} {clash}. Drop one rule.")
        for graph in (must, never):
            graph.add_nodes_from(names)
        needed, banned = (nx.to_numpy_array(g, names, bool, weight=None) for g in (must, never))
        levels = np.array([tier_of.get(name, np.nan) for name in names], float)
        banned |= (levels[:, None] > levels) | needed.T | np.eye(len(names), dtype=bool)
        given = np.full(needed.shape, np.nan)
        for (cause, effect), chance in chances.items():
            given[place[cause], place[effect]] = chance if 0 < chance < 1 else np.nan
        return cls(needed, ~banned, given)


def read_knowledge(path: PathLike, names: Sequence[str]) -> tuple[dict[str, Any], list[str]]:
    """Read a knowledge file of Tetrad's.

    Returns the `tiers`, `required` and `forbidden` among `names`, and the file's other names. A
    tier marked * has no edges within it, one marked - acts only on the next, and * in a name
    stands for any characters.
    """
    tiers: dict[int, tuple[str, list[str]]] = {}
    edges: dict[str, list[tuple[str, str]]] = {"forbiddirect": [], "requiredirect": []}
    absent: list[str] = []

    def matching(word: str) -> list[str]:
        pattern = re.compile(".*".join(map(re.escape, re.split(r"\*+", word)[:5])))
        found = [n for n in names if pattern.fullmatch(n) or pattern.fullmatch(n.replace(" ", "."))]
        absent.extend([] if found else [word])
        return found

    section = ""
    for number, line in enumerate(read_text(path, max_bytes=10_000_000).splitlines(), 1):
        words = line.partition("//")[0].replace(",", " ").split()
        if not words or words[0].lower() == "/knowledge":
            continue
        if len(words) == 1 and words[0].lower() in ("addtemporal", *edges):
            section = words[0].lower()
        elif section == "addtemporal" and (tier := re.fullmatch(r"(\d+)([*-]*)", words[0])):
            members = tiers.setdefault(int(tier[1]), (tier[2], []))[1]
            members += [name for word in words[1:] for name in matching(word)]
        elif section in edges and len(words) == 2:
            edges[section] += [(a, b) for a, b in product(*map(matching, words)) if a != b]
        else:
            raise InputError(
                f"Line {number} of {Path(path).name} is not Tetrad's knowledge: {line!r:.80}. It "
                "may hold the sections addtemporal, forbiddirect and requiredirect."
            )
    if not section:
        raise InputError(f"{Path(path).name} is empty: it has no section of Tetrad's knowledge.")
    ordered = [tiers[level] for level in sorted(tiers)]
    for level, (marks, members) in enumerate(ordered):
        distant = [name for _, later in ordered[level + 2 :] for name in later]
        barred = [*(members if "*" in marks else []), *(distant if "-" in marks else [])]

        edges["forbiddirect"] += [(a, b) for a, b in product(members, barred) if a != b]
    rules = {"required": edges["requiredirect"], "forbidden": edges["forbiddirect"]}
    return {"tiers": [members for _, members in ordered], **rules}, list(dict.fromkeys(absent))


def _chances(prior: Any) -> dict[tuple[Any, Any], float]:
    """From a mapping of edges to probabilities, or a table of cause, effect and probability."""
    if prior is None:
        return {}
    if isinstance(prior, pd.DataFrame):
        listing = {"cause", "effect", "probability"} <= set(prior)
        cells = prior.set_index(["cause", "effect"])["probability"] if listing else prior.stack()
        prior = {edge: chance for edge, chance in cells.dropna().items() if edge[0] != edge[1]}
    if not isinstance(prior, Mapping):
        raise InputError('Give prior as {("cause", "effect"): probability}.')
    for edge, chance in prior.items():
        pair = isinstance(edge, tuple) and len(edge) == 2
        if not (pair and isinstance(chance, numbers.Real) and 0 <= float(chance) <= 1):
            raise InputError(
                f"prior maps a (cause, effect) pair to a number from 0 to 1, unlike {edge!r:.60}: "
                f"{chance!r:.20}."
            )
    return dict(prior)
