"""TabICLv2's three stages, with column roles and one outcome encoder per arm (appendix C.1).

`encode` reads a table once; `decode` answers any number of queries from what it kept. A query
never reaches the context or another query, and has no proxy tokens at all.
"""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from proximal_jax.layers.attention import Memory
from proximal_jax.layers.blocks import Block, Linear, Perceptron, Tokens
from proximal_jax.layers.norm import LayerNorm
from proximal_jax.layers.products import product
from proximal_jax.layers.tiling import map_in_tiles
from proximal_jax.network.config import NetworkConfig
from proximal_jax.network.records import Encoding, Table

Cells = Float[Array, "batch columns rows width"]
Rows = Float[Array, "batch rows width"]
P = ParamSpec("P")
R = TypeVar("R")


class ArmEncoder(nnx.Module):
    """Equation 32: each arm embeds the outcome in its own way."""

    def __init__(self, width: int, *, treatment_aware: bool, rngs: nnx.Rngs) -> None:
        self.slope = nnx.Param(0.7 * rngs.normal((2 if treatment_aware else 1, width)))
        self.intercept = nnx.Param(0.7 * rngs.normal((2, width)))

    def __call__(self, table: Table) -> Rows:
        arm = jax.nn.one_hot(table.treatment.astype(int), 2, dtype=table.outcome.dtype)
        inputs = jnp.concatenate([arm * table.outcome[..., None], arm], axis=-1)
        slopes = jnp.broadcast_to(self.slope[...], self.intercept.shape)
        encoded = product(inputs, jnp.vstack([slopes, self.intercept[...]]), arm.dtype)
        # Without the barrier, XLA works this out again for every column.
        return jax.lax.optimization_barrier(encoded.astype(arm.dtype))


class CellEmbedding(nnx.Module):
    """Equation 31, with TabICLv2's grouping of columns confined to one role."""

    def __init__(self, config: NetworkConfig, *, rngs: nnx.Rngs) -> None:
        self.offsets = config.group_offsets
        self.project = Linear(len(self.offsets), config.width, rngs=rngs)
        self.roles = (
            nnx.Param(0.5 * rngs.normal((3, config.width))) if config.role_embeddings else None
        )

    def __call__(
        self, values: Float[Array, "batch rows columns"], n_columns: Int[Array, "batch 3"]
    ) -> Cells:
        token = jnp.arange(values.shape[-1])
        ends = n_columns.cumsum(axis=1)
        role = (token[:, None] >= ends[:, None, :2]).sum(axis=-1)
        start = jnp.take_along_axis(ends - n_columns, role, axis=1)[..., None]
        count = jnp.take_along_axis(jnp.maximum(n_columns, 1), role, axis=1)[..., None]
        sources = start + (token[:, None] - start + jnp.array(self.offsets)) % count
        groups = jax.vmap(lambda table, columns: table.T[columns])(values, sources)
        cells = self.project(groups.swapaxes(-1, -2))
        if self.roles is None:
            return cells
        return cells + self.roles[...][role][:, :, None].astype(cells.dtype)


class InducedBlock(nnx.Module):
    """Inducing points summarise a column's context cells, and every cell reads that summary."""

    def __init__(self, config: NetworkConfig, *, rngs: nnx.Rngs) -> None:
        sizes, expansion = (config.width, config.column_heads), config.expansion
        self.points = nnx.Param(rngs.normal((config.inducing_points, config.width)))
        self.gather = Block(
            *sizes, expansion=expansion, softmax_hidden=config.softmax_hidden, rngs=rngs
        )
        self.scatter = Block(*sizes, expansion=expansion, rngs=rngs)

    def __call__(self, columns: Tokens, n_rows: Int[Array, " columns"]) -> tuple[Tokens, Memory]:
        points = self.points[...].astype(columns.dtype)
        points = jnp.broadcast_to(points, (len(columns), *points.shape))
        summary = self.gather(points, self.gather.remember(columns, n_rows))
        memory = self.scatter.remember(summary, jnp.full(len(columns), summary.shape[-2]))
        return self.scatter(columns, memory), memory


def _for_each(function: Callable[..., R], sequences: Array, *others: Any) -> R:
    """Apply `function` to every column, or every row, of every table in a batch."""
    batch, count, length, width = sequences.shape
    flat = jax.tree.map(lambda x: x.reshape(batch * count, *x.shape[2:]), (sequences, *others))
    results = map_in_tiles(function, *flat, numbers_each=length * width)
    return jax.tree.map(lambda x: x.reshape(batch, count, *x.shape[1:]), results)


def _repeated(count: Int[Array, " batch"], times: int) -> Int[Array, "batch times"]:
    return jnp.repeat(count[:, None], times, axis=1)


def _attend_to_self(block: Block, tokens: Tokens, length: Array) -> tuple[Tokens, Memory]:
    memory = block.remember(tokens, length)
    return block(tokens, memory), memory


