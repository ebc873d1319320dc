import pickle
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from baselines import OLS
from experiments.designs.proxy_information import proxy_information_case
from experiments.metrics import pehe
from proximal_jax import ProximalFM, Refusal
from proximal_jax.network.inference import PaddedNetwork
from tests.tables import confounded, messy

FORMAT_1 = Path(__file__).with_name("format_1") / "weights.safetensors"


@pytest.mark.parametrize("dimension", [1, 3, 5])
def test_the_shipped_weights_beat_regression_under_hidden_confounding(dimension):
    cases = [
        proxy_information_case(seed, dimension=dimension, information=0.5, n_rows=512)
        for seed in range(10)
    ]
    ours, regression = (
        np.mean([pehe(model.fit(**case.roles).predict(case.queries), case.cate) for case in cases])
        for model in (ProximalFM(), OLS())
    )
    assert ours < 0.8 < regression


@pytest.mark.parametrize(
    ("size", "modifiers"),
    [
        ((200, 3, 2), None),
        ((1300, 20, 7), None),
        ((600, 4, 2), ["x0", "x2"]),
        ((40_000, 2, 1), None),
    ],
)
def test_presentation_does_not_change_the_answer(size, modifiers):
    table, roles, _ = confounded(*size)
    rng = np.random.default_rng(0)
    scales = pd.Series(rng.choice([-40, 0.01], table.shape[1]), table.columns)
    changed = ((table + 100) * scales).assign(a=1 - table.a)
    backwards = {role: x[::-1] if isinstance(x, list) else x for role, x in roles.items()}
    model = ProximalFM().fit(table, **roles, modifiers=modifiers)
    other = ProximalFM().fit(
        changed.sample(frac=1, random_state=0), **backwards, modifiers=modifiers
    )

    factor, tolerance = -scales["y"], 1e-5 * table.y.std()
    np.testing.assert_allclose(
        other.predict(changed[7:90]) / factor, model.predict(table[:300])[7:90], atol=tolerance
    )
    bounds = np.sort(other.predict_interval(changed[:50]) / factor)
    np.testing.assert_allclose(bounds, model.predict_interval(table[:50]), atol=tolerance)
    assert other.ate().estimate / factor == pytest.approx(model.ate().estimate, abs=tolerance)


def test_weights_of_format_1_give_the_answers_that_they_gave():
    table, roles, _ = confounded()
    posterior = ProximalFM(FORMAT_1).fit(table, **roles).posterior(table[:20])
    expected = np.loadtxt(FORMAT_1.with_name("posterior.txt"))
    np.testing.assert_allclose([posterior.mean, posterior.sd], expected, atol=1e-4)
    assert np.ptp(expected[0]) > 0.01


def test_one_modifier_among_50_covariates_is_recovered():
    table, roles, _ = confounded(2000, 50, modifier=lambda x: x[:, 31])
    fresh, _, effect = confounded(500, 50, seed=1, modifier=lambda x: x[:, 31])
    model = ProximalFM().fit(table, **roles)
    assert pehe(model.predict(fresh), effect) < 0.5  # The best constant scores 1.
    assert "x31" in model.result_.reductions[0]


@pytest.mark.parametrize("n_rows", [9000, 40_000])
def test_every_row_of_a_long_table_reaches_the_network(n_rows, monkeypatch):
    table, roles, effect = confounded(n_rows)
    seen, encode = [], PaddedNetwork.encode
    monkeypatch.setattr(
        PaddedNetwork, "encode", lambda *given: seen.append(given[-1]) or encode(*given)
    )
    model = ProximalFM().fit(table, **roles)
    blocks, predicted = len(seen), model.predict(table)
    assert len(np.unique(np.abs(np.concatenate(seen)))) == n_rows
    assert len(seen) == blocks  # Predicting encodes nothing again.
    assert "blocks" in model.result_.reductions[0]
    assert pehe(predicted, effect) < 0.45
    assert model.ate().estimate == pytest.approx(predicted.mean())


def test_a_subset_of_modifiers_averages_over_the_others_given_them():
    table, roles, _ = confounded(3000, 3)
    table["x1"] = 0.8 * table.x0 + 0.6 * table.x1  # x1 matters only through x0.
    model = ProximalFM().fit(table, **roles, modifiers=["x1"])
    low, high = model.predict(pd.DataFrame({"x1": [-1.0, 1.0]}))
    assert (high - low) / 2 == pytest.approx(0.8, abs=0.25)


@pytest.mark.parametrize("n_queries", [0, 1, 300])
@pytest.mark.parametrize("covariates", [[], ["x0", "ward", "flag"]])
def test_shapes_hold_for_any_number_of_queries(n_queries, covariates):
    table, roles = messy()
    model, rows = ProximalFM().fit(table, **roles | {"covariates": covariates}), table[:n_queries]
    posterior = model.posterior(rows)
    assert model.predict(rows).shape == posterior.sd.shape == (n_queries,)
    assert posterior.sample(3).shape == (n_queries, 3)
    np.testing.assert_allclose(posterior.mean, model.predict(rows))
    np.testing.assert_allclose(
        posterior.cdf(model.predict_interval(rows, 0.8)), np.tile([0.1, 0.9], (n_queries, 1))
    )
    assert model.ate().lower is model.ate().upper is None


def test_arrays_give_the_frames_answer():
    table, roles = messy()
    arrays = {role: table[names].to_numpy() for role, names in roles.items()}
    found = ProximalFM().fit(**arrays, modifiers=[0]).predict(table.x0.to_numpy())
    np.testing.assert_allclose(
        found, ProximalFM().fit(table, **roles, modifiers=["x0"]).predict(table), atol=1e-5
    )


def test_it_clones_pickles_and_leaves_jax_as_it_was():
    table, roles = messy()
    before = dict(jax.config.values)
    model = ProximalFM(random_state=3).fit(table, **roles)
    assert jax.config.values == before
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict(table), model.predict(table)
    )
    assert clone(model).get_params() == {"checkpoint": None, "random_state": 3}
    with pytest.raises(NotFittedError):
        clone(model).predict(table)


@pytest.mark.parametrize(
    ("change", "checkpoint", "status"),
    [
        (lambda table: table.assign(z0=1.0, z1=np.nan), None, "not_identified"),
        (
            lambda table: table.assign(z0=table.flag + (table.ward == "east"), z1=0),
            None,
            "not_identified",
        ),
        (lambda table: table.assign(a=table.ward == "east"), None, "unsupported"),
        (
            lambda table: table.assign(a=table.index < 6, y=table.y + 1e3 * (table.index < 6)),
            FORMAT_1,
            "unsupported",
        ),
        (lambda table: table[:30], None, "unsupported"),
        (lambda table: table, "absent.safetensors", "model_unavailable"),
    ],
)
def test_a_refusal_has_a_status_and_leaves_no_numbers(change, checkpoint, status):
    table, roles = messy()
    model = ProximalFM().fit(table, **roles).set_params(checkpoint=checkpoint)
    with pytest.raises(Refusal, match=status) as caught:
        model.fit(change(table), **roles)
    assert pickle.loads(pickle.dumps(caught.value)).result.ate is None
    with pytest.raises(NotFittedError):
        model.predict(table)
