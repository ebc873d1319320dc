"""One random multilayer perceptron, whose outputs are units pooled from its layers (B.2.3).

Weights are never stored. They are drawn from the mechanism's key as each layer runs, at the
smallest padded width that holds the layer, and loops stop at the true depth and input count.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Key

from prior import laws
from prior.config import PaperFamilyConfig
from prior.episode import Block
from prior.fast_math import bell_noise
from prior.moments import Moments
from prior.paper import activations, noise

INPUT_CHUNK = 8


class Style(NamedTuple):
    """Hyperparameters that all of a dataset's mechanisms share (table B.3)."""

    depth: Int[Array, ""]
    width: Int[Array, ""]
    weight_sd: Float[Array, ""]
    block_sparse: Bool[Array, ""]
    dropout: Float[Array, ""]
    activations: Float[Array, " entries"]
    noise_family: Int[Array, ""]
    random_noise_moments: Bool[Array, ""]


def sample_style(key: Key[Array, ""], config: PaperFamilyConfig) -> Style:
    keys = iter(jax.random.split(key, 9))

    def choose(n: int) -> Int[Array, ""]:
        key_logits, key_choice = jax.random.split(next(keys))
        return jax.random.categorical(key_choice, laws.random_logits(key_logits, n, -3.0, 5.0))

    def size(smallest: int, low: float, high: float, largest: int) -> Int[Array, ""]:
        drawn = jnp.round(laws.log_scaled_normal(next(keys), low, high)).astype(jnp.int32)
        return jnp.minimum(smallest + drawn, largest)

    return Style(
        depth=size(2, 1, 6, config.max_depth),
        width=size(4, 5, 130, config.padded_widths[-1]),
        weight_sd=laws.log_scaled_normal(next(keys), 0.01, 10),
        block_sparse=choose(2) == 0,
        dropout=0.9 * jax.random.beta(next(keys), *laws.between(next(keys), 0.1, 5, (2,))),
        activations=activations.sample_library(next(keys)),
        noise_family=choose(3),
        random_noise_moments=choose(2) == 0,
    )


class Mechanism(NamedTuple):
    key: Key[Array, ""]
    width: Int[Array, ""]
    parents: Int[Array, " slots"]
    """Slots of the table of variables, those that are read coming first."""
    n_parents: Int[Array, ""]
    n_inputs: Int[Array, ""]
    """Parents, then noise columns."""
    noise_mixing: Float[Array, " 3"]
    dither: Float[Array, ""]
    activations: activations.Activation
    outputs: Int[Array, " outputs"]
    """Positions in the pool of layers 2 and up, counted layer by layer."""


def sample_mechanism(
    key: Key[Array, ""],
    is_parent: Bool[Array, " slots"],
    n_noise: Int[Array, ""],
    n_outputs: Int[Array, ""],
    *,
    style: Style,
    max_outputs: int,
    config: PaperFamilyConfig,
) -> Mechanism:
    key_weights, key_mixing, key_activations, key_outputs = jax.random.split(key, 4)
    widest, layers = config.padded_widths[-1], config.max_depth - 1
    width = jnp.minimum(jnp.maximum(style.width, 2 * n_outputs + 1), widest)
    pool = max(layers * widest, max_outputs)
    in_pool = laws.leading((style.depth - 1) * width, pool)
    return Mechanism(
        key=key_weights,
        width=width,
        parents=jnp.argsort(~is_parent),
        n_parents=is_parent.sum(),
        n_inputs=is_parent.sum() + n_noise,
        noise_mixing=laws.between(key_mixing, 0, 0.66, (3,)),
        # The confounders' re-encoding has no noise input, and gets no dither either: reaching
        # both treatment and outcome, that would be a confounder which no proxy measures.
        dither=jnp.where(n_noise > 0, config.dither, 0.0),
        activations=jax.vmap(activations.sample_activation, (0, None))(
            jax.random.split(key_activations, layers), style.activations
        ),
        outputs=jax.lax.top_k(jax.random.uniform(key_outputs, (pool,)) + in_pool, max_outputs)[1],
    )


class Layer(NamedTuple):
    """A layer's law. Units and inputs beyond the true sizes get zero weights."""

    key: Key[Array, ""]
    n_units: Int[Array, ""]
    n_inputs: Int[Array, ""]
    weight_sd: Float[Array, ""]
    block_sparse: Bool[Array, ""]
    dropout: Float[Array, ""]

    def bias(self, padded: int) -> Float[Array, "padded 1"]:
        draw = laws.between(jax.random.fold_in(self.key, 0), -1, 1, (padded,))
        return draw[:, None] / jnp.sqrt(self.n_inputs)

    def weights(self, padded: int, inputs: Int[Array, " inputs"]) -> Float[Array, "padded inputs"]:
        """The consecutive columns `inputs` of the weight matrix."""
        key_blocks, key_columns = jax.random.split(jax.random.fold_in(self.key, 1))
        key_normal, key_mask = jax.random.split(jax.random.fold_in(key_columns, inputs[0]))
        units = jnp.arange(padded, dtype=jnp.float32)[:, None]
        shape = (padded, len(inputs))

        most_blocks = jnp.ceil(jnp.sqrt(jnp.minimum(self.n_units, self.n_inputs)))
        blocks = laws.integer(key_blocks, 1, most_blocks)
        height, breadth = self.n_units // blocks, self.n_inputs // blocks
        block = jnp.floor((units + 0.5) / height)
        in_block = (block == jnp.floor((inputs + 0.5) / breadth)) & (block < blocks)
        covered = blocks * height * breadth / (self.n_units * self.n_inputs)

        is_real = (units < self.n_units) & (inputs < self.n_inputs)
        survives = is_real & (jax.random.uniform(key_mask, shape) >= self.dropout)
        kept = jnp.where(self.block_sparse, in_block, survives)
        sd = self.weight_sd / jnp.sqrt(jnp.where(self.block_sparse, covered, 1 - self.dropout))
        return jnp.where(kept, sd * jax.random.normal(key_normal, shape), 0.0)


