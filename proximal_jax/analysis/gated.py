"""The gates that a table must pass before either of the product's estimators answers."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, Self

import numpy as np

from proximal_jax.analysis.estimator import EffectEstimator, blank_result
from proximal_jax.analysis.result import Result, admitted
from proximal_jax.contract.overlap import Overlap
from proximal_jax.contract.support import measure_support, size_objection, table_cautions
from proximal_jax.experts.proximal.nuisance import Nuisance
from proximal_jax.experts.proximal.robust import whiten
from proximal_jax.study.study import Study, build_study

_ROLES = ("treatment_proxies", "outcome_proxies")


def _proxy_correlations(nuisance: Nuisance) -> dict[str, dict[str, float]]:
    """Each proxy's multiple correlation with the other set, given the arm and the covariates."""
    weights, found = nuisance.sampling.weights, {}
    blocks = [
        p.residuals[:, : p.width] for p in (nuisance.treatment_proxies, nuisance.outcome_proxies)
    ]
    for role, own, other in zip(_ROLES, blocks, blocks[::-1], strict=True):
        names = np.array([str(feature.column) for feature in nuisance.study.features[role]])
        against = whiten(other, weights).T * weights / len(other)
        # A text proxy has several coded columns, and counts by its best combination of them.
        products = {str(x): against @ whiten(own[:, names == x], weights) for x in np.unique(names)}
        found[role] = {
            name: float(np.linalg.svd(product, compute_uv=False).max(initial=0))
            for name, product in products.items()
        }
    return found


def check_support(study: Study, result: Result) -> tuple[Nuisance, Result]:
    """What the covariates explain, and the result with the table's diagnostics. Or a refusal."""
    result = replace(result, cautions=tuple(table_cautions(study)))
    admitted(result, size_objection(study))
    nuisance = Nuisance.fit(study)
    support = measure_support(nuisance)
    pictured = Overlap.of_arms(nuisance).diagnostics()
    pictured["proxy_correlations"] = _proxy_correlations(nuisance)
    result = replace(result, diagnostics=support._asdict() | pictured)
    admitted(result, support.objection())
    return nuisance, replace(result, cautions=(*result.cautions, *support.cautions()))


class GatedEstimator(EffectEstimator):
    @abstractmethod
    def _estimate(self, nuisance: Nuisance, result: Result) -> Result:
        """The stage after the gates."""

    def _fit(self, study: Study, result: Result) -> Result:
        return self._estimate(*check_support(study, result))

    def _fit_past_gates(self, table: Any = None, **roles: Any) -> Self:
        """For benchmarks, which score the estimation stage on refused tables too."""
        study = build_study(table, **roles)
        nuisance = Nuisance.fit(study)
        result = replace(
            blank_result(study, self.method), diagnostics=measure_support(nuisance)._asdict()
        )
        return self._keep(study, self._estimate(nuisance, result))
