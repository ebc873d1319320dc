"""Sampling laws that the families share (appendix B.2.1 and B.2.2)."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Key

from prior.config import PriorConfig
from prior.episode import Dimensions


def between(
    key: Key[Array, ""], low: float, high: float, shape: tuple[int, ...] = ()
) -> Float[Array, "..."]:
    return jax.random.uniform(key, shape, minval=low, maxval=high)


def integer(
    key: Key[Array, ""], low: ArrayLike, high: ArrayLike, shape: tuple[int, ...] = ()
) -> Int[Array, "..."]:
    """Uniform on low..high, both included. Compiles far faster than `jax.random.randint`."""
    count = jnp.asarray(high) - low + 1
    return jnp.minimum(jax.random.uniform(key, shape) * count, count - 1).astype(jnp.int32) + low


def log_uniform(
    key: Key[Array, ""], low: float, high: float, shape: tuple[int, ...] = ()
) -> Float[Array, "..."]:
    return low * (high / low) ** jax.random.uniform(key, shape)


def log_scaled_normal(key: Key[Array, ""], low: float, high: float) -> Float[Array, ""]:
    """A positive normal draw whose mean is log-uniform on [low, high]."""
    key_mean, key_spread, key_draw = jax.random.split(key, 3)
    spread = log_uniform(key_spread, 0.01, 1.0)
    deviation = jax.random.truncated_normal(key_draw, -1 / spread, jnp.inf)
    return log_uniform(key_mean, low, high) * (1 + spread * deviation)


def random_logits(key: Key[Array, ""], n: int, low: float, high: float) -> Float[Array, " n"]:
    """Weights of a choice that are themselves random: the first option anchors them at 1."""
    return between(key, low, high, (n,)).at[0].set(1.0)


def leading(count: ArrayLike, size: int) -> Bool[Array, " size"]:
    """Mask of the first `count` entries."""
    return jnp.arange(size) < count


def random_ranks(key: Key[Array, ""], present: Bool[Array, "*batch n"]) -> Int[Array, "*batch n"]:
    """Number the present entries from 0 in random order, and the others after them."""
    score = jax.random.uniform(key, present.shape) + ~present
    return ranks(score)


def ranks(score: Float[Array, "*batch n"]) -> Int[Array, "*batch n"]:
    return jnp.argsort(jnp.argsort(score))


def sample_dimensions(key: Key[Array, ""], config: PriorConfig) -> Dimensions:
    """Equations 22 and 23: few confounders are likelier, and proxies are at least as many."""
    key_x, key_u, key_z, key_w = jax.random.split(key, 4)
    triangle = jnp.arange(config.max_confounders, 0, -1)
    confounders = 1 + jax.random.categorical(key_u, jnp.log(triangle))
    fewest = confounders if config.dimension_heuristic else 1
    return Dimensions(
        covariates=integer(key_x, 0, config.max_covariates),
        confounders=confounders,
        treatment_proxies=integer(key_z, fewest, config.max_proxies),
        outcome_proxies=integer(key_w, fewest, config.max_proxies),
    )


def propensity(logit: Float[Array, " rows"], config: PriorConfig) -> Float[Array, " rows"]:
    """Equations 28 and 29."""
    return jnp.clip(jax.nn.sigmoid(logit), config.propensity_floor, 1 - config.propensity_floor)
