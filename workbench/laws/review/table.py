"""Gathers the case for a law from a table, where nothing new can be measured."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.expressions.writing import format_expression
from workbench.laws.fitting.curve import Curve, rms
from workbench.laws.fitting.uncertainty import Uncertainty
from workbench.laws.review.case import Case
from workbench.laws.search.ranking import price
from workbench.laws.table import Table


def table_case(
    table: Table,
    uncertainty: Uncertainty,
    used: Any,
    named: Sequence[Curve],
    searched: Sequence[Curve],
) -> Case:
    """`used` marks the rows that the law was fitted to."""
    curve, informative, held_out = uncertainty.curve, table.readings.informative, table.held_out
    stated, fresh, far = None, None, ~used & informative
    if curve.model.searched and held_out.any():
        passed = (held_out & used).any()  # a law that misses them is not fitted to them
        stated = curve.on(curve.sample[~held_out[used]])
        fresh = table.sample[held_out & used if passed else held_out]
        far &= passed | ~held_out
    caveat = ""
    if silent := int((~used & ~informative).sum()):
        caveat = (
            f"In {silent} of {len(used)} rows the reading was zero or infinite; the verdict does "
            "not cover those."
        )
    return Case(
        table.briefing,
        curve.law(),
        uncertainty,
        named,
        searched[:6],
        stated=stated,
        fresh=fresh,
        readings=table.readings if silent else None,
        outliers=table.sample[far],
        counters=table.counters if curve.model.searched else (),
        front=_front(searched),
        caveat=caveat,
    )


def _front(searched: Sequence[Curve]) -> list[dict[str, Any]]:
    """The most accurate of the search's laws for each length, up to that of its best."""

    def length(curve: Curve) -> float:
        return len(curve.values) + price(curve.model.expression, curve.sample.points) / 2

    front: list[dict[str, Any]] = []
    for curve in sorted(searched, key=length):
        y = curve.sample.y
        typical = float(np.median(np.abs(y))) or float(np.abs(y).max())
        error = rms((y - curve.fitted) / np.maximum(np.abs(y), typical))
        if length(curve) <= length(searched[0]) and (not front or error < front[-1]["error"]):
            front.append(
                {"law": format_expression(curve.law()), "length": length(curve), "error": error}
            )
    return front
