"""Running trained weights on NumPy tables, at a few padded shapes that are each compiled once."""

from functools import partial

import jax
import numpy as np
from jaxtyping import Array, Bool, Float
from scipy.special import softmax

from proximal_jax.layers.parameters import Parameters, with_parameters
from proximal_jax.network.backbone import Table
from proximal_jax.network.config import NetworkConfig
from proximal_jax.network.loss import bin_edges
from proximal_jax.network.model import Context, Precision, abstract_network
from proximal_jax.network.posterior import Posterior

Queries = Float[np.ndarray, "queries covariates"]
_QUERY_CHUNK = 256
_FEWEST_ROWS, _FEWEST_COLUMNS = 512, 16


def padded_size(size: int, smallest: int) -> int:
    """The next of two sizes in each doubling, so that a new table rarely needs a new program."""
    step = 2 ** max((size - 1).bit_length() - 2, 0)
    return max(size + -size % step, smallest)


def query_chunks(queries: Queries) -> list[Queries]:
    return np.split(queries, range(_QUERY_CHUNK, len(queries), _QUERY_CHUNK))


@partial(jax.jit, static_argnames=("config", "precision", "n_covariates"))
def _encode(
    parameters: Parameters,
    table: Table,
    config: NetworkConfig,
    precision: Precision,
    n_covariates: int,
) -> Context:
    network = with_parameters(abstract_network(config, precision), parameters)
    return network.encode(table, n_covariates)


@partial(jax.jit, static_argnames=("config", "precision"))
def _decode(
    parameters: Parameters,
    context: Context,
    queries: Array,
    config: NetworkConfig,
    precision: Precision,
) -> Array:
    return with_parameters(abstract_network(config, precision), parameters).decode(context, queries)


def _padded(array: np.ndarray, *shape: int) -> Array:
    padding = [(0, size - length) for size, length in zip(shape, array.shape, strict=True)]
    array = array.astype(np.float32) if array.dtype.kind == "f" else array
    return jax.device_put(np.pad(array, padding)[None])


class PaddedNetwork:
    """A network for tables of at most `n_covariates` covariates."""

    def __init__(
        self,
        config: NetworkConfig,
        parameters: Parameters,
        n_covariates: int,
        precision: Precision = "float32",
    ) -> None:
        self.config, self.precision = config, precision
        self.n_covariates = padded_size(n_covariates, 1)
        # Rounding the weights once saves doing so in every call.
        rounded = abstract_network(config, precision).rounded_kernels
        self.parameters = jax.device_put(
            parameters | {name: parameters[name].astype(precision) for name in rounded}
        )

    def encode(
        self,
        blocks: list[Float[np.ndarray, "rows _"]],
        treatment: Bool[np.ndarray, " rows"],
        outcome: Float[np.ndarray, " rows"],
    ) -> Context:
        """`blocks` are the covariates, the treatment proxies and the outcome proxies."""
        values = np.hstack(blocks)
        rows = padded_size(len(values), _FEWEST_ROWS)
        columns = padded_size(values.shape[1], max(self.n_covariates, _FEWEST_COLUMNS))
        table = Table(
            _padded(values, rows, columns),
            _padded(treatment, rows),
            _padded(outcome, rows),
            n_rows=jax.device_put(np.array([len(values)], np.int32)),
            n_columns=jax.device_put(np.array([[block.shape[1] for block in blocks]], np.int32)),
        )
        return _encode(self.parameters, table, self.config, self.precision, self.n_covariates)

    def decode(self, context: Context, queries: Queries) -> Float[np.ndarray, "queries bins"]:
        """The head's outputs for one of `query_chunks`."""
        padded = _padded(np.clip(queries, -1e6, 1e6), _QUERY_CHUNK, self.n_covariates)
        outputs = _decode(self.parameters, context, padded, self.config, self.precision)
        return np.asarray(outputs)[0, : len(queries)].astype(np.float64)

    def posterior(self, context: Context, queries: Queries) -> Posterior:
        """For one of `query_chunks`, in the units of the outcome that was encoded."""
        count, edges = len(queries), bin_edges(self.config)
        masses = softmax(self.decode(context, queries), axis=1)
        grid = Posterior(masses, np.full(count, edges[0]), np.full(count, edges[1] - edges[0]))
        return grid.scaled(float(np.asarray(context.outcome_sd)[0]))
