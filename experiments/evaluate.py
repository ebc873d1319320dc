"""Score the network and the linear baselines on the design of appendix D.4."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import tyro

from baselines import OLS, ProximalTwoStage
from experiments import command
from experiments.designs.proxy_information import proxy_information_case
from experiments.metrics import pehe
from proximal_jax import ProximalFM


def evaluate(
    checkpoint: Path | None = None,
    dimensions: tuple[int, ...] = (1, 3, 5),
    information: float = 0.5,
    rows: int = 512,
    replicates: int = 50,
    first_seed: int = 1000,
) -> None:
    """Print each method's mean PEHE, with its standard error, on the design of appendix D.4.

    Args:
        checkpoint: Weights to score in place of the shipped ones.
        dimensions: Columns in each of the four blocks.
        information: Share of the confounder's variance that the proxies explain.
        rows: Rows to fit on.
        replicates: Tables for each dimension.
        first_seed: Seeds from 1000 are for reporting. Develop on lower ones.
    """
    network = ProximalFM(checkpoint)
    methods = {
        "ProximalFM": network,
        "OLS, X only": OLS(),
        "OLS, X and proxies": OLS(use_proxies=True),
        "Proximal 2SLS": ProximalTwoStage(),
    }
    table: dict[str, list[str]] = defaultdict(list)
    for dimension in dimensions:
        scores = defaultdict(list)
        for seed in range(first_seed, first_seed + replicates):
            case = proxy_information_case(
                seed, dimension=dimension, information=information, n_rows=rows
            )
            for name, method in methods.items():
                scores[name].append(pehe(method.fit(**case.roles).predict(case.queries), case.cate))
            lower, upper = network.predict_interval(case.queries, level=0.9).T
            covered = (lower <= case.cate) & (case.cate <= upper)
            scores["Coverage of ProximalFM's 90% intervals"].append(covered.mean())
        for name, values in scores.items():
            table[name].append(
                f"{np.mean(values):.2f} ± {np.std(values) / np.sqrt(replicates):.2f}"
            )

    print("| Mean PEHE |", " | ".join(f"d = {dimension}" for dimension in dimensions), "|")
    print("|---" * (1 + len(dimensions)) + "|")
    for name, cells in table.items():
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    command.run(lambda: tyro.cli(evaluate))
