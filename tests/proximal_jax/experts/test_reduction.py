import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from proximal_jax.experts import regression
from proximal_jax.experts.proximal import reduction
from proximal_jax.experts.proximal.linear import two_stage
from proximal_jax.study.study import build_study
from tests.tables import confounded


def test_held_out_values_match_refitting_without_each_row(monkeypatch):
    monkeypatch.setattr(regression, "_PENALTIES", np.array([1e-12]))
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(200, 20)), rng.normal(size=200)
    x, y = x - x.mean(axis=0), y - y.mean()
    fit, held_out = regression.Regression(x, max_terms=0).fit(y)
    oracle = cross_val_predict(LinearRegression(fit_intercept=False), x, y, cv=LeaveOneOut())
    np.testing.assert_allclose(held_out, oracle, atol=1e-8)
    assert np.abs(fit(x) - oracle).max() > 0.1


@pytest.mark.parametrize(
    ("modifier", "expected"),
    [
        (lambda x: x[:, 17], {"x17"}),
        (lambda x: x[:, 17] ** 2 - 1, {"x17"}),
        (lambda x: 2.0 * (x[:, 17] > 0.3), {"x17"}),
        (lambda x: x[:, 17] * x[:, 3], {"x3", "x17"}),
        (lambda x: 0 * x[:, 0], set()),
    ],
)
def test_the_reduction_finds_what_modifies_the_effect_among_50_covariates(modifier, expected):
    table, roles, _ = confounded(2000, 50, modifier=modifier)
    study = build_study(table, **roles)
    reduced, scores = reduction.reduce_covariates(study, 6)
    assert reduced.covariates.shape[1] <= 6
    assert {study.features["covariates"][index].column for index in scores.kept} == expected


def test_the_reduction_still_adjusts_for_confounding_spread_over_every_covariate():
    table, roles, _ = confounded(4000, 40, modifier=lambda x: 0 * x[:, 0])
    rng, spread = np.random.default_rng(1), table[roles["covariates"]].sum(axis=1) / np.sqrt(40)
    arm = (spread + rng.logistic(size=4000) > 0).astype(int)
    table = table.assign(y=table.y - table.a + arm + 2 * spread, a=arm)
    study, blind = build_study(table, **roles), build_study(table, **roles | {"covariates": []})
    reduced = reduction.reduce_covariates(study, 6)[0]
    assert two_stage(reduced, interacted=False).average * study.effect_unit == pytest.approx(
        1, abs=0.2
    )
    assert two_stage(blind, interacted=False).average * blind.effect_unit > 2


def test_narrowing_the_proxies_keeps_the_informative_one():
    table, roles, _ = confounded(4000, 1, n_proxies=12)
    noise = [f"{letter}{j}" for letter in "zw" for j in range(1, 12)]
    table[noise] = np.random.default_rng(1).normal(size=(4000, 22))
    study = build_study(table, **roles)
    reduced = reduction.reduce_proxies(study, 2)
    assert reduced.treatment_proxies.shape == reduced.outcome_proxies.shape == (4000, 1)
    assert (
        np.abs(np.corrcoef(reduced.treatment_proxies[:, 0], reduced.outcome_proxies[:, 0])[0, 1])
        > 0.4
    )


@given(st.integers(5, 3000), st.integers(5, 30_000))
def test_dealing_uses_every_row_and_gives_every_hand_both_arms(n_treated, n_untreated):
    treatment = np.arange(n_treated + n_untreated) < n_treated
    hands = reduction.deal_rows(treatment, 512)
    assert len(np.unique(np.concatenate(hands))) == len(treatment)
    for rows in hands:
        assert len(set(rows)) == len(rows) <= 512
        assert min(treatment[rows].sum(), (~treatment[rows]).sum()) >= min(
            n_treated, n_untreated, 51
        )
