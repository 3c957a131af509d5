"""Chooses the learner for a study, once."""

import numpy as np

from workbench.causal.courses.learner import CourseModel
from workbench.causal.effects.responses import last_readings
from workbench.causal.inference.analysis import Analysis
from workbench.causal.inference.model import CausalModel
from workbench.causal.responses.learner import ResponseModel
from workbench.causal.responses.priors import ResponseRegression
from workbench.causal.rows.feedback import with_feedback
from workbench.causal.rows.forecast import misses
from workbench.causal.rows.learner import RowModel
from workbench.core.errors import InputError

_ROWS_PER_VARIABLE = 5
_SPARE_SHARE = 0.2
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
    rows, responses = RowModel(analysis), ResponseModel(analysis)
    if method in _ON:
        name, why = method, "as was asked"
    else:
        name, why = _only_learner(rows) or _better_learner(rows, responses)
    model = with_feedback(rows) if name == "rows" else responses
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
    silent = analysis.responses.silent.any(axis=1) & analysis.sole_causes.any(axis=1)
    if design.directed and effects.clear(rows.settings)[silent].any():
        return "responses", "a target's reading does not show its activity"
    counted = study.depth is not None or (design.directed and len(study.counts) > size / 2)
    if counted or rows.data.rescored:
        return "responses", "single counts are too noisy to show a mechanism"
    anchored = effects.reference == "controls" and len(set(design.causes) - study.roots) >= size / 2
    if len(effects.conditions) < rows.settings.least_conditions and not anchored:
        return "rows", "the conditions are too few to learn from on their own"
    return None


def _better_learner(rows: RowModel, responses: ResponseModel) -> tuple[str, str]:
    """The learner that predicts held-out responses better, with a handicap for what misleads it.

    Hidden causes mislead the rows of a screen, and drift misleads the responses. Values that are
    set, perhaps both ways under one label, may move no mean, and then only the rows show edges.
    """
    settings = rows.settings
    if rows.data.rows < rows.study.rows:  # a forecast from a sample is of that sample's responses
        responses = ResponseModel(rows.analysis.on(rows.data.study))
    lead = lead_of_responses(rows, responses)
    handicap = -settings.lead_of_rows if rows.study.is_screen else settings.lead_of_rows
    if responses.regression.drift:
        handicap = settings.decisive
    name = "responses" if lead > handicap else "rows"
    if (lead > 0) == (name == "responses"):
        return name, f"that predicts held-out responses better, by {abs(lead):,.0f} nats"
    return name, "both predict held-out responses about alike, and this is the less easily misled"


def lead_of_responses(rows: RowModel, responses: ResponseModel) -> float:
    """By how many nats the response learner predicts responses that it has not seen the better.

    Its marginal likelihood is the density of each response given those before it (Dawid 1984).
    The rows forecast them all from the variation within conditions, along their first graph. A
    treatment does not vary within a condition, so they too may regress on the treatments.
    """
    analysis, study, settings = responses.analysis, responses.study, rows.settings
    nodes, graph = responses.regression.clearest(settings.compared), rows.first_search.graph
    treatments = np.array([name in study.roots for name in study.names])
    families = {node: tuple(p for p in graph[node] if not treatments[p]) for node in nodes}
    left = misses(rows.data, families, analysis.effects, last_readings(study, analysis.effects))
    by_rows = ResponseRegression(analysis, left, treatments)
    share = settings.off_target_shares[1]
    return responses.regression.evidence(nodes, share) - by_rows.evidence(nodes, share)
