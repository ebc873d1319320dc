import sys

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from baselines import OLS, CausalPFN, SLearner, TLearner, XLearner
from baselines.kernels import column_bandwidths
from baselines.regressors import TunedForest, TunedRidge
from proximal_jax import Refusal
from tests.tables import confounded

FOLDS = KFold(4, shuffle=True, random_state=0)


def regression(n_rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n_rows, 3)) * [1, 10, 0.1]
    return x, x[:, 0] + np.sin(x[:, 1] / 5) + rng.normal(size=n_rows)


def search(model, grid, x, y):
    return GridSearchCV(model, grid, cv=FOLDS, scoring="neg_mean_squared_error").fit(x, y)


def test_the_ridge_matches_a_grid_search():
    x, y = regression(60)
    grid = {"ridge__alpha": [0.1, 1, 10, 100, 1000]}
    oracle, ours = search(make_pipeline(StandardScaler(), Ridge()), grid, x, y), TunedRidge()
    np.testing.assert_allclose(ours.fit(x, y).errors_, -oracle.cv_results_["mean_test_score"])
    np.testing.assert_allclose(ours.predict(x), oracle.predict(x))
    assert np.ptp(ours.errors_) > 0.1


def test_a_forest_cut_short_scores_as_one_grown_to_that_depth():
    x, y = regression(300)
    shared = TunedForest(5, depths=(1, 2), leaf_sizes=(20,)).fit(x, y)
    alone = TunedForest(5, depths=(1,), leaf_sizes=(20, 20)).fit(x, y)
    assert shared.errors_[0] == pytest.approx(alone.errors_[0])
    assert shared.errors_[1] != pytest.approx(alone.errors_[0], rel=0.01)


def test_the_forest_agrees_with_scikit_learns():
    x, y = regression(200)
    ours = TunedForest(200, depths=(3,), leaf_sizes=(5,)).fit(x, y).predict(x)
    same, shallow = (
        RandomForestRegressor(200, max_depth=depth, min_samples_leaf=5, random_state=0).fit(x, y)
        for depth in (3, 2)
    )
    assert np.std(ours - same.predict(x)) < 0.06 < np.std(ours - shallow.predict(x)) / 2


@pytest.mark.parametrize("use_proxies", [False, True])
@pytest.mark.parametrize(("learner", "interacted"), [(SLearner, False), (TLearner, True)])
def test_linear_learners_are_least_squares(learner, interacted, use_proxies):
    table, roles, _ = confounded()
    ours = learner(LinearRegression(), use_proxies=use_proxies).fit(table, **roles)
    oracle = OLS(use_proxies=use_proxies, interacted=interacted).fit(table, **roles)
    assert ours.ate().estimate == pytest.approx(oracle.ate().estimate)


def test_the_x_learner_follows_equation_43():
    table, roles, _ = confounded()
    x, a, y = StandardScaler().fit_transform(table[roles["covariates"]]), table.a == 1, table.y
    base = DecisionTreeRegressor(max_depth=2, min_samples_leaf=20)
    imputed_1 = y[a] - base.fit(x[~a], y[~a]).predict(x[a])
    imputed_0 = base.fit(x[a], y[a]).predict(x[~a]) - y[~a]
    tau_1, tau_0 = base.fit(x[a], imputed_1).predict(x), base.fit(x[~a], imputed_0).predict(x)
    e = LogisticRegression().fit(x, a).predict_proba(x)[:, 1]
    found = XLearner(base).fit(table, **roles).predict(table)
    np.testing.assert_allclose(found, e * tau_0 + (1 - e) * tau_1, atol=1e-3)
    assert np.abs(found - e * tau_1 - (1 - e) * tau_0).max() > 0.1


def test_proxies_are_averaged_by_equations_44_to_46():
    table, roles, _ = confounded()
    features, query = table.drop(columns=["a", "y"]), {"x0": 0.3, "x1": -1.0}
    x = table[[*query]].to_numpy()
    sigma = [np.sqrt(2) * np.median(pdist(column[:, None])) for column in x.T]
    distances = np.sum(((x - [*query.values()]) / sigma) ** 2, axis=1)
    near = distances.argsort()[:16]
    control, treated = (
        LinearRegression()
        .fit(features[table.a == arm], table.y[table.a == arm])
        .predict(features.iloc[near].assign(**query))
        for arm in (0, 1)
    )
    model = TLearner(LinearRegression(), use_proxies=True).fit(table, **roles)
    for name, weights in (("knn", None), ("kernel", np.exp(-distances[near]))):
        found = model.set_params(marginalisation=name).predict({k: [v] for k, v in query.items()})
        assert found[0] == pytest.approx(np.average(treated - control, weights=weights))


def test_a_lopsided_flag_has_a_bandwidth():
    flag = np.arange(100)[:, None] < 5
    np.testing.assert_allclose(column_bandwidths(3.0 * flag), [3 * np.sqrt(2)])


def test_causalpfn_is_given_the_table_and_read_in_the_users_units(causalpfn_package):
    table, roles, _ = confounded()
    found, expected = (m.fit(table, **roles).predict(table) for m in (CausalPFN(), OLS()))
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_causalpfn_without_weights_or_package_is_not_run(causalpfn_package, monkeypatch, tmp_path):
    table, roles, _ = confounded()
    with pytest.raises(Refusal, match=r"model_unavailable.*absent\.pt"):
        CausalPFN(checkpoint=tmp_path / "absent.pt").fit(table, **roles)
    monkeypatch.setitem(sys.modules, "causalpfn", None)
    with pytest.raises(Refusal, match=r"model_unavailable.*pip install"):
        CausalPFN().fit(table, **roles)
