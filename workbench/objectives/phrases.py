"""The requests that are understood without a model: patterns, and the wishes that each stands for.

A pattern sees lower-case words with articles and courtesies removed. <M> is a metric, <N> a number,
<F> a model family, <S> a strategy and <C> a column.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache

from workbench.objectives import catalogue, drafting, edits
from workbench.objectives.catalogue import EQUAL, GREATER, LESS, MEASURES, label, metric_key
from workbench.objectives.claim import Baseline, Criterion
from workbench.objectives.report import DataReport
from workbench.objectives.wishes import Wish

FAMILIES = {
    "gradient_boosting": "gradient boost(?:ing|ed trees)|boosting|gbm",
    "linear": "(?:logistic|linear|ridge)(?: regression)?",
    "random_forest": "(?:random )?forest",
    "decision_tree": "(?:small )?(?:decision )?tree",
    "nearest_neighbours": "(?:k )?nearest neighbou?rs?|knn",
}
STRATEGIES = {
    catalogue.STRATIFIED: ("stratif(?:ied|y)(?: k ?folds?| folds)?", "shuffling"),
    catalogue.TIME_SERIES: ("time(?: ?series| based)?|temporal|chronological", "time order"),
    catalogue.GROUPED: ("group(?:ed)?(?: k ?folds?| folds)?", "whole groups"),
    catalogue.HOLDOUT: ("hold ?out(?: set)?|train[ /]test", "speed"),
    catalogue.K_FOLD: ("(?:plain )?k ?folds?", "shuffling"),
}
_ABOVE = "above|over|at least|>=?|≥|(?:greater|more|higher) than|exceeds?"
_BELOW = "below|under|at most|<=?|≤|(?:less|lower) than"
PARTS = {
    "M": "((?:" + "|".join(measure.spelled for measure in MEASURES.values()) + ")(?: score)?)",
    "N": r"(-?(?:\d{1,15}(?:\.\d{1,15})?|\.\d{1,15}) ?%?)",
    "F": "(" + "|".join(FAMILIES.values()) + ")(?: model| classifier| regressor)?",
    "S": "(" + "|".join(pattern for pattern, _ in STRATEGIES.values()) + ")",
    "C": r"(?:columns? |features? )?(@\d+)(?: columns?| features?)?",
    "CV": "(?: (?:cross ?validation|cv|split(?:ting)?|validation|evaluation))?",
    "USE": "(?:(?:use|try|do|run|switch to|change to|go with|make it|evaluate with) )?",
    "DROP": "(?:drop|remove|delete|exclude|ignore|leave out|without|no|forget|get rid of|"
    "(?:do not|don't|dont|never) (?:use|include|want|need|care about)|stop using)",
    "SET": "(?:(?:set|change|make|raise|lower|increase|decrease|reduce) )?",
    "TO": "(?: (?:to|of|is|at|should be)| ?[=:])? ?",
}
Rule = Callable[..., Iterator[Wish]]
RULES: list[tuple[str, Rule]] = []


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(re.sub(r"<([A-Z]+)>", lambda part: PARTS[part[1]], pattern))


def _rule(*patterns: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.extend((pattern, rule) for pattern in patterns)
        return rule

    return register


def _number(text: str) -> float:
    return round(float(text.rstrip("% ")) / 100, 12) if text.endswith("%") else float(text)


def _family(text: str) -> str:
    return next(name for name, pattern in FAMILIES.items() if re.fullmatch(pattern, text))


@_rule(
    "(?:swap|replace|change|switch|exchange)(?: out| from)? <M>(?: metric)? (?:for|with|to|by) <M>"
)
def _swap(report: DataReport, old: str, new: str) -> Iterator[Wish]:
    old, new = metric_key(old), metric_key(new)
    yield Wish(edits.swap_metric, (old, new), {label(old): "out", label(new): "in"})


@_rule("(?:use |prefer |measure )?<M>,? (?:instead of|rather than|in place of|not) <M>")
def _instead(report: DataReport, new: str, old: str) -> Iterator[Wish]:
    return _swap(report, old, new)


@_rule(
    "(?:make )?<M> (?:should )?(?:counts?|matters?|weighs?|is|be) more(?: important)? than <M>",
    "(?:prioriti[sz]e|favou?r|prefer|weight?) <M> (?:over|above|more than) <M>",
    "care more about <M> than(?: about)? <M>",
)
def _outweigh(report: DataReport, name: str, over: str) -> Iterator[Wish]:
    name, over = metric_key(name), metric_key(over)
    order = " and ".join(sorted(map(label, (name, over))))
    yield Wish(edits.favour, (name, over), {order: name, label(name): "in"}, name)


@_rule(
    "(?:make )?<M> (?:should |to )?(?:counts?|matters?|weighs?|is|be)(?: much| bit| lot| even)?"
    "(?: for)? (more|less)(?: important)?",
    "make <M> (more|less) important",
    "(?:give|weight?) <M> (more|less|higher|lower)(?: weight| heavily)?",
)
def _weigh(report: DataReport, name: str, way: str) -> Iterator[Wish]:
    name, more = metric_key(name), way in ("more", "higher", "increase", "raise", "boost")
    settles = {f"the weight of {label(name)}": more, label(name): "in"}
    yield Wish(edits.reweigh, (name, 2 if more else 0.5), settles, name if more else "")


@_rule(
    "(?:(?:put|give|care|focus) )?(more|less|higher|lower) (?:weight |emphasis )?"
    "(?:on |to |for |about )?<M>",
    "(increase|raise|boost|decrease|reduce|lower) weight (?:of|on|for) <M>",
    "(increase|raise|boost|decrease|reduce|lower) <M>(?:'s)? weight",
)
def _weigh_reversed(report: DataReport, way: str, name: str) -> Iterator[Wish]:
    return _weigh(report, name, way)


@_rule(
    "(?:maximi[sz]e|minimi[sz]e|improve|increase|boost|emphasi[sz]e|high|better|best) <M>",
    "(?:make )?<M> (?:should )?counts? (?:twice as much|double)",
    "double weight (?:of|on|for) <M>",
)
def _improve(report: DataReport, name: str) -> Iterator[Wish]:
    return _weigh(report, name, "more")


@_rule(
    "(?:fewer|avoid|minimi[sz]e|reduce|no) (false (?:negatives|positives|alarms)|misses)",
    "(false (?:negatives|positives|alarms)|misses) (?:are|matter|cost) (?:more|worse|costly)",
)
def _errors(report: DataReport, kind: str) -> Iterator[Wish]:
    return _weigh(report, "recall" if kind.endswith(("negatives", "misses")) else "ppv", "more")


@_rule(
    "(?:make|use) <M> (?:as )?(?:main|primary) metric",
    "(?:focus on|prioriti[sz]e|optimi[sz]e(?: for)?) <M>",
    "(?:make )?<M> (?:matters most|counts? most|is most important|(?:is|should be) main metric)",
)
def _lead(report: DataReport, name: str) -> Iterator[Wish]:
    name = metric_key(name)
    yield Wish(edits.favour, (name,), {"the main metric": name, label(name): "in"}, name)


@_rule(
    "<SET>weight (?:of|on|for) <M><TO><N>",
    "<SET><M>(?:'s)? weight<TO><N>",
    "(?:weight?|give) <M> (?:weight (?:of )?|at )?<N>",
)
def _weight(report: DataReport, name: str, value: str) -> Iterator[Wish]:
    name, weight = metric_key(name), _number(value)
    yield Wish(edits.set_weight, (name, weight), {f"the weight of {label(name)}": weight})


@_rule("(?:use )?equal weights|(?:make )?(?:all )?weights equal|weight? (?:all )?metrics equally")
def _equal_weights(report: DataReport) -> Iterator[Wish]:
    yield Wish(edits.set_weights, ({},))


@_rule(
    f"(?:require |add |keep )?<M> ?(?:(?:must|should|has to|needs to|to) (?:be )?|of )?"
    f"({_ABOVE}|{_BELOW}|equal to|=) ?<N>",
    "<SET><M> (threshold|target|bar)<TO><N>",
)
def _threshold(report: DataReport, name: str, relation: str, value: str) -> Iterator[Wish]:
    name, signs = metric_key(name), {_ABOVE: GREATER, _BELOW: LESS, "equal to|=": EQUAL}
    comparison = next((sign for form, sign in signs.items() if re.fullmatch(form, relation)), "")
    settles = {f"the threshold of {label(name)}": (value, comparison), label(name): "in"}
    yield Wish(edits.set_threshold, (name, _number(value), comparison), settles, name)


@_rule("<SET>threshold (?:of|for|on) <M><TO><N>")
def _threshold_of(report: DataReport, name: str, value: str) -> Iterator[Wish]:
    return _threshold(report, name, "", value)


@_rule("(?:use |keep )?(?:only|just) (?:use )?<M>(?:(?:,| and) <M>)?(?:,? and <M>)?")
def _only_metrics(report: DataReport, *names: str) -> Iterator[Wish]:
    keys = tuple(map(metric_key, names))
    yield Wish(edits.only_metrics, keys, {label(key): "in" for key in keys})


@_rule("(?:add|include|use|track|measure|report|keep) (?:metric )?<M>(?:(?: as)? metric)?")
def _add_metric(report: DataReport, name: str) -> Iterator[Wish]:
    yield Wish(edits.add_metric, (metric_key(name),), {label(metric_key(name)): "in"})


@_rule("(?:switch|change)(?: (?:main |primary )?metric)? to <M>")
def _switch(report: DataReport, name: str) -> Iterator[Wish]:
    name = metric_key(name)
    yield Wish(edits.swap_metric, ("", name), {"the main metric": name, label(name): "in"})


@_rule("<DROP> (?:metric )?<M>(?: metric)?")
def _drop_metric(report: DataReport, name: str) -> Iterator[Wish]:
    yield Wish(edits.drop_metric, (metric_key(name),), {label(metric_key(name)): "out"})


@_rule(
    r"<USE>(\d{1,6}) ?folds?<CV>(?: (?:instead of|rather than) \d+(?: folds)?)?",
    r"<USE><SET>(?:k|(?:number of |k )?folds)<TO>(\d{1,6})",
    r"<USE>(more|fewer) folds",
)
def _folds(report: DataReport, count: str) -> Iterator[Wish]:
    folds = {"more": 10, "fewer": 3}.get(count) or int(count)
    aim = "thoroughness" if folds > 5 else "speed" if folds < 5 else ""
    yield Wish(edits.set_folds, (folds,), {"the folds": folds}, aim)


@_rule(r"<USE><S><CV>(?: (?:with )?(\d{1,6}) folds?<CV>)?", "split (?:by|on) (time)")
def _strategy(report: DataReport, words: str, count: str = "") -> Iterator[Wish]:
    for name, (pattern, aim) in STRATEGIES.items():
        if re.fullmatch(pattern, words):
            folds = {"the folds": None} if name == catalogue.HOLDOUT else {}
            yield Wish(edits.set_strategy, (name, {}), {"the split": name, **folds}, aim)
    if count:
        yield from _folds(report, count)


@_rule(r"<USE>(\d{1,6}) folds? <S><CV>")
def _folded_strategy(report: DataReport, count: str, words: str) -> Iterator[Wish]:
    return _strategy(report, words, count)


@_rule(
    "<USE><SET>(?:test (?:set )?size|hold ?out(?: set)?)(?: with)?<TO><N>(?: for testing)?",
    "<USE>hold ?out<CV> with test size<TO><N>",
    "<USE><N> (?:hold ?out|test)(?: set| size| split)?",
    r"<USE>\d\d ?/ ?(\d\d)(?: train[ /]test| hold ?out)?(?: split)?",
)
def _holdout(report: DataReport, size: str) -> Iterator[Wish]:
    share = _number(size) / (100 if _number(size) > 1 else 1)
    settles = {"the split": catalogue.HOLDOUT, "the test size": share, "the folds": None}
    yield Wish(edits.set_strategy, (catalogue.HOLDOUT, {"test_size": share}), settles, "speed")


@_rule(
    "<USE>(group|order|sort)(?:ed)?(?: split| folds| rows| k ?folds?)? by <C>",
    "<USE>(time) split by <C>",
)
def _split_by(report: DataReport, how: str, column: str) -> Iterator[Wish]:
    name = catalogue.GROUPED if how == "group" else catalogue.TIME_SERIES
    parameters = {"group_column" if how == "group" else "time_column": column}
    yield Wish(edits.set_strategy, (name, parameters), {"the split": name}, STRATEGIES[name][1])


@_rule(r"<USE><SET>(?:random )?(?:seed|state)<TO>(\d{1,9})")
def _seed(report: DataReport, seed: str) -> Iterator[Wish]:
    yield Wish(edits.set_fields, ({"random_state": int(seed)},), {"the seed": int(seed)})


@_rule(
    "(?:make|keep)?(?: it| evaluation)? ?(?:be |more )?(fast|quick|cheap|thorough|rigorous)(?:er)?"
)
def _pace(report: DataReport, word: str) -> Iterator[Wish]:
    return _folds(report, "more" if word in ("thorough", "rigorous") else "fewer")


@_rule(
    "(?:add|use|include) <F> (?:as )?baseline",
    "add baseline()",
    "(?:compare (?:it )?(?:with|to|against)|beat|add baseline:?) <F>(?: baseline)?",
    "(?:add|use|include) (majority|mean|random)(?: class| guess(?:ing)?)? (?:as )?baseline",
    "compare (?:it )?(?:with|to|against) (majority|mean|random)(?: class| guess\\w*| baseline)*",
)
def _baseline(report: DataReport, word: str) -> Iterator[Wish]:
    if word in ("", "majority", "mean", "random"):
        baseline = drafting.guess(report, word if word == "random" else catalogue.MAJORITY)
    else:
        baseline = drafting.family_baseline(_family(word))
    yield Wish(edits.add_baseline, (baseline,), {baseline.estimator or baseline.type: "in"})


@_rule(
    "(?:add |use )?(literature|published|paper|own|our|current|existing)(?: model)?(?: baseline)?"
    "(?: reports| gets| has| scores| of| with|:)? <M><TO><N>"
)
def _reported(report: DataReport, whose: str, name: str, value: str) -> Iterator[Wish]:
    published = whose in ("literature", "published", "paper")
    baseline = Baseline(
        name="the published result" if published else "the current model",
        type=catalogue.LITERATURE if published else catalogue.OWN,
        metric=name,
        value=_number(value),
    )
    yield Wish(edits.add_baseline, (baseline,))


@_rule(
    "<DROP> <F> baseline",
    "<DROP> (majority|mean|random|literature|published|own)(?: class)? baseline",
    "<DROP> (?:all )?baselines?()",
)
def _drop_baseline(report: DataReport, word: str) -> Iterator[Wish]:
    word = _family(word) if re.fullmatch(PARTS["F"], word) else word
    yield Wish(edits.drop_baseline, (word,), {word: "out"})


@_rule("<USE><F>", "(?:make|keep)?(?: it| model)? ?(simple|interpretable|explainable)r?")
def _estimator(report: DataReport, word: str) -> Iterator[Wish]:
    family = _family(word) if re.fullmatch(PARTS["F"], word) else "linear"
    aim = "simplicity" if family in ("linear", "decision_tree") else "power"
    yield Wish(edits.set_fields, ({"estimator": family},), {"the model": family}, aim)


@_rule("(?:make it )?(?:as (?:accurate|good) as possible|best possible (?:score|performance))")
def _power(report: DataReport) -> Iterator[Wish]:
    return _estimator(report, "boosting")


_WRONG = (
    "(?:(?:it is|it's|idea is|consider it|call it) )?(?:wrong|refuted?|falsif(?:y|ied)|fails?|"
    "reject(?:ed)?|add (?:falsification )?criterion)(?: it)?(?: if| when| that)? "
)


@_rule(f"{_WRONG}<M> ?(?:is |falls |stays |drops |goes )?({_ABOVE}|{_BELOW}) ?<N>")
def _criterion(report: DataReport, name: str, relation: str, value: str) -> Iterator[Wish]:
    name = metric_key(name)
    if bool(re.fullmatch(_BELOW, relation)) == (MEASURES[name].comparison == GREATER):
        why = "You named this as the level at which the idea has failed."
        criterion = Criterion(metric=name, threshold=_number(value), explanation=why)
        yield Wish(edits.add_criterion, (criterion,))


@_rule(f"{_WRONG}(?:<M>|it()) (?:does not|doesn't|cannot|fails to) beat baseline(?: by <N>)?")
def _gain_criterion(report: DataReport, name: str, value: str = "0") -> Iterator[Wish]:
    why = "You named this as the least gain that would be worth having."
    criterion = Criterion(metric=name, baseline="first", threshold=_number(value), explanation=why)
    yield Wish(edits.add_criterion, (criterion,))


@_rule(r"<DROP> (?:falsification )?criterion (\d{1,3})")
def _drop_criterion(report: DataReport, number: str) -> Iterator[Wish]:
    yield Wish(edits.drop_criterion, (int(number),))


@_rule("<DROP> duplicate(?:s| rows)()", "(keep) duplicate(?:s| rows)")
def _duplicates(report: DataReport, keep: str) -> Iterator[Wish]:
    yield Wish(edits.set_fields, ({"drop_duplicates": not keep},), {"duplicates": keep})


@_rule(
    "<DROP> <C>",
    "leave <C> out",
    "<C> (?:is (?:only )?(?:known|available|measured|recorded) (?:only )?(?:after(?:wards)?|later)"
    "(?: fact| outcome| event)?|is not (?:known|available) (?:in advance|beforehand|at prediction "
    "time)|leaks|is leak(?:age|ing|y)?)",
)
def _exclude(report: DataReport, column: str) -> Iterator[Wish]:
    yield Wish(edits.exclude, (column,), {column: "out"})


@_rule(
    "(?:include|add|use|keep) <C>(?: back| anyway)?()",
    "<C> (is) (?:(?:known|available|measured) (?:in advance|before(?:hand)?|at prediction time)|"
    "not leak(?:age|ing)?)",
)
def _include(report: DataReport, column: str, cleared: str) -> Iterator[Wish]:
    yield Wish(edits.include, (column, bool(cleared)), {column: "in"})


@_rule(r"(?:use |keep )?(?:only|just) (?:use )?(?:columns |features )?(@\d+(?:,? (?:and )?@\d+)*)")
def _only_features(report: DataReport, columns: str | list[str]) -> Iterator[Wish]:
    names = (columns,) if isinstance(columns, str) else tuple(columns)
    yield Wish(edits.only_features, names, dict.fromkeys(names, "in"))


@_rule("(?:use|include) all (?:columns|features)")
def _all_features(report: DataReport) -> Iterator[Wish]:
    yield Wish(edits.only_features)
