"""Tables from a training prior: the one place where a posterior ought to be calibrated."""

from functools import lru_cache

import jax
import numpy as np

from experiments.designs.case import Case
from experiments.pretraining.task import TRAINING_STREAM, VALIDATION_STREAM, stream_key
from prior import Episode, EpisodeShape, PriorConfig, sample_episode

SHAPE = EpisodeShape(min_rows=8192, max_rows=8192, queries=256, replicates=1000)
STREAM = 1000 + max(TRAINING_STREAM, VALIDATION_STREAM)
ATTEMPTS = 20

_sample = jax.jit(sample_episode, static_argnums=(1, 2))


@lru_cache(maxsize=1)
def _episode(config: PriorConfig, seed: int) -> Episode:
    for key in jax.random.split(stream_key(STREAM, seed), ATTEMPTS):
        episode = jax.device_get(_sample(key, config, SHAPE))
        if episode.valid:
            return episode
    raise ValueError(f"The prior gave no valid episode in {ATTEMPTS} attempts: {config}.")


def prior_case(config: PriorConfig, seed: int, *, n_rows: int) -> Case:
    """One seed gives nested contexts with the same queries."""
    if n_rows > SHAPE.max_rows:
        raise ValueError(f"This design has at most {SHAPE.max_rows} rows, not {n_rows}.")
    episode = _episode(config, seed)
    covariates, treatment_proxies, outcome_proxies = episode.n_columns
    roles = {
        "treatment": episode.treatment,
        "outcome": episode.outcome,
        "treatment_proxies": episode.treatment_proxies[:, :treatment_proxies],
        "outcome_proxies": episode.outcome_proxies[:, :outcome_proxies],
        "covariates": episode.covariates[:, :covariates],
    }
    return Case(
        {role: np.asarray(column[:n_rows], float) for role, column in roles.items()},
        np.asarray(episode.queries[:, :covariates], float),
        np.asarray(episode.cate, float),
        np.asarray(episode.cate_variance, float),
    )
