"""Ways to write the same form: tidier ones, and as a sympy expression."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from workbench.laws.search.forms import (
    Factor,
    Form,
    Function,
    Term,
    monomial,
    number,
    substitute,
    walk,
    with_factor,
)
from workbench.laws.search.problem import predict

BRACKET, EXP = Function.BRACKET, Function.EXP
ODD = (Function.SIN, Function.TAN, Function.TANH, Function.ASIN, Function.ATAN, Function.SINH)


def product(left: Term, right: Term, power: float = 1.0, free: bool = False) -> Term:
    """`left` times a power of `right`. A number is free if any that went into it was."""
    base = right.coefficient
    size = float(np.abs(base) ** np.float64(power))
    coefficient = left.coefficient * (-size if base < 0 and power % 2 else size)
    numbers, loose = [coefficient], [left.free[0] or right.free[0] or abs(base) != 1]
    for a, b, free_a, free_b in zip(
        left.exponents, right.exponents, left.free[1:], right.free[1:], strict=True
    ):
        value = a + power * b
        numbers.append(round(value) if abs(value - round(value)) < 1e-12 else value)
        loose.append(free_a or free_b or (free and b != 0))
    raised = tuple(_raised(factor, power, free) for factor in right.factors)
    return Term(tuple(map(float, numbers)), tuple(loose), left.factors + raised)


def _raised(factor: Factor, power: float, free: bool) -> Factor:
    if factor.function is not EXP:
        return factor._replace(power=factor.power * power, free=factor.free or free)
    scale = number(power, len(factor.argument[0].exponents), free=free)
    return factor._replace(argument=tuple(product(term, scale) for term in factor.argument))


def normalised(form: Form) -> Form:
    """Drop what is zero, open needless brackets, and gather like terms and factors."""
    gathered: dict[Any, Term] = {}
    for whole in form:
        if whole.coefficient == 0:
            continue
        term = _normalised_term(whole)
        parts: Form = (term,)
        if len(term.factors) == 1 and not any(term.exponents):
            (only,) = term.factors
            plain = only.function is BRACKET and only.power == 1 and not only.free
            if plain and abs(term.coefficient) == 1:
                parts = tuple(product(term._replace(factors=()), t) for t in only.argument)
        for part in parts:
            key = (part.exponents, part.factors)
            if key in gathered:
                total = gathered[key].coefficient + part.coefficient
                part = Term((total, *part.exponents), (True, *part.free[1:]), part.factors)
            gathered[key] = part
    return tuple(term for term in gathered.values() if term.coefficient)


def _normalised_term(whole: Term) -> Term:
    term, inputs = whole._replace(factors=()), len(whole.exponents)
    for factor in whole.factors:
        argument = normalised(factor.argument)
        factor = factor._replace(argument=argument)
        if factor.power == 0 or not argument:
            continue
        if factor.function is BRACKET and len(argument) == 1:
            term = product(term, argument[0], factor.power, factor.free)
        elif all(inner.constant for inner in argument):
            value = predict((number(1, inputs).times(factor),), np.ones((inputs, 1)))[0]
            term = product(term, number(value, inputs))
        else:
            term = term.times(factor)
    merged: dict[Any, Factor] = {}
    for factor in term.factors:
        key = EXP if factor.function is EXP else factor[:2]
        if (known := merged.get(key)) and key is EXP:
            factor = Factor(EXP, normalised(known.argument + factor.argument))
        elif known:
            power, free = known.power + factor.power, known.free or factor.free
            factor = factor._replace(power=power, free=free)
        merged[key] = factor
    return term._replace(factors=tuple(f for f in merged.values() if f.power and f.argument))


def rewrites(form: Form) -> Iterator[Form]:
    """Forms equal to this one, or nearly, that may be shorter once they are fitted again."""
    for path, term in walk(form):
        for place, factor in enumerate(term.factors):
            rest = with_factor(term, place)
            for terms in _factor_rewrites(rest, factor):
                yield normalised(substitute(form, path, *terms))
    yield from map(normalised, _sum_rewrites(form))
    if len(form) > 1:
        one = number(1, len(form[0].exponents), free=False)
        for terms in rescaled(one, Factor(BRACKET, form)):
            yield normalised(terms)


def _factor_rewrites(rest: Term, factor: Factor) -> Iterator[Form]:
    inputs = len(rest.exponents)
    if factor.function is BRACKET:
        yield from rescaled(rest, factor)
        if factor.power == 1 and not factor.free:
            yield tuple(product(rest, term) for term in factor.argument)
    if factor.function in (Function.SIN, Function.COS):
        yield from _rephased(rest, factor)
    if factor.function in ODD and factor.argument[0].coefficient < 0 and factor.power % 1 == 0:
        mirrored = factor._replace(argument=tuple(term.scaled(-1) for term in factor.argument))
        yield (rest.scaled(math.pow(-1, factor.power)).times(mirrored),)
    if factor.function is EXP:
        for index, term in enumerate(factor.argument):
            others = factor.argument[:index] + factor.argument[index + 1 :]
            if term.constant and abs(term.coefficient) < 600:
                outer = product(rest, number(math.exp(term.coefficient), inputs))
                yield (outer.times(Factor(EXP, others)),)
    for joined in _sum_rewrites(factor.argument):
        yield (rest.times(factor._replace(argument=joined)),)
    for squared in _completed_squares(factor.argument):
        yield (rest.times(factor._replace(argument=squared)),)
        if factor.function is EXP:
            yield from _factor_rewrites(rest, factor._replace(argument=normalised(squared)))


def rescaled(rest: Term, bracket: Factor) -> Iterator[Form]:
    """Move a monomial between a bracket and the term that holds it."""
    terms = bracket.argument
    lowest = np.min([term.exponents for term in terms], axis=0)
    for index, pivot in enumerate(terms):
        size = pivot.coefficient if bracket.power % 1 == 0 else abs(pivot.coefficient)
        ordered = (pivot, *terms[:index], *terms[index + 1 :])
        commons = [pivot._replace(numbers=(size, *pivot.exponents), factors=())]
        if not any(any(term.free[1:]) for term in terms):
            commons.append(monomial(size, lowest, free=pivot.free[0]))
        for common in commons:
            inner = [product(term, common, -1) for term in ordered]
            unit = (math.copysign(1, inner[0].coefficient), *inner[0].exponents)
            inner[0] = Term(unit, (False,) * len(unit), inner[0].factors)
            outer = product(rest, common, bracket.power, bracket.free)
            yield (outer.times(bracket._replace(argument=tuple(inner))),)


def _rephased(rest: Term, wave: Factor) -> Iterator[Form]:
    """Take whole quarter turns out of a phase, with and without what is left of it."""
    moving = tuple(term for term in wave.argument if not term.constant)
    if len(moving) == len(wave.argument) or wave.power % 1:
        return
    phase = sum(term.coefficient for term in wave.argument if term.constant)
    quarters = round(phase / (math.pi / 2))
    left = number(phase - quarters * math.pi / 2, len(rest.exponents))
    quarters += wave.function is Function.COS
    function = Function.COS if quarters % 2 else Function.SIN
    signed = rest.scaled(math.pow(-1, wave.power) if quarters % 4 > 1 else 1)
    for argument in (moving, (*moving, left)):
        yield (signed.times(wave._replace(function=function, argument=argument)),)


def _sum_rewrites(terms: Form) -> Iterator[Form]:
    """Join logarithms, and write three terms that make a perfect square as one."""
    if len(terms) > 6:
        return
    for first, second in itertools.permutations(terms, 2):
        others = tuple(term for term in terms if term is not first and term is not second)
        if (log := _logarithm(first)) and first.exponents == second.exponents:
            ratio, inputs = second.coefficient / first.coefficient, len(first.exponents)
            extra = None
            if not second.factors and abs(ratio) < 200:
                extra = number(math.exp(ratio), inputs)
            elif (other := _logarithm(second)) and abs(abs(ratio) - 1) < 0.02:
                extra = number(1, inputs, free=False).times(Factor(BRACKET, other, round(ratio)))
            if extra:
                joined = Factor(Function.LOG, tuple(product(term, extra) for term in log))
                yield (with_factor(first, 0, joined), *others)
        for third in others:
            root = product(second, first, -1).scaled(0.5)
            square = product(first, root, 2)
            alike = np.allclose(square.numbers, third.numbers, rtol=0.02, atol=1e-300)
            if alike and any(not term.constant for term in normalised((root,))):
                inner = (number(1, len(root.exponents), free=False), root)
                rest = (term for term in others if term is not third)
                yield (first.times(Factor(BRACKET, inner, 2.0)), *rest)


def _logarithm(term: Term) -> Form | None:
    """The argument, if the term's one factor is a plain logarithm."""
    plain = [(factor.function, factor.power) for factor in term.factors] == [(Function.LOG, 1)]
    return term.factors[0].argument if plain else None


def _completed_squares(terms: Form) -> Iterator[Form]:
    """Write a·u² + b·u·v as a·(u + k·v)², less the term in v² that this adds."""
    for first in terms:
        for second in terms:
            if first is second or first.factors or second.factors:
                continue
            ratio = product(second, first, -1).scaled(0.5)
            if any(ratio.free[1:]) or not any(first.exponents) or max(first.exponents) < 2:
                continue
            one = number(1, len(first.exponents), free=False)
            square = Factor(BRACKET, (one, ratio._replace(free=(True, *ratio.free[1:]))), 2.0)
            surplus = product(first, ratio, 2).scaled(-1)
            others = tuple(term for term in terms if term is not first and term is not second)
            alike = [term for term in others if term.exponents == surplus.exponents]
            for shaped in rescaled(first, square):
                yield (*shaped, *others, surplus)
                if alike:
                    yield (*shaped, *(term for term in others if term not in alike))
