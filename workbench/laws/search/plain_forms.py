"""Plain forms, for readings too few or too noisy to pay for a long description.

They are sums of products of single blocks, which a beam search grows and the kernel fits. The
best-first search does not replace this: made to propose them, it fell short of the accepted form
on one of Theoph's 12 curves, and gave NIST's Gauss1 three Lorentzian peaks for two Gaussian ones.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from workbench.expressions.least_squares import squares
from workbench.expressions.projection import solve_linear
from workbench.laws.search.algebra import product
from workbench.laws.search.forms import Factor, Function, Term, monomial, number, walk
from workbench.laws.search.kernel import Array
from workbench.laws.search.problem import Fit, Problem
from workbench.laws.search.ranking import rough_score

BRACKET, EXP, LOG = Function.BRACKET, Function.EXP, Function.LOG
_BEAM, _STARTS, _LEADERS = 2, 2, 12


class Block(NamedTuple):
    """One curve as `terms`, each with other starting values, and their `values`, (terms, rows)."""

    terms: Sequence[Term]
    values: Array


Structure = list[list[Block]]
"""A sum of products of blocks."""


def plain_forms(problem: Problem, depth: int) -> list[Fit]:
    """Single blocks and pairs of simple ones, and then `depth` steps of growth. The best first."""
    constant = _block(problem, [number(1, problem.inputs)])
    simple, shaped = ([*_blocks(problem, curves)] for curves in (_simple_curves, _shaped_curves))
    structures: list[Structure] = [[[constant]]]
    for block in (*simple, *shaped):
        structures += [[[block]], [[block], [constant]]]
    for one, other in itertools.combinations_with_replacement(simple, 2):
        structures += [[[one, other]], [[one], [other]]]
    fits, grown = _ranked(problem, structures, []), list[Fit]()
    for _ in range(depth):
        for parent in [fit for fit in fits if fit not in grown][:_BEAM]:
            grown.append(parent)
            terms = [[_block(problem, [term])] for term in parent.form]
            fits = _ranked(problem, _moves(terms, simple, [constant, *simple, *shaped]), fits)
    best_of_each_size = {fit.fitted_numbers: fit for fit in reversed(fits)}
    return list(dict.fromkeys([*fits[:_LEADERS], *best_of_each_size.values()]))


def _moves(terms: Structure, factors: list[Block], addends: list[Block]) -> Iterator[Structure]:
    """Add a term; or drop one, multiply it by a block, or put a block in its place."""
    yield from ([*terms, [block]] for block in addends)
    for at, term in enumerate(terms):
        others = [*terms[:at], *terms[at + 1 :]]
        yield from ([*others, [*term, block]] for block in factors)
        if others:
            yield others
            yield from ([*others, [block]] for block in addends)


def _ranked(problem: Problem, structures: Iterable[Structure], known: list[Fit]) -> list[Fit]:
    """The known fits and those of the structures, less any that is another in other words."""
    points = np.unique(problem.x, axis=1).shape[1]
    most = min(max((problem.rows - 1) // 2, 2), max(points - 1, 1))
    new = (fit for each in structures for fit in _fits(problem, each))
    usable = (fit for fit in new if fit.real and fit.fitted_numbers <= most)
    fits = [*known, *(fit for fit in usable if not _has_spike(problem, fit))]
    distinct: dict[str, Fit] = {}
    for fit in sorted(fits, key=lambda fit: rough_score(fit, problem.rows)):
        distinct.setdefault(f"{fit.error:.3e}", fit)
    return list(distinct.values())


def _has_spike(problem: Problem, fit: Fit) -> bool:
    """A peak with fewer than three points within three widths only fits one row's noise."""
    peaks = (term for _, term in walk(fit.form) if any(f.power == 2 for f in term.factors))
    squared_widths = (np.abs(problem.values((peak,))) for peak in peaks)
    return any(len(np.unique(each[each < 3**2])) < 3 for each in squared_widths)


def _fits(problem: Problem, structure: Structure) -> Iterator[Fit]:
    """Fit from the starting values at which the coefficients alone do best."""
    choices = itertools.product(*(range(len(b.terms)) for term in structure for b in term))
    chosen = np.array(list(choices)).T  # (blocks, sets of starting values)
    picks = iter(chosen)
    columns = [math.prod(block.values[next(picks)] for block in term) for term in structure]
    weights = 1 / np.hypot(problem.y, problem.scale)
    design, target = np.stack(columns, axis=1) * weights, problem.y * weights
    sizes = solve_linear(design, target)
    for best in np.argsort(squares(target - (sizes[:, None] @ design)[:, 0]))[:_STARTS]:
        picks = iter(chosen[:, best])
        terms = [reduce(product, [b.terms[next(picks)] for b in term]) for term in structure]
        yield problem.fit(tuple(map(Term.scaled, terms, sizes[best].tolist())))


