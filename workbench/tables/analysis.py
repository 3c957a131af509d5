"""One claim on one sample: the order of the checks, and the verdict that they give."""

from dataclasses import replace
from typing import Any

import numpy as np

from workbench.core.records import Check, Verdict
from workbench.core.text import listed
from workbench.tables import questions, wording
from workbench.tables.adjustment import confounders
from workbench.tables.adjustment.groups import with_groups
from workbench.tables.adjustment.series import with_time
from workbench.tables.checks import robustness
from workbench.tables.checks.permutation import permute
from workbench.tables.claim import Question
from workbench.tables.estimate import Estimate, Specification
from workbench.tables.estimators.choice import measure
from workbench.tables.estimators.effect import ALPHA, Levels
from workbench.tables.estimators.shape import fit_shape
from workbench.tables.estimators.staggered import net_of_panel
from workbench.tables.relationships import MIN_EFFECT
from workbench.tables.sample import Sample

_DELAY_WEIGHT = 0.05
_RANDOMISED_PERMUTATIONS = 999, 0.064
"""How many to draw, and the share that may do as well: 5% and two errors of the draw."""
_OBSERVED_PERMUTATIONS = 199, 0.15
"""Without randomisation they are only a rough check on the interval."""
_ONE_SIDED = 1.645
_MAX_SUSPECTS = 8
_SHRUNK, _TRACE = 1 / 4, 1 / 3
"""The share of an effect that adjustment must take to explain it, and may leave as a trace."""


