"""The default estimator of effects under hidden confounding."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from pandas.api.types import is_list_like
from sklearn.utils.validation import check_is_fitted

from proximal_jax.analysis import pipeline, saving
from proximal_jax.analysis.estimator import check_level
from proximal_jax.analysis.gated import GatedEstimator
from proximal_jax.analysis.heterogeneity import Scores
from proximal_jax.analysis.result import AverageEffect, Result
from proximal_jax.experts.proximal.nuisance import Nuisance
from proximal_jax.study.coding import Matrix


class ProximalCATE(GatedEstimator):
    """Conditional and average effects under hidden confounding: gated, blended and calibrated.

    Args:
        random_state: Accepted for scikit-learn's tools. No step is random.
    """

    method = "default"

    def __init__(self, random_state: int | None = 0) -> None:
        self.random_state = random_state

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
        clusters: Any = None,
        weights: Any = None,
    ) -> Self:
        """Estimate the effect of a binary treatment.

        Args:
            table: A pandas or polars frame. Without one, each role is an array of values.
            treatment: The column that holds the two arms.
            outcome: A number, a count or yes/no. Effects are differences in its mean.
            treatment_proxies: Signs of the hidden confounder that do not affect the outcome.
            outcome_proxies: Signs of the hidden confounder that are not linked to the treatment.
            covariates: Measured confounders. They may be text, and have missing values.
            modifiers: The covariates that the effect is a function of. By default, all.
            treated: The label of the treated arm, unless that is 1, true or yes.
            clusters: A label that dependent rows share, such as a hospital or a household.
            weights: Positive sampling weights, on any scale.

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
            clusters=clusters,
            weights=weights,
        )

    def _estimate(self, nuisance: Nuisance, result: Result) -> Result:
        result, self.answer_ = pipeline.estimate(nuisance, result)
        return result

    def _fitted(self, level: float) -> pipeline.Answer:
        check_level(level)
        check_is_fitted(self, "result_")
        return self.answer_

    def _queries(self, rows: Any) -> Matrix:
        queries = super()._queries(rows)
        if outside := np.count_nonzero(~self.answer_.extent.holds(queries)):
            warnings.warn(
                f"{outside:,} of {len(queries):,} rows lie well outside the fitted table, so their "
                "effects are extrapolated. `in_support(rows)` says which.",
                stacklevel=3,
            )
        return queries

    def in_support(self, rows: Any) -> Bool[np.ndarray, " rows"]:
        """Whether each row's modifiers are near enough to the fitted table's to be trusted."""
        queries = super()._queries(rows)
        return self.answer_.extent.holds(queries)

    def _predict(self, queries: Matrix) -> Float[np.ndarray, " queries"]:
        return self.answer_.curve(queries)

    def predict_interval(self, rows: Any, level: float = 0.9) -> Float[np.ndarray, "rows 2"]:
        """Credible intervals for each row's conditional effect, calibrated on simulated tables."""
        curve = self._fitted(level).curve
        if self.answer_.average.is_unbounded(level):
            warnings.warn(
                "The proxies are too weak to bound the average effect, so these intervals rest on "
                "the prior and may be far too narrow.",
                stacklevel=2,
            )
        return np.sort(curve.interval(self._queries(rows), level) * self.effect_unit_, axis=1)

    def ate(self, level: float = 0.95) -> AverageEffect:
        """The population's average effect. Weak proxies can make its interval infinite."""
        return self._fitted(level).average.at(level, self.effect_unit_)

    def att(self, level: float = 0.95) -> AverageEffect:
        """The average effect on the treated."""
        return self._fitted(level).treated_average.at(level, self.effect_unit_)

    def _scores(self, level: float) -> Scores:
        if (scores := self._fitted(level).scores) is None:
            raise ValueError(
                "This needs the table's rows, and the model was saved without them. Fit it again, "
                "or save it with include_rows=True."
            )
        return scores

    def _name(self, covariate: Any) -> Hashable:
        """With arrays, a covariate is given by its position."""
        reader = self.read_queries_
        is_position = not reader.is_named and covariate in range(len(reader.covariates))
        return reader.covariates[covariate] if is_position else covariate

    def subgroups(
        self, by: Hashable, *, cuts: Sequence[float] | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """The average effect at each level of a covariate, with confidence intervals.

        A numeric covariate with many values is split at `cuts`, or else at its quartiles.
        """
        return self._scores(level).subgroups(
            self._name(by), cuts, self.answer_.average, level, self.effect_unit_
        )

    def projection(self, on: Any = None, *, level: float = 0.95) -> pd.DataFrame:
        """The slopes of the effect's best linear projection, with confidence intervals.

        It is on the named covariates, or else on the modifiers, and passes through the average
        effect at their means.
        """
        scores = self._scores(level)
        if on is None:
            names = sorted(self.read_queries_.coding.used, key=str)
        else:
            names = [*map(self._name, on if is_list_like(on) else [on])]
        return scores.projection(names, level, self.effect_unit_)

    def save(self, path: str | Path, *, include_rows: bool = False) -> None:
        """Write one file of plain data, which needs no network weights to answer.

        Args:
            path: The file to write.
            include_rows: Also store each row's covariates, arm and score, which `subgroups` and
                `projection` need. The file is then as sensitive as the table.
        """
        check_is_fitted(self, "result_")
        answer = self.answer_ if include_rows else replace(self.answer_, scores=None)
        saving.write_model(
            Path(path), vars(self) | {"answer_": answer}, holds_rows=answer.scores is not None
        )

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a file that `save` wrote. Nothing in it is run."""
        model = cls()
        model.__dict__.update(saving.read_model(Path(path)))
        return model

    @property
    def holds_rows(self) -> bool:
        """Whether this model, and so a pickle of it, holds rows of the fitted table."""
        return hasattr(self, "answer_") and self.answer_.scores is not None
