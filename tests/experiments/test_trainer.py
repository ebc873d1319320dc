"""The trainer on a task that is not ProximalFM: least squares, fed by Grain."""

import json
from dataclasses import dataclass, replace

import grain
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from etils import epath

from experiments.training import checkpoints, devices, metrics_log
from experiments.training.config import ExecutionConfig, OptimizerConfig, Stage, TrainerConfig
from experiments.training.loop import train
from experiments.training.step import gradient_function
from experiments.training.task import Bank, grain_batches
from experiments.training.workdir import exclusive_use

X = np.float32(np.random.default_rng(0).normal(size=(50, 3)))
Y = X @ np.float32([1, -2, 3])
CONFIG = TrainerConfig(
    steps=20,
    batch_size=8,
    optimizer=OptimizerConfig(learning_rate=0.3, warmup_steps=2),
    execution=ExecutionConfig(micro_batch=2, log_every=1, checkpoint_every=4),
)


@dataclass
class LeastSquares:
    poisoned_steps: tuple = ()
    validation_scale: float = 1.0
    selection_metric = "error"

    def abstract_parameters(self):
        return jax.eval_shape(self.init, jax.random.key(0))

    def init(self, key):
        return {"slope": jnp.zeros(3), "intercept": jnp.ones(())}

    def evaluate(self, parameters, batch):
        return {
            "error": (batch["x"] @ parameters["slope"] + parameters["intercept"] - batch["y"]) ** 2
        }

    def loss(self, parameters, batch, step):
        poison = jnp.where(jnp.isin(step, jnp.array(self.poisoned_steps)), jnp.nan, 1.0)
        return {"loss": poison * self.evaluate(parameters, batch)["error"]}

    def _examples(self, scale=1.0):
        return grain.MapDataset.source(
            [{"x": x, "y": np.float32(scale * y)} for x, y in zip(X, Y, strict=True)]
        )

    def batches(self, mesh):
        return grain_batches(self._examples().shuffle(0), 8, mesh)

    def banks(self, mesh):
        return {
            "other": Bank(self._examples(), lambda scores: {"error": 0.0, "all": scores["error"]}),
            "validation": Bank(self._examples(self.validation_scale)),
        }


def mesh_of(count):
    return devices.data_mesh(jax.devices("cpu")[:count])


def run(folder, task=None, config=CONFIG, count=1, stop_at=None):
    return jax.device_get(
        train(task or LeastSquares(), config, mesh_of(count), epath.Path(folder), stop_at)[1]
    )


def records(folder, split):
    lines = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
    return [line for line in lines if line["split"] == split]


@pytest.mark.parametrize("count", [1, 4])
def test_the_sharded_accumulated_gradient_is_the_closed_form_one(count):
    task = LeastSquares()
    gradient, _ = gradient_function(task, CONFIG, mesh_of(count))(
        task.init(None), {"x": X[:16], "y": Y[:16]}, 0
    )
    np.testing.assert_allclose(gradient["slope"], 2 * X[:16].T @ (1 - Y[:16]) / 16, rtol=1e-5)


@pytest.mark.parametrize(("count", "tolerance"), [(1, 0), (4, 1e-5)])
def test_10_and_10_resumed_steps_equal_20(tmp_path, count, tolerance):
    whole, half = run(tmp_path / "whole"), run(tmp_path / "parts", stop_at=10)
    resumed = run(tmp_path / "parts", count=count)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=tolerance), resumed, whole)
    assert np.abs(half.parameters["slope"] - whole.parameters["slope"]).max() > 0.01
    assert [line["step"] for line in records(tmp_path / "parts", "train")] == [*range(1, 21)]


def test_validation_counts_each_example_once(tmp_path):
    parameters = run(tmp_path).parameters
    expected = np.mean((X @ parameters["slope"] + parameters["intercept"] - Y) ** 2)
    assert records(tmp_path, "validation")[-1]["error"] == pytest.approx(expected, rel=1e-4)
    saved = np.load(tmp_path / "arrays" / "other-20.npz")["all"]
    assert (len(saved), saved.mean()) == (50, pytest.approx(expected, rel=1e-4))


