"""One hypothesis before the referee: the order of the checks, and the verdict that they give."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.core.records import Check, Review, Verdict
from workbench.core.text import listed
from workbench.tables import checks, confounders
from workbench.tables.claim import deciding_study
from workbench.tables.dataset import Dataset
from workbench.tables.dependence import ROW_ORDER, allow_for_dependence, delayed
from workbench.tables.estimate import ALPHA, Estimate, estimate, extreme_levels, phantom_p
from workbench.tables.parts import parts_of_outcome
from workbench.tables.relationships import MIN_EFFECT
from workbench.tables.sample import Sample, pair_sample

_DELAYS = (1, 2)
_DELAY_WEIGHT = 0.05
_MAX_SENSITIVITY = 8


@dataclass(frozen=True)
class Question:
    """`named` confounders are the user's and final. `suggested` ones only start the search."""

    cause: str
    effect: str
    named: tuple[str, ...] | None = None
    suggested: tuple[str, ...] = ()
    rigor: str = "standard"
    searched: int = 1
    """How many relationships the sweep tested to find this one."""
    rivals: int = 1
    """How many of them were candidates, and so could have come to be adjusted."""
    seed: int = 0


def judge(dataset: Dataset, question: Question) -> Review:
    """The verdict on a question, with every check that was made."""
    cause, effect = question.cause, question.effect
    dataset = dataset.measured(cause).measured(effect)
    for name in (cause, effect):
        if why := dataset.columns[name].unusable:
            return undecided(f"{name} cannot be tested ({why}).")
    if dataset.groups == cause:
        return undecided(
            f"{cause} names the groups of rows, so its effect cannot be told from all else that "
            "sets them apart. Give groups=False to test it as an ordinary column."
        )
    sample = pair_sample(dataset.columns, cause, effect, question.named or ())
    if sample is None:
        return undecided(f"Too few rows have differing values of {cause} and {effect}.")
    if dataset.columns[effect].nominal:  # the most affected of its labels was picked
        labels = len(dataset.columns[effect].levels)
        question = replace(question, searched=question.searched * labels)
    parts = parts_of_outcome(sample)
    parts.pop(dataset.time or "", None)
    review = _Trial(dataset, question, sample, parts).review()
    for steps in _DELAYS:
        if review.verdict == Verdict.SUPPORTED or not (earlier := delayed(sample, dataset, steps)):
            break
        later = _Trial(dataset, question, earlier, parts, steps).review()
        review = later if later.verdict == Verdict.SUPPORTED else review
    return review


def undecided(reason: str) -> Review:
    return Review(verdict=Verdict.INCONCLUSIVE, reason=reason)


