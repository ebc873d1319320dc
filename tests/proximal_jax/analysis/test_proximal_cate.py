import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from experiments.designs.unanswerable import gate_roles
from experiments.metrics import pehe
from proximal_jax import (
    ProximalAssumptions,
    ProximalCATE,
    ProximalFM,
    ProximalQuery,
    Refusal,
    analyze,
)
from proximal_jax.weights import store
from tests.scenarios import SCENARIOS, scenario
from tests.tables import confounded, messy


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_estimate_converges_where_regression_does_not(name):
    roles, effect = scenario(name, 60_000 if name == "curved confounding" else 20_000)
    model = ProximalCATE().fit(**roles)
    error = pehe(model.predict(roles["covariates"]), effect)
    assert error < 0.2
    if name != "bias varies":  # There the bias averages out, and is 0.6 at a typical row.
        assert abs(model.result_.experts["regression"].estimate - effect.mean()) > 2 * error


def test_without_hidden_confounding_it_costs_little_over_regression():
    errors = []
    for seed in range(8):
        roles, effect = scenario("no confounding", 1500, seed)
        x, arm = roles["covariates"], roles["treatment"][:, None]
        lines = np.column_stack([np.ones(len(x)), x])
        oracle = np.linalg.lstsq(np.hstack([arm * lines, lines, np.sin(2 * x)]), roles["outcome"])[
            0
        ]
        errors.append(
            [pehe(e, effect) for e in (ProximalCATE().fit(**roles).predict(x), lines @ oracle[:3])]
        )
    ours, regression = np.mean(errors, axis=0)
    assert ours < 1.35 * regression


@pytest.mark.parametrize(
    ("size", "more"),
    [
        ((200, 3, 2), {}),
        ((1300, 20, 7), {}),
        ((700, 4, 2), {"modifiers": ["x0", "x2"], "clusters": "site", "weights": "wt"}),
    ],
)
def test_presentation_does_not_change_the_answer(size, more):
    table, roles, _ = confounded(*size, modifier=lambda x: 3.0 * (x[:, 0] > 0.2))
    scales = pd.Series(np.random.default_rng(0).choice([-40, 0.01], table.shape[1]), table.columns)
    changed = ((table + 100) * scales).assign(a=1 - table.a)
    table = table.assign(site=table.index % 50, wt=1 + table.index % 3)
    changed = changed.assign(site=[f"s{77 - site}" for site in table.site], wt=9 * table.wt)
    backwards = {role: x[::-1] if isinstance(x, list) else x for role, x in roles.items()}
    model = ProximalCATE().fit(table, **roles, **more)
    other = ProximalCATE().fit(changed.sample(frac=1, random_state=0), **backwards, **more)

    factor, tolerance = -scales["y"], 1e-5 * table.y.std()
    np.testing.assert_allclose(
        other.predict(changed[7:90]) / factor, model.predict(table)[7:90], atol=tolerance
    )
    bounds = np.sort(other.predict_interval(changed[:50]) / factor)
    np.testing.assert_allclose(bounds, model.predict_interval(table[:50]), atol=tolerance)
    first, second = model.ate(), other.ate()
    found = np.sort(np.array([second.lower, second.estimate, second.upper]) / factor)
    np.testing.assert_allclose(found, [first.lower, first.estimate, first.upper], atol=tolerance)


def test_one_modifier_among_50_covariates_is_recovered():
    table, roles, effect = confounded(2000, 50, modifier=lambda x: np.abs(x[:, 31]) * 1.7)
    assert pehe(ProximalCATE().fit(table, **roles).predict(table), effect) < 0.35 < effect.std() / 2


def test_a_subset_of_modifiers_averages_over_the_others_given_them():
    table, roles, _ = confounded(3000, 3)
    table["x1"] = 0.8 * table.x0 + 0.6 * table.x1  # x1 matters only through x0.
    model, grid = ProximalCATE().fit(table, **roles, modifiers=["x1"]), np.linspace(-1.5, 1.5, 7)
    np.testing.assert_allclose(model.predict({"x1": grid}), 1 + 0.8 * grid, atol=0.25)
    lower, upper = model.predict_interval({"x1": grid}, level=0.99).T
    assert np.all((lower < 1 + 0.8 * grid) & (1 + 0.8 * grid < upper) & (upper - lower < 1.2))


@pytest.mark.parametrize("changes", [{}, {"covariates": []}, {"modifiers": []}])
def test_shapes_hold_for_any_number_of_queries(changes):
    table, roles = messy(600)
    model = ProximalCATE().fit(table, **roles | changes)
    for count in (0, 1, 600):
        assert (
            model.predict(table[:count]).shape == model.in_support(table[:count]).shape == (count,)
        )
        assert model.predict_interval(table[:count]).shape == (count, 2)


