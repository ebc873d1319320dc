"""Stand-ins for the two operations that would otherwise take most of the prior's time."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Key

_SINE_SERIES = [(-1) ** n * math.pi ** (2 * n + 1) / math.factorial(2 * n + 1) for n in range(6)]


def sine(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """`jnp.sin`, to the precision of its argument. XLA does not vectorise its own on a CPU."""
    half_turns = x * (1 / math.pi)
    nearest = jnp.floor(half_turns + 0.5)
    rest = half_turns - nearest
    series = jnp.full_like(x, _SINE_SERIES[-1])
    for coefficient in _SINE_SERIES[-2::-1]:
        series = series * (rest * rest) + coefficient
    is_odd = nearest - 2 * jnp.floor(nearest / 2)
    return (1 - 2 * is_odd) * rest * series


def bell_noise(key: Key[Array, ""], shape: tuple[int, ...]) -> Float[Array, "..."]:
    """Nearly normal, with mean 0 and variance 1: three uniforms cut from one random word."""
    word = jax.random.bits(key, shape, jnp.uint32)
    # Shifting, where masking would do, keeps the low bits and so makes ties unlikely.
    a, b, c = ((word << shift).astype(jnp.int32).astype(jnp.float32) for shift in (0, 11, 22))
    return (a + b + c) * 2.0**-31
