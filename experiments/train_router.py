"""Train the router on banks of simulated questions. The same command resumes a run."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from experiments import command
from experiments.configuration import read_config
from experiments.routing.banks import FOLDER
from experiments.routing.config import CONFIGS, RouterTrainingConfig
from experiments.routing.task import RouterTask
from experiments.training.launch import Launch


@dataclass(frozen=True)
class RouterLaunch(Launch):
    config: str = "compact"
    """smoke, compact, paper, no_cells, no_testimony or a TOML file."""
    banks: Path = FOLDER
    """Where simulated examples are kept. Those that are missing are made first."""
    workers: int = 1
    """Processes that make them."""


@dataclass(frozen=True)
class Arguments:
    launch: Annotated[RouterLaunch, tyro.conf.arg(name="")]
    run: Annotated[RouterTrainingConfig, tyro.conf.arg(name="")]


def main(options: list[str]) -> None:
    launch, _ = tyro.cli(RouterLaunch, args=options, return_unknown_args=True, add_help=False)
    default = Arguments(launch, read_config(RouterTrainingConfig, launch.config, CONFIGS))
    config = tyro.cli(Arguments, args=options, default=default, description=__doc__).run
    task = RouterTask(config, launch.banks, launch.workers)
    launch.run(task, config, f"router_{Path(launch.config).stem}")


if __name__ == "__main__":
    command.run(lambda: main(sys.argv[1:]))