def test_containers_dummies_and_empty_columns_do_not_matter():
    table, roles = messy(600)
    expected = ProximalCATE().fit(table, **roles).predict(table)
    nullable = table.convert_dtypes().astype({"ward": "category"})
    polars = pl.DataFrame({name: column.tolist() for name, column in table.items()})
    dummies = pd.get_dummies(table).assign(empty=np.nan, same=3)
    coded = roles | {"covariates": ["x0", "flag", "empty", "same", *dummies.filter(like="ward")]}
    for other, names in ((nullable, roles), (polars, roles), (dummies, coded)):
        model = ProximalCATE().fit(other, **names)
        np.testing.assert_allclose(model.predict(other), expected, atol=1e-8)
    assert model.result_.n_rows == len(table)
    assert all(name in str(model.result_.notes) for name in ("'x0'", "'empty'", "'same'"))
    arrays = {role: table[names].to_numpy() for role, names in roles.items()}
    np.testing.assert_allclose(
        ProximalCATE().fit(**arrays).predict(arrays["covariates"]), expected, atol=1e-8
    )


def test_a_query_outside_the_table_is_named():
    table, roles = messy(600)
    model = ProximalCATE().fit(table, **roles)
    rows = table[:2].assign(x0=[0.0, 9.0])
    assert model.in_support(rows).tolist() == [True, False]
    with pytest.warns(UserWarning, match="1 of 2 rows"):
        model.predict(rows)
    with pytest.raises(ValueError, match="'west'"):
        model.predict(rows.assign(ward="west"))


def test_a_risk_difference_stays_within_one():
    table, roles, _ = confounded(1500, modifier=lambda x: 6 * x[:, 0])
    table["y"] = np.where(table.y > 0.5, "yes", "no")
    model = ProximalCATE().fit(table, **roles)
    bounds = model.predict_interval(table.assign(x0=np.linspace(-3, 3, len(table))), level=0.999)
    assert np.abs(bounds).max() == pytest.approx(1)
    assert np.abs(bounds).max() <= 1


def test_a_count_outcome_gives_a_difference_in_means():
    table, roles, _ = confounded(6000)
    rng = np.random.default_rng(1)
    hidden = rng.normal(size=len(table))
    for name in ("z0", "z1", "w0", "w1"):
        table[name] = hidden + rng.normal(size=len(table))
    table["a"] = hidden + rng.logistic(size=len(table)) > 0
    table["y"] = rng.poisson(np.exp(0.5 + 0.5 * hidden + 0.4 * table.a))
    found, truth = ProximalCATE().fit(table, **roles).ate(), np.exp(0.625) * np.expm1(0.4)
    assert found.lower < truth < found.upper < table.groupby("a").y.mean().diff().iloc[1]


def test_it_clones_and_pickles():
    table, roles = messy(600)
    model = ProximalCATE(random_state=3).fit(table, **roles)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict(table), model.predict(table)
    )
    assert clone(model).get_params() == {"random_state": 3}
    with pytest.raises(NotFittedError):
        clone(model).ate()


def test_the_network_takes_part_only_in_its_range(monkeypatch, tmp_path):
    table, roles = messy(2100)
    assert "network" in ProximalCATE().fit(table[:300], **roles).result_.experts
    monkeypatch.setattr(store, "SHIPPED", tmp_path / "damaged")
    assert analyze(table[:300], ProximalQuery(**roles)).status == "model_unavailable"
    assert "stepped aside" in ProximalCATE().fit(table, **roles).result_.reductions[0]


def test_a_long_table_needs_no_jax():
    code = (
        "import sys, proximal_jax.views.cli as c; c.main(['demo']); sys.exit('jax' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_analyze_returns_what_fit_gives_or_raises():
    table, roles = messy(600)
    assert analyze(table, ProximalQuery(**roles)) == ProximalCATE().fit(table, **roles).result_
    doubtful = analyze(table, ProximalQuery(**roles), ProximalAssumptions(completeness=False))
    assert (doubtful.status, doubtful.ate) == ("not_identified", None)
    assert analyze(table[:30], ProximalQuery(**roles)).status == "unsupported"


@pytest.mark.parametrize("estimator", [ProximalCATE, ProximalFM])
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda t, noise: t.assign(z0=noise[0], z1=noise[1]), "no association"),
        (
            lambda t, noise: t.assign(z0=np.sin(2 * t.x0) + noise[0], z1=t.x1**2 + noise[1]),
            "no association",
        ),
        (lambda t, noise: t.assign(a=t.x0 + t.x1 > 0), "do not overlap"),
        (lambda t, noise: t.assign(a=t.x0.abs() > 0.7), "do not overlap"),
    ],
)
def test_an_unsupported_table_is_refused(estimator, change, reason):
    table, roles, _ = confounded(600)
    with pytest.raises(Refusal, match=reason) as caught:
        estimator().fit(change(table, np.random.default_rng(3).normal(size=(2, 600))), **roles)
    result = caught.value.result
    assert (result.status, result.ate, result.experts) == ("unsupported", None, {})


