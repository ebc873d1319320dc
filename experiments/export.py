"""Turn a training run into one weights file, for `ProximalFM(checkpoint=...)` or `--init`."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Literal

import jax
import tyro

from experiments import command
from experiments.configuration import read_config
from experiments.pretraining.config import PretrainingConfig
from experiments.pretraining.task import PretrainingTask
from experiments.training.checkpoints import trained_parameters
from experiments.training.workdir import config_of_run, is_bucket, resolve
from proximal_jax.files import write_atomically
from proximal_jax.layers.parameters import parameters_of
from proximal_jax.network.model import abstract_network
from proximal_jax.weights.store import MANIFEST, SHIPPED, Card, save_weights


def export(
    workdir: str,
    output: Path | None = None,
    checkpoint: Literal["best", "latest"] = "best",
    ship: bool = False,
    read_out_only: bool = False,
) -> None:
    """Turn a training run into one weights file.

    Args:
        workdir: The run's folder or bucket.
        output: The file to write. By default, weights.safetensors in the workdir.
        checkpoint: 'best' has the lowest CRPS on the validation mechanisms.
        ship: Replace the package's own weights and their manifest, in place of `output`.
        read_out_only: Leave the transformer out, to measure what it adds.
    """
    folder = resolve(workdir)
    config = read_config(PretrainingConfig, config_of_run(folder))
    if is_bucket(workdir) and not (output or ship):
        raise ValueError("A run in a bucket needs a local --output.")
    network = config.network
    if read_out_only:
        if ship or not network.has_read_out:
            raise ValueError("--read-out-only needs a run with a read-out, and cannot be shipped.")
        network = replace(network, read_out=replace(network.read_out, attended_rows=0))
    shapes = PretrainingTask(config).abstract_parameters()
    step, parameters, scores = trained_parameters(folder, shapes, checkpoint)
    scores = None if read_out_only else scores

    summary = {"step": step, "episodes": step * config.batch_size, "validation": scores}
    card = Card(network, config.capacity, summary | {"config": asdict(config)})
    path = SHIPPED if ship else output or Path(folder) / "weights.safetensors"
    kept = {name: parameters[name] for name in parameters_of(abstract_network(network))}
    sha256 = save_weights(path, kept, card)
    if ship:
        manifest = {"file": path.name, "sha256": sha256, **summary}
        write_atomically(MANIFEST, f"{json.dumps(manifest, indent=2)}\n".encode())
    print(f"Wrote step {step} to {path} (SHA-256 {sha256}).")


if __name__ == "__main__":
    jax.config.update("jax_platforms", "cpu")  # A live run may hold the accelerator.
    command.run(lambda: tyro.cli(export))
