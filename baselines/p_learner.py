"""The P-learner of Sverdrup and Cui, with Nystrom minimax bridges (appendix D.1.2)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.model_selection import StratifiedKFold

from baselines.base import Baseline, Mask, Vector
from baselines.kernels import bandwidth
from baselines.regressors import make_regressor, tuning_seconds
from proximal_jax.experts.proximal.minimax import doubly_robust_scores
from proximal_jax.study.coding import Matrix
from proximal_jax.study.study import Study


class PLearner(Baseline):
    """Regresses cross-fitted doubly robust proximal scores on the modifiers.

    Args:
        final_stage: "ridge", "forest", "tabicl" or a scikit-learn regressor. It is fitted at the
            first `predict`, so it can be changed after a fit.
        rank: Landmarks of each bridge's Gaussian kernel.
        penalties: The bridges' candidate penalties.
        cap: The largest size of the treatment bridge.
        checkpoint: TabICL's weights. By default, the released ones are fetched.
    """

    method = "p-learner"

    def __init__(
        self,
        final_stage: Any = "ridge",
        *,
        folds: int = 4,
        rank: int = 256,
        penalties: Sequence[float] = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1),
        critic_penalty: float = 1e-3,
        cap: float = 20.0,
        checkpoint: str | Path | None = None,
        max_rows: int = 100_000,
        random_state: int | None = 0,
    ) -> None:
        self.final_stage = final_stage
        self.folds = folds
        self.rank = rank
        self.penalties = penalties
        self.critic_penalty = critic_penalty
        self.cap = cap
        self.checkpoint = checkpoint
        self.max_rows = max_rows
        self.random_state = random_state

    def _nystrom(self, proxies: Matrix, train: Mask) -> Matrix:
        blocks = (proxies, self.study_.covariates)
        scaled = np.hstack([block / bandwidth(block[train]) for block in blocks])
        rank = min(self.rank, train.sum())
        landmarks = Nystroem(gamma=1.0, n_components=rank, random_state=self.random_state)
        return landmarks.fit(scaled[train]).transform(scaled)

    def _features(self, train: Mask) -> tuple[Matrix, Matrix]:
        of_w, of_z = self.study_.outcome_proxies, self.study_.treatment_proxies
        return self._nystrom(of_w, train), self._nystrom(of_z, train)

    def _learn(self, study: Study) -> Vector:
        self.final_stages_: dict[tuple[Any, Any], Any] = {}
        folds = np.zeros(study.n_rows, int)
        splitter = StratifiedKFold(self.folds, shuffle=True, random_state=self.random_state)
        for fold, (_, rows) in enumerate(splitter.split(folds, study.treatment)):
            folds[rows] = fold
        return doubly_robust_scores(
            study.treatment,
            study.outcome,
            self._features,
            folds,
            self.penalties,
            self.cap,
            critic_penalty=self.critic_penalty,
            tuning=self.tuning_,
        )

    @property
    def _stage(self) -> tuple[Any, Any]:
        return repr(self.final_stage), self.checkpoint

    @property
    def tuning_seconds_(self) -> float:
        """For the bridges and, once it has predicted, the present final stage."""
        return self.tuning_.seconds + tuning_seconds(self.final_stages_.get(self._stage))

    def _given_modifiers(self, modifiers: Matrix, queries: Matrix) -> Vector:
        if self._stage not in self.final_stages_:
            regressor = make_regressor(self.final_stage, self.checkpoint, self.random_state)
            self.final_stages_[self._stage] = regressor.fit(modifiers, self.contrasts_)
        return self.final_stages_[self._stage].predict(queries)

    def _effects(self, covariates: Matrix) -> Vector:
        return self._given_modifiers(self.study_.covariates, covariates)
