"""Measure how often the gates refuse tables that they should, and tables that they should not."""

import numpy as np
import tyro

from experiments import command
from experiments.designs.unanswerable import SHOULD_ANSWER, SHOULD_REFUSE, gate_roles
from proximal_jax import Refusal
from proximal_jax.analysis.estimator import admit
from proximal_jax.analysis.gated import check_support
from proximal_jax.study.study import build_study


def _is_refused(name: str, seed: int, n_rows: int) -> bool:
    study = build_study(None, **gate_roles(name, seed, n_rows))
    try:
        check_support(study, admit(study, "default"))
    except Refusal:
        return True
    return False


def refusals(
    sizes: tuple[int, ...] = (128, 512, 2048), tables: int = 200, first_seed: int = 1000
) -> None:
    """Print the share of simulated tables that the gates refuse.

    Args:
        sizes: Numbers of rows.
        tables: Of each kind and size.
        first_seed: Seeds from 1000 are for reporting. Develop on lower ones.
    """
    print("| Table | Should be |", " | ".join(f"{size:,} rows" for size in sizes), "|")
    print("|---" * (2 + len(sizes)) + "|")
    seeds = range(first_seed, first_seed + tables)
    for verdict, names in (("refused", SHOULD_REFUSE), ("answered", SHOULD_ANSWER)):
        for name in names:
            rates = (np.mean([_is_refused(name, seed, size) for seed in seeds]) for size in sizes)
            print(
                f"| {name.capitalize()} | {verdict} |",
                " | ".join(f"{r:.0%}" for r in rates),
                "|",
                flush=True,
            )


if __name__ == "__main__":
    command.run(lambda: tyro.cli(refusals))
