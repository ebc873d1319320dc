"""Our side of each comparison, through the code that the product and the trainer run."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from experiments.benchmarks.timing import Work
from experiments.configuration import read_config
from experiments.pretraining.config import PretrainingConfig
from experiments.pretraining.task import PretrainingTask
from experiments.training.devices import Accelerator, Cluster, data_mesh, start_devices
from experiments.training.step import TrainStep, initial_state
from prior import EpisodeShape, PriorConfig, sample_batch
from proximal_jax.layers.parameters import Parameters, parameters_of, with_parameters
from proximal_jax.layers.products import product
from proximal_jax.network.backbone import Table
from proximal_jax.network.config import NetworkConfig
from proximal_jax.network.inference import PaddedNetwork
from proximal_jax.network.model import Precision, abstract_network

NETWORK = NetworkConfig(bins=999)
MATMUL_SIZE = 4096


def _start(accelerator: Accelerator) -> jax.sharding.Mesh:
    return data_mesh([start_devices(accelerator, Cluster()).devices[0]])


def _work(run: Callable[[int], Any], **options: Any) -> Work:
    def peak() -> int:
        return (jax.devices()[0].memory_stats() or {}).get("peak_bytes_in_use", 0)

    return Work(lambda repeat: jax.block_until_ready(run(repeat)), device_bytes=peak, **options)


def _normal(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def _random_parameters() -> Parameters:
    shapes = parameters_of(abstract_network(NETWORK))
    return jax.device_put(
        {name: _normal(*x.shape) / x.shape[0] ** 0.5 for name, x in shapes.items()}
    )


def matmul(accelerator: Accelerator, dtype: Precision) -> Work:
    _start(accelerator)
    x = jnp.asarray(_normal(MATMUL_SIZE, MATMUL_SIZE), dtype)
    return _work(lambda _: product(x, x, dtype))


def predict(
    accelerator: Accelerator, rows: int, queries: int, columns: int, dtype: Precision
) -> Work:
    _start(accelerator)
    network = PaddedNetwork(NETWORK, _random_parameters(), columns, dtype)
    x, y, new = _normal(rows, columns), _normal(rows), _normal(queries, columns)
    return _work(
        lambda _: network.decode(network.encode([x, x[:, :0], x[:, :0]], y > 0, y), new),
        repeats=1 if rows > 10_000 else 7,
    )


def gradient(
    accelerator: Accelerator, rows: int, queries: int, columns: int, dtype: Precision
) -> Work:
    _start(accelerator)
    x, y = jnp.asarray(_normal(1, rows, columns)), jnp.asarray(_normal(1, rows))
    table = Table(x, y > 0, y, jnp.array([rows]), jnp.array([[columns, 0, 0]]))
    inputs = (_random_parameters(), table, jnp.asarray(_normal(1, queries, columns)))

    @jax.jit
    @jax.grad
    def differentiate(parameters: Parameters, table: Table, new: jax.Array) -> jax.Array:
        network = with_parameters(abstract_network(NETWORK, dtype), parameters)
        return jnp.mean(network.decode(network.encode(table, columns), new).logits ** 2)

    return _work(lambda _: differentiate(*inputs))


def prior(accelerator: Accelerator) -> Work:
    settings = {"config": PriorConfig(), "shape": EpisodeShape(), "mesh": _start(accelerator)}
    key = jax.random.key(0)
    return _work(
        lambda step: sample_batch(key, step, size=64, **settings), repeats=3, items=64, varies=True
    )


def training(
    accelerator: Accelerator, name: str, batch_size: int, dtype: Precision, repeats: int
) -> Work:
    """Whole steps of a config, prior and optimiser included, with contexts of its mean length."""
    mesh, config = _start(accelerator), read_config(PretrainingConfig, name)
    episodes = config.episodes
    rows = round(
        np.average(
            [(b.min_rows + b.max_rows) / 2 for b in episodes.buckets], weights=episodes.weights
        )
    )
    config = replace(
        config,
        init="scratch",
        batch_size=batch_size,
        precision=dtype,
        episodes=replace(episodes, context_edges=(rows - 1, rows), bucket_weights=()),
    )
    task = PretrainingTask(config)
    everywhere = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec())
    states = [jax.device_put(initial_state(task.init(jax.random.key(0)), config), everywhere)]
    advance, batch_at = TrainStep(task, config, mesh), task.batches(mesh)

    def step(number: int) -> Any:
        states[0], means = advance(states[0], batch_at(number), number)
        return states[0], means

    return _work(step, repeats=repeats, items=batch_size, varies=True)
