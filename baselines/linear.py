"""Least squares and proximal two-stage least squares (appendix D.4)."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np
from jaxtyping import Float
from scipy.special import ndtri

from proximal_jax.analysis.estimator import EffectEstimator
from proximal_jax.analysis.result import AverageEffect, Result, refusal
from proximal_jax.contract.status import Objection, Status
from proximal_jax.experts.proximal.linear import (
    LinearEffect,
    NotEstimable,
    least_squares,
    two_stage,
)
from proximal_jax.study.coding import Matrix
from proximal_jax.study.study import Study


def _interval(estimate: float, standard_error: float, level: float) -> AverageEffect:
    reach = float(ndtri((1 + level) / 2)) * standard_error
    return AverageEffect(estimate, estimate - reach, estimate + reach, "confidence")


class _LinearBaseline(EffectEstimator):
    @abstractmethod
    def _solve(self, study: Study) -> LinearEffect: ...

    def _fit(self, study: Study, result: Result) -> Result:
        try:
            effect = self._solve(study)
        except NotEstimable as error:
            remedy = "Use fewer covariates, and no more outcome proxies than treatment proxies."
            raise refusal(result, Objection(Status.UNSUPPORTED, str(error), remedy)) from error
        if study.modifiers is not None:
            varying = study.covariates @ effect.slopes
            effect = replace(effect, slopes=np.linalg.lstsq(study.modifiers, varying)[0])
        self.effect_ = effect
        self.standard_error_ = effect.standard_error * abs(study.effect_unit)
        self.classical_standard_error_ = effect.classical_standard_error * abs(study.effect_unit)
        return replace(
            result, ate=_interval(effect.average * study.effect_unit, self.standard_error_, 0.95)
        )

    def _predict(self, queries: Matrix) -> Float[np.ndarray, " queries"]:
        return self.effect_(queries)

    def ate(self, level: float = 0.95) -> AverageEffect:
        return _interval(super().ate(level).estimate, self.standard_error_, level)


class OLS(_LinearBaseline):
    """Regression adjustment, which assumes that there is no hidden confounder."""

    method = "ols"

    def __init__(self, *, use_proxies: bool = False, interacted: bool = True) -> None:
        self.use_proxies = use_proxies
        self.interacted = interacted

    def _solve(self, study: Study) -> LinearEffect:
        return least_squares(study, use_proxies=self.use_proxies, interacted=self.interacted)


class ProximalTwoStage(_LinearBaseline):
    """A linear outcome bridge, estimated with the treatment proxies as instruments."""

    method = "2sls"

    def __init__(self, *, interacted: bool = True) -> None:
        self.interacted = interacted

    def _solve(self, study: Study) -> LinearEffect:
        return two_stage(study, interacted=self.interacted)
