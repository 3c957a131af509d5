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
    pushes = np.array([model.predictor.push_of(design.conditions[n], {}) for n in judged])
    node_of = [study.names.index(name) for name, _ in effects.readings]
    counted = np.isnan(pushes)[:, node_of] & [
        name not in study.roots for name, _ in effects.readings
    ]
    spreads = np.array([np.nanstd(x) for x in readings_of(study)[1]])
    units = (
        np.ones(len(spreads)) if effects.reference == "zero" else np.where(spreads > 0, spreads, 1)
    )
    seen, features = effects.observed[judged], np.nan_to_num(pushes)
    features = features / (np.abs(features).max(axis=0) + 1e-300)
    guesses = np.zeros((len(METHODS), *seen.shape))
    order = np.random.default_rng([model.seed, 5]).permutation(len(judged))
    count = min(require_count("folds", folds, 2), len(judged))
    for held in track([order[fold::count] for fold in range(count)], "Holding out perturbations"):
        rest, kept = np.setdiff1d(order, held), ~np.isin(design.condition, judged[held])
        refit = model.refitted(study.take(kept))
        for n in held:
            shift = refit.predictor.shift_under(design.conditions[judged[n]], pushes[n])
            guesses[0, n] = shift + refit.effects.baseline - effects.baseline
        responses = seen[rest] * counted[rest]
        guesses[2:, held] = responses.sum(axis=0) / np.maximum(counted[rest].sum(axis=0), 1)
        if len(rest) > 2:
            ridge = RidgeCV(np.geomspace(1e-3, 1e3, 13)).fit(features[rest], responses / units)
            guesses[3, held] = ridge.predict(features[held]).reshape(len(held), -1) * units
    errors = (((guesses - seen) / units) ** 2 * counted).sum(axis=(1, 2)) / max(counted.sum(), 1)
    table = pd.DataFrame(
        {"error": errors / max(errors[1], 1e-300), "rmse": np.sqrt(errors)}, METHODS
    )
    table.attrs["conditions"] = len(judged)
    return table.rename_axis("predictor")


def validation_sentence(table: pd.DataFrame) -> str:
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
