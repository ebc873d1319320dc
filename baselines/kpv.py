"""Kernel proxy variable regression, of Mastouri and others (appendix D.1.5)."""

from collections.abc import Sequence
from time import perf_counter
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from baselines.base import Stopwatch, Vector
from baselines.kernel_bridge import Distances, KernelBridge
from proximal_jax.study.coding import Matrix
from proximal_jax.study.study import Study

Losses = Float[np.ndarray, " penalties"]
_PENALTIES = tuple(np.logspace(-5, 1, 10).tolist())


class _Ridge:
    """Kernel ridge regression at any penalty, from one eigendecomposition."""

    def __init__(self, gram: Matrix) -> None:
        spectrum, self.basis = np.linalg.eigh(gram)
        self.spectrum = np.maximum(spectrum, 0)

    def _held_out(self, penalty: float) -> Matrix:
        """From targets in the eigenbasis to each row's residual in a fit without it."""
        scaled = self.basis / (self.spectrum + penalty)
        return scaled / np.einsum("ij,ij->i", scaled, self.basis)[:, None]

    def losses(self, target: Vector, penalties: np.ndarray) -> Losses:
        """Sums of squared leave-one-out residuals."""
        inverse = 1 / (self.spectrum[:, None] + penalties)
        residuals = self.basis @ ((target @ self.basis)[:, None] * inverse)
        return np.sum((residuals / (self.basis**2 @ inverse)) ** 2, axis=0)

    def embedding_losses(self, gram: Matrix, penalties: np.ndarray) -> Losses:
        """The same for targets in a feature space, with this Gram matrix."""
        # These products take most of a fit, and only rank the penalties: float32 is enough.
        rotated = (self.basis.T @ gram @ self.basis).astype(np.float32)
        maps = (self._held_out(penalty).astype(np.float32) for penalty in penalties)
        return np.array([np.sum(residual @ rotated * residual, dtype=float) for residual in maps])

    def smoother(self, penalty: float) -> Matrix:
        root = self.basis * np.sqrt(self.spectrum / (self.spectrum + penalty))
        return root @ root.T

    def coefficients(self, target: Vector, penalty: float) -> Vector:
        return self.basis @ (target @ self.basis / (self.spectrum + penalty))


class _Candidate(NamedTuple):
    loss: float
    scale: float
    penalties: tuple[float, float]
    alphas: list[Matrix]
    """Equation 54 for each arm: first-stage rows by second-stage rows."""
    seconds: float
    """What the fit took, apart from choosing its penalties."""


class KPV(KernelBridge):
    """Two kernel ridge regressions, tuned by their leave-one-out losses.

    Args:
        integration: Average the bridge over all rows' outcome proxies ("independent"), or weigh
            them by nearness in the covariates ("conditional"). It can be changed after a fit.
        scales: Candidate multipliers of every column's squared bandwidth.
        penalties: Candidates for each stage.
        max_rows: Memory grows with the square of the rows, and time with their cube.
    """

    method = "kpv"

    def __init__(
        self,
        *,
        integration: str = "conditional",
        scales: Sequence[float] = (0.8, 1.0, 1.2),
        penalties: Sequence[float] = _PENALTIES,
        max_rows: int = 10_000,
    ) -> None:
        self.integration = integration
        self.scales = scales
        self.penalties = penalties
        self.max_rows = max_rows

    def _candidate(self, arms: list[Distances], outcomes: list[Vector], scale: float) -> _Candidate:
        start, tuning = perf_counter(), Stopwatch()
        penalties = np.array(self.penalties) * self.study_.n_rows
        of_w = [np.exp(-arm.w / scale) for arm in arms]
        stages = [_Ridge(np.exp(-(arm.x + arm.z) / scale)) for arm in arms]
        with tuning:
            losses = [s.embedding_losses(w, penalties) for s, w in zip(stages, of_w, strict=True)]
        first = np.sum(losses, axis=0).argmin()
        gammas = [stage.smoother(penalties[first]) for stage in stages]
        stages = [
            _Ridge(gamma @ w @ gamma * np.exp(-arm.x / scale))
            for gamma, w, arm in zip(gammas, of_w, arms, strict=True)
        ]
        with tuning:
            losses = [s.losses(y, penalties) for s, y in zip(stages, outcomes, strict=True)]
        total = np.sum(losses, axis=0)
        alphas = [
            gamma * stage.coefficients(y, penalties[total.argmin()])
            for gamma, stage, y in zip(gammas, stages, outcomes, strict=True)
        ]
        chosen = self.penalties[first], self.penalties[total.argmin()]
        seconds = perf_counter() - start - tuning.seconds
        return _Candidate(total.min(), scale, chosen, alphas, seconds)

    def _solve(self, study: Study, distances: Distances) -> tuple[float, Matrix]:
        masks = (~study.treatment, study.treatment)
        arms = [distances.between(mask, mask) for mask in masks]
        outcomes = [study.outcome[mask] for mask in masks]
        with self.tuning_:
            candidates = (self._candidate(arms, outcomes, scale) for scale in self.scales)
            best = min(candidates, key=lambda candidate: candidate.loss)
        self.tuning_.seconds -= best.seconds
        self.penalties_ = best.penalties
        loadings = np.empty_like(distances.w)
        for mask, alpha in zip(masks, best.alphas, strict=True):
            loadings[mask] = alpha.T @ np.exp(-distances.w[mask] / best.scale)
        return best.scale, loadings
