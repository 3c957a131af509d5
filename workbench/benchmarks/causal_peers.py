"""The methods that ours is measured against."""

from collections.abc import Callable
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd

from workbench.causal.data.labels import targets_of
from workbench.causal.scientists import baselines
from workbench.core.errors import import_extra
from workbench.stats.arrays import Array, Mask

Peer = Callable[[Array, Mask, float], Array]
"""From values, the mask of interventions and a multiple of the usual penalty, to causes as rows."""


def _causal_learn(method: str, values: Array, targets: Mask, penalty: float) -> Array:
    return np.asarray(nx.to_numpy_array(baselines.run_baseline(method, values, 0, penalty)))


def _gies(values: Array, targets: Mask, penalty: float) -> Array:
    gies = import_extra("gies", "peers")
    patterns, which = np.unique(targets, axis=0, return_inverse=True)
    score = gies.scores.gauss_int_l0_pen.GaussIntL0Pen(
        [values[which.ravel() == index] for index in range(len(patterns))],
        [np.flatnonzero(pattern).tolist() for pattern in patterns],
        lmbda=penalty * np.log(len(values)) / 2,
    )
    return np.asarray(gies.fit(score)[0])


def _andrey(values: Array, targets: Mask, penalty: float) -> Array:
    found = import_extra("andrey", "peers").gies(values, targets, lambda_value=penalty)
    return np.asarray(found.structure.to_numpy() == 1, float)  # a tail at the cause's end


def _sortnregress(sign: int, values: Array, targets: Mask, penalty: float) -> Array:
    """Sort by R², and regress each variable on those before it (Reisach et al. 2023).

    Variance would be no key here, since every variable is standardised.
    """
    from sklearn.linear_model import LinearRegression, lars_path

    z = (values - values.mean(axis=0)) / values.std(axis=0)
    order = np.argsort(sign * np.diag(np.linalg.pinv(np.corrcoef(z.T))))
    edges = np.zeros((len(order), len(order)))
    for place in range(1, len(order)):
        x, y = z[:, order[:place]], z[:, order[place]]
        full = LinearRegression().fit(x, y)
        x, noise = x * np.abs(full.coef_), np.var(y - full.predict(x))
        path = lars_path(x, y, method="lasso")[2]
        misfit = ((y[:, None] - x @ path) ** 2).sum(axis=0) / noise
        best = np.argmin(misfit + penalty * np.log(len(y)) * (path != 0).sum(axis=0))
        edges[order[:place], order[place]] = path[:, best] != 0
    return edges


PEERS: dict[str, Peer] = {
    "PC": partial(_causal_learn, "pc"),
    "GES": partial(_causal_learn, "ges"),
    "BOSS": partial(_causal_learn, "boss"),
    "gies": _gies,
    "andrey GIES": _andrey,
    "sortnregress": partial(_sortnregress, 1),
    "sortnregress reversed": partial(_sortnregress, -1),
    "empty graph": lambda values, targets, penalty: np.zeros((values.shape[1],) * 2),
}


def peer_graph(name: str, table: pd.DataFrame, penalty: float) -> nx.DiGraph:
    frame = table.drop(columns="intervened")
    edges = PEERS[name](
        frame.to_numpy(float), targets_of(table["intervened"], list(frame)), penalty
    )
    return nx.from_pandas_adjacency(pd.DataFrame(edges, frame.columns, frame.columns), nx.DiGraph)
