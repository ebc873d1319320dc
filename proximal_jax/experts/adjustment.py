"""A basis of the covariates and a propensity. Gates and experts of a treatment start from this."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from jaxtyping import Bool
from scipy.optimize import minimize
from scipy.special import expit, logit

from proximal_jax.experts.basis import Basis
from proximal_jax.experts.interactions import Signal
from proximal_jax.experts.search import choose_basis, linear_residuals
from proximal_jax.experts.shrinkage import Design, Shrunk, fit_shrunk
from proximal_jax.study.coding import Matrix
from proximal_jax.study.sampling import Sampling, Vector
from proximal_jax.study.study import Study

_PROPENSITY_FLOOR = 0.04
"""As a share of the rarer arm's."""
_PROPENSITY = 0.03
"""A typical variance of the propensity, over that of the treatment about it."""
_SCREENED_PROXIES = 6


def _basis(study: Study, rows: float) -> tuple[Basis, Matrix]:
    observed = np.column_stack(
        [study.outcome, study.treatment, study.outcome_proxies, study.treatment_proxies]
    )

    def signals(unexplained: Matrix) -> list[Signal]:
        """The effect, then the means of the outcome, the treatment and the proxies."""
        remainder = linear_residuals(unexplained[:, 0], unexplained[:, 1:], study.sampling.weights)
        means = [
            study.outcome - unexplained[:, 0] + remainder,
            *observed.T[1 : 2 + _SCREENED_PROXIES],
        ]
        return [Signal(remainder, unexplained[:, 1]), *(Signal(m, np.ones(len(m))) for m in means)]

    return choose_basis(study.covariates, observed, signals, study.sampling, rows)


@dataclass(frozen=True)
class Adjustment:
    study: Study
    effective_rows: float
    basis: Basis
    features: Matrix
    """The basis at each row."""
    propensity: Vector
    held_out_propensity: Vector
    """A linear score, as fitted without each row. It may lie outside [0, 1]."""
    propensity_fit: Shrunk

    @classmethod
    def fit(cls, study: Study) -> Self:
        sampling, arm = study.sampling, study.treatment.astype(float)
        share = float(sampling.mean(arm))
        within_arms = linear_residuals(study.outcome, arm[:, None], sampling.weights)
        rows = sampling.effective_rows((arm - share) * within_arms)
        basis, features = _basis(study, rows)
        design = Design(features.__getitem__, sampling, rows)
        fit = fit_shrunk(design, arm[:, None], basis.blocks("arm", _PROPENSITY, 10.0))
        fitted = features @ fit.coefficients[:, 0]
        held_out = arm - (arm - fitted) / (1 - design.leverage(fit.inverse))
        floor = _PROPENSITY_FLOOR * min(share, 1 - share)
        return cls(study, rows, basis, features, np.clip(fitted, floor, 1 - floor), held_out, fit)

    @property
    def sampling(self) -> Sampling:
        return self.study.sampling

    @cached_property
    def surprise(self) -> Vector:
        """The treatment less its propensity."""
        return self.study.treatment - self.propensity

    def logistic_propensity(self, training: Bool[np.ndarray, " rows"] | bool = True) -> Vector:
        """Dearer than the linear one, and right where the chance nears 0 or 1."""
        features, arm, sampling = self.features, self.study.treatment, self.sampling
        share = float(sampling.mean(arm))
        weights = sampling.weights * training * self.effective_rows / len(arm)
        # Near the mean, a slope in the chance is one in the logit times the treatment's variance.
        variance = share * (1 - share)
        penalty = variance / self.propensity_fit.prior
        # The linear fit's curvature is nearly this one's, so in its coordinates few steps suffice.
        factor = self.propensity_fit.factor / np.sqrt(variance)

        def loss(whitened: Vector) -> tuple[float, Vector]:
            slopes = whitened @ factor
            logits = logit(share) + features @ slopes
            value = weights @ (np.logaddexp(0, logits) - arm * logits) + penalty @ slopes**2 / 2
            return value, factor @ (weights * (expit(logits) - arm) @ features + penalty * slopes)

        exact = {"ftol": 0, "gtol": 1e-6}
        found = minimize(loss, np.zeros(len(penalty)), method="L-BFGS-B", jac=True, options=exact)
        return expit(logit(share) + features @ (found.x @ factor))
