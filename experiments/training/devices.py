"""Choosing the accelerator and joining other hosts. This comes before any other use of JAX."""

from dataclasses import dataclass
from typing import Literal

import jax
from jax.sharding import AxisType, Mesh

Accelerator = Literal["cpu", "gpu", "tpu"]
_PLATFORM_AND_EXTRA = {"cpu": "cpu", "gpu": "cuda", "tpu": "tpu"}


@dataclass(frozen=True)
class Cluster:
    """How several processes find each other. Leave it out for a single process."""

    detect: bool = False
    """Read the layout from SLURM, Open MPI or a Cloud TPU pod."""
    coordinator: str | None = None
    """HOST:PORT of process 0, which listens on that address only."""
    processes: int = 1
    process_id: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.process_id < self.processes:
            raise ValueError(
                f"process_id={self.process_id} must be below processes={self.processes}."
            )
        if self.processes > 1 and not self.coordinator:
            raise ValueError("Several processes need --cluster.coordinator HOST:PORT.")
        if self.detect and self.coordinator:
            raise ValueError("Give --cluster.detect or --cluster.coordinator, not both.")


def data_mesh(devices: list[jax.Device]) -> Mesh:
    return Mesh(devices, ("data",), axis_types=(AxisType.Auto,))


def start_devices(accelerator: Accelerator, cluster: Cluster) -> Mesh:
    """A mesh over every device of that kind. There is no falling back to the CPU."""
    platform = _PLATFORM_AND_EXTRA[accelerator]
    jax.config.update("jax_platforms", ",".join(dict.fromkeys([platform, "cpu"])))
    if cluster.detect:
        jax.distributed.initialize()
    elif cluster.coordinator:
        jax.distributed.initialize(
            cluster.coordinator,
            num_processes=cluster.processes,
            process_id=cluster.process_id,
            coordinator_bind_address=cluster.coordinator,
            cluster_detection_method="deactivate",
        )
    try:
        mesh = data_mesh(jax.devices(platform))
    except RuntimeError as error:
        raise ValueError(
            f"No {accelerator.upper()} is available to JAX. Install the extra with "
            f"`pip install '.[{platform}]'` and check the driver, or pass --accelerator cpu. "
            f"JAX said: {error}"
        ) from error
    if jax.process_count() > 1 and not jax.distributed.is_initialized():
        raise ValueError("These devices span several hosts. Pass --cluster.detect on each of them.")
    return mesh
