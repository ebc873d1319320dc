import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from proximal_jax.network.posterior import Posterior

POSTERIOR = Posterior(
    np.random.default_rng(0).dirichlet(np.ones(8), 3), np.array([-2.0, 0, 1]), np.array([0.5, 1, 2])
)


@given(st.sampled_from([1.0, 3.0, -0.5]), st.floats(0.001, 0.999))
def test_every_summary_matches_scipy(factor, level):
    posterior, values = POSTERIOR.scaled(factor), np.linspace(-30, 60, 200) + 0.001
    for row in range(3):
        edges = factor * (POSTERIOR.start[row] + POSTERIOR.bin_width[row] * np.arange(9))
        order = slice(None, None, int(np.sign(factor)))
        oracle = stats.rv_histogram((POSTERIOR.masses[row][order], edges[order]), density=False)
        assert posterior.mean[row] == pytest.approx(oracle.mean())
        assert posterior.sd[row] == pytest.approx(oracle.std())
        assert posterior.quantile(level)[row] == pytest.approx(oracle.ppf(level))
        np.testing.assert_allclose(posterior.cdf(values)[row], oracle.cdf(values), atol=1e-12)
        np.testing.assert_allclose(posterior.density(values)[row], oracle.pdf(values))


def test_samples_follow_the_posterior():
    levels = POSTERIOR.cdf(POSTERIOR.sample(5000, random_state=0))
    assert all(stats.kstest(row, "uniform").pvalue > 0.001 for row in levels)


def test_a_normal_posterior_has_normal_quantiles():
    posterior = Posterior.normal(np.array([3.0]), np.array([2.0]))
    np.testing.assert_allclose(
        posterior.quantile([0.05, 0.5])[0], stats.norm(3, 2).ppf([0.05, 0.5]), atol=2e-3
    )
