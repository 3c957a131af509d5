"""Finds what would let a model know the target without predicting it. Names play no part.

Leakage is Kaufman, Rosset and Perlich's term ("Leakage in data mining", 2011). Strength alone does
not show it, since honest predictors can be strong. What shows it is exactness.
"""

from collections.abc import Collection, Iterator

import numpy as np
from scipy import special, stats

from workbench.core.progress import track
from workbench.objectives.profiling.formulas import formula_leaks
from workbench.objectives.profiling.prediction import binned, label_error, unexplained
from workbench.objectives.profiling.report import CONFIDENCES, ROW_ORDER, Confidence, Leak
from workbench.objectives.profiling.task import Task
from workbench.stats.columns import Array, Column, Kind, ranks
from workbench.stats.formulas import unexplained_by_line
from workbench.stats.regression import f_test

MAX_ROWS = 5000
_FEWEST = 20
_FILLER_SHARE = 0.1
"""The least share of rows in which one value must stand, to be taken for "nothing here"."""
_CHANCE = 1e-4
"""How often, over the whole table, chance may pass for a leak."""
_FEWEST_ON_A_SIDE, _MOST_BANDS = 5, 20
_SMOOTH_STEPS = 0.2
"""In a smooth series, steps have less than this share of the variance."""
# The remaining bars were set by hand on the tables of `benchmarks.leaks`.
_PRESENCE_SURE, _FILLER_SURE, _PRESENCE_LIKELY = 0.06, 0.01, 0.2
"""The share of the doubt about the class that is left on one side of a split."""
_PRESENCE_GAP = 0.8
_PRESENCE_AUC, _FILLER_AUC, _SURE_AUC = 0.9, 0.995, 0.97
_ORDER_NOTED, _ORDER_LIKELY, _IDENTIFIER_SURE, _FOLLOWS_TIME = 0.05, 0.25, 0.4, 0.9
"""Shares of variance that a row's place explains."""
_CLASS_ERRORS, _NUMBER_ERRORS = (0.02, 0.1, 0.15), (0.015, 0.05, 0.19)
"""The most error, as a share of guessing's, of an exact copy, a near one and a strong predictor."""
_RELABELLED_SURE, _RELABELLED_LIKELY = 0.12, 0.22
_RIVAL_RATIO, _RIVAL_ERROR = 4, 0.35
_ROUNDING = 1e-9
_LOG_ORDERINGS = 25
"""Bands count only if there are e to this power ways to order the rows, so that it is no chance."""


def find_leaks(
    task: Task, known_after: Collection[str], known_before: Collection[str], seed: int
) -> list[Leak]:
    """Each suspect column once, with its strongest reason."""
    rows = sample_rows(task, seed)
    y = task.y.take(rows)
    skipped = {task.target, *known_after}
    columns = [c.take(rows) for c in task.columns.values() if c.name not in skipped]
    suspects = [column for column in columns if column.name not in known_before]
    order = _smooth_order(task, rows)
    said = "You said that it becomes known only after the moment of prediction."
    found = [Leak(column=n, confidence="high", kind="declared", reason=said) for n in known_after]
    found += [
        Leak(column=name, confidence="medium", kind="late_date", reason=reason)
        for name, reason in task.late_dates.items()
        if name not in known_before
    ]
    for column in suspects:
        found += _presence(column, y, _CHANCE / len(suspects))
    named = set(task.identifiers)
    for column in suspects:
        if column.name in named:
            found += _position(column.name, column.values, y, task, rows)
    found += _position(ROW_ORDER, rows.astype(float), y, task, rows)
    measures = [c for c in columns if c.name not in named and c.kind != Kind.CONSTANT]
    copies = _copies([c for c in measures if c.name != task.time], y, order, _certain(found))
    found += [leak for leak in copies if leak.column not in known_before]
    rest = [column for column in measures if column.name not in _certain(found)]
    found += formula_leaks(rest, y, order, known_before, _missing_with_target(task))
    strongest: dict[str, Leak] = {}
    for leak in sorted(found, key=lambda leak: -CONFIDENCES.index(leak.confidence)):
        strongest.setdefault(leak.column, leak)
    return list(strongest.values())


def _certain(leaks: list[Leak]) -> set[str]:
    return {leak.column for leak in leaks if leak.confidence == "high"}


def sample_rows(task: Task, seed: int) -> Array:
    """Rows with a target, in file order. Thinning spares the rare classes."""
    rows = np.flatnonzero(task.y.present)
    if len(rows) <= MAX_ROWS:
        return rows
    codes = task.y.codes[rows] if task.y.levels else np.zeros(len(rows), int)
    counts = np.bincount(codes)[codes]
    keep = np.maximum(MAX_ROWS / len(rows), min(200, MAX_ROWS / (codes.max() + 1)) / counts)
    return np.asarray(rows[np.random.default_rng(seed).random(len(rows)) < keep])


