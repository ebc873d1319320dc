"""An outcome whose mechanism may change where one covariate passes a threshold."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, Key

from prior import laws
from prior.worlds.world import (
    Truth,
    World,
    direction,
    sample_covariates,
    signed,
    smooth_bend,
    some_columns,
)

SCENARIOS = ("strong", "weak", "smooth", "null", "intercept", "variance", "shifted")
_STRONG, _WEAK = (1.1, 2.5), 0.15
_NOISE = (0.5, 1.0)


def sample_world(key: Key[Array, ""], scenario: Int[Array, ""], n_units: Array, size: int) -> World:
    keys, is_ = (
        iter(jax.random.split(key, 11)),
        {name: scenario == i for i, name in enumerate(SCENARIOS)},
    )
    x, count = sample_covariates(next(keys), size, 5, 9)
    column, place = laws.integer(next(keys), 0, count - 1), laws.between(next(keys), -0.5, 0.5)
    threshold = jnp.where(is_["shifted"], jnp.sign(place) * 0.75 + place / 2, place)
    side, change = (x[:, column] > threshold) - 0.5, signed(next(keys), *_STRONG)
    slopes = (is_["strong"] | is_["shifted"]) + _WEAK * is_["weak"]
    noise = laws.between(next(keys), *_NOISE) * jax.random.normal(next(keys), (size,))
    outcome = (
        x @ direction(next(keys), count)
        + side * change * (slopes * (x @ direction(next(keys), count)) + 1.3 * is_["intercept"])
        + is_["smooth"] * 1.3 * smooth_bend(next(keys), some_columns(next(keys), x, count))
        + noise * 3.0 ** (is_["variance"] * side * jnp.sign(change))
    )
    is_stationary = is_["smooth"] | is_["null"]
    truth = Truth(
        split_column=jnp.where(is_stationary, -1, column),
        threshold=jnp.where(is_stationary, jnp.nan, threshold),
    )
    return World(x, count, outcome, truth)
