"""The proximal baselines against the paper's equations, written out densely."""

from itertools import product

import jax
import numpy as np
import optax
import pytest
from scipy.spatial.distance import cdist, pdist

from baselines import KPV, NMMR, PMMR, PLearner, TLearner
from baselines.base import held_out_rows
from baselines.neural_bridge import Batches, Bridge, moment_forms
from baselines.regressors import TunedForest
from tests.tables import confounded

N = 60


def gram(block, scale, rows=None):
    sigma = np.array([np.sqrt(2) * np.median(pdist(column[:, None])) for column in block.T])
    rows = block if rows is None else rows
    return np.exp(-cdist(rows / sigma, block / sigma, "sqeuclidean") / scale)


def fitted(model):
    table, roles, _ = confounded(N)
    study = model.fit(table, **roles).study_
    blocks = study.covariates, study.treatment_proxies, study.outcome_proxies
    return table, *blocks, study.treatment, study.outcome


def check_readings(model, table, scale, contrast):
    """`contrast` maps one point's kernels in X and in W to the bridge's contrast there."""
    study = model.study_
    of_x, of_w = gram(study.covariates, scale), gram(study.outcome_proxies, scale)
    rows = [contrast(x, w) for x, w in zip(of_x, of_w, strict=True)]
    assert model.ate().estimate == pytest.approx(np.mean(rows) * study.effect_unit)
    [query] = gram(study.covariates, scale, study.read_queries(table[:1]))
    values = np.array([contrast(query, w) for w in of_w]) * study.effect_unit
    for integration, weights in (("independent", None), ("conditional", query)):
        found = model.set_params(integration=integration).predict(table[:1])[0]
        assert found == pytest.approx(np.average(values, weights=weights))
    assert found != pytest.approx(values.mean(), rel=1e-3)


def leave_one_out(inputs, targets, penalty):
    """By refitting. `targets` is their Gram matrix."""
    total = 0
    for row in range(N):
        rest, residual = np.arange(N) != row, np.ones(N)
        system = inputs[rest][:, rest] + penalty * N * np.eye(N - 1)
        residual[rest] = -np.linalg.solve(system, inputs[rest, row])
        total += residual @ targets @ residual
    return total


def test_kpv_follows_equations_53_and_54():
    model = KPV(scales=(0.5, 4.0), penalties=(1e-4, 1e-3, 1e-2, 1e-1))
    table, x, z, w, a, y = fitted(model)
    same, candidates = a[:, None] == a, []
    for scale in model.scales:
        kx, kw = same * gram(x, scale), gram(w, scale)
        inputs = kx * gram(z, scale)
        first = min(model.penalties, key=lambda p: leave_one_out(inputs, kw, p))
        gamma = np.linalg.solve(inputs + first * N * np.eye(N), inputs)
        sigma = gamma.T @ kw @ gamma * kx
        for second in model.penalties:
            alpha = gamma * np.linalg.solve(sigma + second * N * np.eye(N), y)
            loss = leave_one_out(sigma, np.outer(y, y), second)
            candidates.append((loss, scale, (first, second), alpha))
    _, scale, penalties, alpha = min(candidates)
    assert (model.scale_, model.penalties_) == (scale, penalties)
    check_readings(model, table, scale, lambda kx, kw: kw @ alpha @ (kx * (2 * a - 1)))


def test_pmmr_follows_equation_52():
    model = PMMR(scales=(0.5, 2.0), penalties=(1e-6, 1e-4, 1e-2))
    table, x, z, w, a, y = fitted(model)
    same, test = a[:, None] == a, held_out_rows(a, 0.2, np.random.default_rng(0))

    def solve(setting, rows):
        scale, z_scale, penalty = setting
        kx, n = same * gram(x, scale), rows.sum()
        bridge, phi = (kx * gram(w, scale))[:, rows], (kx * gram(z, z_scale))[rows][:, rows]
        own = bridge[rows]
        system = own @ phi @ own + n**2 * (penalty * own + 1e-8 * np.eye(n))
        alpha = np.linalg.solve(system, own @ phi @ y[rows])
        return alpha, y - bridge @ alpha

    def loss(setting):
        residuals = solve(setting, ~test)[1][test]
        return residuals @ (same[test][:, test] * gram(x[test], 1) * gram(z[test], 1)) @ residuals

    best = min(product(model.scales, model.scales, model.penalties), key=loss)
    assert (*model.scales_, model.penalty_) == best
    alpha = solve(best, np.ones(N, bool))[0]
    check_readings(model, table, best[0], lambda kx, kw: alpha @ (kx * kw * (2 * a - 1)))


