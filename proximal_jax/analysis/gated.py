"""The gates that a table must pass before either of the product's estimators answers."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, Self

from proximal_jax.analysis.estimator import EffectEstimator, blank_result
from proximal_jax.analysis.result import Result, admitted
from proximal_jax.contract.support import measure_support, size_objection, table_cautions
from proximal_jax.experts.proximal.nuisance import Nuisance
from proximal_jax.study.study import Study, build_study


def check_support(study: Study, result: Result) -> tuple[Nuisance, Result]:
    """What the covariates explain, and the result with the table's diagnostics. Or a refusal."""
    result = replace(result, cautions=tuple(table_cautions(study)))
    admitted(result, size_objection(study))
    nuisance = Nuisance.fit(study)
    support = measure_support(nuisance)
    result = replace(result, diagnostics=support._asdict())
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
