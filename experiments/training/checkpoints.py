"""Orbax checkpoints: asynchronous, atomic, and keeping the latest and the best."""

import math
from typing import Any, Literal

import jax
import orbax.checkpoint as ocp
from etils import epath
from jax.sharding import Sharding, SingleDeviceSharding
from jaxtyping import PyTree

from experiments.training.step import State, placed
from proximal_jax.layers.parameters import Parameters


def _score(metrics: dict[str, float]) -> float:
    return metrics["selection"]


def open_checkpoints(workdir: epath.Path, *, read_only: bool = False) -> ocp.CheckpointManager:
    policies = ocp.checkpoint_managers
    best = policies.BestN(
        get_metric_fn=_score, reverse=True, n=1, keep_checkpoints_without_metrics=False
    )
    options = ocp.CheckpointManagerOptions(
        best_fn=_score,
        best_mode="min",
        preservation_policy=policies.AnyPreservationPolicy([policies.LatestN(1), best]),
        cleanup_tmp_directories=not read_only,
        create=not read_only,
    )
    return ocp.CheckpointManager(workdir / "checkpoints", options=options)


def save(
    manager: ocp.CheckpointManager,
    step: int,
    state: State,
    scores: dict[str, float] | None = None,
    selection: float = math.nan,
) -> None:
    """The checkpoint with the lowest finite `selection` is kept as the best."""
    metrics = (scores or {}) | {"selection": selection} if math.isfinite(selection) else None
    items = {name: ocp.args.StandardSave(item) for name, item in state._asdict().items()}
    manager.save(step, args=ocp.args.Composite(**items), metrics=metrics, force=True)


def restore(
    manager: ocp.CheckpointManager, step: int, sharding: Sharding, **shapes: PyTree[Any]
) -> dict[str, PyTree[Any]]:
    """Read the named parts of a `State` onto today's devices, whichever ones wrote them."""
    items = {name: ocp.args.StandardRestore(placed(x, sharding)) for name, x in shapes.items()}
    return dict(manager.restore(step, args=ocp.args.Composite(**items)))


def trained_parameters(
    workdir: epath.Path, shapes: Parameters, checkpoint: Literal["best", "latest"]
) -> tuple[int, Parameters, dict[str, float] | None]:
    """A checkpoint's step, its parameters and its validation scores."""
    with open_checkpoints(workdir, read_only=True) as manager:
        step = manager.best_step() if checkpoint == "best" else manager.latest_step()
        if step is None:
            hint = " Try --checkpoint latest." if manager.latest_step() else ""
            raise ValueError(f"{workdir} has no {checkpoint} checkpoint yet.{hint}")
        here = SingleDeviceSharding(jax.local_devices()[0])
        parameters = restore(manager, step, here, parameters=shapes)["parameters"]
        return step, parameters, manager.metrics(step)
