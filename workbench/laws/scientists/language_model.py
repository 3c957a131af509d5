"""The physics section of the model scientist: find the equation behind the measurements."""

from typing import Literal

import numpy as np
import pandas as pd
import sympy
from pydantic import Field

from workbench.core.errors import InputError, require_count
from workbench.core.loop import State
from workbench.core.records import Request, Schema
from workbench.envs.law_ranges import in_words
from workbench.envs.law_system import MAX_INPUTS, LawBriefing, measure
from workbench.expressions.evaluation import evaluate
from workbench.expressions.formulas import read_formula
from workbench.expressions.parsing import FUNCTIONS, MAX_CHARACTERS, parse_expression
from workbench.expressions.writing import format_expression
from workbench.laws.claim import LawClaim
from workbench.laws.fitting.model import Model
from workbench.laws.formula_fits import fit_to_run
from workbench.laws.noise import ranks, relative_residuals
from workbench.laws.readings import Readings
from workbench.laws.scientists.designing import reviewer_share
from workbench.laws.scientists.survey import survey
from workbench.laws.wording import percent
from workbench.llm.section import Help, Section, aligned

MAX_VALUES = 50

_DIRECT = "It gives a reading of {target} for any setting of its inputs. "
_APPARATUS = """\
A hidden law gives {target}, which cannot be read. You see only the readings of this apparatus, \
whose own unknown constants are fitted for you:

{about}

"""
_SYSTEM = """\
Find the formula for {target} over \
{wanted}.{units} It may resemble a law that you know and still differ in its exponents, operators \
and constants. Readings may be noisy, and may be nan, inf or 0 where the system does not work.
An experiment gives "settings": for every {thing}, a list of up to {most} values. Lists are read \
together, point by point, and a list of one value holds that {thing} fixed. Each point costs one \
row. The apparatus reaches {limits}. Leave {reserve} rows unspent: a program will use them to \
test your answer on fresh points, and cannot support it otherwise.
A hypothesis is a "formula" made of the inputs' names, numbers, pi, + - * / **, brackets and \
{functions}. Put a name with spaces or signs in it between backticks.
"""
_RAW = "Give every constant as a number.\n"
_INSTRUMENTS = """\
Any other name in a formula, such as C or k, is a constant that is fitted to the data for you. \
The instruments are:
- fit ("formula"): fits the constants, and shows the errors, with their mean over the low, middle \
and high third of each input. Means that differ show what the formula misses.
- rows ("experiment"): the rows of one experiment, with more digits.
Proposing a formula shows the same as fitting it.
"""


class Setting(Schema):
    input: str
    values: tuple[float, ...] = Field(min_length=1, max_length=MAX_VALUES)


class LawExperiment(Schema):
    settings: tuple[Setting, ...] = Field(max_length=MAX_INPUTS)


class LawAnalysis(Schema):
    instrument: Literal["fit", "rows"]
    formula: str | None = Field(None, max_length=MAX_CHARACTERS)
    experiment: int | None = None


class LawAnswer(Schema):
    formula: str = Field(max_length=MAX_CHARACTERS)