def _smooth_order(task: Task, rows: Array) -> Array | None:
    """The order in which the target is a smooth series, which any other trend would fit."""
    if task.y.levels:
        return None
    clock = task.columns[task.time].values[rows] if task.time else rows
    order = np.argsort(clock, kind="stable")
    steps = np.diff(task.y.values[rows][order])
    only_sorted = not task.time and (np.all(steps >= 0) or np.all(steps <= 0))
    return (
        order
        if steps.var() < _SMOOTH_STEPS * task.y.values[rows].var() and not only_sorted
        else None
    )


def _missing_with_target(task: Task) -> set[str]:
    """Columns that are missing where the target is, as those measured along with it would be."""
    absent = ~task.y.present
    if absent.sum() < _FEWEST_ON_A_SIDE:
        return set()
    return {
        name
        for name, column in task.columns.items()
        if column.present[absent].mean() < 0.1 and column.present[~absent].mean() > 0.9
    }


def _presence(column: Column, y: Column, chance: float) -> Iterator[Leak]:
    """Whether having a value at all, or any value but a filler such as 0, settles the target."""
    splits = [(column.present, "has a value", "is missing", True)]
    values, counts = np.unique(column.values[column.present], return_counts=True)
    if len(values) > 5 and counts.max() > max(
        _FILLER_SHARE * len(y.values), 4 * np.sort(counts)[-2]
    ):
        filler = values[counts.argmax()]
        shown = repr(column.levels[int(filler)]) if column.levels else f"{filler:g}"
        if column.levels or filler in (0, values[0], values[-1]):
            filled = column.present & (column.values != filler)
            splits.append((filled, f"is not {shown}", f"is {shown}", False))
    elif len(values) == 2 and len(y.levels) == 2:
        first, second = column.levels or (f"{value:g}" for value in values)
        splits.append((column.values == values[1], f"is {second}", f"is {first}", False))
    for side, yes, no, literal in splits:
        if min(side.sum(), (~side).sum()) < _FEWEST_ON_A_SIDE:
            continue
        judge = _settles_class if y.levels else _settles_number
        for confidence, finding in judge(side, (yes, no), y, chance, literal):
            flag = not literal and len(values) == 2  # an honest flag may well be one-sided
            yield Leak(
                column=column.name,
                confidence="medium" if flag else confidence,
                kind="presence",
                reason=finding,
            )


def _settles_class(
    side: Array, words: tuple[str, str], y: Column, chance: float, literal: bool
) -> Iterator[tuple[Confidence, str]]:
    labels, total = y.values.astype(int), len(side)
    everywhere = np.bincount(labels, minlength=len(y.levels))
    for rows, word in zip((side, ~side), words, strict=True):
        counts, n = np.bincount(labels[rows], minlength=len(y.levels)), int(rows.sum())
        top = int(counts.argmax())
        exceptions, others = n - counts[top], total - everywhere[top]
        if not others or stats.hypergeom.cdf(exceptions, total, others, n) > chance:
            continue
        left = exceptions / n / (others / total)  # of the doubt that there was before looking
        finding = (
            f"Where it {word}, {y.name} is {y.levels[top]} in {counts[top]:,} of {n:,} rows "
            f"({counts[top] / n:.0%}, against {everywhere[top] / total:.0%} of all rows)."
        )
        if left <= (_PRESENCE_SURE if literal else _FILLER_SURE):
            yield "high", finding
        elif literal and left <= _PRESENCE_LIKELY:
            yield "medium", finding
    if literal:  # with exceptions on both sides, or for one class among many
        for code in np.flatnonzero(np.minimum(everywhere, total - everywhere) >= _FEWEST):
            inside, outside = side[labels == code].mean(), side[labels != code].mean()
            if abs(inside - outside) > _PRESENCE_GAP:
                shares = f"{inside:.0%} of the rows of class {y.levels[code]} and {outside:.0%}"
                yield "high", f"It has a value in {shares} of the rest."


def _settles_number(
    side: Array, words: tuple[str, str], y: Column, chance: float, literal: bool
) -> Iterator[tuple[Confidence, str]]:
    test = stats.mannwhitneyu(y.values[side], y.values[~side], method="asymptotic")
    above = test.statistic / (side.sum() * (~side).sum())
    share, direction = max(above, 1 - above), "higher" if above > 0.5 else "lower"
    finding = f"Where it {words[0]}, {y.name} is {direction} in {share:.0%} of comparisons."
    if test.pvalue < chance and share >= (_PRESENCE_AUC if literal else _FILLER_AUC):
        yield ("high" if share >= _SURE_AUC else "medium"), finding


