"""Attention over keys with trailing padding, in memory linear in the sequence lengths."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from proximal_jax.layers.tiled_attention import tiled_attention

Queries = Float[Array, "*batch heads queries depth"]
Keys = Float[Array, "*batch heads keys depth"]


class Memory(NamedTuple):
    """A sequence made ready to be attended to, any number of times."""

    key: Keys
    value: Keys
    length: Int[Array, "*#batch"]


def attend(
    query: Queries,
    key: Keys,
    value: Keys,
    n_keys: Int[Array, "*#batch"],
    operands: str | None = None,
) -> Queries:
    """Attend to the first `n_keys` keys. The others must be finite, and have no effect."""
    depth = query.shape[-1]
    kernel: Callable[..., Array]
    if query.dtype == jnp.bfloat16 and depth % 8 == 0 and depth <= 128 and _has_fused_kernel():
        kernel, rank = _fused, 3
    else:
        # In a shallow head, rounding the scores would cost more than the product gains.
        kernel, rank = (
            partial(tiled_attention, operands if operands and depth > 32 else query.dtype),
            2,
        )
        query, n_keys = query * depth**-0.5, n_keys[..., None]
    n_keys = jnp.broadcast_to(n_keys, query.shape[:-rank]).ravel()
    q, k, v = (part.reshape(-1, *part.shape[-rank:]) for part in (query, key, value))
    return kernel(q, k, v, n_keys).reshape(query.shape)


def _has_fused_kernel() -> bool:
    """cuDNN attends in bfloat16 on NVIDIA GPUs from Ampere on."""
    capability = getattr(jax.devices()[0], "compute_capability", "0")
    return jax.default_backend() == "gpu" and capability[0].isdigit() and float(capability) >= 8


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
