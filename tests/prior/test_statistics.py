"""The paper's prior against figures that the paper reports of it, on whatever device is here."""

import jax
import numpy as np
import pytest

from experiments.training.devices import data_mesh
from prior import EpisodeShape, PriorConfig, sample_batch


@pytest.mark.accelerator
def test_the_papers_prior_is_as_confounded_and_as_wide_as_reported():
    shape, mesh = EpisodeShape(1024, 1024, 128, 8), data_mesh(jax.devices()[:1])
    batch = sample_batch(
        jax.random.key(0), 0, config=PriorConfig(), shape=shape, size=384, mesh=mesh
    )
    batch = jax.device_get(batch)
    y, a, sd = batch.outcome, batch.treatment, batch.outcome.std(axis=1)
    naive = y.mean(axis=1, where=a) - y.mean(axis=1, where=~a)
    assert batch.valid.mean() > 0.99
    assert (
        0.03 < np.median(np.abs(naive - batch.cate.mean(axis=1)) / sd) < 0.065
    )  # Table B.6: 0.041.
    assert np.mean(np.abs(batch.cate) / sd[:, None] > 5) < 0.005  # Appendix C.3: 0.0002.
    np.testing.assert_allclose(batch.n_columns.mean(axis=0), [5, 7, 7], atol=0.5)
