"""An outcome bridge in a product of Gaussian kernels, averaged over the outcome proxies."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from baselines.base import Baseline, Mask, Vector, check_choice
from baselines.kernels import column_bandwidths, column_distances, squared_distances
from proximal_jax.study.coding import Matrix
from proximal_jax.study.study import Study

INTEGRATIONS = ("independent", "conditional")


class Distances(NamedTuple):
    """Squared distances between rows in X, Z and W, in each column's own bandwidth."""

    x: Matrix
    z: Matrix
    w: Matrix

    def between(self, rows: Mask, columns: Mask) -> "Distances":
        return Distances(*(block[np.ix_(rows, columns)] for block in self))


class KernelBridge(Baseline):
    """The treatment's kernel is an indicator, so each arm is solved alone."""

    integration: str

    @abstractmethod
    def _solve(self, study: Study, distances: Distances) -> tuple[float, Matrix]:
        """The multiplier of the squared bandwidths of X and W, and the bridge's loadings.

        At `x` and the outcome proxies of row `k`, an arm's bridge is the sum over that arm's
        rows `j` of `kernel(x, x[j]) * loadings[j, k]`.
        """

    def _learn(self, study: Study) -> Vector:
        blocks = (study.covariates, study.treatment_proxies, study.outcome_proxies)
        distances = Distances(*map(column_distances, blocks))
        self.scale_, self.loadings_ = self._solve(study, distances)
        self.loadings_[~study.treatment] *= -1
        return np.einsum("jk,jk->k", np.exp(-distances.x / self.scale_), self.loadings_)

    def _effects(self, covariates: Matrix) -> Vector:
        check_choice("integration", self.integration, INTEGRATIONS)
        context = self.study_.covariates
        exponents = -squared_distances(covariates, context, column_bandwidths(context))
        exponents /= self.scale_
        if self.integration == "independent":
            return np.exp(exponents) @ self.loadings_.mean(axis=1)
        return np.sum(np.exp(exponents) @ self.loadings_ * softmax(exponents, axis=1), axis=1)
