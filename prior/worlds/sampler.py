"""From a stream, a scenario and a seed to one world, as an analyst might be handed it."""

from functools import partial
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, Key

from prior import laws
from prior.generator import fast_key
from prior.worlds import regime, spillover, static
from prior.worlds.world import COLUMNS, World

Stream = Literal["training", "development", "tuning", "calibration", "test"]
STREAMS: tuple[Stream, ...] = ("training", "development", "tuning", "calibration", "test")
FAMILIES = {"static": static, "spillover": spillover, "regime": regime}
SCENARIOS = [
    f"{name}/{scenario}" for name, family in FAMILIES.items() for scenario in family.SCENARIOS
]
UNANSWERABLE = (
    "static/hidden_confounding",
    "static/poor_overlap",
    "spillover/hidden_confounding",
    "spillover/poor_support",
)
HELD_OUT = (
    *(f"static/{name}" for name in ("hinge", "multiplicative", "saturating")),
    *(f"spillover/{name}" for name in ("erdos_renyi", "small_world", "nonmonotone")),
    *(f"regime/{name}" for name in ("intercept", "variance", "shifted")),
)
"""Nothing is trained, tuned or calibrated on these. They choose among checkpoints."""
FRESH = ("static/stepped", "spillover/saturating")
"""Only the test stream has these."""
_MOST_MISSING = 0.05


def _presented(key: Key[Array, ""], world: World, n_units: Int[Array, ""]) -> World:
    """Shuffled, rescaled and partly missing. The columns are exchangeable as drawn."""
    key_order, key_scale, key_shift, key_rate, key_missing = jax.random.split(key, 5)
    place = laws.random_ranks(key_order, laws.leading(n_units, len(world.outcome)))
    scale = laws.log_uniform(key_scale, 0.1, 10.0, (COLUMNS,))
    shift = jax.random.normal(key_shift, (COLUMNS,))
    rate = _MOST_MISSING * jnp.maximum(laws.between(key_rate, -1.0, 1.0), 0)
    is_missing = jax.random.bernoulli(key_missing, rate, world.covariates.shape)
    x, order = (
        jnp.where(is_missing, jnp.nan, (world.covariates + shift) * scale),
        jnp.argsort(place),
    )
    truth, links = world.truth, world.links
    threshold = (truth.threshold + shift[truth.split_column]) * scale[truth.split_column]
    return World(
        covariates=x[order],
        n_columns=world.n_columns,
        outcome=world.outcome[order],
        truth=truth._replace(threshold=threshold),
        treatment=None if world.treatment is None else world.treatment[order],
        links=links and links._replace(ends=place[links.ends], clusters=links.clusters[order]),
    )


@partial(jax.jit, static_argnames=("family", "size"))
def _sample(words: Array, scenario: Array, n_units: Array, family: str, size: int) -> World:
    key = fast_key(jax.random.wrap_key_data(words, impl="threefry2x32"))
    key_world, key_presentation = jax.random.split(key)
    with jax.default_matmul_precision("highest"):
        world = FAMILIES[family].sample_world(key_world, scenario, n_units, size)
    return _presented(key_presentation, world, n_units)


def sample_world(stream: Stream, scenario: str, seed: int, n_units: int) -> World:
    """No two streams, scenarios or seeds share a key. Units are padded to a power of four."""
    if scenario not in SCENARIOS:
        raise ValueError(f"No scenario {scenario!r}: choose from {', '.join(SCENARIOS)}.")
    if stream != "test" and scenario in FRESH + (() if stream == "development" else HELD_OUT):
        raise ValueError(f"{scenario} is held out of the {stream} stream.")
    family, name = scenario.split("/")
    index = FAMILIES[family].SCENARIOS.index(name)
    label = 2**24 * (1 + STREAMS.index(stream)) + 2**16 * [*FAMILIES].index(family) + index
    size = 4 ** max(((n_units - 1).bit_length() + 1) // 2, 4)
    return _sample(np.array([label, seed], np.uint32), index, n_units, family, size)
