"""What every baseline promises, on small grids."""

import pickle
import tomllib
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from sklearn import clone
from sklearn.exceptions import NotFittedError

import baselines
import experiments
from baselines import KPV, NMMR, OLS, PMMR, PLearner, ProximalTwoStage, SLearner, TLearner, XLearner
from baselines.regressors import TunedForest
from proximal_jax import Refusal
from proximal_jax.analysis.estimator import EffectEstimator
from tests.tables import confounded, messy

FOREST = TunedForest(n_trees=4, depths=(2, 4), leaf_sizes=(5,), folds=2)
METHODS = [
    OLS(),
    ProximalTwoStage(),
    SLearner(FOREST),
    TLearner(),
    TLearner(use_proxies=True, marginalisation="kernel"),
    XLearner(FOREST, use_proxies=True),
    baselines.CausalPFN(use_proxies=True),
    PLearner(rank=24),
    KPV(scales=(1.0, 1.2)),
    PMMR(scales=(1.0,)),
    NMMR(widths=(16,), depths=(2,), learning_rates=(0.02,), epochs=(25, 50)),
]
pytestmark = pytest.mark.usefixtures("causalpfn_package")


@pytest.fixture(params=METHODS, ids=lambda method: method.method)
def model(request):
    return clone(request.param)


def test_no_baseline_is_left_out():
    assert {type(method).__name__ for method in METHODS} == set(baselines.__all__)


def test_the_effect_is_found_and_served_in_any_batch(model):
    table, roles, effect = confounded()
    with pytest.raises(NotFittedError):
        model.predict(table)
    found = model.fit(table, **roles).predict(table)
    assert np.corrcoef(found, effect)[0, 1] > 0.5
    assert 0.3 < model.ate().estimate < 3  # The truth is 1, and the naive contrast about 2.5.
    assert model.predict(table[:0]).shape == (0,)
    np.testing.assert_allclose(model.predict(table[7:8]), found[7:8], atol=1e-5)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(table), found)
    assert np.isfinite(model.predict({"x0": [1e3], "x1": [-1e3]})).all()
    assert getattr(model, "tuning_seconds_", 0) >= 0


def test_order_units_and_labels_do_not_matter(model):
    table, roles, _ = confounded(120)
    other = table.assign(a=1 - table.a, y=5 + 10 * table.y, w0=1 - 3 * table.w0)[::-1]
    first = clone(model).fit(table, **roles)
    second = model.fit(other, **roles | {"covariates": ["x1", "x0"]})
    np.testing.assert_allclose(second.predict(table), -10 * first.predict(table), atol=1e-3)
    assert second.ate().estimate == pytest.approx(-10 * first.ate().estimate, abs=1e-3)


def test_without_covariates_the_effect_is_the_average(model):
    table, roles, _ = confounded(120, n_covariates=0, n_proxies=4)
    model.fit(table, **roles)
    np.testing.assert_allclose(model.predict(table[:3]), [model.ate().estimate] * 3)


def test_the_effect_is_a_function_of_the_modifiers_alone(model):
    table, roles, _ = confounded(modifier=lambda x: 2 * x[:, 0])
    low, high = model.fit(table, **roles, modifiers=["x0"]).predict({"x0": [-1, 1]})
    assert 1 < high - low < 6  # The truth is 4, and kernel methods shrink it.


def test_text_flags_and_gaps_are_accepted(model):
    table, roles = messy(120)
    assert np.ptp(model.fit(table, **roles).predict(table)) > 0


def test_the_smallest_arm_that_the_gates_allow_is_enough(model):
    table, roles, _ = confounded(50)
    table["a"] = np.arange(50) < 5
    assert np.isfinite(model.fit(table, **roles).predict(table)).all()


@pytest.mark.parametrize("method", [KPV, PMMR, NMMR, PLearner])
def test_too_many_rows_are_refused(method):
    table, roles, _ = confounded(101)
    with pytest.raises(Refusal, match=r"out_of_scope.*at most 100 rows"):
        method(max_rows=100).fit(table, **roles)


@pytest.mark.parametrize(
    "method",
    [
        SLearner("lasso"),
        TLearner(use_proxies=True, marginalisation="mean"),
        KPV(integration="joint"),
        NMMR(statistic="W"),
    ],
)
def test_an_unknown_choice_is_named(method):
    table, roles, _ = confounded(60)
    with pytest.raises(ValueError, match="must be one of"):
        method.fit(table, **roles).predict(table)


@pytest.mark.parametrize("grid", [(), 0.1, (0.1, -1)])
def test_a_bad_grid_is_named(grid):
    table, roles, _ = confounded(60)
    with pytest.raises(ValueError, match="penalties must be a list of positive numbers"):
        PMMR(penalties=grid).fit(table, **roles)


def test_the_catalogue_names_real_estimators_and_parameters():
    path = Path(experiments.__file__).parent / "configs" / "methods" / "catalogue.toml"
    for entry in tomllib.loads(path.read_text())["methods"].values():
        module, name = entry["estimator"].split(":")
        if module == "baselines":
            model = getattr(import_module(module), name)(**entry.get("options", {}))
            assert isinstance(model, EffectEstimator)
            for parameters in entry.get("readings", {}).values():
                model.set_params(**parameters)
