"""Cross-validation over perturbations, beside the simplest predictors."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from workbench.causal.data.study import Study
from workbench.causal.effects.estimates import OWN_TERM_ROWS
from workbench.causal.inference.analysis import Analysis
from workbench.causal.inference.conditions import RIDGE_PENALTIES
from workbench.causal.inference.prediction import Predictor
from workbench.core.errors import InputError, require_count
from workbench.core.progress import track
from workbench.core.text import counted
from workbench.stats.arrays import Array

_DRAWS = 12
_IN_WORDS = {
    "no change": "predicting no change",
    "mean response": "the mean response",
    "ridge": "ridge regression",
    "ridge autoregression": "a ridge autoregression",
}


def validate(
    analysis: Analysis, predictor: Predictor, refit: Callable[[Study], Predictor], folds: int
) -> pd.DataFrame:
    """`predictor` has seen every condition, and says only what each did to its targets."""
    from sklearn.linear_model import RidgeCV

    study, effects, design = analysis.study, analysis.effects, analysis.study.design
    treated = np.array([n for n, own in enumerate(design.conditions) if own], np.intp)
    treated = treated[effects.observed_rows[treated] > 0]
    rows = effects.observed_rows[treated]
    # The mean of a few stray cells is mostly noise, which no method can predict.
    enough = min(OWN_TERM_ROWS, np.median(np.repeat(rows, rows))) if len(rows) else 1
    tested = rows >= enough
    if tested.sum() < 2:
        raise InputError("Validation holds out perturbations, so it needs at least two.")
    members = [set(design.conditions[n]) for n in treated]
    given = [predictor.intervention(design.conditions[n], {}) for n in treated]
    pushes = np.array([own.push for own in given])
    outcome = [name not in study.roots for name, _ in effects.readings]
    judged = np.isnan(pushes)[:, analysis.name_of_reading] & outcome
    units = effects.units
    seen, features = effects.observed[treated] / units, np.nan_to_num(pushes[:, study.causes])
    features, weights = features / (np.abs(features).max(axis=0) + 1e-300), rows / enough
    guesses = {
        name: np.zeros(seen.shape) for name in ("network", "no change", "mean response", "ridge")
    }
    order = np.random.default_rng([analysis.seed, 5]).permutation(np.flatnonzero(tested))
    count = min(require_count("folds", folds, 2), len(order))
    for held in track([order[fold::count] for fold in range(count)], "Holding out perturbations"):
        # Stray cells that have a held-out perturbation beside another would give it away.
        gone = np.array([any(members[n] <= own for n in held) for own in members]) & ~tested
        gone[held] = True
        blind = refit(study.take(~np.isin(design.condition, treated[gone])))
        for n in held:
            level = blind.shift(given[n], _DRAWS)[0] + blind.baseline
            guesses["network"][n] = (level - effects.baseline) / units
        responses, own = (seen * judged)[~gone], weights[~gone]
        mean = own @ responses / np.maximum(own @ judged[~gone], 1e-9)
        guesses["mean response"][held] = guesses["ridge"][held] = mean
        if len(own) > 2:
            ridge = RidgeCV(RIDGE_PENALTIES).fit(features[~gone], responses, own)
            guesses["ridge"][held] = ridge.predict(features[held]).reshape(len(held), -1)
    judged &= tested[:, None]
    misses = {name: (guess - seen)[judged] for name, guess in guesses.items()}
    return error_table(misses, counted(tested.sum(), "held-out condition"))


def error_table(misses: Mapping[str, Array], held_out: str) -> pd.DataFrame:
    """Each predictor's mean squared miss, as a share of no change's and as its root."""
    errors = pd.Series({name: np.sum(own**2) / max(own.size, 1) for name, own in misses.items()})
    table = pd.DataFrame(
        {"error": errors / max(errors["no change"], 1e-300), "rmse": np.sqrt(errors)}
    )
    table.attrs["held_out"] = held_out
    return table.rename_axis("predictor")


def validation_sentence(table: pd.DataFrame) -> str:
    """Say whether a network beat the simple predictors.

    Parameters
    ----------
    table : DataFrame
        What `GraphFit.validate` returned.

    Returns
    -------
    str

    Examples
    --------
    >>> import workbench as wb
    >>> from workbench.causal import survey
    >>> fit = wb.learn_graph(survey(wb.envs.CausalWorld(3, budget=wb.envs.Budget()), rows=300))
    >>> "beats the best simple predictor" in validation_sentence(fit.validate(folds=2))
    True
    """
    ours, rivals = table.at["network", "error"], table["error"].drop("network")
    best = _IN_WORDS[rivals.idxmin()]
    margin = ", by a clear margin" if ours < rivals.min() else ""
    verdict = (
        f"It beats the best simple predictor, {best}, at {rivals.min():.0%}."
        if ours < 0.98 * rivals.min()
        else f"It does not beat {best}, at {rivals.min():.0%}{margin}: do not rely on it for "
        "experiments that were not run."
    )
    return (
        f"On {table.attrs['held_out']}, the network's squared error is {ours:.0%} of that of "
        f"predicting no change. {verdict}"
    )
