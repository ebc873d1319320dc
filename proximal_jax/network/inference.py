"""Running trained weights on NumPy tables, at a few padded shapes that are each compiled once."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Bool, Float
from scipy.special import softmax

from proximal_jax.compilation import kept_program
from proximal_jax.network.config import NetworkConfig
from proximal_jax.network.loss import bin_edges
from proximal_jax.network.posterior import Posterior
from proximal_jax.network.records import Context, Precision, Prediction, Table

Queries = Float[np.ndarray, "queries covariates"]
_QUERY_CHUNK = 256
_FEWEST_ROWS, _FEWEST_COLUMNS = 512, 16
_SHORT_TABLE, _LONG_TABLE = 2048, 8192


def padded_size(size: int, smallest: int) -> int:
    """The next of two sizes in each doubling, so that a new table rarely needs a new program."""
    step = 2 ** max((size - 1).bit_length() - 2, 0)
    return max(size + -size % step, smallest)


def query_chunks(queries: Queries) -> list[Queries]:
    return np.split(queries, range(_QUERY_CHUNK, len(queries), _QUERY_CHUNK))


@cache
def _program(
    method: str, config: NetworkConfig, precision: Precision, *sizes: int, quick: bool
) -> Callable[..., Any]:
    """A method of the network, as a function of its parameters and its array arguments."""

    def build() -> Callable[..., Any]:
        from proximal_jax.layers.parameters import with_parameters
        from proximal_jax.network.model import abstract_network

        network = abstract_network(config, precision)
        return lambda parameters, *arrays: getattr(with_parameters(network, parameters), method)(
            *arrays, *sizes
        )

    return kept_program(f"network {method} {config} {precision} {sizes}", build, quick=quick)


def _padded(array: np.ndarray, *shape: int) -> Array:
    padding = [(0, size - length) for size, length in zip(shape, array.shape, strict=True)]
    array = array.astype(np.float32) if array.dtype.kind == "f" else array
    return jax.device_put(np.pad(array, padding)[None])


class PaddedNetwork:
    """A network for tables of at most `n_covariates` covariates, and `n_proxies` in a role.

    With `few_queries`, decoding is compiled quickly at the cost of running more slowly.
    """

    def __init__(
        self,
        config: NetworkConfig,
        parameters: dict[str, Array],
        n_covariates: int,
        precision: Precision = "float32",
        n_proxies: int = 0,
        *,
        few_queries: bool = False,
    ) -> None:
        self.config, self.precision, self.n_proxies = config, precision, n_proxies
        self.n_covariates = padded_size(n_covariates, 1)
        self.few_queries = few_queries
        if precision != "float32":
            from proximal_jax.network.model import abstract_network

            # Rounding the weights once saves doing so in every call.
            rounded = abstract_network(config, precision).rounded_kernels
            parameters = parameters | {name: parameters[name].astype(precision) for name in rounded}
        self.parameters = jax.device_put(parameters)

    def encode(
        self,
        blocks: list[Float[np.ndarray, "rows _"]],
        treatment: Bool[np.ndarray, " rows"],
        outcome: Float[np.ndarray, " rows"],
    ) -> Context:
        """`blocks` are the covariates, the treatment proxies and the outcome proxies."""
        values = np.hstack(blocks)
        # A read-out is slow to compile, and the rows that only it sees cost little.
        is_cheap = self.config.has_read_out and self.config.read_out.attended_rows <= _FEWEST_ROWS
        is_short = is_cheap and len(values) <= _SHORT_TABLE
        fewest = _SHORT_TABLE if is_short else _LONG_TABLE if is_cheap else _FEWEST_ROWS
        rows = padded_size(len(values), fewest)
        columns = padded_size(values.shape[1], max(self.n_covariates, _FEWEST_COLUMNS))
        table = Table(
            _padded(values, rows, columns),
            _padded(treatment, rows),
            _padded(outcome, rows),
            n_rows=jax.device_put(np.array([len(values)], np.int32)),
            n_columns=jax.device_put(np.array([[block.shape[1] for block in blocks]], np.int32)),
        )
        sizes = (self.n_covariates, self.n_proxies)
        encode = _program("encode", self.config, self.precision, *sizes, quick=is_short)
        return encode(self.parameters, table)

    def decode(self, context: Context, queries: Queries) -> Prediction:
        """For one of `query_chunks`, as NumPy arrays with no batch axis."""
        padded = _padded(np.clip(queries, -1e6, 1e6), _QUERY_CHUNK, self.n_covariates)
        decode = _program("decode", self.config, self.precision, quick=self.few_queries)
        prediction = decode(self.parameters, context, padded)
        if not all(np.isfinite(part).all() for part in prediction):
            raise FloatingPointError("The network's arithmetic failed on this table.")
        return jax.tree.map(lambda x: np.asarray(x, np.float64)[0, : len(queries)], prediction)

    def posterior(self, context: Context, queries: Queries) -> Posterior:
        """For one of `query_chunks`, in the units of the outcome that was encoded."""
        (logits, centre, scale), edges = self.decode(context, queries), bin_edges(self.config)
        start, bin_width = centre + scale * edges[0], scale * (edges[1] - edges[0])
        posterior = Posterior(softmax(logits, axis=1), start, bin_width)
        return posterior.scaled(float(np.asarray(context.outcome_sd)[0]))
