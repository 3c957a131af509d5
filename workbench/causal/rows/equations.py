"""Linear structural equations with feedback, hidden common causes and noisy readings.

    x = B x + c + e,   e ~ N(0, Ω),   reading = x + N(0, σ² I)

A variable that is held has no equation. Each condition's covariance and mean are then known in
closed form, and the parameters are fitted by maximum likelihood with Fisher scoring (Bollen 1989).
An entry of Ω off its diagonal is a hidden common cause. A condition's mean may also stray.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from workbench.causal.rows.dataset import RowData
from workbench.stats.arrays import Array, Index, Mask, rows_by_group

_STRAYS = (0.0, 0.003, 0.01, 0.04, 0.25)
"""The variances by which a condition may shift an equation, or a reading, on its own."""
_MOST_STEPS = 25
_SETTLED = 0.01
"""Nats."""


@dataclass(frozen=True, eq=False)
class EquationFit:
    values: Array
    """Every parameter, in the order of `StructuralEquations`. Those that are not `active` are 0."""
    active: Mask
    strays: tuple[float, float]
    likelihood: float


class StructuralEquations:
    """The parameters are each edge, each hidden cause, the variances, the constants, and σ²."""

    def __init__(self, data: RowData) -> None:
        size, groups = data.size, list(rows_by_group(data.conditions).values())
        self.size = size
        self._rows = np.array([len(rows) for rows in groups], float)
        self._free = np.array([~data.targeted[:, rows[0]] for rows in groups], float)
        self._means = np.array([data.values[:, rows].mean(axis=1) for rows in groups])
        covariances = np.array(
            [np.cov(data.values[:, rows], ddof=int(len(rows) > 1)) for rows in groups]
        )
        # A held variable gets a variance of 1 in the data and in the model, where it cancels.
        self._held = np.eye(size) * (1 - self._free[:, None])
        self._covariances = covariances * self._free[:, None] * self._free[:, :, None] + self._held
        effect, cause = np.nonzero(~np.eye(size, dtype=bool))
        first, second, each = *np.triu_indices(size, 1), np.arange(size)
        self.row = np.r_[effect, first, each, each]
        self.column = np.r_[cause, second, each, each]
        ends = np.cumsum([0, len(effect), len(first), size, size]).tolist()
        self.edges, self.hidden, self._variances, self._constants = map(slice, ends, ends[1:])

    def start(self, edges: Mask) -> EquationFit:
        """A fit with these edges (causes × effects), and no hidden cause."""
        active = np.ones(len(self.row) + 1, bool)
        active[self.edges] = edges[self.column[self.edges], self.row[self.edges]]
        active[self.hidden] = False
        values, weights = np.zeros(len(active)), self._rows[:, None] * self._free
        for node in range(self.size):  # least squares, which is exact for a DAG
            own = np.flatnonzero(active[self.edges] & (self.row[self.edges] == node))
            causes, share = self.column[own], weights[:, node] / max(weights[:, node].sum(), 1)
            centred = self._means - share @ self._means
            moments = (
                np.tensordot(share, self._covariances - self._held, 1) + centred.T * share @ centred
            )
            values[own] = np.linalg.solve(
                moments[np.ix_(causes, causes)] + 1e-9 * np.eye(len(own)), moments[causes, node]
            )
            values[self._variances][node] = max(
                moments[node, node] - values[own] @ moments[causes, node], 1e-3
            )
            values[self._constants][node] = share @ (
                self._means[:, node] - self._means[:, causes] @ values[own]
            )
        return self.fit(values, active, self.best_strays(values))

    def best_strays(self, values: Array) -> tuple[float, float]:
        reach, _, covariance, miss = self._implied(values)
        return max(
            product(_STRAYS, _STRAYS),
            key=lambda strays: round(
                _log_density(self._of_means(reach, covariance, strays), miss), 6
            ),
        )

    def fit(
        self, values: Array, active: Mask, strays: tuple[float, float], *, noisy: bool = True
    ) -> EquationFit:
        """Fisher scoring from `values`, with steps that are halved until they help.

        σ² is fitted only if readings may be `noisy`.
        """
        values = np.where(active, values, 0)
        likelihood = self._likelihood(values, strays)
        for _ in range(_MOST_STEPS if np.isfinite(likelihood) else 0):
            own = np.flatnonzero(active)
            gradient, information = self.derivatives(values, own, strays)
            if not noisy or (values[-1] <= 0 and gradient[-1] <= 0):  # σ² stays at its bound
                own, gradient, information = own[:-1], gradient[:-1], information[:-1, :-1]
            step = np.zeros(len(values))
            step[own] = np.linalg.solve(information + 1e-3 * np.eye(len(own)), gradient)
            if step[own] @ gradient < 2 * _SETTLED:
                break
            for length in 0.5 ** np.arange(8):
                trial = values + length * step
                trial[-1] = max(trial[-1], 0)
                if (found := self._likelihood(trial, strays)) > likelihood:
                    values, likelihood = trial, found
                    break
            else:
                break
        return EquationFit(values, active, strays, likelihood)

    def derivatives(
        self, values: Array, own: Index, strays: tuple[float, float]
    ) -> tuple[Array, Array]:
        """The gradient and Fisher's information for the parameters `own`, of which σ² is the last.

        Each of the others changes a covariance by u vᵀ + v uᵀ, and a mean by a multiple of u.
        """
        reach, latent, covariance, miss = self._implied(values)
        row, column, own = self.row[own[:-1]], self.column[own[:-1]], own[:-1]
        is_edge, is_constant = own < self.edges.stop, own >= self._constants.start
        u = reach[:, :, row]
        v = np.where(is_edge, latent[:, :, column], reach[:, :, column] * ~is_constant)
        v[:, :, ~is_edge & (row == column)] /= 2
        precision, freedom = np.linalg.inv(covariance) - self._held, self._rows - 1
        excess = precision @ (self._covariances - covariance) @ precision
        ku, kv = precision @ u, precision @ v
        gradient = np.r_[
            freedom @ (u * (excess @ v)).sum(axis=1), freedom @ np.trace(excess, 0, 1, 2) / 2
        ]
        information = np.zeros((len(gradient),) * 2)
        for c, weight in enumerate(freedom):  # all at once would not fit the processor's cache
            uv = u[c].T @ kv[c]
            information[:-1, :-1] += weight * ((u[c].T @ ku[c]) * (v[c].T @ kv[c]) + uv * uv.T)
        information[-1, :-1] = information[:-1, -1] = freedom @ (ku * kv).sum(axis=1)
        information[-1, -1] = freedom @ (precision**2).sum(axis=(1, 2)) / 2

        means = self._means - miss
        slopes = u * np.where(is_edge, means[:, column], is_constant)[:, None]
        weighted = np.linalg.solve(self._of_means(reach, covariance, strays), slopes).reshape(
            -1, len(own)
        )
        gradient[:-1] += miss.ravel() @ weighted
        information[:-1, :-1] += slopes.reshape(-1, len(own)).T @ weighted
        return gradient, information

    def _matrices(self, values: Array) -> tuple[Array, Array]:
        """B, and Ω."""
        weights, noise = np.zeros((2, self.size, self.size))
        weights[self.row[self.edges], self.column[self.edges]] = values[self.edges]
        noise[self.row[self.hidden], self.column[self.hidden]] = values[self.hidden]
        return weights, noise + noise.T + np.diag(values[self._variances])

    def _implied(self, values: Array) -> tuple[Array, Array, Array, Array]:
        """For each condition: how each equation's noise reaches each variable, the covariance of
        the variables and of their readings, and by how much the model misses the means."""
        weights, noise = self._matrices(values)
        total = np.linalg.inv(np.eye(self.size) - weights * self._free[:, :, None])
        reach = total * self._free[:, None]
        latent = reach @ noise @ reach.mT
        covariance = latent + values[-1] * (np.eye(self.size) - self._held) + self._held
        inputs = np.where(self._free, values[self._constants], self._means)
        return reach, latent, covariance, self._means - (total @ inputs[:, :, None])[:, :, 0]

    def _of_means(self, reach: Array, covariance: Array, strays: tuple[float, float]) -> Array:
        """The covariance of each condition's means."""
        own = strays[0] * reach @ reach.mT + strays[1] * (np.eye(self.size) - self._held)
        return np.asarray(covariance / self._rows[:, None, None] + own)

    def _likelihood(self, values: Array, strays: tuple[float, float]) -> float:
        """It is -inf where the feedback would not settle, or Ω is no covariance."""
        weights, noise = self._matrices(values)
        if np.linalg.eigvalsh(noise)[0] <= 1e-6 or np.linalg.eigvals(weights).real.max() >= 1:
            return -np.inf
        reach, _, covariance, miss = self._implied(values)
        misfit = np.trace(np.linalg.solve(covariance, self._covariances), 0, 1, 2)
        within = -0.5 * (self._rows - 1) @ (np.linalg.slogdet(covariance)[1] + misfit)
        return float(within + _log_density(self._of_means(reach, covariance, strays), miss))


def _log_density(covariances: Array, values: Array) -> float:
    """Of independent normal vectors with mean 0, up to a constant."""
    squares = values[:, None] @ np.linalg.solve(covariances, values[:, :, None])
    return float(-0.5 * (np.linalg.slogdet(covariances)[1].sum() + squares.sum()))
