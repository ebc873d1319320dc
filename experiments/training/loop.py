"""The training loop: resume, step, log, validate, save, and stop cleanly when told to."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

import jax
import numpy as np
import orbax.checkpoint as ocp
from etils import epath
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from tqdm import tqdm

from experiments.training import checkpoints
from experiments.training.config import TrainerConfig
from experiments.training.metrics_log import MetricsLog, numbers_in
from experiments.training.step import Means, State, TrainStep, initial_state
from experiments.training.task import Task
from experiments.training.validation import scorer
from experiments.training.workdir import check_config, describe_run, exclusive_use

_MAX_SKIPS_IN_A_ROW = 25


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


def _summary(records: list[Means], seconds: float) -> dict[str, float]:
    """Means over some steps. Skipped ones are counted, but kept out of the rest."""
    taken = [record for record in records if not record["skipped"]] or records
    return jax.tree.map(lambda *x: float(np.mean(x)), *taken) | {
        "skipped": float(sum(record["skipped"] for record in records)),
        "seconds_per_step": seconds / len(records),
    }


def _run(
    task: Task, config: TrainerConfig, mesh: Mesh, workdir: epath.Path, state: State, steps: range
) -> tuple[int, State]:
    every = config.execution
    with (
        checkpoints.open_checkpoints(workdir) as manager,
        _stop_requests(manager) as must_stop,
        closing(MetricsLog(workdir, steps.start)) as log,
        tqdm(initial=steps.start, total=config.steps, disable=jax.process_index() > 0) as bar,
    ):
        advance, batch_at = TrainStep(task, config, mesh), task.batches(mesh)
        with ThreadPoolExecutor(1) as pool:  # The step compiles while the samplers do.
            pool.submit(advance.compile, state, jax.eval_shape(partial(batch_at, steps.start)))
            banks, batch = task.banks(mesh), batch_at(steps.start)
        score = scorer(task, config, mesh)
        recent, seconds, skips = [], 0.0, 0
        for step in steps:
            began, done = time.perf_counter(), step + 1
            state, means = advance(state, batch, step)
            if done < steps.stop:
                batch = batch_at(done)  # Queued behind the step, so the devices never wait.
            recent.append(jax.device_get(means))
            seconds += time.perf_counter() - began
            bar.update()

            skips = skips + 1 if recent[-1]["skipped"] else 0
            if skips == _MAX_SKIPS_IN_A_ROW:
                raise FloatingPointError(
                    f"Steps {done - skips + 1} to {done} were all non-finite, and were skipped."
                )
            is_last = must_stop(done) or done == steps.stop
            if done % every.log_every == 0 or is_last:
                summary, recent, seconds = _summary(recent, seconds), [], 0.0
                bar.set_postfix(loss=summary["loss"], refresh=False)
                log.write(done, "train", summary)
            if done % every.checkpoint_every == 0 or done == config.steps:
                summaries = {
                    name: bank.summarise(score(state.parameters, bank.examples))
                    for name, bank in banks.items()
                }
                for name, summary in summaries.items():
                    log.write(done, name, summary)
                scores = numbers_in(summaries["validation"])
                checkpoints.save(manager, done, state, scores, scores[task.selection_metric])
            elif is_last:
                checkpoints.save(manager, done, state)
            if is_last:
                break
        manager.wait_until_finished()  # While a further SIGTERM is still harmless.
    return done, state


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
    with exclusive_use(workdir):
        start = _latest_step(workdir)
        check_config(workdir, config, is_resuming=start > 0)
        state = _starting_state(task, config, mesh, workdir, start)
        steps = range(start, config.steps if stop_at is None else min(stop_at, config.steps))
        if not steps:
            return start, state
        describe_run(workdir, config)
        return _run(task, config, mesh, workdir, state, steps)
