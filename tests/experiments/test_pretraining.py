from dataclasses import replace
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.core import Literal
from scipy import stats

from experiments.configuration import BUNDLED, read_config, to_toml
from experiments.pretraining.banks import mechanism_bank
from experiments.pretraining.config import PretrainingConfig
from experiments.pretraining.task import PretrainingTask
from experiments.train import parse
from experiments.training.devices import data_mesh
from experiments.training.optimizer import learning_rate, trainable
from experiments.training.step import gradient_function
from prior import Episode
from proximal_jax.layers.parameters import parameters_of
from proximal_jax.network.backbone import Backbone, Encoding
from proximal_jax.network.config import ReadOutConfig
from proximal_jax.network.model import abstract_network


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
    assert parse(["--init", "tabicl"]).run == read_config(PretrainingConfig, "paper")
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


@pytest.mark.parametrize(("step", "sigma"), [(0, 0.5), (500, 0.5), (2000, 0.255), (9000, 0.01)])
def test_the_objective_follows_equations_33_to_38(step, sigma, monkeypatch):
    """With all of the posterior in the bin from 0 to 0.005, the loss is a normal's."""
    logits = jnp.full((1, 1, 2000), -1e4).at[..., 1000].set(0.0)
    monkeypatch.setattr(
        Backbone, "encode", lambda self, table, *_: Encoding([], [], table.n_columns)
    )
    monkeypatch.setattr(Backbone, "decode", lambda *_: logits)
    block, outcome = np.zeros((1, 2, 1), "f"), np.float32([[1, 7]])  # Its SD is 3.
    sizes, truth = (
        (np.array([2]), np.ones((1, 3), int)),
        (np.float32([[1.5]]), np.float32([[0.81]])),
    )
    episode = Episode(
        block, block, block, outcome > 2, outcome, *sizes, block[:, :1], *truth, np.array([True])
    )
    task = PretrainingTask(read_config(PretrainingConfig, "paper"))
    expected = -stats.norm(0.0025, np.hypot(sigma, 0.3)).logpdf(0.5) + 0.5 * (0.5 - 0.0025) ** 2
    assert task.loss(task.abstract_parameters(), episode, step)["loss"][0] == pytest.approx(
        expected, abs=2e-3
    )


def with_read_out(config):
    return replace(config, network=replace(config.network, read_out=ReadOutConfig(2, 8, True, 16)))


def test_the_read_out_learns_from_its_own_loss_alone_and_in_full_precision():
    config = with_read_out(read_config(PretrainingConfig, "smoke"))
    task, batch = (
        PretrainingTask(config),
        jax.tree.map(lambda x: x[None], mechanism_bank(config)[0]),
    )
    shapes = task.abstract_parameters()

    def gradient(score):
        return jax.make_jaxpr(jax.grad(lambda x: task.loss(x, batch, 0)[score].sum()))(shapes)

    def trained_parts(program):
        """A parameter that the score cannot reach gets a constant for its gradient."""
        constants = {
            id(step.outvars[0])
            for step in program.eqns
            if step.invars and all(isinstance(x, Literal) for x in step.invars)
        }
        outputs = zip(sorted(shapes), program.jaxpr.outvars, strict=True)
        return {name.split(".")[0] for name, x in outputs if id(x) not in constants}

    own, histogram = gradient("read_out"), gradient("nll")
    assert trained_parts(own) == {"read_out"}
    assert trained_parts(histogram) == {"backbone", "hints", "residual_hints"}
    assert "precision=None" not in str(own) and "Precision.HIGHEST" in str(own)


def test_a_read_out_starts_fresh_beside_ported_weights(monkeypatch):
    config = replace(with_read_out(read_config(PretrainingConfig, "smoke")), init="tabicl")

    def ported(_, network):
        shapes = parameters_of(abstract_network(network))
        return SimpleNamespace(
            parameters={name: np.full(x.shape, 7.0) for name, x in shapes.items()}
        )

    monkeypatch.setattr("baselines.tabicl.read_checkpoint", lambda _: None)
    monkeypatch.setattr("experiments.pretraining.task.as_proximal", ported)
    start = PretrainingTask(config).init(jax.random.key(0))
    assert start.keys() == PretrainingTask(config).abstract_parameters().keys()
    assert all(np.all(x == 7) == name.startswith("backbone") for name, x in start.items())


def test_the_learning_rate_warms_up_and_then_follows_a_cosine():
    rate = learning_rate(read_config(PretrainingConfig, "paper"))
    steps, expected = (1249, 2499, 38_750, 74_999), (5e-5, 1e-4, 5e-5, 0)
    np.testing.assert_allclose([rate(step) for step in steps], expected, atol=1e-8)