def _position(name: str, values: Array, y: Column, task: Task, rows: Array) -> Iterator[Leak]:
    """Whether a row's place, in the file or among the identifiers, predicts its target."""
    if len(rows) < 2 * _FEWEST:
        return
    targets = np.eye(len(y.levels))[y.values.astype(int)] if y.levels else ranks(y.values)[:, None]
    sizes = [size for size in (2, 6, 20, 60, 200) if size <= len(rows) / 8]
    codings = [binned(values, size) for size in sizes]
    codings += [np.nan_to_num(values % period).astype(int) for period in (2, 3, 10)]
    share = 1 - min(unexplained(codes, targets) for codes in codings)
    if share < _ORDER_NOTED or f_test(share, 1, len(rows) - 2) > _CHANCE:
        return
    finding = f"predicts {share:.0%} of the variation in {y.name}"
    confidence: Confidence
    if task.time and _rank_match(values, task.columns[task.time].values[rows]) > _FOLLOWS_TIME:
        if name == ROW_ORDER:
            return
        confidence, reason = "low", f"It follows {task.time}, and so {finding}."
    elif name == ROW_ORDER:
        confidence = "medium" if share >= _ORDER_LIKELY else "low"
        reason = f"A row's place in the file {finding}. Shuffle, and never use the row number."
    else:
        confidence = "high" if share >= _IDENTIFIER_SURE else "medium"
        reason = f"It only names the rows, yet its order {finding}."
    kind = "row_order" if name == ROW_ORDER else "identifier"
    yield Leak(column=name, confidence=confidence, kind=kind, reason=reason)


def _rank_match(a: Array, b: Array) -> float:
    return 1 - unexplained_by_line(ranks(a)[:, None], ranks(b))


def _copies(
    columns: list[Column], y: Column, order: Array | None, certain: set[str]
) -> Iterator[Leak]:
    """Columns that give the target nearly without error, or that are cut from it."""
    errors = {c.name: _error(c, y) for c in track(columns, "Looking for leaks")}
    exact, near, strong = _CLASS_ERRORS if y.levels else _NUMBER_ERRORS
    rivals = sorted((e, name) for name, e in errors.items() if e > exact and name not in certain)
    for column in columns:
        error = errors[column.name]
        rival = next((e for e, name in rivals if name != column.name), 1.0)
        # Honest strong predictors come in families; a blurred copy of the target stands alone.
        alone = rival > max(_RIVAL_RATIO * error, _RIVAL_ERROR)
        relabelled = bool(y.levels) and column.codes.max() <= len(y.levels)
        confidence: Confidence | None = None
        if error <= exact or (alone and relabelled and error <= _RELABELLED_SURE):
            confidence = "high"
        elif alone and error <= (_RELABELLED_LIKELY if relabelled else near):
            confidence = "medium"
        elif error <= strong:
            confidence = "low"
        reason = (
            f"Alone it predicts {y.name} with {error:.1%} of the errors of guessing"
            if y.levels
            else f"Alone it explains {1 - error:.1%} of the variation in {y.name}"
        )
        if confidence and order is not None and not column.levels and error > _ROUNDING:
            if unexplained_by_line(column.values[:, None], y.values, order) > near:
                confidence, reason = "low", f"{reason}, but mostly through a shared trend"
        elif confidence == "high" and column.kind == Kind.IDENTIFIER:
            confidence, reason = "medium", f"{reason}, because rows that share a value agree"
        if confidence:
            doubt = " It may only be a strong predictor." if confidence == "low" else ""
            reason = f"{reason}.{doubt}"
            if len(y.values) < 2 * _FEWEST and error > _ROUNDING:
                confidence = "low"
            yield Leak(column=column.name, confidence=confidence, kind="copy", reason=reason)
        if order is None and _cut_from_target(column, y):
            yield Leak(
                column=column.name,
                confidence="medium" if y.levels else "high",
                kind="derived",
                reason=f"Its value can be read off {y.name}, so it was probably made from it.",
            )


def _error(column: Column, y: Column) -> float:
    if y.levels:
        return label_error(column, y.values.astype(int))
    if column.present.sum() < _FEWEST / 2:
        return 1.0
    codes = column.codes if column.levels else binned(column.values, min(50, len(y.values) // 8))
    errors = [unexplained(codes, ranks(y.values)[:, None])]
    if not column.levels:
        errors.append(1 - _rank_match(column.values, y.values))
        # One shared outlier can make a line fit, so the ranks must broadly agree.
        if errors[-1] < 0.5:
            errors.append(unexplained_by_line(column.values[:, None], y.values))
    return max(min(errors), 0.0)


def _cut_from_target(column: Column, y: Column) -> bool:
    if (
        len(y.levels) == 2
        or column.present.sum() < 2 * _FEWEST
        or column.codes.max() >= _MOST_BANDS
    ):
        return False
    labels, target = column.codes[column.present], y.take(column.present)
    counts = np.bincount(labels)
    if counts.sum() - counts.max() < _FEWEST / 2:
        return False
    if y.levels:  # each class has one value of the column
        return len(np.unique(target.codes * _MOST_BANDS + labels)) == int(target.codes.max()) + 1
    # Each value of the column has its own range of the target.
    ordered = labels[np.lexsort((labels, target.values))]
    changes = np.diff(ordered) != 0
    tied = np.diff(np.sort(target.values))[changes] == 0
    ways = special.gammaln(len(labels) + 1) - special.gammaln(counts + 1).sum()
    return bool(
        changes.sum() == np.count_nonzero(counts) - 1 and not tied.any() and ways > _LOG_ORDERINGS
    )
