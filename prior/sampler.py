"""From a key to an episode, and from a step to a batch that each device draws its share of."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import Array, ArrayLike, Key

from prior import laws
from prior.config import PriorConfig
from prior.episode import CausalModel, Episode, EpisodeShape, NoiseKeys
from prior.generator import fast_key
from prior.paper import model as paper
from prior.structured import model as structured

FAMILIES: dict[str, Callable[[Key[Array, ""], PriorConfig], CausalModel]] = {
    "paper": paper.sample_model,
    "structured": structured.sample_model,
}


def observe(
    key: Key[Array, ""], model: CausalModel, config: PriorConfig, shape: EpisodeShape
) -> Episode:
    """Draw a table from a model, and Monte Carlo targets at fresh covariates (B.2.7)."""
    key_units, key_treatment, key_size, key_replicates = jax.random.split(key, 4)
    # Queries come first, so that they stay the same when the context grows.
    units = model.simulate(NoiseKeys.split(key_units), shape.queries + shape.max_rows)
    queries = units.covariates[:, : shape.queries]
    context = jax.tree.map(lambda block: block[..., shape.queries :], units)
    treatment = jax.random.bernoulli(key_treatment, context.propensity)

    effects = model.effects(NoiseKeys.split(key_replicates), jnp.tile(queries, shape.replicates))
    effects = effects.reshape(shape.replicates, shape.queries)
    variance = effects.var(axis=0, ddof=1) if shape.replicates > 1 else jnp.zeros(shape.queries)

    n_rows = laws.integer(key_size, shape.min_rows, shape.max_rows)
    is_real = laws.leading(n_rows, shape.max_rows)
    count = model.dimensions
    episode = Episode(
        covariates=jnp.where(is_real, context.covariates[: config.max_covariates], 0).T,
        treatment_proxies=jnp.where(is_real, context.treatment_proxies[: config.max_proxies], 0).T,
        outcome_proxies=jnp.where(is_real, context.outcome_proxies[: config.max_proxies], 0).T,
        treatment=is_real & treatment,
        outcome=jnp.where(
            is_real, jnp.where(treatment, context.outcomes[1], context.outcomes[0]), 0
        ),
        n_rows=n_rows,
        n_columns=jnp.stack([count.covariates, count.treatment_proxies, count.outcome_proxies]),
        queries=queries[: config.max_covariates].T,
        cate=effects.mean(axis=0),
        cate_variance=variance / shape.replicates,
        valid=model.valid,
    )
    valid = model.valid & jnp.stack([jnp.isfinite(part).all() for part in episode]).all()
    cleared = jax.tree.map(lambda part: jnp.where(valid, part, jnp.zeros_like(part)), episode)
    return cleared._replace(n_rows=n_rows)


def sample_episode(key: Key[Array, ""], config: PriorConfig, shape: EpisodeShape) -> Episode:
    """Pick a family by weight, draw a model from it, and observe that model."""
    key_family, key_model, key_rows = jax.random.split(fast_key(key), 3)
    weights = {name: w for name in FAMILIES if (w := getattr(config.families, name)) > 0}

    def from_family(name: str) -> Episode:
        return observe(key_rows, FAMILIES[name](key_model, config), config, shape)

    family = jax.random.categorical(key_family, jnp.log(jnp.array([*weights.values()])))
    # An accelerator's default rounding would swamp the dither and change the prior.
    with jax.default_matmul_precision("highest"):
        return jax.lax.switch(family, [partial(from_family, name) for name in weights])


@partial(jax.jit, static_argnames=("config", "shape", "size", "mesh"))
def sample_batch(
    key: Key[Array, ""],
    step: ArrayLike,
    *,
    config: PriorConfig,
    shape: EpisodeShape,
    size: int,
    mesh: Mesh,
) -> Episode:
    """Episodes 0 to `size - 1` of a step, the same however many devices share the work."""
    share, remainder = divmod(size, mesh.size)
    if remainder:
        raise ValueError(f"{size} episodes cannot be split evenly over {mesh.size} devices.")

    def sample_share(key_step: Key[Array, ""]) -> Episode:
        indices = jax.lax.axis_index(mesh.axis_names) * share + jnp.arange(share)
        # One episode after another, each vectorised over its rows: `vmap` would run every
        # family, width and activation for each of them.
        return jax.lax.map(
            lambda index: sample_episode(jax.random.fold_in(key_step, index), config, shape),
            indices,
        )

    return jax.shard_map(
        sample_share,
        mesh=mesh,
        in_specs=PartitionSpec(),
        out_specs=PartitionSpec(mesh.axis_names),
        check_vma=False,
    )(jax.random.fold_in(key, step))
