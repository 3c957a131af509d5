"""Cross-validation over perturbations, beside the simplest predictors."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from workbench.causal.effects.estimates import readings_of
from workbench.core.errors import InputError, require_count
from workbench.core.progress import track

if TYPE_CHECKING:
    from workbench.causal.inference.model import CausalModel

METHODS = ("network", "no change", "mean response", "ridge")


def validate(model: "CausalModel", folds: int) -> pd.DataFrame:
    from sklearn.linear_model import RidgeCV

    study, effects, design = model.study, model.effects, model.study.design
    rows = effects.observed_rows * np.array([bool(own) for own in design.conditions])
    # The mean of a few stray cells is mostly noise, which no method can predict.
    enough = (
        min(10, np.median(rows[design.condition][rows[design.condition] > 0])) if rows.any() else 1
    )
    judged = np.flatnonzero(rows >= enough)
    if len(judged) < 2:
        raise InputError("Validation holds out perturbations, so it needs at least two.")
    treated = np.flatnonzero(rows)
    pushes = np.array([model.predictor.push_of(design.conditions[n], {}) for n in treated])
    node_of = [study.names.index(name) for name, _ in effects.readings]
    counted = np.isnan(pushes)[:, node_of] & [
        name not in study.roots for name, _ in effects.readings
    ]
    spreads = np.array([np.nanstd(x) for x in readings_of(study)[1]])
    units = (
        np.ones(len(spreads)) if effects.reference == "zero" else np.where(spreads > 0, spreads, 1)
    )
    seen, features = effects.observed[treated], np.nan_to_num(pushes)
    features, weights = features / (np.abs(features).max(axis=0) + 1e-300), rows[treated] / enough
    guesses, tested = np.zeros((len(METHODS), *seen.shape)), np.isin(treated, judged)
    order = np.random.default_rng([model.seed, 5]).permutation(np.flatnonzero(tested))
    count = min(require_count("folds", folds, 2), len(judged))
    for held in track([order[fold::count] for fold in range(count)], "Holding out perturbations"):
        # Stray cells that have a held-out perturbation beside another would give it away.
        unseen = [set(design.conditions[n]) for n in treated[held]]
        gone = (
            np.array([any(own <= set(design.conditions[n]) for own in unseen) for n in treated])
            & ~tested
        )
        gone[held] = True
        refit = model.refitted(study.take(~np.isin(design.condition, treated[gone])))
        for n in held:
            shift = refit.predictor.shift_under(design.conditions[treated[n]], pushes[n])
            guesses[0, n] = shift + refit.effects.baseline - effects.baseline
        responses, own = (seen * counted)[~gone], weights[~gone]
        guesses[2:, held] = own @ responses / np.maximum(own @ counted[~gone], 1e-9)
        if len(own) > 2:
            ridge = RidgeCV(np.geomspace(1e-3, 1e3, 13)).fit(
                features[~gone], responses / units, own
            )
            guesses[3, held] = ridge.predict(features[held]).reshape(len(held), -1) * units
    counted &= tested[:, None]
    errors = (((guesses - seen) / units) ** 2 * counted).sum(axis=(1, 2)) / max(counted.sum(), 1)
    table = pd.DataFrame(
        {"error": errors / max(errors[1], 1e-300), "rmse": np.sqrt(errors)}, METHODS
    )
    table.attrs["conditions"] = len(judged)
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
    best = {"no change": "predicting no change", "ridge": "ridge regression"}.get(
        rivals.idxmin(), "the mean response"
    )
    verdict = (
        f"It beats the best simple predictor, {best}, at {rivals.min():.0%}."
        if ours < 0.98 * rivals.min()
        else f"It does not beat {best}, at {rivals.min():.0%}: do not rely on it for perturbations "
        "that were not run."
    )
    return (
        f"On {table.attrs['conditions']} held-out conditions, the network's squared error is "
        f"{ours:.0%} of that of predicting no change. {verdict}"
    )
