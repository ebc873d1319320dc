"""Turn a run of the router's trainer into one weights file."""

from dataclasses import asdict
from pathlib import Path
from typing import Literal

import jax
import tyro

from experiments import command
from experiments.configuration import read_config
from experiments.routing.config import RouterTrainingConfig
from experiments.routing.task import RouterTask
from experiments.training.checkpoints import trained_parameters
from experiments.training.workdir import config_of_run, resolve
from proximal_jax.router.learned.store import save_router


def export(workdir: str, output: Path, checkpoint: Literal["best", "latest"] = "best") -> None:
    """Turn a run of the router's trainer into one weights file.

    Args:
        workdir: The run's folder or bucket.
        output: The file to write. `experiments.calibrate_router --ship` makes it the package's.
        checkpoint: 'best' has the least error among those that keep to the constraints.
    """
    folder = resolve(workdir)
    config = read_config(RouterTrainingConfig, config_of_run(folder))
    shapes = RouterTask(config).abstract_parameters()
    step, parameters, scores = trained_parameters(folder, shapes, checkpoint)
    training = {"step": step, "validation": scores, "config": asdict(config)}
    sha256 = save_router(output, parameters, config.network, training)
    print(f"Wrote step {step} to {output} (SHA-256 {sha256}).")


if __name__ == "__main__":
    jax.config.update("jax_platforms", "cpu")  # A live run may hold the accelerator.
    command.run(lambda: tyro.cli(export))
