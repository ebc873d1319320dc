"""What the trainer needs to know about a network and its data."""

from collections.abc import Callable
from typing import Any, Protocol

import grain
import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Float, Int, Key

from proximal_jax.layers.parameters import Parameters

Batch = Any
"""A pytree of arrays, each with the examples along its first axis."""
Scores = dict[str, Float[Array, " batch"]]
BatchSource = Callable[[int], Batch]
"""From a step to its batch, sharded over the mesh. Having no state makes resuming exact."""


class Task(Protocol):
    @property
    def selection_metric(self) -> str:
        """The score of `evaluate` whose lowest mean marks the best checkpoint."""

    def abstract_parameters(self) -> Parameters:
        """Names, shapes and types, for restoring a checkpoint."""

    def init(self, key: Key[Array, ""]) -> Parameters:
        """Starting values. Not called when a run resumes."""

    def loss(self, parameters: Parameters, batch: Batch, step: Int[Array, ""]) -> Scores:
        """Scores of each example. The mean of "loss" is minimised, and all are logged."""

    def evaluate(self, parameters: Parameters, batch: Batch) -> Scores: ...

    def batches(self, mesh: Mesh) -> BatchSource:
        """An on-device sampler, or `grain_batches` of a dataset."""

    def validation_set(self, mesh: Mesh) -> grain.MapDataset:
        """Examples that are the same in every process and on every start."""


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
