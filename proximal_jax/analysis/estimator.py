"""The `fit` and `predict` that the product and every baseline share."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from jaxtyping import Float
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from proximal_jax.analysis.result import AverageEffect, Result, admitted
from proximal_jax.contract.proximal import ASSUMPTIONS, find_objection
from proximal_jax.contract.status import Status
from proximal_jax.study.coding import Matrix
from proximal_jax.study.study import Study, build_study
from proximal_jax.threads import one_blas_pool


def blank_result(study: Study, method: str) -> Result:
    return Result(
        Status.ANSWER, method, study.names, study.n_rows, study.n_treated, ASSUMPTIONS, study.notes
    )


def admit(study: Study, method: str) -> Result:
    """A result that still lacks its numbers, if the study has the least that any method needs."""
    return admitted(blank_result(study, method), find_objection(study))


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.9, not {level}.")


class EffectEstimator(BaseEstimator, ABC):
    method: str

    @abstractmethod
    def _fit(self, study: Study, result: Result) -> Result:
        """Learn from the study, and return the result with its numbers filled in."""

    @abstractmethod
    def _predict(self, queries: Matrix) -> Float[np.ndarray, " queries"]:
        """Effects at coded rows, in the study's units."""

    def fit(
        self,
        table: Any = None,
        *,
        treatment: Any,
        outcome: Any,
        treatment_proxies: Any,
        outcome_proxies: Any,
        covariates: Any = None,
        modifiers: Any = None,
        treated: Any = None,
    ) -> Self:
        """Estimate the effect of a binary treatment.

        Args:
            table: A pandas or polars frame. Without one, each role is an array of values.
            treatment: The column that holds the two arms.
            outcome: A numeric or yes/no column.
            treatment_proxies: Signs of the hidden confounder that do not affect the outcome.
            outcome_proxies: Signs of the hidden confounder that are not linked to the treatment.
            covariates: Measured confounders. They may be text, and have missing values.
            modifiers: The covariates that the effect is a function of. By default, all.
            treated: The label of the treated arm, unless that is 1, true or yes.

        Raises:
            Refusal: The data cannot answer the question.
            ValueError: The input is malformed.
        """
        return self._fit_roles(
            table,
            treatment=treatment,
            outcome=outcome,
            treatment_proxies=treatment_proxies,
            outcome_proxies=outcome_proxies,
            covariates=covariates,
            modifiers=modifiers,
            treated=treated,
        )

    def _fit_roles(self, table: Any, **roles: Any) -> Self:
        # A failed refit must not leave the last table's answer in place.
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        with one_blas_pool():
            study = build_study(table, **roles)
            return self._keep(study, self._fit(study, admit(study, self.method)))

    def _keep(self, study: Study, result: Result) -> Self:
        self.result_ = result
        self.read_queries_, self.effect_unit_ = study.read_queries, study.effect_unit
        return self

    def _queries(self, rows: Any) -> Matrix:
        check_is_fitted(self, "result_")
        return self.read_queries_(rows)

    def predict(self, rows: Any) -> Float[np.ndarray, " rows"]:
        """The conditional effect at each row's modifiers, in the outcome's units."""
        return self._predict(self._queries(rows)) * self.effect_unit_

    def ate(self, level: float = 0.95) -> AverageEffect:
        """The effect averaged over the fitted table's rows."""
        check_level(level)
        check_is_fitted(self, "result_")
        assert self.result_.ate is not None
        return self.result_.ate
