"""Judges whether conditions or batches shift the variables by more than a graph explains."""

import numpy as np

from workbench.causal.rows.additive import AdditiveScore, Offsets
from workbench.causal.rows.dataset import RowData
from workbench.causal.rows.mechanism import fit_mechanism
from workbench.causal.rows.sampling import Graph


def offset_options(data: RowData) -> list[Offsets]:
    """No offsets, then small and large ones for conditions, and for batches."""
    options = [Offsets(data.conditions, 0.0)]
    crossed = data.batches.max() < data.conditions.max()
    for groups in [data.conditions, data.batches] if crossed else [data.conditions]:
        if groups.any():
            options += [Offsets(groups, size) for size in data.settings.offset_sizes]
    return options


def choose_offsets(score: AdditiveScore, graph: Graph) -> Offsets:
    """The option under which the graph explains the data best, if the thorough model agrees.

    Parents that act together, or on the noise, look like offsets to the additive score. So its
    gains are measured again, largest first, until the rest could not change the answer.
    """
    data, (none, *options) = score.data, offset_options(score.data)
    plain, needed = score.by_node(graph, none), data.settings.offset_evidence
    best, gains = none, np.zeros(len(graph))
    for offsets in options:
        if best.size or offsets.size == options[0].size:  # large ones only where small ones help
            own = score.by_node(graph, offsets) - plain
            if own.sum() > max(gains.sum(), needed):
                best, gains = offsets, own
    total, unchecked = gains[gains <= 0].sum(), gains[gains > 0].sum()
    for node in np.argsort(-gains, kind="stable").tolist():
        if total > needed or total + unchecked <= needed or gains[node] <= 0:
            break
        shifted, even = (fit_mechanism(data, node, graph[node], g) for g in (best.groups, None))
        total += min(shifted.evidence - even.evidence, gains[node])
        unchecked -= gains[node]
    return best if total > needed else none
