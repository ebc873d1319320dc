"""Minimax bridges that are linear in given features, and their doubly robust scores (D.1.2).

Each bridge solves a conditional moment `E[target - bridge | other side] = 0` against a critic
that is linear in the other bridge's features. Every arm has its own pair of bridges.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.linalg import cholesky, solve_triangular

from proximal_jax.study.coding import Matrix

Vector = Float[np.ndarray, " rows"]
Mask = Bool[np.ndarray, " rows"]
Features = Callable[[Mask], tuple[Matrix, Matrix]]
"""From the training rows to every row's features of (W, X), and of (Z, X)."""

_VALIDATION_STRIDE = 4


class _Moment(NamedTuple):
    features: Matrix
    critic: Matrix
    target: Vector
    weights: Vector
    critic_penalty: float

    def _whitened(self, rows: Mask, columns: Matrix) -> Matrix:
        """Moments of the rows' columns, scaled so that the critic's best reply is their norm."""
        critic = self.critic[rows]
        weighted = critic.T * (self.weights[rows] / self.weights[rows].sum())
        gram = weighted @ critic + self.critic_penalty * np.eye(len(weighted))
        return solve_triangular(cholesky(gram, lower=True), weighted @ columns, lower=True)

    def solve(self, rows: Mask, penalties: Sequence[float]) -> Matrix:
        """The bridge's coefficients, in one column for each penalty."""
        moments = self._whitened(rows, np.column_stack([self.target[rows], self.features[rows]]))
        goal, design = moments[:, 0], moments[:, 1:]
        spectrum, directions = np.linalg.eigh(design.T @ design)
        scales = np.maximum(spectrum, 0)[:, None] + penalties
        return directions @ ((goal @ design @ directions)[:, None] / scales)

    def best_penalty(self, rows: Mask, penalties: Sequence[float]) -> float:
        held_out = rows & (np.cumsum(rows) % _VALIDATION_STRIDE == 0)
        if not held_out.any():
            return max(penalties)
        fitted = self.features[held_out] @ self.solve(rows & ~held_out, penalties)
        moments = self._whitened(held_out, self.target[held_out, None] - fitted)
        return penalties[np.sum(moments**2, axis=0).argmin()]


def doubly_robust_scores(
    treatment: Mask,
    outcome: Vector,
    features: Features,
    folds: Int[np.ndarray, " rows"],
    penalties: Sequence[float],
    cap: float,
    weights: Vector | None = None,
    *,
    critic_penalty: float = 1e-3,
    tuning: AbstractContextManager | None = None,
) -> Vector:
    """Equation 47 at each row, from bridges fitted on the other folds.

    The scores average to the ATE, and to the CATE given the covariates.

    Args:
        features: Called once for each fold. It should include a constant, or nearly span one.
        folds: Each row's fold label.
        penalties: Positive ridge penalties, which shrink the outcome bridge to its arm's mean and
            the treatment bridge to the inverse of its arm's share. Where there are several, each
            bridge takes the one with the least moment loss on a quarter of its training rows.
        cap: The largest size of the treatment bridge.
        weights: Row weights, of any scale. Use them again to average the scores.
        critic_penalty: The critic's ridge penalty, also positive.
        tuning: Entered while a penalty is being chosen, so that a caller can time that.
    """
    if min(*penalties, critic_penalty) <= 0:
        raise ValueError(f"Penalties must be positive, not {[*penalties, critic_penalty]}.")
    weights = np.ones(len(outcome)) if weights is None else weights

    def fitted(moment: _Moment, rows: Mask) -> Vector:
        penalty = penalties[0]
        if len(penalties) > 1:
            with tuning or nullcontext():
                penalty = moment.best_penalty(rows, penalties)
        return moment.solve(rows, [penalty])[:, 0]

    scores = np.zeros(len(outcome))
    for fold in np.unique(folds):
        test = folds == fold
        train = ~test & (weights > 0)
        if len(np.unique(treatment[train])) < 2:
            raise ValueError(f"The rows outside fold {fold} must include both arms.")
        of_w, of_z = features(train)
        for sign, arm in ((1, treatment), (-1, ~treatment)):
            mean = np.average(outcome[train & arm], weights=weights[train & arm])
            moment = _Moment(of_w, of_z, outcome - mean, weights, critic_penalty)
            h = mean + of_w[test] @ fitted(moment, train & arm)

            share = np.average(arm[train], weights=weights[train])
            moment = _Moment(of_z * arm[:, None], of_w, 1 - arm / share, weights, critic_penalty)
            q = np.clip(1 / share + of_z[test] @ fitted(moment, train), -cap, cap)
            scores[test] += sign * (h + arm[test] * q * (outcome[test] - h))
    return scores
