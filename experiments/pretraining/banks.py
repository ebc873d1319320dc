"""The frozen episodes that a run is validated on. They are the same for every seed."""

from functools import cache
from typing import Any

import grain
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh
from jaxtyping import Array, Key

from experiments.designs.mechanisms import VALIDATION, mechanism_case
from experiments.pretraining.config import PretrainingConfig
from prior import Episode, sample_batch

FIRST_SEED = 2**31
"""Far above the seeds that benchmarks give to the same mechanisms."""
_FEWEST_ROWS = 16


def prior_bank(key: Key[Array, ""], config: PretrainingConfig, mesh: Mesh) -> grain.MapDataset:
    count, edges = config.episodes.validation_episodes, config.episodes.context_edges
    shape = config.episodes.shape(edges[0], edges[-1])
    sharded = sample_batch(
        key, 0, config=config.prior, shape=shape, size=count + -count % mesh.size, mesh=mesh
    )
    bank = multihost_utils.process_allgather(sharded, tiled=True)
    valid = np.flatnonzero(bank.valid[:count])
    return grain.MapDataset.source([Episode(*(part[i] for part in bank)) for i in valid])


def _padded(block: np.ndarray, width: int) -> np.ndarray:
    return np.pad(block, ((0, 0), (0, width - block.shape[1]))).astype(np.float32)


def _mechanism_episode(index: int, config: PretrainingConfig) -> Episode:
    turn, position = divmod(index, len(VALIDATION))
    capacity, lengths = config.capacity, config.mechanisms.lengths or (config.capacity.rows,)
    case = mechanism_case(
        [*VALIDATION][position],
        FIRST_SEED + turn,
        n_rows=capacity.rows,
        n_queries=config.episodes.queries,
        replicates=config.mechanisms.replicates,
        max_covariates=capacity.covariates,
        max_confounders=config.prior.max_confounders,
        max_proxies=capacity.proxies,
    )
    x, z, w = (case.roles[role] for role in ("covariates", "treatment_proxies", "outcome_proxies"))
    parts: list[Any] = [
        _padded(x, capacity.covariates),
        _padded(z, capacity.proxies),
        _padded(w, capacity.proxies),
        case.roles["treatment"],
        np.float32(case.roles["outcome"]),
        np.int32(min(lengths[turn % len(lengths)], capacity.rows)),
        np.array([block.shape[1] for block in (x, z, w)], np.int32),
        _padded(case.queries, capacity.covariates),
        np.float32(case.cate),
        np.asarray(case.cate_variance, np.float32),
        np.True_,
    ]
    return Episode(*parts)


def mechanism_bank(config: PretrainingConfig) -> grain.MapDataset:
    """Appendix C.4.1. A host simulates an episode when it first reads it, and then keeps it."""
    episode = cache(lambda index: _mechanism_episode(index, config))
    return grain.MapDataset.range(config.mechanisms.episodes).map(episode)


def context_sizes(most: int) -> list[int]:
    return [*(2**k for k in range(most.bit_length()) if _FEWEST_ROWS <= 2**k < most), most]


def contraction_bank(mechanisms: grain.MapDataset, config: PretrainingConfig) -> grain.MapDataset:
    """The first episodes at every context size. Rows are masked, so nothing compiles anew."""
    sizes = context_sizes(config.capacity.rows)
    count = min(config.mechanisms.contraction_episodes, len(mechanisms))

    def shortened(index: int) -> Episode:
        episode, size = divmod(index, len(sizes))
        return mechanisms[episode]._replace(n_rows=np.int32(sizes[size]))

    return grain.MapDataset.range(count * len(sizes)).map(shortened)
