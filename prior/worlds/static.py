"""A binary treatment's average effect on independent units."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, Key

from prior import laws
from prior.worlds.world import (
    Truth,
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
    "nonlinear",
    "randomised",
    "hidden_confounding",
    "poor_overlap",
    "hinge",
    "multiplicative",
    "saturating",
    "varied",
    "varied_trial",
    "stepped",
)
_NOISE = (0.53, 1.02)


def sample_world(key: Key[Array, ""], scenario: Int[Array, ""], n_units: Array, size: int) -> World:
    keys, is_ = (
        iter(jax.random.split(key, 20)),
        dict(zip(SCENARIOS, jnp.eye(len(SCENARIOS))[scenario], strict=True)),
    )
    is_varied = is_["varied"] + is_["varied_trial"]
    x, count = sample_covariates(next(keys), size, jnp.where(is_varied, 0, 3), 8)
    is_randomised = is_["randomised"] + is_["varied_trial"]
    x = coarsened(next(keys), x, is_varied)
    curvature, lean, spread = is_varied * laws.between(next(keys), -0.5, 1.5, (3,))
    hidden, noise = jax.random.normal(next(keys), (2, size))
    risk, other, modifier = (x @ direction(next(keys), count) for _ in range(3))
    first, second, _ = columns = some_columns(next(keys), x, count)
    bend = (
        (is_["nonlinear"] + 0.5 * is_["randomised"] + jax.nn.relu(curvature))
        * smooth_bend(next(keys), columns)
        + is_["hinge"] * 1.5 * (jax.nn.relu(first - 0.3) - jax.nn.relu(-second))
        + is_["multiplicative"] * (jnp.exp(0.6 * first) * (1 + 0.7 * second) - 1)
        + is_["saturating"] * 1.5 * jnp.tanh(3 * risk)
        + is_["stepped"] * (2.0 * (first > 0) * (second > -0.5) - 0.7)
    )

    logit = signed(next(keys), 0.4, 1.0) * (0.7 * risk + 0.7 * other + 0.3 * bend)
    logit = logit * (1 + 30 * is_["poor_overlap"]) + 1.2 * is_["hidden_confounding"] * hidden
    treatment = jax.random.bernoulli(next(keys), jax.nn.sigmoid(logit * (1 - is_randomised) - lean))
    effect = laws.between(next(keys), -1.5, 1.5)
    # An odd function of symmetric columns, so that the population's average effect is exact.
    variation = jax.random.uniform(next(keys)) * (1 - is_["linear"] + spread) * jnp.tanh(modifier)
    outcome = (
        risk
        + bend
        + 1.2 * is_["hidden_confounding"] * hidden
        + treatment * (effect + variation)
        + laws.between(next(keys), *_NOISE) * unruly(next(keys), noise, risk + treatment, is_varied)
    )
    recorded = skewed(next(keys), x, is_varied)
    boost = is_varied * effect * jax.nn.relu(laws.between(next(keys), -4.0, 4.0))
    return World(recorded, count, outcome + boost * treatment, Truth(effect + boost), treatment)
