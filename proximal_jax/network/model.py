"""ProximalFM: the backbone behind context-only standardisation."""

from functools import cache
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from proximal_jax.layers.blocks import Block, Linear
from proximal_jax.layers.parameters import parameter_name
from proximal_jax.network.backbone import Backbone, Encoding, Table
from proximal_jax.network.config import NetworkConfig

Precision = Literal["bfloat16", "float32"]
_MAX_SCORE = 100.0


class Scale(NamedTuple):
    """Mean and standard deviation of each column over the real context rows."""

    mean: Float[Array, "batch 1 columns"]
    sd: Float[Array, "batch 1 columns"]

    def apply(
        self,
        values: Float[Array, "batch rows columns"],
        is_real: Bool[Array, "batch #rows #columns"],
    ) -> Float[Array, "batch rows columns"]:
        columns = values.shape[-1]
        scores = (values - self.mean[..., :columns]) / self.sd[..., :columns]
        return jnp.where(is_real, jnp.clip(scores, -_MAX_SCORE, _MAX_SCORE), 0.0)


def _measure(values: Float[Array, "batch rows columns"], is_real: Bool[Array, "..."]) -> Scale:
    # Measuring from the first row makes a constant column exactly zero.
    shifted = jnp.where(is_real, values - values[:, :1], 0.0)
    mean = shifted.mean(axis=1, keepdims=True, where=is_real)
    sd = shifted.std(axis=1, keepdims=True, where=is_real)
    return Scale(values[:, :1] + mean, jnp.where(sd > 0, sd, 1.0))


def _leading(count: Int[Array, " batch"], size: int) -> Bool[Array, "batch size"]:
    return jnp.arange(size) < count[:, None]


def pack_columns(
    blocks: tuple[Float[Array, "batch rows _"], ...], n_columns: Int[Array, "batch 3"]
) -> Float[Array, "batch rows columns"]:
    """Join separately padded blocks, moving all the padding to the end."""
    is_real = [_leading(n_columns[:, role], block.shape[-1]) for role, block in enumerate(blocks)]
    order = jnp.argsort(~jnp.concatenate(is_real, axis=-1))
    return jnp.take_along_axis(jnp.concatenate(blocks, axis=-1), order[:, None], axis=-1)


class Context(NamedTuple):
    """An encoded table."""

    encoding: Encoding
    columns: Scale
    outcome_sd: Float[Array, " batch"]


class ProximalNetwork(nnx.Module):
    """Posterior logits of the effect at a query, in standard deviations of the outcome."""

    def __init__(
        self,
        config: NetworkConfig,
        *,
        precision: Precision = "float32",
        remat: bool = False,
        rngs: nnx.Rngs,
    ) -> None:
        self.config, self.precision = config, precision
        self.backbone = Backbone(config, remat=remat, rngs=rngs)
        if precision == "bfloat16":
            for path, module in nnx.iter_modules(self.backbone):
                if isinstance(module, Linear | Block) and not {"head", "by_length"} & {*path}:
                    module.operands = precision

    @property
    def rounded_kernels(self) -> list[str]:
        """Names of the weights that are only ever used in bfloat16."""
        return [
            parameter_name((*path, "kernel"))
            for path, module in nnx.iter_modules(self)
            if isinstance(module, Linear) and module.operands
        ]

    @property
    def _activations(self) -> str:
        # A CPU has bfloat16 instructions for products alone, and would emulate all the rest.
        return "float32" if jax.default_backend() == "cpu" else self.precision

    def encode(self, table: Table, n_covariates: int) -> Context:
        """Read a table, for queries that will be padded to `n_covariates` columns."""
        _, rows, columns = table.values.shape
        is_row = _leading(table.n_rows, rows)[..., None]
        is_cell = is_row & _leading(table.n_columns.sum(axis=1), columns)[:, None]
        scale, outcome = _measure(table.values, is_row), _measure(table.outcome[..., None], is_row)
        standardised = table._replace(
            values=scale.apply(table.values, is_cell).astype(self._activations),
            outcome=outcome.apply(table.outcome[..., None], is_row)[..., 0].astype(
                self._activations
            ),
        )
        encoding = self.backbone.encode(standardised, n_covariates)
        return Context(encoding, scale, outcome.sd[:, 0, 0])

    def decode(
        self, context: Context, queries: Float[Array, "batch queries covariates"]
    ) -> Float[Array, "batch queries bins"]:
        is_covariate = _leading(context.encoding.n_columns[:, 0], queries.shape[-1])[:, None]
        standardised = context.columns.apply(queries, is_covariate).astype(self._activations)
        return self.backbone.decode(context.encoding, standardised)


@cache
def abstract_network(
    config: NetworkConfig, precision: Precision = "float32", remat: bool = False
) -> ProximalNetwork:
    """The network's structure, without values, for `with_parameters` to fill."""
    return nnx.eval_shape(
        lambda: ProximalNetwork(config, precision=precision, remat=remat, rngs=nnx.Rngs(0))
    )
