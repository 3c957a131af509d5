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

Matrix = NDArray[np.float64]
MIN_SPARE_ROWS = 10
MAX_LEVELS = 20
MAX_TERMS = 150
ROWS_PER_TERM = 5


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
    basis = _basis([_encoded(rows[name]) for name in given], len(rows))
    _require_rows(len(rows), basis.shape[1])
    (a, a_squared), (b, b_squared) = (_residuals(rows[name], basis) for name in (first, second))
    spare = 1 - basis.shape[1] / len(rows)
    pairs = [(u, v) for u, v in ((a, b), (a_squared, b), (a, b_squared)) if u.size and v.size]
    least = min(_p_value(left, right, spare) for left, right in pairs)
    strength = max(np.abs(left.T @ right).max() for left, right in pairs)
    return Dependence(min(1.0, least * len(pairs)), float(strength), len(rows))


def holm(p_values: Sequence[float]) -> list[float]:
    """Correct p-values by Holm's (1979) method, so that any error among them is that rare.

    Parameters
    ----------
    p_values
        One for each test.

    Returns
    -------
    list of float
        In the same order.

    Examples
    --------
    >>> holm([0.04, 0.01])
    [0.04, 0.02]
    """
    # statsmodels collects garbage in each such call, which takes longer than a whole ruling.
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


def _encoded(column: pd.Series) -> Matrix:
    """A number as one standardised column; a category as indicators of all levels but one."""
    if pd.api.types.is_datetime64_any_dtype(column):
        column = column.astype("int64")
    if pd.api.types.is_numeric_dtype(column):
        values: Matrix = column.to_numpy(float)[:, None]
        values = values / (np.abs(values).max() or 1.0)
        return np.asarray((values - values.mean()) / (values.std() or 1.0))
    levels = column.astype(str)
    if levels.nunique() > MAX_LEVELS:
        raise InputError(f"{column.name!r} has over {MAX_LEVELS} categories. Merge some.")
    return np.asarray(pd.get_dummies(levels, drop_first=True), float)


def _basis(blocks: list[Matrix], rows: int) -> Matrix:
    """Orthonormal terms: the given variables, then curves and interactions as the rows allow."""
    terms = [np.ones(rows), *(column for block in blocks for column in block.T)]
    numbers = [block[:, 0] for block in blocks if block.shape[1] == 1]
    room = min(MAX_TERMS, rows // ROWS_PER_TERM)
    for count, extra in (
        (len(numbers), (z**2 for z in numbers)),
        (
            sum(a.shape[1] * b.shape[1] for a, b in combinations(blocks, 2)),
            (u * v for a, b in combinations(blocks, 2) for u, v in product(a.T, b.T)),
        ),
        (len(numbers), (z**3 for z in numbers)),
        (
            5 * len(numbers),
            (np.maximum(z - k, 0) ** 3 for z in numbers for k in np.quantile(z, _KNOTS)),
        ),
    ):
        if len(terms) + count <= room:
            terms += extra
    directions, sizes, _ = np.linalg.svd(np.column_stack(terms), full_matrices=False)
    return np.asarray(directions[:, sizes > 1e-10 * sizes[0]])


def _residuals(column: pd.Series, basis: Matrix) -> tuple[Matrix, Matrix]:
    """What the basis leaves unexplained of a variable and, if it is a number, of its square."""

    def unexplained(values: Matrix) -> Matrix:
        left = values - basis @ (basis.T @ values)
        size = np.linalg.norm(left, axis=0)
        varies = size > 1e-8 * np.linalg.norm(values, axis=0)
        return np.asarray(left[:, varies] / size[varies])

    linear = unexplained(_encoded(column))
    if not linear.size:
        raise InputError(f"{column.name!r} does not vary once the given variables are known.")
    curved = linear.shape[1] == 1 and column.nunique() > 2
    return linear, unexplained(linear**2) if curved else linear[:, :0]


_KNOTS = (0.1, 0.3, 0.5, 0.7, 0.9)
