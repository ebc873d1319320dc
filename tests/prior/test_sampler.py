import re

import jax
import numpy as np
import pytest

from experiments.training.devices import data_mesh
from prior import EpisodeShape, FamilyWeights, PaperFamilyConfig, PriorConfig, sample_batch

CONFIG = PriorConfig(
    FamilyWeights(1, 3), 3, 2, 3, calibration_rows=256, paper=PaperFamilyConfig((32,), 4)
)
SHAPE = EpisodeShape(400, 512, 64, 8)


@pytest.fixture(scope="module")
def samplers():
    def compiled(devices):
        mesh = data_mesh(jax.devices("cpu")[:devices])
        return sample_batch.lower(
            jax.random.key(0), 0, config=CONFIG, shape=SHAPE, size=64, mesh=mesh
        ).compile()

    return {devices: compiled(devices) for devices in (1, 4)}


def test_an_episode_depends_on_seed_step_and_index_alone(samplers):
    alone, shared = (samplers[devices](jax.random.key(0), 7) for devices in (1, 4))
    jax.tree.map(np.testing.assert_array_equal, alone, shared)
    assert [shard.data.shape[0] for shard in shared.outcome.addressable_shards] == [16] * 4
    others = [samplers[1](jax.random.key(0), 8), samplers[1](jax.random.key(1), 7)]
    assert (
        len(np.unique(np.vstack([batch.outcome for batch in [alone, *others]]), axis=0)) == 3 * 64
    )


def test_devices_talk_neither_to_each_other_nor_to_the_host(samplers):
    assert not re.search(
        "all-reduce|all-gather|all-to-all|collective-permute|callback", samplers[4].as_text()
    )


def test_the_mixture_is_confounded_and_padded_with_zeros(samplers):
    batch = jax.device_get(samplers[1](jax.random.key(0), 0))
    errors = []
    for outcome, treatment, n, cate in zip(
        batch.outcome, batch.treatment, batch.n_rows, batch.cate, strict=True
    ):
        assert 400 <= n <= 512
        assert not outcome[n:].any()
        y, a = outcome[:n], treatment[:n]
        errors.append(abs(y[a].mean() - y[~a].mean() - cate.mean()) / y.std())
    assert np.median(errors) > 0.15  # The paper's family alone gives about 0.05.


def test_a_batch_that_does_not_divide_is_refused():
    with pytest.raises(ValueError, match="6 episodes cannot be split evenly over 8"):
        sample_batch(
            jax.random.key(0),
            0,
            config=CONFIG,
            shape=SHAPE,
            size=6,
            mesh=data_mesh(jax.devices("cpu")),
        )
