"""Score methods on one of the paper's experiments, and write its tables and plots.

The same command resumes a run, and adds methods, sizes or replicates to its folder.
"""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from experiments import command, diagnostics
from experiments.configuration import read_config
from experiments.evaluation import runner
from experiments.evaluation.config import EXPERIMENTS, EvaluationConfig
from experiments.evaluation.designs import build_design
from experiments.evaluation.report import write_report
from experiments.evaluation.scoring import build


@dataclass(frozen=True)
class Launch:
    config: str = "d4"
    """d2, d2_long, calibration, calibration_prior, d4, published, validation, held_out, prefixes,
    or a TOML file."""
    results: Path | None = None
    """The folder for scores, tables and plots. By default, runs/evaluation/CONFIG-SEEDS."""
    shard: int = 0
    shards: int = 1
    """Run only every so many episodes, starting from --shard."""
    merge: tuple[Path, ...] = ()
    """Other results folders to copy in first."""
    redo: tuple[str, ...] = ()
    """First delete these methods' results, at every size and in every cell."""
    fit: bool = True
    report: bool = True
    run: str | None = None
    """Instead, plot the training curves of this workdir into --results, or else into its plots/."""


@dataclass(frozen=True)
class Arguments:
    launch: Annotated[Launch, tyro.conf.arg(name="")]
    experiment: Annotated[EvaluationConfig, tyro.conf.arg(name="")]


def parse(arguments: list[str]) -> Arguments:
    """Read the config that the options name, then let the other options override it."""
    launch, _ = tyro.cli(Launch, args=arguments, return_unknown_args=True, add_help=False)
    default = Arguments(launch, read_config(EvaluationConfig, launch.config, EXPERIMENTS))
    return tyro.cli(Arguments, args=arguments, default=default, description=__doc__)


def evaluate(launch: Launch, config: EvaluationConfig) -> None:
    design = build_design(config)
    episodes = runner.plan(config, design, launch.shard, launch.shards)
    if launch.fit and (idle := [name for name in launch.redo if name not in config.selected]):
        raise ValueError(f"--redo would delete {', '.join(idle)}, which --select leaves out.")
    if launch.redo and (launch.shards > 1 or launch.merge):
        raise ValueError(
            "--redo deletes every episode of a method. Run it without --shards or --merge."
        )
    for method in config.selected.values():
        build(method)
    folder = launch.results or Path(f"runs/evaluation/{Path(launch.config).stem}-{config.seeds}")
    store = runner.open_store(folder, config, design)
    for name in launch.redo:
        store.forget(name)
    for other in launch.merge:
        store.merge(other)
    if launch.fit:
        runner.run(config, design, store, episodes)
    if launch.report:
        print(write_report(store, config, design))
    print(f"The results are in {folder}.", file=sys.stderr)


def main(options: list[str]) -> None:
    arguments = parse(options)
    launch = arguments.launch
    if launch.run is None:
        evaluate(launch, arguments.experiment)
    else:
        output = launch.results or Path(launch.run) / "plots"
        diagnostics.plot_run(launch.run, output)
        print(f"The plots are in {output}.", file=sys.stderr)


if __name__ == "__main__":
    command.run(lambda: main(sys.argv[1:]))
