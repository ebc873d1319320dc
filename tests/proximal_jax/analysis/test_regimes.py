from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from baselines.one_split import one_split
from proximal_jax import analyze
from proximal_jax.study.regime import build_regime_study
from tests.linked import COVARIATES, REGIME, regimes


@pytest.mark.parametrize(
    ("mechanism", "kind", "slopes"),
    [
        (lambda t, noise: 2 * (t.x1 > 0.4) * t.x2 + noise, "slopes", ["x2"]),
        (lambda t, noise: 2 * (t.x1 > 0.4) + noise, "intercept", []),
        (lambda t, noise: np.where(t.x1 > 0.4, 4, 1) * noise, "variance", []),
    ],
)
def test_a_change_is_placed_and_named_in_the_columns_units(mechanism, kind, slopes):
    table = regimes(mechanism, 1500)
    found = analyze(table, REGIME).regime
    assert (found.variable, found.kind, found.slopes) == ("x1", kind, slopes)
    assert found.threshold == pytest.approx(0.4, abs=0.05)
    changed = table.assign(x1=50 - 10 * table.x1, y=-3 * table.y).sample(frac=1, random_state=0)
    again = analyze(changed, replace(REGIME, covariates=COVARIATES[::-1])).regime
    assert again == replace(found, threshold=pytest.approx(50 - 10 * found.threshold))


@pytest.mark.parametrize(
    "mechanism",
    [
        lambda t, noise: t.x1**2 + 0.5 * noise,
        lambda t, noise: t.x1 * t.x2 + np.exp(0.4 * t.x1) * noise,
        lambda t, noise: np.sin(2 * t.x1) * t.x2 + 0.5 * noise,
        lambda t, noise: 8 * expit(2 * t.x1 - t.x2) + 0.2 * noise,
    ],
)
@pytest.mark.parametrize("n_rows", [500, 5000])
def test_a_curve_that_fools_a_linear_split_is_not_a_regime(mechanism, n_rows):
    table = regimes(mechanism, n_rows)
    assert one_split(build_regime_study(table, REGIME))
    result = analyze(table, REGIME)
    assert not result.regime.changes and "No change" in result.summary()


@pytest.mark.parametrize(
    "mechanism",
    [
        lambda t, noise: t.x1**3 + noise,
        lambda t, noise: t.x1 * t.x2 + np.sin(t.x0) + 0.02 * noise,
    ],
)
def test_a_curve_with_little_noise_is_not_a_regime(mechanism):
    table = regimes(mechanism, 250)
    assert one_split(build_regime_study(table, REGIME))
    assert not analyze(table, REGIME).regime.changes


def test_a_level_of_text_can_be_a_regime_unless_it_is_no_candidate():
    table = regimes(lambda t, noise: noise).assign(ward=["north", "south", "east"] * 200)
    table["y"] += 2 * (table.ward == "east") * table.x1
    query = replace(REGIME, covariates=[*COVARIATES, "ward"])
    assert "slopes on x1 change where ward is 'east'" in analyze(table, query).summary()
    assert not analyze(table, replace(query, candidates=["x0", "x2"])).regime.changes


def test_a_threshold_in_time_is_a_date():
    days = pd.date_range("2020-01-01", periods=600)
    table = regimes(lambda t, noise: noise + 4 * (days > "2020-09-15") * t.x1).assign(day=days)
    summary = analyze(table, replace(REGIME, covariates=[*COVARIATES, "day"])).summary()
    assert "where day passes 2020-09-1" in summary


def test_the_decoder_places_a_split_however_a_short_table_is_presented():
    table = regimes(lambda t, noise: 3 * (t.x1 > 0.2) * t.x2 + 0.6 * noise, 120)
    changed = table.assign(x1=5 - 2 * table.x1, y=-3 * table.y).sample(frac=1, random_state=0)
    first, second = (
        analyze(table, REGIME),
        analyze(changed, replace(REGIME, covariates=COVARIATES[::-1])),
    )
    assert first.regime.variable == "x1" and not first.reductions
    assert second.regime.threshold == pytest.approx(5 - 2 * first.regime.threshold)
    assert second.diagnostics["evidence"] == pytest.approx(first.diagnostics["evidence"], abs=1e-4)


def test_too_little_to_cut_is_refused():
    table = regimes(lambda t, noise: noise)
    assert analyze(table[:30], REGIME).status == "unsupported"
    rare = analyze(table.assign(x1=table.x1 > 2), replace(REGIME, candidates="x1"))
    assert "can be cut" in rare.reason
