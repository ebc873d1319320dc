import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm

from proximal_jax import ProximalCATE, ProximalQuery, analyze
from proximal_jax.network.posterior import Posterior
from proximal_jax.views import plots
from tests.linked import REGIME, static
from tests.tables import confounded


def test_the_curve_is_the_models_own_prediction(model, study, awkward):
    table, name = study[0], awkward["x0"]
    [axes] = plots.effect_curve(model, table, name, level=0.8).axes
    points, effects = axes.lines[0].get_data()
    rows = pd.DataFrame({name: points, "x1": table.x1.mode()[0]})
    np.testing.assert_allclose(effects, model.predict(rows))
    band, bounds = axes.collections[0].get_paths()[0].vertices, model.predict_interval(rows, 0.8)
    assert (band[:, 1].min(), band[:, 1].max()) == pytest.approx((bounds.min(), bounds.max()))
    with pytest.raises(ValueError, match="not a function of 'z1'"):
        plots.effect_curve(model, table, "z1")


def test_dates_flags_and_missing_values_can_be_drawn():
    table, roles, _ = confounded(2100, 4)
    table["x0"] = pd.Timestamp("2020-01-01") + pd.to_timedelta((300 * table.x0).round(), "D")
    table["x1"] = np.where(table.x1 > 0, "yes", "no")
    table["x2"] = pd.Categorical(np.where(table.x2 > 0, "b", "a")).set_categories(["b"])
    table["x3"] = table.x3.mask(table.index % 9 == 0)
    model = ProximalCATE().fit(table, **roles)
    figures = [plots.effect_curve(model, table, name) for name in roles["covariates"]]
    assert all(figure._repr_png_().startswith(b"\x89PNG") for figure in figures)
    levels = [[x.get_text() for x in figure.axes[0].get_yticklabels()] for figure in figures[1:3]]
    assert levels == [["no", "yes"], ["(missing)", "b"]]


def test_a_model_fitted_on_arrays_takes_a_position():
    table, roles, _ = confounded(2100)
    arrays = {role: table[names].to_numpy() for role, names in roles.items()}
    figure = plots.effect_curve(ProximalCATE().fit(**arrays), arrays["covariates"], 0)
    assert np.polyfit(*figure.axes[0].lines[0].get_data(), 1)[0] == pytest.approx(1, abs=0.25)


def test_smoothing_keeps_a_posteriors_shape():
    posterior = Posterior.normal(np.array([0.0, 3.0]), np.array([1.0, 2.0]))
    points, density = plots.posterior_density(posterior, 1).axes[0].lines[0].get_data()
    np.testing.assert_allclose(density, norm(3, 2).pdf(points), atol=0.006)  # 3% of the peak


def test_the_forest_has_every_expert_and_sensitivity_run(model):
    result, [axes] = model.result_, plots.forest(model.result_).axes
    dots = [line.get_xdata()[0] for line in axes.lines if line.get_marker() == "o"]
    drawn = [result.ate, *result.experts.values(), *result.sensitivity.values()]
    assert dots == [x.estimate for x in drawn]


@pytest.mark.parametrize("offset", [-1.5, 1.5])
def test_overlap_counts_follow_the_users_arms_in_any_row_order(offset):
    table, rng = static(600), np.random.default_rng(1)
    table["a"] = (rng.random(600) < expit(table.x0 + offset)).astype(int)
    table["z"], table["w"] = rng.normal(size=(2, 600))
    roles = {"treatment": "a", "outcome": "y", "covariates": ["x0"]}
    query = ProximalQuery(**roles, treatment_proxies="z", outcome_proxies="w")
    counts, shuffled = (
        analyze(rows, query).diagnostics["overlap_counts"]
        for rows in (table, table.sample(frac=1, random_state=0))
    )
    assert counts == shuffled
    assert (sum(counts["treated"]), sum(counts["control"])) == (table.a.sum(), 600 - table.a.sum())
    chance = np.average(np.arange(0.05, 1, 0.1), weights=np.add(*counts.values()))
    assert chance == pytest.approx(table.a.mean(), abs=0.05)  # half a bin


def test_proxy_strength_is_a_partial_correlation():
    table, roles, _ = confounded(2100, 1)
    table["z1"] = np.random.default_rng(2).normal(size=2100)
    found = analyze(table, ProximalQuery(**roles)).diagnostics["proxy_correlations"]

    def unexplained(names):
        design = table[names].assign(one=1.0)
        return np.linalg.lstsq(design, table.z0)[1][0]

    partial = np.sqrt(1 - unexplained(["a", "x0", "w0", "w1"]) / unexplained(["a", "x0"]))
    assert found["treatment_proxies"]["z0"] == pytest.approx(partial, abs=0.01)
    assert found["treatment_proxies"]["z1"] < 0.08


@pytest.mark.parametrize("draw", [plots.forest, plots.overlap, plots.proxy_strength])
def test_a_picture_that_does_not_apply_says_so(draw):
    with pytest.raises(ValueError, match="This result has no"):
        draw(analyze(static(), REGIME))
