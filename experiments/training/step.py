"""The compiled parts of training. Parameters are replicated and batches are sharded."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh, NamedSharding, PartitionSpec, Sharding
from jaxtyping import Array, Float, Int

from experiments.training.config import TrainerConfig
from experiments.training.optimizer import build_optimizer, learning_rate, staged, trainable
from experiments.training.task import Batch, Scores, Task
from proximal_jax.layers.parameters import Parameters

Means = dict[str, Float[Array, ""]]


class State(NamedTuple):
    parameters: Parameters
    optimizer: optax.OptState


def initial_state(parameters: Parameters, config: TrainerConfig) -> State:
    return State(parameters, build_optimizer(config).init(trainable(parameters, config.frozen)))


def placed(shapes: Any, sharding: Sharding) -> Any:
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), shapes)


def _micro_batches(batch: Batch, most: int) -> Batch:
    size = len(jax.tree.leaves(batch)[0])
    micro = max(n for n in range(1, most + 1) if size % n == 0)
    return jax.tree.map(lambda part: part.reshape(-1, micro, *part.shape[1:]), batch)


def gradient_function(
    task: Task, config: TrainerConfig, mesh: Mesh
) -> Callable[[Parameters, Batch, Int[Array, ""]], tuple[Parameters, Means]]:
    """The gradient of the batch's mean loss in the trainable parameters, and the mean scores."""

    def on_device(parameters: Parameters, batch: Batch, step: Array) -> tuple[Parameters, Means]:
        def mean_loss(free: Parameters, micro: Batch) -> tuple[Array, Means]:
            means = jax.tree.map(jnp.mean, task.loss(parameters | free, micro, step))
            return means["loss"], means

        def accumulate(total: Parameters, micro: Batch) -> tuple[Parameters, Means]:
            gradient, means = jax.grad(mean_loss, has_aux=True)(free, micro)
            return optax.tree.add(total, gradient), means

        free = trainable(parameters, config.frozen)
        micros = _micro_batches(batch, config.execution.micro_batch)
        total, means = jax.lax.scan(accumulate, optax.tree.zeros_like(free), micros)
        gradient = optax.tree.scale(1 / len(means["loss"]), total)
        # One message for the whole step. With check_vma off, each gradient is its device's own.
        flat, unravel = ravel_pytree((gradient, jax.tree.map(jnp.mean, means)))
        return unravel(jax.lax.pmean(flat, mesh.axis_names))

    whole, split = PartitionSpec(), PartitionSpec(mesh.axis_names)
    return jax.shard_map(
        on_device, mesh=mesh, in_specs=(whole, split, whole), out_specs=whole, check_vma=False
    )


def update_function(
    config: TrainerConfig,
) -> Callable[[State, Parameters, Means, Int[Array, ""]], tuple[State, Means]]:
    """Apply a gradient, unless it or the loss or the result is not finite."""
    optimizer = build_optimizer(config)

    def update(
        state: State, gradient: Parameters, means: Means, step: Array
    ) -> tuple[State, Means]:
        free = trainable(state.parameters, config.frozen)
        updates, optimizer_state = optimizer.update(gradient, state.optimizer, free)
        updates = staged(updates, config, step)
        stepped = State(state.parameters | optax.apply_updates(free, updates), optimizer_state)
        norm = optax.tree.norm(gradient)
        is_finite = jnp.isfinite(means["loss"] + norm + optax.tree.norm(updates))
        extras = {
            "gradient_norm": norm,
            "learning_rate": learning_rate(config)(step),
            "skipped": 1.0 - is_finite,
        }
        return optax.tree.where(is_finite, stepped, state), means | extras

    return update


class TrainStep:
    """Gradient and update compile apart, so a new context length leaves the optimiser alone."""

    def __init__(self, task: Task, config: TrainerConfig, mesh: Mesh) -> None:
        self._whole = NamedSharding(mesh, PartitionSpec())
        self._split = NamedSharding(mesh, PartitionSpec(mesh.axis_names))
        self._gradient = jax.jit(gradient_function(task, config, mesh))
        self._update = jax.jit(update_function(config), donate_argnums=0)

    def __call__(self, state: State, batch: Batch, step: int) -> tuple[State, Means]:
        return self._update(state, *self._gradient(state.parameters, batch, step), step)

    def compile(self, state: State, batch_shapes: Batch) -> None:
        """Do now the compiling that the first call would. Nothing runs on a device."""
        gradient = self._gradient.lower(state.parameters, placed(batch_shapes, self._split), 0)
        gradient.compile()
        self._update.lower(state, *placed(gradient.out_info, self._whole), 0).compile()


def evaluation_step(
    task: Task, config: TrainerConfig, mesh: Mesh
) -> Callable[[Parameters, Batch], Scores]:
    """Each example's scores, gathered onto every device."""

    def on_device(parameters: Parameters, batch: Batch) -> Scores:
        micros = _micro_batches(batch, config.execution.micro_batch)
        scores = jax.lax.map(lambda micro: task.evaluate(parameters, micro), micros)
        return jax.tree.map(lambda score: jax.lax.collapse(score, 0, 2), scores)

    whole, split = PartitionSpec(), PartitionSpec(mesh.axis_names)
    sharded = jax.shard_map(
        on_device, mesh=mesh, in_specs=(whole, split), out_specs=split, check_vma=False
    )
    return jax.jit(sharded, out_shardings=NamedSharding(mesh, whole))
