"""ProximalFM's loss, validation and data."""

from dataclasses import dataclass, replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax.sharding import Mesh
from jaxtyping import Array, Int, Key

from experiments.pretraining.banks import (
    context_sizes,
    contraction_bank,
    mechanism_bank,
    prior_bank,
)
from experiments.pretraining.config import PretrainingConfig
from experiments.pretraining.scores import Targets, query_scores, summarise, summarise_contraction
from experiments.training.task import Bank, BatchSource, Scores
from prior import Episode, sample_batch
from prior.generator import fast_key
from proximal_jax.layers.parameters import Parameters, parameters_of, with_parameters
from proximal_jax.network.backbone import Table
from proximal_jax.network.config import ReadOutConfig
from proximal_jax.network.loss import bin_edges, noise_aware_nll, squared_error, student_nll
from proximal_jax.network.model import Prediction, ProximalNetwork, abstract_network, pack_columns
from proximal_jax.network.tabicl import as_proximal
from proximal_jax.weights.store import load_weights

TRAINING_STREAM, VALIDATION_STREAM = 1, 2
_LEAST_VARIANCE = 1e-4
"""Without a floor, the read-out would gain without bound on tables that have no noise."""


def stream_key(stream: int, seed: int) -> Key[Array, ""]:
    """No seed of one stream gives the key of another."""
    return jax.random.wrap_key_data(jnp.array([stream, seed], np.uint32), impl="threefry2x32")


def _per_episode(scores: dict[str, Targets], episodes: Episode) -> Scores:
    return {name: jnp.where(episodes.valid, x.mean(axis=-1), 0.0) for name, x in scores.items()}


@dataclass(frozen=True)
class PretrainingTask:
    config: PretrainingConfig
    selection_metric: str = "crps"

    @property
    def _network(self) -> ProximalNetwork:
        config = self.config
        return abstract_network(config.network, config.precision, config.execution.remat)

    def abstract_parameters(self) -> Parameters:
        return parameters_of(self._network)

    def _fresh(self, key: Key[Array, ""]) -> Parameters:
        return parameters_of(ProximalNetwork(self.config.network, rngs=nnx.Rngs(fast_key(key))))

    def init(self, key: Key[Array, ""]) -> Parameters:
        config = self.config
        if config.init == "scratch":
            return self._fresh(key)
        if config.starts_from_tabicl:
            from baselines.tabicl import read_checkpoint  # It loads scikit-learn, which is slow.

            try:
                checkpoint = read_checkpoint(None if config.init == "tabicl" else config.init)
            except ValueError as error:
                raise ValueError(f"{error} Pass --init FILE.ckpt, or --init scratch.") from error
            plain = replace(config.network, read_out=ReadOutConfig())
            ported = as_proximal(checkpoint, plain).parameters
            start = self._fresh(key) if config.network.has_read_out else ported
            return {name: ported.get(name, fresh) for name, fresh in start.items()}
        weights = load_weights(config.init)
        config.network.require_same(weights.card.network, config.init)
        return weights.parameters

    def _predict(
        self, parameters: Parameters, episodes: Episode
    ) -> tuple[Prediction, Targets, Targets]:
        """With the targets and their variance on the same scale (equation 33)."""
        network = with_parameters(self._network, parameters)
        blocks = (episodes.covariates, episodes.treatment_proxies, episodes.outcome_proxies)
        table = Table(
            pack_columns(blocks, episodes.n_columns),
            episodes.treatment,
            episodes.outcome,
            episodes.n_rows,
            episodes.n_columns,
        )
        context = network.encode(table, *(block.shape[-1] for block in blocks[:2]))
        prediction, sd = network.decode(context, episodes.queries), context.outcome_sd[:, None]
        return prediction, episodes.cate / sd, episodes.cate_variance / sd**2

    def loss(self, parameters: Parameters, batch: Episode, step: Int[Array, ""]) -> Scores:
        settings, edges = self.config.loss, bin_edges(self.config.network)
        sigma = optax.linear_schedule(
            settings.initial_sigma, settings.final_sigma, settings.decay_steps, settings.hold_steps
        )(step)
        (logits, centre, scale), target, variance = self._predict(parameters, batch)
        variance *= settings.noise_aware
        origin, unit = jax.lax.stop_gradient((centre, scale))
        on_grid, noise_sd = (target - origin) / unit, jnp.sqrt(sigma**2 + variance / unit**2)
        nll = noise_aware_nll(logits, edges, on_grid, noise_sd)
        error = squared_error(logits, edges, on_grid)
        scores = {"loss": nll + settings.mean_penalty * error, "nll": nll, "squared_error": error}
        scores["off_grid"] = jnp.abs(on_grid) > edges[-1]
        if self.config.network.has_read_out:
            scores["read_out"] = student_nll(target - centre, scale**2 + variance + _LEAST_VARIANCE)
            scores["loss"] += scores["read_out"]
        extras = {"invalid": 1.0 - batch.valid, "sigma": jnp.full(batch.valid.shape, sigma)}
        return _per_episode(scores, batch) | extras

    def evaluate(self, parameters: Parameters, batch: Episode) -> Scores:
        prediction, target, variance = self._predict(parameters, batch)
        return query_scores(prediction, bin_edges(self.config.network), target, variance)

    def batches(self, mesh: Mesh) -> BatchSource:
        config, key = self.config, stream_key(TRAINING_STREAM, self.config.seed)
        buckets, weights = config.episodes.buckets, np.array(config.episodes.weights)

        def batch_at(step: int) -> Episode:
            rng = np.random.default_rng([config.seed, step])
            shape = buckets[np.searchsorted(weights.cumsum(), rng.random() * weights.sum())]
            return sample_batch(
                key, step, config=config.prior, shape=shape, size=config.batch_size, mesh=mesh
            )

        return batch_at

    def banks(self, mesh: Mesh) -> dict[str, Bank]:
        config = self.config
        mechanisms, sizes = mechanism_bank(config), context_sizes(config.capacity.rows)
        by_size = partial(summarise_contraction, sizes=sizes)
        return {
            "validation": Bank(mechanisms, summarise),
            "prior": Bank(prior_bank(stream_key(VALIDATION_STREAM, 0), config, mesh), summarise),
            "contraction": Bank(contraction_bank(mechanisms, config), by_size),
        }
