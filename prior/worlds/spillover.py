"""Linked units, whose outcomes respond to the treated fraction of their neighbours."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, Key

from prior import laws
from prior.worlds.world import (
    Links,
    Truth,
    Values,
    World,
    coarsened,
    direction,
    sample_covariates,
    signed,
    skewed,
    smooth_bend,
    some_columns,
    unruly,
)

SCENARIOS = (
    "linear",
    "threshold",
    "null",
    "hidden_confounding",
    "poor_support",
    "erdos_renyi",
    "small_world",
    "nonmonotone",
    "faint",
    "varied",
    "saturating",
)
_CONTRAST = (0.25, 0.75)
_CLUSTER = 6
_NOISE = (0.55, 1.03)


def _edges(
    key: Key[Array, ""], n_units: Array, size: int, is_random: Array, is_ring: Array
) -> tuple[Int[Array, "2 edges"], Bool[Array, " edges"]]:
    """Each unit proposes four edges. The first keeps it from being alone."""
    key_kept, key_moved, key_far = jax.random.split(key, 3)
    unit, reach = jnp.arange(size)[:, None], np.arange(1, 5)
    start = unit - unit % _CLUSTER
    near = jnp.where(is_ring, unit + reach, start + (unit + reach) % _CLUSTER) % n_units
    far = (unit + laws.integer(key_far, 1, n_units - 1, near.shape)) % n_units
    is_moved = jax.random.bernoulli(key_moved, jnp.where(is_ring, 0.15, 0.05), near.shape)
    other = jnp.where(is_random | is_moved, far, near)
    is_kept = (reach == 1) | jax.random.bernoulli(key_kept, 0.5, near.shape)
    is_real = (is_kept & (unit < n_units) & (other != unit)).ravel()

    ends = jnp.stack([jnp.minimum(unit, other).ravel(), jnp.maximum(unit, other).ravel()])
    order = jnp.lexsort([~is_real, *ends])
    ends, is_real = ends[:, order], is_real[order]
    is_new = jnp.append(True, (jnp.diff(ends) != 0).any(axis=0))
    return ends, is_real & is_new


def _exposure(links: Links, treatment: Bool[Array, " units"]) -> Values:
    def over_neighbours(values: Values) -> Values:
        return jnp.zeros(len(values)).at[links.ends].add(values[links.ends[::-1]] * links.is_real)

    degree = over_neighbours(jnp.ones(len(treatment)))
    return over_neighbours(treatment.astype(float)) / jnp.maximum(degree, 1)


def sample_world(key: Key[Array, ""], scenario: Int[Array, ""], n_units: Array, size: int) -> World:
    keys, is_ = (
        iter(jax.random.split(key, 20)),
        {name: scenario == i for i, name in enumerate(SCENARIOS)},
    )
    x, count = sample_covariates(next(keys), size, jnp.where(is_["varied"], 0, 3), 8)
    x = coarsened(next(keys), x, is_["varied"])
    edges = _edges(next(keys), n_units, size, is_["erdos_renyi"], is_["small_world"])
    moved = is_["varied"] * laws.between(next(keys), -0.25, 0.15, (2,)) * np.array([1, -1])
    links = Links(*edges, jnp.arange(size) // _CLUSTER, np.array(_CONTRAST) + moved)
    hidden, shock, noise = jax.random.normal(next(keys), (3, size))
    hidden = is_["hidden_confounding"] * hidden[links.clusters]

    saturation = laws.between(next(keys), 0.1, 0.9, (size,))[links.clusters]
    saturation = jnp.where(is_["poor_support"], saturation / 6, saturation)
    treatment = jax.random.bernoulli(
        next(keys), jax.nn.sigmoid(jax.scipy.special.logit(saturation) + hidden)
    )
    strength, knot = signed(next(keys), 0.8, 2.1), laws.between(next(keys), 0.35, 0.65)
    size_share, step_share, curvature, modification = jax.random.uniform(next(keys), (4,))
    knot += is_["varied"] * 1.7 * (knot - 0.5)
    risk, exposures = x @ direction(next(keys), count), _exposure(links, treatment)
    bend = curvature * smooth_bend(next(keys), some_columns(next(keys), x, count))

    def response(exposure: Array) -> Array:
        shapes = {
            "threshold": 0.7 * (exposure > knot),
            "null": 0 * exposure,
            "nonmonotone": 0.8 * jnp.sin(2 * jnp.pi * (exposure + knot - 0.5)),
            "faint": 0.4 * size_share * exposure,
            "varied": 3 * size_share**2 * (exposure + step_share * ((exposure > knot) - exposure)),
            "saturating": -1.5 * jnp.expm1(-4 * exposure),
        }
        return strength * jnp.select([is_[name] for name in shapes], [*shapes.values()], exposure)

    noise += (0.2 + is_["varied"] * 1.5 * (1 - modification) ** 3) * shock[links.clusters]
    outcome = (
        risk
        + is_["varied"] * (bend + modification * exposures * jnp.tanh(risk))
        + laws.between(next(keys), -1.5, 1.5) * treatment
        + response(exposures)
        + hidden
        + laws.between(next(keys), *_NOISE)
        * unruly(next(keys), noise, risk + exposures, is_["varied"])
    )
    low, high = response(links.contrast)
    return World(
        skewed(next(keys), x, is_["varied"]), count, outcome, Truth(high - low), treatment, links
    )
