"""One claim on one sample: the order of the checks, and the verdict that they give."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from workbench.core.records import Check, Verdict
from workbench.core.text import listed
from workbench.tables import checks, confounders, questions, wording
from workbench.tables.claim import Question, RelationshipClaim
from workbench.tables.dataset import Dataset
from workbench.tables.dependence import allow_for_dependence
from workbench.tables.effect import ALPHA, Effect
from workbench.tables.estimate import Estimate, estimate, phantoms
from workbench.tables.measure import measure
from workbench.tables.relationships import MIN_EFFECT
from workbench.tables.sample import Sample

_DELAY_WEIGHT = 0.05
_CURVE_WEIGHT = 0.1
"""For one stated claim the interval has all of the 5%, so a curve must be this much rarer."""
_PHANTOM_SHARE = 3 * ALPHA
_ONE_SIDED = 1.645
_MAX_SUSPECTS = 8


@dataclass(frozen=True)
class Case:
    """A claim with all that its trial needs. `barred` columns are never adjusted for, and why."""

    dataset: Dataset
    claim: RelationshipClaim
    barred: dict[str, str]
    rigor: str
    seed: int
    searched: int

    @property
    def indirect(self) -> bool:
        """Whether the effect is measured by other means than comparing cause with outcome."""
        return bool(self.claim.instruments or self.claim.front_door)


@dataclass(frozen=True, eq=False)
class Finding:
    """The effect in one sample, and how surprising it is."""

    case: Case
    sample: Sample
    effect: Effect

    @cached_property
    def shape(self) -> Estimate:
        return estimate(self.sample)

    @property
    def ordinary(self) -> bool:
        """Whether an unweighted regression of the outcome on the cause speaks of this effect."""
        return not (self.case.indirect or self.case.claim.event) and self.sample.weights is None

    @property
    def curved(self) -> bool:
        if not self.ordinary or self.sample.x.levels:
            return False
        return self.shape.shape.name == "curved" and self.shape.curved_p <= ALPHA * _CURVE_WEIGHT

    @property
    def p(self) -> float:
        """The chance that the best of the whole search would do as well."""
        p, searched = self.effect.p, self.case.searched
        if self.ordinary and searched > 1:
            ranked = self.curved or self.shape.shape.name == "monotone"
            p = self.shape.p if ranked else max(self.shape.p, p)
        elif self.curved:
            p = min(p, self.shape.curved_p / _CURVE_WEIGHT)
        p = p if self.curved or self.effect.sign else max(p, self.effect.p)
        return float(-np.expm1(searched * np.log1p(-min(p, 1 - 1e-16))))

    @property
    def visible(self) -> bool:
        """Whether it stands out by itself, whatever else was searched."""
        return self.effect.known and (self.curved or self.effect.p <= ALPHA)


class Trial:
    """Runs the checks. Its `failures` are verdicts with their reasons, of which the first holds."""

    def __init__(self, case: Case, sample: Sample, delay: int = 0) -> None:
        claim = case.claim
        self.case, self.claim, self.delay, self.plain = case, claim, delay, sample
        self.alpha = ALPHA * (_DELAY_WEIGHT if delay else 1)
        self.rng = np.random.default_rng(case.seed)
        self.pair = f"{claim.cause_key} and {claim.effect_key}"
        self.checks: list[Check] = []
        self.failures: list[tuple[Verdict, str]] = []
        self.remarks: list[str] = []
        self.questions: list[Question] = []
        self.sensitivity: list[dict[str, Any]] = []
        self.sought: list[str] = []
        self.held = self._held(sample)
        self.start = self.found = self._find(self._structured(guess=not claim.named))
        if case.rigor != "basic" and not claim.named:
            self._search()
        levels = self.found.effect.levels
        if self.found is not self.start and sample.x.nominal:
            self.start = self._find(self.start.sample, levels)
        bare = not self.start.sample.span.basis.size and not self.start.sample.structure
        direct = claim.model_copy(update={"instruments": (), "front_door": ()})
        self.raw = self.start
        if case.indirect or not bare or self.start.sample.span.factors:
            self.raw = Finding(replace(case, claim=direct), sample, measure(sample, direct, levels))
        self._check()

    @property
    def p(self) -> float:
        """A column that hardly moves the effect was picked by chance, and costs it nothing."""
        was, now = self.start.effect, self.found.effect
        alike = (
            self.found.visible
            and not (self.found.curved or self.start.curved)
            and now.levels == was.levels
        )
        return (
            self.start.p if alike and abs(was.value - now.value) < now.error / 2 else self.found.p
        )

    def note(
        self,
        name: str,
        passed: bool | None,
        sentence: str,
        otherwise: Verdict = Verdict.INCONCLUSIVE,
        **details: Any,
    ) -> None:
        passed = passed if passed is None else bool(passed)
        self.checks.append(Check(name=name, passed=passed, sentence=sentence, details=details))
        if passed is False:
            self.failures.append((otherwise, sentence))

    def _held(self, sample: Sample) -> Sample:
        if not self.claim.instruments:
            return confounders.adjust(sample, self.claim.held)
        # It is the instrument that must be as good as random, so the terms are chosen for it.
        chosen = replace(sample, x=sample.others[self.claim.instruments[0]])
        return replace(confounders.adjust(chosen, self.claim.held), x=sample.x)

    def _structured(self, guess: bool) -> Sample:
        timed = not self.claim.randomised and not self.claim.event
        return allow_for_dependence(self.held, self.case.dataset, self.case.barred, guess, timed)

    def _find(self, sample: Sample, levels: tuple[float, float] | None = None) -> Finding:
        return Finding(self.case, sample, measure(sample, self.claim, levels))

    def _search(self) -> None:
        """Hold fixed the column that reverses the effect, else those that weaken or hide it."""
        start, barred = self.start, self.case.barred
        if not start.effect.known or (self.delay and start.p > self.alpha):
            return
        if start.sample.serial and not start.visible:  # any other series would move it a little
            return
        small = start.sample.thinned(confounders.SEARCH_ROWS)
        best = start.shape if small is start.sample else estimate(small)
        quick = estimate(small, straight=True) if best.sign or best.curved_p > ALPHA else best
        pool = confounders.candidates(small, barred)
        ranked = confounders.suspects(small, quick, pool)
        noise = small.span.freedom**-0.5
        strata = {column.name for column in checks.grouping_columns(small, pool)}
        turning = [s for s in ranked if s.name in strata and s.remaining < -noise]
        moving = [s for s in ranked if abs(s.remaining - quick.strength) > noise]
        if turning and quick.straight and quick.strength > noise:
            sample = confounders.adjust(start.sample, [turning[-1].name])
        elif best.p <= confounders.GONE:
            sample = confounders.search(start.sample, barred)
        elif moving:
            hiding = max(moving, key=lambda suspect: abs(suspect.remaining - quick.strength))
            sample = confounders.adjust(start.sample, [hiding.name])
        else:
            return
        self.sought = [name for name in sample.adjusted if name not in start.sample.adjusted]
        self.found = self._find(sample) if self.sought else start
        for name in dict.fromkeys([*self.sought, *(s.name for s in moving[:_MAX_SUSPECTS])]):
            self.questions.append(questions.came_before(name, self.claim.cause_key))

    def _check(self) -> None:
        found, rigor = self.found, self.case.rigor
        independent = "No order or clustering of the rows affects this pair."
        self.note("rows", True, " ".join(found.sample.structure.values()) or independent)
        for check in found.effect.checks:
            self.note(check.name, check.passed, check.sentence, **check.details)
        if not found.effect.known:
            impossible = np.isfinite(found.effect.value) and np.isfinite(found.effect.error)
            self.note("estimate", False, _IMPOSSIBLE if impossible else _NO_VARIATION)
            return
        if self.sought:
            self._weigh_sought()
        self._significance()
        if rigor == "basic" or (self.delay and self.failures):
            return
        if self.claim.named:
            self._stated_adjustment()
        elif not self.sought and self.start.visible:
            self.note("confounders", True, f"No other column changes how {self.pair} relate.")
        if not self.case.indirect:
            self._opposite_groups()
        if rigor == "decision" and not self.failures and not self.case.indirect:
            sample, shape = found.sample, found.shape
            made = [
                checks.stability(sample, shape, self.rng),
                checks.stability_in_time(sample, shape),
                checks.held_out_gain(sample, shape, self.rng),
            ]
            for check in made:
                self.note(
                    check.name, check.passed, check.sentence, Verdict.UNSTABLE, **check.details
                )
            if not self.claim.randomised:
                check = checks.hidden_confounder(sample, shape)
                self.note(check.name, check.passed, check.sentence, **check.details)

    def _significance(self) -> None:
        found, searched = self.found, self.case.searched
        allowing = f", allowing for a search of {searched:,} relationships" if searched > 1 else ""
        labels = ", allowing for every pair of labels" if found.effect.contrasts else ""
        chance = f"{wording.p_text(self.p)}{allowing or labels}"
        passed = self.p <= self.alpha
        sentence = f"By {found.effect.method}, {chance}."
        if found.ordinary:
            rivals, count = phantoms(found.sample, found.shape, self.rng)
            sentence = (
                f"{rivals} of {count} shuffled phantoms of {self.claim.cause_key} do as well as it "
                f"does in a regression. {sentence}"
            )
            # Shuffling knows no clusters, and weights the rows as a regression does.
            fair = not found.sample.clustered and found.effect.estimand != "att"
            if passed and fair and rivals > _PHANTOM_SHARE * count:
                doubt = f"{self._finding()} But {_ROW_WEIGHTS} {self._by_regression()}."
                self.failures.append((Verdict.INCONCLUSIVE, doubt))
                self.checks.append(Check(name="phantoms", passed=False, sentence=sentence))
                return
        name = "phantoms" if found.ordinary else "chance"
        self.checks.append(
            Check(name=name, passed=passed, sentence=sentence, details={"p": self.p})
        )
        if not passed:
            self.failures.append(self._no_effect(chance))

    def _by_regression(self) -> str:
        shape = self.found.shape
        return str(Effect(shape.effect, (shape.interval[1] - shape.effect) / 1.96))

    def _finding(self) -> str:
        return wording.finding(self.found.sample, self.found.effect, self.found.curved, self.delay)

    def _no_effect(self, chance: str) -> tuple[Verdict, str]:
        found, sample = self.found, self.found.sample
        held = [*sample.structure, *sample.adjusted]
        if not found.visible and not found.effect.sign:
            # Where a stated adjustment turns the sign, there may well be an effect the other way.
            open_ = self.claim.randomised or (
                self.claim.named and self._reverses(self.raw, _ONE_SIDED)
            )
            if held and not open_ and self.raw.visible and self._shrank(self.raw):
                return Verdict.CONFOUNDED, (
                    f"{self.pair} go together, but not beyond chance once {listed(held)} "
                    f"{'is' if len(held) == 1 else 'are'} allowed for."
                )
            if self._negligible():
                return Verdict.REFUTED, f"Any effect is small: {self._finding()}"
        return Verdict.INCONCLUSIVE, f"{self._finding()} Chance could explain that ({chance})."

    def _negligible(self) -> bool:
        """Whether the whole interval is small: a correlation below 0.1, or twice that in SDs."""
        x, y = self.found.sample.x, self.found.sample.y
        scale = 1.0 if self.claim.event else y.values.std()
        if y.levels:  # a rare event can double without much correlation
            scale = min(scale, y.values.mean(), 1 - y.values.mean())
        step = 0.5 if x.levels else x.values.std()
        widest = [max(-row["low"], row["high"]) for row in self.found.effect.contrasts]
        bound = max(*map(abs, self.found.effect.interval), *widest)
        ranks_differ = self.found.ordinary and self.found.shape.p <= ALPHA
        return bool(bound * step < MIN_EFFECT * scale and not ranks_differ)

    def _shrank(self, before: Finding) -> bool:
        """Whether adjustment took the association away, and not only the power to see it."""
        was, now = before.effect, self.found.effect
        # The slope between two drifting series is arbitrary, and that of a hump is nothing.
        if self.found.sample.serial or (before.curved and not was.sign):
            return self.found.shape.strength < before.shape.strength / 2
        moved = (was.value - now.value) * np.sign(was.value)
        return bool(moved > max(abs(was.value) / 4, now.error))

    def _reverses(self, before: Finding, errors: float = 1) -> bool:
        was, now = before.effect, self.found.effect
        clear = abs(was.value) > was.error and abs(now.value) > errors * now.error
        return bool(clear and was.value * now.value < 0 and (was.sign or not before.curved))

    def _weigh_sought(self) -> None:
        """Each column that was found may be a consequence, so both figures must agree."""
        start, found = self.start, self.found
        figures = wording.both_figures(start.effect, found.effect, self.sought)
        doubt = f"{figures} {wording.confounder_or_mediator(self.sought, self.claim.cause_key)}"
        if self._reverses(start) and (found.effect.sign or not start.effect.sign):
            turn = f"The sign reverses within {listed(self.sought)}."
            self.note("reversal", False, f"{turn} {doubt}", Verdict.CONFOUNDED)
            return
        # A noisy measure of a confounder leaves such a trace.
        trace = found.shape.strength < min(MIN_EFFECT, start.shape.strength / 3)
        trace &= found.curved or abs(found.effect.value) < abs(start.effect.value) / 3
        if self.p <= self.alpha and start.p > self.alpha:
            self.note("confounders", False, f"Only adjustment shows an effect. {doubt}")
        elif self.p <= self.alpha and trace:
            self.note("confounders", False, f"Adjustment leaves only a trace. {doubt}")
        else:
            self.note("confounders", self.p <= self.alpha or None, doubt)
            self.remarks.append(doubt)

    def _stated_adjustment(self) -> None:
        claim, found, held = self.claim, self.found, list(self.claim.held)
        sentence = "Nothing was adjusted for, as the design asks."
        if held and self.raw.effect.known and not self.case.indirect:
            sentence = wording.both_figures(self.raw.effect, found.effect, held)
            if self._reverses(self.raw):
                self.remarks.append(
                    f"Without {listed(held)} the sign reverses: {wording.size(self.raw.effect)}."
                )
        elif held:
            sentence = f"{listed(held)} {'is' if len(held) == 1 else 'are'} held fixed, as asked."
        self.note("confounders", not self.failures or None, sentence)
        if claim.randomised or self.case.indirect:
            return
        self._guessed_structure()
        small = found.sample.thinned(2 * confounders.SEARCH_ROWS)
        pool = confounders.candidates(small, self.case.barred)
        for suspect in confounders.suspects(small, estimate(small), pool)[:_MAX_SUSPECTS]:
            other = measure(confounders.adjust(small, [suspect.name]), claim, found.effect.levels)
            if other.known:
                self.sensitivity.append({"also_adjusted_for": suspect.name, **other.row()})
        sentence = "No other column is related to both."
        if self.sensitivity:
            most = max(self.sensitivity, key=lambda row: abs(row["effect"] - found.effect.value))
            sentence = (
                f"Of the other columns, adjusting also for {most['also_adjusted_for']} would move "
                f"the effect most, to {most['effect']:+.3g}; this does not bear on the verdict."
            )
        self.note("sensitivity", None, sentence)

    def _guessed_structure(self) -> None:
        """Groups or a time that nobody named leave a stated estimate alone, but may cast doubt."""
        stated, guessed = self.found, self._structured(guess=True)
        if guessed.structure == stated.sample.structure:
            return
        other = self._find(guessed, stated.effect.levels)
        if not other.effect.known or other.effect.covers(stated.effect.value):
            return
        names = [n for n, s in guessed.structure.items() if stated.sample.structure.get(n) != s]
        if (clock := self.case.dataset.time) in names and clock not in stated.sample.structure:
            self.questions.append(questions.time(str(clock)))
        sentence = (
            f"With {listed(names)} held fixed too, the effect would be "
            f"{wording.size(other.effect)}. Give groups= or time= to settle whether it should be."
        )
        agree = other.effect.sign == stated.effect.sign or other.curved or not stated.visible
        self.note("structure", None if agree else False, sentence)
        self.remarks += [sentence] * bool(agree)

    def _opposite_groups(self) -> None:
        sample = self.found.sample
        small = sample.thinned(confounders.SEARCH_ROWS)
        names = [*sample.adjusted]
        names += [] if self.claim.named else confounders.candidates(small, self.case.barred)
        groups = checks.grouping_columns(sample, names)
        if not groups or self.failures:
            return
        split = checks.opposite_groups(sample, self.found.shape, groups)
        sentence = split or "In no group does the effect clearly run the other way."
        self.note("reversal", not split, sentence, Verdict.UNSTABLE)


_NO_VARIATION = "Too little variation is left to measure an effect."
_IMPOSSIBLE = "The estimate is a change of more than 1 in a chance, so the design does not hold."
_ROW_WEIGHTS = "that rests on few of the rows: a plain regression gives"
