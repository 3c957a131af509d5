"""Where a formula divides by zero."""

import numpy as np
import sympy

from workbench.expressions.evaluation import Array, evaluate


def _divisors(law: sympy.Expr) -> list[sympy.Expr]:
    divisors = [p.base for p in law.atoms(sympy.Pow) if p.exp.is_number and p.exp < 0]
    return sorted(divisors + [sympy.cos(angle.args[0]) for angle in law.atoms(sympy.tan)], key=str)


def pole_of(law: sympy.Expr, points: dict[str, Array], largest: float) -> dict[str, float] | None:
    """Bisect to where a divisor changes sign, and see whether the law blows up on the way."""
    x = np.array([*points.values()])
    for divisor in _divisors(law):
        signs = evaluate(divisor, points)
        if not ((signs > 0).any() and (signs < 0).any()):
            continue
        above, below = x[:, np.argmax(signs > 0)], x[:, np.argmax(signs < 0)]
        for _ in range(30):
            middle = (above + below) / 2
            at = dict(zip(points, middle.tolist(), strict=True))
            above, below = (middle, below) if evaluate(divisor, at) > 0 else (above, middle)
        if not abs(evaluate(law, at)) < 100 * largest:
            return at
    return None
