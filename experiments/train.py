"""Pretrain ProximalFM on episodes drawn on its own devices. The same command resumes a run."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import jax
import tyro

from experiments import command
from experiments.configuration import read_config
from experiments.pretraining.config import PretrainingConfig
from experiments.pretraining.task import PretrainingTask
from experiments.training.devices import Accelerator, Cluster, start_devices
from experiments.training.loop import train
from experiments.training.workdir import resolve
from proximal_jax.compilation import private_cache


@dataclass(frozen=True)
class Launch:
    accelerator: Accelerator = "cpu"
    config: str | None = None
    """smoke, compact, full, paper, paper_long or a TOML file. By default, paper with
    --init tabicl, and otherwise compact on a CPU and full elsewhere."""
    workdir: str | None = None
    """A folder or bucket for checkpoints and metrics. By default, runs/NAME_OF_CONFIG."""
    stop_at: int | None = None
    """Save and stop at this step, leaving the schedules as they are."""
    cluster: Cluster = Cluster()

    @property
    def source(self) -> str:
        return self.config or ("compact" if self.accelerator == "cpu" else "full")


@dataclass(frozen=True)
class Arguments:
    launch: Annotated[Launch, tyro.conf.arg(name="")]
    run: Annotated[PretrainingConfig, tyro.conf.arg(name="")]


def parse(arguments: list[str]) -> Arguments:
    """Read the config that the options name, then let the other options override it."""
    launch, _ = tyro.cli(Launch, args=arguments, return_unknown_args=True, add_help=False)
    default = Arguments(launch, read_config(PretrainingConfig, launch.source))
    parsed = tyro.cli(Arguments, args=arguments, default=default, description=__doc__)
    if parsed.run.starts_from_tabicl and launch.config is None:
        return parse([*arguments, "--config", "paper"])
    return parsed


def main() -> None:
    arguments = parse(sys.argv[1:])
    launch, config = arguments.launch, arguments.run
    jax.config.update("jax_disable_most_optimizations", config.execution.quick_compile)
    mesh = start_devices(launch.accelerator, launch.cluster)
    workdir = resolve(launch.workdir or f"runs/{Path(launch.source).stem}")
    with private_cache():
        step, _ = train(PretrainingTask(config), config, mesh, workdir, launch.stop_at)
    print(f"Step {step} of {config.steps} is saved in {workdir}.")


if __name__ == "__main__":
    command.run(main)
