import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from experiments.significance import holm, sign_flip_test


@pytest.mark.parametrize(("pairs", "tolerance"), [(5, 1e-12), (12, 1e-12), (17, 0.015)])
def test_sign_flips_agree_with_scipy(pairs, tolerance):
    gaps = np.random.default_rng(pairs).normal(0.2, 1, pairs).round(1)  # Rounding makes ties.
    oracle = stats.permutation_test(
        (gaps,), np.mean, permutation_type="samples", alternative="greater", n_resamples=np.inf
    )
    assert sign_flip_test(gaps) == pytest.approx(oracle.pvalue, abs=tolerance)
    assert sign_flip_test(np.abs(gaps) + 1) < 0.05 < sign_flip_test(-np.abs(gaps))


def test_holm_agrees_with_statsmodels():
    p_values = [0.04, 0.001, 0.9, 0.03, 0.011, 0.6]
    np.testing.assert_allclose(holm(p_values), multipletests(p_values, method="holm")[1])


@pytest.mark.parametrize("gaps", [[], [1.0, np.nan]])
def test_a_test_needs_finite_differences(gaps):
    with pytest.raises(ValueError, match="finite differences"):
        sign_flip_test(gaps)
