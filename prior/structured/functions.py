"""The structured family's random functions and column distributions."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Key

from prior import laws
from prior.episode import Block
from prior.fast_math import sine

SMOOTH, ADDITIVE, INTERACTING, STEP = range(4)
_FEATURES = 12


class Basis(NamedTuple):
    """A block's own columns followed by random nonlinear features of them."""

    is_real: Bool[Array, " columns"]
    kind: Int[Array, "features 1"]
    first: Float[Array, "features columns"]
    second: Float[Array, "features columns"]
    shift: Float[Array, "features 1"]
    curve: Int[Array, "features 1"]
    nonlinearity: Float[Array, ""]
    roughness: Float[Array, "features 1"]
    """How many times faster than usual a wave is."""

    def expand(self, block: Block) -> Block:
        t = self.first @ block + self.shift
        wave = sine(1.5 * t * self.roughness)
        curves = [jnp.tanh(1.5 * t), jnp.exp(-t * t), jnp.sqrt(1 + 4 * t * t), wave]
        features = jax.lax.select_n(jnp.broadcast_to(self.curve, t.shape), *curves)
        features = jnp.where(self.kind == INTERACTING, t * (self.second @ block), features)
        features = jnp.where(self.kind == STEP, t > 0, features)
        return jnp.vstack([block, jnp.where(self.is_real.any(), features, 0.0)])


def sample_basis(
    key: Key[Array, ""], n_columns: Int[Array, ""], size: int, *, chance_linear: float
) -> Basis:
    """Features are of one kind in most models, and of all four in the rest."""
    keys = iter(jax.random.split(key, 8))
    is_real = laws.leading(n_columns, size)
    style = laws.integer(next(keys), 0, 4)
    kind = jnp.where(style < 4, style, laws.integer(next(keys), 0, 3, (_FEATURES, 1)))
    first, second = jax.nn.one_hot(laws.integer(next(keys), 0, n_columns - 1, (2, _FEATURES)), size)
    dense = jax.random.normal(next(keys), first.shape) * is_real
    is_linear = jax.random.bernoulli(next(keys), chance_linear)
    return Basis(
        is_real=is_real,
        kind=kind,
        first=jnp.where(kind == SMOOTH, dense / jnp.sqrt(jnp.maximum(n_columns, 1)), first),
        second=second,
        shift=laws.between(next(keys), -1.0, 1.0, (_FEATURES, 1)),
        curve=laws.integer(next(keys), 0, 3, (_FEATURES, 1)),
        nonlinearity=jnp.where(is_linear, 0.0, jax.random.uniform(next(keys))),
        roughness=jnp.ones((_FEATURES, 1)),
    )


def roughened(key: Key[Array, ""], basis: Basis) -> Basis:
    """With a third of the features replaced by short waves, as if the first column were a code."""
    is_wave = laws.leading(_FEATURES // 3, _FEATURES)[:, None]
    return basis._replace(
        kind=jnp.where(is_wave, ADDITIVE, basis.kind),
        first=jnp.where(is_wave, jnp.eye(basis.first.shape[1])[0], basis.first),
        curve=jnp.where(is_wave, 3, basis.curve),
        nonlinearity=jnp.maximum(basis.nonlinearity, 0.5),
        roughness=jnp.where(is_wave, laws.between(key, 1.0, 4.0, (_FEATURES, 1)), 1.0),
    )


def sample_coefficients(
    key: Key[Array, ""], basis: Basis, n: int, *, sparse: bool = True
) -> Float[Array, "n features"]:
    """Weights of `n` functions of a basis. A sparse one may rest on a single column or feature."""
    key_weights, key_density, key_mask = jax.random.split(key, 3)
    size = len(basis.is_real)
    weights = jax.random.normal(key_weights, (n, size + _FEATURES))
    density = jax.random.uniform(key_density, (n, 1)) * 1.5 if sparse else 1.0
    priority = jax.random.uniform(key_mask, weights.shape)

    def part(columns: slice, is_real: Array | bool, share: Array) -> Array:
        order = jnp.where(is_real, priority[:, columns], 2.0)
        kept = is_real & (order <= jnp.maximum(density, order.min(axis=1, keepdims=True)))
        count = jnp.maximum(kept.sum(axis=1, keepdims=True), 1)
        return weights[:, columns] * kept * jnp.sqrt(share / count)

    linear = part(slice(size), basis.is_real, 1 - basis.nonlinearity)
    return jnp.hstack([linear, part(slice(size, None), True, basis.nonlinearity)])


class Marginals(NamedTuple):
    """Monotone maps that give roughly normal columns the shapes that real ones have."""

    kind: Int[Array, "columns 1"]
    parameter: Float[Array, "columns 1"]

    def apply(self, block: Block) -> Block:
        sign, t = jnp.sign(self.parameter), jnp.clip(block, -4.0, 4.0)
        growth = jnp.exp((0.3 + 0.5 * jnp.abs(self.parameter)) * sign * t)
        shapes = {
            "unchanged": block,
            "skewed": sign * growth,
            "bounded": jnp.tanh(0.8 * t + 0.5 * self.parameter),
            "heavy-tailed": sign * (growth - 1 / growth),
            "binary": jnp.where(block > 1.2 * self.parameter, 1.0, 0.0),
            "ordinal": jnp.clip(jnp.round(block + self.parameter), -2.0, 2.0),
            "count": sign * jnp.floor(2 * growth),
            "censored": sign * jnp.maximum(sign * block, 0.5 - 1.5 * jnp.abs(self.parameter)),
        }
        return jax.lax.select_n(jnp.broadcast_to(self.kind, block.shape), *shapes.values())


def sample_marginals(key: Key[Array, ""], size: int, *, continuous: bool = False) -> Marginals:
    key_share, key_changed, key_kind, key_parameter = jax.random.split(key, 4)
    is_changed = jax.random.uniform(key_changed, (size, 1)) < laws.between(key_share, -0.4, 1.0)
    # Binary columns are the commonest in practice, so a draw of 8 counts as binary too.
    kind = laws.integer(key_kind, 1, 3 if continuous else 8, (size, 1))
    return Marginals(
        kind=jnp.where(is_changed, jnp.where(kind == 8, 4, kind), 0),
        parameter=laws.between(key_parameter, -1.0, 1.0, (size, 1)),
    )