class Analysis:
    """Runs the checks. Its `failures` are verdicts with their reasons, of which the first holds."""

    def __init__(self, spec: Specification, sample: Sample, delay: int = 0) -> None:
        claim = spec.claim
        self.spec, self.claim, self.delay, self.plain = spec, claim, delay, sample
        self.alpha = ALPHA * (_DELAY_WEIGHT if delay else 1)
        self.rng = np.random.default_rng(spec.seed)
        self.pair = f"{claim.cause_key} and {claim.effect_key}"
        self.checks: list[Check] = []
        self.failures: list[tuple[Verdict, str]] = []
        self.remarks: list[str] = []
        self.questions: list[Question] = []
        self.sensitivity: list[dict[str, Any]] = []
        self.sought: list[str] = []
        self.start = self.found = self._find(self._structured(guess=not claim.named))
        if spec.rigor != "basic" and not claim.named:
            self._search()
        levels = self.found.effect.levels
        if self.found is not self.start and sample.x.nominal:
            self.start = self._find(self.start.sample, levels)
        self.raw = self._unadjusted(levels)
        self._check()
        self._await_order()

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
        first: bool = False,
    ) -> None:
        passed = passed if passed is None else bool(passed)
        self.add(Check(name=name, passed=passed, sentence=sentence), otherwise, first)

    def add(
        self, check: Check, otherwise: Verdict = Verdict.INCONCLUSIVE, first: bool = False
    ) -> None:
        """Record a check. A failure that is put `first` gives the verdict, whatever else failed."""
        self.checks.append(check)
        if check.passed is False:
            self.failures.insert(0 if first else len(self.failures), (otherwise, check.sentence))

    def _structured(self, guess: bool) -> Sample:
        """The rows with their groups, then what the claim holds fixed, then their time."""
        claim, dataset = self.claim, self.spec.dataset
        sample = with_groups(self.plain, dataset, claim, self.spec.barred, absorb=guess)
        # It is an instrument that must be as good as random, so the terms are chosen for it.
        chosen = sample.others[claim.instruments[0]] if claim.instruments else sample.x
        # Chance leaves no confounding for curves to remove, and to choose them would bias a test.
        lines_only = bool(claim.randomised) and not claim.direct
        held = confounders.adjust(replace(sample, x=chosen), claim.held, lines_only)
        held = replace(held, x=sample.x)
        timed = dataset.given_time or not (claim.randomised or claim.flag)
        return with_time(held, dataset, guess) if timed else held

    def _unadjusted(self, levels: Levels) -> Estimate:
        """The bare comparison. Where the cause went to whole clusters, it still counts those."""
        start, sample = self.start.sample, self.plain
        same_rows = start.rows == sample.rows and not start.serial
        whole = same_rows and start.assignment.units is not None
        if not self.spec.indirect and start.span.size == 1 and (whole or not start.structure):
            return self.start
        if whole:
            sample = replace(sample, assignment=replace(start.assignment, blocks=None))
        claim = self.claim.model_copy(update={"instruments": (), "front_door": ()})
        return Estimate(replace(self.spec, claim=claim), sample, measure(sample, claim, levels))

    def _find(self, sample: Sample, levels: Levels = None) -> Estimate:
        return Estimate(self.spec, sample, measure(sample, self.claim, levels))

    def _search(self) -> None:
        """Hold fixed the column that reverses the effect, else those that weaken or hide it."""
        start, barred = self.start, self.spec.barred
        if not start.effect.known or (self.delay and start.p > self.alpha):
            return
        if start.sample.serial and not start.visible:  # any other series would move it a little
            return
        small = start.sample.thinned(confounders.SEARCH_ROWS)
        best = start.shape if small is start.sample else fit_shape(small)
        quick = fit_shape(small, straight=True) if best.sloped or best.curved_p > ALPHA else best
        pool = confounders.candidates(small, barred)
        ranked = confounders.suspects(small, quick, pool)
        noise = small.span.freedom**-0.5
        strata = {column.name for column in robustness.grouping_columns(small, pool)}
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
        found, rigor = self.found, self.spec.rigor
        independent = "No order or clustering of the rows affects this pair."
        self.note("rows", True, " ".join(found.sample.structure.values()) or independent)
        for check in found.effect.checks:
            self.add(check)
        if not found.effect.known:
            impossible = np.isfinite(found.effect.value) and np.isfinite(found.effect.error)
            uncounted = np.isfinite(found.effect.value) and not impossible
            why = _IMPOSSIBLE if impossible else _TOO_FEW_UNITS if uncounted else _NO_VARIATION
            self.note("estimate", False, why)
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
        if not (self.spec.indirect or self.failures) and found.sample.since_start is None:
            self._opposite_groups()
        if rigor == "decision" and not self.failures and not self.spec.indirect:
            self._robustness()

    def _robustness(self) -> None:
        sample = self.found.sample
        if sample.since_start is not None:
            sample = net_of_panel(sample)
        shape = self.found.shape if sample is self.found.sample else fit_shape(sample)
        self.add(robustness.stability(sample, shape, self.rng), Verdict.UNSTABLE)
        self.add(robustness.stability_in_time(sample, shape), Verdict.UNSTABLE)
        self.add(robustness.held_out_gain(sample, shape, self.rng), Verdict.UNSTABLE)
        if not self.claim.randomised:
            self.add(robustness.hidden_confounder(sample, shape))

    def _significance(self) -> None:
        found, searched = self.found, self.spec.searched
        allowing = f", allowing for a search of {searched:,} relationships" if searched > 1 else ""
        labels = ", allowing for every pair of labels" if found.effect.contrasts else ""
        chance = f"{wording.p_text(self.p)}{allowing or labels}"
        passed = self.p <= self.alpha
        sentence = f"By {found.effect.method}, {chance}."
        randomised = self.claim.randomised and not self.spec.indirect
        count, allowed = _RANDOMISED_PERMUTATIONS if randomised else _OBSERVED_PERMUTATIONS
        permuted = None
        if (randomised or found.ordinary) and not found.curved:
            permuted = permute(found.sample, self.claim, found.effect.levels, count, self.rng)
        details = {"p": self.p}
        failure = None if passed else self._no_effect(chance)
        if permuted:
            units = "rows" if permuted.units == found.sample.rows else "units"
            outcome = (
                f"{permuted.rivals} of {count} permutations of {self.claim.cause_key} among the "
                f"{permuted.units:,} {units} do as well as it does"
            )
            sentence, details["permutation_p"] = f"{outcome}. {sentence}", permuted.p
            # A permutation weights the rows as a plain regression does.
            if passed and permuted.p > allowed and (randomised or found.effect.estimand != "att"):
                failure = Verdict.INCONCLUSIVE, f"{self._finding()} But {outcome}."
        name = "phantoms" if permuted or found.ordinary else "chance"
        self.checks.append(Check(name=name, passed=not failure, sentence=sentence, details=details))
        if failure:
            self.failures.append(failure)

    def _finding(self) -> str:
        return wording.finding(self.found.sample, self.found.effect, self.found.curved, self.delay)

    def _no_effect(self, chance: str) -> tuple[Verdict, str]:
        found, sample = self.found, self.found.sample
        held = [*sample.structure, *sample.adjusted]
        if not found.visible and not found.effect.sign:
            # Where a stated adjustment turns the sign, there may well be an effect the other way.
            turned = self.claim.named and self._reverses(self.raw, _ONE_SIDED)
            # Nothing confounds a randomised cause, and a mediator does not confound.
            could_be = held and not (self.claim.randomised or self.claim.direct or turned)
            if could_be and self.raw.visible and self._shrank(self.raw):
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
        scale = 1.0 if self.found.effect.logged else y.values.std()
        if y.levels:  # a rare event can double without much correlation
            scale = min(scale, y.values.mean(), 1 - y.values.mean())
        step = 0.5 if x.levels else x.values.std()
        widest = [max(-row["low"], row["high"]) for row in self.found.effect.contrasts]
        bound = max(*map(abs, self.found.effect.interval), *widest)
        ranks_differ = self.found.ordinary and self.found.shape.p <= ALPHA
        return bool(bound * step < MIN_EFFECT * scale and not ranks_differ)

    def _shrank(self, before: Estimate) -> bool:
        """Whether adjustment took the association away, and not only the power to see it."""
        was, now = before.effect, self.found.effect
        # The slope between two drifting series is arbitrary, and that of a hump is nothing.
        if self.found.sample.serial or (before.curved and not was.sign):
            return self.found.shape.strength < before.shape.strength / 2
        moved = (was.value - now.value) * np.sign(was.value)
        return bool(moved > max(_SHRUNK * abs(was.value), now.error))

    def _reverses(self, before: Estimate, errors: float = 1) -> bool:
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
        trace = found.shape.strength < min(MIN_EFFECT, _TRACE * start.shape.strength)
        trace &= found.curved or abs(found.effect.value) < _TRACE * abs(start.effect.value)
        if self.p <= self.alpha and start.p > self.alpha:
            self.note("confounders", False, f"Only adjustment shows an effect. {doubt}")
        elif self.p <= self.alpha and trace:
            self.note("confounders", False, f"Adjustment leaves only a trace. {doubt}")
        else:
            self.note("confounders", self.p <= self.alpha or None, doubt)
            self.remarks.append(doubt)

    def _await_order(self) -> None:
        """A column that is only known to precede the effect cannot yet be called a confounder."""
        unplaced = [name for name in self.sought if name in self.claim.before_effect]
        if unplaced and self.failures and self.failures[0][0] == Verdict.CONFOUNDED:
            sentence = (
                f"{listed(unplaced)} came before {self.claim.effect_key}, and may carry the effect."
            )
            self.failures[0] = (Verdict.INCONCLUSIVE, sentence)

    def _stated_adjustment(self) -> None:
        claim, found, held = self.claim, self.found, list(self.claim.held)
        sentence = "Nothing was adjusted for, as the design asks."
        if held and self.raw.effect.known and not self.spec.indirect:
            sentence = wording.both_figures(self.raw.effect, found.effect, held)
            if self._reverses(self.raw):
                self.remarks.append(
                    f"Without {listed(held)} the sign reverses: {wording.size(self.raw.effect)}."
                )
        elif held:
            sentence = f"{listed(held)} {'is' if len(held) == 1 else 'are'} held fixed, as asked."
        self.note("confounders", not self.failures or None, sentence)
        if claim.randomised or self.spec.indirect:
            return
        self._guessed_structure()
        small = found.sample.thinned(2 * confounders.SEARCH_ROWS)
        pool = confounders.candidates(small, self.spec.barred)
        for suspect in confounders.suspects(small, fit_shape(small), pool)[:_MAX_SUSPECTS]:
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
        if (clock := self.spec.dataset.time) in names and clock not in stated.sample.structure:
            self.questions.append(questions.time(str(clock)))
        sentence = (
            f"With {listed(names)} held fixed too, the effect would be "
            f"{wording.size(other.effect)}. Give groups= or time= to settle whether it should be."
        )
        agree = other.effect.sign == stated.effect.sign or other.curved or not stated.visible
        self.note("structure", None if agree else False, sentence)
        if agree:
            self.remarks.append(sentence)

    def _opposite_groups(self) -> None:
        sample = self.found.sample.by_unit()
        small = sample.thinned(confounders.SEARCH_ROWS)
        names = [*sample.adjusted]
        if not self.claim.named:
            names += confounders.candidates(small, self.spec.barred)
        groups = robustness.grouping_columns(sample, names)
        if not groups:
            return
        shape = self.found.shape if sample is self.found.sample else fit_shape(sample)
        split = robustness.opposite_groups(sample, shape, groups)
        sentence = split or "In no group does the effect clearly run the other way."
        self.note("reversal", not split, sentence, Verdict.UNSTABLE)


_NO_VARIATION = "Too little variation is left to measure an effect."
_TOO_FEW_UNITS = "Too few groups were given the cause to tell its effect from their own."
_IMPOSSIBLE = "The estimate is a change of more than 1 in a chance, so the design does not hold."
