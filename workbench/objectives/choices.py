"""The edits that a button, a control or `Advisor.apply` can make."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from workbench.core.errors import InputError, require_choice
from workbench.core.text import listed
from workbench.objectives import catalogue, drafting, edits
from workbench.objectives.catalogue import ESTIMATORS, GROUPED, HOLDOUT, MEASURES, TIME_SERIES
from workbench.objectives.claim import Baseline, Criterion, Objective
from workbench.objectives.feedback import read_feedback
from workbench.objectives.history import Suggestion
from workbench.objectives.report import DataReport
from workbench.objectives.wishes import grant


@dataclass(frozen=True)
class Edit:
    """`takes` lists what the `label` is filled with: kinds of name, and at most one of number."""

    label: str
    takes: tuple[str, ...]
    make: Callable[..., Objective]
    cues: str


def _split(strategy: str, key: str) -> Callable[..., Objective]:
    return lambda o, r, value: edits.set_strategy(o, r, strategy, {key: value})


def _each(edit: Callable[..., Objective], *more: bool) -> Callable[..., Objective]:
    def make(objective: Objective, report: DataReport, *names: str) -> Objective:
        for name in names:
            objective = edit(objective, report, name, *more)
        return objective

    return make


def _wrong_if(baseline: str) -> Callable[..., Objective]:
    def make(objective: Objective, report: DataReport, name: str, value: float) -> Objective:
        why = "You named this as the level at which the idea has failed."
        criterion = Criterion(metric=name, baseline=baseline, threshold=value, explanation=why)
        return edits.add_criterion(edits.add_metric(objective, report, name), report, criterion)

    return make


def _published(objective: Objective, report: DataReport, name: str, value: float) -> Objective:
    baseline = Baseline(name="the published result", type="literature", metric=name, value=value)
    return edits.add_baseline(objective, report, baseline)


_OUT = "drop remove exclude without not don't no never out ignore rid leak leaks after afterwards "
_OUT += "later avoid skip"
_VERSUS = "baseline compare compared comparison against beat versus benchmark"
_SCORE = ("metric", "score")
EDITS = {
    "exclude": Edit("Leave out {}", ("columns",), _each(edits.exclude), _OUT),
    "include": Edit(
        "Keep {}",
        ("columns",),
        _each(edits.include, False),
        "keep stay fine back include ok okay want",
    ),
    "known_before": Edit(
        "Known in advance: {}",
        ("columns",),
        _each(edits.include, True),
        "before advance beforehand known available",
    ),
    "only": Edit("Use only {}", ("columns",), edits.only_features, "only just solely"),
    "group_by": Edit(
        "Split by whole groups of {}",
        ("column",),
        _split(GROUPED, "group_column"),
        "group same together split both sides",
    ),
    "order_by": Edit(
        "Split in order of {}",
        ("column",),
        _split(TIME_SERIES, "time_column"),
        "order past future earlier sort chronological",
    ),
    "threshold": Edit(
        "Aim for {} of {}",
        _SCORE,
        edits.set_threshold,
        "least need want aim target reach above happy success enough",
    ),
    "criterion": Edit(
        "Wrong if {} is no better than {}",
        _SCORE,
        _wrong_if(""),
        "fail fails failure failed wrong refuted useless reject worse abandon",
    ),
    "gain": Edit(
        "Wrong if {} gains {} or less over the baseline",
        _SCORE,
        _wrong_if("first"),
        "gain beat beats improvement improve",
    ),
    "weight": Edit(
        "Give {} a weight of {}", ("metric", "share"), edits.set_weight, "weight weigh count"
    ),
    "published": Edit(
        "Compare with a published {} of {}",
        _SCORE,
        _published,
        "paper published literature reported study",
    ),
    "lead": Edit(
        "Make {} the main metric",
        ("metric",),
        edits.favour,
        "main most care matters important focus judge worse priority",
    ),
    "add_metric": Edit(
        "Add {}", ("metric",), edits.add_metric, "add also too report track show see well"
    ),
    "drop_metric": Edit("Drop {}", ("metric",), edits.drop_metric, f"{_OUT} misleading useless"),
    "swap": Edit(
        "Swap {} for {}",
        ("metric", "metric"),
        edits.swap_metric,
        "swap instead rather replace prefer",
    ),
    "holdout": Edit(
        "Hold out {} of the rows for testing",
        ("share",),
        _split(HOLDOUT, "test_size"),
        "test testing aside hold holdout reserve",
    ),
    "folds": Edit("Use {} folds", ("count",), edits.set_folds, "fold folds cross cv validation"),
    "seed": Edit(
        "Use the seed {}", ("count",), lambda o, r, n: o.changed(random_state=n), "seed state"
    ),
    "strategy": Edit(
        "Evaluate by {}",
        ("strategy",),
        lambda o, r, s: edits.set_strategy(o, r, s, {}),
        "split validation",
    ),
    "estimator": Edit(
        "Use {} as the model",
        ("family",),
        lambda o, r, f: o.changed(estimator=f),
        "use try switch go model rather",
    ),
    "rival": Edit(
        "Compare with {}",
        ("family",),
        lambda o, r, f: edits.add_baseline(o, r, drafting.family_baseline(f)),
        _VERSUS,
    ),
    "guess": Edit(
        "Add the {} baseline",
        ("guess",),
        lambda o, r, g: edits.add_baseline(o, r, drafting.guess(r, g)),
        _VERSUS,
    ),
    "drop_duplicates": Edit(
        "Leave out duplicate rows",
        (),
        lambda o, r: o.changed(drop_duplicates=True),
        "duplicate duplicates duplicated repeated",
    ),
}
NUMBERS = ("score", "share", "count")
REQUEST = "request"  # a clause that was understood, within a sentence that was not


def options(report: DataReport) -> dict[str, dict[str, str]]:
    """For each kind of name, those that fit this table, and how they are shown."""
    names = [c.name for c in report.columns] or [leak.column for leak in report.leakage]
    columns = {name: name for name in names if name != report.target}
    return {
        "column": columns,
        "columns": columns,
        "metric": {key: m.label for key, m in MEASURES.items() if report.task in ("", m.task)},
        "family": ESTIMATORS,
        "strategy": {name: name for name in catalogue.STRATEGIES},
        "guess": {name: name.replace("_", " ") for name in catalogue.GUESSES},
    }


def suggestion(report: DataReport, kind: str, *given: str | float, said: str = "") -> Suggestion:
    """An edit with its arguments checked."""
    require_choice("edit", kind, EDITS)
    edit, known = EDITS[kind], options(report)
    takes = edit.takes * (len(given) if edit.takes == ("columns",) and given else 1)
    if len(given) != len(takes):
        raise InputError(f"The edit {kind!r} takes: {', '.join(takes) or 'nothing'}.")
    values: list[str | float] = []
    for what, value in zip(takes, given, strict=True):
        if what in NUMBERS:
            values.append(_checked(what, value))
        else:
            values.append(catalogue.metric_key(str(value)) if what == "metric" else str(value))
            require_choice(
                what.removesuffix("s") if what == "columns" else what, values[-1], known[what]
            )
    shown = [
        known[what][value]
        if isinstance(value, str)
        else f"{100 * value:g}%"
        if what == "share"
        else f"{value:.10g}"
        for what, value in zip(takes, values, strict=True)
    ]
    label = edit.label.format(*([listed(shown)] if "columns" in takes else shown))
    return Suggestion(kind=kind, arguments=tuple(values), label=label, said=said)


def _checked(what: str, value: str | float) -> float:
    text = str(value).strip()
    try:
        number = round(float(text.removesuffix("%")) / (100 if text.endswith("%") else 1), 12)
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or (what == "count" and number % 1):
        raise InputError(f"{text!r:.40} is not a {'whole ' * (what == 'count')}number.")
    if what == "share" and not 0 < number < 1:
        raise InputError(f"A share lies between 0 and 1, as 0.2 or 20% does, and {text} does not.")
    return int(number) if what == "count" else number


def applied(chosen: Suggestion, objective: Objective, report: DataReport) -> Objective:
    """The objective after an edit, or an `InputError` that says why it cannot be made."""
    if chosen.kind == REQUEST:
        wishes = read_feedback(str(chosen.arguments[0]), report).wishes
        changed, refused = grant(wishes, objective, report)
        if refused:
            raise InputError(" ".join(refused.values()))
        return changed
    checked = suggestion(report, chosen.kind, *chosen.arguments)
    return EDITS[chosen.kind].make(objective, report, *checked.arguments)


def result(chosen: Suggestion, objective: Objective, report: DataReport) -> Objective | None:
    try:
        return applied(chosen, objective, report)
    except InputError:
        return None
