"""A run's folder, local or in a bucket: its config, versions and metrics."""

import json
import platform
from collections.abc import Iterator
from dataclasses import asdict
from importlib import metadata
from typing import Any

import jax
from etils import epath
from tensorboardX import SummaryWriter

from experiments.configuration import read_config, to_toml
from experiments.training.config import TrainerConfig

CONFIG_FILE = "config.toml"
_PACKAGES = ("proximal-jax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "grain", "numpy")


def resolve(workdir: str) -> epath.Path:
    return epath.Path(workdir) if "://" in workdir else epath.Path(workdir).expanduser().resolve()


def _replace(path: epath.Path, text: str) -> None:
    partial = path.with_name(f"{path.name}.partial")
    partial.write_text(text)
    partial.replace(path)


def _differences(old: dict[str, Any], new: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in new.items():
        if isinstance(value, dict):
            yield from _differences(old[name], value, f"{prefix}{name}.")
        elif value != old[name]:
            yield f"{prefix}{name} was {old[name]!r} and is now {value!r}"


def check_config(workdir: epath.Path, config: TrainerConfig) -> None:
    """Refuse to continue a run as another experiment, or to take over somebody else's folder."""
    if not (workdir / CONFIG_FILE).exists():
        if (workdir / "checkpoints").exists() or (workdir / "metrics.jsonl").exists():
            raise ValueError(
                f"{workdir} holds results but no {CONFIG_FILE}. Use another --workdir."
            )
        return
    old, new = asdict(read_config(type(config), str(workdir / CONFIG_FILE))), asdict(config)
    del new["execution"]
    if changes := [*_differences(old, new)]:
        raise ValueError(
            f"{workdir} holds a run with another config: {'; '.join(changes)}. "
            "Restore those settings, or use another --workdir."
        )


def describe_run(workdir: epath.Path, config: TrainerConfig) -> None:
    workdir.mkdir(parents=True, exist_ok=True)
    _replace(workdir / CONFIG_FILE, to_toml(config))
    versions = {name: metadata.version(name) for name in _PACKAGES}
    versions["python"] = platform.python_version()
    versions["devices"] = f"{jax.device_count()} x {jax.devices()[0].device_kind}"
    _replace(workdir / "versions.json", json.dumps(versions, indent=2))


class MetricsLog:
    """JSON lines and TensorBoard events. Records past the step being resumed are dropped."""

    def __init__(self, workdir: epath.Path, start: int) -> None:
        self._path = workdir / "metrics.jsonl"
        # The last piece is empty, or a line that was cut short.
        lines = self._path.read_text().split("\n")[:-1] if self._path.exists() else []
        _replace(self._path, "".join(f"{x}\n" for x in lines if json.loads(x)["step"] <= start))
        self._board = SummaryWriter(str(workdir / "tensorboard"), purge_step=start + 1)

    def write(self, step: int, split: str, values: dict[str, float]) -> None:
        # JSON has no NaN or infinity.
        finite = {name: x if abs(x) < float("inf") else None for name, x in values.items()}
        with self._path.open("a") as file:
            file.write(json.dumps({"step": step, "split": split, **finite}) + "\n")
        for name, value in values.items():
            self._board.add_scalar(f"{split}/{name}", value, step)

    def close(self) -> None:
        self._board.close()
