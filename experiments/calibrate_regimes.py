"""Set the evidence past which a regime query reports a split."""

import json
from pathlib import Path

import numpy as np
import tyro
from tqdm import trange

from experiments import command
from experiments.designs.worlds import world_case
from proximal_jax.contract.queries import RegimeQuery
from proximal_jax.experts.regime import best_split
from proximal_jax.files import write_atomically
from proximal_jax.router.regimes import SHIPPED
from proximal_jax.study.regime import build_regime_study


def _evidence(seed: int) -> float:
    (table, query, _), _ = world_case("calibration", "regime/smooth", seed)
    assert isinstance(query, RegimeQuery)
    study = build_regime_study(table, query)
    split = best_split(study.covariates, study.outcome, study.candidates, np.inf)
    return split.evidence if split else -np.inf


def calibrate(output: Path = SHIPPED, tables: int = 1000, false_splits: float = 0.07) -> None:
    """Fit the threshold on curved mechanisms with no split, which are the likeliest to show one.

    Args:
        output: The file to write. By default, the package's own.
        tables: How many tables of the calibration stream to use.
        false_splits: The share of such tables that may be reported as split.
    """
    if not 1 / max(tables, 1) < false_splits < 1:
        raise ValueError("--false-splits must lie between 1 / --tables and 1.")
    level = (1 - false_splits) * (1 + 1 / tables)
    critical = np.quantile([*map(_evidence, trange(tables))], level, method="higher")
    fitted = {
        "critical_evidence": round(critical, 2),
        "tables": tables,
        "false_splits": false_splits,
    }
    write_atomically(output, f"{json.dumps(fitted, indent=1)}\n".encode())
    print(f"Splits need evidence above {critical:.2f}.")


if __name__ == "__main__":
    command.run(lambda: tyro.cli(calibrate))
