"""An outcome whose mechanism may change where one covariate passes a threshold."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, Key

from prior import laws
from prior.worlds.world import (
    Covariates,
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
    "strong",
    "weak",
    "smooth",
    "null",
    "intercept",
    "variance",
    "shifted",
    "varied_split",
    "varied_smooth",
)
_STRONG, _WEAK = (1.0, 2.3), 0.15
_NOISE = (0.5, 1.0)


def _swell(key: Key[Array, ""], x: Covariates, count: Int[Array, ""]) -> Values:
    """Waves, growth curves and soft ramps along sparse directions, some of which scale a slope."""
    key_weights, key_shapes, key_columns = jax.random.split(key, 3)
    weights = jax.random.normal(key_weights, (x.shape[1], 3)) ** 3
    weights *= laws.leading(count, x.shape[1])[:, None]
    steepness, shift, size, kind, is_slope = jax.random.uniform(key_shapes, (5, 3))
    along = x @ (weights / jnp.linalg.norm(weights, axis=0)) * (0.5 + steepness) + 2 * shift - 1
    shapes = jnp.select(
        [kind < 0.35, kind < 0.6], [jnp.sin(1.5 * along), jnp.exp(0.7 * along) / 2], jnp.tanh(along)
    )
    return shapes * jnp.where(is_slope < 0.3, some_columns(key_columns, x, count).T, 2) @ size**2


def sample_world(key: Key[Array, ""], scenario: Int[Array, ""], n_units: Array, size: int) -> World:
    keys, is_ = (
        iter(jax.random.split(key, 18)),
        {name: scenario == i for i, name in enumerate(SCENARIOS)},
    )
    is_varied = is_["varied_split"] | is_["varied_smooth"]
    x, count = sample_covariates(next(keys), size, jnp.where(is_varied, 1, 5), 9)
    column, place = laws.integer(next(keys), 0, count - 1), laws.between(next(keys), -0.5, 0.5)
    threshold = jnp.where(is_["shifted"], jnp.sign(place) * 0.75 + place / 2, place)
    drawn, x = x, coarsened(next(keys), x, is_varied)
    # A product with a two-valued column would itself be a change of regime.
    bent = jnp.where(x == drawn, x, 0)
    bend, swell = is_varied * jax.nn.relu(laws.between(next(keys), -0.7, 1.0, (2,)))
    side, change = (x[:, column] > threshold) - 0.5, signed(next(keys), *_STRONG)
    slopes = (is_["strong"] | is_["shifted"] | is_["varied_split"]) + _WEAK * is_["weak"]
    noise = laws.between(next(keys), *_NOISE) * jax.random.normal(next(keys), (size,))
    risk = x @ direction(next(keys), count)
    outcome = (
        risk
        + side * change * (slopes * (x @ direction(next(keys), count)) + 1.3 * is_["intercept"])
        + (is_["smooth"] + bend)
        * 1.3
        * smooth_bend(next(keys), some_columns(next(keys), bent, count))
        + 2 * swell * _swell(next(keys), bent, count)
        + unruly(next(keys), noise, risk, is_varied)
        * 3.0 ** (is_["variance"] * side * jnp.sign(change))
    )
    recorded = skewed(next(keys), jnp.vstack([x, jnp.full(x.shape[1], threshold)]), is_varied)
    is_stationary = is_["smooth"] | is_["null"] | is_["varied_smooth"]
    truth = Truth(
        split_column=jnp.where(is_stationary, -1, column),
        threshold=jnp.where(is_stationary, jnp.nan, recorded[-1, column]),
    )
    return World(recorded[:-1], count, outcome, truth)