class _Trial:
    def __init__(
        self,
        dataset: Dataset,
        question: Question,
        sample: Sample,
        parts: dict[str, str],
        delay: int = 0,
    ) -> None:
        self.question, self.parts, self.delay = question, parts, delay
        self.named = question.named is not None
        self.alpha = ALPHA * (_DELAY_WEIGHT if delay else 1)
        self.rng = np.random.default_rng(question.seed)
        self.pair = f"{question.cause} and {question.effect}"
        self.checks: list[Check] = []
        self.failures: list[tuple[Verdict, str]] = []
        self.sensitivity: list[dict[str, Any]] = []
        self.plain = sample
        held = confounders.adjust(sample, question.named or ())
        self.sample = allow_for_dependence(held, dataset, set(parts), self.named)
        self.levels = extreme_levels(self.sample) if sample.x.nominal else None
        self.raw, self.found = self._estimate(sample), self._estimate(self.sample)

    def review(self) -> Review:
        sentences = self.sample.structure.values()
        independent = "No order or clustering of the rows affects this pair."
        self._note("rows", True, " ".join(sentences) or independent)
        self._phantoms()
        if self.delay and self.failures:
            return self._verdict()
        if self.question.rigor != "basic":
            (self._named_adjustment if self.named else self._searched_adjustment)()
        if self.question.rigor == "decision" and not self.failures:
            sample, found = self.sample, self.found
            for check, verdict in (
                (checks.stability(sample, found, self.rng), Verdict.UNSTABLE),
                (checks.stability_in_time(sample, found), Verdict.UNSTABLE),
                (checks.held_out_gain(sample, found, self.rng), Verdict.UNSTABLE),
                (checks.hidden_confounder(sample, found), Verdict.INCONCLUSIVE),
            ):
                self._note(check.name, check.passed, check.sentence, verdict, **check.details)
        return self._verdict()

    def _estimate(self, sample: Sample) -> Estimate:
        return estimate(sample, self.levels)

    def _note(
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

    def _corrected(self, p: float) -> float:
        """The chance that the best of the whole search would do as well."""
        return float(-np.expm1(self.question.searched * np.log1p(-min(p, 1 - 1e-16))))

    def _phantoms(self) -> None:
        hopeless = self._corrected(self.found.p) > 2 * self.alpha
        p, rivals, count = phantom_p(self.sample, self.found, self.rng, few=hopeless)
        self.p = p = self._corrected(p)
        searched = self.question.searched
        allowing = f", allowing for a search of {searched:,} relationships" if searched > 1 else ""
        sentence = (
            f"{rivals} of {count} shuffled phantoms of {self.question.cause} do as well as it does "
            f"({_p(p)}{allowing})."
        )
        passed = p <= self.alpha
        self.checks.append(
            Check(name="phantoms", passed=passed, sentence=sentence, details={"p": p})
        )
        if passed:
            return
        held = [*self.sample.structure, *self.sample.adjusted]
        if self.sample.span.freedom < 5 or np.isnan(self.found.effect):
            failure = Verdict.INCONCLUSIVE, "Too little variation is left to measure an effect."
        elif held and self.raw.p <= ALPHA and self._shrank(self.raw):
            failure = (
                Verdict.CONFOUNDED,
                f"{self.pair} go together, but not beyond chance once {listed(held)} "
                f"{'is' if len(held) == 1 else 'are'} allowed for.",
            )
        elif self.found.strength + 2 / np.sqrt(self.sample.span.freedom) < MIN_EFFECT:
            failure = Verdict.REFUTED, f"Any correlation of {self.pair} is below {MIN_EFFECT}."
        else:
            failure = Verdict.INCONCLUSIVE, f"Chance could explain it: {sentence}"
        if ROW_ORDER in held and self.raw.p <= ALPHA:
            failure = failure[0], f"{failure[1]} {_SORTED}"
        self.failures.append(failure)

    def _shrank(self, before: Estimate) -> bool:
        """Whether adjustment took the association away, and not only the power to see it."""
        if before.straight and not np.isnan(self.found.effect):
            moved = (before.effect - self.found.effect) * np.sign(before.effect)
            return bool(moved > max(self.found.error, abs(before.effect) / 4))
        return self.found.strength < before.strength / 2

    def _change(self, before: Estimate) -> str:
        if before.straight:
            return f"the effect goes from {before.effect:+.3g} to {self.found.effect:+.3g}"
        return f"the correlation goes from {before.strength:.2f} to {self.found.strength:.2f}"

    def _named_adjustment(self) -> None:
        named = self.question.named or ()
        sentence = f"With {listed(named)} held fixed as you asked, {self._change(self.raw)}."
        self._note("confounders", not self.failures or None, sentence if named else _NONE_ASKED)
        groups = checks.grouping_columns(self.plain, named)
        reversal = checks.find_reversal(self.plain, self.raw, groups)
        turn = f"{self._reversed(reversal, self.raw)} {_STANDS}" if reversal else None
        self._reversal(groups, turn)
        small = self.sample.thinned(confounders.SEARCH_ROWS)
        pool = confounders.candidates(small, self.parts)
        for suspect in confounders.suspects(small, estimate(small), pool)[:_MAX_SENSITIVITY]:
            other = self._estimate(confounders.adjust(self.sample, [suspect.name]))
            row = {"effect": other.effect, "low": other.interval[0], "high": other.interval[1]}
            self.sensitivity.append({"also_adjusted_for": suspect.name, **row})
        sentence = "No other column is related to both."
        if self.sensitivity:
            most = max(self.sensitivity, key=lambda row: abs(row["effect"] - self.found.effect))
            sentence = (
                f"Of the other columns, adjusting also for {most['also_adjusted_for']} would move "
                f"the effect most, to {most['effect']:+.3g}; this does not bear on the verdict."
            )
        self._note("sensitivity", None, sentence)

    def _searched_adjustment(self) -> None:
        start, before = self.sample, self.found
        pool = confounders.candidates(start, self.parts)
        groups = checks.grouping_columns(start, pool)
        reversal = checks.find_reversal(start, before, groups)
        if reversal and not self.failures:
            self.sample = confounders.adjust(start, [reversal.column])
        elif not self.failures:
            self.sample = confounders.search(start, self.parts)
            suggested = [name for name in self.question.suggested if name in pool]
            unheld = [name for name in suggested if name not in self.sample.adjusted]
            if unheld and self._holds(self._estimate(self.sample), before):
                self.sample = confounders.adjust(self.sample, unheld)
        elif before.p > ALPHA and self.failures[0][0] != Verdict.CONFOUNDED:
            self._masked(pool)
            return
        else:
            self._note("confounders", None, "None were sought, as there is no effect to explain.")
            return
        self.found = self._estimate(self.sample)
        held = self.sample.adjusted
        if reversal:
            self._note("reversal", False, self._reversed(reversal, before), Verdict.CONFOUNDED)
        if not held:
            self._note("confounders", True, f"No other column is related to both {self.pair}.")
        else:
            self.p = max(self.p, min(self.found.p * self.question.rivals, 1.0))
            holds = self._holds(self.found, before)
            sentence = (
                f"With {listed(held)} held fixed, {self._change(before)} ({_p(self.found.p)})"
            )
            if not holds:
                sentence += f"; data cannot tell whether {_either(held)} a confounder or a mediator"
            verdict = Verdict.CONFOUNDED if self._shrank(before) else Verdict.INCONCLUSIVE
            self._note("confounders", holds, f"{sentence}.", verdict)
            if holds and abs(before.effect - self.found.effect) > self.found.error:
                self._note(
                    "mediators",
                    None,
                    f"Data cannot tell whether {_either(held)} a confounder or a mediator; past a "
                    f"mediator, the total effect would be nearer {before.effect:+.3g}.",
                )
        if not reversal and not self.failures:
            self._reversal(checks.grouping_columns(self.sample, pool), None)

    def _holds(self, found: Estimate, before: Estimate) -> bool:
        """Still beyond chance, in the same direction, and more than a noisy measure would leave."""
        turned = found.sign * before.sign < 0
        trace = found.strength < min(MIN_EFFECT, before.strength / 3)
        return found.p * self.question.rivals <= self.alpha and not turned and not trace

    def _masked(self, pool: list[str]) -> None:
        """An effect that shows only after adjustment may be real, or made by a collider."""
        small = self.sample.thinned(confounders.SEARCH_ROWS)
        ranked = confounders.suspects(small, estimate(small), pool)
        sentence = "No other column hides an effect."
        if ranked:
            other = self._estimate(confounders.adjust(self.sample, [ranked[-1].name]))
            if other.p * len(pool) <= ALPHA:
                sentence = (
                    f"An effect of {other.effect:+.3g} appears with {ranked[-1].name} held fixed; "
                    "if that is a confounder, and not a result of both, name it in confounders=."
                )
                self.failures[0] = Verdict.INCONCLUSIVE, sentence
        self._note("confounders", None, sentence)

    def _reversed(self, reversal: checks.Reversal, before: Estimate) -> str:
        return (
            f"The effect turns from {before.effect:+.3g} to {reversal.within.effect:+.3g} within "
            f"{reversal.column}."
        )

    def _reversal(self, groups: list[Any], explained: str | None) -> None:
        current = [self.sample.others[c.name] for c in groups if c.name in self.sample.others]
        if not self.failures and (
            split := checks.opposite_groups(self.sample, self.found, current)
        ):
            self._note("reversal", False, split, Verdict.UNSTABLE)
        elif groups:
            self._note("reversal", True, explained or "The sign does not reverse within groups.")
        else:
            self._note("reversal", None, "There are no groups to compare the sign within.")

    def _verdict(self) -> Review:
        found, question, sample = self.found, self.question, self.sample
        cause, effect = question.cause, question.effect
        barred = [f"{name} ({why})" for name, why in self.parts.items() if name != cause]
        if barred and not self.named and question.rigor != "basic":
            self._note("outcome_parts", None, f"Never adjusted for: {listed(barred)}.")
        intervention = deciding_study(cause, effect)
        verdict, reason = self.failures[0] if self.failures else (Verdict.SUPPORTED, "")
        if not self.failures:
            held = [*sample.structure, *sample.adjusted]
            reason = (
                f"{self._finding()}{f', allowing for {listed(held)}' if held else ''}. "
                + self._beyond_certainty()
                + (f"{effect} is computed from {cause}. " if cause in self.parts else "")
                + ("No confounders were sought. " if question.rigor == "basic" else "")
                + "Observation cannot rule out a hidden common cause"
                + ("" if self.delay else " or the reverse direction")
                + f": to settle it, {intervention}."
            )
        details = {
            "effect": found.effect,
            "interval": found.interval,
            "unadjusted_effect": self.raw.effect,
            "contrast": found.contrast,
            "shape": found.shape.name,
            "p": self.p,
            "n": sample.rows,
            "delay": self.delay,
            "adjusted_for": sample.adjusted,
            "rows_depend_on": list(sample.structure),
            "sensitivity": self.sensitivity,
            "intervention": intervention,
            "rigor": question.rigor,
        }
        return Review(verdict=verdict, reason=reason, checks=tuple(self.checks), details=details)

    def _finding(self) -> str:
        found, y = self.found, self.sample.y
        outcome = f"the chance that {y.name} is {y.levels[1]}" if y.levels else y.name
        when = f" {self.delay} step{'s' * (self.delay > 1)} later" if self.delay else ""
        limit = 1 if y.levels and self.sample.x.levels else np.inf
        effect, low, high = np.clip([found.effect, *found.interval], -limit, limit)
        size = f"{effect:+.3g} ({low:.3g} to {high:.3g})"
        if found.shape.name == "curved":
            return f"{outcome}{when} follows a curve in {self.sample.x.name}, of mean slope {size}"
        return f"{found.contrast} goes with {size} in {outcome}{when}"

    def _beyond_certainty(self) -> str:
        """A straight line knows no bounds, but a chance does."""
        if not self.sample.y.levels or max(map(abs, self.found.interval)) <= 1 + 1e-9:
            return ""
        if self.sample.x.levels:
            return "A chance cannot change by more than 1, so the linear fit is cut off there. "
        return "A chance cannot change by more than 1, so that rate holds for part of a unit. "


_NONE_ASKED = "Nothing was adjusted for, as you asked."
_SORTED = "If the rows were merely sorted, and are not in order of time, give time=False."
_STANDS = "The effect within groups is the one reported."


def _p(p: float) -> str:
    return "p < 0.0001" if p < 1e-4 else f"p = {p:.2g}"


def _either(names: tuple[str, ...]) -> str:
    return f"{names[0]} is" if len(names) == 1 else "each is"
