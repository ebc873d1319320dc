"""Working through independent items a few at a time, to bound memory and stay in cache."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

_CPU_TILE, _ACCELERATOR_TILE = 2**19, 2**27
"""Numbers in a tile: about a core's cache, or enough to keep an accelerator busy."""


def tile_size(items: int, numbers_each: int) -> int:
    """Items in a tile. Slightly smaller tiles are taken if they need no padding."""
    budget = _CPU_TILE if jax.default_backend() == "cpu" else _ACCELERATOR_TILE
    fewest = min(-(-items * numbers_each // budget), items)
    tiles = next(
        (count for count in range(fewest, fewest + fewest // 2 + 1) if items % count == 0), fewest
    )
    return -(-items // tiles)


def split_into_tiles(items: Any, size: int) -> Any:
    def split(part: jax.Array) -> jax.Array:
        padding = [(0, -len(part) % size)] + [(0, 0)] * (part.ndim - 1)
        return jnp.pad(part, padding).reshape(-1, size, *part.shape[1:])

    return jax.tree.map(split, items)


def join_tiles(tiles: Any, count: int) -> Any:
    return jax.tree.map(lambda part: part.reshape(-1, *part.shape[2:])[:count], tiles)


def map_in_tiles(function: Callable[..., Any], *items: Any, numbers_each: int) -> Any:
    """`function(*items)`, for a function that treats each index of the first axis on its own."""
    count = len(jax.tree.leaves(items)[0])
    if (size := tile_size(count, numbers_each)) == count:
        return function(*items)
    # Recomputing a tile in the backward pass costs less than storing all of them.
    one_tile = jax.checkpoint(lambda tile: function(*tile), prevent_cse=False)
    return join_tiles(jax.lax.map(one_tile, split_into_tiles(items, size)), count)