class LawSection(Section):
    name = "laws"
    version = 1
    experiment_actions = ("measure",)
    experiment = LawExperiment
    analysis = LawAnalysis
    answer = LawAnswer

    def __init__(self, help: Help = "instruments") -> None:
        self._fits_constants = help != "raw"

    def brief(self, state: State[LawBriefing], help: Help) -> str:
        briefing = state.briefing
        units = ", ".join(f"{name} in {unit}" for name, unit in briefing.units.items())
        text = _SYSTEM.format(
            target=briefing.target,
            wanted=in_words(briefing.inputs),
            units=f" Units: {units}." if units else "",
            most=MAX_VALUES,
            thing="setting of the apparatus" if briefing.apparatus else "input",
            limits=in_words(briefing.limits),
            reserve=reviewer_share(state.budget.samples or 0),
            functions=", ".join(name for name in FUNCTIONS if not name.startswith(("arc", "cot"))),
        )
        apparatus = briefing.apparatus
        opening = _APPARATUS if apparatus else _DIRECT
        text = (
            opening.format(target=briefing.target, about=apparatus and apparatus.description) + text
        )
        return (text + (_RAW if help == "raw" else _INSTRUMENTS)).strip()

    def request(self, action: str, experiment: LawExperiment, state: State[LawBriefing]) -> Request:
        points = {setting.input: setting.values for setting in experiment.settings}
        if len(points) < len(experiment.settings):
            raise InputError("An experiment sets each input once.")
        return measure(points)

    def show(self, state: State[LawBriefing], help: Help) -> str:
        return aligned(state.trials[-1].rows, ".6g")

    def analyse(self, analysis: LawAnalysis, state: State[LawBriefing]) -> str:
        if not state.trials:
            raise InputError("There are no data to analyse yet.")
        if analysis.instrument == "rows":
            number = require_count('"experiment"', analysis.experiment, 1, len(state.trials))
            return f"Rows of experiment {number}\n{aligned(state.trials[number - 1].rows, '.10g')}"
        law = _completed(analysis.formula or "", state.briefing, _readings(state))
        return _fit_report(law, state)

    def claim(self, answer: LawAnswer, state: State[LawBriefing]) -> LawClaim:
        readings = _readings(state) if self._fits_constants else None
        return LawClaim.of(
            _completed(answer.formula, state.briefing, readings), state.briefing.target
        )

    def feedback(self, claim: LawClaim, state: State[LawBriefing]) -> str:
        return _fit_report(claim.law, state)

    def advise(self, state: State[LawBriefing]) -> str:
        found = survey(state.briefing, state.trials, effort=0.3)
        if found is None:
            return "Spread some measurements over the range, and repeat a few to see the noise."
        lines = [
            f"{format_expression(found.law(fit), 4)}  (error {percent(found.relative_error(fit))})"
            for fit in found.front
        ]
        return "\n".join(["The best laws that it finds, from simple to accurate:", *lines])


def _completed(formula: str, briefing: LawBriefing, readings: Readings | None) -> sympy.Expr:
    """A model's formula. If there are `readings`, any name in it that is not an input is fitted."""
    read = read_formula(
        formula, briefing.inputs, briefing.target, fitting=readings is not None, literal=False
    )
    if readings is None or not read.parameters:
        return read.expression
    model = Model.read(read.spelt, briefing.inputs, briefing.target)
    law = fit_to_run(model, briefing, readings).law()
    return parse_expression(format_expression(law), briefing.inputs)


def _readings(state: State[LawBriefing]) -> Readings:
    return Readings.of(state.briefing, (trial.rows for trial in state.trials))


def _fit_report(law: sympy.Expr, state: State[LawBriefing]) -> str:
    readings = _readings(state).usable
    title = f"{state.briefing.target} = {format_expression(law, 6)}"
    if not len(readings):
        return f"{title}\nThere are no usable readings to compare it with."
    if state.briefing.apparatus:  # only the apparatus's own constants are left to fit
        model = Model.read(format_expression(law), state.briefing.inputs, state.briefing.target)
        predicted = fit_to_run(model, state.briefing, readings).fitted
    else:
        predicted = evaluate(law, readings.points)
    errors = relative_residuals(readings.y, predicted)
    if not np.isfinite(errors).all():
        return f"{title}\nIt has no finite value at {(~np.isfinite(errors)).sum()} of the readings."
    thirds = [np.minimum(ranks(x) * 3, 2).astype(int) for x in readings.x]
    means = [np.bincount(t, 100 * errors, 3) / np.bincount(t, minlength=3).clip(1) for t in thirds]
    table = aligned(pd.DataFrame(means, columns=["low", "middle", "high"]), ".3f", readings.names)
    return (
        f"{title}\nOver {len(errors)} readings the median error is "
        f"{percent(float(np.median(np.abs(errors))))} and the largest is "
        f"{percent(float(np.abs(errors).max()))}. Mean of reading less formula, in %:\n{table}"
    )
