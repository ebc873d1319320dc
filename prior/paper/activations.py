"""The activation library: 17 plain functions and a random sum of sines."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, Key

from prior import laws
from prior.episode import Block
from prior.fast_math import sine

PLAIN: dict[str, Callable[[Array], Array]] = {
    "tanh": jnp.tanh,
    "leaky_relu": jax.nn.leaky_relu,
    "elu": jax.nn.elu,
    "identity": lambda x: x,
    "selu": jax.nn.selu,
    "silu": jax.nn.silu,
    "relu": jax.nn.relu,
    "softplus": jax.nn.softplus,
    "relu6": jax.nn.relu6,
    "hard_tanh": jax.nn.hard_tanh,
    "sign": lambda x: jnp.where(x >= 0, 1.0, -1.0),
    "bump": lambda x: jnp.exp(-x * x),
    "root": lambda x: jnp.sqrt(jnp.abs(x)),
    "window": lambda x: jnp.where(jnp.abs(x) <= 1, 1.0, 0.0),
    "sine": sine,
    "square": jnp.square,
    "abs": jnp.abs,
}
RANDOM_FUNCTION = len(PLAIN)
_ENTRIES = len(PLAIN) + 10  # The random function is listed ten times.

_SINES = 256
_TABLE_RANGE = 8.0
_TABLE_COARSE, _TABLE_FINE = 128, 64
_TABLE_SIZE = _TABLE_COARSE * _TABLE_FINE
_TABLE_STEP = 2 * _TABLE_RANGE / _TABLE_SIZE


def sample_library(key: Key[Array, ""]) -> Float[Array, " entries"]:
    """A dataset's logits over the 27 entries and as many wildcards."""
    return laws.random_logits(key, 2 * _ENTRIES, -5.0, 6.0)


class Activation(NamedTuple):
    kind: Int[Array, "*layers"]
    gain: Float[Array, "*layers"]
    shift: Float[Array, "*layers"]
    key: Key[Array, "*layers"]


def sample_activation(key: Key[Array, ""], library: Float[Array, " entries"]) -> Activation:
    key_entry, key_wildcard, key_gain, key_shift, key_function = jax.random.split(key, 5)
    entry = jax.random.categorical(key_entry, library)
    entry = jnp.where(entry < _ENTRIES, entry, laws.integer(key_wildcard, 0, _ENTRIES - 1))
    return Activation(
        kind=jnp.minimum(entry, RANDOM_FUNCTION),
        gain=jnp.exp(2 * jax.random.normal(key_gain)),
        shift=jax.random.normal(key_shift),
        key=key_function,
    )


class Sines(NamedTuple):
    amplitude: Float[Array, " sines"]
    frequency: Float[Array, " sines"]
    phase: Float[Array, " sines"]


def sample_sines(key: Key[Array, ""]) -> Sines:
    key_frequency, key_phase, key_decay, key_amplitude = jax.random.split(key, 4)
    frequency = laws.between(key_frequency, 1e-4, _SINES, (_SINES,))
    envelope = (frequency / frequency.min()) ** -laws.log_uniform(key_decay, 0.7, 3.0)
    amplitude = jax.random.normal(key_amplitude, (_SINES,)) * envelope / jnp.linalg.norm(envelope)
    return Sines(amplitude, frequency, laws.between(key_phase, 0, 2 * jnp.pi, (_SINES,)))


def _tabulate(sines: Sines) -> Float[Array, " points"]:
    """The angle-sum identity turns two million sines into one small matrix product."""
    starts = jnp.arange(_TABLE_COARSE) * _TABLE_FINE * _TABLE_STEP - _TABLE_RANGE
    coarse = starts[:, None] * sines.frequency + sines.phase
    fine = sines.frequency[:, None] * jnp.arange(_TABLE_FINE) * _TABLE_STEP
    table = (sines.amplitude * sine(coarse)) @ sine(fine + jnp.pi / 2)
    return (table + (sines.amplitude * sine(coarse + jnp.pi / 2)) @ sine(fine)).ravel()


def _random_function(activation: Activation, scores: Block) -> Block:
    """Interpolate in the table, which repeats beyond eight standard deviations."""
    table = _tabulate(sample_sines(activation.key))
    position = (scores + _TABLE_RANGE) * (1 / _TABLE_STEP)
    below = jnp.floor(position)
    index = below.astype(jnp.int32) & (_TABLE_SIZE - 1)
    value, slope = (
        part.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
        for part in (table, jnp.diff(table, append=table[-1]))
    )
    return value + (position - below) * slope


def _plain(function: Callable[[Array], Array], activation: Activation, scores: Block) -> Block:
    return function(activation.gain * (scores + activation.shift))


_BRANCHES: list[Callable[[Activation, Block], Block]] = [
    *(partial(_plain, function) for function in PLAIN.values()),
    _random_function,
]


def activate(activation: Activation, scores: Block) -> Block:
    """Apply one layer's activation to its standardised units."""
    return jax.lax.switch(activation.kind, _BRANCHES, activation, scores)
