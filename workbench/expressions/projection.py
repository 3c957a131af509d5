"""Variable projection (Golub and Pereyra, 1973), from many starts at once.

The parameters in which a formula is linear are solved for exactly, so only the others are searched.
"""

from collections.abc import Collection, Sequence

import numpy as np
import sympy

from workbench.expressions.evaluation import Array


def linear_names(form: sympy.Expr, names: Sequence[str]) -> list[str]:
    """The largest set of parameters found in which the formula is linear."""

    def grown(order: Sequence[str]) -> list[str]:
        chosen: list[str] = []
        for name in order:
            if _degree(form, [*chosen, name]) <= 1:
                chosen.append(name)
        return chosen

    best = max(grown(names), grown(names[::-1]), key=len)
    return [name for name in names if name in best]


def _degree(part: sympy.Expr, names: Collection[str]) -> int:
    if part.is_Symbol:
        return int(part.name in names)
    inner = [_degree(argument, names) for argument in part.args]
    if part.is_Add:
        return max(inner)
    if part.is_Mul or not any(inner):
        return sum(inner)
    return 2  # within a function or a power, which is as far from linear as matters


def solve_linear(columns: Array, target: Array) -> Array:
    """Least squares for a stack of problems: (sets, columns, rows) and (sets, rows).

    It is modified Gram-Schmidt, which gives a column that adds nothing a coefficient of zero.
    """
    sets, count, _ = columns.shape
    sizes = np.abs(columns).max(axis=2, initial=0) + 1e-300
    target = np.broadcast_to(target, (sets, columns.shape[2]))
    work = np.concatenate([columns / sizes[..., None], target[:, None]], axis=1)
    triangle = np.zeros((sets, count, count + 1))
    for at in range(count):
        column, later = work[:, at], work[:, at + 1 :]
        length = np.einsum("sr,sr->s", column, column)
        shares = (later @ column[..., None])[..., 0] / np.where(length > 1e-22, length, np.inf)[
            :, None
        ]
        triangle[:, at, at + 1 :] = shares
        later -= shares[..., None] * column[:, None]
    found = triangle[:, :, count].copy()
    for at in range(count - 1, 0, -1):
        found[:, :at] -= triangle[:, :at, at] * found[:, at, None]
    return np.asarray(found / sizes)
