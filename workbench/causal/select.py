"""Chooses the learner for a study, once."""

import numpy as np

from workbench.causal.courses.learner import CourseModel
from workbench.causal.inference.analysis import Analysis
from workbench.causal.inference.model import CausalModel
from workbench.causal.responses.learner import ResponseModel
from workbench.causal.rows.feedback import with_feedback
from workbench.causal.rows.learner import RowModel
from workbench.core.errors import InputError
from workbench.core.text import counted

_ROWS_PER_VARIABLE = 5
_SPARE_SHARE = 0.2
_CHANCE_MISSES = 2
"""A forecast from few rows is rough, so this many misses prove nothing."""
_ON = {"rows": "how single rows vary", "responses": "what moved between conditions"}


def choose_learner(analysis: Analysis, method: str = "bayes") -> CausalModel:
    """A time course has a learner of its own. Otherwise `method` may name one of the other two."""
    study = analysis.study
    if study.course:
        if method in _ON or analysis.score:
            asked = "score=" if analysis.score else f'method="{method}"'
            raise InputError(
                f"{asked} takes rows as independent. Leave it out, or pass time=False."
            )
        return CourseModel(analysis)
    if method == "responses" and (not analysis.effects.conditions or analysis.score):
        raise InputError('method="responses" needs perturbations, and takes no score=.')
    if (method == "rows" or analysis.score) and study.pooled:
        raise InputError("A whole screen is learnt from sums. For its rows, choose variables=.")
    rows = RowModel(analysis)
    if method in _ON:
        name, why = method, "as was asked"
    else:
        name, why = _only_learner(rows) or _better_learner(rows)
    model = with_feedback(rows) if name == "rows" else ResponseModel(analysis)
    model.choice = f'The network rests on {_ON[name]} (method="{name}"): {why}.'
    return model


def _only_learner(rows: RowModel) -> tuple[str, str] | None:
    """The one learner that can take the table, and why, unless both can."""
    analysis, study, effects = rows.analysis, rows.study, rows.effects
    design, size = study.design, len(study.columns)
    if not effects.conditions:
        return "rows", "nothing was perturbed"
    if analysis.score:
        return "rows", "your score is a score of rows"
    if study.pooled:
        return "responses", "a whole screen is learnt from sums"
    if sum(column.nominal for column in study.columns.values()) > size / 4:
        return "rows", "categories have no direction to respond in"
    spare = study.rows - len(np.unique(design.condition))
    if spare <= _SPARE_SHARE * study.rows and study.rows < _ROWS_PER_VARIABLE * size:
        return "responses", "there is about one row for each condition"
    if design.directed:
        silent = analysis.responses.silent.any(axis=1) & analysis.sole_causes.any(axis=1)
        if effects.clear(rows.settings)[silent].any():
            return "responses", "a target's reading does not show its activity"
    if study.holds_counts or rows.data.rescored:
        return "responses", "single counts are too noisy to show a mechanism"
    if effects.reference != "controls" and len(effects.conditions) < rows.settings.least_conditions:
        return "rows", "a few conditions without controls show no responses"
    if analysis.drift and not study.is_screen:
        return "rows", "every condition strays, which would pass for responses"
    return None


def _better_learner(rows: RowModel) -> tuple[str, str]:
    """The rows, if their variation within conditions predicts the responses, which it never saw.

    Noisy readings and hidden causes, which mislead the rows, also make that forecast fail. They
    are usual in a screen, so its rows must do well, and better still if it has responses enough.
    """
    study, settings = rows.study, rows.settings
    forecast = rows.first_search.forecast
    missed, count = forecast.missed, len(forecast.seen)
    covered = len(set(study.design.causes) - study.roots) >= len(study.columns) / 2
    if not study.is_screen:
        allowed = max(settings.missed * count, _CHANCE_MISSES)
    elif covered or len(rows.effects.conditions) >= settings.least_conditions:
        allowed = settings.missed_in_screen * count - 1
    else:
        allowed = settings.missed_in_screen * count
    if not count:
        why = "no held-out response tests the rows"
    else:
        why = f"the rows predicted {count - missed} of {counted(count, 'held-out response')}"
    if missed <= allowed:
        return "rows", why
    return "responses", f"{why}, which is too few to rely on" if count else why
