"""ProximalFM: the backbone and the read-out, behind context-only standardisation."""

from functools import cache

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from proximal_jax.layers.blocks import Block, Linear
from proximal_jax.layers.parameters import parameter_name
from proximal_jax.network.backbone import Backbone
from proximal_jax.network.config import NetworkConfig
from proximal_jax.network.loss import bin_edges, student_nll
from proximal_jax.network.read_out.design import Sample
from proximal_jax.network.read_out.model import RESIDUAL_HINTS, Estimate, ReadOut
from proximal_jax.network.records import Context, Encoding, Fit, Precision, Prediction, Scale, Table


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


def _samples(table: Table, n_covariates: int, n_proxies: int) -> Sample:
    """Undo `pack_columns`, and lay the rows along the last axis."""
    starts, blocks = table.n_columns.cumsum(axis=1) - table.n_columns, []
    for role, size in enumerate((n_covariates, n_proxies, n_proxies)):
        columns = (starts[:, role, None] + jnp.arange(size))[..., None]
        block = jnp.take_along_axis(table.values.swapaxes(1, 2), columns, axis=1, mode="clip")
        blocks.append(block * _leading(table.n_columns[:, role], size)[..., None])
    x, z, w = blocks
    return Sample(x, z, w, *table[1:])


def _even_sample(n_rows: Int[Array, " batch"], size: int) -> Int[Array, "batch size"]:
    return jnp.arange(size) * jnp.maximum(n_rows, size)[:, None] // size


class ProximalNetwork(nnx.Module):
    """The posterior of the effect at a query."""

    def __init__(
        self,
        config: NetworkConfig,
        *,
        precision: Precision = "float32",
        remat: bool = False,
        rngs: nnx.Rngs,
    ) -> None:
        self.config, self.precision = config, precision
        if config.has_backbone:
            self.backbone = Backbone(config, remat=remat, rngs=rngs)
        if config.has_read_out:
            self.read_out = ReadOut(config.read_out, rngs=rngs)
        if config.has_backbone and config.has_read_out:
            self.hints = Linear(self.read_out.n_hints, config.context_width, rngs=rngs)
            self.residual_hints = Linear(RESIDUAL_HINTS, config.context_width, rngs=rngs)
        if config.has_backbone and precision == "bfloat16":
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

    def _estimate(self, fit: Fit, covariates: Float[Array, "batch covariates rows"]) -> Estimate:
        with jax.default_matmul_precision("highest"):
            return jax.vmap(self.read_out)(fit, covariates)

    def _hints(self, layer: Linear, hints: Float[Array, "batch rows hints"]) -> Array:
        # The read-out answers to its own loss, so that it is as good as it can be alone.
        return layer(jax.lax.stop_gradient(hints)).astype(self._activations)

    def _attend(self, table: Table, n_covariates: int, hints: Array | float = 0.0) -> Encoding:
        values, outcome = (x.astype(self._activations) for x in (table.values, table.outcome))
        return self.backbone.encode(
            table._replace(values=values, outcome=outcome), n_covariates, hints
        )

    def _read(self, table: Table, n_covariates: int, n_proxies: int) -> tuple[Encoding | None, Fit]:
        if n_proxies < 1:
            raise ValueError("A read-out needs n_proxies, the most proxies in a role.")
        sample = _samples(table, n_covariates, n_proxies)
        with jax.default_matmul_precision("highest"):
            fit, residuals = jax.vmap(self.read_out.fit)(sample)
        if not self.config.has_backbone:
            return None, fit
        size = min(self.config.read_out.attended_rows, table.outcome.shape[1])
        values, treatment, outcome, x, residuals = jax.vmap(
            lambda rows, *parts: [part[rows] for part in parts]
        )(_even_sample(table.n_rows, size), *table[:3], sample.covariates.swapaxes(1, 2), residuals)
        hints = self._hints(self.hints, self._estimate(fit, x.swapaxes(1, 2)).hints)
        hints += self._hints(self.residual_hints, residuals)
        attended = Table(
            values, treatment, outcome, jnp.minimum(table.n_rows, size), table.n_columns
        )
        return self._attend(attended, n_covariates, hints), fit

    def encode(self, table: Table, n_covariates: int, n_proxies: int = 0) -> Context:
        """Read a table with at most so many covariates and, for a read-out, proxies in a role."""
        _, rows, columns = table.values.shape
        is_row = _leading(table.n_rows, rows)[..., None]
        is_cell = is_row & _leading(table.n_columns.sum(axis=1), columns)[:, None]
        scale, outcome = _measure(table.values, is_row), _measure(table.outcome[..., None], is_row)
        table = table._replace(
            values=scale.apply(table.values, is_cell),
            outcome=outcome.apply(table.outcome[..., None], is_row)[..., 0],
        )
        encoding, fit = (
            self._read(table, n_covariates, n_proxies)
            if self.config.has_read_out
            else (self._attend(table, n_covariates), None)
        )
        return Context(encoding, fit, scale, table.n_columns[:, 0], outcome.sd[:, 0, 0])

    def decode(
        self, context: Context, queries: Float[Array, "batch queries covariates"]
    ) -> Prediction:
        is_covariate = _leading(context.n_covariates, queries.shape[-1])[:, None]
        queries, shape = context.columns.apply(queries, is_covariate), queries.shape[:2]
        logits, centre, scale = jnp.zeros((*shape, 1)), jnp.zeros(shape), jnp.ones(shape)
        if context.fit is not None:
            centre, scale, known = self._estimate(context.fit, queries.swapaxes(1, 2))
            edges = bin_edges(self.config)
            logits -= student_nll((edges[:-1] + edges[1:]) / 2, 1.0)
        if context.encoding is not None:
            hints = self._hints(self.hints, known) if self.config.has_read_out else 0.0
            logits += self.backbone.decode(
                context.encoding, queries.astype(self._activations), hints
            )
        return Prediction(logits, centre, scale)


@cache
def abstract_network(
    config: NetworkConfig, precision: Precision = "float32", remat: bool = False
) -> ProximalNetwork:
    """The network's structure, without values, for `with_parameters` to fill."""
    return nnx.eval_shape(
        lambda: ProximalNetwork(config, precision=precision, remat=remat, rngs=nnx.Rngs(0))
    )
