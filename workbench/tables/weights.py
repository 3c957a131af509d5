"""Frequency weights, which count like rows, and survey weights, which undo unequal sampling."""

import math

import numpy as np
import pandas as pd

from workbench.core.errors import InputError
from workbench.stats.columns import MAX_LEVELS, Array, Column, type_column
from workbench.stats.names import Role, suggests, words

MAX_COUNTED = 2_000_000
_MAX_CELLS, _LEAST_FILLED = 20_000, 0.25


def read_weights(frame: pd.DataFrame, name: str, weighting: str | None) -> tuple[Array, str]:
    """A column's weights, and whether they are "frequency" or "survey" weights."""
    column = type_column(frame[name])
    values = column.values
    if column.levels or not column.present.all() or values.min() < 0 or not values.any():
        raise InputError(
            f"The weights in {name!r} must be numbers of at least 0, not all 0 and none missing."
        )
    whole = not np.any(values % 1)
    if weighting is None:
        # A survey's weights may be whole too, and counting those would feign a census.
        small = values.min() <= 1 and not suggests(name, Role.SURVEY_WEIGHT)
        named = any(suggests(word, Role.FREQUENCY) for word in words(name))
        counts = small or named or _is_cross_table(frame.drop(columns=name))
        weighting = "frequency" if whole and counts else "survey"
    if weighting == "frequency" and not whole:
        raise InputError(f"Counts are whole numbers, unlike {name!r}. Give weighting='survey'.")
    if weighting == "frequency" and values.sum() > MAX_COUNTED:
        raise InputError(
            f"The counts in {name!r} add up to over {MAX_COUNTED:,}, which is the limit. If they "
            "are a survey's weights, give weighting='survey'."
        )
    return values, weighting


def likely_counts(frame: pd.DataFrame, columns: dict[str, Column]) -> str | None:
    """The column that seems to count the rows of a cross-table."""
    for name, column in columns.items():
        named = suggests(name, Role.FREQUENCY) and not column.levels
        whole = named and np.all((column.values % 1 == 0) & (column.values >= 0))
        if whole and column.values.max() > 1 and _is_cross_table(frame.drop(columns=name)):
            return name
    return None


def _is_cross_table(frame: pd.DataFrame) -> bool:
    """Whether each row is one cell of a grid of labels, and the grid is largely there."""
    if len(frame) > _MAX_CELLS:
        return False
    cells = frame.astype(str)
    sizes = [size for size in cells.nunique().tolist() if size < len(frame)]  # less a row counter
    if len(sizes) < max(frame.shape[1] - 1, 2) or max(sizes) > MAX_LEVELS:
        return False
    grid = cells.loc[:, cells.nunique() < len(frame)]
    return not grid.duplicated().any() and math.prod(sizes) <= len(frame) / _LEAST_FILLED
