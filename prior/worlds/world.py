"""What the three families return, and the covariates and functions that they share."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Key

from prior import laws

COLUMNS = 9
Covariates = Float[Array, "units columns"]
Values = Float[Array, " units"]


class Truth(NamedTuple):
    """For the evaluator alone."""

    effect: Float[Array, ""] | float = jnp.nan
    split_column: Int[Array, ""] | int = -1
    threshold: Float[Array, ""] | float = jnp.nan


class Links(NamedTuple):
    ends: Int[Array, "2 edges"]
    is_real: Bool[Array, " edges"]
    clusters: Int[Array, " units"]
    contrast: Float[Array, " 2"]


class World(NamedTuple):
    """Real units and columns precede the padding."""

    covariates: Covariates
    n_columns: Int[Array, ""]
    outcome: Values
    truth: Truth
    treatment: Bool[Array, " units"] | None = None
    links: Links | None = None


def sample_covariates(
    key: Key[Array, ""], size: int, fewest: int | Array, most: int
) -> tuple[Covariates, Int[Array, ""]]:
    """Standard normal columns that share one factor, and are zero past the real ones."""
    key_count, key_loadings, key_values = jax.random.split(key, 3)
    count = laws.integer(key_count, fewest, most)
    loadings = laws.between(key_loadings, -0.6, 0.6, (COLUMNS,))
    own, shared = jnp.split(jax.random.normal(key_values, (size, COLUMNS + 1)), [COLUMNS], axis=1)
    return (loadings * shared + jnp.sqrt(1 - loadings**2) * own) * laws.leading(
        count, COLUMNS
    ), count


def direction(key: Key[Array, ""], count: Int[Array, ""]) -> Float[Array, " columns"]:
    weights = jax.random.normal(key, (COLUMNS,)) * laws.leading(count, COLUMNS)
    return weights / jnp.maximum(jnp.linalg.norm(weights), 1e-9)


def some_columns(
    key: Key[Array, ""], x: Covariates, count: Int[Array, ""]
) -> Float[Array, "3 units"]:
    """Three different real columns."""
    return x.T[jnp.argsort(laws.random_ranks(key, laws.leading(count, COLUMNS)))[:3]]


def signed(key: Key[Array, ""], low: float, high: float, shape: tuple[int, ...] = ()) -> Array:
    draw = laws.between(key, -1.0, 1.0, shape)
    return jnp.sign(draw) * low + draw * (high - low)


def smooth_bend(key: Key[Array, ""], columns: Float[Array, "3 units"]) -> Values:
    """A square, a wave and a product, each of which is absent at times."""
    key_sizes, key_kept = jax.random.split(key)
    first, second, third = columns
    terms = jnp.stack([(first**2 - 1) / 2, jnp.sin(1.5 * second), first * third / 1.5])
    priority = jax.random.uniform(key_kept, (3,))
    return (
        signed(key_sizes, 0.5, 1.3, (3,)) * (priority <= jnp.maximum(priority.min(), 0.7))
    ) @ terms


def coarsened(key: Key[Array, ""], x: Covariates, is_varied: Array) -> Covariates:
    """Some columns take two values. They stay symmetric about zero."""
    key_share, key_columns = jax.random.split(key)
    share = is_varied * laws.between(key_share, -0.3, 0.7)
    return jnp.where(jax.random.uniform(key_columns, (COLUMNS,)) < share, jnp.sign(x), x)


def skewed(key: Key[Array, ""], x: Covariates, is_varied: Array) -> Covariates:
    """As recorded. The map is one to one, so it hides no confounding."""
    skew = is_varied * laws.between(key, -1.5, 0.8, (COLUMNS,))
    return jnp.where(skew > 0, jnp.expm1(skew * x), x)


def unruly(key: Key[Array, ""], noise: Values, driver: Values, is_varied: Array) -> Values:
    """Noise of another size, with long tails, and a spread that follows `driver`."""
    key_size, key_slopes, key_tails = jax.random.split(key, 3)
    slope, tails = jnp.maximum(laws.between(key_slopes, -0.4, 0.6, (2,)), 0)
    wobble = slope * jnp.tanh(driver) + tails * jax.random.normal(key_tails, noise.shape)
    return noise * jnp.where(is_varied, laws.log_uniform(key_size, 0.07, 3.5) * jnp.exp(wobble), 1)
