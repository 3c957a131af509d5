"""Works out, once, to what the cause was assigned: rows or clusters, and within which blocks.

The unit of assignment is the unit of evidence. Every estimator, overlap check, interval and
permutation reads it from `Sample.assignment`.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from workbench.stats.arrays import numbered
from workbench.stats.bases import expand, indicators
from workbench.stats.columns import MAX_LEVELS, Array, Column, Kind, ranks
from workbench.stats.regression import Span, group_means
from workbench.stats.structure import MANY_GROUPS, clustering, group_candidates, names_units
from workbench.tables.claim import RelationshipClaim
from workbench.tables.dataset import Dataset
from workbench.tables.sample import Sample, fixed_within

_MAX_FACTORS = 3
_PLAIN, _NOT_RULED_OUT, _LIKELY = 0.005, 0.25, 0.05
"""p-values at which a pattern in the rows counts as each of these."""
_BALANCED = 0.9999
_FEWEST_UNITS = 4
_FEWEST_BLOCKS = 3
_IN_STEP = 0.8
"""A rank correlation of group means with their codes above which the codes are a scale."""


def with_groups(
    sample: Sample,
    dataset: Dataset,
    claim: RelationshipClaim,
    barred: Collection[str],
    absorb: bool,
) -> Sample:
    """Allow for the groups that are given, or else for those that the rows show.

    `barred` columns are never guessed to be groups. Without `absorb`, groups that nobody named
    cluster the errors and leave the estimate alone.
    """
    if dataset.given_groups is None:
        return _guessed(sample, dataset, claim, barred, absorb)
    codes = np.zeros(sample.rows, int)
    for name in dataset.group_names:  # outermost first, so plot 1 is another plot in each block
        column = sample.x if name == sample.x.name else sample.others.get(name)
        if column and sample.assignment.units is None:
            codes = numbered(codes, column.codes)
            sample = _grouped(sample, name, codes, absorb=True)
    return _with_unnamed_plots(sample, dataset.groups or "", bool(claim.randomised))


def shared(p: Array, tries: int = 1) -> bool:
    """Whether a pattern is plain in the cause or the outcome, and not ruled out in the other."""
    return bool(p.min() < _PLAIN / tries and p.max() < _NOT_RULED_OUT)


def _grouped(sample: Sample, name: str, codes: Array, absorb: bool) -> Sample:
    """The sample with one more level of groups: the units of assignment, blocks, or people."""
    known, count = sample.assignment, int(codes.max()) + 1
    start = f"Rows cluster by {name} ({count} groups), so"
    counted = f"{start} the interval counts groups, not rows."
    if count == sample.rows:
        return sample
    if known.units is None and fixed_within(sample.x.values, codes):
        assignment = replace(known, groups=codes, units=codes, clusters=codes)
        return replace(sample, assignment=assignment).noted(name, counted)
    # A person's earlier rows are no control for the later ones: only survivors have later rows.
    spells = sample.follow_up is not None and sample.follow_up.are_spells_of(codes)
    whole = spells or fixed_within(sample.y.values, codes)
    if known.clusters is None and (whole or count >= MANY_GROUPS):
        known = replace(known, clusters=codes)
    if known.groups is None or fixed_within(known.groups, codes):  # these are the innermost yet
        known = replace(known, groups=codes, blocks=known.blocks if whole else codes)
    elif known.units is not None and fixed_within(codes, known.units):
        known = replace(known, blocks=codes)
    sample = replace(sample, assignment=known)
    if whole or not absorb:
        return sample.noted(name, counted)
    return sample.within(codes).noted(name, f"{start} each group is compared only with itself.")


def _with_unnamed_plots(sample: Sample, name: str, randomised: bool) -> Sample:
    """In a few blocks, the rows with one label may share a plot, a class or a cage of their own.

    If they are more alike than block and label explain, those cells are the evidence. With many
    blocks the errors are clustered by block, which allows for this already.
    """
    known, x = sample.assignment, sample.x
    if known.blocks is None or known.clusters is not None or x.codes.max() >= MAX_LEVELS:
        return sample
    cells = numbered(known.blocks, x.codes)
    if known.blocks.max() + 1 < _FEWEST_BLOCKS or 2 * (cells.max() + 1) > sample.rows:
        return sample
    additive = sample.span.plus(indicators(x.values))
    if additive.p_values(indicators(cells * 1.0, sample.rows), sample.y.values) > _LIKELY:
        return sample
    assignment = replace(known, clusters=cells, units=cells if randomised else None)
    sentence = (
        f"{sample.structure[name]} Rows that also share their {x.name} are more alike still, so "
        f"the interval counts those {cells.max() + 1} sets of rows."
    )
    return replace(sample, assignment=assignment).noted(name, sentence)


def _guessed(
    sample: Sample,
    dataset: Dataset,
    claim: RelationshipClaim,
    barred: Collection[str],
    absorb: bool,
) -> Sample:
    pool = {n: c for n, c in sample.others.items() if n not in barred and n != dataset.time}
    if unit := _likely_unit(sample, group_candidates(pool, _FEWEST_UNITS)):
        sample = _grouped(sample, unit.name, unit.codes, absorb)
        del pool[unit.name]
    candidates = [c for c in group_candidates(pool, MANY_GROUPS) if _could_be_groups(sample, c)]
    if unit:  # what describes the units, such as their size, is no further grouping
        candidates = [c for c in candidates if names_units(c) or not _fixed(c, unit)]
    held = [sample.others[name] for name in claim.held]
    lines = [expand(column, 4) for column in held if len(column.levels) <= MAX_LEVELS]
    for _ in range(_MAX_FACTORS if candidates else 0):
        # A confounder that is held fixed already hides its own clustering.
        plain = sample.span.residual(sample.targets)
        left = sample.span.plus(np.hstack(lines)).residual(sample.targets) if lines else plain
        tests = [(clustering(c, plain if c.name in claim.held else left), c) for c in candidates]
        found = [(p, c) for p, c in tests if _clusters(sample, c, p, len(tests))]
        if not found:
            break
        column = min(found, key=lambda test: (test[1].name != dataset.groups, test[0].max()))[1]
        before = sample
        sample = _grouped(sample, column.name, column.codes, absorb or column.name in claim.held)
        if sample.span is before.span:
            break
        candidates.remove(column)
    return sample


def _likely_unit(sample: Sample, candidates: list[Column]) -> Column | None:
    """The column of units within which the cause never varies, or of people with several spells.

    Its numbers need not be in any order, or its rows alike: units numbered arm by arm are units.
    Of several, one that is named as a unit comes first, and then the outermost.
    """
    x, follow_up = sample.x, sample.follow_up
    found = []
    for column in candidates:
        count, named = column.codes.max() + 1, names_units(column)
        if not _fixed(x, column):
            if follow_up and follow_up.are_spells_of(column.codes):
                found.append(column)
            continue
        first = np.unique(column.codes, return_index=True)[1]
        replicated = np.bincount(x.codes[first]).min() > 1 or count > 2 * (x.codes.max() + 1)
        if not replicated or (_fixed(sample.y, column) and not named):
            continue
        within_arms = Span(sample.rows, (x.codes,)).residual(sample.y.values)[:, None]
        labels = replace(column, kind=Kind.CATEGORICAL)
        if named or count >= MANY_GROUPS or clustering(labels, within_arms)[0] < _NOT_RULED_OUT:
            found.append(column)
    return min(found, key=lambda c: (not names_units(c), c.codes.max()), default=None)


def _could_be_groups(sample: Sample, column: Column) -> bool:
    """False for the cause by other names, and for what may be a grade of the outcome."""
    if sample.x.levels and _fixed(sample.x, column) and _fixed(column, sample.x):
        return False
    if names_units(column):
        return True
    if _fixed(sample.y, column):
        return _fixed(sample.x, column) and not sample.y.levels
    if column.levels:
        return True
    means = group_means(sample.targets, column.codes)
    steps = np.arange(len(means))
    return not any(
        np.ptp(m) and abs(np.corrcoef(ranks(m), steps)[0, 1]) > _IN_STEP for m in means.T
    )


def _clusters(sample: Sample, column: Column, p: Array, tries: int) -> bool:
    """Whether the p-values of the cause's and the outcome's clustering make `column` the groups."""
    outcome_clusters = bool(p[1] < _PLAIN / tries)
    if names_units(column):  # an outcome that is balanced within them makes them matched sets
        return outcome_clusters or bool(p[1] > _BALANCED) or shared(p, tries)
    if p[0] > _BALANCED:  # the cause is balanced within them by design, so they are blocks
        return outcome_clusters
    if _fixed(sample.x, column):
        return shared(p, tries)
    # Other labels may be a result of the cause or the outcome, so the search asks about them.
    return not column.levels and shared(p, tries) and bool(p.max() < _LIKELY)


def _fixed(column: Column, groups: Column) -> bool:
    return fixed_within(column.codes, groups.codes)
