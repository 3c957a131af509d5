"""Symbolic regression: a best-first search over forms, bounded by work and free of chance.

It starts from what linear algebra can find, and then takes a promising form, simplifies it, fits
its neighbours and adds them to the pool. Any smooth curve can be approached by piling up blocks,
so it takes the best form within each of several lengths in turn: short rough forms, from which
the true law is a step away, get more attention than long accurate ones.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from workbench.laws.noise import neighbour_score, rounding_noise
from workbench.laws.search.blocks import Library
from workbench.laws.search.forms import Form, Function, cost, shape, walk
from workbench.laws.search.moves import Neighbourhood, best_of
from workbench.laws.search.problem import EXACT, Fit, Problem, Tape
from workbench.laws.search.ratios import exponential_seeds
from workbench.laws.search.seeds import (
    curve_seeds,
    linear_seeds,
    power_law,
    simple_seeds,
)
from workbench.laws.search.simplify import rounded, simplify

ALLOWANCES = (34, 22, 48, 28, 40, 62, 34, 54, 90)
"""The description lengths, beyond the inputs' own, within which the best form is taken in turn."""
BREADTH = 12
LONGEST = 130
ROUGH_ROWS = 30
"""A wrong form's residuals are not independent, so while searching they count as this few."""
_PER_NAT, _PER_VISIT, _IF_UNREAL = 0.06, 0.5, 0.5
"""What a form's length, each visit to its shape, and a gap in its domain add to its log error."""
_NATS_PER_INPUT = 1.5
_SCREENING_STEPS, _FINAL_STEPS = 10, 50
_NEARLY_EXACT = 1e-8
_AT_NOISE, _ABOVE_NOISE = 1.3, 2.5
"""Multiples of the scatter of repeated readings that are surely noise, and surely more."""
_ALIKE, _ALIKE_WITH_REPEATS = 2.0, 2.7
"""The z scores above which neighbours' residuals show a pattern."""


@dataclass(eq=False)
class _Entry:
    fit: Fit
    cost: float
    shape: str
    log_error: float


