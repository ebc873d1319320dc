"""The noise-aware histogram loss (appendix C.2), and the read-out's."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import log_ndtr
from jaxtyping import Array, ArrayLike, Float

from proximal_jax.network.config import NetworkConfig

_DEGREES_OF_FREEDOM = 8.0


def student_nll(error: ArrayLike, variance: ArrayLike) -> Array:
    """Up to a constant. Its tails keep a few hopeless tables from steering the training."""
    tails = jnp.log1p(jnp.square(error) / (_DEGREES_OF_FREEDOM * variance))
    return (jnp.log(variance) + (_DEGREES_OF_FREEDOM + 1) * tails) / 2


def bin_edges(config: NetworkConfig) -> Float[np.ndarray, " edges"]:
    return np.linspace(-config.effect_range, config.effect_range, config.bins + 1)


def _log_normal_mass(standard_edges: Float[Array, "*batch edges"]) -> Float[Array, "*batch bins"]:
    """Log of the standard normal mass between neighbouring edges, accurate far into both tails."""
    log_tail = log_ndtr(-jnp.abs(standard_edges))
    left, right = log_tail[..., :-1], log_tail[..., 1:]
    gap = jnp.maximum(jnp.abs(left - right), 1e-30)
    one_sided = jnp.maximum(left, right) + jnp.log(-jnp.expm1(-gap))
    straddles = (standard_edges[..., :-1] < 0) & (standard_edges[..., 1:] > 0)
    return jnp.where(straddles, jnp.log1p(-jnp.exp(left) - jnp.exp(right)), one_sided)


def noise_aware_nll(
    logits: Float[Array, "*batch bins"],
    edges: Float[np.ndarray, " edges"],
    target: Float[Array, "*batch"],
    noise_sd: Float[Array, "*batch"],
) -> Float[Array, "*batch"]:
    """Equation 36. A target off the grid counts as lying at the nearer end."""
    target = jnp.clip(target, edges[0], edges[-1])
    log_mass = _log_normal_mass((edges - target[..., None]) / noise_sd[..., None])
    # The barrier stops XLA from repeating the costly kernel in each of its uses.
    log_kernel = jax.lax.optimization_barrier(log_mass - np.log(edges[1] - edges[0]))
    return jax.nn.logsumexp(logits, axis=-1) - jax.nn.logsumexp(logits + log_kernel, axis=-1)


def squared_error(
    logits: Float[Array, "*batch bins"],
    edges: Float[np.ndarray, " edges"],
    target: Float[Array, "*batch"],
) -> Float[Array, "*batch"]:
    """Equation 38, for the posterior mean."""
    mean = (jax.nn.softmax(logits) * (edges[:-1] + edges[1:]) / 2).sum(axis=-1)
    return (mean - jnp.clip(target, edges[0], edges[-1])) ** 2
