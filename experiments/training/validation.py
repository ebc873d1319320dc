"""Scoring parameters on frozen banks of examples."""

import math
from collections.abc import Callable

import grain
import jax
import numpy as np
from jax.sharding import Mesh

from experiments.training.config import TrainerConfig
from experiments.training.step import evaluation_step
from experiments.training.task import HostScores, Task, grain_batches
from proximal_jax.layers.parameters import Parameters


def scorer(
    task: Task, config: TrainerConfig, mesh: Mesh
) -> Callable[[Parameters, grain.MapDataset], HostScores]:
    """A function that gives the scores of each example in a dataset, on every host."""
    evaluate = evaluation_step(task, config, mesh)

    def score(parameters: Parameters, examples: grain.MapDataset) -> HostScores:
        batch_at = grain_batches(examples, config.batch_size, mesh)
        batches = range(math.ceil(len(examples) / config.batch_size))
        scores = [jax.device_get(evaluate(parameters, batch_at(index))) for index in batches]
        # The last batch is filled up by starting over; those repeats do not count.
        return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(examples)], *scores)

    return score
