"""Sampled laws against the paper's formulas, and against figures measured on TabICL's sampler."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from prior import PriorConfig, laws
from prior.episode import Dimensions
from prior.generator import fast_key
from prior.paper import activations, corruption, mechanism, noise, wiring

CONFIG, DRAWS = PriorConfig(), 20_000
KEY = fast_key(jax.random.key(0))


def draw(sampler, n=DRAWS):
    return jax.jit(jax.vmap(sampler))(jax.random.split(KEY, n))


def follows(values, support, weights):
    counts = [(np.asarray(values) == value).sum() for value in support]
    return stats.chisquare(counts, len(values) * weights / weights.sum()).pvalue > 1e-3


def test_dimensions_follow_equations_22_to_24():
    found, sizes = draw(partial(laws.sample_dimensions, config=CONFIG)), np.arange(1, 11)
    assert follows(found.covariates, range(11), np.ones(11))
    assert follows(found.confounders, sizes, 11 - sizes)
    assert not follows(found.confounders, sizes, np.ones(10))
    for proxies in found[2:]:
        assert follows(proxies, sizes, sizes)
        assert (proxies >= found.confounders).all()


def test_mechanism_hyperparameters_match_tabicl():
    style = draw(partial(mechanism.sample_style, config=CONFIG.paper))
    np.testing.assert_allclose(np.quantile(style.depth, [0.05, 0.5, 0.9]), [3, 4, 7])
    np.testing.assert_allclose(np.quantile(style.width, [0.25, 0.5, 0.9]), [15, 29, 100], rtol=0.07)
    np.testing.assert_allclose(
        np.quantile(style.weight_sd, [0.05, 0.5, 0.95]), [0.013, 0.31, 7.2], rtol=0.1
    )
    np.testing.assert_allclose(
        np.bincount(style.noise_family) / DRAWS, [0.273, 0.364, 0.364], atol=0.015
    )
    assert style.block_sparse.mean() == pytest.approx(0.5, abs=0.02)
    assert style.dropout.mean() == pytest.approx(0.45, abs=0.01)


def test_activation_shares():
    def kind(key):
        key_library, key_layer = jax.random.split(key)
        return activations.sample_activation(
            key_layer, activations.sample_library(key_library)
        ).kind

    shares = np.bincount(draw(kind)) / DRAWS
    assert shares[activations.RANDOM_FUNCTION] == pytest.approx(0.377, abs=0.015)
    assert shares[0] == pytest.approx(0.021, abs=0.005)
    np.testing.assert_allclose(shares[1:-1], 0.0377, atol=0.006)


def test_the_tabulated_random_function_equals_its_sum_of_sines():
    z = np.random.default_rng(0).uniform(-7.9, 7.9, (1, 2000)).astype(np.float32)
    for key in jax.random.split(KEY, 5):
        amplitude, frequency, phase = map(np.float64, activations.sample_sines(key))
        exact = np.sin(z.T * frequency + phase) @ amplitude
        found = jax.jit(activations.activate)(
            activations.Activation(activations.RANDOM_FUNCTION, 1.0, 0.0, key), z
        )
        assert np.std(found[0] - exact) < 0.01 * exact.std()


def test_mixed_noise_has_the_stated_kinds_and_moments():
    def column(key):
        key_mixing, key_column = jax.random.split(key)
        return noise.sample_columns(
            key_column, 1, noise.MIXED, laws.between(key_mixing, 0, 0.66, (3,)), False
        )

    columns = jax.tree.map(lambda x: x[:, 0], draw(column))
    is_zipf = columns.is_discrete & (columns.scale == 1)
    kinds = [columns.is_normal, columns.is_discrete & ~is_zipf, is_zipf]
    np.testing.assert_allclose(np.mean(kinds, axis=1), [0.670, 0.221, 0.073], atol=0.012)

    few = jax.tree.map(lambda x: x[:100], columns)
    rows = np.asarray(jax.jit(noise.draw_noise, static_argnums=2)(KEY, few, 20_000))
    np.testing.assert_allclose(rows[few.is_normal | few.is_discrete].mean(axis=1), 0, atol=0.07)
    np.testing.assert_allclose(
        rows[(few.is_normal | few.is_discrete) & ~is_zipf[:100]].std(axis=1), 1, atol=0.1
    )
    cdf = np.asarray(columns.cdf[is_zipf][0], float)
    exponent = -np.log2(cdf[1] / cdf[0] - 1)
    np.testing.assert_allclose(cdf[:10], [*stats.zipf.cdf(range(1, 10), exponent), 1], atol=1e-4)


@pytest.mark.parametrize("block_sparse", [False, True])
def test_both_initialisations_keep_the_weights_mean_square(block_sparse):
    def weights(key):
        return mechanism.Layer(key, 22, 13, 0.5, block_sparse, 0.6).weights(32, jnp.arange(16))

    found = np.asarray(draw(weights, 2000))
    assert not found[:, 22:].any()
    assert not found[:, :, 13:].any()
    assert np.mean(found[:, :22, :13] ** 2) == pytest.approx(0.25, rel=0.02)
    if block_sparse:
        assert set((found != 0).sum(axis=(1, 2))) == {
            m * (22 // m) * (13 // m) for m in range(1, 5)
        }
    else:
        assert np.mean(found[:, :22, :13] == 0) == pytest.approx(0.6, abs=0.01)


def test_wiring_keeps_to_the_proximal_graph_and_its_dials():
    half = jnp.full(7, 0.5)
    shares = wiring.Shares(
        noise=half, confounding=half, covariate_edges=0.6 * half, proxy_edges=half
    )
    graph = draw(
        lambda key: wiring.sample_wiring(key, Dimensions(10, 3, 6, 8), shares, CONFIG), 4000
    )
    owners = np.repeat(wiring.block_owners(CONFIG), CONFIG.block_size)
    reads = np.stack([graph.is_parent[..., owners == parent].sum(axis=-1) for parent in range(7)])
    U, AUG, X, Z, W, A, Y = range(7)
    edges = {(U, AUG), (U, Z), (U, W), (U, A), (U, Y), (AUG, A), (AUG, Y), (Z, A), (W, Y)}
    assert set(zip(*np.nonzero(reads.any(axis=1)), strict=True)) == edges | {
        (X, n) for n in (U, Z, W, A, Y)
    }
    np.testing.assert_allclose(
        [reads[X, :, U].mean(), reads[Z, :, A].mean(), reads[W, :, Y].mean()], [3, 3, 4], atol=0.1
    )
    hidden, others = reads[U, :, Y] + reads[AUG, :, Y], reads[X, :, Y] + reads[W, :, Y]
    np.testing.assert_array_equal(hidden, np.maximum(others, 2))
    np.testing.assert_array_equal(graph.n_noise[:, Y], hidden + others)


def test_class_counts_match_tabicl():
    classes = draw(lambda key: corruption.sample_classes(key, 1.0, 1, CONFIG.paper))
    assert classes.mean() == pytest.approx(10.1, abs=0.25)
    assert (classes == 2).mean() == pytest.approx(0.22, abs=0.01)


@pytest.mark.parametrize(
    ("proxy", "is_complete"),
    [
        ((np.inf, 5, 3), True),
        ((np.inf, 8, 4), True),
        ((np.inf, np.inf, 3), True),
        ((np.inf, np.inf, 0), False),
        ((np.inf, 4, 3), False),
        ((5, 5, 3), False),
        ((np.inf, np.inf, 2), False),
    ],
)
def test_dominance_agrees_with_table_b4(proxy, is_complete):
    assert corruption.dominates(jnp.array(proxy), jnp.array([np.inf, 5, 3])) == is_complete


def test_covering_proxies_always_dominate():
    hidden, free = jnp.array([0, 5, 50, 9, 9]), jnp.full(5, 2)
    classes = draw(
        lambda key: corruption.cover_confounders(key, free, 4, hidden, 3, CONFIG.paper), 500
    )[:, :4]
    levels = np.where(classes == 0, np.inf, classes)
    assert jax.vmap(corruption.dominates, (0, None))(levels, jnp.array([np.inf, 5, 50, 0])).all()
    assert (classes > 5).any(axis=1).mean() == pytest.approx(0.5, abs=0.08)


def test_corruption_categorises_clamps_and_standardises():
    raw = np.random.default_rng(0).standard_t(2, (4, 2000)).astype(np.float32)
    raw[2] = 7
    fitted = corruption.fit_corruption(KEY, raw, 3, jnp.array([0, 6, 0, 0]), True, CONFIG.paper)
    found = np.asarray(fitted.apply(raw))
    inliers = raw[0][np.abs(stats.zscore(raw[0], ddof=1)) <= 4]
    clamped = np.clip(raw[0], *(inliers.mean() + 4 * inliers.std(ddof=1) * np.array([-1, 1])))
    np.testing.assert_allclose(found[0], stats.zscore(clamped, ddof=1), atol=1e-4)
    assert np.count_nonzero(np.diff(found[1][raw[1].argsort()])) == 5
    np.testing.assert_array_equal(fitted.levels, [np.inf, 6, 0, 0])
    assert not found[2:].any()
