"""The paper's training step, lowered for eight accelerators that are not here."""

import re
from functools import partial

import jax
import jax.numpy as jnp
import pytest
from jax._src.cudnn import fused_attention_stablehlo as cudnn
from jax.sharding import NamedSharding, PartitionSpec

from experiments.configuration import read_config
from experiments.pretraining.config import PretrainingConfig
from experiments.pretraining.task import PretrainingTask
from experiments.training.devices import data_mesh
from experiments.training.step import gradient_function, initial_state, update_function
from prior import sample_batch
from proximal_jax.layers import attention

CONFIG = read_config(PretrainingConfig, "paper")
MESH = data_mesh(jax.devices("cpu"))
COLLECTIVES = r"all_reduce|all_gather|all_to_all|collective_permute|reduce_scatter|callback"
CUDNN_CALLS = ("__cudnn$fmhaSoftmax", "__cudnn$fmhaSoftmaxBackward")


def placed(shapes, *axes):
    sharding = NamedSharding(MESH, PartitionSpec(*axes))
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), shapes)


def lower(function, platform, *arguments):
    allowed = [jax.export.DisabledSafetyCheck.custom_call(name) for name in CUDNN_CALLS]
    exported = jax.export.export(jax.jit(function), platforms=[platform], disabled_checks=allowed)(
        *arguments
    )
    assert exported.nr_devices == 8
    return exported.mlir_module()


@pytest.mark.parametrize(("platform", "backend"), [("cuda", "gpu"), ("tpu", "tpu")])
def test_generation_needs_no_traffic_and_a_step_needs_one_message(platform, backend, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    monkeypatch.setattr(attention, "_has_fused_kernel", lambda: backend == "gpu")
    monkeypatch.setattr(cudnn, "check_cudnn_version", lambda: 91_000)
    monkeypatch.setattr(cudnn, "check_compute_capability", lambda _: True)
    task, shape = PretrainingTask(CONFIG), CONFIG.episodes.buckets[-1]
    sample = partial(
        sample_batch, config=CONFIG.prior, shape=shape, size=CONFIG.batch_size, mesh=MESH
    )
    key, step = placed((jax.eval_shape(jax.random.key, 0), jax.ShapeDtypeStruct((), jnp.int32)))
    assert not re.search(COLLECTIVES, lower(sample, platform, key, step))

    def train_step(state, batch, step):
        gradient = gradient_function(task, CONFIG, MESH)(state.parameters, batch, step)
        return update_function(CONFIG)(state, *gradient, step)

    state = placed(
        jax.eval_shape(partial(initial_state, config=CONFIG), task.abstract_parameters())
    )
    text = lower(
        train_step, platform, state, placed(jax.eval_shape(sample, key, step), "data"), step
    )
    assert re.findall(rf"stablehlo\.({COLLECTIVES})", text) == ["all_reduce"]
    assert "bf16" in text
    assert all((name in text) == (platform == "cuda") for name in CUDNN_CALLS)
