"""The pretrained network as an estimator."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from proximal_jax.analysis.estimator import check_level
from proximal_jax.analysis.gated import GatedEstimator
from proximal_jax.analysis.result import AverageEffect, Result, refusal
from proximal_jax.contract.status import Objection, Status
from proximal_jax.experts.proximal.network import OVERFLOW, NetworkExpert, find_objection
from proximal_jax.experts.proximal.nuisance import Nuisance
from proximal_jax.network.posterior import Posterior
from proximal_jax.study.coding import Matrix
from proximal_jax.weights.store import Weights, load_weights
from proximal_jax.weights.tensors import WeightsError


def trained_weights(checkpoint: str | Path | None, result: Result) -> Weights:
    try:
        weights = load_weights(checkpoint)
        if not weights.card.training.get("episodes"):
            raise WeightsError(f"{checkpoint} holds starting weights that were never trained.")
    except WeightsError as error:
        remedy = "Use a file written by `python -m experiments.export`, or reinstall the package."
        raise refusal(result, Objection(Status.MODEL_UNAVAILABLE, str(error), remedy)) from error
    return weights


class ProximalFM(GatedEstimator):
    """Conditional effects and their posterior, from a pretrained network with nothing to tune.

    Args:
        checkpoint: A file from `python -m experiments.export`. By default, the shipped weights.
        random_state: The default seed of `posterior(rows).sample`. Fitting is deterministic.
    """

    method = "network"

    def __init__(self, checkpoint: str | Path | None = None, random_state: int | None = 0) -> None:
        self.checkpoint = checkpoint
        self.random_state = random_state

    def _estimate(self, nuisance: Nuisance, result: Result) -> Result:
        study, weights = nuisance.study, trained_weights(self.checkpoint, result)
        if objection := find_objection(study, weights.card):
            raise refusal(result, objection)
        try:
            self.expert_ = NetworkExpert(study, weights)
        except FloatingPointError as error:
            raise refusal(result, OVERFLOW) from error
        return replace(
            result,
            ate=AverageEffect(float(self.expert_.row_effects.mean()) * study.effect_unit),
            reductions=self.expert_.reductions,
            diagnostics=result.diagnostics | {"weights_sha256": weights.sha256},
        )

    def _predict(self, queries: Matrix) -> Float[np.ndarray, " queries"]:
        return np.concatenate([part.mean for part in self.expert_.posteriors(queries)])

    def _posteriors(self, rows: Any) -> Iterator[Posterior]:
        queries = self._queries(rows)
        if self.expert_.is_average_only:
            raise ValueError(
                "The network gives no interval for the average effect. Name a modifier that varies."
            )
        return (part.scaled(self.effect_unit_) for part in self.expert_.posteriors(queries))

    def posterior(self, rows: Any) -> Posterior:
        """The posterior of the conditional effect at each row, in the outcome's units."""
        return replace(Posterior.join([*self._posteriors(rows)]), random_state=self.random_state)

    def predict_interval(self, rows: Any, level: float = 0.9) -> Float[np.ndarray, "rows 2"]:
        """Central credible intervals under the network's prior, not confidence intervals."""
        check_level(level)
        bounds = [(1 - level) / 2, (1 + level) / 2]
        return np.concatenate([part.quantile(bounds) for part in self._posteriors(rows)])
