"""The base models of the meta-learners, tuned by cross-validation (appendix D.1.1)."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any, Self

import numpy as np
from jaxtyping import Float
from sklearn import clone, config_context
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from baselines.base import Stopwatch, Vector, check_choice
from baselines.tabicl import TabICLRegressor
from proximal_jax.study.coding import Matrix

Paths = Float[np.ndarray, "queries candidates"]


class _Tuned(RegressorMixin, BaseEstimator, ABC):
    folds: int
    random_state: int | None

    @abstractmethod
    def _candidates(self) -> list[Any]: ...

    @abstractmethod
    def _paths(self, x: Matrix, y: Vector, queries: Matrix) -> Paths:
        """What every candidate predicts at the queries, after a fit on `x` and `y`."""

    @abstractmethod
    def _refit(self, x: Matrix, y: Vector) -> None: ...

    def fit(self, x: Matrix, y: Vector) -> Self:
        candidates, tuning = self._candidates(), Stopwatch()
        errors = np.zeros(len(candidates))
        if len(candidates) > 1:
            with tuning:
                splits = KFold(self.folds, shuffle=True, random_state=self.random_state).split(x)
                for train, test in splits:
                    paths = self._paths(x[train], y[train], x[test])
                    errors += np.mean((paths - y[test, None]) ** 2, axis=0) / self.folds
        self.errors_, self.tuning_seconds_ = errors, tuning.seconds
        self.best_ = candidates[errors.argmin()]
        self._refit(x, y)
        return self


class TunedRidge(_Tuned):
    """Ridge regression on standardised columns."""

    def __init__(
        self,
        penalties: Sequence[float] = (0.1, 1, 10, 100, 1000),
        folds: int = 4,
        random_state: int | None = 0,
    ) -> None:
        self.penalties = penalties
        self.folds = folds
        self.random_state = random_state

    @staticmethod
    def _model(penalty: Any) -> Pipeline:
        return make_pipeline(StandardScaler(), Ridge(penalty, solver="svd"))

    def _candidates(self) -> list[float]:
        return list(self.penalties)

    def _paths(self, x: Matrix, y: Vector, queries: Matrix) -> Paths:
        # A copy of the target for each penalty gets them all from one decomposition.
        copies = np.tile(y[:, None], len(self.penalties))
        return self._model(np.array(self.penalties, float)).fit(x, copies).predict(queries)

    def _refit(self, x: Matrix, y: Vector) -> None:
        self.model_ = self._model(self.best_).fit(x, y)

    def predict(self, x: Matrix) -> Vector:
        return self.model_.predict(x)


class TunedForest(_Tuned):
    """A random forest in which every split sees every column.

    A tree cut short is the tree that a lower limit would have grown, so one forest serves every
    depth. Trees are grown directly: checking their input would take longer than growing them.
    """

    def __init__(
        self,
        n_trees: int = 100,
        depths: Sequence[int] = (1, 3, 5),
        leaf_sizes: Sequence[int] = (1, 5, 10),
        folds: int = 4,
        random_state: int | None = 0,
    ) -> None:
        self.n_trees = n_trees
        self.depths = depths
        self.leaf_sizes = leaf_sizes
        self.folds = folds
        self.random_state = random_state

    def _grow(self, x: Matrix, y: Vector, leaf: int, depth: int) -> list[DecisionTreeRegressor]:
        rng, ties = np.random.default_rng(self.random_state), np.random.RandomState(0)
        # Rounding y as well keeps its units, through its last bits, from deciding tied splits.
        x, y = np.asfortranarray(x, np.float32), y.astype(np.float32)
        draws = (rng.integers(len(y), size=len(y)) for _ in range(self.n_trees))
        with config_context(skip_parameter_validation=True):
            return [
                DecisionTreeRegressor(
                    max_depth=depth, min_samples_leaf=leaf, random_state=ties
                ).fit(x, y, np.bincount(rows, minlength=len(y)) * 1.0, check_input=False)
                for rows in draws
            ]

    @staticmethod
    def _cut(trees: list[DecisionTreeRegressor], x: Matrix, depths: Sequence[int]) -> Paths:
        x, total = np.ascontiguousarray(x, np.float32), np.zeros((len(x), len(depths)))
        for tree in trees:
            path = tree.decision_path(x, check_input=False)
            steps = np.minimum(path.indptr[:-1, None] + depths, path.indptr[1:, None] - 1)
            total += tree.tree_.value[path.indices[steps], 0, 0]
        return total / len(trees)

    def _candidates(self) -> list[tuple[int, int]]:
        if min(self.n_trees, *self.depths, *self.leaf_sizes) < 1:
            raise ValueError("n_trees, depths and leaf_sizes must all be at least 1.")
        return list(product(self.leaf_sizes, self.depths))

    def _paths(self, x: Matrix, y: Vector, queries: Matrix) -> Paths:
        forests = (self._grow(x, y, leaf, max(self.depths)) for leaf in self.leaf_sizes)
        return np.hstack([self._cut(trees, queries, self.depths) for trees in forests])

    def _refit(self, x: Matrix, y: Vector) -> None:
        self.trees_ = self._grow(x, y, *self.best_)

    def predict(self, x: Matrix) -> Vector:
        return self._cut(self.trees_, x, [self.best_[1]])[:, 0]


def make_regressor(base: Any, checkpoint: str | Path | None, random_state: int | None) -> Any:
    """One of the paper's three by name, or a copy of any scikit-learn regressor."""
    if not isinstance(base, str):
        return clone(base)
    named: dict[str, Any] = {
        "ridge": TunedRidge(),
        "forest": TunedForest(),
        "tabicl": TabICLRegressor(checkpoint),
    }
    check_choice("The regressor", base, named)
    return named[base].set_params(random_state=random_state)


def tuning_seconds(regressor: Any) -> float:
    return getattr(regressor, "tuning_seconds_", 0.0)
