from dataclasses import replace

import jax
import numpy as np
import pytest

from experiments.configuration import BUNDLED, read_config, to_toml
from experiments.pretraining.config import PretrainingConfig
from experiments.pretraining.task import PretrainingTask
from experiments.train import parse
from experiments.training.devices import data_mesh
from experiments.training.optimizer import trainable
from experiments.training.step import gradient_function


@pytest.mark.parametrize("name", sorted(path.stem for path in BUNDLED.glob("*.toml")))
def test_every_config_survives_a_round_trip(name, tmp_path):
    config = read_config(PretrainingConfig, name)
    (tmp_path / "copy.toml").write_text(to_toml(config))
    assert read_config(PretrainingConfig, str(tmp_path / "copy.toml")) == config


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stepz = 3", "stepz"),
        ("[network]\nwidth = 'wide'", "network.width"),
        ("base = 'absent'", "No config 'absent'"),
    ],
)
def test_a_mistake_in_a_config_is_named(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_config(PretrainingConfig, str(tmp_path / "mine.toml"))


def test_options_override_the_accelerators_default_config():
    assert parse([]).run == read_config(PretrainingConfig, "compact")
    full = read_config(PretrainingConfig, "full")
    expected = replace(full, steps=5, network=replace(full.network, bins=10))
    assert parse(["--accelerator", "gpu", "--steps", "5", "--network.bins", "10"]).run == expected


def test_the_papers_context_lengths_are_uniform():
    episodes = read_config(PretrainingConfig, "paper").episodes
    lengths = [range(bucket.min_rows, bucket.max_rows + 1) for bucket in episodes.buckets]
    assert [n for bucket in lengths for n in bucket] == [*range(64, 2049)]
    assert episodes.weights == tuple(map(len, lengths))


def test_the_long_run_trains_only_the_later_in_context_layers():
    config = read_config(PretrainingConfig, "paper_long")
    names = [
        name.split(".")
        for name in trainable(PretrainingTask(config).abstract_parameters(), config.frozen)
    ]
    assert {name[1] for name in names} == {"context_blocks", "row_outcome", "head", "head_norm"}
    assert {int(name[2]) for name in names if name[1] == "context_blocks"} == {*range(6, 12)}


def test_gradients_agree_on_1_and_4_devices_with_and_without_rematerialisation():
    config, rng = read_config(PretrainingConfig, "smoke"), np.random.default_rng(0)
    shapes = PretrainingTask(config).abstract_parameters()
    parameters = {name: np.float32(rng.normal(0, 0.3, x.shape)) for name, x in shapes.items()}
    batch = jax.device_get(PretrainingTask(config).batches(data_mesh(jax.devices("cpu")[:1]))(0))

    def gradient(count, **execution):
        changed = replace(config, execution=replace(config.execution, **execution))
        function = gradient_function(
            PretrainingTask(changed), changed, data_mesh(jax.devices("cpu")[:count])
        )
        return np.concatenate(
            [np.ravel(x) for x in jax.jit(function)(parameters, batch, 0)[0].values()]
        )

    alone = gradient(1)
    assert np.abs(alone).max() > 0.01
    np.testing.assert_allclose(gradient(4, micro_batch=1, remat=True), alone, atol=1e-5)
