"""The one table of edits: how each is shown, how it is said, and what it does."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

from workbench.core.errors import InputError, require_choice
from workbench.core.text import listed
from workbench.objectives import catalogue
from workbench.objectives.catalogue import ESTIMATORS, GROUPED, HOLDOUT, MEASURES, TIME_SERIES
from workbench.objectives.claim import Criterion, Objective
from workbench.objectives.edits import operations as do
from workbench.objectives.history import Suggestion
from workbench.objectives.profiling.report import DataReport

Make = Callable[..., Objective]
NUMBERS = ("score", "share", "count")
LISTS = {"columns": "column", "metrics": "metric", "families": "family"}
"""The kinds of argument that are one or more names."""


@dataclass(frozen=True)
class Edit:
    """One kind of edit.

    Attributes
    ----------
    label, takes
        The edit in words, and the kind of argument in each of its gaps.
    make : function of (objective, report, *arguments)
    phrases : tuple of str
        Patterns for the manual's other ways to say it, with {0} and {1} for the arguments.
    cues : str
        Words that move it up among the buttons for a sentence that was not understood.
    settles : dict
        What it decides, and how. Two edits that decide one thing differently conflict.
    """

    label: str
    takes: tuple[str, ...]
    make: Make
    phrases: tuple[str, ...] = ()
    cues: str = ""
    settles: dict[str, str] = field(default_factory=dict)

    def kinds(self, count: int) -> tuple[str, ...]:
        """The kind of each of so many arguments."""
        if self.takes and self.takes[0] in LISTS:
            return (LISTS[self.takes[0]],) * max(count, 1)
        return self.takes


def _each(make: Make) -> Make:
    def for_each(objective: Objective, report: DataReport, *names: str) -> Objective:
        for name in names:
            objective = make(objective, report, name)
        return objective

    return for_each


def _field(name: str) -> Make:
    return lambda objective, report, value: objective.changed(**{name: value})


def _split(strategy: str, name: str) -> Make:
    return lambda o, report, value: do.set_strategy(o, report, strategy, **{name: value})


def _text(title: str, make: Make) -> Edit:
    return Edit(f"{title}: {{}}", ("text",), make)


_DROP = "(?:drop|remove|exclude|(?:don't|do not) use)"
_OUT = "drop remove exclude without not don't no never out ignore rid leak leaks after later skip"
_VERSUS = "baseline compare compared comparison against versus benchmark"
_SCORE = ("metric", "score")
EDITS = {
    "exclude": Edit(
        "Leave out {}",
        ("columns",),
        _each(do.exclude),
        (_DROP + " {0}",),
        _OUT,
        {"{0}": "out"},
    ),
    "include": Edit(
        "Keep {}",
        ("columns",),
        _each(do.include),
        ("include {0}",),
        "keep stay fine back include ok okay want",
        {"{0}": "in"},
    ),
    "known_before": Edit(
        "Known in advance: {}",
        ("columns",),
        _each(partial(do.include, cleared=True)),
        ("{0} (?:is|are) known in advance",),
        "before advance beforehand known available",
        {"{0}": "in"},
    ),
    "only": Edit(
        "Use only {}",
        ("columns",),
        do.only_features,
        ("only {0}",),
        "only just solely",
        {"{0}": "in"},
    ),
    "all_columns": Edit("Use all columns", (), do.only_features, cues="every everything"),
    "group_by": Edit(
        "Split by whole groups of {}",
        ("column",),
        _split(GROUPED, "group_column"),
        ("group by {0}",),
        "group same together split both sides",
        {"the split": "groups of {0}"},
    ),
    "order_by": Edit(
        "Split in order of {}",
        ("column",),
        _split(TIME_SERIES, "time_column"),
        ("order by {0}",),
        "order past future earlier sort chronological",
        {"the split": TIME_SERIES},
    ),
    "threshold": Edit(
        "Aim for {} of {}",
        _SCORE,
        do.set_threshold,
        ("{0} {better} {1}",),
        "least need want aim target reach above happy success enough",
        {"the threshold of {0}": "{1}", "{0}": "in"},
    ),
    "criterion": Edit(
        "Wrong if {} is no better than {}",
        _SCORE,
        do.wrong_if,
        ("wrong if {0}(?: is)? {worse} {1}",),
        "fail fails failure failed wrong refuted useless reject worse abandon",
    ),
    "gain": Edit(
        "Wrong if {} gains {} or less over the baseline",
        _SCORE,
        do.least_gain,
        cues="gain beat beats improvement improve",
    ),
    "main_gain": Edit(
        "Wrong if it does not beat the baseline by {}", ("score",), do.least_main_gain
    ),
    "drop_criterion": Edit("Remove criterion {}", ("count",), do.drop_criterion, cues="criterion"),
    "weight": Edit(
        "Give {} a weight of {}",
        ("metric", "share"),
        do.set_weight,
        ("weight {0} {1}",),
        "weight weigh count",
        {"the weight of {0}": "{1}", "{0}": "in"},
    ),
    "more": Edit(
        "Make {} count more",
        ("metrics",),
        _each(partial(do.reweigh, factor=2)),
        cues="more",
        settles={"the weight of {0}": "more", "{0}": "in"},
    ),
    "less": Edit(
        "Make {} count less",
        ("metrics",),
        _each(partial(do.reweigh, factor=0.5)),
        cues="less",
        settles={"the weight of {0}": "less"},
    ),
    "equal_weights": Edit(
        "Use equal weights",
        (),
        partial(do.set_weights, weights={}),
        ("equal weights",),
        "equal equally",
    ),
    "published": Edit(
        "Compare with a published {} of {}",
        _SCORE,
        do.add_published,
        ("paper reports {0} of {1}",),
        "paper published literature reported study",
    ),
    "lead": Edit(
        "Make {} the main metric",
        ("metric",),
        do.favour,
        ("focus on {0}",),
        "main most care matters important focus judge worse priority",
        {"the main metric": "{0}", "{0}": "in"},
    ),
    "add_metric": Edit(
        "Add {}",
        ("metrics",),
        _each(do.add_metric),
        cues="add also too report track show see well",
        settles={"{0}": "in"},
    ),
    "drop_metric": Edit(
        "Drop {}",
        ("metrics",),
        _each(do.drop_metric),
        (_DROP + " {0}",),
        f"{_OUT} misleading useless",
        {"{0}": "out"},
    ),
    "only_metrics": Edit(
        "Measure only {}",
        ("metrics",),
        do.only_metrics,
        ("(?:use )?only {0}",),
        "only just solely",
        {"{0}": "in"},
    ),
    "swap": Edit(
        "Swap {} for {}",
        ("metric", "metric"),
        do.swap_metric,
        cues="swap instead rather replace prefer",
        settles={"{0}": "out", "{1}": "in"},
    ),
    "holdout": Edit(
        "Hold out {} of the rows for testing",
        ("share",),
        _split(HOLDOUT, "test_size"),
        ("hold out {0}",),
        "test testing aside hold holdout reserve",
        {"the split": HOLDOUT, "the folds": "none", "the test size": "{0}"},
    ),
    "folds": Edit(
        "Use {} folds",
        ("count",),
        do.set_folds,
        ("(?:use )?{0} folds?(?: cross validation)?",),
        "fold folds cross cv validation",
        {"the folds": "{0}"},
    ),
    "seed": Edit(
        "Use the seed {}",
        ("count",),
        _field("random_state"),
        ("seed {0}",),
        "seed state",
        {"the seed": "{0}"},
    ),
    "strategy": Edit(
        "Evaluate by {}",
        ("strategy",),
        do.set_strategy,
        ("(?:use )?{0}",),
        "split validation",
        {"the split": "{0}"},
    ),
    "estimator": Edit(
        "Use {} as the model",
        ("family",),
        _field("estimator"),
        ("use {0}",),
        "use try switch go model rather",
        {"the model": "{0}"},
    ),
    "rival": Edit("Compare with {}", ("families",), _each(do.add_rival), cues=_VERSUS),
    "beat": Edit("Beat {}", ("families",), _each(do.beat), cues="beat beats better outperform"),
    "guess": Edit("Add the {} baseline", ("guess",), do.add_guess, cues=f"{_VERSUS} beat"),
    "drop_duplicates": Edit(
        "Leave out duplicate rows",
        (),
        lambda objective, report: objective.changed(drop_duplicates=True),
        ("drop duplicates",),
        "duplicate duplicates duplicated repeated",
    ),
    "what": _text("What", _field("what")),
    "why": _text("Why", _field("why")),
    "context": _text("Context", _field("context")),
    "expected_outcome": _text("Expected outcome", _field("expected_outcome")),
    "constraint": _text("Constraint", lambda o, r, text: do.append(o, r, "constraints", text)),
    "non_goal": _text("Non-goal", lambda o, r, text: do.append(o, r, "non_goals", text)),
    "worded_criterion": _text(
        "Criterion",
        lambda o, r, text: do.append(o, r, "falsification", Criterion(explanation=text)),
    ),
}


def options(report: DataReport) -> dict[str, dict[str, str]]:
    """For each kind of name, those that fit this table, and how they are shown."""
    names = [c.name for c in report.columns] or [leak.column for leak in report.leakage]
    return {
        "column": {name: name for name in names if name != report.target},
        "metric": {key: m.label for key, m in MEASURES.items() if report.task in ("", m.task)},
        "family": ESTIMATORS,
        "strategy": {name: name for name in catalogue.STRATEGIES},
        "guess": {name: name.replace("_", " ") for name in catalogue.GUESSES},
    }


def suggestion(report: DataReport, kind: str, *given: str | float, said: str = "") -> Suggestion:
    """An edit with its arguments checked."""
    require_choice("edit", kind, EDITS)
    edit, known = EDITS[kind], options(report)
    kinds = edit.kinds(len(given))
    if len(given) != len(kinds):
        raise InputError(f"The edit {kind!r} takes: {', '.join(edit.takes) or 'nothing'}.")
    checked = [_argument(what, value, known) for what, value in zip(kinds, given, strict=True)]
    shown = [words for _, words in checked]
    label = edit.label.format(*([listed(shown)] if kinds != edit.takes else shown))
    return Suggestion(kind=kind, arguments=tuple(v for v, _ in checked), label=label, said=said)


def applied(chosen: Suggestion, objective: Objective, report: DataReport) -> Objective:
    """The objective after an edit, or an `InputError` that says why it cannot be made."""
    checked = suggestion(report, chosen.kind, *chosen.arguments)
    return EDITS[chosen.kind].make(objective, report, *checked.arguments)


def result(chosen: Suggestion, objective: Objective, report: DataReport) -> Objective | None:
    try:
        return applied(chosen, objective, report)
    except InputError:
        return None


def decisions(chosen: Suggestion) -> Iterable[tuple[str, str]]:
    """What an edit decides, and how."""
    edit = EDITS[chosen.kind]
    is_list = edit.kinds(1) != edit.takes
    for arguments in [(name,) for name in chosen.arguments] if is_list else [chosen.arguments]:
        for thing, how in edit.settles.items():
            yield thing.format(*arguments), how.format(*arguments)


def _argument(
    what: str, value: str | float, known: dict[str, dict[str, str]]
) -> tuple[str | float, str]:
    """An argument's value, and its words in a label."""
    if what == "text":
        return str(value), str(value)
    if what in NUMBERS:
        number = _number(what, str(value).strip())
        return number, f"{100 * number:g}%" if what == "share" else f"{number:.10g}"
    name = catalogue.metric_key(str(value)) if what == "metric" else str(value)
    require_choice(what, name, known[what])
    return name, known[what][name]


def _number(what: str, text: str) -> float:
    try:
        number = round(float(text.removesuffix("%")) / (100 if text.endswith("%") else 1), 12)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{text!r:.40} is not a number.")
    if what == "count" and number % 1:
        raise InputError(f"{text!r:.40} is not a whole number.")
    if what == "share" and not 0 < number < 1:
        raise InputError(f"A share lies between 0 and 1, as 0.2 or 20% does, and {text} does not.")
    return int(number) if what == "count" else number
