"""Least squares and proximal two-stage least squares, in float64."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.linalg import orth

from proximal_jax.study.coding import Matrix
from proximal_jax.study.study import Study

_RANK_TOLERANCE = 1e-10


class NotEstimable(ValueError):
    """The data do not determine the linear model's effect."""


@dataclass(frozen=True)
class LinearEffect:
    """An effect that is linear in the covariates, in the study's units."""

    average: float
    """The study's columns are centred, so this is also the effect at their means."""
    slopes: Float[np.ndarray, " covariates"]
    standard_error: float
    """Of the average, robust to uneven noise (HC0) and taking the covariates as fixed."""
    classical_standard_error: float
    """The same, if the noise is even."""

    def __call__(self, covariates: Matrix) -> Float[np.ndarray, " rows"]:
        return self.average + covariates @ self.slopes


def _design(study: Study, extra: Matrix, interacted: bool) -> Matrix:
    arm, controls = study.treatment[:, None] * 1.0, np.hstack([study.covariates, extra])
    return np.sqrt(study.sampling.weights)[:, None] * np.hstack(
        [arm, arm * controls[:, : None if interacted else 0], np.ones_like(arm), controls]
    )


def _projected(design: Matrix, instruments: Matrix | None) -> Matrix:
    if instruments is None:
        return design
    basis = orth(instruments, _RANK_TOLERANCE)
    return basis @ (basis.T @ design)


def _solve(
    study: Study, extra: Matrix, instruments: Matrix | None, interacted: bool
) -> LinearEffect:
    def regressors(interacted: bool) -> tuple[Matrix, Matrix]:
        design = _design(study, extra, interacted)
        return design, _projected(
            design, None if instruments is None else _design(study, instruments, interacted)
        )

    # The pseudo-inverse forgives redundant columns, and would hide an unidentified effect too.
    plain = regressors(interacted=False)[1]
    if np.linalg.matrix_rank(plain, rtol=1e-8) == np.linalg.matrix_rank(plain[:, 1:], rtol=1e-8):
        raise NotEstimable("The linear model cannot tell the treatment from its other terms.")
    design, projected = regressors(interacted)
    inverse = np.linalg.pinv(projected, _RANK_TOLERANCE)
    spare_rows = study.n_rows - round(np.sum(inverse.T * projected))
    if spare_rows <= 0:
        raise NotEstimable("The linear model has as many terms as there are rows.")
    outcome = np.sqrt(study.sampling.weights) * study.outcome
    coefficients = inverse @ outcome
    residuals = outcome - design @ coefficients
    robust = np.linalg.norm(inverse[0] * residuals)
    classical = np.linalg.norm(inverse[0]) * np.linalg.norm(residuals) / np.sqrt(spare_rows)

    n = study.covariates.shape[1]
    slopes = np.zeros(n)
    if interacted:  # The proxies' share of the effect is averaged given the covariates.
        through_proxies = extra @ coefficients[1 + n : 1 + n + extra.shape[1]]
        slopes = coefficients[1 : 1 + n] + np.linalg.lstsq(study.covariates, through_proxies)[0]
    return LinearEffect(float(coefficients[0]), slopes, float(robust), float(classical))


def least_squares(study: Study, *, use_proxies: bool, interacted: bool) -> LinearEffect:
    """Adjust for the covariates and, optionally, for the proxies as if they were covariates."""
    proxies = np.hstack([study.treatment_proxies, study.outcome_proxies])
    return _solve(study, proxies[:, : None if use_proxies else 0], None, interacted)


def two_stage(study: Study, *, interacted: bool) -> LinearEffect:
    """A bridge linear in the outcome proxies, with the treatment proxies as instruments."""
    return _solve(study, study.outcome_proxies, study.treatment_proxies, interacted)
