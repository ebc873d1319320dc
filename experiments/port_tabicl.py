"""Turn the TabICLv2 regressor into starting weights for ProximalFM."""

from collections import defaultdict
from pathlib import Path

import jax
import tyro

from baselines.tabicl import FILE_NAME, read_checkpoint
from experiments import command
from experiments.configuration import read_config
from experiments.pretraining.config import PretrainingConfig
from proximal_jax.network.tabicl import as_proximal
from proximal_jax.weights.store import Card, save_weights


def port(
    checkpoint: Path | None = None,
    output: Path = Path("tabicl.safetensors"),
    config: str = "paper",
    verbose: bool = False,
) -> None:
    """Turn the TabICLv2 regressor into a weights file for `experiments.train --init`.

    Args:
        checkpoint: A local .ckpt. By default, the released one is fetched from Hugging Face.
        output: The file to write.
        config: The run that will start from it.
        verbose: Name the copied tensors too.
    """
    if checkpoint and output.resolve() == checkpoint.resolve():
        raise ValueError(f"--output {output} would overwrite the checkpoint.")
    run = read_config(PretrainingConfig, config)
    ported = as_proximal(read_checkpoint(checkpoint), run.network)
    origin = {"ported_from": checkpoint.name if checkpoint else FILE_NAME, "episodes": 0}
    save_weights(output, ported.parameters, Card(run.network, run.capacity, origin))

    by_action = defaultdict(list)
    for name, action in ported.actions.items():
        by_action[action].append(name)
    for action, names in by_action.items():
        size = sum(ported.parameters[name].size for name in names)
        print(f"{action}: {len(names)} tensors, {size:,} parameters")
        if verbose or action != "copied":
            print(*(f"  {name}" for name in names), sep="\n")
    print(f"Wrote {output}.")


if __name__ == "__main__":
    jax.config.update("jax_platforms", "cpu")  # A live run may hold the accelerator.
    command.run(lambda: tyro.cli(port))
