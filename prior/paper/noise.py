"""Exogenous noise: normal, uniform, multinomial and Zipf columns."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Key

from prior import laws
from prior.episode import Block

NORMAL, MIXED, UNIFORM = range(3)
_MAX_CLASSES = 20
_ZIPF_CAP = 10


class NoiseColumns(NamedTuple):
    """Each column is `shift + scale * base`, for a normal, uniform or discrete base."""

    is_normal: Bool[Array, "*batch columns"]
    is_discrete: Bool[Array, "*batch columns"]
    cdf: Float[Array, "*batch columns classes"]
    shift: Float[Array, "*batch columns"]
    scale: Float[Array, "*batch columns"]


def _multinomial(key: Key[Array, ""], n: int) -> Float[Array, "n classes"]:
    key_count, key_weights = jax.random.split(key)
    count = laws.integer(key_count, 2, _MAX_CLASSES, (n, 1))
    weights = laws.between(key_weights, 1e-6, 1, (n, _MAX_CLASSES))
    return jnp.where(laws.leading(count, _MAX_CLASSES), weights, 0.0)


def _zipf(key: Key[Array, ""], n: int) -> Float[Array, "n classes"]:
    exponent = laws.between(key, 2, 4, (n, 1))
    value = np.arange(1, _MAX_CLASSES + 1, dtype=np.float32)
    mass = value**-exponent
    # The cap takes the whole tail, summed by the Euler-Maclaurin formula.
    tail = mass * (value / (exponent - 1) + 0.5 + exponent / (12 * value))
    return jnp.where(value < _ZIPF_CAP, mass, jnp.where(value == _ZIPF_CAP, tail, 0.0))


def sample_columns(
    key: Key[Array, ""],
    n: int,
    family: Int[Array, ""],
    mixing: Float[Array, " 3"],
    random_moments: Bool[Array, ""],
) -> NoiseColumns:
    """Laws of `n` columns. `mixing` holds a mixed block's chances to pass over each kind."""
    key_kind, key_multinomial, key_zipf, key_moments = jax.random.split(key, 4)
    stops = jax.random.uniform(key_kind, (3, n)) >= mixing[:, None]
    is_normal = (family == NORMAL) | ((family == MIXED) & stops[0])
    is_discrete = (family == MIXED) & ~stops[0] & (stops[1] | stops[2])
    is_multinomial = is_discrete & stops[1]

    mass = jnp.where(is_multinomial[:, None], _multinomial(key_multinomial, n), _zipf(key_zipf, n))
    mass /= mass.sum(axis=1, keepdims=True)
    codes = jnp.arange(_MAX_CLASSES)
    code_mean = (mass * codes).sum(axis=1)
    code_sd = jnp.sqrt((mass * (codes - code_mean[:, None]) ** 2).sum(axis=1))
    code_scale = jnp.where(is_multinomial, 1 / code_sd, 1.0)

    mean, spread = jax.random.normal(key_moments, (2, n))
    is_shifted = is_normal & random_moments
    return NoiseColumns(
        is_normal=is_normal,
        is_discrete=is_discrete,
        cdf=mass.cumsum(axis=1),
        shift=jnp.where(is_shifted, mean, jnp.where(is_discrete, -code_mean * code_scale, 0.0)),
        scale=jnp.where(is_shifted, jnp.abs(mean * spread), code_scale),
    )


def draw_noise(key: Key[Array, ""], columns: NoiseColumns, n_rows: int) -> Block:
    """Transform one uniform draw per cell by its column's quantile function."""
    level = laws.between(key, 2**-24, 1 - 2**-24, (len(columns.shift), n_rows))
    code = sum(level > columns.cdf[:, [step]] for step in range(_MAX_CLASSES - 1))
    normal = np.sqrt(2, dtype=np.float32) * jax.lax.erf_inv(2 * level - 1)
    base = jnp.where(columns.is_normal[:, None], normal, level)
    base = jnp.where(columns.is_discrete[:, None], code, base)
    return columns.shift[:, None] + columns.scale[:, None] * base
