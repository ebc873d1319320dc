"""Which columns each mechanism reads and how much noise it adds (B.1 and B.2.3)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Key

from prior import laws
from prior.config import PriorConfig
from prior.episode import Dimensions

# The mechanisms. Their order is also that of a mechanism's inputs: confounders come first.
U, U_AUG, X, Z, W, A, Y = range(7)
_MAX_SHARE = 0.75


def aug_blocks(config: PriorConfig) -> int:
    """Blocks that the widest possible re-encoding of the confounders fills."""
    widest = round(_MAX_SHARE / (1 - _MAX_SHARE) * (config.max_covariates + config.max_proxies))
    return -(-widest // config.block_size)


def block_owners(config: PriorConfig) -> list[int]:
    """The mechanism that fills each block of the table of variables."""
    return [U, *[U_AUG] * aug_blocks(config), X, Z, W, A, Y]


class Shares(NamedTuple):
    """A dataset's dials (table B.3). Each array has one entry per mechanism."""

    noise: Float[Array, " 7"]
    confounding: Float[Array, " 7"]
    covariate_edges: Float[Array, " 7"]
    proxy_edges: Float[Array, " 7"]


def sample_shares(key: Key[Array, ""]) -> Shares:
    key_beta, key_uniform = jax.random.split(key)
    return Shares(
        *jax.random.beta(key_beta, 1.2, 2.8, (2, 7)), *jax.random.uniform(key_uniform, (2, 7))
    )


class Wiring(NamedTuple):
    is_parent: Bool[Array, "7 slots"]
    n_noise: Int[Array, " 7"]
    n_outputs: Int[Array, " 7"]


def _columns_for(share: Float[Array, "..."], others: Int[Array, "..."]) -> Int[Array, "..."]:
    """How many columns make up `share` of the total when set beside `others`."""
    share = jnp.minimum(share, _MAX_SHARE)
    return jnp.round(share / (1 - share) * others).astype(jnp.int32)


def sample_wiring(
    key: Key[Array, ""], dimensions: Dimensions, shares: Shares, config: PriorConfig
) -> Wiring:
    key_x, key_z, key_w, key_u, key_causes = jax.random.split(key, 5)
    size, n_hidden = config.block_size, dimensions.confounders

    def read_by(*mechanisms: int) -> Bool[Array, "7 1"]:
        return jnp.array([[mechanism in mechanisms] for mechanism in range(7)])

    def edges(key: Key[Array, ""], keep: Array, n_columns: Array) -> Bool[Array, "7 size"]:
        chance = keep[:, None] if config.paper.edge_subsampling else 1.0
        return laws.leading(n_columns, size) & jax.random.bernoulli(key, chance, (7, size))

    x = read_by(U, Z, W, A, Y) & edges(key_x, shares.covariate_edges, dimensions.covariates)
    z = read_by(A) & edges(key_z, shares.proxy_edges, dimensions.treatment_proxies)
    w = read_by(Y) & edges(key_w, shares.proxy_edges, dimensions.outcome_proxies)

    wanted = jnp.where(read_by(U_AUG, Z, W, A, Y), n_hidden, 0)
    if config.paper.confounding_control:
        controlled = _columns_for(shares.confounding, jnp.hstack([x, z, w]).sum(axis=1))
        wanted = jnp.where(read_by(A, Y), jnp.maximum(controlled, 2)[:, None], wanted)
    is_hidden = jnp.broadcast_to(laws.leading(n_hidden, size), (7, size))
    u = is_hidden & (laws.random_ranks(key_u, is_hidden) < wanted)
    u_aug = laws.leading(wanted - n_hidden, aug_blocks(config) * size)

    is_parent = jnp.hstack([u, u_aug, x, z, w, jnp.zeros((7, 2 * size), bool)])
    n_causes = 1 + jnp.round(laws.log_scaled_normal(key_causes, 1, 12)).astype(jnp.int32)
    n_noise = jnp.maximum(_columns_for(shares.noise, is_parent.sum(axis=1)), 1)
    n_aug = u_aug.sum(axis=1).max()
    return Wiring(
        is_parent=is_parent,
        n_noise=n_noise.at[X].set(n_causes).at[U_AUG].set(0),
        n_outputs=jnp.array([n_hidden, n_aug, dimensions.covariates, *dimensions[2:], 1, 2]),
    )
