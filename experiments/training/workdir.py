"""A run's folder, local or in a bucket: who may write to it, and what run it holds."""

import json
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from importlib import metadata
from typing import Any

import filelock
import jax
from etils import epath
from jax.experimental import multihost_utils

from experiments.configuration import read_config, to_toml
from experiments.training.config import TrainerConfig

CONFIG_FILE, METRICS_FILE = "config.toml", "metrics.jsonl"
_HEADER = "# The settings of the run in this folder, written by its trainer.\n"
_PACKAGES = ("proximal-jax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "grain", "numpy")


def is_bucket(path: str | epath.Path) -> bool:
    return "://" in str(path)


def resolve(workdir: str) -> epath.Path:
    return epath.Path(workdir) if is_bucket(workdir) else epath.Path(workdir).expanduser().resolve()


def config_of_run(workdir: epath.Path) -> str:
    if not (workdir / CONFIG_FILE).exists() or not (workdir / "checkpoints").exists():
        raise ValueError(f"{workdir} holds no training run.")
    return str(workdir / CONFIG_FILE)


def write_whole(path: epath.Path, content: bytes) -> None:
    partial = path.with_name(f"{path.name}.partial")
    partial.write_bytes(content)
    partial.replace(path)


def arrays_path(workdir: epath.Path, split: str, step: int) -> epath.Path:
    return workdir / "arrays" / f"{split}-{step}.npz"


def read_metrics(workdir: epath.Path) -> list[dict[str, Any]]:
    path = workdir / METRICS_FILE
    # The last piece is empty, or a line that was cut short.
    return [*map(json.loads, path.read_text().split("\n")[:-1])] if path.exists() else []


def _differences(old: dict[str, Any], new: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in new.items():
        if isinstance(value, dict):
            yield from _differences(old[name], value, f"{prefix}{name}.")
        elif value != old[name]:
            yield f"{prefix}{name} was {old[name]!r} and is now {value!r}"


@contextmanager
def exclusive_use(workdir: epath.Path) -> Iterator[None]:
    """Two runs in one folder would delete each other's checkpoints. A bucket cannot be locked."""
    with ExitStack() as stack:
        if jax.process_index() == 0 and not is_bucket(workdir):
            workdir.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(filelock.FileLock(workdir / ".lock", blocking=False))
            except filelock.Timeout as error:
                raise ValueError(f"Another run is using {workdir} right now.") from error
        yield


def check_config(workdir: epath.Path, config: TrainerConfig, *, is_resuming: bool) -> None:
    """Refuse to continue a run as another experiment, or to overwrite somebody else's files."""
    path = workdir / CONFIG_FILE
    is_ours = path.exists() and path.read_text().startswith(_HEADER)
    if not is_ours and (is_resuming or path.exists() or (workdir / METRICS_FILE).exists()):
        raise ValueError(f"{workdir} holds files that no run of ours wrote. Use another --workdir.")
    if is_resuming:
        old, new = asdict(read_config(type(config), str(path))), asdict(config)
        del new["execution"]
        if changes := [*_differences(old, new)]:
            raise ValueError(
                f"{workdir} holds a run with another config: {'; '.join(changes)}. "
                "Restore those settings, or use another --workdir."
            )


def describe_run(workdir: epath.Path, config: TrainerConfig) -> None:
    """Record the config and the versions, and make sure that every host sees this same folder."""
    multihost_utils.sync_global_devices("workdir checked")
    if jax.process_index() == 0:
        workdir.mkdir(parents=True, exist_ok=True)
        write_whole(workdir / CONFIG_FILE, (_HEADER + to_toml(config)).encode())
        versions = {name: metadata.version(name) for name in _PACKAGES}
        versions["python"] = platform.python_version()
        versions["devices"] = f"{jax.device_count()} x {jax.devices()[0].device_kind}"
        write_whole(workdir / "versions.json", json.dumps(versions, indent=2).encode())
    multihost_utils.sync_global_devices("workdir described")
    if not multihost_utils.process_allgather((workdir / CONFIG_FILE).exists()).all():
        raise ValueError(f"Not every host sees {workdir}. Use a shared disk or a bucket.")
