"""Methods that assume no hidden confounder, with the proxies dropped or averaged out (D.1.1)."""

from abc import abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from baselines.base import Baseline, Mask, Vector, check_choice
from baselines.kernels import column_bandwidths, nearest, squared_distances
from baselines.regressors import make_regressor, tuning_seconds
from proximal_jax.study.coding import Matrix
from proximal_jax.study.study import Study


class Backdoor(Baseline):
    """Adjusts for the covariates alone, or for the proxies too and then averages them out."""

    use_proxies: bool
    marginalisation: str
    neighbours: int
    kernel_scale: float

    @abstractmethod
    def _adjust(self, features: Matrix, treatment: Mask, outcome: Vector) -> None: ...

    @abstractmethod
    def _contrast(self, features: Matrix) -> Vector: ...

    def _learn(self, study: Study) -> Vector:
        proxies = np.hstack([study.outcome_proxies, study.treatment_proxies])
        self.proxies_ = proxies if self.use_proxies else None
        features = np.hstack([study.covariates, proxies]) if self.use_proxies else study.covariates
        if not features.size:  # Regressors need a column.
            features = np.zeros((study.n_rows, 1))
        self._adjust(features, study.treatment, study.outcome)
        return self._contrast(features)

    def _effects(self, covariates: Matrix) -> Vector:
        if self.proxies_ is None:
            return self._contrast(covariates)
        check_choice("marginalisation", self.marginalisation, ("knn", "kernel"))
        if min(self.neighbours, self.kernel_scale) <= 0:
            raise ValueError("neighbours and kernel_scale must be positive.")
        context = self.study_.covariates
        distances = squared_distances(covariates, context, column_bandwidths(context))
        rows, distances = nearest(distances, self.neighbours)
        scale = self.kernel_scale if self.marginalisation == "kernel" else np.inf
        pairs = np.hstack([covariates.repeat(rows.shape[1], axis=0), self.proxies_[rows.ravel()]])
        contrasts = self._contrast(pairs).reshape(rows.shape)
        return np.sum(softmax(-distances / scale, axis=1) * contrasts, axis=1)


class _MetaLearner(Backdoor):
    def __init__(
        self,
        base: Any = "ridge",
        *,
        use_proxies: bool = False,
        marginalisation: str = "knn",
        neighbours: int = 16,
        kernel_scale: float = 1.0,
        checkpoint: str | Path | None = None,
        random_state: int | None = 0,
    ) -> None:
        """
        Args:
            base: "ridge", "forest", "tabicl" or a scikit-learn regressor.
            use_proxies: Fit on the proxies too, and average over those of a query's neighbours.
            marginalisation: "knn" weighs the neighbours alike, and "kernel" by equation 46.
                This, `neighbours` and `kernel_scale` can be changed after a fit.
            checkpoint: TabICL's weights. By default, the released ones are fetched.
        """
        self.base = base
        self.use_proxies = use_proxies
        self.marginalisation = marginalisation
        self.neighbours = neighbours
        self.kernel_scale = kernel_scale
        self.checkpoint = checkpoint
        self.random_state = random_state

    def _regress(self, features: Matrix, target: Vector) -> Any:
        model = make_regressor(self.base, self.checkpoint, self.random_state).fit(features, target)
        self.tuning_.seconds += tuning_seconds(model)
        return model

    def _by_arm(self, features: Matrix, treatment: Mask, target: Vector) -> list[Any]:
        return [self._regress(features[arm], target[arm]) for arm in (~treatment, treatment)]


class SLearner(_MetaLearner):
    """One regression, with the treatment as a column."""

    method = "s-learner"

    def _adjust(self, features: Matrix, treatment: Mask, outcome: Vector) -> None:
        self.model_ = self._regress(np.column_stack([features, treatment]), outcome)

    def _contrast(self, features: Matrix) -> Vector:
        control, treated = (
            self.model_.predict(np.column_stack([features, np.full(len(features), arm)]))
            for arm in (0.0, 1.0)
        )
        return treated - control


class TLearner(_MetaLearner):
    """A regression for each arm."""

    method = "t-learner"

    def _adjust(self, features: Matrix, treatment: Mask, outcome: Vector) -> None:
        self.models_ = self._by_arm(features, treatment, outcome)

    def _contrast(self, features: Matrix) -> Vector:
        control, treated = (model.predict(features) for model in self.models_)
        return treated - control


class XLearner(_MetaLearner):
    """Each arm's imputed effects are regressed, and the two fits mixed by the propensity."""

    method = "x-learner"

    def _adjust(self, features: Matrix, treatment: Mask, outcome: Vector) -> None:
        control, treated = self._by_arm(features, treatment, outcome)
        imputed = np.empty(len(outcome))
        imputed[treatment] = outcome[treatment] - control.predict(features[treatment])
        imputed[~treatment] = treated.predict(features[~treatment]) - outcome[~treatment]
        self.models_ = self._by_arm(features, treatment, imputed)
        self.propensity_ = LogisticRegression(max_iter=1000).fit(features, treatment)

    def _contrast(self, features: Matrix) -> Vector:
        propensity = self.propensity_.predict_proba(features)[:, 1]
        control, treated = (model.predict(features) for model in self.models_)
        return propensity * control + (1 - propensity) * treated
