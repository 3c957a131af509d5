"""What every learner starts from: a study, its effects, and what the user said of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from workbench.causal.data.study import Study
from workbench.causal.effects.estimates import Effects, estimate_effects
from workbench.causal.effects.in_time import effects_in_time
from workbench.causal.effects.responses import Responses
from workbench.causal.effects.shrinkage import drift_of
from workbench.causal.settings import DEFAULTS, Settings
from workbench.core.errors import require_choice
from workbench.core.text import listed
from workbench.graphs.convert import as_digraph
from workbench.graphs.knowledge import Knowledge
from workbench.stats.arrays import Array, Mask

Edge = tuple[Any, Any]
ScoreFunction = Callable[[pd.DataFrame, str, tuple[str, ...]], float]
"""From some rows, a variable and its parents, to their log evidence. Higher is better."""
Rules = Knowledge
"""Knowledge with a row for each of a study's causes, and a column for each of its names."""
_REFERENCES = {
    "median": "Effects are measured from the median over the conditions, for want of controls.",
    "fitted": "No row is a control, so the untreated level was fitted from the combinations.",
    "zero": "No row is a control and the readings look like log fold changes, so untreated is 0.",
}


@dataclass(frozen=True, eq=False)
class Analysis:
    study: Study
    stated: Mapping[str, Any] = field(default_factory=dict)
    """Any of `required`, `forbidden`, `tiers` and `prior`, as `learn_graph` takes them."""
    hidden_causes: bool = True
    """False if the user vouches that no common cause went unmeasured."""
    quick: bool = False
    settings: Settings = DEFAULTS
    seed: int = 0
    score: ScoreFunction | None = None
    workers: int | None = None
    scheduler: str | None = None

    @cached_property
    def effects(self) -> Effects:
        return effects_in_time(self.study) if self.study.course else estimate_effects(self.study)

    @cached_property
    def responses(self) -> Responses:
        return Responses.of(self.study, self.effects)

    @cached_property
    def drift(self) -> float:
        """How far each condition strays on its own, in a row's standard deviations."""
        effects = self.effects
        if not effects.replicated:
            return 0.0
        free = ~effects.targeted & ~effects.confounded[:, None]
        free &= effects.spread > 1e-6 * np.abs(effects.shift).max(axis=0)
        free &= [label is None and name not in self.study.roots for name, label in effects.readings]
        return drift_of(*((x / effects.spread)[free] for x in (effects.shift, effects.error)))

    @cached_property
    def moved(self) -> Mask:
        """The responses (conditions × names) that pass the test in the table of effects."""
        return self.by_name(self.effects.q < self.settings.moved_q)

    @cached_property
    def sole_causes(self) -> Mask:
        """Conditions × causes: true where a condition acted on that cause and on no other."""
        study = self.study
        found = np.zeros((len(self.effects.conditions), len(study.causes)), bool)
        for row, own in zip(found, self.effects.conditions, strict=True):
            places = {study.place[study.design.perturbations[member].cause] for member in own}
            row[np.searchsorted(study.causes, list(places))] = len(places) == 1
        return found

    def by_name(self, cells: Mask) -> Mask:
        """From a column for each reading to one for each name: a category has any of its labels."""
        found = np.zeros((len(cells), len(self.study.names)), bool)
        rows, columns = np.nonzero(cells)
        found[rows, self.name_of_reading[columns]] = True
        return found

    @cached_property
    def name_of_reading(self) -> Any:
        return np.array([self.study.place[name] for name, _ in self.effects.readings])

    @cached_property
    def required(self) -> list[Edge]:
        names, known = self._knowledge
        return [(names[a], names[b]) for a, b in np.argwhere(known.required)]

    @cached_property
    def rules(self) -> Rules:
        """What the user said, with what the design itself rules out."""
        study, (spoken_of, known) = self.study, self._knowledge
        shape = (len(study.causes), len(study.names))
        required, allowed = np.zeros(shape, bool), np.ones(shape, bool)
        prior: Array = np.broadcast_to(np.nan, shape)
        if spoken_of:
            places = np.array([study.place.get(name, -1) for name in spoken_of])
            causes, effects = np.isin(places, study.causes), places >= 0
            ours = np.ix_(np.searchsorted(study.causes, places[causes]), places[effects])
            theirs, prior = np.ix_(causes, effects), prior.copy()
            required[ours], allowed[ours] = known.required[theirs], known.allowed[theirs]
            prior[ours] = known.prior[theirs]
        allowed[np.arange(len(allowed)), study.causes] = False
        caused = np.array([name not in study.roots for name in study.names])
        return Rules(required & caused, allowed & caused, prior)

    @cached_property
    def _knowledge(self) -> tuple[list[str], Knowledge]:
        """The variables that the user spoke of, and what was said of them."""
        stated, nodes = self.stated, self.study.nodes
        graphs = [as_digraph(stated.get(mark, ())) for mark in ("required", "forbidden")]
        prior = stated.get("prior")
        if prior is not None and not isinstance(prior, Mapping):
            return nodes, Knowledge.of(nodes, **stated)
        pairs = [edge for edge in prior or () if isinstance(edge, tuple)]
        names = list(dict.fromkeys(chain(*graphs, *stated.get("tiers", ()), *pairs)))
        for name in names:
            require_choice("variable", name, nodes)
        return names, Knowledge.of(names, **stated)

    @property
    def notes(self) -> list[str]:
        """What was guessed about the table, and what its effects could not show."""
        effects, notes = self.effects, list(self.study.notes)
        if effects.conditions and effects.reference in _REFERENCES:
            notes.append(_REFERENCES[effects.reference])
        if effects.confounded.any():
            titles = listed((effects.titles[k] for k in np.flatnonzero(effects.confounded)), 6)
            notes.append(
                f"No effect is claimed for {titles}: the treatment is confounded with its plate or "
                "well. Put controls on every plate, or give each treatment several wells."
            )
        return notes

    def on(self, study: Study) -> "Analysis":
        """A quick analysis of some of the same rows."""
        return replace(self, study=study, quick=True, settings=replace(self.settings, resamples=0))
