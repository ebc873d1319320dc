"""Metrics as JSON lines and for TensorBoard."""

import json
import math

import jax
from etils import epath
from tensorboardX import SummaryWriter

from experiments.training.workdir import METRICS_FILE, is_bucket, write_whole


class MetricsLog:
    """Only the first process writes. Records past the step being resumed are dropped."""

    def __init__(self, workdir: epath.Path, start: int) -> None:
        self._path, self._board = workdir / METRICS_FILE, None
        if jax.process_index() == 0:
            # The last piece is empty, or a line that was cut short.
            lines = self._path.read_text().split("\n")[:-1] if self._path.exists() else []
            self._lines = [f"{line}\n" for line in lines if json.loads(line)["step"] <= start]
            write_whole(self._path, "".join(self._lines))
            self._board = SummaryWriter(str(workdir / "tensorboard"), purge_step=start + 1)

    def write(self, step: int, split: str, values: dict[str, float]) -> None:
        if self._board is None:
            return
        # JSON has no NaN or infinity.
        finite = {name: x if math.isfinite(x) else None for name, x in values.items()}
        self._lines.append(json.dumps({"step": step, "split": split, **finite}) + "\n")
        if is_bucket(self._path):  # An object in a bucket cannot be appended to.
            self._path.write_text("".join(self._lines))
        else:
            with self._path.open("a") as file:
                file.write(self._lines[-1])
        for name, value in values.items():
            self._board.add_scalar(f"{split}/{name}", value, step)

    def close(self) -> None:
        if self._board is not None:
            self._board.close()
