"""Proxy maximum moment restriction, of Mastouri and others (appendix D.1.4)."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from baselines.base import Mask, Vector, held_out_rows
from baselines.kernel_bridge import Distances, KernelBridge
from baselines.kernels import column_distances
from proximal_jax.study.coding import Matrix
from proximal_jax.study.study import Study

_JITTER = 1e-8


def _coefficients(
    arm: Distances,
    outcome: Vector,
    scales: tuple[float, float],
    penalties: Sequence[float],
    n_rows: int,
) -> Matrix:
    """Equation 52 for one arm of `n_rows` rows in all, with a column for each penalty."""
    bridge = np.exp(-(arm.x + arm.w) / scales[0])
    weighted = bridge @ np.exp(-arm.x / scales[0] - arm.z / scales[1]) / n_rows**2
    system, goal = weighted @ bridge + _JITTER * np.eye(len(bridge)), weighted @ outcome
    factors = (cho_factor(system + penalty * bridge, overwrite_a=True) for penalty in penalties)
    return np.column_stack([cho_solve(factor, goal) for factor in factors])


class PMMR(KernelBridge):
    """A kernel bridge that minimises a V-statistic of its residuals, tuned on held-out rows.

    Args:
        integration: As for `KPV`. It can be changed after a fit.
        scales: Candidate multipliers of the squared bandwidths: one for W and X, another for Z.
        penalties: Candidate penalties on the bridge's norm.
        max_rows: Memory grows with the square of the rows, and time with their cube.
    """

    method = "pmmr"

    def __init__(
        self,
        *,
        integration: str = "conditional",
        scales: Sequence[float] = (0.8, 1.0, 1.2),
        penalties: Sequence[float] = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1),
        validation_fraction: float = 0.2,
        max_rows: int = 10_000,
        random_state: int | None = 0,
    ) -> None:
        self.integration = integration
        self.scales = scales
        self.penalties = penalties
        self.validation_fraction = validation_fraction
        self.max_rows = max_rows
        self.random_state = random_state

    def _tune(
        self, study: Study, distances: Distances, held_out: Mask
    ) -> tuple[tuple[float, float], float]:
        conditions = np.hstack([study.covariates, study.treatment_proxies])
        scoring = np.exp(-column_distances(conditions[held_out]))
        pairs, n_rows = list(product(self.scales, self.scales)), int(np.sum(~held_out))
        losses = np.zeros((len(pairs), len(self.penalties)))
        for arm in (~study.treatment, study.treatment):
            train, test = arm & ~held_out, arm & held_out
            within, across = distances.between(train, train), distances.between(test, train)
            kernel = scoring[np.ix_(arm[held_out], arm[held_out])]
            for loss, scales in zip(losses, pairs, strict=True):
                alphas = _coefficients(within, study.outcome[train], scales, self.penalties, n_rows)
                fitted = np.exp(-(across.x + across.w) / scales[0]) @ alphas
                residuals = study.outcome[test, None] - fitted
                loss += np.sum(residuals * (kernel @ residuals), axis=0)
        pair, penalty = divmod(int(losses.argmin()), len(self.penalties))
        return pairs[pair], self.penalties[penalty]

    def _solve(self, study: Study, distances: Distances) -> tuple[float, Matrix]:
        rng = np.random.default_rng(self.random_state)
        held_out = held_out_rows(study.treatment, self.validation_fraction, rng)
        with self.tuning_:
            self.scales_, self.penalty_ = self._tune(study, distances, held_out)
        loadings = np.exp(-distances.w / self.scales_[0])
        for arm in (~study.treatment, study.treatment):
            within, outcome = distances.between(arm, arm), study.outcome[arm]
            loadings[arm] *= _coefficients(
                within, outcome, self.scales_, [self.penalty_], study.n_rows
            )
        return self.scales_[0], loadings
