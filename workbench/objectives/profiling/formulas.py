"""Finds columns that together compute the target, though none of them gives it away alone."""

from collections.abc import Callable, Collection, Iterator
from itertools import combinations, permutations
from typing import Any

import numpy as np

from workbench.objectives.profiling.prediction import binned, class_error, label_error
from workbench.objectives.profiling.report import Leak
from workbench.stats.bases import standardised
from workbench.stats.columns import Array, Column, Kind
from workbench.stats.formulas import best_pair, fewest_terms, unexplained_by_line

Found = tuple[list[str], str]
"""The columns of a formula, and the words for its form."""
_EXACT = 1e-3
"""The share of variance that rounding may leave unexplained."""
_MAX_TERMS = 12
_MAX_RULE_TERMS = 6
_MAX_COLUMNS = 400
_MAX_CROSSED = 16
_MAX_FORMULAS = 3
_MAX_ROWS, _ROWS_PER_TERM = 2000, 10
_LEAST_PRESENT, _LEAST_POSITIVE = 0.3, 0.6
"""The shares of rows that a column needs to be a term, and to be one in logs."""
_TRIMMED = 0.02
"""The share of rows that may break a formula, as typing errors would."""
_FEWEST_ROWS, _FEWEST_IN_CLASS, _MOST_CLASSES_TRIED = 100, 15, 4
_LOOKUP_LEVELS, _LOOKUP_COLUMNS = 12, 60
_LOOKUP_ERROR, _RULE_ERROR = 0.02, 0.015
"""The most `class_error` that a lookup on held-out rows, and a fitted rule, may have."""
_USED_BY_TREE, _MOST_THRESHOLDS = 0.005, 4
_NUDGE, _NUDGES, _NUDGED_ERROR, _NUDGED_RATIO = 0.2, 4, 0.07, 8
"""Noise of so many standard deviations, drawn so often, must raise the error to both of these."""


def formula_leaks(
    columns: list[Column],
    y: Column,
    order: Array | None,
    known_before: Collection[str],
    measured_late: Collection[str],
) -> Iterator[Leak]:
    """Each formula's columns. All are suspects, unless something tells which of them came late."""
    columns = sorted(columns, key=lambda c: -_strength(c.values, y.values))[:_MAX_COLUMNS]
    for _ in range(_MAX_FORMULAS):
        found = _rule(columns, y) if y.levels else _formula(columns, y, order)
        if found is None:
            return
        names, form = sorted(found[0]), found[1]
        unsure = [name for name in names if name not in known_before]
        late = [name for name in unsure if name in measured_late] or unsure
        for name in unsure:
            partners = tuple(other for other in names if other != name)
            if name not in late:
                advice = f"It is probably innocent: {', '.join(late)} goes missing with the target."
            elif len(late) > 1:
                advice = "The data cannot tell which of them is known too late; say which are not."
            else:
                advice = "Without it, the formula cannot be computed."
            together = f"Together with {', '.join(partners)} it" if partners else "It"
            yield Leak(
                column=name,
                confidence="high" if name in late else "low",
                kind="formula",
                reason=f"{together} gives {y.name} exactly, as {form}. {advice}",
                partners=partners,
            )
        columns = [column for column in columns if column.name not in (late or names)]


def _strength(values: Array, y: Array) -> float:
    return abs(float(standardised(values) @ standardised(y)))


def _bases(columns: list[Column]) -> Iterator[tuple[list[tuple[str, ...]], Array, bool]]:
    """Sets of terms to add up: each term's columns, the terms' values, and whether in logs."""
    numbers = [c for c in columns if not c.nominal and c.present.mean() > _LEAST_PRESENT]
    if len(numbers) < 2:
        return
    names: list[tuple[str, ...]] = [(column.name,) for column in numbers]
    values = np.column_stack([column.values for column in numbers])
    yield names, values, False
    positive = np.flatnonzero(np.mean(values > 0, axis=0) > _LEAST_POSITIVE)
    if len(positive) > 1:
        yield [names[i] for i in positive], _log(values[:, positive]), True
    crossed = [c for c in numbers if c.kind != Kind.TIME][:_MAX_CROSSED]
    products = {(a.name, b.name, "*"): a.values * b.values for a, b in combinations(crossed, 2)}
    for a, b in permutations(crossed, 2):
        if np.nanmin(b.values) > 1e-30:
            products[a.name, b.name, "/"] = a.values / b.values
    if products:
        terms = np.clip(np.column_stack([values, *products.values()]), -1e70, 1e70)
        yield names + [key[:2] for key in products], terms, False


def _log(values: Array) -> Array:
    return np.log(np.where(values > 0, values, np.nan))


def _formula(columns: list[Column], y: Column, order: Array | None) -> Found | None:
    for names, terms, logs in _bases(columns):
        target = _log(y.values) if logs else y.values
        if np.mean(~np.isnan(target)) < _LEAST_POSITIVE:
            continue

        def exact(places: list[int], terms: Array = terms, target: Array = target) -> bool:
            return unexplained_by_line(terms[:, places], target, order, trim=_TRIMMED) < _EXACT

        chosen = _fewest(terms, target, exact, _MAX_TERMS)
        used = list(dict.fromkeys(name for place in chosen for name in names[place]))
        if len(used) > 1:
            plain = all(len(names[place]) == 1 for place in chosen)
            form = "a weighted sum" if plain else "a sum of products or ratios"
            return used, "a product or ratio" if logs else form
    return None


