"""Pretrain ProximalFM on episodes drawn on its own devices. The same command resumes a run."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from experiments import command
from experiments.configuration import read_config
from experiments.pretraining.config import PretrainingConfig
from experiments.pretraining.task import PretrainingTask
from experiments.training.launch import Launch


@dataclass(frozen=True)
class PretrainingLaunch(Launch):
    config: str | None = None
    """smoke, compact, full, paper, paper_long or a TOML file. By default, paper with
    --init tabicl, and otherwise compact on a CPU and full elsewhere."""

    @property
    def source(self) -> str:
        return self.config or ("compact" if self.accelerator == "cpu" else "full")


@dataclass(frozen=True)
class Arguments:
    launch: Annotated[PretrainingLaunch, tyro.conf.arg(name="")]
    run: Annotated[PretrainingConfig, tyro.conf.arg(name="")]


def parse(arguments: list[str]) -> Arguments:
    """Read the config that the options name, then let the other options override it."""
    launch, _ = tyro.cli(
        PretrainingLaunch, args=arguments, return_unknown_args=True, add_help=False
    )
    default = Arguments(launch, read_config(PretrainingConfig, launch.source))
    parsed = tyro.cli(Arguments, args=arguments, default=default, description=__doc__)
    if parsed.run.starts_from_tabicl and launch.config is None:
        return parse([*arguments, "--config", "paper"])
    return parsed


def main() -> None:
    arguments = parse(sys.argv[1:])
    launch, config = arguments.launch, arguments.run
    launch.run(PretrainingTask(config), config, Path(launch.source).stem)


if __name__ == "__main__":
    command.run(main)
