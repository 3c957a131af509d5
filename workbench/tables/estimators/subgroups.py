"""The effect within each subgroup, by the same estimator as for all rows."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from workbench.core.records import Check
from workbench.tables.claim import RelationshipClaim
from workbench.tables.estimators.choice import measure
from workbench.tables.estimators.effect import ALPHA, Effect
from workbench.tables.sample import Sample

_MAX_SUBGROUPS = 12


def subgroups(
    sample: Sample, claim: RelationshipClaim, overall: Effect
) -> tuple[list[dict[str, Any]], Check]:
    """The effect at each value of `claim.by`, or in its quarters, and Cochran's test of them."""
    column = sample.others.get(claim.by or "")
    labels = pd.Series(column.values if column else np.full(sample.rows, np.nan))
    if column and column.levels:
        labels = labels.map(dict(enumerate(column.levels)))
    elif labels.nunique() > _MAX_SUBGROUPS:
        labels = pd.qcut(labels, 4, duplicates="drop")
    alike = claim.model_copy(update={"estimand": "att"}) if overall.estimand == "att" else claim
    rows, known = [], []
    for label, members in labels.groupby(labels, observed=True).indices.items():
        found = measure(sample.take(members), alike, overall.levels)
        name = f"{label:g}" if isinstance(label, float) else str(label)
        figures = found.row() if found.known else Effect().row()
        rows.append({"subgroup": name, **figures, "n": len(members), "estimand": found.estimand})
        if found.known and found.error > 0:
            known.append(found)
    if len(known) < 2:
        sentence = f"Too few subgroups of {claim.by} have an estimate to compare them."
        return rows, Check(name="subgroups", passed=None, sentence=sentence)
    values, weights = np.array([(found.value, found.error**-2) for found in known]).T
    spread = weights @ (values - np.average(values, weights=weights)) ** 2
    p = float(special.chdtrc(len(known) - 1, spread))
    differs = "differs" if p < ALPHA else "does not clearly differ"
    sentence = f"The effect {differs} with {claim.by} (Cochran's Q, p = {p:.2g})."
    return rows, Check(name="subgroups", passed=None, sentence=sentence, details={"p": p})
