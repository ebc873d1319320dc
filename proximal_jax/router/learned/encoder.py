"""From a table's cells to one vector for each column (section 4.3 of the CWFM paper).

No position is embedded, so the order of rows and columns does not matter.
"""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from proximal_jax.layers.blocks import Block, Linear
from proximal_jax.layers.norm import LayerNorm
from proximal_jax.layers.products import product
from proximal_jax.router.learned.brief import ROLES, Cells
from proximal_jax.router.learned.config import RouterConfig

Grid = Float[Array, "rows columns width"]
_SIMPLICITY = 0.5
"""The log odds against the most flexible mechanism expert, beside the linear one."""


class MechanismExperts(nnx.Module):
    """Feed-forward layers that range from linear to fully curved. An episode uses only a few."""

    def __init__(self, config: RouterConfig, *, rngs: nnx.Rngs) -> None:
        count, width = config.mechanism_experts, config.cell_width
        self.active, self.norm = config.active_experts, LayerNorm(width)
        self.gate = Linear(width, count, gain=0.5, rngs=rngs)
        self.inward = nnx.Param(rngs.normal((count, width, width)) / width**0.5)
        self.outward = nnx.Param(rngs.normal((count, width, width)) / (2 * width**0.5))

    def __call__(self, cells: Grid, summary: Float[Array, " width"]) -> Grid:
        flexibility = jnp.linspace(0, 1, len(self.inward[...]))
        logits = self.gate(summary) - _SIMPLICITY * flexibility
        scores, chosen = jax.lax.top_k(logits, self.active)
        flat = self.norm(cells).reshape(-1, cells.shape[-1])
        for share, expert in zip(jax.nn.softmax(scores), chosen, strict=True):
            hidden = product(flat, self.inward[...][expert], flat.dtype)
            hidden -= flexibility[expert] * jnp.minimum(hidden, 0)
            output = product(hidden, share * self.outward[...][expert], flat.dtype)
            cells += output.reshape(cells.shape)
        return cells


def _over_rows(grid: Grid, cells: Cells) -> Float[Array, "columns width"]:
    return grid.mean(axis=0, where=(np.arange(len(grid)) < cells.n_rows)[:, None, None])


class CellBlock(nnx.Module):
    """Attention within each row, messages along edges, attention within each column, experts."""

    def __init__(self, config: RouterConfig, *, rngs: nnx.Rngs) -> None:
        width = config.cell_width
        self.in_row, self.gather, self.scatter = (
            Block(width, config.heads, expansion=1, rngs=rngs) for _ in range(3)
        )
        self.inducing = nnx.Param(rngs.normal((config.inducing_points, width)))
        self.message = Linear(width, width, gain=0.5, rngs=rngs)
        self.experts = MechanismExperts(config, rngs=rngs)

    def __call__(self, grid: Grid, cells: Cells, links: Float[Array, "rows rows"]) -> Grid:
        grid = self.in_row(grid, self.in_row.remember(grid, jnp.asarray(cells.n_columns)))
        heard = product(links, grid.reshape(len(grid), -1), grid.dtype).reshape(grid.shape)
        columns = (grid + self.message(heard)).swapaxes(0, 1)
        points = jnp.broadcast_to(self.inducing[...], (len(columns), *self.inducing.shape))
        points = self.gather(points, self.gather.remember(columns, jnp.asarray(cells.n_rows)))
        memory = self.scatter.remember(points, jnp.array(points.shape[1]))
        grid = self.scatter(columns, memory).swapaxes(0, 1)
        # The first column is the outcome, whose mechanism is the one in question.
        return self.experts(grid, _over_rows(grid, cells)[0])


class CellEncoder(nnx.Module):
    def __init__(self, config: RouterConfig, *, rngs: nnx.Rngs) -> None:
        self.rows = config.attended_rows
        self.value = Linear(5, config.cell_width, rngs=rngs)
        self.kind = Linear(len(ROLES) + 1, config.cell_width, gain=2.0, rngs=rngs)
        self.blocks = nnx.List([CellBlock(config, rngs=rngs) for _ in range(config.blocks)])
        self.norm = LayerNorm(config.cell_width)

    def __call__(self, cells: Cells) -> Float[Array, "columns width"]:
        cells = cells._replace(n_rows=jnp.minimum(cells.n_rows, self.rows))  # type: ignore[arg-type]
        values = cells.values[: self.rows]
        x = jnp.arcsinh(jnp.nan_to_num(values))
        # Every class has the outcome's residual second.
        parts = [x, jnp.abs(x), jnp.sign(x), x * x[:, 1:2], jnp.isnan(values)]
        kinds = jnp.column_stack([jax.nn.one_hot(cells.roles, len(ROLES)), cells.is_binary])
        grid = self.value(jnp.stack(parts, axis=-1)) + self.kind(kinds)
        links = jnp.unpackbits(cells.links[: self.rows], axis=1, count=self.rows).astype(x.dtype)
        links /= jnp.maximum(links.sum(axis=1, keepdims=True), 1)
        for block in self.blocks:
            grid = block(grid, cells, links)
        return self.norm(_over_rows(grid, cells))
