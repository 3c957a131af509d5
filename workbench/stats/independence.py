"""A test of conditional independence for numbers, categories or both.

Each of the two variables is regressed on the given ones, and the products of their residuals are
tested for a mean of zero: Shah and Peters's generalised covariance measure (2020). Squared
residuals are tried too, which finds U-shapes. Dependence of other shapes can be missed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from workbench.core.errors import InputError, require_choice
from workbench.stats.bases import indicators, spline
from workbench.stats.columns import type_column
from workbench.stats.regression import Span

Matrix = NDArray[np.float64]
MIN_SPARE_ROWS = 10
MAX_LEVELS = 20
MAX_TERMS = 150
ROWS_PER_TERM = 5
_SPLINE_SIZE = 7


@dataclass(frozen=True)
class Dependence:
    """`strength` is the largest partial correlation found, without its sign."""

    p_value: float
    strength: float
    rows: int


def conditional_dependence(
    frame: pd.DataFrame, first: str, second: str, given: Sequence[str] = ()
) -> Dependence:
    """Test whether two columns are independent given others, on the rows that hold them all."""
    names = [first, second, *given]
    for name in names:
        require_choice("column", name, frame.columns)
    rows = frame[names].replace([np.inf, -np.inf], np.nan).dropna()
    if len(set(names)) < len(names) or rows.shape[1] > len(names):
        raise InputError(f"A column appears twice among {names}. Name each once.")
    _require_rows(len(rows), len(given) + 1)
    span = _span([_encoded(rows[name]) for name in given], len(rows))
    _require_rows(len(rows), span.size)
    (a, a_squared), (b, b_squared) = (_residuals(rows[name], span) for name in (first, second))
    spare = 1 - span.size / len(rows)
    pairs = [(u, v) for u, v in ((a, b), (a_squared, b), (a, b_squared)) if u.size and v.size]
    least = min(_p_value(left, right, spare) for left, right in pairs)
    strength = max(np.abs(left.T @ right).max() for left, right in pairs)
    return Dependence(min(1.0, least * len(pairs)), float(strength), len(rows))


def holm(p_values: Sequence[float]) -> list[float]:
    """Correct p-values by Holm's (1979) method, so that any error among them is that rare.

    >>> holm([0.04, 0.01])
    [0.04, 0.02]
    """
    # statsmodels collects garbage in each such call, which took 135 ms against 0.02 ms.
    order = np.argsort(p_values)
    steps = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return list(map(float, np.minimum(steps, 1)[np.argsort(order)]))


def _p_value(left: Matrix, right: Matrix, spare: float) -> float:
    """A score test that all products of a left and a right column have a mean of zero."""
    products = (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)
    sums = products.sum(axis=0)
    weights, _, rank, _ = np.linalg.lstsq(products.T @ products, sums, rcond=1e-10)
    return float(stats.chi2.sf(spare * sums @ weights, max(rank, 1)))


def _require_rows(rows: int, terms: int) -> None:
    if rows < terms + MIN_SPARE_ROWS:
        raise InputError(f"This needs {terms + MIN_SPARE_ROWS} complete rows and has {rows}.")


def _encoded(series: pd.Series) -> Matrix:
    """A number as one standardised column; a category as indicators of all levels but one."""
    column = type_column(series)
    if len(column.levels) > MAX_LEVELS:
        raise InputError(f"{column.name!r} has over {MAX_LEVELS} categories. Merge some.")
    return indicators(column.values)[:, 1:] if column.nominal else spline(column.values, 1)


def _span(blocks: list[Matrix], rows: int) -> Span:
    """The given variables, then their squares, products and splines as far as the rows allow."""
    span = Span(rows).plus(np.column_stack([np.empty((rows, 0)), *blocks]))
    numbers = [block[:, 0] for block in blocks if block.shape[1] == 1]
    pairs = list(combinations(blocks, 2))
    room = min(MAX_TERMS, rows // ROWS_PER_TERM)
    for count, terms in (
        (len(numbers), (z**2 for z in numbers)),
        (
            sum(a.shape[1] * b.shape[1] for a, b in pairs),
            (u * v for a, b in pairs for u, v in product(a.T, b.T)),
        ),
        (len(numbers), (z**3 for z in numbers)),
        ((_SPLINE_SIZE - 2) * len(numbers), (spline(z, _SPLINE_SIZE) for z in numbers)),
    ):
        if count and span.size + count <= room:
            span = span.plus(np.column_stack(list(terms)))
    return span


def _residuals(column: pd.Series, span: Span) -> tuple[Matrix, Matrix]:
    """What the span leaves unexplained of a variable and, if it is a number, of its square."""

    def unexplained(values: Matrix) -> Matrix:
        left = span.residual(values)
        size = np.linalg.norm(left, axis=0)
        varies = size > 1e-8 * np.linalg.norm(values, axis=0)
        return np.asarray(left[:, varies] / size[varies])

    linear = unexplained(_encoded(column))
    if not linear.size:
        raise InputError(f"{column.name!r} does not vary once the given variables are known.")
    curved = linear.shape[1] == 1 and column.nunique() > 2
    return linear, unexplained(linear**2) if curved else linear[:, :0]
