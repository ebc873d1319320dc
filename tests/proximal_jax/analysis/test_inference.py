"""Averages, subgroups, clusters, weights and sensitivity."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from baselines import ProximalTwoStage
from experiments.designs.published import published_case
from proximal_jax import ProximalCATE, Refusal
from tests.scenarios import scenario
from tests.tables import confounded, messy


def width(effect):
    return effect.upper - effect.lower


def test_intervals_cover_in_repeated_samples():
    found = []
    for seed in range(80):
        case = published_case("zivich-valid", seed, n_rows=600)
        model = ProximalCATE().fit(**case.roles)
        average, (lower, upper) = model.ate(0.9), model.predict_interval(case.queries[:20]).T
        adjusted = model.result_.sensitivity["adjusted for covariates and proxies"]
        found.append(
            [
                average.lower < case.ate < average.upper,
                np.mean((lower < case.cate[:20]) & (case.cate[:20] < upper)),
                model.result_.diagnostics["constant_effect_p"] > 0.1,
                adjusted.lower < case.ate < adjusted.upper,
                width(average)
                / width(ProximalTwoStage(interacted=False).fit(**case.roles).ate(0.9)),
            ]
        )
    *rates, control, _ = np.mean(found, axis=0)
    assert min(rates) > 0.8 > control  # 0.9 less three standard errors
    assert np.median(found, axis=0)[-1] < 1.3


def test_the_effect_on_the_treated_includes_what_the_confounder_adds():
    rng = np.random.default_rng(0)
    hidden, *noise = rng.normal(size=(4, 12_000))
    arm, effect = hidden + rng.logistic(size=12_000) > 0.5, 1 + hidden
    roles = {
        "outcome": hidden + arm * effect + noise[0],
        "treatment_proxies": hidden + noise[1],
        "outcome_proxies": hidden + noise[2],
    }
    for treated in (True, False):
        model, sign = (
            ProximalCATE().fit(treatment=arm, treated=treated, **roles),
            1 if treated else -1,
        )
        truth = sign * effect[arm == treated].mean()
        assert model.att().estimate == pytest.approx(truth, abs=0.17)  # 3 standard errors
        assert model.att(0.99).lower < truth < model.att(0.99).upper
        assert not model.ate().lower < truth < model.ate().upper


def test_subgroups_and_the_projection_match_the_true_effects():
    table, roles, effect = confounded(8000, 2)
    table["ward"] = np.random.default_rng(1).choice(["North", "South"], len(table))
    table["effect"] = effect + 0.8 * (table.ward == "South")
    table["y"] += table.a * (table.effect - effect)
    model = ProximalCATE().fit(table, **roles | {"covariates": ["x0", "x1", "ward"]})
    slopes = smf.ols("effect ~ ward + x0 + x1", table).fit().params[1:]
    for found, truth in [
        (model.subgroups("ward", level=0.99), table.groupby("ward").effect.mean()),
        (
            model.subgroups("x0", cuts=[0.5], level=0.99),
            table.groupby(table.x0 > 0.5).effect.mean(),
        ),
        (model.projection(level=0.99), slopes),
    ]:
        assert np.all((found.lower < truth.to_numpy()) & (truth.to_numpy() < found.upper))
        assert np.all(found.upper - found.lower < 0.7)
    assert model.subgroups("ward").index.tolist() == ["North", "South"]
    assert model.result_.diagnostics["constant_effect_p"] < 1e-6
    with pytest.raises(ValueError, match="one of the covariates"):
        model.subgroups("y")


def test_missing_values_are_a_subgroup_and_a_tiny_one_is_unbounded():
    table, roles = messy(600)
    table.loc[:3, "ward"] = "annex"
    model = ProximalCATE().fit(table, **roles)
    assert model.subgroups("x0").rows.tolist()[-1] == table.x0.isna().sum()
    assert model.subgroups("ward").loc["annex", "upper"] == np.inf


def test_copies_within_a_cluster_add_nothing():
    table, roles, _ = confounded(2100, n_proxies=1)
    copies = pd.concat([table.assign(id=table.index)] * 5)
    once, clustered, naive = (
        ProximalCATE().fit(data, **roles, clusters=clusters)
        for data, clusters in ((table, None), (copies, "id"), (copies, None))
    )
    assert width(clustered.ate()) == pytest.approx(width(once.ate()), rel=0.01)
    np.testing.assert_allclose(
        clustered.predict_interval(table), once.predict_interval(table), atol=0.02
    )
    assert clustered.result_.diagnostics["strength"] == pytest.approx(
        once.result_.diagnostics["strength"], rel=0.05
    )
    assert naive.result_.diagnostics["strength"] > 4 * once.result_.diagnostics["strength"]


def test_weights_restore_the_population():
    table, roles, effect = confounded(12_000)
    table["wt"] = np.where((table.x0 > 0) | (table.y > 2), 1, 4)
    sample = table[np.random.default_rng(1).random(len(table)) < 1 / table.wt]
    weighted, plain = (ProximalCATE().fit(sample, **roles, weights=w).ate() for w in ("wt", None))
    assert weighted.lower < effect.mean() < weighted.upper < plain.lower


@pytest.mark.parametrize(
    ("role", "values", "error", "message"),
    [
        ("weights", lambda t: t.index - 1.0, ValueError, "must all be positive"),
        ("weights", lambda t: t.x0.abs(), ValueError, "must all be positive"),
        ("weights", lambda t: 1 + 1e4 * (t.index < 3), Refusal, "independent clusters"),
        ("clusters", lambda t: t.x0, ValueError, "needs a cluster"),
        ("clusters", lambda t: t.index % 4, Refusal, "independent clusters"),
    ],
)
def test_unusable_weights_and_clusters_are_named(role, values, error, message):
    table, roles = messy()
    with pytest.raises(error, match=message):
        ProximalCATE().fit(table.assign(design=values(table)), **roles, **{role: "design"})


def test_the_sensitivity_rows_match_refits_by_2sls():
    table, roles, _ = confounded(6000, 1, modifier=lambda x: 0 * x[:, 0])
    table["y"] += 0.4 * table.z1
    rows = ProximalCATE().fit(table, **roles).result_.sensitivity
    for name, z in (("without z0", "z1"), ("without z1", "z0")):
        refit = ProximalTwoStage(interacted=False).fit(
            table, **roles | {"treatment_proxies": z, "outcome_proxies": "w0"}
        )
        assert rows[name].estimate == pytest.approx(refit.ate().estimate, abs=0.1)
    assert rows["without z1"].estimate - rows["without z0"].estimate > 0.3


def test_removing_the_erasing_effect_erases_the_finding():
    roles, _ = scenario("count proxies", 6000)
    z = roles["treatment_proxies"][:, 0]
    [size] = ProximalCATE().fit(**roles).result_.diagnostics["erasing_effects"].values()
    cleaned = roles | {"outcome": roles["outcome"] - size * z / z.std()}
    assert abs(ProximalCATE().fit(**cleaned).ate().estimate) < 0.15  # It was 1.


def strong_proxies(rng, hidden):
    z, w = hidden + 0.3 * rng.normal(size=(2, len(hidden)))
    return {"treatment_proxies": z, "outcome_proxies": w}


def test_the_interval_allows_for_an_effect_that_the_confounder_modifies():
    errors, sds = [], []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        hidden, noise = rng.normal(size=(2, 1000))
        arm = hidden + rng.logistic(size=1000) > 0
        outcome = arm * (1 + 4 * hidden) + 0.3 * noise
        found = ProximalCATE().fit(treatment=arm, outcome=outcome, **strong_proxies(rng, hidden))
        errors.append(found.ate().estimate - 1)
        sds.append(width(found.ate()) / 3.92)
    assert 0.85 < np.mean(sds) / np.std(errors) < 1.6


def test_an_arm_without_events_keeps_its_doubt():
    rng = np.random.default_rng(0)
    hidden, arm = rng.normal(size=1000), np.arange(1000) < 50
    outcome = ~arm & (rng.random(1000) < 0.02)  # Equal risks give this a third of the time.
    found = ProximalCATE().fit(treatment=arm, outcome=outcome, **strong_proxies(rng, hidden)).ate()
    assert found.lower < 0 < found.upper


def test_subgroups_follow_the_covariates_own_order_and_positions():
    table, roles = messy(600)
    table["ward"] = pd.Categorical(table.ward, ["south", "north", "east"], ordered=True)
    model = ProximalCATE().fit(table.assign(flag=1), **roles)
    assert model.subgroups("ward").index.tolist() == ["south", "north", "east"]
    assert model.subgroups("flag").estimate.item() == pytest.approx(model.ate().estimate)
    arrays = ProximalCATE().fit(**{role: table[names].to_numpy() for role, names in roles.items()})
    assert arrays.subgroups(2).rows.tolist() == [300, 300]


def test_a_site_can_be_both_adjusted_for_and_the_cluster():
    table, roles, _ = confounded(1500, n_proxies=1)
    table["site"] = [f"site {row % 30}" for row in table.index]
    model = ProximalCATE().fit(
        table, **roles | {"covariates": ["x0", "x1", "site"]}, clusters="site"
    )
    assert model.ate().lower < 1 < model.ate().upper < 1.5
    assert "'site' has 30 clusters." in model.result_.notes