class Backbone(nnx.Module):
    """From standardised, zero-padded tables to `config.bins` outputs per query."""

    def __init__(self, config: NetworkConfig, *, remat: bool = False, rngs: nnx.Rngs) -> None:
        self.remat = remat
        width, wide, expansion = config.width, config.context_width, config.expansion
        self.cells = CellEmbedding(config, rngs=rngs)
        self.cell_outcome = ArmEncoder(width, treatment_aware=config.treatment_aware, rngs=rngs)
        self.column_blocks = nnx.List(
            InducedBlock(config, rngs=rngs) for _ in range(config.column_blocks)
        )
        self.cls_tokens = nnx.Param(0.5 * rngs.normal((config.cls_tokens, width)))
        self.row_blocks = nnx.List(
            Block(
                width, config.row_heads, expansion=expansion, rope_base=config.rope_base, rngs=rngs
            )
            for _ in range(config.row_blocks)
        )
        self.row_norm = LayerNorm(width)
        self.row_outcome = ArmEncoder(wide, treatment_aware=config.treatment_aware, rngs=rngs)
        self.context_blocks = nnx.List(
            Block(
                wide,
                config.context_heads,
                expansion=expansion,
                softmax_hidden=config.softmax_hidden,
                rngs=rngs,
            )
            for _ in range(config.context_blocks)
        )
        self.head_norm = LayerNorm(wide)
        self.head = Perceptron(wide, 2 * wide, config.bins, gain=0.0, rngs=rngs)

    def _checkpointed(self, layer: Callable[P, R]) -> Callable[P, R]:
        return jax.checkpoint(layer) if self.remat else layer

    def _read_columns(self, columns: Tokens, n_rows: Array) -> tuple[Tokens, list[Memory]]:
        memories = []
        for induced in self.column_blocks:
            columns, memory = self._checkpointed(InducedBlock.__call__)(induced, columns, n_rows)
            memories.append(memory)
        return columns, memories

    def _recall_columns(self, columns: Tokens, memories: list[Memory]) -> Tokens:
        for induced, memory in zip(self.column_blocks, memories, strict=True):
            columns = self._checkpointed(Block.__call__)(induced.scatter, columns, memory)
        return columns

    def _pool(self, rows: Tokens, n_cells: Int[Array, " rows"]) -> Float[Array, "rows wide"]:
        cls = self.cls_tokens[...].astype(rows.dtype)
        tokens = jnp.concatenate([jnp.broadcast_to(cls, (len(rows), *cls.shape)), rows], axis=1)
        length = len(cls) + n_cells
        *blocks, last = self.row_blocks
        for block in blocks:
            tokens, _ = self._checkpointed(_attend_to_self)(block, tokens, length)
        pooled = last(tokens[:, : len(cls)], last.remember(tokens, length))
        return self.row_norm(pooled).reshape(len(rows), -1)

    def _pool_rows(self, cells: Cells, n_cells: Int[Array, " batch"]) -> Rows:
        return _for_each(self._pool, cells.swapaxes(1, 2), _repeated(n_cells, cells.shape[2]))

    def encode(self, table: Table, n_covariates: int, hints: Rows | float = 0.0) -> Encoding:
        """Read a table, for queries that will be padded to `n_covariates` columns."""
        cells = self.cells(table.values, table.n_columns) + self.cell_outcome(table)[:, None]
        cells, columns = _for_each(
            self._read_columns, cells, _repeated(table.n_rows, cells.shape[1])
        )
        columns = jax.tree.map(lambda part: part[:, :n_covariates], columns)

        tokens = self._pool_rows(cells, table.n_columns.sum(axis=1)) + self.row_outcome(table)
        tokens, rows = tokens + hints, []
        *blocks, last = self.context_blocks
        for block in blocks:
            tokens, memory = self._checkpointed(_attend_to_self)(block, tokens, table.n_rows)
            rows.append(memory)
        return Encoding(columns, [*rows, last.remember(tokens, table.n_rows)], table.n_columns)

    def decode(
        self,
        encoding: Encoding,
        queries: Float[Array, "batch queries covariates"],
        hints: Rows | float = 0.0,
    ) -> Float[Array, "batch queries bins"]:
        cells = _for_each(
            self._recall_columns, self.cells(queries, encoding.n_columns), encoding.columns
        )
        tokens = self._pool_rows(cells, encoding.n_columns[:, 0]) + hints
        for block, memory in zip(self.context_blocks, encoding.rows, strict=True):
            tokens = self._checkpointed(Block.__call__)(block, tokens, memory)
        # Neighbouring bins differ by less than bfloat16 can resolve.
        return self.head(
            self.head_norm(tokens.astype(jnp.promote_types(tokens.dtype, jnp.float32)))
        )
