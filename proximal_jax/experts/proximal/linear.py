"""Least squares and proximal two-stage least squares, in float64."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.linalg import orth

from proximal_jax.study.coding import Matrix
from proximal_jax.study.study import Study

_RANK_TOLERANCE = 1e-10


@dataclass(frozen=True)
class LinearEffect:
    """An effect that is linear in the covariates, in the study's units."""

    average: float
    """The study's columns are centred, so this is also the effect at their means."""
    slopes: Float[np.ndarray, " covariates"]
    standard_error: float
    """Of the average, robust to uneven noise (HC0) and taking the covariates as fixed."""

    def __call__(self, covariates: Matrix) -> Float[np.ndarray, " rows"]:
        return self.average + covariates @ self.slopes


def _design(study: Study, extra: Matrix, interacted: bool) -> Matrix:
    arm, controls = study.treatment[:, None] * 1.0, np.hstack([study.covariates, extra])
    return np.hstack(
        [arm, arm * controls[:, : None if interacted else 0], np.ones_like(arm), controls]
    )


def _solve(study: Study, design: Matrix, projected: Matrix, interacted: bool) -> LinearEffect:
    inverse = np.linalg.pinv(projected, _RANK_TOLERANCE)
    coefficients = inverse @ study.outcome
    error = np.linalg.norm(inverse[0] * (study.outcome - design @ coefficients))
    n = study.covariates.shape[1]
    slopes = coefficients[1 : 1 + n] if interacted else np.zeros(n)
    return LinearEffect(float(coefficients[0]), slopes, float(error))


def least_squares(study: Study, *, use_proxies: bool, interacted: bool) -> LinearEffect:
    """Adjust for the covariates and, optionally, for the proxies as if they were covariates."""
    proxies = np.hstack([study.treatment_proxies, study.outcome_proxies])
    design = _design(study, proxies[:, : None if use_proxies else 0], interacted)
    return _solve(study, design, design, interacted)


def two_stage(study: Study, *, interacted: bool) -> LinearEffect:
    """A bridge linear in the outcome proxies, with the treatment proxies as instruments."""
    design = _design(study, study.outcome_proxies, interacted)
    instruments = orth(_design(study, study.treatment_proxies, interacted), _RANK_TOLERANCE)
    return _solve(study, design, instruments @ (instruments.T @ design), interacted)