def _fewest(terms: Array, y: Array, exact: Callable[[list[int]], bool], most: int) -> list[int]:
    rows = np.flatnonzero(~np.isnan(y))
    rows = rows[:: -(-len(rows) // _MAX_ROWS)]
    terms, y = terms[rows], y[rows]
    return fewest_terms(terms, y, exact, min(most, len(y) // _ROWS_PER_TERM), best_pair(terms, y))


def _rule(columns: list[Column], y: Column) -> Found | None:
    labels = y.values.astype(int)
    counts = np.bincount(labels)
    if len(labels) < _FEWEST_ROWS or np.sum(counts >= _FEWEST_IN_CLASS) < 2:
        return None
    return _lookup(columns, labels) or _cut_sum(columns, labels) or _thresholds(columns, labels)


def _lookup(columns: list[Column], labels: Array) -> Found | None:
    """Two columns whose pairs of values settle the class, as in an exclusive or."""
    coded = {
        column.name: _few_codes(column)
        for column in columns[:_LOOKUP_COLUMNS]
        if column.codes.max() < _LOOKUP_LEVELS or not column.levels
    }
    size, total = int(labels.max()) + 1, len(labels)
    allowed = _LOOKUP_ERROR / 2 * (total - np.bincount(labels).max())
    for (a, first), (b, second) in combinations(coded.items(), 2):
        cells = first * _LOOKUP_LEVELS + second
        table = np.bincount(cells * size + labels, minlength=_LOOKUP_LEVELS**2 * size)
        errors = total - table.reshape(-1, size).max(axis=1).sum()
        pairs = Column("", Kind.CATEGORICAL, cells, ("",))
        if errors <= allowed and label_error(pairs, labels) <= _LOOKUP_ERROR:
            return [a, b], "a lookup of their values"
    return None


def _few_codes(column: Column) -> Array:
    """A measurement takes part in a lookup by its sign, or else by its halves."""
    if column.codes.max() < _LOOKUP_LEVELS:
        return column.codes
    signed = np.nanmin(column.values) < 0
    return (column.values > 0).astype(int) if signed else binned(column.values, 2)


def _cut_sum(columns: list[Column], labels: Array) -> Found | None:
    from sklearn.linear_model import LogisticRegression

    counts = np.bincount(labels)
    large = np.minimum(counts, len(labels) - counts) >= _FEWEST_IN_CLASS
    sides = [code for code in np.argsort(-counts)[:_MOST_CLASSES_TRIED] if large[code]]
    for names, terms, logs in _bases(columns):
        for code in sides[: 1 if len(counts) == 2 else None]:
            inside = (labels == code).astype(int)

            def exact(places: list[int], terms: Array = terms, inside: Array = inside) -> bool:
                rows = ~np.isnan(terms[:, places]).any(axis=1)
                if np.bincount(inside[rows], minlength=2).min() < max(
                    _FEWEST_IN_CLASS, 8 * len(places)
                ):
                    return False
                x = standardised(terms[rows][:, places])
                model = LogisticRegression(C=1e5, solver="liblinear", max_iter=1000, random_state=0)
                return _is_sharp(model.fit(x, inside[rows]), x, inside[rows], np.ones(len(places)))

            crossed = len(names[-1]) > 1
            chosen = _fewest(terms, inside.astype(float), exact, 2 if crossed else _MAX_RULE_TERMS)
            used = list(dict.fromkeys(name for place in chosen for name in names[place]))
            if len(used) > 1:
                return used, f"a cut-off on a {'product or ratio' if logs or crossed else 'sum'}"
    return None


def _thresholds(columns: list[Column], labels: Array) -> Found | None:
    from sklearn.tree import DecisionTreeClassifier

    usable = [column for column in columns if column.kind != Kind.IDENTIFIER]
    if len(usable) < 2:
        return None
    x = standardised(np.column_stack([column.values for column in usable]))
    tree = DecisionTreeClassifier(
        max_leaf_nodes=int(labels.max()) + 5,
        min_samples_leaf=10,
        class_weight="balanced",
        random_state=0,
    ).fit(x, labels)
    places = np.flatnonzero(tree.feature_importances_ > _USED_BY_TREE)
    measured = np.array([not c.levels and c.codes.max() >= _LOOKUP_LEVELS for c in usable])
    if not 2 <= len(places) <= _MOST_THRESHOLDS:
        return None
    if _is_sharp(tree, x, labels, measured if measured[places].any() else None):
        return [usable[place].name for place in places], "a rule of thresholds"
    return None


def _is_sharp(model: Any, x: Array, labels: Array, measured: Array | None) -> bool:
    """Whether a rule makes next to no errors although rows crowd up to its boundary.

    Natural classes that lie far apart can be separated without error too, but they leave a gap,
    so nudging the `measured` inputs changes little. A computed class has no gap.
    """
    error = class_error(labels, model.predict(x))
    if error > _RULE_ERROR or measured is None:
        return error <= _RULE_ERROR
    nudges = _NUDGE * measured * np.random.default_rng(0).standard_normal((_NUDGES, *x.shape))
    nudged = class_error(np.tile(labels, _NUDGES), model.predict(np.concatenate(x + nudges)))
    return nudged >= max(_NUDGED_ERROR, _NUDGED_RATIO * error)
