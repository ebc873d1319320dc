import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from experiments import metrics
from experiments.designs.proxy_information import proxy_information_case
from experiments.metrics import histogram_cdf, histogram_crps


@pytest.mark.parametrize("truth", [-4.0, -1.0, 0.3, 2.0, 7.0])
def test_crps_equals_its_definition(truth):
    masses, edges = np.random.default_rng(0).dirichlet(np.ones(6)), np.linspace(-1, 2, 7)
    oracle, t = stats.rv_histogram((masses, edges), density=False), np.linspace(-8, 8, 400_001)
    expected = np.trapezoid((oracle.cdf(t) - (t >= truth)) ** 2, t)
    assert histogram_crps(jnp.array(masses), edges, jnp.array(truth)) == pytest.approx(
        expected, abs=1e-4
    )
    assert histogram_cdf(jnp.array(masses), edges, jnp.array(truth)) == pytest.approx(
        oracle.cdf(truth), abs=1e-6
    )


@pytest.mark.parametrize("information", [0.1, 0.5, 0.9])
def test_the_proxies_of_design_d4_carry_the_stated_information(information):
    roles = proxy_information_case(0, dimension=3, information=information, n_rows=200_000).roles
    covariance = roles["treatment_proxies"].T @ roles["outcome_proxies"] / 200_000
    share = np.linalg.svd(covariance)[1]
    np.testing.assert_allclose(2 * share / (1 + share), information, atol=0.015)


def test_the_error_splits_into_bias_and_shape():
    truth = np.array([1.0, 5.0, 1.0, 5.0])
    estimate = truth + 3 + np.array([1, 1, -1, -1])
    assert metrics.normalised_bias(estimate, truth) == 1.5
    assert metrics.shape_r2(estimate, truth) == 0.75
    assert metrics.npehe(estimate, truth) == pytest.approx(np.sqrt(1.5**2 + 0.25))
    assert metrics.npehe(np.full(4, 3.0), truth) == 1
    assert np.isnan(metrics.npehe(estimate, np.full(4, 0.1)))


def test_the_spread_ratio_discounts_the_noise_of_the_targets():
    errors = np.random.default_rng(0).normal(0, np.hypot(2, 1.5), 50_000)
    assert metrics.sd_over_rmse(4, errors**2, 1.5**2) == pytest.approx(1, abs=0.02)
    assert metrics.sd_over_rmse(4, errors**2, 0) == pytest.approx(0.8, abs=0.02)
