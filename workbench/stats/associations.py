"""Tests every pair of columns at once, each by the tests that fit its types.

Pairs of numbers come from a few matrix products, on the rows that both columns have. Non-monotone
dependence is the correlation of one column's ranks with a Legendre polynomial of the other's
(Kallenberg and Ledwina's rank tests of independence).
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special, stats

from workbench.core.progress import track
from workbench.stats.columns import MIN_ROWS, Array, Column, Kind, ranks
from workbench.stats.regression import f_test

FIELDS = ["a", "b", "family", "test", "effect", "p", "n", "function_of", "skipped"]
# How a pair's share of error is split among its tests: a weighted Bonferroni correction.
WEIGHTS = {"linear": 0.6, "monotone": 0.2, "non_monotone": 0.2}
_DEGREE = 5
_PREFERENCE = np.array([1.1, 1.0, 0.9])
"""For each of those tests: the simplest description stands unless another is clearly stronger."""
_HEAVY_TAILS = 0.1
"""The product of two excess kurtoses, for each row, above which Pearson's test is not used."""
_SPARSE_CELL = 5
_NEGLIGIBLE = 1e-5
_CHUNK = 4096
_SINGLE_PRECISION_ABOVE = 2_000_000


def associations(columns: Sequence[Column], target: str | None = None) -> pd.DataFrame:
    """One row for each pair, or each pair with `target`: its best test, effect, p, q and n.

    `p` allows for the choice among tests, and `q` (Benjamini-Hochberg) for the number of pairs.
    `function_of` names the column that the other bends with. `skipped` says why a pair is untested.
    """
    columns = sorted(columns, key=lambda column: column.name)
    numbers = [column for column in columns if not column.nominal]
    labels = [column for column in columns if column.nominal]
    rows = len(columns[0].values) if columns else 0
    precision = np.float32 if rows * len(numbers) > _SINGLE_PRECISION_ABOVE else np.float64
    ranked: Array = np.empty((len(numbers), rows), precision)
    for place, column in enumerate(track(numbers, "Ranking columns")):
        ranked[place] = ranks(column.values)
    found = list(_numeric_pairs(numbers, ranked, target))
    for place, column in enumerate(track(labels, "Comparing groups")):
        wanted = [i for i, other in enumerate(numbers) if target in (None, column.name, other.name)]
        scales = [i for i in wanted if numbers[i].kind != Kind.BINARY]
        found += _group_differences(column, [numbers[i] for i in scales], ranked[scales])
        others = [c for c in labels[place + 1 :] if target in (None, column.name, c.name)]
        others += [numbers[i] for i in wanted if numbers[i].kind == Kind.BINARY]
        found += [_contingency(column, other) for other in others]
    frame = pd.DataFrame(found, columns=FIELDS).astype({"effect": float, "p": float, "n": int})
    frame.loc[frame["effect"].isna(), "skipped"] = "constant on the rows that both have"
    frame.loc[frame["n"] < MIN_ROWS, "skipped"] = "too few rows"
    tested = frame["skipped"].eq("")
    frame.loc[~tested, ["effect", "p"]] = np.nan
    frame.insert(6, "q", np.nan)
    if tested.any():
        frame.loc[tested, "q"] = stats.false_discovery_control(frame.loc[tested, "p"])
    return frame.sort_values(["a", "b"], ignore_index=True)


class _Correlations:
    """Sums that give the correlation of each left row with each right row, where both exist."""

    def __init__(self) -> None:
        self.sums: list[Any] = [0.0] * 5

    def add(self, left: Array, right: Array, has_left: Array | None, has_right: Array) -> None:
        if has_left is None:
            parts = [left.sum(1)[:, None], right.sum(1)]
            parts += [np.vecdot(left, left)[:, None], np.vecdot(right, right)]
        else:
            parts = [left @ has_right.T, has_left @ right.T]
            parts += [left**2 @ has_right.T, has_left @ (right**2).T]
        for place, part in enumerate([left @ right.T, *parts]):
            self.sums[place] = self.sums[place] + part.astype(float)

    def result(self, n: Array) -> Array:
        cross, left, right, left_squares, right_squares = self.sums
        with np.errstate(divide="ignore", invalid="ignore"):
            a, b = left_squares - left**2 / n, right_squares - right**2 / n
            varies = (a > _NEGLIGIBLE * left_squares) & (b > _NEGLIGIBLE * right_squares)
            r = (cross - left * right / n) / np.sqrt(a * b)
        return np.asarray(np.where(varies, np.clip(r, -1, 1), np.nan))