def _layer(mechanism: Mechanism, style: Style, index: Int[Array, ""] | int) -> Layer:
    return Layer(
        key=jax.random.fold_in(mechanism.key, index),
        n_units=mechanism.width,
        n_inputs=jnp.where(index == 0, mechanism.n_inputs, mechanism.width),
        weight_sd=style.weight_sd,
        block_sparse=style.block_sparse,
        dropout=jnp.where(index == 0, 0.0, style.dropout),
    )


def _read_inputs(
    key: Key[Array, ""], mechanism: Mechanism, style: Style, table: Block, chunk: Int[Array, ""]
) -> Block:
    """A few consecutive inputs: parents from the table, and fresh noise after the last parent."""
    inputs = chunk * INPUT_CHUNK + jnp.arange(INPUT_CHUNK)
    columns = noise.sample_columns(
        jax.random.fold_in(mechanism.key, -1 - chunk),  # Layers take the keys from 0 up.
        INPUT_CHUNK,
        style.noise_family,
        mechanism.noise_mixing,
        style.random_noise_moments,
    )
    fresh = noise.draw_noise(jax.random.fold_in(key, chunk), columns, table.shape[1])
    is_parent = inputs < mechanism.n_parents
    return jnp.where(is_parent[:, None], table[mechanism.parents[inputs]], fresh)


def _run_padded(
    padded: int,
    key: Key[Array, ""],
    mechanism: Mechanism,
    style: Style,
    table: Block,
    moments: Moments,
    *,
    calibrate: bool,
) -> tuple[Block, Moments]:
    key_noise, key_dither = jax.random.split(key)
    shape = (padded, table.shape[1])
    first = _layer(mechanism, style, 0)

    def add_inputs(chunk: Array, hidden: Block) -> Block:
        weights = first.weights(padded, chunk * INPUT_CHUNK + jnp.arange(INPUT_CHUNK))
        return hidden + weights @ _read_inputs(key_noise, mechanism, style, table, chunk)

    def add_layer(
        index: Array, state: tuple[Block, Block, Moments]
    ) -> tuple[Block, Block, Moments]:
        hidden, outputs, moments = state
        if calibrate:
            measured = Moments.of(hidden)
            moments = jax.tree.map(lambda m, new: m.at[index, :padded].set(new), moments, measured)
        scores = jax.tree.map(lambda m: m[index, :padded], moments).standardise(hidden)
        activation = jax.tree.map(lambda field: field[index], mechanism.activations)
        layer = _layer(mechanism, style, index + 1)
        hidden = (
            layer.weights(padded, jnp.arange(padded)) @ activations.activate(activation, scores)
            + layer.bias(padded)
            + mechanism.dither * bell_noise(jax.random.fold_in(key_dither, index), shape)
        )
        in_layer, unit = jnp.divmod(mechanism.outputs, mechanism.width)
        return hidden, jnp.where((in_layer == index)[:, None], hidden[unit], outputs), moments

    # The first bias is left out: the next layer's standardisation would remove it again.
    chunks = -(-mechanism.n_inputs // INPUT_CHUNK)
    hidden = jax.lax.fori_loop(0, chunks, add_inputs, jnp.zeros(shape))
    outputs = jnp.zeros((len(mechanism.outputs), table.shape[1]))
    return jax.lax.fori_loop(0, style.depth - 1, add_layer, (hidden, outputs, moments))[1:]


def run_mechanism(
    key: Key[Array, ""],
    mechanism: Mechanism,
    style: Style,
    table: Block,
    moments: Moments | None,
    config: PaperFamilyConfig,
) -> tuple[Block, Moments]:
    """Outputs for each row of the table. Without `moments`, the layers are calibrated on it."""
    blank = jnp.zeros((config.max_depth - 1, config.padded_widths[-1], 1))
    run = partial(_run_padded, calibrate=moments is None)
    return jax.lax.switch(
        (mechanism.width > jnp.array(config.padded_widths)).sum(),
        [partial(run, padded) for padded in config.padded_widths],
        key,
        mechanism,
        style,
        table,
        moments or Moments(blank, blank),
    )
