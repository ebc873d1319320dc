import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.sandbox.regression.gmm import IV2SLS, LinearIVGMM

from baselines import OLS, ProximalTwoStage
from experiments.designs.proxy_information import proxy_information_case
from experiments.metrics import pehe
from proximal_jax import Refusal
from tests.tables import confounded, messy


def summary(model):
    return model.ate().estimate, model.classical_standard_error_, model.standard_error_


def test_the_catheterisation_table_gives_the_reference_values(rhc_path, rhc_roles):
    table = pd.read_csv(rhc_path)
    two_stage = ProximalTwoStage(interacted=False).fit(table, **rhc_roles)
    assert (two_stage.ate().estimate, two_stage.standard_error_) == pytest.approx(
        (-1.87118, 0.45600), abs=1e-4
    )
    ols = OLS(use_proxies=True, interacted=False).fit(table, **rhc_roles)
    assert ols.ate().estimate == pytest.approx(-1.28175, abs=1e-4)


@pytest.mark.parametrize(
    ("outcome", "dropped", "two_stage_values", "ols_values"),
    [
        ("t3d30", "hema", (-1.79835, 0.43087, 0.43555), (-1.24900, 0.27547)),
        ("followed", None, (-1.99314, 0.50461, 0.51421), (-1.32684, 0.28311)),
    ],
)
def test_the_published_analyses_of_that_table_are_reproduced(
    rhc_path, rhc_roles, outcome, dropped, two_stage_values, ols_values
):
    table = pd.read_csv(rhc_path)
    table = table.assign(
        wt0=table.wtkilo1 == 0, followed=(table.lstctdte - table.sadmdte).clip(upper=30)
    )
    covariates = [name for name in [*rhc_roles["covariates"], "wt0"] if name != dropped]
    roles = rhc_roles | {"outcome": outcome, "covariates": covariates}
    two_stage = ProximalTwoStage(interacted=False).fit(table, **roles)
    assert summary(two_stage) == pytest.approx(two_stage_values, abs=1e-4)
    ols = OLS(use_proxies=True, interacted=False).fit(table, **roles)
    assert summary(ols)[:2] == pytest.approx(ols_values, abs=1e-4)


def test_two_stage_and_its_standard_errors_match_statsmodels():
    table, roles, _ = confounded()
    table = table.assign(one=1.0, y=table.y * (1 + table.a))
    design, instruments = (
        table[["a", "one", *roles["covariates"], *roles[proxies]]].to_numpy()
        for proxies in ("outcome_proxies", "treatment_proxies")
    )
    classical = IV2SLS(table.y.to_numpy(), design, instruments).fit()
    robust = LinearIVGMM(table.y.to_numpy(), design, instruments).fit()
    found = summary(ProximalTwoStage(interacted=False).fit(table, **roles))
    assert found == pytest.approx((classical.params[0], classical.bse[0], robust.bse[0]))
    assert found[1] != pytest.approx(found[2], rel=1e-3)


def test_ols_matches_statsmodels():
    table, roles = messy()
    table = table.dropna()
    interacted = smf.ols("y ~ a * (x0 + ward + flag)", table).fit()
    contrast = interacted.predict(table.assign(a=1)) - interacted.predict(table.assign(a=0))
    np.testing.assert_allclose(OLS().fit(table, **roles).predict(table), contrast)
    bounds = smf.ols("y ~ a + x0 + ward + flag", table).fit(cov_type="HC0").conf_int(0.2).loc["a"]
    effect = OLS(interacted=False).fit(table, **roles).ate(level=0.8)
    np.testing.assert_allclose([effect.lower, effect.upper], bounds)


def test_only_the_bridge_removes_hidden_confounding():
    case = proxy_information_case(0, dimension=3, information=0.5, n_rows=100_000)
    bridge, adjusted = (
        pehe(m.fit(**case.roles).predict(case.queries), case.cate)
        for m in (ProximalTwoStage(), OLS(use_proxies=True))
    )
    assert bridge < 0.1
    assert adjusted > 0.7


def test_an_effect_that_the_confounder_modifies_is_averaged_given_the_covariates():
    table, roles, _ = confounded(40_000, 1, modifier=lambda x: 0 * x[:, 0])
    table["w0"] += table.x0
    table["y"] += table.a * table.w0
    found = (
        ProximalTwoStage()
        .fit(table, **roles | {"outcome_proxies": ["w0"]})
        .predict({"x0": [-1, 1]})
    )
    np.testing.assert_allclose(found, [1 - 1.3, 1 + 1.3], atol=0.15)


@pytest.mark.parametrize(
    ("size", "changes"), [((60, 50), {}), ((300, 1), {"treatment_proxies": ["z0"]})]
)
def test_an_effect_that_the_model_cannot_determine_is_refused(size, changes):
    table, roles, _ = confounded(*size)
    with pytest.raises(Refusal, match="The linear model"):
        ProximalTwoStage().fit(table, **roles | changes)