def _polynomials(ranked: Array, present: Array | None) -> list[Array]:
    """Legendre's polynomials of degree 1 and up, by Bonnet's recursion. Each is as `ranked`."""
    terms = [np.ones_like(ranked), ranked]
    for k in range(1, _DEGREE):
        terms.append((2 * k + 1) / (k + 1) * ranked * terms[k] - k / (k + 1) * terms[k - 1])
    return terms[1:] if present is None else [term * present for term in terms[1:]]


def _numeric_pairs(
    columns: list[Column], ranked: Array, target: str | None
) -> Iterator[tuple[Any, ...]]:
    """Pearson's, Spearman's and the polynomial tests of every pair of numbers.

    `ranked` is (columns, rows). Sums run over chunks of rows, and give arrays of (left, columns),
    where the left columns are all of them or the target alone.
    """
    names = [column.name for column in columns]
    if len(names) < 2 or (target is not None and target not in names):
        return
    some = slice(None) if target is None else slice(names.index(target), names.index(target) + 1)
    known = [c.values if c.present.all() else c.values[c.present] for c in columns]
    complete = all(len(values) == ranked.shape[1] for values in known)
    centres, spreads = (np.array([[f(values)] for values in known]) for f in (np.mean, np.std))
    # (1, k) is the left column's ranks against degree k of the right's; (0, 0) is raw values.
    degrees = [(0, 0), (1, 1), (2, 2), *((1, k) for k in range(2, _DEGREE + 1))]
    mirrored = [(k, 1) for k in range(2, _DEGREE + 1)]
    sums = {pair: _Correlations() for pair in degrees + (mirrored if target else [])}
    n, fourth = np.zeros((len(names[some]), len(names))), np.zeros(len(names))
    for start in track(range(0, ranked.shape[1], _CHUNK), "Testing pairs"):
        rows = slice(start, start + _CHUNK)
        raw = (np.array([column.values[rows] for column in columns]) - centres) / spreads
        block, present = ranked[:, rows], None
        if not complete:
            present = (~np.isnan(raw)).astype(ranked.dtype)
            raw, block = np.nan_to_num(raw), np.nan_to_num(block)
        n += raw.shape[1] if present is None else present[some] @ present.T
        fourth += np.vecdot(squares := raw * raw, squares)
        terms = [raw, *_polynomials(block, present)]
        for (i, j), total in sums.items():
            has_left = None if present is None else present[some]
            total.add(terms[i][some], terms[j], has_left, block if present is None else present)
    r = {pair: total.result(n) for pair, total in sums.items()}
    r |= {(k, 1): r[1, k].T for k, _ in mirrored if not target}
    bends = [pair for pair in r if max(pair) > 1]
    curves = np.nan_to_num([r[pair] for pair in bends])
    # Every polynomial of a two-valued column is the same line; a tie goes to the lower degree.
    bend = (np.abs(curves).T * [1 - _NEGLIGIBLE * sum(pair) for pair in bends]).T.argmax(axis=0)
    effects = np.array([r[0, 0], r[1, 1], np.take_along_axis(curves, bend[None], 0)[0]])
    p = f_test(np.nan_to_num(effects) ** 2, 1, n - 2)
    p[2] *= len(bends)
    weighted = p / np.array(list(WEIGHTS.values()))[:, None, None]
    # With heavy tails on both sides, one shared outlier would decide Pearson's test.
    excess = np.maximum(fourth / [len(values) for values in known] - 3, 0)
    weighted[0][np.outer(excess[some], excess) > _HEAVY_TAILS * n] = np.inf
    strength = np.nan_to_num(np.abs(effects)) * _PREFERENCE[:, None, None]
    choice = np.where(np.isinf(weighted), -1, strength).argmax(axis=0)
    best = np.minimum(weighted.min(axis=0), 1)
    families = list(WEIGHTS)
    for i, a in enumerate(columns[some]):
        for j, b in enumerate(columns):
            if a is b or (target is None and j < i):
                continue
            binary = (a.kind == Kind.BINARY) + (b.kind == Kind.BINARY)
            if binary == 2:
                yield _contingency(a, b)
                continue
            k = choice[i, j]
            family, test, argument = families[k], ("pearson", "spearman", "rank_curve")[k], ""
            if k == 2:
                left, right = bends[bend[i, j]]
                argument = "" if left == right else a.name if left > right else b.name
            elif binary:
                family, test = "group_difference", ("point_biserial", "rank_sum")[k]
            effect = np.nan if np.isnan(effects[1, i, j]) else effects[k, i, j]
            yield _row(a, b, family, test, effect, best[i, j], n[i, j], argument)


