import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.stats import chi2
from statsmodels.multivariate.cancorr import CanCorr

from proximal_jax.experts.proximal import robust
from proximal_jax.study.sampling import Sampling


def sample(seed, n_rows, strength, instruments):
    rng = np.random.default_rng(seed)
    hidden = rng.normal(size=(n_rows, 1))
    z = strength * hidden + rng.normal(size=(n_rows, instruments))
    arm, w = hidden[:, 0] + rng.logistic(size=n_rows) > 0, hidden + rng.normal(size=(n_rows, 1))
    outcome = arm + 2 * hidden[:, 0] + rng.normal(size=n_rows)
    return [x - x.mean(axis=0) for x in (outcome, arm, z, w)]


def solve(outcome, *columns):
    rows = len(outcome)
    return robust.fit_linear_bridge(
        outcome, *columns, Sampling.of(np.ones(rows), np.arange(rows)), rows, 1
    ).confidence


def test_the_bounds_are_where_the_anderson_rubin_statistic_crosses():
    outcome, arm, z, w = sample(0, 2000, 0.3, 1)
    found, instruments = solve(outcome, arm, z, w), np.column_stack([arm, z])

    def statistic(effect, slope):
        residuals = outcome - effect * arm - slope * w[:, 0]
        [unexplained] = np.linalg.lstsq(instruments, residuals)[1]
        return 1997 * (residuals @ residuals / unexplained - 1)

    for bound in found.bounds(0.95):
        least = minimize_scalar(lambda slope, b=bound: statistic(b, slope), bounds=(-9, 9)).fun
        assert least / found.inflation == pytest.approx(chi2.ppf(0.95, 1), rel=0.01)


@pytest.mark.parametrize("instruments", [1, 2, 5])
def test_it_covers_with_weak_proxies_where_a_wald_interval_does_not(instruments):
    covered = []
    for seed in range(300):
        outcome, arm, z, w = sample(seed, 300, 0.06, instruments)
        found, tools = solve(outcome, arm, z, w), np.column_stack([arm, z])
        design = np.column_stack([arm, w])
        solver = np.linalg.pinv(tools @ np.linalg.lstsq(tools, design)[0])
        error = np.linalg.norm(solver[0] * (outcome - design @ solver @ outcome))
        low, high = found.bounds(0.95)
        covered.append([low < 1 < high, abs(found.estimate - 1) < 1.96 * error])
    ours, wald = np.mean(covered, axis=0)
    assert ours > 0.93
    assert wald < 0.93 or instruments == 1  # Just identified, its error grows with its bias.


def test_the_conditional_critical_value_matches_simulation():
    one, rest = np.random.default_rng(0).chisquare([[1], [4]], (2, 400_000))
    critical = robust._critical_ratio(0.95, 4, second_root=20.0)
    gap = 20.0 - critical
    ratio = (one + rest - gap + np.sqrt((one + rest + gap) ** 2 - 4 * rest * gap)) / 2
    assert np.mean(ratio < critical) == pytest.approx(0.95, abs=0.002)
    assert np.mean(ratio < chi2.ppf(0.95, 1)) < 0.935


def test_the_rank_tests_match_statsmodels():
    _, _, z, w = sample(0, 500, 0.15, 3)
    w = np.hstack([w, sample(1, 500, 0, 1)[2]])
    white = [robust.whiten(x, np.ones(500)) for x in (z, w)]
    expected = CanCorr(w, z).corr_test().stats["Pr > F"].to_numpy(float)
    np.testing.assert_allclose(
        robust.rank_p_values(white[0].T @ white[1] / 500, 499), expected, atol=0.003
    )