def _blocks(
    problem: Problem, curves: Callable[[Term, Array], Iterator[list[Term]]]
) -> Iterator[Block]:
    for unit, x in zip(np.eye(problem.inputs), problem.x, strict=True):
        for terms in curves(monomial(1, unit), x):
            if (block := _block(problem, terms)).terms:
                yield block


def _block(problem: Problem, terms: Sequence[Term]) -> Block:
    """Of those terms that are real at every reading."""
    real = [term for term in terms if problem.fit((term,), 0).real]
    return Block(real, np.array([problem.values((term,)) for term in real]))


def _of(function: Function, *argument: Term, power: float = 1.0, free: bool = False) -> Term:
    return number(1, len(argument[0].exponents)).times(Factor(function, argument, power, free))


def _fixed(term: Term) -> Term:
    return term._replace(free=(False, *term.free[1:]))


def _raised(u: Term, power: float) -> Term:
    """A power of one input, with its exponent to be fitted."""
    return product(number(1, len(u.exponents)), u, power, free=True)


def _simple_curves(u: Term, x: Array) -> Iterator[list[Term]]:
    """Curves of one input `u`, whose values are `x`, with at most one number within them."""
    unit, plain = number(1, len(u.exponents)), _fixed(u)
    bends = np.quantile(np.abs(x[x != 0]), [0.05, 0.3, 0.6, 1, 1]) * [1, 1, 1, 1, 5]
    yield [u]
    if x.min() > 0:
        yield [_of(LOG, plain)]
    if x.min() >= 0:
        yield [_raised(u, power) for power in (-1, 0.3, 2)]
    yield [_of(EXP, u.scaled(-1 / at)) for at in (*bends, *-bends[2:])]
    yield [
        _of(BRACKET, _fixed(unit), _fixed(_of(EXP, u.scaled(-1 / at))).scaled(-1)) for at in bends
    ]
    shifted = [_of(BRACKET, plain, unit.scaled(at), power=-1) for at in bends]
    yield shifted
    yield [product(u, each) for each in shifted]
    if x.all():
        yield [_of(EXP, product(unit, u, -1).scaled(-at)) for at in bends]


def _shaped_curves(u: Term, x: Array) -> Iterator[list[Term]]:
    """The same with two numbers: steps, peaks, and powers and exponentials of a shifted input."""
    unit, plain, span = number(1, len(u.exponents)), _fixed(u), float(np.ptp(x))
    centres = np.quantile(x, np.linspace(0.05, 0.95, 13)).tolist()
    steps = [
        _of(EXP, _of(BRACKET, plain, unit.scaled(-at)).scaled(slope / span))
        for at, slope in itertools.product(centres[::3], (-12, -4, 4, 12))
    ]
    yield [_of(BRACKET, _fixed(unit), _fixed(step), power=-1) for step in steps]  # logistic
    yield [_of(EXP, _fixed(step).scaled(-1)) for step in steps]  # Gompertz
    peaks = [
        _of(BRACKET, plain, unit.scaled(-at), power=2).scaled((sharpness / span) ** 2)
        for at, sharpness in itertools.product(centres, (3, 7, 15))
    ]
    yield [_of(EXP, peak.scaled(-1)) for peak in peaks]  # Gauss
    yield [_of(BRACKET, _fixed(unit), peak, power=-1) for peak in peaks]  # Lorentz
    offsets = [span * share - x.min() for share in (0.1, 1, 10)]
    yield [
        _of(BRACKET, plain, unit.scaled(by), power=power, free=True)
        for by, power in itertools.product(offsets, (-2, -0.5, 0.5, 2))
    ]
    yield [
        _of(EXP, _of(BRACKET, plain, unit.scaled(by), power=-1).scaled(size * span))
        for by, size in itertools.product(offsets, (-10, -1, 1, 10))
    ]
    if x.min() >= 0:  # Hill
        halves = itertools.product(filter(None, centres[::3]), (-2, 2))
        yield [
            _of(BRACKET, _fixed(unit), _raised(u.scaled(1 / at), n), power=-1) for at, n in halves
        ]