def _group_differences(
    labels: Column, numbers: list[Column], ranked: Array
) -> Iterator[tuple[Any, ...]]:
    """Kruskal and Wallis's test. The effect is the root of the share of rank variance, unbiased."""
    rows = np.flatnonzero(labels.present)
    shape = (len(labels.levels), len(labels.values))
    members = sparse.csr_array((np.ones(len(rows)), (labels.values[rows].astype(int), rows)), shape)
    for column, values in zip(numbers, ranked, strict=True):
        filled = np.where(column.present, values, 0.0).astype(float)
        counts, totals = members @ column.present, members @ filled
        n, used = counts.sum(), np.count_nonzero(counts) - 1
        base = totals.sum() ** 2 / max(n, 1)
        spread = (members @ filled**2).sum() - base
        effect = p = np.nan
        if used > 0 and spread > 1e-9 and n > used + 1:
            share = ((totals**2 / np.maximum(counts, 1)).sum() - base) / spread
            effect = np.sqrt(max(0, 1 - (1 - share) * (n - 1) / (n - 1 - used)))
            p = special.chdtrc(used, max(share, 0) * (n - 1))
        yield _row(labels, column, "group_difference", "kruskal_wallis", effect, p, n)


def _contingency(a: Column, b: Column) -> tuple[Any, ...]:
    """Signed phi for two by two, otherwise Cramér's V less its bias."""
    both = a.present & b.present
    first, second = (a.codes, b.codes) if both.all() else (a.codes[both], b.codes[both])
    height, width = max(len(a.levels), 2), max(len(b.levels), 2)
    table = np.bincount(first * width + second, minlength=height * width).reshape(height, width)
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    n, test = len(first), "chi_square"
    if min(table.shape) < 2:
        return _row(a, b, "contingency", test, np.nan, np.nan, n)
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / n
    statistic = ((table - expected) ** 2 / expected).sum()
    freedom = (table.shape[0] - 1) * (table.shape[1] - 1)
    if expected.min() < _SPARSE_CELL and freedom > 1:
        # Pearson's and the likelihood ratio each err upward in a different sparse case.
        statistic = min(statistic, 2 * special.xlogy(table, table / expected).sum())
    p = special.chdtrc(freedom, max(statistic, 0))
    effect = np.sqrt(max(0, statistic / n - freedom / (n - 1)) / (min(table.shape) - 1))
    if freedom == 1:
        effect = np.sign(table[1, 1] - expected[1, 1]) * np.sqrt(statistic / n)
        if expected.min() < _SPARSE_CELL:
            test, p = "fisher_exact", stats.fisher_exact(table).pvalue
    return _row(a, b, "contingency", test, effect, p, n)


def _row(
    a: Column, b: Column, family: str, test: str, effect: Any, p: Any, n: Any, argument: str = ""
) -> tuple[Any, ...]:
    return (*sorted((a.name, b.name)), family, test, effect, p, int(n), argument, "")
