"""The options that start the training of any network."""

from dataclasses import dataclass

import jax

from experiments.training.config import TrainerConfig
from experiments.training.devices import Accelerator, Cluster, start_devices
from experiments.training.loop import train
from experiments.training.task import Task
from experiments.training.workdir import resolve
from proximal_jax.compilation import private_cache


@dataclass(frozen=True)
class Launch:
    accelerator: Accelerator = "cpu"
    workdir: str | None = None
    """A folder or bucket for checkpoints and metrics. By default, runs/NAME_OF_CONFIG."""
    stop_at: int | None = None
    """Save and stop at this step, leaving the schedules as they are."""
    cluster: Cluster = Cluster()

    def run(self, task: Task, config: TrainerConfig, name: str) -> None:
        jax.config.update("jax_disable_most_optimizations", config.execution.quick_compile)
        mesh = start_devices(self.accelerator, self.cluster)
        workdir = resolve(self.workdir or f"runs/{name}")
        with private_cache():
            step, _ = train(task, config, mesh, workdir, self.stop_at)
        print(f"Step {step} of {config.steps} is saved in {workdir}.")
