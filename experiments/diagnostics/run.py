"""From a run's folder to its plots."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
from etils import epath

from experiments.configuration import read_config
from experiments.diagnostics import curves, posteriors
from experiments.diagnostics.canvas import save_figures
from experiments.pretraining.config import PretrainingConfig
from experiments.training.workdir import CONFIG_FILE, arrays_path, read_metrics, resolve


def _logs(workdir: epath.Path) -> dict[str, pd.DataFrame]:
    splits: dict[str, list[dict]] = {}
    for record in read_metrics(workdir):
        splits.setdefault(record.pop("split"), []).append(record)
    return {
        name: pd.DataFrame(rows).set_index("step").astype(float) for name, rows in splits.items()
    }


def _snapshot(workdir: epath.Path, step: int) -> posteriors.Snapshot:
    content = arrays_path(workdir, "contraction", step).read_bytes()
    return posteriors.Snapshot(**np.load(io.BytesIO(content)))


def plot_run(workdir: str | Path, output: str | Path) -> list[Path]:
    """Write plots like the paper's figures C.1 to C.6, or C.1 alone before the first validation."""
    folder = resolve(str(workdir))
    logs = _logs(folder)
    if "train" not in logs or not (folder / CONFIG_FILE).exists():
        raise ValueError(f"{folder} holds no training run that has logged a step.")
    config = read_config(PretrainingConfig, str(folder / CONFIG_FILE))
    figures = {"c1-objective": curves.objective(logs["train"], config)}
    if "contraction" in logs:  # It is logged last.
        banks, widths = (logs["validation"], logs["prior"]), logs["contraction"]
        snapshots = {s: _snapshot(folder, s) for s in posteriors.spread_out(widths.index, 4)}
        figures |= {
            "c2-point-estimates": curves.point_estimates(*banks),
            "c3-distributions": curves.distributions(*banks),
            "c4-smoothing": posteriors.smoothing(snapshots[max(snapshots)]),
            "c5-contraction": posteriors.contraction(widths),
            "c6-evolution": posteriors.evolution(snapshots),
        }
    return save_figures(figures, Path(output))
