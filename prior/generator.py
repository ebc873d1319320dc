"""A cheap counter-based generator behind the usual `jax.random` functions.

An episode needs tens of millions of normal draws for the per-layer dither alone, and JAX's own
generators would spend most of the prior's time on them. This one hashes a position with
MurmurHash3's 32-bit finaliser, which fuses into the arithmetic around it.

A draw's position along the last axis is its own counter, so lengthening that axis extends a
sample without changing it.
"""

import math

import jax
import jax.numpy as jnp
from jax.extend.random import define_prng_impl
from jaxtyping import Array, ArrayLike, Key, UInt32

_GOLDEN_RATIO = 0x9E3779B9


def _mix(word: UInt32[Array, "..."]) -> UInt32[Array, "..."]:
    word = (word ^ (word >> 16)) * jnp.uint32(0x85EBCA6B)
    word = (word ^ (word >> 13)) * jnp.uint32(0xC2B2AE35)
    return word ^ (word >> 16)


def _fold_in(key: UInt32[Array, " 2"], index: ArrayLike) -> UInt32[Array, "... 2"]:
    """Feistel rounds: a bijection of the key, and a different one for each index."""
    offset = (jnp.asarray(index).astype(jnp.uint32) + 1) * jnp.uint32(_GOLDEN_RATIO)
    left = key[0] ^ _mix(key[1] + offset)
    right = key[1] ^ _mix(left ^ offset)
    left = left + _mix(right)
    # Without the barrier, XLA repeats a key's whole ancestry inside every kernel that uses it.
    return jax.lax.optimization_barrier(jnp.stack([left, right], axis=-1))


def _split(key: UInt32[Array, " 2"], shape: tuple[int, ...]) -> UInt32[Array, "... 2"]:
    return _fold_in(key, jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape))


def _bits(key: UInt32[Array, " 2"], bit_width: int, shape: tuple[int, ...]) -> UInt32[Array, "..."]:
    if bit_width != 32:
        raise TypeError(f"The prior draws 32-bit numbers, not {bit_width}-bit: turn x64 mode off.")
    lines = _split(key, shape[:-1]) if len(shape) > 1 else key
    position = jnp.arange(shape[-1] if shape else 1, dtype=jnp.uint32)
    return _mix(_mix(position + lines[..., :1]) ^ lines[..., 1:]).reshape(shape)


_HASH = define_prng_impl(
    key_shape=(2,),
    seed=lambda seed: _fold_in(jnp.zeros(2, jnp.uint32), seed),
    split=_split,
    random_bits=_bits,
    fold_in=_fold_in,
    name="murmur",
    tag="murmur",
)


def fast_key(key: Key[Array, ""]) -> Key[Array, ""]:
    """Seed the cheap generator from a key of any kind."""
    return jax.random.wrap_key_data(jax.random.bits(key, (2,), jnp.uint32), impl=_HASH)
