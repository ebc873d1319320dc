"""A confidence set for a linear bridge's effect that stays valid when the proxies are weak.

It inverts the subvector conditional likelihood-ratio test, and is the Anderson-Rubin set where the
bridge is just identified. Directions of the outcome proxies that are related neither to the
treatment nor to its proxies are redundant, and are left out: they would make every set unbounded.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.linalg import eigh
from scipy.optimize import brentq
from scipy.special import chdtr, chdtrc, ndtri, stdtrit

from proximal_jax.study.coding import Matrix
from proximal_jax.study.sampling import Sampling, Vector

_RANK_LEVEL, _EXCESS_RANK_LEVEL = 0.05, 0.005
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(32)


def whiten(columns: Matrix, weights: Vector) -> Matrix:
    spectrum, directions = np.linalg.eigh(columns.T * weights @ columns / len(columns))
    kept = spectrum > 1e-10 * spectrum.max(initial=0)
    return columns @ (directions[:, kept] / np.sqrt(spectrum[kept]))


def rank_p_values(correlations: Matrix, rows: float) -> Float[np.ndarray, " ranks"]:
    """Bartlett's tests that two white blocks share no more than 0, 1, 2... dimensions."""
    squares = np.minimum(np.linalg.svd(correlations, compute_uv=False) ** 2, 1 - 1e-12)
    (height, width), ranks = correlations.shape, np.arange(len(squares))
    statistics = -(rows - (height + width + 1) / 2) * np.log1p(-squares)[::-1].cumsum()[::-1]
    return chdtrc((height - ranks) * (width - ranks), np.maximum(statistics, 0))


def _critical_ratio(level: float, spare: int, second_root: float) -> float:
    """The likelihood ratio's quantile: C, such that P(Q1 / C + Q2 / second_root <= 1) = level."""
    if not spare:
        return float(ndtri((1 + level) / 2) ** 2)
    share = (_NODES + 1) / 2

    def excess(root: float) -> float:
        density = np.exp(-((root * share) ** 2) / 2) * root / np.sqrt(2 * np.pi)
        return _NODE_WEIGHTS @ (density * chdtr(spare, second_root * (1 - share**2))) - level

    most = min(np.sqrt(second_root), 40.0)
    return brentq(excess, 0.0, most) ** 2 if excess(most) > 0 else np.inf


@dataclass(frozen=True)
class RobustSet:
    """Its matrices are over the outcome, the treatment and the outcome proxies, in that order."""

    estimate: float
    """By two-stage least squares."""
    explained: Matrix
    noise: Matrix
    roots: Float[np.ndarray, " roots"]
    spare: int
    """Instruments beyond those needed. Negative where there are too few."""
    inflation: float
    """The sandwich variance over the classical one."""
    degrees_of_freedom: float

    @property
    def over_identification_p(self) -> float | None:
        if self.spare <= 0:
            return None
        return float(chdtrc(self.spare, self.roots[0] / max(self.inflation, 1)))

    def critical_value(self, level: float) -> float:
        return float(stdtrit(self.degrees_of_freedom, (1 + level) / 2))

    def bounds(self, level: float) -> tuple[float, float]:
        """A set that is two half-lines is reported as the whole line."""
        if self.spare < 0:
            return -np.inf, np.inf
        ratio = _critical_ratio(level, self.spare, self.roots[1] if self.spare else 0.0)
        ratio *= self.inflation * (self.critical_value(level) / ndtri((1 + level) / 2)) ** 2
        if np.isinf(ratio):
            return -np.inf, np.inf
        quadric = self.explained - (self.roots[0] + ratio) * self.noise
        if np.linalg.eigvalsh(quadric[1:, 1:])[0] <= 0:
            return -np.inf, np.inf
        inverse = np.linalg.inv(quadric[1:, 1:])
        centre = inverse @ quadric[1:, 0]
        reach = np.sqrt(max(centre @ quadric[1:, 0] - quadric[0, 0], 0) * inverse[0, 0])
        return float(centre[0] - reach), float(centre[0] + reach)


class LinearBridge(NamedTuple):
    confidence: RobustSet
    contrast: Vector
    """The estimate is the weighted sum of this times the outcome."""


def fit_linear_bridge(
    outcome: Vector,
    arm: Vector,
    z: Matrix,
    w: Matrix,
    sampling: Sampling,
    effective_rows: float,
    spent: float,
) -> LinearBridge:
    """All four have had the covariates taken out, at a cost of `spent` degrees of freedom."""
    weights, n = sampling.weights, len(arm)

    def mean_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return left.T * weights @ right / n

    rows = max(effective_rows - spent, effective_rows / 10)
    unit_arm = whiten(arm[:, None], weights)
    z, w = whiten(z - unit_arm @ mean_product(unit_arm, z), weights), whiten(w, weights)
    instruments = np.hstack([unit_arm, z])
    correlations = mean_product(instruments, w)
    levels = np.where(
        np.arange(min(correlations.shape)) < z.shape[1], _RANK_LEVEL, _EXCESS_RANK_LEVEL
    )
    needed = max(
        int(np.cumprod(rank_p_values(correlations, rows) < levels).sum()), min(w.shape[1], 1)
    )
    w = w @ np.linalg.svd(correlations)[2][: min(needed, z.shape[1])].T

    columns = np.column_stack([outcome, arm, w])
    explained = mean_product(instruments, columns)
    solver = np.linalg.pinv(explained[:, 1:])
    coefficients, contrast = solver @ explained[:, 0], instruments @ solver[0] / n
    residuals = outcome - columns[:, 1:] @ coefficients
    rows = max(rows - instruments.shape[1], 1.0)
    classical = solver[0] @ solver[0] * mean_product(residuals, residuals) / effective_rows
    noise = (mean_product(columns, columns) - explained.T @ explained) / rows
    rest, beyond_arm = np.delete(np.arange(len(noise)), 1), np.delete(explained[1:], 1, axis=1)
    roots = eigh(
        beyond_arm.T @ beyond_arm,
        noise[rest][:, rest] + 1e-14 * np.eye(len(rest)),
        eigvals_only=True,
    )
    confidence = RobustSet(
        estimate=float(coefficients[0]),
        explained=explained.T @ explained,
        noise=noise,
        roots=np.maximum(roots, 0),
        spare=z.shape[1] - needed,
        inflation=float(sampling.variance(contrast * residuals) / max(classical, 1e-300)),
        degrees_of_freedom=min(sampling.degrees_of_freedom, rows),
    )
    return LinearBridge(confidence, contrast)
