"""The training loop: resume, step, log, validate, save, and stop cleanly when told to."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial

import jax
import numpy as np
import orbax.checkpoint as ocp
from etils import epath
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from tqdm import tqdm

from experiments.training import checkpoints
from experiments.training.config import TrainerConfig
from experiments.training.step import State, evaluation_step, initial_state, train_step
from experiments.training.task import Task, grain_batches
from experiments.training.workdir import MetricsLog, check_config, describe_run
from proximal_jax.layers.parameters import Parameters

_MAX_SKIPS_IN_A_ROW = 25


def _validator(
    task: Task, config: TrainerConfig, mesh: Mesh
) -> Callable[[Parameters], dict[str, float]]:
    examples, evaluate = task.validation_set(mesh), evaluation_step(task, config, mesh)
    batch_at = grain_batches(examples, config.batch_size, mesh)

    def validate(parameters: Parameters) -> dict[str, float]:
        batches = range(math.ceil(len(examples) / config.batch_size))
        scores = [jax.device_get(evaluate(parameters, batch_at(index))) for index in batches]
        # The last batch is filled up by starting over; those repeats do not count.
        return jax.tree.map(lambda *x: float(np.concatenate(x)[: len(examples)].mean()), *scores)

    return validate


@contextmanager
def _stop_requests(manager: ocp.CheckpointManager) -> Iterator[Callable[[int], bool]]:
    """Whether SIGTERM has arrived. In a cluster, JAX picks one step for all hosts to stop at."""
    if jax.distributed.is_initialized():
        yield manager.reached_preemption
        return
    requested = threading.Event()
    previous = signal.signal(signal.SIGTERM, lambda *_: requested.set())
    try:
        yield lambda _: requested.is_set()
    finally:
        signal.signal(signal.SIGTERM, previous)


def _latest_step(workdir: epath.Path) -> int:
    if not (workdir / "checkpoints").exists():
        return 0
    with checkpoints.open_checkpoints(workdir, read_only=True) as manager:
        return manager.latest_step() or 0


def _starting_state(
    task: Task, config: TrainerConfig, mesh: Mesh, workdir: epath.Path, start: int
) -> State:
    everywhere, build = NamedSharding(mesh, PartitionSpec()), partial(initial_state, config=config)
    if not start:
        parameters = jax.device_get(task.init(jax.random.key(config.seed)))
        return jax.jit(build, out_shardings=everywhere)(parameters)
    shapes = jax.eval_shape(build, task.abstract_parameters())
    with checkpoints.open_checkpoints(workdir, read_only=True) as manager:
        return State(**checkpoints.restore(manager, start, everywhere, **shapes._asdict()))


def train(
    task: Task, config: TrainerConfig, mesh: Mesh, workdir: epath.Path, stop_at: int | None = None
) -> tuple[int, State]:
    """Run from the workdir's latest checkpoint to the end, or to step `stop_at`."""
    if config.batch_size % mesh.size:
        raise ValueError(
            f"batch_size={config.batch_size} cannot be split evenly over {mesh.size} devices. "
            f"Use a multiple of {mesh.size}, such as "
            f"{(config.batch_size // mesh.size + 1) * mesh.size}."
        )
    check_config(workdir, config)
    step, last = (
        _latest_step(workdir),
        min(config.steps, config.steps if stop_at is None else stop_at),
    )
    # Nothing is written until the state exists, so a mistaken start leaves no config to clash with.
    state = _starting_state(task, config, mesh, workdir, step)
    if step >= last:
        return step, state
    is_leader, every = jax.process_index() == 0, config.execution
    multihost_utils.sync_global_devices("workdir checked")
    if is_leader:
        describe_run(workdir, config)

    with ExitStack() as stack:
        manager = stack.enter_context(checkpoints.open_checkpoints(workdir))
        must_stop = stack.enter_context(_stop_requests(manager))
        log = stack.enter_context(closing(MetricsLog(workdir, step))) if is_leader else None
        bar = stack.enter_context(tqdm(initial=step, total=config.steps, disable=not is_leader))
        advance, batch_at = train_step(task, config, mesh), task.batches(mesh)
        validate = _validator(task, config, mesh)
        batch, recent, since, skips, stopping = batch_at(step), [], time.perf_counter(), 0, False

        while step < last and not stopping:
            state, means = advance(state, batch, step)
            step += 1
            if step < last:
                batch = batch_at(step)  # Queued behind the step, so the devices never wait.
            recent.append(jax.device_get(means))
            skips = skips + 1 if recent[-1]["skipped"] else 0
            if skips == _MAX_SKIPS_IN_A_ROW:
                raise FloatingPointError(
                    f"Steps {step - skips + 1} to {step} were all non-finite, and were skipped."
                )
            bar.update()
            stopping = must_stop(step)
            is_due = step % every.checkpoint_every == 0 or step == config.steps

            if step % every.log_every == 0 or step == last or stopping:
                values = jax.tree.map(lambda *x: float(np.mean(x)), *recent)
                values["seconds_per_step"] = (time.perf_counter() - since) / len(recent)
                recent, since = [], time.perf_counter()
                bar.set_postfix(loss=values["loss"], refresh=False)
                if log:
                    log.write(step, "train", values)
            if is_due and not stopping:
                scores = validate(state.parameters)
                if log:
                    log.write(step, "validation", scores)
                selection = scores[task.selection_metric]
                ranked = scores | {"selection": selection} if math.isfinite(selection) else None
                checkpoints.save(manager, step, state, ranked)
            elif stopping or step == last:
                checkpoints.save(manager, step, state, None)
    return step, state
