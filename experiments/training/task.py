"""What the trainer needs to know about a network and its data."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import grain
import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Float, Int, Key

from proximal_jax.layers.parameters import Parameters

Batch = Any
"""A pytree of arrays, each with the examples along its first axis."""
Scores = dict[str, Float[Array, "batch ..."]]
HostScores = dict[str, Float[np.ndarray, "examples ..."]]
Summary = dict[str, Any]
"""Numbers, which go to the metrics log, and arrays, which go to files beside it."""
BatchSource = Callable[[int], Batch]
"""From a step to its batch, sharded over the mesh. Having no state makes resuming exact."""


def mean_scores(scores: HostScores) -> Summary:
    return {name: values.mean() for name, values in scores.items()}


class Bank(NamedTuple):
    examples: grain.MapDataset
    """The same in every process and on every start."""
    summarise: Callable[[HostScores], Summary] = mean_scores


class Task(Protocol):
    @property
    def selection_metric(self) -> str:
        """The best checkpoint is lowest in this entry of the "validation" bank's summary."""

    def abstract_parameters(self) -> Parameters:
        """Names, shapes and types, for restoring a checkpoint."""

    def init(self, key: Key[Array, ""]) -> Parameters:
        """Starting values. Not called when a run resumes."""

    def loss(self, parameters: Parameters, batch: Batch, step: Int[Array, ""]) -> Scores:
        """Scores of each example. The mean of "loss" is minimised, and all are logged."""

    def evaluate(self, parameters: Parameters, batch: Batch) -> Scores: ...

    def batches(self, mesh: Mesh) -> BatchSource:
        """An on-device sampler, or `grain_batches` of a dataset."""

    def banks(self, mesh: Mesh) -> dict[str, Bank]:
        """What `evaluate` is run on before a checkpoint. Each is logged under its name."""


def grain_batches(examples: grain.MapDataset, batch_size: int, mesh: Mesh) -> BatchSource:
    """Serve a dataset in order, round and round. Each process reads only its devices' share."""
    sharding = NamedSharding(mesh, PartitionSpec(mesh.axis_names))
    everyone = np.arange(batch_size)
    shares = sharding.addressable_devices_indices_map(everyone.shape).values()
    positions = sorted(int(position) for share in shares for position in everyone[share])
    endless = examples.repeat()

    def batch_at(step: int) -> Batch:
        local = [endless[step * batch_size + position] for position in positions]
        return jax.tree.map(
            lambda *parts: jax.make_array_from_process_local_data(sharding, np.stack(parts)), *local
        )

    return batch_at
