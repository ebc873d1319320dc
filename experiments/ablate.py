"""Train variants of a config on the same seeds, and compare them on the same frozen episodes."""

import sys
from dataclasses import replace

import jax
import numpy as np
import tyro

from experiments import command
from experiments.ablations.comparison import Results, compare
from experiments.ablations.variants import named_configs
from experiments.configuration import read_config
from experiments.diagnostics.tables import markdown
from experiments.pretraining.banks import mechanism_bank
from experiments.pretraining.config import PretrainingConfig
from experiments.pretraining.scores import episode_scores
from experiments.pretraining.task import PretrainingTask
from experiments.training.devices import Accelerator, Cluster, start_devices
from experiments.training.loop import train
from experiments.training.validation import scorer
from experiments.training.workdir import resolve, write_whole
from proximal_jax.compilation import private_cache


def ablate(
    variants: tuple[str, ...],
    base: str = "small",
    seeds: tuple[int, ...] = (0, 1, 2),
    episodes: int = 480,
    workdir: str = "runs/ablation",
    accelerator: Accelerator = "cpu",
    cluster: Cluster = Cluster(),  # noqa: B008
) -> None:
    """Compare variants of a config with it. The same command resumes.

    Args:
        variants: Names from experiments/configs/ablations, or TOML files of changed settings.
        base: A config of experiments.train.
        seeds: Each variant is trained once on each.
        episodes: How many episodes of the validation mechanisms the last weights are scored on.
        workdir: A folder or bucket for the runs and for table.md.
    """
    config = read_config(PretrainingConfig, base)
    if not seeds or len(set(seeds)) < len(seeds):
        raise ValueError(f"Give one or more different seeds, got {seeds}.")
    runs = {
        name: [replace(variant, seed=seed) for seed in seeds]
        for name, variant in named_configs(config, variants).items()
    }
    bank = mechanism_bank(replace(config, mechanisms=replace(config.mechanisms, episodes=episodes)))
    jax.config.update("jax_disable_most_optimizations", config.execution.quick_compile)
    mesh, root = start_devices(accelerator, cluster), resolve(workdir)

    results: Results = {}
    with private_cache():
        for name, configs in runs.items():
            score, scores = scorer(PretrainingTask(configs[0]), configs[0], mesh), []
            for run in configs:
                folder = root / name / f"seed-{run.seed}"
                print(f"{name}, seed {run.seed}", file=sys.stderr)
                step, state = train(PretrainingTask(run), run, mesh, folder)
                if step < run.steps:
                    print(f"Stopped at step {step} in {folder}. Run the command again to go on.")
                    return
                scores.append(episode_scores(score(state.parameters, bank)))
            results[name] = jax.tree.map(lambda *by_seed: np.stack(by_seed), *scores)

    if jax.process_index() == 0:
        caption = f"Base `{base}`, seeds {', '.join(map(str, seeds))}, {episodes} episodes."
        table = f"{caption}\n\n{markdown('Variant', compare(results))}\n"
        write_whole(root / "table.md", table.encode())
        print(table, end="")


if __name__ == "__main__":
    command.run(lambda: tyro.cli(ablate))
