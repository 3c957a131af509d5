"""Puts a locked objective to the test, and reaches the verdict."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from workbench.core.errors import InputError, require_choice
from workbench.core.progress import track
from workbench.core.records import Check, Verdict
from workbench.objectives import catalogue, thresholds
from workbench.objectives.catalogue import EQUAL, GREATER, LESS, MEASURES, label
from workbench.objectives.claim import Criterion, Metric, Objective
from workbench.objectives.evaluate.outcome import Difference, Outcome, Score
from workbench.objectives.evaluate.scoring import Interval, Resampling, Scorer, Scoring
from workbench.objectives.evaluate.training import (
    Predictions,
    Split,
    Trainer,
    belongs_to,
    family,
    split_rows,
    usable_features,
)
from workbench.objectives.profiling.forecasts import earlier_values
from workbench.objectives.profiling.report import DataReport, Reliance
from workbench.objectives.profiling.task import Task

EQUAL_WITHIN = 0.01
_MODEL = "model"
_FEWEST_ROWS = 30
_FEWEST_CASES = 5


def evaluate(
    objective: Objective,
    task: Task,
    report: DataReport,
    estimator: Any = None,
    baselines: Mapping[str, Any] | None = None,
    scorers: Mapping[str, Scorer] | None = None,
    prepare: bool | None = None,
) -> Outcome:
    """Run the estimator and the baselines on the same folds, and judge by the locked criteria."""
    plan, classify = objective.evaluation, bool(task.y.levels)
    seed, features = plan.random_state, usable_features(objective, task, report)
    repeated = pd.Series(task.row_keys()).duplicated().to_numpy() & objective.drop_duplicates
    splits, units = split_rows(plan, task, np.flatnonzero(task.y.present & ~repeated))
    if classify and any(np.ptp(task.y.values[train]) == 0 for train, _ in splits):
        raise InputError(
            f"Split as {plan}, some training rows are all of one class. Collect more of the rare "
            "class, or change the method."
        )
    models = _models(objective, classify, estimator, baselines or {})
    trainer = Trainer(task, features, seed)
    predicted = {
        name: _joined(
            [trainer.predict(model, split, own) for split in track(splits, f"Fitting {name}")]
        )
        for name, model in models.items()
        for own in [prepare if name == _MODEL else None]
    }
    if plan.timed and units is not None:
        predicted |= dict(_naive(objective, task, report, splits, units))
    positive = thresholds.positive_class(report, objective.positive_class)
    code = task.y.levels.index(positive) if positive else None
    scoring = Scoring(trainer.classes if classify else None, code, scorers or {})
    replicates = Resampling(task.y.values, splits, units, classify, seed, plan.timed)
    wanted = [m.name for m in objective.metrics] + [c.metric for c in objective.falsification]
    fitting = [n for n in wanted if n not in MEASURES or MEASURES[n].task == task.kind]
    measured = {
        (name, who): values
        for name in dict.fromkeys(fitting)
        for who, guesses in predicted.items()
        if scoring.can_score(name, guesses)
        and np.isfinite((values := replicates.measure(scoring, name, guesses))[0])
    }
    estimates = {
        n: _bounded(n, replicates.estimate(v)) for (n, who), v in measured.items() if who == _MODEL
    }
    scores = [
        _score(metric, estimates[metric.name], _chance(metric.name, task, report, positive))
        for metric in objective.metrics
        if metric.name in estimates
    ]
    differences = [d for n in estimates for d in _differences(objective, n, measured, replicates)]
    criteria = [_criterion(c, objective, estimates, differences) for c in objective.falsification]
    bars = [_bar(metric, scores) for metric in objective.metrics]
    verdict, reason = _verdict(objective, criteria, bars)
    if verdict == Verdict.SUPPORTED:
        verdict, reason = _against_naive(objective, differences, reason)
    rarest = np.sum(replicates.truth == code) if code is not None else _FEWEST_CASES
    if len(replicates.truth) < _FEWEST_ROWS or rarest < _FEWEST_CASES:
        verdict = Verdict.INCONCLUSIVE
        reason = (
            f"The intervals cannot be trusted with under {_FEWEST_ROWS} test rows, or under "
            f"{_FEWEST_CASES} of the class of interest."
        )
    if objective.estimator and not belongs_to(models[_MODEL], objective.estimator):
        named = catalogue.ESTIMATORS.get(objective.estimator, objective.estimator)
        tested = catalogue.ESTIMATORS.get(estimator) if isinstance(estimator, str) else None
        reason += (
            f" The objective names {named}, but {tested or type(models[_MODEL]).__name__} was "
            f"tested, so this verdict says nothing of {named}."
        )
    asked, main, reliance = thresholds.open_question(objective, report), objective.main_metric, None
    if asked and main and asked.column in features and main.name in estimates:
        rest = [name for name in features if name not in asked.columns]
        with suppress(InputError):  # a user's own pipeline may ask for the column by name
            model = models[_MODEL] if rest else family(catalogue.MAJORITY, classify, seed)
            blind = Trainer(task, rest or features, seed)
            steps = track(splits, f"Fitting without {asked.column}")
            guesses = _joined([blind.predict(model, split, prepare) for split in steps])
            reliance = Reliance(
                column=asked.column,
                partner=asked.partner if asked.partner in features else "",
                metric=main.name,
                score=estimates[main.name][0],
                without=replicates.measure(scoring, main.name, guesses)[0],
            )
        reliance = reliance if reliance and np.isfinite(reliance.without) else None
        shown = reliance.scores() if reliance else f"in a quick linear fit, {asked.scores()}"
        reason += (
            f" The scores hold only if {asked.column} is known before the prediction: {shown}."
        )
    weight = sum(score.weight for score in scores)
    notes = [
        f"{b.name} was not run: it needs a time split, and a season its number of steps."
        if b.type in catalogue.NAIVE
        else f"{b.name} was not run: give its estimator in baselines=."
        for b in objective.baselines
        if b.name not in predicted and b.value is None
    ]
    if positive:
        notes.append(f"Precision, recall and the like are about the class {positive}.")
    if repeated.any():
        notes.append(f"{repeated.sum():,} duplicate rows were left out.")
    return Outcome(
        verdict=verdict,
        reason=reason,
        checks=(*criteria, *bars),
        estimator=" ".join(repr(models[_MODEL]).split())[:300],
        scores=tuple(scores),
        differences=tuple(differences),
        composite=sum(s.weight * s.scaled for s in scores) / weight if weight else None,
        features=tuple(features),
        left_out=tuple(n for n in task.columns if n not in features and n != task.target),
        rows=len(replicates.truth),
        notes=tuple(notes),
        reliance=reliance,
    )


def _models(
    objective: Objective, classify: bool, estimator: Any, given: Mapping[str, Any]
) -> dict[str, Any]:
    own = [baseline.name for baseline in objective.baselines if baseline.type == catalogue.OWN]
    for name in given:  # a baseline is part of what was locked, so none can be slipped in
        require_choice("baseline of type own", name, own)
    models = {
        _MODEL: (objective.estimator or "gradient_boosting") if estimator is None else estimator
    }
    for baseline in objective.baselines:
        guesses = baseline.type in (catalogue.MAJORITY, catalogue.RANDOM)
        if baseline.name in given and (baseline.estimator or baseline.value is not None):
            raise InputError(f"The objective already fixes {baseline.name}. Edit it there.")
        if baseline.name in given:
            models[baseline.name] = given[baseline.name]
        elif baseline.value is None and (guesses or baseline.estimator):
            models[baseline.name] = baseline.type if guesses else baseline.estimator
    seed = objective.evaluation.random_state
    return {n: family(m, classify, seed) if isinstance(m, str) else m for n, m in models.items()}


def _naive(
    objective: Objective, task: Task, report: DataReport, splits: list[Split], clock: Any
) -> Iterator[tuple[str, Predictions]]:
    for baseline in objective.baselines:
        stated = re.search(r"\d{1,6}", baseline.name)  # the name is locked, and the report is not
        season = int(stated[0]) if stated else report.season
        steps = {catalogue.LAST_VALUE: 1, catalogue.SEASONAL: season}.get(baseline.type)
        if steps and baseline.value is None:
            earlier, y, folds = earlier_values(task, clock, steps), task.y.values, []
            for train, test in splits:
                usual = (
                    np.bincount(y[train].astype(int)).argmax() if task.y.levels else y[train].mean()
                )
                values = np.nan_to_num(earlier[test], nan=float(usual))
                folds.append(Predictions(values.astype(int) if task.y.levels else values))
            yield baseline.name, _joined(folds)


def _against_naive(
    objective: Objective, differences: list[Difference], reason: str
) -> tuple[Verdict, str]:
    """A forecast that is no better than repeating the past is not borne out."""
    naive = {b.name for b in objective.baselines if b.type in catalogue.NAIVE}
    main = objective.main_metric.name if objective.main_metric else ""
    gains = [d for d in differences if d.baseline in naive and d.metric == main and d.low <= 0]
    if not gains:
        return Verdict.SUPPORTED, reason
    least = min(gains, key=lambda difference: difference.gain)
    interval = f"{least.gain:.3g} ({least.low:.3g} to {least.high:.3g})"
    told = f"{least.baseline}: the gain in {label(main)} is {interval}."
    if least.gain <= 0:
        return Verdict.INCONCLUSIVE, f"It meets its thresholds, but does no better than {told}"
    return Verdict.SUPPORTED, f"{reason} It is not shown to beat {told}"


def _joined(folds: list[Predictions]) -> Predictions:
    scores = [fold.scores for fold in folds if fold.scores is not None]
    values = np.concatenate([fold.values for fold in folds])
    return Predictions(values, np.concatenate(scores) if scores else None, folds[0].calibrated)


def _chance(name: str, task: Task, report: DataReport, positive: str) -> float | None:
    if name != "mape":
        return thresholds.chance(name, report, positive)
    y = task.y.values[task.y.present]
    return float(np.mean(np.abs(y - y.mean()) / np.maximum(np.abs(y), np.finfo(float).eps)))


def _bounded(name: str, estimate: Interval) -> Interval:
    if name not in MEASURES:
        return estimate
    floor, ceiling = sorted((MEASURES[name].best, MEASURES[name].worst))
    return estimate[0], max(estimate[1], floor), min(estimate[2], ceiling)


def _sign(name: str, objective: Objective) -> int:
    """1 if more is better, and -1 if less is."""
    known = MEASURES.get(name) or objective.metric(name)
    return -1 if known and known.comparison == LESS else 1


def _score(metric: Metric, estimate: Interval, chance: float | None) -> Score:
    (value, low, high), bar, measure = estimate, metric.threshold, MEASURES.get(metric.name)
    span, scaled, met = None, 0.0, None
    if measure and chance is not None:
        span = measure.best - chance
        scaled = (value - chance) / span
    if bar is not None:
        ahead = (value - bar) * (1 if metric.comparison == GREATER else -1)
        met = ahead > 0 or bool(measure and value == bar == measure.best)
        if metric.comparison == EQUAL:
            met = abs(ahead) <= EQUAL_WITHIN * (abs(bar) or 1)
            scaled = 1 - abs(ahead) / (abs(span or bar) or 1)
        elif span is None:  # its scale is unknown, so the threshold stands for one half
            scaled = 0.5 + 0.5 * ahead / (abs(value) + abs(bar) or 1)
    counted = span is not None or bar is not None
    return Score(
        metric=metric.name,
        value=value,
        low=low,
        high=high,
        threshold=bar,
        met=met,
        weight=metric.weight if counted else 0.0,
        scaled=max(scaled, -1.0),
    )


def _differences(
    objective: Objective, name: str, measured: dict[tuple[str, str], Any], replicates: Resampling
) -> Iterator[Difference]:
    ours = measured[name, _MODEL]
    for baseline in objective.baselines:
        theirs = measured.get((name, baseline.name))
        paired = theirs is not None
        if theirs is None and baseline.metric == name and baseline.value is not None:
            theirs = np.full(len(ours), baseline.value)
        if theirs is not None and len(theirs) == len(ours):
            gain, low, high = replicates.estimate(_sign(name, objective) * (ours - theirs))
            yield Difference(
                metric=name,
                baseline=baseline.name,
                baseline_value=float(theirs[0]),
                gain=gain,
                low=low,
                high=high,
                paired=paired,
            )


def _criterion(
    criterion: Criterion,
    objective: Objective,
    estimates: dict[str, Interval],
    differences: list[Difference],
) -> Check:
    """Passed if the whole interval is clear of the criterion, failed if it all lies within."""
    name, bar, sign = criterion.metric, criterion.threshold, _sign(criterion.metric, objective)
    found = estimates.get(name)
    if criterion.baseline:
        gains = (d for d in differences if (d.metric, d.baseline) == (name, criterion.baseline))
        found, sign = next(((d.gain, d.low, d.high) for d in gains), None), 1
    if bar is None or found is None:
        why = "is for you to judge" if bar is None or not name else "could not be measured"
        return Check(name="criterion", passed=None, sentence=f"“{criterion}” {why}.")
    value, low, high = found
    worst, best = sorted((sign * (low - bar), sign * (high - bar)))
    passed = True if worst > 0 else False if best <= 0 else None
    ending = {True: "so it is not", False: "so it is", None: "which is too close to call"}[passed]
    what = "gain" if criterion.baseline else "score"
    sentence = (
        f"The idea is wrong if {criterion.condition}. The {what}"
        f" is {value:.3g} ({low:.3g} to {high:.3g}), {ending}."
    )
    return Check(name="criterion", passed=passed, sentence=sentence)


def _bar(metric: Metric, scores: list[Score]) -> Check:
    score = next((score for score in scores if score.metric == metric.name), None)
    if score is None:
        need = "an estimator that gives probabilities" if metric.name in MEASURES else "scorers="
        sentence = f"{label(metric.name)} could not be measured. It needs {need}."
        return Check(name="threshold", passed=None, sentence=sentence)
    sentence = f"{metric.bar}: {score.value:.3g} ({score.low:.3g} to {score.high:.3g})"
    close = score.threshold is not None and score.low < score.threshold < score.high
    if score.met is not None:
        sentence += ", met" if score.met else ", missed"
        sentence += ", within the noise" if close else ""
    return Check(
        name="threshold", passed=score.met, sentence=f"{sentence}.", details={"close": close}
    )


def _verdict(objective: Objective, criteria: list[Check], bars: list[Check]) -> tuple[Verdict, str]:
    if failed := [check.sentence for check in criteria if check.passed is False]:
        return Verdict.REFUTED, " ".join(failed)
    stated = zip(objective.falsification, criteria, strict=True)
    tests = [check for c, check in stated if c.metric and c.threshold is not None]
    bars = [b for m, b in zip(objective.metrics, bars, strict=True) if m.threshold is not None]
    if not tests or not bars:
        return Verdict.INCONCLUSIVE, "A verdict needs a threshold and a criterion to measure."
    if doubts := [check.sentence for check in (*tests, *bars) if not check.passed]:
        return Verdict.INCONCLUSIVE, f"Neither refuted nor borne out. {' '.join(doubts)}"
    reason = "Every threshold is met, and every measurable criterion is clearly survived."
    if any(check.details["close"] for check in bars):
        reason += " A threshold lies within its interval, though, so new data could miss it."
    if len(tests) < len(criteria):
        reason += " The qualitative criteria are for you to judge."
    return Verdict.SUPPORTED, reason