class Search:
    """The pool of forms for one problem. `noise` is the error that a right law would leave."""

    def __init__(self, problem: Problem, noise: float | None = None) -> None:
        self.problem, self.noise = problem, noise
        self.waiting: list[_Entry] = []
        self.simplified: list[Fit] = []
        self._seen: dict[int, float] = {}
        self._visits: Counter[str] = Counter()
        self._at_noise: dict[Fit, bool] = {}
        self._expanded: set[int] = set()
        self._allowances = itertools.cycle(ALLOWANCES)
        self._idle, self._record = 0, math.inf

    @cached_property
    def library(self) -> Library:
        return Library(self.problem)

    @property
    def best(self) -> Fit | None:
        return min(self.simplified, key=lambda fit: fit.length(self.problem.rows), default=None)

    @property
    def pool(self) -> list[Fit]:
        """Every form so far that is real at every reading."""
        return [*self.simplified, *(entry.fit for entry in self.waiting if entry.fit.real)]

    @property
    def exact(self) -> bool:
        """Whether a law is exact, and too plain to be a mere imitation of the true one."""
        return any(fit.exact and _signs_of_overfit(fit.form) < 3 for fit in self.simplified)

    @property
    def settled(self) -> bool:
        """Whether the best law so far leaves nothing but noise."""
        best = self.best
        if best and best not in self._at_noise:
            self._at_noise[best] = at_noise(self.problem, best, self.noise)
        return best is not None and self._at_noise[best]

    @property
    def noisy(self) -> bool:
        """Whether it has settled at real noise, which no other form can get below."""
        return self.best is not None and not self.best.exact and self.settled

    def adopt(self, forms: Iterable[Form]) -> None:
        """Add forms that were found elsewhere."""
        fits = [self.problem.fit(form) for form in forms]
        self.simplified += [fit for fit in fits if fit.real]
        self._admit(fits)
        self._record = self.best.length(self.problem.rows) if self.best else math.inf

    def seed(self) -> None:
        """Fit the seeds, the cheapest kinds first, until one is exact."""
        problem, library = self.problem, self.library
        self._screen(simple_seeds(library), 8)
        if self.exact or (self.noise and self.noisy and self.best and shape(self.best.form) == "t"):
            return
        self._screen(exponential_seeds(problem), 8)
        if not self.exact:
            self._screen(linear_seeds(library), 14)
        if not self.exact:
            self._screen(curve_seeds(library), 3)
        if not self.exact:
            # The power law is a poor fit to readings that swing about zero, but a good envelope.
            outline = Neighbourhood(problem, (power_law(problem, problem.y),))
            self._screen(self._neighbours(outline, (1 if self.noisy else 3) * BREADTH), 24)
            if not self.exact and not self.noisy:
                self._screen(best_of(outline.new_waves(library), 4), 6)
        self._record = self.best.length(problem.rows) if self.best else math.inf

    def run(self, work: float, patience: int = 8) -> bool:
        """Do so much more work at most. True once nothing better is to be expected."""
        problem = self.problem
        limit = problem.work + work
        while problem.work < limit and self.waiting:
            if self._finished(patience):
                return True
            allowance = next(self._allowances) + _NATS_PER_INPUT * problem.inputs
            if self.best and self.noisy:  # anything much longer than the best only fits the noise
                allowance = min(allowance, self.best.cost + 5) if self._idle else self.best.cost
            if self._expand(allowance):
                length = self.best.length(problem.rows) if self.best else math.inf
                better = length < self._record - 1
                self._idle, self._record = (0, length) if better else (self._idle + 1, self._record)
        return self._finished(patience)

    def _finished(self, patience: int) -> bool:
        best = self.best
        if best is None:
            return False
        if best.exact:  # a long exact law may be a short one in disguise
            return self._idle >= min(3 * _signs_of_overfit(best.form) ** 2, 5 * patience)
        # The shorter a law that leaves only noise, the fewer the rivals that could beat it.
        rivals = 1 + max(best.cost - 10 - 3 * self.problem.inputs, 0) // 4
        return self._idle >= min(patience, rivals) and self.settled

    def _expand(self, allowance: float) -> bool:
        """Fit the neighbours of the best form of about this length. False if they were known."""
        entry = min(
            self.waiting,
            key=lambda e: (
                e.log_error
                + _PER_NAT * e.cost
                + _PER_VISIT * self._visits[e.shape]
                + max(e.cost - allowance, 0)
            ),
        )
        self.waiting.remove(entry)
        self.problem.work += len(self.waiting) * 0.5
        rows = self.problem.rows if self.noise else min(ROUGH_ROWS, self.problem.rows)
        fit = simplify(self.problem, self.problem.fit(entry.fit.form, 30), rows, thorough=False)
        self._visits[entry.shape] += 1
        if fit.real:
            self.simplified.append(fit)
        if fit.error == math.inf or _signature(fit) in self._expanded:
            return False
        self._expanded.add(_signature(fit))
        breadth = BREADTH // 2 if self.noisy else BREADTH
        self._screen(self._neighbours(Neighbourhood(self.problem, fit.form), breadth), breadth - 2)
        return True

    def _neighbours(self, around: Neighbourhood, breadth: int) -> list[Form]:
        """A periodogram is dear, and needless once the error is that of repeated readings."""
        explained = self.noise and self.best and self.best.error < _AT_NOISE * self.noise
        return around.forms(self.library, breadth, waves=not explained)

    def _screen(self, forms: Iterable[Form], finalists: int) -> None:
        """Give every form a few steps, with exponents held and freed, and the best ones more."""
        problem, was_exact = self.problem, self.exact
        trials: dict[bool, list[tuple[float, int, Tape]]] = {False: [], True: []}
        for form in dict.fromkeys(forms):
            size = cost(form, as_if_snapped=True) if form and _finite(form) else math.inf
            if size > 2 * LONGEST:
                continue
            for exponents_free, trial in trials.items():
                tape = Tape.of(
                    problem.with_free_numbers(form)
                    if exponents_free
                    else problem.with_free_coefficients(form)
                )
                if tape.free.sum() > max(0.6 * problem.rows, 1):
                    continue
                error, _ = problem.improve(tape, _SCREENING_STEPS)
                if error < _NEARLY_EXACT:
                    self._admit([problem.finish(tape, 60)])
                    if self.exact and not was_exact:
                        return
                elif error < math.inf:
                    trial.append((math.log(error) + _PER_NAT * size, len(trial), tape))
                    if not exponents_free:
                        form = tape.read()
        fits = []
        for trial in trials.values():
            fits += [problem.finish(tape, _FINAL_STEPS) for *_, tape in sorted(trial)[:finalists]]
        leaders = sorted(fits, key=lambda fit: fit.error)[: finalists // 2]
        fits += [problem.fit(rounded(fit.form), 25) for fit in leaders if fit.error < math.inf]
        fits += [problem.finish(tape, 0) for *_, tape in sorted(trials[False])[finalists:]]
        self._admit(fits)

    def _admit(self, fits: list[Fit]) -> None:
        """Add fits to the pool, and simplify at once one that may be the best so far."""
        entries = [entry for fit in fits if (entry := self._add(fit))]
        rows, best = self.problem.rows, self.best
        for entry in sorted(entries, key=lambda e: rows * e.log_error + e.cost)[:2]:
            if best is None or rows * entry.log_error + entry.cost < best.length(rows) + 6:
                fit = simplify(self.problem, entry.fit, rows, thorough=entry.fit.error < 1e-9)
                if fit.real:
                    self.simplified.append(fit)
                    self._add(fit)
                    best = self.best

    def _add(self, fit: Fit) -> _Entry | None:
        if not fit.error < math.inf:
            return None
        size, key = cost(fit.form, as_if_snapped=True), _signature(fit)
        if self._seen.get(key, math.inf) <= size + 1 or (
            size > LONGEST and fit.error > _NEARLY_EXACT
        ):
            return None
        self._seen[key] = size
        log_error = math.log(max(fit.error, EXACT)) + (0 if fit.real else _IF_UNREAL)
        self.waiting.append(_Entry(fit, size, shape(fit.form), log_error))
        return self.waiting[-1]


def _signature(fit: Fit) -> int:
    """Two fits with the same error are the same function, however it is written."""
    return round(math.log(max(fit.error, EXACT)) * 2000)


def at_noise(problem: Problem, fit: Fit, noise: float | None) -> bool:
    """Whether the residuals are all noise, going by repeated readings or else by their look."""
    if fit.exact or (fit.error < 1e-9 and _signs_of_overfit(fit.form) < 2):
        return True
    if noise is not None and (noise < 1e-9 or fit.error > _ABOVE_NOISE * noise):
        return False
    if noise is None and fit.error < 1.5 * rounding_noise(problem.y, problem.scale):
        return True
    if noise is None and _signs_of_overfit(fit.form) > 3:
        return False  # noise would not have paid for so long a law
    residuals = problem.slopes(Tape.of(fit.form)).residuals
    return neighbour_score(problem.x, residuals) < (
        _ALIKE if noise is None else _ALIKE_WITH_REPEATS
    )


def _signs_of_overfit(form: Form) -> int:
    """Signs that a form only mimics a law: fitted exponents, and functions of functions."""
    count = -2
    for path, term in walk(form):
        count += sum(term.free[1:]) + sum(factor.free for factor in term.factors)
        for factor in term.factors:
            if len(path) > 1 and factor.function > Function.COS:  # a rare function within another
                count += 3
            if len(path) > 3 or factor.function > Function.EXP:
                count += 1
    return max(count, int(cost(form) - 50) // 10, 0)


def _finite(form: Form) -> bool:
    return all(
        math.isfinite(sum(term.numbers))
        and all(math.isfinite(f.power) and _finite(f.argument) for f in term.factors)
        for term in form
    )
