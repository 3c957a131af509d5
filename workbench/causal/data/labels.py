"""Reads which variables were acted on in each row."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from workbench.core.errors import InputError, unknown

_NOTHING = {"", "-", "none", "obs", "observational", "observed", "control", "nan", "na"}


def targets_of(
    cells: pd.Series, names: Sequence[Any], *, others: bool = False
) -> NDArray[np.bool_]:
    """A row for each cell, true under each variable that it names.

    A cell holds one name, a list of names, or several names parted by `,` `;` `+` or `|`.
    An unknown name is an error, unless `others` adds a last column that marks it.
    """
    column = {str(name).strip().casefold(): i for i, name in enumerate(names)}
    column |= {str(name): i for i, name in enumerate(names)}
    several = (list, set, frozenset, np.ndarray)
    hashable = [tuple(c) if isinstance(c, several) else c for c in cells.tolist()]
    codes, distinct = pd.factorize(pd.Series(hashable, dtype=object))
    patterns = np.zeros((len(distinct) + 1, len(names) + others), bool)  # last row: empty cells
    for pattern, cell in zip(patterns, distinct, strict=False):
        for word in _words(cell, column):
            found = column.get(word, column.get(word.strip().casefold()))
            if found is not None:
                pattern[found] = True
            elif word.strip().casefold() in _NOTHING:
                continue
            elif others:
                pattern[-1] = True
            else:
                raise InputError(
                    f"The column {cells.name!r} must name the variables acted on, and be empty "
                    f"where there was none. {unknown('variable', word, names)} A column that "
                    "only labels conditions goes in batch=."
                )
    return np.asarray(patterns[codes])


def column_of_targets(table: pd.DataFrame) -> Any:
    """The column called `intervened`, or else the only one that holds names of other columns."""
    for name in table:
        if str(name).strip().casefold() == "intervened":
            return name
    found = []
    for name in table.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"]):
        with suppress(InputError):
            if targets_of(table[name], table.columns.drop(name).tolist()).any():
                found.append(name)
    return found[0] if len(found) == 1 else None


def _words(cell: Any, known: dict[str, int]) -> list[str]:
    if isinstance(cell, tuple):
        return [str(part) for part in cell]
    if isinstance(cell, float) and cell.is_integer() and str(cell) not in known:
        cell = int(cell)  # empty cells turn a column of whole numbers into floats
    text = str(cell)
    return [text] if text.strip().casefold() in known else re.split(r"[,;+|]", text)