def test_the_best_and_the_latest_checkpoints_survive_a_restart(tmp_path):
    for stop_at in (10, None):
        run(tmp_path, LeastSquares(validation_scale=0.3), stop_at=stop_at)
    best = min(records(tmp_path, "validation"), key=lambda line: line["error"])["step"]
    with checkpoints.open_checkpoints(epath.Path(tmp_path), read_only=True) as manager:
        assert (manager.best_step(), sorted(manager.all_steps())) == (best, [best, 20])


def test_a_non_finite_step_changes_nothing(tmp_path):
    task = LeastSquares(poisoned_steps=(3,))
    before, after = run(tmp_path, task, stop_at=3), run(tmp_path, task, stop_at=4)
    jax.tree.map(np.testing.assert_array_equal, before, after)
    assert [line["skipped"] for line in records(tmp_path, "train")] == [0, 0, 0, 1]


def test_a_run_that_only_skips_is_stopped(tmp_path):
    with pytest.raises(FloatingPointError, match="Steps 1 to 25"):
        run(tmp_path, LeastSquares(poisoned_steps=tuple(range(99))), replace(CONFIG, steps=99))


def test_frozen_parameters_stay_as_they_were(tmp_path):
    parameters = run(tmp_path, config=replace(CONFIG, frozen=("inter*",)), stop_at=3).parameters
    assert parameters["intercept"] == 1
    assert parameters["slope"].all()
    with pytest.raises(ValueError, match="'typo' matches no parameter"):
        run(tmp_path / "other", config=replace(CONFIG, frozen=("typo",)))


def test_a_parameter_rests_in_its_stage_despite_momentum(tmp_path):
    config = replace(CONFIG, stages=(Stage(0.25, ("slope",)), Stage(0.5, ("intercept",))))
    first, second, last = (run(tmp_path, config=config, stop_at=n).parameters for n in (5, 10, 20))
    assert not first["slope"].any() and first["intercept"] != 1
    assert second["slope"].all() and second["intercept"] == first["intercept"] != last["intercept"]


def test_a_changed_config_is_refused_by_name(tmp_path):
    run(tmp_path, stop_at=2)
    with pytest.raises(ValueError, match=r"optimizer.learning_rate was 0.3 and is now 0.0001"):
        run(tmp_path, config=replace(CONFIG, optimizer=OptimizerConfig(warmup_steps=2)))
    run(tmp_path, config=replace(CONFIG, execution=ExecutionConfig()), stop_at=3)


def test_a_folder_in_use_or_of_somebody_else_is_left_alone(tmp_path):
    with exclusive_use(epath.Path(tmp_path)), pytest.raises(ValueError, match="Another run"):
        run(tmp_path)
    (tmp_path / "config.toml").write_text("mine = 1")
    with pytest.raises(ValueError, match="no run of ours wrote"):
        run(tmp_path)
    assert (tmp_path / "config.toml").read_text() == "mine = 1"


def test_metrics_in_a_bucket_are_not_appended(tmp_path, monkeypatch):
    kind, real = type(epath.Path(tmp_path)), type(epath.Path(tmp_path)).open
    monkeypatch.setattr(metrics_log, "is_bucket", lambda _: True)
    monkeypatch.setattr(
        kind, "open", lambda self, mode="r", **more: real(self, mode.replace("a", "w"), **more)
    )
    run(tmp_path, stop_at=3)
    assert len(records(tmp_path, "train")) == 3


def test_a_pod_joins_its_cluster_before_it_looks_for_devices(monkeypatch):
    calls, cpus = [], jax.devices("cpu")
    monkeypatch.setattr(jax.config, "update", lambda *setting: calls.append(setting))
    monkeypatch.setattr(jax.distributed, "initialize", lambda: calls.append("join"))
    monkeypatch.setattr(jax, "devices", lambda platform: calls.append(platform) or cpus)
    assert devices.start_devices("tpu", devices.Cluster(detect=True)).size == 8
    assert calls == [("jax_platforms", "tpu,cpu"), "join", "tpu"]
