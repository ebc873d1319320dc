import jax
import numpy as np
from scipy import stats

from prior.fast_math import bell_noise, sine
from prior.generator import fast_key

KEY = fast_key(jax.random.key(0))


def test_draws_are_uniform_and_unrelated_across_rows_columns_and_keys():
    draws = np.asarray(
        jax.vmap(lambda k: jax.random.uniform(k, (8, 50_000)))(jax.random.split(KEY, 4))
    )
    lines = draws.reshape(32, -1)
    assert stats.kstest(lines.ravel(), "uniform").pvalue > 1e-3
    correlation = np.corrcoef(np.vstack([lines, np.roll(lines, 1, axis=1)])) - np.eye(64)
    assert np.abs(correlation).max() < 5 / np.sqrt(50_000)
    pairs = np.histogram2d(lines[:, ::2].ravel(), lines[:, 1::2].ravel(), 64)[0]
    assert stats.chisquare(pairs.ravel()).pvalue > 1e-3


def test_a_tree_of_keys_has_no_repeats():
    children = jax.vmap(lambda k: jax.random.split(k, 1000))(jax.random.split(KEY, 1000))
    words = np.asarray(jax.random.key_data(children)).view(np.uint64)
    assert len(np.unique(words)) == 10**6


def test_a_longer_sample_extends_a_shorter_one():
    short, long = (jax.random.normal(KEY, (3, n)) for n in (10, 50))
    np.testing.assert_array_equal(short, long[:, :10])


def test_the_dither_is_close_to_standard_normal():
    noise = np.asarray(bell_noise(KEY, (1, 400_000)))[0]
    assert abs(noise.mean()) < 0.008
    assert abs(noise.var() - 1) < 0.01
    assert stats.kstest(noise, "norm").statistic < 0.015


def test_sine_matches_numpy():
    x = np.linspace(-50, 50, 100_001, dtype=np.float32)
    np.testing.assert_allclose(sine(x), np.sin(x.astype(float)), atol=1e-5)
