"""Proposes hypotheses from the sweep without a model, and says what the direction rests on."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from workbench.core.hypothesis import Hypothesis
from workbench.core.text import listed
from workbench.stats.bases import indicators, standardised
from workbench.stats.columns import MIN_ROWS, Array, Kind, ranks
from workbench.stats.regression import Span, f_test
from workbench.tables.claim import UNKNOWN_DIRECTION, RelationshipClaim, refutation
from workbench.tables.relationships import Sweep

_MAX_ROWS = 20_000
_MAX_CONFOUNDERS = 3
_CLEAR, _RELATED, _UNRELATED = 0.001, 0.01, 0.05
"""The p-values that count as each of these."""
_PAIRS_PER_LEAD, _FEWEST_PAIRS = 50, 500
"""How many of the strongest candidates are ranked."""
_PROXY = 0.97
"""Columns that correlate more than this may measure one thing."""
_MAX_MODIFIER_LABELS, _MAX_TRIED = 6, 20
_SHORTEST_SERIES = 30
_FITTED_TERMS = 4
_UNKNOWN = f"The {UNKNOWN_DIRECTION}"


@dataclass(frozen=True)
class Lead:
    """A candidate relationship, and what is left of it given the columns related to both."""

    relationship: Any
    shared: tuple[str, ...]
    direct: bool


class Heuristic:
    """Works on rank correlations: of changes where rows drift, within groups where they cluster."""

    def __init__(self, sweep: Sweep) -> None:
        self.sweep, self.dataset = sweep, sweep.dataset.shuffled
        self.pairs = list(sweep.candidates.itertuples(index=False))
        self.neighbours: dict[str, set[str]] = {}
        for pair in self.pairs:
            self.neighbours.setdefault(pair.a, set()).add(pair.b)
            self.neighbours.setdefault(pair.b, set()).add(pair.a)

    def leads(self, most: int) -> list[Lead]:
        """The strongest candidates, those that no other column explains first."""
        leads = [
            self._lead(pair) for pair in self.pairs[: max(_PAIRS_PER_LEAD * most, _FEWEST_PAIRS)]
        ]
        return sorted(leads, key=lambda lead: not lead.direct)[:most]

    def propose(self, most: int) -> Iterator[Hypothesis[RelationshipClaim]]:
        for lead in self.leads(most):
            pair = lead.relationship
            cause, effect, why = self._direction(pair)
            mechanism, remark = self._mechanism(lead, cause, effect)
            claim = RelationshipClaim(
                cause_key=cause,
                effect_key=effect,
                confounder_keys=lead.shared,
                mechanism_category=mechanism,
                suggested_rigor="decision" if mechanism == "effect_modification" else "standard",
                supporting_artifacts=(pair.key,),
            )
            found = (
                f"{cause} and {effect} are related ({pair.family.replace('_', ' ')}, effect "
                f"{pair.effect:+.2f}, q = {pair.q:.2g})."
            )
            yield Hypothesis(
                claim,
                (pair.key,),
                proposer="heuristic",
                rationale=" ".join(filter(None, (found, remark, why))),
                refuted_if=refutation(cause, effect),
            )

    @cached_property
    def _rows(self) -> Array:
        """Some rows, in order of group and time."""
        keys = [
            self.dataset.columns[n].values for n in (self.dataset.time, self.dataset.groups) if n
        ]
        if keys:
            return np.lexsort(keys)[:_MAX_ROWS]
        return np.arange(0, self.dataset.rows, -(-self.dataset.rows // _MAX_ROWS))

    @cached_property
    def _levels(self) -> pd.DataFrame:
        """Normal scores of each scale. Labels stay out: they have no one correlation."""
        scores = {
            name: ndtri((ranks(column.values[self._rows]) + 1) / 2)
            for name, column in sorted(self.dataset.columns.items())
            if not column.nominal and name != self.dataset.groups
            if not self.dataset.why_skipped(name) or name == self.sweep.target
        }
        values = standardised(np.column_stack([np.empty((len(self._rows), 0)), *scores.values()]))
        if self.dataset.groups:
            codes = self.dataset.columns[self.dataset.groups].codes[self._rows]
            values = standardised(Span(len(codes), (codes,)).residual(values))
        return pd.DataFrame(values, columns=list(scores))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self._levels)}

    @cached_property
    def _correlations(self) -> Array:
        """(columns, columns), of the columns or, where rows have a time, of their innovations."""
        values = self._levels.to_numpy()
        persistence = (values[1:] * values[:-1]).mean(axis=0) if self.dataset.time else 0.0
        innovations = standardised(values[1:] - persistence * values[:-1])
        return np.asarray(innovations.T @ innovations / len(innovations))

    def _p(self, r: Any) -> Array:
        return f_test(np.square(r), 1, len(self._rows) - _FITTED_TERMS)

    def _given_each(self, a: str, b: str) -> tuple[Array, Array, Array]:
        """Each column's correlation with `a` and with `b`, and theirs given that column."""
        r, place = self._correlations, self._places
        first, second = r[place[a]], r[place[b]]
        spread = np.sqrt(np.maximum((1 - first**2) * (1 - second**2), 1e-9))
        return first, second, (first[place[b]] - first * second) / spread

    def _lead(self, pair: Any) -> Lead:
        a, b, place = pair.a, pair.b, self._places
        common = sorted(self.neighbours[a] & self.neighbours[b])
        if a not in place or b not in place or pair.family == "non_monotone":
            return Lead(pair, tuple(common[:_MAX_CONFOUNDERS]), direct=True)
        first, second, left = np.abs(self._given_each(a, b))
        whole = first[place[b]]
        explains = (self._p(np.minimum(first, second)) < _RELATED) & (left < whole)
        explains[[place[a], place[b]]] = False
        names = list(place)
        shared = [names[i] for i in np.argsort(left, kind="stable") if explains[i]]
        shared += [name for name in common if name not in place]
        direct = self._p(left[explains].min(initial=whole)) < _CLEAR
        return Lead(pair, tuple(shared[:_MAX_CONFOUNDERS]), bool(direct))

    def _mechanism(self, lead: Lead, cause: str, effect: str) -> tuple[str, str]:
        columns, pair = self.dataset.columns, lead.relationship
        if abs(pair.effect) > _PROXY:
            return "proxy_relationship", "They are so alike that they may measure one thing."
        if not lead.direct:
            by = listed(lead.shared) if lead.shared else "the rows' order or groups"
            return "confounding_path", f"Little of it is left given {by}."
        if cause not in self._levels or effect not in self._levels:
            return "direct_causal", ""
        x, y = self._levels[cause].to_numpy(), self._levels[effect].to_numpy()
        absent = ~columns[effect].present[self._rows]
        if absent.sum() >= MIN_ROWS and Span(len(x)).p_values(absent[:, None] * 1.0, x) < _CLEAR:
            return "measurement_bias", f"Whether {effect} is recorded depends on {cause}."
        labels = [
            c
            for c in columns.values()
            if c.kind == Kind.BINARY or 2 < len(c.levels) <= _MAX_MODIFIER_LABELS
        ]
        for column in [c for c in labels if c.name not in (cause, effect)][:_MAX_TRIED]:
            groups = indicators(column.values[self._rows])
            span = Span(len(x)).plus(np.column_stack([x, x**2, groups]))
            if span.p_values(groups * x[:, None], y) < _CLEAR / len(labels):
                return "effect_modification", f"Its size differs with {column.name}."
        return "direct_causal", ""

    def _direction(self, pair: Any) -> tuple[str, str, str]:
        """The cause, the effect, and the grounds for telling them apart."""
        a, b = sorted((pair.a, pair.b), key=list(self.dataset.columns).index)
        if target := self.sweep.target:
            return (
                (a if b == target else b),
                target,
                f"{target} is the effect since it is the target.",
            )
        for test in (self._precedes, self._collides):
            forward, backward = test(a, b), test(b, a)
            if bool(forward) != bool(backward):
                return (a, b, forward) if forward else (b, a, backward)
        if pair.function_of:
            other = a if pair.function_of == b else b
            why = f"{_UNKNOWN}, but {other} is a function of {pair.function_of}."
            return pair.function_of, other, why
        if self.dataset.columns[b].levels and not self.dataset.columns[a].levels:
            a, b = b, a
        return a, b, f"{_UNKNOWN}: the data fit the reverse as well."

    def _precedes(self, a: str, b: str) -> str:
        """Granger's test: the past of `a` helps to predict `b`."""
        if not self.dataset.time or a not in self._levels or b not in self._levels:
            return ""
        x, y = self._levels[a].to_numpy(), self._levels[b].to_numpy()
        if len(x) < _SHORTEST_SERIES:
            return ""
        span = Span(len(x) - 2).plus(np.column_stack([y[1:-1], y[:-2], np.arange(len(x) - 2)]))
        leads = span.p_values(np.column_stack([x[1:-1], x[:-2]]), y[2:]) < _CLEAR
        return f"Changes in {a} come before changes in {b}." if leads else ""

    def _collides(self, a: str, b: str) -> str:
        """Two independent columns that become dependent given a third are its causes."""
        place = self._places
        if a not in place or b not in place:
            return ""
        for other in sorted((self.neighbours[b] - self.neighbours[a] - {a}) & set(place))[
            :_MAX_TRIED
        ]:
            first, _, left = np.abs(self._given_each(a, other))
            alone, given = first[place[other]], left[place[b]]
            if self._p(alone) > _UNRELATED and self._p(given) < _CLEAR and given > 2 * alone:
                return (
                    f"{a} and {other} are unrelated until {b} is held fixed, which suggests that "
                    f"both are causes of {b}."
                )
        return ""
