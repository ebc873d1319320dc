import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from proximal_jax.network.loss import noise_aware_nll, squared_error

EDGES = np.linspace(-5, 5, 21)
LOGITS = np.float32(np.random.default_rng(0).normal(size=20))


@given(st.floats(-5, 5), st.floats(0.01, 3))
def test_the_loss_is_the_convolved_histograms_log_density(target, sd):
    masses = special.softmax(LOGITS)
    density = sum(
        mass
        / 0.5
        * integrate.quad(
            stats.norm(target, sd).pdf, low, low + 0.5, points=[np.clip(target, low, low + 0.5)]
        )[0]
        for mass, low in zip(masses, EDGES, strict=False)
    )
    found = noise_aware_nll(LOGITS, EDGES, jnp.float32(target), jnp.float32(sd))
    assert found == pytest.approx(-np.log(density), abs=1e-3)


@pytest.mark.parametrize("target", [-1e9, -5.1, 4.99, 5.0, 300.0])
@pytest.mark.parametrize("sd", [1e-4, 0.01, 1e4])
def test_the_loss_and_its_gradient_are_finite_in_the_tails_and_off_the_grid(target, sd):
    edges, logits = np.linspace(-5, 5, 2001), jnp.zeros(2000).at[1000].set(200.0)

    def loss(logits):
        at = jnp.float32(target)
        return noise_aware_nll(logits, edges, at, jnp.float32(sd)) + squared_error(
            logits, edges, at
        )

    value, gradient = jax.value_and_grad(loss)(logits)
    assert np.isfinite(value)
    assert np.isfinite(gradient).all()


@pytest.mark.parametrize(("assumed_noise", "expected_sd"), [(0.8, 0.6), (0.01, 1.0)])
def test_only_the_noise_aware_loss_recovers_the_posteriors_width(assumed_noise, expected_sd):
    edges = np.linspace(-5, 5, 51)
    targets = np.float32(np.random.default_rng(0).normal(0, np.hypot(0.6, 0.8), 4000))
    optimizer, noise = optax.adam(0.1), jnp.full(4000, assumed_noise)

    def step(_, state):
        logits, moments = state
        gradient = jax.grad(lambda x: noise_aware_nll(x, edges, targets, noise).mean())(logits)
        updates, moments = optimizer.update(gradient, moments)
        return logits + updates, moments

    masses = special.softmax(
        jax.lax.fori_loop(0, 200, step, (jnp.zeros(50), optimizer.init(jnp.zeros(50))))[0]
    )
    assert stats.rv_histogram((masses, edges), density=False).std() == pytest.approx(
        expected_sd, abs=0.06
    )
