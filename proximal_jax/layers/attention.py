"""Attention over keys with trailing padding, in memory linear in the sequence lengths."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

Queries = Float[Array, "*batch heads queries depth"]
Keys = Float[Array, "*batch heads keys depth"]

_MAX_SCORES = 2**22
"""Most attention scores that the chunked path holds at once."""


def attend(query: Queries, key: Keys, value: Keys, n_keys: Int[Array, "*#batch"]) -> Queries:
    """Attend to the first `n_keys` keys. The others must be finite, and have no effect."""
    can_fuse = query.dtype == jnp.bfloat16 and query.shape[-1] % 8 == 0 and query.shape[-1] <= 128
    kernel = _fused if can_fuse and jax.default_backend() == "gpu" else _chunked
    n_keys = jnp.broadcast_to(n_keys, query.shape[:-3]).ravel()
    flat = (part.reshape(-1, *part.shape[-3:]) for part in (query, key, value))
    return kernel(*flat, n_keys).reshape(query.shape)


def _fused(query: Queries, key: Keys, value: Keys, n_keys: Int[Array, " batch"]) -> Queries:
    def by_position(part: Array) -> Array:
        # cuDNN's backward pass wants even lengths.
        return jnp.pad(part.swapaxes(1, 2), ((0, 0), (0, part.shape[2] % 2), (0, 0), (0, 0)))

    attended = jax.nn.dot_product_attention(
        by_position(query),
        by_position(key),
        by_position(value),
        key_value_seq_lengths=n_keys.astype(jnp.int32),
        implementation="cudnn",
    )
    return attended[:, : query.shape[2]].swapaxes(1, 2)


def _plain(query: Queries, key: Keys, value: Keys, n_keys: Int[Array, "*batch"]) -> Queries:
    wide = jnp.promote_types(query.dtype, jnp.float32)
    query = query * (1 / math.sqrt(query.shape[-1]))
    scores = jnp.einsum("...qd,...kd->...qk", query, key, preferred_element_type=wide)
    is_real = jnp.arange(key.shape[-2]) < n_keys[..., None, None, None]
    scores += jnp.where(is_real, 0.0, -1e30).astype(wide)
    weights = jnp.exp(scores - jax.lax.stop_gradient(scores.max(axis=-1, keepdims=True)))
    total = jnp.matmul(weights.astype(value.dtype), value, preferred_element_type=wide)
    return (total / weights.sum(axis=-1, keepdims=True)).astype(value.dtype)


def _chunked(query: Queries, key: Keys, value: Keys, n_keys: Int[Array, " batch"]) -> Queries:
    """Take a few sequences at a time or, where one is too long, a few of its queries."""
    batch, heads, n_queries, _ = query.shape
    per_query = heads * key.shape[2]
    if batch * n_queries * per_query <= _MAX_SCORES:
        return _plain(query, key, value, n_keys)

    # Recomputing a chunk's scores keeps the backward pass linear in memory too.
    @jax.checkpoint
    def one_sequence(parts: tuple[Array, Array, Array, Array]) -> Array:
        query, key, value, n_keys = parts
        if n_queries * per_query <= _MAX_SCORES:
            return _plain(query, key, value, n_keys)
        chunks = -(-n_queries * per_query // _MAX_SCORES)
        padded = jnp.pad(query, ((0, 0), (0, -n_queries % chunks), (0, 0)))
        attended = jax.lax.map(
            jax.checkpoint(lambda chunk: _plain(chunk, key, value, n_keys)),
            padded.reshape(heads, chunks, -1, query.shape[-1]).swapaxes(0, 1),
        )
        return attended.swapaxes(0, 1).reshape(padded.shape)[:, :n_queries]

    sequences = max(_MAX_SCORES // (n_queries * per_query), 1)
    return jax.lax.map(one_sequence, (query, key, value, n_keys), batch_size=sequences)
