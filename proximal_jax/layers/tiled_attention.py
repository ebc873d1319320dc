"""Attention a tile of scores at a time. The backward pass recomputes each tile."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from proximal_jax.layers.products import product
from proximal_jax.layers.tiling import join_tiles, map_in_tiles, split_into_tiles, tile_size

Queries = Float[Array, "*heads queries depth"]
Keys = Float[Array, "*heads keys depth"]
PerQuery = Float[Array, "*heads queries 1"]
Lengths = Int[Array, "*heads"]
Shared = tuple[Keys, Keys, Lengths]
Saved = tuple[Queries, Shared, Queries, PerQuery]


def _padding_bias(key: Keys, n_keys: Lengths) -> Float[Array, "*heads keys"]:
    return jnp.where(jnp.arange(key.shape[-2]) < n_keys[..., None], 0.0, -1e30)


def _forward_tile(
    operands: DTypeLike, shared: Shared, query: Queries
) -> tuple[tuple[Queries, PerQuery], tuple[()]]:
    key, value, n_keys = shared
    scores = product(query, key.mT, operands) + _padding_bias(key, n_keys)[..., None, :]
    peak = scores.max(axis=-1, keepdims=True)
    weights = jnp.exp(scores - peak)
    total = weights.sum(axis=-1, keepdims=True)
    return (product(weights, value, operands) * (1 / total), peak + jnp.log(total)), ()


def _backward_tile(
    operands: DTypeLike, shared: Shared, tile: tuple[Queries, Queries, PerQuery, PerQuery]
) -> tuple[Queries, tuple[Keys, Keys]]:
    (key, value, n_keys), (query, cotangent, log_total, along) = shared, tile
    times, as_written = partial(product, operands=operands), jax.lax.optimization_barrier
    # Scores are keys by queries here: XLA is slow on a CPU when a left operand is transposed.
    scores = times(key, query.mT) + _padding_bias(key, n_keys)[..., None]
    weights = jnp.exp(scores - log_total.mT)
    d_scores = weights * (times(value, cotangent.mT) - along.mT)
    d_query = as_written(times(as_written(key.mT), d_scores)).mT
    return d_query, (times(d_scores, query), times(weights, cotangent))


def _over_tiles(function: Callable[[Shared, Any], Any], shared: Shared, per_query: Any) -> Any:
    """Several heads at a time or, where one is too large, several of its queries.

    `function` returns what belongs to its queries, and what is to be summed over all of them.
    """
    n_queries, n_keys = jax.tree.leaves(per_query)[0].shape[1], shared[0].shape[1]
    if (size := tile_size(n_queries, n_keys)) == n_queries:
        return map_in_tiles(function, shared, per_query, numbers_each=n_queries * n_keys)

    def one_head(parts: tuple[Shared, Any]) -> Any:
        def add_tile(sums: Any, tile: Any) -> tuple[Any, Any]:
            own, summed = function(parts[0], tile)
            return jax.tree.map(jnp.add, sums, summed), own

        tiles = split_into_tiles(parts[1], size)
        shapes = jax.eval_shape(function, parts[0], jax.tree.map(lambda x: x[0], tiles))[1]
        sums, own = jax.lax.scan(add_tile, jax.tree.map(jnp.zeros_like, shapes), tiles)
        return join_tiles(own, n_queries), sums

    return jax.lax.map(one_head, (shared, per_query))


def _forward(
    operands: DTypeLike, query: Queries, key: Keys, value: Keys, n_keys: Lengths
) -> tuple[Queries, Saved]:
    shared = (key, value, n_keys)
    (attended, log_total), _ = _over_tiles(partial(_forward_tile, operands), shared, query)
    attended = attended.astype(query.dtype)
    return attended, (query, shared, attended, log_total)


def _backward(operands: DTypeLike, saved: Saved, cotangent: Queries) -> tuple[Array | None, ...]:
    query, shared, attended, log_total = saved
    along = (cotangent.astype(log_total.dtype) * attended).sum(axis=-1, keepdims=True)
    per_query = (query, cotangent, log_total, along)
    d_query, summed = _over_tiles(partial(_backward_tile, operands), shared, per_query)
    return *(gradient.astype(query.dtype) for gradient in (d_query, *summed)), None


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def tiled_attention(
    operands: DTypeLike, query: Queries, key: Keys, value: Keys, n_keys: Lengths
) -> Queries:
    """softmax(query @ key.mT) @ value, for queries that are already scaled."""
    return _forward(operands, query, key, value, n_keys)[0]


tiled_attention.defvjp(_forward, _backward)
