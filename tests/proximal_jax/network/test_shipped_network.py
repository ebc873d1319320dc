"""The read-out and the transformer together, with the weights that ship."""

import numpy as np
import pytest

from proximal_jax import ProximalCATE, ProximalFM, Refusal
from proximal_jax.network.inference import PaddedNetwork
from proximal_jax.weights import store
from tests.tables import confounded

WEIGHTS = store.load_weights()


def encoded(parameters, x, z, w, treatment, outcome):
    network = PaddedNetwork(WEIGHTS.card.network, parameters, 6, n_proxies=5)
    return network, network.encode([x, z, w], treatment, outcome)


def test_the_transformer_reshapes_the_posterior_and_queries_do_not_meet():
    table, roles, _ = confounded(700, 3)
    x, *blocks = (
        table[roles[role]].to_numpy()
        for role in ("covariates", "treatment_proxies", "outcome_proxies")
    )
    data = (x, *blocks, table.a.to_numpy() > 0, table.y.to_numpy())
    network, context = encoded(WEIGHTS.parameters, *data)
    together, apart = network.decode(context, x[:9]), network.decode(context, x[8:9])
    for all_nine, last in zip(together, apart, strict=True):
        np.testing.assert_allclose(all_nine[8:], last, atol=1e-4)
    muted = {name: x * ("head.output" not in name) for name, x in WEIGHTS.parameters.items()}
    network, context = encoded(muted, *data)
    alone = network.decode(context, x[:9])
    np.testing.assert_array_equal(alone.centre, together.centre)
    assert np.abs(alone.logits - together.logits).max() > 0.1


@pytest.mark.parametrize("n_rows", [1000, 8192])
def test_near_copies_of_a_skewed_column_with_no_noise_are_answered(n_rows):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x = rng.lognormal(size=(n_rows, 1)) + 0.01 * rng.normal(size=(n_rows, 6))
        z, w = rng.normal(size=(2, n_rows, 5)) + rng.normal(size=(n_rows, 1))
        treatment = rng.random(n_rows) < 0.5
        network, context = encoded(WEIGHTS.parameters, x, z, w, treatment, x[:, 0] + treatment)
        assert np.median(network.posterior(context, x[:50]).mean) == pytest.approx(1, abs=0.1)


def test_failed_arithmetic_is_never_an_answer(monkeypatch):
    decode, (table, roles, _) = PaddedNetwork.decode, confounded()
    monkeypatch.setattr(PaddedNetwork, "decode", lambda self, c, x: decode(self, c, np.nan * x))
    with pytest.raises(Refusal, match="arithmetic failed"):
        ProximalFM().fit(table, **roles)
    result = ProximalCATE().fit(table, **roles).result_
    assert np.isfinite(result.ate.estimate) and "network" not in result.experts
