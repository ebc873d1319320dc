"""The recurrent network that reads the solver's evidence, and holds what it has concluded."""

from typing import NamedTuple

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from proximal_jax.layers.blocks import Linear, Perceptron
from proximal_jax.layers.norm import LayerNorm
from proximal_jax.network.read_out import evidence
from proximal_jax.network.read_out.algebra import matmul
from proximal_jax.network.read_out.design import Sample
from proximal_jax.network.read_out.evidence import Evidence
from proximal_jax.network.read_out.layout import KINDS, PARTS, RELATIONS, Layout


class State(NamedTuple):
    features: Float[Array, "features width"]
    table: Float[Array, " 2*width"]


class Tuner(nnx.Module):
    """Each feature is a token, which hears its own evidence, its relatives' and the table's."""

    def __init__(self, width: int, *, rngs: nnx.Rngs) -> None:
        wide, pooled = 2 * width, evidence.OF_TABLE + (2 + len(PARTS)) * width
        self.kinds = nnx.Param(0.5 * rngs.normal((len(KINDS), width)))
        self.opening = Linear(evidence.OF_SAMPLE, wide, rngs=rngs)
        self.hear = Perceptron(evidence.OF_FEATURE + width, width, width, rngs=rngs)
        self.pool = Perceptron(pooled, 2 * wide, wide, rngs=rngs)
        self.from_relatives = Linear((1 + RELATIONS) * width, width, rngs=rngs)
        self.from_table = Linear(wide, width, rngs=rngs)
        self.mix = Linear(width, width, gain=0.5, rngs=rngs)
        self.feature_norm, self.table_norm = LayerNorm(width), LayerNorm(wide)

    def start(self, sample: Sample, layout: Layout) -> State:
        return State(self.kinds[...][layout.kinds], self.opening(evidence.of_sample(sample)))

    def __call__(
        self, state: State, found: Evidence, averages: Float[Array, "groups features"]
    ) -> State:
        heard = state.features + self.hear(jnp.hstack([state.features, found.features]))
        relatives, parts = jnp.split(matmul(averages, heard), [RELATIONS * len(heard)])
        pooled = self.pool(jnp.concatenate([found.table, state.table, parts.ravel()]))
        table = self.table_norm(state.table + pooled)
        news = self.from_relatives(jnp.hstack([heard, *jnp.split(relatives, RELATIONS)]))
        update = self.mix(nnx.silu(news + self.from_table(table)))
        return State(self.feature_norm(heard + update), table)