@pytest.mark.parametrize("is_unbiased", [False, True])
def test_nmmr_takes_adam_steps_on_equation_50(is_unbiased):
    rng = np.random.default_rng(0)
    inputs, conditions = rng.normal(size=(2, 12, 3)).astype(np.float32)
    outcome, n = inputs.sum(axis=1), 10  # The last two rows are padding.
    kernel = np.exp(-cdist(conditions[:n], conditions[:n], "sqeuclidean"))
    form = (kernel - np.eye(n)) / (n * (n - 1)) if is_unbiased else kernel / n**2
    bridge = Bridge((3, 4), rate=0.05, decay=0.01, rng=rng)

    def network(p):
        hidden = jax.nn.relu(inputs[:n] @ p["layers.0.kernel"] + p["layers.0.bias"])
        return hidden @ p["layers.1.kernel"][:, 0] + p["layers.1.bias"]

    @jax.jit
    def step(p, state):
        gradient = jax.grad(
            lambda p: (outcome[:n] - network(p)) @ form @ (outcome[:n] - network(p))
        )
        updates, state = adam.update(gradient(p), state, p)
        return optax.apply_updates(p, updates), state

    adam = optax.chain(optax.add_decayed_weights(0.01), optax.adam(0.05))
    parameters, start = bridge.state[0], bridge(inputs[:n])
    state = adam.init(parameters)
    for _ in range(5):
        parameters, state = step(parameters, state)
    inputs_, outcome_, *rest = (
        np.stack([x] * 7) for x in (inputs, outcome, conditions, np.arange(12) < n)
    )
    bridge.train(Batches(inputs_, outcome_, moment_forms(*rest, is_unbiased), n_steps=5))
    np.testing.assert_allclose(bridge(inputs[:n]), network(parameters), atol=1e-4)
    assert np.abs(bridge(inputs[:n]) - start).max() > 0.1


def test_nmmr_averages_its_bridge_over_the_outcome_proxies():
    model = NMMR(widths=(16,), depths=(2,), learning_rates=(0.02,), epochs=(25,))
    table, x, _, w, _, _ = fitted(model)
    query = model.read_queries_(table[:1])
    control, treated = (
        model.bridge_(np.column_stack([np.full(N, arm), w, query.repeat(N, axis=0)]))
        for arm in (0, 1)
    )
    values = (treated - control) * model.effect_unit_
    for integration, weights in (("independent", None), ("conditional", gram(x, 1, query)[0])):
        found = model.set_params(integration=integration).predict(table[:1])[0]
        assert found == pytest.approx(np.average(values, weights=weights))
    assert found != pytest.approx(values.mean(), rel=1e-3)


def test_the_bridges_remove_confounding_that_adjustment_leaves():
    table, roles, effect = confounded(20_000, 1, 1)
    proximal, adjusted = (
        abs(model.fit(table, **roles).ate().estimate - effect.mean())
        for model in (PLearner(rank=32), TLearner(use_proxies=True))
    )
    assert proximal < 0.25
    assert adjusted > 0.4


def test_the_p_learners_final_stage_can_be_changed_after_a_fit():
    table, roles, _ = confounded(100)
    forest, model = TunedForest(n_trees=2), PLearner(rank=8).fit(table, **roles)
    ridge, direct = model.predict(table), PLearner(forest, rank=8).fit(table, **roles)
    changed = model.set_params(final_stage=forest).predict(table)
    np.testing.assert_array_equal(changed, direct.predict(table))
    assert np.abs(changed - ridge).max() > 0.1
