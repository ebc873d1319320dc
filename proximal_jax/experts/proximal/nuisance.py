"""What the covariates explain of a study. The gates and the experts all start from this."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from jaxtyping import Float

from proximal_jax.experts.basis import Basis
from proximal_jax.experts.interactions import Signal
from proximal_jax.experts.proximal.proxies import Proxies, own_features
from proximal_jax.experts.search import choose_basis, linear_residuals
from proximal_jax.experts.shrinkage import Block, Design, fit_each, fit_shrunk
from proximal_jax.study.coding import Matrix
from proximal_jax.study.sampling import Sampling, Vector
from proximal_jax.study.study import Study

_PROPENSITY_FLOOR = 0.04
"""As a share of the rarer arm's."""
# Typical variances of each part of a regression, over that of its noise.
_PROPENSITY, _OFFSET, _IMBALANCE = 0.03, 0.1, 0.005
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
class Nuisance:
    study: Study
    effective_rows: float
    basis: Basis
    features: Matrix
    """The basis at each row."""
    propensity: Vector
    held_out_propensity: Vector
    """A linear score, as fitted without each row. It may lie outside [0, 1]."""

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
        return cls(study, rows, basis, features, np.clip(fitted, floor, 1 - floor), held_out)

    @property
    def sampling(self) -> Sampling:
        return self.study.sampling

    @cached_property
    def surprise(self) -> Vector:
        """The treatment less its propensity."""
        return self.study.treatment - self.propensity

    @property
    def effect_columns(self) -> slice:
        """Where, in `by_arm`, the contrast between the arms is."""
        return slice(self.features.shape[1], 2 * self.features.shape[1])

    @cached_property
    def by_covariates(self) -> Design:
        return Design(self.features.__getitem__, self.sampling, self.effective_rows)

    @cached_property
    def by_arm(self) -> Design:
        """Regressors for a mean given the covariates, then for its contrast between the arms."""
        features, surprise = self.features, self.surprise

        def at(rows: slice) -> Matrix:
            return np.hstack([features[rows], surprise[rows, None] * features[rows]])

        return Design(at, self.sampling, self.effective_rows)

    @property
    def proxy_contrasts(self) -> Design:
        """How each row's outcome proxy features would differ between the arms."""
        contrasts = self.outcome_proxies.treated_minus_untreated
        return Design(contrasts, self.sampling, self.effective_rows)

    def blocks(self, baseline: float, contrast: float, mean_contrast: float) -> list[Block]:
        """Of `by_arm`, given typical variances."""
        means = self.basis.blocks("baseline", baseline, 1.0)
        return means + self.basis.blocks("contrast", contrast, mean_contrast)

    @cached_property
    def _proxy_prior(self) -> Float[np.ndarray, " regressors"]:
        proxies = np.hstack([self.study.treatment_proxies, self.study.outcome_proxies])
        prior = fit_shrunk(self.by_arm, proxies, self.blocks(_OFFSET, _IMBALANCE, 1.0)).prior
        prior[[0, self.effect_columns.start]] = 1e3
        return prior

    def unexplained(self, functions: Matrix) -> Matrix:
        """Functions of the proxies, less their means given the covariates and the arm."""
        return functions - self.by_arm @ fit_each(self.by_arm, functions, self._proxy_prior)

    def _proxies(self, block: Matrix) -> Proxies:
        own, sizes = own_features(block, self.sampling.weights, self.effective_rows)
        mean, contrast = np.split(fit_each(self.by_arm, own, self._proxy_prior), 2)
        centred, x = own - self.features @ mean, self.study.covariates
        return Proxies.build(
            centred,
            centred - self.surprise[:, None] * (self.features @ contrast),
            sizes,
            surprise=self.surprise,
            lines=np.clip(x[:, self.basis.active], -3, 3),
            curves=np.hstack([x[:, :0], *(curve(x)[:, :2] for curve in self.basis.curves)]),
            sampling=self.sampling,
            rows=self.effective_rows,
        )

    @cached_property
    def treatment_proxies(self) -> Proxies:
        return self._proxies(self.study.treatment_proxies)

    @cached_property
    def outcome_proxies(self) -> Proxies:
        return self._proxies(self.study.outcome_proxies)
