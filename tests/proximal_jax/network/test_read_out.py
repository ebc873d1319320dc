from dataclasses import replace
from functools import partial

import jax
import numpy as np
import pytest
from flax import nnx
from scipy.special import expit
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct

from proximal_jax.layers.parameters import parameters_of, with_parameters
from proximal_jax.network.backbone import Table
from proximal_jax.network.config import NetworkConfig, ReadOutConfig
from proximal_jax.network.model import ProximalNetwork, _even_sample, abstract_network
from proximal_jax.network.read_out import algebra
from proximal_jax.network.read_out.ridge import fit_ridge

ALONE = NetworkConfig(bins=8, read_out=ReadOutConfig(rounds=2, width=8, attended_rows=0))
START = parameters_of(ProximalNetwork(ALONE, rngs=nnx.Rngs(0)))
RNG = np.random.default_rng(0)
LEARNED = {name: x + np.float32(RNG.normal(0, 0.1, x.shape)) for name, x in START.items()}
QUERIES = np.float32(RNG.normal(size=(50, 2)))
ROWS = 8192


@partial(jax.jit, static_argnames=("config", "n_proxies"))
def forward(parameters, table, queries, config, n_proxies):
    network = with_parameters(abstract_network(config), parameters)
    return network.decode(network.encode(table, queries.shape[-1], n_proxies), queries)


def read(values, treatment, outcome, parameters=LEARNED, config=ALONE, room=(2, 2), rows=ROWS):
    """Two covariates, then two proxies in each role. Padding holds junk."""
    count, queries = len(values), np.pad(QUERIES, ((0, 0), (0, room[0] - 2)), constant_values=9)
    table = Table(
        np.pad(np.float32(values), ((0, rows - count), (0, 2)), constant_values=7)[None],
        np.pad(treatment, (0, rows - count), constant_values=True)[None],
        np.pad(np.float32(outcome), (0, rows - count), constant_values=-5)[None],
        np.array([count]),
        np.array([[2, 2, 2]]),
    )
    _, centre, scale = forward(parameters, table, queries[None], config, room[1])
    return np.asarray([centre[0], scale[0]]) * outcome.std()


def confounded(n_rows):
    rng = np.random.default_rng(1)
    x, hidden = rng.normal(size=(n_rows, 2)), rng.normal(size=(n_rows, 1))
    proxies = hidden + 0.3 * x[:, :1] + 1.5 * rng.normal(size=(n_rows, 4))
    treatment = rng.random(n_rows) < expit(1.5 * hidden[:, 0] + 0.5 * x[:, 1])
    outcome = 2 * hidden[:, 0] + x[:, 0] * x[:, 1] + treatment * effect(x) + rng.normal(size=n_rows)
    return np.hstack([x, proxies]), treatment, outcome


def effect(x):
    return 1 + np.sin(1.5 * x[:, 0])


def test_ridge_is_a_gaussian_process_with_a_linear_kernel():
    x, y, prior = RNG.normal(size=(40, 5)), RNG.normal(size=40), RNG.uniform(0.01, 0.2, 5)
    both = np.column_stack([x, y])
    ridge = fit_ridge(np.float32(both.T @ both), np.float32(prior), 40)
    process = GaussianProcessRegressor(DotProduct(0, "fixed"), alpha=1.0).fit(x * prior**0.5, y)
    mean, covariance = process.predict(np.diag(prior**0.5), return_cov=True)
    np.testing.assert_allclose(ridge.coefficients[:, 0], mean, atol=1e-4)
    np.testing.assert_allclose(ridge.covariance, covariance, atol=1e-5)
    assert ridge.noise[0, 0] == pytest.approx(y @ process.alpha_ / 40, rel=0.01)
    assert np.abs(np.linalg.lstsq(x, y)[0] - mean).max() > 0.01


def test_the_written_gradients_are_the_automatic_ones():
    x, right, *weights = np.float32(RNG.normal(size=(5, 4, 4)))

    def plainly(matrix, right):
        inverse = jax.numpy.linalg.inv(matrix)
        return inverse, inverse @ right, right.T @ inverse @ right

    def gradient(solve, matmul):
        def loss(x, right):
            return (
                jax.numpy.stack(solve(matmul(x, x.T) + np.eye(4), right)) * np.array(weights)
            ).sum()

        return jax.grad(loss, (0, 1))(x, right)

    expected = gradient(plainly, jax.numpy.matmul)
    np.testing.assert_allclose(
        gradient(algebra.solve_positive, algebra.matmul), expected, atol=1e-4
    )


def test_untrained_it_removes_the_bias_that_regression_on_noisy_proxies_keeps():
    without = replace(ALONE, read_out=replace(ALONE.read_out, bridge=False))
    error, control = (
        read(*confounded(ROWS), START, config)[0] - effect(QUERIES) for config in (ALONE, without)
    )
    assert abs(error.mean()) < 0.2  # Three standard errors.
    assert error.std() < 0.2 < effect(QUERIES).std() / 3
    assert control.mean() > 0.7


def test_padding_changes_nothing():
    table = confounded(300)
    np.testing.assert_allclose(read(*table, room=(4, 3), rows=300), read(*table), atol=2e-3)


def test_whatever_is_learned_the_estimate_follows_the_signs_of_outcome_and_arm():
    values, treatment, outcome = confounded(300)
    centre, scale = read(values, treatment, outcome)
    assert np.abs(centre - read(values, treatment, outcome, START)[0]).max() > 0.05
    for flipped in (read(values, ~treatment, outcome), read(values, treatment, -outcome)):
        np.testing.assert_allclose(flipped, [-centre, scale], atol=2e-3)


@pytest.mark.parametrize(
    "change",
    [
        lambda v, a, y: (v[:, [0, 0, 2, 2, 2, 2]], a, y),
        lambda v, a, y: (np.exp(v[:, :1]) + 0.01 * v, a, np.exp(v[:, 0]) + a),
        lambda v, a, y: (v > 2, a, y > 3),
        lambda v, a, y: (0 * v, a, y),
        lambda v, a, y: (v, a, v[:, 0] + a),
        lambda v, a, y: (v, v[:, 2] > 0, v[:, 4]),
        lambda v, a, y: (v, np.arange(len(a)) == 0, y),
        lambda v, a, y: (np.exp(4 * v), a, np.exp(2 * y)),
    ],
    ids=[
        "copies",
        "near copies",
        "rare",
        "constant",
        "noiseless",
        "determined",
        "one treated",
        "outliers",
    ],
)
@pytest.mark.parametrize("n_rows", [48, ROWS])
def test_degenerate_tables_stay_solvable_in_float32(change, n_rows):
    assert np.isfinite(read(*change(*confounded(n_rows)))).all()


def test_the_transformer_reads_every_row_of_a_short_table_and_both_ends_of_a_long_one():
    assert _even_sample(np.array([3, 10]), 4).tolist() == [[0, 1, 2, 3], [0, 2, 5, 7]]
