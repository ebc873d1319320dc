import numpy as np
import pytest

from proximal_jax.experts.proximal.minimax import doubly_robust_scores
from tests.tables import confounded


def problem(n_rows):
    table, _, effect = confounded(n_rows, 1, 1)
    of_w, of_z = (table.assign(one=1.0)[["one", "x0", proxy]].to_numpy() for proxy in ("w0", "z0"))
    return table.a.to_numpy() == 1, table.y.to_numpy(), of_w, of_z, effect


def scores(a, y, of_w, of_z, folds=None, penalties=(1e-12,), cap=np.inf, weights=None):
    folds = np.arange(len(y)) % 2 if folds is None else folds
    return doubly_robust_scores(a, y, lambda _: (of_w, of_z), folds, penalties, cap, weights)


@pytest.mark.parametrize("cap", [np.inf, 2.0])
def test_without_a_penalty_the_bridges_solve_their_estimating_equations(cap):
    a, y, of_w, of_z, _ = problem(400)
    expected = np.zeros(400)
    for sign, arm in ((1, a), (-1, ~a)):
        w, z = of_w[1::2], of_z[1::2] * arm[1::2, None]
        h = of_w @ np.linalg.solve(z.T @ w, z.T @ y[1::2])
        q = np.clip(of_z @ np.linalg.solve(w.T @ z, w.sum(axis=0)), -cap, cap)
        expected += sign * (h + arm * q * (y - h))
    found = scores(a, y, of_w, of_z, cap=cap)
    np.testing.assert_allclose(found[::2], expected[::2], atol=1e-6)
    assert np.abs(found[1::2] - expected[1::2]).max() > 0.1  # These rows use the other fold.


def test_tuned_scores_remove_confounding_that_heavy_shrinkage_leaves():
    a, y, of_w, of_z, effect = problem(40_000)
    assert abs(scores(a, y, of_w, of_z, penalties=[1e3, 1e-6]).mean() - effect.mean()) < 0.1
    assert abs(scores(a, y, of_w, of_z, penalties=[1e3]).mean() - effect.mean()) > 1


def test_a_weight_counts_as_copies_of_a_row():
    a, y, of_w, of_z, _ = problem(300)
    folds, counts = np.arange(300) % 2, np.arange(300) % 3
    rows = np.repeat(np.arange(300), counts)
    copied = scores(a[rows], y[rows], of_w[rows], of_z[rows], folds[rows], [0.01])
    np.testing.assert_allclose(
        scores(a, y, of_w, of_z, folds, [0.01], weights=counts)[rows], copied
    )
    assert not np.allclose(scores(a, y, of_w, of_z, folds, [0.01])[rows], copied)


def test_swapping_the_arms_flips_the_scores():
    a, y, of_w, of_z, _ = problem(300)
    first, second = (scores(arm, y, of_w, of_z, penalties=[1e-4, 1e-2, 1]) for arm in (a, ~a))
    np.testing.assert_allclose(first, -second)


def test_a_fold_that_holds_a_whole_arm_is_an_error():
    a, y, of_w, of_z, _ = problem(50)
    with pytest.raises(ValueError, match="both arms"):
        scores(a, y, of_w, of_z, folds=a.astype(int))
