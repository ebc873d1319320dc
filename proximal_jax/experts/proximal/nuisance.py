"""What the covariates explain of the proxies. The proximal gates and experts start from this."""

from functools import cached_property

import numpy as np
from jaxtyping import Float

from proximal_jax.experts.adjustment import Adjustment
from proximal_jax.experts.proximal.proxies import Proxies, own_features
from proximal_jax.experts.shrinkage import Block, Design, fit_each, fit_shrunk
from proximal_jax.study.coding import Matrix

_OFFSET, _IMBALANCE = 0.1, 0.005
"""Typical variances of each part of a proxy's regression, over that of its noise."""


class Nuisance(Adjustment):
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
