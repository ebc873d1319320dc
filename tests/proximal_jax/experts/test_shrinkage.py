import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

from proximal_jax.experts.basis import Step
from proximal_jax.experts.shrinkage import Block, Design, fit_shrunk, robust_covariance
from proximal_jax.experts.steps import find_steps
from proximal_jax.study.sampling import Sampling


def lines(count, variance):
    return [Block("f", "line", (column,), 1, variance) for column in range(count)]


def test_with_a_vague_prior_it_is_weighted_least_squares_with_clustered_errors():
    rng = np.random.default_rng(0)
    sites, weights = rng.integers(0, 200, 9000), rng.uniform(0.2, 1.8, 9000)
    x = rng.normal(size=(9000, 3)) + rng.normal(size=(200, 3))[sites]
    y = x @ [5, -3, 4] + rng.normal(size=9000) + rng.normal(size=200)[sites]
    design = Design(x.__getitem__, Sampling.of(weights / weights.mean(), sites), 9000)
    fit = fit_shrunk(design, y[:, None], lines(3, 10.0))
    covariance, _ = robust_covariance(design, fit, y - x @ fit.coefficients[:, 0], slice(None))
    oracle = sm.WLS(y, x, weights).fit(cov_type="cluster", cov_kwds={"groups": sites})
    np.testing.assert_allclose(fit.coefficients[:, 0], oracle.params, rtol=1e-3)
    np.testing.assert_allclose(np.sqrt(np.diag(covariance)), oracle.bse, rtol=0.01)
    assert np.all(oracle.bse > 2 * sm.WLS(y, x, weights).fit().bse)


def test_it_selects_where_few_columns_matter():
    rng = np.random.default_rng(0)
    x, truth = rng.normal(size=(200, 80)), np.eye(80)[7]
    y = x @ truth + rng.normal(size=200)
    design = Design(x.__getitem__, Sampling.of(np.ones(200), np.arange(200)), 200)
    found = fit_shrunk(design, y[:, None], lines(80, 0.001)).coefficients[:, 0]
    ridges = [np.linalg.solve(x.T @ x + a * np.eye(80), x.T @ y) for a in np.logspace(0, 3, 10)]
    assert np.linalg.norm(found - truth) < min(np.linalg.norm(r - truth) for r in ridges) / 2


@given(st.floats(-1.2, 1.2), st.integers(0, 2))
def test_a_step_is_placed_exactly_and_none_is_found_in_noise(cut, column):
    rng = np.random.default_rng(0)
    x, noise, ones = rng.normal(size=(6000, 3)), rng.normal(size=6000), np.ones(6000)
    inside = Step(((column, cut, True),))(x)
    [step] = find_steps(x, [0, 1, 2], x[:, 0] + 6 * inside + noise, ones, ones)
    assert abs(np.corrcoef(step(x), inside)[0, 1]) == pytest.approx(1, abs=1e-3)
    assert not find_steps(x, [0, 1, 2], x[:, 0] + noise, ones, ones)
