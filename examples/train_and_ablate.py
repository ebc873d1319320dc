"""Train a network with and without one term of its loss, compare the two, and estimate with one.

    python examples/train_and_ablate.py [FOLDER]

The `smoke` config takes 20 steps, so this shows the commands and its numbers mean nothing. For
real ones use `small`, more seeds and more episodes.
"""

import subprocess
import sys
from pathlib import Path

from proximal_jax import ProximalFM, read_table
from proximal_jax.data import CASES


def experiment(command: str, *options: str | Path) -> None:
    subprocess.run([sys.executable, "-m", f"experiments.{command}", *options], check=True)


folder = Path(sys.argv[1] if len(sys.argv) > 1 else "runs/example")
design = ["--base", "smoke", "--variants", "no_mean_penalty", "--seeds", "0", "--episodes", "12"]
experiment("ablate", *design, "--workdir", folder)

# Each run is what `python -m experiments.train --config smoke --seed 0` would leave.
run = folder / "base" / "seed-0"
experiment("export", "--workdir", run)

model = ProximalFM(checkpoint=run / "weights.safetensors").fit(
    read_table(CASES.parent / "demo.csv").head(64),
    treatment="therapy",
    outcome="recovery",
    treatment_proxies=["referral_urgency", "carer_concern"],
    outcome_proxies=["grip_strength", "walking_speed"],
    covariates=["age", "sex"],
)
print(f"Average effect, by the new weights: {model.ate().estimate:.2f}")
