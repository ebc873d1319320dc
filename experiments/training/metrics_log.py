"""Metrics as JSON lines and for TensorBoard. Arrays go to files of their own."""

import io
import json
import math

import jax
import numpy as np
from etils import epath
from tensorboardX import SummaryWriter

from experiments.training.task import Summary
from experiments.training.workdir import (
    METRICS_FILE,
    arrays_path,
    is_bucket,
    read_metrics,
    write_whole,
)


def numbers_in(summary: Summary) -> dict[str, float]:
    return {name: float(value) for name, value in summary.items() if np.ndim(value) == 0}


class MetricsLog:
    """Only the first process writes. Records past the step being resumed are dropped."""

    def __init__(self, workdir: epath.Path, start: int) -> None:
        self._path, self._board = workdir / METRICS_FILE, None
        if jax.process_index() == 0:
            kept = [record for record in read_metrics(workdir) if record["step"] <= start]
            self._lines = [f"{json.dumps(record)}\n" for record in kept]
            write_whole(self._path, "".join(self._lines).encode())
            self._board = SummaryWriter(str(workdir / "tensorboard"), purge_step=start + 1)

    def write(self, step: int, split: str, summary: Summary) -> None:
        if self._board is None:
            return
        values = numbers_in(summary)
        if arrays := {name: summary[name] for name in summary.keys() - values.keys()}:
            path, content = arrays_path(self._path.parent, split, step), io.BytesIO()
            np.savez_compressed(content, **arrays)
            path.parent.mkdir(exist_ok=True)
            write_whole(path, content.getvalue())
        # JSON has no NaN or infinity.
        finite = {name: x if math.isfinite(x) else None for name, x in values.items()}
        self._lines.append(json.dumps({"step": step, "split": split, **finite}) + "\n")
        if is_bucket(self._path):  # An object in a bucket cannot be appended to.
            self._path.write_text("".join(self._lines))
        else:
            with self._path.open("a") as file:
                file.write(self._lines[-1])
        for name, value in finite.items():
            if value is not None:
                self._board.add_scalar(f"{split}/{name}", value, step)

    def close(self) -> None:
        if self._board is not None:
            self._board.close()
