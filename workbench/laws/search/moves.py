"""The forms one step away from a fitted one.

Every place in a form has a sensitivity: how the prediction responds to a change there. A block's
worth at that place is, to first order, how much of the residual the sensitivity times the block
explains, beyond what the present numbers could. That ranks thousands of blocks for one fit's price.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations, pairwise

import numpy as np

from workbench.laws.search.algebra import normalised, product
from workbench.laws.search.blocks import COMMON, Blocks, Library
from workbench.laws.search.forms import (
    Factor,
    Form,
    Function,
    Path,
    Term,
    monomial,
    number,
    substitute,
    walk,
    with_factor,
)
from workbench.laws.search.kernel import Array, Index
from workbench.laws.search.problem import Problem, Tape
from workbench.laws.search.simplify import removals

Move = tuple[float, Callable[[], list[Form]]]
"""A first-order gain, and how to build the forms that might realise it."""
MAX_DEPTH = 3
# Factors on a move's gain, by which near ties go to what is simpler.
_PER_LATER_MONOMIAL, _RUNNER_UP, _WITH_FACTOR = 0.015, 0.9, 0.85
_HIGH_POWER, _COMPOUND_ARGUMENT, _COMMON_CURVE = 0.7, 0.97, 1.15


class Neighbourhood:
    """A form, linearised. It is the score test of adding each block, as in forward selection.

    `basis` (directions, rows) spans what the form's numbers can do, and `residuals` (rows,) lie
    outside it. `sites` has each term's path, the term, its values and its sensitivity, (rows,).
    """

    def __init__(self, problem: Problem, form: Form) -> None:
        self.problem, self.form = problem, form
        self.slopes = slopes = problem.slopes(Tape.of(problem.with_free_numbers(form)))
        sizes = np.linalg.norm(slopes.jacobian, axis=1, keepdims=True)
        scaled = np.nan_to_num(slopes.jacobian / sizes, nan=0, posinf=0, neginf=0)
        _, singular, rows = np.linalg.svd(scaled, full_matrices=False)
        self.basis = rows[singular > 1e-8]
        self.residuals = slopes.residuals - self.basis.T @ (self.basis @ slopes.residuals)
        self.sites = [
            (path, term, value, sensitivity)
            for (path, term), value, sensitivity in zip(
                walk(form), slopes.terms, slopes.sensitivities, strict=True
            )
        ]
        problem.work += 400

    def forms(self, library: Library, breadth: int, *, waves: bool = True) -> list[Form]:
        """The most promising neighbours of each sort, about four times `breadth` in all."""
        sorts = [
            (self.new_terms(library), breadth),
            (self.new_factors(library.blocks), 3 * breadth // 2),
            (self.new_curves(library), 2 * breadth // 3),
            (self.new_waves(library) if waves else iter(()), breadth // 6),
            (self.new_exponents(library), breadth // 6),
        ]
        found = [form for moves, count in sorts for form in best_of(moves, count)]
        found += [
            *self.structural_edits(),
            *self.power_substitutions(),
            *self.curve_substitutions(breadth // 3),
        ]
        return [normalised(form) for form in found]

    def new_terms(self, library: Library) -> Iterator[Move]:
        """Add a monomial to a sum: alone, or times a fixed factor, or a term or factor in use."""
        one = number(1, self.problem.inputs)
        fixed = [(one.times(*factors), values) for factors, values in library.fixed_factors]
        for factor in {f: None for _, term, _, _ in self.sites for f in term.factors}:
            fixed.append((one.times(factor), self.problem.values((one.times(factor),))))
        for path, term, value, sensitivity in self.sites:
            partners = [] if term.constant else [(term, value)]
            if path[-1] == 0:
                partners += fixed
            for partner, values in partners:
                gains, sizes = library.monomials.gains(
                    sensitivity * values, self.basis, self.residuals
                )
                # Simple monomials come first, and are likelier: a near tie goes to them.
                gains = gains * (1 - _PER_LATER_MONOMIAL * np.log1p(np.arange(len(gains))))
                for rank, at in enumerate(np.argsort(-gains)[: 1 if partner.factors else 3]):
                    new = product(partner, monomial(sizes[at], library.exponents[at]))
                    bias = _RUNNER_UP**rank * (
                        _WITH_FACTOR if partner.factors and partner is not term else 1
                    )
                    yield gains[at] * bias, partial(self._added, path, term, new)
                if partner is one or (partner.constant and gains[0] > 0):
                    yield gains.max(), partial(self._added, path, term, one.scaled(sizes[0]))

    def _added(self, path: Path, term: Term, new: Term) -> list[Form]:
        # The full first-order step assumes that every other number moves with it; a small one
        # leaves the fit where it was, and least squares takes it from there.
        return [substitute(self.form, path, term, new.scaled(0.05))]

    def new_factors(self, tables: list[Blocks], only: Path | None = None) -> Iterator[Move]:
        """Multiply a term by a power of a curve."""
        for path, term, value, sensitivity in self.sites:
            if len(path) > 2 * MAX_DEPTH - 1 or only not in (None, path):
                continue
            for blocks in tables:
                gains, powers = blocks.logs.gains(sensitivity * value, self.basis, self.residuals)
                gains = gains * np.where(np.abs(powers) > 8, _HIGH_POWER, 1)
                found = dict.fromkeys(_best_of_each(gains, blocks.kinds), _COMPOUND_ARGUMENT)
                found |= dict.fromkeys(_best_of_each(gains * blocks.plain, blocks.kinds), 1.0)
                for (kind, at), bias in found.items():
                    build = partial(self._multiplied, path, term, sensitivity * value, blocks, at)
                    common = _COMMON_CURVE if kind < len(COMMON) else 1
                    yield gains[at] * bias * common, partial(build, powers[at])

    def _multiplied(
        self, path: Path, term: Term, weights: Array, blocks: Blocks, at: int, power: float
    ) -> list[Form]:
        trial = blocks.times(term, at, 1, free=False).factors[len(term.factors)]
        free = not blocks.odd[at]
        if trial.function is not Function.EXP:
            # A small power is more often a curve at the wrong scale than a true one.
            free = free and (blocks.kinds[at] < 2 or (blocks.keys[at, 3] == 1 and abs(power) > 2.5))
            size = min(abs(power), 4)
            if not (free and size > 0.3):
                size = 2 if 1.6 < size < 2.5 else 1
            power = math.copysign(size, power)
        found = []
        for each in (power, 2 * power) if blocks.odd[at] else (power,):
            host = absorb(self.problem, term, each * blocks.logs.values[at], weights)
            found.append(substitute(self.form, path, blocks.times(host, at, each, free=free)))
        return found

    def new_exponents(self, library: Library) -> Iterator[Move]:
        """Multiply a term by an input, a ratio or 1 + an input, to the power of a monomial."""
        problem = self.problem
        logs = [each for each in library.fixed_factors[1:] if each[0][0].function is Function.LOG]
        for a, b in combinations(np.eye(problem.inputs)[problem.positive][:5], 2):
            ratio = Factor(Function.LOG, (monomial(1, a - b, free=False),))
            logs.append(((ratio,), (a - b) @ problem.logs))
        for path, term, value, sensitivity in self.sites:
            for factors, values in logs if len(path) <= 3 else ():
                weights = sensitivity * value
                gains, sizes = library.simplest.gains(weights * values, self.basis, self.residuals)
                at = int(gains.argmax())
                exponent = monomial(sizes[at], library.exponents[at]).times(*factors)
                yield gains[at], partial(self._exponentiated, path, term, weights, exponent)

    def _exponentiated(self, path: Path, term: Term, weights: Array, exponent: Term) -> list[Form]:
        host = absorb(self.problem, term, self.problem.values((exponent,)), weights)
        return [substitute(self.form, path, host.times(Factor(Function.EXP, (exponent,))))]

    def power_substitutions(self) -> Iterator[Form]:
        """Turn a power of an input into an exponential of it, or into a power of it shifted."""
        problem = self.problem
        one = number(1, problem.inputs, free=False)
        for path, term, value, sensitivity in self.sites:
            weights = np.nan_to_num(sensitivity * value) ** 2 + 1e-300
            for column in np.flatnonzero(np.array(term.exponents) * problem.positive).tolist():
                power, unit = term.exponents[column], np.eye(problem.inputs)[column]
                if problem.inputs > 2 and power % 1 == 0:
                    continue
                centre = float(np.exp(np.average(problem.logs[column], weights=weights)))
                bare = product(term, monomial(1 / centre, unit), -power)
                growth = Factor(Function.EXP, (monomial(power / centre, unit),))
                yield substitute(self.form, path, bare.scaled(math.exp(-power)).times(growth))
                shifted = Factor(Function.BRACKET, (one, monomial(10 / centre, unit)), power, True)
                yield substitute(self.form, path, bare.scaled(11**-power).times(shifted))

    def new_curves(self, library: Library) -> Iterator[Move]:
        """Add a curve to a sum: alone, times an input, or times a term."""
        blocks, problem = library.blocks[0], self.problem
        table, keys = blocks.addends
        kinds = blocks.kinds[[at for at, _ in keys]]
        for path, term, value, sensitivity in self.sites:
            if len(path) > 3:
                continue
            partners = [] if term.constant else [(term, value)]
            if path[-1] == 0:
                partners.append((number(1, problem.inputs), np.ones(problem.rows)))
            if path == (0,) and problem.inputs <= 5:
                units = (monomial(1, row) for row in np.eye(problem.inputs))
                partners += zip(units, problem.x, strict=True)
            for partner, values in partners:
                gains, sizes = table.gains(sensitivity * values, self.basis, self.residuals)
                for _, at in _best_of_each(gains, kinds):
                    new = blocks.times(partner.scaled(sizes[at]), *keys[at], free=False)
                    yield gains[at], partial(self._added, path, term, new)

    def new_waves(self, library: Library) -> Iterator[Move]:
        """Multiply a term by an oscillation, or add one, at the peak of a periodogram."""
        table, keys = library.waves
        one = number(1, self.problem.inputs)
        for path, term, value, sensitivity in self.sites:
            if len(path) > 3 or not keys:
                continue
            partners = [(term, value)]
            if path == (0,) and not term.constant:
                partners.append((one, np.ones(len(value))))
            for partner, values in partners:
                gains, sizes = table.gains(sensitivity * values, self.basis, self.residuals)
                power = gains[: len(keys)] + gains[len(keys) :]
                for _ in range(2):
                    at = int(power.argmax())
                    wave = (*keys[at], sizes[at], sizes[at + len(keys)])
                    yield power[at], partial(self._waved, path, term, partner, *wave)
                    power[max(at - 3, 0) : at + 4] = 0

    def _waved(
        self,
        path: Path,
        term: Term,
        partner: Term,
        argument: Form,
        frequency: float,
        sine: float,
        cosine: float,
    ) -> list[Form]:
        def wave(rate: float, phase: float, power: float = 1.0) -> Factor:
            moving = (each.scaled(rate) for each in argument)
            return Factor(Function.COS, (*moving, number(phase, self.problem.inputs)), power)

        phase, size = math.atan2(-sine, cosine) or 0.01, math.hypot(sine, cosine)
        options: list[Form] = [(term, partner.scaled(size).times(wave(frequency, phase)))]
        if partner is term:
            options = [(term, term.scaled(min(size, 0.9)).times(wave(frequency, phase)))]
            options.append((term.scaled(1.5).times(wave(frequency, phase)),))
            options.append((term.scaled(2).times(wave(frequency / 2, phase / 2, 2.0)),))
        return [substitute(self.form, path, *terms) for terms in options]

    def structural_edits(self) -> Iterator[Form]:
        """Changes that need no ranking: a part removed, a sum raised to a power, a shift."""
        problem, form = self.problem, self.form
        yield form
        yield from filter(None, removals(problem, form))
        one = number(1, problem.inputs)
        if len(form) > 1:
            yield (one.times(Factor(Function.BRACKET, form)),)
        for path, term, value, _ in self.sites:
            for place, factor in enumerate(term.factors):
                if factor.function is Function.BRACKET and abs(factor.power - 1) < 0.3:
                    rest = with_factor(term, place)
                    yield substitute(form, path, *(product(rest, t) for t in factor.argument))
                elif factor.function is Function.BRACKET and abs(factor.power) < 0.3:
                    rest, log = with_factor(term, place), Factor(Function.LOG, factor.argument)
                    yield substitute(form, path, rest, rest.scaled(factor.power).times(log))
                elif factor.function > Function.EXP and not factor.free:
                    loose = with_factor(term, place, factor._replace(free=True))
                    yield substitute(form, path, loose)
            if len(path) > 1 and term.constant and path[-1] > 0:  # let a constant vary
                hint = [0.01 if positive else 0 for positive in problem.positive]
                yield substitute(form, path, monomial(term.coefficient, hint))
            elif len(path) > 1 and not term.constant:
                offset = one.scaled(0.02 * float(np.abs(value).min()) + 1e-12)
                yield substitute(form, path, term, offset)

    def curve_substitutions(self, count: int) -> Iterator[Form]:
        """Try other curves of the arguments that fitting has found, in a factor's place or too.

        Without it, the search misses P (1 - exp(-a I)) exp(-b I), and finds four other laws of the
        tuning set and of Feynman's only as long imitations.
        """
        problem = self.problem
        for path, term, value, sensitivity in self.sites:
            for place, factor in enumerate(term.factors if len(path) == 1 else ()):
                found = [t for _, t in walk(factor.argument) if not t.constant][-2:]
                found = [
                    t._replace(numbers=(1.0, *t.exponents), free=(True, *t.free[1:])) for t in found
                ]
                one = number(1, problem.inputs)
                arguments = [*found, *(product(one, t, -1) for t in found)]
                arguments += [
                    monomial(1, np.array(t.exponents) / np.abs(t.exponents).max())
                    for t in arguments
                    if not t.factors and not any(problem.signed)
                ]
                arguments = list(dict.fromkeys(arguments))
                values = np.array([problem.values((argument,)) for argument in arguments])
                alone = problem.values((one.times(factor),))
                if not arguments or not (alone > 0).all():
                    continue
                blocks = Blocks(problem, tuple(arguments), values)
                bare = absorb(
                    problem, with_factor(term, place), -np.log(alone), sensitivity * value
                )
                without = Neighbourhood(problem, substitute(self.form, path, bare))
                yield from best_of(without.new_factors([blocks], path), count)
                yield from best_of(self.new_factors([blocks], path), count // 2)


def best_of(moves: Iterator[Move], count: int) -> list[Form]:
    ranked = sorted((move for move in moves if move[0] > 0), key=lambda move: -move[0])
    return [form for _, build in ranked[:count] for form in build()]


def absorb(problem: Problem, term: Term, logs: Array, weights: Array) -> Term:
    """Change a term's monomial to undo, as far as it can, multiplying the term by exp(logs)."""
    design = np.vstack([np.ones(problem.rows), problem.logs[problem.positive]])
    weights = np.nan_to_num(np.abs(weights), nan=0, posinf=0)
    weights = weights / (weights.max() or 1) + 1e-6
    found = np.linalg.lstsq((design * weights).T, np.nan_to_num(logs * weights), rcond=1e-10)[0]
    exponents = np.array(term.exponents)
    exponents[problem.positive] -= found[1:]
    coefficient = term.coefficient * float(np.exp(-found[0]))
    problem.work += 80
    return term._replace(numbers=(coefficient, *exponents.tolist()))


def _best_of_each(gains: Array, kinds: Index) -> Iterator[tuple[int, int]]:
    """Each kind, which must be in order, with its best column."""
    edges = [0, *(np.flatnonzero(np.diff(kinds)) + 1).tolist(), len(kinds)]
    for start, end in pairwise(edges):
        if end > start:
            yield int(kinds[start]), start + int(gains[start:end].argmax())
