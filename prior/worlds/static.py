"""A binary treatment's average effect on independent units."""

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

SCENARIOS = (
    "linear",
    "nonlinear",
    "randomised",
    "hidden_confounding",
    "poor_overlap",
    "hinge",
    "multiplicative",
    "saturating",
)
_NOISE = (0.5, 1.0)


def sample_world(key: Key[Array, ""], scenario: Int[Array, ""], n_units: Array, size: int) -> World:
    keys, is_ = (
        iter(jax.random.split(key, 14)),
        dict(zip(SCENARIOS, jnp.eye(len(SCENARIOS))[scenario], strict=True)),
    )
    x, count = sample_covariates(next(keys), size, 3, 8)
    hidden, noise = jax.random.normal(next(keys), (2, size))
    risk, other, modifier = (x @ direction(next(keys), count) for _ in range(3))
    first, second, _ = columns = some_columns(next(keys), x, count)
    bend = (
        (is_["nonlinear"] + 0.5 * is_["randomised"]) * smooth_bend(next(keys), columns)
        + is_["hinge"] * 1.5 * (jax.nn.relu(first - 0.3) - jax.nn.relu(-second))
        + is_["multiplicative"] * (jnp.exp(0.6 * first) * (1 + 0.7 * second) - 1)
        + is_["saturating"] * 1.5 * jnp.tanh(3 * risk)
    )

    logit = signed(next(keys), 0.4, 1.0) * (0.7 * risk + 0.7 * other + 0.3 * bend)
    logit = logit * (1 + 30 * is_["poor_overlap"]) + 1.2 * is_["hidden_confounding"] * hidden
    treatment = jax.random.bernoulli(next(keys), jax.nn.sigmoid(logit * (1 - is_["randomised"])))
    effect = laws.between(next(keys), -1.5, 1.5)
    # An odd function of symmetric columns, so that the population's average effect is exact.
    variation = jax.random.uniform(next(keys)) * (1 - is_["linear"]) * jnp.tanh(modifier)
    outcome = (
        risk
        + bend
        + 1.2 * is_["hidden_confounding"] * hidden
        + treatment * (effect + variation)
        + laws.between(next(keys), *_NOISE) * noise
    )
    return World(x, count, outcome, Truth(effect), treatment)