def test_proxies_that_agree_only_through_a_curve_are_answered():
    table, roles, _ = confounded(3000, n_proxies=1)
    table["z0"] = (table.z0 - 0.3 * table.x1) ** 2
    assert ProximalCATE().fit(table, **roles).result_.diagnostics["association_p"] < 1e-3


def test_an_unbounded_interval_is_null_in_json():
    table, roles, _ = confounded(2000)
    table["w1"] += 2 * table.a  # It differs between the arms in a way that z0 cannot explain.
    model = ProximalCATE().fit(table, **roles | {"treatment_proxies": ["z0"]})
    assert (model.ate().lower, model.ate().upper) == (-np.inf, np.inf)
    report = json.loads(json.dumps(model.result_.to_dict(), allow_nan=False))
    assert report["ate"]["lower"] is report["ate"]["upper"] is None
    assert "interval unbounded" in model.result_.summary()
    with pytest.warns(UserWarning, match="rest on the prior"):
        model.predict_interval(table)
    model.fit(table.assign(y=table.y > 0), **roles | {"treatment_proxies": ["z0"]})
    assert (model.ate().lower, model.ate().upper) == pytest.approx((-1, 1))
    with pytest.warns(UserWarning, match="rest on the prior"):
        model.predict_interval(table)


def test_a_treatment_proxy_that_affects_the_outcome_is_flagged_where_another_can_show_it():
    def is_flagged(seed, direct_effect):
        table, roles, _ = confounded(1500, seed=seed)
        table["y"] += direct_effect * table.z0
        return any("disagree" in text for text in analyze(table, ProximalQuery(**roles)).cautions)

    assert sum(is_flagged(seed, 0.5) for seed in range(10)) >= 7
    assert sum(is_flagged(seed, 0.0) for seed in range(10)) <= 2


def test_the_catheterisation_table_is_answered_with_a_caution(rhc_path, rhc_roles):
    result = ProximalCATE().fit(pd.read_csv(rhc_path), **rhc_roles).result_
    assert result.experts["two_stage"].estimate == pytest.approx(-1.87118, abs=1e-4)
    assert result.ate.lower < -1.87 < result.ate.upper < 0
    assert "weak" in result.cautions[0]


def test_a_confounder_that_is_curved_in_one_group_is_adjusted_for(monkeypatch):
    table, roles, _ = confounded(4000, 8)
    rng = np.random.default_rng(1)
    table["x1"] = table.x1 > 0
    measured = (2 * table.x1 - 1) * (table.x0**2 - 1)
    table["a"] = measured + rng.logistic(size=len(table)) > 0
    table["y"] = table.a + measured + rng.normal(size=len(table))
    assert ProximalCATE().fit(table, **roles).ate().estimate == pytest.approx(1, abs=0.12)
    monkeypatch.setattr("proximal_jax.experts.search.find_interactions", lambda *_: ())
    assert ProximalCATE().fit(table, **roles).ate().estimate > 1.25


@pytest.mark.parametrize(
    ("change", "caution"),
    [
        (lambda t: t.assign(y=t.y.mask(t.index == 0, 999)), "In 'y', 1 of 600 values"),
        (lambda t: t.assign(w0=t.w0.mask(t.index < 3, -999)), "In 'w0', 3 of 600 values"),
        (lambda t: t.assign(y=(t.a == 0) & (t.y > 1)), "only 0 rows of one arm"),
    ],
)
def test_a_few_values_that_could_decide_the_answer_are_named(change, caution):
    table, roles, _ = confounded(600, n_proxies=1)
    assert not analyze(table, ProximalQuery(**roles)).cautions
    assert caution in analyze(change(table), ProximalQuery(**roles)).cautions[0]


def test_proxies_that_share_only_a_curve_of_the_covariates_are_refused():
    name = "treatment proxies are a curve of the covariates, plus noise"
    found = [analyze(None, ProximalQuery(**gate_roles(name, seed, 1500))) for seed in range(10)]
    assert sum(result.status == "unsupported" for result in found) >= 8


def test_equal_rows_in_different_clusters_may_come_in_any_order():
    table, roles, _ = confounded(700, 1, 1)
    table = (table > 0.5).assign(site=np.random.default_rng(0).integers(40, size=len(table)))
    first, second = (
        ProximalCATE().fit(rows, **roles, clusters="site").ate() for rows in (table, table[::-1])
    )
    assert vars(first) == pytest.approx(vars(second), abs=1e-8)
