"""Running trained weights on NumPy tables, at a few padded shapes that are each compiled once."""

from functools import partial

import jax
import numpy as np
from jaxtyping import Array, Bool, Float

from proximal_jax.layers.parameters import Parameters, with_parameters
from proximal_jax.network.backbone import Table
from proximal_jax.network.config import NetworkConfig
from proximal_jax.network.loss import bin_edges
from proximal_jax.network.model import Context, abstract_network
from proximal_jax.network.posterior import Posterior
from proximal_jax.weights.store import Weights

QUERY_CHUNK = 256
_ROW_STEP = 512
_COLUMN_STEP = 8


@partial(jax.jit, static_argnames=("config", "n_covariates"))
def _encode(
    parameters: Parameters, table: Table, config: NetworkConfig, n_covariates: int
) -> Context:
    with jax.default_matmul_precision("highest"):
        return with_parameters(abstract_network(config), parameters).encode(table, n_covariates)


@partial(jax.jit, static_argnames="config")
def _decode(
    parameters: Parameters, context: Context, queries: Array, config: NetworkConfig
) -> Array:
    with jax.default_matmul_precision("highest"):
        network = with_parameters(abstract_network(config), parameters)
        return jax.nn.softmax(network.decode(context, queries))


def _padded(array: np.ndarray, *shape: int) -> np.ndarray:
    padding = [(0, size - length) for size, length in zip(shape, array.shape, strict=True)]
    return np.pad(array.astype(bool if array.dtype == bool else np.float32), padding)[None]


class TrainedNetwork:
    def __init__(self, weights: Weights) -> None:
        self.parameters = jax.device_put(weights.parameters)
        self.config, self.capacity = weights.card.network, weights.card.capacity

    def encode(
        self,
        blocks: list[Float[np.ndarray, "rows _"]],
        treatment: Bool[np.ndarray, " rows"],
        outcome: Float[np.ndarray, " rows"],
    ) -> Context:
        """`blocks` are the covariates, the treatment proxies and the outcome proxies."""
        values, capacity = np.hstack(blocks), self.capacity
        rows = min(len(values) + -len(values) % _ROW_STEP, capacity.rows)
        columns = max(values.shape[1], capacity.covariates, 2 * _COLUMN_STEP)
        table = Table(
            _padded(values, rows, columns + -columns % _COLUMN_STEP),
            _padded(treatment, rows),
            _padded(outcome, rows),
            n_rows=np.array([len(values)], np.int32),
            n_columns=np.array([[block.shape[1] for block in blocks]], np.int32),
        )
        return _encode(self.parameters, table, self.config, capacity.covariates)

    def posterior(self, context: Context, queries: Float[np.ndarray, "queries _"]) -> Posterior:
        """Of at most `QUERY_CHUNK` queries, in the units of the outcome that was encoded."""
        count, edges = len(queries), bin_edges(self.config)
        padded = _padded(np.clip(queries, -1e6, 1e6), QUERY_CHUNK, self.capacity.covariates)
        masses = np.asarray(_decode(self.parameters, context, padded, self.config), np.float64)[
            0, :count
        ]
        masses /= masses.sum(axis=1, keepdims=True)
        grid = Posterior(masses, np.full(count, edges[0]), np.full(count, edges[1] - edges[0]))
        return grid.scaled(float(np.asarray(context.outcome_sd)[0]))
